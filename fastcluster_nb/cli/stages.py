"""Showing on a terminal which step is running."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm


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
