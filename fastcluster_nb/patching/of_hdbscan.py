"""Stand-ins for the package `hdbscan`.

A fit leaves that package's own state, so its plots and its other functions work on the model.
"""

import functools
import inspect
from typing import Any, Self

import hdbscan as package
import numpy as np
import scipy.sparse

from .. import api
from ..runtime.arrays import Array
from .stand_in import NotOffered, StandIn, replaces

#: Parameters that we offer only at these values, which are their defaults.
FIXED = {
    "cluster_selection_persistence": 0.0,
    "cluster_selection_epsilon_max": np.inf,
    "match_reference_implementation": False,
    "branch_detection_data": False,
}


class HDBSCAN(StandIn, package.HDBSCAN):
    __doc__ = package.HDBSCAN.__doc__
    _original = package.HDBSCAN
    _predicted_from: Any = None

    @functools.wraps(_original.fit)
    def fit(self, X: Any, y: Any = None) -> Self:
        return self._fit_either("fit", _fit, X, y)

    def generate_prediction_data(self) -> None:
        super().generate_prediction_data()
        self._predicted_from = self._condensed_tree

    @property
    def prediction_data_(self) -> Any:
        """Only the original functions read this, so it is made when they ask, of the tree as it is then."""
        wanted = self.prediction_data or self._prediction_data is not None
        if wanted and self._engine is not None and self._predicted_from is not self._condensed_tree:
            self.generate_prediction_data()
        return super().prediction_data_

    @prediction_data_.setter
    def prediction_data_(self, value: Any) -> None:
        self._prediction_data = value


def _fit(model: Any, X: Any, y: Any = None) -> Any:
    if changed := [name for name, value in FIXED.items() if getattr(model, name, value) != value]:
        raise NotOffered(f"we have no parameter {changed[0]}")
    is_matrix = model.metric == "precomputed"
    if is_matrix and scipy.sparse.issparse(X):
        raise NotOffered("it has its own count of stored neighbours")
    others = model.min_cluster_size if model.min_samples is None else model.min_samples
    if others < 1:
        raise NotOffered("min_samples is not positive")
    engine = api.HDBSCAN(
        model.min_cluster_size,
        min(others + 1, np.shape(X)[0] if np.ndim(X) else 1),  # we count the row itself
        model.cluster_selection_epsilon,
        model.max_cluster_size or None,
        model.metric,
        model._metric_kwargs | ({"p": model.p} if model.metric == "minkowski" else {}),
        model.alpha,
        cluster_selection_method=model.cluster_selection_method,
        allow_single_cluster=model.allow_single_cluster,
    ).fit(X)
    if engine.labels_.min() < -1:  # to the package, a row that is not finite is plain noise
        engine.labels_ = engine.labels_.clip(-1)
    elif not is_matrix:
        X = engine._rows
    vars(model).update(
        labels_=engine.labels_,
        probabilities_=np.nan_to_num(engine.probabilities_),
        cluster_persistence_=engine.cluster_persistence_,
        _condensed_tree=engine.condensed_tree_,
        _single_linkage_tree=engine.linkage_matrix_,
        _min_spanning_tree=engine.minimum_spanning_tree_ if model.gen_min_span_tree else None,
        _outlier_scores=np.nan_to_num(engine.outlier_scores_),
        _raw_data=None if is_matrix else X if scipy.sparse.issparse(X) else np.asarray(X),
        _prediction_data=None,
        _relative_validity=None,
        _engine=engine,
    )
    return model


@replaces(package.hdbscan)
def hdbscan(*args: Any, **kwargs: Any) -> tuple[Any, ...]:
    bound = inspect.signature(hdbscan).bind(*args, **kwargs)
    bound.apply_defaults()
    X, extra = bound.arguments.pop("X"), bound.arguments.pop("kwargs")
    model = _fit(HDBSCAN(**bound.arguments, **extra), X)
    trees = model._condensed_tree, model._single_linkage_tree, model._min_spanning_tree
    return model.labels_, model.probabilities_, model.cluster_persistence_, *trees


def _engine_of(clusterer: Any) -> Any:
    """The module `hdbscan.flat` chooses a fitted model's clusters anew, and replaces its labels."""
    engine = getattr(clusterer, "_engine", None)
    if engine is None or engine.labels_ is not clusterer.labels_ or not hasattr(engine, "predict"):
        raise NotOffered("the model's clusters are not from our fit of rows")
    return engine


@replaces(package.approximate_predict)
def approximate_predict(
    clusterer: Any, points_to_predict: Any, return_connecting_points: bool = False
) -> tuple[Array, Array]:
    if return_connecting_points:
        raise NotOffered("we return no connecting points")
    labels, strengths = _engine_of(clusterer).predict(points_to_predict, return_strength=True)
    return labels.clip(-1).astype(np.int32), np.nan_to_num(strengths)


@replaces(package.membership_vector)
def membership_vector(clusterer: Any, points_to_predict: Any) -> Array:
    return _engine_of(clusterer).predict_proba(points_to_predict)


@replaces(package.all_points_membership_vectors)
def all_points_membership_vectors(clusterer: Any) -> Array:
    memberships = _engine_of(clusterer).predict_proba()
    return memberships if memberships.shape[1] else np.zeros(len(memberships))
