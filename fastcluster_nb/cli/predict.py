"""From a saved model and a file to a labelled copy, a part of the file at a time."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..inputs.frames import level_key
from .cluster.model import Model
from .cluster.places import in_degrees
from .read.files import read_parts
from .read.source import Source
from .request import POINT, Request
from .select.columns import Column, Kind, in_use, matching, nearest_names, requested_columns
from .select.kinds import find_kinds
from .select.matrix import to_matrix
from .select.rows import Tally
from .select.selection import Selection, refuse_faults, take_rows, take_vectors
from .select.sentinels import find_sentinel
from .select.survey import Numbers, survey
from .select.vectors import choose_vectors, vector_matrix
from .wording import LISTED_NAMES, listed
from .workspace import Workspace, workspace
from .write.portraits import size_portraits
from .write.report import file_report, row_report
from .write.table import TABLES, Labelled, check_output, staged, write_labelled
from .write.text import show


def label_file(path: Path, request: Request) -> None:
    with (
        workspace(request.threads) as work,
        staged(request.output, TABLES, request.file, path) as output,
    ):
        labeller = Labeller(Model(path, request.threads), request, work)
        parts = map(labeller.label, read_parts(request, work, "Labelling"))
        if output:
            write_labelled(output, parts, work)
        else:
            for _ in parts:
                pass
    show({"model": str(path)} | labeller.report(), request)


class Labeller:
    """Labels the parts of one file, of which the first shows how it writes its columns."""

    def __init__(self, model: Model, request: Request, work: Workspace) -> None:
        self.model, self.recipe, self.work = model, model.recipe, work
        self.request = replace(
            request, impute=self.recipe.impute, keep=self.recipe.keep + request.keep
        )
        self.columns: list[Column] = []
        self.about: dict[str, Any] = {}
        self.sizes: Counter[int] = Counter()
        self.skipped = Tally()
        self.unseen: dict[str, dict[str, None]] = {}

    def label(self, source: Source) -> Labelled:
        check_output(source, self.request, needs_text=bool(self.recipe.levels))
        if not self.columns:
            self.about = file_report(source, self.request)
            self.columns = self._find_columns(source)
        selection = self._select(source)
        times = {
            each.name: _times(source, each).filter(selection.kept)
            for each in in_use(self.columns, Kind.OTHER)
        }
        labels = self.model.label(selection.X, selection.categories | times)
        self.sizes.update(
            dict(
                zip(*(each.tolist() for each in np.unique(labels, return_counts=True)), strict=True)
            )
        )
        self.skipped.add(selection.fates, source.first_row)
        self._note_unseen(selection)
        return Labelled(source, selection, labels)

    def report(self) -> dict[str, Any]:
        for name, levels in self.unseen.items():
            self.about["notes"].append(
                f"The model has no level {listed(list(levels))} in {name!r}, so that counts as equally "
                "far from all its levels."
            )
        clusters = size_portraits(self.sizes)
        return self.about | row_report(self.sizes.total(), self.skipped) | {"clusters": clusters}

    def _find_columns(self, source: Source) -> list[Column]:
        """Return the file's columns that the model needs, under the model's names and in its order."""
        recipe, request = self.recipe, self.request
        columns = requested_columns(source.names, request)
        kinds = dict.fromkeys([*recipe.numbers, *filter(None, [recipe.vectors])], Kind.NUMBERS)
        kinds |= dict.fromkeys(recipe.levels, Kind.WORDS) | dict.fromkeys(recipe.times, Kind.OTHER)
        if not kinds or (recipe.vectors and isinstance(source.cells, np.ndarray)):
            return self._all_numbers(source, columns)
        found = {name: matching(name, source.names) for name in kinds}
        if absent := [name for name in found if not found[name]]:
            advice = (source.encoding and source.encoding.doubt) or nearest_names(
                absent[0], source.names
            )
            raise ValueError(
                f"{request.file} lacks what the model needs: {listed(absent)}. {advice}"
            )
        by_name = {column.name: column for column in columns}
        needed = [
            replace(
                column,
                name=name,
                kind=kinds[name],
                demanded=True,
                markers=[*column.markers, *recipe.markers.get(name, [])],
            )
            for name in kinds
            for column in [by_name[str(found[name])]]
        ]
        # Columns that the model does not need may still show the file's decimal mark.
        others = [column for column in columns if column.name not in found.values()]
        find_kinds(source, needed + others, request.decimal)
        for column in needed:
            self._check(column)
        return needed

    def _check(self, column: Column) -> None:
        if column.name == self.recipe.vectors:
            if column.kind is not Kind.VECTORS:
                raise ValueError(f"The model needs vectors in column {column.name!r}.")
            column.left_out = None
        if column.left_out:
            raise ValueError(
                f"The model needs numbers in column {column.name!r}, not {column.left_out}."
            )
        unit, fitted = column.notation and column.notation.unit, self.recipe.units.get(column.name)
        if unit and fitted and unit != fitted:
            raise ValueError(
                f"Column {column.name!r} is in {unit!r}, but the model's was in {fitted!r}."
            )

    def _all_numbers(self, source: Source, columns: list[Column]) -> list[Column]:
        find_kinds(source, columns, self.request.decimal)
        fits = len(in_use(columns)) == self.model.width
        if not choose_vectors(columns, preferred=not fits) and not fits:
            raise ValueError(
                f"The model knows its {self.model.width:,} columns only by their order, and "
                f"{self.request.file} has {len(in_use(columns)):,} numeric ones."
            )
        return in_use(columns)

    def _select(self, source: Source) -> Selection:
        columns, request, work = self.columns, self.request, self.work
        if vectors := in_use(columns, Kind.VECTORS):
            return take_vectors(
                vector_matrix(source, vectors[0], work, self.model.width), columns, work
            )
        matrix = to_matrix(source, columns, work)
        refuse_faults(columns)
        numbers = Numbers(matrix.values, in_use(columns, Kind.NUMBERS), request.decimal or POINT)
        facts = survey(numbers, work.team)
        if not source.first_row and (suspicion := find_sentinel(facts.profiles, request.keep)):
            self.about["notes"].append(suspicion)
        selection = take_rows(source, matrix, columns, facts, request, work, self.recipe.levels)
        for place in self.recipe.places:
            if not in_degrees(selection.X, place):
                raise ValueError(
                    f"{listed([selection.names[at] for at in place])} are not all in degrees."
                )
        return selection

    def _note_unseen(self, selection: Selection) -> None:
        for name, levels in selection.categories.items():
            known = set(map(level_key, self.recipe.levels[name]))
            for level in pc.unique(levels).drop_null().to_pylist():
                if (
                    level_key(level) not in known
                    and len(self.unseen.setdefault(name, {})) <= LISTED_NAMES
                ):
                    self.unseen[name][level] = None


def _times(source: Source, column: Column) -> pa.ChunkedArray:
    cells = source.column(column.place)
    if pa.types.is_temporal(cells.type):
        return cells
    try:
        return pc.if_else(pc.equal(cells, ""), None, cells).cast(pa.timestamp("us"))
    except pa.ArrowException as error:
        raise ValueError(f"Column {column.name!r} needs dates like 2024-01-31: {error}") from None
