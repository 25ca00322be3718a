"""Random workloads over the whole interface, each with the calls that our peers offer for it."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from importlib import import_module

import numpy as np
import pandas
import scipy.sparse
from scipy.spatial.distance import pdist
from sklearn.metrics import pairwise_distances

from . import jobs
from .jobs import OURS, SKLEARN
from .kinds import KINDS, can_make

#: Draws are kept to this many values, and to about a second or two of the slowest peer's time.
MOST_VALUES, BUDGET = 4e7, 1e9
FORMS = ["float64", "float64", "float32", "float32", "integers", "sparse", "frame"]
METRICS = ["euclidean"] * 5 + ["cityblock", "chebyshev", "cosine", "cosine", "sqeuclidean"]
METRICS += ["correlation", "minkowski", "haversine", "canberra"]
LINKAGES = ["single", "complete", "average", "weighted", "ward", "centroid", "median"]


@dataclass
class Draw:
    rows: int
    columns: int
    k: int
    kind: str
    form: str
    metric: str
    method: str
    weighted: bool
    seed: int
    used: dict = field(default_factory=dict)

    def __call__(self, name):
        """Read an option, and note it for the report."""
        return self.used.setdefault(name, getattr(self, name))

    def __str__(self):
        options = "".join(f", {name}={value}" for name, value in self.used.items() if value)
        return f"{self.rows:,} x {self.columns} {self.kind} {self.form}{options}"

    @cached_property
    def X(self):
        rng, shape = np.random.default_rng(self.seed), (self.rows, self.columns)
        X = KINDS[self.kind](rng, self)
        if scipy.sparse.issparse(X):
            return X
        if self.used.get("metric") == "haversine":
            X /= np.abs(X).max()
        if self.form == "sparse":
            kept = rng.random(shape) < 0.05
            kept[np.arange(self.rows), rng.integers(self.columns, size=self.rows)] = True
            return scipy.sparse.csr_matrix(X * kept)
        if self.form == "integers":
            return np.floor(X * 100).astype(np.int64) * 2 + 1
        return pandas.DataFrame(X) if self.form == "frame" else X.astype(self.form)

    @property
    def large_k(self):
        """Whether the neighbours that are asked for may be as many as `k`, and not only a few."""
        return self.seed % 4 == 0

    def neighbours(self, few):
        return self.k if self.large_k else min(self.k, 2 + self.k % few)

    @property
    def dense(self):
        return self.X.toarray() if self.form == "sparse" else np.asarray(self.X)

    @property
    def weights(self):
        return np.random.default_rng(0).uniform(0.5, 2, self.rows) if self("weighted") else None

    @property
    def distance(self):
        return {"metric": self("metric")} | ({"p": 3} if self.metric == "minkowski" else {})

    def start(self):
        rows = np.random.default_rng(1).choice(self.rows, self("k"), replace=False)
        return (self.X[rows].toarray() if self.form == "sparse" else self.dense[rows]) * 1.0


@dataclass
class Family:
    """`calls` maps a draw to a function of no arguments for each package.

    `cost` is the slowest peer's, in `BUDGET`'s unit. Our time may grow with the rows as that does, unless
    `near_linear` says of a draw that we should do better.
    """

    calls: Callable
    cost: Callable
    sparse: bool = False
    metrics: bool = False
    all_distances: bool = False
    near_linear: Callable = lambda draw: False

    def suits(self, draw):
        if not can_make(draw):
            return False
        if draw.form == "sparse" and not (self.sparse and draw.columns >= 20):
            return False
        if self.metrics and not _metric_suits(draw):
            return False
        return 2 * draw.k <= draw.rows <= MOST_VALUES / draw.columns and self.cost(draw) <= BUDGET


def _metric_suits(draw):
    if draw.form == "sparse":
        return draw.metric in ("euclidean", "cosine", "cityblock")
    if draw.metric == "haversine":
        return draw.columns == 2 and draw.form != "integers"
    return draw.columns > 2 or draw.metric not in ("cosine", "correlation")


def draw_for(family, rng):
    def spread(low, high):
        return round(math.exp(rng.uniform(math.log(low), math.log(high))))

    for attempt in itertools.count():
        if attempt % 5000 == 0:  # a kind that few shapes suit gets its turn, if the family takes it
            kind = str(rng.choice(list(KINDS)))
        draw = Draw(
            spread(100, 1e7), spread(1, 1500), spread(2, 10_000), kind,
            *(str(rng.choice(options)) for options in (FORMS, METRICS, LINKAGES)),
            weighted=rng.random() < 0.2, seed=int(rng.integers(2**31)),
        )  # fmt: skip
        if family.suits(draw):
            return draw


def library(package, module="cluster"):
    return import_module(package if package == OURS else f"{package}.{module}")


def fits(name, draw, *peers, **params):
    X, k, weights = draw.X, draw("k"), draw.weights
    return {
        package: partial(
            getattr(library(package), name)(k, random_state=0, **params).fit,
            X,
            sample_weight=weights,
        )
        for package in (OURS, SKLEARN, *peers)
    }


def lloyd(draw):
    calls = fits("KMeans", draw, "sklearnex", init=draw.start(), n_init=1, max_iter=10, tol=0)
    if draw.form != "sparse" and not draw.weighted and draw.rows >= 40 * draw.k:
        calls["faiss"] = partial(jobs.lloyd_faiss, draw.X, draw.k, 10)
    return calls


def after_fit(method, name, draw):
    X, packages = draw.X, (OURS, SKLEARN, "sklearnex")[: 3 if name == "KMeans" else 2]
    models = (
        getattr(library(package), name)(
            draw("k"), init="random", n_init=1, max_iter=2, random_state=0
        )
        for package in packages
    )
    return {
        package: partial(getattr(model.fit(X[: 4 * draw.k + 100]), method), X)
        for package, model in zip(packages, models, strict=True)
    }


def seeding(draw):
    options = {"sample_weight": draw.weights, "random_state": 0}
    X = draw.dense if draw.form == "frame" else draw.X  # scikit-learn's fails on a frame
    return {
        p: partial(library(p).kmeans_plusplus, X, draw("k"), **options) for p in (OURS, SKLEARN)
    }


def fuzzy(draw):
    return {
        OURS: partial(jobs.fuzzy, draw.X, draw("k"), 10),
        "skfuzzy": partial(jobs.fuzzy_skfuzzy, draw.dense, draw.k, 10),
    }


def medoids(draw):
    draw.metric = "euclidean" if draw.metric == "minkowski" else draw.metric
    calls = {OURS: jobs.medoids, "kmedoids": jobs.medoids_kmedoids}
    return {name: partial(call, draw.X, draw("k"), draw("metric")) for name, call in calls.items()}


def neighbours_wanted(draw):
    return draw.used.setdefault("neighbours", draw.neighbours(200))


def dbscan(draw):
    distance, size = draw.distance, draw.used.setdefault("min_samples", draw.neighbours(30))
    X, weights = draw.X, draw.weights
    near = np.sort(pairwise_distances(X[:: 1 + draw.rows // 10], X, **distance))
    eps = draw.used["eps"] = float(np.median([row[row > 1e-6][:size][-1] for row in near])) * 1.001
    calls = {
        package: partial(
            library(package).DBSCAN(eps, min_samples=size, n_jobs=-1, **distance).fit,
            X,
            sample_weight=weights,
        )
        for package in (OURS, SKLEARN, "sklearnex")[: 3 if draw.rows < 50_000 else 2]
    }
    if draw.metric == "euclidean" and 2 <= draw.columns <= 8 and weights is None:
        calls["dbscan"] = partial(
            jobs.dbscan_wang, np.array(draw.dense, float, order="C"), eps, size
        )
    return calls


def neighbours(draw):
    distance, k = draw.distance, neighbours_wanted(draw)

    def search(package):
        model = library(package, "neighbors").NearestNeighbors(n_neighbors=k, n_jobs=-1, **distance)
        return model.fit(draw.X).kneighbors(draw.X)

    calls = {
        OURS: partial(library(OURS).nearest_neighbors, draw.X, k, **distance),
        SKLEARN: partial(search, SKLEARN),
    }
    if draw.metric == "euclidean" and draw.form != "sparse":
        calls["sklearnex"] = partial(search, "sklearnex")
        if draw.columns <= 10:
            calls["scipy"] = lambda: (
                import_module("scipy.spatial").KDTree(draw.X).query(draw.X, k, workers=-1)
            )
    return calls


def k_distances(name, draw):
    """The peers only search; we also sort, or set a fence."""
    ours = partial(getattr(library(OURS), name), **draw.distance)
    return neighbours(draw) | {OURS: partial(ours, draw.X, neighbours_wanted(draw))}


def linkage(draw, condensed=False):
    method = draw("method")
    if method in ("ward", "centroid", "median") or draw.metric in ("haversine", "minkowski"):
        draw.metric = "euclidean"
    metric = draw("metric")
    X = pdist(draw.dense, metric) if condensed else draw.X
    fastcluster, hierarchy = import_module("fastcluster"), import_module("scipy.cluster.hierarchy")
    calls = {
        OURS: library(OURS).linkage,
        "fastcluster": fastcluster.linkage,
        "scipy": hierarchy.linkage,
    }
    if (
        not condensed
        and method in ("single", "ward", "centroid", "median")
        and metric != "chebyshev"
    ):
        calls["fastcluster's vectors"] = fastcluster.linkage_vector
    return {package: partial(call, X, method, metric) for package, call in calls.items()}


def agglomerative(draw, name="AgglomerativeClustering"):
    draw.method = draw.method if draw.method in ("single", "complete", "average") else "ward"
    X = draw.X if name == "AgglomerativeClustering" else np.ascontiguousarray(draw.dense.T)
    return {
        package: partial(getattr(library(package), name)(draw("k"), linkage=draw("method")).fit, X)
        for package in (OURS, SKLEARN)
    }


def along_a_graph(draw):
    """The graph is an image's grid, or each row's few nearest, which may leave it in pieces."""
    method = draw.method if draw.method in ("single", "complete", "average") else "ward"
    nearest = draw.seed % 8
    draw.used.update(method=method, graph=f"{nearest} nearest" if nearest > 2 else "grid")
    if nearest > 2:
        graph = library(SKLEARN, "neighbors").kneighbors_graph(draw.X, nearest)
    else:
        side = math.isqrt(draw.rows) + 1
        grid = import_module("sklearn.feature_extraction.image").grid_to_graph(side, side)
        graph = grid.tocsr()[: draw.rows, : draw.rows]
    return {
        package: partial(
            library(package)
            .AgglomerativeClustering(draw("k"), linkage=method, connectivity=graph)
            .fit,
            draw.X,
        )
        for package in (OURS, SKLEARN)
    }


def cut_tree(draw):
    Z, k = library(OURS).linkage(draw.X, "ward"), draw("k")
    return {
        OURS: partial(library(OURS).cut_tree, Z, k),
        "scipy": partial(import_module("scipy.cluster.hierarchy").fcluster, Z, k, "maxclust"),
    }


def hdbscan(draw):
    size, metric = (
        draw.neighbours(50),
        draw.metric if draw.metric in ("cityblock", "cosine", "chebyshev") else "euclidean",
    )
    draw.used.update(min_cluster_size=size, metric=metric)
    calls = {
        package: partial(
            library(package).HDBSCAN(size, metric=metric, n_jobs=-1, copy=True).fit, draw.X
        )
        for package in (OURS, SKLEARN)
    }
    if metric == "euclidean" and draw.columns <= 20 and draw.form != "sparse":
        calls["fast_hdbscan"] = partial(
            jobs.hdbscan, "fast_hdbscan", np.ascontiguousarray(draw.dense), size, size
        )
    return calls


def gaussians(draw):
    kind = draw.used["covariance_type"] = ("full", "tied", "diag", "spherical")[draw.seed % 4]
    options = {"covariance_type": kind, "max_iter": 10, "reg_covar": 0.01, "random_state": 0}
    return {
        p: partial(library(p, "mixture").GaussianMixture(draw("k"), **options).fit, draw.X)
        for p in (OURS, SKLEARN)
    }


def optics(draw):
    options = {"min_samples": max(2, neighbours_wanted(draw)), **draw.distance}
    return {p: partial(library(p).OPTICS(**options).fit, draw.X) for p in (OURS, SKLEARN)}


def mean_shift(draw):
    bandwidth = library(OURS).estimate_bandwidth(draw.X, quantile=1 / draw("k")) or None
    return {
        p: partial(jobs.mean_shift, library(p), draw.X, bandwidth=bandwidth)
        for p in (OURS, SKLEARN)
    }


def spectral(draw):
    options = {"affinity": "nearest_neighbors", "eigen_solver": "lobpcg", "random_state": 0}
    return {
        p: partial(library(p).SpectralClustering(draw("k"), **options).fit, draw.X)
        for p in (OURS, SKLEARN)
    }


def topics(draw):
    calls = {OURS: partial(library(OURS).GraphClustering(random_state=0).fit, draw.X)}
    if draw.columns >= 20 and draw.rows >= 1000:
        X = np.ascontiguousarray(draw.dense, np.float32)
        calls["evoc"] = partial(jobs.topics, "evoc", "EVoC", X, random_state=0)
    return calls


def silhouette(draw):
    labels, distance = np.arange(draw.rows) % draw("k"), draw.distance
    return {
        p: partial(library(p, "metrics").silhouette_samples, draw.X, labels, **distance)
        for p in (OURS, SKLEARN)
    }


def scaler(method, draw):
    models = {
        OURS: library(OURS).Scaler(),
        SKLEARN: library(SKLEARN, "preprocessing").StandardScaler(),
    }
    return {
        package: partial(getattr(model.fit(draw.X), method), draw.X)
        for package, model in models.items()
    }


def choose_k(draw):
    """The peer fits each k once and scores it, on a sample where ours is an estimate."""
    most, sampled = 3 + draw.k % 10, None if draw.rows <= 20_000 else 4096

    def by_hand():
        for k in range(2, most + 1):
            labels = library(SKLEARN).KMeans(k, random_state=0).fit_predict(draw.X)
            library(SKLEARN, "metrics").silhouette_score(draw.X, labels, sample_size=sampled)

    draw.used["most"] = most
    return {OURS: partial(jobs.sweep, draw.X, most), SKLEARN: by_hand}


def describe(draw):
    labels = np.arange(draw.rows) % draw("k")
    return {
        OURS: partial(library(OURS).describe_clusters, draw.X, labels),
        "pandas": lambda: (
            (frame := pandas.DataFrame(draw.X))
            .groupby(labels)
            .mean()
            .sub(frame.mean())
            .div(frame.std())
        ),
    }


def passes(count):
    return lambda d: count * d.rows * (d.k * (0.02 * d.columns + 0.5) + d.columns + 10)


def pairs(draw):
    return draw.rows**2 * (draw.columns * 0.4 + 12)


def searches(draw):
    in_tree = (
        draw.metric not in ("cosine", "correlation", "sqeuclidean", "canberra")
        and draw.form != "sparse"
    )
    if draw.kind in ("repeats", "lattice"):  # the peers list every pair of equal rows
        return pairs(draw)
    tree = draw.rows * 2000 * 1.6 ** min(draw.columns, 50) * (1 + draw.neighbours(200) / 30)
    return 100 * draw.rows * draw.neighbours(200) + min(
        pairs(draw) / (8 if draw.metric == "euclidean" else 1), tree if in_tree else math.inf
    )


def in_a_tree(draw):
    """A k-d tree prunes well in so few columns, or along a curve in a few more."""
    few = draw.columns <= (6 if draw.kind == "curve" else 3)
    return few and draw.used.get("metric") != "canberra"


def links_in_a_tree(draw):
    metric, method = draw.used.get("metric", "euclidean"), draw.used["method"]
    return in_a_tree(draw) and metric == "euclidean" and method not in ("average", "weighted")


SEARCH = {"sparse": True, "metrics": True, "near_linear": in_a_tree}
FAMILIES = {
    "KMeans.fit": Family(lambda d: fits("KMeans", d, "sklearnex"), passes(80), sparse=True),
    "Lloyd": Family(lloyd, passes(15), sparse=True),
    "KMeans.predict": Family(partial(after_fit, "predict", "KMeans"), passes(3), sparse=True),
    "KMeans.transform": Family(
        partial(after_fit, "transform", "KMeans"), passes(30), sparse=True, all_distances=True
    ),
    "kmeans_plusplus": Family(seeding, lambda d: passes(60)(d) + 2e5 * d.k, sparse=True),
    "MiniBatchKMeans.fit": Family(partial(fits, "MiniBatchKMeans"), passes(40), sparse=True),
    "BisectingKMeans.fit": Family(
        partial(fits, "BisectingKMeans"),
        lambda d: 200 * d.rows * (d.columns + 10) + 2e6 * d.k,
        sparse=True,
    ),
    "BisectingKMeans.predict": Family(
        partial(after_fit, "predict", "BisectingKMeans"),
        lambda d: 20 * d.rows * (d.columns + 10) + 2e6 * d.k,
        sparse=True,
    ),
    "FuzzyCMeans.fit": Family(fuzzy, passes(600)),
    "KMedoids.fit": Family(medoids, lambda d: 2 * pairs(d), sparse=True, metrics=True),
    "DBSCAN.fit": Family(dbscan, searches, **SEARCH),
    "nearest_neighbors": Family(neighbours, searches, **SEARCH),
    "k_distances": Family(partial(k_distances, "k_distances"), searches, **SEARCH),
    "find_outliers": Family(partial(k_distances, "find_outliers"), searches, **SEARCH),
    "linkage": Family(linkage, pairs, metrics=True, near_linear=links_in_a_tree),
    "linkage, condensed": Family(partial(linkage, condensed=True), pairs, metrics=True),
    "AgglomerativeClustering.fit": Family(agglomerative, pairs, near_linear=links_in_a_tree),
    "AgglomerativeClustering.fit, along a graph": Family(
        along_a_graph, lambda d: pairs(d) / 8 + 1e5 * d.rows, near_linear=in_a_tree
    ),
    "FeatureAgglomeration.fit": Family(partial(agglomerative, name="FeatureAgglomeration"), pairs),
    "cut_tree": Family(cut_tree, lambda d: d.rows * 1000 * min(d.columns, 99) ** 2),
    "HDBSCAN.fit": Family(hdbscan, lambda d: 2 * pairs(d), **SEARCH),
    "OPTICS.fit": Family(optics, lambda d: pairs(d) + 5e5 * d.rows, **SEARCH),
    "MeanShift.fit": Family(mean_shift, lambda d: 10 * pairs(d) + 1e6 * d.rows),
    "GraphClustering.fit": Family(topics, lambda d: d.rows * (1e5 + 500 * d.columns)),
    "SpectralClustering.fit": Family(
        spectral, lambda d: pairs(d) + 1e4 * d.rows * d.k * (10 + d.k), sparse=True
    ),
    "GaussianMixture.fit": Family(gaussians, lambda d: d.rows * d.k * (25 + d.columns) ** 2),
    "silhouette_samples": Family(silhouette, pairs, sparse=True, metrics=True),
    "Scaler.fit": Family(partial(scaler, "fit"), lambda d: 0),
    "Scaler.transform": Family(partial(scaler, "transform"), lambda d: 0),
    "choose_k": Family(
        choose_k,
        lambda d: 10 * min(d.rows, 20_000) ** 2 * (6 + 0.02 * d.columns) + 500 * d.rows * d.columns,
    ),
    "describe_clusters": Family(describe, lambda d: 20 * d.rows * d.columns),
}
