"""The eigenvectors against a dense solver, and `SpectralClustering` against scikit-learn's."""

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
import sklearn.cluster
from sklearn.datasets import load_digits, make_blobs, make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph
from threadpoolctl import threadpool_info

import fastcluster_nb as fc
from fastcluster_nb.graph import spectral
from fastcluster_nb.graph.engine import multigrid, spectrum
from fastcluster_nb.graph.engine.weighted import from_matrix
from fastcluster_nb.inputs.blas import one_blas_thread
from fastcluster_nb.runtime.threads import Team

DIGITS = load_digits().data[:700] + np.random.default_rng(0).normal(0, 0.01, (700, 64))


def linked(X, k=8):
    A = kneighbors_graph(X, k)
    return scipy.sparse.csr_array(A + A.T)


def path(count):
    return scipy.sparse.diags_array([np.ones(count - 1)] * 2, offsets=[1, -1]).tocsr()


def grid(side):
    """Its eigenvalues come in pairs."""
    return scipy.sparse.csr_array(scipy.sparse.kronsum(path(side), path(side)))


GRAPHS = {
    "digits": lambda: linked(DIGITS),
    "path": lambda: path(700),
    "grid": lambda: grid(25),
    "pieces": lambda: scipy.sparse.block_diag(
        [grid(20), path(2), path(200), np.zeros((3, 3))], "csr"
    ),
    "uneven": lambda: linked(DIGITS) * np.outer(*[np.geomspace(1e-4, 1, 700)] * 2),
    "star": lambda: scipy.sparse.csr_array(
        np.maximum.outer(*[np.arange(400) == 0] * 2) + path(400)
    ),
}


@pytest.mark.parametrize("dense", [False, True])
@pytest.mark.parametrize("name", GRAPHS)
def test_eigenvectors(monkeypatch, name, dense):
    monkeypatch.setattr(multigrid, "FEW_NODES", 20)
    A = scipy.sparse.csr_array(GRAPHS[name](), dtype=float)
    settings = 6, 1e-4, np.random.default_rng(0), Team(2)
    found = (
        spectrum.of_matrix(A.toarray(), *settings)
        if dense
        else spectrum.of_graph(from_matrix(A), *settings)
    )
    assert found.has_converged
    assert found.is_connected == (name != "pieces")
    W = A.toarray() * (1 - np.eye(A.shape[0]))
    used = W.any(axis=1)
    D, vectors = np.diag(W.sum(axis=1)[used]), found.vectors[used]
    L = D - W[used][:, used]
    expected = scipy.linalg.eigh(L, D, subset_by_index=(0, 5), eigvals_only=True)
    gram = vectors.T @ D @ vectors
    np.testing.assert_allclose(gram / gram[0, 0], np.eye(6), atol=1e-5)
    np.testing.assert_allclose(np.diag(vectors.T @ L @ vectors) / gram[0, 0], expected, 1e-5, 1e-10)


@pytest.mark.parametrize("assign", ["kmeans", "discretize", "cluster_qr"])
@pytest.mark.parametrize("settings", [{"affinity": "nearest_neighbors"}, {"gamma": 0.003}])
def test_labels_are_scikit_learns(assign, settings):
    ours, theirs = (
        module.SpectralClustering(4, assign_labels=assign, random_state=0, **settings).fit(DIGITS)
        for module in (fc, sklearn.cluster)
    )
    assert adjusted_rand_score(ours.labels_, theirs.labels_) > 0.98
    assert abs(ours.affinity_matrix_ - theirs.affinity_matrix_).max() < 1e-12


@pytest.mark.parametrize("assign", ["kmeans", "discretize", "cluster_qr"])
def test_the_largest_pieces_get_the_clusters(assign):
    X, y = make_moons(3000, noise=0.03, random_state=0)
    strays = make_blobs(24, centers=[[50, 0], [0, 50]], random_state=0)[0]
    model = fc.SpectralClustering(
        2, affinity="nearest_neighbors", assign_labels=assign, random_state=0
    )
    with pytest.warns(UserWarning, match="not fully connected"):
        assert adjusted_rand_score(model.fit_predict(np.vstack([strays, X]))[24:], y) == 1


def test_threads_change_nothing():
    graph = from_matrix(grid(150))
    one, many = (
        spectrum.of_graph(graph, 5, 1e-2, np.random.default_rng(0), Team(n)) for n in (1, 3)
    )
    assert np.array_equal(one.vectors, many.vectors)


def test_blas_gets_its_threads_back():
    before, first, second = threadpool_info(), one_blas_thread(), one_blas_thread()
    first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
    assert {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"} == {1}
    second.__exit__(None, None, None)
    assert threadpool_info() == before


@pytest.mark.filterwarnings("ignore:Graph is not fully connected")
@pytest.mark.parametrize("assign_labels", ["kmeans", "discretize", "cluster_qr"])
def test_links_that_nearly_underflow(assign_labels):
    X = np.array([[0], [25], [100], [125]])  # each pair's affinity is 1e-272
    model = fc.SpectralClustering(2, assign_labels=assign_labels, random_state=0)
    assert adjusted_rand_score(model.fit_predict(X), [0, 0, 1, 1]) == 1


def test_refusals(monkeypatch):
    for settings, X, message in [
        ({"affinity": "precomputed"}, np.ones((9, 3)), "square"),
        ({"affinity": "precomputed"}, -np.ones((9, 9)), "negative sum"),
        ({"affinity": "nearest_neighbors"}, np.eye(9), "n_neighbors <= n_samples"),
        ({"affinity": "precomputed_nearest_neighbors"}, linked(DIGITS, 3), "store fewer"),
        ({}, np.eye(5), "minimum of 8"),
    ]:
        with pytest.raises(ValueError, match=message):
            fc.SpectralClustering(**settings).fit(X)
    monkeypatch.setattr(spectrum, "MOST_ITERATIONS", 1)
    with pytest.warns(ConvergenceWarning):
        fc.SpectralClustering(2, affinity="precomputed").fit(grid(25))
    monkeypatch.setattr(spectral, "fits", lambda size: False)
    with pytest.raises(MemoryError, match="nearest_neighbors"):
        fc.SpectralClustering().fit(DIGITS)
