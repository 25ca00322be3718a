"""The names that the package exports. `__init__` reads these imports as a table, so keep them plain."""

from .density.estimator import DBSCAN
from .density.function import dbscan
from .density.mean_shift import MeanShift, estimate_bandwidth
from .density.optics import OPTICS, cluster_optics_xi
from .density.tuning import dbscan_sweep, find_outliers, suggest_eps
from .evaluation.choose import choose_k
from .evaluation.describe import describe_clusters
from .evaluation.silhouette import silhouette_estimate, silhouette_samples, silhouette_score
from .evaluation.stability import cluster_stability
from .graph.clustering import GraphClustering
from .graph.spectral import SpectralClustering
from .hierarchy.agglomerative import AgglomerativeClustering
from .hierarchy.cut import cut_tree
from .hierarchy.divisive import DivisiveClustering
from .hierarchy.features import FeatureAgglomeration
from .hierarchy.hdbscan import HDBSCAN
from .hierarchy.linkage import linkage
from .kmeans.bisecting import BisectingKMeans
from .kmeans.estimator import KMeans
from .kmeans.functions import k_means, kmeans_plusplus
from .kmeans.fuzzy import FuzzyCMeans
from .kmeans.minibatch import MiniBatchKMeans
from .medoids.estimator import KMedoids
from .mixture.estimator import GaussianMixture
from .neighbours.estimators import KNeighborsTransformer, NearestNeighbors
from .neighbours.functions import approximate_neighbors, k_distances, nearest_neighbors
from .neighbours.graphs import kneighbors_graph, radius_neighbors_graph
from .patching import patch, unpatch
from .saving.files import load, save
from .scaler import Scaler
from .tables.encoder import TableEncoder

__all__ = [
    "DBSCAN",
    "HDBSCAN",
    "OPTICS",
    "AgglomerativeClustering",
    "BisectingKMeans",
    "DivisiveClustering",
    "FeatureAgglomeration",
    "FuzzyCMeans",
    "GaussianMixture",
    "GraphClustering",
    "KMeans",
    "KMedoids",
    "KNeighborsTransformer",
    "MeanShift",
    "MiniBatchKMeans",
    "NearestNeighbors",
    "Scaler",
    "SpectralClustering",
    "TableEncoder",
    "approximate_neighbors",
    "choose_k",
    "cluster_optics_xi",
    "cluster_stability",
    "cut_tree",
    "dbscan",
    "dbscan_sweep",
    "describe_clusters",
    "estimate_bandwidth",
    "find_outliers",
    "k_distances",
    "k_means",
    "kmeans_plusplus",
    "kneighbors_graph",
    "linkage",
    "load",
    "nearest_neighbors",
    "patch",
    "radius_neighbors_graph",
    "save",
    "silhouette_estimate",
    "silhouette_samples",
    "silhouette_score",
    "suggest_eps",
    "unpatch",
]
