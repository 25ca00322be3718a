"""Seeded inputs. Each generator takes the number of rows and of columns."""

import numpy as np


def mixture(rows, columns, components=60, seed=0):
    """Overlapping, stretched Gaussians of very unequal sizes, with 2% uniform noise."""
    rng = np.random.default_rng(seed)
    shares = np.arange(1, components + 1) ** -0.7
    component = rng.choice(components, rows, p=shares / shares.sum())
    reach = 10 / columns**0.5  # keeps the components overlapping as columns are added
    X = rng.standard_normal((rows, columns))
    X *= rng.uniform(0.2, 1.2, (components, columns))[component]
    X += rng.uniform(-reach, reach, (components, columns))[component]
    X[::50] = rng.uniform(-reach - 2, reach + 2, X[::50].shape)
    return X


def uniform(rows, columns):
    """No structure: the worst case for pruning."""
    return np.random.default_rng(0).random((rows, columns), np.float32)


def trails(rows, columns, walks=40):
    """Random walks of unequal density in a box of side 1000, with 5% noise, like GPS traces."""
    rng = np.random.default_rng(0)
    parts = [rng.uniform(0, 1000, (rows // 20, columns))]
    for size in rng.multinomial(rows - rows // 20, rng.dirichlet(np.full(walks, 2.0))):
        steps = rng.normal(0, rng.uniform(30, 120) / max(size, 1) ** 0.5, (size, columns))
        path = rng.uniform(0, 1000, columns) + steps.cumsum(axis=0)
        parts.append(path + rng.normal(0, rng.uniform(0.3, 2), (size, columns)))
    return rng.permutation(np.concatenate(parts))


def plane(rows, columns):
    """Uniform points at one a unit of volume, however many there are."""
    return np.random.default_rng(0).uniform(0, rows ** (1 / columns), (rows, columns))


def places(rows, columns):
    """`trails`, as latitude and longitude in radians."""
    return (trails(rows, columns) - 500) / 1000


def embeddings(rows, columns, topics=400):
    """float32 unit vectors around overlapping topics, with a power-law spectrum."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, columns), np.float32)
    X += 0.8 * rng.standard_normal((topics, columns), np.float32)[rng.integers(topics, size=rows)]
    rotation = np.linalg.qr(rng.standard_normal((columns, columns)))[0]
    X = X @ (np.arange(1, columns + 1)[:, None] ** -0.45 * rotation).astype(np.float32)
    return X / np.linalg.norm(X, axis=1, keepdims=True)


def photograph(rows, columns):
    """The pixels of the photograph of a Chinese palace that scikit-learn ships."""
    from sklearn.datasets import load_sample_image

    return load_sample_image("china.jpg").reshape(-1, 3)[:rows, :columns].astype(np.float64)
