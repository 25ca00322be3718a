"""Exact, fast clustering with scikit-learn's interface."""

from .kmeans.estimator import KMeans, kmeans_plusplus

__all__ = ["KMeans", "kmeans_plusplus"]
__version__ = "0.1.0"
