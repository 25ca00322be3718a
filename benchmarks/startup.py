"""A whole process that imports the package and fits 3,000 rows, beside the same on scikit-learn."""

import os
import subprocess
import sys
import tempfile
import time

RUNS = 3
SCRIPT = "import numpy, {0}; {0}.{1}.fit(numpy.random.default_rng(0).normal(size=(3000, 8)))"
#: Our estimators, and the nearest of scikit-learn's where it has none of that name.
ESTIMATORS = {
    "KMeans()": None,
    "MiniBatchKMeans()": None,
    "BisectingKMeans()": None,
    "FuzzyCMeans(m=1.1)": "KMeans()",
    "DBSCAN()": None,
    "HDBSCAN(copy=True)": None,
    "AgglomerativeClustering()": None,
    "DivisiveClustering()": "BisectingKMeans(2)",
}


def seconds(module, estimator, cache):
    start, script = time.perf_counter(), SCRIPT.format(module, estimator)
    subprocess.run(
        [sys.executable, "-c", script], check=True, env=os.environ | {"NUMBA_CACHE_DIR": cache}
    )
    return time.perf_counter() - start


def main():
    print(
        "| Estimator | scikit-learn (s) | Ours, cache filled | Ours, first run |\n| --- | --- | --- | --- |"
    )
    for ours, theirs in ESTIMATORS.items():
        with tempfile.TemporaryDirectory() as cache:
            first = seconds("fastcluster_nb", ours, cache)
            pair = ("fastcluster_nb", ours), ("sklearn.cluster", theirs or ours)
            turns = [[seconds(*script, cache) for script in pair] for _ in range(RUNS)]
            later, peer = map(min, zip(*turns, strict=True))
        name = ours.partition("(")[0]
        print(f"| `{name}` | {peer:.2f} | {later / peer:.2f}x | {first / peer:.1f}x |", flush=True)


if __name__ == "__main__":
    main()
