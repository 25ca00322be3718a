"""HDBSCAN's clusters, against the published definition."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import fastcluster_nb as fc

from . import naive
from .samples import sample


def assert_same_clusters(found, expected):
    """The same noise, and the same clusters up to their numbers."""
    assert_array_equal(found < 0, expected < 0)
    assert len(set(zip(found, expected, strict=True))) == len(set(found)) == len(set(expected))


def tied(kind, seed=0, count=160):
    X = sample("blobs", count, 2, seed)
    ratings = np.random.default_rng(seed).integers(1, 6, (count, 3)).astype(float)
    repeats = X[np.random.default_rng(seed).integers(count // 3, size=count)]
    return {"continuous": X, "counts": np.round(2 * X), "ratings": ratings, "repeats": repeats}[
        kind
    ]


RULES = [
    {},
    {"leaves": True},
    {"single": True},
    {"leaves": True, "single": True},
    {"epsilon": 2},
    {"epsilon": 1, "leaves": True},
    {"epsilon": 9, "single": True},
    {"max_size": 25},
    {"max_size": 40, "single": True, "epsilon": 1},
]


def model_of(size, samples, leaves=False, single=False, epsilon=0, max_size=None, **others):
    method = "leaf" if leaves else "eom"
    return fc.HDBSCAN(
        size, samples, epsilon, max_size, cluster_selection_method=method,
        allow_single_cluster=single, **others,
    )  # fmt: skip


def assert_follows_the_definition(model, D, size, samples, rule):
    labels, strengths = naive.hdbscan(D, size, samples, **rule)
    assert_same_clusters(model.labels_, labels)
    assert_allclose(model.probabilities_, strengths)


@pytest.mark.parametrize("kind", ["continuous", "counts", "ratings", "repeats"])
@pytest.mark.parametrize("seed, rule", list(enumerate(RULES)))
@pytest.mark.parametrize("size, samples", [(2, 1), (5, 5), (12, 3), (60, 8)])
def test_edges_of_equal_length_go_together(kind, seed, rule, size, samples):
    X = tied(kind, seed, 100)
    model = model_of(size, samples, **rule).fit(X)
    assert_follows_the_definition(model, cdist(X, X), size, samples, rule)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("pieces", [[40, 40, 17, 3], [96, 3, 1], [1] * 100])
def test_infinite_distances(rule, pieces):
    X, piece = tied("counts", 1, 100), np.repeat(range(len(pieces)), pieces)
    D = np.where(piece[:, None] == piece, cdist(X, X), np.inf)
    model = model_of(5, 3, metric="precomputed", **rule).fit(D)
    assert_follows_the_definition(model, D, 5, 3, rule)


@pytest.mark.parametrize("single, expected", [(False, -1), (True, 0)])
@pytest.mark.parametrize("leaves", [False, True])
def test_rows_that_are_all_equal(single, expected, leaves):
    model = model_of(5, 5, leaves, single).fit(np.ones((50, 2)))
    assert_array_equal(model.labels_, expected)
    assert_array_equal(model.probabilities_, float(single))


def test_too_few_rows_are_not_a_single_cluster():
    assert_array_equal(model_of(9, 2, single=True).fit_predict(np.ones((8, 2))), -1)


@pytest.mark.parametrize("kind", ["continuous", "counts", "ratings"])
def test_neither_the_order_of_rows_nor_the_search_matters(kind):
    X, order = tied(kind, count=1500), np.random.default_rng(0).permutation(1500)
    model = fc.HDBSCAN(15).fit(X)
    for other in (
        fc.HDBSCAN(15).fit(X[order]),
        fc.HDBSCAN(15, metric="precomputed").fit(cdist(X[order], X[order])),
    ):
        assert_same_clusters(other.labels_, model.labels_[order])
        assert_allclose(other.probabilities_, model.probabilities_[order])
        assert_same_clusters(other.dbscan_clustering(1), model.dbscan_clustering(1)[order])


def test_ties_that_scaling_has_blurred_make_no_clusters():
    X = np.indices((30, 30)).reshape(2, -1).T * 0.1
    assert_array_equal(fc.HDBSCAN(5).fit_predict(X), -1)


@pytest.mark.parametrize("epsilon, clusters", [(49, 3), (np.nextafter(49, 50), 2)])
def test_a_split_at_exactly_epsilon_is_made(epsilon, clusters):
    X = np.array([[0], [1], [2], [51], [52], [53], [500], [501], [502]])
    assert fc.HDBSCAN(3, 1, epsilon).fit_predict(X).max() + 1 == clusters


@pytest.mark.parametrize("cut", [0, 1, 1.2, 2, np.inf])
def test_a_cut_undoes_all_merges_of_its_height(cut):
    X = tied("counts")
    labels, core = naive.dbscan(cdist(X, X) < cut, 4)
    labels[~core] = -1
    labels[np.bincount(labels + 1)[labels + 1] < 3] = -1
    assert_same_clusters(fc.HDBSCAN(4).fit(X).dbscan_clustering(cut, 3), labels)


def stored(D, limit):
    near = np.nonzero(limit >= D)
    return scipy.sparse.csr_array((D[near], near), D.shape)


@pytest.mark.parametrize("limit", [0.4, 1.0])
@pytest.mark.parametrize("missing", [1.0, 7, np.inf])
def test_max_distance_stands_for_missing_distances(limit, missing):
    D = cdist(*[tied("continuous")] * 2)
    model = fc.HDBSCAN(6, 3, metric="precomputed", metric_params={"max_distance": missing})
    model.fit(stored(D, limit))
    assert_follows_the_definition(model, np.where(limit >= D, D, missing), 6, 3, {})


def test_pieces_join_no_lower_than_their_own_edges():
    X = np.array([[0], [1], [4], [5], [100], [101]])
    model = fc.HDBSCAN(2, metric="precomputed", metric_params={"max_distance": 2})
    assert_same_clusters(model.fit_predict(stored(cdist(X, X), 9)), np.arange(6) // 2)


@pytest.mark.parametrize("bad", [-1, np.nan, "far"])
def test_a_senseless_max_distance_is_refused(bad):
    with pytest.raises(ValueError, match="max_distance must be"):
        fc.HDBSCAN(metric="precomputed", metric_params={"max_distance": bad}).fit(np.zeros((9, 9)))


@pytest.mark.parametrize("metric, unit", [("haversine_km", 1), ("haversine", np.pi / 180)])
@pytest.mark.parametrize(
    "places, centre",
    [
        ([[-17, 179], [-17, -178]], [-17.006, -179.5]),
        ([[0, 359], [0, 358]], [0, 358.5]),
        ([[0, 359], [0, 3]], [0, 1]),
        ([[88, 10], [89, -170]], [89.5, 10]),
    ],
)
def test_centroids_of_places_are_on_the_sphere(metric, unit, places, centre):
    X = unit * np.array([*places, [-60, 90], [-61, 90]])
    model = fc.HDBSCAN(2, metric=metric, store_centers="centroid").fit(X)
    assert_allclose(model.centroids_[model.labels_[0]] / unit, centre, atol=1e-3)
