"""The command from end to end."""

import io
import os
import re
import shlex
import signal
import subprocess
import sys
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from matplotlib.figure import Figure
from sklearn.cluster import DBSCAN
from sklearn.metrics import adjusted_rand_score

from fastcluster_nb import cli
from fastcluster_nb.cli import pipeline, run

from . import test_cli_support as support
from .test_cli_support import (
    CLEAN,
    GROUPS,
    HEADER,
    ROWS,
    VALUES,
    as_text,
    failure,
    read_back,
    report,
    save,
    save_columns,
)

folder = support.folder
pytestmark = pytest.mark.usefixtures("folder")

ROOT = Path(__file__).parent.parent
MANUAL = (ROOT / "docs/cli.md").read_text("utf-8")
README = (ROOT / "README.md").read_text("utf-8")
EXAMPLES = [
    lines
    for block in re.findall(r"```sh\n(.*?)```", MANUAL + README, re.DOTALL)
    if (lines := re.findall("^fastcluster-nb.*", block, re.MULTILINE))
]
COMMAND = [sys.executable, "-m", "fastcluster_nb"]
ENVIRONMENT = {**os.environ, "PYTHONPATH": str(ROOT)}


def written_labels(name="out.csv"):
    return [int(row[-1]) for row in read_back(name)[1:]]


@pytest.mark.parametrize("example", EXAMPLES)
def test_manual(example):
    for line in example:
        assert run(shlex.split(line, comments=True)[1:]) == 0


def test_the_worked_example(capsys):
    page = (ROOT / "docs/recipe.md").read_text("utf-8")
    blocks = re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL)
    exec(blocks[0][1], {})
    for (_, command), (_, shown) in zip(blocks[1::2], blocks[2::2], strict=True):
        assert run(shlex.split(command)[1:]) == 0
        printed = capsys.readouterr().out.splitlines()
        assert set(shown.splitlines()) - {"..."} <= set(printed)


def test_the_manual_shows_the_real_report(capsys):
    run(["kmeans", "customers.csv", "-o", "labelled.csv"])
    assert capsys.readouterr().out.partition("Wrote")[0].strip() in MANUAL


@pytest.mark.parametrize(
    "command",
    [
        "kmeans",
        "kmeans -k 3 --scale minmax --seed 5 --threads 1",
        "kmeans --metric cosine --scale zscore",
        "dbscan --eps 0.8",
        "hdbscan --min-cluster-size 10 --metric manhattan",
        "tree",
        "tree --method average --height 1.5",
    ],
)
def test_finds_the_groups(command, capsys):
    found = report(capsys, *command.split(), "customers.csv", "-o", "out.csv", "--plot", "out.svg")
    labels = np.array(written_labels())
    assert adjusted_rand_score(labels, GROUPS) == 1
    assert [row[:-1] for row in read_back("out.csv")] == [HEADER, *ROWS]
    for cluster in found["clusters"]:
        means = VALUES[labels == cluster["cluster"]].mean(axis=0)
        assert cluster["means"] == pytest.approx(dict(zip(HEADER[2:], means, strict=True)))
    assert "3 clusters" in Path("out.svg").read_text("utf-8")


def test_the_chosen_eps_applies_to_z_scores(capsys):
    found = report(capsys, "dbscan", "customers.csv", "-o", "out.csv")
    scores = (VALUES - VALUES.mean(axis=0)) / VALUES.std(axis=0)
    assert found["chosen"] == ["eps"]
    assert written_labels() == DBSCAN(found["parameters"]["eps"]).fit_predict(scores).tolist()


def test_all_noise(capsys):
    found = report(capsys, "dbscan", "customers.csv", "--eps", "1e-9", "--plot", "out.png")
    assert (found["n_clusters"], found["silhouette"]) == (0, None)


