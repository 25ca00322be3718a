"""Expectation-maximisation (Dempster, Laird and Rubin, 1977), with one pass for each iteration."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from ...runtime.arrays import Array
from .covariances import TINY, Form
from .densities import Components, components_of
from .moments import Moments, Sample, by_model


class Mixture(NamedTuple):
    """`factors` are the Cholesky factors of the precisions, in the shape of the covariances."""

    weights: Array
    means: Array
    covariances: Array
    factors: Array


class Run(NamedTuple):
    """`bounds` has the mean log likelihood before each iteration."""

    mixture: Mixture
    bounds: list[float]
    converged: bool


def components(form: Form, weights: Array, means: Array, factors: Array) -> Components:
    return components_of(weights, means, form.stacked(factors, *means.shape))


def weights_and_means(moments: Moments, total: float) -> tuple[Array, Array]:
    """As in scikit-learn, the mean of a component that loses all its rows sinks to zero."""
    masses = moments.masses
    kept = np.where(masses < 0.5, masses / (masses + TINY), 1)
    return (masses + TINY) / total, moments.means * kept[:, None]


def iterate(
    sample: Sample, form: Form, mixture: Mixture, bound: float, steps: Iterable[int], tol: float
) -> Run:
    """Improve a mixture until the mean log likelihood, last at `bound`, changes by less than `tol`."""
    bounds = [bound]
    for _ in steps:
        model = components(form, mixture.weights, mixture.means, mixture.factors)
        moments = form.moments(sample, partial(by_model, model), mixture.means)
        covariances = form.covariances(moments, sample.floor)
        weights, means = weights_and_means(moments, (moments.masses + TINY).sum())
        mixture = Mixture(weights, means, covariances, form.factors(covariances))
        bounds.append(moments.log_likelihood / sample.X.shape[0])
        if abs(bounds[-1] - bounds[-2]) < tol:
            return Run(mixture, bounds[1:], converged=True)
    return Run(mixture, bounds[1:], converged=False)
