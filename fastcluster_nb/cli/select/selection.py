"""Choosing the columns and the rows to cluster."""

from dataclasses import dataclass

import numpy as np

from ...inputs.column_names import named_places
from ...inputs.validation import team_for
from ...runtime.arrays import Array
from ...runtime.memory import roomy_empty
from ...runtime.threads import Team
from ..blocks import blocks
from ..request import POINT, Request
from .columns import Column, in_use
from .roles import reason_to_leave_out
from .sentinels import refuse_sentinels
from .survey import Numbers, Survey, survey

#: Columns are left out, emptiest first, until this share of the rows is complete.
LEAST_COMPLETE = 0.5
#: Skipped rows are listed up to this many for each reason.
LISTED_ROWS = 10
#: An error that lists the columns stops after this many.
LISTED_COLUMNS = 6
COPY_NANOSECONDS = 5


@dataclass
class Skipped:
    """The rows skipped for one reason. `first_rows` count from 1, below the header."""

    reason: str
    count: int
    first_rows: list[int]


@dataclass(frozen=True)
class Selection:
    """`X` holds the rows that are `kept`, or all if that is None. `gaps` counts missing cells."""

    X: Array
    columns: list[Column]
    kept: Array | None
    skipped: list[Skipped]
    gaps: dict[str, int]

    @property
    def names(self) -> list[str]:
        return [column.name for column in in_use(self.columns)]


def select(
    matrix: Array,
    columns: list[Column],
    header: list[str],
    totals: list[int],
    request: Request,
    places_alone: bool,
) -> Selection:
    """With `places_alone`, a latitude and a longitude put the other columns out."""
    mark = request.decimal or POINT
    _require_columns(columns, request)
    facts = survey(Numbers(matrix, in_use(columns), mark))
    if not request.columns:
        _leave_out(in_use(columns), header, facts, places_alone)
    _require_columns(columns, request)
    used = in_use(columns)
    for column in used:
        if column.fault:
            raise ValueError(column.fault)
    profiles = {column.name: facts.profiles[column.name] for column in used}
    refuse_sentinels(profiles, request.keep)

    numbers = Numbers(matrix, used, mark)
    team = team_for(request.threads)
    gaps = {name: facts.filled_rows - profile.count for name, profile in profiles.items()}
    if all(profile.count == len(matrix) for profile in profiles.values()):
        return Selection(_gather(numbers, None, len(matrix), team), columns, None, [], gaps)
    kept, skipped = _complete_rows(numbers, totals)
    count = len(matrix) - sum(group.count for group in skipped)
    if not count:
        emptiest = max(gaps, key=gaps.__getitem__)
        raise ValueError(f"No row has a number in every column; {emptiest!r} has the fewest.")
    return Selection(_gather(numbers, kept, count, team), columns, kept, skipped, gaps)


def _require_columns(columns: list[Column], request: Request) -> None:
    for column in columns:
        if column.demanded and column.left_out and not column.left_out.endswith("--exclude"):
            raise ValueError(f"--columns: {column.name!r} is not numeric: {column.left_out}.")
    if not in_use(columns):
        reasons = [f"{column.name!r}: {column.left_out}" for column in columns[:LISTED_COLUMNS]]
        if len(columns) > LISTED_COLUMNS:
            reasons.append("...")
        listed = "; ".join(reasons)
        is_unsplit_text = len(columns) == 1 and columns[0].slot < 0
        option = "--delimiter" if is_unsplit_text else "--columns"
        raise ValueError(f"{request.file} has no column to cluster ({listed}). See {option}.")


def _leave_out(columns: list[Column], header: list[str], facts: Survey, places_alone: bool) -> None:
    filled = [column for column in columns if facts.profiles[column.name].count]
    places = named_places([column.name for column in filled])
    located = {filled[at].name for place in places for at in place}
    for column in columns:
        if column.name not in located:
            profile = facts.profiles[column.name]
            column.left_out = reason_to_leave_out(column, header[column.place], profile)
    _leave_out_sparse(in_use(columns), facts)
    if places_alone and located and located <= {column.name for column in in_use(columns)}:
        for column in in_use(columns):
            if column.name not in located:
                column.left_out = "distances are between places; --columns can add it"


def _leave_out_sparse(columns: list[Column], facts: Survey) -> None:
    """A row with a gap is skipped, so that a sparse column would cost most of the rows."""
    columns = sorted(columns, key=lambda column: -facts.profiles[column.name].count)
    complete = np.logical_and.accumulate([~facts.gaps[column.name] for column in columns])
    for column, rows in zip(columns[1:], complete[1:], strict=True):
        if rows.sum() < LEAST_COMPLETE * complete[0].sum():
            share = 1 - facts.profiles[column.name].count / facts.filled_rows
            column.left_out = f"missing in {share:.0%} of rows, so most rows would be skipped"


def _complete_rows(numbers: Numbers, totals: list[int]) -> tuple[Array, list[Skipped]]:
    kept = roomy_empty((len(numbers.matrix),), bool)
    partial = Skipped("missing values", 0, [])
    blank = Skipped("no numbers", 0, [])
    for rows in blocks(*numbers.matrix.shape):
        gaps = np.isnan(numbers.read(rows))
        kept[rows] = ~gaps.any(axis=1)
        lacking = np.flatnonzero(~kept[rows])
        lacking = lacking[~np.isin(rows.start + lacking, totals)]
        is_blank = gaps[lacking].all(axis=1)
        for group, found in (partial, lacking[~is_blank]), (blank, lacking[is_blank]):
            group.count += len(found)
            room = LISTED_ROWS - len(group.first_rows)
            group.first_rows += (rows.start + 1 + found[:room]).tolist()
    summed = Skipped("totals", len(totals), [row + 1 for row in totals])
    return kept, [group for group in (partial, blank, summed) if group.count]


def _gather(numbers: Numbers, kept: Array | None, count: int, team: Team) -> Array:
    """Return the rows and columns in use: the matrix itself, if it is just those."""
    matrix = numbers.matrix
    shape = count, len(numbers.columns)
    if shape == matrix.shape and matrix.dtype == numbers.dtype and matrix.flags.c_contiguous:
        return matrix
    X = roomy_empty(shape, numbers.dtype)
    parts = list(blocks(*matrix.shape))
    sizes = [len(matrix[rows]) if kept is None else np.count_nonzero(kept[rows]) for rows in parts]
    starts = np.cumsum([0, *sizes])

    def copy(first: int, last: int) -> None:
        for at in range(first, last):
            block = matrix[parts[at]][:, numbers.slots]
            X[starts[at] : starts[at + 1]] = block if kept is None else block[kept[parts[at]]]

    team.run(copy, len(parts), COPY_NANOSECONDS * X.size)
    return X
