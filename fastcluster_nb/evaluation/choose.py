"""`choose_k`: k-means at many values of k, and the rules that pick one."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse
from numpy.random import RandomState
from sklearn.utils import check_random_state

from ..geometry.data.chunks import Chunks
from ..geometry.data.moments import mean_variance
from ..geometry.distance.pairwise import row_norms
from ..inputs.chunking import chunks_of, is_chunked
from ..inputs.estimator import N_JOBS, stamped, unstamped
from ..inputs.metrics import Metric
from ..inputs.sklearn_private import StrOptions, validate_params
from ..inputs.validation import as_float_matrix, as_rows, check_matrix, team_for
from ..kmeans.backends.clustering import Clustering
from ..kmeans.dataset import Dataset
from ..kmeans.drivers.each_k import fit_each_k
from ..kmeans.drivers.lloyd import Lloyd
from ..kmeans.estimator import KMeans
from ..runtime.arrays import ALL_ONES, Array
from ..runtime.sampling import random_rows, sorted_sample
from ..runtime.text import table_lines
from ..runtime.threads import Team
from .silhouette import estimate_from, silhouettes

#: Up to this many rows, the silhouette is exact.
EXACT_ROWS = 20_000
#: Above that, the same rows are scored at every k, so that much of the noise cancels between them.
SCORED_ROWS = 1024
#: The most rows, and values, on which k is chosen for data that are not in memory.
SAMPLED_ROWS, SAMPLED_VALUES = 100_000, 2**22
#: Values of k whose labels are held at once, to be scored in one pass over the distances.
BATCH = 32
#: Rows of each structureless reference, and how far the silhouette must exceed theirs.
REFERENCE_ROWS, CLEAR_MARGIN = 600, 0.03
#: A reference grows to this many rows for each cluster, since tiny clusters score high by chance.
REFERENCE_ROWS_PER_CLUSTER = 10
#: A reference has at most this many columns. Beyond that, more change its score by far less than the margin.
MOST_SPREADS = 200
#: Structureless data go on drifting long after their silhouette has settled.
REFERENCE_ITER = 10
#: In order of precedence when no two agree.
RULES = ("silhouette", "calinski_harabasz", "elbow")


@dataclass(frozen=True, repr=False)
class Choice:
    """The result of `choose_k`.

    `table` maps column names to arrays, with a row for each k. `picks` maps each rule to its k.
    `notes` says why the pick may not be trusted, as do `at_edge` and `clustered`.
    `sampled_rows` is None unless the data were in chunks, and the table is of a sample.
    """

    k: int
    model: KMeans
    rule: str
    picks: dict[str, int]
    table: dict[str, Array]
    at_edge: bool
    clustered: bool
    sampled_rows: int | None = None

    @property
    def notes(self) -> list[str]:
        edge = f"k = {self.k} is at the edge of the range that was tried; try a wider one."
        flat = "The data look like they have no clusters: structureless data score as well."
        notes = [edge] * self.at_edge + [flat] * (not self.clustered)
        if self.sampled_rows:
            notes.append(f"The table is of {self.sampled_rows:,} random rows; the model is of all.")
        return notes

    def __getstate__(self) -> dict[str, Any]:
        return stamped(vars(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(unstamped(state))

    def __repr__(self) -> str:
        rows = [[*self.table, ""]]
        for at, k in enumerate(self.table["k"]):
            values = (column[at].item() for column in self.table.values())
            cells = [f"{each:.5g}" if isinstance(each, float) else str(each) for each in values]
            pickers = ", ".join(rule for rule in RULES if self.picks[rule] == k)
            rows.append([*cells, pickers and f"<- {pickers}"])
        lines = table_lines(rows, flush_left=[len(self.table)])
        return "\n".join([f"k = {self.k}, by {self.rule}", *lines, *self.notes])


@validate_params(
    {
        "X": ["array-like", "sparse matrix"],
        "k_values": [Iterable],
        "rule": [StrOptions({"vote", *RULES})],
        "metric": [StrOptions({"euclidean", "cosine"})],
        "random_state": ["random_state"],
        "verbose": ["verbose"],
        "n_jobs": N_JOBS,
    },
    prefer_skip_nested_validation=True,
)
def choose_k(
    X: Any,
    k_values: Iterable[int] = range(2, 11),
    *,
    rule: str = "vote",
    metric: str = "euclidean",
    random_state: Any = None,
    verbose: int = 0,
    n_jobs: int | None = None,
) -> Choice:
    """Fit `KMeans` at each of `k_values`, and pick one.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The rows to cluster. Of a Dask array, or a file too large for memory, a sample decides.
    k_values : iterable of int, default=range(2, 11)
        The numbers of clusters to try, from 1 to `n_samples - 1`. A k of 1 is shown, but never picked.
    rule : {"vote", "calinski_harabasz", "silhouette", "elbow"}, default="vote"
        "vote" takes the k that two of the others agree on, or else the silhouette's. The elbow is
        where the logarithm of the error stops falling fast.
    metric : {"euclidean", "cosine"}, default="euclidean"
        "cosine" fits spherical k-means, and scores by cosine distance. Zero rows have no say in k.
    random_state : int, RandomState or None, default=None
        Seeds the starts and the samples.
    verbose : int, default=0
        If not zero, show progress bars.
    n_jobs : int, optional
        Threads. None and -1 mean every core that the process may use. It never changes the result.

    Returns
    -------
    Choice
        `k`, its fitted `model`, each rule's pick in `picks`, `notes`, and a `table` with the columns
        "k", "sse", "distortion" (the sum of unsquared distances), "silhouette", "calinski_harabasz"
        and "smallest_cluster". Above 20,000 rows the silhouette is "silhouette_estimate" instead,
        with "silhouette_error" beside it. Under "cosine", errors are between unit vectors.

    See Also
    --------
    KMeans : The model that is fitted.
    cluster_stability : Whether the chosen clusters survive resampling.

    Notes
    -----
    Each k starts from the one below, so it costs less than a fit of its own. Silhouettes take
    O(n_samples ** 2) time up to 20,000 rows, and linear time above that.

    Examples
    --------
    >>> from fastcluster_nb import choose_k
    >>> choose_k([[x + 100 * (x % 3)] for x in range(30)], random_state=0).k
    3
    """
    team, random, given = team_for(n_jobs, verbose), check_random_state(random_state), X
    if sampled := is_chunked(X):
        X = _sample_of(chunks_of(X, n_jobs), random)
    X, ks = check_matrix(X, team), np.unique(list(k_values))
    if by_direction := metric == "cosine":
        X = _unit_rows(X, team)
    count, exact = X.shape[0], X.shape[0] <= EXACT_ROWS
    if ks.dtype.kind not in "iu" or not ks.size or ks[0] < 1 or not 2 <= ks[-1] < count:
        raise ValueError(
            f"k_values must be whole numbers from 1 to n_samples - 1 = {count - 1}, with one above 1."
        )
    variance = mean_variance(as_rows(X), team)
    if not variance:
        raise ValueError("All rows of X are the same, so there is no k to choose.")
    total, model = variance * count * X.shape[1], KMeans(metric=metric, n_jobs=n_jobs)
    if by_direction:  # the one centre has length one, where the mean is shorter
        total *= 2 / (1 + math.sqrt(max(1 - total / count, 0)))
    # Cosine distance is half the square, and scaling distances leaves silhouettes as they are.
    measure = Metric("sqeuclidean" if by_direction else "euclidean")
    lloyd = Lloyd(model.max_iter, model.tol * variance, X.dtype, spherical=by_direction)
    data = Dataset(X, as_rows(X), ALL_ONES, X.dtype, team)
    backend = data.in_memory(int(ks[-1]), len(ks) * lloyd.usual_passes)
    scored = np.arange(count)
    if not exact:
        scored = sorted_sample(count, SCORED_ROWS, random)
    fits = fit_each_k(backend, ks.tolist(), lloyd, random)
    rows: list[tuple[float, ...]] = []
    kept: list[tuple[Array, int]] = []
    while batch := [_summarised(found) for found in itertools.islice(fits, BATCH)]:
        rows += _judge(X, batch, total, scored, measure, team)
        kept += [(found.centres, found.iterations) for found, _ in batch]
    sse, distortion, silhouette, error, ratio, smallest = map(np.array, zip(*rows, strict=True))
    picks = _picks(ks, silhouette, ratio, _bends(ks, sse, total))
    k = picks[rule] if rule != "vote" else Counter(picks.values()).most_common(1)[0][0]
    estimated = {"silhouette_estimate": silhouette, "silhouette_error": error}
    widths = {"silhouette": silhouette} if exact else estimated
    table = {
        "k": ks,
        "sse": sse,
        "distortion": distortion,
        **widths,
        "calinski_harabasz": ratio,
        "smallest_cluster": smallest,
    }
    reference = _structureless_silhouette(X, picks["silhouette"], measure, random, team)
    clustered = bool((silhouette > reference + CLEAR_MARGIN).any())
    at_edge = bool(k == ks[-1] or (k == ks[0] and k > 2))
    centres, iterations = kept[ks.searchsorted(k)]
    model.set_params(n_clusters=k, init=centres)
    if sampled or by_direction:
        model.fit(given)
    else:  # exactly the clustering in the table
        as_float_matrix(X if isinstance(given, np.ndarray) else given, estimator=model, team=team)
        model._keep(backend.around(centres, iterations), backend, data)
    # A clone starts afresh, and not from these centres.
    model.set_params(init="k-means++", refine=True, random_state=random.randint(2**31))
    return Choice(k, model, rule, picks, table, at_edge, clustered, count if sampled else None)


def _sample_of(chunks: Chunks, random: RandomState) -> Array:
    count, width = chunks.shape
    wanted = min(count, SAMPLED_ROWS, max(SAMPLED_VALUES // width, REFERENCE_ROWS))
    return chunks.take(sorted_sample(count, wanted, random))


def _unit_rows(X: Any, team: Team) -> Any:
    """Return a copy of the rows that have a direction, each of length one."""
    norms = row_norms(as_rows(X), team)
    rows = np.flatnonzero(norms)
    if not rows.size:
        raise ValueError("Every row of X is zero, so none has a direction.")
    X = X[rows]
    if scipy.sparse.issparse(X):
        X.data /= norms[rows].repeat(np.diff(X.indptr))
    else:
        X /= norms[rows, None]
    return X


def _summarised(found: Clustering) -> tuple[Clustering, float]:
    """Take the distortion, and drop the distances, which are most of a clustering's memory."""
    return found._replace(squares=None), float(np.sqrt(found.squares).sum())


