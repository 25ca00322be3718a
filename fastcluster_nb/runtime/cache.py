"""A disk cache for kernels that notices edits to callees and is safe to share."""

import contextlib
import functools
import hashlib
import pickle
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, config, serialize

PACKAGE = Path(__file__).parent.parent


@functools.cache
def source_stamp() -> str:
    """Hash all that shapes compiled code. Numba's own stamp covers the kernel's file alone."""
    digest = hashlib.sha256(numba.__version__.encode())
    for path in sorted(PACKAGE.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


class _SignatureFiles:
    """One file a signature, replaced atomically: there is no index for processes to race on."""

    def __init__(self, stem: Path) -> None:
        self._stem = stem

    def _path(self, key: object) -> Path:
        variant = hashlib.sha256(repr((key, config.BOUNDSCHECK)).encode()).hexdigest()[:16]
        return Path(f"{self._stem}.{variant}.nbc")

    def load(self, key: object) -> object:
        with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
            stamp, _, payload = self._path(key).read_bytes().partition(b"\n")
            if stamp == source_stamp().encode():
                return pickle.loads(payload)
        return None

    def save(self, key: object, compiled: object) -> None:
        draft = Path(f"{self._stem}.{uuid.uuid4().hex}.tmp")
        with contextlib.suppress(OSError):  # a full disk only costs the next process a compile
            draft.write_bytes(source_stamp().encode() + b"\n" + serialize.dumps(compiled))
            draft.replace(self._path(key))


def cache_for(function: Callable[..., Any]) -> Any:
    """Return a cache in the folder that Numba picks, or none where no folder is writable."""
    try:
        cache: Any = caching.FunctionCache(function)
    except RuntimeError:
        return caching.NullCache()
    cache._cache_file = _SignatureFiles(Path(cache.cache_path, cache._impl.filename_base))
    return cache
