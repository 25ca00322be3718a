"""A CSV file's round trip through the command, beside DuckDB's alone. No clustering is timed.

python -m benchmarks.files [ROWS]
"""

import sys
import tempfile
import time
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa

from fastcluster_nb.cli.read.files import read
from fastcluster_nb.cli.request import Request
from fastcluster_nb.cli.select.selection import select
from fastcluster_nb.cli.workspace import workspace
from fastcluster_nb.cli.write.table import TABLES, Labelled, staged, write_labelled

ROUNDS = 3


def generate(path, rows):
    """An identifier, a word and four measurements, one of them with gaps."""
    random = np.random.default_rng(0)
    columns = {name: random.normal(50, 10, rows).round(3) for name in "abcd"}
    columns["d"] = pa.array(columns["d"], mask=random.random(rows) < 0.001)
    region = pa.array(["north", "south", "east", "west"]).take(random.integers(4, size=rows))
    table = pa.table({"id": np.arange(rows), "region": region, **columns})
    duckdb.from_arrow(table).write_csv(str(path))


def library_alone(path, output):
    """The rows are held in between, as they must be for any clustering."""
    with workspace(None) as (database, *_):
        database.read_csv(str(path)).to_table("held")
        database.table("held").write_csv(str(output))


def ours(path, output):
    with staged(output, TABLES, path) as draft, workspace(None) as work:
        source = read(Request(path), work)
        selection = select(source, Request(path), work)
        labels = np.zeros(len(selection.X), np.int32)
        write_labelled(draft, [Labelled(source, selection, labels)], work)


def main(rows=10_000_000):
    times = {library_alone: [], ours: []}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "in.csv")
        output = Path(folder, "out.csv")
        generate(path, rows)
        print(f"{rows:,} rows, {path.stat().st_size / 1e6:.0f} MB; best of {ROUNDS}")
        for _ in range(ROUNDS):
            for trip, taken in times.items():
                start = np.array([time.perf_counter(), time.process_time()])
                trip(path, output)
                taken.append([time.perf_counter(), time.process_time()] - start)
                output.unlink()
    theirs, own = (np.min(taken, axis=0) for taken in times.values())
    print(f"{'':14}{'seconds':>9}{'CPU':>9}")
    for name, (wall, cpu) in {"DuckDB alone": theirs, "ours": own, "ratio": own / theirs}.items():
        print(f"{name:14}{wall:9.2f}{cpu:9.2f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
