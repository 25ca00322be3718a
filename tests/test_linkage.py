"""`linkage` against SciPy's where there are no ties, and against a replay of its merges where there are."""

import math

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform
from sklearn.metrics import pairwise_distances

import fastcluster_nb as fc
from fastcluster_nb.hierarchy.merge import condense, plan, stages, wide
from fastcluster_nb.hierarchy.spanning import plan as single
from fastcluster_nb.hierarchy.tree import merges
from fastcluster_nb.runtime import memory

from .samples import sample
from .test_hard_inputs import METHODS, assert_same_partition, assert_valid_tree, great_circle

ANY_METRIC = METHODS[:4]


def assert_same_tree(found, expected):
    assert_array_equal(found[:, [0, 1, 3]], expected[:, [0, 1, 3]])
    assert_allclose(found[:, 2], expected[:, 2], rtol=1e-9, atol=1e-14)


@pytest.fixture(params=["as planned", "no matrix", "no rounds"])
def engine(request, monkeypatch):
    if request.param != "as planned":
        for name in "FEW_SLOTS", "ROUND_SEARCHES":
            monkeypatch.setattr(stages, name, 9)
        for name in "FEWEST_SWEPT", "FEWEST_DEAD":
            monkeypatch.setattr(wide, name, 9)
        for name in "FEW_FOR_TREE", "FEW_FOR_TILES", "FEW_CLUSTERS":
            monkeypatch.setattr(plan, name, 9)
        monkeypatch.setattr(plan, "ROWS_PER_COLUMN", 0)
        monkeypatch.setattr(stages, "PART_SLOTS", 40)
        monkeypatch.setattr(single, "MOST_ROWS", 9)
        monkeypatch.setattr(single, "FEW_ROWS", 9)
        monkeypatch.setattr(plan, "_matrix_sizes", lambda *args: stages.MatrixSizes(1, 1))
    if request.param == "no rounds":
        monkeypatch.setattr(stages.TreeStage, "by_rounds", stages.TreeStage.by_chain)
        monkeypatch.setattr(wide, "ROUND_NS", math.inf)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "count, width", [(2, 1), (33, 1), (2500, 2), (1500, 3), (1200, 8), (1100, 20), (1100, 70)]
)
def test_same_as_scipy(method, count, width, engine):
    X = sample("blobs", count, width)
    assert_same_tree(fc.linkage(X, method), hierarchy.linkage(X, method))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", ["lattice", "duplicates", "far", "outliers", "lopsided"])
@pytest.mark.parametrize("width", [3, 70])
def test_every_merge_joins_a_closest_pair(method, kind, width, engine):
    X = sample(kind, 75, width)
    assert_valid_tree(X - 1.7e9 * (kind == "far"), fc.linkage(X, method), method, atol=1e-12)


@pytest.mark.parametrize("method", ANY_METRIC)
@pytest.mark.parametrize(
    "metric, params",
    [
        *(
            (name, {})
            for name in [
                "sqeuclidean",
                "cityblock",
                "cosine",
                "correlation",
                "canberra",
                "seuclidean",
                "mahalanobis",
            ]
        ),
        ("minkowski", {"p": 3}),
        ("minkowski", {"p": 0.5}),
    ],
)
def test_metrics(method, metric, params):
    X = sample("blobs", 450, 4)
    assert_same_tree(
        fc.linkage(X, method, metric, **params),
        hierarchy.linkage(pdist(X, metric, **params), method),
    )


@pytest.mark.parametrize("method", ANY_METRIC)
def test_other_ways_to_give_distances(method, engine):
    X = sample("blobs", 70, 2) * 5
    assert_valid_tree(
        X, fc.linkage(X, method, "chebyshev"), method, D=squareform(pdist(X, "chebyshev"))
    )
    expected = hierarchy.linkage(squareform(great_circle(np.radians(X)) * 6371), method)
    assert_same_tree(fc.linkage(X, method, "haversine_km"), expected)
    padded = scipy.sparse.hstack([X, scipy.sparse.csr_array((70, 500))], format="csr")
    for given, metric in (
        (padded, "euclidean"),
        (squareform(pdist(X)), "precomputed"),
        (X, math.dist),
    ):
        assert_same_tree(fc.linkage(given, method, metric), hierarchy.linkage(X, method))


