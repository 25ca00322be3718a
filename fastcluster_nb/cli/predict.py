"""From a saved model and a file to a labelled copy, a part of the file at a time."""

from collections import Counter, deque
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..inputs.frames import GAP, places_among
from .cluster.model import Model
from .cluster.places import in_degrees
from .read.files import read_parts
from .read.source import Source
from .request import POINT, Request
from .select.columns import Column, Kind, in_use
from .select.matrix import to_matrix
from .select.recipe import find_columns
from .select.rows import Tally
from .select.selection import Selection, refuse_faults, select_rows, take_vectors
from .select.sentinels import find_sentinel
from .select.survey import Numbers, survey
from .select.vectors import vector_matrix
from .wording import LISTED_NAMES, listed
from .workspace import Workspace, workspace
from .write.portraits import size_portraits, sizes_of
from .write.report import file_report, row_report, warnings_as_notes
from .write.table import TABLES, Labelled, check_output, staged, write_labelled
from .write.text import show


def label_file(path: Path, request: Request) -> None:
    with (
        workspace(request.threads) as work,
        staged(request.output, TABLES, request.file, path) as output,
        warnings_as_notes() as doubts,
        closing(read_parts(request, work, "Labelling")) as sources,
    ):
        labeller = Labeller(Model(path, request.threads), request, work)
        parts = map(labeller.label, sources)
        if output:
            write_labelled(output, parts, work)
        else:
            deque(parts, maxlen=0)  # only the counts are wanted
    report = labeller.report()
    report["notes"] += doubts
    show({"model": str(path)} | report, request)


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
        self.unseen: dict[str, list[str]] = {}

    def label(self, source: Source) -> Labelled:
        check_output(source, self.request, needs_text=bool(self.recipe.levels))
        if not self.columns:
            self.about = file_report(source, self.request)
            self.columns = find_columns(source, self.recipe, self.model.width, self.request)
        selection = self._select(source)
        times = {
            each.name: _times(source, each).filter(selection.kept)
            for each in in_use(self.columns, Kind.OTHER)
        }
        labels = self.model.label(selection.X, selection.categories | times)
        self.sizes.update(sizes_of(labels))
        self.skipped.add(selection.fates, source.first_row)
        self._note_unseen(selection)
        return Labelled(source, selection, labels)

    def report(self) -> dict[str, Any]:
        for name, levels in self.unseen.items():
            self.about["notes"].append(
                f"The model has no level {listed(levels)} in {name!r}, so that counts as equally "
                "far from all its levels."
            )
        clusters = size_portraits(self.sizes)
        return self.about | row_report(self.sizes.total(), self.skipped) | {"clusters": clusters}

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
        selection = select_rows(source, matrix, columns, facts, request, work, self.recipe.levels)
        for place in self.recipe.places:
            if not in_degrees(selection.X, place):
                raise ValueError(
                    f"{listed([selection.names[at] for at in place])} are not all in degrees."
                )
        return selection

    def _note_unseen(self, selection: Selection) -> None:
        for name, levels in selection.categories.items():
            found = pc.unique(levels).drop_null().to_pylist()
            places = places_among(found, self.recipe.levels[name], GAP)
            if new := [level for level, at in zip(found, places, strict=True) if at == GAP]:
                every = dict.fromkeys([*self.unseen.get(name, []), *new])
                self.unseen[name] = list(every)[: LISTED_NAMES + 1]


def _times(source: Source, column: Column) -> pa.ChunkedArray:
    cells = source.column(column.place)
    if pa.types.is_temporal(cells.type):
        return cells
    try:
        return pc.if_else(pc.equal(cells, ""), None, cells).cast(pa.timestamp("us"))
    except pa.ArrowException as error:
        raise ValueError(f"Column {column.name!r} needs dates like 2024-01-31: {error}") from None
