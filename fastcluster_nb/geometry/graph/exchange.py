"""The minimum spanning tree by brute force: guess one, and exchange edges until none improves it.

An edge weighs the most of its reduced length and its two ends' `cores`. It improves a tree if it is
lighter than the heaviest edge on the path between its ends, their *bottleneck*. Lists of nearest
neighbours make a guess that is nearly right, so one sweep of all pairs finds the few rows that
have such an edge. Bottlenecks only fall, so later sweeps need only those rows.
"""

from typing import Any, NamedTuple

import numpy as np

from ...runtime.arrays import Array, i64, u32, u64
from ...runtime.jit import helper, kernel
from ...runtime.simd.operations import highest_bit
from ...runtime.sorting import stable_order, take_rows
from ...runtime.threads import SCATTERED_NS, Team
from ..search.found import Neighbours
from ..search.index import Index
from ..search.sweep import Sweep, Visit
from ..search.visit import NOWHERE, exactly, visit
from .union_find import find, new_forest

#: Neighbours through which each piece of a guess is joined to others.
PIECE_NEIGHBOURS = 8
#: The guess is first improved among ever larger samples, each this many times the last, from about
#: this many rows on. A poor edge between two clusters is then not beaten by all their pairs.
SAMPLE_GROWTH, LEAST_SAMPLE = 8, 256
NO_EDGE = -1


class Forest(NamedTuple):
    """A minimum spanning forest of some edges, and its rows in the order of a dendrogram.

    `gaps[p]` is the bottleneck between rows `line[p]` and `line[p + 1]`, and that of any two rows is
    the widest gap between them. `pieces` gives each row the first row of its piece.
    """

    ends: Array
    weights: Array
    line: Array
    gaps: Array
    pieces: Array


class Improving(NamedTuple):
    """Each row's lightest improving edge. No unlisted edge of a row is lighter than its floor.

    `widest[j, p]` is just below the widest of the 2ʲ gaps from place p on.
    """

    places: Array
    widest: Array
    cores: Array
    floors: Array
    weights: Array
    targets: Array

    def reaches(self, rows: Array, others: Array) -> Array:
        """`_below_bottleneck`, for arrays."""
        one, two = self.places[rows], self.places[others]
        level = np.frexp(np.maximum(abs(one - two), 1))[1] - 1
        left, right = np.minimum(one, two) * (one != two), np.maximum(one, two) - (1 << level)
        return np.where(
            one == two, NOWHERE, np.maximum(self.widest[level, left], self.widest[level, right])
        )


