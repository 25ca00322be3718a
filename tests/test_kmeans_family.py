"""Refining, and the relatives of `KMeans`."""

from functools import partial

import numpy as np
import pytest
import scipy.sparse
import sklearn.cluster
from numpy.random import RandomState
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score, pairwise_distances
from sklearn.utils.fixes import parse_version

import fastcluster_nb as fc
from fastcluster_nb.runtime.arrays import ALL_ONES
from fastcluster_nb.runtime.sampling import random_rows

from . import naive
from .samples import KINDS, sample
from .test_hard_inputs import assert_same_partition, blobs

FORMS = [np.asarray, scipy.sparse.csr_array]


def test_random_rows_are_numpy_s():
    for count, wanted in (5, 5), (20, 13), (1000, 3):
        expected = RandomState(1).choice(count, wanted, replace=False, p=np.full(count, 1 / count))
        assert_array_equal(random_rows(count, ALL_ONES, wanted, RandomState(1)), expected)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_refining_escapes_a_bad_start(form, metric):
    X, group = blobs(np.c_[np.argwhere(np.ones((4, 4))), np.full(16, 9)], 20, 0.1, seed=0)
    plain, refined = (
        fc.KMeans(16, init=X[::16][:16], metric=metric, refine=r, random_state=0).fit(
            form(X), sample_weight=1 + group
        )
        for r in (False, True)
    )
    assert refined.inertia_ < plain.inertia_ / 2
    assert_same_partition(refined.labels_, group)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("clusters", [1, 7, 59, 60])
def test_refining_is_never_worse(kind, clusters):
    X = sample(kind, 60, 2)
    plain, refined = (fc.KMeans(clusters, refine=r, random_state=0).fit(X) for r in (False, True))
    assert refined.inertia_ <= plain.inertia_ and len(refined.cluster_centers_) == clusters
    assert_array_equal(refined.labels_, naive.nearest(X, refined.cluster_centers_))


def assert_same_centres(name, X, weights, **params):
    ours, theirs = (
        getattr(library, name)(9, random_state=3, **params).fit(X, sample_weight=weights)
        for library in (fc, sklearn.cluster)
    )
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-9)
    assert_array_equal([ours.labels_, ours.predict(X)], [theirs.labels_] * 2)
    assert_allclose([ours.inertia_, ours.score(X)], [theirs.inertia_, theirs.score(X)])
    return ours, theirs


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("weights", [None, np.linspace(0.5, 2, 4000)])
@pytest.mark.parametrize(
    "params", [{}, {"bisecting_strategy": "largest_cluster"}, {"init": "k-means++", "n_init": 2}]
)
def test_bisecting_same_as_scikit_learn(form, weights, params):
    assert_same_centres("BisectingKMeans", form(sample("blobs", 4000, 5)), weights, tol=0, **params)


def test_bisecting_runs_out_of_distinct_rows():
    X = np.tile([[0.0], [5], [9]], (10, 1))
    with pytest.warns(ConvergenceWarning):
        model = fc.BisectingKMeans(5, random_state=0).fit(X)
    assert_array_equal(model.cluster_centers_[model.predict(X)], X)


@pytest.mark.skipif(
    parse_version(sklearn.__version__).release < (1, 9), reason="older ones draw other batches"
)
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("weights", [None, np.linspace(0.5, 2, 4000)])
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"init": "random"},
        {"batch_size": 30, "reassignment_ratio": 0.3},
        {"tol": 1e-3},
        {"max_no_improvement": None, "max_iter": 3},
    ],
)
def test_minibatch_same_as_scikit_learn(form, weights, params):
    ours, theirs = assert_same_centres(
        "MiniBatchKMeans", form(sample("blobs", 4000, 5)), weights, **params
    )
    assert (ours.n_steps_, ours.n_iter_) == (theirs.n_steps_, theirs.n_iter_)


