"""Hard but ordinary inputs, checked against answers known by construction or brute force."""

import heapq
import multiprocessing
import os
import pickle
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastcluster_nb as fc

METHODS = ["single", "complete", "average", "weighted", "ward", "centroid", "median"]
EARTH_RADIUS_M = 6_371_000.0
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


def great_circle(P):
    """Angles between (latitude, longitude) rows given in radians."""
    lat, lon = np.asarray(P, dtype=np.float64).T
    unit = np.c_[np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)]
    return 2 * np.arcsin(np.minimum(distances(unit) / 2, 1))


def cosine_distances(X):
    """One minus the cosine of the angle between non-zero rows."""
    X = np.asarray(X, dtype=np.float64)
    return distances(X / np.linalg.norm(X, axis=1, keepdims=True)) ** 2 / 2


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


def brute_dbscan(D, eps, min_samples, exact=False):
    """Return (labels, core rows); clusters are numbered by their smallest core row.

    A border point takes the smallest cluster number in reach. Unless the arithmetic is
    exact, no pair may lie so close to eps that rounding could decide the answer.
    """
    assert exact or np.abs(D / eps - 1).min() > 1e-6, "ambiguous test data"
    near = eps >= D
    core = near.sum(axis=1) >= min_samples
    labels = np.full(len(D), -1)
    for seed in np.flatnonzero(core):
        if labels[seed] >= 0:
            continue
        number, stack = labels.max() + 1, [seed]
        labels[seed] = number
        while stack:
            reached = np.flatnonzero(near[stack.pop()] & (labels < 0))
            labels[reached] = number
            stack.extend(reached[core[reached]])
    return labels, np.flatnonzero(core)


def assert_dbscan(X, eps, min_samples, D=None, exact=False, **params):
    """Fit DBSCAN, compare labels and core rows with brute force, return the model."""
    labels, core = brute_dbscan(distances(X) if D is None else D, eps, min_samples, exact)
    model = fc.DBSCAN(eps=eps, min_samples=min_samples, **params).fit(X)
    assert_array_equal(model.labels_, labels)
    assert_array_equal(model.core_sample_indices_, core)
    return model


def assert_valid_tree(X, Z, method, D=None, rtol=1e-7, atol=1e-7):
    """Replay Z: every row joins a closest pair of live clusters, at their true distance."""
    X, Z = np.asarray(X, dtype=np.float64), np.asarray(Z)
    n = len(X)
    assert Z.shape == (n - 1, 4)
    D = distances(X) if D is None else D
    gap = np.full((2 * n - 1, 2 * n - 1), np.inf)
    gap[:n, :n] = D
    np.fill_diagonal(gap, np.inf)
    members, centre = {i: [i] for i in range(n)}, dict(enumerate(X))
    for new, (a, b, height, size) in enumerate(Z, start=n):
        a, b, where = int(a), int(b), f"{method}, row {new - n}"
        assert a != b and a in members and b in members, where
        assert abs(height - gap[a, b]) <= rtol * gap[a, b] + atol, f"wrong height: {where}"
        assert gap[a, b] <= gap.min() * (1 + rtol) + atol, f"not a closest pair: {where}"
        rows = members.pop(a) + members.pop(b)
        assert size == len(rows), where
        centre[new] = (centre[a] + centre[b]) / 2 if method == "median" else X[rows].mean(axis=0)
        for c, other in members.items():
            if method == "weighted":
                value = (gap[a, c] + gap[b, c]) / 2
            elif method in ("single", "complete", "average"):
                reduce = {"single": np.min, "complete": np.max, "average": np.mean}[method]
                value = reduce(D[np.ix_(rows, other)])
            else:
                value = np.linalg.norm(centre[new] - centre[c])
                if method == "ward":
                    value *= np.sqrt(2 / (1 / len(rows) + 1 / len(other)))
            gap[new, c] = gap[c, new] = value
        gap[[a, b], :] = gap[:, [a, b]] = np.inf
        members[new] = rows


