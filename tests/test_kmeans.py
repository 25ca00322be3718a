"""`KMeans` and `kmeans_plusplus` as users call them."""

from concurrent.futures import ThreadPoolExecutor

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import silhouette_score
from sklearn.metrics.pairwise import cosine_distances, haversine_distances
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastcluster_nb import KMeans, choose_k, k_means, kmeans_plusplus
from fastcluster_nb.inputs.validation import as_rows
from fastcluster_nb.kmeans.backends import in_memory, plan, sums
from fastcluster_nb.kmeans.drivers.lloyd import Lloyd
from fastcluster_nb.runtime.arrays import ALL_ONES
from fastcluster_nb.runtime.threads import Team

from . import naive
from .samples import KINDS, sample

FORMS = [np.asarray, scipy.sparse.csr_array]


def assert_same_fit(X, weights=None, **params):
    ours = KMeans(random_state=5, **params).fit(X, sample_weight=weights)
    theirs = sklearn.cluster.KMeans(random_state=5, **params).fit(X, sample_weight=weights)
    assert ours.n_iter_ == theirs.n_iter_
    assert_array_equal(ours.labels_, theirs.labels_, strict=True)
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-10)
    assert_allclose(ours.inertia_, theirs.inertia_, rtol=1e-10)
    assert_array_equal(ours.predict(X), theirs.labels_, strict=True)
    assert_allclose(ours.transform(X), theirs.transform(X), atol=1e-5)
    assert_allclose(ours.score(X, sample_weight=weights), -theirs.inertia_, rtol=1e-10)


@pytest.mark.parametrize(
    "shape, clusters", [((900, 5), 6), ((40_000, 2), 30), ((9000, 17), 70), ((3000, 60), 40)]
)
@pytest.mark.parametrize(
    "params", [{}, {"init": "random", "n_init": 2}, {"max_iter": 3}, {"tol": 0.01}]
)
def test_same_as_scikit_learn(shape, clusters, params):
    assert_same_fit(sample("blobs", *shape), n_clusters=clusters, **params)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_weighted_same_as_scikit_learn(form, init):
    X = sample("blobs", 1500, 20).clip(0)
    assert_same_fit(form(X), np.random.default_rng(0).random(1500), n_clusters=11, init=init, tol=0)


def test_empty_clusters_restart_as_in_scikit_learn():
    X = sample("blobs", 800, 3)
    assert_same_fit(X, n_clusters=6, init=np.vstack([X[:3], 1e3 + X[:3]]))


@pytest.mark.parametrize("strategy", ["farthest", "random", "highest_sse"])
def test_no_cluster_stays_empty(strategy):
    model = KMeans(6, init=np.full((6, 3), 1e3), empty_cluster=strategy, random_state=0)
    assert len(set(model.fit_predict(sample("blobs", 800, 3)))) == 6


@pytest.mark.parametrize("kind", ["duplicates", "lattice", "outliers"])
@pytest.mark.parametrize("count", [20, 60, 400])
def test_a_run_that_converges_has_all_its_clusters(kind, count):
    X = sample(kind, count, 2)
    clusters = min(len(np.unique(X, axis=0)), 60)
    for seed in range(10):
        model = KMeans(clusters, init="random", n_init=1, random_state=seed)
        assert len(set(model.fit_predict(X))) == clusters


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "width, clusters, route",
    [
        (3, 20, "TREE"),
        (9, 2, "DIRECT"),
        (40, 2, "HAMERLY"),
        (20, 9, "QUANTISED"),
        (50, 70, "QUANTISED"),
    ],
)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_whole_fit_is_the_naive_one_on_every_route(
    monkeypatch, kind, width, clusters, route, dtype
):
    for name in "TREE_PAIRS", "FEW_VALUES", "QUANTISED_ROW_NS", "SET_UP_NS", "QUANTISE_VALUE_NS":
        monkeypatch.setattr(plan, name, 0)
    monkeypatch.setattr(plan, "LEAF_SIZE", 32)
    monkeypatch.setattr(sums, "PART_VALUES", 100)
    monkeypatch.setattr(sums, "VALUES_PER_SUM", 1)
    X = sample(kind, 1500, width)
    if kind == "far" and dtype is np.float32:  # or it would round to one row
        X -= 1.7e9 - 1e4
    X = X.astype(dtype)
    assert plan.assignment_route(as_rows(X), plan.Workload(clusters, 4), clusters).name == route
    centres = kmeans_plusplus(X, clusters, random_state=0)[0].astype(np.float64)
    model = KMeans(clusters, init=centres, max_iter=3, tol=0).fit(X)
    for _ in range(model.n_iter_):
        labels = naive.nearest(X, centres)
        centres = np.array([naive.rounded_mean(X[labels == c]) for c in range(len(centres))])
    assert_allclose(model.cluster_centers_, centres.astype(dtype), rtol=2 * np.finfo(dtype).eps)
    assert_array_equal(model.labels_, naive.nearest(X, model.cluster_centers_))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("trials", [None, 1])
