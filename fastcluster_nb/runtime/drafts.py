"""Files that appear whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft with the same ending, which becomes `path` once it is whole and on the disk."""
    final = path.resolve()
    if final.exists() and not (final.is_file() and os.access(final, os.W_OK)):
        raise PermissionError(f"{path} is read-only, or not a file.")
    try:
        folder = tempfile.TemporaryDirectory(prefix=".fastcluster-nb-", dir=final.parent)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    with folder:
        draft = Path(folder.name).absolute() / f"draft{path.suffix.lower()}"
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            shutil.copymode(final, draft)
        draft.replace(final)
