"""Every way of finding neighbours, against one brute-force twin."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastcluster_nb as fc
from fastcluster_nb.density.engine.dbscan import dbscan, quorum_of
from fastcluster_nb.density.engine.in_grid import CrowdedCells, GridNeighbourhoods
from fastcluster_nb.density.engine.in_sweep import SweptNeighbourhoods
from fastcluster_nb.density.engine.in_tree import TreeNeighbourhoods
from fastcluster_nb.geometry.data.rows import dense_rows
from fastcluster_nb.geometry.distance import quantised
from fastcluster_nb.geometry.distance.norms import norm_of
from fastcluster_nb.geometry.search.copies import first_copies
from fastcluster_nb.geometry.search.grid import build_grid
from fastcluster_nb.geometry.search.kdtree import RUN, build_tree
from fastcluster_nb.geometry.search.sweep import BlockSweep, TileSweep
from fastcluster_nb.geometry.spaces.dense import DenseSpace
from fastcluster_nb.geometry.spaces.scale import Scale
from fastcluster_nb.runtime.arrays import ALL_ONES
from fastcluster_nb.runtime.threads import Team

from . import naive
from .samples import KINDS, sample

TEAM = Team(3)
WAYS = [
    *[("grid", width, p) for width in (1, 2, 3) for p in (2, np.inf)],
    ("grid", 2, 1),
    ("grid", 2, 3),
    *[
        ("tree", width, p)
        for width, p in [(2, 2), (7, 2), (21, 2), (5, 1), (18, np.inf), (4, 3), (4, 1.5)]
    ],
    *[("tiles", width, 2) for width in (3, 21, 50)],
    ("blocks", 21, 2),
    ("blocks", 5, 1),
]


@pytest.fixture(autouse=True)
def always_int8_when_wide(monkeypatch):
    monkeypatch.setattr(quantised, "_bytes_suffice", lambda sample: True)


def neighbourhoods(way, X, p, radius):
    rows, norm = dense_rows(X), norm_of(p)
    if way == "grid":
        return GridNeighbourhoods(build_grid(rows, norm, radius, TEAM), norm, radius, TEAM)
    if way == "tree":
        return TreeNeighbourhoods(build_tree(rows, RUN, TEAM), norm, radius, TEAM)
    space = DenseSpace(rows, norm, Scale())
    sweep = TileSweep(space, TEAM) if way == "tiles" else BlockSweep(space)
    return SweptNeighbourhoods(sweep, first_copies(rows, TEAM), radius, TEAM)


@pytest.mark.parametrize("way, width, p", WAYS)
@pytest.mark.parametrize("kind", KINDS)
def test_dbscan(way, width, p, kind):
    X, rng = sample(kind, 450, width), np.random.default_rng(1)
    if way == "grid" and kind == "outliers":
        assert build_grid(dense_rows(X), norm_of(p), 1.0, TEAM) is None
        return
    reduced = naive.reduced_distances(X, X, p)
    apart = np.sort(reduced[reduced > 0])
    for share, min_samples, weights in [
        (0.004, 3, None),
        (0.02, 14, None),
        (0.3, 160, None),
        (0.02, 1, None),
        (0.02, 9, rng.integers(0, 9, 450) / 4),
        (0.03, 4, rng.integers(-3, 5, 450) * 1.0),
    ]:
        radius = apart[int(share * len(apart))]  # some pair lies exactly on the edge
        radius *= 1 if p in (2, np.inf) or (kind == "lattice" and p != 1.5) else 1 + 1e-12
        quorum = quorum_of(ALL_ONES if weights is None else weights, min_samples)
        found = dbscan(neighbourhoods(way, X, p, radius), quorum, TEAM)
        assert_array_equal(found, naive.dbscan(reduced <= radius, min_samples, weights))


@pytest.mark.parametrize("width", [2, 3])
def test_the_ways_agree_when_threads_share_the_work(width):
    X, quorum = sample("blobs", 20_000, width), quorum_of(ALL_ONES, 6)
    grid, *others = (
        dbscan(neighbourhoods(way, X, 2, 0.002 * width**3), quorum, TEAM)
        for way in ("grid", "tree", "tiles")
    )
    assert grid[0].max() > 10
    assert_array_equal(others, [grid, grid])


@pytest.mark.parametrize("gap, clusters", [(1.45, 2), (1.41, 1)])
def test_two_lanes_that_the_grid_gives_up_on(gap, clusters):
    along = np.random.default_rng(0).uniform(0, 3, 20_000)
    X = np.c_[along, along + np.arange(20_000) % 2 * gap]
    if clusters == 2:
        with pytest.raises(CrowdedCells):
            dbscan(neighbourhoods("grid", X, 2, 1.0), quorum_of(ALL_ONES, 5), TEAM)
    assert fc.DBSCAN(1).fit_predict(X).max() + 1 == clusters


@pytest.mark.parametrize("gap, clusters", [(1.001, 2), (0.999, 1)])
def test_crowded_cells_that_barely_touch(gap, clusters):
    X = np.random.default_rng(2).uniform(0, 0.1, (4000, 2))
    X[2000:, 0] += 1.3
    X[1999], X[-1] = (0.2, 0), (0.2 + gap, 0)
    labels, _ = dbscan(neighbourhoods("grid", X, 2, 1.0), quorum_of(ALL_ONES, 5), TEAM)
    assert labels.max() + 1 == clusters
