"""Files as people save them give the clean file's numbers, or a message that names the cause."""

import gzip
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastcluster_nb.cli.read.notation import parse

from . import test_cli_support as support
from .test_cli_support import CLEAN, HEADER, ROWS, VALUES, as_text, save, save_columns, selected

folder = support.folder
pytestmark = pytest.mark.usefixtures("folder")

GERMAN = as_text([HEADER, *ROWS], ";").replace(".", ",")
TOP, BODY = CLEAN.split("\n", 1)
SUMS = ",".join(f"{total:.1f}" for total in VALUES.sum(axis=0))


def with_income(spell, delimiter=","):
    return as_text([HEADER, *([*r[:3], spell(float(r[3])), r[4]] for r in ROWS)], delimiter)


SAME = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "windows-1252": GERMAN.encode("cp1252"),
    "shift-jis": CLEAN.replace("Zürich", "東京、").replace("São", "").encode("cp932"),
    "mac line ends": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 9),
    "decimal commas": GERMAN,
    "decimal commas and tabs": GERMAN.replace(";", "\t"),
    "quoted decimal commas": as_text([f'"{c}"' for c in r] for r in [HEADER, *ROWS]).replace(
        ".", ","
    ),
    "pipes": CLEAN.replace(",", "|"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "title": "Customers, 2024\n\n" + CLEAN,
    "title over semicolons": "Customers, 2024\n\n" + GERMAN,
    "padded title": "Customers,,,,\n,,,,\n" + CLEAN,
    "export details": "Rows:,60\nYear,2024\n" + CLEAN,
    "excel's hint": "sep=;\n" + GERMAN,
    "group names": "Who,,What,,\n" + CLEAN,
    "units": f"{TOP}\n,,years,EUR,points\n{BODY}",
    "header again": CLEAN + TOP + "\n",
    "footnote": CLEAN + "\nSource: a survey\n",
    "labelled total": CLEAN + "Total,,,3200000,\n",
    "unlabelled total": CLEAN + f",,{SUMS}\n",
    "empty rows and columns": CLEAN.replace("\n", ",,\n") + ",,,,,,\n" * 3,
    "trailing delimiter in the rows": TOP + "\n" + BODY.replace("\n", ",\n"),
    "no name above row names": CLEAN.removeprefix("CustomerID,"),
    "line break in a cell": CLEAN.replace("São Paulo", '"São\r\nPaulo"'),
    "a null byte": CLEAN.replace("NA", "N\0A"),
    "inch marks": CLEAN.replace("NA", '5" wide'),
    "semicolons in text": CLEAN.replace("NA", "a;b;c;d;e;f;g"),
    "thousands": with_income(lambda v: f'"{v:,}"'),
    "dollars": with_income(lambda v: f'"${v:,}"'),
    "euros": with_income(lambda v: f"{v:_} €".replace(".", ",").replace("_", "."), ";"),
    "spaced thousands": with_income(lambda v: f"{v:,}".replace(",", "\u202f")),
    "pesos": with_income(lambda v: f"${v:_}".replace(".", ",").replace("_", "."), ";"),
    "kroner": with_income(lambda v: f"kr {v}"),
    "rupees": with_income(lambda v: f"Rs. {v}"),
    "currency code": with_income(lambda v: f"CAD {v}"),
    "square metres": with_income(lambda v: f"{v} m²"),
    "square feet": with_income(lambda v: f"{v} sq ft"),
    "concentrations": with_income(lambda v: f"{v} µg/m³"),
    "percent": with_income(lambda v: f"{v}%"),
    "kilograms": with_income(lambda v: f"{v} kg"),
}


@pytest.mark.parametrize("kind", SAME)
def test_same_numbers(kind):
    selection = selected(save(SAME[kind]))
    assert selection.names == HEADER[2:]
    assert_array_equal(selection.X, VALUES)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("1.5,2\n3.5,7\n4,1\n", ["column_1", "column_2"]),
        ("1,5;2,0\n3,5;7,0\n4,0;1,0\n", ["column_1", "column_2"]),
        ("x;y\n1,5;2,0\n3,5;7,0\n4,0;1,0\n", ["x", "y"]),
        ("w, kg;h, m\n1,5;2,0\n3,5;7,0\n4,0;1,0\n", ["w, kg", "h, m"]),
        ("Sales, by year\nw, kg\th\n1,5\t2\n3,5\t7\n4,0\t1\n", ["w, kg", "h"]),
        ("0,1\n1.5,2\n3.5,7\n4,1\n", ["0", "1"]),
        ("land,2019,2020\na,1.5,2\nb,3.5,7\nc,4,1\n", ["2019", "2020"]),
        (",10,25\na,1.5,2\nb,3.5,7\nc,4,1\n", ["10", "25"]),
        ("400nm,500nm\n1.5,2\n3.5,7\n4,1\n", ["400nm", "500nm"]),
        ("a,a\n1.5,2\n3.5,7\n4,1\n", ["a", "a_2"]),
        ("NA,EU\n1.5,2\n3.5,7\n4,1\n", ["NA", "EU"]),
    ],
)
def test_headers(text, names):
    selection = selected(save(text))
    assert selection.names == names
    assert selection.X.tolist() == [[1.5, 2], [3.5, 7], [4, 1]]


def test_header_options():
    assert len(selected(save("7,3\n1.5,2\n3.5,7\n4,1\n"), header=True).X) == 3
    assert len(selected(save("0,1\n1.5,2\n3.5,7\n4,1\n"), header=False).X) == 4


