"""After `fastcluster-nb warmup`, ordinary work compiles nothing."""

import subprocess
import sys
from pathlib import Path

import numpy as np
from numba.core.dispatcher import Dispatcher

import fastcluster_nb as fc
from fastcluster_nb.cli import run

from .samples import sample


def compiled():
    modules = [module for name, module in sys.modules.items() if name.startswith("fastcluster_nb.")]
    kernels = [each for m in modules for each in vars(m).values() if isinstance(each, Dispatcher)]
    return {(kernel.__name__, str(types)) for kernel in kernels for types in kernel.signatures}


def warm_up_and_work():
    assert run(["warmup"]) == 0
    before = compiled()
    for count, width in (200, 3), (9000, 2), (3000, 8), (7000, 30), (1000, 200):
        for dtype in np.float64, np.float32:
            X = fc.Scaler().fit_transform(sample("blobs", count, width).astype(dtype))
            for model in fc.KMeans(20, refine=True), fc.MiniBatchKMeans(), fc.BisectingKMeans():
                model.fit(X).predict(X)
            for model in fc.DBSCAN(), fc.HDBSCAN(), fc.AgglomerativeClustering():
                model.fit(X)
            fc.linkage(X, "average")
            fc.k_distances(X, 5)
            fc.describe_clusters(X, fc.choose_k(X, [2, 3]).model.labels_)
    assert before and not compiled() - before, compiled() - before


def test_warmup_covers_ordinary_work():
    """It runs in a process of its own, which holds only the kernels that it has asked for."""
    script = f"from {__name__} import warm_up_and_work; warm_up_and_work()"
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(__file__).parent.parent)
