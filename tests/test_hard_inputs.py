"""Hard but ordinary inputs, checked against answers known by construction or brute force."""

import multiprocessing
import os
import pickle
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastcluster_nb as fc

may_warn = pytest.mark.filterwarnings("ignore")


def blobs(centres, size, spread, seed):
    """Return float64 rows and their group; row i belongs to group i % len(centres)."""
    centres = np.asarray(centres, dtype=np.float64)
    group = np.arange(size * len(centres)) % len(centres)
    noise = np.random.default_rng(seed).uniform(-1, 1, (len(group), centres.shape[1]))
    return centres[group] + spread * noise, group


def distances(A, B=None):
    """Euclidean distances in float64, from direct differences."""
    A = np.asarray(A, dtype=np.float64)
    B = A if B is None else np.asarray(B, dtype=np.float64)
    return np.stack([np.sqrt(((A - b) ** 2).sum(axis=1)) for b in B], axis=1)


def assert_same_partition(found, expected):
    """The two labellings agree up to renaming."""
    found, expected = np.ravel(found).tolist(), np.ravel(expected).tolist()
    assert len(found) == len(expected)
    assert len(set(zip(found, expected, strict=True))) == len(set(found)) == len(set(expected))


def assert_consistent_kmeans(model, X):
    """labels_, predict and inertia_ all describe the nearest reported centre."""
    D = distances(X, model.cluster_centers_)
    assert np.isfinite(D).all()
    own = D[np.arange(len(D)), model.labels_]
    assert np.count_nonzero(own > D.min(axis=1) * (1 + 1e-5)) == 0, "labels_ not nearest"
    assert_array_equal(model.predict(X), model.labels_)
    assert_allclose(model.inertia_, (own**2).sum(), rtol=1e-3)


def group_means(X, group):
    """The float64 mean of each group, in group order."""
    X = np.asarray(X, dtype=np.float64)
    return np.array([X[group == g].mean(axis=0) for g in range(group.max() + 1)])


def run_isolated(scenario, max_mb=2048, seconds=240):
    """Run a function of this file in a new interpreter, so an abort or hang fails one test.

    Peak resident memory is enforced where /proc exists. The time limit allows for compiling.
    """
    code = f"import runpy; runpy.run_path({os.path.abspath(__file__)!r})[{scenario.__name__!r}]()"
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    deadline = time.monotonic() + seconds
    with tempfile.TemporaryFile() as log:
        child = subprocess.Popen([sys.executable, "-c", code], env=env, stdout=log, stderr=log)
        try:
            while child.poll() is None:
                assert time.monotonic() < deadline, "did not finish"
                assert peak_mb(child.pid) <= max_mb, f"used more than {max_mb} MB"
                time.sleep(0.02)
        finally:
            child.kill()
            child.wait()
        log.seek(0)
        assert child.returncode == 0, log.read().decode(errors="replace")[-2000:]


def peak_mb(pid):
    """Peak resident memory of a running process, or 0 where it cannot be read."""
    try:
        with open(f"/proc/{pid}/status") as status:
            return sum(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024
    except OSError:
        return 0


def fitted_arrays(model):
    """The numeric results of a fitted estimator, by attribute name."""
    names = ["labels_", "cluster_centers_", "inertia_", "core_sample_indices_", "children_"]
    return {name: np.array(getattr(model, name)) for name in names if hasattr(model, name)}


def assert_identical_fits(found, expected):
    """Two results of fitted_arrays are equal to the last bit."""
    assert found.keys() == expected.keys()
    for name in expected:
        assert_array_equal(found[name], expected[name], err_msg=name)


ESTIMATORS = {
    "kmeans": lambda **kw: fc.KMeans(n_clusters=3, random_state=0, **kw),
}
FORMS = [
    "uint8",
    "int64",
    "float16",
    "big-endian",
    "fortran",
    "strided",
    "read-only",
    "memmap",
    "list",
    "pandas",
    "polars",
]
INVALID = {
    "nan": np.array([[0, 1], [2, 3], [4, np.nan], [6, 7], [8, 9]]),
    "inf": np.array([[0, 1], [2, 3], [4, 5], [6, 7], [np.inf, 9]]),
    "empty": np.empty((0, 2)),
    "1-D": np.arange(5.0),  # five is not the length of any condensed distance matrix
    "strings": np.array([["red", "s"], ["blue", "m"], ["red", "l"], ["green", "s"], ["blue", "l"]]),
}


def pixels():
    """Three colours as whole numbers in 0..255, which every tested dtype holds exactly."""
    X, group = blobs([[10, 240, 20], [245, 15, 130], [120, 125, 245]], 20, 8, seed=1)
    return np.round(X), group


def in_form(X, form, tmp_path):
    """The same values in another dtype, memory layout or container."""
    if form == "pandas":
        frame = pytest.importorskip("pandas").DataFrame(X, columns=list("rgb"))
        return frame.astype({"r": "Int64", "g": "Float64", "b": "UInt8"})
    if form == "polars":
        columns = {"r": X[:, 0].astype(np.int64), "g": X[:, 1], "b": X[:, 2].astype(np.uint8)}
        return pytest.importorskip("polars").DataFrame(columns)
    if form == "memmap":
        np.save(tmp_path / "rows.npy", X)
        return np.load(tmp_path / "rows.npy", mmap_mode="r")
    if form == "read-only":
        return np.frombuffer(X.tobytes()).reshape(X.shape)
    if form == "strided":
        wide = np.full((2 * len(X), 3 * X.shape[1]), np.nan)
        wide[::2, ::3] = X
        return wide[::2, ::3]
    if form == "fortran":
        return np.asfortranarray(X)
    if form == "list":
        return X.tolist()
    return X.astype(">f8" if form == "big-endian" else form)


def fit_everything(seed, n_jobs=2):
    """Fit every estimator on structureless data large enough to be split between threads."""
    X = np.random.default_rng(seed).uniform(0, 1000, (20_000, 2))
    return {name: fitted_arrays(make(n_jobs=n_jobs).fit(X)) for name, make in ESTIMATORS.items()}


def assert_fits_again(seed, expected, n_jobs=2):
    for name, found in fit_everything(seed, n_jobs).items():
        assert_identical_fits(found, expected[name])


def two_threads_scenario():
    expected = [fit_everything(seed) for seed in (0, 1)]
    start = threading.Barrier(2)

    def work(seed):
        start.wait()
        assert_fits_again(seed, expected[seed])

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(work, (0, 1)))


