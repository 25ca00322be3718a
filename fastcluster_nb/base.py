"""What every estimator shares."""

import functools
from numbers import Integral, Real

from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils._param_validation import Interval

COUNT = Interval(Integral, 1, None, closed="left")
RADIUS = Interval(Real, 0, None, closed="neither")
N_JOBS = [COUNT, Interval(Integral, None, -1, closed="right"), None]


class Clusterer(ClusterMixin, BaseEstimator):
    @classmethod
    @functools.cache
    def _get_param_names(cls) -> list[str]:
        """scikit-learn inspects the signature on every fit, which a small fit notices."""
        return list(super()._get_param_names())