@pytest.mark.parametrize("method", METHODS)
def test_condensed_input(method):
    X = sample("blobs", 150, 3)
    condensed, expected = pdist(X), hierarchy.linkage(X, method)
    for given in X, condensed:
        assert_same_tree(fc.linkage(given, method), expected)
    assert_array_equal(condensed, pdist(X))
    ties = sample("lattice", 50, 2)
    assert_valid_tree(ties, fc.linkage(pdist(ties), method), method, atol=1e-6)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("width", [2, 70])
def test_weights_are_copies(method, width, engine):
    X, counts = sample("blobs", 260, width), np.random.default_rng(0).integers(1, 5, 260)
    expected = hierarchy.linkage(np.repeat(X, counts, axis=0), method)[-259:, 2]
    for given in X, pdist(X):
        Z = fc.linkage(given, method, sample_weight=counts)
        assert_allclose(Z[:, 2], expected, rtol=1e-9)
        assert hierarchy.is_valid_linkage(Z) and Z[-1, 3] == 260


@pytest.mark.parametrize("method", METHODS)
def test_threads_break_no_tie_differently(method):
    X = np.round(sample("blobs", 12_000, 2) * 20)
    for given in X, np.random.default_rng(0).integers(0, 2, (1500, 70)):
        assert_array_equal(fc.linkage(given, method, n_jobs=1), fc.linkage(given, method, n_jobs=3))


def test_single_linkage_of_many_far_groups():
    X = sample("blobs", 9000, 3) + 100 * sample("duplicates", 9000, 3)
    assert_same_tree(fc.linkage(X), hierarchy.linkage(X))


@pytest.mark.parametrize("method", ANY_METRIC)
@pytest.mark.parametrize("kind", ["lattice", "duplicates", "outliers"])
def test_ties_in_a_condensed_matrix(method, kind):
    X = sample(kind, 75, 2)
    assert_valid_tree(X, fc.linkage(pdist(X), method), method, atol=1e-12)


def test_extreme_weights_make_no_nan():
    def near(one, other):
        return abs(one - other)[0] if abs(one - other)[0] < 5 else np.inf

    X, weights = np.array([[0.0], [1], [10], [11], [20]]), np.array([1, 1e17, 1, 1e17, 1])
    heights = fc.linkage(X, "average", near, sample_weight=weights)[:, 2]
    assert heights.tolist() == [1, 1, np.inf, np.inf]
    heights = fc.linkage(X * 1e118, "ward", sample_weight=np.full(5, 1e48))[:, 2]
    assert_allclose(heights, 1e142 * hierarchy.linkage(X, "ward")[:, 2])


@pytest.mark.parametrize("scale, weight", [(1e118, 1e48), (1e-118, 1e-48), (1e-118, 1e48)])
@pytest.mark.parametrize("width", [2, 70])
def test_weighted_ward_at_the_edges_of_the_accepted_range(scale, weight, width, engine):
    X, weights = np.random.default_rng(0).random((300, width)), 10.0 ** -(np.arange(300) % 49)
    Z = fc.linkage(X * scale, "ward", sample_weight=weights * weight)
    Z[:, 2] /= scale * weight**0.5
    expected = fc.linkage(pdist(X), "ward", sample_weight=weights)
    assert_allclose(Z[:, 2], expected[:, 2], rtol=1e-9)


def far_apart(kind, count, width):
    X = 10 * np.random.default_rng(1).random((count, width))
    if kind == "a zero among timestamps":
        X[1:] += 1.7e9
    elif kind == "two far groups":
        X += 1e11 * (-1) ** np.arange(count)[:, None]
    else:
        X = np.c_[X, 1e20 * (np.arange(count) % 3 == 0)]
    return X


