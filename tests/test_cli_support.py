"""What the tests of the command share: a table of customers, and ways to run on it."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

from fastcluster_nb.cli import run
from fastcluster_nb.cli.read.files import read
from fastcluster_nb.cli.request import Request
from fastcluster_nb.cli.select.selection import select
from fastcluster_nb.cli.workspace import workspace

HEADER = ["CustomerID", "city", "age", "income", "score"]
GROUPS = np.arange(60) // 20
_NOISE = np.random.default_rng(0).normal(size=(60, 3)) * [2, 900, 0.2]
#: Sorted by income, so that the identifier follows it.
VALUES = (np.array([[25, 20_000, 8], [60, 50_000, 5], [40, 90_000, 2]])[GROUPS] + _NOISE).round(1)
VALUES[:, 0] = VALUES[:, 0].round()
ROWS = [
    [f"{at + 1:04}", ["Zürich", "NA", "São Paulo"][at % 3], f"{age:g}", f"{income}", f"{score}"]
    for at, (age, income, score) in enumerate(VALUES.tolist())
]


def as_text(rows, delimiter=","):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


CLEAN = as_text([HEADER, *ROWS])


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(CLEAN, "customers.csv")
    return tmp_path


def save(content, name="in.csv"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def save_columns(**columns):
    return save(as_text([columns, *zip(*columns.values(), strict=True)]))


def read_back(name, encoding="utf-8", delimiter=","):
    with open(name, encoding=encoding, newline="") as file:
        return list(csv.reader(file, delimiter=delimiter))


def selected(name, **options):
    """Return what would be clustered."""
    request = Request(Path(name), **options)
    with workspace(1) as work:
        return select(read(request, work), request, work)


def cells_of(name, **options):
    """Return the rows below the header, as they were read."""
    with workspace(1) as work:
        table = read(Request(Path(name), **options), work).cells
    return [list(row.values()) for row in table.to_pylist()]


def report(capsys, *arguments):
    status = run([*map(str, arguments), "--json"])
    out, err = capsys.readouterr()
    assert (status, err) == (0, "")
    return json.loads(out, parse_constant=pytest.fail)


def failure(capsys, *arguments):
    assert run(list(map(str, arguments))) != 0
    out, err = capsys.readouterr()
    assert not out
    assert err.count("\n") == 1
    return err
