"""The patch, with scikit-learn and SciPy. `tests/clients` has other people's code on top of it."""

import copy
import inspect
import logging
import os
import pickle
import subprocess
import sys
import types
from pathlib import Path

import dask.array
import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn.cluster
import sklearn.metrics
import sklearn.mixture
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.preprocessing import KBinsDiscretizer

import fastcluster_nb as fc
from fastcluster_nb.patching import of_sklearn

from .samples import sample

X, NEW = sample("blobs", 240, 3), sample("blobs", 240, 3)[:20] + 0.01
ORIGINALS = {
    name: (sys.modules[home], getattr(sys.modules[home], name))
    for home, names in of_sklearn.NAMES.items()
    for name in names
}
CLASSES = [name for name in ORIGINALS if name[0].isupper()]
SETTINGS = {"random_state": 0, "copy": True, "n_components": 2, "min_samples": 2}


@pytest.fixture
def said(caplog):
    """Patch, and return a function that takes the lines logged so far."""

    def take():
        lines = caplog.messages
        caplog.clear()
        return lines

    with fc.patch(), caplog.at_level(logging.INFO, "fastcluster_nb.patch"):
        yield take


def made(kind):
    taken = inspect.signature(kind).parameters
    return kind(**{name: value for name, value in SETTINGS.items() if name in taken})


def test_every_name_that_we_share_is_patched_and_listed():
    page = (Path(__file__).parent.parent / "docs/patch.md").read_text("utf-8")
    assert set(sklearn.cluster.__all__) & set(fc.__all__) <= set(ORIGINALS)
    for name in sklearn.cluster.__all__:
        (row,) = [line for line in page.splitlines() if f"`{name}`" in line[: line.find(" | ") + 1]]
        assert ("| Ours" in row) == hasattr(of_sklearn, name)


def test_patching_nests_and_is_undone(monkeypatch):
    def are_original():
        return {getattr(home, name) is theirs for name, (home, theirs) in ORIGINALS.items()}

    early, late = types.ModuleType("early"), types.ModuleType("late")
    early.KMeans = early.Renamed = sklearn.cluster.KMeans
    monkeypatch.setitem(sys.modules, "early", early)
    with pytest.raises(ZeroDivisionError), fc.patch():
        with fc.patch():
            late.linkage = hierarchy.linkage
            monkeypatch.setitem(sys.modules, "late", late)
        assert are_original() == {False}
        assert early.KMeans is sklearn.cluster.KMeans is not early.Renamed
        raise ZeroDivisionError
    assert are_original() == {True} and early.KMeans is early.Renamed
    assert late.linkage is hierarchy.linkage and late.linkage.__module__ == hierarchy.__name__
    fc.unpatch()


@pytest.mark.parametrize("name", ORIGINALS)
def test_a_stand_in_looks_like_its_original(name, said):
    home, theirs = ORIGINALS[name]
    ours = getattr(home, name)
    assert inspect.signature(ours) == inspect.signature(theirs) and ours.__doc__ == theirs.__doc__
    assert pickle.loads(pickle.dumps(ours)) is ours
    if name in CLASSES:
        assert isinstance(ours(), theirs) and isinstance(theirs(), ours)
        assert repr(ours()) == repr(theirs()) and ours().get_params() == theirs().get_params()
        assert inspect.signature(ours.fit) == inspect.signature(theirs.fit)
        assert type(pickle.loads(pickle.dumps(theirs()))) is theirs


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", CLASSES)
def test_a_model_has_the_originals_attributes_and_our_answers(name, said):
    home, original = ORIGINALS[name]
    ours, theirs = made(getattr(fc, name)).fit(X), made(original).fit(X)
    said()
    model = clone(made(getattr(home, name))).fit(X)
    assert said()[-1].endswith("fastcluster_nb ran")
    for each in model, pickle.loads(pickle.dumps(model)), copy.deepcopy(model):
        for attribute in vars(theirs):
            if attribute.endswith("_") and not attribute.startswith("_"):
                found, expected = getattr(each, attribute), getattr(ours, attribute)
                assert repr(found) == repr(expected)
        for method in "predict", "transform", "score", "predict_proba", "bic":
            assert hasattr(each, method) == hasattr(theirs, method)
            if hasattr(theirs, method):
                assert_array_equal(getattr(each, method)(NEW), getattr(ours, method)(NEW))


