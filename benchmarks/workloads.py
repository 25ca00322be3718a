"""The table of workloads that the demo, the comparison and the asv suites all draw from."""

from collections.abc import Callable
from typing import NamedTuple

from .data import embeddings, mixture, photograph, places, plane, trails, uniform
from .jobs import JOBS, OURS


class Workload(NamedTuple):
    job: str
    source: Callable
    rows: int
    columns: int
    params: dict

    def data(self):
        return self.source(self.rows, self.columns)

    def run(self, X, package=OURS):
        return JOBS[self.job].calls[package](X, **self.params)

    def describe(self):
        params = ", ".join(f"{name}={value}" for name, value in self.params.items())
        return f"{self.rows:,} x {self.columns} {self.source.__name__}, {params}"


WORKLOADS = {
    "lloyd-2d": Workload("lloyd", mixture, 2_000_000, 2, {"k": 100}),
    "lloyd-16d": Workload("lloyd", mixture, 1_000_000, 16, {"k": 100}),
    "lloyd-few-centres": Workload("lloyd", mixture, 2_000_000, 20, {"k": 8}),
    "lloyd-uniform": Workload("lloyd", uniform, 500_000, 50, {"k": 256}),
    "lloyd-128d": Workload("lloyd", embeddings, 200_000, 128, {"k": 1024}),
    "lloyd-768d": Workload("lloyd", embeddings, 100_000, 768, {"k": 1024}),
    "kmeans-pixels": Workload("kmeans", photograph, 273_280, 3, {"k": 64}),
    "kmeans-3d": Workload("kmeans", mixture, 1_000_000, 3, {"k": 100}),
    "kmeans-16d": Workload("kmeans", mixture, 1_000_000, 16, {"k": 100}),
    "kmeans-small": Workload("kmeans", mixture, 5_000, 8, {"k": 8}),
    "kmeans-two": Workload("kmeans", mixture, 2_000_000, 8, {"k": 2}),
    "kmeans-sized": Workload("sized", mixture, 20_000, 2, {"k": 20}),
    "seeding": Workload("seeding", mixture, 1_000_000, 16, {"k": 100}),
    "bisecting": Workload(
        "relative", mixture, 1_000_000, 16, {"k": 100, "name": "BisectingKMeans"}
    ),
    "minibatch": Workload(
        "relative", mixture, 1_000_000, 16, {"k": 100, "name": "MiniBatchKMeans"}
    ),
    "fuzzy": Workload("fuzzy", mixture, 200_000, 8, {"k": 10}),
    "gaussians-2d": Workload(
        "gaussians", mixture, 1_000_000, 2, {"k": 10, "covariance_type": "full"}
    ),
    "gaussians-50d": Workload(
        "gaussians", mixture, 100_000, 50, {"k": 16, "covariance_type": "full"}
    ),
    "gaussians-diag": Workload(
        "gaussians", mixture, 100_000, 50, {"k": 128, "covariance_type": "diag"}
    ),
    "optics-2d": Workload("optics", trails, 12_000, 2, {"min_samples": 10}),
    "optics-20d": Workload("optics", mixture, 6_000, 20, {"min_samples": 10}),
    "mean-shift": Workload("mean-shift", trails, 5_000, 2, {"bandwidth": 40.0}),
    "medoids": Workload("medoids", mixture, 12_000, 10, {"k": 20}),
    "silhouette": Workload("silhouette", mixture, 50_000, 16, {"k": 10}),
    "choose-k": Workload("sweep", mixture, 1_000_000, 16, {"most": 30}),
    "dbscan-2d": Workload("dbscan", trails, 1_000_000, 2, {"eps": 1.0, "min_samples": 10}),
    "dbscan-3d": Workload("dbscan", trails, 1_000_000, 3, {"eps": 2.0, "min_samples": 10}),
    "dbscan-plane": Workload("dbscan", plane, 2_000_000, 2, {"eps": 1.5, "min_samples": 7}),
    "dbscan-10d": Workload("dbscan", mixture, 100_000, 10, {"eps": 1.2, "min_samples": 20}),
    "dbscan-geo": Workload(
        "dbscan-any", places, 200_000, 2, {"eps": 0.002, "min_samples": 10, "metric": "haversine"}
    ),
    "dbscan-128d": Workload(
        "dbscan-any", embeddings, 50_000, 128, {"eps": 0.92, "min_samples": 10}
    ),
    "dbscan-cosine": Workload(
        "dbscan-any", embeddings, 50_000, 128, {"eps": 0.42, "min_samples": 10, "metric": "cosine"}
    ),
    "k-distances": Workload("k-distances", trails, 1_000_000, 3, {"k": 10}),
    "neighbours-wide": Workload("neighbours", embeddings, 40_000, 384, {"k": 16}),
    "approximate": Workload("approximate", embeddings, 100_000, 256, {"k": 16}),
    "topics": Workload("topics", embeddings, 100_000, 256, {"random_state": 0}),
    "spectral": Workload("spectral", trails, 20_000, 3, {"k": 10}),
    "ward": Workload("ward", mixture, 15_000, 2, {"k": 20}),
    "features": Workload("features", mixture, 2000, 3000, {"k": 50}),
    "linkage-ward-2d": Workload("linkage-vector", mixture, 20_000, 2, {"method": "ward"}),
    "linkage-ward-50d": Workload("linkage-vector", mixture, 15_000, 50, {"method": "ward"}),
    "linkage-centroid": Workload("linkage-vector", mixture, 20_000, 3, {"method": "centroid"}),
    "linkage-complete-2d": Workload("linkage", mixture, 15_000, 2, {"method": "complete"}),
    "linkage-complete-l1": Workload(
        "linkage", mixture, 15_000, 8, {"method": "complete", "metric": "cityblock"}
    ),
    "linkage-average-8d": Workload("linkage", mixture, 15_000, 8, {"method": "average"}),
    "linkage-average-cosine": Workload(
        "linkage", embeddings, 8_000, 384, {"method": "average", "metric": "cosine"}
    ),
    "linkage-single": Workload("single", trails, 1_000_000, 3, {"method": "single"}),
    "linkage-single-wide": Workload("single", embeddings, 12_000, 256, {"method": "single"}),
    "linkage-centroid-wide": Workload("linkage", embeddings, 6_000, 384, {"method": "centroid"}),
    "hdbscan-wide": Workload(
        "hdbscan", embeddings, 12_000, 384, {"min_cluster_size": 15, "min_samples": 15}
    ),
    "hdbscan-soft": Workload(
        "soft", trails, 20_000, 3, {"min_cluster_size": 50, "min_samples": 10}
    ),
    "hdbscan": Workload(
        "hdbscan", trails, 500_000, 2, {"min_cluster_size": 200, "min_samples": 15}
    ),
}
