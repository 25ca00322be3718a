"""The mixture that a run starts from: what the user gave, and the rest from `init_params`."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.random import RandomState
from sklearn.utils import check_array

from ..inputs.validation import is_dask
from ..kmeans.dataset import Dataset
from ..kmeans.estimator import KMeans
from ..kmeans.starts import starting_centres
from ..runtime.arrays import Array
from .engine.covariances import FORMS, Form
from .engine.em import Mixture, weights_and_means
from .engine.moments import ByChance, Moments, Sample, by_nearest

INIT_PARAMS = {"kmeans", "k-means++", "random", "random_from_data"}
#: scikit-learn draws rows by shuffling all their numbers, which takes too much memory beyond this.
SHUFFLED_ROWS = 2**27


class Given(NamedTuple):
    """The parts of a start that the user has fixed. The others are None."""

    weights: Any
    means: Any
    precisions: Any


def check_given(given: Given, kind: str, components: int, width: int) -> Given:
    """`kind` is the `covariance_type`."""
    weights = _checked(given.weights, (components,), "weights")
    means = _checked(given.means, (components, width), "means")
    shape = FORMS[kind].shape(components, width)
    precisions = _checked(given.precisions, shape, f"{kind} precision")
    if weights is not None:
        _check_weights(weights)
    if precisions is not None and FORMS[kind].matrices:
        symmetric = np.allclose(precisions, precisions.swapaxes(-1, -2))
        if not (symmetric and np.linalg.eigvalsh(precisions).min() > 0):
            raise ValueError(f"'{kind} precision' should be symmetric, positive-definite.")
    elif precisions is not None and precisions.min() <= 0:
        raise ValueError(f"'{kind} precision' should be positive.")
    parts = weights, means, precisions
    return Given(*(part if part is None else part.astype(np.float64) for part in parts))


def _checked(values: Any, shape: tuple[int, ...], name: str) -> Array | None:
    if values is None:
        return None
    array: Array = check_array(
        values, dtype=[np.float64, np.float32], ensure_2d=False, allow_nd=True, input_name=name
    )
    if array.shape != shape:
        raise ValueError(
            f"The parameter '{name}' should have the shape of {shape}, but got {array.shape}."
        )
    return array


def _check_weights(weights: Array) -> None:
    if weights.min() < 0 or weights.max() > 1:
        raise ValueError(  # scikit-learn has the two the wrong way round, and its tests insist
            "The parameter 'weights' should be in the range [0, 1], but got max value "
            f"{weights.min():.5f}, min value {weights.max():.5f}."
        )
    if abs(weights.sum() - 1) > (1e-6 if weights.dtype == np.float32 else 1e-8):
        raise ValueError(
            f"The parameter 'weights' should be normalized, but got sum(weights) = {weights.sum():.5f}."
        )


@dataclass
class Starts:
    """Draws from `random` as scikit-learn does. `kmeans` shares that, and has the right size."""

    method: str
    given: Given
    form: Form
    data: Dataset
    sample: Sample
    kmeans: KMeans
    random: RandomState

    def draw(self) -> Mixture:
        (weights, means, precisions), form = self.given, self.form
        if any(part is None for part in self.given):
            moments = self._moments()
            found = weights_and_means(moments, self.data.shape[0])
            weights = found[0] if weights is None else weights
            means = found[1] if means is None else means
        if precisions is None:
            covariances = form.covariances(moments, self.sample.floor)
            return Mixture(weights, means, covariances, form.factors(covariances))
        inverses = form.precisions(form.factors(precisions))
        return Mixture(weights, means, inverses, form.factors_of_precisions(precisions))

    def _moments(self) -> Moments:
        if self.method == "kmeans":
            centres = self.kmeans.fit(self.data.matrix).cluster_centers_.astype(np.float64)
            return self.form.moments(self.sample, partial(by_nearest, centres), centres)
        if self.method == "random":
            weigh = ByChance(self.random, in_order=not is_dask(self.data.matrix))
            guesses = self.data.rows.take(np.zeros(self.kmeans.n_clusters, int))
            return self.form.moments(self.sample, weigh, guesses)
        return self.form.moments_of_seeds(self.sample, self._seeds(self.kmeans.n_clusters))

    def _seeds(self, components: int) -> Array:
        data, count = self.data, self.data.shape[0]
        if self.method == "random_from_data" and count <= SHUFFLED_ROWS:
            return data.rows.take(self.random.choice(count, components, replace=False))
        init = "random" if self.method == "random_from_data" else self.method
        return starting_centres(
            init, data.matrix, data.backend(components, 1), components, self.random
        )
