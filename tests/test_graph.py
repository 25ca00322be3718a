"""The graph engine against dense twins, and `GraphClustering`."""

import pickle
from itertools import pairwise

import numpy as np
import pytest
import scipy.sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits, make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph

import fastcluster_nb as fc
from fastcluster_nb.geometry.search.copies import first_copies
from fastcluster_nb.graph.engine import leiden, weighted
from fastcluster_nb.graph.engine.ranks import by_rank, ranked_matrix
from fastcluster_nb.inputs.validation import as_rows
from fastcluster_nb.runtime.grouping import group_by
from fastcluster_nb.runtime.threads import Team

TEAM = Team(2)
DIGITS, DIGIT_CLASSES = load_digits(return_X_y=True)


def random_graph(count, degree, seed):
    """Whole weights, so many ties; with loops, and at a low degree with nodes that stand alone."""
    random = np.random.default_rng(seed)
    upper = np.triu(
        random.integers(1, 4, (count, count)) * (random.random((count, count)) < degree / count)
    )
    return (upper + upper.T).astype(float)


def naive_modularity(A, labels, resolution=1.0):
    degrees, together = A.sum(axis=1), labels[:, None] == labels
    return ((A - resolution * np.outer(degrees, degrees) / A.sum()) * together).sum() / A.sum()


def pieces_within(A, labels):
    A = scipy.sparse.coo_array(A)
    inside = (labels[A.row] == labels[A.col]) & (A.data > 0)
    kept = scipy.sparse.coo_array((A.data[inside], (A.row[inside], A.col[inside])), A.shape)
    return connected_components(kept, directed=False)[0]


def on_graph(A, **settings):
    return fc.GraphClustering(affinity="precomputed", random_state=0, **settings).fit(A)


def test_grouping_is_a_stable_sort():
    keys = np.random.default_rng(0).integers(-1, 50, 200_000).astype(np.int32)
    starts, members = group_by(keys, 52)
    assert np.array_equal(members, keys.argsort(stable=True)[(keys < 0).sum() :])
    assert np.array_equal(np.diff(starts), np.bincount(keys[keys >= 0], minlength=52))


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("width", [3, 21])
def test_first_copies(form, width):
    random = np.random.default_rng(0)
    X = random.integers(-1, 2, (300, width))[random.integers(300, size=2000)].astype(float)
    _, first, inverse = np.unique(X, axis=0, return_index=True, return_inverse=True)
    assert np.array_equal(first_copies(as_rows(form(X)), TEAM), first[inverse])
    colliding = np.array([[1e30, 1], [1e30, 2], [1e30, 1]])
    assert first_copies(as_rows(form(colliding)), TEAM).tolist() == [0, 1, 0]


def test_graphs_from_lists_and_their_contraction():
    random = np.random.default_rng(0)
    lists = random.integers(1500, size=(1500, 30)).astype(np.int32)
    weights, A = by_rank(np.arange(1, 31)), np.zeros((1500, 1500))
    np.add.at(A, (np.arange(1500)[:, None], lists), weights)
    A = (A + A.T) * (1 - np.eye(1500))
    graph = weighted.from_neighbours(lists, weights, TEAM)
    np.testing.assert_allclose(graph.matrix().toarray(), A, rtol=1e-6)
    labels = (random.permutation(1500) % 40).astype(np.int32)
    coarse, members = weighted.contract(graph, labels, TEAM), np.eye(40)[labels]
    B = members.T @ A @ members
    np.testing.assert_allclose(coarse.matrix().toarray(), B * (1 - np.eye(40)), rtol=1e-6)
    np.testing.assert_allclose(coarse.volumes, B.sum(axis=1), rtol=1e-6)
    assert leiden.modularity(coarse, 2) == pytest.approx(naive_modularity(A, labels, 2), rel=1e-5)


def test_equal_distances_share_a_rank():
    distances = scipy.sparse.csr_array(([0, 2, 0, 2, 5], [0, 1, 2, 3, 4], [0, 5]), (1, 5))
    expected = [0, by_rank(2.0), 1, by_rank(2.0), 0]
    np.testing.assert_allclose(ranked_matrix(distances, 3, without_own=True).toarray(), [expected])


@pytest.mark.parametrize("resolution", [0.3, 1, 5])
@pytest.mark.parametrize("degree", [1.5, 8])
def test_communities_are_connected_and_no_two_gain_by_merging(resolution, degree):
    A = random_graph(300, degree, 1)
    model = on_graph(scipy.sparse.csr_array(A), resolution=resolution)
    assert pieces_within(A, model.labels_) == model.n_clusters_
    assert model.modularity_ == pytest.approx(naive_modularity(A, model.labels_, resolution), 1e-5)
    members = np.eye(model.n_clusters_)[model.labels_]
    B = members.T @ A @ members
    assert np.triu(B - resolution * np.outer(B.sum(0), B.sum(0)) / B.sum(), 1).max() < 1e-4


def test_the_best_partition_of_a_small_graph_is_found():
    partitions = [[0]]
    for _ in range(7):
        partitions = [[*labels, new] for labels in partitions for new in range(max(labels) + 2)]
    for seed in range(4):
        A = random_graph(8, 3, seed)
        best = max(naive_modularity(A, np.array(labels)) for labels in partitions)
        assert on_graph(A, resolution=1).modularity_ == pytest.approx(best, abs=1e-6)


