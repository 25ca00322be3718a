"""How one column becomes features, and comes back.

Each encoding first brings its column to a unit of its own: a range of one, or a mismatch of one. Its
`factor` then gives the column its scale and weight. Saved models hold the fields by these names.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np

from ..inputs.frames import GAP, QUANTITIES, Column, Factor, in_own_terms, plain_level
from ..runtime.arrays import Array
from ..runtime.sampling import spread_rows

#: Levels are scaled as if at least 5% of the rows differed from the rest. Unit variance would put
#: a flag that one row in a thousand has 32 standard deviations away, in a cluster of its own.
LEAST_VARIANCE = 0.05 * 0.95
#: Amounts are skewed from this skewness, if a logarithm takes away at least half of it.
SKEWED = 1.5
#: A logarithm's unit is this quantile of the sizes of so many values.
SMALL, SAMPLED = 0.01, 100_000

#: Writes the features of some rows into zeros.
Writer: TypeAlias = Callable[[slice, Array], None]


def _logged(values: Array, unit: float) -> Array:
    """For counts, whose unit is one, this is log(1 + x). Zeros and negative amounts are welcome."""
    return np.copysign(np.log1p(np.abs(values) / unit), values) if unit else values


def log_unit(values: Array) -> float:
    """Return a small amount, so that the logarithm does not depend on the column's currency."""
    sizes = np.abs(values[values != 0])
    if not sizes.size:
        return 1.0
    small = np.quantile(sizes[spread_rows(len(sizes), SAMPLED)], SMALL, method="lower")
    return float(max(small, sizes.max() * 1e-100))  # no quotient overflows


def is_skewed(values: Array) -> bool:
    """Whether values without gaps have a long right tail, of the kind that a logarithm mends."""
    skewness = _skewness(values)
    return skewness > SKEWED and abs(_skewness(_logged(values, log_unit(values)))) < skewness / 2


def _skewness(values: Array) -> float:
    if not (span := np.ptp(values)):
        return 0.0
    gaps = (values - values.mean()) / span
    squares = gaps * gaps
    return float((squares * gaps).mean() / squares.mean() ** 1.5)


@dataclass
class Quantity:
    """Numbers, dates or durations: `(log(x) - offset) / span * factor`, with the median for a gap."""

    kind: str
    unit: float  # of the logarithm, or zero for none
    fill: float
    offset: float
    span: float
    factor: float

    @classmethod
    def fitted(cls, kind: str, values: Array, unit: float, scale: str) -> Self:
        """`values` have no gaps."""
        fill, values = float(np.median(values)), _logged(values, unit)
        low, span = float(values.min()), float(np.ptp(values))
        if scale == "none":
            return cls(kind, unit, fill, 0.0, 1.0, 1.0)
        if not span:  # a constant gives no scale for any other value, so none may count
            return cls(kind, unit, fill, low, 1.0, 0.0)
        if scale != "zscore":
            return cls(kind, unit, fill, low, span, 1.0)
        fractions = (values - low) / span
        return cls(kind, unit, fill, low + span * fractions.mean(), span, 1 / fractions.std())

    def names(self, column: str) -> list[str]:
        return [column]

    def writer(self, column: Column) -> Writer:
        values = column.numbers(self.kind)

        def write(rows: slice, out: Array) -> None:
            filled = np.where(np.isnan(values[rows]), self.fill, values[rows])
            out[:, 0] = (_logged(filled, self.unit) - self.offset) / self.span * self.factor

        return write

    def decode(self, features: Array) -> Array:
        values = self.offset + features[:, 0] * (self.factor and self.span / self.factor)
        if self.unit:
            values = np.copysign(np.expm1(np.abs(values)) * self.unit, values)
        return in_own_terms(values, self.kind)


