"""`save` and `load`."""

import contextlib
import io
import json
import os
import pickle
import zipfile

import numpy as np
import pytest
import scipy.sparse
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastcluster_nb as fc

from .stored import FOLDER, rows
from .stored.models import ESTIMATORS, answers_to, table
from .test_pickles import assert_same
from .test_tables import customers

FUZZ = settings(
    max_examples=300,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
SETTINGS = {
    "plain": [None, True, 2**70, -0.1, "é\ud800", float("inf"), (1, [2]), {3: {"array": 0}}],
    "arrays": [np.arange(3, dtype=np.uint8), np.array(["a", None], object), np.datetime64("2024")],
    "sparse": scipy.sparse.csr_array(np.eye(2)),
    "random": np.random.RandomState(0),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "segments.model"


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """The bytes of a file that has every kind of entry."""
    path = tmp_path_factory.mktemp("saved") / "model"
    model = make_pipeline(fc.TableEncoder(exclude=["town"]), fc.KMeans(2, random_state=0))
    fc.save(model.fit(customers(40)), path, settings=SETTINGS)
    return path.read_bytes()


def members_of(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_estimator_answers_as_it_did(name, path):
    model, new = getattr(fc, name)().fit(rows(0, 151)), rows(1, 30)
    expected = answers_to(model, new)  # first, since it may build what cannot be saved
    fc.save(model, path)
    loaded = fc.load(path)
    assert (type(loaded), loaded.get_params()) == (type(model), model.get_params())
    np.testing.assert_equal(answers_to(loaded, new), expected)
    if not hasattr(model, "predict"):
        np.testing.assert_equal(getattr(loaded, "labels_", 0), getattr(model, "labels_", 0))
        return
    for attribute, value in vars(fc.load(path)).items():
        if isinstance(value, np.ndarray) and value.shape[:1] == (151,):
            without = fc.load(path)
            delattr(without, attribute)
            with contextlib.suppress(AttributeError):
                without.predict(new)
                pytest.fail(f"{attribute} belongs in {name}._unused_by_predict")


def test_the_first_format_is_stored():
    members = members_of((FOLDER / "0.3.0.model").read_bytes())
    assert json.loads(members["model.json"])["version"] == 1


@pytest.mark.parametrize("stored", sorted(FOLDER.glob("*.model")), ids=lambda path: path.stem)
def test_a_stored_file_gives_the_answers_that_it_gave(stored):
    pipeline, (expected, others) = fc.load(stored, return_settings=True)
    assert_same(answers_to(pipeline, table(1, 12)), expected)
    for model, expected in others.values():
        assert_same(answers_to(model, rows(1, 6)), expected)


def test_a_pipeline_labels_a_later_table(path):
    model = make_pipeline(fc.TableEncoder(log="auto"), "passthrough", fc.KMeans(4, random_state=0))
    fc.save(model.fit(customers(5000, gaps=0.1)), path)
    later = customers(gaps=0.1, seed=1)
    loaded = fc.load(path)
    np.testing.assert_array_equal(loaded.predict(later[later.columns[::-1]]), model.predict(later))
    centres = loaded[0].inverse_transform(loaded[-1].cluster_centers_)
    assert centres.equals(model[0].inverse_transform(model[-1].cluster_centers_))
    assert path.stat().st_size < 10_000
    assert hasattr(model[-1], "labels_")


def test_sparse_rows_and_learning_go_on(path):
    X = scipy.sparse.csr_matrix(rows(0, 90))
    fc.save(model := fc.DBSCAN(1.5).fit(X), path)
    np.testing.assert_array_equal(fc.load(path).predict(X), model.predict(X))
    fc.save(model := fc.MiniBatchKMeans(3, random_state=0).partial_fit(rows(0, 90)), path)
    found, expected = (each.partial_fit(rows(1, 90)) for each in (fc.load(path), model))
    np.testing.assert_array_equal(found.cluster_centers_, expected.cluster_centers_)


def test_settings_come_back_and_the_bytes_repeat(whole, path):
    path.write_bytes(whole)
    model, found = fc.load(path, return_settings=True)
    assert repr([found["plain"], found["arrays"]]) == repr([SETTINGS["plain"], SETTINGS["arrays"]])
    fc.save(model, path, settings=found)
    assert path.read_bytes() == whole


def test_what_cannot_be_saved_is_named(path):
    X = rows(0, 30)
    with pytest.raises(TypeError, match="model.metric, which is a builtins.function"):
        fc.save(fc.DBSCAN(metric=lambda a, b: abs(a - b).sum()).fit(X), path)
    with pytest.raises(TypeError, match="model.standardscaler"):
        fc.save(make_pipeline(StandardScaler(), fc.KMeans(2)).fit(X), path)
    with pytest.raises(TypeError, match=r"save\(model, path\)"):
        fc.save(path, fc.Scaler().fit(X))
    with pytest.raises(NotFittedError):
        fc.save(fc.KMeans(), path)
    with pytest.raises(FileNotFoundError, match="segments.model/inner'"):
        fc.save(fc.Scaler().fit(X), path / "inner")
    with pytest.raises(PermissionError, match="not a file"):
        fc.save(fc.Scaler().fit(X), path.parent)
    assert not list(path.parent.iterdir())


def test_a_failed_save_leaves_the_old_file(whole, path, monkeypatch):
    def full_disk(descriptor):
        raise OSError("No space left on device")

    path.write_bytes(whole)
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        fc.save(fc.Scaler().fit(rows(0, 9)), path)
    assert (list(path.parent.iterdir()), path.read_bytes()) == ([path], whole)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"version": 1', '"version": 2', "newer release.*format version 2"),
        ('"KMeans"', '"Pipeline"', "newer release.*holds a Pipeline"),
        ('"KMeans"', '"load"', "newer release.*holds a load"),
        ('"max_iter"', '"patience"', "newer release.*'patience'"),
        ('"max_iter"', '"predict"', "damaged.*replaces KMeans.predict"),
        ("fastcluster-nb model", "other", "not a model"),
    ],
)
def test_what_this_release_does_not_know_is_refused(whole, path, old, new, words):
    members = members_of(whole)
    write(path, members | {"model.json": members["model.json"].decode().replace(old, new)})
    with pytest.raises(ValueError, match=words):
        fc.load(path)


def test_no_pickle_is_opened(whole, path):
    np.save(array := io.BytesIO(), np.array([{}], object))
    write(path, members_of(whole) | {"0.npy": array.getvalue()})
    with pytest.raises(ValueError, match="damaged.*allow_pickle"):
        fc.load(path)
    path.write_bytes(pickle.dumps(fc.KMeans()))
    with pytest.raises(ValueError, match="not a model"):
        fc.load(path)


@FUZZ
@given(st.data())
def test_damaged_bytes_are_refused_or_change_nothing(whole, path, data):
    at = data.draw(st.integers(0, len(whole)) | st.integers(len(whole) - 700, len(whole)))
    new = data.draw(st.binary(max_size=4))
    cut = data.draw(st.sampled_from([len(new), 1, 100, len(whole)]))
    path.write_bytes(whole[:at] + new + whole[at + cut :])
    try:
        model, found = fc.load(path, return_settings=True)
    except ValueError as error:
        assert "is damaged" in str(error)
    else:
        fc.save(model, path, settings=found)
        assert path.read_bytes() == whole


KINDS = "float scalar tuple dict array objects sparse random function pipeline estimator".split()  # noqa: SIM905
ENTRIES = st.recursive(
    st.none() | st.integers(-2, 9) | st.floats() | st.sampled_from([*ESTIMATORS, "csr_array", ""]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from([*KINDS, "__class__", "__dict__"]), inner, max_size=2)
    ),
    max_leaves=6,
)


def slots(node):
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from slots(node[key])


@FUZZ
@given(st.data())
def test_any_contents_give_a_model_or_a_clear_error(whole, path, data):
    members = members_of(whole)
    contents = json.loads(members["model.json"])
    places = list(slots(contents))
    node, key = places[data.draw(st.integers(0, len(places) - 1))]
    node[key] = data.draw(ENTRIES)
    write(path, members | {"model.json": json.dumps(contents)})
    try:
        assert hasattr(type(fc.load(path)), "fit")
    except ValueError as error:
        assert "is damaged" in str(error) or "newer release" in str(error)
