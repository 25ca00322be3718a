"""`AgglomerativeClustering` and `HDBSCAN`, against scikit-learn's."""

import numpy as np
import pytest
import scipy.sparse
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, squareform
from sklearn.feature_extraction.image import grid_to_graph
from sklearn.metrics import adjusted_rand_score, pairwise_distances
from sklearn.neighbors import kneighbors_graph

import fastcluster_nb as fc
from fastcluster_nb.hierarchy.merge import pieces
from fastcluster_nb.inputs.metrics import Metric
from fastcluster_nb.runtime.threads import ALONE

from . import naive
from .samples import KINDS, sample
from .test_hard_inputs import METHODS, assert_same_partition

SHARED = ["ward", "complete", "average", "single"]


def assert_same_agglomeration(X, **params):
    ours, theirs = (
        library.AgglomerativeClustering(compute_distances=True, **params).fit(X)
        for library in (fc, sklearn.cluster)
    )
    assert_array_equal(ours.labels_, theirs.labels_)
    shown = len(ours.children_)
    assert shown == len(theirs.children_) or params["linkage"] == "single"
    sides = np.sort if "connectivity" in params else np.asarray
    assert_array_equal(ours.children_, sides(theirs.children_[:shown]))
    assert_allclose(ours.distances_, theirs.distances_[:shown], rtol=1e-7)
    for name in "n_clusters_", "n_leaves_", "n_connected_components_":
        assert getattr(ours, name) == getattr(theirs, name)
    assert hierarchy.is_valid_linkage(ours.linkage_matrix_)


@pytest.mark.parametrize("linkage", SHARED)
@pytest.mark.parametrize(
    "cut", [{"n_clusters": 9}, {"n_clusters": 1}, {"n_clusters": None, "distance_threshold": 1.5}]
)
def test_agglomerative(linkage, cut):
    assert_same_agglomeration(sample("blobs", 300, 3), linkage=linkage, **cut)


def test_precomputed_callable_and_cached(tmp_path):
    X = sample("blobs", 100, 3)
    assert_same_agglomeration(pairwise_distances(X), linkage="average", metric="precomputed")
    assert_same_agglomeration(X, linkage="complete", metric=pairwise_distances)
    for _ in range(2):
        assert_same_agglomeration(X, linkage="ward", memory=str(tmp_path))


@pytest.mark.filterwarnings("ignore:the number of connected components")
@pytest.mark.parametrize(
    "linkage, metric",
    [
        ("ward", "euclidean"),
        ("complete", "cosine"),
        ("average", "manhattan"),
        ("single", "euclidean"),
    ],
)
@pytest.mark.parametrize("neighbours, whole", [(2, True), (60, True), (5, False)])
def test_connectivity(linkage, metric, neighbours, whole):
    X = sample("blobs", 200, 3)
    graph = kneighbors_graph(X, neighbours)
    assert_same_agglomeration(
        X, n_clusters=6, linkage=linkage, metric=metric, connectivity=graph, compute_full_tree=whole
    )


@pytest.mark.parametrize("linkage", METHODS)
@pytest.mark.parametrize("kind", ["blobs", "lattice", "flat regions"])
@pytest.mark.parametrize("hubs", [0, 2])
def test_each_merge_is_along_a_least_edge(linkage, kind, hubs):
    X, graph = sample(kind, 196, 1), grid_to_graph(14, 14).tolil()
    if kind == "flat regions":
        X = np.where(np.arange(196)[:, None] % 5, np.arange(196)[:, None] // 70, X)
    graph[:hubs] = 1
    model = fc.AgglomerativeClustering(linkage=linkage, connectivity=graph).fit(X)
    naive.replay_along_graph(X, graph, model.linkage_matrix_, linkage)


@pytest.mark.parametrize("linkage", METHODS)
def test_a_complete_graph_constrains_nothing(linkage):
    X = sample("blobs", 60, 3)
    model = fc.AgglomerativeClustering(linkage=linkage, connectivity=np.ones((60, 60))).fit(X)
    assert_allclose(model.linkage_matrix_, hierarchy.linkage(X, linkage))


@pytest.mark.filterwarnings("ignore:the number of connected components")
@pytest.mark.parametrize("kind", ["blobs", "lattice", "far", "outliers"])
@pytest.mark.parametrize("width, metric", [(2, "euclidean"), (3, "chebyshev"), (20, "canberra")])
def test_every_two_pieces_get_their_shortest_link(kind, width, metric):
    X = sample(kind, 300, width)
    parts = np.unique(
        np.random.default_rng(0).geometric(0.3, 300) + 9 * (X[:, 0] > np.median(X[:, 0])),
        return_inverse=True,
    )[1]
    edges, count = pieces.graph_edges(
        parts == parts[:, None], Metric(metric).embed(X, ALONE), ALONE
    )
    links, D = edges[parts[edges[:, 0]] != parts[edges[:, 1]]], cdist(X, X, metric)
    assert count == parts.max() + 1 and len(links) == count * (count - 1) // 2
    assert len({frozenset(pair) for pair in parts[links]}) == len(links)
    shortest = [D[np.ix_(parts == one, parts == other)].min() for one, other in parts[links]]
    assert_allclose(D[links[:, 0], links[:, 1]], shortest, rtol=1e-12)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "precomputed"])