@pytest.mark.parametrize("kind", ["blobs", "lattice", "duplicates", "outliers"])
@pytest.mark.parametrize("params", [{}, {"init": "random"}, {"compute_labels": False}])
def test_minibatch_gives_the_clusters_asked_for(kind, params):
    X = sample(kind, 400 if kind == "duplicates" else 20, 3)
    for clusters in range(6, len(np.unique(X, axis=0)) + 1, 2):
        model = fc.MiniBatchKMeans(clusters, random_state=0, max_iter=10, **params)
        assert len(set(model.fit(X).predict(X))) == clusters
        assert len(set(clone(model).partial_fit(X).predict(X))) == clusters


@pytest.mark.parametrize("count, width, stretch", [(500, 100, 0), (500, 100, 30), (5000, 40, 0)])
def test_fuzziness_falls_until_centres_stay_apart(count, width, stretch):
    """A long first axis parts the groups in two at any `m`, but no further."""
    rng, group = np.random.default_rng(0), np.arange(count) % 5
    X = rng.normal(size=(count, width)) + 5 / width**0.5 * rng.normal(size=(5, width))[group]
    X[:, 0] += stretch * (group % 2)
    model = fc.FuzzyCMeans(5, init=X[:5], random_state=0).fit(X)
    assert model.m_ < 2 and adjusted_rand_score(group, model.labels_) > 0.9
    assert np.median(model.predict_proba(X).max(axis=1)) > 0.4
    assert_array_equal(clone(model).set_params(m=model.m_).fit(X).labels_, model.labels_)
    with pytest.warns(ConvergenceWarning, match="merged"):
        model.set_params(m=2).fit(X)


@pytest.mark.parametrize("width", [2, 12])
def test_fuzziness_stays_two_where_it_can(width):
    assert fc.FuzzyCMeans(7, random_state=0).fit(sample("blobs", 3000, width)).m_ == 2


def test_streaming_same_as_scikit_learn():
    ours, theirs = (library.MiniBatchKMeans(9, random_state=0) for library in (fc, sklearn.cluster))
    for batch in np.split(sample("blobs", 2000, 3), [500, 501, 900]):
        for model in ours, theirs:
            model.partial_fit(batch, sample_weight=1 + np.arange(len(batch)) % 3)
        assert_allclose(ours.cluster_centers_, theirs.cluster_centers_)
        assert_array_equal(ours.labels_, theirs.labels_)


@pytest.mark.parametrize("kind", ["blobs", "lattice", "duplicates", "far"])
@pytest.mark.parametrize("m", [1.125, 1.3, 2, 3.5])
def test_fuzzy(kind, m):
    X, weights, origin = sample(kind, 9001, 3), np.arange(9001) % 3, 1.7e9 * (kind == "far")
    model = fc.FuzzyCMeans(5, m, init=X[:5] + np.arange(1, 6)[:, None] / 8, max_iter=4, tol=0).fit(
        X, sample_weight=weights
    )
    centres = model.init - origin
    for _ in range(4):
        pulls = naive.fuzzy_memberships(X - origin, centres, m) ** m * weights[:, None]
        centres = pulls.T @ (X - origin) / pulls.sum(axis=0)[:, None]
    assert_allclose(model.cluster_centers_ - origin, centres, atol=2e-6 if origin else 1e-11)
    assert_allclose(
        model.predict_proba(X), naive.fuzzy_memberships(X, model.cluster_centers_, m), rtol=1e-10
    )
    assert_array_equal(model.labels_, naive.nearest(X, model.cluster_centers_))
    assert_array_equal(model.predict_proba(model.cluster_centers_), np.eye(5))


@pytest.mark.parametrize(
    "make",
    [fc.FuzzyCMeans, fc.BisectingKMeans, fc.MiniBatchKMeans, partial(fc.KMeans, refine=True)],
)
def test_threads_change_no_bit(make):
    X = sample("blobs", 50_000, 6)
    assert_array_equal(*(make(5, random_state=0, n_jobs=n).fit(X).cluster_centers_ for n in (1, 3)))


