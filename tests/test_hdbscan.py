"""HDBSCAN's clusters, against the published definition."""

import pickle

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist
from sklearn.exceptions import NotFittedError

import fastcluster_nb as fc

from . import naive
from .samples import sample
from .stored import FOLDER


def assert_same_clusters(found, expected):
    """The same noise, and the same clusters up to their numbers."""
    assert_array_equal(found < 0, expected < 0)
    assert len(set(zip(found, expected, strict=True))) == len(set(found)) == len(set(expected))


def tied(kind, seed=0, count=160):
    X = sample("blobs", count, 2, seed)
    ratings = np.random.default_rng(seed).integers(1, 6, (count, 3)).astype(float)
    repeats = X[np.random.default_rng(seed).integers(count // 3, size=count)]
    return {"continuous": X, "counts": np.round(2 * X), "ratings": ratings, "repeats": repeats}[
        kind
    ]


RULES = [
    {},
    {"leaves": True},
    {"single": True},
    {"leaves": True, "single": True},
    {"epsilon": 2},
    {"epsilon": 1, "leaves": True},
    {"epsilon": 9, "single": True},
    {"max_size": 25},
    {"max_size": 40, "single": True, "epsilon": 1},
]


def model_of(size, samples, leaves=False, single=False, epsilon=0, max_size=None, **others):
    method = "leaf" if leaves else "eom"
    return fc.HDBSCAN(
        size, samples, epsilon, max_size, cluster_selection_method=method,
        allow_single_cluster=single, **others,
    )  # fmt: skip


def assert_follows_the_definition(model, D, size, samples, rule):
    labels, strengths = naive.hdbscan(D, size, samples, **rule)
    assert_same_clusters(model.labels_, labels)
    assert_allclose(model.probabilities_, strengths)


@pytest.mark.parametrize("kind", ["continuous", "counts", "ratings", "repeats"])
@pytest.mark.parametrize("seed, rule", list(enumerate(RULES)))
@pytest.mark.parametrize("size, samples", [(2, 1), (5, 5), (12, 3), (60, 8)])
def test_edges_of_equal_length_go_together(kind, seed, rule, size, samples):
    X = tied(kind, seed, 100)
    model = model_of(size, samples, **rule).fit(X)
    assert_follows_the_definition(model, cdist(X, X), size, samples, rule)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("pieces", [[40, 40, 17, 3], [96, 3, 1], [1] * 100])
def test_infinite_distances(rule, pieces):
    X, piece = tied("counts", 1, 100), np.repeat(range(len(pieces)), pieces)
    D = np.where(piece[:, None] == piece, cdist(X, X), np.inf)
    model = model_of(5, 3, metric="precomputed", **rule).fit(D)
    assert_follows_the_definition(model, D, 5, 3, rule)


@pytest.mark.parametrize("single, expected", [(False, -1), (True, 0)])
@pytest.mark.parametrize("leaves", [False, True])
def test_rows_that_are_all_equal(single, expected, leaves):
    model = model_of(5, 5, leaves, single).fit(np.ones((50, 2)))
    assert_array_equal(model.labels_, expected)
    assert_array_equal(model.probabilities_, float(single))


def test_too_few_rows_are_not_a_single_cluster():
    assert_array_equal(model_of(9, 2, single=True).fit_predict(np.ones((8, 2))), -1)


@pytest.mark.parametrize("kind", ["continuous", "counts", "ratings"])
def test_neither_the_order_of_rows_nor_the_search_matters(kind):
    X, order = tied(kind, count=1500), np.random.default_rng(0).permutation(1500)
    model = fc.HDBSCAN(15).fit(X)
    for other in (
        fc.HDBSCAN(15).fit(X[order]),
        fc.HDBSCAN(15, metric="precomputed").fit(cdist(X[order], X[order])),
    ):
        assert_same_clusters(other.labels_, model.labels_[order])
        assert_allclose(other.probabilities_, model.probabilities_[order])
        assert_same_clusters(other.dbscan_clustering(1), model.dbscan_clustering(1)[order])


def test_ties_that_scaling_has_blurred_make_no_clusters():
    X = np.indices((30, 30)).reshape(2, -1).T * 0.1
    assert_array_equal(fc.HDBSCAN(5).fit_predict(X), -1)


@pytest.mark.parametrize("epsilon, clusters", [(49, 3), (np.nextafter(49, 50), 2)])
def test_a_split_at_exactly_epsilon_is_made(epsilon, clusters):
    X = np.array([[0], [1], [2], [51], [52], [53], [500], [501], [502]])
    assert fc.HDBSCAN(3, 1, epsilon).fit_predict(X).max() + 1 == clusters


@pytest.mark.parametrize("cut", [0, 1, 1.2, 2, np.inf])
def test_a_cut_undoes_all_merges_of_its_height(cut):
    X = tied("counts")
    labels, core = naive.dbscan(cdist(X, X) < cut, 4)
    labels[~core] = -1
    labels[np.bincount(labels + 1)[labels + 1] < 3] = -1
    assert_same_clusters(fc.HDBSCAN(4).fit(X).dbscan_clustering(cut, 3), labels)


def stored(D, limit):
    near = np.nonzero(limit >= D)
    return scipy.sparse.csr_array((D[near], near), D.shape)


@pytest.mark.parametrize("limit", [0.4, 1.0])
@pytest.mark.parametrize("missing", [1.0, 7, np.inf])
def test_max_distance_stands_for_missing_distances(limit, missing):
    D = cdist(*[tied("continuous")] * 2)
    model = fc.HDBSCAN(6, 3, metric="precomputed", metric_params={"max_distance": missing})
    model.fit(stored(D, limit))
    assert_follows_the_definition(model, np.where(limit >= D, D, missing), 6, 3, {})


def test_pieces_join_no_lower_than_their_own_edges():
    X = np.array([[0], [1], [4], [5], [100], [101]])
    model = fc.HDBSCAN(2, metric="precomputed", metric_params={"max_distance": 2})
    assert_same_clusters(model.fit_predict(stored(cdist(X, X), 9)), np.arange(6) // 2)


@pytest.mark.parametrize("bad", [-1, np.nan, "far"])
def test_a_senseless_max_distance_is_refused(bad):
    with pytest.raises(ValueError, match="max_distance must be"):
        fc.HDBSCAN(metric="precomputed", metric_params={"max_distance": bad}).fit(np.zeros((9, 9)))


@pytest.mark.parametrize("metric, unit", [("haversine_km", 1), ("haversine", np.pi / 180)])
@pytest.mark.parametrize(
    "places, centre",
    [
        ([[-17, 179], [-17, -178]], [-17.006, -179.5]),
        ([[0, 359], [0, 358]], [0, 358.5]),
        ([[0, 359], [0, 3]], [0, 1]),
        ([[88, 10], [89, -170]], [89.5, 10]),
    ],
)
def test_centroids_of_places_are_on_the_sphere(metric, unit, places, centre):
    X = unit * np.array([*places, [-60, 90], [-61, 90]])
    model = fc.HDBSCAN(2, metric=metric, store_centers="centroid").fit(X)
    assert_allclose(model.centroids_[model.labels_[0]] / unit, centre, atol=1e-3)


def spread(width, count=300, seed=3):
    """Fitted rows and new ones, some of them far out."""
    X = sample("blobs", count + 60, width, seed) + 5
    return X[:count], np.vstack([X[count:], 3 * X[:15]])


@pytest.mark.parametrize("rule", [{}, {"leaves": True}, {"epsilon": 1.5}, {"max_size": 30}])
@pytest.mark.parametrize("size, samples", [(6, 1), (8, 5)])
@pytest.mark.parametrize(
    "width, metric, many",
    [(2, "euclidean", 512), (3, "cityblock", 9), (70, "cosine", 0), (3, "canberra", 9)],
)
def test_new_rows_memberships_and_scores(rule, size, samples, width, metric, many, monkeypatch):
    monkeypatch.setattr("fastcluster_nb.hierarchy.tree.membership.MANY_EXEMPLARS", many)
    monkeypatch.setattr("fastcluster_nb.hierarchy.tree.membership.LISTED_AT_ONCE", 300)
    X, new = spread(width, 200)
    model = model_of(size, samples, metric=metric, **rule).fit(X)
    twin = naive.CondensedTable(model.condensed_tree_, model.labels_)
    D, queries = cdist(X, X, metric), cdist(new, X, metric)
    np.fill_diagonal(D, 0)
    neighbours, heights = naive.attach(D, queries, samples)
    expected = np.transpose(list(map(twin.label, neighbours, 1 / heights)))
    assert_allclose(model.predict(new, return_strength=True), expected)
    expected = list(map(twin.memberships, neighbours, queries, 1 / heights))
    assert_allclose(model.predict_proba(new), expected, atol=1e-6)
    assert_allclose(model.predict_proba(), list(map(twin.memberships, range(len(X)), D)), atol=1e-6)
    assert_allclose(model.outlier_scores_, list(map(twin.outlier_score, range(len(X)))), atol=1e-12)
    for found, rows in zip(model.exemplars_, twin.exemplars, strict=True):
        assert_array_equal(found, X[rows])


def test_the_trees_and_scores_of_a_small_table():
    X = np.array([[0], [1], [3], [np.nan], [13], [15], [19], [59]])
    model = fc.HDBSCAN(3, 1).fit(X)
    assert model.condensed_tree_.tolist() == [
        (8, 9, 0.1, 3), (8, 10, 0.1, 3), (9, 0, 0.5, 1), (9, 1, 0.5, 1), (9, 2, 0.5, 1), (8, 3, 0, 1),
        (10, 4, 0.25, 1), (10, 5, 0.25, 1), (10, 6, 0.25, 1), (8, 7, 0.025, 1),
    ]  # fmt: skip
    assert_allclose(model.cluster_persistence_, [0.4 / 0.5, 0.15 / 0.5])
    assert_allclose(model.outlier_scores_, [0, 0, 0, np.nan, 0, 0, 0, 0.95])
    assert model.relative_validity_ == pytest.approx(3 / 7 * (0.8 + 0.6))
    assert hierarchy.is_valid_linkage(model.linkage_matrix_)
    gaps = hierarchy.cophenet(model.linkage_matrix_)[:7]
    assert_array_equal(gaps, [1, 2, np.inf, 10, 10, 10, 40])
    assert_array_equal(model.minimum_spanning_tree_[-2:], [[2, 4, 10], [6, 7, 40]])


def test_clusters_touch_through_the_row_that_links_them():
    model = fc.HDBSCAN(3, 2).fit([[0], [1], [2], [6], [10], [11], [12], [112]])
    assert model.labels_[3] == -1 and model.relative_validity_ == pytest.approx(6 / 8 * 3 / 4)


@pytest.mark.parametrize("kind", ["continuous", "counts"])
def test_the_spanning_tree_is_minimal(kind):
    X = tied(kind)
    D = cdist(X, X)
    reach = np.maximum(D, np.maximum.outer(*[np.sort(D)[:, 4]] * 2))
    *ends, lengths = fc.HDBSCAN().fit(X).minimum_spanning_tree_.T
    assert_allclose(lengths, reach[*np.array(ends, int)])
    assert lengths.sum() + len(X) - 1 == pytest.approx(minimum_spanning_tree(reach + 1).sum())
    assert (
        scipy.sparse.csgraph.connected_components(
            scipy.sparse.coo_array((lengths + 1, np.array(ends, int)), D.shape)
        )[0]
        == 1
    )


@pytest.mark.parametrize("kind", ["counts", "ratings", "repeats"])
@pytest.mark.parametrize("rule", RULES[:4])
def test_equal_rows_leave_every_score_in_range(kind, rule):
    X = np.vstack([tied(kind)] * 2 + [np.full((9, 1), 40) + tied(kind)[0]] + [tied(kind)[:1] - 90])
    model = model_of(5, 4, **rule).fit(X)
    labels, strengths = model.predict(X, return_strength=True)
    assert (model.probabilities_[model.labels_ >= 0] > 0).all()
    assert_array_equal(labels[-10:], model.labels_[-10:])
    assert model.outlier_scores_.argmax() == len(X) - 1 and -1 <= model.relative_validity_ <= 1
    shares = np.vstack([model.predict_proba(), model.predict_proba(X + 0.1)])
    for values in strengths, model.outlier_scores_, model.cluster_persistence_, shares.sum(axis=1):
        assert 0 <= values.min() <= values.max() <= 1 + 1e-12


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("size, samples", [(3, 2), (12, 7)])
def test_a_weight_is_a_number_of_copies(rule, size, samples):
    X, new = spread(2, 100)
    weights = np.random.default_rng(0).choice([0, 1, 1, 1, 2, 3, 15], len(X))
    options = {"store_centers": "both", **rule}
    weighted = model_of(size, samples, **options).fit(X, sample_weight=weights)
    copied = model_of(size, samples, **options).fit(X.repeat(weights, axis=0))
    labels = weighted.labels_.repeat(weights)
    assert_same_clusters(labels, copied.labels_)
    order = [copied.labels_[labels == label][0] for label in range(labels.max() + 1)]
    for name in "probabilities_", "outlier_scores_":
        assert_allclose(getattr(weighted, name).repeat(weights), getattr(copied, name), atol=1e-12)
    for name in "cluster_persistence_", "centroids_", "medoids_":
        assert_allclose(getattr(weighted, name), getattr(copied, name)[order])
    assert_same_clusters(weighted.predict(new), copied.predict(new))
    assert_allclose(*(model.predict(new, True)[1] for model in (weighted, copied)))
    assert_array_equal(weighted.labels_[weights == 0], weighted.predict(X[weights == 0]))
    for cut in 0, 0.3, 1:
        found = weighted.dbscan_clustering(cut, 3).repeat(weights)
        assert_same_clusters(found, copied.dbscan_clustering(cut, 3))


def test_fractions_of_rows_add_up():
    X, new = spread(2, 80)
    tenths = fc.HDBSCAN(6).fit(X.repeat(10, axis=0), sample_weight=np.full(800, 0.1))
    whole = fc.HDBSCAN(6).fit(X)
    assert_same_clusters(tenths.labels_[::10], whole.labels_)
    assert_allclose(tenths.predict(new, True)[1], whole.predict(new, True)[1])
    with pytest.raises(ValueError, match="sum of sample_weight"):
        fc.HDBSCAN().fit(X, sample_weight=np.full(80, 1 / 80))


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_weights_with_precomputed_distances(form):
    X, weights = spread(2, 80)[0], np.arange(80) % 3
    model = fc.HDBSCAN(metric="precomputed").fit(form(cdist(X, X)), sample_weight=weights)
    expected = fc.HDBSCAN().fit_predict(X, sample_weight=weights)
    assert_same_clusters(model.labels_, np.where(weights, expected, -1))
    assert not hasattr(model, "predict") and not hasattr(model, "exemplars_")


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_new_rows_that_are_not_finite(form):
    X, new = spread(2)
    model, odd = fc.HDBSCAN(10).fit(form(X)), [[np.inf, 0], [1, np.nan]]
    assert list(model.predict(form(np.vstack([odd, new])))) == [-2, -3, *model.predict(new)]
    assert_array_equal(model.predict(odd, True), [[-2, -3], [0, np.nan]])
    assert not model.predict_proba(odd).any()


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
@pytest.mark.parametrize("fitted", [np.asarray, scipy.sparse.csr_array])
def test_memberships_of_sparse_rows(metric, fitted):
    X, new = (np.pad(rows, ((0, 0), (0, 300))) for rows in spread(3))
    new[0] = 0
    expected = fc.HDBSCAN(10, metric=metric).fit(X).predict_proba(new)
    model = fc.HDBSCAN(10, metric=metric).fit(fitted(X))
    assert expected.shape[1] > 1
    assert_allclose(model.predict_proba(scipy.sparse.csr_array(new)), expected, atol=1e-6)


@pytest.mark.parametrize("kind", [scipy.sparse.csr_array, scipy.sparse.csr_matrix])
@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr", "lil", "dok", "dia"])
@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
def test_every_sparse_format(kind, form):
    X = spread(2, 80)[0]
    rows, expected = kind(X).asformat(form), fc.HDBSCAN().fit(X)
    model = fc.HDBSCAN().fit(rows)
    assert_array_equal(model.predict(rows), expected.predict(X))
    assert_allclose(model.predict_proba(rows), expected.predict_proba(X))


def test_memberships_where_all_rows_are_equal():
    model = fc.HDBSCAN(allow_single_cluster=True).fit(np.ones((30, 2)))
    assert_allclose(model.predict_proba(), 1)
    assert_allclose(model.predict_proba([[1, 1], [2, 2]]), [[1], [0]], atol=1e-12)


def test_a_cut_refuses_labels_of_other_rows():
    model = fc.HDBSCAN().fit(spread(2, 80)[0])
    model.labels_ = model.labels_[:9]
    with pytest.raises(ValueError, match="each of the 80 fitted rows"):
        model.dbscan_clustering(1.0)


def test_without_clusters_all_is_noise():
    X, new = spread(2, 30)
    model = fc.HDBSCAN(30).fit(X)
    assert_array_equal(model.predict(new), -1)
    assert model.predict_proba(new).shape == (75, 0) and model.predict_proba().shape == (30, 0)
    assert model.exemplars_ == [] and not model.cluster_persistence_.size + model.relative_validity_


def test_answers_stay_those_of_the_fit(tmp_path):
    X, new = spread(3, 2000)
    model = fc.HDBSCAN(15, n_jobs=1).fit(X)
    size = len(pickle.dumps(model))
    expected = fc.HDBSCAN(15, n_jobs=1).fit(X.copy()).predict_proba(new)
    X[:] = 0
    model.set_params(min_cluster_size=99, n_jobs=3)
    fc.save(model, tmp_path / "model")
    for each in model, pickle.loads(pickle.dumps(model)), fc.load(tmp_path / "model"):
        assert_array_equal(each.predict_proba(new), expected)
    assert len(pickle.dumps(model)) == size
    with pytest.raises(NotFittedError, match="fit it again"):
        each.minimum_spanning_tree_  # noqa: B018


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_an_old_pickle_says_what_needs_a_refit():
    model = pickle.loads(pickle.loads((FOLDER / "0.2.0.pickle").read_bytes())["hdbscan"][0])
    assert hierarchy.is_valid_linkage(model.linkage_matrix_) and not hasattr(model, "exemplars_")
    for ask in (
        lambda: model.predict([[0, 0, 0]]),
        model.predict_proba,
        lambda: model.outlier_scores_,
    ):
        with pytest.raises(NotFittedError, match="fit it again"):
            ask()


def test_verbose_shows_progress(capsys):
    fc.HDBSCAN(verbose=True).fit(tied("continuous"))
    assert "100%" in capsys.readouterr().err
