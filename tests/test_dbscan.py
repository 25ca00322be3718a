"""`DBSCAN` and the functions that tune it, as users call them."""

import numpy as np
import pytest
import scipy.sparse
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics import adjusted_rand_score, pairwise_distances
from sklearn.neighbors import kneighbors_graph, radius_neighbors_graph

import fastcluster_nb as fc
from fastcluster_nb.geometry.search import sweep

from .samples import sample

METRICS = [
    *(
        {"metric": name}
        for name in [
            "euclidean",
            "sqeuclidean",
            "manhattan",
            "chebyshev",
            "cosine",
            "correlation",
            "canberra",
        ]
    ),
    {"metric": "minkowski", "p": 3},
    {"metric": "minkowski", "metric_params": {"p": 1.5}},
    {"metric": "mahalanobis", "metric_params": {"VI": np.diag([1.0, 2, 3, 4])}},
    {"metric": lambda a, b: abs(a - b).sum()},
]


def reference_distances(A, B, metric, p=None, metric_params=None):
    return pairwise_distances(A, B, metric, **({"p": p} if p else metric_params or {}))


def assert_same_fit(X, weights=None, **params):
    ours, theirs = (
        kind(**params).fit(X, sample_weight=weights) for kind in (fc.DBSCAN, sklearn.cluster.DBSCAN)
    )
    assert_array_equal(ours.labels_, theirs.labels_, strict=True)
    assert_array_equal(ours.core_sample_indices_, theirs.core_sample_indices_, strict=True)
    assert (ours.components_ != theirs.components_).sum() == 0
    assert theirs.labels_.max() > 0 and theirs.labels_.min() == -1
    return ours


@pytest.mark.parametrize("params", METRICS)
def test_every_metric(params, monkeypatch):
    monkeypatch.setattr(sweep, "BLOCK_DISTANCES", 5000)
    X, new = sample("blobs", 150, 4), sample("blobs", 170, 4)[-40:]
    distances = reference_distances(X, X.copy(), **params)
    curve = fc.k_distances(X, 5, **params)
    assert_allclose(curve, np.sort(np.sort(distances)[:, 4]), rtol=1e-9)
    eps = curve[80] * (1 + 1e-6)
    model = assert_same_fit(X, eps=eps, **params)
    to_new = reference_distances(new, X, **params)
    found, rows = fc.nearest_neighbors(X, 3, new, **params)
    assert_array_equal(rows, to_new.argsort()[:, :3])
    assert_allclose(found, np.sort(to_new)[:, :3], rtol=1e-9)
    to_cores = to_new[:, model.core_sample_indices_]
    nearest = model.labels_[model.core_sample_indices_][to_cores.argmin(axis=1)]
    assert_array_equal(model.predict(new), np.where(to_cores.min(axis=1) <= eps, nearest, -1))


@pytest.mark.parametrize("width", [2, 9, 30, 70])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_same_as_scikit_learn(width, dtype):
    X = sample("blobs", 3000, width).astype(dtype)
    eps = np.median(fc.k_distances(X, 8)) * 1.0001
    assert_same_fit(X, np.random.default_rng(0).integers(-1, 4, 3000), eps=eps, min_samples=8)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
def test_sparse_features(metric):
    X = scipy.sparse.hstack(
        [sample("blobs", 200, 5), scipy.sparse.csr_array((200, 3000))], format="csr"
    )
    model = assert_same_fit(X, eps=fc.k_distances(X, metric=metric)[100] * 1.0001, metric=metric)
    cores = model.core_sample_indices_
    assert_array_equal(
        [model.predict(rows)[cores] for rows in (X, X.toarray())], [model.labels_[cores]] * 2
    )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.EfficiencyWarning")
@pytest.mark.parametrize("form", ["dense", "radius graph", "one-way graph"])
def test_precomputed(form):
    X = sample("blobs", 300, 2)
    matrix = {
        "dense": pairwise_distances(X),
        "radius graph": radius_neighbors_graph(X, 1.0, mode="distance"),
        "one-way graph": kneighbors_graph(X, 4, mode="distance"),
    }[form]
    model = assert_same_fit(
        matrix, np.arange(300) % 3, eps=0.5, min_samples=4, metric="precomputed"
    )
    cores = model.core_sample_indices_
    assert_array_equal(model.predict(pairwise_distances(X[cores], X)), model.labels_[cores])
    assert_allclose(
        fc.k_distances(matrix, 3, metric="precomputed")[:200], fc.k_distances(X, 3)[:200]
    )


