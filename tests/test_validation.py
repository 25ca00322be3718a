"""What the one validation path accepts, and how it words a refusal."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn
import xarray
from numpy.testing import assert_array_equal

import fastcluster_nb as fc
from fastcluster_nb.geometry.data import chunks
from fastcluster_nb.inputs import chunking

from .samples import sample

FORMS = {
    "rows": np.asarray,
    "columns": np.asfortranarray,
    "float32": np.float32,
    "list": np.ndarray.tolist,
    "csr": scipy.sparse.csr_array,
    "csc": scipy.sparse.csc_matrix,
    "frame": pd.DataFrame,
    "xarray": xarray.DataArray,
    "dask": lambda X: da.from_array(X, (30, 2)),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("value, word", [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_a_bad_value_is_located(form, value, word):
    X = sample("blobs", 100, 4)
    X[60:70], X[70, :2], X[70, 2], X[80, 0] = 0, 0, value, np.nan
    with pytest.raises(ValueError, match=f"Input X contains {word}.* row 70, column 2") as caught:
        fc.KMeans(2).fit(FORMS[form](X))
    assert "Classifier" not in str(caught.value)


def test_a_bad_value_in_a_frame_names_its_column():
    frame = pd.DataFrame({"height": [1.0, 2, 3], "age": pd.array([30, None, 40], "Int64")})
    message = r"NaN, first in row 1, column 1 \('age'\)"
    with sklearn.config_context(assume_finite=True), pytest.raises(ValueError, match=message):
        fc.KMeans(2).fit(frame)


def test_a_bad_value_in_a_streamed_file_is_located(tmp_path, monkeypatch):
    monkeypatch.setattr(chunking, "fits", lambda size: False)
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 3000)
    X = np.memmap(tmp_path / "X", np.float64, "w+", shape=(100, 4))
    X[70, 2] = np.nan
    with pytest.raises(ValueError, match="row 70, column 2"):
        fc.Scaler().fit(X)


def test_xarray_in_memory_is_an_array():
    X, labels = sample("blobs", 100, 2), np.arange(100) % 3
    for call in (
        lambda wrap: (
            fc.KMeans(3, init=X[:3]).fit(wrap(X), None, wrap(labels + 1.0)).predict(wrap(X))
        ),
        lambda wrap: fc.Scaler().fit_transform(wrap(X)),
        lambda wrap: fc.DBSCAN().fit_predict(wrap(X)),
        lambda wrap: fc.linkage(wrap(X)),
        lambda wrap: fc.silhouette_samples(wrap(X), wrap(labels)),
    ):
        assert_array_equal(call(xarray.DataArray), call(np.asarray), strict=True)


def test_xarray_over_dask_is_a_dask_array():
    X = sample("blobs", 100, 2)
    model = fc.KMeans(3, init=X[:3])
    lazy = model.fit_predict(xarray.DataArray(da.from_array(X, 30)))
    assert_array_equal(lazy.compute(), model.fit_predict(X))
