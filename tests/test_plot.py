"""What the pictures show, read back from their artists."""

import doctest
import io
import subprocess
import sys
import tracemalloc
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from matplotlib import pyplot
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.metrics import pairwise_distances, silhouette_samples

import fastcluster_nb as fc
from fastcluster_nb import plot
from fastcluster_nb.plot import scatter as points_module
from fastcluster_nb.plot.parts.canvas import INK
from fastcluster_nb.plot.parts.labels import GREY, PALETTE

matplotlib.use("agg")

X, Y = make_blobs([150, 90, 40, 20], centers=[[0, 0], [9, 0], [0, 14], [20, 20]], random_state=0)
TREE = hierarchy.linkage(X, "ward")
AWKWARD = ["$a_$", "_hidden", r"$\nope$", "50%"]


def drawn(function, *args, **options):
    """Draw on fresh axes, and render them, which is when bad text or limits fail."""
    ax = Figure().add_subplot()
    assert function(*args, ax=ax, **options) is ax
    ax.figure.savefig(io.BytesIO(), format="raw")
    return ax


def key(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()] if ax.get_legend() else []


def line(ax, start):
    (found,) = (each for each in ax.lines if each.get_label().startswith(start))
    return found


def captions(labels):
    return [label.get_text() for label in labels]


def colours_of_rows(ax, data):
    markers = ax.collections[0]
    shown = dict(zip(map(tuple, markers.get_offsets()), markers.get_facecolors(), strict=True))
    return np.array([shown[tuple(row)][:3] for row in data])


@pytest.fixture(scope="module")
def choice():
    return fc.choose_k(X, range(1, 8), random_state=0)


@pytest.fixture
def as_image(monkeypatch):
    monkeypatch.setattr(points_module, "MOST_MARKERS", 0)


def run(code):
    root = Path(__file__).parent.parent
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=root)


def test_matplotlib_is_optional_and_pyplot_is_left_alone():
    result = run(
        "import sys, fastcluster_nb\n"
        "assert 'matplotlib' not in sys.modules\n"
        "from fastcluster_nb import plot\n"
        "from matplotlib.figure import Figure\n"
        "plot.clusters([[0, 1], [2, 3]], [0, 1], ax=Figure().add_subplot())\n"
        "assert 'matplotlib.pyplot' not in sys.modules\n"
    )
    assert not result.returncode, result.stderr
    result = run("import sys; sys.modules['matplotlib'] = None; from fastcluster_nb import plot")
    assert "pip install 'fastcluster-nb[plot]'" in result.stderr


