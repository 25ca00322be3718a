"""Exact, fast clustering with scikit-learn's interface."""

from .density.estimator import DBSCAN
from .density.tuning import dbscan_sweep, find_outliers, suggest_eps
from .hierarchy.agglomerative import AgglomerativeClustering
from .hierarchy.cut import cut_tree
from .hierarchy.hdbscan import HDBSCAN
from .hierarchy.linkage import linkage
from .kmeans.estimator import KMeans, kmeans_plusplus
from .neighbours.functions import k_distances, nearest_neighbors

__all__ = [
    "DBSCAN",
    "HDBSCAN",
    "AgglomerativeClustering",
    "KMeans",
    "cut_tree",
    "dbscan_sweep",
    "find_outliers",
    "k_distances",
    "kmeans_plusplus",
    "linkage",
    "nearest_neighbors",
    "suggest_eps",
]
__version__ = "0.1.0"
