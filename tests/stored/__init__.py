"""Pickles that each release wrote, with the answers that it gave.

`python -m tests.stored` adds the installed release's. Never write an old release's again.
"""

import dataclasses
from pathlib import Path

import numpy as np

import fastcluster_nb as fc

FOLDER = Path(__file__).parent
METHODS = ["predict", "predict_proba", "transform", "inverse_transform", "score"]


def rows(seed, count):
    rng = np.random.RandomState(seed)  # its stream is frozen
    return rng.normal(size=(count, 3)) + 6 * np.eye(3)[np.arange(count) % 3]


def made():
    X = rows(0, 90)
    models = {
        "kmeans": fc.KMeans(3, random_state=0),
        "spherical": fc.KMeans(3, metric="cosine", random_state=0),
        "bisecting": fc.BisectingKMeans(4, random_state=0),
        "minibatch": fc.MiniBatchKMeans(3, random_state=0),
        "fuzzy": fc.FuzzyCMeans(3, random_state=0),
        "dbscan": fc.DBSCAN(1.5),
        "dbscan-seuclidean": fc.DBSCAN(0.5, metric="seuclidean"),
        "hdbscan": fc.HDBSCAN(store_centers="both"),
        "agglomerative": fc.AgglomerativeClustering(3, compute_distances=True),
        "divisive": fc.DivisiveClustering(3, random_state=0),
        "scaler": fc.Scaler(),
    }
    return {name: model.fit(X) for name, model in models.items()} | {
        "choice": fc.choose_k(X, range(2, 6), random_state=0),
        "sweep": fc.dbscan_sweep(X, [0.5, 1.5]),
        "estimate": fc.silhouette_estimate(X, np.arange(90) % 3, sample_size=30, random_state=0),
    }


def answers(thing, names=None):
    """Return all that a user can read from `thing`, or the answers of the given `names`."""
    X = rows(1, 12)
    if isinstance(thing, tuple):
        return thing._asdict() | {"text": str(thing)}
    if dataclasses.is_dataclass(thing):
        fields = {name: value for name, value in vars(thing).items() if name != "model"}
        return fields | {"text": str(thing), "labels": thing.model.predict(X)}
    calls = {name: lambda name=name: getattr(thing, name)(X) for name in METHODS}
    calls["dbscan_clustering"] = lambda: thing.dbscan_clustering(1.5)
    calls["partial_fit"] = lambda: (
        thing.partial_fit(X).cluster_centers_
    )  # last: it changes the model
    fitted = [name for name in dir(thing) if name.endswith("_") and not name.startswith("_")]
    if names is None:
        names = [name for name in [*thing.get_params(), *fitted, *calls] if hasattr(thing, name)]
    return {name: calls[name]() if name in calls else getattr(thing, name) for name in names}
