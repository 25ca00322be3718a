"""`KMeans` with bounds on the sizes, against linear programming."""

import dask.array as da
import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linprog

from fastcluster_nb import KMeans
from fastcluster_nb.inputs.validation import as_rows
from fastcluster_nb.kmeans.sized import network, transport
from fastcluster_nb.runtime.arrays import ALL_ONES
from fastcluster_nb.runtime.threads import Team

from . import naive
from .samples import KINDS, sample


def least_cost(squares, weights, low, high):
    """The transportation problem, in which rows may be divided."""
    count, clusters = squares.shape
    sizes = scipy.sparse.kron(weights[None], scipy.sparse.eye(clusters))
    return linprog(
        (squares * weights[:, None]).ravel(),
        scipy.sparse.vstack([sizes, -sizes]),
        np.repeat([high, -low], clusters),
        scipy.sparse.kron(scipy.sparse.eye(count), np.ones((1, clusters))),
        np.ones(count),
    ).fun


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "outliers"])
@pytest.mark.parametrize(
    "form, width, clusters, low, high",
    [
        (np.asarray, 2, 7, 34, 35),
        (np.asarray, 20, 40, 0, 7),
        (np.asarray, 1, 8, 25, 240),
        (scipy.sparse.csr_array, 5, 3, 80, 80),
    ],
)
def test_each_assignment_is_the_cheapest(monkeypatch, kind, form, width, clusters, low, high):
    monkeypatch.setattr(transport, "SAMPLING", 2)
    monkeypatch.setattr(transport, "LEAST_SAMPLED", 4)
    monkeypatch.setattr(transport, "LONGEST_PIECE_NS", 1)
    monkeypatch.setattr(transport, "empty_lists", lambda _, *sizes: network.empty_lists(1, *sizes))
    rng, X = np.random.default_rng(0), sample(kind, 240, width)
    solver, centres = transport.Transport(as_rows(form(X)), clusters, Team(2)), X[:clusters]
    for step in 1, 0.05, 0:
        labels, divided = solver.solve(
            centres, ALL_ONES, *np.full((clusters, 2), [low, high], float).T.copy()
        )
        sizes, squares = (
            np.bincount(labels, minlength=clusters),
            naive.squared_distances(X, centres),
        )
        assert low <= sizes.min() and sizes.max() <= high and not divided.size
        assert_allclose(
            squares[np.arange(240), labels].sum(), least_cost(squares, np.ones(240), low, high)
        )
        centres = centres + step * rng.normal(size=centres.shape)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "bounds", [{"min_size": 250}, {"max_size": 250.5}, {"min_size": 99, "max_size": 300}]
)
def test_sizes_are_kept(kind, bounds):
    X = sample(kind, 3000, 2)
    model = KMeans(12, random_state=0, max_iter=10, **bounds).fit(X)
    sizes = np.bincount(model.labels_, minlength=12)
    assert bounds.get("min_size", 0) <= sizes.min() and sizes.max() <= bounds.get("max_size", 3000)
    assert_allclose(model.inertia_, ((X - model.cluster_centers_[model.labels_]) ** 2).sum())


def test_copies_of_one_row_are_shared_out():
    assert np.bincount(KMeans(9, max_size=111).fit_predict(np.ones((999, 3)))).tolist() == [111] * 9


@pytest.mark.parametrize(
    "draw, slack, excess",
    [
        (lambda rng: rng.random(600), 0.1, 0.01),
        (lambda rng: rng.random(600), 0.001, 0.1),
        (lambda rng: rng.lognormal(0, 1.3, 600), 0.05, 0.1),
        (lambda rng: np.arange(600) % 4.0, 0, 0.1),
    ],
)
def test_total_weights_are_kept_at_little_cost(draw, slack, excess):
    X, weights = sample("blobs", 600, 2), draw(np.random.default_rng(0))
    low, high = weights.sum() / 5 * np.array([1 - slack, 1 + slack])
    model = KMeans(5, min_size=low, max_size=high, random_state=0).fit(X, sample_weight=weights)
    sizes = np.bincount(model.labels_, weights)
    assert low <= sizes.min() and sizes.max() <= high
    least = least_cost(naive.squared_distances(X, model.cluster_centers_), weights, low, high)
    assert least * (1 - 1e-9) <= model.inertia_ <= least * (1 + excess)


def test_bounds_that_do_not_bind_change_nothing():
    X = sample("blobs", 2000, 5)
    free, bound = (KMeans(6, random_state=0, min_size=size).fit(X) for size in (None, 1))
    assert_array_equal(bound.cluster_centers_, free.cluster_centers_)


@pytest.mark.parametrize(
    "params", [{"metric": "cosine"}, {"metric": "haversine_km"}, {"refine": True}]
)
def test_with_other_arguments(params):
    X = sample("blobs", 400, 2) * (np.arange(400) % 3 > 0)[:, None]
    model = KMeans(8, max_size=50, n_init=2, random_state=0, **params).fit(X)
    assert np.bincount(model.labels_).tolist() == [50] * 8
    distances = model.transform(X)[np.arange(400), model.labels_]
    assert_allclose(model.inertia_, (distances ** (1 if model.metric == "cosine" else 2)).sum())


def test_threads_change_no_bit():
    X = sample("duplicates", 40_000, 3)
    models = (KMeans(10, max_size=4000, max_iter=4, random_state=0, n_jobs=n) for n in (1, 3))
    assert_array_equal(*(model.fit_predict(X) for model in models))


@pytest.mark.parametrize(
    "bounds, weights, cause",
    [
        ({"min_size": 3.1}, None, "min_size=3.1 need more than the 7 rows"),
        ({"max_size": 3.9}, None, "max_size=3.9 cannot hold 7 rows"),
        ({"max_size": 9}, [1, 1, 10, 1, 1, 1, 1], "Row 2 alone weighs 10"),
        ({"min_size": 1}, [0, 0, 10, 0, 0, 0, 0], "there are 1"),
        ({"min_size": 7}, [2] * 7, "No way was found"),
        ({"min_size": -1}, None, "min_size"),
    ],
)
def test_impossible_bounds_are_refused(bounds, weights, cause):
    with pytest.raises(ValueError, match=cause):
        KMeans(2, **bounds).fit(sample("blobs", 7, 2), sample_weight=weights)


def test_a_dask_array_is_not_gathered():
    with pytest.raises(TypeError, match="Dask"):
        KMeans(2, max_size=9).fit(da.ones((10, 2)))
