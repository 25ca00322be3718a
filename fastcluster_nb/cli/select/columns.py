"""What is known of each column, starting from what the options say of it."""

import difflib
import re
import unicodedata
from dataclasses import dataclass, field
from enum import Enum, auto

from ..read.notation import Notation
from ..read.source import tidy
from ..request import AUTO, Request
from ..wording import listed


class Kind(Enum):
    NUMBERS = auto()
    #: Text or truths. Those in use are categories.
    WORDS = auto()
    VECTORS = auto()
    OTHER = auto()


@dataclass
class Column:
    name: str
    #: Its place in the input, and in the matrix of numbers if it has one there.
    place: int
    slot: int = -1
    #: Numbers, until the cells or --categories say otherwise.
    kind: Kind = Kind.NUMBERS
    #: Whether --columns, --exclude and --log name it, and what --missing says of it.
    demanded: bool = False
    excluded: bool = False
    logged: bool = False
    markers: list[str] = field(default_factory=list)
    #: How its numbers are written, if as text, and whether it has cells like `0001`.
    notation: Notation | None = None
    zero_padded: bool = False
    #: Why it is left out; and what stops the run if it is not.
    left_out: str | None = None
    fault: str | None = None
    #: Whether --categories or --log would change it, where they were not given.
    has_few_levels: bool = False
    is_skewed: bool = False

    def leave_out(self, kind: Kind, reason: str) -> None:
        self.kind, self.left_out = kind, reason


def in_use(columns: list[Column], kind: Kind | None = None) -> list[Column]:
    return [column for column in columns if column.left_out is None and kind in (None, column.kind)]


def requested_columns(names: list[str], request: Request) -> list[Column]:
    columns = {name: Column(name, place) for place, name in enumerate(names)}

    def named(lists: tuple[str, ...], option: str) -> list[Column]:
        """A list is split at its commas, unless it is a name as it stands."""
        asked = [name for text in lists for name in ([text] if text in names else text.split(","))]
        return [columns[_find(name, names, option)] for name in asked]

    if request.columns:
        for column in columns.values():
            column.left_out = "not in --columns"
        for column in named(request.columns, "--columns"):
            column.demanded, column.left_out = True, None
    for column in named(_but_auto(request.categories), "--categories"):
        column.kind, column.left_out = Kind.WORDS, None
    for column in named(_but_auto(request.log), "--log"):
        column.logged = True
    for column in named(request.exclude, "--exclude"):
        column.excluded, column.left_out = True, "named in --exclude"
    for marker in request.missing:
        scope, _, value = marker.rpartition("=")
        if scope.strip("<>"):
            columns[_find(scope, names, "--missing")].markers.append(value.strip())
        else:  # no column is named; the sign may be part of a marker such as <=5
            for column in columns.values():
                column.markers.append(marker.strip())
    return list(columns.values())


def _but_auto(lists: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(text for text in lists if text != AUTO)


def matching(asked: str, names: list[str]) -> str | None:
    """Case, spacing and underscores count only where they tell two names apart."""
    if (asked := tidy(asked)) in names:
        return asked
    for key in folded, lambda name: re.sub("[ _-]", "", folded(name)):
        if len(alike := [name for name in names if key(name) == key(asked)]) == 1:
            return alike[0]
    return None


def folded(text: str) -> str:
    """Drop the differences of case, width and composed accents."""
    return unicodedata.normalize("NFKC", text).casefold()


def nearest_names(asked: str, names: list[str]) -> str:
    return (
        f"The nearest names are {listed(difflib.get_close_matches(asked, names, n=3, cutoff=0))}."
    )


def _find(asked: str, names: list[str], option: str) -> str:
    if name := matching(asked, names):
        return name
    raise ValueError(f"{option}: there is no column {tidy(asked)!r}. {nearest_names(asked, names)}")
