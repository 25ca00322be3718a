"""Filling the cache of compiled kernels, by running small work of every usual kind."""

import itertools
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from random import Random
from typing import Any

import numpy as np
import scipy.sparse
from joblib import Parallel, delayed, parallel_config
from sklearn.exceptions import ConvergenceWarning

from . import api
from .geometry.search.approximate import FEWEST_ROWS
from .hierarchy.merge.methods import METHODS
from .inputs.validation import team_for
from .runtime.memory import available_bytes

#: Rows and columns that between them reach the grid, the tree, and rows quantised to int16 and int8.
SHAPES = [(3000, 2), (3000, 6), (5000, 24), (2000, 96)]
#: Few centres are measured directly, and many through quantised rows.
CLUSTERS = [3, 100]
#: What a process takes that holds the compiler and its share of the kernels.
PROCESS_BYTES = 2**29


def warm_up(progress: bool = False, n_jobs: int | None = None) -> None:
    """Compile the kernels that ordinary work needs, and store them for every later process.

    Parameters
    ----------
    progress : bool, default=False
        Whether to show a bar with the time left.
    n_jobs : int or None, default=None
        How many processes compile side by side. None and -1 mean one for each core.

    Notes
    -----
    It covers every estimator on dense float64 and float32 data, and k-means on sparse data. That
    takes about a minute of one core, and a few seconds if the cache is already filled.

    Examples
    --------
    >>> from fastcluster_nb.warmup import warm_up
    >>> warm_up(progress=True)  # doctest: +SKIP
    """
    team, calls = team_for(n_jobs, progress), list(_calls())
    Random(0).shuffle(calls)  # neighbours need the same kernels, and would each compile them
    processes = min(team.size, available_bytes() // PROCESS_BYTES)
    if processes > 1:  # Numba compiles on one thread at a time
        with (
            team.stage("Compiling", steps=len(calls)),
            parallel_config("loky", idle_worker_timeout=2),
        ):
            pool = Parallel(
                processes, return_as="generator_unordered", batch_size=1, max_nbytes=None
            )
            for _ in pool(map(delayed(_quietly), calls)):
                team.advance()
    for at in team.steps("Loading" if processes > 1 else "Compiling", range(len(calls))):
        _quietly(calls[at])


def _quietly(call: Callable[[], Any]) -> None:
    """The results are thrown away, so it does not matter whether they converged."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        call()


def _calls() -> Iterator[Callable[[], Any]]:
    random = np.random.default_rng(0)
    for (count, width), dtype in itertools.product(SHAPES, [np.float64, np.float32]):
        labels = np.arange(count) % 50
        X = random.normal(size=(count, width)) + random.normal(size=(50, width))[labels]
        X = X.astype(dtype)
        for clusters in CLUSTERS:
            yield partial(_use, api.KMeans(clusters, max_iter=3), X)
        for model in (
            api.KMeans(max_size=count // 4, max_iter=1),
            api.MiniBatchKMeans(),
            api.BisectingKMeans(),
            api.FuzzyCMeans(m=1.1, max_iter=3),
        ):
            yield partial(_use, model, X)
        for model in api.Scaler(), api.DBSCAN(0.7 * width**0.5), api.HDBSCAN():
            yield partial(_use, model, X)
        yield partial(api.DBSCAN(0.1, metric="cosine").fit, X)
        for model in api.GaussianMixture(3), api.OPTICS(), api.MeanShift(bin_seeding=True):
            yield partial(_use, model, X[:1000])
        yield partial(api.DivisiveClustering(None).fit, X[:300])
        yield partial(_use, api.FeatureAgglomeration(), X[:300])
        for metric in "euclidean", "manhattan":
            yield partial(_use, api.KMedoids(metric=metric), X[:300])
        yield partial(api.kneighbors_graph, X, 5)
        yield partial(api.kneighbors_graph, X, 100)
        yield partial(api.radius_neighbors_graph, X, 0.5)
        yield partial(_use, api.GraphClustering(), X)
        yield partial(api.silhouette_score, X, labels)
        yield partial(api.choose_k, X[:300], [2, 3])
        for method in METHODS:
            yield partial(api.AgglomerativeClustering(linkage=method).fit, X)
        yield partial(_use, api.KMeans(max_iter=3), scipy.sparse.csr_array(X[:300]))
    yield partial(api.linkage, random.random((2000, 40)), "ward")  # tiles of int16
    yield partial(
        api.SpectralClustering(2, affinity="nearest_neighbors").fit, random.random((999, 2))
    )
    for width, dtype in itertools.product([24, 96], [np.float64, np.float32]):
        X = random.normal(size=(FEWEST_ROWS, 4)) @ random.normal(size=(4, width))
        X += random.normal(size=X.shape) / 2
        yield partial(api.DBSCAN(recall=0.5).fit, X.astype(dtype))
    yield partial(api.linkage, random.random(45), "average")
    yield partial(api.linkage, random.random(45), "median")


def _use(model: Any, X: Any) -> None:
    model.fit(X)
    for method in "predict", "predict_proba", "transform":
        if hasattr(model, method):
            getattr(model, method)(X)
    if isinstance(model, api.KMeans):
        model.predict(X[:1])
