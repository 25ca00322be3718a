"""Choosing the columns and the rows to cluster."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from ...inputs.column_names import named_places
from ...runtime.arrays import Array
from ...tables.encodings import is_skewed
from ..read.source import Source
from ..request import AUTO, GREAT_CIRCLE, POINT, Request
from ..workspace import Workspace
from .categories import find_categories, have_levels, levels_of
from .columns import Column, Kind, in_use, requested_columns
from .kinds import find_kinds
from .matrix import Matrix, to_matrix
from .roles import reason_to_leave_out
from .rows import Fate, fates_of, gather
from .sentinels import find_sentinel
from .survey import Numbers, Survey, survey
from .vectors import choose_vectors, vector_matrix

#: Columns are left out, emptiest first, until this share of the rows is complete.
LEAST_COMPLETE = 0.5
#: An error that lists the columns stops after this many.
LISTED_COLUMNS = 6
#: From this width, vectors are taken for embeddings.
EMBEDDING_WIDTH = 32


@dataclass(frozen=True)
class Selection:
    """The numbers `X` and the `categories` of the rows that are kept, and the `fates` of all rows.

    `X` has NaN only where gaps are to be filled. `gaps` counts each column's missing cells.
    """

    X: Array
    columns: list[Column]
    fates: Array
    categories: dict[str, pa.ChunkedArray] = field(default_factory=dict)
    gaps: dict[str, int] = field(default_factory=dict)
    of_vectors: bool = False

    @property
    def names(self) -> list[str]:
        """Those of the columns of `X`."""
        if vectors := in_use(self.columns, Kind.VECTORS):
            return [f"{vectors[0].name}[{at}]" for at in range(self.X.shape[1])]
        return [column.name for column in in_use(self.columns, Kind.NUMBERS)]

    @property
    def is_embedding(self) -> bool:
        return self.of_vectors and self.X.shape[1] >= EMBEDDING_WIDTH

    @property
    def kept(self) -> Array:
        return np.asarray(self.fates == Fate.KEPT)


def select(
    source: Source,
    request: Request,
    work: Workspace,
    by_density: bool = False,
    for_vectors: bool = False,
) -> Selection:
    """A method `by_density` takes a latitude and a longitude alone, and one `for_vectors` those."""
    columns = requested_columns(source.names, request)
    find_kinds(source, columns, request.decimal)
    for_vectors &= not (request.columns or request.categories or request.log)
    if for_vectors and _is_wide_array(source, request):
        selection = take_vectors(source.cells, columns, work)
    elif vectors := choose_vectors(columns, for_vectors):
        selection = take_vectors(vector_matrix(source, vectors, work), columns, work)
    else:
        find_categories(source, columns, request)
        places_alone = request.metric == GREAT_CIRCLE or (by_density and not request.categories)
        selection = _select_columns(source, columns, request, work, places_alone)
    if not len(selection.X):
        emptiest = max(selection.gaps, key=selection.gaps.__getitem__, default=None)
        fewest = f"; {emptiest!r} has the fewest. See --impute" if emptiest else ""
        raise ValueError(f"No row has a number in every column{fewest}.")
    return selection


def _is_wide_array(source: Source, request: Request) -> bool:
    is_whole_array = isinstance(source.cells, np.ndarray) and not (
        request.exclude or request.missing
    )
    return is_whole_array and len(source.header) >= EMBEDDING_WIDTH


def take_vectors(matrix: Array, columns: list[Column], work: Workspace) -> Selection:
    """Narrow types stay as they are: an array of embeddings may fill most of the memory."""
    numbers = Numbers(matrix)
    fates = fates_of(numbers, slice(None), None, work.team)
    X = gather(numbers, fates == Fate.KEPT, work.team) if fates.any() else matrix
    return Selection(X, columns, fates, of_vectors=True)


def _select_columns(
    source: Source, columns: list[Column], request: Request, work: Workspace, places_alone: bool
) -> Selection:
    matrix = to_matrix(source, columns, work)
    numeric = in_use(columns, Kind.NUMBERS)
    facts = survey(Numbers(matrix.values, numeric, request.decimal or POINT), work.team)
    if not request.columns:
        _leave_out(columns, source.header, facts, request, places_alone)
    if vectors := choose_vectors(columns, preferred=False):  # beside nothing but identifiers
        return take_vectors(vector_matrix(source, vectors, work), columns, work)
    _require_columns(columns, request)
    numeric = in_use(columns, Kind.NUMBERS)
    profiles = {column.name: facts.profiles[column.name] for column in numeric}
    refuse_faults(numeric)
    if suspicion := find_sentinel(profiles, request.keep):
        raise ValueError(suspicion)
    located = _located(numeric)
    for column in numeric:
        sample = profiles[column.name].sample.astype(np.float64)
        column.is_skewed = column.name not in located and bool(sample.size) and is_skewed(sample)
        column.logged |= column.is_skewed and AUTO in request.log
    return select_rows(source, matrix, columns, facts, request, work)


def refuse_faults(columns: list[Column]) -> None:
    for column in columns:
        if column.fault:
            raise ValueError(column.fault)


def select_rows(
    source: Source,
    matrix: Matrix,
    columns: list[Column],
    facts: Survey,
    request: Request,
    work: Workspace,
    known_levels: Mapping[str, Collection[object]] | None = None,
) -> Selection:
    """Keep the rows that have every number in use, or with --impute those that have anything."""
    numeric, count = in_use(columns, Kind.NUMBERS), len(matrix.values)
    numbers = Numbers(matrix.values, numeric, request.decimal or POINT)
    categories = {
        column.name: levels_of(source, column, (known_levels or {}).get(column.name))
        for column in in_use(columns, Kind.WORDS)
    }
    present = {column.name: facts.profiles[column.name].count for column in numeric}
    gaps = {name: facts.filled_rows - found for name, found in present.items()}
    gaps |= {name: levels.null_count for name, levels in categories.items()}
    if numeric and all(found == count for found in present.values()):
        X = gather(numbers, None, work.team)
        return Selection(X, columns, np.broadcast_to(np.int8(Fate.KEPT), count), categories, gaps)

    worded = None
    if categories and (request.impute or not numeric):
        worded = have_levels(categories.values(), count)
        worded[matrix.remarks] = False
    located = _located(numeric)  # half-way between two towns is no guess at a place
    needed = [at for at, each in enumerate(numeric) if each.name in located or not request.impute]
    fates = fates_of(numbers, needed, worded, work.team)
    fates[matrix.totals] = Fate.TOTAL
    kept = fates == Fate.KEPT
    numbers.is_plain &= not request.impute  # markers and infinities must become NaN
    categories = {name: levels.filter(kept) for name, levels in categories.items()}
    return Selection(gather(numbers, kept, work.team), columns, fates, categories, gaps)


def _require_columns(columns: list[Column], request: Request) -> None:
    for column in columns:
        advice = " See --categories." * (column.kind is Kind.WORDS)
        if column.demanded and column.left_out and not column.excluded:
            raise ValueError(
                f"--columns: {column.name!r} is not numeric: {column.left_out}.{advice}"
            )
        if column.logged and (column.left_out or column.kind is not Kind.NUMBERS):
            raise ValueError(f"--log: {column.name!r} is not among the numbers that are clustered.")
    if not in_use(columns):
        reasons = [f"{column.name!r}: {column.left_out}" for column in columns[:LISTED_COLUMNS]]
        if len(columns) > LISTED_COLUMNS:
            reasons.append("...")
        is_unsplit = len(columns) == 1 and columns[0].kind is not Kind.NUMBERS
        has_levels = any(column.has_few_levels for column in columns)
        option = "--delimiter" if is_unsplit else "--categories" if has_levels else "--columns"
        raise ValueError(
            f"{request.file} has no column to cluster ({'; '.join(reasons)}). See {option}."
        )


def _located(columns: list[Column]) -> set[str]:
    """Return the names of the latitudes and longitudes."""
    names = [column.name for column in columns]
    return {names[at] for place in named_places(names) for at in place}


def _leave_out(
    columns: list[Column], header: list[str], facts: Survey, request: Request, places_alone: bool
) -> None:
    numeric = in_use(columns, Kind.NUMBERS)
    located = _located([column for column in numeric if facts.profiles[column.name].count])
    for column in numeric:
        if column.name not in located:
            profile = facts.profiles[column.name]
            column.left_out = reason_to_leave_out(
                column, header[column.place], profile, request.by_shape
            )
    _leave_out_sparse(in_use(columns, Kind.NUMBERS), facts, request.impute)
    if places_alone and located and located <= {column.name for column in in_use(columns)}:
        for column in in_use(columns):
            if column.name not in located:
                column.left_out = "distances are between places; --columns can add it"


def _leave_out_sparse(columns: list[Column], facts: Survey, impute: bool) -> None:
    """A row with a gap is skipped, so a sparse column would cost most rows, or be mostly invented."""
    columns = sorted(columns, key=lambda column: -facts.profiles[column.name].count)
    present = [~facts.gaps[column.name] for column in columns]
    complete = present if impute else np.logical_and.accumulate(present)
    for column, rows in zip(columns[1:], complete[1:], strict=True):
        if rows.sum() < LEAST_COMPLETE * complete[0].sum():
            share = 1 - facts.profiles[column.name].count / facts.filled_rows
            harm = "too many to fill" if impute else "so most rows would be skipped"
            column.left_out = f"missing in {share:.0%} of rows, {harm}"
