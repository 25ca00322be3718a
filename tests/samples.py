"""Seeded inputs of the kinds that break fast code."""

import numpy as np

KINDS = ["blobs", "lattice", "duplicates", "far", "outliers", "lopsided", "sorted"]


def sample(kind, count, width, seed=0):
    rng = np.random.default_rng(seed)
    X = (
        rng.normal(size=(count, width))
        + 3 * rng.normal(size=(7, width))[rng.integers(7, size=count)]
    )
    if kind == "lattice":
        return rng.integers(0, 4, (count, width)).astype(np.float64)
    if kind == "duplicates":
        return X[rng.integers(max(1, count // 20), size=count)]
    if kind == "far":
        return X + 1.7e9
    if kind == "outliers":
        X[:: 1 + count // 3] *= 10.0 ** rng.integers(6, 30, (len(X[:: 1 + count // 3]), 1))
    if kind == "lopsided":
        X[:, 0] *= 1e4
    if kind == "sorted":
        return X[X[:, 0].argsort()]
    return X
