"""Each subcommand's way to cluster, with its choice of the parameters that were left at `auto`."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

import fastcluster_nb as fc

from ...evaluation.choose import Choice
from ...hierarchy.merge.methods import METHODS as LINKAGES
from ...hierarchy.merge.methods import ON_SQUARES
from ...runtime.arrays import Array, ceil_div
from ..blocks import map_rows, sample_rows
from ..request import Request
from ..stages import on_terminal
from .space import Prepared

#: Silhouettes take quadratic time, so they are of this many rows; in a wide table, of fewer.
SCORED_ROWS, FEWEST_SCORED_ROWS, SCORED_VALUES = 10_000, 500, 2**21
TYPICAL_ROWS = 3
#: Expectation-maximisation keeps to the basin of its start, so it gets several.
MIXTURE_STARTS = 3


class Scores(NamedTuple):
    name: str
    by_k: dict[int, float]


@dataclass(frozen=True)
class Result:
    """`model` labels new rows, and `chosen` names the parameters that came from the data.

    `typical` holds some rows of each cluster, the most typical first. What follows it is drawn.
    """

    labels: Array
    model: Any
    parameters: dict[str, Any]
    chosen: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    typical: list[Array] | None = None
    has_centres: bool = False
    choice: Choice | None = None
    scores: Scores | None = None
    core: Array | None = None
    tree: Array | None = None


def running(request: Request) -> dict[str, Any]:
    """Return the arguments that every long job takes."""
    return {"n_jobs": request.threads, "verbose": int(on_terminal())}


def kmeans(
    space: Prepared,
    request: Request,
    k: int | None,
    max_k: int,
    min_size: int | None,
    max_size: int | None,
) -> Result:
    X, by_direction = space.points, space.metric == "cosine"
    common = {"random_state": request.seed, **running(request)}
    sizes: dict[str, Any] = {
        name: size for name, size in [("min_size", min_size), ("max_size", max_size)] if size
    }
    _require_rows(X, k or 1, f"-k {k}")
    possible = _possible_k(len(X), k, min_size, max_size)

    def result(k: int, model: Any = None) -> Result:
        model = model or fc.KMeans(k, metric=space.metric, refine=True, **sizes, **common).fit(X)
        return Result(model.labels_, model, {"k": k, **sizes}, has_centres=True)

    if k:
        return result(k)
    tried = [each for each in _k_values(X, max_k) if each in possible]
    if sizes and len(tried) < 2:  # the sizes leave no choice
        return replace(result(tried[0] if tried else possible[0]), chosen=["k"])
    choice = fc.choose_k(map_rows(_unit, X) if by_direction else X, tried, **common)
    best = result(choice.k, None if by_direction or sizes else choice.model)
    choice = replace(choice, at_edge=choice.at_edge and (not sizes or choice.k == max_k))
    return replace(best, chosen=["k"], notes=_doubts(choice), choice=choice)


def _possible_k(count: int, k: int | None, min_size: int | None, max_size: int | None) -> range:
    """Return the numbers of clusters that the sizes allow. One of them must be `k`, if that is given."""
    possible = range(ceil_div(count, max_size or count), count // (min_size or 1) + 1)
    options = [f"--min-size {min_size}"] * bool(min_size) + [f"--max-size {max_size}"] * bool(
        max_size
    )
    rows = f"With {' and '.join(options)}, {count:,} rows"
    if not possible:
        raise ValueError(f"{rows} make no whole number of clusters.")
    if k and k not in possible:
        raise ValueError(
            f"{rows} make from {possible[0]:,} to {possible[-1]:,} clusters, and not -k {k}."
        )
    return possible


def _doubts(choice: Choice) -> list[str]:
    notes = []
    if len(set(choice.picks.values())) > 1:
        picks = ", ".join(f"{rule} {pick}" for rule, pick in choice.picks.items())
        notes.append(f"The rules for k disagree: {picks}.")
    if choice.at_edge:
        notes.append(_at_edge(choice.k))
    return notes + replace(choice, at_edge=False).notes


def _at_edge(k: int) -> str:
    return f"k = {k} is at the edge of the range that was tried; try a larger --max-k."


def mixture(
    space: Prepared, request: Request, k: int | None, max_k: int, covariance: str
) -> Result:
    X = space.points
    _require_rows(X, max(k or 2, 2), f"-k {k}" if k else "A mixture")
    common = {"n_init": MIXTURE_STARTS, "random_state": request.seed, **running(request)}
    tried = [k] if k else range(1, min(max_k, len(X) - 1) + 1)
    models = {
        each: fc.GaussianMixture(each, covariance_type=covariance, **common).fit(X)
        for each in tried
    }
    scores = Scores("BIC", {each: model.bic(X) for each, model in models.items()})
    best = min(tried, key=scores.by_k.__getitem__)
    parameters = {"k": best, "covariance": covariance}
    result = Result(models[best].predict(X), models[best], parameters, has_centres=True)
    return result if k else _chosen(result, scores, max_k)


def graph(
    space: Prepared,
    request: Request,
    k: int | None,
    resolution: float | None,
    neighbors: int | None,
    recall: float,
) -> Result:
    _require_rows(space.points, max(k or 2, 2), f"-k {k}" if k else "A graph")
    model = fc.GraphClustering(
        k,
        resolution=resolution,
        n_neighbors=neighbors,
        metric=space.metric,
        recall=recall,
        random_state=request.seed,
        **running(request),
    ).fit(space.points)
    parameters = {"k": k} if k else {"resolution": float(model.resolution_)}
    chosen = [] if k or resolution else ["resolution"]
    return Result(
        model.labels_, model, parameters, chosen, typical=model.typical_rows(TYPICAL_ROWS)
    )


def dbscan(space: Prepared, request: Request, eps: float | None, min_samples: int) -> Result:
    X = space.points
    common: dict[str, Any] = {"metric": space.metric, **running(request)}
    _require_rows(X, min_samples, f"--min-samples {min_samples}")
    radius = eps or fc.suggest_eps(X, min_samples, **common)
    model = fc.DBSCAN(radius, min_samples=min_samples, **common).fit(X)
    parameters = {"eps": radius, "min_samples": min_samples}
    chosen = ["eps"] if eps is None else []
    return Result(model.labels_, model, parameters, chosen, core=model.core_sample_indices_)


def hdbscan(
    space: Prepared, request: Request, min_cluster_size: int, min_samples: int | None
) -> Result:
    option = "--min-samples" if min_samples else "--min-cluster-size"
    min_samples = min_samples or min_cluster_size
    _require_rows(space.points, min_samples, f"{option} {min_samples}")
    model = fc.HDBSCAN(min_cluster_size, min_samples, metric=space.metric, **running(request))
    parameters = {"min_cluster_size": min_cluster_size, "min_samples": min_samples}
    return Result(model.fit(space.points).labels_, model, parameters)


def tree(
    space: Prepared, request: Request, method: str, k: int | None, max_k: int, height: float | None
) -> Result:
    if space.metric != "euclidean" and not any_metric("tree", {"method": method}):
        raise ValueError(
            f"--method {method} is Euclidean; for {space.metric}, try --method average."
        )
    _require_rows(space.points, max(k or 2, 2), f"-k {k}" if k else "A tree")
    model = fc.AgglomerativeClustering(1, linkage=method, metric=space.metric, **running(request))
    Z = model.fit(space.points).linkage_matrix_  # unlike `linkage`, it takes empty documents
    if height is not None:
        labels = fc.cut_tree(Z, height=height)
        return Result(labels, None, {"linkage": method, "height": height}, tree=Z)

    def cut(k: int) -> Result:
        return Result(fc.cut_tree(Z, k), None, {"linkage": method, "k": k}, tree=Z)

    return cut(k) if k else _best_silhouette(cut, space, request, max_k)


def medoids(space: Prepared, request: Request, k: int | None, max_k: int, method: str) -> Result:
    _require_rows(space.points, k or 1, f"-k {k}")

    def fit(k: int) -> Result:
        model = fc.KMedoids(
            k, metric=space.metric, method=method, random_state=request.seed, **running(request)
        )
        typical = list(model.fit(space.points).medoid_indices_[:, None])
        return Result(model.labels_, model, {"k": k, "search": method}, typical=typical)

    return fit(k) if k else _best_silhouette(fit, space, request, max_k)


def _best_silhouette(
    fit: Callable[[int], Result], space: Prepared, request: Request, max_k: int
) -> Result:
    scores = Scores("silhouette", {})

    def score(result: Result) -> float:
        found = scores.by_k[result.parameters["k"]] = (
            silhouette(space, result.labels, request) or -1
        )
        return found

    best = max(map(fit, _k_values(space.points, max_k)), key=score)
    return _chosen(best, scores, max_k)


def _chosen(result: Result, scores: Scores, max_k: int) -> Result:
    at_edge = result.parameters["k"] == max_k
    return replace(result, chosen=["k"], notes=[_at_edge(max_k)] * at_edge, scores=scores)


METHODS: dict[str, Callable[..., Result]] = {
    method.__name__: method for method in (kmeans, medoids, mixture, dbscan, hdbscan, tree, graph)
}
BY_DENSITY, FOR_VECTORS = ("dbscan", "hdbscan"), ("graph",)


def any_metric(name: str, settings: dict[str, Any]) -> bool:
    """Whether a method needs only distances, and no means."""
    if name == "tree":
        return LINKAGES[settings["method"]] not in ON_SQUARES
    return name not in ("kmeans", "mixture")


def _most_scored(space: Prepared) -> int:
    return int(np.clip(SCORED_VALUES // space.points.shape[1], FEWEST_SCORED_ROWS, SCORED_ROWS))


def is_sampled(space: Prepared) -> bool:
    return len(space.points) > _most_scored(space)


def scored_rows(space: Prepared, labels: Array) -> Array:
    """Sample rows for a silhouette: none if it is undefined, and never noise."""
    rows = sample_rows(len(labels), _most_scored(space))
    rows = rows[labels[rows] >= 0]
    return rows if 1 < len(np.unique(labels[rows])) < len(rows) else rows[:0]


def silhouette(space: Prepared, labels: Array, request: Request) -> float | None:
    rows = scored_rows(space, labels)
    if not rows.size:
        return None
    points = space.points[rows]
    return fc.silhouette_score(points, labels[rows], metric=space.metric, **running(request))


def _k_values(X: Array, max_k: int) -> range:
    _require_rows(X, 3, "-k auto")
    return range(2, min(max_k, len(X) - 1) + 1)


def _require_rows(X: Array, least: int, who: str) -> None:
    if len(X) < least:
        raise ValueError(
            f"{who} needs at least {least:,} rows, but there are {len(X):,} to cluster."
        )


def _unit(rows: Array) -> Array:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.asarray(rows / np.where(lengths > 0, lengths, 1))
