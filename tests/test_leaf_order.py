"""`optimal_ordering` against every order that the tree allows."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

import fastcluster_nb as fc

from .samples import sample
from .test_hard_inputs import METHODS


def every_order(Z):
    orders = [[[leaf]] for leaf in range(len(Z) + 1)]
    for a, b in Z[:, :2].astype(int):
        orders.append([r for p in orders[a] for q in orders[b] for r in (p + q, q + p)])
    return orders[-1]


def length(order, X):
    return squareform(pdist(X))[order[:-1], order[1:]].sum()


@pytest.mark.parametrize("kind", ["blobs", "lattice"])
@pytest.mark.parametrize("method", METHODS)
def test_no_order_is_shorter(method, kind):
    for count in range(2, 11):
        X = sample(kind, count, 3, seed=count)
        for given in X, pdist(X):
            plain, Z = fc.linkage(given, method), fc.linkage(given, method, optimal_ordering=True)
            assert_array_equal(np.c_[np.sort(Z[:, :2]), Z[:, 2:]], plain)
            least = min(length(order, X) for order in every_order(plain))
            assert length(hierarchy.leaves_list(Z), X) == pytest.approx(least, rel=1e-12)


def test_threads_agree_on_an_order_shorter_than_scipys():
    X = sample("blobs", 300, 3)
    Z, again = (fc.linkage(X, "ward", optimal_ordering=True, n_jobs=n) for n in (1, 3))
    theirs = hierarchy.linkage(X, "ward", optimal_ordering=True)
    assert_array_equal(Z, again)
    assert length(hierarchy.leaves_list(Z), X) < length(hierarchy.leaves_list(theirs), X)


def test_an_order_that_cannot_fit_is_refused():
    with pytest.raises(MemoryError, match="optimal_ordering of 2,000,000 rows"):
        fc.linkage(np.zeros((2_000_000, 1)), optimal_ordering=True)
