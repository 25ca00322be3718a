"""Whether the k-d tree or brute force searches faster."""

from collections.abc import Callable

import numpy as np

from ...runtime.arrays import Array
from ...runtime.threads import Team
from ..data.rows import DenseRows, dense_rows
from ..distance.norms import Euclidean, Norm, reduced
from ..spaces.dense import DenseSpace
from ..spaces.scale import Scale
from .kdtree import RUN, KDTree

#: Points that are tried against the leaves, to judge how well a tree prunes. About this many leaves
#: are enough to show it.
PROBES, PROBED_LEAVES = 16, 1024
#: Narrower data always search faster in the tree, and wider data seldom repay building one.
TREE_WIDTH, PROBED_WIDTH = 7, 64
#: With a recall below 1, wider rows than this are searched in buckets, even if the tree prunes.
EXACT_WIDTH = 12
#: A pair costs about this many times more in the tree than in quantised tiles, and than in blocks.
TILE_GAIN, BLOCK_GAIN = 5, 2
#: Packets pay with this many queries or more, and for this many neighbours or fewer. They share the tests
#: of boxes, which cost more in wide rows, and so pay for some more neighbours with each column.
PACKET_QUERIES, PACKET_NEIGHBOURS, NEIGHBOURS_PER_COLUMN = 256, 40, 3

EUCLIDEAN = Euclidean()


def kth_reduced(X: DenseRows, k: int, probes: Array, team: Team, norm: Norm = EUCLIDEAN) -> Array:
    """Return each probe's reduced distance to its k-th nearest row."""
    data, asking = DenseSpace(X, norm, Scale()), DenseSpace(dense_rows(probes), norm, Scale())
    distances = asking.measure(np.arange(asking.count), data, np.arange(data.count), team)
    distances.partition(k - 1, axis=1)
    return distances[:, k - 1]


def tree_prunes(
    tree: KDTree, X: DenseRows, reach: Callable[[Array], Array | float], norm: Norm = EUCLIDEAN
) -> bool:
    """Judge from a few points. `reach` gives the reduced radius that they would search."""
    count, width = X.shape
    if width <= TREE_WIDTH or count <= RUN * PROBES or width > PROBED_WIDTH:
        return width <= PROBED_WIDTH
    leaves = tree.leaves()
    leaves = leaves[:: 1 + len(leaves) // PROBED_LEAVES]
    probes = X.take(slice(None, None, count // PROBES))
    gaps = probes[:, None] - probes[:, None].clip(tree.lows[leaves], tree.highs[leaves])
    if norm.p == 2:
        to_leaves = np.einsum("ijk,ijk->ji", gaps, gaps)
    else:
        to_leaves = (np.max if norm.p == np.inf else np.sum)(reduced(norm, abs(gaps)), axis=2).T
    return bool(
        (to_leaves <= reach(probes)).mean() * (TILE_GAIN if norm.p == 2 else BLOCK_GAIN) < 1
    )
