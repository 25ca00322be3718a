"""Every private name of scikit-learn's that we use, so that a change of theirs needs one edit here."""

from typing import Any

from sklearn.base import _fit_context as fit_context
from sklearn.metrics.pairwise import _VALID_METRICS as VALID_METRICS
from sklearn.utils import _safe_indexing as safe_indexing
from sklearn.utils._param_validation import (
    HasMethods,
    Hidden,
    Interval,
    RealNotInt,
    StrOptions,
    validate_params,
)
from sklearn.utils._set_output import _get_output_config as get_output_config
from sklearn.utils.validation import _check_feature_names_in as check_feature_names_in
from sklearn.utils.validation import _check_n_features as check_n_features
from sklearn.utils.validation import _check_sample_weight as check_sample_weight

__all__ = [
    "VALID_METRICS",
    "HasMethods",
    "Hidden",
    "Interval",
    "RealNotInt",
    "StrOptions",
    "check_feature_names_in",
    "check_n_features",
    "check_sample_weight",
    "fit_context",
    "get_output_config",
    "rounding_of_spectra",
    "safe_indexing",
    "validate_params",
]


def rounding_of_spectra() -> tuple[Any, Any]:
    """Return the two ways from eigenvectors to labels. Their package is slow to import."""
    from sklearn.cluster._spectral import cluster_qr, discretize

    return cluster_qr, discretize