def test_each_makes_one_figure_and_changes_no_setting(choice):
    settings = dict(matplotlib.rcParams)
    for function, *args in [
        (plot.elbow, choice), (plot.choice, choice), (plot.silhouette, X, Y), (plot.k_distances, X),
        (plot.sweep, fc.dbscan_sweep(X, [0.5, 1])), (plot.dendrogram, TREE), (plot.clusters, X, Y),
        (plot.condensed_tree, fc.HDBSCAN().fit(X)),
    ]:  # fmt: skip
        pyplot.close("all")
        ax = function(*args)
        ax.figure.canvas.draw()
        assert len(pyplot.get_fignums()) == 1 and pyplot.gca() is ax
    pyplot.close("all")
    assert dict(matplotlib.rcParams) == settings


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: plot.elbow(X), ValueError, "Choice"),
        (lambda: plot.sweep(X), ValueError, "Sweep"),
        (lambda: plot.k_distances(X, eps=-1), ValueError, "eps"),
        (lambda: plot.k_distances(X, 1000), ValueError, "min_samples"),
        (lambda: plot.silhouette(X, -Y), ValueError, "2 clusters besides noise"),
        (lambda: plot.silhouette(X, Y[1:]), ValueError, "inconsistent"),
        (lambda: plot.dendrogram(X), ValueError, "linkage matrix"),
        (lambda: plot.dendrogram(TREE[:0]), ValueError, "no merges"),
        (lambda: plot.dendrogram(TREE, n_clusters=2, height=1), ValueError, "at most one"),
        (lambda: plot.dendrogram(TREE, n_clusters=301), ValueError, "1 to 300"),
        (lambda: plot.dendrogram(TREE, names=["a"]), ValueError, "300 names"),
        (lambda: plot.dendrogram(fc.KMeans(2).fit(X)), TypeError, "linkage_matrix_"),
        (lambda: plot.condensed_tree(fc.HDBSCAN()), NotFittedError, "not fitted"),
        (lambda: plot.condensed_tree(TREE), ValueError, "HDBSCAN"),
        (lambda: plot.clusters(X, fc.KMeans()), NotFittedError, "not fitted"),
        (lambda: plot.clusters(X, Y[1:]), ValueError, "299 labels for 300 rows"),
        (lambda: plot.clusters(X, Y + 0.5), ValueError, "whole numbers"),
        (lambda: plot.clusters(X[:2], ["a", None]), ValueError, "none missing"),
        (lambda: plot.clusters(X, Y, centres=[[1, 2, 3]]), ValueError, "3 features"),
        (lambda: plot.clusters(X, Y, core=[300]), ValueError, "core must"),
        (lambda: plot.clusters(X, Y, names=["a"]), ValueError, "2 names"),
        (lambda: plot.clusters(X * np.nan, Y), ValueError, "nothing to draw"),
        (lambda: plot.clusters(X + 99, Y, projection="map"), ValueError, "latitude within"),
        (lambda: plot.clusters(X[:, 0], Y, projection="top"), ValueError, "two columns"),
        (lambda: plot.clusters(X, Y, ax="left"), ValueError, "Axes"),
    ],
)
def test_bad_input_leaves_no_figure(call, error, words):
    pyplot.close("all")
    with pytest.raises(error, match=words):
        call()
    assert not pyplot.get_fignums()


@pytest.mark.parametrize(
    ("rule", "column"),
    [("elbow", "sse"), ("silhouette", "silhouette"), ("calinski_harabasz", "calinski_harabasz")],
)
def test_rule_shows_its_curve_and_both_picks(choice, rule, column):
    curve, ring, chosen = drawn(plot.choice, choice, rule).lines
    np.testing.assert_array_equal(curve.get_data(), [choice.table["k"], choice.table[column]])
    assert ring.get_xydata().tolist() == [curve.get_xydata()[choice.picks[rule] - 1].tolist()]
    assert chosen.get_xdata()[0] == choice.k


def test_default_rule_is_one_that_gave_the_pick(choice):
    picks = {"silhouette": 2, "calinski_harabasz": 4, "elbow": 4}
    for rule, words in ("vote", "Calinski-Harabasz"), ("elbow", "elbow"):
        outvoted = type(choice)(4, choice.model, rule, picks, choice.table, False, True)
        assert key(drawn(plot.choice, outvoted))[0] == f"{words}: k = 4"


def test_estimated_silhouette_has_error_bars(monkeypatch):
    monkeypatch.setattr("fastcluster_nb.evaluation.choose.EXACT_ROWS", 100)
    monkeypatch.setattr("fastcluster_nb.evaluation.choose.SCORED_ROWS", 50)
    choice = fc.choose_k(X, range(2, 6), random_state=0)
    bars = np.array(drawn(plot.choice, choice, "silhouette").collections[0].get_segments())
    np.testing.assert_allclose(np.ptp(bars[:, :, 1], axis=1), 2 * choice.table["silhouette_error"])


@pytest.mark.parametrize("rule", ["elbow", "silhouette", "calinski_harabasz"])
@pytest.mark.parametrize("ks", [[3], [2, 3]])
def test_perfect_fit_can_be_drawn(rule, ks):
    drawn(plot.choice, fc.choose_k([[0], [5], [9]] * 4, ks, random_state=0), rule)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "precomputed"])