def test_first_row_with_gaps_is_no_title():
    selection = selected(save("1,,\n1.5,2,3\n3.5,7,1\n4,1,9\n"))
    assert selection.kept.tolist() == [False, True, True, True]


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("(1,200.50)", -1200.5), ("35-", -35), ("\N{MINUS SIGN}3e-2", -0.03), ("-$5", -5),
        ("$(5.5)", -5.5), ("$1,234", 1234), ("12,34,567.5", 1234567.5), ("1'234.5", 1234.5),
        ("\uff11\uff12", 12), (".5", 0.5), ("0,123", 0.123), ("2020-01", None), ("1.2.3", None),
        ("1,23,4", None), ("12 34", None), ("(5", None), ("e5", None), (",", None),
        ("3-Mar", None), ("2-door", None), ("35- €", -35), ("A12", None), ("12A3", None),
    ],
)  # fmt: skip
def test_notation(cell, value):
    number = parse(cell)
    assert (number and set(number.values.values())) == (value and {value})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('a,b\n"1,234",1\n"2,500",5\n', r"'a' has '1,234'.*--decimal"),
        ("a;b\n1.234;1\n2.500;5\n", r"'a' has '1.234'.*--decimal"),
        ("a;b\n$1.200;1\n$990;5\n", r"'a' has '\$1.200'.*--decimal"),
        ("a,b\n1.234,1\n955,5\n", r"'a' has '1.234'.*--decimal"),
        ("a,b\n1,1\n2,3\nabout 4,5\n7,2\n", r"'a'.*row 3 has 'about 4'.*--missing=about 4"),
        (",a,b,c\nx,about 4,1,2\ny,2,3,4\nz,5,6,8\n", r"'a'.*row 1 has 'about 4'"),
        ("a,b\n1,1\n2,3\n5k,5\n7,2\n", r"'a'.*row 3 has '5k'"),
        ("a,b\n$1,1\n$2,3\n€5,5\n$7,2\n", r"'a'.*row 3 has '€5'"),
        ("t,a,b\nx,1,2\ny, z,3,4\nw,5,6\n", "Row 2 has more cells"),
        ('t,a\nx,1\n"y,z,2\nz,3\nw,4\n', "quote"),
        ("a\n1,5\n2,5\n3,25\n", "--delimiter"),
        ("a:b\nx:2\ny:4\n", "--delimiter"),
        ("a,b\nx,y\nz,w\n", "no column to cluster"),
        ("a,b\n", "no rows"),
        ("", "is empty"),
    ],
)
def test_messages(text, message):
    with pytest.raises(ValueError, match=message):
        selected(save(text))


def test_options_settle_what_is_ambiguous():
    name = save('a,b\n"1,234",1.5\n955,5\n')
    assert selected(name).X[0, 0] == 1234  # the other column shows the decimal mark
    assert selected(name, decimal=",").X[0].tolist() == [1.234, 1.5]
    assert selected(save("a\n1,5\n2,5\n"), delimiter=";").X.tolist() == [[1.5], [2.5]]
    assert selected(save("a b\n1 2\n3 4\n"), delimiter=" ").X.tolist() == [[1, 2], [3, 4]]
    assert selected(save("вес\n1\n5\n".encode("cp1251")), encoding="cp1251").names == ["вес"]


def test_trouble_far_down_is_seen():
    values = np.random.default_rng(0).random((2, 30_000)).round(4).astype(str).tolist()
    values[0][29_000] = "oops"
    name = save_columns(a=values[0], b=values[1])
    with pytest.raises(ValueError, match="row 29,001 has 'oops'"):
        selected(name)
    assert np.flatnonzero(~selected(name, missing=("oops",)).kept).tolist() == [29_000]
    with pytest.raises(ValueError, match="30002"):
        selected(save(Path(name).read_text() + "1,2,3\n"))


def test_names_are_not_patterns():
    save("a\n1\n2\n", "x1.csv")
    Path("k=v").mkdir()
    for name in "x[1].csv", "it's.csv", "k=v/~.CSV":
        assert_array_equal(selected(save(CLEAN, name)).X, VALUES)


def test_gzip():
    assert_array_equal(selected(save(gzip.compress(CLEAN.encode()), "in.csv.gz")).X, VALUES)


def test_a_blank_line_in_a_lone_column_is_a_missing_value():
    assert selected(save("\na\n1.5\n\n2.5\n7\n")).kept.tolist() == [True, False, True, True]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["$1.200", "$1.250.000", "$990"], [1200, 1_250_000, 990]),
        (["$3.459", "$3.5", "$4.019"], [3.459, 3.5, 4.019]),
        ([" $1,200.50 ", " $-   ", " $(35.00)"], [1200.5, 0, -35]),
        (["1.200,50 €", " -   € ", "-35,00 €"], [1200.5, 0, -35]),
    ],
)
def test_prices(cells, values):
    name = save_columns(price=[f'"{cell}"' for cell in cells], other=[1, 5, 2])
    assert selected(name).X[:, 0].tolist() == values


def test_quarters_as_names():
    selection = selected(save("store,1,2,3,4\na,1.5,2,9,4\nb,3.5,7,1,1\nc,4,1,2,8\n"))
    assert (selection.names, len(selection.X)) == (["1", "2", "3", "4"], 3)
    assert len(selected(save("1,2,3,4\n5,2,9,4\n3,7,1,1\n4,1,2,8\n")).X) == 4


def test_a_tsv_file_may_have_no_tabs():
    assert_array_equal(selected(save(GERMAN, "in.tsv")).X, VALUES)


def test_a_tsv_file_may_have_more_commas_than_tabs():
    name = save("tags\ta\nu,v,w,x\t1.5\nw,x,y,z\t4\nu,v,y,z\t2\n", "in.tsv")
    assert selected(name).X.tolist() == [[1.5], [4], [2]]
