"""Keeping the bounds with whole rows of unequal weights.

That is as hard as bin packing, so this is a search. The flow is solved again for the light rows
alone, within narrower bounds; and what that leaves is mended by exchanging single rows.
"""

from typing import NamedTuple

import numpy as np

from ...geometry.data.rows import Rows, subset
from ...geometry.distance.pairwise import all_distances, squares_to_own
from ...runtime.arrays import Array, read_only
from ...runtime.threads import Team
from .transport import DUST, Transport

#: Times that the flow is solved again. The rows that stay free make up this share of the weight.
ROUNDS, FREE_SHARE = 6, 0.1
#: The rows of a cluster, and of the others, among which an exchange is sought.
INSIDERS, OUTSIDERS = 128, 1024
#: Exchanges that are tried for each cluster.
EXCHANGES = 100


class Limits(NamedTuple):
    """The bounds on every cluster's size. A row's size is its entry of `weights`, or one."""

    weights: Array
    low: float
    high: float

    def misses(self, sizes: Array) -> Array:
        """How far each size is out of bounds, beyond rounding."""
        return np.asarray((np.maximum(self.low - sizes, sizes - self.high) - DUST * sizes).clip(0))


def whole_rows(X: Rows, centres: Array, limits: Limits, transport: Transport, team: Team) -> Array:
    """Return labels that keep the limits."""
    (weights, low, high), clusters = limits, len(centres)
    bounds = np.full(clusters, low), np.full(clusters, high)
    labels, divided = transport.solve(centres, weights, *bounds)
    if not divided.size:
        return labels
    ordered = np.sort(weights)
    running = ordered.cumsum()
    light, mean = ordered[running.searchsorted(FREE_SHARE * running[-1])], running[-1] / clusters
    room = min(high - mean, mean - low if low else np.inf)
    heaviest, free = min(weights[divided].max(), room / 4), np.ones(len(labels), np.bool_)
    for attempt in range(1, ROUNDS + 1):
        if not limits.misses(np.bincount(labels, weights, clusters)).any():
            break
        heaviest = max(heaviest / 2, light)
        free &= weights <= heaviest
        free[divided] = False
        loose, fixed = read_only(weights * free), np.bincount(labels, weights * ~free, clusters)
        margin = min(room, attempt * heaviest)
        lows, highs = (low + margin * (low > 0) - fixed).clip(0), (high - margin - fixed).clip(0)
        if (lows > highs).any() or not lows.sum() <= loose.sum() <= highs.sum():
            break
        found, divided = transport.solve(centres, loose, lows, highs)
        labels[free] = found[free]
    for _ in range(EXCHANGES * clusters):
        sizes = np.bincount(labels, weights, clusters)
        misses = limits.misses(sizes)
        if not misses.any():
            return labels
        worst_first = (-misses).argsort(stable=True)[: np.count_nonzero(misses)]
        if not any(
            _exchange(X, centres, limits, labels, sizes, each, team) for each in worst_first
        ):
            break
    raise ValueError(
        f"No way was found to give every cluster a weight from {low:g} to {high:g} with whole rows, "
        f"of which the heaviest weighs {ordered[-1]:g}. Widen the bounds, or divide the heavy rows."
    )


def _exchange(
    X: Rows, centres: Array, limits: Limits, labels: Array, sizes: Array, cluster: int, team: Team
) -> bool:
    """Move one row into or out of a cluster, or swap two, if that lowers the squared misses.

    Of the exchanges that do at least half as much as the best, the cheapest is made.
    """
    weights, clusters = limits.weights, len(centres)
    own = squares_to_own(X, centres, labels, team)
    inward = squares_to_own(X, centres, np.full_like(labels, cluster), team) - own
    inside = np.flatnonzero((labels == cluster) & (weights > 0))
    outside = np.flatnonzero((labels != cluster) & (weights > 0))
    inside, outside = _least(inside, -own, INSIDERS), _least(outside, inward, OUTSIDERS)
    outward = all_distances(subset(X, inside, team), centres, team, 1.0) - own[inside, None]
    # The last row of each table sends nothing out, and the last columns bring nothing in.
    others = np.concatenate([labels[outside], np.delete(np.arange(clusters), cluster)])
    sent, brought = np.append(weights[inside], 0), np.pad(weights[outside], (0, clusters - 1))
    costs = sent[:, None] * np.pad(outward, [(0, 1), (0, 0)])[:, others]
    costs += brought * np.pad(inward[outside], (0, clusters - 1))
    shifts = sent[:, None] - brought
    before = limits.misses(sizes[cluster]) ** 2 + limits.misses(sizes[others]) ** 2
    after = limits.misses(sizes[cluster] - shifts) ** 2 + limits.misses(sizes[others] + shifts) ** 2
    gains = before * (1 - 1e-9) - after
    if gains.max() <= 0:
        return False
    leaver, comer = divmod(
        int(np.where(gains >= gains.max() / 2, costs, np.inf).argmin()), len(others)
    )
    labels[inside[leaver : leaver + 1]], labels[outside[comer : comer + 1]] = others[comer], cluster
    return True


def _least(rows: Array, keys: Array, count: int) -> Array:
    return rows[keys[rows].argpartition(count)[:count]] if len(rows) > count else rows
