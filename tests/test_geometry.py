import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from fastcluster_nb.geometry.data.magnitude import largest_magnitude
from fastcluster_nb.geometry.data.moments import column_moments, mean_variance
from fastcluster_nb.geometry.data.rows import dense_rows
from fastcluster_nb.geometry.distance import formulas, quantised
from fastcluster_nb.geometry.distance.pairwise import all_distances, squares_to_own
from fastcluster_nb.geometry.distance.tiles import BYTE_WORDS, SHORT_WORDS, empty_tile, fill_tile
from fastcluster_nb.geometry.search.kdtree import build_tree
from fastcluster_nb.inputs.validation import as_float_matrix, as_rows, check_labels
from fastcluster_nb.runtime.jit import kernel
from fastcluster_nb.runtime.simd.access import store
from fastcluster_nb.runtime.simd.processor import HAS_BYTE_DOT, TILE_LANES
from fastcluster_nb.runtime.threads import Team

from . import naive
from .samples import KINDS, sample

TEAM = Team(2)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "count, width, leaf", [(1, 1, 32), (33, 2, 32), (700, 9, 64), (40_001, 3, 32)]
)
def test_tree_is_balanced_and_its_boxes_are_tight(kind, count, width, leaf):
    X = sample(kind, count, width)
    tree = build_tree(dense_rows(X), leaf, TEAM)
    assert_array_equal(np.sort(tree.order), np.arange(count))
    assert_array_equal(tree.columns[:, :count].T, X[tree.order])
    assert_array_equal(tree.starts[tree.leaves()], np.arange(0, count, leaf))
    for node in np.flatnonzero(tree.stops):
        points = X[tree.order[tree.starts[node] : tree.stops[node]]]
        assert_array_equal([tree.lows[node], tree.highs[node]], [points.min(0), points.max(0)])
        assert len(points) <= leaf or (tree.highs[2 * node + 1] <= tree.lows[2 * node + 2]).any()


@kernel
def score_all(words, rows, tile, scores):
    fill_tile(tile, words, 0, rows, 0)
    for at in range(0, TILE_LANES, 4):
        found = quantised.scores_of(tile, words, rows, at, None)
        for step in range(4):
            store(
                scores, (at + step, 0), found[step] + quantised.tile_header(tile, quantised.FLOOR)
            )


