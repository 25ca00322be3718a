"""What `min_size` and `max_size` mean, and refusing those that no clustering could keep."""

from numbers import Real
from typing import Any

import numpy as np

from ..inputs.sklearn_private import Interval
from ..runtime.arrays import Array
from .sized.rounding import Limits
from .sized.transport import DUST, check_arcs_fit

SIZE = [Interval(Real, 0, None, closed="both"), None]


def check_limits(min_size: Any, max_size: Any, clusters: int, count: int, weights: Array) -> Limits:
    total, heaviest = (float(weights.sum()), weights.max()) if weights.size else (count, 1)
    low, high = float(min_size or 0), float(total if max_size is None else min(max_size, total))
    if (weights == np.floor(weights)).all():  # then so is every size
        low, high = float(np.ceil(low)), float(np.floor(high))
    whole = f"a total weight of {total:g}" if weights.size else f"{count} rows"
    if low * clusters > total * (1 + DUST):
        raise ValueError(
            f"{clusters} clusters of min_size={min_size} need more than the {whole.removeprefix('a ')} "
            f"of X. Lower min_size to {total / clusters:g} or less, or lower n_clusters."
        )
    if high * clusters < total * (1 - DUST):
        raise ValueError(
            f"{clusters} clusters of max_size={max_size} cannot hold {whole}. Raise max_size to "
            f"{total / clusters:g} or more, or raise n_clusters."
        )
    if heaviest > high:
        raise ValueError(
            f"Row {weights.argmax()} alone weighs {heaviest:g}, which is more than max_size={max_size}."
        )
    if low and weights.size and (able := np.count_nonzero(weights)) < clusters:
        raise ValueError(
            f"min_size needs a row of weight for each of {clusters} clusters; there are {able}."
        )
    check_arcs_fit(clusters)
    return Limits(weights, low, high)