def fork_scenario():
    context = multiprocessing.get_context("fork")
    child = context.Process(target=assert_fits_again, args=(0, fit_everything(0)))
    child.start()
    child.join(120)
    exitcode = child.exitcode
    child.kill()
    assert exitcode == 0, "the child hung" if exitcode is None else f"exit code {exitcode}"


class TestKMeans:
    @pytest.mark.parametrize(
        "origin, spread",
        [([40.7, -74.0], 0.01), ([583_000, 4_507_000], 300.0), ([1.7e9], 90_000.0)],
        ids=["gps", "utm", "unix-time"],
    )
    def test_float32_far_from_origin(self, origin, spread):
        """Float32 coordinates far from zero: labels_ and predict are both the nearest centre."""
        X = np.random.default_rng(0).normal(origin, spread, (2000, len(origin))).astype(np.float32)
        model = fc.KMeans(n_clusters=8, random_state=0).fit(X)
        assert len(set(model.labels_)) == 8
        assert_consistent_kmeans(model, X)

    @pytest.mark.parametrize("scale", [1e-30, 1e30])
    def test_float32_extreme_scale(self, scale):
        """Float32 values whose squares leave the float32 range: the blobs are still found."""
        X, group = blobs([[0, 0], [9, 1], [2, 8]], 50, 0.01, seed=3)
        X = (X * scale).astype(np.float32)
        model = fc.KMeans(n_clusters=3, random_state=0).fit(X)
        assert_same_partition(model.labels_, group)
        assert_consistent_kmeans(model, X)

    @may_warn
    def test_float64_squares_overflow(self):
        """Values near 1e200: the right clusters or a ValueError, never a silent wrong answer."""
        X, group = blobs([[0, 0], [9, 1], [2, 8]], 50, 0.01, seed=4)
        try:
            model = fc.KMeans(n_clusters=3, random_state=0).fit(X * 1e200)
        except ValueError as error:
            assert str(error)
            return
        assert_same_partition(model.labels_, group)
        assert_allclose(model.cluster_centers_[model.labels_[:3]] / 1e200, X[:3], atol=0.02)

    @pytest.mark.parametrize("d", [2, 64])
    def test_one_far_outlier(self, d):
        """One sentinel row of 1e12 among unit-scale float32 blobs: the blobs keep their means."""
        X, group = blobs(np.arange(4)[:, None] * np.ones(d), 100, 0.2, seed=5)
        X, group = np.vstack([X, np.full(d, 1e12)]).astype(np.float32), np.append(group, 4)
        model = fc.KMeans(n_clusters=5, init=X[[0, 1, 2, 3, -1]], n_init=1, tol=0).fit(X)
        assert_array_equal(model.labels_, group)
        assert_allclose(model.cluster_centers_, group_means(X, group), rtol=1e-5, atol=1e-4)
        assert_consistent_kmeans(model, X)

    @may_warn
    @pytest.mark.parametrize("distinct", [1, 3])
    def test_fewer_distinct_rows_than_clusters(self, distinct):
        """One or three rows repeated, k=5: it stops early with every row sitting on its centre."""
        X = np.tile([[0.1, 0.7], [5.3, 0.2], [2.9, 9.1]][:distinct], (200, 1))
        model = fc.KMeans(n_clusters=5, random_state=0).fit(X)
        assert model.cluster_centers_.shape == (5, 2) and np.isfinite(model.cluster_centers_).all()
        assert_allclose(model.cluster_centers_[model.labels_], X, atol=1e-9)
        assert 0 <= model.inertia_ < 1e-15 and model.n_iter_ < 300

    def test_degenerate_shapes(self):
        """One row, one column, or extra constant columns: the centres are the plain means."""
        model = fc.KMeans(n_clusters=1).fit([[3.0, 4.0]])
        assert_allclose(model.cluster_centers_, [[3, 4]])
        assert list(model.labels_) == [0] and model.inertia_ == 0
        x, group = blobs([[0], [5], [11]], 30, 1, seed=6)
        for X in (x, np.c_[np.zeros(90), x, np.full(90, 2024.0)]):
            model = fc.KMeans(n_clusters=3, init=X[:3], n_init=1, tol=0).fit(X)
            assert_array_equal(model.labels_, group)
            assert_allclose(model.cluster_centers_, group_means(X, group), atol=1e-9)

    def test_integer_weights_equal_repeated_rows(self):
        """Counts given as sample_weight: same centres and inertia as the rows written out."""
        rng = np.random.default_rng(7)
        X, counts = rng.normal(size=(300, 3)), rng.integers(1, 6, 300)
        params = {"n_clusters": 5, "init": X[:5], "n_init": 1, "tol": 0}
        weighted = fc.KMeans(**params).fit(X, sample_weight=counts)
        rows, labels = np.repeat(X, counts, axis=0), np.repeat(weighted.labels_, counts)
        repeated = fc.KMeans(**params).fit(rows)
        assert_array_equal(repeated.labels_, labels)
        assert_allclose(weighted.cluster_centers_, group_means(rows, labels), atol=1e-9)
        assert_allclose(weighted.inertia_, repeated.inertia_, rtol=1e-9)

    def test_seeding_never_repeats_a_location(self):
        """Six depots a few metres apart, one of them in most rows: six seeds take one each."""
        depots = np.array([4.5e8, 5.8e8]) + np.arange(6)[:, None] * [3.0, 1.0]
        X = np.repeat(depots, [2000, 1, 3, 1, 40, 2], axis=0)
        for seed in range(5):
            centres, rows = fc.kmeans_plusplus(X, 6, random_state=seed)
            assert_array_equal(centres, X[rows])
            assert_array_equal(np.unique(centres, axis=0), depots)


