"""Finding, in a new file, the columns that a saved model was fitted to."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..read.source import Source
from ..request import Request
from ..wording import listed
from .columns import Column, Kind, in_use, matching, nearest_names, requested_columns
from .kinds import find_kinds
from .vectors import choose_vectors


@dataclass(frozen=True)
class Recipe:
    """The columns that a model needs, by name, and how they were read. Saved models hold these fields.

    A model without any names takes all the numbers that a file has, in order.
    """

    numbers: list[str] = field(default_factory=list)
    levels: dict[str, list[Any]] = field(default_factory=dict)
    times: list[str] = field(default_factory=list)
    vectors: str | None = None
    #: The pairs among the numbers that are a latitude and a longitude.
    places: list[tuple[int, int]] = field(default_factory=list)
    metric: str = "euclidean"
    impute: bool = False
    markers: dict[str, list[str]] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    keep: tuple[float, ...] = ()


def find_columns(source: Source, recipe: Recipe, width: int, request: Request) -> list[Column]:
    """Return the file's columns that a model of this `width` needs, under its names and in its order."""
    columns = dict(zip(source.names, requested_columns(source.names, request), strict=True))
    # Vectors start as numbers, like every column, so that `find_kinds` looks at them.
    kinds = dict.fromkeys([recipe.vectors] if recipe.vectors else recipe.numbers, Kind.NUMBERS)
    kinds |= dict.fromkeys(recipe.levels, Kind.WORDS) | dict.fromkeys(recipe.times, Kind.OTHER)
    if not kinds or (recipe.vectors and isinstance(source.cells, np.ndarray)):
        return _by_order(source, list(columns.values()), width, request)
    needed, absent = [], []
    others = [name for name in columns if name not in kinds]
    for name, kind in kinds.items():
        if column := columns.pop(name if name in columns else matching(name, others) or "", None):
            markers = column.markers + recipe.markers.get(name, [])
            needed.append(replace(column, name=name, kind=kind, demanded=True, markers=markers))
        else:
            absent.append(name)
    if absent:
        doubt = source.encoding.doubt if source.encoding else None
        advice = doubt or nearest_names(absent[0], source.names)
        raise ValueError(f"{request.file} lacks what the model needs: {listed(absent)}. {advice}")
    find_kinds(
        source, [*needed, *columns.values()], request.decimal
    )  # any may show the decimal mark
    for column in needed:
        _check(column, recipe)
    return needed


def _check(column: Column, recipe: Recipe) -> None:
    if column.name == recipe.vectors:
        if column.kind is not Kind.VECTORS:
            raise ValueError(f"The model needs vectors in column {column.name!r}.")
        column.left_out = None
    if column.left_out:
        raise ValueError(
            f"The model needs numbers in column {column.name!r}, not {column.left_out}."
        )
    unit, fitted = column.notation and column.notation.unit, recipe.units.get(column.name)
    if unit and fitted and unit != fitted:
        raise ValueError(
            f"Column {column.name!r} is in {unit!r}, but the model's was in {fitted!r}."
        )


def _by_order(source: Source, columns: list[Column], width: int, request: Request) -> list[Column]:
    find_kinds(source, columns, request.decimal)
    fits = len(in_use(columns)) == width
    if not fits and not choose_vectors(columns, preferred=True):
        raise ValueError(
            f"The model knows its {width:,} columns only by their order, and {request.file} has "
            f"{len(in_use(columns)):,} numeric ones."
        )
    return in_use(columns)
