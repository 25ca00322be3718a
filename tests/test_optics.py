"""`OPTICS`, against the textbook's walk and scikit-learn's extraction."""

import numpy as np
import pytest
import scipy.sparse
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph

import fastcluster_nb as fc
from fastcluster_nb.density import optics
from fastcluster_nb.density.engine.optics import in_sweep, in_tree, plan
from fastcluster_nb.geometry.search import plan as search_plan

from .samples import KINDS, sample

pytestmark = pytest.mark.filterwarnings("ignore:All reachability values are inf")


def naive_optics(distances, min_samples, max_eps=np.inf):
    distances, count = np.where(distances <= max_eps, distances, np.inf), len(distances)
    cores = np.sort(distances)[:, min_samples - 1]
    reach, predecessors = np.full(count, np.inf), np.full(count, -1)
    waiting, order = np.ones(count, bool), []
    while waiting.any():
        row = np.flatnonzero(waiting)[reach[waiting].argmin()]
        order.append(row)
        waiting[row] = False
        offers = np.maximum(distances[row], cores[row])
        better = waiting & (offers < reach)
        reach[better], predecessors[better] = offers[better], row
    return order, cores, reach, predecessors


def assert_walk(model, expected):
    order, cores, reach, predecessors = expected
    assert_array_equal(model.ordering_, order)
    assert_array_equal(model.predecessor_, predecessors)
    assert_allclose(model.core_distances_, cores, 1e-10, 1e-12)
    assert_allclose(model.reachability_, reach, 1e-10, 1e-12)


@pytest.fixture(params=["tree", "lists", "sweeps"])
def route(request, monkeypatch):
    if request.param == "tree":
        monkeypatch.setattr(search_plan, "TREE_WIDTH", 30)
        monkeypatch.setattr(in_tree, "LONGEST_PIECE_NS", 1000)
    else:
        monkeypatch.setattr(plan, "_by_tree", lambda *args: None)
        monkeypatch.setattr(in_sweep, "LONGEST_PIECE_NS", 100_000)
    if request.param == "sweeps":
        monkeypatch.setattr(plan, "MOST_NEIGHBOURS", 0)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("count", "width", "min_samples"), [(33, 1, 2), (500, 2, 5), (400, 3, 70)])
def test_the_walk_is_the_textbooks(kind, count, width, min_samples, route):
    X = sample(kind, count, width)
    squares = cdist(X, X, "sqeuclidean")
    for max_eps in np.inf, np.sort(squares)[count // 2, min_samples]:
        model = fc.OPTICS(min_samples=min_samples, max_eps=max_eps, metric="sqeuclidean").fit(X)
        assert_walk(model, naive_optics(squares, min_samples, max_eps))


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "chebyshev"])
@pytest.mark.parametrize(("values", "width"), [(4, 2), (40, 2), (6, 4), (2, 30)])
def test_ties_go_to_the_first_row_and_the_earliest_step(metric, values, width, route):
    X = np.random.default_rng(0).integers(values, size=(600, width))
    for min_samples, max_eps in (4, np.inf), (2, 3), (9, 0):
        model = fc.OPTICS(min_samples=min_samples, max_eps=max_eps, metric=metric).fit(X)
        assert_walk(model, naive_optics(cdist(X, X, metric), min_samples, max_eps))


@pytest.mark.parametrize("width", [3, 80])
@pytest.mark.parametrize(
    "metric", ["euclidean", "cosine", "correlation", "canberra", "mahalanobis"]
)
def test_metrics(metric, width):
    X = sample("blobs", 300, width)
    model = fc.OPTICS(metric=metric, n_jobs=2).fit(X)
    options = {"VI": np.linalg.inv(np.cov(X.T))} if metric == "mahalanobis" else {}
    distances = cdist(X, X, metric, **options) * (1 - np.eye(300))
    assert_walk(model, naive_optics(distances, 5))


def test_sparse_rows_and_zero_rows():
    X = scipy.sparse.random_array((200, 3000), density=0.01, rng=0, format="csr")
    X.data = np.ceil(4 * X.data)
    distances = cdist(X.toarray(), X.toarray(), "cityblock")
    assert_walk(fc.OPTICS(metric="cityblock").fit(X), naive_optics(distances, 5))
    X = sample("blobs", 200, 3) * (np.arange(200) % 50 > 0)[:, None]
    distances = np.nan_to_num(cdist(X, X, "cosine"), nan=1) * (1 - np.eye(200))
    assert_walk(fc.OPTICS(metric="cosine").fit(X), naive_optics(distances, 5))


def test_precomputed_distances_need_not_be_symmetric():
    distances = np.random.default_rng(0).integers(1, 500, (300, 300)) * (1 - np.eye(300))
    assert_walk(fc.OPTICS(metric="precomputed").fit(distances), naive_optics(distances, 5))


@pytest.mark.parametrize(("min_samples", "max_eps"), [(4, np.inf), (7, 0.3), (8, np.inf)])
def test_a_sparse_graph_offers_only_what_it_stores(min_samples, max_eps):
    graph = kneighbors_graph(sample("blobs", 300, 2), 6, mode="distance")
    distances = np.where(graph.toarray() + np.eye(300) > 0, graph.toarray(), np.inf)
    model = fc.OPTICS(min_samples=min_samples, max_eps=max_eps, metric="precomputed").fit(graph)
    assert_walk(model, naive_optics(distances, min_samples, max_eps))


