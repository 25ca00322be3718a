"""Each way of assigning, seeding and updating, against its naive twin."""

import numpy as np
import pytest
import scipy.sparse
from numpy.random import RandomState
from numpy.testing import assert_allclose, assert_array_equal

from fastcluster_nb.geometry.distance import quantised
from fastcluster_nb.inputs.metrics import directions
from fastcluster_nb.inputs.validation import as_rows
from fastcluster_nb.kmeans.assign import clamped
from fastcluster_nb.kmeans.assign import quantised as assign_quantised
from fastcluster_nb.kmeans.assign.hamerly import HamerlyAssigner
from fastcluster_nb.kmeans.backends import plan
from fastcluster_nb.kmeans.backends.clustering import Assignment, Clustering
from fastcluster_nb.kmeans.backends.in_memory import InMemory
from fastcluster_nb.kmeans.backends.plan import Route
from fastcluster_nb.kmeans.backends.reservoir import (
    ANY_ROW,
    BY_ERROR,
    BY_WEIGHT,
    FARTHEST,
    Request,
    merge_reservoirs,
    reservoir_of,
)
from fastcluster_nb.kmeans.backends.sums import ClusterSums
from fastcluster_nb.kmeans.drivers.empty import spare_rows
from fastcluster_nb.kmeans.seed.plus_plus import choose_seeds
from fastcluster_nb.runtime.arrays import ALL_ONES, read_only
from fastcluster_nb.runtime.threads import Team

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
    ("direct", 3),
    ("direct", 29),
]


@pytest.fixture
def backend_by(monkeypatch):
    monkeypatch.setattr(quantised, "_bytes_suffice", lambda sample: True)
    monkeypatch.setattr(clamped, "LEAST_ROWS", 0)
    monkeypatch.setattr(assign_quantised, "direct_ns", lambda X, clusters: np.inf)

    def build(way, X, weights=ALL_ONES):
        rows = as_rows(scipy.sparse.csr_array(X) if way == "sparse" else X)
        route = Route.QUANTISED if way.startswith("int") else Route[way.upper()]
        for choice in "assignment_route", "seeding_route":
            monkeypatch.setattr(plan, choice, lambda *args: route)
        monkeypatch.setattr(plan, "LEAF_SIZE", 32)
        return InMemory(rows, weights, plan.BYTE_CENTRES if way == "int8" else 1, 2, TEAM)

    return build


@pytest.mark.parametrize(
    "way, width, clusters",
    [(*way, clusters) for way in WAYS for clusters in (1, 3, 6, 261)]
    + [("hamerly", width, 2) for width in (3, 32, 43)],
)
@pytest.mark.parametrize("kind", KINDS)
def test_labels_follow_the_centres_wherever_they_go(backend_by, way, width, kind, clusters):
    rng, X = np.random.default_rng(clusters), sample(kind, 601, width)
    centres = X[rng.integers(len(X), size=clusters)]
    assign = backend_by(way, X).assigner(centres)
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
def test_seeds(backend_by, way, width, kind, weighted, trials):
    X = sample(kind, 2500, width)
    weights = np.random.default_rng(2).integers(0, 4, len(X)) * 1.0 if weighted else np.ones(len(X))
    backend = backend_by(way, X, read_only(weights) if weighted else ALL_ONES)
    found = choose_seeds(backend, 12, trials, RandomState(3))
    assert_array_equal(X[found], X[naive.seeds(X, weights, 12, trials, RandomState(3))])
    assert_array_equal(backend.assigner(X[found])(X[found]), naive.nearest(X, X[found]))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("unit", [1, 1e-22])
@pytest.mark.parametrize("by_direction", [False, True])
def test_two_centres_are_told_apart_in_float32(kind, unit, by_direction):
    rng, rows = np.random.default_rng(0), as_rows((unit * sample(kind, 700, 37)).astype(np.float32))
    rows = directions(rows, TEAM) if by_direction else rows
    X = rows.take(slice(None))
    centres = X[1:3]
    assign = HamerlyAssigner(rows, centres, TEAM)
    for step in 0, 1e-7, 0.01, 1, 1e60, -1:
        centres = centres + step * rng.random((2, 1)) * (X[3] - X[4]) if step >= 0 else X[5:7]
        assert_array_equal(assign(centres), naive.nearest(X, centres))
    centres = X[1] + 1e-9 * rng.normal(size=(2, 37)) * abs(X[1])  # float32 has them equal
    assert_array_equal(assign(centres), naive.nearest(X, centres))


