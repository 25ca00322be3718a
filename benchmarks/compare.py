"""Time fastcluster_nb beside scikit-learn and every installed peer, and check its answers.

Each library runs in a process of its own: a warm-up, then the best of up to five timed runs,
stopping once they add up to a second.
"""

import argparse
import fnmatch
import multiprocessing
import os
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec

from joblib.externals.loky import get_reusable_executor
from sklearn.exceptions import ConvergenceWarning

from fastcluster_nb.runtime.simd.processor import REGISTER_LANES

from .jobs import JOBS, OURS
from .workloads import WORKLOADS

MOST_RUNS, ENOUGH_SECONDS, WARM_UP_ROWS = 5, 1, 5000


def timed(workload, X, package):
    warnings.simplefilter("ignore", ConvergenceWarning)  # iterations are capped on purpose
    start = time.perf_counter()
    answer = workload.run(X, package)
    return time.perf_counter() - start, answer


def best_time(workload, X, package):
    workload.run(X if package == OURS else X[:WARM_UP_ROWS], package)  # our kernels follow the size
    times = []
    while len(times) < MOST_RUNS and sum(times) < ENOUGH_SECONDS:
        seconds, answer = timed(workload, X, package)
        times.append(seconds)
    return min(times), answer


def free_the_peers_blas():
    """A pinned kernel slows scikit-learn, and faiss's OpenBLAS misjudges recent processors."""
    for name in [name for name in os.environ if name.startswith("OPENBLAS_")]:
        del os.environ[name]
    if REGISTER_LANES == 16:
        os.environ["OPENBLAS_CORETYPE"] = "SkylakeX"


def then_free_workers(function, *args):
    """A process could not end until the workers that a peer left with joblib had timed out."""
    try:
        return function(*args)
    finally:
        get_reusable_executor(reuse=True).shutdown()


def in_new_process(function, *args):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(then_free_workers, function, *args).result()


def compare(name):
    """Print one row of the table, and return whether our answer is right."""
    workload = WORKLOADS[name]
    X, job = workload.data(), JOBS[workload.job]
    if not any(find_spec(package) for package in job.calls if package != OURS):
        print(f"| {name} | {workload.describe()} | | none is installed | | |")
        return True
    results = {
        package: in_new_process(best_time, workload, X, package)
        for package in job.calls
        if find_spec(package)
    }
    (ours, answer), reference = results.pop(OURS), next(iter(results.values()))[1]
    right = job.agree(X, answer, reference)
    peers = sorted((seconds, package) for package, (seconds, _) in results.items())
    times = ", ".join(f"{package} {seconds:.3g}" for seconds, package in peers)
    cells = (
        name,
        workload.describe(),
        f"{ours:.3g}",
        times,
        f"{peers[0][0] / ours:.1f}x",
        "yes" if right else "NO",
    )
    print("|", " | ".join(cells), "|", flush=True)
    return right


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="workload names, with wildcards")
    patterns = parser.parse_args().patterns
    names = [name for name in WORKLOADS if any(fnmatch.fnmatch(name, p) for p in patterns)]
    if not names:
        parser.error(f"no workload matches; there are: {', '.join(WORKLOADS)}")
    free_the_peers_blas()
    print("| Workload | Input | Ours (s) | Peers (s) | Over the fastest | Answers agree |")
    print("| --- | --- | --- | --- | --- | --- |")
    verdicts = [compare(name) for name in names]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
