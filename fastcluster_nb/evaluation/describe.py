"""`describe_clusters`."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_consistent_length

from ..geometry.data.chunks import Chunk
from ..geometry.data.moments import column_moments
from ..geometry.data.rows import Rows, dense_rows
from ..inputs.chunking import chunks_of, is_chunked
from ..inputs.estimator import N_JOBS
from ..inputs.sklearn_private import validate_params
from ..inputs.validation import (
    as_rows,
    check_labels,
    check_matrix,
    is_dask,
    require_dense,
    team_for,
)
from ..kmeans.backends.sums import cluster_means
from ..runtime.arrays import ALL_ONES, Array, read_only
from ..runtime.threads import ALONE, Team

#: A feature sets a cluster apart from this many standard deviations; at most so many are named.
NOTABLE, MOST_NAMED = 0.5, 3


@validate_params({"n_jobs": N_JOBS}, prefer_skip_nested_validation=True)
def describe_clusters(X: Any, labels: Any, *, n_jobs: int | None = None) -> Any:
    """Summarise each cluster in the units of `X`, which need not be the data that were clustered.

    Parameters
    ----------
    X : frame or array-like of shape (n_samples, n_features)
        Numeric. A frame needs the `frames` extra.
    labels : array-like of shape (n_samples,)
        Every distinct value gets a row, -1 too.
    n_jobs : int, optional

    Returns
    -------
    A frame of the kind that `X` is, or a dict of arrays
        The columns are "cluster", "size", "share", each feature's mean, and "distinctive": up to
        three features whose mean is half a standard deviation or more from the overall mean. A feature
        that has one of those four names gets "_mean" added.

    Examples
    --------
    >>> from fastcluster_nb import describe_clusters
    >>> describe_clusters([[0, 5], [2, 5], [10, 5], [12, 5]], [0, 0, 1, 1])["distinctive"].tolist()
    ['x0 -1.0 sd', 'x0 +1.0 sd']
    """
    team, frame = team_for(n_jobs), X if hasattr(X, "columns") else None
    if is_chunked(X) and not is_dask(X):
        rows: Any = chunks_of(X, n_jobs)
        check_consistent_length(X, labels)
        names, sizes, means = rows.fold(_summarise, _merge, np.asarray(labels))
    else:
        X = check_matrix(X, team)
        require_dense(X, "describe_clusters")
        rows = as_rows(X)
        names, sizes, means = _summary(rows, labels, team)
    columns = (f"x{at}" for at in range(X.shape[1])) if frame is None else frame.columns
    features = list(map(str, columns))
    moments = column_moments(rows, team)
    overall, spreads = moments.means, np.sqrt(moments.variances)
    contrasts = np.divide(means - overall, spreads, out=np.zeros_like(means), where=spreads > 0)
    table: dict[str, Any] = {"cluster": names, "size": sizes, "share": sizes / sizes.sum()}
    for name, column in zip(features, means.T, strict=True):
        while name in table or name == "distinctive":
            name += "_mean"
        table[name] = column
    words = _in_words(features, contrasts)
    if frame is None:
        return table | {"distinctive": np.array(words)}
    import narwhals

    # As lists, text gets the frame's own type.
    table |= {"cluster": names.tolist(), "distinctive": words}
    return narwhals.from_dict(table, backend=narwhals.get_native_namespace(frame)).to_native()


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


def _in_words(features: list[str], contrasts: Array) -> list[str]:
    strongest = (-np.abs(contrasts)).argsort(axis=1, stable=True)[:, :MOST_NAMED]
    gaps = np.take_along_axis(contrasts, strongest, 1)
    # Many clusters share few figures, and each is formatted once.
    tenths, places = check_labels(np.rint(10 * gaps).astype(np.int64).ravel(), gaps.size)
    figures = np.array([f" {each / 10:+.1f} sd" for each in tenths.tolist()], object)
    labels, places = np.array(features, object), places.reshape(gaps.shape)
    words = np.full(len(gaps), "", object)
    for rank, notable in enumerate(np.abs(gaps.T) >= NOTABLE):
        phrases = labels[strongest[notable, rank]] + figures[places[notable, rank]]
        words[notable] = words[notable] + ", " + phrases if rank else phrases
    return words.tolist()
