"""The public face of the index."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse
import sklearn.neighbors
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.manifold import Isomap
from sklearn.pipeline import make_pipeline

import fastcluster_nb as fc
from fastcluster_nb.geometry.search import found, index

from .samples import sample


def assert_same_graph(ours, theirs):
    assert type(ours) is type(theirs)
    assert ours.nnz == theirs.nnz
    assert_allclose(ours.toarray() ** 2, theirs.toarray() ** 2, atol=1e-10)  # theirs err in squares


@pytest.mark.parametrize("width", [2, 70])
@pytest.mark.parametrize(
    "metric", ["minkowski", "manhattan", "cosine", "seuclidean", "precomputed"]
)
def test_results_are_scikit_learns(width, metric):
    X, Q = sample("blobs", 300, width), sample("blobs", 40, width, seed=1)
    params = {"V": np.arange(1.0, width + 1)} if metric == "seuclidean" else None
    if metric == "precomputed":
        X, Q = cdist(X, X), cdist(Q, X)
    ours, theirs = (
        home.NearestNeighbors(metric=metric, metric_params=params).fit(X)
        for home in (fc, sklearn.neighbors)
    )
    assert ours.effective_metric_ == theirs.effective_metric_
    for queries in None, X, Q, Q[:1]:
        (distances, rows), expected = ours.kneighbors(queries), theirs.kneighbors(queries)
        assert_allclose(distances**2, expected[0] ** 2, atol=1e-10)
        assert_array_equal(rows, expected[1], strict=True)
        radius = 1.001 * np.median(distances)
        for mode in "distance", "connectivity":
            assert_same_graph(*(m.kneighbors_graph(queries, 3, mode) for m in (ours, theirs)))
            assert_same_graph(
                *(m.radius_neighbors_graph(queries, radius, mode) for m in (ours, theirs))
            )
        balls = (m.radius_neighbors(queries, radius, sort_results=True)[1] for m in (ours, theirs))
        assert all(map(np.array_equal, *balls))


@pytest.mark.parametrize("width", [2, 70])
def test_no_row_is_its_own_neighbour_among_copies(width):
    X = sample("duplicates", 400, width)
    model = fc.NearestNeighbors(n_neighbors=3, radius=0).fit(X)
    distances, rows = model.kneighbors()
    assert not distances.any()
    assert (rows != np.arange(400)[:, None]).all()
    assert_array_equal(model.radius_neighbors_graph().toarray(), (cdist(X, X) == 0) - np.eye(400))


def test_a_radius_for_each_query():
    X, radii = sample("blobs", 100, 3), np.linspace(0, 3, 100)
    graph = fc.NearestNeighbors().fit(X).radius_neighbors_graph(X, radii)
    assert_array_equal(graph.toarray(), cdist(X, X) <= radii[:, None])


def test_hashed_text():
    rng = np.random.default_rng(0)
    lines = [" ".join(f"w{word}" for word in rng.zipf(1.3, rng.integers(12))) for _ in range(350)]
    X = HashingVectorizer(n_features=2**28).transform(lines)
    used = X[:, np.unique(X.indices)].toarray()
    expected = np.sort(1 - used[300:] @ used[:300].T, axis=1)[:, :4]
    model = fc.NearestNeighbors(n_neighbors=4, metric="cosine").fit(X[:300])
    assert_allclose(model.kneighbors(X[300:])[0], expected, atol=1e-14)


def test_a_sparse_graph_of_distances():
    X = sample("blobs", 200, 3)
    graph = fc.KNeighborsTransformer(n_neighbors=6).fit_transform(X)
    model = fc.NearestNeighbors(metric="precomputed").fit(graph)
    assert_array_equal(model.kneighbors(), fc.NearestNeighbors().fit(X).kneighbors())
    with pytest.raises(ValueError, match="7 neighbors per samples are required.* only 6"):
        model.kneighbors(n_neighbors=7)
    distances, rows = fc.nearest_neighbors(graph, 8, metric="precomputed")
    assert np.isinf(distances[:, 7]).all()
    assert (rows[:, 7] == -1).all()


def test_the_transformer_feeds_a_pipeline():
    X = np.random.default_rng(0).random((150, 3))
    isomap = Isomap(n_neighbors=8, metric="precomputed", eigen_solver="dense")
    ours, theirs = (
        make_pipeline(home.KNeighborsTransformer(n_neighbors=8), isomap).fit_transform(X)
        for home in (fc, sklearn.neighbors)
    )
    assert_allclose(ours, theirs, atol=1e-9)


@pytest.mark.parametrize("include_self", [False, True, "auto"])
@pytest.mark.parametrize("mode", ["connectivity", "distance"])
def test_graph_functions(include_self, mode):
    X, options = sample("blobs", 100, 3), {"mode": mode, "include_self": include_self}
    for given in X, sklearn.neighbors.NearestNeighbors().fit(X):
        homes = fc, sklearn.neighbors
        assert_same_graph(*(home.kneighbors_graph(given, 4, **options) for home in homes))
        assert_same_graph(*(home.radius_neighbors_graph(given, 1, **options) for home in homes))


@pytest.mark.parametrize("width", [2, 70])
def test_models_keep_their_index_but_do_not_pickle_it(width, monkeypatch):
    X, built = sample("blobs", 600, width), []
    models = fc.NearestNeighbors().fit(X), fc.DBSCAN(1.4 * width**0.5).fit(X)
    sizes = [len(pickle.dumps(model)) for model in models]

    def ask(rows, models=models):
        return np.column_stack([models[0].kneighbors(rows)[1], models[1].predict(rows)])

    with ThreadPoolExecutor(4) as pool:
        singly = np.vstack(list(pool.map(ask, X[:, None] + 0.1)))
    assert_array_equal(singly, ask(X + 0.1, pickle.loads(pickle.dumps(models))))
    assert [len(pickle.dumps(model)) for model in models] == sizes
    for name in "build_tree", "TileSweep":
        monkeypatch.setattr(index, name, lambda *args: built.append(args))
    ask(X[:1])
    assert not built


def test_predict_follows_replaced_attributes():
    model = fc.DBSCAN(1, min_samples=1).fit([[0.0], [10.0]])
    assert model.predict([[0.5]]) == 0
    model.labels_[0] = 7
    assert model.predict([[0.5]]) == 7
    model.components_ = np.array([[10.0], [0.0]])
    assert model.predict([[0.5]]) == 1


def test_a_graph_that_cannot_fit_is_refused(monkeypatch):
    monkeypatch.setattr(found, "fits", lambda size: size < 10_000)
    with pytest.raises(MemoryError, match="10,000 neighbours"):
        fc.radius_neighbors_graph(np.zeros((100, 2)), 1.0)


class TestOrdinaryDistances:
    def test_a_haversine_tie_is_inside(self):
        for start, step in (0.5, 2.0**-12), (3.0, 2.0**-24):
            X = np.c_[np.zeros(200), start + np.arange(200) * step]
            for places in X, X[:, ::-1] - [start, 0]:
                assert set(
                    fc.DBSCAN(step, min_samples=2, metric="haversine").fit_predict(places)
                ) == {0}

    def test_parallel_rows_are_within_any_cosine_radius(self):
        X = np.arange(1, 40)[:, None] * np.random.default_rng(0).random(5)
        assert not fc.DBSCAN(1e-300, min_samples=39, metric="cosine").fit_predict(X).any()

    @pytest.mark.parametrize("weight", [-1e20, -1e49])
    def test_one_huge_negative_weight(self, weight):
        X = [[0], [10], [20], [20], [30], [30]]
        labels = fc.DBSCAN(0.5).fit_predict(X, sample_weight=[1, 1, 4, 1, 9, weight])
        assert labels.tolist() == [-1, -1, 0, 0, -1, -1]

    def test_huge_weights_of_both_signs_are_refused(self):
        with pytest.raises(ValueError, match="sample_weight runs from"):
            fc.DBSCAN().fit([[0], [10], [20]], sample_weight=[1, 1e20, -1e20])

    @pytest.mark.parametrize("dtype", [np.float64, np.float32])
    @pytest.mark.parametrize(
        "model", [fc.AgglomerativeClustering(3, linkage="average"), fc.HDBSCAN(), fc.DBSCAN()]
    )
    def test_one_minus_cosine_similarity(self, model, dtype):
        y = np.arange(60) % 3
        E = (10 * np.eye(40)[y] + 0.3 * np.random.default_rng(0).normal(size=(60, 40))).astype(
            dtype
        )
        E /= np.linalg.norm(E, axis=1, keepdims=True)
        D = 1 - E @ E.T
        assert D.min() < 0
        labels = model.set_params(metric="precomputed").fit_predict(D)
        assert len(set(labels)) == len(set(zip(labels, y, strict=True))) == 3
        with pytest.raises(ValueError, match="Negative values"):
            model.fit(D - 1e-3)

    def test_empty_documents_are_neighbours_at_a_cosine_distance_of_one(self):
        X = np.array([[1.0, 0], [-1, 0], [0, 0]])
        for rows in X, scipy.sparse.csr_array(np.pad(X, [(0, 0), (0, 900)])):
            assert fc.DBSCAN(1, min_samples=3, metric="cosine").fit_predict(rows).tolist() == [
                0,
                0,
                0,
            ]
            assert fc.DBSCAN(0.9, min_samples=1, metric="cosine").fit_predict(rows).tolist() == [
                0,
                1,
                -1,
            ]

    @pytest.mark.parametrize("model", [fc.DBSCAN, fc.HDBSCAN, fc.NearestNeighbors])
    def test_an_asymmetric_function_is_refused(self, model):
        with pytest.raises(ValueError, match="must be symmetric"):
            model(metric=lambda a, b: max(a[0] - b[0], 0)).fit(sample("blobs", 50, 2))

    def test_a_row_is_its_own_neighbour_without_a_stored_diagonal(self):
        D = cdist(*[sample("blobs", 60, 2)] * 2)
        dense, sparse = (
            fc.HDBSCAN(5, metric="precomputed").fit(given)
            for given in (D, scipy.sparse.csr_array(D))
        )
        assert_array_equal(np.sort(dense.probabilities_), np.sort(sparse.probabilities_))