def test_same_seeds_as_scikit_learn(form, trials):
    X = form(sample("blobs", 5000, 9))
    ours, theirs = (
        seed(X, 25, random_state=1, n_local_trials=trials)
        for seed in (kmeans_plusplus, sklearn.cluster.kmeans_plusplus)
    )
    for found, expected in zip(ours, theirs, strict=True):
        assert_array_equal(found, expected, strict=True)


def test_callable_start_runs_ten_times_on_the_data_as_given():
    X, seen = sample("far", 100, 2), []

    def start(rows, clusters, random_state):
        seen.append(rows)
        return rows[random_state.choice(len(rows), clusters, replace=False)]

    KMeans(3, init=start).fit(X)
    assert_array_equal(seen, [X] * 10)


def test_a_restart_does_not_hold_the_other_centres_back():
    model = KMeans(3, init=[[-3], [100], [1000]]).fit([[0], [1], [2], [100], [101], [110]])
    assert model.cluster_centers_.ravel().tolist() == [1, 100.5, 110]


def test_a_cycle_of_labels_stops_the_run():
    class Flickering(in_memory.InMemory):
        def assigner(self, centres):
            turns = iter([[0, 0, 1], [0, 1, 1]] * 50)
            return lambda centres: np.array(next(turns), np.int32)

    X = np.arange(3.0)[:, None]
    lloyd = Lloyd(50, 0.0, X.dtype)
    assert lloyd.run(Flickering(as_rows(X), ALL_ONES, 2, 1, Team(1)), X[:2], None).iterations == 3


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("width", [3, 70])
def test_cosine_is_spherical_k_means(form, width):
    X = np.random.default_rng(0).normal(size=(2000, width)) * np.geomspace(1e-3, 1e3, 2000)[:, None]
    model = KMeans(9, init=X[:9], metric="cosine", max_iter=4, tol=0).fit(form(X))
    centres, labels = naive.spherical_lloyd(X, X[:9], 4)
    assert_allclose(model.cluster_centers_, centres, atol=1e-12)
    assert_array_equal([model.labels_, model.predict(form(7 * X))], [labels, labels])
    distances = 1 - X @ centres.T / np.linalg.norm(X, axis=1, keepdims=True)
    assert_allclose(model.transform(form(X)), distances, atol=1e-12)
    assert_allclose([model.inertia_, -model.score(form(X))], distances.min(axis=1).sum())


def documents(count=600):
    """Three topics, of which every seventh row is empty."""
    X = abs(np.random.default_rng(0).normal(size=(count, 9))) + 9 * np.eye(9)[np.arange(count) % 3]
    full = np.arange(count) % 7 > 0
    return X * full[:, None], full


@pytest.mark.parametrize("form", [*FORMS, lambda X: da.from_array(X, (250, 9))])
@pytest.mark.parametrize("weights", [None, np.arange(600) % 4.0])
def test_zero_rows_have_no_say_under_cosine(form, weights):
    (X, full), shares = documents(), np.ones(600) if weights is None else weights
    model = KMeans(5, init=X[1:6], metric="cosine", tol=0).fit(form(X), sample_weight=weights)
    without = KMeans(5, init=X[1:6], metric="cosine", tol=0).fit(X[full], None, shares[full])
    assert_allclose(model.cluster_centers_, without.cluster_centers_)
    distances = cosine_distances(X, model.cluster_centers_)
    assert_allclose(model.transform(form(X)), distances, atol=1e-12)
    for labels in model.labels_, model.predict(form(X)):
        assert_array_equal(
            np.asarray(labels), distances.argmin(axis=1).astype(np.int32), strict=True
        )
    score = model.score(form(X), sample_weight=weights)
    assert_allclose([model.inertia_, -score], shares @ distances.min(axis=1))


