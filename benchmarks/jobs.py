"""How each library is called for each job, and how answers are compared."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import NamedTuple

import numpy as np
from sklearn.metrics import (
    adjusted_rand_score,
    homogeneity_completeness_v_measure,
    pairwise_distances_argmin_min,
)

OURS, SKLEARN = "fastcluster_nb", "sklearn"


class Job(NamedTuple):
    """`calls` is by importable package. The first peer that runs gives the reference answer."""

    calls: dict[str, Callable]
    agree: Callable


def alike(call, *packages):
    """Calls for packages that share scikit-learn's interface."""

    def through(package, X, **params):
        return call(
            import_module(package if package == OURS else f"{package}.cluster"), X, **params
        )

    return {package: partial(through, package) for package in (OURS, SKLEARN, *packages)}


def start(X, k):
    return X[np.random.default_rng(1).choice(len(X), k, replace=False)]


def lloyd(library, X, k, iterations=20):
    model = library.KMeans(k, init=start(X, k), n_init=1, max_iter=iterations, tol=0)
    return model.fit(X).cluster_centers_


def lloyd_faiss(X, k, iterations=20):
    """faiss subsamples unless it is told not to."""
    X = np.asarray(X, np.float32)
    model = import_module("faiss").Kmeans(
        X.shape[1], k, niter=iterations, max_points_per_centroid=len(X)
    )
    model.train(X, init_centroids=start(X, k))
    model.assign(X)
    return model.centroids


def lloyd_superkmeans(X, k, iterations=20):
    """SuperKMeans picks its own start, and also subsamples unless it is told not to."""
    model = import_module("superkmeans").SuperKMeans(
        k, X.shape[1], hierarchical=False, iters=iterations, sampling_fraction=1.0,
        max_points_per_cluster=len(X), early_termination=False,
    )  # fmt: skip
    return model.train(np.asarray(X, np.float32))


def kmeans(library, X, k):
    return library.KMeans(k, random_state=0).fit(X).cluster_centers_


