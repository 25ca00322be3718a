"""What `--save` keeps: a pipeline, and the recipe by which a file's columns reach it."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from ... import TableEncoder, load, save
from ...inputs.frames import QUANTITIES
from ...runtime.arrays import Array
from ..blocks import sample_rows
from ..request import Request
from ..select.columns import Kind, in_use
from ..select.recipe import Recipe
from ..select.selection import Selection
from .space import Prepared, arrange, as_table

#: The entry of a file's settings that holds the recipe.
COMMAND = "command"
SAMPLED_ROWS = 10_000


def save_model(
    path: Path, estimator: Any, selection: Selection, space: Prepared, request: Request
) -> None:
    """The pipeline starts with an encoder, so that in Python too it finds a frame's columns by name."""
    steps = [("scale", space.scaler)] if space.scaler else []
    if isinstance(space.scaler, TableEncoder):
        steps = [("encode", space.scaler)]
    elif not selection.of_vectors and request.file.suffix.lower() != ".npy":
        sample = selection.X[sample_rows(len(selection.X), SAMPLED_ROWS)]
        table = as_table(*arrange(sample, selection.names, space.places, space.metric), {})
        steps.insert(0, ("encode", TableEncoder("none").fit(table)))
    used = in_use(selection.columns)
    known = space.scaler.categories_ if isinstance(space.scaler, TableEncoder) else {}
    recipe = Recipe(
        numbers=[] if selection.of_vectors else selection.names,
        levels={name: known.get(name, []) for name in selection.categories},
        vectors=next((column.name for column in in_use(used, Kind.VECTORS)), None),
        places=space.places,
        metric=space.metric,
        impute=request.impute and isinstance(space.scaler, TableEncoder),
        markers={column.name: column.markers for column in used if column.markers},
        units={
            each.name: each.notation.unit for each in used if each.notation and each.notation.unit
        },
        keep=request.keep,
    )
    steps.append(("cluster", estimator))
    for _, step in steps:
        _run_quietly(step, None)
    save(Pipeline(steps), path, settings={COMMAND: asdict(recipe)})


def _run_quietly(step: Any, threads: int | None) -> None:
    """How one run used its terminal and its cores is no part of the model."""
    settings = {"n_jobs": threads, "verbose": 0}
    step.set_params(**{name: settings[name] for name in settings.keys() & step.get_params().keys()})


class Model:
    """A saved model, from the command or from `fastcluster_nb.save`."""

    def __init__(self, path: Path, threads: int | None) -> None:
        model, settings = load(path, return_settings=True)
        self.steps = [step for _, step in model.steps] if isinstance(model, Pipeline) else [model]
        if not hasattr(self.steps[-1], "predict"):
            raise ValueError(
                f"{path} holds a {type(self.steps[-1]).__name__}, which cannot label new rows."
            )
        for step in self.steps:
            _run_quietly(step, threads)
        try:
            own = isinstance(settings, dict) and COMMAND in settings
            self.recipe = Recipe(**settings[COMMAND]) if own else _recipe_of(self.steps[0])
        except TypeError:
            raise ValueError(f"{path} was saved by a newer release. Upgrade to open it.") from None

    @property
    def width(self) -> int:
        return int(self.steps[0].n_features_in_)

    def label(self, X: Array, others: dict[str, Any]) -> Array:
        """`X` has the recipe's numbers in order, and `others` its other columns by name."""
        if not len(X):
            return np.empty(0, np.int32)
        rows, names = arrange(X, self.recipe.numbers, self.recipe.places, self.recipe.metric)
        if hasattr(self.steps[0], "feature_names_in_"):
            rows = as_table(rows, names, others)
        *transformers, estimator = self.steps
        for step in transformers:
            rows = step.transform(rows)
        return np.asarray(estimator.predict(rows))


def _recipe_of(first: Any) -> Recipe:
    """Tell the columns from the first step of a model that was fitted in Python."""
    if not hasattr(first, "feature_names_in_"):
        return Recipe()
    if not isinstance(first, TableEncoder):
        return Recipe(first.feature_names_in_.tolist())
    kinds = first.kinds_
    return Recipe(
        numbers=[name for name in kinds if kinds[name] == "number"],
        levels=first.categories_,
        times=[name for name in kinds if kinds[name] in QUANTITIES and kinds[name] != "number"],
        impute=True,
    )