def test_haversine_in_radians_and_kilometres():
    degrees = sample("blobs", 500, 2) * 3
    model = assert_same_fit(np.radians(degrees), eps=120 / 6371, metric="haversine")
    assert_array_equal(fc.DBSCAN(120, metric="haversine_km").fit_predict(degrees), model.labels_)
    distances, _ = fc.nearest_neighbors(
        [[0, 0], [0, 90], [0, 180]], 3, [[0, 0]], metric="haversine_km"
    )
    assert_allclose(distances, [[0, 6371 * np.pi / 2, 6371 * np.pi]])


@pytest.mark.parametrize(
    "metric, width",
    [
        ("euclidean", 2),
        ("euclidean", 70),
        ("minkowski", 3),
        ("cosine", 5),
        ("haversine_km", 2),
        ("canberra", 3),
    ],
)
def test_each_k_distance_is_the_least_eps_at_which_its_point_is_core(metric, width):
    X, params = sample("blobs", 120, width), {"metric": metric, "p": 3}
    curve = fc.k_distances(X, 4, **params)
    for eps in curve[::7]:
        for radius in eps, np.nextafter(eps, 0):
            model = fc.DBSCAN(radius, min_samples=4, **params).fit(X)
            assert len(model.core_sample_indices_) == (curve <= radius).sum()


def test_point_types_and_predict_without_cores():
    model = fc.DBSCAN(1, min_samples=3).fit([[0], [1], [2], [9]])
    assert list(model.point_types_) == ["border", "core", "border", "noise"]
    assert list(model.set_params(min_samples=9).fit([[0], [1]]).predict([[0]])) == [-1]


def test_zero_rows_are_noise_under_cosine():
    X = np.array([[1, 0], [0, 0], [2, 0], [0, 0], [0, 0]])
    model = fc.DBSCAN(0.1, min_samples=2, metric="cosine").fit(X)
    assert list(model.labels_) == list(model.predict(X)) == [0, -1, 0, -1, -1]


@pytest.mark.parametrize(
    "X, truth",
    [make_moons(2000, noise=0.05, random_state=0), make_blobs(1000, 20, random_state=0)],
    ids=["moons", "blobs"],
)
def test_suggested_eps_finds_plain_clusters_in_any_unit(X, truth):
    eps = fc.suggest_eps(X)
    assert adjusted_rand_score(truth, fc.DBSCAN(eps).fit_predict(X)) > 0.95
    assert_allclose(fc.suggest_eps(X * 1024), eps * 1024)


def test_suggested_eps_looks_past_copies():
    X = np.repeat([[0.0], [1], [2], [50], [51], [52]], 30, axis=0)
    assert 1 <= fc.suggest_eps(X) < 48


def test_sweep_reports_each_fit():
    X = sample("blobs", 400, 2)
    for eps, clusters, noise, largest in zip(*fc.dbscan_sweep(X, [0.01, 0.4, 9], 6), strict=True):
        labels = fc.DBSCAN(eps, min_samples=6).fit_predict(X)
        sizes = np.bincount(labels[labels >= 0], minlength=1)
        assert (clusters, noise, largest) == (
            labels.max() + 1,
            (labels < 0).mean(),
            sizes.max() / 400,
        )


@pytest.mark.parametrize("kind", ["blobs", "lattice", "duplicates"])
def test_outliers(kind):
    X = sample(kind, 1000, 3)
    X[[5, 600, 601]] = [[900, 0, 0], [0, -900, 0], [0, -900, 1]]
    assert list(np.flatnonzero(fc.find_outliers(X))) == [5, 600, 601]
    assert list(np.flatnonzero(fc.find_outliers(X, share=0.003))) == [5, 600, 601]


