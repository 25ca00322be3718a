"""`cluster_stability`: how well each cluster comes back on bootstrap resamples."""

from typing import Any

import numpy as np
import scipy.sparse
from numpy.random import RandomState
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state, get_tags
from sklearn.utils.validation import has_fit_parameter

from ..inputs.estimator import COUNT
from ..inputs.frames import table_like
from ..inputs.sklearn_private import HasMethods, safe_indexing, validate_params
from ..inputs.sparse_checks import check_structure
from ..inputs.validation import check_labels, refuse_dask, team_for
from ..runtime.arrays import Array

#: Hennig's readings of a mean similarity, each from its least value.
READINGS = {0.85: "highly stable", 0.75: "stable", 0.6: "a pattern, with doubtful members"}
DISSOLVED = 0.5


@validate_params(
    {
        "estimator": [HasMethods(["fit_predict"])],
        "n_resamples": [COUNT],
        "random_state": ["random_state"],
        "verbose": ["verbose"],
    },
    prefer_skip_nested_validation=False,
)
def cluster_stability(
    estimator: Any, X: Any, *, n_resamples: int = 50, random_state: Any = None, verbose: int = 0
) -> Any:
    """Say of each cluster how well it is found again in resamples of the rows.

    Each bootstrap resample is clustered afresh, with a new seed. A cluster's score is its Jaccard
    similarity to the most similar of the new clusters: among the rows that were drawn, those in both
    over those in either.

    Parameters
    ----------
    estimator : estimator or sklearn.pipeline.Pipeline
        Anything with `fit_predict`. If it is fitted, it must be on `X`, and its own clusters are judged.
        Otherwise a copy is fitted first. It is never changed, and its `n_jobs` sets the threads.
    X : array-like, sparse matrix or frame of shape (n_samples, n_features)
        What the estimator takes, which may be a square matrix of distances.
    n_resamples : int, default=50
        The number of resamples. A mean's standard error is at most 0.5 / sqrt(n_resamples).
    random_state : int or RandomState, optional
        Seeds the resamples and the refits.
    verbose : int, default=0
        If true, show a progress bar.

    Returns
    -------
    frame of the kind that `X` is, or dict of arrays
        A row for each cluster, but none for noise. The columns are "cluster", "size", "jaccard" (the
        mean score), "dissolved" (the share of resamples with a score of 0.5 or less) and "reading":
        "highly stable" from 0.85, "stable" from 0.75, "a pattern, with doubtful members" from 0.6, and
        otherwise "not to be trusted".

    See Also
    --------
    describe_clusters : What sets each cluster apart.
    choose_k : Compare numbers of clusters.

    Notes
    -----
    It costs `n_resamples` fits on 63% of the rows. A row that is drawn several times is passed once,
    with that count as its `sample_weight` if the estimator takes one.

    Stable is not the same as real: k-means halves a long uniform cloud in the same place every time.

    References
    ----------
    C. Hennig, "Cluster-wise assessment of cluster stability", Computational Statistics & Data Analysis
    52, 2007.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from fastcluster_nb import KMeans, cluster_stability
    >>> X, _ = make_blobs(300, centers=[[0, 0], [20, 0]], random_state=0)
    >>> cluster_stability(KMeans(2), X, n_resamples=10, random_state=0)["reading"].tolist()
    ['highly stable', 'highly stable']
    """
    refuse_dask(X, "X")
    random = check_random_state(random_state)
    if scipy.sparse.issparse(X):
        check_structure(X)
        X = X.tocsr()
    elif not hasattr(X, "shape"):
        X = np.asarray(X)
    if not X.shape:
        raise ValueError(f"Expected rows in X, got the single value {X}.")
    count = X.shape[0]
    names, codes = check_labels(_own_labels(estimator, X, random), count)
    scores = np.empty((n_resamples, len(names)))
    for resample in team_for(1, verbose).steps("Resamples", range(n_resamples)):
        draws = np.bincount(random.randint(count, size=count), minlength=count)
        rows = np.flatnonzero(draws)
        labels = _refit(_reseeded(estimator, random, every=True), X, rows, draws[rows])
        scores[resample] = _best_matches(codes[rows], len(names), labels)
    scores = scores[:, names >= 0]
    drawn = np.isfinite(scores).sum(axis=0).clip(min=1)
    means = np.nansum(scores, axis=0) / drawn
    readings = np.select(
        [means >= least for least in READINGS], [*READINGS.values()], "not to be trusted"
    )
    table = {"cluster": names[names >= 0], "size": np.bincount(codes)[names >= 0], "jaccard": means}
    table |= {"dissolved": (scores <= DISSOLVED).sum(axis=0) / drawn, "reading": readings}
    return table_like(X, table)


def _last_step(estimator: Any) -> Any:
    return _last_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def _own_labels(estimator: Any, X: Any, random: RandomState) -> Any:
    last = _last_step(estimator)
    if hasattr(last, "labels_"):
        return last.labels_
    if hasattr(last, "n_features_in_") and hasattr(estimator, "predict"):  # as one that was loaded
        return estimator.predict(X)
    return _reseeded(estimator, random, every=False).fit_predict(X)


def _reseeded(estimator: Any, random: RandomState, every: bool) -> Any:
    """Return an unfitted copy with new seeds: all of them, or those that were None."""
    seeds = {
        name: random.randint(2**31 - 1)
        for name, seed in estimator.get_params().items()
        if name.endswith("random_state") and (every or seed is None)
    }
    return clone(estimator).set_params(**seeds)


def _refit(estimator: Any, X: Any, rows: Array, draws: Array) -> Any:
    part, last = safe_indexing(X, rows), _last_step(estimator)
    if get_tags(estimator).input_tags.pairwise:
        part = safe_indexing(part, rows, axis=1)
    if hasattr(graph := getattr(last, "connectivity", None), "shape"):
        last.set_params(connectivity=scipy.sparse.csr_array(graph)[rows][:, rows])
    if not has_fit_parameter(last, "sample_weight"):
        return estimator.fit_predict(part)
    return estimator.fit_predict(part, **{_route_to_last(estimator) + "sample_weight": draws})


def _route_to_last(estimator: Any) -> str:
    if not isinstance(estimator, Pipeline):
        return ""
    return f"{estimator.steps[-1][0]}__{_route_to_last(estimator[-1])}"


def _best_matches(codes: Array, clusters: int, labels: Any) -> Array:
    """Return each cluster's highest Jaccard similarity to one of `labels`, or NaN if it has no row."""
    names, others = check_labels(labels, len(codes))
    sizes, other_sizes = np.bincount(codes, minlength=clusters), np.bincount(others)
    both = scipy.sparse.csr_array((np.ones(len(codes)), (codes, others))).tocoo()
    similarities = both.data / (sizes[both.row] + other_sizes[both.col] - both.data)
    best = np.zeros(clusters)
    np.maximum.at(best, both.row, similarities * (names[both.col] >= 0))  # noise is no match
    return np.where(sizes > 0, best, np.nan)
