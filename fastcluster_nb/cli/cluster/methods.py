"""The four ways to cluster, each choosing what it was told to choose."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ... import DBSCAN, HDBSCAN, KMeans, choose_k, cut_tree, linkage, silhouette_score, suggest_eps
from ...evaluation.choose import Choice
from ...hierarchy.merge.methods import METHODS as LINKAGES
from ...hierarchy.merge.methods import ON_SQUARES
from ...runtime.arrays import Array
from ..blocks import map_rows, sample_rows
from ..request import Request
from ..stages import on_terminal
from .space import Space

#: Silhouettes take quadratic time, so they are of this many rows; in a wide table, of fewer.
SCORED_ROWS, FEWEST_SCORED_ROWS, SCORED_VALUES = 10_000, 500, 2**21


@dataclass(frozen=True)
class Result:
    """`chosen` names the parameters that came from the data. What follows `notes` is drawn."""

    labels: Array
    parameters: dict[str, Any]
    chosen: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    has_centres: bool = False
    choice: Choice | None = None
    core: Array | None = None
    tree: Array | None = None


def kmeans(space: Space, request: Request, k: int | None, max_k: int) -> Result:
    X = space.points
    common: dict[str, Any] = {
        "random_state": request.seed,
        "verbose": int(on_terminal()),
        "n_jobs": request.threads,
    }

    def fit(k: int) -> Array:
        return KMeans(k, metric=space.metric, refine=True, **common).fit(X).labels_

    if k is not None:
        _require_rows(X, k, f"-k {k}")
        return Result(fit(k), {"k": k}, has_centres=True)
    by_direction = space.metric == "cosine"
    choice = choose_k(map_rows(_unit, X) if by_direction else X, _k_values(X, max_k), **common)
    labels = fit(choice.k) if by_direction else choice.model.labels_
    notes = [note.replace("a wider one", "a larger --max-k") for note in choice.notes]
    if len(set(choice.picks.values())) > 1:
        picks = ", ".join(f"{rule} {pick}" for rule, pick in choice.picks.items())
        notes.insert(0, f"The rules for k disagree: {picks}.")
    return Result(labels, {"k": choice.k}, ["k"], notes, has_centres=True, choice=choice)


def dbscan(space: Space, request: Request, eps: float | None, min_samples: int) -> Result:
    X = space.points
    common: dict[str, Any] = {"metric": space.metric, "n_jobs": request.threads}
    _require_rows(X, min_samples, f"--min-samples {min_samples}")
    radius = eps or suggest_eps(X, min_samples, **common)
    model = DBSCAN(radius, min_samples=min_samples, **common).fit(X)
    parameters = {"eps": radius, "min_samples": min_samples}
    chosen = ["eps"] if eps is None else []
    return Result(model.labels_, parameters, chosen, core=model.core_sample_indices_)


def hdbscan(
    space: Space, request: Request, min_cluster_size: int, min_samples: int | None
) -> Result:
    option = "--min-samples" if min_samples else "--min-cluster-size"
    min_samples = min_samples or min_cluster_size
    _require_rows(space.points, min_samples, f"{option} {min_samples}")
    model = HDBSCAN(min_cluster_size, min_samples, metric=space.metric, n_jobs=request.threads)
    parameters = {"min_cluster_size": min_cluster_size, "min_samples": min_samples}
    return Result(model.fit(space.points).labels_, parameters)


def tree(
    space: Space, request: Request, method: str, k: int | None, max_k: int, height: float | None
) -> Result:
    if space.metric != "euclidean" and not any_metric("tree", {"method": method}):
        raise ValueError(
            f"--method {method} is Euclidean; for {space.metric}, try --method average."
        )
    _require_rows(space.points, max(k or 2, 2), f"-k {k}" if k else "A tree")
    Z = linkage(space.points, method, space.metric, n_jobs=request.threads)
    if height is not None:
        return Result(cut_tree(Z, height=height), {"linkage": method, "height": height}, tree=Z)
    chosen = ["k"] if k is None else []
    k = k or max(
        _k_values(space.points, max_k),
        key=lambda k: silhouette(space, cut_tree(Z, k), request) or -1,
    )
    return Result(cut_tree(Z, k), {"linkage": method, "k": k}, chosen, tree=Z)


METHODS: dict[str, Callable[..., Result]] = {
    method.__name__: method for method in (kmeans, dbscan, hdbscan, tree)
}
BY_DENSITY = ("dbscan", "hdbscan")


def any_metric(name: str, settings: dict[str, Any]) -> bool:
    """Whether a method needs only distances, and no means."""
    return name in BY_DENSITY or (name == "tree" and LINKAGES[settings["method"]] not in ON_SQUARES)


def _most_scored(space: Space) -> int:
    return int(np.clip(SCORED_VALUES // space.points.shape[1], FEWEST_SCORED_ROWS, SCORED_ROWS))


def is_sampled(space: Space) -> bool:
    return len(space.points) > _most_scored(space)


def scored_rows(space: Space, labels: Array) -> Array:
    """Sample rows for a silhouette: none if it is undefined, and never noise."""
    rows = sample_rows(len(labels), _most_scored(space))
    rows = rows[labels[rows] >= 0]
    return rows if 1 < len(np.unique(labels[rows])) < len(rows) else rows[:0]


def silhouette(space: Space, labels: Array, request: Request) -> float | None:
    rows = scored_rows(space, labels)
    if not rows.size:
        return None
    points = space.points[rows]
    return silhouette_score(points, labels[rows], metric=space.metric, n_jobs=request.threads)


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
