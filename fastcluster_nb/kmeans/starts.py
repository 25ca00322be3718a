"""What `init` and `n_init` mean: where a run starts, and how many runs there are."""

import warnings
from typing import Any

import numpy as np
from numpy.random import RandomState

from ..inputs.validation import check_matrix, is_dask
from ..runtime.arrays import Array
from ..runtime.sampling import random_rows
from ..runtime.threads import Team
from .backends.backend import Backend
from .backends.chunked import Chunked
from .geometries import EUCLIDEAN, Geometry, has_direction
from .seed.plus_plus import plus_plus
from .seed.scalable import scalable_plus_plus, weighted_rows


def count_runs(estimator: Any, random_starts: int) -> int:
    """Resolve `n_init`, of which "auto" means `random_starts` unless the start is a good one."""
    init, n_init = estimator.init, estimator.n_init
    given = not (isinstance(init, str) or callable(init))
    if n_init == "auto":
        return 1 if given or init == "k-means++" else random_starts
    if given and n_init != 1:
        warnings.warn(
            "Explicit initial center position passed: performing only one init in "
            f"{type(estimator).__name__} instead of n_init={n_init}.",
            RuntimeWarning,
            stacklevel=4,
        )
    return 1 if given else int(n_init)


def starting_centres(
    init: Any,
    matrix: Any,
    backend: Backend,
    clusters: int,
    random: RandomState,
    geometry: Geometry = EUCLIDEAN,
) -> Array:
    """Return the float64 centres that one run starts from. A callable `init` is shown `matrix`."""
    if not isinstance(init, str):
        given = init(matrix, clusters, random_state=random) if callable(init) else init
        return _checked(given, (clusters, matrix.shape[1]), geometry, backend.team)
    if isinstance(backend, Chunked) and is_dask(matrix):  # each pass is dear, so take few
        if init == "k-means++":
            return scalable_plus_plus(backend, clusters, geometry.spherical, random)
        if backend.weights.size:
            return weighted_rows(backend, clusters, random)
    if init == "k-means++":
        return plus_plus(backend, clusters, random)
    rows = random_rows(backend.X.shape[0], backend.weights, clusters, random)
    return np.asarray(backend.X.take(rows))


def _checked(given: Any, shape: tuple[int, int], geometry: Geometry, team: Team) -> Array:
    centres = check_matrix(given, team, reset=False, name="init")
    axes = "clusters", "features of the data"
    for found, wanted, what in zip(centres.shape, shape, axes, strict=True):
        if found != wanted:
            raise ValueError(
                f"The shape of the initial centers {centres.shape} does not match the number of "
                f"{what} {wanted}."
            )
    rows = geometry.rows(centres, team)
    if geometry.has_zero_rows and not (directed := has_direction(rows, team)).all():
        raise ValueError(f"Row {directed.argmin()} of init has zero norm, so it has no direction.")
    return rows.take(np.arange(shape[0]))
