"""k-means on two Dask workers beside dask-ml and memory, and on a file that memory cannot hold."""

import argparse
import os
import resource
import tempfile
import time
from pathlib import Path

import dask
import dask.array as da
import numpy as np

import fastcluster_nb as fc

from .compare import free_the_peers_blas, in_new_process
from .data import mixture

COLUMNS, CLUSTERS, ITERATIONS, CHUNK_ROWS = 16, 100, 20, 1_000_000
#: All that the process may allocate for the fit from a file, the interpreter included.
LIMIT = 800 * 10**6


def chunk(number):
    return np.random.default_rng(number).permutation(mixture(CHUNK_ROWS, COLUMNS)) + number * 1e-3


def timed(model, X, runs=2):
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        labels = np.asarray(model.fit(X).labels_)
        times.append(time.perf_counter() - start)
    return min(times), labels


def on_dask(chunks):
    from dask_ml.cluster import KMeans
    from distributed import Client, wait

    options = {"init": chunk(0)[:CLUSTERS], "max_iter": ITERATIONS, "tol": 0}
    memory, expected = timed(
        fc.KMeans(CLUSTERS, **options), np.vstack([chunk(at) for at in range(chunks)])
    )
    print(f"in memory, two threads: {memory:.2f} s", flush=True)
    with Client(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as client:
        parts = [
            da.from_delayed(dask.delayed(chunk)(at), (CHUNK_ROWS, COLUMNS), float)
            for at in range(chunks)
        ]
        X = client.persist(da.concatenate(parts))
        wait(X)
        ours, labels = timed(fc.KMeans(CLUSTERS, **options), X)
        same = np.array_equal(labels, expected)
        print(
            f"two workers: {ours:.2f} s, {ours / memory:.2f} times that; same labels: {same}",
            flush=True,
        )
        theirs, _ = timed(KMeans(CLUSTERS, **options), X, runs=1)
        print(f"dask-ml: {theirs:.1f} s, {theirs / ours:.1f} times ours")


def fit_file(path, limit):
    if limit:
        resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
    model = fc.KMeans(8, max_iter=ITERATIONS, random_state=0)
    seconds, labels = timed(model, np.load(path, mmap_mode="r"), runs=1)
    return seconds, labels.astype(np.uint8)


def from_file(chunks):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "X.npy")
        np.save(path, np.vstack([chunk(at) for at in range(chunks)]))
        print(f"a file of {path.stat().st_size / 1e6:,.0f} MB; a limit of {LIMIT / 1e6:,.0f} MB")
        (free, expected), (limited, labels) = (
            in_new_process(fit_file, path, most) for most in (0, LIMIT)
        )
        same = np.array_equal(labels, expected)
        print(f"in memory: {free:.1f} s; streamed: {limited:.1f} s; same labels: {same}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["dask", "file"])
    parser.add_argument("--millions", type=int, default=20, help="rows")
    options = parser.parse_args()
    free_the_peers_blas()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # a worker has one core
    (on_dask if options.what == "dask" else from_file)(options.millions)


if __name__ == "__main__":
    main()