def assert_valid_line_tree(x, Z, method):
    """The same replay in O(n log n) for ascending positions x, where only neighbours merge."""
    n = len(x)
    assert np.shape(Z) == (n - 1, 4)
    x = x.tolist()
    span = {i: (i, i, x[i]) for i in range(n)}  # first row, last row, mean
    starts_at, ends_at = list(range(n)), list(range(n))

    def gap(left, right):
        (i, j, p), (k, m, q) = span[left], span[right]
        ward = (q - p) * (2 / (1 / (j - i + 1) + 1 / (m - k + 1))) ** 0.5
        by_method = {"single": x[k] - x[j], "complete": x[m] - x[i], "average": q - p, "ward": ward}
        return by_method[method]

    heap = sorted((gap(i, i + 1), i, i + 1) for i in range(n - 1))
    for new, (a, b, height, size) in enumerate(np.asarray(Z).tolist(), start=n):
        a, b = sorted((int(a), int(b)), key=span.__getitem__)
        (i, j, p), (k, m, q) = span[a], span[b]
        while heap[0][1] not in span or heap[0][2] not in span:
            heapq.heappop(heap)
        assert k == j + 1 and size == m - i + 1
        assert abs(height - gap(a, b)) <= 1e-7 * height and height <= heap[0][0] * (1 + 1e-7)
        del span[a], span[b]
        span[new] = (i, m, p + (q - p) * (m - k + 1) / size)
        starts_at[i] = ends_at[m] = new
        if i > 0:
            heapq.heappush(heap, (gap(ends_at[i - 1], new), ends_at[i - 1], new))
        if m < n - 1:
            heapq.heappush(heap, (gap(new, starts_at[m + 1]), new, starts_at[m + 1]))


def assert_valid_cut(Z, k):
    """cut_tree gives exactly k clusters and each is a whole branch of Z."""
    n = len(Z) + 1
    labels = np.ravel(fc.cut_tree(Z, n_clusters=k))
    assert len(labels) == n and len(set(labels.tolist())) == k
    branches = [frozenset([i]) for i in range(n)]
    for a, b in np.asarray(Z)[:, :2].astype(int):
        branches.append(branches[a] | branches[b])
    assert {frozenset(np.flatnonzero(labels == c).tolist()) for c in labels} <= set(branches)


def brute_silhouette(D, labels):
    """Silhouette values by definition; zero for a singleton, or when both means are zero."""
    labels = np.asarray(labels)
    values = np.zeros(len(D))
    for i, row in enumerate(D):
        own = labels == labels[i]
        if own.sum() > 1:
            a = row[own].sum() / (own.sum() - 1)
            b = min(row[labels == c].mean() for c in set(labels[~own].tolist()))
            values[i] = (b - a) / max(a, b) if max(a, b) > 0 else 0.0
    return values


