"""Stand-ins for scikit-learn. Ours are drop-ins, so a name is all that each needs."""

from importlib import import_module
from typing import Any

import numpy as np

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
        "k_means",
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


class _SingleLinkageTree:
    """scikit-learn's HDBSCAN has no public tree, so programs read its private one. Its own fit hides this."""

    def __get__(self, model: Any, kind: type) -> Any:
        if model is None:
            return self
        fields = {"left_node": int, "right_node": int, "value": float, "cluster_size": int}
        columns = model._engine.linkage_matrix_.T
        return np.rec.fromarrays(columns, list(fields.items())).view(np.ndarray)


globals()["HDBSCAN"]._single_linkage_tree_ = _SingleLinkageTree()
