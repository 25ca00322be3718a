"""Files that `fc.save` wrote, each with a model of every class and the answers that they gave.

`python -m tests.stored.models` adds the installed release's. Never write an old release's again.
"""

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.pipeline import make_pipeline

import fastcluster_nb as fc

from . import FOLDER, rows

ESTIMATORS = [name for name in fc.__all__ if hasattr(getattr(fc, name), "fit")]
METHODS = ["predict", "predict_proba", "transform", "score_samples", "kneighbors"]


def answers_to(model, X):
    found = {name: getattr(model, name)(X) for name in METHODS if hasattr(model, name)}
    return {
        name: each.toarray() if scipy.sparse.issparse(each) else each
        for name, each in found.items()
    }


def table(seed, count):
    """Every kind of column, with gaps."""
    X = rows(seed, count)
    columns = {
        "age": np.where(X[:, 0] < -1, np.nan, X[:, 0]),
        "spend": np.exp(X[:, 1]),
        "plan": np.array(["free", "pro", "team", None])[X.argmin(axis=1) + (X[:, 2] > 6)],
        "size": pd.cut(X[:, 2], [-9, 0, 5, 19], labels=["S", "M", "L"]),
        "paid": X[:, 1] > 0,
        "since": np.datetime64("2020-01-01") + (100 * X[:, 0]).astype(int),
    }
    return pd.DataFrame(columns)


def store(path):
    X, new = rows(0, 60), rows(1, 6)
    models = {name: getattr(fc, name)().fit(X) for name in ESTIMATORS}
    models["sparse"] = fc.DBSCAN(1.5).fit(scipy.sparse.csr_array(X))
    models["going on"] = fc.MiniBatchKMeans(3, random_state=0).partial_fit(X)
    others = {name: (model, answers_to(model, new)) for name, model in models.items()}
    pipeline = make_pipeline(fc.TableEncoder(log=["spend"]), fc.KMeans(3)).fit(table(0, 60))
    fc.save(pipeline, path, settings=(answers_to(pipeline, table(1, 12)), others))


if __name__ == "__main__":
    path = FOLDER / f"{fc.__version__}.model"
    path.touch(exist_ok=False)
    store(path)