def branches(Z):
    """Each merge's height, by its set of rows."""
    sets = [frozenset([row]) for row in range(len(Z) + 1)]
    for left, right in Z[:, :2].astype(int):
        sets.append(sets[left] | sets[right])
    return dict(zip(sets[len(Z) + 1 :], Z[:, 2], strict=True))


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "canberra"])
def test_diana(metric):
    X = sample("blobs", 70, 3)
    model = fc.DivisiveClustering(None, method="diana", metric=metric).fit(X)
    assert branches(model.linkage_matrix_) == pytest.approx(
        naive.diana(pairwise_distances(X, metric=metric), range(70))
    )
    assert_array_equal(
        model.set_params(n_clusters=6).fit(X).labels_,
        fc.cut_tree(
            fc.DivisiveClustering(None, method="diana", metric=metric).fit(X).linkage_matrix_, 6
        ),
    )


@pytest.mark.parametrize("kind", ["blobs", "lattice", "duplicates", "outliers"])
@pytest.mark.parametrize("method", ["kmeans", "diana"])
@pytest.mark.parametrize("clusters", [None, 1, 7, 100])
def test_divisive_trees_are_valid(kind, method, clusters):
    X = sample(kind, 150, 2)
    model = fc.DivisiveClustering(clusters, method=method, random_state=0).fit(X)
    Z = model.linkage_matrix_
    assert hierarchy.is_valid_linkage(Z) and hierarchy.is_monotonic(Z)
    assert len(set(model.labels_)) == (clusters or 150)
    for rows, height in branches(Z).items():
        points = X[list(rows)] - X[min(rows)]
        expected = (
            np.sqrt(2 * points.var(axis=0).sum() * len(rows))
            if method == "kmeans"
            else np.sqrt(naive.squared_distances(points, points).max())
        )
        assert height == pytest.approx(expected) or (clusters and height == 0)


@pytest.mark.parametrize("clusters", [None, 4])
def test_two_means_splits_find_nested_groups(clusters):
    X, group = blobs([[0, 0], [0, 10], [100, 0], [100, 10]], 40, 1, seed=0)
    assert_same_partition(
        fc.cut_tree(fc.DivisiveClustering(clusters, random_state=0).fit(X).linkage_matrix_, 4),
        group,
    )


def test_a_failed_split_is_not_counted():
    model = fc.BisectingKMeans(3, bisecting_strategy="largest_cluster", random_state=0)
    assert len(set(model.fit_predict([[0.1]] * 3 + [[5], [6]], sample_weight=[3] * 5))) == 3


@pytest.mark.parametrize("seed", range(6))
def test_rows_of_no_weight_never_become_centres(seed):
    assert (
        0
        not in fc.kmeans_plusplus([[9], [0], [0]], 2, sample_weight=[0, 1, 1], random_state=seed)[1]
    )
    model = fc.MiniBatchKMeans(2, init=[[0], [100]], random_state=seed)
    model.partial_fit([[0], [1], [40], [40], [40]], sample_weight=[1, 1, 0, 0, 0])
    assert model.cluster_centers_.max() <= 1


@pytest.mark.parametrize(
    "make",
    [
        fc.KMeans,
        fc.BisectingKMeans,
        fc.MiniBatchKMeans,
        fc.FuzzyCMeans,
        fc.AgglomerativeClustering,
        fc.DivisiveClustering,
    ],
)
def test_small_numpy_integers_as_parameters(make):
    small = {"n_clusters": 3, "max_iter": 127, "batch_size": 100, "n_init": 5, "n_jobs": 2}
    model = make().set_params(
        **{name: np.int8(value) for name, value in small.items() if name in make().get_params()}
    )
    assert len(set(model.fit_predict(sample("blobs", 1000, 2)))) == 3