def test_the_whole_result_is_scikit_learns():
    X = np.rint(sample("blobs", 300, 2) * 10)
    ours, theirs = (home.OPTICS(min_samples=0.02).fit(X) for home in (fc, sklearn.cluster))
    assert_walk(
        ours, (theirs.ordering_, theirs.core_distances_, theirs.reachability_, theirs.predecessor_)
    )
    assert_array_equal(ours.labels_, theirs.labels_, strict=True)
    assert_array_equal(ours.cluster_hierarchy_, theirs.cluster_hierarchy_, strict=True)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("correction", [True, False])
def test_valleys_are_scikit_learns(kind, correction):
    X = sample(kind, 400, 2)
    for max_eps in np.inf, np.median(fc.k_distances(X, 8)):
        model = fc.OPTICS(min_samples=3, max_eps=max_eps).fit(X)
        walk = {
            name: getattr(model, f"{name}_") for name in ("reachability", "predecessor", "ordering")
        }
        for xi, pause, size in (0.05, 3, None), (0, 2, 2), (0.01, 9, 0.05), (0.4, 2, 4):
            options = {"xi": xi, "min_samples": pause, "min_cluster_size": size, **walk}
            (labels, valleys), expected = (
                home.cluster_optics_xi(predecessor_correction=correction, **options)
                for home in (fc, sklearn.cluster)
            )
            assert_array_equal(labels, expected[0])
            assert_array_equal(valleys, expected[1].reshape(-1, 2))


def test_more_valleys_than_rows():
    steps = np.arange(60)
    heights = 2.0 - steps % 2  # with xi=0, every fall opens a valley for every later rise
    walk = {"reachability": heights, "ordering": steps, "predecessor": steps - 1, "xi": 0}
    ours, theirs = (h.cluster_optics_xi(min_samples=2, **walk)[1] for h in (fc, sklearn.cluster))
    assert len(ours) > 60
    assert_array_equal(ours, theirs)


def test_a_level_gives_dbscans_core_rows():
    X = sample("blobs", 600, 2)
    eps = float(np.median(fc.k_distances(X, 6))) * 1.001
    model, expected = fc.OPTICS().fit(X), fc.DBSCAN(eps).fit(X)
    labels, core = (
        model.set_params(cluster_method="dbscan", eps=eps).fit_predict(X),
        expected.core_sample_indices_,
    )
    assert adjusted_rand_score(labels[core], expected.labels_[core]) == 1
    assert not hasattr(model, "cluster_hierarchy_")
    assert not model.set_params(eps=None).fit_predict(X).any()


def test_the_unit_changes_nothing():
    X = sample("blobs", 300, 2)
    usual, tiny = (fc.OPTICS().fit(X * scale) for scale in (1, 2.0**-70))
    assert_array_equal(tiny.reachability_, usual.reachability_ * 2.0**-70)
    assert_array_equal(tiny.labels_, usual.labels_)


def test_memory_keeps_the_ordering(tmp_path, monkeypatch):
    X, model = sample("blobs", 100, 2), fc.OPTICS(memory=str(tmp_path))
    ordering = model.fit(X).ordering_
    monkeypatch.delattr(optics, "order_rows")
    assert_array_equal(model.set_params(xi=0.2, n_jobs=1).fit(X).ordering_, ordering)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_samples": 7}, "min_samples must be no greater"),
        ({"min_cluster_size": 7}, "min_cluster_size must be no greater"),
        ({"cluster_method": "dbscan", "eps": 2, "max_eps": 1}, "Specify an epsilon smaller"),
        ({"metric": "precomputed"}, "must be square"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        fc.OPTICS(**options).fit(np.eye(6, 2))


@pytest.mark.parametrize(
    ("ordering", "message"),
    [([0, 1], "one length"), ([0, 1, 3], "from 0 to 2"), ([0, 1, 1], "every row once")],
)
def test_a_broken_ordering_is_refused(ordering, message):
    walk = {
        "reachability": np.ones(3),
        "predecessor": np.arange(-1, 2),
        "ordering": np.array(ordering),
    }
    with pytest.raises(ValueError, match=message):
        fc.cluster_optics_xi(min_samples=2, **walk)


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("count", [300, 30_000])
def test_the_picture_keeps_every_wall(count, log):
    ax = pytest.importorskip("matplotlib.figure").Figure().add_subplot()
    X = np.arange(count)[:, None] + 2.0 * (np.arange(count)[:, None] // (count // 3))
    fc.plot.reachability(
        fc.OPTICS(min_samples=2, cluster_method="dbscan", eps=2).fit(X), log=log, ax=ax
    )
    corners = np.vstack([path.vertices for path in ax.collections[0].get_paths()])
    walls = np.unique(np.round(corners[corners[:, 1] == 3, 0] / count, 2))
    assert_allclose(walls[[0, -1]], [0.33, 0.67], atol=0.011)
    assert [text.get_text() for text in ax.texts] == ["0", "1", "2"]
    assert ax.lines[0].get_ydata()[0] == 2
    with pytest.raises(TypeError, match="ordering_"):
        fc.plot.reachability(fc.DBSCAN().fit(X), ax=ax)
