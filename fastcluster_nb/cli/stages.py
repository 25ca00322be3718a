"""Showing on a terminal which step is running."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

from ..runtime.threads import Team

#: A bar of shares counts to so many nanoseconds that the team's own work does not move it.
WHOLE = 1e18


def on_terminal() -> bool:
    return sys.stderr.isatty()


@contextmanager
def stages(count: int) -> Iterator[Callable[[str], None]]:
    """Yield a function that announces the next of `count` steps."""
    layout = "{desc} (step {n} of {total})"
    with tqdm(total=count, bar_format=layout, leave=False, disable=not on_terminal()) as bar:

        def begin(title: str) -> None:
            bar.update()
            bar.set_description_str(title)

        yield begin


@contextmanager
def share_bar(team: Team, title: str) -> Iterator[Callable[[float], None]]:
    """Show a bar with the time left, and yield a function that counts a share of the whole as done."""
    with team.stage(title, WHOLE):
        yield lambda share: team.advance(share * WHOLE)