@pytest.mark.parametrize("far", [[1e9], [-999, 1e30], [-1e4, 0, 1e4]])
@pytest.mark.parametrize("columns", [[3], [0, 20]])
def test_sentinels_leave_quantised_rows_fine_enough(monkeypatch, far, columns):
    monkeypatch.setattr(clamped, "LEAST_ROWS", 0)
    rng, X = np.random.default_rng(0), sample("blobs", 3500, 21)
    for column in columns:
        X[:, column] += rng.choice([0, 0, 0, 0, *far], len(X))
    backend = InMemory(as_rows(X), ALL_ONES, 100, 30, TEAM)
    seeds = choose_seeds(backend, 20, 3, RandomState(3))
    assert_array_equal(seeds, naive.seeds(X, np.ones(len(X)), 20, 3, RandomState(3)))
    centres = X[choose_seeds(backend, 100, 3, RandomState(3))]
    assign = backend.assigner(centres)
    for _ in range(3):
        assert_array_equal(assign(centres), naive.nearest(X, centres))
        assert not assign.too_coarse
        centres = centres + 0.1 * rng.normal(size=centres.shape)
    centres = (centres + centres[::-1]) / 2  # into the gaps
    assert_array_equal(assign(centres), naive.nearest(X, centres))


def test_quantised_rows_give_way_when_they_cannot_tell_centres_apart():
    X = sample("blobs", 30_000, 20) + 1e5 * (np.arange(30_000) % 2)[:, None]
    assign = InMemory(as_rows(X), ALL_ONES, 40, 30, TEAM).assigner(X[:40])
    for centres in X[:40], X[40:80]:
        assert_array_equal(assign(centres)[::9], naive.nearest(X[::9], centres))
    assert assign.too_coarse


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
        old, (centres, shift, _) = centres, sums.means(centres)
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
    X, weights = np.zeros((6, 1)), read_only(np.array([1, 1, 1, 1, 1, 0.0]))
    backend, found = InMemory(as_rows(X), weights, 8, 1, TEAM), Clustering(X, labels, squares, 0, 0)
    chosen = {
        spare_rows(backend, found, 1, strategy, RandomState(seed)).item() for seed in range(40)
    }
    assert chosen == expected
    assert sorted(spare_rows(backend, found, 6, strategy, RandomState(0))) == [1, 2, 3, 4]


@pytest.mark.parametrize("rule", [FARTHEST, BY_ERROR, BY_WEIGHT, ANY_ROW])
@pytest.mark.parametrize("quotas", [[17], [0, 3, 400, 1]])
def test_samples_do_not_depend_on_the_chunks(rule, quotas):
    rng, request = np.random.default_rng(0), Request(rule, np.array(quotas), 5)
    labels, (squares, weights) = (
        rng.integers(4, size=500, dtype=np.int32),
        rng.integers(4, size=(2, 500)) * 1.0,
    )

    def picks(first, last):
        found = Clustering(None, labels[first:last], squares[first:last], 0, 0)
        return reservoir_of(Assignment(first, read_only(weights[first:last]), found), request)

    rows = picks(0, 500).found()
    assert_array_equal(
        merge_reservoirs([picks(0, 7), picks(7, 300), picks(300, 500)]).found(), rows
    )
    able = np.flatnonzero(weights * (squares + (rule == ANY_ROW)))
    owners = labels if len(quotas) > 1 else 0 * labels
    assert set(rows) <= set(able) and len(set(rows)) == len(rows)
    assert_array_equal(np.bincount(owners[rows]), np.minimum(quotas, np.bincount(owners[able])))
    if rule == FARTHEST:
        ranked = sorted(able, key=lambda row: -squares[row])
        best = [
            [row for row in ranked if owners[row] == at][:most] for at, most in enumerate(quotas)
        ]
        assert list(rows) == [row for some in best for row in some]


def test_samples_are_in_proportion_to_the_error():
    found = Clustering(None, np.zeros(3, np.int32), np.array([1, 2, 1.0]), 0, 0)
    part, seeds = (
        Assignment(0, read_only(np.array([1, 1, 5.0])), found),
        RandomState(0).randint(2**40, size=4000),
    )
    rows = [
        reservoir_of(part, Request(BY_ERROR, np.array([1]), seed)).rows[0]
        for seed in seeds.tolist()
    ]
    assert_allclose(np.bincount(rows) / len(rows), [1 / 8, 2 / 8, 5 / 8], atol=0.025)
