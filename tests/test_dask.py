"""Dask arrays on two worker processes give the results of arrays in memory."""

import contextlib
import itertools
import os
import pickle
import threading
import tracemalloc

import dask
import dask.array as da
import numpy as np
import pytest
from dask.sizeof import sizeof
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import fastcluster_nb as fc
from fastcluster_nb.density import on_dask as density
from fastcluster_nb.density.engine.parts import balanced_boxes
from fastcluster_nb.inputs import dask_chunks as chunks

from .samples import KINDS, sample


@contextlib.contextmanager
def two_workers():
    with (
        dask.config.set({"distributed.scheduler.work-stealing": False}),  # it moves chunks at will
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):  # fmt: skip
        yield client


@pytest.fixture(scope="module")
def client():
    with two_workers() as client:
        yield client


@pytest.fixture
def on_workers(client):
    with dask.config.set(scheduler=client):
        yield client


@pytest.fixture(autouse=True)
def a_part_for_each_chunk(monkeypatch):
    monkeypatch.setattr(density, "PART_ROWS", 1)


def uneven(X):
    sizes = 0, len(X) // 2, 1, 0, len(X) // 5
    return da.from_array(X, ((*sizes, len(X) - sum(sizes), 0), *[2] * (X.ndim - 1)))


def assert_same_kmeans(model, X, lazy=None, weights=None):
    expected, lazy = clone(model).fit(X, sample_weight=weights), uneven(X) if lazy is None else lazy
    model.fit(lazy, sample_weight=None if weights is None else da.from_array(weights, 97))
    assert isinstance(model.labels_, da.Array) and model.labels_.chunks == lazy.chunks[:1]
    assert_array_equal(model.labels_.compute(), expected.labels_, strict=True)
    assert_allclose(model.cluster_centers_, expected.cluster_centers_, rtol=1e-14)
    assert model.inertia_ == pytest.approx(expected.inertia_, rel=1e-12)
    assert model.n_iter_ == expected.n_iter_


@pytest.mark.parametrize("kind", KINDS)
def test_kmeans_from_the_same_start(on_workers, kind):
    X = sample(kind, 2000, 5)
    assert_same_kmeans(fc.KMeans(7, init=X[:7], max_iter=8), X)


@pytest.mark.parametrize("strategy", ["farthest", "random", "highest_sse"])
def test_empty_clusters_and_weights(on_workers, strategy):
    X, weights = sample("blobs", 1000, 3), np.arange(1000) // 600 * 1.5
    model = fc.KMeans(5, init=X[:5] + 1e3, empty_cluster=strategy, max_iter=4, random_state=0)
    assert_same_kmeans(model, X, weights=weights)


@pytest.mark.parametrize("scheduler", ["synchronous", "threads"])
@pytest.mark.parametrize("options", [{"metric": "cosine"}, {"refine": True, "max_iter": 1}, {}])
def test_local_schedulers(monkeypatch, scheduler, options):
    monkeypatch.setattr(chunks, "FAN_IN", 2)
    monkeypatch.setattr(chunks, "fits", lambda size: scheduler == "threads")
    X = sample("blobs", 600, 3).astype(np.float32)
    with dask.config.set(scheduler=scheduler):
        assert_same_kmeans(fc.KMeans(5, init="random", n_init=2, random_state=0, **options), X)


def test_seeding_is_as_good_as_kmeans_plus_plus():
    X, seeds = sample("blobs", 3000, 2) + 8 * sample("lattice", 3000, 2), range(6)
    with dask.config.set(scheduler="synchronous"):
        errors = [
            np.mean([fc.KMeans(30, random_state=seed).fit(data).inertia_ for seed in seeds])
            for data in (da.from_array(X, 1500), X)
        ]
    assert errors[0] < 1.02 * errors[1]


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_seeds_avoid_rows_of_no_weight(on_workers, init):
    X, weights = np.arange(40.0)[:, None], np.isin(np.arange(40), [3, 20, 39])
    model = fc.KMeans(3, init=init, n_init=1).fit(uneven(X), sample_weight=weights)
    assert sorted(model.cluster_centers_[:, 0]) == [3, 20, 39]


def test_results_are_lazy_and_models_pickle_small(on_workers):
    X = sample("blobs", 20_000, 4)
    pipeline = make_pipeline(fc.Scaler(), fc.KMeans(4, random_state=0)).fit(uneven(X))
    assert_allclose(pipeline[0].scale_, X.std(axis=0), rtol=1e-12)
    stored = pickle.dumps(pipeline)
    assert len(stored) < 3000
    for method in "predict", "transform":
        lazy = getattr(pipeline, method)(uneven(X))
        assert isinstance(lazy, da.Array)
        assert_array_equal(lazy.compute(), getattr(pickle.loads(stored), method)(X), strict=True)
    assert pipeline.score(uneven(X)) == pytest.approx(-pipeline[1].inertia_)


