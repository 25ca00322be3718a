"""The kinds of data that random workloads are drawn from. Each takes a generator and a `Draw`."""

import os

import numpy as np
import scipy.sparse

from . import data

#: Names a .npy file of real rows, such as embeddings, which then join the kinds.
REAL_ROWS = os.environ.get("CORNERS_REAL_ROWS")
HASHED_COLUMNS = 2**20


def clustered(rng, draw):
    return data.mixture(draw.rows, draw.columns, seed=draw.seed)


def uniform(rng, draw):
    return rng.uniform(-4, 4, (draw.rows, draw.columns))


def in_order(rng, draw):
    X = clustered(rng, draw)
    return X[X[:, 0].argsort()]


def duplicates(rng, draw):
    """Each row comes about ten times."""
    distinct = max(draw.rows // 10, min(2 * draw.k, draw.rows))
    return clustered(rng, draw)[rng.integers(distinct, size=draw.rows)]


def repeats(rng, draw):
    """One row makes up a third of the data, and a few others another third."""
    X, some = clustered(rng, draw), rng.random(draw.rows) < 2 / 3
    X[some] = X[rng.geometric(0.5, some.sum()) % draw.rows]
    return X


def lattice(rng, draw):
    """Ratings or counts, whose distances tie. There are enough levels for k clusters."""
    levels = max(5, int((4 * draw.k) ** (1 / draw.columns)) + 1)
    return 1.0 + rng.integers(levels, size=(draw.rows, draw.columns))


def sentinels(rng, draw):
    """A huge number stands for "missing" in a fifth of one column."""
    X = clustered(rng, draw)
    X[rng.random(draw.rows) < 0.2, 0] = 999_999_999
    return X


def heavy_tails(rng, draw):
    return clustered(rng, draw) * rng.lognormal(0, 2, (draw.rows, 1))


def curve(rng, draw):
    """A closed curve without noise: a ring in two columns, and more winding in more."""
    angles, columns = rng.uniform(0, 2 * np.pi, (draw.rows, 1)), np.arange(draw.columns)
    return np.cos(angles * (1 + columns // 2) + columns % 2 * np.pi / 2)


def embeddings(rng, draw):
    return data.embeddings(draw.rows, draw.columns).astype(np.float64)


def hashed_text(rng, draw):
    """Counts of words that follow Zipf's law, hashed to a million columns. Lengths vary widely."""
    lengths = 1 + rng.lognormal(np.log(draw.columns) / 2, 0.8, draw.rows).astype(int)
    words = rng.permutation(HASHED_COLUMNS)[rng.zipf(1.2, lengths.sum()) % HASHED_COLUMNS]
    places = np.arange(draw.rows).repeat(lengths), words
    return scipy.sparse.csr_matrix((np.ones(len(words)), places), (draw.rows, HASHED_COLUMNS))


def real(rng, draw):
    """Rows repeat only once the file has no more."""
    X = np.load(REAL_ROWS, mmap_mode="r")
    rows = rng.choice(len(X), draw.rows, replace=draw.rows > len(X))
    return X[rows, : draw.columns].astype(np.float64)


def can_make(draw):
    """Hashed text is sparse, and dense centres of its width must stay few."""
    if draw.kind == "hashed text":
        return draw.form == "sparse" and draw.k <= 16
    if draw.kind == "real":
        return draw.form != "sparse" and draw.columns <= np.load(REAL_ROWS, mmap_mode="r").shape[1]
    return draw.kind != "embeddings" or draw.columns >= 32


KINDS = {
    "clustered": clustered,
    "uniform": uniform,
    "sorted": in_order,
    "duplicates": duplicates,
    "repeats": repeats,
    "lattice": lattice,
    "sentinels": sentinels,
    "heavy tails": heavy_tails,
    "curve": curve,
    "embeddings": embeddings,
    "hashed text": hashed_text,
} | ({"real": real} if REAL_ROWS else {})