@pytest.mark.parametrize("command", ["dbscan --eps 30", "hdbscan", "kmeans -k 2", "tree -k 2"])
def test_places_across_the_date_line(command, capsys):
    offsets = np.random.default_rng(0).uniform(-0.1, 0.1, (2, 40))
    longitudes = (np.repeat([180, 170], 20) + offsets[0] + 180) % 360 - 180
    name = save_columns(lng=longitudes, Latitude=offsets[1] - 17)
    found = report(capsys, *command.split(), name, "-o", "out.csv", "--plot", "out.png")
    assert adjusted_rand_score(written_labels(), np.arange(40) // 20) == 1
    means = sorted(abs(cluster["means"]["lng"]) for cluster in found["clusters"])
    assert means == pytest.approx([170, 180], abs=0.1)
    assert found["parameters"]["scale"] == "none"


def test_places_beside_other_columns(capsys):
    name = save_columns(lat=VALUES[:, 0], lon=VALUES[:, 2], income=VALUES[:, 1])
    found = report(capsys, "dbscan", name)
    assert found["parameters"]["metric"] == "haversine_km"
    assert [column["used"] for column in found["columns"]] == [True, True, False]
    found = report(capsys, "kmeans", name, "--plot", "out.png")
    assert ["z-scored" in column["reason"] for column in found["columns"]] == [False, False, True]


def test_planar_coordinates_keep_their_units(capsys):
    name = save_columns(x=VALUES[:, 0], y=VALUES[:, 2])
    report(capsys, "dbscan", name, "--eps", 2.05, "-o", "out.csv")
    assert written_labels() == DBSCAN(2.05).fit_predict(VALUES[:, ::2]).tolist()


def test_text_stays_text(capsys):
    header = ["", "a", "a", "A", "cluster", "$x^$ '; drop table t; -- \x1b[2J", 'say "hi", #1']
    cells = ["0001", "NA", " padded ", "=1+1", "", '"', "two\r\nlines", "null", "1e3"]
    rows = [
        [cells[at % 9], *row[2:], "old", "NA" if at == 7 else f"{at % 7}.50", cells[at % 8]]
        for at, row in enumerate(ROWS)
    ]
    name = save(as_text(['"' + c.replace('"', '""') + '"' for c in row] for row in [header, *rows]))
    assert run(["kmeans", name, "-k", "3", "-o", "out.csv", "--plot", "out.png"]) == 0
    assert "\x1b" not in capsys.readouterr().out
    written = read_back("out.csv")
    assert [row[:-1] for row in written] == [header, *rows]
    assert written[0][-1] == "cluster_2"
    assert [at for at, row in enumerate(written[1:]) if not row[-1]] == [7]
    report(capsys, "kmeans", name, "-k", "3", "-o", "out.parquet")
    table = pq.read_table("out.parquet")
    assert [list(row.values())[:-1] for row in table.to_pylist()] == rows
    assert table["cluster_2"].null_count == 1


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_the_output_keeps_the_dialect(encoding, capsys):
    text = as_text([HEADER, *ROWS], ";").replace(".", ",") + ";;;;\n"
    report(capsys, "kmeans", save(text.encode(encoding)), "-k", 1, "-o", "out.csv")
    expected = text.replace("\n", ";0\n").replace("score;0", "score;cluster").replace(";;0", ";;")
    assert Path("out.csv").read_bytes() == expected.encode(encoding)


def test_many_rows_keep_their_order(capsys):
    rows = np.arange(300_000)
    groups = np.random.default_rng(0).integers(2, size=len(rows))
    values = np.where(rows % 1000 == 5, np.nan, 100 * groups + rows % 7)
    report(capsys, "kmeans", save_columns(id=rows, value=values), "-k", 2, "-o", "out.tsv")
    ids, _, labels = np.array(read_back("out.tsv", delimiter="\t")[1:]).T
    assert (ids.astype(int) == rows).all()
    assert adjusted_rand_score(labels, np.where(np.isnan(values), -1, groups)) == 1


def test_parquet_keeps_its_types(capsys):
    table = pa.table(
        {
            "when": pa.array([datetime(2024, 1, 1, tzinfo=UTC)] * 60, pa.timestamp("ns", "+01:00")),
            "kind": pa.array(["a", "b"] * 30).dictionary_encode(),
            "member": [True, False] * 30,
            "tags": [[1]] * 60,
            "age": pa.array([None, *VALUES[1:, 0].astype(int)], pa.int8()),
            "income": [Decimal(row[3]) for row in ROWS],
            "score": pa.array([row[4] for row in ROWS], pa.large_string()),
        }
    )
    pq.write_table(table, "in.parquet")
    found = report(capsys, "kmeans", "in.parquet", "-o", "out.parquet")
    assert [column["name"] for column in found["columns"] if column["used"]] == HEADER[2:]
    written = pq.read_table("out.parquet")
    assert written.drop_columns("cluster").equals(pq.read_table("in.parquet"))
    assert adjusted_rand_score(written["cluster"].fill_null(-1).to_numpy()[1:], GROUPS[1:]) == 1
    report(capsys, "kmeans", "in.parquet", "-o", "out.csv")
    assert read_back("out.csv")[1][-4:] == ["", *ROWS[0][3:], ""]


@pytest.mark.parametrize("dtype", ["<f8", ">f8", "f4", "i4"])
@pytest.mark.parametrize("order", "CF")
def test_arrays(dtype, order, capsys):
    array = np.array(VALUES, dtype, order=order)
    np.save("in.npy", array)
    report(capsys, "kmeans", "in.npy", "-k", 3, "-o", "out.csv")
    written = np.loadtxt("out.csv", delimiter=",", skiprows=1)
    assert (written[:, :-1].astype(dtype) == array).all()
    assert adjusted_rand_score(written[:, -1], GROUPS) == 1


def test_a_clean_array_is_never_copied():
    np.save("in.npy", VALUES)
    assert support.selected("in.npy").X.filename.name == "in.npy"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("kmeans absent.csv", "absent.csv: No such file"),
        ("kmeans customers.csv -k 0", "positive whole number"),
        ("kmeans customers.csv -k 61", "at least 61 rows"),
        ("kmeans customers.csv --colums age", "--columns"),
        ("kmeans customers.csv -o customers.csv", "is the input"),
        ("kmeans customers.csv -o hard.csv", "is the input"),
        ("kmeans customers.csv -o soft.csv", "is the input"),
        ("kmeans customers.csv -o out.ods", ".parquet"),
        ("kmeans customers.csv -o out.csv --plot absent/out.png", "absent/out.png: No such"),
        ("kmeans objects.npy", "not a .npy array"),
        ("kmeans broken.parquet", "Parquet"),
        ("kmeans broken.xlsx", "broken.xlsx is damaged"),
        ("dbscan customers.csv --eps nan", "positive number"),
        ("dbscan customers.csv --metric haversine_km", "latitude and longitude"),
        ("tree customers.csv -k 2 --height 1", "not both"),
        ("tree customers.csv --metric cosine", "--method average"),
    ],
)
def test_errors(command, message, capsys):
    os.link("customers.csv", "hard.csv")
    os.symlink("customers.csv", "soft.csv")
    np.save("objects.npy", np.array([None]))
    save(CLEAN, "broken.parquet")
    save(CLEAN, "broken.xlsx")
    before = sorted(os.listdir())
    assert message in failure(capsys, *command.split())
    assert sorted(os.listdir()) == before
    assert Path("customers.csv").read_text("utf-8") == CLEAN


