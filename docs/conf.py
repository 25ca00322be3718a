"""Sphinx's settings for `make docs`, which builds from the repository's root.

The README is the front page, and the manual follows in the order of its links. The reference lists
what the packages export. So neither a new page nor a new name needs an entry here.
"""

import re
import shutil
from pathlib import Path

import fastcluster_nb
import fastcluster_nb.plot

DOCS = Path(__file__).parent

project, release = "fastcluster_nb", fastcluster_nb.__version__
extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc", "sphinx.ext.autosummary"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/*.md", "docs/reference/*.rst"]
html_theme = "furo"
html_show_copyright = html_copy_source = False
myst_heading_anchors = 4

default_role = "code"
autodoc_typehints = "none"
autodoc_default_options = {"members": True, "inherited-members": True}
numpydoc_show_class_members = False
templates_path = ["templates"]


def write_reference_index():
    text = "API reference\n=============\n"
    exports = {name: getattr(fastcluster_nb, name) for name in fastcluster_nb.__all__}
    sections = {
        "Estimators": [name for name, each in exports.items() if isinstance(each, type)],
        "Functions": [name for name, each in exports.items() if not isinstance(each, type)],
        "Plots": [f"plot.{name}" for name in fastcluster_nb.plot.__all__],
    }
    for title, names in sections.items():
        text += f"\n{title}\n{'-' * len(title)}\n\n.. currentmodule:: {project}\n\n"
        text += ".. autosummary::\n   :toctree:\n   :signatures: none\n   :template: name.rst\n\n"
        text += "".join(f"   {name}\n" for name in sorted(names, key=str.lower))
    shutil.rmtree(DOCS / "reference", ignore_errors=True)
    (DOCS / "reference").mkdir()
    (DOCS / "reference" / "index.rst").write_text(text, "utf-8")


def add_contents(app, name, source):
    if name == root_doc:
        linked = re.findall(r"^\| \[.*?\]\((docs/[\w-]+)\.md", source[0], re.MULTILINE)
        every = sorted(f"docs/{page.stem}" for page in DOCS.glob("*.md"))
        pages = [*dict.fromkeys(linked + every), "docs/reference/index", "CHANGELOG"]
        source[0] += "\n".join(["", "```{toctree}", ":hidden:", *pages, "```"])


def skip_inherited(app, what, name, member, skip, options):
    """The methods that scikit-learn gives every estimator are in its own reference."""
    return (getattr(member, "__module__", None) or "").startswith("sklearn") or None


def escape_shapes(app, what, name, thing, options, lines):
    """In "shape (n_clusters_,)", reStructuredText would take the name for a link."""
    lines[:] = [re.sub(r"_(?=[,)])", r"\\_", line) if "shape (" in line else line for line in lines]


def setup(app):
    write_reference_index()
    app.connect("source-read", add_contents)
    app.connect("autodoc-process-docstring", escape_shapes, priority=600)  # after numpydoc
    app.connect("autodoc-skip-member", skip_inherited)