@pytest.mark.filterwarnings("ignore:The `numpy.may_share_memory`")  # the original, on Dask
def test_what_we_refuse_goes_to_the_original(said):
    model = sklearn.cluster.KMeans(2, init=X[:2], n_init=1).fit(X)
    weights = np.r_[-1e-3, np.ones(239)]
    expected = ORIGINALS["KMeans"][1](2, init=X[:2], n_init=1).fit(X, sample_weight=weights)
    model.fit(X, sample_weight=weights)
    assert "the original runs (Negative values" in said()[-1]
    assert_allclose(model.transform(NEW), expected.transform(NEW))
    assert_array_equal(model.fit(-X).predict(-X), model.labels_)
    assert isinstance(model.predict(dask.array.from_array(X)), np.ndarray)
    assert isinstance(model.fit(dask.array.from_array(X)).labels_, np.ndarray)
    assert "another library's" in said()[-1]


def test_what_the_original_refuses_stays_refused(said):
    with pytest.raises(ValueError, match="'linkage' parameter"):
        sklearn.cluster.AgglomerativeClustering(linkage="centroid").fit(X)
    with pytest.raises(TypeError):
        sklearn.cluster.KMeans(metric="cosine")
    with pytest.raises(TypeError):
        hierarchy.linkage(X=X)
    with pytest.raises(NotFittedError):
        sklearn.cluster.KMeans().predict(X)
    assert not hasattr(sklearn.cluster.KMeans(), "labels_")


def test_edits_frames_and_continued_fits(said):
    frame = pd.DataFrame(X, columns=list("abc"))
    model = sklearn.cluster.KMeans(2, random_state=0).set_output(transform="pandas")
    assert (
        list(model.fit_transform(frame)) == list(model.transform(frame)) == ["kmeans0", "kmeans1"]
    )
    model.cluster_centers_ = model.cluster_centers_[::-1].copy()
    assert_array_equal(model.predict(frame), 1 - model.labels_)
    assert not hasattr(model.fit(X), "feature_names_in_")
    for library in sklearn.cluster, sklearn.mixture:
        name, method, options, result = {
            sklearn.cluster: ("MiniBatchKMeans", "partial_fit", {}, "cluster_centers_"),
            sklearn.mixture: ("GaussianMixture", "fit", {"warm_start": True}, "means_"),
        }[library]
        models = [getattr(home, name)(3, random_state=0, **options) for home in (library, fc)]
        for model in models:
            getattr(model, method)(X[:100])
            getattr(model, method)(X[100:])
        assert_array_equal(*(getattr(model, result) for model in models))


def test_subclasses(said):
    class Shifted(sklearn.cluster.DBSCAN):
        def __init__(self, shift=1):
            super().__init__(min_samples=2)
            self.shift = shift

        def fit(self, X, y=None, sample_weight=None):
            super().fit(X)
            self.labels_ = self.labels_ + self.shift
            return self

    class Seeded(sklearn.cluster.KMeans):
        def _init_centroids(self, X, **options):
            return X[[5, 0]]

    assert_array_equal(clone(Shifted(7)).fit_predict([[0], [0], [9]]), [7, 7, 6])
    assert said() == ["sklearn.DBSCAN.fit: fastcluster_nb ran"]
    assert not isinstance(sklearn.cluster.DBSCAN(), Shifted)
    assert_array_equal(Seeded(2).fit_predict([[0]] * 5 + [[9]]), [1] * 5 + [0])
    assert "Seeded overrides _init_centroids" in said()[0]


def test_a_mixtures_methods_reach_a_subclass(said):
    class Flat(sklearn.mixture.GaussianMixture):
        def fit_predict(self, X, y=None):
            return super().fit_predict(X + 100)

        def score_samples(self, X):
            return 0 * super().score_samples(X)

    model = Flat().fit(X)
    assert said()[-1].endswith("fastcluster_nb ran")
    assert_allclose(model.means_[0], X.mean(axis=0) + 100)
    assert (model.score(X), model.aic(X)) == (0, 2 * 9)


def test_joblibs_workers_are_patched_while_we_are():
    def look():
        from sklearn.cluster import DBSCAN

        return hasattr(DBSCAN, "_original"), os.getcwd()

    def seen(**options):
        return joblib.Parallel(2, **options)([joblib.delayed(look)()])[0]

    with fc.patch():
        here = Path(__file__).resolve().parent
        assert seen(initializer=os.chdir, initargs=(here,)) == (True, str(here))
    assert not seen()[0]


