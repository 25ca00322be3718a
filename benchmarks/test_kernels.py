"""Single kernels on one thread, for `pytest benchmarks`."""

import itertools

import numpy as np

from fastcluster_nb.geometry.data.rows import dense_rows
from fastcluster_nb.geometry.distance.pairwise import all_distances
from fastcluster_nb.geometry.distance.quantised import quantise
from fastcluster_nb.geometry.search.kdtree import build_tree
from fastcluster_nb.kmeans.backends.in_memory import InMemory
from fastcluster_nb.kmeans.backends.sums import ClusterSums
from fastcluster_nb.runtime.arrays import ALL_ONES
from fastcluster_nb.runtime.threads import Team

from .workloads import WORKLOADS

TEAM, ROWS, CLUSTERS = Team(1), 100_000, 256


def rows_of(name):
    return dense_rows(WORKLOADS[name]._replace(rows=ROWS).data())


def pytest_generate_tests(metafunc):
    if "name" in metafunc.fixturenames:
        metafunc.parametrize("name", ["lloyd-2d", "lloyd-16d", "lloyd-128d"])


def test_build_tree(benchmark):
    assert len(benchmark(build_tree, rows_of("lloyd-2d"), 32, TEAM).order) == ROWS


def test_quantise(benchmark, name):
    assert len(benchmark(quantise, rows_of(name), TEAM, True).words) >= ROWS


def test_first_assignment(benchmark, name):
    X = rows_of(name)
    backend, centres = InMemory(X, ALL_ONES, CLUSTERS, 20, TEAM), X.take(slice(CLUSTERS))
    labels = benchmark(lambda: backend.assigner(centres)(centres))
    assert list(labels[:CLUSTERS]) == list(range(CLUSTERS))


def test_update_when_every_row_moves(benchmark, name):
    sums = ClusterSums(rows_of(name), ALL_ONES, CLUSTERS, False, TEAM)
    labels = itertools.cycle(
        np.random.default_rng(0).integers(CLUSTERS, size=(2, ROWS), dtype=np.int32)
    )
    benchmark(lambda: sums.update(next(labels)))
    assert sums.means(np.zeros((CLUSTERS, WORKLOADS[name].columns))).shift < np.inf


def test_all_distances(benchmark, name):
    X = rows_of(name)
    distances = benchmark(all_distances, X, X.take(slice(64)), TEAM)
    assert not distances.diagonal().any()
