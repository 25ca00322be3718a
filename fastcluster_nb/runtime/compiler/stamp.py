"""A hash of all the source that shapes a module's compiled code. Numba's own covers one file."""

import ast
import functools
import hashlib
import re
import sys
from importlib.util import resolve_name
from typing import Any

#: Parsing these statements alone takes a twentieth of the time that parsing whole files does.
_IMPORT = re.compile(
    r"^(?:from [\w.]+ import (?:\([^)]*\)|[\w, ]+$)|import [\w., ]+$)", re.MULTILINE
)


@functools.cache
def _read(name: str) -> tuple[bytes, list[str]]:
    """Return a loaded module's hash, and all that its imports could name."""
    module: Any = sys.modules[name]
    source, names = module.__loader__.get_data(module.__file__), list[str]()
    text = re.sub(r"[ \t]*(#.*|\r)", "", source.decode(errors="replace"))
    for node in ast.parse("\n".join(_IMPORT.findall(text))).body:
        if isinstance(node, ast.ImportFrom):
            parent = resolve_name("." * node.level + (node.module or ""), module.__package__)
            names += [parent, *(f"{parent}.{alias.name}" for alias in node.names)]
        elif isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
    return hashlib.sha256(source).digest(), names


def _is_source(name: str, packages: set[str]) -> bool:
    return name.partition(".")[0] in packages and bool(
        getattr(sys.modules.get(name), "__file__", 0)
    )


@functools.cache
def source_stamp(name: str) -> bytes:
    """Hash a module, and all that it imports from its own package or this one, directly or not."""
    packages, modules = {each.partition(".")[0] for each in (name, __name__)}, [name]
    for module in modules:
        imported = dict.fromkeys(_read(module)[1])
        modules += [each for each in imported if each not in modules and _is_source(each, packages)]
    return hashlib.sha256(b"".join(_read(module)[0] for module in modules)).digest()
