"""The index and the spanning tree, by every route, against all the distances."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise_distances

from fastcluster_nb.geometry.distance import quantised
from fastcluster_nb.geometry.graph import exchange
from fastcluster_nb.geometry.search import crowds, guess, in_sweep, plan, sweep
from fastcluster_nb.geometry.search.cores import reduced_cores
from fastcluster_nb.geometry.search.found import MISSING
from fastcluster_nb.geometry.search.index import Index
from fastcluster_nb.hierarchy.spanning import plan as spanning
from fastcluster_nb.hierarchy.spanning.reachability import reachability
from fastcluster_nb.inputs import metrics
from fastcluster_nb.inputs.metrics import Metric
from fastcluster_nb.runtime import threads
from fastcluster_nb.runtime.threads import Team

from . import naive
from .samples import KINDS, sample

TEAM = Team(3)
#: The route, the columns and the power.
ROUTES = [
    ("packets", 2, 2),
    ("packets", 21, 2),
    ("packets", 5, 1),
    ("tree", 3, 2),
    ("tree", 18, np.inf),
    ("tree", 4, 3),
    ("int16", 21, 2),
    ("int8", 50, 2),
    ("turns", 21, 2),
    ("blocks", 21, 1),
    ("sparse", 12, 2),
    ("sparse", 12, 1),
    ("sparse", 12, np.inf),
]


@pytest.fixture(autouse=True)
def small_thresholds(monkeypatch):
    monkeypatch.setattr(threads, "SHORTEST_PIECE_NS", 1000)
    monkeypatch.setattr(sweep, "SHORTEST_BAND", 64)
    monkeypatch.setattr(sweep, "SPAN_ROWS", 192)
    monkeypatch.setattr(sweep, "BLOCK_DISTANCES", 5000)
    monkeypatch.setattr(crowds, "LEAST_ROWS", 30)
    monkeypatch.setattr(crowds, "SAMPLE_STEP", 4)
    monkeypatch.setattr(exchange, "LEAST_SAMPLE", 4)
    monkeypatch.setattr(spanning, "_rows_for_matrix", lambda *args: 0)


def follow(route, monkeypatch):
    in_tree = route in ("packets", "tree")
    monkeypatch.setattr(plan, "TREE_WIDTH", 64 if in_tree else 0)
    monkeypatch.setattr(plan, "PROBED_WIDTH", 64 if in_tree else 0)
    monkeypatch.setattr(plan, "PACKET_QUERIES", 0 if route == "packets" else 100)
    monkeypatch.setattr(plan, "PACKET_NEIGHBOURS", 1000 if route == "packets" else 6)
    monkeypatch.setattr(plan, "NEIGHBOURS_PER_COLUMN", 0)
    monkeypatch.setattr(quantised, "_bytes_suffice", lambda *args: route == "int8")
    monkeypatch.setattr(Metric, "_wants_dense", lambda *args: False)
    if route == "turns":
        monkeypatch.setattr(in_sweep, "SHORT_LIST", 0)
        monkeypatch.setattr(in_sweep, "MOST_CANDIDATES", 9000)


def rows_of(kind, count, width, route, seed=0):
    X = sample("blobs" if kind == "sentinels" else kind, count, width, seed)
    if kind == "sentinels":
        X[::3, 0], X[::4, 1] = 1e9, -999
    if route == "sparse":
        X[np.random.default_rng(seed).random(X.shape) < 0.6] = 0
    return X


def embedded(X, p, route, like=None):
    given = scipy.sparse.csr_array(X) if route == "sparse" else X
    return Metric("minkowski", p).embed(given, TEAM, like=like)


def check_nearest(found, distances, k, limit=np.inf, rtol=1e-11, atol=0):
    expected = np.sort(distances, axis=1)[:, :k]
    inside = expected <= limit
    assert_array_equal(found.rows != MISSING, inside)
    assert_allclose(found.distances, np.where(inside, expected, np.inf), rtol, atol)
    assert_allclose(
        np.take_along_axis(distances, found.rows, 1)[inside], expected[inside], rtol, atol
    )
    assert all(len(set(row[row >= 0])) == (row >= 0).sum() for row in found.rows)
    assert_array_equal(found.last, found.distances[:, -1])


def check_within(balls, distances, radius):
    for query, row in enumerate(distances):
        ball = slice(*balls.starts[query : query + 2])
        assert sorted(balls.rows[ball]) == np.flatnonzero(row <= radius).tolist()
        assert_allclose(balls.distances[ball], np.sort(row[row <= radius]), 1e-11, 1e-14)


def between_values(distances, share):
    """A radius that no rounding can move across a distance."""
    values = np.unique(distances)
    gaps = np.flatnonzero(np.diff(values) > 1e-6 * values[1:] + 1e-9)
    at = gaps[int(share * len(gaps))]
    return (values[at] + values[at + 1]) / 2


def prim(weights):
    best, lengths = weights[0].copy(), []
    outside = np.arange(1, len(weights))
    while outside.size:
        row = outside[best[outside].argmin()]
        lengths.append(best[row])
        outside, best = outside[outside != row], np.minimum(best, weights[row])
    return np.sort(lengths)


def check_tree(index, distances, min_samples, alpha=1.0, atol=0):
    cores = np.sort(distances, axis=1)[:, min_samples - 1]
    weights = np.maximum(distances / alpha, np.maximum(cores, cores[:, None]))
    tree = reachability(index, min_samples, alpha, 0.0, TEAM)
    assert_allclose(tree.cores, cores, 1e-11, atol)
    assert_allclose(tree.lengths, weights[*tree.ends.T], 1e-11, atol)
    assert_allclose(np.sort(tree.lengths), prim(weights), 1e-11, atol)
    graph = scipy.sparse.coo_array((np.ones(len(tree.ends)), tree.ends.T), weights.shape)
    assert scipy.sparse.csgraph.connected_components(graph)[0] == 1


@pytest.mark.parametrize("route, width, p", ROUTES)
@pytest.mark.parametrize("kind", [*KINDS, "sentinels"])
def test_every_route(route, width, p, kind, monkeypatch):
    follow(route, monkeypatch)
    X, Q = rows_of(kind, 333, width, route), rows_of(kind, 70, width, route, seed=1)
    index = Index(embedded(X, p, route))
    asking = embedded(Q, p, route, index.space)
    own, other = (naive.reduced_distances(rows, X, p) for rows in (X, Q))
    rtol = 0 if p == 2 and route != "sparse" else 1e-11
    for queries, reduced, k, limit in (
        (None, own, 1, np.inf),
        (None, own, 11, np.inf),
        (None, own, 90, np.inf),
        (asking, other, 333, np.inf),
        (asking, other, 8, between_values(other, 0.02)),
    ):
        found = index.nearest_reduced(queries, k, k, TEAM, limit)
        check_nearest(found, reduced, k, limit, rtol)
        assert_array_equal(index.nearest_reduced(queries, k, 0, Team(1), limit).last, found.last)
        assert_array_equal(index.nearest_reduced(queries, k, k, Team(1), limit).rows, found.rows)
        if route in ("int8", "int16", "turns") and limit == np.inf:
            assert_array_equal(found.rows, reduced.argsort(axis=1, stable=True)[:, :k])
    own, other = index.space.scale.expand(own), index.space.scale.expand(other)
    for queries, distances in (None, own), (asking, other):
        radius = between_values(distances, 0.05)
        check_within(index.within(queries, radius, TEAM), distances, radius)
    for min_samples in 1, 4, 40:
        check_tree(index, own, min_samples)


@pytest.mark.parametrize("route, width", [("tree", 3), ("int8", 50), ("int16", 21)])
@pytest.mark.parametrize("kind", ["blobs", "lattice"])
def test_long_lists_and_guesses_that_are_too_small(route, width, kind, monkeypatch):
    follow(route, monkeypatch)
    monkeypatch.setattr(guess, "DEVIATIONS", 0)
    monkeypatch.setattr(guess, "SPARED_NS", 0.02)
    X = sample(kind, 600, width)
    index, expected = Index(embedded(X, 2, route)), np.sort(naive.squared_distances(X, X), axis=1)
    for k, kept in (60, 60), (300, 0), (300, 7), (300, 300), (400, 280):
        found = index.nearest_reduced(None, k, kept, TEAM)
        assert_array_equal(found.distances, expected[:, :kept])
        assert_array_equal(found.last, expected[:, k - 1])


@pytest.mark.parametrize("gap", [300, 1e5, 1e12])
def test_the_tree_between_far_crowds(gap, monkeypatch):
    follow("int16", monkeypatch)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 20)) + gap * rng.normal(size=(5, 20))[rng.integers(5, size=500)]
    X[::50] *= 0.9
    tree = reachability(Index(embedded(X, 2, "int16")), 1, 1.0, 0.0, TEAM)
    assert_array_equal(np.sort(tree.lengths), np.sqrt(prim(naive.squared_distances(X, X))))


def test_a_sweep_in_order_keeps_it_across_crowds():
    """Ward's reach holds only if lighter clusters come first."""
    tiles = sweep.TileSweep(embedded(rows_of("sentinels", 600, 30, "int16"), 2, "int16"), TEAM)
    rows, seen = np.arange(600)[::-1], []

    def record(first, last, pairs, visitor, scratch):
        seen.append(pairs.rows.names[:600])

    tiles.against(sweep.Visit(record, None, ""), tiles.space, rows, rows, Team(1), in_order=True)
    assert len(tiles.levels) > 1
    assert_array_equal(seen[-1], rows)  # the outermost level comes last


