"""A disk cache for kernels that notices edits to callees and is safe to share."""

import contextlib
import hashlib
import pickle
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, config, serialize

from .stamp import source_stamp


class _SignatureFiles:
    """One file a signature, replaced atomically: there is no index for processes to race on."""

    def __init__(self, stem: Path, stamp: bytes) -> None:
        self._stem, self._stamp = stem, stamp

    def _path(self, key: object) -> Path:
        variant = hashlib.sha256(repr((key, config.BOUNDSCHECK)).encode()).hexdigest()[:16]
        return Path(f"{self._stem}.{variant}.nbc")

    def load(self, key: object) -> object:
        with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
            stamp, _, payload = self._path(key).read_bytes().partition(b"\n")
            if stamp == self._stamp:
                return pickle.loads(payload)
        return None

    def save(self, key: object, compiled: object) -> None:
        draft = Path(f"{self._stem}.{uuid.uuid4().hex}.tmp")
        with contextlib.suppress(OSError):  # a full disk only costs the next process a compile
            draft.write_bytes(self._stamp + b"\n" + serialize.dumps(compiled))
            draft.replace(self._path(key))


class _Cache(caching.FunctionCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first load its whole library of implementations, which only compiling needs."""
        return self._load_overload(signature, context)


def cache_for(function: Callable[..., Any]) -> Any:
    """Return a cache in the folder that Numba picks, or none where no folder is writable."""
    try:
        cache: Any = _Cache(function)
    except RuntimeError:
        return caching.NullCache()
    stem = Path(cache.cache_path, cache._impl.filename_base)
    stamp = numba.__version__ + source_stamp(function.__module__).hex()
    cache._cache_file = _SignatureFiles(stem, stamp.encode())
    return cache
