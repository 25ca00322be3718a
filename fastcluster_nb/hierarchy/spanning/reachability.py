"""The spanning tree of mutual reachability, from any kind of input."""

from functools import partial
from typing import NamedTuple

import numpy as np

from ...geometry.search.cores import reduced_cores
from ...geometry.search.index import Index, is_graph
from ...geometry.spaces.scale import Scale
from ...geometry.spaces.space import Space
from ...runtime.arrays import ALL_ONES, Array
from ...runtime.threads import Team
from ..tree.merges import in_order_of_height, linkage_matrix
from .plan import spanning_edges

#: Above every reduced distance between rows, and with room to spare below infinity.
BEYOND = 1e300


class Reachability(NamedTuple):
    """Edges among which is a minimum spanning forest, and each row's core distance."""

    ends: Array
    lengths: Array
    cores: Array


def single_linkage(space: Space, team: Team, keep_sides: bool = False) -> Array:
    """Return the linkage matrix. With `keep_sides`, branches lie as in scikit-learn's."""
    ends, weights, _ = spanning_edges(Index(space), team, directed=keep_sides)
    edges = in_order_of_height(ends, space.scale.expand(weights), team)
    return linkage_matrix(*edges, space.count, keep_sides)


def reachability(
    index: Index,
    min_samples: int,
    alpha: float,
    max_distance: float,
    team: Team,
    weights: Array = ALL_ONES,
) -> Reachability:
    """Two rows are as far apart as their distance over `alpha`, or as either's core distance if more.

    With `weights`, a core distance gathers that much weight, and not that many rows.
    """
    if is_graph(index.space):
        return _among_stored(index, min_samples, alpha, max_distance, weights, team)
    scale = index.space.scale
    given = reduced_cores(index, min_samples, team, weights) if weights.size else None
    stretch = np.asarray if alpha == 1 else partial(_stretched, scale, alpha)
    ends, lengths, cores = spanning_edges(index, team, min_samples, stretch, given, directed=True)
    if alpha == 1:
        return Reachability(ends, scale.expand(lengths), scale.expand(cores))
    lengths[lengths <= stretch(cores)[ends].max(axis=1)] = 0  # those are a core distance, exactly
    cores = scale.expand(cores)
    return Reachability(
        ends, np.maximum(scale.expand(lengths) / alpha, cores[ends].max(axis=1)), cores
    )


def _stretched(scale: Scale, alpha: float, cores: Array) -> Array:
    """Multiply core distances by `alpha`. Of those that pass every distance, only the order is kept."""
    with np.errstate(over="ignore"):
        stretched = scale.reduce(scale.expand(cores) * alpha)
    beyond = np.isfinite(cores) & (stretched >= min(scale.reduce(np.inf), BEYOND))
    stretched[beyond] = BEYOND * (1 + np.unique(cores[beyond], return_inverse=True)[1] / len(cores))
    return np.asarray(stretched)


def _among_stored(
    index: Index, min_samples: int, alpha: float, max_distance: float, weights: Array, team: Team
) -> Reachability:
    cores, stored = (
        reduced_cores(index, min_samples, team, weights),
        index.within(None, np.inf, team),
    )
    if np.isinf(cores).any() and not max_distance:
        raise ValueError(
            f"There exists points with fewer than {min_samples} neighbors. Store more distances, or give a "
            "`max_distance` in `metric_params` for those that are missing."
        )
    cores[np.isinf(cores)] = max_distance
    owners = np.arange(len(cores), dtype=np.int32).repeat(np.diff(stored.starts))
    lengths = np.maximum(stored.distances / alpha, np.maximum(cores[owners], cores[stored.rows]))
    return Reachability(np.column_stack([owners, stored.rows]), lengths, cores)
