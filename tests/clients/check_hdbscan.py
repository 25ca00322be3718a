"""Our values beside the hdbscan package's, and that package under the patch."""

import inspect
import logging
import pickle

import hdbscan
import hdbscan.flat
import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score

import fastcluster_nb as fc

from ..samples import sample

X, NEW = np.split(sample("blobs", 900, 3), [700])


def answers(size, others, **options):
    model = hdbscan.HDBSCAN(
        size,
        others,
        prediction_data=True,
        gen_min_span_tree=True,
        approx_min_span_tree=False,
        **options,
    )
    model = pickle.loads(pickle.dumps(clone(model).fit(X)))
    order = list(dict.fromkeys(model.labels_[model.labels_ >= 0]))  # by first row
    names = np.append(np.argsort(order), -1)
    labels, strengths = hdbscan.approximate_predict(model, NEW)
    table = np.sort(model.condensed_tree_.to_numpy(), order=["child_size", "lambda_val"])
    return {
        "labels": names[model.labels_],
        "probabilities": model.probabilities_,
        "new labels": names[labels],
        "new strengths": strengths,
        "new memberships": hdbscan.membership_vector(model, NEW)[:, order],
        "new scores": hdbscan.approximate_predict_scores(model, NEW),
        "memberships": hdbscan.all_points_membership_vectors(model)[:, order],
        "outlier scores": model.outlier_scores_,
        "persistence": model.cluster_persistence_[order],
        "validity": model.relative_validity_,
        "exemplars": np.vstack([np.sort(model.exemplars_[at], axis=0) for at in order]),
        "condensed": [table["lambda_val"], table["child_size"]],
        "heights": model.single_linkage_tree_.to_numpy()[:, 2],
        "edges": np.sort(model.minimum_spanning_tree_.to_numpy()[:, 2]),
    }


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cluster_selection_method": "leaf"},
        {"cluster_selection_epsilon": 1.0},
        {"max_cluster_size": 60},
        {"metric": "minkowski", "p": 2},
        {"metric": "manhattan"},
    ],
)
def test_every_value_agrees_where_no_edges_tie(options, caplog):
    expected = answers(10, 1, **options)
    with fc.patch(), caplog.at_level(logging.INFO, "fastcluster_nb.patch"):
        found = answers(10, 1, **options)
    assert len(caplog.messages) == 4 and all(line.endswith("ran") for line in caplog.messages)
    for each in found, expected:
        # Noise above several clusters meets them at one height, and the first by number sets its sum.
        for name, labels in ("memberships", "labels"), ("new memberships", "new labels"):
            noise = each[name][each[labels] < 0]
            each[name][each[labels] < 0] = noise / noise.sum(axis=1, keepdims=True)
    for name, value in expected.items():
        assert_allclose(found[name], value, atol=1e-4, err_msg=name)


def test_nearly_every_row_agrees_where_some_do():
    expected = answers(30, 8)
    with fc.patch():
        found = answers(30, 8)
    assert_allclose(found["heights"], expected["heights"])
    for name in "labels", "new labels", "probabilities", "new strengths", "outlier scores":
        assert np.isclose(found[name], expected[name]).mean() > 0.98, name
    for name in "memberships", "new memberships":
        assert np.isclose(found[name], expected[name], atol=0.01).mean() > 0.98, name


def test_the_rest_of_the_package_works_on_a_patched_model(caplog):
    signature = inspect.signature(hdbscan.HDBSCAN)
    with fc.patch(), caplog.at_level(logging.INFO, "fastcluster_nb.patch"):
        assert inspect.signature(hdbscan.HDBSCAN) == signature
        model = hdbscan.HDBSCAN(20, prediction_data=True).fit(X.tolist())
        model.condensed_tree_.plot(axis=Figure().add_subplot(), colorbar=False)
        assert model.weighted_cluster_centroid(0).shape == (3,)
        assert_array_equal(hdbscan.hdbscan(X, 20)[0], model.labels_)
        labels, _, _ = hdbscan.approximate_predict(model, NEW, return_connecting_points=True)
        assert_array_equal(hdbscan.approximate_predict(model, NEW)[0], labels)
        flat = hdbscan.flat.HDBSCAN_flat(X, 3, model)
        assert flat.labels_.max() == 2
        rounded = hdbscan.flat.HDBSCAN_flat(
            X.round(1), 4
        )  # which condenses the tree in its own way
        assert hdbscan.approximate_predict(rounded, NEW)[0].max() == 3
        spoilt = hdbscan.HDBSCAN(20).fit(np.vstack([[np.nan, 0, 0], X]))
        assert spoilt.labels_[0] == -1 and spoilt.probabilities_[0] == 0
        assert adjusted_rand_score(spoilt.labels_[1:], model.labels_) == 1
        hdbscan.HDBSCAN(20, cluster_selection_persistence=0.1).fit(X)
        assert "the original runs (we have no parameter" in caplog.messages[-1]
