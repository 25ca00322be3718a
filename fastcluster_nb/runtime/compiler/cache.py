"""A disk cache for kernels that notices edits to callees and damage, and is safe to share.

There is one file a signature, replaced atomically, and no index for processes to race on. Whatever
goes wrong here, be it a full disk or a change in Numba, costs only a compilation.
"""

import contextlib
import functools
import hashlib
import pickle
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import caching, compiler, config, serialize
from numba.misc.appdirs import AppDirs

from .stamp import source_stamp

_VERSIONS = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__
_DIGEST_BYTES = hashlib.sha256().digest_size


@functools.cache
def _is_writable(folder: Path) -> bool:
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        return True
    return False


class KernelCache(caching.NullCache):
    """A file holds the digest of the source's stamp and the compiled kernel, and then that kernel."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._stamp = function, b""
        with contextlib.suppress(Exception):  # now, before the source can be edited
            line = function.__code__.co_firstlineno
            self._stamp = source_stamp(function.__module__) + str(line).encode()

    def _paths(self, signature: Any, codegen: Any) -> Iterator[Path]:
        """Yield the places to read, in Numba's order. They end at the first that can be written."""
        function, package = self._function, self._function.__module__.partition(".")[0]
        closure = [cell.cell_contents for cell in function.__closure__ or ()]
        variant = signature, codegen.magic_tuple(), config.BOUNDSCHECK, config.OPT, _VERSIONS
        key = repr(variant).encode() + serialize.dumps(closure)

        def name(key: bytes) -> str:
            return f"{function.__name__.strip('<>')}.{hashlib.sha256(key).hexdigest()[:20]}.nbc"

        key += f"{function.__module__}.{function.__qualname__}".encode()
        shared = Path(package, name(key + self._stamp))  # other releases may use the same folder
        paths = [
            *([config.CACHE_DIR / shared] if config.CACHE_DIR else []),
            Path(function.__code__.co_filename).with_name("__pycache__") / name(key),
            AppDirs("numba", appauthor=False).user_cache_dir / shared,
        ]
        for path in paths if self._stamp else ():
            yield path
            if _is_writable(path.parent):
                return

    def _digest(self, payload: bytes) -> bytes:
        return hashlib.sha256(self._stamp + payload).digest()

    def load_overload(self, signature: Any, context: Any) -> Any:
        with contextlib.suppress(Exception):
            for path in self._paths(signature, context.codegen()):
                with contextlib.suppress(OSError):
                    stored = path.read_bytes()
                    if stored[:_DIGEST_BYTES] == self._digest(payload := stored[_DIGEST_BYTES:]):
                        return compiler.CompileResult._rebuild(context, *pickle.loads(payload))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(Exception):
            if compiled.library.has_dynamic_globals:  # addresses in this process
                return
            *_, path = self._paths(signature, compiled.codegen)
            payload = serialize.dumps(compiled._reduce())
            draft = path.with_suffix(f".{uuid.uuid4().hex}.tmp")
            try:
                draft.write_bytes(self._digest(payload) + payload)
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)