def test_a_sentinel_makes_crowds():
    X = rows_of("sentinels", 600, 30, "int16")
    top = crowds.quantise_levels(embedded(X, 2, "int16").rows, np.arange(600), TEAM)
    groups = {frozenset(np.flatnonzero(X[:, 0] == 1e9)), frozenset(np.flatnonzero(X[:, 0] != 1e9))}
    assert {frozenset(level.names) for level in top.inner} == groups


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("zeros", [slice(0), slice(3, None, 9), slice(2, None)])
@pytest.mark.parametrize("width", [3, 70])
def test_zero_rows_under_cosine(sparse, zeros, width, monkeypatch):
    monkeypatch.setattr(metrics.Metric, "_wants_dense", lambda *args: False)
    X, Q = sample("blobs", 150, width), sample("blobs", 20, width, seed=1)
    X[zeros], Q[::7] = 0, 0
    form = scipy.sparse.csr_array if sparse else np.asarray
    index = Index(Metric("cosine").embed(form(X), TEAM))
    asking = Metric("cosine").embed(form(Q), TEAM, like=index.space)
    own, other = pairwise_distances(X, metric="cosine"), pairwise_distances(Q, X, metric="cosine")
    for queries, distances in (None, own), (asking, other):
        for k in 1, 5, 140:
            check_nearest(index.nearest(queries, k, TEAM), distances, k, atol=1e-14)
        for radius in 0.3, 1.2:
            check_within(index.within(queries, radius, TEAM), distances, radius)
    for min_samples in 1, 5:
        check_tree(index, own, min_samples, atol=1e-14)
    pairs = np.random.default_rng(0).integers(150, size=(300, 2))
    assert_allclose(index.space.paired(pairs, TEAM), own[*pairs.T], atol=1e-14)


