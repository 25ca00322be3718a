"""Exact, fast clustering with scikit-learn's interface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

if TYPE_CHECKING:
    from .api import *  # noqa: F403
else:
    # Numba and scikit-learn load on first use, so that the command's help comes at once.

    def __getattr__(name: str) -> Any:
        if name in ("plot", "warmup"):
            return import_module(f".{name}", __name__)
        if name == "__all__" or not name.startswith("_"):
            api = import_module(".api", __name__)
            globals().update({each: getattr(api, each) for each in ["__all__", *api.__all__]})
        if name not in globals():
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__getattr__("__all__"), "__version__"]
