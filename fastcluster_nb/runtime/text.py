"""Tables in plain text."""

from collections.abc import Container, Iterable, Sequence


def table_lines(rows: Iterable[Sequence[str]], flush_left: Container[int] = ()) -> list[str]:
    """Pad the cells into columns: to the right, as numbers stand, but for those in `flush_left`."""
    columns = []
    for place, cells in enumerate(zip(*rows, strict=True)):
        width = max(map(len, cells))
        pad = str.ljust if place in flush_left else str.rjust
        columns.append([pad(cell, width) for cell in cells])
    return ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]
