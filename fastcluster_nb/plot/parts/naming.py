"""Writing each cluster's name among its points."""

import numpy as np
from matplotlib.axes import Axes

from ...runtime.arrays import Array
from .canvas import size_in_points, tag
from .labels import Labels
from .plane import Plane
from .raster import View

#: A name would hide a centre, or a cluster below this share or count of rows, so it is lifted.
SMALL_SHARE, FEW_ROWS = 0.02, 20
#: In points: that lift, a badge's height, and the width of one of its characters.
LIFT, BADGE_HEIGHT, CHARACTER = 12, 11, 5


def name_clusters(ax: Axes, plane: Plane, view: View, labels: Labels, centres: Array) -> None:
    """Name each cluster at the member nearest its median where no name or centre is in the way.

    The median itself would not do: that of a ring lies in some other cluster.
    """
    codes = np.arange(labels.noise_kinds, len(labels.names))
    sampled = labels.codes(plane.sample)
    size = np.array(size_in_points(ax))[:, None]
    scale = size / (view.high - view.low)
    taken = [(place, CHARACTER) for place in ((centres - view.low) * scale).T]
    for code, colour in zip(codes, labels.colours(codes), strict=True):
        rows = plane.sample[sampled == code]
        if not rows.size:
            rows = np.flatnonzero(labels.values == labels.names[code])
        points = plane.of_rows(rows)
        points = view.pull_in(points[:, np.isfinite(points).all(axis=0)])
        if not points.size:
            continue
        small = labels.sizes[code] < max(SMALL_SHARE * len(labels.values), FEW_ROWS)
        lift = LIFT if small or centres.size else 0
        places = (points - view.low) * scale + [[0], [lift]]
        width = CHARACTER * (len(str(labels.names[code])) + 1)
        best = _best_place(places, width, taken)
        taken.append((places[:, best], width))
        at_the_top = places[1, best] > size[1, 0]  # where the key is
        tag(ax, labels.names[code], colour, points[:, best], -lift if at_the_top else lift)


def _best_place(places: Array, width: int, taken: list[tuple[Array, int]]) -> int:
    x, y = places
    clashes = np.zeros(len(x), bool)
    for (other_x, other_y), other_width in taken:
        clashes |= (2 * abs(x - other_x) < width + other_width) & (abs(y - other_y) < BADGE_HEIGHT)
    return int(np.lexsort([np.hypot(x - np.median(x), y - np.median(y)), clashes])[0])
