"""Stand-ins for scikit-learn. Ours are drop-ins, so a name is all that each needs."""

from importlib import import_module

from .. import api
from .stand_in import class_for, function_for

NAMES = {
    "sklearn.cluster": [
        "AgglomerativeClustering",
        "BisectingKMeans",
        "DBSCAN",
        "FeatureAgglomeration",
        "HDBSCAN",
        "KMeans",
        "MeanShift",
        "MiniBatchKMeans",
        "OPTICS",
        "SpectralClustering",
        "cluster_optics_xi",
        "dbscan",
        "estimate_bandwidth",
        "kmeans_plusplus",
    ],
    "sklearn.metrics": ["silhouette_samples", "silhouette_score"],
    "sklearn.mixture": ["GaussianMixture"],
}

for _home, _names in NAMES.items():
    for _name in _names:
        _theirs = getattr(import_module(_home), _name)
        _make = class_for if isinstance(_theirs, type) else function_for
        globals()[_name] = _make(_theirs, getattr(api, _name), __name__)
