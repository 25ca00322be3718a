"""Running a kernel over a range on several threads.

Numba's own `parallel=True` is unsafe after a fork or from two threads, so kernels release the GIL
and plain threads share out the range. A kernel's result must not depend on how the range is cut.
"""

import contextlib
import os
import queue
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any

from .progress import Progress

#: Waking a thread and moving data to its cache take about this, so no piece is shorter.
SHORTEST_PIECE_NS = 130_000
#: Signals wait for the running kernel, so no piece should take much longer than this.
LONGEST_PIECE_NS = 30_000_000
#: Spare pieces even out threads that run at different speeds. Long work affords more of them.
PIECES_PER_THREAD, MOST_PER_THREAD, SPARE_PIECE_NS = 4, 24, 400_000


class PerThread(threading.local):
    """Scratch space, made once for each thread that uses it."""

    def __init__(self, make: Callable[..., Any], *args: Any) -> None:
        self.value = make(*args)


class _Pool:
    """Daemon threads that live as long as the process, shared by every team."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._requests: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._size = 0
        self._growing = threading.Lock()

    def submit(self, request: Callable[[], None], copies: int) -> None:
        # At a limit on threads or memory, those that did start do the work.
        with self._growing, contextlib.suppress(RuntimeError):
            while self._size < copies:
                threading.Thread(target=self._serve, name="fastcluster_nb", daemon=True).start()
                self._size += 1
        for _ in range(min(copies, self._size)):
            self._requests.put(request)

    def _serve(self) -> None:
        while True:
            self._requests.get()()


_POOL = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_POOL.reset)  # threads do not survive a fork


class _Job:
    """Pieces of work that the calling thread finishes, with whatever help arrives in time."""

    def __init__(self, pieces: list[Callable[[], None]]) -> None:
        self._pieces = deque(pieces)
        self._seats: list[threading.Lock] = []  # each is held while its helper works
        self._errors: list[BaseException] = []

    def _work(self, take: Callable[[], Callable[[], None]]) -> None:
        """Caller and helpers start from opposite ends, and so meet the rows they had last time."""
        while True:
            try:
                piece = take()
            except IndexError:
                return
            piece()

    def _help(self) -> None:
        seat = threading.Lock()
        with seat:
            self._seats.append(seat)
            try:
                self._work(self._pieces.pop)
            except BaseException as error:
                self._pieces.clear()
                self._errors.append(error)

    def finish(self, helpers: int) -> None:
        try:
            _POOL.submit(self._help, helpers)
            self._work(self._pieces.popleft)
        finally:
            self._pieces.clear()
            for seat in self._seats:
                with seat:
                    pass
        if self._errors:
            raise self._errors[0]


def _with_scratch(
    first: int, last: int, task: Callable[..., Any], args: tuple[Any, ...], scratch: PerThread
) -> None:
    task(first, last, *args, scratch.value)


def _reporting(
    first: int, last: int, task: Callable[..., Any], args: tuple[Any, ...], progress: Progress,
    each: float,
) -> None:  # fmt: skip
    task(first, last, *args)
    progress.worked((last - first) * each)


_SILENT = contextlib.nullcontext()


class Team:
    """The calling thread and up to `size - 1` helpers. If `verbose`, its stages show a bar."""

    def __init__(self, size: int, verbose: bool = False) -> None:
        self.size = size
        self._progress = Progress() if verbose else None

    @property
    def alone(self) -> "Team":
        """Like `ALONE`, but its work moves this team's bar."""
        team = Team(1)
        team._progress = self._progress
        return team

    def stage(
        self, title: str, nanoseconds: float = 0.0, *, steps: int | None = None
    ) -> contextlib.AbstractContextManager[None]:
        """Show a bar with the time left during a `with` block, unless an outer stage has one.

        Give either the sum of the `nanoseconds` that the block passes to `run`, whose pieces then
        move the bar, or a number of `steps` that the block counts off with `advance`.
        """
        return self._progress.stage(title, nanoseconds, steps) if self._progress else _SILENT

    def advance(self, amount: float = 1) -> None:
        """Count steps of the current stage, or nanoseconds of work that `run` did not do."""
        if self._progress:
            self._progress.advance(amount)

    def steps(self, title: str, steps: range) -> Iterable[int]:
        """Iterate over `steps` as a stage. The loop may end early."""
        return self._counted(title, steps) if self._progress else steps

    def _counted(self, title: str, steps: range) -> Iterator[int]:
        with self.stage(title, steps=len(steps)), contextlib.suppress(GeneratorExit):
            for step in steps:
                try:
                    yield step
                finally:
                    self.advance()

    def run(
        self,
        task: Callable[..., Any],
        count: int,
        nanoseconds: float,
        *args: Any,
        scratch: PerThread | None = None,
    ) -> None:
        """Call `task(first, last, *args[, scratch])` on pieces that cover `range(count)`.

        `nanoseconds` is a rough estimate of the whole work on one core.
        """
        if scratch is not None:
            task, args = _with_scratch, (task, args, scratch)
        if self._progress:
            task, args = _reporting, (task, args, self._progress, nanoseconds / max(count, 1))
        if nanoseconds < 2 * SHORTEST_PIECE_NS or count < 2:
            task(0, count, *args)
            return
        each = min(
            max(PIECES_PER_THREAD, nanoseconds / SPARE_PIECE_NS / self.size), MOST_PER_THREAD
        )
        wanted = max(each * self.size, nanoseconds / LONGEST_PIECE_NS)
        parts = int(min(count, wanted, nanoseconds / SHORTEST_PIECE_NS))
        edges = [count * part // parts for part in range(parts + 1)]
        job = _Job([partial(task, first, last, *args) for first, last in pairwise(edges)])
        job.finish(helpers=min(self.size, parts) - 1)


#: A team of one runs its pieces in order, so each may go on from where the last stopped.
ALONE = Team(1)
#: What a step costs that reads a few scattered places in arrays too large for the cache.
SCATTERED_NS = 100