@pytest.mark.parametrize("params", [{}, {"init": "random"}, {"refine": True}])
def test_a_zero_row_is_never_a_centre(params):
    model = KMeans(20, metric="cosine", random_state=0, **params).fit(documents(60)[0])
    assert_allclose(np.linalg.norm(model.cluster_centers_, axis=1), 1)


@pytest.mark.parametrize("form", FORMS)
def test_choosing_k_by_direction(form):
    X, full = documents()
    X *= np.geomspace(1, 1e4, len(X))[:, None]
    choice = choose_k(form(X), range(1, 6), metric="cosine", random_state=0)
    assert set(choice.picks.values()) == {3} and choice.clustered
    expected = silhouette_score(X[full], choice.model.labels_[full], metric="cosine")
    assert_allclose(choice.table["silhouette"][2], expected)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_places_across_the_date_line_and_the_pole(dtype):
    rng, radius = np.random.default_rng(0), 6371
    X = rng.normal(size=(900, 2)) + np.array([[-17, 180], [52, 0], [86, 0]])[np.arange(900) % 3]
    X[2::3, 1] = rng.uniform(-180, 180, 300)
    X[:, 1] = (X[:, 1] + 180) % 360 - 180
    X, weights = X.astype(dtype), rng.random(900)
    model = KMeans(3, init=X[:3], metric="haversine_km").fit(X, sample_weight=weights)
    assert_array_equal([model.labels_, model.predict(X)], [np.arange(900) % 3] * 2)
    fiji, _, pole = centres = model.cluster_centers_
    assert abs(fiji[1]) > 179.5 and pole[0] > 89 and centres.dtype == dtype
    km = radius * haversine_distances(np.radians(X, dtype=float), np.radians(centres, dtype=float))
    assert_allclose(model.transform(X), km, rtol=1e-5)
    score = model.score(X, sample_weight=weights)
    assert_allclose([model.inertia_, -score], weights @ km.min(axis=1) ** 2, rtol=1e-5)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("kind", ["lattice", "far", "outliers"])
def test_a_few_rows_follow_edited_centres_from_several_threads(dtype, kind):
    X = sample(kind, 300, 20).astype(dtype)
    model = KMeans(2, init=X[:2], max_iter=1)
    model.cluster_centers_, model.n_features_in_ = X[:40].copy(), 20
    for _ in range(2):
        with ThreadPoolExecutor(3) as pool:
            labels = np.concatenate(list(pool.map(model.predict, np.array_split(X, 200))))
        assert_array_equal(labels, naive.nearest(X, model.cluster_centers_))
        model.cluster_centers_[::2] = X[100:120]
    model.cluster_centers_[7, 3] = np.nan
    with pytest.raises(ValueError, match="must be finite"):
        model.predict(X[:1])


def test_the_function_is_scikit_learn_s():
    X = sample("blobs", 500, 3)
    ours, theirs = (
        function(X, 4, sample_weight=X[:, 0] ** 2, random_state=0, return_n_iter=True)
        for function in (k_means, sklearn.cluster.k_means)
    )
    for found, expected in zip(ours, theirs, strict=True):
        assert_allclose(found, expected)
    assert len(k_means(X, 4)) == 3


def test_float32_gives_the_float64_clusters():
    X = sample("blobs", 5000, 20).astype(np.float32)
    single, double = (KMeans(12, random_state=0).fit(rows) for rows in (X, X.astype(np.float64)))
    assert_array_equal(
        single.cluster_centers_, double.cluster_centers_.astype(np.float32), strict=True
    )
    assert_array_equal(single.labels_, naive.nearest(X, single.cluster_centers_))


@pytest.mark.parametrize("width", [3, 20, 60])
def test_threads_change_no_bit(width):
    X = sample("blobs", 70_000, width)
    one, many = (KMeans(20, random_state=0, max_iter=8, n_jobs=n).fit(X) for n in (1, 5))
    assert_array_equal(one.cluster_centers_, many.cluster_centers_)
    assert one.inertia_ == many.inertia_


def test_predict_in_slabs(monkeypatch):
    monkeypatch.setattr(plan, "SLAB_VALUES", 1000)
    X = sample("lattice", 777, 20)
    model = KMeans(3, random_state=0).fit(X)
    assert_array_equal(model.predict(X), naive.nearest(X, model.cluster_centers_))


