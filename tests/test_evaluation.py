"""Silhouettes, `choose_k`, `describe_clusters` and `Scaler`."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import sklearn.metrics
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.utils import check_array

import fastcluster_nb as fc
from fastcluster_nb.evaluation import choose
from fastcluster_nb.inputs.validation import as_float_matrix

from . import naive
from .samples import KINDS, sample
from .test_hard_inputs import blobs, brute_silhouette, great_circle

LABELS = np.append(np.random.default_rng(0).integers(-1, 5, 130), 9)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("width", [2, 19])
@pytest.mark.parametrize(
    "metric, params",
    [
        ("euclidean", {}),
        ("sqeuclidean", {}),
        ("cityblock", {}),
        ("chebyshev", {}),
        ("minkowski", {"p": 3}),
        ("canberra", {}),
    ],
)
def test_silhouettes(kind, width, metric, params):
    X = sample(kind, 131, width)
    expected = brute_silhouette(cdist(X, X, metric, **params), LABELS)
    assert_allclose(fc.silhouette_samples(X, LABELS, metric=metric, **params), expected, atol=1e-10)


@pytest.mark.parametrize(
    "metric", ["euclidean", "sqeuclidean", "cosine", "correlation", "cityblock"]
)
def test_silhouettes_of_every_form(metric):
    X = np.c_[sample("blobs", 131, 3), np.zeros((131, 200))]
    D = cdist(X, X, metric) * (1 - np.eye(131))
    for given, name in (
        (X, metric),
        (scipy.sparse.csr_array(X), metric),
        (D, "precomputed"),
        (scipy.sparse.csr_array(D), "precomputed"),
    ):
        assert_allclose(
            fc.silhouette_samples(given, LABELS, metric=name),
            brute_silhouette(D, LABELS),
            atol=1e-10,
        )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype, error", [(np.float64, 1e-10), (np.float32, 1e-6)])
@pytest.mark.parametrize(
    "width, metric", [(3, "euclidean"), (300, "euclidean"), (5, "cityblock"), (4, "canberra")]
)
def test_silhouettes_from_each_pair_once(kind, dtype, error, width, metric, monkeypatch):
    monkeypatch.setattr("fastcluster_nb.evaluation.engine.plan.CLUSTER_VALUES", 0)
    monkeypatch.setattr("fastcluster_nb.evaluation.engine.all_pairs.SHORTEST_BLOCK", 1)
    monkeypatch.setattr("fastcluster_nb.runtime.threads.SHORTEST_PIECE_NS", 500)
    X, random = sample(kind, 331, width).astype(dtype), np.random.default_rng(0)
    labels = np.where(random.random(331) < 0.5, 20, random.integers(60, size=331))
    found = fc.silhouette_samples(X, labels, metric=metric, n_jobs=3)
    assert_allclose(found, brute_silhouette(cdist(X, X, metric), labels), atol=error)
    assert (found == fc.silhouette_samples(X, labels, metric=metric, n_jobs=1)).all()


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_float32_rows_whose_squares_leave_its_range(scale):
    X, labels = (sample("blobs", 200, 20) * scale).astype(np.float32), np.arange(200) % 3
    expected = brute_silhouette(cdist(X, X), labels)
    assert_allclose(fc.silhouette_samples(X, labels), expected, atol=1e-10)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("room", [0, 2**24])
def test_zero_rows_are_at_cosine_distance_one(form, room, monkeypatch):
    monkeypatch.setattr("fastcluster_nb.evaluation.engine.plan.CENTROID_VALUES", room)
    X = np.c_[sample("blobs", 131, 3), np.zeros((131, 900))]
    X[::9] = X[LABELS == 2] = 0
    expected = sklearn.metrics.silhouette_samples(X, LABELS, metric="cosine")
    assert_allclose(fc.silhouette_samples(form(X), LABELS, metric="cosine"), expected, atol=1e-12)


def test_one_zero_among_timestamps_blurs_no_squared_silhouette():
    X = sample("far", 131, 2)
    X[-1] = 0
    expected = brute_silhouette(cdist(X, X, "sqeuclidean"), LABELS)
    assert_allclose(fc.silhouette_samples(X, LABELS, metric="sqeuclidean"), expected, atol=1e-12)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "canberra"])
@pytest.mark.parametrize("score", [fc.silhouette_score, fc.silhouette_estimate])
def test_silhouettes_show_progress_only_when_asked(metric, score, capsys):
    for verbose in False, True:
        score(sample("blobs", 1100, 3), np.arange(1100) % 3, metric=metric, verbose=verbose)
        assert ("Silhouettes: 100%" in capsys.readouterr().err) == verbose


def test_haversine_and_sampled_scores():
    X = sample("blobs", 131, 2) * 5
    assert_allclose(
        fc.silhouette_score(X, LABELS, metric="haversine_km"),
        brute_silhouette(great_circle(np.radians(X)), LABELS).mean(),
    )
    assert_allclose(
        *(
            library.silhouette_score(X, LABELS, sample_size=50, random_state=0)
            for library in (fc, sklearn.metrics)
        )
    )


def test_estimates_scatter_by_their_standard_error():
    X = sample("blobs", 1000, 3)
    labels = fc.KMeans(4, random_state=0).fit_predict(X)
    truth = fc.silhouette_score(X, labels)
    scores, errors = np.transpose(
        [
            fc.silhouette_estimate(X, labels, sample_size=400, random_state=seed)
            for seed in range(200)
        ]
    )
    assert (
        abs(scores.mean() - truth) < errors.mean() / 4
        and 0.85 < scores.std() / errors.mean() < 1.15
    )
    assert fc.silhouette_estimate(X, labels) == pytest.approx((truth, 0))


FIVE, _ = blobs([[0, 0], [9, 1], [2, 8], [12, 10], [20, 3]], 60, 1.5, seed=0)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array, pd.DataFrame])
def test_choose_k(form, monkeypatch):
    monkeypatch.setattr(choose, "BATCH", 3)
    choice = fc.choose_k(form(FIVE), range(1, 9), random_state=0)
    assert choice.k == 5 and set(choice.picks.values()) == {5} and not choice.notes
    labels, squares = (
        choice.model.labels_,
        naive.squared_distances(FIVE, choice.model.cluster_centers_).min(axis=1),
    )
    assert {name: column[4] for name, column in choice.table.items()} == pytest.approx(
        {
            "k": 5,
            "sse": squares.sum(),
            "distortion": np.sqrt(squares).sum(),
            "silhouette": sklearn.metrics.silhouette_score(FIVE, labels),
            "calinski_harabasz": sklearn.metrics.calinski_harabasz_score(FIVE, labels),
            "smallest_cluster": 60,
        }
    )
    assert str(choice).splitlines()[6].endswith("<- silhouette, calinski_harabasz, elbow")


def test_choose_k_names_its_estimate_and_its_doubts(monkeypatch):
    assert "edge" in str(fc.choose_k(FIVE, [2, 3, 4, 5], rule="silhouette", random_state=0))
    for X in (
        np.random.default_rng(0).random((500, 2)),
        np.random.default_rng(0).normal(size=(500, 6)),
    ):
        assert "no clusters" in str(fc.choose_k(X, random_state=0))
    monkeypatch.setattr(choose, "EXACT_ROWS", 100)
    monkeypatch.setattr(choose, "SCORED_ROWS", 50)
    choice = fc.choose_k(FIVE, random_state=0)
    assert (
        choice.k == 5
        and "silhouette" not in choice.table
        and (choice.table["silhouette_error"] > 0).all()
    )


@pytest.mark.parametrize("library", [pd, pl])
def test_describe_clusters(library):
    frame = library.DataFrame({"age": [20, 30, 60, 70], "size": [1.0, 3, 3, 1], "year": [2020] * 4})
    found = fc.describe_clusters(frame, ["b", "b", "a", "a"])
    assert isinstance(found, library.DataFrame)
    assert {name: list(found[name]) for name in found.columns} == {
        "cluster": ["a", "b"],
        "size": [2, 2],
        "share": [0.5, 0.5],
        "age": [65, 25],
        "size_mean": [2, 2],
        "year": [2020, 2020],
        "distinctive": ["age +1.0 sd", "age -1.0 sd"],
    }


@pytest.mark.parametrize("method", ["zscore", "minmax", "mean"])
def test_scaler(method):
    X = sample("blobs", 50_000, 2)
    offset, scale = (
        X.min(0) if method == "minmax" else X.mean(0),
        X.std(0) if method == "zscore" else np.ptp(X, axis=0),
    )
    given = np.c_[X + [0, 1.7e9], np.full(len(X), 0.1)]
    scaler = fc.Scaler(method).fit(given)
    scaled = scaler.transform(given)
    assert_allclose(scaled[:, :2], (X - offset) / scale, atol=1e-6)
    assert not scaled[:, 2].any()
    assert_allclose(fc.Scaler(method, with_mean=False).fit_transform(X), X / scale)
    assert_allclose(scaler.inverse_transform(scaled), given, rtol=1e-14, atol=1e-14)


@pytest.mark.parametrize(
    "call, cause",
    [
        (lambda: fc.silhouette_score(np.eye(3), [0, 1]), "inconsistent"),
        (lambda: fc.silhouette_score(np.eye(3), [0, 1, 2]), "Number of labels is 3"),
        (lambda: fc.silhouette_score(np.eye(3), [0, 0, np.nan]), "NaN"),
        (lambda: fc.silhouette_score(np.ones((3, 3)), [0, 0, 1], metric="precomputed"), "diagonal"),
        (lambda: fc.choose_k(np.eye(5)), "n_samples - 1 = 4"),
        (lambda: fc.choose_k(FIVE, [2.5]), "whole"),
        (lambda: fc.choose_k(np.ones((20, 2))), "the same"),
        (lambda: fc.Scaler().fit(np.eye(2)).inverse_transform(np.eye(3)), "3 features"),
        (lambda: fc.Scaler().fit([[1, 1e308], [2, -1e308]]), "range of feature 1"),
        (lambda: fc.DivisiveClustering(metric="cosine").fit(np.eye(3)), "diana"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


@pytest.mark.parametrize(
    "types",
    [
        ("f4", "f4"),
        ("f4", "i2"),
        ("f4", "i8"),
        ("u8", "i8"),
        ("f2", "f2"),
        ("?", "f4"),
        ("Int64", "f8"),
    ],
)
def test_frames_convert_as_in_scikit_learn(types):
    frame = pd.DataFrame({"a": [1, 0, 1], "b": [4, 5, 7]}).astype(
        dict(zip("ab", types, strict=True))
    )
    expected = check_array(frame, dtype=[np.float64, np.float32])
    np.testing.assert_array_equal(as_float_matrix(frame), expected, strict=True)


@pytest.mark.parametrize("units", [[1, 1e-200, 1e-300], [1e-170] * 3, [1e300, 1, 1e160]])
def test_scaler_takes_columns_of_any_size(units):
    X = sample("blobs", 70_000, 3)
    assert_allclose(fc.Scaler().fit_transform(X * units), (X - X.mean(0)) / X.std(0), atol=1e-12)


@pytest.mark.parametrize("last", [12, np.nan])
def test_the_columns_of_an_array_can_be_named(last):
    X, labels = np.array([[0.0], [2], [10], [last]]), [0, 0, 1, 1]
    described = fc.describe_clusters(X, labels, feature_names=["age"])
    assert (described["age"][0], described["distinctive"][0][:5]) == (1, "age -")
    with pytest.raises(ValueError, match="feature_names has 2"):
        fc.describe_clusters(X, labels, feature_names=["a", "b"])