def _judge(
    X: Any,
    fits: list[tuple[Clustering, float]],
    total: float,
    scored: Array,
    measure: Metric,
    team: Team,
) -> Iterator[tuple[float, ...]]:
    """Yield each fit's row of the table. One cluster, or an empty one, leaves the scores undefined."""
    count = X.shape[0]
    sizes = [np.bincount(found.labels, minlength=len(found.centres)) for found, _ in fits]
    sound = [at for at, size in enumerate(sizes) if len(size) > 1 and size.all()]
    labellings = [fits[at][0].labels for at in sound]
    values = iter(silhouettes(X, labellings, measure, scored, team) if sound else ())
    for at, (found, distortion) in enumerate(fits):
        k, sse, silhouette, ratio = len(sizes[at]), found.sse, (math.nan, math.nan), math.nan
        if at in sound:
            silhouette = estimate_from(next(values), count)
            ratio = (total - sse) * (count - k) / (sse * (k - 1)) if sse else math.inf
        yield sse, distortion, *silhouette, ratio, int(sizes[at].min())


def _picks(ks: Array, *scores: Array) -> dict[str, int]:
    """Return the k of highest score by each of `RULES`. Even an undefined score beats a k of 1."""
    return {
        name: int(ks[np.where(ks > 1, np.nan_to_num(score, nan=-1e300), -np.inf).argmax()])
        for name, score in zip(RULES, scores, strict=True)
    }