@pytest.mark.parametrize("method", METHODS[1:])
@pytest.mark.parametrize("kind", ["a zero among timestamps", "two far groups", "a sentinel"])
@pytest.mark.parametrize("count, width", [(400, 2), (1300, 70)])
def test_far_rows_blur_no_other_merge(method, kind, count, width, engine):
    X = far_apart(kind, count, width)
    if width > 2 and method in ANY_METRIC:
        X, metric = X[: 1300 if method == "average" else 100], "sqeuclidean"
    else:
        metric = "euclidean"
    assert_same_tree(fc.linkage(X, method, metric), hierarchy.linkage(X, method, metric))


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "chebyshev"])
@pytest.mark.parametrize("width", [2, 3])
def test_complete_linkage_on_a_ring_and_a_sphere(metric, width):
    X = np.random.default_rng(0).normal(size=(2500, width))
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    assert_same_tree(fc.linkage(X, "complete", metric), hierarchy.linkage(X, "complete", metric))


@pytest.mark.parametrize("method", ["ward", "centroid", "median"])
def test_a_hub_that_is_everyone_s_nearest(method, engine):
    X = np.random.default_rng(0).normal(size=(1300, 70))
    X[0] = 0
    assert_same_tree(fc.linkage(X, method), hierarchy.linkage(X, method))


@pytest.mark.parametrize("method", ANY_METRIC)
@pytest.mark.parametrize(
    "width, form", [(3, np.asarray), (70, np.asarray), (900, scipy.sparse.csr_array)]
)
@pytest.mark.parametrize("zeros", [slice(5, 6), slice(0, None, 7), slice(None)])
def test_zero_rows_are_at_cosine_distance_one(method, width, form, zeros, engine):
    X = sample("duplicates", 60, width) + sample("blobs", 60, width) * (np.arange(60) % 2)[:, None]
    X[zeros], X[:, 100:], X[:, 5:][:, : 95 * (width > 100)] = 0, 0, 0
    D = pairwise_distances(X, metric="cosine")
    model = fc.AgglomerativeClustering(linkage=method, metric="cosine").fit(form(X))
    assert_valid_tree(X, model.linkage_matrix_, method, D=D, atol=1e-12)


@pytest.mark.parametrize("width", [3, 20])
def test_free_memory_decides_no_tie(width, monkeypatch):
    X = np.random.default_rng(0).integers(0, 12 if width == 3 else 2, (2000, width))
    expected = fc.linkage(X, "average")
    monkeypatch.setattr(memory, "ALWAYS_FITS", 0)
    monkeypatch.setattr(memory, "available_bytes", lambda: 17_000_000 if width == 20 else 4_100_000)
    assert_array_equal(fc.linkage(X, "average"), expected)
    monkeypatch.setattr(memory, "available_bytes", lambda: 500_000)
    with pytest.raises(MemoryError):
        fc.linkage(X, "average")


def test_wide_average_linkage_bounds_its_matrix(monkeypatch):
    monkeypatch.setattr(memory, "available_bytes", lambda: 500_000)
    monkeypatch.setattr(memory, "ALWAYS_FITS", 0)
    monkeypatch.setattr(plan, "MOST_WIDE_CLUSTERS", 200)
    X = sample("blobs", 1100, 20)
    assert_same_tree(fc.linkage(X, "average"), hierarchy.linkage(X, "average"))


@pytest.mark.parametrize("method", ["complete", "average", "weighted"])
@pytest.mark.parametrize("most", [1000, 1300, 10_000])
def test_heavy_tails_where_centroids_bound_nothing(method, most, monkeypatch):
    monkeypatch.setattr(plan, "MOST_CLUSTERS", most)
    monkeypatch.setattr(condense, "STRETCH", 96)
    random = np.random.default_rng(0)
    X = random.normal(size=(1500, 10)) * np.exp(2 * random.normal(size=(1500, 1)))
    assert_same_tree(fc.linkage(X, method), hierarchy.linkage(X, method))


