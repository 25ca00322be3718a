"""Progress bars, for terminals and notebooks."""

from collections.abc import Iterable


def progress(steps: range, title: str, shown: bool) -> Iterable[int]:
    """Iterate over `steps`, behind a bar if `shown`."""
    if not shown:
        return steps
    from tqdm.auto import tqdm  # in a notebook this import loads the widgets

    return tqdm(steps, desc=title)