@pytest.mark.parametrize("strategy", ["farthest", "random", "highest_sse"])
def test_a_restart_that_leaves_other_clusters_alone(strategy):
    X = sample("blobs", 300, 2)
    model = fc.KMeans(6, init=X[[0, 0, 1, 2, 3, 4]], empty_cluster=strategy, random_state=0)
    with dask.config.set(scheduler="synchronous"):
        assert_same_kmeans(model, X)


def test_unknown_chunk_sizes(on_workers):
    X = sample("blobs", 500, 3)
    lazy = uneven(X)
    found = fc.Scaler("minmax").fit_transform(lazy[lazy[:, 0] > 0])
    assert_array_equal(found.compute(), fc.Scaler("minmax").fit_transform(X[X[:, 0] > 0]))


def block(seed):
    return sample("blobs", 100_000, 16, seed)


def blocks(count):
    parts = [da.from_delayed(dask.delayed(block)(at), (100_000, 16), float) for at in range(count)]
    return da.concatenate(parts)


def test_chunks_stay_put_and_kernels_take_one_thread(on_workers):
    def moved():
        return sum(
            on_workers.run(
                lambda dask_worker: sum(t["total"] for t in dask_worker.transfer_incoming_log)
            ).values()
        )

    X = blocks(4).persist()
    X.sum().compute()
    before = moved()
    fc.KMeans(20, max_iter=5, random_state=0).fit(X)
    assert moved() - before < block(0).nbytes / 10
    names = on_workers.run(lambda: [thread.name for thread in threading.enumerate()])
    assert not any("fastcluster_nb" in threads for threads in names.values())


def assert_same_dbscan(model, X, weights=None):
    expected = clone(model).fit(X, sample_weight=weights)
    model.fit(uneven(X), sample_weight=weights)
    for name in "labels_", "core_sample_indices_", "components_", "point_types_":
        lazy = getattr(model, name)
        assert isinstance(lazy, da.Array) and lazy.shape == getattr(expected, name).shape
        assert_array_equal(lazy.compute(), getattr(expected, name))
    return expected


@pytest.mark.parametrize("kind", KINDS)
def test_dbscan(on_workers, kind):
    assert_same_dbscan(fc.DBSCAN(1.0 if kind == "lattice" else 0.2), sample(kind, 3000, 2))


@pytest.mark.parametrize("seed", range(12))
def test_dbscan_across_many_parts(seed):
    rng = np.random.default_rng(seed)
    metric = ["euclidean", "chebyshev", "manhattan"][seed % 3]
    width = 1 + seed % 4
    X = rng.integers(int(5000 ** (1 / width)), size=(2000, width)) * 1.0
    model, weights = (
        fc.DBSCAN(1 + seed % 2, min_samples=4, metric=metric),
        rng.integers(3, size=2000),
    )
    expected = clone(model).fit_predict(X, sample_weight=weights)
    with dask.config.set(scheduler="synchronous"):
        found = model.fit_predict(da.from_array(X, (300, -1)), sample_weight=weights)
        assert_array_equal(found.compute(), expected)


@pytest.mark.parametrize(
    "metric, eps", [("haversine_km", 90), ("cosine", 1e-5), ("euclidean", 1e-9), ("euclidean", 1e9)]
)
def test_dbscan_metrics_and_predict(on_workers, metric, eps):
    X = sample("blobs", 1500, 2) * 3
    X[::100], X[750] = (1, 1) if eps > 1e-9 else X[::100], 0
    model, queries = fc.DBSCAN(eps, metric=metric), sample("blobs", 200, 2) * 3.01
    expected = assert_same_dbscan(model, X).predict(queries)
    assert_array_equal(model.predict(queries), expected)
    assert_array_equal(model.predict(uneven(queries)).compute(), expected)
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(model)


@pytest.mark.parametrize("kind", ["blobs", "sorted", "outliers", "lopsided"])
def test_parts_are_balanced(kind):
    X = sample(kind, 70_000, 2)
    routes = balanced_boxes(X[::10], 7, 0.01).route(X)
    assert_array_equal(
        np.sort(np.concatenate([rows[owned] for rows, owned in routes])), range(len(X))
    )
    assert max(len(rows) for rows, _ in routes) < 12_000


def test_dbscan_refuses_to_gather(monkeypatch):
    monkeypatch.setattr(density, "FEW_ROWS", 10)
    for X, options, message in [
        (np.ones((50, 2)), {}, "halo"),
        (np.ones((50, 40)), {}, "at most 15 features"),
        (np.ones((50, 2)), {"metric": "canberra"}, "canberra"),
    ]:
        with pytest.raises(ValueError, match=message):
            fc.DBSCAN(**options).fit(uneven(X))


def never_computed(*shape):
    return da.from_delayed(dask.delayed(pytest.fail)("gathered"), shape, float)


