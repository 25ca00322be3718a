"""`GaussianMixture`, against the textbook and against scikit-learn."""

import copy
import tracemalloc

import numpy as np
import pytest
import scipy.sparse
import sklearn.mixture
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp, softmax

import fastcluster_nb as fc
from fastcluster_nb.geometry.data import chunks
from fastcluster_nb.inputs import chunking
from fastcluster_nb.mixture import estimator, starts
from fastcluster_nb.mixture.engine import sums

pytestmark = pytest.mark.filterwarnings("ignore:Best performing initialization")
kinds = pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
methods = pytest.mark.parametrize("method", sorted(starts.INIT_PARAMS))
FITTED = (
    "weights_",
    "means_",
    "covariances_",
    "precisions_",
    "precisions_cholesky_",
    "lower_bounds_",
)


def stretched(count, width, apart=3.0):
    random = np.random.default_rng(count)
    which = np.arange(count) % 3
    shapes = np.eye(width) + random.normal(size=(3, width, width)) / (2 * width**0.5)
    X = np.einsum("ni,nij->nj", random.normal(size=(count, width)), shapes[which])
    return X + apart * random.normal(size=(3, width))[which] / width**0.5


def naive_log_densities(X, weights, means, covariances):
    columns = []
    for weight, mean, covariance in zip(weights, means, covariances, strict=True):
        squares = ((X - mean) * np.linalg.solve(covariance, (X - mean).T).T).sum(axis=1)
        columns.append(
            np.log(weight) - (squares + np.linalg.slogdet(2 * np.pi * covariance)[1]) / 2
        )
    return np.transpose(columns)


def naive_em(X, means, kind, iterations):
    """From equal weights and unit covariances. Every form is held as a matrix for each component."""
    unit = np.eye(X.shape[1])
    weights, covariances = np.full(len(means), 1 / len(means)), [unit] * len(means)
    for _ in range(iterations):
        shares = softmax(naive_log_densities(X, weights, means, covariances), axis=1).T
        weights = shares.mean(axis=1)
        means = [m + np.average(X - m, 0, r) for m, r in zip(means, shares, strict=True)]
        full = np.array(
            [(X - m).T * r @ (X - m) / r.sum() for m, r in zip(means, shares, strict=True)]
        )
        forms = {
            "full": full,
            "tied": [np.average(full, 0, weights)] * len(means),
            "diag": full * unit,
            "spherical": [unit * matrix.diagonal().mean() for matrix in full],
        }
        covariances = forms[kind] + 1e-6 * unit
    return weights, np.array(means), covariances


def from_means(means, kind, iterations, **options):
    count, width = means.shape
    precisions = {
        "full": [np.eye(width)] * count,
        "tied": np.eye(width),
        "diag": np.ones((count, width)),
        "spherical": np.ones(count),
    }
    given = {"weights_init": np.full(count, 1 / count), "precisions_init": precisions[kind]}
    return fc.GaussianMixture(
        count,
        covariance_type=kind,
        max_iter=iterations,
        tol=0,
        means_init=means,
        **given,
        **options,
    )


def assert_like_naive(X, means, kind, tolerance=1e-9):
    model, expected = from_means(means, kind, 4).fit(X), naive_em(X, means, kind, 4)
    logs = naive_log_densities(X, *expected)
    assert_allclose(model.weights_, expected[0], tolerance)
    assert_allclose(model.means_, expected[1], 1e-14, tolerance)
    assert_allclose(model.score_samples(X), logsumexp(logs, axis=1), tolerance, tolerance)
    assert_allclose(model.predict_proba(X), softmax(logs, axis=1), 100 * tolerance, 1e-300)
    assert_array_equal(model.predict(X), logs.argmax(axis=1))


def assert_same_fit(model, other, tolerance):
    assert (model.n_iter_, model.converged_) == (other.n_iter_, other.converged_)
    for name in FITTED:
        assert_allclose(
            getattr(model, name), getattr(other, name), tolerance, tolerance, err_msg=name
        )


@kinds
@pytest.mark.parametrize(("count", "width"), [(31, 1), (257, 2), (700, 5), (1024, 8), (1500, 19)])
def test_iterations_are_the_textbooks(count, width, kind):
    X = stretched(count, width)
    X[-5:] = X[0]
    assert_like_naive(X, X[:3], kind)