@pytest.mark.parametrize(
    "call, cause",
    [
        (lambda: fc.DBSCAN(0).fit(np.eye(2)), "eps"),
        (lambda: fc.DBSCAN(metric="near").fit(np.eye(2)), "metric"),
        (lambda: fc.DBSCAN(metric="haversine").fit(np.eye(3)), "2 dimensions"),
        (lambda: fc.DBSCAN(metric="haversine_km").fit([[139.7, 35.7]]), "latitude within"),
        (lambda: fc.DBSCAN(metric="precomputed").fit(np.ones((2, 3))), "square"),
        (lambda: fc.DBSCAN(metric="precomputed").fit(-np.eye(2)), "Negative"),
        (lambda: fc.DBSCAN(metric="correlation").fit([[1, 2, 3], [0.1, 0.1, 0.1]]), "Row 1.*mean"),
        (lambda: fc.DBSCAN(metric="minkowski", p=200).fit(1e3 * np.eye(2)), "range of float64"),
        (lambda: fc.DBSCAN(metric=lambda a, b: np.nan).fit(np.eye(2)), "NaN"),
        (lambda: fc.nearest_neighbors(np.eye(2), 3), "k = 3 and n_samples = 2"),
        (lambda: fc.nearest_neighbors(np.eye(2), 1, np.eye(3)), "3 features"),
        (lambda: fc.k_distances(np.eye(2)), "min_samples = 5"),
        (lambda: fc.dbscan_sweep(np.eye(2), [1, -1]), "positive"),
        (lambda: fc.suggest_eps(np.ones((9, 2))), "coincide"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


@pytest.mark.parametrize("weights", [[1 / 3] * 3, [0.7, 0.3], [0.1] * 10])
def test_fractions_that_make_a_whole_make_a_core(weights):
    X = np.zeros((len(weights), 1))
    assert not fc.DBSCAN(min_samples=1).fit_predict(X, sample_weight=weights).any()
    assert (
        fc.DBSCAN(min_samples=1).fit_predict(X, sample_weight=np.multiply(weights, 1 - 1e-12)).all()
    )


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis"])
def test_scales_come_from_all_the_fitted_data(metric):
    X = np.array([[0.0], [1], [2], [100]])
    assert list(fc.DBSCAN(0.1, min_samples=2, metric=metric).fit(X).predict([[3], [9]])) == [0, -1]
    with pytest.warns(UserWarning, match="connected components"):
        model = fc.AgglomerativeClustering(
            metric=metric, linkage="single", connectivity=np.eye(4)
        ).fit(X)
    assert_allclose(model.linkage_matrix_[:, 2] * X.std(ddof=1), [1, 1, 98])


@pytest.mark.parametrize(
    "metric, shared, eps, label",
    [("cosine", 3, 0.5, 0), ("euclidean", 3, 6**0.5, -1), ("euclidean", 4, 2, 0)],
)
def test_sparse_and_dense_agree_on_the_edge(metric, shared, eps, label):
    X = np.zeros((2, 100))
    X[0, :6] = X[1, 6 - shared : 12 - shared] = 1
    for form in np.asarray, scipy.sparse.csr_array:
        assert (
            list(fc.DBSCAN(eps, min_samples=2, metric=metric).fit_predict(form(X))) == [label] * 2
        )


def test_a_row_is_at_distance_zero_from_itself():
    distances, _ = fc.nearest_neighbors([[0, 0], [1, 2], [3, 1]], 2, metric="braycurtis")
    assert_allclose(distances, [[0, 1], [0, 3 / 7], [0, 3 / 7]])


@pytest.mark.parametrize("second", [0, 1])
def test_outliers_among_copies(second):
    X = np.array([[0.0]] * 10 + [[second]] * 10 + [[100]])
    wide = scipy.sparse.hstack([X, scipy.sparse.csr_array((21, 99))], format="csr")
    for given, metric in (
        (X, "euclidean"),
        (wide, "euclidean"),
        (pairwise_distances(X), "precomputed"),
    ):
        assert list(np.flatnonzero(fc.find_outliers(given, metric=metric))) == [20]


def test_a_share_of_outliers_is_not_rounded_down():
    assert fc.find_outliers(np.arange(100.0)[:, None] ** 2, 2, share=0.29).sum() == 29
