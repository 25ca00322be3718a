"""Which columns and rows are clustered."""

import numpy as np
import pandas as pd
import pytest

from . import test_cli_support as support
from .test_cli_support import save_columns, selected

folder = support.folder
pytestmark = pytest.mark.usefixtures("folder")

RANDOM = np.random.default_rng(0)
COUNT = 100
MEASURED = RANDOM.normal(20, 5, COUNT).round(2)
DISTINCT = RANDOM.choice(90_000, COUNT, replace=False) + 100
REPEATED = RANDOM.integers(1, 30, COUNT)


def beside_a_measurement(name, values, **options):
    return selected(save_columns(**{name: values, "measured": MEASURED}), **options)


def planted(values, value, count=10):
    return np.concatenate([values[count:], [value] * count])


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        *((name, REPEATED, "identifier") for name in ["CustomerID", "user_id", "ID", "ZIP code"]),
        *((name, DISTINCT, "identifier") for name in ["", "Unnamed: 0", "No.", "customerid", "#"]),
        *((name, REPEATED + 10_000, "identifier") for name in ["zip5", "PLZ", "Postal"]),
        ("Telephone", DISTINCT, "identifier"),
        ("", np.arange(COUNT) % 50, "row names"),
        ("anything", np.arange(COUNT) + 101, "counts the rows"),
        ("anything", RANDOM.permutation(COUNT), "counts the rows"),
        ("anything", [f"{value:07}" for value in DISTINCT], "leading zeros"),
        ("cluster", REPEATED, "earlier clustering"),
        ("anything", [7] * COUNT, "constant"),
        ("anything", [""] * COUNT, "empty"),
        ("anything", planted(MEASURED, "NA", 70), "missing in 70%"),
        ("anything", ["True", "False"] * 50, "true or false"),
        ("anything", [f"{day}.03.2024" for day in REPEATED], "dates"),
        ("anything", [f"{day}-Jan" for day in REPEATED], "dates"),
        ("anything", ["30 Mar", "2 Apr"] * 50, "dates"),
        ("anything", ["9 AM", "1 PM"] * 50, "dates"),
        ("anything", ["2-door", "4-door"] * 50, "text"),
        ("anything", REPEATED + 20240100, "dates"),
        ("created_at", DISTINCT + 1_700_000_000, "dates"),
        ("Order Date", REPEATED + 45_000, "dates"),
        ("year", REPEATED + 1990, "dates"),
        ("anything", ["5 kg", "300 g", "2 lb", "1 oz"] * 25, "differing units"),
    ],
)
def test_left_out(name, values, reason):
    selection = beside_a_measurement(name, values)
    assert reason in selection.columns[0].left_out
    assert len(selection.X) == COUNT


@pytest.mark.parametrize(
    ("name", "values"),
    [
        *(
            (name, DISTINCT)
            for name in ["paid", "lines_of_code", "number of visits", "price index"]
        ),
        *((name, REPEATED) for name in ["NO", "key", "humid", "time", "day"]),
        ("ID", MEASURED),  # an inner diameter
        ("income", np.sort(DISTINCT)),
        ("year built", REPEATED + 1990),
        ("month", [f"{value % 12 + 1:02}" for value in REPEATED]),
        ("flag", REPEATED % 2),
        ("zero-inflated", planted(DISTINCT + 10**6, 0, 60)),
        ("capped", np.minimum(DISTINCT // 50, 999)),
        ("floored", np.maximum(-DISTINCT // 200, -200)),
        ("vote", REPEATED % 4 - 1),
        ("fee", REPEATED % 2 * 999),
        ("price", [199, 299, 399, 999] * 25),
    ],
)
def test_used(name, values):
    assert beside_a_measurement(name, values).X[:, 0].tolist() == list(map(float, values))


@pytest.mark.parametrize(
    ("value", "count"), [(-200, 10), (-999, 1), (9999, 3), (-1, 5), (999.9, 2)]
)
def test_sentinels(value, count):
    values = planted(MEASURED, value, count)
    with pytest.raises(ValueError, match=f"'level'.*--missing={value} .*--keep={value} "):
        beside_a_measurement("level", values)
    assert len(beside_a_measurement("level", values, missing=(str(value),)).X) == COUNT - count
    assert len(beside_a_measurement("level", values, keep=(value,)).X) == COUNT


def test_a_sentinel_may_be_ordinary_in_another_column():
    name = save_columns(age=planted(REPEATED, 999), income=[999, *DISTINCT[1:]])
    with pytest.raises(ValueError, match="--missing=age=999"):
        selected(name)
    assert selected(name, missing=("age=999",)).X[0, 1] == 999


def test_gaps_that_add_up_do_not_cost_most_rows():
    gappy = {f"c{at}": np.roll(planted(MEASURED, "", 30), 30 * at) for at in range(3)}
    selection = selected(save_columns(full=MEASURED, **gappy))
    assert selection.names == ["full", "c0"]
    assert len(selection.X) == 70


@pytest.mark.parametrize("label", ["Total", "Subtotal", "{} Total"])
def test_subtotals(label):
    rows = []
    for group, values in enumerate(MEASURED.reshape(10, 10)):
        rows += [(f"g{group}", value) for value in values]
        rows.append((label.format(f"g{group}"), values.sum().round(2)))
    groups, values = zip(*rows, ("Total", MEASURED.sum()), strict=True)
    assert selected(save_columns(group=groups, sales=values)).X[:, 0].tolist() == MEASURED.tolist()


def test_a_brand_called_total_is_none():
    assert len(beside_a_measurement("brand", ["Total", "Shell"] * 50).X) == COUNT


def test_a_category_called_average_is_no_total():
    assert len(beside_a_measurement("grade", ["good", "average"] * 50).X) == COUNT


def test_choosing_columns():
    assert selected("customers.csv", columns=("customerid, Age",)).names == ["CustomerID", "age"]
    assert selected("customers.csv", exclude=("age", "score")).names == ["income"]
    with pytest.raises(ValueError, match="no column 'incme'.*are 'income'"):
        selected("customers.csv", columns=("incme",))
    with pytest.raises(ValueError, match="'city' is not numeric"):
        selected("customers.csv", columns=("city,age",))


def test_a_frames_index_and_periods_are_no_measurements():
    months = pd.PeriodIndex(["2020-01", "2021-05"] * 50, freq="M")
    frame = pd.DataFrame({"shop": DISTINCT, "month": months, "measured": MEASURED})
    frame.set_index("shop").to_parquet("in.parquet")
    selection = selected("in.parquet")
    assert selection.names == ["measured"]
    assert selection.columns[0].left_out == "dates or times"
    assert selected("in.parquet", columns=("shop",)).X[:, 0].tolist() == DISTINCT.tolist()


def test_a_lone_column_of_numbers_needs_no_delimiter():
    np.save("in.npy", np.arange(COUNT))
    with pytest.raises(ValueError, match="counts the rows.*See --columns"):
        selected("in.npy")