def test_ordinary_wide_rows_merge_in_rounds_to_the_end(monkeypatch):
    for name in "PATIENCE_NS", "ROUND_NS":  # as if the rows were many
        monkeypatch.setattr(wide, name, 0)
    monkeypatch.delattr(wide, "_by_heap")
    assert hierarchy.is_valid_linkage(fc.linkage(sample("blobs", 3000, 70), "ward"))


def test_cluster_numbers_do_not_overflow():
    """Three merges among the first four of the most rows that there can be."""
    ends, Z = np.array([[0, 1], [2, 3], [0, 2]], np.int32), np.empty((3, 4))
    sets, named = np.full((4, 2), -1, np.int32), np.zeros(1, np.int64)
    merges._name_clusters(0, 3, ends, np.ones(3), False, 2**31 - 1, sets, Z, named)
    assert Z[2].tolist() == [2**31 - 1, 2**31, 1, 4]


@pytest.mark.parametrize("method", METHODS)
def test_distances_rounded_below_zero_count_as_zero(method):
    assert fc.linkage([-1e-16, 1, 1], method)[0].tolist() == [0, 1, 0, 2]


@pytest.mark.parametrize("method", METHODS[1:])
@pytest.mark.parametrize("width", [2, 70])
def test_progress_is_shown_only_when_asked(method, width, capsys):
    X = sample("blobs", 1300, width)
    quiet = fc.linkage(X, method)
    assert not capsys.readouterr().err
    assert_array_equal(fc.linkage(X, method, verbose=True), quiet)
    assert "Merging: 100%" in capsys.readouterr().err


@pytest.mark.parametrize("metric", ["euclidean", "canberra"])
def test_a_matrix_that_cannot_fit_is_refused(metric):
    with pytest.raises(MemoryError, match=r"needs [\d,.]+ GB.*Ward"):
        fc.linkage(np.random.default_rng(0).random((1_000_000, 13), np.float32), "complete", metric)


@pytest.mark.parametrize("method", ["ward", "centroid"])
def test_cuts(method):
    Z = fc.linkage(sample("blobs", 200, 5), method)
    labels = fc.cut_tree(Z, n_clusters=range(1, 201))
    assert_array_equal(labels.max(axis=0), np.arange(200))
    assert_array_equal(labels[:, 6], fc.cut_tree(Z, 7))
    heights = [0, *Z[::9, 2], np.inf]
    for column, height in zip(fc.cut_tree(Z, height=heights).T, heights, strict=True):
        assert_same_partition(column, hierarchy.fcluster(Z, min(height, 1e300), "distance"))
    if method == "ward":
        assert_array_equal(labels[:, [2, 30]], hierarchy.cut_tree(Z, [3, 31]))


TREE = [[0, 1, 1, 2], [2, 3, 2, 3]]


@pytest.mark.parametrize(
    "call, cause",
    [
        (lambda: fc.linkage(np.eye(3), "best"), "Invalid method"),
        (lambda: fc.linkage(np.eye(3), "ward", "cosine"), "Euclidean"),
        (lambda: fc.linkage(np.eye(3), metric="near"), "near"),
        (lambda: fc.linkage([[1, 2]]), "minimum of 2"),
        (lambda: fc.linkage([1, 2]), "binomial"),
        (lambda: fc.linkage([]), "empty"),
        (lambda: fc.linkage([1, np.nan, 1]), "finite"),
        (lambda: fc.linkage([1, -1, 1]), "Negative"),
        (lambda: fc.linkage(np.eye(3), sample_weight=[1, 0, 1]), "positive"),
        (lambda: fc.cut_tree(TREE), "exactly one"),
        (lambda: fc.cut_tree(TREE, 4), "from 1 to 3"),
        (lambda: fc.cut_tree(TREE, 1.5), "whole"),
        (lambda: fc.cut_tree(TREE, height=np.nan), "height"),
        (lambda: fc.cut_tree(np.eye(3), 1), "shape"),
        (lambda: fc.cut_tree([[0, 9, 1, 2]], 1), "does not exist"),
        (lambda: fc.cut_tree([[0, 1, 1, 2], [0, 3, 2, 3]], 1), "more than once"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