def test_the_default_has_no_resolution_limit():
    """In a long ring of cliques, resolution 1 joins neighbours."""
    A = np.kron(np.eye(150), 1 - np.eye(8))
    ends = np.arange(0, 1200, 8)
    A[ends, ends - 1] = A[ends - 1, ends] = 1
    assert on_graph(A, resolution=1).n_clusters_ < 100
    assert adjusted_rand_score(on_graph(A).labels_, np.arange(1200) // 8) == 1


@pytest.mark.parametrize("wanted", [1, 2, 7, 60, 299, 300])
@pytest.mark.parametrize("degree", [0, 1.5, 10])
def test_exactly_n_clusters(wanted, degree):
    A = random_graph(300, degree, 2)
    labels = on_graph(scipy.sparse.csr_array(A), n_clusters=wanted).labels_
    assert np.array_equal(np.unique(labels), np.arange(wanted))
    assert pieces_within(A, labels) == max(wanted, connected_components(A)[0])


@pytest.mark.parametrize("metric", ["euclidean", "precomputed"])
def test_spare_pieces_join_those_near_them(metric):
    centres = [[0, 0], [0, 30], [0, 60], [1000, 0], [1000, 30], [1000, 60]]
    X, y = make_blobs(360, centers=centres, random_state=0)
    model = fc.GraphClustering(2, metric=metric, random_state=0)
    assert (
        adjusted_rand_score(
            model.fit_predict(cdist(X, X) if metric == "precomputed" else X), y // 3
        )
        == 1
    )


def test_digits():
    model = fc.GraphClustering(random_state=0).fit(DIGITS[::2])
    assert adjusted_rand_score(model.labels_, DIGIT_CLASSES[::2]) > 0.8
    assert (np.diff(np.bincount(model.labels_)) <= 0).all()
    assert np.array_equal(model.predict(DIGITS[::2]), model.labels_)
    assert np.array_equal(model.predict(DIGITS[::2], level=-1), model.levels_[-1])
    new, strengths = model.predict(DIGITS[1::2], return_strength=True)
    assert adjusted_rand_score(new, DIGIT_CLASSES[1::2]) > 0.8
    nearest = fc.nearest_neighbors(DIGITS[::2], 20, DIGITS[1::2])[1]
    weights = by_rank(np.arange(1, 21))
    votes = weights @ np.eye(model.n_clusters_)[model.labels_[nearest]] / weights.sum()
    assert np.array_equal(new, votes.argmax(axis=1))
    np.testing.assert_allclose(strengths, votes.max(axis=1))
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict(DIGITS[1::2]), new)
    for label, rows in enumerate(model.typical_rows(3)):
        assert model.labels_[rows].tolist() == [label] * 3
        assert (
            model.probabilities_[rows].mean() >= model.probabilities_[model.labels_ == label].mean()
        )


def test_resolution_and_levels():
    models = [fc.GraphClustering(resolution=r, random_state=0).fit(DIGITS) for r in (0.1, 2, 20)]
    assert models[0].n_clusters_ < models[1].n_clusters_ < models[2].n_clusters_
    levels = models[2].levels_
    assert len(levels) > 2
    for fine, coarse in pairwise(levels):
        assert 0 < coarse.max() < fine.max()
        assert len(set(zip(fine, coarse, strict=True))) == fine.max() + 1


def test_strength_is_the_share_of_weight_inside():
    A = random_graph(200, 8, 3) * (1 - np.eye(200))
    model = on_graph(A)
    inside = (A * (model.labels_[:, None] == model.labels_)).sum(axis=1)
    np.testing.assert_allclose(model.probabilities_ * A.sum(axis=1), inside, rtol=1e-6)
    assert model.predict(np.zeros((1, 200))).tolist() == [-1]


def test_every_form_of_input_gives_one_answer():
    X = make_blobs(400, 5, centers=6, cluster_std=3, random_state=0)[0]
    labels = fc.GraphClustering(random_state=0, n_jobs=1).fit_predict(X)
    for metric, data in [
        ("euclidean", scipy.sparse.csr_array(X)),
        ("precomputed", cdist(X, X)),
        ("precomputed", kneighbors_graph(X, 25, mode="distance")),
    ]:
        model = fc.GraphClustering(metric=metric, random_state=0).fit(data)
        assert adjusted_rand_score(model.labels_, labels) > 0.97
        assert (model.predict(data) == model.labels_).mean() > 0.95


def test_repeats_count_once_and_threads_change_nothing():
    once = fc.GraphClustering(random_state=0, n_jobs=1).fit(DIGITS)
    often = fc.GraphClustering(random_state=0, n_jobs=3).fit(DIGITS.repeat(25, axis=0))
    assert np.array_equal(often.labels_, once.labels_.repeat(25))
    assert np.array_equal(often.probabilities_, once.probabilities_.repeat(25))
    assert fc.GraphClustering().fit_predict(np.ones((40, 3))).tolist() == [0] * 40


@pytest.mark.parametrize(
    "settings, X, message",
    [
        ({"n_clusters": 2, "resolution": 1}, np.eye(5), "not both"),
        ({"n_clusters": 3}, np.eye(2).repeat(5, axis=0), "2 are distinct"),
        ({"affinity": "precomputed"}, np.ones((4, 3)), "must be square"),
        ({"affinity": "precomputed"}, -np.ones((4, 4)), "Negative values"),
        ({"recall": 0}, np.eye(5), "recall"),
        ({}, np.full((4, 3), np.nan), "NaN"),
    ],
)
def test_bad_input(settings, X, message):
    with pytest.raises(ValueError, match=message):
        fc.GraphClustering(**settings).fit(X)