@pytest.mark.parametrize("error", [KeyboardInterrupt(), MemoryError(), OSError("disk\nfull")])
def test_a_failed_run_keeps_the_old_output(error, capsys, monkeypatch):
    def write_half(path, *_):
        path.write_text("half")
        raise error

    monkeypatch.setattr(pipeline, "write_labelled", write_half)
    failure(capsys, "kmeans", "customers.csv", "-k", 2, "-o", save("old", "out.csv"))
    assert sorted(os.listdir()) == ["customers.csv", "out.csv"]
    assert Path("out.csv").read_text() == "old"


def test_a_failed_picture_keeps_the_table_and_the_report(capsys, monkeypatch):
    monkeypatch.setattr(Figure, "savefig", lambda *_, **__: 1 / 0)
    assert run(["kmeans", "customers.csv", "-k", "3", "-o", "out.csv", "--plot", "out.png"]) == 1
    out, err = capsys.readouterr()
    assert ("Wrote out.csv" in out, "out.png" in out, "Could not draw out.png" in err) == (
        True,
        False,
        True,
    )
    assert sorted(os.listdir()) == ["customers.csv", "out.csv"]


def test_dollars_in_the_file_name(capsys):
    report(capsys, "kmeans", save(CLEAN, "from_$10_$20.csv"), "-k", 3, "--plot", "out.svg")
    assert "from_$10_$20.csv" in Path("out.svg").read_text("utf-8")


def test_without_the_extra(capsys, monkeypatch):
    monkeypatch.setattr(cli, "find_spec", lambda name: None)
    assert "fastcluster-nb[cli]" in failure(capsys, "--help")


