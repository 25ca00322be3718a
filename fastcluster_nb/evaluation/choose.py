"""`choose_k`."""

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
from sklearn.utils._param_validation import StrOptions, validate_params

from ..base import N_JOBS
from ..chunking import chunks_of, is_chunked
from ..geometry.chunks import Chunks
from ..geometry.moments import mean_variance
from ..geometry.pairwise import squares_to_own
from ..kmeans.estimator import KMeans
from ..kmeans.seeding import random_rows
from ..metrics import Metric
from ..runtime.arrays import ALL_ONES, Array
from ..runtime.progress import progress
from ..runtime.threads import Team
from ..validation import as_rows, check_matrix, team_for
from .silhouette import Estimate, estimate_from, silhouettes

#: Up to this many rows, fits are refined and the silhouette is exact.
EXACT_ROWS = 20_000
#: Above that, the same rows are scored at every k, so that much of the noise cancels between them.
SCORED_ROWS = 1024
#: Above it too, each fit starts from a refined fit of this many rows.
STARTING_ROWS = 30_000
#: The most rows, and values, on which k is chosen for data that are not in memory.
SAMPLED_ROWS, SAMPLED_VALUES = 100_000, 2**22
#: Values of k whose labels are held at once, to be scored in one pass over the distances.
BATCH = 32
#: Rows of each structureless reference, and how far the silhouette must exceed theirs.
REFERENCE_ROWS, CLEAR_MARGIN = 2000, 0.03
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

    def __repr__(self) -> str:
        cells = [
            [
                name,
                *(
                    f"{value:.5g}" if isinstance(value, float) else str(value)
                    for value in column.tolist()
                ),
            ]
            for name, column in self.table.items()
        ]
        columns = [[cell.rjust(max(map(len, column))) for cell in column] for column in cells]
        marks = [
            "",
            *(", ".join(rule for rule in RULES if self.picks[rule] == k) for k in self.table["k"]),
        ]
        rows = [
            "  ".join([*row, mark and f"<- {mark}"]).rstrip()
            for *row, mark in zip(*columns, marks, strict=True)
        ]
        return "\n".join([f"k = {self.k}, by {self.rule}", *rows, *self.notes])


