"""asv suites: time and peak memory as one property of a workload grows."""

import os

from .workloads import WORKLOADS

ROWS = [10**4, 10**5, 10**6, 10**7]


class _Suite:
    timeout = 600

    def setup(self, name, value):
        self.workload = self.vary(WORKLOADS[name], value)
        self.X = self.workload.data()
        self.workload.run(self.X)  # compiling is not what is measured

    def time_run(self, name, value):
        self.workload.run(self.X)

    def peakmem_run(self, name, value):
        self.workload.run(self.X)


class Rows(_Suite):
    param_names = ("workload", "rows")
    params = (
        ["lloyd-2d", "lloyd-16d", "seeding", "dbscan-plane", "k-distances", "linkage-ward-2d"],
        ROWS,
    )

    def vary(self, workload, rows):
        return workload._replace(rows=rows)


class ManyRows(Rows):
    """Ten times the points at the same density should take about ten times as long."""

    params = (["dbscan-plane"], [5_000_000, 50_000_000])


class Trees(Rows):
    params = (["linkage-centroid", "linkage-complete-2d", "linkage-single", "hdbscan"], ROWS[:3])


class Silhouettes(Rows):
    params = (["silhouette", "choose-k"], ROWS[:2])


class AverageTrees(Rows):
    params = (["linkage-average-8d"], [20_000, 200_000])


class Columns(_Suite):
    param_names = ("workload", "columns")
    params = (["lloyd-16d", "seeding", "bisecting", "minibatch", "fuzzy"], [2, 8, 32, 128, 512])

    def vary(self, workload, columns):
        return workload._replace(rows=100_000, columns=columns)


class Clusters(_Suite):
    param_names = ("workload", "k")
    params = (["lloyd-2d", "lloyd-16d"], [4, 32, 256, 2048])

    def vary(self, workload, k):
        return workload._replace(rows=500_000, params={"k": k})


class Threads(_Suite):
    param_names = ("workload", "threads")
    params = (
        [
            "lloyd-2d",
            "lloyd-16d",
            "lloyd-128d",
            "dbscan-2d",
            "dbscan-10d",
            "k-distances",
            "linkage-ward-2d",
        ],
        [1, 2, 4, 8],
    )

    def vary(self, workload, threads):
        if threads > os.cpu_count():
            raise NotImplementedError  # asv's word for "skip"
        os.environ["OMP_NUM_THREADS"] = str(threads)  # asv gives each measurement its own process
        return workload
