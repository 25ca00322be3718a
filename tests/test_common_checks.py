"""scikit-learn's checks for estimators."""

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastcluster_nb as fc
from fastcluster_nb.kmeans.model import CentreModel


def expected_failures(estimator):
    """scikit-learn's own k-means fails these too: they shuffle the rows, which renumbers the clusters."""
    if not isinstance(estimator, CentreModel | fc.KMedoids | fc.HDBSCAN):
        return {}
    forms = ("dense", "sparse")
    failures = {
        f"check_sample_weight_equivalence_on_{form}_data": "seeds and numbers follow row order"
        for form in forms
    }
    if isinstance(estimator, fc.HDBSCAN):  # test_hdbscan.py tries the sparse formats instead
        for form in "array", "matrix":
            failures[f"check_estimator_sparse_{form}"] = (
                "it wants a probability for each class of y"
            )
    return failures


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [
        fc.KMeans(),
        fc.KMeans(3, init="random"),
        fc.DBSCAN(),
        fc.AgglomerativeClustering(),
        fc.FeatureAgglomeration(),
        fc.HDBSCAN(),
        fc.OPTICS(),
        fc.MeanShift(),
        fc.GaussianMixture(),
        fc.GaussianMixture(2, covariance_type="tied"),
        fc.KMeans(3, refine=True),
        fc.BisectingKMeans(3),
        fc.MiniBatchKMeans(3),
        fc.FuzzyCMeans(3),
        fc.DivisiveClustering(),
        fc.DivisiveClustering(method="diana"),
        fc.GraphClustering(),
        fc.SpectralClustering(2),
        fc.KMedoids(3),
        fc.NearestNeighbors(),
        fc.KNeighborsTransformer(),
        fc.Scaler(),
        fc.TableEncoder(),
    ],
    expected_failed_checks=expected_failures,
)
def test_estimator(estimator, check):
    check(estimator)