def assert_distance_matrix_is_flagged(call):
    """The call warns or raises ValueError, in words that point at the mistake."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            call()
            text = " ".join(str(w.message) for w in caught)
        except ValueError as error:
            text = str(error)
    assert any(word in text.lower() for word in ("distance", "precomputed", "square"))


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
    "minibatch": lambda **kw: fc.MiniBatchKMeans(n_clusters=3, random_state=0, **kw),
    "bisecting": lambda **kw: fc.BisectingKMeans(n_clusters=3, random_state=0, **kw),
    "dbscan": lambda eps=7.5, **kw: fc.DBSCAN(eps=eps, min_samples=4, **kw),
    "ward": lambda **kw: fc.AgglomerativeClustering(n_clusters=3, **kw),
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
    return {
        name: fitted_arrays(make(n_jobs=n_jobs).fit(X[:3000] if name == "ward" else X))
        for name, make in ESTIMATORS.items()
    }


def assert_fits_again(seed, expected, n_jobs=2):
    for name, found in fit_everything(seed, n_jobs).items():
        assert_identical_fits(found, expected[name])


def dense_blobs_scenario():
    X, group = blobs([[0, 0], [10, 10]], 100_000, 0.3, seed=2)
    model = fc.DBSCAN(eps=1.0, min_samples=10).fit(X)
    assert_array_equal(model.labels_, group)
    assert len(model.core_sample_indices_) == len(X)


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


class TestDBSCAN:
    def test_distance_exactly_eps(self):
        """Integer lattice points exactly eps apart, straight or 3-4-5, are neighbours."""
        rng = np.random.default_rng(10)
        for dtype in (np.float64, np.float32):
            assert_dbscan(np.argwhere(rng.random((25, 25)) < 0.6).astype(dtype), 1.0, 4, exact=True)
            stairs = (np.arange(-20, 20)[:, None] * [3, 4]).astype(dtype)
            assert_array_equal(fc.DBSCAN(eps=5.0, min_samples=3).fit_predict(stairs), 0)
            assert_array_equal(fc.DBSCAN(eps=4.999, min_samples=2).fit_predict(stairs), -1)

    def test_diagonal_neighbours(self):
        """Pairs just under eps apart along diagonals in 3 to 8 dimensions: every pair is found."""
        rng = np.random.default_rng(11)
        for d in range(3, 9):
            first = rng.uniform(0, 3, (600, d))
            first[:, 0] += 6 * np.arange(600)
            step = rng.choice([-1.0, 0.0, 1.0], (600, d), p=[0.4, 0.2, 0.4])
            step[:, -1] = 1
            second = first + 0.999 * step / np.linalg.norm(step, axis=1, keepdims=True)
            labels = fc.DBSCAN(eps=1.0, min_samples=2).fit_predict(np.vstack([first, second]))
            assert_array_equal(labels, np.tile(np.arange(600), 2), err_msg=f"d={d}")

    @pytest.mark.parametrize("far", [1e10, 1e18])
    def test_cell_index_overflow(self, far):
        """Groups 1e10 or 1e18 apart with eps=1 stay separate, and lone far points are noise."""
        X = np.array([[x * far, y] for x in (-3, 0, 1, 2, 10, 11) for y in (0, 0.6, 1.2, 5)])
        labels = fc.DBSCAN(eps=1.0, min_samples=2).fit_predict(X)
        assert_array_equal(labels, [c if y < 3 else -1 for c in range(6) for y in range(4)])

    def test_one_far_outlier(self):
        """One row at -1e17 beside unit-scale data is noise and changes no other label."""
        X = np.random.default_rng(12).uniform(0, 10, (500, 2))
        assert_dbscan(np.vstack([X, [-1e17, -1e17]]), 0.45, 4)

    @pytest.mark.parametrize("d", [2, 20])
    def test_far_from_origin(self, d):
        """Events with a Unix time column and eps of a second or so match brute force."""
        rng = np.random.default_rng(13)
        X = np.c_[1.7e9 + rng.uniform(0, 300, 400), rng.uniform(0, 0.2, (400, d - 1))]
        assert_dbscan(X, 1.2, 4)

    @pytest.mark.parametrize("scale", [1e-30, 1e30])
    def test_float32_extreme_scale(self, scale):
        """Float32 data and eps both tiny or both huge: the labels match brute force."""
        X = (np.random.default_rng(14).uniform(0, 10, (300, 3)) * scale).astype(np.float32)
        assert_dbscan(X, 1.2 * scale, 4)

    def test_contested_border_point(self):
        """A border point in reach of two clusters joins the lower-numbered one, near or not."""
        X = np.array([0.0, 0.95, 1.3, 1.6, 1.9, -0.6, -1.2, -1.4, -1.55])[:, None]
        labels = fc.DBSCAN(eps=1.0, min_samples=4).fit_predict(X)
        assert_array_equal(labels, [0, 0, 0, 0, 0, 1, 1, 1, 1])
        for seed in range(10):
            assert_dbscan(X[np.random.default_rng(seed).permutation(9)], 1.0, 4)

    def test_duplicates_and_weights(self):
        """Repeated rows count one each, the same as a sample_weight; one row is its own case."""
        rng = np.random.default_rng(15)
        X, counts = rng.uniform(0, 10, (150, 2)), rng.integers(1, 7, 150)
        repeated = assert_dbscan(np.repeat(X, counts, axis=0), 0.6, 9)
        weighted = fc.DBSCAN(eps=0.6, min_samples=9).fit(X, sample_weight=counts)
        assert_array_equal(np.repeat(weighted.labels_, counts), repeated.labels_)
        for rows, min_samples, label in [(500, 500, 0), (500, 501, -1), (1, 1, 0), (1, 2, -1)]:
            labels = fc.DBSCAN(eps=0.5, min_samples=min_samples).fit_predict(np.ones((rows, 2)))
            assert_array_equal(labels, [label] * rows)

    def test_dense_blobs_in_bounded_memory(self):
        """Two blobs of 100,000 points, each covered by eps: two clusters in under 1 GB."""
        run_isolated(dense_blobs_scenario, max_mb=1024)

    def test_haversine_date_line_and_poles(self):
        """Fixes across the date line, or on all sides of a pole, form one cluster each."""
        date_line = [[-17, 179.998], [-17, -179.998], [-17, 180], [-17.001, -180]]
        north = [[90, 0], [89.999, 45], [89.999, -135], [89.998, 170]]
        south = [[-90, 120], [-90, -60], [-89.999, 10], [-89.999, -170]]
        P = np.radians(date_line + north + south + [[-17, 0], [17, 180]])
        model = fc.DBSCAN(eps=500 / EARTH_RADIUS_M, min_samples=4, metric="haversine").fit(P)
        assert_array_equal(model.labels_, [0] * 4 + [1] * 4 + [2] * 4 + [-1, -1])
        rng = np.random.default_rng(16)
        cap = np.radians(np.c_[rng.uniform(88, 90, 300), rng.uniform(-180, 180, 300)])
        assert_dbscan(cap, 20_000 / EARTH_RADIUS_M, 4, D=great_circle(cap), metric="haversine")

    def test_haversine_rejects_degrees(self):
        """Latitudes and longitudes left in degrees: a ValueError that mentions the unit."""
        P = np.random.default_rng(17).normal([48.85, 2.35], 0.05, (50, 2))
        with pytest.raises(ValueError, match="(?i)radian|degree"):
            fc.DBSCAN(eps=0.001, metric="haversine").fit(P)

    def test_cosine_with_a_zero_row(self):
        """An all-zero embedding under cosine is noise, or a ValueError that says so."""
        X, group = blobs(np.eye(3), 10, 0.02, seed=18)
        X = np.vstack([X * np.geomspace(1, 1000, 30)[:, None], np.zeros(3)])
        model = fc.DBSCAN(eps=0.6, min_samples=3, metric="cosine")
        assert_array_equal(model.fit_predict(X[:-1]), group)
        try:
            labels = model.fit_predict(X)
        except ValueError as error:
            assert "zero" in str(error).lower() or "norm" in str(error).lower()
        else:
            assert_array_equal(labels, np.append(group, -1))

    def test_predict_reaches_only_from_core_points(self):
        """New float32 UTM points join a cluster within eps of a core point, else are noise."""
        origin = np.array([583_000, 4_507_000])
        X = (origin + [[x, 0] for x in (0, 2, 4, 100, 102, 104)]).astype(np.float32)
        model = fc.DBSCAN(eps=2.0, min_samples=3).fit(X)
        assert_array_equal(model.predict(X), [0, 0, 0, 1, 1, 1])
        new = origin + [[2, 2], [2, 2.5], [5, 0], [101, 1], [50, 0], [-1e15, 1e15]]
        assert_array_equal(model.predict(new.astype(np.float32)), [0, -1, -1, 1, -1, -1])


class TestHierarchy:
    def test_ties_and_duplicates(self):
        """Survey answers on a small grid, or all alike: every merge joins a closest pair."""
        grid = np.random.default_rng(20).integers(0, 5, (60, 2)).astype(np.float64)
        for X in (grid, np.c_[grid[:, 0], np.full(60, 7.0)], np.full((20, 3), 0.1)):
            for method in METHODS:
                assert_valid_tree(X, fc.linkage(X, method=method), method)

    def test_float32_far_from_origin(self):
        """Float32 UTM positions a few metres apart: every height is the true cluster distance."""
        X = np.random.default_rng(21).normal([583_000, 4_507_000], 20, (60, 2)).astype(np.float32)
        for method in METHODS:
            assert_valid_tree(X, fc.linkage(X, method=method), method, rtol=1e-5)

    @may_warn
    @pytest.mark.parametrize("scale, dtype", [(1e-30, "f4"), (1e30, "f4"), (1e200, "f8")])
    def test_extreme_scale(self, scale, dtype):
        """Tiny or huge values give the rescaled tree; at 1e200 a ValueError will also do."""
        X = (np.random.default_rng(22).normal(size=(40, 3)) * scale).astype(dtype)
        for method in METHODS:
            try:
                Z = fc.linkage(X, method=method)
            except ValueError:
                assert scale == 1e200
                continue
            assert_valid_tree(X.astype("f8") / scale, Z / [1, 1, scale, 1], method, rtol=1e-5)

    def test_centroid_inversion(self):
        """A near-equilateral triangle under centroid: heights fall, and k=2 still gives two."""
        Z = fc.linkage(np.array([[0, 0], [2, 0], [1, 1.8]]), method="centroid")
        assert_allclose(Z[:, 2], [2, 1.8])
        assert_same_partition(fc.cut_tree(Z, n_clusters=2), [0, 0, 1])
        X = np.random.default_rng(23).normal(size=(50, 6))
        Z = fc.linkage(X, method="centroid")
        assert_valid_tree(X, Z, "centroid")
        for k in range(1, 51):
            assert_valid_cut(Z, k)

    def test_exactly_k_clusters_with_tied_heights(self):
        """Evenly spaced values, so all merges tie: asking for k clusters gives exactly k."""
        X = np.arange(12.0)[:, None]
        Z = fc.linkage(X, method="single")
        for k in range(1, 13):
            assert_valid_cut(Z, k)
            labels = fc.AgglomerativeClustering(n_clusters=k, linkage="single").fit_predict(X)
            assert len(set(labels)) == k and np.count_nonzero(np.diff(labels)) == k - 1

    def test_chain_with_growing_gaps(self):
        """50,000 points on a line, each gap wider than the last: a valid Ward tree."""
        x = np.cumsum(np.arange(50_000.0))
        assert_valid_line_tree(x, fc.linkage(x[:, None] * [0.6, 0.8], "ward"), "ward")

    def test_square_distance_matrix_as_observations(self):
        """A square distance matrix passed where rows are expected: a warning or a ValueError."""
        D = distances(np.random.default_rng(25).normal(size=(12, 2)))
        assert_distance_matrix_is_flagged(lambda: fc.linkage(D, method="average"))

    def test_cosine_with_a_zero_row(self):
        """An all-zero row has no direction: a ValueError that names the cause."""
        X = np.random.default_rng(26).normal(size=(20, 4))
        Z = fc.linkage(X, method="average", metric="cosine")
        assert_valid_tree(X, Z, "average", D=cosine_distances(X))
        X[7] = 0
        with pytest.raises(ValueError, match="(?i)zero|norm"):
            fc.linkage(X, method="average", metric="cosine")


class TestFamily:
    def test_minibatch_float32_far_from_origin(self):
        """Float32 GPS fixes in mini-batches: labels_ and predict are both the nearest centre."""
        X = np.random.default_rng(30).normal([51.5, -0.12], 0.01, (3000, 2)).astype(np.float32)
        assert_consistent_kmeans(fc.MiniBatchKMeans(n_clusters=6, random_state=0).fit(X), X)

    def test_bisecting_ignores_the_unit(self):
        """The same data in a much smaller or larger unit gives the same bisecting clusters."""
        X = np.random.default_rng(31).uniform(size=(2000, 2))
        expected = fc.BisectingKMeans(n_clusters=7, random_state=0).fit(X).labels_
        for scale in (2.0**-14, 2.0**14):  # powers of two rescale without rounding
            model = fc.BisectingKMeans(n_clusters=7, random_state=0).fit(X * scale)
            assert_same_partition(model.labels_, expected)

    def test_silhouette_far_from_origin(self):
        """Bursts of Unix timestamps seconds apart: silhouettes match the definition."""
        X, group = blobs([[1.7e9], [1.7e9 + 8], [1.7e9 + 20]], 40, 3, seed=32)
        expected = brute_silhouette(distances(X), group)
        assert_allclose(fc.silhouette_samples(X, group), expected, atol=1e-6)
        assert_allclose(fc.silhouette_score(X, group), expected.mean(), atol=1e-6)

    def test_silhouette_singletons_and_duplicates(self):
        """A lone point or coinciding clusters score 0, not NaN; one cluster is a ValueError."""
        X = np.array([[0.0]] * 4 + [[5.0]] * 2 + [[9.0]])
        values = fc.silhouette_samples(X, [3, 3, -1, -1, 70, 70, 8])
        assert_allclose(values, [0, 0, 0, 0, 1, 1, 0], atol=1e-9)
        with pytest.raises(ValueError):
            fc.silhouette_score(X, [0] * 7)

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
        assert_dbscan(given, 5.5, 3, D=distances(X))
        assert_valid_tree(X, fc.linkage(given, method="ward"), "ward", rtol=1e-5)
        expected = brute_silhouette(distances(X), group)
        assert_allclose(fc.silhouette_samples(given, group), expected, atol=1e-5)

    def test_input_is_never_modified(self):
        """Rows, weights, starting centres and the tree are bit for bit the same after a call."""
        for dtype in (np.float64, np.float32):
            X, group = blobs([[100, 3], [130, 9], [90, 40]], 30, 2, seed=33)
            X = X.astype(dtype)
            weights, init, Z = np.linspace(1, 3, 90, dtype=dtype), X[:3].copy(), fc.linkage(X)
            before = [a.tobytes() for a in (X, weights, init, Z, group)]
            for name, make in ESTIMATORS.items():
                make().fit(X, **({} if name == "ward" else {"sample_weight": weights}))
            fc.KMeans(n_clusters=3, init=init, n_init=1).fit(X).predict(X)
            fc.DBSCAN(metric="cosine").fit(X)
            fc.kmeans_plusplus(X, 3, sample_weight=weights)
            fc.linkage(X, method="ward")
            fc.cut_tree(Z, n_clusters=3)
            fc.silhouette_score(X, group)
            assert [a.tobytes() for a in (X, weights, init, Z, group)] == before

    @may_warn
    @pytest.mark.parametrize("kind", INVALID)
    def test_unusable_input(self, kind):
        """NaN, infinity, no rows, a flat vector or text: every entry point raises ValueError."""
        X = INVALID[kind]
        calls = [make().fit for make in ESTIMATORS.values()] + [
            fc.KMeans(n_clusters=2, random_state=0).fit(pixels()[0][:, :2]).predict,
            lambda X: fc.kmeans_plusplus(X, 2),
            lambda X: fc.linkage(X, method="ward"),
            lambda X: fc.silhouette_score(X, np.arange(len(X)) % 2),
        ]
        for call in calls:
            with pytest.raises(ValueError):
                call(X)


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
