"""The four forms that the components' covariances can take.

A *factor* is an upper triangular U for which U Uᵀ is the precision, or the diagonal of one.
"""

from abc import ABC, abstractmethod

import numpy as np
from numpy.random import RandomState
from scipy.linalg import lapack

from ...runtime.arrays import Array
from .moments import Moments, Sample, Weighing

#: What is added to each component's mass, so that one without rows divides by no zero.
TINY = 10 * np.finfo(np.float64).eps
#: A square this many times a variance leaves few of its digits.
FAR_SQUARES = 1e10

_SINGULAR = (
    "Fitting the mixture model failed because some components have ill-defined empirical "
    "covariance (for instance caused by singleton or collapsed samples). Try to decrease the "
    "number of components, increase reg_covar, or scale the input data."
)


class Form(ABC):
    """`matrices` says whether columns may be correlated."""

    matrices: bool

    @abstractmethod
    def shape(self, components: int, width: int) -> tuple[int, ...]:
        """The shape of the covariances, and so of precisions and factors."""

    @abstractmethod
    def free_values(self, components: int, width: int) -> int: ...

    @abstractmethod
    def covariances(self, moments: Moments, floor: float) -> Array: ...

    @abstractmethod
    def factors(self, covariances: Array) -> Array: ...

    @abstractmethod
    def factors_of_precisions(self, precisions: Array) -> Array: ...

    @abstractmethod
    def precisions(self, factors: Array) -> Array: ...

    @abstractmethod
    def stacked(self, values: Array, components: int, width: int) -> Array:
        """View covariances or factors as a stack of matrices, or of diagonals."""

    @abstractmethod
    def draw(self, mean: Array, covariance: Array, count: int, random: RandomState) -> Array: ...

    def moments(self, sample: Sample, weigh: Weighing, guesses: Array) -> Moments:
        return sample.moments(weigh, guesses, self.matrices)

    def moments_of_seeds(self, sample: Sample, seeds: Array) -> Moments:
        """Each component has one row."""
        scatters = np.zeros(seeds.shape + seeds.shape[1:] * self.matrices)
        return Moments(np.nan, np.ones(len(seeds)), seeds, scatters)


class Full(Form):
    matrices = True

    def shape(self, components: int, width: int) -> tuple[int, ...]:
        return components, width, width

    def free_values(self, components: int, width: int) -> int:
        return components * width * (width + 1) // 2

    def covariances(self, moments: Moments, floor: float) -> Array:
        width = moments.means.shape[1]
        return moments.scatters / (moments.masses + TINY)[:, None, None] + floor * np.eye(width)

    def factors(self, covariances: Array) -> Array:
        factors = np.empty_like(covariances)
        for at in np.ndindex(covariances.shape[:-2]):
            upper, failed = lapack.dpotrf(covariances[at].T)
            if failed:
                raise ValueError(_SINGULAR)
            factors[at] = lapack.dtrtri(upper, overwrite_c=True)[0]
        return factors

    def factors_of_precisions(self, precisions: Array) -> Array:
        """With rows and columns in reverse order, a lower triangle is an upper one."""
        return np.linalg.cholesky(precisions[..., ::-1, ::-1])[..., ::-1, ::-1]

    def precisions(self, factors: Array) -> Array:
        return np.asarray(factors @ factors.swapaxes(-1, -2))

    def stacked(self, values: Array, components: int, width: int) -> Array:
        return values.reshape(-1, width, width)

    def draw(self, mean: Array, covariance: Array, count: int, random: RandomState) -> Array:
        return random.multivariate_normal(mean, covariance, count)


class Tied(Full):
    """The moments' scatters matter only through their sum."""

    def shape(self, components: int, width: int) -> tuple[int, ...]:
        return width, width

    def free_values(self, components: int, width: int) -> int:
        return super().free_values(1, width)

    def covariances(self, moments: Moments, floor: float) -> Array:
        width = moments.means.shape[1]
        return np.asarray(
            moments.scatters.sum(axis=0) / moments.masses.sum() + floor * np.eye(width)
        )

    def moments(self, sample: Sample, weigh: Weighing, guesses: Array) -> Moments:
        return sample.pooled(weigh, guesses)

    def moments_of_seeds(self, sample: Sample, seeds: Array) -> Moments:
        """scikit-learn's start, which takes the seeds' products from those of all rows.

        Its products are about zero. A column so far from there that they would be singular is centred.
        """
        _, (count,), (mean,), (scatter,) = sample.whole
        origin = np.where(
            mean**2 > FAR_SQUARES * (scatter.diagonal() / count + sample.floor), mean, 0
        )
        gap, gaps = mean - origin, seeds - origin
        products = scatter + count * np.outer(gap, gap) - gaps.T @ gaps
        return Moments(np.nan, np.ones(len(seeds)), seeds, products[None])


class Diagonal(Form):
    matrices = False

    def shape(self, components: int, width: int) -> tuple[int, ...]:
        return components, width

    def free_values(self, components: int, width: int) -> int:
        return components * width

    def covariances(self, moments: Moments, floor: float) -> Array:
        return np.asarray(moments.scatters / (moments.masses + TINY)[:, None] + floor)

    def factors(self, covariances: Array) -> Array:
        if not (covariances > 0).all():
            raise ValueError(_SINGULAR)
        return np.asarray(1 / np.sqrt(covariances))

    def factors_of_precisions(self, precisions: Array) -> Array:
        return np.asarray(np.sqrt(precisions))

    def precisions(self, factors: Array) -> Array:
        return factors * factors

    def stacked(self, values: Array, components: int, width: int) -> Array:
        return np.broadcast_to(values.reshape(components, -1), (components, width))

    def draw(self, mean: Array, covariance: Array, count: int, random: RandomState) -> Array:
        return np.asarray(mean + random.standard_normal((count, len(mean))) * np.sqrt(covariance))


class Spherical(Diagonal):
    def shape(self, components: int, width: int) -> tuple[int, ...]:
        return (components,)

    def free_values(self, components: int, width: int) -> int:
        return components

    def covariances(self, moments: Moments, floor: float) -> Array:
        return np.asarray(super().covariances(moments, floor).mean(axis=1))


FORMS: dict[str, Form] = {
    "full": Full(),
    "tied": Tied(),
    "diag": Diagonal(),
    "spherical": Spherical(),
}
