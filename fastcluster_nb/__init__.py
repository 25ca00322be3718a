"""Exact, fast clustering with scikit-learn's interface."""

import functools
import pkgutil
import re
from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

if TYPE_CHECKING:
    from .api import *  # noqa: F403
else:
    # A name's module loads on first use. So the command's help comes at once, and a program that
    # wants k-means does not wait for every other family.

    @functools.cache
    def _homes() -> dict[str, str]:
        """Read each public name's module from the imports in api.py, without running them."""
        try:
            source = pkgutil.get_data(__name__, "api.py").decode()
        except (OSError, AttributeError):  # a frozen program has no source
            return dict.fromkeys(import_module(".api", __name__).__all__, ".api")
        imports = re.findall(r"^from (\S+) import (\([^)]*|.*)", source, re.MULTILINE)
        return {name: module for module, names in imports for name in re.findall(r"\w+", names)}

    def __getattr__(name: str) -> Any:
        if name in ("plot", "warmup"):
            return import_module(f".{name}", __name__)
        if name == "__all__":
            return sorted(_homes())
        if name not in _homes():
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals().setdefault(name, getattr(import_module(_homes()[name], __name__), name))

    def __dir__() -> list[str]:
        return [*_homes(), "plot", "warmup", "__version__"]
