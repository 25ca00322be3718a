"""scikit-learn's checks for estimators."""

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastcluster_nb as fc


def expected_failures(estimator):
    """scikit-learn's own k-means fails these too: they shuffle the rows, which changes the seeds."""
    if not isinstance(estimator, fc.KMeans):
        return {}
    forms = ("dense", "sparse")
    return {
        f"check_sample_weight_equivalence_on_{form}_data": "seeds follow row order"
        for form in forms
    }


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [
        fc.KMeans(),
        fc.KMeans(3, init="random"),
        fc.DBSCAN(),
        fc.AgglomerativeClustering(),
        fc.HDBSCAN(),
    ],
    expected_failed_checks=expected_failures,
)
def test_estimator(estimator, check):
    check(estimator)
