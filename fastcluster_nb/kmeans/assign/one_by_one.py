"""Assignment of a handful of rows, which reads the centres once for each and keeps nothing."""

import numpy as np

from ...geometry.data.rows import DenseRows, dense_rows
from ...geometry.distance.exact import squared_distance
from ...runtime.arrays import Array
from ...runtime.jit import kernel


def nearest_one_by_one(X: DenseRows, centres: Array) -> tuple[Array, float]:
    """Return each row's nearest centre, and the sum of all squared distances.

    The centres may be float32. If the sum is finite, so are they.
    """
    labels = np.zeros(X.shape[0], np.int32)
    return labels, _assign(X, dense_rows(centres), labels)


@kernel
def _assign(X: DenseRows, centres: DenseRows, labels: Array) -> float:
    total = 0.0
    for row in range(len(labels)):
        least = np.inf
        for centre in range(len(centres.values)):
            square = squared_distance(X, row, centres, centre)
            total += square
            if square < least:
                labels[row], least = centre, square
    return total
