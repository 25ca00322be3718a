"""Every example in the manual and the docstrings runs."""

import doctest
import inspect
import re
from pathlib import Path

import pytest

import fastcluster_nb

ROOT = Path(__file__).parent.parent
EXAMPLE = re.compile(r"```python\n(.*?)```", re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if EXAMPLE.search(page.read_text("utf-8"))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(EXAMPLE.findall(page.read_text("utf-8"))), {})


@pytest.mark.parametrize("name", fastcluster_nb.__all__)
def test_docstring(name):
    text = inspect.getdoc(getattr(fastcluster_nb, name))
    assert (
        not doctest.DocTestRunner()
        .run(doctest.DocTestParser().get_doctest(text, {}, name, None, 0))
        .failed
    )
