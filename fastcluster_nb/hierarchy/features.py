"""`FeatureAgglomeration`: clustering the columns, and pooling each cluster into one."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from ..inputs.sklearn_private import fit_context
from ..inputs.validation import check_labels, check_matrix, require_dense, team_for
from ..runtime.arrays import Array
from .agglomerative import AgglomerativeClustering
from .tree.pooling import group_means


class FeatureAgglomeration(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, AgglomerativeClustering
):
    """Reduce the columns by clustering them bottom-up, and pooling each cluster into one.

    Parameters
    ----------
    n_clusters : int or None, default=2
        The columns that `transform` gives. Must be None if `distance_threshold` is given.
    metric : str or callable, default="euclidean"
        The distance between two columns: any that `linkage` names. With "precomputed", `fit` takes
        the square matrix of those distances. A callable takes the transposed data and returns
        that matrix, but with `connectivity` it takes two columns.
    memory : str or joblib.Memory, optional
        Where to cache the tree, so that another `n_clusters` does not build it again.
    connectivity : array-like, sparse matrix or callable, optional
        A graph over the columns, such as the grid of an image's pixels, or a function from the
        transposed data to one. Only clusters that it joins may merge.
    compute_full_tree : "auto" or bool, default="auto"
        With `connectivity`, whether `children_` goes on past `n_clusters`.
    linkage : {"ward", "complete", "average", "single", "weighted", "centroid", "median"}, \
            default="ward"
        The distance between two clusters. Ward, centroid and median are Euclidean only.
    pooling_func : callable, default=numpy.mean
        Called as `pooling_func(columns, axis=1)` on the columns of each cluster.
    distance_threshold : float, optional
        Clusters at this distance or more are not merged.
    compute_distances : bool, default=False
        Whether to set `distances_` even without `distance_threshold`.
    n_jobs : int, optional
        Threads. None and -1 mean every core that the process may use. It never changes the result.
    verbose : bool, default=False
        Show progress.

    Attributes
    ----------
    labels_ : ndarray of shape (n_features,)
        Each column's cluster.
    n_clusters_ : int
        The number of clusters.
    n_leaves_ : int
        The number of columns.
    n_connected_components_ : int
        The pieces that `connectivity` had before they were joined.
    children_ : ndarray of shape (n_features - 1, 2)
        Row i has the two nodes that merge into node `n_features + i`.
    distances_ : ndarray of shape (n_features - 1,)
        The height of each merge. Only with `distance_threshold` or `compute_distances`.
    linkage_matrix_ : ndarray of shape (n_features - 1, 4)
        The whole tree, for `cut_tree` and SciPy's tools.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only if `X` has column names that are all strings.

    See Also
    --------
    AgglomerativeClustering : The same for rows.

    Notes
    -----
    A fit copies the data, and takes time in proportion to the rows times the squared columns, or
    with `connectivity`, about the rows times its edges.

    Examples
    --------
    >>> from fastcluster_nb import FeatureAgglomeration
    >>> FeatureAgglomeration(2).fit_transform([[0, 2, 10], [1, 3, 20]])
    array([[ 1., 10.],
           [ 2., 20.]])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **AgglomerativeClustering._parameter_constraints,
        "pooling_func": [callable],
    }

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        metric: Any = "euclidean",
        memory: Any = None,
        connectivity: Any = None,
        compute_full_tree: str | bool = "auto",
        linkage: str = "ward",
        pooling_func: Callable[..., Any] = np.mean,
        distance_threshold: float | None = None,
        compute_distances: bool = False,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(
            n_clusters,
            metric=metric,
            memory=memory,
            connectivity=connectivity,
            compute_full_tree=compute_full_tree,
            linkage=linkage,
            distance_threshold=distance_threshold,
            compute_distances=compute_distances,
            n_jobs=n_jobs,
            verbose=verbose,
        )
        self.pooling_func = pooling_func

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: Any = None) -> Self:
        """Build the tree over the columns of a dense `X`, and cut it. `y` is ignored."""
        X = self._checked(X, reset=True)
        if X.shape[1] < 2:
            raise ValueError(
                f"Found array with 1 feature(s) (shape={X.shape}) while a minimum of 2 is required "
                "by FeatureAgglomeration."
            )
        self._fit(X.T, record_features=False)
        self._n_features_out = self.n_clusters_
        return self

    def transform(self, X: Any) -> Array:
        """Return an array of shape (n_samples, n_clusters_): each cluster's columns, pooled."""
        check_is_fitted(self, "labels_")
        X = self._checked(X, reset=False)
        names, groups = check_labels(self.labels_, X.shape[1])
        if self.pooling_func is np.mean:
            return group_means(X, groups, team_for(self.n_jobs))
        pooled = [self.pooling_func(X[:, groups == group], axis=1) for group in range(len(names))]
        return np.array(pooled).T

    def inverse_transform(self, X: Any) -> Array:
        """Give each original column the value of its cluster, along the last axis of `X`."""
        check_is_fitted(self, "labels_")
        require_dense(X, self)
        X, (names, groups) = np.asarray(X), check_labels(self.labels_, self.n_features_in_)
        if X.shape[-1:] != names.shape:
            raise ValueError(f"X has shape {X.shape}, but there are {len(names)} clusters.")
        return np.asarray(X[..., groups])

    def _checked(self, X: Any, reset: bool) -> Array:
        require_dense(X, self)
        return np.asarray(check_matrix(X, team_for(self.n_jobs), estimator=self, reset=reset))

    @property
    def fit_predict(self) -> Any:
        """Not offered, since the labels are those of columns."""
        raise AttributeError("FeatureAgglomeration labels columns, not rows: use fit(X).labels_.")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.sparse = False
        return tags
