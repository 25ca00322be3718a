"""Mixed tables, vectors, and models that label another file."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline

import fastcluster_nb as fc
from fastcluster_nb.cli import run
from fastcluster_nb.cli.cluster.space import make_space
from fastcluster_nb.cli.read import files, parquet, source, text
from fastcluster_nb.cli.request import Request

from . import test_cli_support as support
from .test_cli_support import GROUPS, VALUES, failure, report, save, save_columns, selected

folder = support.folder
pytestmark = pytest.mark.usefixtures("folder")

RANDOM = np.random.default_rng(0)
SEGMENTS = np.arange(300) % 3
TABLE = pd.DataFrame(
    {
        "name": [f"customer {at}" for at in range(300)],
        "age": np.where(
            np.arange(300) % 10 == 4,
            np.nan,
            (30 + 15 * SEGMENTS + RANDOM.normal(size=300)).round(1),
        ),
        "spend": np.exp(2 * SEGMENTS + RANDOM.normal(3, 0.8, 300)).round(2),
        "plan": np.where(
            np.arange(300) % 50 == 7, None, np.array(["free", "pro", "team"])[SEGMENTS]
        ),
        "member": SEGMENTS == 1,
        "branch": RANDOM.integers(1, 4, 300),
    }
)
MIXED = "--categories", "--impute", "--log"
EMBEDDINGS = (np.eye(3, 40)[GROUPS] + RANDOM.normal(0, 0.02, (60, 40))).astype("f4")


def labels(name="out.csv"):
    return (
        pd.read_csv(name, sep=None, engine="python").iloc[:, -1].fillna(-2).astype(int).to_numpy()
    )


@pytest.fixture
def table():
    TABLE.to_csv("table.csv", index=False)
    return "table.csv"


def space_of(name, **options):
    return make_space(selected(name, **options), Request(Path(name), **options), False, False)


def test_the_report_suggests_the_options(table, capsys):
    notes = report(capsys, "kmeans", table, "-k", 3)["notes"]
    assert [note.split()[0] for note in notes] == list(MIXED)
    assert "'plan', 'member'." in notes[0]
    found = report(
        capsys,
        "kmeans",
        table,
        "-k",
        3,
        *MIXED,
        "--exclude",
        "branch",
        "-o",
        "out.csv",
        "--plot",
        "out.png",
    )
    assert (found["notes"], found["rows"]["skipped"]) == ([], 0)
    assert adjusted_rand_score(labels(), SEGMENTS) == 1
    pro = found["clusters"][labels()[1]]
    assert pro["levels"] == {"plan": "pro", "member": "true"}
    assert pro["means"]["age"] == pytest.approx(TABLE.age[SEGMENTS == 1].mean())
    assert "on plan pro" in pro["distinctive"]


def test_the_points_are_the_encoders(table):
    space = space_of(table, categories=("auto", "branch"), log=("auto",), impute=True)
    encoder = fc.TableEncoder(log=["spend"], categorical=["member", "branch"], exclude=["name"])
    assert_allclose(space.points, encoder.fit_transform(TABLE))


def test_a_bare_option_may_come_before_the_file(table, capsys):
    found = report(capsys, "kmeans", "--categories", table, "--log", "age", "-k", 3)
    reasons = [column["reason"] for column in found["columns"][1:4]]
    assert reasons == ["numeric, logarithm, z-scored", "numeric, z-scored", "category, 3 levels"]


def test_gower(table, capsys):
    options = "--metric", "gower", "--method", "average", "--exclude", "branch", "-o", "out.csv"
    assert report(capsys, "tree", table, *MIXED, *options)["parameters"]["metric"] == "gower"
    assert adjusted_rand_score(labels(), SEGMENTS) == 1


def test_a_table_of_categories_alone(capsys):
    name = save_columns(
        region=np.array(["NA", "EU", "APAC"])[GROUPS],
        cover=np.array(["None", "full", "part"])[GROUPS],
    )
    assert "--categories" in failure(capsys, "kmeans", name)
    found = report(
        capsys, "kmeans", name, "--categories", "-k", 3, "-o", "out.csv", "--plot", "out.png"
    )
    assert found["clusters"][labels()[0]]["levels"] == {"region": "NA", "cover": "None"}


def test_spellings_of_a_level_are_one(capsys):
    name = save_columns(**{"Home City": ["Zürich", "ZÜRICH ", "Zu\u0308rich.", "a", "A", "a"] * 2})
    found = report(
        capsys, "kmeans", name, "--categories", "-k", 3, "--save", "m.model", "-o", "out.csv"
    )
    assert found["columns"][0]["reason"] == "category, 3 levels"
    fitted = pd.read_csv("out.csv")["cluster"][0]
    found = report(capsys, "predict", "m.model", save("home_city\nzürich\n"))
    assert (found["notes"], found["clusters"][0]["cluster"]) == ([], fitted)


def test_only_data_is_imputed():
    rows = "kind,a,b\n,m,kg\nu,1,2\nv,,\nu,-999,5\nv,4,inf\nu,2,3\nv,7,1\nTotal,14,11\nSource: a survey\n"
    selection = selected(save(rows), impute=True, categories=("kind",), missing=("-999",))
    assert np.flatnonzero(~selection.kept).tolist() == [0, 7, 8]
    assert_array_equal(selection.X[:4], [[1, 2], [np.nan, np.nan], [np.nan, 5], [4, np.nan]])


@pytest.mark.parametrize("names", [("lat", "lon"), ("x", "y")])
def test_coordinates_keep_one_scale_in_the_encoder(names):
    name = save_columns(**dict(zip(names, VALUES[:, ::2].T, strict=True)), income=VALUES[:, 1])
    assert_allclose(space_of(name, impute=True).points, space_of(name).points, atol=1e-9)


@pytest.mark.parametrize("metric", ["cosine", "correlation"])
def test_shapes_are_compared_as_given(metric):
    name = save_columns(start=[0] * 60, a=VALUES[:, 0], b=VALUES[:, 1])
    assert_array_equal(space_of(name, metric=metric).points, np.c_[np.zeros(60), VALUES[:, :2]])


def test_a_mixture_chooses_k_by_bic(capsys):
    long = RANDOM.normal(size=(400, 2)) * [10, 0.3] + np.c_[np.zeros(400), np.arange(400) % 2 * 4]
    np.save("in.npy", long)
    found = report(capsys, "mixture", "in.npy", "--max-k", 4, "-o", "out.csv", "--plot", "out.png")
    assert (found["parameters"]["k"], found["chosen"]) == (2, ["k"])
    assert adjusted_rand_score(labels(), np.arange(400) % 2) == 1


@pytest.mark.parametrize(
    ("options", "sizes"),
    [
        ("-k 4 --min-size 15", [15] * 4),
        ("--max-size 5", [5] * 12),
        ("--min-size 10 --max-size 25", [20] * 3),
        ("--min-size 30 --metric cosine", [30] * 2),
    ],
)
def test_sizes(options, sizes, capsys):
    found = report(capsys, "kmeans", "customers.csv", *options.split(), "--save", "m.model")
    assert [cluster["size"] for cluster in found["clusters"]] == sizes


def test_impossible_sizes(capsys):
    assert "from 6 to 60 clusters" in failure(
        capsys, "kmeans", "customers.csv", "-k", 3, "--max-size", 10
    )
    assert "no whole number" in failure(capsys, "kmeans", "customers.csv", "--min-size", 61)


def test_medoids_are_rows_of_the_file(table, capsys):
    options = (
        "--metric",
        "gower",
        "--exclude",
        "branch",
        "--max-k",
        4,
        "-o",
        "out.csv",
        "--plot",
        "out.png",
    )
    found = report(capsys, "medoids", table, "--categories", *options)
    assert found["parameters"]["k"] == 3
    for cluster in found["clusters"]:
        (row,) = cluster["typical_rows"]
        assert (labels()[row - 1], cluster["example"]) == (cluster["cluster"], TABLE.name[row - 1])


FITS = [
    "kmeans",
    "kmeans -k 3 --metric cosine",
    "mixture -k 3",
    "dbscan --eps 1",
    "graph -k 3",
    "hdbscan --min-cluster-size 30",
    "medoids -k 3",
]


@pytest.mark.parametrize("options", [(), MIXED], ids=["numbers", "mixed"])
@pytest.mark.parametrize("command", FITS)
def test_a_model_gives_the_same_numbers(command, options, table, capsys):
    report(capsys, *command.split(), table, *options, "--save", "m.model", "-o", "out.csv")
    fitted = labels()
    later = TABLE.iloc[::-1, ::-1].rename(columns=str.upper).assign(extra="x")
    later.to_csv("later.csv", sep=";", decimal=",", index=False, encoding="utf-8-sig")
    found = report(capsys, "predict", "m.model", "later.csv", "-o", "out.csv")
    assert_array_equal(labels()[::-1], fitted)
    assert found["rows"]["skipped"] == (fitted == -2).sum()
    assert_array_equal(fc.load("m.model").predict(TABLE)[fitted > -2], fitted[fitted > -2])


@pytest.mark.parametrize("ending", ["parquet", "xlsx"])
def test_a_model_takes_any_format(ending, table, capsys):
    report(
        capsys,
        "kmeans",
        table,
        *MIXED,
        "--categories",
        "branch",
        "--save",
        "m.model",
        "-o",
        "out.csv",
    )
    fitted = labels()
    later = TABLE.astype({"branch": float})
    later.to_parquet("later.parquet") if ending == "parquet" else later.to_excel("later.xlsx")
    assert not report(capsys, "predict", "m.model", f"later.{ending}", "-o", "out.csv")["notes"]
    assert_array_equal(labels(), fitted)


@pytest.mark.parametrize("command", ["kmeans -k 3", "dbscan --eps 300"])
def test_a_model_of_places(command, capsys):
    name = save_columns(lon=VALUES[:, 2], lat=VALUES[:, 0])
    report(capsys, *command.split(), name, "--save", "m.model", "-o", "out.csv")
    fitted = labels()
    report(
        capsys,
        "predict",
        "m.model",
        save_columns(lat=VALUES[:, 0], lon=VALUES[:, 2]),
        "-o",
        "out.csv",
    )
    assert_array_equal(labels(), fitted)
    assert "degrees" in failure(capsys, "predict", "m.model", save("lat,lon\n120,3\n"))


@pytest.mark.parametrize("name", ["many.csv", "many.parquet"])
@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
def test_predict_goes_part_by_part(name, output, table, capsys, monkeypatch):
    report(capsys, "kmeans", table, "-k", 3, "--categories", "--save", "m.model", "-o", "out.csv")
    expected = np.tile(labels(), 30)
    many = pd.concat([TABLE] * 30, ignore_index=True)
    many.loc[8000, "name"] = "a line\nbreak"
    many.to_csv(name, index=False) if name.endswith("csv") else many.to_parquet(name)
    for module, limit in (source, "PART_BYTES"), (text, "BATCH_CELLS"), (parquet, "BATCH_VALUES"):
        monkeypatch.setattr(module, limit, 1)
    monkeypatch.setattr(text, "PYTHON_CELLS", 10_000)
    sizes = []
    predict = fc.KMeans.predict
    monkeypatch.setattr(
        fc.KMeans, "predict", lambda self, X: sizes.append(len(X)) or predict(self, X)
    )
    found = report(capsys, "predict", "m.model", name, "-o", output)
    written = pd.read_csv(output) if output.endswith("csv") else pd.read_parquet(output)
    assert_array_equal(written["cluster"].fillna(-2), expected)
    assert written["name"].tolist() == many["name"].tolist()
    assert (max(sizes) < 4096, found["rows"]["total"]) == (True, 9000)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("Age,spent\n1,2\n", "needs: 'spend', 'plan'. The nearest names are 'spent'"),
        ("age,spend,plan\nold,$2,pro\n", "numbers in column 'age'"),
        ("age,spend,plan\n1,$2,pro\n2,$3,pro\nold,$4,pro\n", "row 3 has 'old'"),
        ("age,spend,plan\n1,€2,pro\n", "in '€', but the model's was in '$'"),
    ],
)
def test_what_predict_refuses(rows, message, capsys):
    TABLE.assign(spend="$" + TABLE.spend.astype(str)).to_csv("table.csv", index=False)
    options = "--columns", "age,spend,plan", "--categories", "--save", "m.model"
    report(capsys, "kmeans", "table.csv", "-k", 3, *options)
    assert message in failure(capsys, "predict", "m.model", save(rows), "-o", "out.csv")
    assert not os.path.exists("out.csv")


def test_predict_remembers_markers_and_names_new_levels(table, capsys):
    options = "--columns", "age,plan", "--categories", "--missing", "age=-1", "--save", "m.model"
    report(capsys, "kmeans", table, "-k", 3, *options)
    found = report(capsys, "predict", "m.model", save("age,plan\n-1,pro\n45,gold\n"))
    assert found["skipped"][0]["first_rows"] == [1]
    assert "'gold' in 'plan'" in found["notes"][0]
    assert run(["predict", "m.model", save("age,plan\n,pro\n")]) == 0
    assert "0 of 1 clustered" in capsys.readouterr().out


def test_models_from_python(capsys):
    frame = TABLE.assign(since=pd.to_datetime("2020-01-01") + pd.to_timedelta(SEGMENTS * 400, "D"))
    frame.to_csv("table.csv", index=False)
    numbers = frame[["branch", "spend"]]
    for model, X in [
        (make_pipeline(fc.TableEncoder(exclude=["name"]), fc.KMeans(3, random_state=0)), frame),
        (fc.KMeans(3, random_state=0), numbers),
    ]:
        fc.save(model.fit(X), "m.model")
        report(capsys, "predict", "m.model", "table.csv", "-o", "out.csv")
        assert_array_equal(labels(), model.predict(X))
    fc.save(model.fit(numbers.to_numpy()), "m.model")
    assert "2 columns only by their order" in failure(capsys, "predict", "m.model", "table.csv")
    fc.save(fc.Scaler().fit(VALUES), "m.model")
    assert "cannot label" in failure(capsys, "predict", "m.model", "table.csv")
    assert "not a model" in failure(capsys, "predict", "table.csv", "m.model")


def save_vectors(vectors, kind=None):
    table = {"text": [f"about topic {group}" for group in GROUPS], "stars": VALUES[:, 0]}
    pq.write_table(
        pa.table(table | {"vector": pa.array(vectors, kind)}), "in.parquet", row_group_size=25
    )
    return "in.parquet"


@pytest.mark.parametrize(
    "kind",
    [pa.list_(pa.float32()), pa.large_list(pa.float64()), pa.list_(pa.float16(), 40)],
    ids=str,
)
def test_a_column_of_vectors(kind, capsys):
    vectors = [None, *EMBEDDINGS[1:].astype(kind.value_type.to_pandas_dtype())]
    found = report(
        capsys, "graph", save_vectors(vectors, kind), "--save", "m.model", "-o", "out.csv"
    )
    fitted = pd.read_csv("out.csv")["cluster"].fillna(-2)
    assert adjusted_rand_score(fitted, [-2, *GROUPS[1:]]) == 1
    assert (found["parameters"]["metric"], found["parameters"]["scale"]) == ("cosine", "none")
    for cluster in found["clusters"]:
        row = cluster["typical_rows"][0] - 1
        assert (fitted[row], cluster["example"]) == (
            cluster["cluster"],
            f"about topic {GROUPS[row]}",
        )
    np.save("later.npy", EMBEDDINGS)
    for later in "in.parquet", "out.csv", "later.npy":
        report(capsys, "predict", "m.model", later, "-o", "again.parquet")
        assert_array_equal(pd.read_parquet("again.parquet").iloc[1:, -1], fitted[1:])


def test_vectors_are_used_where_they_are_meant(capsys):
    name = save_vectors(list(EMBEDDINGS))
    assert selected(name).names == ["stars"]
    assert_array_equal(selected(name, columns=("vector",)).X, EMBEDDINGS)
    assert_array_equal(selected(name, exclude=("stars",)).X, EMBEDDINGS)
    pq.write_table(pa.table({"id": range(60), "vector": list(EMBEDDINGS)}), "ids.parquet")
    assert_array_equal(selected("ids.parquet").X, EMBEDDINGS)
    assert "clustered alone" in failure(capsys, "kmeans", name, "--columns", "vector,stars")
    assert "row 60 has 2" in failure(
        capsys, "graph", save_vectors([*EMBEDDINGS[:-1].tolist(), [1, 2]])
    )
    pd.DataFrame({"vector": list(EMBEDDINGS), "text": "a"}).to_csv("in.csv", index=False)
    assert_allclose(selected("in.csv").X, EMBEDDINGS, atol=1e-7)


def test_an_array_of_embeddings(capsys, monkeypatch):
    monkeypatch.setattr(files, "PART_BYTES", 1000)
    np.save("in.npy", (100 * EMBEDDINGS).astype(np.int8))
    assert run(["graph", "in.npy", "-o", "out.csv", "--plot", "out.png", "--save", "m.model"]) == 0
    assert "typical rows" in capsys.readouterr().out
    fitted = labels()
    assert adjusted_rand_score(fitted, GROUPS) == 1
    report(capsys, "predict", "m.model", "in.npy", "-o", "out.csv")
    assert_array_equal(labels(), fitted)
    report(capsys, "predict", "m.model", save_vectors(list(EMBEDDINGS)), "-o", "out.csv")
    assert_array_equal(pd.read_csv("out.csv")["cluster"], fitted)


def test_codes_are_found_after_a_spreadsheet_dropped_their_zeros(capsys):
    codes = np.array(["01234", "02134", "90210"])[GROUPS]
    fit = ["kmeans", save_columns(area=codes, a=np.arange(60) % 7), "-k", 3, "--categories", "area"]
    report(capsys, *fit, "--save", "model", "-o", "fit.csv")
    later = save_columns(area=codes.astype(int), a=np.arange(60) % 7)
    assert not report(capsys, "predict", "model", later, "-o", "out.csv")["notes"]
    assert_array_equal(pd.read_csv("out.csv").cluster, pd.read_csv("fit.csv").cluster)