def sized(X, k):
    bounds = {"min_size": len(X) // k, "max_size": len(X) // k + 1}
    return import_module(OURS).KMeans(k, random_state=0, **bounds).fit(X).inertia_


def sized_by_flow(X, k):
    bounds = {"size_min": len(X) // k, "size_max": len(X) // k + 1}
    model = import_module("k_means_constrained").KMeansConstrained
    return model(k, n_init=1, random_state=0, **bounds).fit(X).inertia_


def seeding(library, X, k):
    return library.kmeans_plusplus(X, k, random_state=0)[1]


def dbscan(library, X, **params):
    return library.DBSCAN(n_jobs=-1, **params).fit(X).labels_


def dbscan_wang(X, eps, min_samples):
    """A rival in speed only: it misses neighbours in three or more dimensions."""
    return import_module("dbscan").DBSCAN(X, eps=eps, min_samples=min_samples)[0]


def k_distances(X, k):
    return import_module(OURS).k_distances(X, k)


def k_distances_scipy(X, k):
    return np.sort(import_module("scipy.spatial").KDTree(X).query(X, [k], workers=-1)[0][:, 0])


def k_distances_quitefastmst(X, k):
    return np.sort(import_module("quitefastmst").knn_euclid(X, k - 1)[0][:, -1])


def neighbours(package, X, k):
    return (
        import_module(package)
        .NearestNeighbors(n_neighbors=k, n_jobs=-1)
        .fit(X)
        .kneighbors(X)[0][:, -1]
    )


def approximate(X, k):
    return import_module(OURS).approximate_neighbors(X, k, random_state=0)[0][:, -1]


def approximate_evoc(X, k):
    rows = import_module("evoc.knn_graph").knn_graph(X, k, random_state=np.random.RandomState(0))[0]
    return np.linalg.norm(X - X[rows[:, -1]], axis=1)


def topics(package, name, X, random_state):
    return getattr(import_module(package), name)(random_state=random_state).fit_predict(X)


def spectral(library, X, k):
    options = {"affinity": "nearest_neighbors", "eigen_solver": "lobpcg", "random_state": 0}
    return library.SpectralClustering(k, **options, n_jobs=-1).fit_predict(X)


def linkage(package, name, X, **params):
    return getattr(import_module(package), name)(X, **params)[:, 2]


def linkages(fastcluster_name):
    """fastcluster's `linkage_vector` is its fastest where it applies."""
    return {
        OURS: partial(linkage, OURS, "linkage"),
        "fastcluster": partial(linkage, "fastcluster", fastcluster_name),
        "scipy": partial(linkage, "scipy.cluster.hierarchy", "linkage"),
    }


def ward(library, X, k):
    return library.AgglomerativeClustering(k).fit(X).labels_


def pool_features(library, X, k):
    return library.FeatureAgglomeration(k).fit_transform(X)


def spanning_tree(X, method):
    return np.sort(import_module("quitefastmst").mst_euclid(X)[0])


def hdbscan(package, X, min_cluster_size, min_samples):
    itself = package != OURS  # fast_hdbscan leaves the point itself out of the count
    return (
        import_module(package)
        .HDBSCAN(min_cluster_size=min_cluster_size, min_samples=min_samples - itself)
        .fit(X)
        .labels_
    )


def soft(X, min_cluster_size, min_samples):
    """Fit half of the rows, and find the memberships and labels of the others."""
    model = import_module(OURS).HDBSCAN(min_cluster_size, min_samples).fit(X[::2])
    model.predict_proba(X[1::2])
    return model.predict(X[1::2])


def soft_hdbscan(X, min_cluster_size, min_samples):
    package = import_module("hdbscan")
    model = package.HDBSCAN(min_cluster_size, min_samples - 1, prediction_data=True).fit(X[::2])
    package.membership_vector(model, X[1::2])
    return package.approximate_predict(model, X[1::2])[0]


def relative(library, X, k, name):
    return getattr(library, name)(k, random_state=0).fit(X).cluster_centers_


def fuzzy(X, k, iterations=30):
    return (
        import_module(OURS)
        .FuzzyCMeans(k, max_iter=iterations, tol=0, random_state=0)
        .fit(X)
        .cluster_centers_
    )


def fuzzy_skfuzzy(X, k, iterations=30):
    return import_module("skfuzzy.cluster").cmeans(
        X.T, k, 2.0, error=0, maxiter=iterations, seed=0
    )[0]


def gaussians(package, X, k, covariance_type):
    """Ten iterations from the same start."""
    model = import_module(package).GaussianMixture(
        k, covariance_type=covariance_type, init_params="random_from_data", max_iter=10, tol=0,
        random_state=0,
    )  # fmt: skip
    return model.fit(X).lower_bound_


def optics(library, X, **params):
    """scikit-learn's is slower with more jobs."""
    return library.OPTICS(**params).fit(X).labels_


def mean_shift(library, X, **params):
    return library.MeanShift(n_jobs=-1, **params).fit(X).labels_


def silhouette(package, X, k):
    return import_module(package).silhouette_samples(X, np.arange(len(X)) % k)


def sweep(X, most):
    return import_module(OURS).choose_k(X, range(2, most + 1), random_state=0).table["sse"]


def sweep_sklearn(X, most):
    """The fits alone, with no scores."""
    KMeans = import_module("sklearn.cluster").KMeans
    return np.array([KMeans(k, random_state=0).fit(X).inertia_ for k in range(2, most + 1)])


def medoids(X, k, metric="manhattan"):
    return import_module(OURS).KMedoids(k, metric=metric, random_state=0).fit(X).inertia_


def medoids_kmedoids(X, k, metric="manhattan"):
    """The package needs every distance first."""
    distances = import_module("sklearn.metrics").pairwise_distances(X, metric=metric, n_jobs=-1)
    return import_module("kmedoids").fasterpam(distances, k, random_state=0).loss


def no_worse(X, ours, theirs):
    """Within 5%, where the two runs take different paths."""
    return error(X, ours) <= 1.05 * error(X, theirs)


def similar_labels(X, ours, theirs):
    return adjusted_rand_score(ours, theirs) > 0.95


def same_groups(X, ours, theirs):
    """Other methods cut more finely or coarsely, and leave noise: one's clusters must lie in the other's."""
    return max(homogeneity_completeness_v_measure(theirs[theirs >= 0], ours[theirs >= 0])[:2]) > 0.9


def same_labels(X, ours, theirs):
    """On float32, scikit-learn's rounding decides the pairs at the very edge."""
    return (
        equal(X, ours, theirs)
        if X.dtype == np.float64
        else adjusted_rand_score(ours, theirs) > 0.995
    )


def close(X, ours, theirs):
    return np.allclose(ours, theirs, rtol=1e-5 if X.dtype == np.float32 else 1e-7)  # as peers round


def error(X, centres):
    return (pairwise_distances_argmin_min(np.float64(X), np.float64(centres))[1] ** 2).sum()


def same_error(X, ours, theirs):
    """Within 0.2%: scikit-learn's rounding settles ties otherwise, which parts the runs a little."""
    return abs(error(X, ours) / error(X, theirs) - 1) <= 0.002


def equal(X, ours, theirs):
    return np.array_equal(ours, theirs)


JOBS = {
    "lloyd": Job(
        alike(lloyd, "sklearnex") | {"faiss": lloyd_faiss, "superkmeans": lloyd_superkmeans},
        same_error,
    ),
    "kmeans": Job(alike(kmeans, "sklearnex"), same_error),
    "sized": Job(
        {OURS: sized, "k_means_constrained": sized_by_flow},
        lambda X, ours, theirs: ours <= 1.03 * theirs,
    ),
    "seeding": Job(alike(seeding), equal),
    "dbscan": Job(alike(dbscan) | {"dbscan": dbscan_wang}, same_labels),
    # The package `dbscan` has only Euclidean distance, in few dimensions.
    "dbscan-any": Job(alike(dbscan, "sklearnex"), same_labels),
    "k-distances": Job(
        {OURS: k_distances, "scipy": k_distances_scipy, "quitefastmst": k_distances_quitefastmst},
        close,
    ),
    "neighbours": Job(
        {
            package: partial(neighbours, package if package == OURS else f"{package}.neighbors")
            for package in (OURS, SKLEARN, "sklearnex")
        },
        lambda X, ours, theirs: np.allclose(ours, theirs, atol=1e-4),  # theirs are float32 products
    ),
    "approximate": Job(
        {OURS: approximate, "evoc": approximate_evoc},
        lambda X, ours, theirs: ours.mean() <= 1.005 * theirs.mean(),
    ),
    "topics": Job(
        {OURS: partial(topics, OURS, "GraphClustering"), "evoc": partial(topics, "evoc", "EVoC")},
        same_groups,
    ),
    "spectral": Job(alike(spectral), similar_labels),
    "linkage": Job(linkages("linkage"), close),
    "linkage-vector": Job(linkages("linkage_vector"), close),
    # SciPy and scikit-learn take hours at the size of these two.
    "single": Job({OURS: partial(linkage, OURS, "linkage"), "quitefastmst": spanning_tree}, close),
    "hdbscan": Job(
        {package: partial(hdbscan, package) for package in (OURS, "fast_hdbscan")}, similar_labels
    ),
    "soft": Job({OURS: soft, "hdbscan": soft_hdbscan}, similar_labels),
    "relative": Job(alike(relative), no_worse),
    "fuzzy": Job({OURS: fuzzy, "skfuzzy": fuzzy_skfuzzy}, no_worse),
    "gaussians": Job(
        {OURS: partial(gaussians, OURS), SKLEARN: partial(gaussians, "sklearn.mixture")}, close
    ),
    "optics": Job(alike(optics), similar_labels),
    "mean-shift": Job(alike(mean_shift), similar_labels),
    "medoids": Job(
        {OURS: medoids, "kmedoids": medoids_kmedoids},
        lambda X, ours, theirs: ours <= 1.005 * theirs,
    ),
    "silhouette": Job(
        {OURS: partial(silhouette, OURS), SKLEARN: partial(silhouette, "sklearn.metrics")}, close
    ),
    "sweep": Job(
        {OURS: sweep, SKLEARN: sweep_sklearn}, lambda X, ours, theirs: ours.sum() <= theirs.sum()
    ),
    "ward": Job(alike(ward), equal),
    "features": Job(alike(pool_features), equal),
}