def test_sparse_duplicates_add_up_and_the_input_is_left_alone():
    X = scipy.sparse.csr_array(([1.0, 2, 3, 9], [1, 1, 1, 0], [0, 2, 3, 4]), shape=(3, 2))
    assert KMeans(2, random_state=0).fit(X).inertia_ == 0
    assert X.nnz == 4


def test_sparse_data_too_wide_to_densify():
    columns = np.arange(40_000) % 2 * 499_999
    X = scipy.sparse.csr_array((np.ones(40_000), columns, np.arange(40_001)))
    labels = KMeans(2, random_state=0).fit_predict(X)
    assert_array_equal(labels == labels[0], columns == 0)


def test_frames_pipelines_and_grid_search():
    frame = pd.DataFrame(sample("blobs", 300, 3), columns=list("abc"))
    pipeline = make_pipeline(StandardScaler(), KMeans(random_state=0)).set_output(
        transform="pandas"
    )
    best = GridSearchCV(pipeline, {"kmeans__n_clusters": [2, 4]}, cv=2).fit(frame).best_estimator_
    assert list(best.transform(frame).columns) == [f"kmeans{c}" for c in range(4)]
    assert list(best[-1].feature_names_in_) == list("abc")
    with pytest.raises(ValueError, match="feature names"):
        best[-1].predict(frame[list("cba")])


def test_progress_is_shown_only_when_asked(capsys):
    for verbose in (0, 1):
        KMeans(3, verbose=verbose).fit(sample("blobs", 100, 2))
        assert ("k-means++" in capsys.readouterr().err) == verbose


def test_warnings_point_at_the_caller():
    with pytest.warns(ConvergenceWarning, match=r"distinct clusters \(1\)") as few:
        KMeans(2).fit(np.ones((5, 2)))
    with pytest.warns(RuntimeWarning, match="only one init") as once:
        KMeans(2, init=np.eye(2), n_init=3).fit(np.eye(2))
    assert few[0].filename == once[0].filename == __file__


def broken_csr():
    X = scipy.sparse.csr_array(np.eye(3))
    X.indices[1] = 99
    return X


@pytest.mark.parametrize(
    "X, weights, params, cause",
    [
        ([[0, np.nan], [1, 1]], None, {}, "NaN"),
        (np.array([[0, -np.inf], [1, 1]]), None, {}, "infinity"),
        (scipy.sparse.csr_array([[0, np.nan], [1, 1]]), None, {}, "NaN"),
        (np.empty((0, 2)), None, {}, "0 sample"),
        (np.empty((3, 0)), None, {}, "0 feature"),
        ([[1, 2]], None, {}, "n_samples=1 should be >= n_clusters=2"),
        (np.eye(3) * 1e200, None, {}, "Rescale"),
        (np.eye(3) * 1e-200, None, {}, "Rescale"),
        (broken_csr(), None, {}, "malformed"),
        (np.eye(3), [1, -1, 1], {}, "Negative.*sample_weight"),
        (np.eye(3), [0, 0, 0], {}, "weight.*zero"),
        (np.eye(3), [1, np.nan, 1], {}, "sample_weight.*NaN"),
        (np.eye(3), np.inf, {}, "sample_weight.*infinity"),
        (np.eye(3), [1, 1], {}, "sample_weight.shape"),
        (np.eye(3), [1e300, 1, 1], {}, "sample_weight.*Rescale"),
        (np.eye(3), [1, 0, 0], {"init": "random"}, "non-zero sample_weight"),
        (np.eye(3), None, {"init": np.eye(3)}, "number of clusters 2"),
        (np.eye(3), None, {"init": np.eye(2)}, "number of features of the data 3"),
        (np.eye(2), None, {"init": [[0, 1], [np.nan, 0]]}, "init contains NaN"),
        (np.eye(3, 2), [0, 0, 1], {"metric": "cosine"}, "none has a direction"),
        (np.eye(2), None, {"metric": "cosine", "init": [[1, 0], [0, 0]]}, "Row 1 of init has zero"),
        (np.eye(3), None, {"metric": "haversine_km"}, "2 dimensions"),
        (100 * np.eye(2), None, {"metric": "haversine_km"}, "latitude within"),
        (np.eye(3), None, {"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_input_names_its_cause(X, weights, params, cause):
    with pytest.raises(ValueError, match=cause):
        KMeans(2, **params).fit(X, sample_weight=weights)
