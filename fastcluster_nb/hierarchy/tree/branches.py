"""Passes over a tree's `children`, in which merge i makes node `rows + i`."""

import numpy as np

from ...runtime.arrays import Array
from ...runtime.jit import kernel


def branch_of_rows(children: Array, made: Array) -> Array:
    """Return the topmost node above each row, among the merges that are `made`."""
    tops = np.arange(2 * len(children) + 1)
    _hand_down(children, made, tops)
    return tops[: len(children) + 1]


@kernel
def _hand_down(children: Array, made: Array, tops: Array) -> None:
    for merge in range(len(children) - 1, -1, -1):
        if made[merge]:
            tops[children[merge, 0]] = tops[children[merge, 1]] = tops[len(children) + 1 + merge]


def highest_below(children: Array, heights: Array) -> Array:
    """Return the greatest height in each merge's branch."""
    highest = np.empty_like(heights)
    _highest_below(children, heights, highest)
    return highest


@kernel
def _highest_below(children: Array, heights: Array, highest: Array) -> None:
    rows = len(children) + 1
    for merge in range(len(children)):
        highest[merge] = heights[merge]
        for child in children[merge]:
            if child >= rows:
                highest[merge] = max(highest[merge], highest[child - rows])


def label_branches(children: Array, made: Array, labels: Array) -> None:
    """Fill in each row's branch, counted from zero in order of first row."""
    _number_by_first_row(branch_of_rows(children, made), np.full(2 * len(labels), -1), labels)


@kernel
def _number_by_first_row(tops: Array, numbers: Array, labels: Array) -> None:
    count = 0
    for row in range(len(tops)):
        if numbers[tops[row]] < 0:
            numbers[tops[row]], count = count, count + 1
        labels[row] = numbers[tops[row]]
