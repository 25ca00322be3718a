"""`KMedoids`."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import haversine_distances

import fastcluster_nb as fc
from benchmarks.data import embeddings
from fastcluster_nb.medoids.engine import plan
from fastcluster_nb.runtime import threads

from .samples import KINDS, sample


def loss_after_best_swap(D, weights, medoids):
    """Try every row of non-zero weight in every medoid's place."""
    losses = []
    for slot in range(len(medoids)):
        others = D[:, np.delete(medoids, slot)].min(axis=1, initial=np.inf)
        losses.append((weights @ np.minimum(D, others[:, None]))[weights > 0].min())
    return min(losses)


def assert_no_swap_helps(model, X, D, weights=None):
    model.fit(X, sample_weight=weights)
    weights = np.ones(len(D)) if weights is None else weights
    to_medoids = D[:, model.medoid_indices_]
    assert len(set(model.medoid_indices_)) == model.n_clusters
    assert model.inertia_ == pytest.approx(weights @ to_medoids.min(axis=1), rel=1e-9)
    assert loss_after_best_swap(D, weights, model.medoid_indices_) >= model.inertia_ * (1 - 1e-9)
    assert_allclose(model.transform(X), to_medoids, rtol=1e-9, atol=1e-12)
    assert_allclose(
        to_medoids[np.arange(len(D)), model.labels_], to_medoids.min(axis=1), atol=1e-12
    )
    assert_array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("clusters", "width"), [(1, 3), (2, 20), (6, 2), (15, 5), (5, 70)])
@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
def test_no_swap_helps(kind, clusters, width, metric):
    X = sample(kind, 403, width)
    model = fc.KMedoids(clusters, metric=metric, random_state=0)
    assert_no_swap_helps(model, X, cdist(X, X, metric))
    assert_array_equal(model.cluster_centers_, X[model.medoid_indices_])


@pytest.mark.parametrize("kept", [0, 100, 1000])
@pytest.mark.parametrize(
    "metric",
    ["sqeuclidean", "cosine", "chebyshev", "canberra", "seuclidean", "haversine", "sparse"],
)
def test_every_metric_and_route_with_weights(metric, kept, monkeypatch):
    monkeypatch.setattr(plan, "KEPT_ROWS", kept)
    rng, X = np.random.default_rng(0), sample("blobs", 301, 2 if metric == "haversine" else 4) / 10
    if metric == "sparse":
        X, metric = scipy.sparse.random_array((301, 2000), density=0.004, rng=rng), "cityblock"
        D = cdist(X.toarray(), X.toarray(), metric)
    elif metric == "haversine":
        D = haversine_distances(X)
    else:
        D = cdist(X, X, metric, **({"V": X.var(axis=0, ddof=1)} if metric == "seuclidean" else {}))
    weights = rng.integers(0, 4, 301) ** 3.0
    model = fc.KMedoids(4, metric=metric, random_state=0)
    assert_no_swap_helps(model, X, D, weights)
    assert weights[model.medoid_indices_].all()


@pytest.mark.parametrize("kept", [0, 1000])
def test_matrices_need_not_be_symmetric(kept, monkeypatch):
    monkeypatch.setattr(plan, "KEPT_ROWS", kept)
    rng, X = np.random.default_rng(0), sample("duplicates", 300, 3)
    model = fc.KMedoids(4, metric="precomputed", random_state=0)
    for D in cdist(X, X), cdist(X, X).astype(np.float32), rng.random((300, 300)):
        model.fit(D)
        best = loss_after_best_swap(D, np.ones(300), model.medoid_indices_)
        assert best == pytest.approx(model.inertia_)
        assert_array_equal(model.predict(D[:9]), model.labels_[:9])
    model.fit(cdist(X, X) * rng.uniform(1, 1 + 1e-6, (300, 300)))  # no swap is made for ever
    assert model.n_iter_ < 10


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_quantised_rows_hide_no_swap_among_embeddings(metric):
    X = embeddings(700, 130)
    assert_no_swap_helps(
        fc.KMedoids(12, metric=metric, random_state=0), X.astype(float), cdist(X, X, metric)
    )


def test_a_function_and_zero_rows():
    X = sample("blobs", 60, 3)
    model = fc.KMedoids(3, metric=lambda a, b: abs(a - b).sum() ** 0.5, random_state=0)
    assert_no_swap_helps(model, X, cdist(X, X, "cityblock") ** 0.5)
    X[:5] = 0
    D = np.nan_to_num(cdist(X, X, "cosine"), nan=1) * (1 - np.eye(60))
    assert_no_swap_helps(fc.KMedoids(3, metric="cosine", random_state=0), X, D)


@pytest.mark.parametrize("method", ["fasterpam", "clara"])
def test_threads_change_nothing(method, monkeypatch):
    X = sample("lattice", 1500, 5)
    model = fc.KMedoids(9, method=method, sample_size=400, random_state=0, n_jobs=1)
    expected = model.fit(X).medoid_indices_
    monkeypatch.setattr(threads, "SHORTEST_PIECE_NS", 500)
    assert_array_equal(model.set_params(n_jobs=3).fit(X).medoid_indices_, expected)


def test_clara_is_close_and_finds_a_small_far_group():
    X = sample("blobs", 4000, 2)
    X[:3] += 1e4
    best = fc.KMedoids(8, random_state=0).fit(X)
    sampled = fc.KMedoids(8, method="clara", sample_size=300, random_state=0).fit(X)
    assert sampled.medoid_indices_[0] < 3
    assert sampled.inertia_ < 1.04 * best.inertia_
    assert sampled.inertia_ == pytest.approx(cdist(X, sampled.cluster_centers_).min(axis=1).sum())


def test_a_start_is_kept_if_it_cannot_be_improved():
    X = sample("blobs", 300, 2)
    best = fc.KMedoids(12, random_state=0).fit(X).medoid_indices_
    model = fc.KMedoids(12, init=best[::-1]).fit(X)
    assert (model.medoid_indices_.tolist(), model.n_iter_) == (best.tolist(), 1)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        fc.KMedoids(12, init=X[:, 0].argsort()[:12], max_iter=1).fit(X)
    for start in [0, 0], [0, 300], [0], [0.0, 1.0]:
        with pytest.raises(ValueError, match="init must be the numbers of 2 different rows"):
            fc.KMedoids(2, init=start).fit(X)


def test_verbose_shows_the_samples_and_each_pass(capsys):
    fc.KMedoids(3, random_state=0, verbose=1).fit(sample("blobs", 300, 2))
    shown = capsys.readouterr().err
    assert "Samples: 100%" in shown and "Pass 1: 100%" in shown


def test_too_few_rows_and_endless_distances():
    with pytest.warns(ConvergenceWarning, match=r"distinct clusters \(2\)"):
        assert fc.KMedoids(3).fit([[0], [0], [1], [1]]).inertia_ == 0
    with pytest.raises(ValueError, match="n_samples=1 should be >= n_clusters=2, counting"):
        fc.KMedoids(2).fit([[0], [1]], sample_weight=[0, 1])
    with pytest.raises(ValueError, match="infinitely far"):
        fc.KMedoids(1, metric=lambda a, b: np.inf).fit([[0], [1]])