def test_bands_are_the_sorted_silhouettes_without_noise(metric):
    labels = np.where(np.arange(300) % 10, Y, -1 - np.arange(300) % 3)
    kept = labels >= 0
    data = pairwise_distances(X) if metric == "precomputed" else X
    expected = silhouette_samples(X[kept], Y[kept], metric=metric.replace("precomputed", "l2"))
    ax = drawn(plot.silhouette, data, labels, metric=metric)
    for cluster, band in enumerate(ax.collections[0].get_paths()):
        values = np.sort(expected[Y[kept] == cluster])[::-1]
        np.testing.assert_allclose(band.vertices[1:-2:2, 0], values, atol=1e-7)
        assert np.ptp(band.vertices[:, 1]) == pytest.approx(len(values))
    np.testing.assert_array_equal(ax.collections[0].get_facecolors()[:, :3], PALETTE[:4])
    assert line(ax, "mean").get_xdata()[0] == pytest.approx(expected.mean())
    assert "30 rows of noise" in ax.get_title() and "sample" not in key(ax)[0]


def test_sampled_bands_keep_their_thickness_and_the_mean_its_weights():
    data, labels = make_blobs([3000, 2000, 3, 1], random_state=1)
    ax = drawn(plot.silhouette, data, labels, sample_size=200)
    thickness = [np.ptp(band.vertices[:, 1]) for band in ax.collections[0].get_paths()]
    np.testing.assert_allclose(thickness, [3000, 2000, 3, 1])
    exact = silhouette_samples(data, labels)
    assert abs(line(ax, "mean").get_xdata()[0] - exact.mean()) < 3 * exact.std() / 200**0.5
    assert "sample of 203 of 5,004" in key(ax)[0]


def test_k_distances_mark_the_suggestion_and_its_core_share():
    ax = drawn(plot.k_distances, X, 6)
    eps = fc.suggest_eps(X, 6)
    np.testing.assert_allclose(
        ax.lines[0].get_ydata(), np.sort(np.sort(pairwise_distances(X))[:, 5])
    )
    assert line(ax, "suggested").get_ydata()[0] == eps
    core = fc.DBSCAN(eps, min_samples=6).fit(X).core_sample_indices_
    assert f"{len(core) / 300:.1%} are core" in key(ax)[0]


def test_long_k_distances_are_thinned_and_outliers_run_off_the_top():
    data = np.random.default_rng(0).normal(size=(20_000, 2))
    data[0] = 1e6
    ax = drawn(plot.k_distances, data, eps=0.1)
    shares, values = ax.lines[0].get_data()
    np.testing.assert_array_equal(values, fc.k_distances(data)[(shares * 20_000 - 0.5).astype(int)])
    assert len(values) <= 3000 and ax.get_ylim()[1] < 1 and key(ax)[1].startswith("rises to 1.4")


def test_sweep_is_drawn_in_order_of_eps():
    sweep = fc.dbscan_sweep(X, [2, 0.01, 0.5])
    ax = drawn(plot.sweep, sweep, eps=0.7)
    for curve, column in zip([ax.lines[0], *ax.figure.axes[1].lines], sweep[1:], strict=True):
        np.testing.assert_array_equal(curve.get_data(), [[0.01, 0.5, 2], column[[1, 2, 0]]])
    assert line(ax, "eps").get_xdata()[0] == 0.7


def links(ax):
    """Return SciPy's `icoord` and `dcoord` side by side, in a fixed order."""
    stems = np.array(ax.collections[0].get_segments()).reshape(-1, 4, 2)[:, [0, 1, 3, 2]]
    np.testing.assert_array_equal(ax.collections[1].get_segments(), stems[:, 1:3])
    return sorted(np.hstack([5 + 10 * stems[:, :, 0], stems[:, :, 1]]).tolist())


