"""`TableEncoder`."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import skew
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline

import fastcluster_nb as fc
from fastcluster_nb.inputs import frames
from fastcluster_nb.tables import encoder as module

SIZES = ["S", "M", "L", "XL"]
LIBRARIES = {
    "pandas": lambda table: table,
    "objects": lambda table: table.astype(dict.fromkeys(["visits", "plan", "paid"], object)),
    "nullable": lambda table: table.convert_dtypes(),
    "arrow-backed": lambda table: table.convert_dtypes(dtype_backend="pyarrow"),
    "polars": lambda table: pl.from_pandas(table).cast({"size": pl.Enum(SIZES)}),
    "pyarrow": lambda table: pa.Table.from_batches(pa.table(table).to_batches(70)),
}


def customers(count=300, gaps=0.0, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": rng.normal(40, 10, count),
            "spend": rng.lognormal(3, 1.5, count),
            "visits": rng.poisson(3, count),
            "plan": rng.choice(["free", "pro", "team"], count, p=[0.6, 0.3, 0.1]),
            "town": pd.Categorical(rng.choice([f"t{at}" for at in range(30)], count)),
            "size": pd.Categorical(rng.choice(SIZES, count), SIZES, ordered=True),
            "paid": pd.array(rng.random(count) < 0.3, "boolean"),
            "since": np.datetime64("2020-01-01", "s") + rng.integers(0, 10**8, count),
        }
    )
    return table.mask(rng.random(table.shape) < gaps) if gaps else table


def naive_gower(left, right, weights):
    total = 0
    for name, weight in weights.items():
        a, b = left[name], right[name]
        if name in ("plan", "town", "paid"):
            gaps = a.to_numpy(object)[:, None] != b.to_numpy(object)
        else:
            a, b = (np.asarray(x.cat.codes if name == "size" else x).astype(float) for x in (a, b))
            gaps = np.abs(a[:, None] - b) / np.ptp(a)
        total = total + weight * gaps
    return total / sum(weights.values())


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("scale", ["zscore", "gower", "minmax", "none"])
def test_every_library_and_any_threads_give_the_same_rows(library, scale, monkeypatch):
    table = customers(gaps=0.1)
    fitted = fc.TableEncoder(scale, log="auto", n_jobs=1).fit(table)
    expected = fitted.transform(table)
    assert np.isfinite(expected).all()
    monkeypatch.setattr(module, "BLOCK_ROWS", 64)
    monkeypatch.setattr(module, "CELL_NS", 10_000)
    monkeypatch.setattr(frames, "CELL_NS", 10_000)
    other = LIBRARIES[library](table)
    encoder = fc.TableEncoder(scale, log="auto", n_jobs=3)
    np.testing.assert_array_equal(encoder.fit_transform(other), expected)
    np.testing.assert_array_equal(fitted.transform(other), expected)
    assert encoder.kinds_ == fitted.kinds_
    assert type(encoder.inverse_transform(expected)) is type(other)
    pd.testing.assert_frame_equal(table, customers(gaps=0.1))


def test_each_column_counts_as_its_weight_says():
    table = customers()
    encoder = fc.TableEncoder(weights={"town": 3, "age": 0.5, "visits": 0}, exclude=["since"])
    X = encoder.fit_transform(table)
    variances = {name: X[:, at].var(axis=0).sum() for name, at in encoder.output_indices_.items()}
    assert variances == pytest.approx(
        {"age": 0.5, "spend": 1, "plan": 1, "town": 3, "size": 1, "paid": 1}
    )
    assert len(encoder.get_feature_names_out()) == X.shape[1] == 4 + 3 + 30


def test_manhattan_distance_is_gowers_for_unseen_levels_too():
    table, later = customers(), customers(40, seed=1)
    later.loc[:5, "plan"] = "gold"
    weights = dict.fromkeys(table, 1) | {"plan": 2.5, "age": 0.2}
    encoder = fc.TableEncoder("gower", weights=weights).fit(table)
    for other in table, later:
        found = cdist(encoder.transform(table), encoder.transform(other), "cityblock")
        np.testing.assert_allclose(found, naive_gower(table, other, weights), atol=1e-12)


@pytest.mark.parametrize("scale", ["zscore", "gower", "minmax", "none"])
def test_rows_come_back(scale):
    table = customers()
    encoder = fc.TableEncoder(scale, log=["spend", "visits"], weights={"age": 3})
    back = encoder.inverse_transform(encoder.fit_transform(table))
    assert (back.pop("since") - table.pop("since")).abs().max() < pd.Timedelta("1ms")
    pd.testing.assert_frame_equal(back, table.astype(back.dtypes), atol=1e-9)


def test_a_centre_shows_the_most_common_level():
    table = customers()
    encoder = fc.TableEncoder()
    centre = encoder.inverse_transform(encoder.fit_transform(table).mean(axis=0, keepdims=True))
    assert centre.loc[0, ["plan", "paid"]].tolist() == ["free", False]
    assert centre.loc[0, "age"] == pytest.approx(table["age"].mean())


def test_gaps_become_the_median_or_the_average_level():
    table = pd.DataFrame({"x": [1, 2, 9, None, None], "c": ["a", "a", "b", "", None]})
    X = fc.TableEncoder("none").fit_transform(table)
    np.testing.assert_allclose(X[3:], [[2, *X[:3, 1:].mean(axis=0)]] * 2)
    for empty in table.iloc[4:].astype(object), pl.DataFrame({"x": [None], "c": [None]}):
        np.testing.assert_array_equal(fc.TableEncoder("none").fit(table).transform(empty), X[4:])
    with pytest.warns(UserWarning, match="only gaps.*'none'"):
        np.testing.assert_array_equal(
            fc.TableEncoder("none").fit_transform(table.assign(none=None)), X
        )


def test_rare_levels_take_no_cluster():
    rng = np.random.default_rng(0)
    truth = np.arange(3000) % 3
    table = pd.DataFrame(rng.normal(size=(3000, 2)) / 5 + 3 * np.eye(3)[truth, :2]).assign(
        flag=np.arange(3000) < 3, kind=np.where(np.arange(3000) % 997, "usual", "odd")
    )
    model = make_pipeline(fc.TableEncoder(), fc.KMeans(3, n_init=5, random_state=0)).fit(table)
    assert np.ptp(model[0].transform(table), axis=0).max() < 5
    assert adjusted_rand_score(truth, model.predict(table)) == 1
    assert adjusted_rand_score(truth, model.predict(table.assign(kind="new"))) == 1


def test_levels_without_a_feature_are_equally_far_from_the_others():
    encoder = fc.TableEncoder(max_categories=2).fit(pd.DataFrame({"c": list("bbbaacd")}))
    assert encoder.categories_ == {"c": ["a", "b"]}
    X = encoder.transform(pd.DataFrame({"c": list("abcz")}))
    assert np.ptp(cdist(X[:2], X[2:])) == 0
    assert encoder.inverse_transform(X)["c"].isna().tolist() == [False, False, True, True]


def test_logarithms_mend_long_tails_in_any_currency():
    table = customers(2000).assign(rare=np.arange(2000) % 100 == 0).astype({"rare": int})
    table.loc[:3, "spend"] = [0, 0, -5, -50]
    encoder = fc.TableEncoder(log="auto")
    X = encoder.fit_transform(table)
    assert encoder.logged_ == ["spend"]
    assert abs(skew(X[:, 1])) < 0.5
    np.testing.assert_allclose(encoder.inverse_transform(X)["spend"], table["spend"], atol=1e-9)
    in_millions = table.assign(spend=table["spend"] / 1e6)
    np.testing.assert_allclose(encoder.fit_transform(in_millions), X, atol=1e-9)


def test_columns_are_found_by_name_and_levels_in_any_spelling():
    table = pd.DataFrame({"zip": [10, 20, 10], "on": [True, False, True], "grade": list("aba")})
    encoder = fc.TableEncoder(categorical=["zip"], ordered={"grade": ["b", "a"]}).fit(table)
    assert encoder.kinds_ == {"zip": "category", "on": "boolean", "grade": "ordered"}
    for zips, flags in (
        ([10.0, 20.0, 10.0], [1, 0, 1]),
        (["10", "20", "10"], ["true", "False", "1"]),
    ):
        later = pl.DataFrame({"grade": list("aba"), "new": [[1]] * 3, "on": flags, "zip": zips})
        np.testing.assert_array_equal(encoder.transform(later), encoder.transform(table))
    with pytest.raises(ValueError, match="lacks.*'zip', 'grade'"):
        encoder.transform(table[["on"]])
    with pytest.raises(ValueError, match="'on' should hold booleans.*'maybe'"):
        encoder.transform(table.assign(on="maybe"))


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_rarer_types_are_quantities(make):
    steps = [0, 1, None, 4]
    paris = dt.timezone(dt.timedelta(hours=1))
    kinds = {
        "day": lambda step: dt.date(2024, 1, 1 + step),
        "moment": lambda step: dt.datetime(2024, 1, 1, step, tzinfo=paris),
        "wait": lambda step: dt.timedelta(step),
        "price": lambda step: Decimal(step) / 4,
        "huge": lambda step: 2**60 * step + 1,
        "tiny": lambda step: 1e-200 * step,
    }
    cells = {name: [None if at is None else f(at) for at in steps] for name, f in kinds.items()}
    X = fc.TableEncoder("minmax").fit_transform(make(cells))
    np.testing.assert_allclose(X.T, [[0, 0.25, 0.25, 1]] * len(kinds))


def test_odd_but_valid_tables():
    parts = [pa.array(part).dictionary_encode("encode") for part in (["a", None], ["b", "a"])]
    days = pd.array([dt.date(2024, 1, 1), None, dt.date(2024, 1, 3)], pd.ArrowDtype(pa.date32()))
    for table, expected in [
        (pa.table({"c": pa.chunked_array(parts)}), [[1, 0], [2 / 3, 1 / 3], [0, 1], [1, 0]]),
        (pl.DataFrame({"^a.*$": [0, 1], "*": ["b", "b"]}), [[0, 0.5**0.5], [1, 0.5**0.5]]),
        (pd.DataFrame({"day": days, 7: pd.cut([1, 2, 3], 3)}), [[0, 0], [0.5, 0.5], [1, 1]]),
    ]:
        X = fc.TableEncoder("minmax").fit_transform(table)
        np.testing.assert_allclose(X / X.max(), expected)
    with pytest.raises(ValueError, match="two columns named '1'"):
        fc.TableEncoder().fit(pd.DataFrame({1: [0], "1": [0]}))
    with pytest.raises(TypeError, match="lazy"):
        fc.TableEncoder().fit(pl.LazyFrame({"a": [0]}))


def test_a_constant_stays_out_of_later_distances():
    encoder = fc.TableEncoder(dtype="float32").fit([[0.1, 1], [0.1, 3], [0.1, np.nan]])
    X = encoder.transform([[1e9, 3]])
    assert (X.tolist(), X.dtype) == ([[0, 1]], np.float32)
    assert encoder.inverse_transform(X).tolist() == [[0.1, 3]]


@pytest.mark.parametrize(
    ("extra", "settings", "words"),
    [
        (
            {"email": [f"u{at}@x.org" for at in range(300)]},
            {},
            "'email'.*free text or an identifier",
        ),
        ({"CustomerID": np.arange(300)}, {}, "'CustomerID'.*identifier"),
        ({"ratio": [1, np.inf, 2] * 100}, {}, "'ratio' has infinity in row 1"),
        ({"ratio": [1, 1e300, 2] * 100}, {}, "column 'ratio' has magnitude"),
        ({"tags": [["a"]] * 300}, {}, "'tags'"),
        ({}, {"log": ["plan"]}, "'plan', which does not hold numbers"),
        ({}, {"exclude": ["aeg"]}, "'aeg', which is not a column"),
        ({}, {"weights": {"age": -1}}, "weight of 'age'"),
        ({}, {"ordered": {"plan": ["free", "pro"]}}, "'plan' holds 'team'"),
        ({}, {"ordered": {"plan": ["free", "free"]}}, "without repeats"),
        ({}, {"exclude": list(customers(1))}, "No column is left"),
    ],
)
def test_errors_name_the_column(extra, settings, words):
    with pytest.raises((TypeError, ValueError), match=words):
        fc.TableEncoder(**settings).fit(customers().assign(**extra))


def test_text_where_numbers_were_fitted_is_refused():
    with pytest.raises(ValueError, match="'age' should hold numbers.*'old'"):
        fc.TableEncoder().fit(customers()).transform(customers().assign(age="old"))


def test_rows_that_cannot_fit_are_refused(monkeypatch):
    monkeypatch.setattr(module, "fits", lambda size: False)
    with pytest.raises(MemoryError, match="'town' has the most features, 30"):
        fc.TableEncoder().fit_transform(customers())


def test_a_later_table_may_have_lost_its_types():
    days = pd.to_datetime(["2024-01-31", "2024-02-01 12:30", None, "1969-07-20"], format="ISO8601")
    table = pd.DataFrame(
        {"zip": ["01234", "00", "90210", "01234"], "age": [1.5, None, 3, 4], "day": days}
    )
    encoder = fc.TableEncoder().fit(table)
    expected = encoder.transform(table)
    as_text = table.astype(str).where(table.notna())
    for later in as_text, as_text.assign(zip=[1234, 0, 90210, 1234]), table.astype("category"):
        np.testing.assert_allclose(encoder.transform(later), expected)
    with pytest.raises(ValueError, match="'age' should hold numbers.*'1_2'"):
        encoder.transform(as_text.assign(age=["1", "1_2", "3", "4"]))


def test_codes_that_differ_only_in_zeros_stay_apart():
    encoder = fc.TableEncoder().fit(pd.DataFrame({"code": ["01", "1", "a"]}))
    found = encoder.transform(pd.DataFrame({"code": ["01", "1", "001", "0a"]})) > 0
    assert found.tolist() == [[1, 0, 0], [0, 1, 0], [0, 0, 0], [0, 0, 0]]


@pytest.mark.filterwarnings("error")
def test_numbers_and_dates_as_text_are_pointed_out():
    digits = [str(number) for number in range(10, 29)]
    doubted = {
        "numbers as text, and ' '": [*digits, " "],
        "numbers as text, and is": [f"{each}.5" for each in digits],
        "dates as text, such as '2024-01-10'": [f"2024-01-{each}" for each in digits],
        "dates as text, such as '10/Jan/24 9:00'": [f"{each}/Jan/24 9:00" for each in digits],
    }
    for message, cells in doubted.items():
        with pytest.warns(UserWarning, match=f"'a' holds {message}"):
            fc.TableEncoder().fit(pd.DataFrame({"a": cells * 3}))
        fc.TableEncoder(categorical=["a"]).fit(pd.DataFrame({"a": cells * 3}))
    fc.TableEncoder().fit(pd.DataFrame({"zip": digits * 3}))