def _bends(ks: Array, sse: Array, total: float) -> Array:
    """How much more steeply the error falls before each k than after it, on logarithmic axes.

    Without clusters the error is a power of k: a straight line, whatever the range.
    """
    x, y = np.log([1, *ks[ks > 1]]), np.log(np.maximum([total, *sse[ks > 1]], 1e-300))
    bends = np.full(len(ks), np.nan)
    bends[ks > 1] = [*np.diff(np.diff(y) / np.diff(x)), np.nan]
    return bends


def _principal_spreads(X: Any) -> Array:
    """They follow from the inner products of the rows or of the columns, whichever are fewer."""
    if scipy.sparse.issparse(X):
        products = (X @ X.T).toarray()
        products -= products.mean(axis=0)
        products -= products.mean(axis=1, keepdims=True)
    else:
        X = X - X.mean(axis=0)
        products = X.T @ X if X.shape[1] < len(X) else X @ X.T
    return np.sqrt(np.linalg.eigvalsh(products).clip(0))


def _structureless_silhouette(
    X: Any, k: int, measure: Metric, random: RandomState, team: Team
) -> float:
    """The better score of a Gaussian cloud and a uniform box, each with the data's principal spreads."""
    count = min(X.shape[0], max(REFERENCE_ROWS, REFERENCE_ROWS_PER_CLUSTER * k))
    sampled = REFERENCE_ROWS if X.shape[1] <= MOST_SPREADS else MOST_SPREADS
    sample = X[random_rows(X.shape[0], ALL_ONES, min(count, sampled), random)]
    spreads = _principal_spreads(sample.astype(np.float64))
    if not spreads.max():
        return 0.0
    scores, shape = [], (count, len(spreads))
    for cloud in random.standard_normal(shape), random.random_sample(shape):
        cloud *= spreads / spreads.max()
        model = KMeans(k, max_iter=REFERENCE_ITER, random_state=random, n_jobs=team.size).fit(cloud)
        values = silhouettes(cloud, [model.labels_], measure, np.arange(count), team)
        scores.append(values.mean())
    return float(max(scores))