def test_the_private_tree_of_hdbscan(said):
    kinds = sklearn.cluster.HDBSCAN, ORIGINALS["HDBSCAN"][1]
    ours, theirs = (kind(copy=True).fit(X)._single_linkage_tree_ for kind in kinds)
    assert ours.dtype == theirs.dtype and not hasattr(kinds[0](), "_single_linkage_tree_")
    assert_allclose(ours["value"], theirs["value"])


def test_scikit_learns_own_callers(said):
    binned = KBinsDiscretizer(4, encode="ordinal", strategy="kmeans").fit_transform(X)
    assert said() == ["sklearn.KMeans.fit: fastcluster_nb ran"] * 3
    labels = binned[:, 0]
    assert sklearn.metrics.silhouette_score(X, labels) == fc.silhouette_score(X, labels)
    fc.unpatch()
    assert_array_equal(
        KBinsDiscretizer(4, encode="ordinal", strategy="kmeans").fit_transform(X), binned
    )


def test_the_function_forms(said):
    rows = sample("blobs", 60, 2)
    graph = np.exp(-sklearn.metrics.pairwise_distances(rows))

    def answers():
        return [
            *sklearn.cluster.k_means(rows, 3, random_state=0),
            *sklearn.cluster.dbscan(rows, 1.0),
            *sklearn.cluster.mean_shift(rows, bandwidth=3),
        ], sklearn.cluster.spectral_clustering(graph, n_clusters=2, random_state=0)

    found, halves = answers()
    assert [line.endswith("fastcluster_nb ran") for line in said()] == [True] * 4
    fc.unpatch()
    expected, their_halves = answers()
    assert sklearn.metrics.adjusted_rand_score(halves, their_halves) == 1
    for pair in zip(found, expected, strict=True):
        assert_allclose(*pair)


def test_linkage(said):
    found = hierarchy.linkage(y=X, method="ward"), hierarchy.ward(X)
    assert said() == ["scipy.linkage: fastcluster_nb ran"] * 2
    fc.unpatch()
    assert_allclose(found, [hierarchy.ward(X)] * 2)


@pytest.mark.parametrize("kind", ["blobs", "lattice"])
@pytest.mark.parametrize("method", ["single", "average", "centroid"])
@pytest.mark.parametrize(
    "cut", [{}, {"n_clusters": 5}, {"n_clusters": [9, 1, 30]}, {"height": 1}, {"height": [2, 1.5]}]
)
def test_cut_tree_is_scipys(kind, method, cut, said):
    Z = hierarchy.linkage(sample(kind, 60, 3), method)
    found = hierarchy.cut_tree(Z, **cut)
    assert said()[-1].endswith("ran") == hierarchy.is_monotonic(Z)
    fc.unpatch()
    assert_array_equal(found, hierarchy.cut_tree(Z, **cut), strict=True)


SCRIPT = """
import sys
import joblib
from sklearn.cluster import DBSCAN
from beside import ROWS

def ran_ours(model):
    return model.fit(ROWS)._engine is not None

if __name__ == "__main__":
    print(sys.argv[1:], joblib.Parallel(2)([joblib.delayed(ran_ours)(DBSCAN())]), ran_ours(DBSCAN()))
    sys.exit(3) if sys.argv[1:] else 1 / 0
"""


def run_command(folder, *arguments):
    (folder / "beside.py").write_text("ROWS = [[0, 0], [1, 1]]")
    line = [sys.executable, "-m", "fastcluster_nb", "run", *map(str, arguments)]
    root = Path(fc.__file__).parent.parent
    return subprocess.run(line, capture_output=True, text=True, cwd=root, timeout=300)


def test_the_command_runs_a_program_and_its_workers(tmp_path):
    (tmp_path / "job.py").write_text(SCRIPT)
    done = run_command(tmp_path, "-v", tmp_path / "job.py", "--help", "-v")
    assert (done.returncode, done.stdout) == (3, "['--help', '-v'] [True] True\n"), done.stderr
    assert "sklearn.DBSCAN.fit: fastcluster_nb ran" in done.stderr


def test_the_command_shows_the_programs_own_traceback(tmp_path):
    (tmp_path / "job.py").write_text("1 / 0")
    done = run_command(tmp_path, tmp_path / "job.py")
    assert done.returncode == 1 and done.stderr.count("File") == 1
    assert 'job.py", line 1' in done.stderr and "ZeroDivisionError" in done.stderr
