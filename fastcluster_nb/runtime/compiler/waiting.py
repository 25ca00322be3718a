"""Good manners while a kernel compiles or loads: a word to the user, Ctrl-C, and forks."""

import contextlib
import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from llvmlite.binding import ffi
from numba.core import config
from numba.core.compiler_lock import global_compiler_lock

#: A user who has waited this long for the compiler, in all, is told why.
PATIENCE_SECONDS = 1.0
NOTICE = (
    "fastcluster_nb is compiling for this processor. It keeps the result, so this wait comes once."
)


class _Wait:
    """Only the holder of the compiler's lock touches this."""

    depth = 0
    #: The time spent in earlier waits, and when the present one began.
    spent = began = 0.0
    told = False
    #: Calls of the handler for Ctrl-C that are being held back.
    postponed: list[Callable[[], Any]] = []  # noqa: RUF012


@contextlib.contextmanager
def compiling() -> Iterator[None]:
    """Hold the compiler's lock, and set the process up for it until the block ends."""
    with global_compiler_lock, contextlib.ExitStack() as undo:
        if not _Wait.depth:  # a kernel may call another
            _postpone_interrupts(undo)
            # The compiler makes millions of objects, and searching them for cycles took a tenth.
            if gc.isenabled():
                undo.callback(gc.enable)
                gc.disable()
            # Vectors have no meaning in Python, so kernels compile even for a coverage run.
            undo.callback(setattr, config, "DISABLE_JIT", config.DISABLE_JIT)
            config.DISABLE_JIT = False
            _Wait.began = time.monotonic()
            undo.callback(lambda: setattr(_Wait, "spent", _waited()))
        undo.callback(setattr, _Wait, "depth", _Wait.depth)
        _Wait.depth += 1
        yield


def _waited() -> float:
    return _Wait.spent + time.monotonic() - _Wait.began


def _postpone_interrupts(undo: contextlib.ExitStack) -> None:
    """Python discards a KeyboardInterrupt that strikes in a finaliser or a call back from LLVM."""
    handler = signal.getsignal(signal.SIGINT)
    if callable(handler) and threading.current_thread() is threading.main_thread():
        undo.callback(_deliver_interrupts)
        undo.callback(signal.signal, signal.SIGINT, handler)
        signal.signal(signal.SIGINT, lambda *args: _Wait.postponed.append(partial(handler, *args)))


def _deliver_interrupts() -> None:
    postponed, _Wait.postponed = _Wait.postponed, []
    if postponed:
        postponed[0]()


def attend() -> None:
    """Hear Ctrl-C and explain a long wait. The compiler calls this wherever it can safely stop."""
    _deliver_interrupts()
    if not _Wait.told and _waited() > PATIENCE_SECONDS:
        _Wait.told = True
        if _is_watched():
            from tqdm import tqdm

            tqdm.write(NOTICE, file=sys.stderr)  # above any progress bar, and not into its line
            sys.stderr.flush()


def _is_watched() -> bool:
    """Whether a person sees this process's messages, and not those of many workers besides."""
    if sys.stderr is None or multiprocessing.parent_process() is not None:
        return False
    return "ipykernel" in sys.modules or sys.stderr.isatty()


if hasattr(os, "register_at_fork"):
    # A child would inherit these locked by a thread that it lacks, so a fork waits for them. The
    # hooks before a fork run last first, which is the order in which the compiler takes them.
    for _lock in ffi.lib._lock._lock, global_compiler_lock._lock:
        os.register_at_fork(
            before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
        )
