"""What is known of each column, starting from what the options say of it."""

import difflib
from dataclasses import dataclass, field

from ..request import Request


@dataclass
class Column:
    name: str
    #: Its place in the input, and in the matrix of numbers if it has one there.
    place: int
    slot: int = -1
    #: Whether --columns names it, and what --missing says of it.
    demanded: bool = False
    markers: list[str] = field(default_factory=list)
    #: Whether it has cells like `0001`.
    zero_padded: bool = False
    #: Why it is left out; and what stops the run if it is not.
    left_out: str | None = None
    fault: str | None = None


def in_use(columns: list[Column]) -> list[Column]:
    return [column for column in columns if column.left_out is None]


def requested_columns(names: list[str], request: Request) -> list[Column]:
    columns = {name: Column(name, place) for place, name in enumerate(names)}
    if request.columns:
        demanded = set(_look_up(request.columns, names, "--columns"))
        for column in columns.values():
            column.demanded = column.name in demanded
            column.left_out = None if column.demanded else "not in --columns"
    for name in _look_up(request.exclude, names, "--exclude"):
        columns[name].left_out = "named in --exclude"
    for marker in request.missing:
        scope, _, value = marker.rpartition("=")
        if scope.strip("<>"):
            columns[_find(scope, names, "--missing")].markers.append(value.strip())
        else:  # no column is named; the sign may be part of a marker such as <=5
            for column in columns.values():
                column.markers.append(marker.strip())
    return list(columns.values())


def _look_up(lists: tuple[str, ...], names: list[str], option: str) -> list[str]:
    """A list is split at its commas, unless it is a name as it stands."""
    asked = [name for text in lists for name in ([text] if text in names else text.split(","))]
    return [_find(name, names, option) for name in asked]


def _find(asked: str, names: list[str], option: str) -> str:
    asked = " ".join(asked.split())
    if asked in names:
        return asked
    alike = [name for name in names if name.casefold() == asked.casefold()]
    if len(alike) == 1:
        return alike[0]
    nearest = ", ".join(map(repr, difflib.get_close_matches(asked, names, n=3, cutoff=0)))
    raise ValueError(f"{option}: there is no column {asked!r}. The nearest names are {nearest}.")
