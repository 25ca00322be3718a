"""Imports point down the layers of docs/architecture.md, and never in a circle."""

import ast
import graphlib
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

import fastcluster_nb

ROOT = Path(fastcluster_nb.__file__).parent
PACKAGE = ROOT.name
RUNTIME, GEOMETRY, ALGORITHMS, INPUTS, ESTIMATORS, FRONT_ENDS = range(6)
FOLDERS = {
    "runtime": RUNTIME,
    "geometry": GEOMETRY,
    "inputs": INPUTS,
    **dict.fromkeys(["cli", "plot", "patching", "saving", "api", "warmup", "__main__"], FRONT_ENDS),
}
#: The packages that the lower layers may use, besides the standard library.
ALLOWED = {
    RUNTIME: {"numpy", "numba", "llvmlite", "psutil", "tqdm"},
    GEOMETRY: {"numpy", "numba", "scipy"},
    ALGORITHMS: {"numpy", "numba", "scipy"},
}
TREES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts): ast.parse(path.read_bytes())
    for path in ROOT.rglob("*.py")
}


def layer_of(module):
    parts = module.split(".")[1:]
    return FOLDERS.get(parts[0], ALGORITHMS if len(parts) > 2 else ESTIMATORS)


def imports_of(module):
    """Yield the full name of each thing that a module imports, wherever it does."""
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            home = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            yield from (f"{home}.{alias.name}" for alias in node.names)


def own_imports(module):
    """The package's `__init__` loads everything else on first use, and so counts as no import."""
    for name in imports_of(module):
        home = name.rpartition(".")[0]
        found = [
            each for each in (name, f"{name}.__init__", home, f"{home}.__init__") if each in TREES
        ]
        if found and found[0] != f"{PACKAGE}.__init__":
            yield found[0]


def upward(module):
    if module != f"{PACKAGE}.__init__":
        yield from (name for name in own_imports(module) if layer_of(name) > layer_of(module))


def foreign(module):
    known = {PACKAGE, *sys.stdlib_module_names}
    if allowed := ALLOWED.get(layer_of(module)):
        yield from (
            name for name in imports_of(module) if name.split(".")[0] not in allowed | known
        )


def private(module):
    for name in imports_of(module):
        if name.startswith("sklearn") and "._" in name and not module.endswith("sklearn_private"):
            yield name
        if name.startswith(("numba.core", "llvmlite")) and layer_of(module) != RUNTIME:
            yield name


def compiled(module):
    if layer_of(module) in (INPUTS, ESTIMATORS):
        yield from (name for name in imports_of(module) if ".runtime.jit." in name)


@pytest.mark.parametrize("faults_of", [upward, foreign, private, compiled])
def test_no_module_imports_what_is(faults_of):
    assert [f"{module} imports {name}" for module in TREES for name in faults_of(module)] == []


def test_there_is_no_circle():
    graph = {module: set(own_imports(module)) - {module} for module in TREES}
    assert sum(map(len, graph.values())) > len(graph)
    graphlib.TopologicalSorter(graph).prepare()
