"""BERTopic, seaborn and imbalanced-learn, all imported before the patch goes on."""

import logging
import sys

import matplotlib
import numpy as np
import pytest
import seaborn
from bertopic import BERTopic
from imblearn.under_sampling import ClusterCentroids
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score

import fastcluster_nb as fc

from ..samples import sample

matplotlib.use("agg")

TOPICS = np.arange(500) % 4
WORDS = ["orbit rocket moon", "goal match league", "loan bank rate", "flour oven dough"]
DOCUMENTS = [f"{WORDS[topic]} note{at % 7}" for at, topic in enumerate(TOPICS)]
EMBEDDINGS = np.random.default_rng(0).normal(size=(500, 32)) + 14 * np.eye(32)[TOPICS]


@pytest.fixture
def log(caplog):
    with caplog.at_level(logging.INFO, "fastcluster_nb.patch"):
        yield caplog


def assert_finds_the_topics(model):
    topics, _ = model.fit_transform(DOCUMENTS[:400], EMBEDDINGS[:400])
    new, probabilities = model.transform(DOCUMENTS[400:], EMBEDDINGS[400:])
    assert adjusted_rand_score(TOPICS, [*topics, *new]) == 1
    assert model.get_topic(new[0])[0][0] in WORDS[0]
    return new, probabilities


def test_bertopic_under_the_patch(log, tmp_path):
    with fc.patch():
        model = BERTopic(umap_model=PCA(5), calculate_probabilities=True, min_topic_size=20)
        new, probabilities = assert_finds_the_topics(model)
        assert_array_equal(probabilities.argmax(axis=1), new)
        assert model.probabilities_.shape == (400, 4)
        assert len(model.hierarchical_topics(DOCUMENTS[:400])) == 3
        model.save(tmp_path / "topics")
    called = [
        "HDBSCAN.fit",
        "all_points_membership_vectors",
        "approximate_predict",
        "membership_vector",
    ]
    assert log.messages[:4] == [f"hdbscan.{name}: fastcluster_nb ran" for name in called]
    loaded = BERTopic.load(tmp_path / "topics")
    assert_array_equal(loaded.transform(DOCUMENTS[400:], EMBEDDINGS[400:])[0], new)


def test_bertopic_with_our_model():
    assert_finds_the_topics(BERTopic(umap_model=PCA(5), hdbscan_model=fc.HDBSCAN(20)))


@pytest.mark.parametrize("library", ["scipy", "fastcluster"])
@pytest.mark.parametrize("method", ["average", "ward"])
def test_clustermap(library, method, log, monkeypatch):
    table = sample("blobs", 80, 12)
    if library == "scipy":
        monkeypatch.setitem(sys.modules, "fastcluster", None)
    expected = seaborn.clustermap(table, method=method)
    with fc.patch():
        found = seaborn.clustermap(table, method=method)
    assert [line.startswith(library) and line.endswith("ran") for line in log.messages] == [
        True
    ] * 2
    assert_array_equal(found.data2d, expected.data2d)
    matplotlib.pyplot.close("all")


def test_cluster_centroids(log):
    X, y = sample("blobs", 600, 4), np.arange(600) % 30 == 0
    expected, _ = ClusterCentroids(random_state=0).fit_resample(X, y)
    with fc.patch():
        found, _ = ClusterCentroids(random_state=0).fit_resample(X, y)
    assert log.messages == ["sklearn.KMeans.fit: fastcluster_nb ran"]
    assert_allclose(found, expected)
