"""Long loops, Ctrl-C, crowded starts and read-only installs."""

import gc
import inspect
import math
import os
import shutil
import signal
import subprocess
import sys
import threading
import tracemalloc
import warnings
from contextlib import ExitStack

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

import fastcluster_nb as fc
from fastcluster_nb.hierarchy.merge import connected
from fastcluster_nb.hierarchy.merge import stages as agglomerate
from fastcluster_nb.hierarchy.split import diana
from fastcluster_nb.runtime import threads

from .samples import sample
from .test_compiler import PACKAGE, run_python


def agglomerative(linkage):
    return fc.AgglomerativeClustering(5, linkage=linkage)


def along_a_path(X):
    path = scipy.sparse.eye_array(len(X), k=1)
    return fc.AgglomerativeClustering(5, connectivity=path, n_jobs=2).fit_predict(X)


def spectral(X):
    model = fc.SpectralClustering(3, affinity="nearest_neighbors", eigen_tol=0.1, random_state=0)
    with warnings.catch_warnings(action="ignore"):  # the graph may be in pieces
        return fitting(model)(X)


def fitting(model):
    return model.set_params(n_jobs=2).fit_predict


FITS = {
    "k-means": fitting(fc.KMeans(8, random_state=0)),
    "sized": fitting(fc.KMeans(8, min_size=35, max_iter=5, random_state=0)),
    "mini-batch": fitting(fc.MiniBatchKMeans(8, max_iter=3, random_state=0)),
    "bisecting": fitting(fc.BisectingKMeans(3, random_state=0)),
    "fuzzy": fitting(fc.FuzzyCMeans(8, max_iter=5, random_state=0)),
    "medoids": fitting(fc.KMedoids(4, n_init=1, random_state=0)),
    "DBSCAN": fitting(fc.DBSCAN(0.5)),
    "neighbours": lambda X: fc.kneighbors_graph(X, 60, n_jobs=2).indices,
    "HDBSCAN": fitting(fc.HDBSCAN()),
    "HDBSCAN's memberships": lambda X: fc.HDBSCAN(n_jobs=2).fit(X).predict_proba(X),
    "HDBSCAN by blocks": fitting(fc.HDBSCAN(metric="canberra")),
    "OPTICS": fitting(fc.OPTICS()),
    "OPTICS by blocks": fitting(fc.OPTICS(metric="canberra")),
    "mean shift": fitting(fc.MeanShift(bandwidth=2)),
    "mixture": fitting(fc.GaussianMixture(3, tol=0.1, random_state=0)),
    "graph": fitting(fc.GraphClustering(random_state=0)),
    "spectral": spectral,
    "Ward": fitting(agglomerative("ward")),
    "average": fitting(agglomerative("average")),
    "centroid": fitting(agglomerative("centroid")),
    "connected": along_a_path,
    "features": lambda X: fc.FeatureAgglomeration(5).fit_transform(X.T),
    "DIANA": fitting(fc.DivisiveClustering(3, method="diana")),
}


@pytest.fixture
def small_pieces(monkeypatch):
    """Make small fits cut their work and call for helpers, as large ones do."""
    monkeypatch.setattr(threads, "SHORTEST_PIECE_NS", 500)


@pytest.mark.parametrize("name", FITS)
def test_pausing_for_ctrl_c_at_every_step_changes_nothing(name, monkeypatch):
    X = sample("duplicates", 600, 2)
    X[::2] += sample("blobs", 300, 2)
    expected = FITS[name](X)
    monkeypatch.setattr(threads, "SHORTEST_PIECE_NS", 1)
    for module in threads, agglomerate, connected, diana:
        monkeypatch.setattr(module, "LONGEST_PIECE_NS", 1)
    assert_array_equal(FITS[name](X), expected)


