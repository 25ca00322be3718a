"""Each format comes in and goes out with its cells as they were."""

import bz2
import lzma
import zipfile
from datetime import date, datetime, time
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

from fastcluster_nb.cli import run
from fastcluster_nb.cli.read import text
from fastcluster_nb.cli.read.parquet import read_parquet

from . import test_cli_support as support
from .test_cli_support import (
    CLEAN,
    HEADER,
    ROWS,
    VALUES,
    as_text,
    cells_of,
    failure,
    report,
    save,
    selected,
)

folder = support.folder
pytestmark = pytest.mark.usefixtures("folder")

NUMBERS = [row[2:] for row in ROWS]


def with_notes(notes, delimiter="\t"):
    """Return a table whose first column has the `notes` in the rows that they are keyed by."""
    rows = [[notes.get(at, "x"), *row] for at, row in enumerate(NUMBERS)]
    return as_text([["note", *HEADER[2:]], *rows], delimiter)


@pytest.mark.parametrize(
    "text",
    [
        as_text(NUMBERS, " "),
        as_text([HEADER[2:], *NUMBERS], " "),
        "# age income score\n" + as_text(NUMBERS, " "),
        "Asked in May, by a team of three\n# units: none\n" + as_text([HEADER[2:], *NUMBERS], " "),
        as_text(([cell.rjust(9) for cell in row] + [" "] for row in [HEADER[2:], *NUMBERS]), ""),
        as_text(NUMBERS, " ").replace(" ", " \t ", 20),
        as_text(NUMBERS, "\t").replace("\t", "\t\t", 7),
        '"age" "income" "score"\n'
        + as_text(([f'"r {at}"', *row] for at, row in enumerate(NUMBERS)), " "),
    ],
    ids=["bare", "header", "numpy", "title", "aligned", "mixed", "doubled tabs", "r"],
)
def test_white_space(text):
    selection = selected(save(text, "in.txt"))
    assert_array_equal(selection.X, VALUES)
    assert (selection.names == HEADER[2:]) == ("age" in text)


@pytest.mark.parametrize("gap", ["\t", " "])
def test_a_doubled_gap_far_down(gap):
    text = as_text(NUMBERS * 20, gap) + f"1{gap}{gap}2{gap}3\n"
    assert selected(save(text, "in.txt")).X[-1].tolist() == [1, 2, 3]


def test_two_tabs_may_enclose_an_empty_cell():
    text = "a\tdebit\tcredit\n1\t5\n2\t\t7\n3\t6\n4\t\t9\n"
    assert cells_of(save(text, "in.tsv"))[1] == ["2", "", "7"]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("net weight\n1 kg\n2 kg\n7 kg\n", [[1], [2], [7]]),
        ("price\n1 200\n3 400\n", [[1200], [3400]]),
        ("x y\n1 200\n3 400\n", [[1, 200], [3, 400]]),
    ],
)
def test_spaces_inside_a_lone_column(text, values):
    assert selected(save(text)).X.tolist() == values


@pytest.mark.parametrize(
    "notes",
    [
        {5: '"Hello', 15: 'a 12"'},
        {5: '"Big" Tom'},
        {5: '"', 6: '"'},
        {59: '"open'},
        {0: '"a', 9: '"b'},
    ],
)
@pytest.mark.parametrize("delimiter", "\t,;")
@pytest.mark.filterwarnings("ignore:The cell")
def test_stray_quotes_are_text(notes, delimiter):
    name = save(with_notes(notes, delimiter), "in.tsv" if delimiter == "\t" else "in.csv")
    assert cells_of(name) == [[notes.get(at, "x"), *row] for at, row in enumerate(NUMBERS)]


def test_stray_quotes_between_commas_are_pointed_out(capsys):
    found = report(capsys, "kmeans", save(with_notes({5: '"Hello', 15: 'a 12"'}, ",")), "-k", 1)
    assert found["rows"]["clustered"] == 60
    assert "'\"Hello' has a stray quote" in found["notes"][-1]


def test_one_column_of_numbers_in_a_cell_does_not_make_rows():
    rows = cells_of(save('a,note,b\n1,x,2\n3,"Flat,Ely\n12,Mill Lane",4\n5,y,6\n'))
    assert rows[1] == ["3", "Flat,Ely\n12,Mill Lane", "4"]


