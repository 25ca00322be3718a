"""The seven linkages, each stated once.

Ward, centroid and median work on squared Euclidean distances; their heights are the roots.
"""

from typing import Any

from ...runtime.jit import helper

SINGLE, COMPLETE, AVERAGE, WEIGHTED, WARD, CENTROID, MEDIAN = range(7)
METHODS = {
    "single": SINGLE,
    "complete": COMPLETE,
    "average": AVERAGE,
    "weighted": WEIGHTED,
    "ward": WARD,
    "centroid": CENTROID,
    "median": MEDIAN,
}
ON_SQUARES = (WARD, CENTROID, MEDIAN)
#: After these merges a cluster can be nearer to another than its parts were, so heights can fall.
INVERTING = (CENTROID, MEDIAN)


@helper
def second_share(method: int, first: float, second: float) -> float:
    """How much the second of two clusters, of these weights, counts in their union."""
    return 0.5 if method in (WEIGHTED, MEDIAN) else second / (first + second)


@helper
def ward_factor(one: Any, other: Any) -> Any:
    """Ward's value over the squared distance between centroids, for clusters of these weights."""
    return (one * other) * 2.0 / (one + other)


@helper
def lance_williams(
    method: int, to_a: float, to_b: float, between: float, a: float, b: float, other: float
) -> float:
    """The value from a third cluster to the union of two. `a`, `b` and `other` are their weights."""
    if method == SINGLE:
        return min(to_a, to_b)
    if method == COMPLETE:
        return max(to_a, to_b)
    if method == WARD:
        unit = 1 / (a + b + other)  # shares first, so that huge weights cannot overflow
        return (a + other) * unit * to_a + (b + other) * unit * to_b - other * unit * between
    # Neither share is taken from one, which could leave zero to multiply an infinite distance.
    of_a, of_b = second_share(method, b, a), second_share(method, a, b)
    mean = of_a * to_a + of_b * to_b
    return max(mean - of_a * of_b * between, 0.0) if method in INVERTING else mean
