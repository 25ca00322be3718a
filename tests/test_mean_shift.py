"""`MeanShift` and `estimate_bandwidth`, against the textbook and against scikit-learn."""

import numpy as np
import pytest
import scipy.sparse
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import fastcluster_nb as fc

from .samples import KINDS, sample


def naive_mean_shift(X, seeds, bandwidth, max_iter=300):
    """Return the centres, and the most moves after the first."""
    modes, most = [], 0
    for point in seeds:
        for step in range(max_iter + 1):
            ball = X[((X - point) ** 2).sum(axis=1) <= bandwidth**2]
            if not len(ball):
                break
            point, before, most = ball.mean(axis=0), point, max(most, step)
            if np.linalg.norm(point - before) <= 1e-3 * bandwidth or step == max_iter:
                modes.append((len(ball), *point))
                break
    centres = []
    for _, *point in sorted(modes, reverse=True):
        if not centres or cdist([point], centres, "sqeuclidean").min() > bandwidth**2:
            centres.append(point)
    return np.array(centres), most


def assert_like_naive(X, bandwidth, seeds=None, max_iter=300):
    model = fc.MeanShift(bandwidth=bandwidth, seeds=seeds, max_iter=max_iter).fit(X)
    centres, most = naive_mean_shift(X, X if seeds is None else seeds, bandwidth, max_iter)
    assert_allclose(model.cluster_centers_, centres, 1e-12, 1e-12)
    assert model.n_iter_ == most
    assert_array_equal(
        model.labels_, cdist(X, model.cluster_centers_, "sqeuclidean").argmin(axis=1)
    )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("count", "width"), [(33, 1), (600, 2), (300, 5), (150, 40)])
def test_centres_are_the_textbooks(kind, count, width):
    X = np.rint(sample(kind, count, width) * 2**20) / 2**20  # so that sums are exact in any order
    for quantile in 0.03, 0.3:
        assert_like_naive(X, fc.estimate_bandwidth(X, quantile=quantile) or 0.1)


@pytest.mark.parametrize("bandwidth", [1, 2, 5])
@pytest.mark.parametrize("max_iter", [0, 2, 300])
def test_a_row_at_exactly_the_bandwidth_is_inside(bandwidth, max_iter):
    X = np.random.default_rng(0).integers(25, size=(500, 2)).astype(float)
    assert_like_naive(X, bandwidth, max_iter=max_iter)


def test_whole_nodes_and_seeds_far_from_all_rows():
    X = sample("blobs", 20_000, 2)
    assert_like_naive(X, X.std() / 2, seeds=np.vstack([X[:40], X[:5] + 1e6]))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"bandwidth": 1.1, "cluster_all": False},
        {"bandwidth": 1.0, "bin_seeding": True, "min_bin_freq": 3},
    ],
)
def test_the_result_is_scikit_learns(options):
    X = sample("blobs", 120, 2)
    ours, theirs = (home.MeanShift(**options).fit(X) for home in (fc, sklearn.cluster))
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, 1e-12, strict=True)
    assert_array_equal(ours.labels_, theirs.labels_, strict=True)
    assert_array_equal(ours.predict(X + 0.5), theirs.predict(X + 0.5), strict=True)
    assert ours.n_iter_ == theirs.n_iter_


def test_threads_change_no_bit():
    X = sample("blobs", 8000, 3)
    one, many = (fc.MeanShift(bandwidth=1, n_jobs=n_jobs).fit(X) for n_jobs in (1, 3))
    assert_array_equal(one.cluster_centers_, many.cluster_centers_)


def test_copies_survive_the_rounding_of_their_mean():
    X = np.repeat([[0.1], [0.7], [1e30 / 7]], [3, 6, 7], axis=0)
    model = fc.MeanShift(bandwidth=1e-20).fit(X)
    assert_allclose(model.cluster_centers_, X[[-1, 3, 0]])


def test_bins_far_from_the_origin():
    X = sample("blobs", 500, 2)
    near, far = (
        fc.MeanShift(bandwidth=1, bin_seeding=True).fit(X + offset) for offset in (0, 1e9 + 7)
    )
    assert_allclose(far.cluster_centers_ - (1e9 + 7), near.cluster_centers_, atol=1e-5)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("width", [1, 3, 70])
def test_the_bandwidth_is_the_mean_radius(kind, width):
    X = sample(kind, 700, width)
    radii = np.sort(cdist(X, X)).mean(axis=0)
    for quantile, k in (0, 1), (0.01, 7), (0.3, 210), (1, 700):
        assert fc.estimate_bandwidth(X, quantile=quantile) == pytest.approx(radii[k - 1], 1e-10)


def test_the_bandwidth_among_squares_that_underflow():
    X = np.vstack([sample("blobs", 400, 2) * 1e-162, [[1e-119, 0]]])
    expected = np.sort(cdist(X, X))[:, 119].mean()
    assert fc.estimate_bandwidth(X) == pytest.approx(expected, rel=1e-10, abs=0)


def test_the_bandwidths_sample_is_scikit_learns():
    X, options = sample("blobs", 500, 2), {"n_samples": 90, "random_state": 3}
    expected = sklearn.cluster.estimate_bandwidth(X, **options)
    assert fc.estimate_bandwidth(X, **options) == pytest.approx(expected, 1e-12)


def test_refusals_and_warnings():
    X = np.eye(4)
    with pytest.raises(ValueError, match="No point was within bandwidth"):
        fc.MeanShift(bandwidth=1, seeds=X + 9).fit(X)
    with pytest.raises(ValueError, match="seeds has 3 features"):
        fc.MeanShift(seeds=np.eye(3)).fit(X)
    with pytest.raises(ValueError, match="No bin has min_bin_freq=2"):
        fc.MeanShift(bandwidth=1, bin_seeding=True, min_bin_freq=2).fit(X)
    with pytest.raises(TypeError, match="dense data"):
        fc.MeanShift().fit(scipy.sparse.eye(4))
    with pytest.warns(UserWarning, match="Binning data failed"):
        fc.MeanShift(bandwidth=1, bin_seeding=True).fit(X)