def test_prose_with_as_many_commas_as_a_row_stays_one_cell():
    address = "Flat 2, Mill Lane, Ely\nCambridgeshire, 01353, UK"
    for cell in address, address.replace(", Mill Lane, Ely", ""):
        assert cells_of(save(with_notes({5: f'"{cell}"'}, ",")))[5] == [cell, *NUMBERS[5]]


@pytest.mark.parametrize("delimiter", "\t,;")
@pytest.mark.parametrize("top", [3, 1000])
@pytest.mark.parametrize("note", ['say "hi", ok', '5"', '"a"', 'x",y', 'two\n"lines"', 'a "b" c\\'])
def test_quotes_may_be_escaped_by_backslashes(note, top, delimiter, monkeypatch):
    monkeypatch.setattr(text, "TOP_LINES", top)
    written = '"' + note.replace("\\", "\\\\").replace('"', '\\"') + '"'
    rows = cells_of(save(with_notes({5: written, 6: "C:\\new", 59: written}, delimiter)))
    notes = {5: note, 6: "C:\\new", 59: note}
    assert rows == [[notes.get(at, "x"), *row] for at, row in enumerate(NUMBERS)]


def test_cells_between_tabs_may_be_quoted():
    notes = {3: "two\nlines", 5: 'a "tab"\there', 8: "code:\n\treturn\n", 59: "plain"}
    pd.DataFrame({"a": 1, "note": pd.Series(notes).reindex(range(60)), "b": 2}).to_csv(
        "in.tsv", sep="\t", index=False
    )
    assert [row[1] for row in cells_of("in.tsv")] == [notes.get(at, "") for at in range(60)]


@pytest.mark.parametrize("row", [0, 30])
def test_a_very_long_cell(row, capsys):
    text = with_notes({row: "y" * 2_500_000}, ",")
    report(capsys, "kmeans", save(text), "-k", 1, "-o", "out.csv")
    assert Path("out.csv").read_text().replace(",0\n", "\n").replace(",cluster", "") == text


@pytest.mark.parametrize("cell", ["1_2", "1e1_0"])
@pytest.mark.parametrize("rest", ["2.5", "2,5"])
def test_what_only_sql_calls_a_number(cell, rest):
    with pytest.raises(ValueError, match="row 2 has"):
        selected(save(f"a;b\n{rest};1\n{cell};2\n7;5\n"))


@pytest.mark.parametrize(("ending", "module"), [("bz2", bz2), ("xz", lzma)])
def test_compressed(ending, module):
    assert_array_equal(
        selected(save(module.compress(CLEAN.encode()), f"in.csv.{ending}")).X, VALUES
    )


@pytest.mark.parametrize(
    ("word", "encoding"),
    [
        ("Москва", "cp1251"),
        ("Łódź Gdańsk", "cp1250"),
        ("Muğla Şile", "cp1254"),
        ("東京 大阪", "cp932"),
    ],
)
def test_a_doubtful_encoding_is_never_converted(word, encoding, capsys):
    stored = with_notes({3: word}, ",").encode(encoding)
    arguments = "kmeans", save(stored), "-k", 1, "-o"
    for output in "out.parquet", "out.xlsx":
        assert word.split()[0] in failure(capsys, *arguments, output)
    assert "--encoding" in report(capsys, *arguments, "out.csv")["notes"][0]
    assert word.encode(encoding) in Path("out.csv").read_bytes()
    assert report(capsys, *arguments, "out.parquet", "--encoding", encoding)["encoding"] == encoding
    assert pq.read_table("out.parquet")["note"][3].as_py() == word


def test_utf8_with_a_stray_byte(capsys):
    name = save(CLEAN.encode().replace(b"NA", b"\xe9", 1))
    assert "UTF-8 in places" in failure(capsys, "kmeans", name, "-k", 1, "-o", "out.parquet")


def test_western_text_is_converted_and_named(capsys):
    assert run(["kmeans", save(CLEAN.encode("cp1252")), "-k", "1", "-o", "out.parquet"]) == 0
    assert "cp1252" in capsys.readouterr().out
    assert pq.read_table("out.parquet")["city"].to_pylist() == [row[1] for row in ROWS]


