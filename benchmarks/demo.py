"""A first look: real pixels, a million generated points and embeddings, beside scikit-learn."""

from .compare import best_time, free_the_peers_blas, in_new_process, timed
from .jobs import JOBS, OURS, SKLEARN
from .workloads import WORKLOADS

SHOWN = ["kmeans-pixels", "kmeans-3d", "dbscan-2d", "ward", "neighbours-wide"]


def main():
    free_the_peers_blas()
    for name in SHOWN:
        workload = WORKLOADS[name]
        X = workload.data()
        print(f"\n{workload.job}: {workload.describe()}", flush=True)
        first, answer = timed(workload, X, OURS)
        ours, _ = best_time(workload, X, OURS)
        print(
            f"  {OURS:16}{ours:8.3f} s   (first call: {max(first - ours, 0):.1f} s more, to compile or load)",
            flush=True,
        )
        theirs, reference = in_new_process(best_time, workload, X, SKLEARN)
        print(f"  {'scikit-learn':16}{theirs:8.3f} s")
        verdict = "agree" if JOBS[workload.job].agree(X, answer, reference) else "DIFFER"
        print(f"  {theirs / ours:.0f} times as fast; the answers {verdict}")


if __name__ == "__main__":
    main()
