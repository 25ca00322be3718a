"""Each way of assigning, seeding and updating, against its naive twin."""

import numpy as np
import pytest
import scipy.sparse
from numpy.random import RandomState
from numpy.testing import assert_allclose, assert_array_equal

from fastcluster_nb.geometry import sketch
from fastcluster_nb.geometry.kdtree import build_tree
from fastcluster_nb.kmeans import assign_sketch
from fastcluster_nb.kmeans.empty import refilled
from fastcluster_nb.kmeans.search import Search
from fastcluster_nb.kmeans.seeding import choose_seeds
from fastcluster_nb.kmeans.sums import ClusterSums
from fastcluster_nb.runtime.arrays import ALL_ONES, read_only
from fastcluster_nb.runtime.threads import Team
from fastcluster_nb.validation import as_rows

from . import naive
from .samples import KINDS, sample

TEAM = Team(2)
WAYS = [
    ("tree", 1),
    ("tree", 3),
    ("tree", 11),
    ("int16", 2),
    ("int16", 21),
    ("int8", 50),
    ("sparse", 5),
]


@pytest.fixture
def search_by(monkeypatch):
    monkeypatch.setattr(sketch, "_bytes_suffice", lambda sample: True)
    monkeypatch.setattr(assign_sketch, "direct_ns", lambda X, clusters: np.inf)

    def build(way, X):
        rows = as_rows(scipy.sparse.csr_array(X) if way == "sparse" else X)
        search = Search(rows, 1, 2, TEAM)
        search._suits_direct = lambda X: way == "direct"
        if way == "tree":
            search.index = build_tree(rows, 32, TEAM)
        elif way != "sparse":
            search.index = sketch.sketch_of(rows, TEAM, way == "int8")
        return search

    return build


@pytest.mark.parametrize("way, width", [*WAYS, ("direct", 3), ("direct", 29)])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("clusters", [1, 6, 261])
def test_labels_follow_the_centres_wherever_they_go(search_by, way, width, kind, clusters):
    rng, X = np.random.default_rng(clusters), sample(kind, 601, width)
    centres = X[rng.integers(len(X), size=clusters)]
    assign = search_by(way, X).assigner(centres)
    for step in [0, 0.01, 0, "jump", 0.001, 1, "round", 0.01, "flee", "jump"]:
        assert_array_equal(assign(centres), naive.nearest(X, centres))
        centres = centres.copy()
        if step == "jump":
            centres[rng.integers(clusters)] = X[rng.integers(len(X))]
        elif step == "flee":
            centres[0] = 1e100
        elif step == "round":
            centres = np.round(2 * centres) / 2
        else:
            centres += step * rng.normal(size=centres.shape) * (rng.random((clusters, 1)) < 0.3)


@pytest.mark.parametrize("way, width", WAYS)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("weighted, trials", [(False, 1), (False, 4), (True, 9)])
def test_seeds(search_by, way, width, kind, weighted, trials):
    X = sample(kind, 2500, width)
    weights = np.random.default_rng(2).integers(0, 4, len(X)) * 1.0 if weighted else np.ones(len(X))
    search = search_by(way, X)
    found = choose_seeds(
        search, read_only(weights) if weighted else ALL_ONES, 12, trials, RandomState(3)
    )
    assert_array_equal(X[found], X[naive.seeds(X, weights, 12, trials, RandomState(3))])
    assert_array_equal(search.assigner(X[found])(X[found]), naive.nearest(X, X[found]))


def test_sketches_give_way_when_they_cannot_tell_centres_apart():
    X = sample("blobs", 30_000, 20) + 1e5 * (np.arange(30_000) % 2)[:, None]
    assign = Search(as_rows(X), 40, 30, TEAM).assigner(X[:40])
    for centres in X[:40], X[40:80]:
        assert_array_equal(assign(centres)[::9], naive.nearest(X[::9], centres))
    assert assign.successor is not None


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("width", [2, 7, 8])
def test_means_do_not_drift(form, kind, width):
    rng, X = np.random.default_rng(4), sample(kind, 300, width)
    sums, centres = ClusterSums(as_rows(form(X)), ALL_ONES, 5, False, TEAM), np.zeros((5, width))
    labels, fingerprints = np.zeros(300, np.int32), set()
    for _ in range(8):
        moved = rng.random(300) < 0.6
        labels[moved] = rng.integers(5, size=moved.sum())
        fingerprints.add(sums.update(labels))
        old, (centres, shift) = centres, sums.means(centres)
        assert_allclose(
            centres, [naive.exact_mean(X[labels == c]) for c in range(5)], rtol=3e-16, atol=1e-18
        )
        assert_allclose(shift, ((centres - old) ** 2).sum(), rtol=1e-12)
    assert len(fingerprints) == 8 and sums.update(labels) in fingerprints


@pytest.mark.parametrize(
    "strategy, expected", [("farthest", {4}), ("random", {1, 2, 3, 4}), ("highest_sse", {1, 2, 3})]
)
def test_rows_that_restart_an_empty_cluster(strategy, expected):
    labels, squares = np.array([0, 0, 0, 0, 1, 1], np.int32), np.array([0, 3, 3, 3, 5, 99.0])
    weights, empty = np.array([1, 1, 1, 1, 1, 0.0]), np.array([2])
    found = (
        refilled(labels, empty, squares, weights, strategy, RandomState(seed)) for seed in range(40)
    )
    assert {np.flatnonzero(new == 2).item() for new in found} == expected
    crowded = refilled(labels, np.arange(2, 8), squares, weights, strategy, RandomState(0))
    assert sorted(crowded[1:5]) == [2, 3, 4, 5] and list(crowded[[0, 5]]) == [0, 1]
