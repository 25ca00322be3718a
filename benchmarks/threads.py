"""What a second thread gives on large inputs, and the share of one thread's time that is serial.

The serial share is measured, not fitted: it is the time outside work that was split into pieces.
"""

import time
from functools import partial

import numpy as np

import fastcluster_nb as fc
from fastcluster_nb.runtime import threads

from .data import embeddings, mixture, trails

RUNS = 2


def kmeans(X, n_jobs):
    fc.KMeans(100, max_iter=30, random_state=0, n_jobs=n_jobs).fit(X)


def dbscan(X, n_jobs, eps):
    fc.DBSCAN(eps, min_samples=10, n_jobs=n_jobs).fit(X)


def neighbours(X, n_jobs):
    fc.nearest_neighbors(X, 10, n_jobs=n_jobs)


def silhouette(X, n_jobs):
    fc.silhouette_score(X, np.arange(len(X)) % 10, n_jobs=n_jobs)


def ward(X, n_jobs):
    fc.linkage(X, "ward", n_jobs=n_jobs)


def hdbscan(X, n_jobs):
    fc.HDBSCAN(15, n_jobs=n_jobs).fit(X)


def topics(X, n_jobs):
    fc.GraphClustering(random_state=0, n_jobs=n_jobs).fit(X)


WORK = [
    ("k-means, k = 100", kmeans, mixture, 2_000_000, 16),
    ("k-means, k = 100", kmeans, mixture, 4_000_000, 3),
    ("k-means, k = 100", kmeans, embeddings, 200_000, 128),
    ("DBSCAN", partial(dbscan, eps=1.0), trails, 5_000_000, 3),
    ("DBSCAN", partial(dbscan, eps=0.92), embeddings, 50_000, 128),
    ("10 neighbours", neighbours, trails, 2_000_000, 3),
    ("Silhouette", silhouette, mixture, 50_000, 16),
    ("Ward", ward, mixture, 1_000_000, 2),
    ("Ward", ward, mixture, 100_000, 8),
    ("Ward", ward, mixture, 30_000, 50),
    ("HDBSCAN", hdbscan, trails, 1_000_000, 2),
    ("HDBSCAN", hdbscan, embeddings, 40_000, 256),
    ("GraphClustering", topics, embeddings, 200_000, 256),
]


def timed(call, X, n_jobs):
    """Return the seconds in all, and those in pieces that more threads could have shared."""
    run, shared = threads.Team.run, []

    def watched(team, task, count, nanoseconds, *args, **options):
        start = time.perf_counter()
        run(team, task, count, nanoseconds, *args, **options)
        if team in teams and count > 1 and nanoseconds >= 2 * threads.SHORTEST_PIECE_NS:
            shared.append(time.perf_counter() - start)

    teams, start_team = [], threads.Team.__init__

    def first_team(team, size, verbose=None):
        """A team that a caller asked for is told whether to be verbose. The others work alone."""
        start_team(team, size, bool(verbose))
        teams.extend([] if verbose is None else [team])

    threads.Team.run, threads.Team.__init__ = watched, first_team
    start = time.perf_counter()
    call(X, n_jobs)
    threads.Team.run, threads.Team.__init__ = run, start_team
    return time.perf_counter() - start, sum(shared)


def main():
    print(
        "| Work | One thread (s) | Gain from a second | Serial share |\n| --- | --- | --- | --- |"
    )
    for work, call, source, rows, columns in WORK:
        X, name = source(rows, columns), f"{work}, {rows:,} x {columns}"
        turns = [(timed(call, X, 2), timed(call, X, 1)) for _ in range(RUNS)]  # alike in the noise
        (two, _), (one, shared) = map(min, zip(*turns, strict=True))
        print(f"| {name} | {one:.2f} | {one / two:.2f}x | {1 - shared / one:.0%} |", flush=True)


if __name__ == "__main__":
    main()
