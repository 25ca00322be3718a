"""`describe_clusters` on mixed tables, and `cluster_stability`."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.neighbors import kneighbors_graph
from sklearn.pipeline import make_pipeline

import fastcluster_nb as fc

from .stored import rows
from .test_tables import LIBRARIES, customers


@pytest.mark.parametrize("library", LIBRARIES)
def test_means_and_levels_are_those_of_pandas(library):
    table, labels = customers(gaps=0.2), np.arange(300) % 7 - 1
    table.loc[labels == 5, ["age", "plan", "since", "paid"]] = None
    table["email"] = [f"u{at}@x.org" for at in range(300)]
    given = LIBRARIES[library](table)
    found = fc.describe_clusters(given, labels)
    assert type(found) is type(given)
    found = found if isinstance(found, pd.DataFrame) else found.to_pandas()
    assert "email" not in found
    groups = table.groupby(labels)
    for name in "age", "visits", "paid":
        np.testing.assert_allclose(found[name], groups[name].mean().astype(float))
    assert np.nanmax(abs(found["since"] - groups["since"].mean().to_numpy()).dt.total_seconds()) < 1
    for name, column in ("plan", "plan"), ("size", "size_mean"):
        for at, (_, values) in enumerate(groups[name]):
            shares = values.value_counts(normalize=True)
            if shares.empty:
                assert found.loc[at, [column, f"{name}_share"]].isna().all()
            else:
                assert shares[found[column][at]] == shares.max() == found[f"{name}_share"][at]
    assert found["distinctive"][6].count("100% without") == 3


def test_shares_are_put_into_words():
    labels = np.repeat([0, 1], [20, 80])
    table = pd.DataFrame(
        {
            "plan": np.repeat(["pro", "free", "pro", "free"], [17, 3, 13, 67]),
            "paid": np.repeat([False, True], [25, 75]),
            "income": np.repeat([np.nan, 1], [10, 90]),
        }
    )
    assert fc.describe_clusters(table, labels)["distinctive"].tolist() == [
        "0% paid, against 75% overall; 50% without income, against 10% overall; "
        "85% on plan pro, against 30% overall",
        "",
    ]


def test_gaps_in_numbers_change_only_their_own_column():
    X, labels = rows(0, 90) + 1e9, np.arange(90) % 3
    expected = fc.describe_clusters(X, labels)
    X = np.column_stack([X, np.where(np.arange(90) < 3, np.nan, 0.1)])
    for given in X, pd.DataFrame(X).add_prefix("x").convert_dtypes():
        found = fc.describe_clusters(given, labels)
        assert list(found["x3"]) == [0.1] * 3
        np.testing.assert_allclose(found["x0"], expected["x0"], rtol=1e-15)
        assert [each.replace(";", ",") for each in found["distinctive"]] == [
            *expected["distinctive"]
        ]
    with pytest.raises(ValueError, match="'x0' has infinity in row 1"):
        fc.describe_clusters([[0], [np.inf]], [0, 1])


def test_numbers_may_share_a_name():
    found = fc.describe_clusters(pd.DataFrame([[1, 2]], columns=["a", "a"]), [0])
    assert found.loc[0, ["a", "a_mean"]].tolist() == [1, 2]


class Recorded(ClusterMixin, BaseEstimator):
    """Rows are their own numbers, and labels are random."""

    fits = None

    def __init__(self, random_state=None):
        self.random_state = random_state

    def fit(self, X, y=None, sample_weight=None):
        self.labels_ = np.random.RandomState(self.random_state).randint(-1, 6, len(X))
        self.fits.append((X[:, 0], self.labels_, sample_weight))
        return self


def test_scores_are_those_of_the_definition(monkeypatch):
    monkeypatch.setattr(Recorded, "fits", [])
    found = fc.cluster_stability(Recorded(), np.arange(20)[:, None], n_resamples=30, random_state=0)
    (_, labels, _), *refits = Recorded.fits
    assert found["cluster"].tolist() == sorted(set(labels) - {-1})
    assert {weights.sum() for _, _, weights in refits} == {20}
    for at, cluster in enumerate(found["cluster"]):
        scores = []
        for drawn, new, _ in refits:
            if own := set(drawn[labels[drawn] == cluster]):
                others = (set(drawn[new == other]) for other in range(6))
                scores.append(max(len(own & other) / len(own | other) for other in others))
        assert found["jaccard"][at] == pytest.approx(np.mean(scores))
        assert found["dissolved"][at] == pytest.approx(np.mean(np.less_equal(scores, 0.5)))


def test_a_real_cluster_is_told_from_the_halves_of_another():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(600, 6)) + 30 * (np.arange(600) < 30)[:, None])
    model = make_pipeline(fc.TableEncoder(), fc.KMeans(3, n_init=3, random_state=0)).fit(table)
    labels = model[-1].labels_.copy()
    found = fc.cluster_stability(model, table, n_resamples=15, random_state=0)
    assert found["size"].tolist() == np.bincount(labels).tolist()
    assert (found["reading"] == "highly stable").tolist() == (
        found["cluster"] == labels[0]
    ).tolist()
    assert np.sort(found["jaccard"])[1] < 0.75
    np.testing.assert_array_equal(model[-1].labels_, labels)
    del model[-1].labels_
    assert found.equals(fc.cluster_stability(model, table, n_resamples=15, random_state=0))


def test_every_form_of_input_is_resampled():
    X = rows(0, 150)
    for model, given in [
        (fc.DBSCAN(2, metric="precomputed"), cdist(X, X)),
        (fc.KMeans(3, n_init=3), scipy.sparse.coo_array(X)),
        (fc.HDBSCAN(15), X.tolist()),
        (fc.AgglomerativeClustering(3, connectivity=kneighbors_graph(X, 70)), X),
    ]:
        found = fc.cluster_stability(model, given, n_resamples=3, random_state=0)
        assert found["reading"].tolist() == ["highly stable"] * 3
    assert not fc.cluster_stability(fc.DBSCAN(1e-9), X, n_resamples=1)["cluster"].size