def leaf_colours(ax):
    stems = ax.collections[0]
    pairs = zip(stems.get_segments(), stems.get_colors(), strict=True)
    ends = sorted((stem[0, 0], tuple(colour[:3])) for stem, colour in pairs if stem[0, 1] == 0)
    return np.array([colour for _, colour in ends])


@pytest.mark.parametrize("method", ["single", "ward", "centroid", "median"])
@pytest.mark.parametrize("leaves", [2, 17, 300])
@pytest.mark.parametrize("data", [X, X.round()], ids=["distinct", "tied"])
def test_dendrogram_has_scipys_geometry(method, leaves, data):
    Z = hierarchy.linkage(data, method)
    theirs = hierarchy.dendrogram(Z, leaves, "lastp", no_plot=True)
    ax = drawn(plot.dendrogram, Z, leaves=leaves)
    np.testing.assert_allclose(
        links(ax), sorted(np.hstack([theirs["icoord"], theirs["dcoord"]]).tolist())
    )
    if leaves < 300:
        assert captions(ax.get_xticklabels()) == theirs["ivl"]


@pytest.mark.parametrize(
    "model",
    [
        fc.AgglomerativeClustering(5),
        fc.AgglomerativeClustering(25, linkage="centroid"),
        fc.AgglomerativeClustering(None, distance_threshold=1.2, linkage="median"),
        fc.AgglomerativeClustering(7, linkage="single"),
    ],
    ids=str,
)
def test_dendrogram_has_the_colours_of_clusters(model):
    model.fit(X)
    order = hierarchy.leaves_list(model.linkage_matrix_)
    expected = colours_of_rows(drawn(plot.clusters, X, model), X)[order]
    for options in {}, {"labels": model.labels_, "n_clusters": 2}:
        ax = drawn(plot.dendrogram, model, leaves=300, **options)
        np.testing.assert_array_equal(leaf_colours(ax), expected)
    ax = drawn(plot.dendrogram, model)
    assert set(map(tuple, leaf_colours(ax))) == set(map(tuple, expected))
    at_line = fc.cut_tree(model.linkage_matrix_, height=line(ax, "cut").get_ydata()[0])
    assert at_line.max() + 1 == model.n_clusters_


def test_another_cut_of_a_model_is_numbered_as_by_cut_tree():
    model = fc.AgglomerativeClustering(4).fit(X)
    order = hierarchy.leaves_list(model.linkage_matrix_)
    for count, labels in (4, model.labels_), (6, fc.cut_tree(model.linkage_matrix_, 6)):
        ax = drawn(plot.dendrogram, model, n_clusters=count, leaves=300)
        np.testing.assert_array_equal(leaf_colours(ax), PALETTE[labels[order]])


def test_branch_of_several_labels_is_black():
    ax = drawn(plot.dendrogram, TREE, n_clusters=3, leaves=2)
    assert sum(tuple(colour) == to_rgb(INK) for colour in leaf_colours(ax)) == 1


def test_long_chain_needs_no_recursion():
    rows = 5000
    merges = np.arange(rows - 1)
    Z = np.column_stack([np.r_[0, rows + merges[:-1]], merges + 1, merges + 1, merges + 2])
    assert len(links(drawn(plot.dendrogram, Z, leaves=rows))) == rows - 1
    assert captions(drawn(plot.dendrogram, Z).get_xticklabels())[0] == "(4,971)"


def test_unusual_heights():
    Z = np.array([[0, 1, 5, 2], [2, 3, 1, 2], [4, 5, np.inf, 4]])
    assert "no one height" in key(drawn(plot.dendrogram, Z, n_clusters=3))[0]
    ax = drawn(plot.dendrogram, Z, n_clusters=2)
    assert 5 < line(ax, "cut").get_ydata()[0] < ax.get_ylim()[1] and "infinite" in ax.get_ylabel()
    for count in 1, 2, 50:
        drawn(plot.dendrogram, hierarchy.linkage(np.zeros((50, 1))), n_clusters=count)
    assert len(links(drawn(plot.dendrogram, fc.DivisiveClustering(4).fit(X)))) == 3


