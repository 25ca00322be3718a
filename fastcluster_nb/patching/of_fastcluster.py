"""Stand-ins for the package `fastcluster`, which seaborn prefers to SciPy where it is installed."""

from typing import Any

import fastcluster
import numpy as np

from .. import api
from ..runtime.arrays import Array
from .stand_in import NotOffered, replaces


@replaces(fastcluster.linkage)
def linkage(
    X: Any, method: str = "single", metric: Any = "euclidean", preserve_input: bool = True
) -> Array:
    return api.linkage(X, method, metric)


@replaces(fastcluster.linkage_vector)
def linkage_vector(
    X: Any, method: str = "single", metric: Any = "euclidean", extraarg: Any = None
) -> Array:
    if metric != "euclidean" or np.ndim(X) != 2:
        raise NotOffered("it has its own definitions of the other metrics")
    return api.linkage(X, method)