def spanning_by_exchange(
    index: Index, listed: Neighbours, cores: Array, team: Team, most_swept: float = np.inf
) -> tuple[Array, Array]:
    """Return the edges' rows and weights, given each row's nearest rows and reduced distances.

    If there are more rows than `most_swept`, only a sample improves the guess, and the tree is not exact.
    """
    count, (firsts, ranks) = len(cores), index.copies(team)
    floors, copies = np.maximum(cores, listed.distances[:, -1]), np.flatnonzero(ranks)
    ends, weights = _listed_edges(np.arange(count), listed, cores)
    forest = kruskal(
        np.vstack([np.column_stack([firsts[copies], copies]), ends]),
        np.concatenate([cores[copies], weights]),
        count,
        team,
    )
    leaders = _densest_of_pieces(forest, floors, team) if count > most_swept else ranks[:0]
    while len(forest.ends) < count - 1:
        forest = _with_edges(
            forest, *_edges_between_pieces(index, forest, cores, floors, team), team
        )
    steps = [1 + int(count // most_swept)]
    while count >= steps[0] * SAMPLE_GROWTH * LEAST_SAMPLE:
        steps.insert(0, steps[0] * SAMPLE_GROWTH)
    distinct = np.flatnonzero(ranks == 0)
    if count > most_swept:  # even steps could pass over whole clusters of rows that take turns
        np.random.default_rng(index.seed).shuffle(distinct)
    sweep = index.sweep(team)
    with team.stage("Spanning tree", sweep.pair_ns * (len(distinct) / steps[-1]) ** 2 / 2):
        for step in steps:
            chosen = np.zeros(count, np.bool_)
            chosen[distinct[::step]] = True
            chosen[leaders] = step == steps[-1]  # however small, each piece has its links improved
            while np.count_nonzero(chosen) > 1:
                found = _improving_edges(sweep, forest, chosen, cores, floors, team)
                chosen = found.targets != NO_EDGE
                if (rows := np.flatnonzero(chosen)).size:
                    ends = np.column_stack([rows, found.targets[rows]])
                    forest = _with_edges(forest, ends, found.weights[rows], team)
    return forest.ends, forest.weights


def _listed_edges(names: Array, listed: Neighbours, cores: Array) -> tuple[Array, Array]:
    """Return the edges in the lists of rows `names`, which list one another by their places there."""
    own = cores[names]
    weights = np.maximum(np.maximum(listed.distances, own[:, None]), own[listed.rows])
    ends = np.empty((*weights.shape, 2), np.int32)
    ends[..., 0], ends[..., 1] = names[:, None], names[listed.rows]
    return ends.reshape(-1, 2), weights.reshape(-1)


def _densest_of_pieces(forest: Forest, floors: Array, team: Team) -> Array:
    """Let the row in the densest spot of each piece stand for it."""
    by_floor = stable_order(floors, team)
    return np.asarray(by_floor[np.unique(forest.pieces[by_floor], return_index=True)[1]])


def _edges_between_pieces(
    index: Index, forest: Forest, cores: Array, floors: Array, team: Team
) -> tuple[Array, Array]:
    rows = _densest_of_pieces(forest, floors, team)
    k = min(PIECE_NEIGHBOURS, len(rows))
    return _listed_edges(rows, index.subset(rows, team).nearest_reduced(None, k, k, team), cores)


def _with_edges(forest: Forest, ends: Array, weights: Array, team: Team) -> Forest:
    ends, weights = np.vstack([forest.ends, ends]), np.concatenate([forest.weights, weights])
    return kruskal(ends, weights, len(forest.line), team)


def kruskal(ends: Array, weights: Array, count: int, team: Team) -> Forest:
    order = stable_order(weights, team)
    ends, weights = take_rows(ends.astype(np.int32, copy=False), order, team), weights[order]
    pieces, kept = new_forest(np.ones(count, np.bool_)), np.empty(len(ends), np.bool_)
    tails, following, gaps = np.arange(count), np.zeros(count, np.int64), np.empty(count)
    args = ends, weights, pieces, tails, following, gaps, kept
    team.alone.run(_join_lines, len(ends), SCATTERED_NS / 10 * len(ends), *args)
    line = np.empty(count, np.int32)
    _walk(pieces, following, line)
    return Forest(ends[kept], weights[kept], line, gaps[line[:-1]], pieces[:count])


@kernel
def _join_lines(
    first: int,
    last: int,
    ends: Array,
    weights: Array,
    pieces: Array,
    tails: Array,
    following: Array,
    gaps: Array,
    kept: Array,
) -> None:
    """Each piece is a line of rows from its root to its tail. An edge puts two lines end to end."""
    for edge in range(first, last):
        one, other = find(pieces, ends[edge, 0]), find(pieces, ends[edge, 1])
        head, next_head = min(one, other), max(one, other)
        kept[edge] = one != other
        if one != other:
            following[tails[head]], gaps[tails[head]] = next_head, weights[edge]
            tails[head], pieces[next_head] = tails[next_head], head


@kernel
def _walk(pieces: Array, following: Array, line: Array) -> None:
    """Write out the first row's line, which is whole once there is one piece."""
    row = 0
    for place in range(len(line)):
        line[place], row = row, following[row]
        find(pieces, place)


def _improving_edges(
    sweep: Sweep, forest: Forest, chosen: Array, cores: Array, floors: Array, team: Team
) -> Improving:
    spots, count = np.flatnonzero(chosen[forest.line]), len(chosen)
    rows, gaps = forest.line[spots], np.maximum.reduceat(forest.gaps[: spots[-1]], spots[:-1])
    widest = np.empty((len(gaps).bit_length(), len(gaps)))
    widest[0] = np.where(gaps > 0, np.nextafter(gaps, 0), NOWHERE)
    for level in range(1, len(widest)):
        half, size = 2 ** (level - 1), len(gaps) + 1 - 2**level
        below = widest[level - 1]
        np.maximum(below[:size], below[half : half + size], out=widest[level, :size])
    places = np.empty(count, np.int32)
    places[rows] = np.arange(len(rows))
    weights, targets = np.full(count, np.inf), np.full(count, NO_EDGE, np.int32)
    found = Improving(places, widest, cores, floors, weights, targets)
    sweep.each_pair(
        Visit(_improve, found, "Spanning tree", reaches=found.reaches), rows, team, in_order=True
    )
    return found


@helper
def _below_bottleneck(found: Improving, row: int, other: int) -> float:
    """As a reach: two rows' bottleneck is at most the greater of theirs with any third row."""
    one, two = i64(found.places[u32(row)]), i64(found.places[u32(other)])
    if one == two:
        return NOWHERE
    level = highest_bit(abs(one - two))
    left, right = u64(min(one, two)), u64(max(one, two) - (1 << level))
    return float(max(found.widest[u64(level), left], found.widest[u64(level), right]))


@helper
def _meet(
    found: Improving, judge: Any, query: int, row: int, low: float, high: float, spare: Array
) -> None:
    least, limit = (
        max(low, found.floors[query], found.floors[row]),
        _below_bottleneck(found, query, row),
    )
    if least <= limit and least < max(found.weights[query], found.weights[row]):
        weight = max(exactly(judge, query, row, low), found.cores[query], found.cores[row])
        for _ in range(2):
            if weight <= limit and weight < found.weights[query]:
                found.weights[query], found.targets[query] = weight, row
            query, row = row, query


@kernel
def _improve(first: int, last: int, pairs: Any, found: Improving, scratch: Any) -> None:
    visit(first, last, pairs, found, _below_bottleneck, _meet, scratch)