def test_many_pieces_are_joined_by_a_spanning_tree(metric):
    X = sample("blobs", 600, 3)
    X = pairwise_distances(X) if metric == "precomputed" else X
    params = {"linkage": "single", "metric": metric, "connectivity": scipy.sparse.eye_array(600)}
    with pytest.warns(UserWarning, match="connected components.* is 600"):
        model = fc.AgglomerativeClustering(**params).fit(X)
    assert_allclose(model.linkage_matrix_, fc.linkage(X, "single", metric))


@pytest.mark.parametrize("linkage", ["single", "complete", "average", "weighted"])
def test_infinite_distances_along_a_graph(linkage):
    def gap(a, b):
        return abs(a - b)[0] if abs(a - b)[0] < 5 else np.inf

    model = fc.AgglomerativeClustering(3, linkage=linkage, metric=gap, connectivity=np.ones((6, 6)))
    assert_same_partition(
        model.fit_predict([[0.0], [1], [10], [11], [20], [22]]), np.arange(6) // 2
    )
    assert model.linkage_matrix_[:, 2].tolist() == [1, 1, 2, np.inf, np.inf]


@pytest.mark.filterwarnings("ignore:the number of connected components")
@pytest.mark.parametrize("linkage", ["single", "complete", "average", "weighted"])
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_zero_rows_under_cosine_along_a_graph(linkage, form):
    X = np.c_[np.abs(sample("blobs", 40, 3)), np.zeros((40, 900))]
    X[::9] = 0
    params = {"linkage": linkage, "connectivity": scipy.sparse.eye_array(40, k=9)}
    found, expected = (
        fc.AgglomerativeClustering(metric=metric, **params).fit(given).linkage_matrix_[:, 2]
        for given, metric in [
            (form(X), "cosine"),
            (pairwise_distances(X, metric="cosine"), "precomputed"),
        ]
    )
    assert_allclose(found[:20], expected[:20], atol=1e-12)
    assert np.isclose(found, 1).sum() >= 4 and found.max() <= 1


def test_a_disconnected_graph_is_completed_with_a_warning():
    with pytest.warns(UserWarning, match="connected components.* is 3"):
        fc.AgglomerativeClustering(connectivity=np.eye(3)).fit(np.eye(3))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "width, metric", [(2, "euclidean"), (70, "euclidean"), (5, "manhattan"), (3, "canberra")]
)
@pytest.mark.parametrize("min_samples, alpha", [(1, 1), (4, 1), (20, 1), (8, 1.3)])
@pytest.mark.parametrize("in_matrix", [0, 1000])
def test_tree_of_mutual_reachability(
    kind, width, metric, min_samples, alpha, in_matrix, monkeypatch
):
    monkeypatch.setattr(
        "fastcluster_nb.hierarchy.spanning.plan._rows_for_matrix", lambda *args: in_matrix
    )
    X = sample(kind, 260, width)
    D = (
        np.sqrt(naive.squared_distances(X, X))
        if metric == "euclidean"
        else pairwise_distances(X, metric=metric)
    )
    cores = np.sort(D)[:, min_samples - 1]
    reach = squareform(np.maximum(D / alpha, np.maximum.outer(cores, cores)), checks=False)
    found = fc.HDBSCAN(min_samples=min_samples, alpha=alpha, metric=metric).fit(X)._tree
    assert_allclose(
        hierarchy.cophenet(found), hierarchy.cophenet(hierarchy.linkage(reach)), rtol=1e-10
    )


@pytest.mark.parametrize("size", [4, 25])
@pytest.mark.parametrize("method", ["eom", "leaf"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "precomputed"])
@pytest.mark.parametrize(
    "extra",
    [{}, {"allow_single_cluster": True}, {"max_cluster_size": 60}, {"store_centers": "both"}],
)
def test_hdbscan_without_ties(size, method, metric, extra):
    """With two samples an edge weighs its own length, so no order of ties can part the results."""
    X = sample("blobs", 500, 3)
    if metric == "precomputed":
        X, extra = pairwise_distances(X), {**extra, "store_centers": None}
    params = {
        "min_samples": 2,
        "cluster_selection_method": method,
        "metric": metric,
        "copy": True,
        **extra,
    }
    ours, theirs = (library.HDBSCAN(size, **params).fit(X) for library in (fc, sklearn.cluster))
    assert_same_partition(ours.labels_, theirs.labels_)
    assert_allclose(ours.probabilities_, theirs.probabilities_, rtol=1e-7)
    cut = np.median(ours._tree[:, 2]) * 1.0001
    assert_same_partition(ours.dbscan_clustering(cut), theirs.dbscan_clustering(cut))
    if extra.get("store_centers"):
        assert_allclose(np.sort(ours.centroids_, axis=0), np.sort(theirs.centroids_, axis=0))
        assert_array_equal(np.sort(ours.medoids_, axis=0), np.sort(theirs.medoids_, axis=0))


