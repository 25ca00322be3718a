"""What a release stored opens whole in every later one."""

import pickle

import numpy as np
import pytest
from sklearn.base import BaseEstimator, clone

import fastcluster_nb as fc

from .stored import FOLDER, answers, made, rows

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")

STORED = {
    f"{path.stem}-{name}": entry
    for path in sorted(FOLDER.glob("*.pickle"))
    for name, entry in pickle.loads(path.read_bytes()).items()
}


def assert_same(found, expected):
    if isinstance(expected, dict):
        for name, value in expected.items():
            assert_same(found[name], value)
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    elif np.asarray(expected).dtype.kind == "f":
        np.testing.assert_allclose(found, expected, rtol=1e-10)
    else:
        np.testing.assert_equal(found, expected)


def test_every_class_of_the_first_release_is_stored():
    first = [entry for name, entry in STORED.items() if name.startswith("0.2.0")]
    assert len({type(pickle.loads(data)) for data, _ in first}) == 12


@pytest.mark.parametrize("name", STORED)
def test_a_stored_pickle_gives_the_answers_that_it_gave(name):
    data, expected = STORED[name]
    thing = pickle.loads(pickle.dumps(pickle.loads(data)))
    assert_same(answers(thing, list(expected)), expected)
    if isinstance(thing, BaseEstimator):
        assert type(thing).__name__ in repr(thing)
        clone(thing).fit(rows(2, 60))
        thing.fit(rows(2, 60))


def test_a_pickle_names_its_release_and_opens_whole():
    for thing in made().values():
        data = pickle.dumps(thing)
        assert fc.__version__.encode() in data
        assert_same(answers(pickle.loads(data)), answers(thing))