@kinds
@pytest.mark.parametrize("apart", [30, 1e3, 1e7])
def test_distant_components_and_poor_starts_cost_no_digits(kind, apart):
    X = stretched(900, 4, apart)
    assert_like_naive(X, X[:3] * 1.05, kind, max(1e-9, apart * 1e-13))


@kinds
def test_an_offset_and_a_sentinel_cost_no_digits(kind):
    X = np.round(stretched(600, 3, 10) * 64) / 64
    near = fc.GaussianMixture(3, covariance_type=kind, random_state=0).fit(X)
    far = fc.GaussianMixture(3, covariance_type=kind, random_state=0).fit(X + 2.0**30)
    assert_allclose(far.covariances_, near.covariances_, 1e-6)
    X[::3, 0] = 1e30
    model = fc.GaussianMixture(2, covariance_type=kind, random_state=0).fit(X)
    assert_allclose(sorted(model.weights_), [1 / 3, 2 / 3])
    assert model.means_.max() == 1e30 and np.abs(model.covariances_).max() < 200


def test_a_tied_start_from_seeds_survives_an_offset():
    X = stretched(600, 3)
    model = fc.GaussianMixture(1, covariance_type="tied", init_params="k-means++").fit(X + 1e9)
    assert_allclose(model.covariances_, np.cov(X.T, bias=True), atol=1e-5)


@kinds
@methods
def test_the_same_seed_gives_scikit_learns_result(kind, method):
    X, options = stretched(500, 3), {"covariance_type": kind, "init_params": method, "n_init": 2}
    ours = fc.GaussianMixture(4, random_state=1, **options).fit(X)
    theirs = sklearn.mixture.GaussianMixture(4, random_state=1, **options).fit(X)
    assert_same_fit(ours, theirs, 1e-7)
    for name in "score", "aic", "bic":
        assert getattr(ours, name)(X) == pytest.approx(getattr(theirs, name)(X), rel=1e-9)
    for drawn, expected in zip(ours.sample(50), theirs.sample(50), strict=True):
        assert_allclose(drawn, expected, atol=1e-6)


@kinds
def test_a_component_without_rows_is_scikit_learns(kind):
    X = stretched(200, 2)
    ours = from_means(np.array([X[0], X[1], [1e3, 1e3]]), kind, 3).fit(X)
    options = {name: value for name, value in ours.get_params().items() if name != "n_jobs"}
    assert_same_fit(ours, sklearn.mixture.GaussianMixture(**options).fit(X), 1e-8)


@kinds
def test_threads_change_no_bit(kind, monkeypatch):
    monkeypatch.setattr(sums, "LONGEST_PIECE_NS", 20_000)
    X = stretched(60_000, 6)
    one, many = (from_means(X[:5], kind, 2, n_jobs=n_jobs).fit(X) for n_jobs in (1, 3))
    assert_same_fit(one, many, 0)
    assert_allclose(one.means_, naive_em(X, X[:5], kind, 2)[1], atol=1e-10)


def test_float32_is_fitted_in_float64():
    X = stretched(500, 3).astype(np.float32)
    single, double = (from_means(X[:3], "full", 5).fit(rows) for rows in (X, X.astype(float)))
    assert_array_equal(single.covariances_, double.covariances_.astype(np.float32), strict=True)
    assert single.predict_proba(X).dtype == single.score_samples(X).dtype == np.float32


def test_a_warm_start_goes_on():
    X = stretched(500, 3)
    model = from_means(X[:3], "full", 2, warm_start=True).fit(X).fit(X)
    assert_array_equal(model.means_, from_means(X[:3], "full", 4).fit(X).means_)
    with pytest.raises(ValueError, match=r"means_ must be finite and of shape \(3, 2\)"):
        model.set_params(means_init=None, precisions_init=None).fit(X[:, :2])


def test_parameters_can_be_set_by_hand():
    model = fc.GaussianMixture(2, covariance_type="spherical")
    model.weights_, model.means_, model.precisions_cholesky_ = [0.5, 0.5], [[0], [2]], [1, 1]
    assert_array_equal(model.predict([[0.9], [1], [1.1]]), [0, 0, 1])
    with pytest.raises(ValueError, match="precisions_cholesky_ must be"):
        model.set_params(covariance_type="full").predict([[1]])