@pytest.mark.parametrize("width", [2, 12])
def test_hdbscan_defaults(width):
    X = sample("blobs", 2000, width)
    ours, theirs = (
        library.HDBSCAN(30, copy=True).fit_predict(X) for library in (fc, sklearn.cluster)
    )
    assert adjusted_rand_score(ours, theirs) > 0.99


@pytest.mark.parametrize(
    "epsilon, single, clusters", [(0, False, 4), (5, False, 2), (500, False, 2), (500, True, 1)]
)
def test_epsilon_keeps_near_clusters_together(epsilon, single, clusters):
    X = (np.array([0, 4, 100, 104])[:, None] + np.linspace(0, 1, 10) ** 1.1).reshape(-1, 1)
    model = fc.HDBSCAN(8, 2, epsilon, allow_single_cluster=single)
    assert_same_partition(model.fit_predict(X), np.arange(40) * clusters // 40)
    assert model.labels_.min() == 0


def test_sparse_distances():
    X = np.random.default_rng(0).random((300, 2))
    graph = kneighbors_graph(X, 30, mode="distance")
    graph = graph.maximum(graph.T)
    ours, theirs = (
        library.HDBSCAN(10, 1, metric="precomputed", copy=True).fit(graph)
        for library in (fc, sklearn.cluster)
    )
    assert_same_partition(ours.labels_, theirs.labels_)
    with pytest.raises(ValueError, match="2 connected components"):
        fc.HDBSCAN(metric="precomputed").fit(scipy.sparse.block_diag([graph, graph], format="csr"))


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_rows_with_nan_or_infinity_are_set_aside(form):
    X = sample("blobs", 200, 2)
    model = fc.HDBSCAN(10, store_centers="both").fit(form(np.vstack([[np.inf, 0], [1, np.nan], X])))
    assert list(model.labels_) == [-2, -3, *fc.HDBSCAN(10).fit_predict(X)]
    assert_array_equal(model.probabilities_[:2], [0, np.nan])
    assert list(model.dbscan_clustering(1e9)) == [-2, -3] + [0] * 200


@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_a_far_first_row_blurs_no_other_merge(offset):
    X = np.vstack([[1e18, 1e18], offset + sample("blobs", 40, 2)])
    model = fc.AgglomerativeClustering(connectivity=np.ones((41, 41))).fit(X)
    assert_allclose(model.linkage_matrix_, hierarchy.linkage(X, "ward"), rtol=1e-10)


@pytest.mark.parametrize("threshold, clusters", [(0.95, 3), (1.0, 3), (1.05, 1)])
def test_no_merge_reaches_the_threshold_where_heights_fall(threshold, clusters):
    model = fc.AgglomerativeClustering(None, linkage="centroid", distance_threshold=threshold)
    assert (
        len(set(model.fit_predict([[0, 0], [1, 0], [0.5, 0.9]]))) == model.n_clusters_ == clusters
    )


def test_a_refused_refit_leaves_hdbscan_as_it_was():
    X = sample("blobs", 200, 2)
    model = fc.HDBSCAN().fit(X)
    before = model.labels_.copy(), model.dbscan_clustering(0.5)
    with pytest.raises(ValueError, match="min_samples"):
        model.fit(X[:3])
    assert_array_equal((model.labels_, model.dbscan_clustering(0.5)), before)


@pytest.mark.parametrize("metric", ["pyfunc", "sokalmichener"])
@pytest.mark.parametrize(
    "algorithm, cause", [("kd_tree", "not a valid metric"), ("auto", "Unknown")]
)
def test_metrics_that_only_trees_know_are_refused(metric, algorithm, cause):
    with pytest.raises(ValueError, match=cause):
        fc.HDBSCAN(metric=metric, algorithm=algorithm).fit(sample("blobs", 20, 2))


@pytest.mark.parametrize("linkage", SHARED)
@pytest.mark.parametrize("pooling_func", [np.mean, np.median])
@pytest.mark.parametrize("connectivity", [None, scipy.sparse.eye_array(90, k=1).tocsr()])
def test_feature_agglomeration(linkage, pooling_func, connectivity):
    X = sample("blobs", 90, 30).T
    params = {"linkage": linkage, "pooling_func": pooling_func, "connectivity": connectivity}
    ours, theirs = (lib.FeatureAgglomeration(7, **params).fit(X) for lib in (fc, sklearn.cluster))
    assert_same_partition(ours.labels_, theirs.labels_)
    restored = (model.inverse_transform(model.transform(X[:9])) for model in (ours, theirs))
    assert_array_equal(*restored)
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())
    assert not hasattr(ours, "fit_predict")