@validate_params(
    {
        "X": ["array-like", "sparse matrix"],
        "k_values": [Iterable],
        "rule": [StrOptions({"vote", *RULES})],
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
    random_state: Any = None,
    verbose: int = 0,
    n_jobs: int | None = None,
) -> Choice:
    """Fit `KMeans` at each of `k_values`, and pick one.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
    k_values : iterable of int, default=range(2, 11)
        From 1 to `n_samples - 1`. A k of 1 is shown, but never picked.
    rule : {"vote", "calinski_harabasz", "silhouette", "elbow"}, default="vote"
        "vote" takes the k that two of the others agree on, or else the silhouette's. The elbow is
        where the logarithm of the error stops falling fast.
    random_state, verbose, n_jobs
        As for `KMeans`.

    Returns
    -------
    Choice
        `k`, its fitted `model`, each rule's pick in `picks`, `notes`, and a `table` with the columns
        "k", "sse", "distortion" (the sum of unsquared distances), "silhouette", "calinski_harabasz"
        and "smallest_cluster". Above 20,000 rows the silhouette is "silhouette_estimate" instead,
        with "silhouette_error" beside it.

    Examples
    --------
    >>> from fastcluster_nb import choose_k
    >>> choose_k([[x + 100 * (x % 3)] for x in range(30)], random_state=0).k
    3
    """
    team, random, given = team_for(n_jobs), check_random_state(random_state), X
    if sampled := is_chunked(X):
        X = _sample_of(chunks_of(X, n_jobs), random)
    X, ks = check_matrix(X, team), np.unique(list(k_values))
    count, exact = X.shape[0], X.shape[0] <= EXACT_ROWS
    if ks.dtype.kind not in "iu" or not ks.size or ks[0] < 1 or not 2 <= ks[-1] < count:
        raise ValueError(
            f"k_values must be whole numbers from 1 to n_samples - 1 = {count - 1}, with one above 1."
        )
    total = mean_variance(as_rows(X), team) * count * X.shape[1]
    if not total:
        raise ValueError("All rows of X are the same, so there is no k to choose.")
    seed, steps = random.randint(2**31), iter(progress(range(len(ks)), "choosing k", bool(verbose)))
    scored = (
        np.arange(count) if exact else np.sort(random_rows(count, ALL_ONES, SCORED_ROWS, random))
    )
    sample = (
        X
        if exact
        else X[random_rows(count, ALL_ONES, min(count, max(STARTING_ROWS, 10 * ks[-1])), random)]
    )

    def fit(k: int, data: Any) -> KMeans:
        model = KMeans(int(k), refine=True, random_state=seed, n_jobs=n_jobs)
        if not exact or sampled:
            model = KMeans(int(k), init=model.fit(sample).cluster_centers_, n_jobs=n_jobs)
        return model.fit(data)

    rows: list[tuple[float, ...]] = []
    while models := [fit(ks[at], X) for at in itertools.islice(steps, BATCH)]:
        rows += _judge(X, models, total, scored, team)
    sse, distortion, silhouette, error, ratio, smallest = map(np.array, zip(*rows, strict=True))
    scores = silhouette, ratio, _bends(ks, sse, total)
    picks = {
        name: int(ks[np.where(ks > 1, np.nan_to_num(score, nan=-1e300), -np.inf).argmax()])
        for name, score in zip(RULES, scores, strict=True)
    }
    k = picks[rule] if rule != "vote" else Counter(picks.values()).most_common(1)[0][0]
    widths = (
        {"silhouette": silhouette}
        if exact
        else {"silhouette_estimate": silhouette, "silhouette_error": error}
    )
    table = {
        "k": ks,
        "sse": sse,
        "distortion": distortion,
        **widths,
        "calinski_harabasz": ratio,
        "smallest_cluster": smallest,
    }
    reference = _structureless_silhouette(X, picks["silhouette"], random, team)
    clustered = (silhouette > reference + CLEAR_MARGIN).any()
    at_edge = k == ks[-1] or (k == ks[0] and k > 2)
    return Choice(
        k,
        fit(k, given),
        rule,
        picks,
        table,
        bool(at_edge),
        bool(clustered),
        count if sampled else None,
    )


def _sample_of(chunks: Chunks, random: RandomState) -> Array:
    count, width = chunks.shape
    wanted = min(count, SAMPLED_ROWS, max(SAMPLED_VALUES // width, REFERENCE_ROWS))
    return chunks.take(np.sort(random_rows(count, ALL_ONES, wanted, random)))


def _judge(
    X: Any, models: list[KMeans], total: float, scored: Array, team: Team
) -> Iterator[tuple[float, ...]]:
    """Yield each model's row of the table. One cluster, or an empty one, leaves the scores undefined."""
    count, sizes = (
        X.shape[0],
        [np.bincount(model.labels_, minlength=model.n_clusters) for model in models],
    )
    sound = [
        model.labels_
        for model, size in zip(models, sizes, strict=True)
        if len(size) > 1 and size.all()
    ]
    values = iter(silhouettes(X, sound, Metric("euclidean"), scored, team) if sound else ())
    for model, size in zip(models, sizes, strict=True):
        k, sse, silhouette, ratio = (
            len(size),
            model.inertia_,
            Estimate(math.nan, math.nan),
            math.nan,
        )
        if k > 1 and size.all():
            silhouette = estimate_from(next(values), count)
            ratio = (total - sse) * (count - k) / (sse * (k - 1)) if sse else math.inf
        squares = squares_to_own(
            as_rows(X), model.cluster_centers_.astype(np.float64), model.labels_, team
        )
        yield sse, float(np.sqrt(squares).sum()), *silhouette, ratio, int(size.min())


def _bends(ks: Array, sse: Array, total: float) -> Array:
    """How much more steeply the error falls before each k than after it, on logarithmic axes.

    Without clusters the error is a power of k: a straight line, whatever the range.
    """
    x, y = np.log([1, *ks[ks > 1]]), np.log(np.maximum([total, *sse[ks > 1]], 1e-300))
    bends = np.full(len(ks), np.nan)
    bends[ks > 1] = [*np.diff(np.diff(y) / np.diff(x)), np.nan]
    return bends


def _structureless_silhouette(X: Any, k: int, random: RandomState, team: Team) -> float:
    """The better score of a Gaussian cloud and a uniform box, each with the data's principal spreads."""
    count = min(X.shape[0], max(REFERENCE_ROWS, 10 * k))
    sample = X[random_rows(X.shape[0], ALL_ONES, min(count, REFERENCE_ROWS), random)].astype(
        np.float64
    )
    if scipy.sparse.issparse(sample):  # only the inner products matter, and there are few of those
        products = (sample @ sample.T).toarray()
        products -= products.mean(axis=0)
        spreads = np.sqrt(
            np.linalg.eigvalsh(products - products.mean(axis=1, keepdims=True)).clip(0)
        )
    else:
        spreads = np.linalg.svd(sample - sample.mean(axis=0), compute_uv=False)
    if not spreads.max():
        return 0.0
    scores, shape = [], (count, len(spreads))
    for cloud in random.standard_normal(shape), random.random_sample(shape):
        cloud *= spreads / spreads.max()
        labels = KMeans(k, n_init=3, random_state=random, n_jobs=team.size).fit(cloud).labels_
        scores.append(
            silhouettes(cloud, [labels], Metric("euclidean"), np.arange(count), team).mean()
        )
    return float(max(scores))