def test_a_lower_factor_set_by_hand_means_the_same():
    X = stretched(300, 6)
    model = from_means(X[:3], "full", 2).fit(X)
    expected = model.score_samples(X)
    model.precisions_cholesky_ = np.linalg.cholesky(model.precisions_)
    assert_allclose(model.score_samples(X), expected, 1e-12)


@methods
def test_no_responsibilities_are_kept(method):
    X = stretched(100_000, 2)
    model = fc.GaussianMixture(100, init_params=method, max_iter=1, random_state=0, n_jobs=2).fit(
        X[:999]
    )
    model.fit(X)  # so that nothing is compiled below
    tracemalloc.start()
    model.fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100_000 * 100 * 8 / 5


@kinds
@methods
def test_a_file_gives_the_result_of_memory(kind, method, tmp_path, monkeypatch):
    X, options = stretched(2000, 3), {"covariance_type": kind, "init_params": method}
    expected = fc.GaussianMixture(3, random_state=0, **options).fit(X)
    np.save(tmp_path / "X.npy", X)
    monkeypatch.setattr(chunking, "fits", lambda size: False)
    for module in chunks, chunking:
        monkeypatch.setattr(module, "CHUNK_BYTES", 50_000)
    file = np.load(tmp_path / "X.npy", mmap_mode="r")
    model = fc.GaussianMixture(3, random_state=0, **options).fit(file)
    assert_same_fit(model, expected, 1e-8)
    assert model.bic(file) == pytest.approx(expected.bic(X))
    assert_allclose(model.predict_proba(file), expected.predict_proba(X), atol=1e-8)


@kinds
def test_a_dask_array_gives_the_result_of_memory(kind):
    X = stretched(2000, 3)
    lazy = pytest.importorskip("dask.array").from_array(X, ((700, 0, 1, 1299), 2))
    model, expected = (from_means(X[:3], kind, 3).fit(rows) for rows in (lazy, X))
    assert_same_fit(model, expected, 1e-10)
    assert model.score(lazy) == pytest.approx(expected.score(X))
    assert_array_equal(model.predict(lazy).compute(), expected.predict(X))


@methods
def test_every_start_is_repeatable_on_a_dask_array(method, monkeypatch):
    monkeypatch.setattr(starts, "SHUFFLED_ROWS", 100)
    lazy = pytest.importorskip("dask.array").from_array(stretched(900, 2), (300, 2))
    model = fc.GaussianMixture(3, init_params=method, max_iter=2, random_state=0)
    means = model.fit(lazy).means_
    assert_array_equal(model.fit(lazy).means_, means)
    assert len(np.unique(means, axis=0)) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_components": 7}, "Expected n_samples >= n_components"),
        ({"reg_covar": 0}, "ill-defined empirical covariance"),
        ({"reg_covar": 0, "covariance_type": "diag"}, "ill-defined empirical covariance"),
        ({"weights_init": [0.5]}, "should be normalized"),
        ({"weights_init": [2]}, "should be in the range"),
        ({"means_init": [[0]]}, "'means' should have the shape"),
        ({"precisions_init": [[[1, 2], [2, 1]]]}, "positive-definite"),
        ({"precisions_init": [0], "covariance_type": "spherical"}, "should be positive"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        fc.GaussianMixture(**options).fit(np.c_[np.arange(6), np.ones(6)])


def test_sparse_rows_and_huge_matrices_are_refused(monkeypatch):
    with pytest.raises(TypeError, match="dense data"):
        fc.GaussianMixture().fit(scipy.sparse.eye(4))
    monkeypatch.setattr(estimator, "fits", lambda size: False)
    with pytest.raises(MemoryError, match="covariance_type='diag'"):
        fc.GaussianMixture().fit(np.eye(4))


@kinds
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ["weights_", "means_", "precisions_cholesky_"])
def test_components_are_kept_until_a_parameter_is_edited(kind, dtype, name, monkeypatch):
    X = (stretched(200, 4) * [1e-3, 1, 1e4, 1]).astype(dtype)
    model = fc.GaussianMixture(3, covariance_type=kind, random_state=0).fit(X)
    before = model.score_samples(X)
    with monkeypatch.context() as patch:
        patch.delattr(estimator, "components")
        assert_array_equal(model.score_samples(X), before)
    getattr(model, name)[-1] *= 1.5
    assert_array_equal(model.score_samples(X), copy.deepcopy(model).score_samples(X))
    assert (model.score_samples(X) != before).any()
