"""Stand-ins for scikit-learn. Ours are drop-ins, so most need only a name."""

from importlib import import_module
from typing import Any

import numpy as np
import sklearn.cluster

from .. import api
from ..runtime.arrays import Array
from .stand_in import class_for, function_for, replaces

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


@replaces(sklearn.cluster.mean_shift)
def mean_shift(X: Any, **parameters: Any) -> tuple[Array, Array]:
    model = api.MeanShift(**parameters).fit(X)
    return model.cluster_centers_, model.labels_


@replaces(sklearn.cluster.spectral_clustering)
def spectral_clustering(affinity: Any, **parameters: Any) -> Array:
    return api.SpectralClustering(affinity="precomputed", **parameters).fit(affinity).labels_


class _SingleLinkageTree:
    """scikit-learn's HDBSCAN has no public tree, so programs read its private one. Its own fit hides this."""

    def __get__(self, model: Any, kind: type) -> Any:
        if model is None:
            return self
        fields = {"left_node": int, "right_node": int, "value": float, "cluster_size": int}
        columns = model._engine.linkage_matrix_.T
        return np.rec.fromarrays(columns, list(fields.items())).view(np.ndarray)


globals()["HDBSCAN"]._single_linkage_tree_ = _SingleLinkageTree()
