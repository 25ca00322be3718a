"""Every public name explains each of its parameters, and has an example that runs."""

import doctest
import inspect

import matplotlib.pyplot as plt
import pytest
from numpydoc.docscrape import NumpyDocString

import fastcluster_nb as fc

PUBLIC = {name: getattr(fc, name) for name in fc.__all__}
PUBLIC |= {f"plot.{name}": getattr(fc.plot, name) for name in fc.plot.__all__}


def faults_of(thing):
    parts = NumpyDocString(inspect.getdoc(thing))
    entries = [*parts["Parameters"], *parts["Other Parameters"]]
    explained = {name.strip(" *\\") for entry in entries for name in entry.name.split(",")}
    taken = set(inspect.signature(thing).parameters)
    yield from (f"{name} is not explained" for name in sorted(taken - explained))
    yield from (f"{name} is no parameter" for name in sorted(explained - taken))
    for entry in *entries, *parts["Attributes"]:
        words = " ".join(entry.desc)
        is_typed = (entry.name and entry.type) or "*" in entry.name + entry.type
        if not (is_typed and words) or words.startswith("As for"):
            yield f"{entry.name or entry.type} needs a type, and words of its own"
    sections = ["See Also", "Notes"]
    if inspect.isclass(thing):
        sections.append("Attributes")
    elif inspect.signature(thing).return_annotation is not None:
        sections.append("Returns")
    yield from (f"there is no {section}" for section in sections if not parts[section])


@pytest.mark.parametrize("name", PUBLIC)
def test_docstring_is_whole(name):
    assert not list(faults_of(PUBLIC[name]))


@pytest.mark.parametrize("name", PUBLIC)
def test_docstring_has_an_example_that_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    test = doctest.DocTestParser().get_doctest(inspect.getdoc(PUBLIC[name]), {}, name, None, 0)
    assert any(name.removeprefix("plot.") + "(" in example.source for example in test.examples)
    try:
        assert not doctest.DocTestRunner().run(test).failed
    finally:
        plt.close("all")
