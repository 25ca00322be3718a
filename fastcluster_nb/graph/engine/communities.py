"""Communities at a given resolution, at one that suits the graph, or in a given number."""

import math
from collections.abc import Callable, Iterator

import numpy as np
from numpy.random import Generator

from ...geometry.graph.union_find import components
from ...runtime.arrays import Array
from ...runtime.threads import Team
from .leiden import leiden, modularity
from .weighted import Graph, contract, heaviest_in_rows

#: Iterations of the Leiden method: few on a large graph, and more while they cost this little.
FEWEST_ITERATIONS, MOST_ITERATIONS, CHEAP_NS = 2, 8, 40_000_000
#: Resolutions are tried on a contracted graph, whose nodes hold at most about this many of the graph's.
ATOM_NODES = 100
#: The search for a resolution ends within this factor of its aim, or after this many trials.
NEAR_ENOUGH, MOST_TRIALS = 1.05, 12
#: Newman's estimate takes edges for independent evidence. Those between neighbours are not, since
#: they come in triangles, and so the full estimate cuts every cloud of points into patches.
EVIDENCE = 0.35
#: Below this, modularity prefers one community even to two that keep three edges in four inside.
LEAST_RESOLUTION = 0.5
#: A given number is merged from this many times as many. At the resolution that gives the number
#: itself, stray groups hold places for which whole classes are joined.
SURPLUS = 1.3
#: Each round of merging makes this share of the merges that are left.
MERGED_AT_ONCE = 1 / 8


def at_resolution(
    graph: Graph, resolution: float, random: Generator, team: Team, start: Array | None = None
) -> Array:
    """Return connected communities of high modularity. A `start` counts as the first iteration."""
    iterations = int(np.clip(CHEAP_NS / graph.pass_ns, FEWEST_ITERATIONS, MOST_ITERATIONS))
    labels = leiden(graph, resolution, random, team, rough=True) if start is None else start
    for _ in range(iterations - 1):
        labels = leiden(graph, resolution, random, team, labels)
    return labels


def at_own_resolution(graph: Graph, random: Generator, team: Team) -> tuple[Array, float]:
    """Return communities, with a resolution that agrees with what they show of the graph."""

    def shortfall(communities: Graph, resolution: float) -> float:
        return max(EVIDENCE * _newman_estimate(communities), LEAST_RESOLUTION) / resolution

    return _search(graph, 1.0, shortfall, random, team)


def in_number(graph: Graph, wanted: int, random: Generator, team: Team) -> tuple[Array, float]:
    """Return `wanted` connected communities, or the graph's pieces if they are more."""
    aim = min(max(SURPLUS * wanted, wanted + 1), graph.nodes)

    def shortfall(communities: Graph, resolution: float) -> float:
        # Pieces that stand alone do not merge at any resolution, so the search would never end.
        return (
            aim / communities.nodes if len(communities.targets) else max(1, aim / communities.nodes)
        )

    labels, resolution = _search(graph, aim / 16, shortfall, random, team)
    while (count := labels.max() + 1) < wanted:
        resolution *= 2 * wanted / count
        labels = at_resolution(graph, resolution, random, team)
    return _merged(contract(graph, labels, team), wanted, resolution, team)[labels], resolution


def coarser_levels(
    communities: Graph, resolution: float, random: Generator, team: Team
) -> Iterator[Array]:
    """Group communities into ever fewer, at most half as many each time, but never into one."""
    groups = np.arange(communities.nodes)
    while len(communities.targets) and resolution > 0:
        resolution /= math.sqrt(2)
        labels = leiden(communities, resolution, random, team)
        coarse = contract(communities, labels, team)
        if coarse.nodes == 1:
            return
        if 2 * coarse.nodes <= communities.nodes or not len(coarse.targets):
            groups, communities = labels[groups], coarse
            yield groups


def _newman_estimate(communities: Graph) -> float:
    """The resolution at which modularity is the likelihood of the planted partition that fits best."""
    expected = -modularity(communities, 1) + (inside := modularity(communities, 0))
    if not 0 < expected < inside < 1:
        return 0.0
    within, between = inside / expected, (1 - inside) / (1 - expected)
    return (within - between) / math.log(within / between)


def _search(
    graph: Graph,
    resolution: float,
    shortfall: Callable[[Graph, float], float],
    random: Generator,
    team: Team,
) -> tuple[Array, float]:
    """Find the resolution at which `shortfall` is one; it is more where the resolution is too low.

    Trials run on the communities of a far higher resolution, which are far fewer than the nodes.
    """
    atom_of = leiden(graph, graph.nodes / ATOM_NODES + 16 * resolution, random, team, rough=True)
    atoms, low, high = contract(graph, atom_of, team), 0.0, math.inf
    for trial in range(MOST_TRIALS):
        labels = leiden(atoms, resolution, random, team, rough=True)
        ratio = shortfall(contract(atoms, labels, team), resolution)
        if max(ratio, 1 / ratio) < NEAR_ENOUGH or trial == MOST_TRIALS - 1:
            break
        low, high = (resolution, high) if ratio > 1 else (low, resolution)
        if high < low * NEAR_ENOUGH:
            break
        # The number of communities grows more slowly than the resolution, so steps overshoot a little.
        step = max(resolution * ratio**1.5, min(resolution * ratio, LEAST_RESOLUTION))
        resolution = step if low < step < high else math.sqrt(low * high)
    return at_resolution(graph, resolution, random, team, labels[atom_of]), resolution


def _merged(communities: Graph, wanted: int, resolution: float, team: Team) -> Array:
    """Join the adjacent communities that lose least modularity, until `wanted` or no edges are left."""
    price = resolution / (communities.volumes.sum() or 1)
    groups = np.arange(communities.nodes, dtype=np.int32)
    while communities.nodes > wanted and len(communities.targets):
        starts, targets, weights, volumes = communities
        nodes = np.arange(communities.nodes, dtype=np.int32)
        sources = nodes.repeat(np.diff(starts))
        gains = weights - price * volumes[sources] * volumes[targets]
        best = heaviest_in_rows(starts, gains)
        most = math.ceil(MERGED_AT_ONCE * (communities.nodes - wanted))
        chosen = best[np.argsort(-gains[best], stable=True)[:most]]
        labels = components(np.column_stack([sources[chosen], targets[chosen]]), nodes, team)
        groups, communities = labels[groups], contract(communities, labels, team)
    return groups