@pytest.mark.parametrize(
    ("times", "unit"),
    [(["9999-12-31", "0001-01-01"], "us"), (["2024-01-01T00:00:00.000000001", "1999-01-01"], "ns")],
)
def test_times_as_spark_and_hive_store_them(times, unit, capsys):
    when = pa.array(np.array(times * 30, f"datetime64[{unit}]"))
    table = pa.table({"when": when, "age": VALUES[:, 0]})
    pq.write_table(table, "in.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    for output in "out.parquet", "out.csv":
        report(capsys, "kmeans", "in.parquet", "-k", 1, "-o", output)
    assert pq.read_table("out.parquet")["when"].combine_chunks().equals(when)
    assert cells_of("out.csv")[0][0].startswith(times[0].replace("T", " "))


def test_arff():
    head = "% made up\n@relation r\n@attribute 'my x' real\n@attribute class {1,2}\n@data\n"
    selection = selected(save(head + "1.5,1\n?,2\n4,2\n7,1\n", "in.arff"))
    assert selection.X.tolist() == [[1.5], [4], [7]]
    with pytest.raises(ValueError, match="ARFF"):
        selected(save(head.replace("{1,2}", "string") + "1,a\n", "in.arff"))


def save_book(**sheets):
    book = openpyxl.Workbook()
    book.active.title = "blank"
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save("in.xlsx")
    return "in.xlsx"


def book_rows(name="out.xlsx"):
    cells = list(openpyxl.load_workbook(name).active.iter_rows())
    assert not any(cell.data_type == "f" or cell.hyperlink for row in cells for cell in row)
    return [[cell.value for cell in row] for row in cells]


def test_sheets(capsys):
    rows = [[*row[:2], *values] for row, values in zip(ROWS, VALUES.tolist(), strict=True)]
    name = save_book(
        Cover=[["Exported in", 2024]],
        First=[["Customers"], [], HEADER, *rows, ["Total", None, 1, 2, 3]],
        Other=[["a"], [1], [5]],
    )
    assert_array_equal(selected(name).X, VALUES)
    assert "'Other'" in report(capsys, "kmeans", name, "-k", 1)["notes"][0]
    for sheet in "other", "4":
        assert selected(name, sheet=sheet).X.tolist() == [[1], [5]]
    assert "only 'blank', 'Cover', 'First', 'Other'" in failure(
        capsys, "kmeans", name, "--sheet", "absent"
    )
    assert "no cells" in failure(capsys, "kmeans", name, "--sheet", "blank")


def test_a_workbooks_numbers_are_never_ambiguous():
    assert selected(save_book(s=[["a"], [1.234], ["NA"], [955]])).X.tolist() == [[1.234], [955]]


def test_numbers_typed_into_a_workbook_as_text():
    assert selected(save_book(s=[["a"], [1.234], ["2,5"], [955]])).X.T.tolist() == [
        [1.234, 2.5, 955]
    ]
    name = save_book(s=[["a"], [12], ["1.006"], [955]])
    with pytest.raises(ValueError, match="--decimal"):
        selected(name)
    assert selected(name, decimal=",").X.T.tolist() == [[12, 1006, 955]]


def test_a_workbook_keeps_its_types(capsys):
    rows = [
        ["code", "when", "at", "member", "a"],
        ["0001", datetime(2024, 1, 1), time(9, 30), True, 0.1],
        ["12", datetime(2024, 1, 2, 12), None, False, 7],
    ]
    report(capsys, "kmeans", save_book(s=rows), "-k", 1, "-o", "out.xlsx")
    assert book_rows() == [
        [*row, label] for row, label in zip(rows, ["cluster", 0, 0], strict=True)
    ]


def test_text_never_becomes_a_formula(capsys):
    notes = [
        "=1+1",
        "{=A1}",
        "@SUM(A1)",
        "007",
        "1e3",
        "https://example.org",
        "<r>x</r>",
        "2024-01-01",
    ]
    text = with_notes(dict(enumerate(notes)), ";").replace("note", "=note").replace(".", ",")
    report(capsys, "kmeans", save(text), "-k", 1, "-o", "out.xlsx")
    header, *rows = book_rows()
    assert header == ["=note", *HEADER[2:], "cluster"]
    assert [row[0] for row in rows[: len(notes)]] == [note.replace(".", ",") for note in notes]
    assert [row[1:4] for row in rows] == VALUES.tolist()


def test_what_a_workbook_cannot_hold(capsys):
    table = {"id": [2**60 + 1, 5], "born": [date(1850, 1, 1), None], "a": np.float32([0.1, np.nan])}
    pq.write_table(pa.table(table), "in.parquet")
    report(capsys, "kmeans", "in.parquet", "--columns", "a", "-k", 1, "-o", "out.xlsx")
    assert book_rows()[1:] == [[str(2**60 + 1), "1850-01-01", 0.1, 0], [5, None, None, None]]
    name = save(with_notes({3: "y" * 40_000}, ","))
    assert "row 4 has 40,000" in failure(capsys, "kmeans", name, "-k", 1, "-o", "out.xlsx")
    np.save("in.npy", np.arange(2**20) % 7)
    assert "1,048,575 rows" in failure(capsys, "kmeans", "in.npy", "-o", "out.xlsx")


def test_a_folder_of_parquet_files_is_one_table(capsys):
    towns, written = ["S%C3%A3o Paulo", "__HIVE_DEFAULT_PARTITION__"], []
    for at in range(12):
        path = Path(f"in.parquet/town={towns[at // 6]}/zip=01/month={at + 1}/part-0.snappy.parquet")
        path.parent.mkdir(parents=True)
        part = {"a": VALUES[5 * at : 5 * at + 5, 1], "note": ["x" if at else None] * 5}
        pq.write_table(pa.table(part | ({"late": ["y"] * 5} if at > 8 else {})), path)
        path.with_name(".part-0.crc").write_text("checksum")
        written.append(path)
    save("", "in.parquet/_SUCCESS")
    report(capsys, "kmeans", "--log", "in.parquet", "-k", 3, "-o", "out.parquet")
    assert pq.read_table("out.parquet").drop("cluster").to_pydict() == {
        "a": VALUES[:, 1].tolist(),
        "note": [None] * 5 + ["x"] * 55,
        "late": [None] * 45 + ["y"] * 15,
        "town": ["São Paulo"] * 30 + [None] * 30,
        "zip": ["01"] * 60,
        "month": (np.arange(60) // 5 + 1).tolist(),
    }
    assert "part of the input" in failure(capsys, "kmeans", "in.parquet", "-o", written[0])
    save("Read me first", "in.parquet/notes.txt")
    assert "notes.txt is damaged, or is not Parquet" in failure(capsys, "kmeans", "in.parquet")
    Path("in.parquet/_delta_log").mkdir()
    assert "Delta" in failure(capsys, "kmeans", "in.parquet")


def test_a_zip_of_one_table(capsys):
    with zipfile.ZipFile("in.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("data/in.csv", CLEAN)
        archive.writestr("__MACOSX/data/._in.csv", "")
    assert cells_of("in.zip") == ROWS
    with zipfile.ZipFile("in.zip", "a") as archive:
        archive.writestr("other.csv", CLEAN)
    assert "'data/in.csv', 'other.csv'" in failure(capsys, "kmeans", "in.zip")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_text_that_is_named_like_a_workbook(encoding):
    assert cells_of(save(CLEAN.replace(",", "\t").encode(encoding), "in.xls")) == ROWS


def test_whole_numbers_of_a_workbook_stay_whole(capsys):
    table = pd.DataFrame({"id": [None, *range(1001, 1060)], "a": VALUES[:, 0], "b": VALUES[:, 2]})
    table.to_excel("in.xlsx", index=False)
    report(capsys, "kmeans", "in.xlsx", "-k", 1, "-o", "out.csv")
    assert [row[0] for row in support.read_back("out.csv")[:3]] == ["id", "", "1001"]


def test_no_damage_to_a_parquet_footer_ends_the_process():
    pq.write_table(pa.table({"a": [1.5, None], "b": ["x", "y"]}), "in.parquet", store_schema=False)
    whole, refused = Path("in.parquet").read_bytes(), 0
    for at in range(len(whole) - int.from_bytes(whole[-8:-4], "little") - 8, len(whole)):
        try:
            list(read_parquet(Path(save(whole[:at] + b"\0" + whole[at + 1 :], "in.parquet"))))
        except (ValueError, OSError, pa.ArrowException):
            refused += 1
    assert refused
