"""The subcommands and their options. Heavy imports wait for the work, so that help is quick."""

import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from .. import __version__
from .request import AUTO, COMMA, GOWER, GREAT_CIRCLE, POINT, Request

METRICS = ["euclidean", "manhattan", "chebyshev", "cosine", "correlation", GOWER, GREAT_CIRCLE]
LINKAGES = ["ward", "single", "complete", "average", "weighted", "centroid", "median"]
COVARIANCES = ["full", "tied", "diag", "spherical"]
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


def _is_table(word: str) -> bool:
    """A folder may share a column's name, so it counts only if it is written like a path."""
    return os.path.isfile(word) or (os.path.isdir(word) and bool({".", "/", os.sep} & set(word)))


class Command(click.Command):
    """`--categories` and `--log` stand alone or take names, and never take the file for one."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        args = [
            f"{word}={AUTO}" if word in ("--categories", "--log") and _is_table(following) else word
            for word, following in zip(args, [*args[1:], ""], strict=False)
        ]
        return super().parse_args(ctx, args)


# fmt: off
#: For every subcommand that reads a file.
FILE_OPTIONS = [
    click.argument("file", type=click.Path(path_type=Path)),
    click.option("-o", "--output", type=FILE,
                 help="Write the rows with a cluster column: .csv, .tsv, .parquet or .xlsx."),
    click.option("--json", is_flag=True, help="Print the report as JSON."),
    click.option("--missing", multiple=True, metavar="[COLUMN=]VALUE",
                 help="A value that means missing, such as -200. Repeat for more."),
    click.option("--keep", multiple=True, type=float, metavar="VALUE",
                 help="A value that only looks as if it meant missing."),
    click.option("--threads", type=click.IntRange(1), metavar="N", help="[default: every core]"),
    click.option("--sheet", metavar="NAME|N", help="The sheet of a workbook. [default: the first]"),
    click.option("--header/--no-header", default=None,
                 help="Whether the first row holds names. [default: detected]"),
    click.option("--delimiter", callback=_delimiter, metavar="CHAR|tab", help="[default: detected]"),
    click.option("--decimal", type=click.Choice([POINT, COMMA]),
                 help="The decimal mark, for numbers like 1,234 that do not show it."),
    click.option("--encoding", metavar="NAME", help="[default: UTF-8, UTF-16 or Windows-1252]"),
]
#: For every subcommand that clusters.
FIT_OPTIONS = [
    click.option("--columns", multiple=True, metavar="A,B", help="Use exactly these columns."),
    click.option("--exclude", multiple=True, metavar="A,B", help="Leave these columns out."),
    click.option("--categories", multiple=True, is_flag=False, flag_value=AUTO, metavar="[A,B]",
                 help="Use the columns of categories too, or take these as categories."),
    click.option("--impute", is_flag=True, help="Fill gaps with the median, and skip no row for them."),
    click.option("--log", multiple=True, is_flag=False, flag_value=AUTO, metavar="[A,B]",
                 help="Take the logarithm of skewed amounts, or of these."),
    click.option("--scale", type=click.Choice([AUTO, "zscore", "minmax", "none"]), default=AUTO,
                 help="auto z-scores, except coordinates, vectors, and under cosine or correlation."),
    click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, metavar="N"),
    click.option("--plot", type=FILE, help="Draw the clusters and the evidence: .png, .svg or .pdf."),
]
SAVE = click.option("--save", type=FILE, metavar="MODEL", help="Keep the model, for predict.")
K = click.option("-k", type=PositiveOrAuto(int), default=AUTO, help="The number of clusters.")
MAX_K = click.option("--max-k", type=click.IntRange(2), default=10, metavar="N",
                     help="The largest k that auto tries.")
# fmt: on


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(__version__, message="%(version)s")
def commands() -> None:
    """Cluster the rows of a CSV, TSV, Parquet, Excel or .npy file.

    \b
    fastcluster-nb kmeans customers.csv -k auto -o labelled.csv --plot report.png
    """


commands.command_class = Command


def with_options(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def shared_options(
    metrics: list[str], auto: str = "kilometres for latitude and longitude"
) -> Callable[[Any], Any]:
    metric = click.option(
        "--metric",
        type=click.Choice([AUTO, *metrics]),
        default=AUTO,
        help=f"auto is Euclidean, or {auto}.",
    )
    return with_options(*[metric] * bool(metrics), *FIT_OPTIONS, *FILE_OPTIONS)


def _cluster(name: str, shared: dict[str, Any], **settings: Any) -> None:
    from .pipeline import cluster_file

    cluster_file(Request(**shared), name, settings)


@commands.command()
@K
@MAX_K
@click.option(
    "--min-size", type=click.IntRange(1), metavar="N", help="The fewest rows in a cluster."
)
@click.option("--max-size", type=click.IntRange(1), metavar="N", help="The most rows in a cluster.")
@SAVE
@shared_options(["euclidean", "cosine"])
def kmeans(
    k: int | None, max_k: int, min_size: int | None, max_size: int | None, **shared: Any
) -> None:
    """Round clusters about centres, by refined k-means."""
    _cluster("kmeans", shared, k=k, max_k=max_k, min_size=min_size, max_size=max_size)


@commands.command()
@K
@MAX_K
@click.option(
    "--method",
    type=click.Choice(["fasterpam", "clara"]),
    default="fasterpam",
    help="fasterpam takes quadratic time. clara searches samples, for more than 100,000 rows.",
)
@SAVE
@shared_options(METRICS)
def medoids(k: int | None, max_k: int, method: str, **shared: Any) -> None:
    """Clusters about real rows, under any metric."""
    _cluster("medoids", shared, k=k, max_k=max_k, method=method)


@commands.command()
@K
@MAX_K
@click.option(
    "--covariance", type=click.Choice(COVARIANCES), default="full", help="The shapes allowed."
)
@SAVE
@shared_options([])
def mixture(k: int | None, max_k: int, covariance: str, **shared: Any) -> None:
    """Overlapping, elongated clusters, by a Gaussian mixture."""
    _cluster("mixture", shared, k=k, max_k=max_k, covariance=covariance)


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
@SAVE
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
@SAVE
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
@K
@click.option(
    "--resolution",
    type=PositiveOrAuto(float),
    default=AUTO,
    help="The higher, the more and smaller the clusters.",
)
@click.option(
    "--neighbors", type=click.IntRange(1), metavar="N", help="The links of each row. [default: 20]"
)
@click.option(
    "--recall",
    type=click.FloatRange(0, 1, min_open=True),
    default=0.9,
    help="The share of the true neighbours that the graph must hold.",
)
@SAVE
@shared_options(METRICS, auto="cosine for embeddings")
def graph(
    k: int | None, resolution: float | None, neighbors: int | None, recall: float, **shared: Any
) -> None:
    """Topics among embeddings, by Leiden on the neighbour graph."""
    if k is not None and resolution is not None:
        raise click.UsageError("Give -k or --resolution, not both.")
    _cluster("graph", shared, k=k, resolution=resolution, neighbors=neighbors, recall=recall)


@commands.command()
@click.argument("model", type=FILE)
@with_options(*FILE_OPTIONS)
def predict(model: Path, **options: Any) -> None:
    """Label a new file with a model that --save kept."""
    from .predict import label_file

    label_file(model, Request(**options))


@commands.command()
def warmup() -> None:
    """Compile the kernels now, so that no later run waits for them."""
    from ..warmup import warm_up
    from .stages import on_terminal

    warm_up(progress=on_terminal())