def held_bytes():
    """Python's cache of attribute lookups keeps up to 4,096 of the names that Numba makes."""
    (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
    gc.collect()
    return tracemalloc.get_traced_memory()[0]


def test_a_thousand_fits_leak_neither_memory_nor_threads(small_pieces):
    """Kernels cannot allocate, so `tracemalloc` sees all that a fit takes."""
    X = sample("blobs", 300, 2)

    def fit_all(times):
        for fit in list(FITS.values()) * times:
            fit(X)

    fit_all(1)
    with ExitStack() as stack:
        tracemalloc.start()
        stack.callback(tracemalloc.stop)
        fit_all(20)  # fills the bounded caches of Python and NumPy
        before, running = held_bytes(), threading.active_count()
        fit_all(math.ceil(1000 / len(FITS)))
        assert (
            held_bytes() - before < 50_000
        )  # one kind of fit that kept its labels would hold 100 kB
    assert threading.active_count() == running


def calls_made(fit, X, interrupt_at=None):
    """Count the fit's calls of the package's functions. SIGINT may arrive at one of them."""
    count = 0

    def watch(frame, event, argument):
        nonlocal count
        if frame.f_code.co_flags & inspect.CO_GENERATOR:  # Python ignores what a closing one raises
            return
        if event == "call" and frame.f_code.co_filename.startswith(str(PACKAGE)):
            count += 1
            if count == interrupt_at:
                signal.raise_signal(signal.SIGINT)

    with ExitStack() as stack:
        # A process that was started in the background ignores SIGINT.
        former = signal.signal(signal.SIGINT, signal.default_int_handler)
        stack.callback(signal.signal, signal.SIGINT, former)
        stack.callback(sys.setprofile, sys.getprofile())
        sys.setprofile(watch)
        fit(X)
    return count


@pytest.mark.parametrize("name", FITS)
def test_ctrl_c_at_any_stage_spoils_no_later_fit(name, small_pieces):
    fit, X = FITS[name], sample("blobs", 2000, 2)
    expected = fit(X)
    for call in np.linspace(1, 0.5 * calls_made(fit, X), 8, dtype=int):
        with pytest.raises(KeyboardInterrupt):
            calls_made(fit, X, interrupt_at=call)
        assert_array_equal(fit(X), expected)


ENDLESS = """
import signal
import numpy as np
import fastcluster_nb as fc

def start(X, n_clusters, random_state):
    global announced
    if (announced := announced + 1) == 2:
        print("fitting", flush=True)
    return X[random_state.choice(len(X), n_clusters, replace=False)]

signal.signal(signal.SIGINT, signal.default_int_handler)
X, announced = np.random.default_rng(0).random((100_000, 2)), 0
model = fc.KMeans(50, random_state=0, n_jobs=2)
expected = model.fit_predict(X)
try:
    fc.KMeans(50, init=start, n_init=10**9, n_jobs=2).fit(X)
except KeyboardInterrupt:
    print((model.fit_predict(X) == expected).all())
"""


def start_python(code, **env):
    return subprocess.Popen(
        [sys.executable, "-c", code],
        cwd=PACKAGE.parent,
        env={**os.environ, **env},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
def test_ctrl_c_stops_an_endless_fit():
    with start_python(ENDLESS) as child, ExitStack() as stack:
        stack.callback(child.kill)
        assert child.stdout.readline() == "fitting\n"
        child.send_signal(signal.SIGINT)
        assert child.communicate()[0] == "True\n"


#: A call that compiles quickly, and its answer.
CUT = "print(*fc.cut_tree([[0, 2, 1, 2], [1, 3, 2, 2], [4, 5, 9, 4]], height=5))"
LABELS = ["0", "1", "0", "1"]


def test_eight_processes_start_together_on_an_empty_cache(tmp_path):
    code = f"import fastcluster_nb as fc; print(flush=True); input(); {CUT}"
    with ExitStack() as stack:
        children = [
            stack.enter_context(start_python(code, NUMBA_CACHE_DIR=str(tmp_path))) for _ in range(8)
        ]
        for child in children:
            child.stdout.readline()
        for child in children:  # all have imported, so all now compile and save at once
            print(file=child.stdin, flush=True)
        assert [child.communicate()[0].split() for child in children] == [LABELS] * 8
    from_the_cache = (
        "import fastcluster_nb as fc; from numba.core import event\n"
        f"with event.install_recorder('numba:compile') as seen: {CUT}\n"
        "print(len(seen.buffer))"
    )
    assert run_python(from_the_cache, PACKAGE.parent, NUMBA_CACHE_DIR=str(tmp_path)) == [
        *LABELS,
        "0",
    ]


def test_a_read_only_install_with_no_home_folder(tmp_path):
    """Permissions do not stop root, but a file in a folder's place does."""
    install = tmp_path / PACKAGE.name
    shutil.copytree(PACKAGE, install, ignore=shutil.ignore_patterns("__pycache__"))
    for module in list(install.rglob("__init__.py")):
        module.with_name("__pycache__").touch()
    nowhere = str(install / "__pycache__/home")
    env = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], nowhere) | {"NUMBA_CACHE_DIR": ""}
    before = set(tmp_path.rglob("*"))
    code = f"import fastcluster_nb as fc; print(fc.__file__.startswith({str(install)!r})); {CUT}"
    assert run_python(code, tmp_path, **env) == ["True", *LABELS]
    assert set(tmp_path.rglob("*")) == before
