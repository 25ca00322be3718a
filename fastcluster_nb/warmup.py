"""Filling the cache of compiled kernels, by running small work of every usual kind."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse

from . import api
from .hierarchy.merge.methods import METHODS
from .runtime.progress import progress as with_bar

#: Rows and columns that between them reach the grid, the tree, int16 sketches and int8 sketches.
SHAPES = [(3000, 2), (3000, 6), (5000, 24), (2000, 96)]
#: Few centres are measured directly, and many through sketches.
CLUSTERS = [3, 100]


def warm_up(progress: bool = False) -> None:
    """Compile the kernels for dense float64 and float32 data, and for sparse k-means."""
    calls = list(_calls())
    for at in with_bar(range(len(calls)), "compiling", progress):
        calls[at]()


def _calls() -> Iterator[Callable[[], Any]]:
    random = np.random.default_rng(0)
    for (count, width), dtype in itertools.product(SHAPES, [np.float64, np.float32]):
        labels = np.arange(count) % 50
        X = random.normal(size=(count, width)) + random.normal(size=(50, width))[labels]
        X = X.astype(dtype)
        for clusters in CLUSTERS:
            yield partial(_use, api.KMeans(clusters, max_iter=3), X)
        for model in (
            api.MiniBatchKMeans(),
            api.BisectingKMeans(),
            api.FuzzyCMeans(m=1.1, max_iter=3),
        ):
            yield partial(_use, model, X)
        for model in api.Scaler(), api.DBSCAN(0.7 * width**0.5), api.HDBSCAN():
            yield partial(_use, model, X)
        yield partial(api.DBSCAN(0.1, metric="cosine").fit, X)
        yield partial(api.DivisiveClustering(None).fit, X[:300])
        yield partial(_use, api.FeatureAgglomeration(), X[:300])
        yield partial(api.nearest_neighbors, X, 5)
        yield partial(api.silhouette_score, X, labels)
        yield partial(api.choose_k, X[:300], [2, 3])
        for method in METHODS:
            yield partial(api.AgglomerativeClustering(linkage=method).fit, X)
        yield partial(_use, api.KMeans(max_iter=3), scipy.sparse.csr_array(X[:300]))
    yield partial(api.linkage, random.random((2000, 40)), "ward")  # tiles of int16 sketches
    yield partial(api.linkage, random.random(45), "average")
    yield partial(api.linkage, random.random(45), "median")


def _use(model: Any, X: Any) -> None:
    model.fit(X)
    for method in "predict", "predict_proba", "transform":
        if hasattr(model, method):
            getattr(model, method)(X)