def test_users_text_stays_text():
    ax = drawn(plot.dendrogram, hierarchy.linkage(X[:4]), names=pd.Series(AWKWARD, [9, 8, 7, 6]))
    assert sorted(captions(ax.get_xticklabels())) == sorted(AWKWARD)
    labels = np.array(AWKWARD, object)[Y]
    assert captions(drawn(plot.silhouette, X, labels).get_yticklabels()) == sorted(AWKWARD)
    for frame in pd.DataFrame(X, columns=AWKWARD[:2]), pl.DataFrame(X, AWKWARD[:2]):
        ax = drawn(plot.clusters, frame, labels)
        assert [ax.get_xlabel(), ax.get_ylabel()] == AWKWARD[:2]
        assert captions(ax.texts) == sorted(AWKWARD)


def test_core_border_and_noise_differ():
    model = fc.DBSCAN(0.8).fit(X)
    ax = drawn(plot.clusters, X, model)
    colours, types = colours_of_rows(ax, X), model.point_types_
    full = PALETTE[model.labels_]
    assert set(types) == {"core", "border", "noise"}
    assert (colours[types == "noise"] == GREY).all() and (colours == full)[types == "core"].all()
    assert (colours.sum(axis=1) > full.sum(axis=1) + 0.3)[types == "border"].all()
    by_mask = drawn(plot.clusters, X, model.labels_, core=types == "core")
    np.testing.assert_array_equal(colours_of_rows(by_mask, X), colours)


def test_colours_belong_to_labels_and_do_not_repeat():
    data = np.random.default_rng(0).random((3003, 2))
    labels = np.arange(-3, 3000)
    colours = colours_of_rows(drawn(plot.clusters, data, labels), data)
    assert (colours[:3] == GREY).all() and len(np.unique(colours[2:], axis=0)) == 3001
    some = drawn(plot.clusters, data[5::7], labels[5::7].astype(float))
    np.testing.assert_array_equal(colours_of_rows(some, data[5::7]), colours[5::7])


@pytest.mark.parametrize(
    "form", [np.asarray, scipy.sparse.csr_array, lambda data: np.asfortranarray(data + 1e8)]
)
def test_projection_is_pca(form):
    data, _ = make_blobs(200, 5, random_state=0)
    model = fc.KMeans(3, random_state=0).fit(form(data))
    pca = PCA(2).fit(data)
    ax = drawn(plot.clusters, form(data), model)
    rows, centres = (np.sort(each.get_offsets(), axis=0) for each in ax.collections)
    means = [data[model.labels_ == cluster].mean(axis=0) for cluster in range(3)]
    np.testing.assert_allclose(rows, np.sort(pca.transform(data), axis=0), atol=1e-5)
    np.testing.assert_allclose(centres, np.sort(pca.transform(means), axis=0), atol=1e-5)
    assert f"({pca.explained_variance_ratio_[1]:.0%} of variance)" in ax.get_ylabel()


@pytest.mark.parametrize("markers", [0, 1000])
@pytest.mark.parametrize("width", [1, 2, 4])
def test_far_and_missing_rows_are_counted_and_squash_nothing(monkeypatch, markers, width):
    monkeypatch.setattr(points_module, "MOST_MARKERS", markers)
    data = np.random.default_rng(0).normal(size=(300, width))
    data[:4, 0] = 1e200, -1e9, np.nan, np.inf
    ax = drawn(plot.clusters, data, Y)
    assert key(ax) == ["2 further out", "2 not finite"]
    assert 3 < np.ptp(ax.get_xlim()) < 10
    assert len(ax.collections[-1].get_offsets()) == 2