@pytest.mark.parametrize("in_matrix", [0, 1000])
@pytest.mark.parametrize("metric", ["canberra", "hamming", "precomputed", "function"])
def test_metrics_that_are_no_norm(metric, in_matrix, monkeypatch):
    monkeypatch.setattr(spanning, "_rows_for_matrix", lambda *args: in_matrix)
    X = sample("lattice", 140, 6)
    distances = cdist(X, X, metric if metric in ("canberra", "hamming") else "cityblock")
    if metric == "precomputed":
        distances[:50, 50:] = distances[50:, :50] = np.inf
        X = distances
    index = Index(
        Metric((lambda a, b: abs(a - b).sum()) if metric == "function" else metric).embed(X, TEAM)
    )
    check_nearest(index.nearest(None, 7, TEAM), distances, 7)
    check_tree(index, distances, 4)


@pytest.mark.parametrize("kind", ["blobs", "duplicates", "far", "lopsided"])
@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis"])
def test_metrics_that_whiten(kind, metric):
    X, Q = sample(kind, 200, 4), sample(kind, 30, 4, seed=1)
    fitted = Metric(metric).fitted_to(X)
    index = Index(fitted.embed(X, TEAM))
    assert index.tree_for_nearest(5, TEAM) is not None
    found = index.nearest(fitted.embed(Q, TEAM, like=index.space), 5, TEAM)
    check_nearest(found, cdist(Q, X, metric, **fitted.params), 5)
    check_tree(index, cdist(X, X, metric, **fitted.params), 4)


@pytest.mark.parametrize("alpha", [1e-200, 0.5, 3, 1e4, 1e200])
@pytest.mark.parametrize("metric", ["euclidean", "haversine"])
def test_alpha(alpha, metric):
    X = np.random.default_rng(0).uniform(-1.5, 1.5, (200, 2))
    distances = cdist(X, X) if metric == "euclidean" else pairwise_distances(X, metric=metric)
    check_tree(Index(Metric(metric).embed(X, TEAM)), distances, 9, alpha)


@pytest.mark.parametrize("width", [2, 70])
def test_weighted_cores_are_those_of_copies(width):
    X, copies = sample("blobs", 200, width), np.random.default_rng(0).integers(1, 4, 200) ** 3
    index, repeated = (Index(embedded(rows, 2, "")) for rows in (X, X.repeat(copies, axis=0)))
    for min_samples in 5, 30, 400:
        cores = reduced_cores(index, min_samples, TEAM, copies * 1.0)
        assert_array_equal(cores.repeat(copies), reduced_cores(repeated, min_samples, TEAM))