@dataclass
class Ranks:
    """Ordered levels or booleans: `(rank - offset) * factor`, with the mean rank for any other value."""

    kind: str
    levels: list[Any]
    fill: float
    offset: float
    factor: float

    @classmethod
    def fitted(cls, kind: str, column: Column, levels: list[Any], scale: str) -> Self:
        places, counts = column.factor.places(levels, GAP)[:-1], column.factor.counts()
        if (strangers := np.flatnonzero((places == GAP) & (counts > 0))).size:
            raise ValueError(
                f"Column {column.name!r} holds {column.factor.values[strangers[0]]!r}, which is not "
                f"among its ordered levels {levels}."
            )
        ranks, counts = places[counts > 0], counts[counts > 0]
        mean = math.fsum(ranks * counts) / int(counts.sum())
        levels = [plain_level(level) for level in levels]
        if scale == "zscore":
            variance = math.fsum((ranks - mean) ** 2 * counts) / int(counts.sum())
            return cls(kind, levels, mean, mean, max(variance, LEAST_VARIANCE) ** -0.5)
        if scale == "none":
            return cls(kind, levels, mean, 0.0, 1.0)
        return cls(kind, levels, mean, float(ranks.min()), 1 / max(int(np.ptp(ranks)), 1))

    def names(self, column: str) -> list[str]:
        return [column]

    def writer(self, column: Column) -> Writer:
        places = column.factor.places(self.levels, GAP)
        if self.kind == "boolean" and (strangers := np.flatnonzero(places[:-1] == GAP)).size:
            found = column.factor.values[strangers[0]]
            raise ValueError(f"Column {column.name!r} should hold booleans, but holds {found!r}.")
        table = (np.where(places == GAP, self.fill, places) - self.offset) * self.factor

        def write(rows: slice, out: Array) -> None:
            out[:, 0] = table[column.factor.codes[rows]]

        return write

    def decode(self, features: Array) -> Array:
        ranks = np.rint(features[:, 0] / self.factor + self.offset).clip(0, len(self.levels) - 1)
        return np.array(self.levels, object)[ranks.astype(np.intp)]


@dataclass
class Indicators:
    """Categories: a feature for each level, which is `factor` in that level's rows and else zero.

    Any other value is as far from one level as from the next: its features are all zero, unless the last
    level is None, which then takes it. A gap has the levels' `shares`, and so favours none of them.
    """

    kind: str
    levels: list[Any]
    shares: Array
    factor: float

    @classmethod
    def fitted(cls, factor: Factor, most: int | None, scale: str) -> Self:
        """Keep the `most` common levels."""
        levels = factor.levels()
        counts = np.bincount(factor.places(levels, GAP)[:-1], factor.counts(), len(levels))
        kept = np.sort((-counts).argsort(stable=True)[:most])
        kept = kept[counts[kept] > 0]
        levels, shares = [levels[at] for at in kept], counts[kept] / counts.sum()
        if scale == "gower":  # a mismatch differs in two features
            rest = 1 - counts[kept].sum() / counts.sum()
            return cls("category", [*levels, None], np.append(shares, rest), 0.5)
        variance = max(float(shares @ (1 - shares)), 2 * LEAST_VARIANCE)
        return cls("category", levels, shares, (variance if scale == "zscore" else 2) ** -0.5)

    def names(self, column: str) -> list[str]:
        return [f"{column}={'(other)' if level is None else level}" for level in self.levels]

    def writer(self, column: Column) -> Writer:
        named = [level for level in self.levels if level is not None]
        table = column.factor.places(named, len(named))

        def write(rows: slice, out: Array) -> None:
            places = table[column.factor.codes[rows]]
            known = np.flatnonzero((places != GAP) & (places < len(self.levels)))
            out[known, places[known]] = self.factor
            out[places == GAP] = self.shares * self.factor

        return write

    def decode(self, features: Array) -> Array:
        """Return the most common level, or None where the levels without a feature outnumber it."""
        shares = features / self.factor
        places = np.where(1 - shares.sum(axis=1) > shares.max(axis=1), GAP, shares.argmax(axis=1))
        return np.array([*self.levels, None], object)[places]


Encoding: TypeAlias = Quantity | Ranks | Indicators


def encoding_from(fields: dict[str, Any]) -> Encoding:
    """Invert `vars`."""
    if fields["kind"] in QUANTITIES:
        return Quantity(**fields)
    return Indicators(**fields) if fields["kind"] == "category" else Ranks(**fields)
