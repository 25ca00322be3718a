"""From a file to a report, a labelled copy and a picture."""

import json
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from ..inputs.validation import team_for
from .cluster.methods import BY_DENSITY, METHODS, any_metric
from .cluster.space import make_space
from .read.files import read
from .read.source import Source
from .request import GREAT_CIRCLE, Request
from .select.columns import requested_columns
from .select.matrix import to_matrix
from .select.selection import Selection, select
from .stages import stages
from .write.report import as_text, headline, make_report
from .write.table import TABLES, label_name, staged, write_labelled

PICTURES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


def cluster_file(request: Request, method: str, settings: dict[str, Any]) -> str:
    """Do all that was asked, and return what to print."""
    with (
        staged(request.output, TABLES, request.file) as output,
        staged(request.plot, PICTURES, request.file) as picture,
        workspace(request.threads) as (database, scratch),
        warnings.catch_warnings(record=True, action="always") as caught,
        stages(3 + bool(output) + bool(picture)) as begin,
    ):
        begin("Reading")
        places_alone = request.metric == GREAT_CIRCLE or method in BY_DENSITY
        source, selection = load(request, places_alone, database, scratch)

        begin("Clustering")
        space = make_space(selection.X, selection.names, request, any_metric(method, settings))
        result = METHODS[method](space, request, **settings)

        begin("Describing")
        report = make_report(method, request, selection, space, result)
        doubts = [str(w.message) for w in caught if issubclass(w.category, UserWarning)]
        notes = [*source.notes, *result.notes, *dict.fromkeys(doubts)]

        if output:
            begin("Writing")
            write_labelled(output, source, result.labels, selection.kept, database)
            if label_name(source) != "cluster":
                notes.append(
                    f"The input has a column 'cluster', so ours is {label_name(source)!r}."
                )
        if picture:
            from .write.picture import draw

            begin("Drawing")
            draw(picture, headline(report), request, selection, space, result)

        report |= {
            "notes": notes,
            "output": request.output and str(request.output),
            "label_column": output and label_name(source),
            "plot": request.plot and str(request.plot),
        }
        if request.json:
            return json.dumps(report, indent=2, allow_nan=False)
        encoding = sys.stdout.encoding or "utf_8"
        return as_text(report).encode(encoding, "backslashreplace").decode(encoding)


def load(
    request: Request, places_alone: bool, database: duckdb.DuckDBPyConnection, scratch: Path
) -> tuple[Source, Selection]:
    source = read(request, database, scratch)
    columns = requested_columns(source.names, request)
    matrix, totals = to_matrix(source, columns, request, database)
    return source, select(matrix, columns, source.header, totals, request, places_alone)


@contextmanager
def workspace(threads: int | None) -> Iterator[tuple[duckdb.DuckDBPyConnection, Path]]:
    """Yield a database that neither downloads nor leaves files, and a folder for scratch."""
    with tempfile.TemporaryDirectory() as scratch:
        settings: dict[str, Any] = {
            "threads": team_for(threads).size,
            "temp_directory": scratch,
            "autoinstall_known_extensions": False,
        }
        with duckdb.connect(config=settings) as database:
            database.execute("set enable_progress_bar = false")  # it would go to standard output
            yield database, Path(scratch)
