"""Fits that stream a file give the results of fits in memory."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastcluster_nb as fc
from fastcluster_nb.geometry.data import chunks
from fastcluster_nb.inputs import chunking
from fastcluster_nb.runtime import memory

from .samples import KINDS, sample


@pytest.fixture
def on_disk(tmp_path, monkeypatch):
    """Save an array and map it, with so little memory that chunks have about 300 rows."""
    for module in chunking, memory:
        monkeypatch.setattr(module, "fits", lambda size: size == 0)
    for module in chunking, chunks:
        monkeypatch.setattr(module, "CHUNK_BYTES", 40_000)

    def save(X):
        np.save(tmp_path / "X.npy", X)
        return np.load(tmp_path / "X.npy", mmap_mode="r")

    return save


def assert_same_fit(model, X, mapped, **fit):
    expected = type(model)(**model.get_params()).fit(np.array(X), **fit)
    model.fit(mapped, **fit)
    assert isinstance(model.labels_, np.memmap)
    assert_array_equal(model.labels_, expected.labels_)
    assert_allclose(model.cluster_centers_, expected.cluster_centers_, rtol=1e-12)
    assert model.cluster_centers_.dtype == expected.cluster_centers_.dtype
    assert (model.n_iter_, model.n_features_in_) == (expected.n_iter_, X.shape[1])
    assert model.inertia_ == pytest.approx(expected.inertia_, rel=1e-12)
    assert model.score(mapped) == pytest.approx(expected.score(X), rel=1e-12)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("width", [2, 19])
def test_kmeans(on_disk, kind, width):
    X = sample(kind, 1500, width)
    assert_same_fit(fc.KMeans(9, random_state=0), X, on_disk(X))


FAR_START = np.arange(24.0).reshape(6, 4) + 1000


@pytest.mark.parametrize(
    "model",
    [
        fc.KMeans(12, refine=True, max_iter=5),
        fc.KMeans(5, init="random", n_init=3),
        fc.KMeans(5, metric="cosine"),
        fc.KMeans(6, init=FAR_START),
        fc.KMeans(6, init=FAR_START, empty_cluster="random"),
        fc.KMeans(6, init=FAR_START, empty_cluster="highest_sse"),
        fc.MiniBatchKMeans(5, batch_size=100, n_init=2),
        fc.MiniBatchKMeans(5),
    ],
    ids=repr,
)
@pytest.mark.parametrize("weighted", [False, True])
def test_options(on_disk, model, weighted):
    X, weights = sample("blobs", 1000, 4), np.arange(1000) % 3 if weighted else None
    assert_same_fit(model.set_params(random_state=1), X, on_disk(X), sample_weight=weights)


@pytest.mark.parametrize("dtype, order", [("f4", "C"), ("i2", "C"), (">f8", "F"), ("f2", "F")])
def test_layouts(on_disk, dtype, order):
    X = (10 * sample("blobs", 1000, 4)).astype(dtype, order=order)
    assert_same_fit(fc.KMeans(5, random_state=0), X, on_disk(X))


@pytest.mark.parametrize(
    "model, method",
    [
        (fc.KMeans(4), "predict"),
        (fc.KMeans(4, metric="cosine"), "transform"),
        (fc.MiniBatchKMeans(4), "predict"),
        (fc.BisectingKMeans(4), "predict"),
        (fc.FuzzyCMeans(4), "predict_proba"),
        (fc.DBSCAN(0.7), "predict"),
        (fc.Scaler(), "transform"),
        (fc.Scaler(), "inverse_transform"),
    ],
    ids=str,
)
def test_new_rows(on_disk, model, method):
    X = sample("blobs", 1500, 3)
    call = getattr(model.fit(X[:900]), method)
    found = call(on_disk(X))
    assert isinstance(found, np.memmap)
    assert_array_equal(found, call(X), strict=True)
    with pytest.raises(ValueError, match="2 features"):
        call(on_disk(X)[:, :2])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("method", ["zscore", "minmax", "mean"])
def test_scaler(on_disk, kind, method):
    X = np.column_stack([sample(kind, 1500, 3), np.full(1500, 0.1)])
    found, expected = fc.Scaler(method).fit(on_disk(X)), fc.Scaler(method).fit(X)
    assert_allclose(found.scale_, expected.scale_, rtol=1e-12)
    assert_allclose(found.offset_, expected.offset_, rtol=1e-12)
    assert not found.transform(X)[:, -1].any()


def test_an_override_applies_once(on_disk):
    class Doubling(fc.Scaler):
        def transform(self, X):
            return 2 * super().transform(X)

    X = sample("blobs", 1500, 3)
    assert_array_equal(Doubling().fit(X).transform(on_disk(X)), 2 * fc.Scaler().fit_transform(X))


def test_describing_and_choosing(on_disk):
    labels = np.arange(1500) // 500
    X = np.random.default_rng(0).normal(size=(1500, 2)) + 20 * labels[:, None]
    found, expected = fc.describe_clusters(on_disk(X), labels), fc.describe_clusters(X, labels)
    assert_array_equal(found.pop("distinctive"), expected.pop("distinctive"))
    assert_allclose(list(found.values()), list(expected.values()), rtol=1e-12)
    choice = fc.choose_k(on_disk(X), range(2, 6), random_state=0)
    assert choice.k == 3 and "random rows" in choice.notes[-1]
    assert list(np.bincount(choice.model.labels_)) == [500] * 3


@pytest.mark.parametrize("value, message", [(np.nan, "NaN"), (1e200, "Rescale")])
def test_a_bad_row_in_a_late_chunk(on_disk, value, message):
    X = sample("blobs", 1500, 3)
    X[1400] = value
    with pytest.raises(ValueError, match=message):
        fc.KMeans(3, metric="cosine").fit(on_disk(X))


def test_a_zero_row_in_a_late_chunk(on_disk):
    X = sample("blobs", 1500, 3)
    X[1400] = 0
    found, expected = (
        fc.KMeans(3, metric="cosine", random_state=0).fit(rows) for rows in (on_disk(X), X)
    )
    assert_array_equal(found.labels_, expected.labels_)
    assert found.labels_[1400] == 0 and found.inertia_ == pytest.approx(expected.inertia_)


LIMITED = """
import re, resource, sys
import numpy as np, fastcluster_nb as fc
X = np.load(sys.argv[1], mmap_mode="r")
model = fc.KMeans(3, max_iter=2, random_state=0)
model.fit(X[:200_000])
used = 1024 * int(re.search(r"VmData:\\s*(\\d+)", open("/proc/self/status").read())[1])
resource.setrlimit(resource.RLIMIT_DATA, (used + X.nbytes // 3,) * 2)
np.save(sys.argv[2], model.fit(X).labels_)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits a process's data")
def test_a_file_three_times_the_memory_that_is_left(tmp_path):
    X = np.tile(sample("blobs", 100_003, 16), (32, 1))
    paths = tmp_path / "X.npy", tmp_path / "labels.npy"
    np.save(paths[0], X)
    expected = fc.KMeans(3, max_iter=2, random_state=0).fit_predict(X)
    subprocess.run([sys.executable, "-c", LIMITED, *paths], check=True)
    assert_array_equal(np.load(paths[1]), expected)
    paths[0].unlink()