@pytest.mark.parametrize(
    "call",
    [
        *(
            getattr(fc, name)().fit
            for name in ["MiniBatchKMeans", "BisectingKMeans", "FuzzyCMeans"]
        ),
        *(
            getattr(fc, name)().fit
            for name in ["HDBSCAN", "AgglomerativeClustering", "DivisiveClustering"]
        ),
        fc.MiniBatchKMeans().partial_fit,
        fc.linkage,
        fc.k_distances,
        fc.suggest_eps,
        fc.find_outliers,
        lambda X: fc.linkage(never_computed(6)),
        lambda X: fc.Scaler().set_output(transform="pandas").fit(np.eye(4)).transform(X),
        lambda X: fc.cut_tree(X, 2),
        lambda X: fc.kmeans_plusplus(X, 2),
        lambda X: fc.nearest_neighbors(np.eye(4), 2, X),
        lambda X: fc.describe_clusters(X, np.zeros(20)),
        lambda X: fc.silhouette_score(X, np.arange(20) % 2),
        lambda X: fc.silhouette_score(np.eye(20), never_computed(20)),
        lambda X: fc.KMeans(2).fit(np.eye(20), sample_weight=never_computed(20)),
    ],
)
def test_nothing_else_gathers(call):
    with pytest.raises(TypeError, match="Dask"):
        call(never_computed(20, 4))


@pytest.mark.parametrize("model", [fc.KMeans(2), fc.DBSCAN(), fc.Scaler()], ids=repr)
def test_bad_values(model):
    X = sample("blobs", 100, 2)
    X[70, 1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        model.fit(uneven(X))
    with pytest.raises(ValueError, match="2D"):
        model.fit(uneven(X[:, 0]))


@pytest.mark.parametrize("estimator", ["kmeans", "dbscan"])
def test_a_killed_worker_changes_nothing(monkeypatch, estimator):
    """It dies well into either fit, with chunks and memos on both workers."""
    X, each, rounds = blocks(4), chunks.DaskChunks.each, itertools.count(1)
    X = X if estimator == "kmeans" else X[:, :2]
    model = (
        fc.KMeans(9, init=block(0)[:9], max_iter=6) if estimator == "kmeans" else fc.DBSCAN(0.03)
    )
    expected = clone(model).fit_predict(X.compute(scheduler="synchronous"))

    def kill_one(*args):
        if next(rounds) == (5 if estimator == "kmeans" else 3):
            os.kill(min(workers.values()), 9)
        return each(*args)

    monkeypatch.setattr(chunks.DaskChunks, "each", kill_one)
    with two_workers() as client, client.as_current():  # a client in the config stops restarts
        workers = client.run(os.getpid)
        assert_array_equal(model.fit_predict(X).compute(), expected)
        client.wait_for_workers(2, timeout=60)
        assert len(workers.keys() - client.nthreads().keys()) == 1


@pytest.mark.parametrize("columns", [6, 3])
@pytest.mark.parametrize(
    "change",
    [lambda b: b[b[:, 0] > 0], lambda b: np.vstack([b] * 5), lambda b: np.tile(b, 4), np.ravel],
)
def test_blocks_that_are_not_as_declared(change, columns):
    X = sample("blobs", 400, 6) - sample("blobs", 400, 6).mean(axis=0)
    lazy = da.from_array(X, (100, columns)).map_blocks(change, meta=X)
    for call in fc.KMeans(3, init=X[:3]).fit, fc.DBSCAN().fit, fc.Scaler().fit(X).transform:
        with pytest.raises(ValueError, match="of X has shape"):
            call(lazy).compute()


def test_weights_that_are_not_as_declared():
    X, weights = sample("blobs", 400, 2), da.ones(400, chunks=100).map_blocks(np.diff, dtype=float)
    with pytest.raises(ValueError, match="of sample_weight has shape"):
        fc.KMeans(3).fit(da.from_array(X, 100), sample_weight=weights)


@pytest.mark.parametrize("fits", [False, True])
def test_fitted_results_outlast_the_source(monkeypatch, fits):
    monkeypatch.setattr(chunks, "fits", lambda size: fits)
    X = sample("blobs", 600, 2)
    for model, names in [
        (fc.KMeans(3, init=X[:3]), ["labels_"]),
        (fc.DBSCAN(), ["labels_", "components_", "core_sample_indices_"]),
    ]:
        source, expected = X.copy(), clone(model).fit(X)
        lazy = da.from_delayed(dask.delayed(source.view)(), X.shape, float).rechunk(200)
        model.fit(lazy)
        source[:] = 0
        for name in names:
            assert_array_equal(getattr(model, name).compute(), getattr(expected, name))


@pytest.mark.parametrize("width, dtype", [(2, np.float32), (16, np.int8), (64, np.float64)])
def test_a_chunk_reports_the_memory_that_it_holds(monkeypatch, width, dtype):
    X, residents = (10 * sample("blobs", 30_000, width)).astype(dtype), set()
    visit = chunks.Resident.visit
    monkeypatch.setattr(
        chunks.Resident, "visit", lambda self, *args: residents.add(self) or visit(self, *args)
    )
    model, lazy = fc.KMeans(50, init=X[:50], max_iter=20), da.from_array(X, -1)
    model.fit(lazy)  # which loads the kernels
    residents.clear()
    tracemalloc.start()
    try:
        model.fit(lazy)
        held = X.nbytes + tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert 0.75 < sum(map(sizeof, residents)) / held < 1.5