@pytest.mark.parametrize("markers", [0, 1000])
@pytest.mark.parametrize("shape", [(1, 1), (1, 3), (2, 3), (40,), (40, 2), (40, 3)])
@pytest.mark.parametrize("step", [0, 1])
def test_degenerate_tables(monkeypatch, markers, shape, step):
    monkeypatch.setattr(points_module, "MOST_MARKERS", markers)
    data = 7 + step * np.arange(np.prod(shape)).reshape(shape)
    for table in data, scipy.sparse.csr_array(data.reshape(len(data), -1)):
        assert key(drawn(plot.clusters, table, np.full(len(data), -1))) == [f"{len(data)} noise"]


def test_image_shows_a_member_of_each_cell(as_image, monkeypatch):
    monkeypatch.setattr("fastcluster_nb.plot.parts.plane.BLOCK_VALUES", 500)
    monkeypatch.setattr(points_module, "CELL", 7)
    random = np.random.default_rng(0)
    data, labels = random.normal(size=(3000, 2)), random.integers(-1, 3, 3000)
    (image,) = drawn(plot.clusters, data, labels).images
    pixels, (left, right, bottom, top) = image.get_array(), image.get_extent()
    counts = {
        label: np.histogram2d(
            *data[labels == label].T[::-1], pixels.shape[:2], [(bottom, top), (left, right)]
        )[0]
        for label in range(-1, 3)
    }
    np.testing.assert_array_equal(pixels[..., 3] > 0, sum(counts.values()) > 0)
    shows = {
        label: np.isclose(pixels[..., :3], PALETTE[label] if label >= 0 else GREY).all(axis=2)
        for label in counts
    }
    assert all(counts[label][shows[label]].all() for label in counts)
    np.testing.assert_array_equal(
        shows[-1], (counts[-1] > 0) & (sum(counts.values()) == counts[-1])
    )