@pytest.mark.parametrize(
    "command", ["kmeans", "mixture", "medoids", "dbscan", "hdbscan", "tree", "graph"]
)
def test_progress_on_a_terminal(command, monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    assert run([command, "customers.csv", "-o", "out.csv"]) == 0
    steps = re.split(r"(?:Clustering|Describing) \(step", terminal.getvalue())
    assert "Reading: " in steps[0]
    assert "%|" in "".join(steps[1:-1]), "the method shows no bar of its own"
    assert "Writing: " in steps[-1]


@pytest.mark.skipif(os.name != "posix", reason="pipes and signals")
class TestProcess:
    def start(self, *arguments):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        return subprocess.Popen([*COMMAND, *arguments], env=ENVIRONMENT, **pipes)

    def test_from_a_pipe_to_a_closed_one(self):
        with self.start("kmeans", "/dev/stdin", "-k", "3", "-o", "out.csv") as process:
            process.stdout.close()
            process.stdin.write(CLEAN.encode())
            process.stdin.close()
            assert (process.stderr.read(), process.wait()) == (b"", 0)
        assert adjusted_rand_score(written_labels(), GROUPS) == 1

    @pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
    def test_signals_leave_nothing(self, number):
        os.mkfifo("slow.csv")
        with self.start("kmeans", "slow.csv", "-o", "out.csv") as process, open("slow.csv", "w"):
            process.send_signal(number)
            assert process.wait() == 128 + number
            assert b"Traceback" not in process.stderr.read()
        assert sorted(os.listdir()) == ["customers.csv", "slow.csv"]


@pytest.mark.parametrize("names", [[5, 6, 7], pd.MultiIndex.from_product([["a"], list("uvw")])])
def test_pandas_reads_the_output_whatever_the_names_were(names, capsys):
    frame = pd.DataFrame(VALUES, index=pd.Index(np.arange(60) ** 2, name="shop"), columns=names)
    frame.to_parquet("in.parquet")
    report(capsys, "kmeans", "in.parquet", "-k", 3, "-o", "out.parquet")
    written = pd.read_parquet("out.parquet")
    assert adjusted_rand_score(written.pop("cluster"), GROUPS) == 1
    assert written.index.equals(frame.index)
    assert written.to_numpy().tolist() == VALUES.tolist()


def test_parquet_cells_keep_their_values_in_text(capsys):
    noon = datetime(2024, 1, 1, 12, tzinfo=UTC)
    table = {
        "when": pa.array([noon] * 60, pa.timestamp("ms", "+05:30")),
        "half": np.full(60, 1.5, np.float16),
        "wide": pa.array([Decimal("0.125")] * 60, pa.decimal256(50, 3)),
        "age": VALUES[:, 0],
    }
    pq.write_table(pa.table(table), "in.parquet")
    report(capsys, "kmeans", "in.parquet", "-k", 3, "-o", "out.csv")
    assert read_back("out.csv")[1][:3] == ["2024-01-01 17:30:00.000+0530", "1.5", "0.125"]


def test_periods_do_not_become_counts(capsys):
    months = pd.period_range("2020-01", periods=60, freq="M")
    pd.DataFrame({"month": months, "age": VALUES[:, 0]}).to_parquet("in.parquet")
    assert "'month'" in failure(capsys, "kmeans", "in.parquet", "-k", 3, "-o", "out.csv")
    report(capsys, "kmeans", "in.parquet", "-k", 3, "-o", "out.parquet")
    assert pd.read_parquet("out.parquet")["month"].tolist() == months.tolist()


@pytest.fixture
def figures(monkeypatch):
    saved = []

    def keep(figure, path, **options):
        saved.append(figure)
        path.touch()

    monkeypatch.setattr(Figure, "savefig", keep)
    return saved


def test_leaves_are_numbered_like_the_report(figures, capsys):
    name = save_columns(a=[1.5, "NA", 2.5, 7, 9.5], b=[1, 2, 1, 8, 9])
    found = report(capsys, "tree", name, "-k", 2, "--plot", "out.png")
    assert found["skipped"][0]["first_rows"] == [2]
    assert sorted(leaf.get_text() for leaf in figures[0].axes[1].get_xticklabels()) == list("1345")


def test_the_sweep_marks_eps(figures, capsys):
    report(capsys, "dbscan", "customers.csv", "--eps", 0.5, "--plot", "out.png")
    sweeps = [ax for ax in figures[0].axes if ax.get_xlabel() == "eps"]
    assert [0.5, 0.5] in [list(line.get_xdata()) for ax in sweeps for line in ax.lines]