def largest_products(kind, width):
    """Rows and their opposites, whose integers come nearest to overflowing a product or a sum."""
    rng, shape = np.random.default_rng(0), (TILE_LANES // 2, width)
    if kind == "level":
        X = 1 + np.arange(shape[0])[:, None] * 0.01 * rng.random(shape)
    else:  # a few equal peaks side by side
        X = np.arange(width) < np.arange(1, shape[0] + 1)[:, None]
    return np.vstack([X, -1.0 * X])


@pytest.mark.parametrize("kind", [*KINDS, "level", "peaks"])
@pytest.mark.parametrize(
    "width, in_bytes", [(1, False), (7, False), (301, False), (50, True), (256, True), (301, True)]
)
def test_quantised_bounds_hold(kind, width, in_bytes, monkeypatch):
    monkeypatch.setattr(quantised, "_bytes_suffice", lambda sample: True)
    X = sample(kind, TILE_LANES, width) if kind in KINDS else largest_products(kind, width)
    words, frame = quantised.quantise(dense_rows(X), TEAM, in_bytes)
    assert words.dtype == (BYTE_WORDS if in_bytes and HAS_BYTE_DOT else SHORT_WORDS)
    low = np.empty((TILE_LANES, TILE_LANES), np.float32)
    score_all(words, np.arange(TILE_LANES, dtype=np.int32), empty_tile(words), low)
    slack = words.view(np.float32)[:TILE_LANES, quantised.SLACK]
    true = naive.squared_distances(X, X) * frame.scale**2
    assert (low <= true).all() and (true <= low + 2 * (slack + slack[:, None])).all()
    if kind == "blobs":
        assert np.median(slack) < np.median(true) * (
            2.56 * quantised.BYTE_MISS if in_bytes else 0.001
        )


def test_int8_is_passed_over_when_it_cannot_tell_rows_apart():
    rows = quantised.quantise(dense_rows(sample("lopsided", 500, 64)), TEAM, True)
    assert rows.words.dtype == SHORT_WORDS


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("width", [1, 8, 37])
def test_distances_and_variance(form, kind, width):
    X = sample(kind, 131, width) * (np.random.default_rng(1).random((131, width)) < 0.7)
    rows, points, labels = as_rows(form(X)), X[:35] + 0.25, np.arange(131, dtype=np.int32) % 35
    squares = naive.squared_distances(X, points)
    noise = 0 if form is np.asarray else 1e-30 * (points**2).sum(axis=1)
    found = all_distances(rows, points, TEAM) ** 2
    assert (abs(found - squares) <= 1e-13 * squares + noise).all()
    assert_allclose(
        squares_to_own(rows, points, labels, TEAM), found[np.arange(131), labels], rtol=1e-13
    )
    assert_allclose(mean_variance(rows, TEAM), X.var(axis=0).mean(), rtol=1e-9)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("at", [0, 70_000, -1])
def test_largest_magnitude(dtype, at):
    values = np.ones(140_003, dtype)
    for value, expected in (-5, 5), (np.nan, np.inf), (-np.inf, np.inf):
        values[at] = value
        assert largest_magnitude(values, TEAM) == expected


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("count, width", [(1, 3), (700, 1), (40_000, 3), (1500, 130)])
def test_column_moments(kind, count, width):
    X = sample(kind, count, width)
    moments, shifted = column_moments(as_rows(X), Team(2)), X - np.median(X, axis=0)
    assert_allclose(moments.variances, shifted.var(axis=0), rtol=1e-11)
    assert (abs(moments.means - naive.exact_mean(X)) <= 1e-14 * abs(X).max(axis=0)).all()
    assert_array_equal([moments.lows, moments.highs], [X.min(axis=0), X.max(axis=0)])


@pytest.mark.parametrize(
    "name",
    ["canberra", "braycurtis", "hamming", *formulas.BOOLEAN_METRICS],
)
@pytest.mark.parametrize("kind", ["blobs", "lattice", "duplicates", "far"])
def test_formulas_follow_scipy(name, kind):
    X = sample(kind, 90, 7)
    X[:2], X[2] = 0, 1
    X = np.median(X) < X if name in formulas.BOOLEAN_METRICS else X
    found = formulas.by_formula(name, {}, X[:50], X, Team(2))
    assert_allclose(found, cdist(X[:50], X, name), rtol=1e-12)
    if name in formulas.BOOLEAN_METRICS:
        rows = scipy.sparse.csr_array(3.0 * X)
        assert_array_equal(formulas.by_sparse_counts(name, rows[:50], rows), found)


@pytest.mark.parametrize("dtype", ["?", "u1", "i8", "f2", "f4", ">f4", "f8"])
@pytest.mark.parametrize("order", "CF")
def test_conversion_to_rows(dtype, order):
    X = abs(10 * sample("blobs", 9000, 40)).astype(dtype, order=order)[::-1]
    rows = as_float_matrix(X, team=Team(2))
    assert rows.flags.c_contiguous and rows.dtype == (np.float32 if dtype == "f4" else np.float64)
    assert_array_equal(rows, X)


@pytest.mark.parametrize("labels", [[5, -3, 5, 127, -128], [0, 2**62, -(2**63)], [7]])
def test_labels_are_coded_in_sorted_order(labels):
    labels = np.array(labels, np.int8 if len(labels) == 5 else np.int64)
    expected = np.unique(labels, return_inverse=True)
    for found, wanted in zip(check_labels(labels, len(labels)), expected, strict=True):
        assert_array_equal(found, wanted)
