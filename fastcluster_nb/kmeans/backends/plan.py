"""Choosing how rows in memory find their nearest centre. Every route gives the same labels and seeds."""

from enum import Enum, auto
from typing import NamedTuple

from ...geometry.data.rows import DenseRows, Rows, SparseRows
from ..assign.direct import direct_ns

#: Points in a leaf: large, since a leaf is measured with whole vectors and costs little.
LEAF_SIZE = 256
#: Boxes stop ruling centres out in wider data.
TREE_WIDTH = 4
#: The pairs for each row that building a tree must save.
TREE_PAIRS = 400
#: With fewer centres, int8 saves less on them than its rechecks of the rows cost.
BYTE_CENTRES = 64
#: So few centres are seeded sooner than the rows are quantised. Unless rows are wide, one tile
#: measures them all sooner than bounds would spare them.
FEW_CENTRES, WIDE = 4, 32
#: Up to this many values, setting anything up costs more than it saves.
FEW_VALUES = 65_536
#: So few rows would leave most of a tile empty.
FEW_ROWS = 8
#: A pass over quantised rows spends about this on each whatever the centres, even after pruning.
QUANTISED_ROW_NS = 4
#: The calls that begin such a pass; setting up the first takes four times as long.
SET_UP_NS = 10_000
#: Quantising costs this for each row and for each value.
QUANTISE_ROW_NS, QUANTISE_VALUE_NS = 12, 0.7
#: Data larger than this come from memory on every pass, at this cost for each byte.
CACHED_BYTES, BYTE_NS = 2**24, 0.015
#: Values that a single pass quantises at a time, so that they stay in the cache.
SLAB_VALUES = 2**22


class Route(Enum):
    """Each names a file of `assign/` and, but for `HAMERLY`, one of `seed/`."""

    DIRECT = auto()
    HAMERLY = auto()
    TREE = auto()
    QUANTISED = auto()
    SPARSE = auto()


class Workload(NamedTuple):
    """About how many passes over the rows there will be, with how many centres each."""

    clusters: int
    passes: int

    @property
    def worth_bytes(self) -> bool:
        return self.clusters >= BYTE_CENTRES


def seeding_route(X: Rows, work: Workload) -> Route:
    if isinstance(X, SparseRows):
        return Route.SPARSE
    if _boxes_pay(X, work):
        return Route.TREE
    few = work.clusters <= FEW_CENTRES or X.size <= FEW_VALUES
    return Route.DIRECT if few else Route.QUANTISED


def assignment_route(X: Rows, work: Workload, clusters: int) -> Route:
    if isinstance(X, SparseRows):
        return Route.SPARSE
    if _boxes_pay(X, work):
        return Route.TREE
    if X.shape[1] < WIDE and clusters <= FEW_CENTRES:
        return Route.DIRECT
    if clusters == 2:
        return Route.HAMERLY
    return Route.DIRECT if _direct_pays(X, work, clusters) else Route.QUANTISED


def is_handful(X: DenseRows, clusters: int) -> bool:
    """Whether rows are measured one by one sooner than a tile is set up."""
    return X.shape[0] <= FEW_ROWS or (X.size + 4 * X.shape[0]) * clusters <= FEW_VALUES


def slab_rows(width: int, clusters: int) -> int:
    """Return the rows that a single pass takes at a time: enough to outweigh the centres."""
    return max(SLAB_VALUES // width, 16 * clusters)


def _boxes_pay(X: DenseRows, work: Workload) -> bool:
    return X.shape[1] <= TREE_WIDTH and work.clusters * work.passes >= TREE_PAIRS


def _direct_pays(X: DenseRows, work: Workload, clusters: int) -> bool:
    (count, width), size = X.shape, X.values.nbytes
    building = (count + clusters) * (QUANTISE_ROW_NS + QUANTISE_VALUE_NS * width) + 4 * SET_UP_NS
    quantised = SET_UP_NS + count * QUANTISED_ROW_NS + building / work.passes
    rereading = size * BYTE_NS if work.passes > 1 and size > CACHED_BYTES else 0
    return direct_ns(X, clusters) + rereading < quantised