def test_image_favours_no_cluster_for_its_place_in_the_table():
    data = np.random.default_rng(0).random((400_000, 2))
    pixels = drawn(plot.clusters, data, np.arange(400_000) // 100_000).images[0].get_array()
    shown = [np.isclose(pixels[..., :3], colour).all(axis=2).sum() for colour in PALETTE[:4]]
    assert max(shown) < 1.05 * min(shown)


def test_mapped_file_is_not_copied(tmp_path):
    random = np.random.default_rng(0)
    np.save(tmp_path / "X.npy", random.integers(100, size=(2_000_000, 16), dtype=np.int16))
    data, labels = np.load(tmp_path / "X.npy", mmap_mode="r"), random.integers(5, size=2_000_000)
    ax = Figure().add_subplot()
    tracemalloc.start()
    try:
        plot.clusters(data, labels, ax=ax)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < data.nbytes / 2 and "about" in ax.get_xlabel()


def test_names_do_not_hide_the_points_of_a_small_table():
    ax = drawn(plot.clusters, X[:3], [0, 1, 2])
    assert [abs(name.xyann[1]) for name in ax.texts] == [12, 12, 12]


@pytest.mark.parametrize("name", plot.__all__)
def test_docstring_example(name):
    (example,) = doctest.DocTestFinder().find(getattr(plot, name))
    failed, tried = doctest.DocTestRunner().run(example)
    assert tried and not failed


def assert_shows(ax, points):
    shown = np.asarray(ax.collections[0].get_offsets())
    np.testing.assert_allclose(np.sort(shown, axis=0), np.sort(points, axis=0))


PLACES = X / 10 + [59, 10]


@pytest.mark.parametrize(
    ("table", "metric", "options"),
    [
        (PLACES, "haversine_km", {}),
        (np.radians(PLACES), "haversine", {}),
        (PLACES, "euclidean", {"projection": "map"}),
        (scipy.sparse.csr_array(PLACES), "euclidean", {"names": ["Latitude", "Longitude"]}),
        (pd.DataFrame({"depth": Y, "lng": PLACES[:, 1], "lat": PLACES[:, 0]}), "euclidean", {}),
    ],
)
def test_places_are_a_map_to_scale(table, metric, options):
    ax = drawn(plot.clusters, table, fc.DBSCAN(99, metric=metric).fit(table), **options)
    assert_shows(ax, (np.radians(PLACES) if metric == "haversine" else PLACES)[:, ::-1])
    assert ax.get_xlabel().lower() in ("longitude", "lng")
    assert ax.get_aspect() == pytest.approx(2, rel=0.01)


def test_a_map_has_no_seam_among_its_places():
    east = PLACES[:, 1] + 169.5
    places = np.column_stack([PLACES[:, 0], (east + 180) % 360 - 180])
    ax = drawn(plot.clusters, places, Y, projection="map")
    assert_shows(ax, np.column_stack([east, PLACES[:, 0]]))
    assert ax.xaxis.get_major_formatter()(181) == "\N{MINUS SIGN}179"
    ax = drawn(plot.clusters, np.column_stack([X[:, 1], X[:, 0] % 360]), Y, projection="map")
    assert_shows(ax, X)


def test_point_clouds_are_seen_from_above():
    height = np.random.default_rng(0).random(300)
    for table, options in [
        (np.column_stack([X, height]), {}),
        (np.column_stack([X, 99 * height, height]), {"projection": "top"}),
        (pd.DataFrame({"Z": 99 * height, "Y": X[:, 1], "X": X[:, 0]}), {}),
    ]:
        ax = drawn(plot.clusters, table, Y, **options)
        assert_shows(ax, X)
        assert ax.get_aspect() == 1
    for table, projection in ([X, 99 * height], "auto"), ([X, height], "plain"):
        ax = drawn(plot.clusters, np.column_stack(table), Y, projection=projection)
        assert ax.get_xlabel().startswith("PC 1")


def test_icicles_start_as_wide_as_their_clusters_and_have_their_colours():
    model = fc.HDBSCAN(6, 3).fit(X)
    ax = drawn(plot.condensed_tree, model)
    icicles, table = ax.collections[0], model.condensed_tree_[: -len(X)]
    tops = np.array([path.vertices[0] for path in icicles.get_paths()])
    widths = np.array([np.ptp(path.vertices[:, 0]) for path in icicles.get_paths()])
    np.testing.assert_allclose(widths, [len(X), *table["child_size"]])
    np.testing.assert_allclose(tops[1:, 1], 1 / table["lambda_val"])
    for label, size in enumerate(np.bincount(model.labels_ + 1)[1:]):
        (at,) = np.flatnonzero((icicles.get_facecolors()[:, :3] == PALETTE[label]).all(axis=1))
        assert widths[at] == pytest.approx(size)


def test_dendrogram_of_hdbscan_leaves_out_the_noise():
    rows = np.vstack([[[np.nan, 0], [500, 500]], X])
    model = fc.HDBSCAN(15).fit(rows)
    kept = np.flatnonzero(model.labels_ >= 0)
    ax = drawn(plot.dendrogram, model, leaves=len(kept))
    assert f"({len(rows) - len(kept)} rows of noise left out)" in ax.get_title()
    heights = hierarchy.cophenet(model.linkage_matrix_)
    among = squareform(squareform(heights)[np.ix_(kept, kept)])
    bars = [segment[0, 1] for segment in ax.collections[1].get_segments()]
    np.testing.assert_allclose(bars, hierarchy.linkage(among)[:, 2])
    assert "noise" not in drawn(plot.dendrogram, model, leaves=len(rows)).get_title()


@pytest.mark.parametrize("function", [plot.dendrogram, plot.condensed_tree])
@pytest.mark.parametrize("single", [False, True])
@pytest.mark.parametrize("rows", [np.ones((20, 1)), np.eye(20), np.eye(2).repeat(10, axis=0)])
def test_hdbscans_trees_of_degenerate_rows(function, single, rows):
    drawn(
        function, fc.HDBSCAN(allow_single_cluster=single, cluster_selection_epsilon=0.8).fit(rows)
    )
