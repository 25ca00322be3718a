"""Progress bars, for terminals and notebooks."""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

_TIMED = "{l_bar}{bar}| [{elapsed}<{remaining}]"  # estimated nanoseconds mean nothing to a reader
#: Where a stage outlasts its estimate, the bar waits at this share instead of claiming the end.
_NEARLY = 0.99


class Progress:
    """One bar at a time. The outermost stage owns it, and any thread may move it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._depth = 0
        self._bar: Any = None
        self._timed = False

    @contextlib.contextmanager
    def stage(self, title: str, nanoseconds: float, steps: int | None) -> Iterator[None]:
        from tqdm.auto import tqdm  # in a notebook this import loads the widgets

        with self._lock:
            self._depth += 1
            if self._depth == 1:
                self._timed = steps is None
                total, layout = (max(nanoseconds, 1), _TIMED) if self._timed else (steps, None)
                self._bar = tqdm(desc=title, total=total, bar_format=layout, miniters=0)
        finished = False
        try:
            yield
            finished = True
        finally:
            with self._lock:
                self._depth -= 1
                if not self._depth:
                    self._close(finished)

    def _close(self, finished: bool) -> None:
        bar, self._bar = self._bar, None
        if finished:  # early or late: estimates err, and iterations converge
            bar.n = bar.total = bar.total if self._timed else bar.n
        bar.close()

    def worked(self, nanoseconds: float) -> None:
        """Count a piece of work, unless the bar counts steps; then only its clock moves."""
        with self._lock:
            if (bar := self._bar) is not None:
                bar.update(min(nanoseconds, _NEARLY * bar.total - bar.n) if self._timed else 0)

    def advance(self, amount: float) -> None:
        """Count in the innermost stage's own unit, which means nothing to an outer one."""
        if self._depth == 1 and self._timed:
            self.worked(amount)
        with self._lock:
            if self._depth == 1 and not self._timed:
                self._bar.update(amount)
