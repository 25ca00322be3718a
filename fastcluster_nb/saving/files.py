"""`save` and `load`.

A model's file is a zip archive without compression. "model.json" holds the format's version, the model
and the settings, as `values.py` spells them, and each array is a ".npy" member beside it.
"""

import json
import os
import zipfile
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .. import __version__
from ..runtime.arrays import Array
from ..runtime.drafts import replacing
from .values import NewerRelease, decode, encode, is_model

FORMAT, VERSION = "fastcluster-nb model", 1
CONTENTS = "model.json"


def save(model: Any, path: str | os.PathLike[str], *, settings: Any = None) -> None:
    """Write a fitted model to a file that holds only data, and that every later release opens.

    Parameters
    ----------
    model : estimator or sklearn.pipeline.Pipeline
        A fitted estimator of this package, or a pipeline of them. A parameter that is a function, such
        as a callable metric, cannot be saved.
    path : str or path-like
        The file to write. It is replaced only once the new one is whole.
    settings : object, optional
        Anything of your own to keep with the model: numbers, strings, arrays and fitted estimators of
        this package, in any lists, tuples and dicts.

    See Also
    --------
    load : Read the file.

    Notes
    -----
    The training rows' results, such as `labels_`, are left out unless `predict` needs them, so a k-means
    model takes the room of its centres. A model that labels by its nearest rows, as DBSCAN does, holds
    those rows. An estimator without `predict` is nothing but its results, and keeps them.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from fastcluster_nb import KMeans, load, save
    >>> model = KMeans(2, init=[[0], [9]]).fit([[0], [1], [8], [9]])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(model, pathlib.Path(folder, "segments.model"))
    ...     load(pathlib.Path(folder, "segments.model")).predict([[7], [2]]).tolist()
    [1, 0]
    """
    if not is_model(model):
        raise TypeError(
            f"save(model, path) takes an estimator of fastcluster_nb, or a Pipeline of them, and "
            f"not {type(model).__module__}.{type(model).__name__}."
        )
    check_is_fitted(model)
    arrays: list[Array] = []
    contents = {
        "format": FORMAT,
        "version": VERSION,
        "release": __version__,
        "model": encode(model, arrays, "model"),
        "settings": encode(settings, arrays, "settings"),
    }
    with replacing(Path(path)) as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.writestr(zipfile.ZipInfo(CONTENTS), json.dumps(contents, allow_nan=False))
        for number, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def load(path: str | os.PathLike[str], *, return_settings: bool = False) -> Any:
    """Read a model that `save` or the command's `--save` wrote. No code from the file is run.

    Parameters
    ----------
    path : str or path-like
        The file to read.
    return_settings : bool, default=False
        Whether to return the settings too.

    Returns
    -------
    model : estimator or sklearn.pipeline.Pipeline
        It gives new rows the labels that the saved model gave them.
    settings : object
        What `save` was given, if `return_settings` is true.

    Raises
    ------
    ValueError
        If the file is no model, is damaged, or needs a newer release.

    See Also
    --------
    save : Write the file.

    Notes
    -----
    The file is read twice, first for its checksums. They reveal damage, and do not prove who wrote it.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from fastcluster_nb import Scaler, load, save
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "scaler.model")
    ...     save(Scaler().fit([[1], [5]]), path, settings={"unit": "kg"})
    ...     scaler, settings = load(path, return_settings=True)
    >>> scaler.transform([[7]]).tolist(), settings
    ([[2.0]], {'unit': 'kg'})
    """
    with Path(path).open("rb") as file:
        try:
            model, settings = _read(file)
        except NewerRelease as error:
            raise ValueError(
                f"{path} was saved by a newer release of fastcluster_nb than this one, {__version__}: "
                f"{error}. Upgrade to open it."
            ) from None
        except MemoryError:
            raise
        except Exception as error:  # zipfile, json and NumPy each fail in several ways
            raise ValueError(
                f"{path} is damaged, or is not a model that fastcluster_nb saved ({error})."
            ) from error
    return (model, settings) if return_settings else model


def _read(file: IO[bytes]) -> tuple[Any, Any]:
    with zipfile.ZipFile(file) as archive:
        if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
            raise ValueError("it is compressed")
        if member := archive.testzip():
            raise ValueError(f"the checksum of {member} is wrong")
        contents = json.loads(archive.read(CONTENTS))
        if contents["format"] != FORMAT:
            raise ValueError(f"its format is {contents['format']!r}")
        if contents["version"] > VERSION:
            raise NewerRelease(f"it has format version {contents['version']}")
        array = partial(_read_array, archive)
        model, settings = decode(contents["model"], array), decode(contents["settings"], array)
    if not is_model(model):
        raise ValueError("it holds no estimator")
    return model, settings


def _read_array(archive: zipfile.ZipFile, number: int) -> Array:
    with archive.open(f"{number}.npy") as member:
        return np.lib.format.read_array(member, allow_pickle=False)
