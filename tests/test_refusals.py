"""The faults that fuzzing and the peers' tests have found, each in its plainest form."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

import fastcluster_nb as fc

from .samples import sample

X = sample("blobs", 6, 6)


def changed(form, **parts):
    matrix = scipy.sparse.eye_array(6, format=form)
    vars(matrix).update(parts)
    return matrix


def with_first_row(columns):
    matrix = changed("lil")
    matrix.rows[0] = columns
    return matrix


STEPS = np.arange(6)
MALFORMED = {
    "a column too high": lambda: changed("csr", indices=STEPS + 1),
    "a negative row": lambda: changed("csc", indices=STEPS - 1),
    "starts that return to zero": lambda: changed("csr", indptr=np.array([0, 99, 0, 0, 0, 0, 0])),
    "starts past the end": lambda: changed("csr", indptr=np.arange(7) * 2),
    "too few starts": lambda: changed("csr", indptr=STEPS),
    "indices of floats": lambda: changed("csr", indices=STEPS / 1),
    "a coordinate too high": lambda: changed("coo", coords=(STEPS + 1, STEPS)),
    "too few coordinates": lambda: changed("coo", coords=(STEPS, STEPS[:3])),
    "a block too far": lambda: changed("bsr", indices=STEPS + 1),
    "blocks that do not divide": lambda: changed("bsr", data=np.ones((6, 4, 4))),
    "too many offsets": lambda: changed("dia", offsets=STEPS),
    "a listed column too high": lambda: with_first_row([6]),
    "more columns than values": lambda: with_first_row([0, 1, 2]),
}
TAKERS = {
    "rows": lambda matrix: fc.KMeans(2).fit(matrix),
    "queries": lambda matrix: fc.nearest_neighbors(X, 1, matrix),
    "distances": lambda matrix: fc.HDBSCAN(metric="precomputed").fit(matrix),
    "connectivity": lambda matrix: fc.AgglomerativeClustering(connectivity=matrix).fit(X),
}


@pytest.mark.parametrize("role", TAKERS)
@pytest.mark.parametrize("fault", MALFORMED)
def test_a_malformed_sparse_matrix(fault, role):
    with pytest.raises(ValueError, match="malformed"):
        TAKERS[role](MALFORMED[fault]())


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr", "dia", "lil", "dok"])
@pytest.mark.parametrize("dense", [np.triu(X)[:, :4], np.zeros((6, 4))])
def test_every_sound_sparse_format_is_accepted(form, dense):
    matrix = scipy.sparse.bsr_array(dense, blocksize=(3, 2)).asformat(form)
    assert_array_equal(fc.k_distances(matrix, 2), fc.k_distances(dense, 2))


def test_a_mahalanobis_matrix_of_the_wrong_shape():
    with pytest.raises(ValueError, match="VI must have shape"):
        fc.DBSCAN(metric="mahalanobis", metric_params={"VI": np.eye(2)}).fit(X)


def test_two_values_of_p():
    with pytest.warns(SyntaxWarning, match="p is found in metric_params"):
        fc.DBSCAN(metric="minkowski", p=2, metric_params={"p": 1}).fit(X)
    fc.DBSCAN(metric="minkowski", p=1).fit(X).predict(X)  # hands its own p back, and must not warn


def test_a_power_whose_root_overflows():
    with pytest.raises(ValueError, match="so small"):
        fc.DBSCAN(metric="minkowski", p=1e-4).fit(X[:, :2])


@pytest.mark.parametrize("arguments", [([], 2), (1.0, [])])
def test_dbscan_clustering_takes_only_numbers(arguments):
    with pytest.raises(ValueError, match="must be an instance of 'float'"):
        fc.HDBSCAN().fit(X).dbscan_clustering(*arguments)


def test_hdbscan_sizes_beyond_64_bits():
    rows = sample("blobs", 100, 2)
    assert_array_equal(fc.HDBSCAN(2**70, min_samples=2).fit_predict(rows), -1)
    unlimited = fc.HDBSCAN(max_cluster_size=2**70)
    assert_array_equal(unlimited.fit_predict(rows), fc.HDBSCAN().fit_predict(rows))


@pytest.mark.parametrize("name", ["components_", "core_sample_indices_", "labels_"])
def test_dbscan_attributes_that_do_not_fit_together(name):
    model = fc.DBSCAN(100).fit(X)
    setattr(model, name, getattr(model, name)[..., :-1])
    with pytest.raises(ValueError, match="do not fit together"):
        model.predict(X)


def test_an_outlier_fence_beyond_float64():
    assert not fc.find_outliers(np.arange(20.0)[:, None], factor=1e9).any()


def test_describe_clusters_checks_n_jobs():
    with pytest.raises(ValueError, match="n_jobs"):
        fc.describe_clusters(X, STEPS % 2, n_jobs=np.inf)
