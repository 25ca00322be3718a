"""What a fitted HDBSCAN answers: labels of new rows, memberships, scores and trees."""

from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ..geometry.spaces.space import Space
from ..inputs.estimator import Clusterer, Kept
from ..inputs.metrics import Metric
from ..inputs.sklearn_private import validate_params
from ..inputs.validation import (
    as_float_matrix,
    check_matrix,
    team_for,
)
from ..runtime.arrays import ALL_ONES, Array, read_only
from ..runtime.threads import ALONE, Team
from .cut import children_of, cut_tree
from .hdbscan_inputs import (
    NOISE,
    among_all,
    marks_of,
    spread,
)
from .tree import from_graph, scores
from .tree.condensed import ROUNDING
from .tree.hierarchy import Hierarchy
from .tree.membership import Memberships, Predictor
from .tree.stability import Rule


def _has_rows(model: "FittedHierarchy") -> bool:
    if model.metric == "precomputed":
        raise AttributeError("This needs the rows themselves, and not metric='precomputed'.")
    return True


class FittedHierarchy(Clusterer):
    """`HDBSCAN.fit` leaves the plain state that is declared here. All else is built from it on demand."""

    #: By row of `X`: whether it took part. The other arrays are of those rows alone.
    _kept: Array
    _rows: Any
    #: The linkage matrix, and the two rows that make each of its merges.
    _tree: Array
    _edges: Array
    #: Both are empty without `sample_weight`.
    _weights: Array
    _cores: Array
    _min_samples: int
    _metric_params: dict[str, Any]
    _rule: tuple[Any, ...]

    _derived = ("_hierarchy",)

    @available_if(_has_rows)
    def predict(self, X: Any, return_strength: bool = False) -> Any:
        """Label new rows by the fitted clusters, which stay as they are.

        This is the hdbscan package's `approximate_predict`. A row joins the fitted row that it reaches at
        the highest density, and is noise if that row's cluster is not yet born there.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features)
            The new rows.
        return_strength : bool, default=False
            Whether to return the strengths of membership too.

        Returns
        -------
        labels : ndarray of shape (n_queries,)
            Numbered as in `labels_`.
        strengths : ndarray of shape (n_queries,)
            On the scale of `probabilities_`; only if `return_strength` is true.
        """
        X, marks, team = self._check_new(X)
        finite = marks == NOISE
        found: Any = self._label(X if finite.all() else X[finite], team) if finite.any() else (0, 0)
        labels, strengths = spread(found, finite, marks)
        return (labels, strengths) if return_strength else labels

    @available_if(_has_rows)
    def predict_proba(self, X: Any = None) -> Array:
        """Return soft memberships of every cluster, for new rows or for the fitted ones.

        These are the hdbscan package's `membership_vector` and `all_points_membership_vectors`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), optional
            New rows. By default the fitted ones, rated by their own places in the tree.

        Returns
        -------
        ndarray of shape (n_queries, n_clusters)
            What a row's sum lacks of one is its chance of being noise. It is zero for a row that is not
            finite, and for a fitted one of no weight.
        """
        if X is None:
            team = team_for(self.n_jobs, self.verbose)
            space = self._space(team)
            shares = self._memberships(team).of(space, np.arange(space.count), None, team)
            return among_all(shares, self._kept, 0)
        X, marks, team = self._check_new(X)
        finite, shares = marks == NOISE, np.empty((0, len(self._hierarchy.chosen.clusters)))
        if finite.any():
            queries = self._embed(X if finite.all() else X[finite], team)
            neighbours, heights = self._predictor(team).attach(queries, team)
            shares = self._memberships(team).of(queries, neighbours, heights, team)
        return among_all(shares, finite, 0)

    @validate_params(
        {"cut_distance": [Real], "min_cluster_size": [Real]}, prefer_skip_nested_validation=True
    )
    def dbscan_clustering(self, cut_distance: float, min_cluster_size: int = 5) -> Array:
        """Return the labels of DBSCAN without border points, at any radius, from the fitted tree.

        Parameters
        ----------
        cut_distance : float
            Rows are joined if their mutual reachability is below this.
        min_cluster_size : int, default=5
            Smaller groups are noise.

        Returns
        -------
        ndarray of shape (n_samples,)
            Clusters are numbered in order of their first row. Rows of no weight are noise.
        """
        check_is_fitted(self, "labels_")
        if np.shape(self.labels_) != self._kept.shape:
            raise ValueError(
                f"labels_ must have a label for each of the {len(self._kept)} fitted rows."
            )
        branches = cut_tree(self._tree, 1 + int(np.count_nonzero(self._tree[:, 2] >= cut_distance)))
        weights = getattr(self, "_weights", ALL_ONES)
        if weights.size:  # the copies that a row stands for are joined only above its core distance
            sizes = np.bincount(
                branches, np.where(self._cores < cut_distance, weights, weights.clip(0, 1))
            )
        else:
            sizes = np.bincount(branches)
        large, labels = sizes >= min_cluster_size * (1 - ROUNDING), np.minimum(self.labels_, NOISE)
        labels[self._kept] = np.where(large, large.cumsum() - 1, NOISE)[branches]
        return labels

    @property
    def outlier_scores_(self) -> Array:
        return among_all(self._hierarchy.outlier_scores, self._kept, np.nan)

    @property
    def cluster_persistence_(self) -> Array:
        return self._hierarchy.persistence

    @property
    def exemplars_(self) -> list[Array]:
        _has_rows(self)
        return [self._rows[rows] for rows in self._hierarchy.exemplars]

    @property
    def relative_validity_(self) -> float:
        found, ends = self._hierarchy, self._stored("_edges")
        return scores.relative_validity(found.tree, found.labels, ends, self._tree[:, 2])

    @property
    def condensed_tree_(self) -> Array:
        return scores.as_table(self._hierarchy.tree, self._kept, self._weights.size > 0)

    @property
    def linkage_matrix_(self) -> Array:
        return from_graph.with_rows_set_aside(self._stored("_tree"), self._kept)

    @property
    def minimum_spanning_tree_(self) -> Array:
        ends = self._stored("_edges")
        return np.column_stack([np.flatnonzero(self._kept)[ends], self._tree[:, 2]])

    @property
    def _unused_by_predict(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("labels_", "probabilities_", "_edges") if hasattr(self, "predict") else ()

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "labels_" in state and "_kept" not in state:  # before 0.3.0
            self._kept = self.labels_ >= NOISE

    def _stored(self, name: str) -> Any:
        check_is_fitted(self)
        if not hasattr(self, name):
            raise NotFittedError(
                "This HDBSCAN does not hold what that needs, so fit it again. Releases before 0.3.0 kept "
                "only the labels and the linkage matrix, and `save` keeps only what `predict` needs."
            )
        return getattr(self, name)

    @cached_property
    def _hierarchy(self) -> Hierarchy:
        """A model that was read from a file is checked before any kernel follows its row numbers."""
        self._stored("_rule")
        count = len(children_of(self._tree)[0]) + 1
        sizes = {len(self._weights) or count, len(self._cores) or count, int(self._kept.sum())}
        if sizes | {count if self._rows is None else self._rows.shape[0]} != {count}:
            raise ValueError("The parts of this HDBSCAN do not fit together.")
        return self._condensed(ALONE)

    def _condensed(self, team: Team) -> Hierarchy:
        weights, cores = read_only(self._weights), read_only(self._cores)
        return Hierarchy(self._tree, weights, cores, Rule(*self._rule), team)

    def _check_new(self, X: Any) -> tuple[Any, Array, Team]:
        self._stored("_rows")
        X = as_float_matrix(X, estimator=self, reset=False)
        return X, marks_of(X), team_for(self.n_jobs, self.verbose)

    def _space(self, team: Team) -> Space:
        """This and the next two are kept in the hierarchy, and so go with it at a refit."""
        return Kept.of(self._hierarchy, "space").get(lambda: self._metric().embed(self._rows, team))

    def _predictor(self, team: Team) -> Predictor:
        found, weights = self._hierarchy, read_only(self._weights)
        return Kept.of(found, "predictor").get(
            lambda: Predictor(
                self._space(team), weights, self._min_samples, found.tree, found.chosen, team
            )
        )

    def _memberships(self, team: Team) -> Memberships:
        found = self._hierarchy
        return Kept.of(found, "memberships").get(
            lambda: Memberships(self._space(team), found.exemplars, found.tree, found.chosen)
        )

    def _metric(self) -> Metric:
        return Metric(self.metric, None, self._metric_params)

    def _embed(self, X: Any, team: Team) -> Space:
        return self._metric().embed(
            check_matrix(X, team, reset=False), team, like=self._space(team)
        )

    def _label(self, X: Any, team: Team) -> tuple[Array, Array]:
        return self._predictor(team).label(self._embed(X, team), team)
