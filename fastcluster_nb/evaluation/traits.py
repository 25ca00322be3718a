"""What sets a cluster apart in one column, in figures and in words."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from ..inputs.frames import GAP, QUANTITIES, Column, in_own_terms
from ..inputs.validation import check_labels
from ..runtime.arrays import Array
from ..tables.encodings import LEAST_VARIANCE
from ..tables.identifiers import is_free_text

#: A trait sets a cluster apart from this many standard deviations; at most so many are named.
NOTABLE, MOST_NAMED = 0.5, 3


class Trait(NamedTuple):
    """How far each cluster is from all rows, in standard deviations, and the words for some clusters."""

    strengths: Array
    words: Callable[[Array], Any]
    is_share: bool


class Profile(NamedTuple):
    """What one column gives: named columns of the result, and traits."""

    summaries: list[tuple[str, Array]]
    traits: list[Trait]


def profile_of(column: Column, codes: Array, sizes: Array) -> Profile:
    """`codes` are the rows' clusters, of the given `sizes`."""
    name, kind = column.name, column.kind
    if kind in QUANTITIES or kind == "boolean":
        values = column.numbers("number" if kind == "boolean" else kind)
        present = ~np.isnan(values)
    elif is_free_text(column):
        return Profile([], [])
    else:
        values = column.factor.codes
        present = values != GAP
    if not present.any():
        return Profile([(name, np.full(len(sizes), np.nan))], [])
    filled, gaps = sizes, []
    if not present.all():
        codes, values = codes[present], values[present]
        filled = np.bincount(codes, minlength=len(sizes))
        shares, usual = 1 - filled / sizes, 1 - present.mean()
        # Only more gaps than usual say something of a cluster.
        gaps = [_trait_of_shares(f"without {name}", np.maximum(shares, usual), usual)]
    totals = np.where(filled > 0, filled, np.nan)  # a cluster without values has no mean
    if kind in ("category", "ordered"):
        summaries, traits = _profile_of_levels(column, codes, values, totals)
    elif kind == "boolean":
        shares = np.bincount(codes, values, len(sizes)) / totals
        summaries, traits = [(name, shares)], [_trait_of_shares(name, shares, values.mean())]
    else:
        origin = values[0]  # a constant stays exact, and a large offset costs no digits
        values = values - origin
        means = np.bincount(codes, values, len(sizes)) / totals
        summaries = [(name, in_own_terms(means + origin, kind))]
        traits = [trait_of_means(name, means - values.mean(), values.std())]
    return Profile(summaries, traits + gaps)


def _profile_of_levels(column: Column, codes: Array, values: Array, totals: Array) -> Profile:
    """Find each cluster's most common level, and the one that it has most in excess."""
    levels, name = column.factor.levels(), column.name
    places = column.factor.places(levels, GAP)[values]
    counts = scipy.sparse.csr_array(
        (np.ones(len(codes)), (codes, places)), shape=(len(totals), len(levels))
    )
    overall = counts.sum(axis=0) / len(codes)
    shares = counts.data / totals.repeat(np.diff(counts.indptr))

    def highest(scores: Array) -> tuple[Array, Array]:
        """Return each cluster's level of the highest score, and its share."""
        clusters = counts.tocoo().row
        best = np.lexsort((-scores, clusters))[counts.indptr[:-1].clip(max=len(scores) - 1)]
        return np.where(totals > 0, counts.indices[best], GAP), shares[best] * (totals / totals)

    modes, mode_shares = highest(shares)
    marks, mark_shares = highest(_excess(shares, overall[counts.indices]))
    subjects = np.array([f"on {name} {level}" for level in levels], object)
    return Profile(
        [(name, np.array([*levels, None], object)[modes]), (f"{name}_share", mode_shares)],
        [_trait_of_shares(subjects[marks], mark_shares, overall[marks])],
    )


def _excess(shares: Array, overall: Any) -> Array:
    return (shares - overall) / np.maximum(overall * (1 - overall), LEAST_VARIANCE) ** 0.5


def _trait_of_shares(subjects: Any, shares: Array, overall: Any) -> Trait:
    """The subject and the overall share are one for all clusters, or one for each."""
    parts = np.broadcast_arrays(shares, subjects, overall)

    def words(clusters: Array) -> list[str]:
        return [
            f"{_percent(share)} {subject}, against {_percent(usual)} overall"
            for share, subject, usual in zip(*(part[clusters] for part in parts), strict=True)
        ]

    return Trait(np.abs(_excess(shares, overall)), words, is_share=True)


def _percent(share: float) -> str:
    """Only none is 0%, and only all 100%."""
    return (
        "under 1%" if 0 < share <= 0.005 else "over 99%" if 0.995 <= share < 1 else f"{share:.0%}"
    )


def trait_of_means(name: str, differences: Array, deviation: float) -> Trait:
    contrasts = differences / deviation if deviation else np.zeros_like(differences)

    def words(clusters: Array) -> Array:
        # Many clusters share few figures, and each is formatted once.
        tenths, places = check_labels(np.rint(10 * contrasts[clusters]).astype(int), len(clusters))
        return np.array([f"{name} {each / 10:+.1f} sd" for each in tenths.tolist()], object)[places]

    return Trait(np.abs(contrasts), words, is_share=False)


def distinctive(traits: list[Trait], count: int) -> Array:
    """Put the strongest traits of each of `count` clusters into words."""
    strengths = np.reshape([trait.strengths for trait in traits], (len(traits), count))
    comma = "; " if any(trait.is_share for trait in traits) else ", "  # a share's words have one
    words = np.full(count, "", object)
    for rank, chosen in enumerate((-strengths).argsort(axis=0, stable=True)[:MOST_NAMED]):
        notable = strengths[chosen, np.arange(count)] >= NOTABLE
        for at in np.unique(chosen[notable]):
            clusters = np.flatnonzero(notable & (chosen == at))
            phrases = np.asarray(traits[at].words(clusters), object)
            words[clusters] = words[clusters] + comma + phrases if rank else phrases
    return words.astype(str)
