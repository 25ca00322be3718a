"""What a second thread gives on large inputs, and the share of one thread's time that is serial.

The serial share is measured, not fitted: it is the time outside work that was split into pieces.
"""

import time

import numpy as np

import fastcluster_nb as fc
from fastcluster_nb.runtime import threads

from .data import embeddings, mixture, trails

RUNS = 3
WORK = {
    "k-means, 2,000,000 x 16, k = 100": (mixture, 2_000_000, 16, lambda X, n: fc.KMeans(100, max_iter=30, random_state=0, n_jobs=n).fit(X)),
    "k-means, 4,000,000 x 3, k = 100": (mixture, 4_000_000, 3, lambda X, n: fc.KMeans(100, max_iter=30, random_state=0, n_jobs=n).fit(X)),
    "DBSCAN, 5,000,000 x 3": (trails, 5_000_000, 3, lambda X, n: fc.DBSCAN(1.0, min_samples=10, n_jobs=n).fit(X)),
    "DBSCAN, 50,000 x 128": (embeddings, 50_000, 128, lambda X, n: fc.DBSCAN(0.92, min_samples=10, n_jobs=n).fit(X)),
    "Neighbours, 2,000,000 x 3, k = 10": (trails, 2_000_000, 3, lambda X, n: fc.nearest_neighbors(X, 10, n_jobs=n)),
    "Silhouette, 50,000 x 16": (mixture, 50_000, 16, lambda X, n: fc.silhouette_score(X, np.arange(len(X)) % 10, n_jobs=n)),
    "Ward, 1,000,000 x 2": (mixture, 1_000_000, 2, lambda X, n: fc.linkage(X, "ward", n_jobs=n)),
    "Ward, 100,000 x 8": (mixture, 100_000, 8, lambda X, n: fc.linkage(X, "ward", n_jobs=n)),
    "Ward, 30,000 x 50": (mixture, 30_000, 50, lambda X, n: fc.linkage(X, "ward", n_jobs=n)),
}  # fmt: skip


def timed(call, X, n_jobs):
    """Return the seconds in all, and those in pieces that more threads could have shared."""
    run, shared = threads.Team.run, []

    def watched(team, task, count, nanoseconds, *args, **options):
        start = time.perf_counter()
        run(team, task, count, nanoseconds, *args, **options)
        if team is not threads.ALONE and count > 1 and nanoseconds >= 2 * threads.SHORTEST_PIECE_NS:
            shared.append(time.perf_counter() - start)

    threads.Team.run = watched
    start = time.perf_counter()
    call(X, n_jobs)
    threads.Team.run = run
    return time.perf_counter() - start, sum(shared)


def main():
    print(
        "| Work | One thread (s) | Gain from a second | Serial share |\n| --- | --- | --- | --- |"
    )
    for name, (source, rows, columns, call) in WORK.items():
        X = source(rows, columns)
        (two, _), (one, shared) = (min(timed(call, X, n) for _ in range(RUNS)) for n in (2, 1))
        print(f"| {name} | {one:.2f} | {one / two:.2f}x | {1 - shared / one:.0%} |", flush=True)


if __name__ == "__main__":
    main()
