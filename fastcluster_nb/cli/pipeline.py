"""From a file to a report, a labelled copy, a model and a picture."""

from collections.abc import Callable
from typing import Any

from . import signals
from .cluster.methods import BY_DENSITY, FOR_VECTORS, METHODS, Result, any_metric
from .cluster.model import save_model
from .cluster.space import Prepared, make_space
from .read.files import read
from .request import Request
from .select.selection import Selection, select
from .stages import share_bar, stages
from .workspace import workspace
from .write.report import Report, make_report, warnings_as_notes
from .write.table import TABLES, Labelled, check_output, staged, write_labelled
from .write.text import headline, show

PICTURES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


def cluster_file(request: Request, method: str, settings: dict[str, Any]) -> None:
    """Do all that was asked, and print the report."""
    report = None
    try:
        with (
            staged(request.plot, PICTURES, request.file) as picture,
            stages(3 + bool(request.output) + bool(picture)) as begin,
        ):
            report, selection, space, result = _cluster(request, method, settings, begin)
            if picture:
                from .write.picture import draw

                begin("Drawing")
                draw(picture, headline(report), request, selection, space, result)
    except Exception as error:
        if report is None or signals.received:
            raise
        show(report, request)  # the table and the model are in place, and worth keeping
        raise ValueError(f"Could not draw {request.plot}: {error}") from error
    show(report | {"plot": request.plot and str(request.plot)}, request)


def _cluster(
    request: Request, method: str, settings: dict[str, Any], begin: Callable[[str], None]
) -> tuple[Report, Selection, Prepared, Result]:
    with (
        staged(request.output, TABLES, request.file) as output,
        staged(request.save, None, request.file, request.output, request.plot) as model,
        workspace(request.threads) as work,
        warnings_as_notes() as doubts,
    ):
        begin("Reading")
        source = read(request, work)
        selection = select(source, request, work, method in BY_DENSITY, method in FOR_VECTORS)
        words = [*selection.names, *selection.categories]
        needs_text = bool(model) and (bool(selection.categories) or not "".join(words).isascii())
        check_output(source, request, needs_text)

        begin("Clustering")
        space = make_space(selection, request, any_metric(method, settings), method in FOR_VECTORS)
        result = METHODS[method](space, request, **settings)

        begin("Describing")
        report = make_report(method, request, source, selection, space, result)
        if model:
            save_model(model, result.model, selection, space, request)
        if output:
            begin("Writing")
            with share_bar(work.team, "Writing") as advance:
                write_labelled(output, [Labelled(source, selection, result.labels)], work, advance)
    report["notes"] += doubts
    return report, selection, space, result
