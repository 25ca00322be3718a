"""Swap our names into the installed suites, run the tests that use them, and judge the outcome."""

import os
import sys
from collections import defaultdict
from pathlib import Path

import pytest
import sklearn.cluster
import sklearn.metrics.cluster
import sklearn.mixture
import sklearn.neighbors

import fastcluster_nb

from .differences import DIFFERENCES
from .selection import public_tests

SUITES = {
    "sklearn.cluster.tests.test_k_means": "k-means",
    "sklearn.cluster.tests.test_bisect_k_means": "bisecting k-means",
    "sklearn.cluster.tests.test_dbscan": "DBSCAN",
    "sklearn.cluster.tests.test_hdbscan": "HDBSCAN",
    "sklearn.cluster.tests.test_optics": "OPTICS",
    "sklearn.cluster.tests.test_mean_shift": "mean shift",
    "sklearn.cluster.tests.test_spectral": "spectral clustering",
    "sklearn.mixture.tests.test_gaussian_mixture": "Gaussian mixture",
    "sklearn.cluster.tests.test_hierarchical": "agglomerative",
    "sklearn.cluster.tests.test_feature_agglomeration": "feature agglomeration",
    "sklearn.neighbors.tests.test_neighbors": "neighbours",
    "sklearn.neighbors.tests.test_graph": "graphs of neighbours",
    "sklearn.neighbors.tests.test_neighbors_pipeline": "their pipelines",
    "sklearn.metrics.cluster.tests.test_unsupervised": "silhouette",
    "scipy.cluster.tests.test_hierarchy": "linkage",
}
#: Our `cut_tree` is no drop-in for SciPy's.
OURS = set(fastcluster_nb.__all__) - {"cut_tree"}
LEAST_SHARE = 0.9
PACKAGE = str(Path(fastcluster_nb.__file__).parent)
PAGE = Path(__file__).parents[2] / "docs/differences.md"


def swap(module):
    for name in OURS & vars(module).keys():
        setattr(module, name, getattr(fastcluster_nb, name))


def name_of(item):
    return item.module.__name__, ".".join(
        filter(None, [item.cls and item.cls.__name__, item.originalname])
    )


class Outcomes:
    """A pytest plugin that keeps the tests that count, and records what became of each."""

    def __init__(self):
        self.by_test = defaultdict(set)
        self.reached_us = set()

    def pytest_collection_modifyitems(self, items):
        counted = set()
        for module in {item.module for item in items}:
            swap(
                module
            )  # SciPy's decorators look `linkage` up in a table, so not before the import
            counted |= {(module.__name__, test) for test in public_tests(module, OURS)}
        items[:] = [item for item in items if name_of(item) in counted]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item):
        def watch(frame, event, argument):
            if frame.f_code.co_filename.startswith(PACKAGE):
                self.reached_us.add(name_of(item))
                sys.setprofile(None)

        sys.setprofile(watch)
        try:
            return (yield)
        finally:
            sys.setprofile(None)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item):
        report = yield
        if report.failed or (report.passed and report.when == "call"):
            self.by_test[name_of(item)].add(report.outcome)
        return report

    def tally(self):
        """Yield each suite's name, and its counts of tests that passed whole and that ran."""
        for module, suite in SUITES.items():
            ran = [seen for (home, _), seen in self.by_test.items() if home == module]
            yield suite, ran.count({"passed"}), len(ran)

    def complaints(self):
        page = PAGE.read_text("utf-8")
        for (module, test), seen in self.by_test.items():
            if (module, test) not in self.reached_us:
                yield f"{test} never ran our code."
            if "failed" in seen and test not in DIFFERENCES:
                yield f"{test} fails, and is not a documented difference."
            if "failed" not in seen and test in DIFFERENCES:
                yield f"{test} passes, but is listed as a difference."
        for test, case in DIFFERENCES.items():
            if f"| {case} |" not in page:
                yield f"{PAGE.name} has no row {case!r}, for {test}."


def main(options):
    os.environ["SKLEARN_RUN_FLOAT32_TESTS"] = "1"
    for home in sklearn.cluster, sklearn.mixture, sklearn.neighbors, sklearn.metrics.cluster:
        swap(home)  # before the tests are imported, because their decorators capture the classes
    outcomes = Outcomes()
    # Our own settings, under which every warning is an error, are not those of these suites.
    settings = ["-c", os.devnull, "-p", "no:cacheprovider", "-q", "--tb=no", "--disable-warnings"]
    status = pytest.main([*settings, *options, "--pyargs", *SUITES], plugins=[outcomes])
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
        return status
    suites, passed, ran = zip(*outcomes.tally(), strict=True)
    for row in [*zip(suites, passed, ran, strict=True), ("all", sum(passed), sum(ran))]:
        print("{:20}{:4} of {:3} pass whole".format(*row))
    complaints = list(outcomes.complaints())
    if not all(ran):
        complaints.append("Some suite ran no test.")
    if sum(passed) < LEAST_SHARE * sum(ran):
        complaints.append(f"Fewer than {LEAST_SHARE:.0%} pass.")
    return "\n".join(complaints) or 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
