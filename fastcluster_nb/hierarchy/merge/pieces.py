"""The edges of a connectivity graph, with those that join its pieces."""

from typing import Any

import numpy as np
import scipy.sparse

from ...geometry.distance.norms import reduced
from ...geometry.graph.union_find import components
from ...geometry.search.index import Index
from ...geometry.spaces.dense import DenseSpace
from ...geometry.spaces.space import Space
from ...runtime.arrays import Array, row_blocks
from ...runtime.sorting import sort_in_place
from ...runtime.threads import Team
from ..spanning.plan import spanning_edges

#: As in scikit-learn, every two pieces get their shortest link; but with more pieces than this,
#: those links would be too many.
MOST_PIECES = 256
#: Boxes rule rows out up to this many columns, and their bounds are trusted to this share.
BOX_WIDTH, MARGIN = 12, 1 - 1e-10


def graph_edges(connectivity: Any, space: Space, team: Team) -> tuple[Array, int]:
    """Return the edges of a connected graph, each once, and the pieces that the given one had."""
    count, graph = space.count, scipy.sparse.coo_array(connectivity)
    if graph.shape != (count, count):
        raise ValueError(
            f"Wrong shape for connectivity matrix: {graph.shape} when X has {count} rows"
        )
    edges = _distinct_edges(graph, team)
    pieces = components(edges, np.arange(count, dtype=np.int32), team)
    total = int(pieces.max()) + 1
    if total > MOST_PIECES:
        ends = spanning_edges(Index(space), team)[0]
        edges = np.concatenate([edges, ends[pieces[ends[:, 0]] != pieces[ends[:, 1]]]])
    elif total > 1:
        edges = np.concatenate([edges, *_shortest_links(pieces, space, team)])
    return edges, total


def _distinct_edges(graph: Any, team: Team) -> Array:
    """Return each edge once, smaller end first, and without loops."""
    count = graph.shape[0]
    keys = np.minimum(graph.row, graph.col, dtype=np.int64) * count
    keys += np.maximum(graph.row, graph.col)
    keys = keys[(graph.data != 0) & (graph.row != graph.col)]
    sort_in_place(keys, team)
    keys = keys[np.diff(keys, prepend=-1) != 0]
    return np.column_stack(np.divmod(keys, count))


def _shortest_links(pieces: Array, space: Space, team: Team) -> list[Array]:
    """Search each piece for the rows of all the smaller ones."""
    sizes = np.bincount(pieces)
    rows = np.lexsort([pieces, -sizes[pieces]])
    starts = np.flatnonzero(np.diff(pieces[rows], prepend=-1))
    links, placed = [], space.subset(rows, team)
    for piece in team.steps("Joining pieces", range(len(starts) - 1)):
        start, later = starts[piece], starts[piece + 1 :]
        index = Index(placed.subset(np.arange(start, later[0]), team))
        asking = _may_be_nearest(placed, index, later, team)
        found = index.nearest(placed.subset(asking, team), 1, team)
        best = _least_of_each(found.distances[:, 0], asking.searchsorted(later))
        links.append(rows[np.column_stack([asking[best], start + found.rows[best, 0]])])
    return links


def _least_of_each(values: Array, starts: Array) -> Array:
    """Return where each run of values, from one of the `starts` to the next, is first least."""
    least = np.minimum.reduceat(values, starts).repeat(np.diff(starts, append=len(values)))
    places = np.flatnonzero(values == least)
    return places[places.searchsorted(starts)]


def _may_be_nearest(space: Space, index: Index, starts: Array, team: Team) -> Array:
    """Of the pieces from `starts` on, keep the rows that the indexed piece's box does not rule out."""
    rows = np.arange(starts[0], space.count)
    if not isinstance(space, DenseSpace) or space.width > BOX_WIDTH:
        return rows
    tree, join = index.tree(team), np.maximum if space.norm.p == np.inf else np.add
    bounds, starts = np.empty(len(rows)), starts - starts[0]
    for some in row_blocks(len(rows), space.width):
        columns = space.rows.between(rows[0], space.count).take(some).T.copy()
        gaps = np.abs(columns - columns.clip(tree.lows[0, :, None], tree.highs[0, :, None]))
        bounds[some] = join.reduce(reduced(space.norm, gaps)) * MARGIN
    likeliest = space.subset(rows[_least_of_each(bounds, starts)], team)
    known = index.nearest_reduced(likeliest, 1, 1, team).distances[:, 0]
    return rows[bounds <= known.repeat(np.diff(starts, append=len(rows)))]
