"""`describe_clusters`: each cluster's size, its means, and what sets it apart."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_consistent_length

from ..geometry.data.chunks import Chunk
from ..geometry.data.magnitude import largest_magnitude
from ..geometry.data.moments import column_moments
from ..geometry.data.rows import Rows, dense_rows
from ..inputs.chunking import chunks_of, is_chunked
from ..inputs.estimator import N_JOBS
from ..inputs.frames import (
    columns_of,
    is_frame,
    is_numeric,
    map_columns,
    names_of,
    table_like,
)
from ..inputs.sklearn_private import validate_params
from ..inputs.validation import (
    LARGEST,
    as_float_matrix,
    check_labels,
    is_dask,
    require_dense,
    team_for,
)
from ..kmeans.backends.sums import cluster_means
from ..runtime.arrays import ALL_ONES, Array, read_only
from ..runtime.threads import ALONE, Team
from .traits import Profile, distinctive, profile_of, trait_of_means


@validate_params(
    {"feature_names": ["array-like", None], "n_jobs": N_JOBS}, prefer_skip_nested_validation=True
)
def describe_clusters(
    X: Any, labels: Any, *, feature_names: Any = None, n_jobs: int | None = None
) -> Any:
    """Summarise each cluster in the terms of `X`, which need not be the data that were clustered.

    Parameters
    ----------
    X : frame or array-like of shape (n_samples, n_features)
        A pandas, polars or pyarrow table of numbers, dates, text and booleans, or an array of numbers.
        Either may have gaps, unless it is a memory-mapped file. Columns of free text are passed over.
    labels : array-like of shape (n_samples,)
        Each row's cluster. Every distinct value gets a row of the result, -1 too.
    feature_names : array-like of str, optional
        Names for the columns, in place of a frame's own or of an array's "x0", "x1" and so on.
    n_jobs : int, optional
        The number of threads. None and -1 mean every usable core.

    Returns
    -------
    frame of the kind that `X` is, or dict of arrays
        The columns are "cluster", "size" and "share"; the mean of each column of numbers, dates or
        booleans; for each column of categories, its most common level, and that level's share under
        its name and "_share"; and "distinctive". That says in words which three means, shares of a
        level or shares of gaps are farthest from those of all rows, if they are half a standard
        deviation away or more. A column whose name is taken gets "_mean" added.

    See Also
    --------
    cluster_stability : Whether the clusters would be found again.
    TableEncoder : Turn the same table into rows to cluster.

    Notes
    -----
    Time is linear in the cells. Means and shares of levels are of the rows that have a value.

    Examples
    --------
    >>> import pandas as pd
    >>> from fastcluster_nb import describe_clusters
    >>> table = pd.DataFrame({"age": [20, 40, 40, 60], "plan": ["free", "free", "pro", "pro"]})
    >>> for words in describe_clusters(table, [0, 0, 1, 1])["distinctive"]:
    ...     print(words)
    100% on plan free, against 50% overall; age -0.7 sd
    100% on plan pro, against 50% overall; age +0.7 sd
    """
    team = team_for(n_jobs)
    rows: Any = None  # stays so for a table that must be read column by column
    if is_chunked(X) and not is_dask(X):
        rows = chunks_of(X, n_jobs)
        check_consistent_length(X, labels)
        names, sizes, means = rows.fold(_summarise, _merge, np.asarray(labels))
    elif not is_frame(X) or is_numeric(X):
        require_dense(matrix := as_float_matrix(X, team=team), "describe_clusters")
        if largest_magnitude(matrix, team) <= LARGEST:  # there are no gaps
            rows = dense_rows(matrix)
            names, sizes, means = _summary(rows, labels, team)
    features = _features(X if is_frame(X) else matrix if rows is None else means, feature_names)
    if rows is None:
        columns = list(columns_of(X if is_frame(X) else matrix).values())
        for column, name in zip(columns, features, strict=True):
            column.name = name
        names, codes = check_labels(labels, len(columns[0]))
        sizes = np.bincount(codes)
        profiles = map_columns(partial(profile_of, codes=codes, sizes=sizes), columns, team)
    else:
        profiles = _profiles_of_rows(rows, features, means, team)
    table = {"cluster": names, "size": sizes, "share": sizes / sizes.sum()}
    for name, summary in (each for profile in profiles for each in profile.summaries):
        while name in table or name == "distinctive":
            name += "_mean"
        table[name] = summary
    traits = [trait for profile in profiles for trait in profile.traits]
    return table_like(X, table | {"distinctive": distinctive(traits, len(names))})


def _features(X: Any, given: Any) -> list[str]:
    own = names_of(X)
    if given is not None and len(given) != len(own):
        raise ValueError(f"X has {len(own)} columns, but feature_names has {len(given)}.")
    return own if given is None else list(map(str, given))


def _profiles_of_rows(rows: Any, features: list[str], means: Array, team: Team) -> list[Profile]:
    """Numbers without gaps are summed for all columns at once."""
    moments = column_moments(rows, team)
    return [
        Profile([(name, mean)], [trait_of_means(name, mean - overall, variance**0.5)])
        for name, mean, overall, variance in zip(
            features, means.T, moments.means, moments.variances, strict=True
        )
    ]


class Summary(NamedTuple):
    names: Array
    sizes: Array
    means: Array


def _summary(X: Rows, labels: Any, team: Team) -> Summary:
    names, codes = check_labels(labels, X.shape[0])
    return Summary(names, np.bincount(codes), cluster_means(X, ALL_ONES, codes, len(names), team))


def _summarise(chunk: Chunk, labels: Array) -> Summary:
    return _summary(chunk.X, labels[chunk.first : chunk.first + chunk.X.shape[0]], chunk.team)


def _merge(parts: list[Summary]) -> Summary:
    labels, sizes, means = map(np.concatenate, zip(*parts, strict=True))
    names, codes = check_labels(labels, len(labels))
    weights = read_only(sizes.astype(np.float64))
    means = cluster_means(dense_rows(means), weights, codes, len(names), ALONE)
    return Summary(names, np.bincount(codes, sizes).astype(np.intp), means)
