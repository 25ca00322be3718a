"""The subcommands and their options. Heavy imports wait for the work, so that help is quick."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from .. import __version__
from .request import COMMA, GREAT_CIRCLE, POINT, Request

AUTO = "auto"
METRICS = ["euclidean", "manhattan", "chebyshev", "cosine", "correlation", GREAT_CIRCLE]
LINKAGES = ["ward", "single", "complete", "average", "weighted", "centroid", "median"]
FILE = click.Path(dir_okay=False, path_type=Path)


class PositiveOrAuto(click.ParamType):
    """A finite number above zero, or None for "auto"."""

    name = "number|auto"

    def __init__(self, kind: type[int] | type[float]) -> None:
        self.kind = kind

    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        if str(value).lower() == AUTO:
            return None
        try:
            if 0 < (number := self.kind(value)) < math.inf:
                return number
        except ValueError:
            pass
        whole = "whole " if self.kind is int else ""
        self.fail(f"{value!r} is neither a positive {whole}number nor 'auto'.", param, ctx)


def _delimiter(context: Any, parameter: Any, value: str | None) -> str | None:
    if value in ("tab", r"\t"):
        return "\t"
    if value is not None and len(value) != 1:
        raise click.BadParameter("give one character, or 'tab'.")
    return value


# fmt: off
SHARED = [
    click.argument("file", type=FILE),
    click.option("-o", "--output", type=FILE,
                 help="Write the rows with a cluster column: .csv, .tsv or .parquet."),
    click.option("--plot", type=FILE, help="Draw the clusters and the evidence: .png, .svg or .pdf."),
    click.option("--json", is_flag=True, help="Print the report as JSON."),
    click.option("--columns", multiple=True, metavar="A,B", help="Use exactly these columns."),
    click.option("--exclude", multiple=True, metavar="A,B", help="Leave these columns out."),
    click.option("--missing", multiple=True, metavar="[COLUMN=]VALUE",
                 help="A value that means missing, such as -200. Repeat for more."),
    click.option("--keep", multiple=True, type=float, metavar="VALUE",
                 help="A value that only looks as if it meant missing."),
    click.option("--scale", type=click.Choice([AUTO, "zscore", "minmax", "none"]), default=AUTO,
                 help="auto z-scores all but coordinates."),
    click.option("--threads", type=click.IntRange(1), metavar="N", help="[default: every core]"),
    click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, metavar="N"),
    click.option("--header/--no-header", default=None,
                 help="Whether the first row holds names. [default: detected]"),
    click.option("--delimiter", callback=_delimiter, metavar="CHAR|tab", help="[default: detected]"),
    click.option("--decimal", type=click.Choice([POINT, COMMA]),
                 help="The decimal mark, for numbers like 1,234 that do not show it."),
    click.option("--encoding", metavar="NAME", help="[default: UTF-8, UTF-16 or Windows-1252]"),
]
K = click.option("-k", type=PositiveOrAuto(int), default=AUTO, help="The number of clusters.")
MAX_K = click.option("--max-k", type=click.IntRange(2), default=10, metavar="N",
                     help="The largest k that auto tries.")
# fmt: on


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(__version__, message="%(version)s")
def commands() -> None:
    """Cluster the rows of a CSV, TSV, Parquet or .npy file.

    \b
    fastcluster-nb kmeans customers.csv -k auto -o labelled.csv --plot report.png
    """


def shared_options(metrics: list[str]) -> Callable[[Any], Any]:
    metric = click.option(
        "--metric",
        type=click.Choice([AUTO, *metrics]),
        default=AUTO,
        help="auto is Euclidean, or kilometres for latitude and longitude.",
    )

    def decorate(command: Any) -> Any:
        for option in reversed([metric, *SHARED]):
            command = option(command)
        return command

    return decorate


def _cluster(name: str, shared: dict[str, Any], **settings: Any) -> None:
    from .pipeline import cluster_file

    click.echo(cluster_file(Request(**shared), name, settings))


@commands.command()
@K
@MAX_K
@shared_options(["euclidean", "cosine"])
def kmeans(k: int | None, max_k: int, **shared: Any) -> None:
    """Round clusters about centres, by refined k-means."""
    _cluster("kmeans", shared, k=k, max_k=max_k)


@commands.command()
@click.option(
    "--eps",
    type=PositiveOrAuto(float),
    default=AUTO,
    help="The radius of a neighbourhood, after scaling; km for latitude and longitude.",
)
@click.option(
    "--min-samples",
    type=click.IntRange(1),
    default=5,
    metavar="N",
    help="The rows within eps, itself included, that make a row core.",
)
@shared_options(METRICS)
def dbscan(eps: float | None, min_samples: int, **shared: Any) -> None:
    """Clusters of any shape and one density, with noise."""
    _cluster("dbscan", shared, eps=eps, min_samples=min_samples)


@commands.command()
@click.option("--min-cluster-size", type=click.IntRange(2), default=5, metavar="N")
@click.option(
    "--min-samples",
    type=click.IntRange(1),
    metavar="N",
    help="The neighbours that give a row's density. [default: the least cluster size]",
)
@shared_options(METRICS)
def hdbscan(min_cluster_size: int, min_samples: int | None, **shared: Any) -> None:
    """Clusters of any shape and density, with noise."""
    _cluster("hdbscan", shared, min_cluster_size=min_cluster_size, min_samples=min_samples)


@commands.command()
@click.option("--method", type=click.Choice(LINKAGES), default="ward", help="The linkage.")
@K
@MAX_K
@click.option("--height", type=click.FloatRange(0), metavar="H", help="Cut here, instead of at k.")
@shared_options(METRICS)
def tree(method: str, k: int | None, max_k: int, height: float | None, **shared: Any) -> None:
    """A hierarchy of clusters, cut into k or at a height."""
    if k is not None and height is not None:
        raise click.UsageError("Give -k or --height, not both.")
    _cluster("tree", shared, method=method, k=k, max_k=max_k, height=height)


@commands.command(context_settings={"allow_interspersed_args": False})
@click.option("-m", "is_module", is_flag=True, help="SCRIPT names a module, as for python -m.")
@click.option("-v", "--verbose", is_flag=True, help="Say whose code ran for each patched call.")
@click.argument("script")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def run(script: str, arguments: tuple[str, ...], is_module: bool, verbose: bool) -> None:
    """Run a Python program with our code behind its clustering."""
    if not (is_module or Path(script).exists()):
        raise click.UsageError(f"There is no file {script!r}.")
    from ..patching.script import run_script

    run_script(script, arguments, is_module, verbose)


@commands.command()
def warmup() -> None:
    """Compile the kernels now, so that no later run waits for them."""
    from ..warmup import warm_up
    from .stages import on_terminal

    warm_up(progress=on_terminal())
