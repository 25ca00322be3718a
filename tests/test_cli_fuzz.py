"""Any file gets an answer or a clear error, and a well-formed one gets its own cells back."""

import csv
import gzip
import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from fastcluster_nb.cli.read import text
from fastcluster_nb.cli.read.dialect import find_dialect
from fastcluster_nb.cli.read.files import read
from fastcluster_nb.cli.read.notation import Notation, numeric_unit, value_of
from fastcluster_nb.cli.request import Request
from fastcluster_nb.cli.select.selection import select
from fastcluster_nb.cli.select.shapes import read_by_shape
from fastcluster_nb.cli.workspace import workspace
from fastcluster_nb.cli.write.table import Labelled, check_output, write_labelled

from .test_cli_support import CLEAN, VALUES
from .test_fuzz import PROFILE

pytestmark = pytest.mark.filterwarnings("ignore:The cell")

fuzz = settings(PROFILE, max_examples=PROFILE.max_examples // 5)
SIGNS = ['"', ",", ";", "\t", "|", " ", "\n", "\r\n", "\r"]
PIECES = [*SIGNS, "1", "25", ".", "-", "a", "é", "NA", "e9", "$", "%", "#", "[", "]", "\0", "Total"]
SCRAPS = st.lists(st.sampled_from(PIECES), max_size=60).map("".join)
CELLS = st.lists(st.sampled_from([*SIGNS, "a", "é", "=", "\\"]), max_size=5).map("".join)


@pytest.fixture(scope="module")
def work():
    with workspace(1) as shared:
        yield shared


def answer_or_error(work, name, content, output, **options):
    """Go through every step but the clustering."""
    request = Request(work.scratch / name, work.scratch / output, **options)
    request.file.write_bytes(content)
    try:
        source = read(request, work)
        selection = select(source, request, work)
        check_output(source, request, needs_text=False)
        labels = np.zeros(len(selection.X), np.int32)
        write_labelled(request.output, [Labelled(source, selection, labels)], work)
    except ValueError as error:
        assert type(error) is ValueError, "a library's error, which names neither file nor remedy"
    else:
        assert np.isfinite(selection.X).all() or request.impute
        assert len(selection.fates) == len(source.cells)


OUTPUTS = st.sampled_from(["out.csv", "out.parquet", "out.xlsx"])
OPTIONS = st.sampled_from([{}, {"impute": True, "categories": ("auto",)}, {"header": False}])


@fuzz
@given(SCRAPS, st.sampled_from(["in.csv", "in.tsv", "in.arff"]), OUTPUTS, OPTIONS)
def test_any_text(work, scraps, name, output, options):
    answer_or_error(work, name, scraps.encode(), output, **options)


def stored(name):
    frame, file = pd.read_csv(io.StringIO(CLEAN))[:12], io.BytesIO()
    frame = frame.assign(when=pd.Timestamp("2024-01-01"), paid=True)
    if name.endswith("npy"):
        np.save(file, VALUES[:12])
    elif name.endswith("xlsx"):
        frame.to_excel(file)
    elif name.endswith("parquet"):
        frame.assign(vector=list(VALUES[:12])).to_parquet(file, compression=None)
    else:
        plain = frame.to_csv().encode()
        return gzip.compress(plain, mtime=0) if name.endswith("gz") else plain
    return file.getvalue()


@pytest.mark.parametrize("name", ["in.csv", "in.csv.gz", "in.npy", "in.parquet", "in.xlsx"])
def test_damaged_files(work, name):
    whole = stored(name)
    places = st.integers(0, len(whole) - 1)
    patches = st.binary(min_size=1, max_size=2) | st.sampled_from(PIECES).map(str.encode)

    @fuzz
    @given(st.lists(st.tuples(places, patches), max_size=3), st.none() | places, OUTPUTS, OPTIONS)
    def check(changes, end, output, options):
        content = bytearray(whole)
        for place, patch in changes:
            content[place : place + len(patch)] = patch
        answer_or_error(work, name, bytes(content[:end]), output, **options)

    check()


@fuzz
@given(
    st.lists(CELLS, min_size=1, max_size=6),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.integers(0, 2),
)
def test_cells_come_back(work, notes, delimiter, quoting, encoding, place):
    # Such a cell cannot be told from rows with stray quotes.
    assume(delimiter != "\t" or all(note.count("\t") < 2 for note in notes))
    rows = [["a", "b"], *([f"{at}.5", f"{at * at}"] for at in range(len(notes)))]
    for row, note in zip(rows, ["note", *notes], strict=True):
        row.insert(place, note)
    path = Path(work.scratch, "in.csv")
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=delimiter, quoting=quoting).writerows(rows)
    source = read(Request(path), work)
    assert [source.header, *(list(row.values()) for row in source.cells.to_pylist())] == rows


@fuzz
@given(
    st.lists(st.sampled_from([*SIGNS, ",", "\n", "a", '"a"', "1"]), max_size=25),
    st.sampled_from(",\t"),
)
def test_both_parsers_agree(work, pieces, delimiter):
    """Python's reader goes on from the row at which DuckDB stops, so they must count rows alike."""
    content = f"a{delimiter}b\n" + "".join(pieces)
    assume(' "' not in content and '" ' not in content)  # only DuckDB lets spaces stand by a quote
    path = Path(work.scratch, "in.csv")
    path.write_bytes(content.encode())
    dialect = find_dialect(content.splitlines(keepends=True), delimiter)
    try:
        slow = [
            row + [None] * (dialect.width - len(row))
            for row in text._checked_rows(io.StringIO(content, ""), dialect)
        ]
    except ValueError:
        return
    batches = text._batches(path, dialect, work)
    assert [list(row.values()) for batch in batches for row in batch.to_pylist()] == slow


@fuzz
@given(
    st.lists(
        st.sampled_from([*"0000,.-()$% ", "000", ",000", ".000", "e", " m2", "²", "kr"]), max_size=7
    ),
    st.sampled_from(".,"),
)
def test_shapes_read_as_single_cells_do(pieces, mark):
    random, shape = np.random.default_rng(0), "".join(pieces)
    cells = [re.sub("0", lambda _: random.choice(list("00179")), shape) for _ in range(20)]
    notation = Notation(mark, numeric_unit(cells) or "")
    values = read_by_shape(pa.array([None, *cells])[1:], notation)
    for cell, value in zip(cells, values, strict=True):
        assert np.isnan(value) or value == value_of(cell, notation)


def test_common_shapes_are_read_in_bulk():
    amounts = np.random.default_rng(0).uniform(-1e5, 1e5, 2000).round(2)
    amounts = amounts[abs(amounts) > 1000]
    cells = pa.array([f"(${-each:,.2f})" if each < 0 else f"${each:,.2f}" for each in amounts])
    assert read_by_shape(cells, Notation(".", "$")).tolist() == amounts.tolist()