class TestEmbedding:
    def test_thread_count_does_not_change_results(self):
        """The same seed with n_jobs of 1, 2 or 5 gives the same results to the last bit."""
        expected = fit_everything(0, n_jobs=1)
        for n_jobs in (2, 5):
            assert_fits_again(0, expected, n_jobs)

    def test_two_python_threads(self):
        """Two Python threads fit different data at once and each gets its usual result."""
        run_isolated(two_threads_scenario)

    @pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
    def test_fit_in_a_forked_child(self):
        """A child forked after a fit in the parent fits too, and gets the same result."""
        run_isolated(fork_scenario)

    @pytest.mark.parametrize("form", FORMS)
    def test_any_container_gives_the_clean_result(self, form, tmp_path):
        """The same pixels in any dtype, layout or frame cluster as the float64 array does."""
        X, group = pixels()
        given = in_form(X, form, tmp_path)
        model = fc.KMeans(n_clusters=3, init=X[:3], n_init=1).fit(given)
        assert_allclose(model.cluster_centers_, group_means(X, group), rtol=1e-5)
        assert_array_equal(model.predict(given), group)
        for make in ESTIMATORS.values():
            assert_same_partition(make().fit_predict(given), make().fit_predict(X))
        assert_array_equal(np.asarray(given, dtype=np.float64), X)

    @may_warn
    @pytest.mark.parametrize("kind", INVALID)
    def test_unusable_input(self, kind):
        """NaN, infinity, no rows, a flat vector or text: every estimator raises ValueError."""
        for make in ESTIMATORS.values():
            with pytest.raises(ValueError):
                make().fit(INVALID[kind])

    def test_pickle_round_trip(self):
        """A fitted model that was pickled and loaded keeps its results and its predictions."""
        X, _ = pixels()
        for make in ESTIMATORS.values():
            model = make(n_jobs=2).fit(X)
            loaded = pickle.loads(pickle.dumps(model))
            assert_identical_fits(fitted_arrays(loaded), fitted_arrays(model))
            if hasattr(model, "predict"):
                assert_array_equal(loaded.predict(X + 1.5), model.predict(X + 1.5))
            assert_array_equal(loaded.fit(X).labels_, model.labels_)
