"""Approximate neighbours against all distances, with thresholds lowered so that small data get buckets."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

import fastcluster_nb as fc
from fastcluster_nb.density import tuning
from fastcluster_nb.geometry.search import approximate, buckets, index


@pytest.fixture(autouse=True)
def routes(monkeypatch):
    """For each search that might be approximate, whether it was."""
    taken = []

    def recorded(*args):
        found = approximate.approximate_nearest(*args)
        taken.append(found is not None)
        return found

    monkeypatch.setattr(index, "approximate_nearest", recorded)
    for module, name, value in [
        (approximate, "FEWEST_ROWS", 500),
        (approximate, "FEWEST_QUERIES", 200),
        (approximate, "MOST_LISTED", 0.1),
        (approximate, "LEAST_MET", 0),
        (approximate, "HELD_EACH", 4),
        (approximate, "LEAST_HELD", 2**14),
        (buckets, "LEAST_ROWS_PER_CENTRE", 12),
        (buckets, "CENTRES_PER_ROOT", 5),
        (buckets, "MANY_CENTRES", 200),
        (buckets, "MOST_MET", 0.6),
    ]:
        monkeypatch.setattr(module, name, value)
    return taken


def embeddings(count=3000, width=67, seed=0, topics=30):
    """Overlapping topics in a few directions."""
    random = np.random.default_rng(seed)
    centres = 3 * random.normal(size=(topics, 10))
    hidden = random.normal(size=(count, 10)) + centres[np.arange(count) % topics]
    return np.float32(hidden @ random.normal(size=(10, width)) + random.normal(size=(count, width)))


def recall_of(found, X, queries=None, metric="euclidean"):
    """Check all that is promised besides the recall, and return that."""
    (distances, rows), own = found, queries is None
    true = cdist(np.float64(X if own else queries), np.float64(X), metric)
    np.testing.assert_allclose(distances, np.take_along_axis(true, rows, 1), rtol=1e-9, atol=1e-12)
    assert (np.diff(distances) >= 0).all()
    assert (np.diff(np.sort(rows)) > 0).all()
    assert not own or (distances[:, 0] == 0).all()
    kth = np.partition(true, rows.shape[1] - 1)[:, rows.shape[1] - 1, None]
    return (distances <= kth + 1e-9)[:, own:].mean()


@pytest.mark.parametrize("recall", [0.6, 0.9, 0.99])
@pytest.mark.parametrize("metric, k", [("euclidean", 16), ("cosine", 3), ("sqeuclidean", 28)])
def test_the_recall_is_met(routes, recall, metric, k):
    X = embeddings()
    found = fc.approximate_neighbors(X, k, recall=recall, metric=metric, random_state=0)
    assert recall <= recall_of(found, X, metric=metric) < (1 if recall < 0.9 else 2)
    assert routes == [True]


def test_other_queries(routes):
    X, queries = np.split(embeddings(4000), [3000])
    found = fc.approximate_neighbors(X, 10, queries, random_state=0)
    assert recall_of(found, X, queries) >= 0.9
    assert routes == [True]


def with_outliers():
    X = embeddings()
    X[::300, 5] = 1e12
    return X


def with_heaps():
    X = embeddings()
    X[:900] = X[:15].repeat(60, axis=0) + X[-900:] * 1e-5
    return X


def far_apart(gap):
    return embeddings().astype("f8") + gap * (np.arange(3000) % 5)[:, None]


@pytest.mark.parametrize(
    "make, approximated",
    [
        (lambda: np.random.default_rng(0).random((2000, 67), "f4"), False),
        (lambda: embeddings(100).repeat(30, axis=0), True),
        (lambda: embeddings() * (np.arange(3000) % 3 == 0)[:, None], True),
        (lambda: np.sign(embeddings()), True),
        (lambda: embeddings().astype("f8") * 1e-100 + 1e-95, True),
        (with_outliers, True),
        (with_heaps, True),
        (lambda: far_apart(100), True),
        (lambda: far_apart(1e7), False),
    ],
    ids=[
        "noise",
        "repeats",
        "mostly-zero",
        "ties",
        "tiny",
        "outliers",
        "heaps",
        "int16",
        "blurred",
    ],
)
def test_hard_data(routes, make, approximated):
    X = make()
    assert recall_of(fc.approximate_neighbors(X, 12, random_state=0), X) >= 0.9
    assert routes == [approximated]


def test_zero_rows_under_cosine(routes):
    X = embeddings()
    X[7] = 0
    distances, rows = fc.approximate_neighbors(X, 4, metric="cosine", random_state=0)
    assert distances[7].tolist() == [0, 1, 1, 1]
    assert (rows == 7).sum() == 1
    assert routes == [True]


def test_threads_change_nothing():
    X = np.round(embeddings(6000) / 4)
    one, many = (fc.approximate_neighbors(X, 12, random_state=3, n_jobs=n) for n in (1, 5))
    assert np.array_equal(one, many)


@pytest.mark.parametrize(
    "dtype, metric", [("f2", "cosine"), ("i1", "euclidean"), ("u1", "euclidean")]
)
def test_compact_rows_give_the_answer_of_their_values(dtype, metric, tmp_path):
    X = (embeddings() * 3).clip(-127, 127) + 128 * (dtype == "u1")
    X[:, 0] *= 1e-6  # subnormal in float16
    np.save(tmp_path / "X.npy", X.astype(dtype))
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    for rows in X, X[:300]:  # the few are searched exactly
        compact, plain = (
            fc.approximate_neighbors(each, 8, metric=metric, random_state=0)
            for each in (rows, np.float32(rows))
        )
        assert np.array_equal(compact, plain)


def test_graph_clustering_on_approximate_neighbours(routes):
    X = embeddings(topics=8)
    X[-50:] = X[0]
    model = fc.GraphClustering(random_state=0).fit(X)
    exact = fc.GraphClustering(recall=1, random_state=0).fit_predict(X)
    assert adjusted_rand_score(model.labels_, exact) > 0.95
    assert np.array_equal(model.predict(X.copy()), model.labels_)
    assert routes == [True, True]


@pytest.mark.parametrize("swept", [64, 4])
@pytest.mark.parametrize("weighted", [False, True])
def test_dbscan(routes, monkeypatch, swept, weighted):
    monkeypatch.setattr(approximate, "SWEPT_PER_ROOT", swept)
    X, weights = embeddings(), 1 + np.arange(3000) % 3 if weighted else None
    # Two heaps that are within eps, though neither lists a row of the other.
    X[:60] = X[0] + 500 + np.arange(60)[:, None] // 30 + X[:60] / 1000
    exact, near = (fc.DBSCAN(22, recall=r).fit(X, sample_weight=weights) for r in (1, 0.99))
    assert routes == [True]
    assert 0.1 < (exact.labels_ < 0).mean() < 0.9
    assert near.labels_[:60].tolist() == [0] * 60
    assert np.isin(near.core_sample_indices_, exact.core_sample_indices_).all()
    assert adjusted_rand_score(exact.labels_, near.labels_) > 0.97


@pytest.mark.parametrize("metric, swept", [("euclidean", 64), ("euclidean", 8), ("cosine", 8)])
def test_hdbscan_joins_the_pieces(routes, monkeypatch, metric, swept):
    """With 64, all rows are swept, and only core distances can differ. With 8, a seventh of them."""
    monkeypatch.setattr(approximate, "SWEPT_PER_ROOT", swept)
    X = embeddings()
    X[5] = 0
    exact, near = (fc.HDBSCAN(25, 8, metric=metric, recall=r).fit(X) for r in (1, 0.95))
    assert routes and all(routes)
    assert swept == 8 or adjusted_rand_score(exact.labels_, near.labels_) > 0.95
    heights = near.linkage_matrix_[:, 2] / exact.linkage_matrix_[:, 2]
    assert heights.min() > 1 - 1e-9 and heights.mean() < 1.02 and heights.max() < 2


def test_the_others_that_take_a_recall(routes, monkeypatch):
    monkeypatch.setattr(tuning, "RECHECKED_ROWS", 50)
    X = with_outliers()
    exact, near = fc.k_distances(X), fc.k_distances(X, recall=0.8)
    assert (near >= exact).all() and np.median(near / exact) < 1.02
    assert np.array_equal(fc.find_outliers(X, 12, recall=0.9), fc.find_outliers(X, 12))
    graph = fc.KNeighborsTransformer(n_neighbors=9, recall=0.9).fit_transform(X)
    assert recall_of((graph.data.reshape(-1, 10), graph.indices.reshape(-1, 10)), X) >= 0.9
    assert routes == [True] * 3


def test_bad_input():
    X = np.ones((9, 40), np.float16)
    X[5, 3] = np.inf
    for arguments, settings, message in [
        ((X, 2), {}, "infinity.*row 5, column 3"),
        ((X[:0], 2), {}, "0 sample"),
        ((X[:4], 5), {}, "k <= n_samples"),
        ((X[:4], 2, X[:4, :30]), {}, "30 features"),
        ((X[:4], 2), {"recall": 1.5}, "recall"),
    ]:
        with pytest.raises(ValueError, match=message):
            fc.approximate_neighbors(*arguments, **settings)
