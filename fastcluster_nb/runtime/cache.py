"""A disk cache for kernels that notices edits to callees and is safe to share."""

import contextlib
import functools
import hashlib
import pickle
import re
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, config, serialize


@functools.cache
def _read(path: Path) -> tuple[bytes, list[Path]]:
    """Return a module's hash, and the modules that it imports from the package."""
    source = path.read_bytes()
    imports = re.findall(r"^from (\.+)([\w.]+) import", source.decode(), re.MULTILINE)
    return hashlib.sha256(source).digest(), [
        path.parents[len(dots) - 1].joinpath(*name.split(".")).with_suffix(".py")
        for dots, name in imports
    ]


@functools.cache
def _source_stamp(module: Path) -> bytes:
    """Hash all that shapes a module's compiled code. Numba's own stamp covers its file alone."""
    modules = [module]
    for path in modules:
        modules += [imported for imported in _read(path)[1] if imported not in modules]
    digests = b"".join(_read(path)[0] for path in modules)
    return hashlib.sha256(numba.__version__.encode() + digests).hexdigest().encode()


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
    cache._cache_file = _SignatureFiles(stem, _source_stamp(Path(function.__code__.co_filename)))
    return cache
