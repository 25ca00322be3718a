"""What every step of a run shares: threads, a database connection and a temporary folder."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import duckdb

from ..inputs.validation import team_for
from ..runtime.memory import folder_on_disk
from ..runtime.threads import Team
from .stages import on_terminal


class Workspace(NamedTuple):
    """A database that neither downloads nor leaves files, a folder for scratch, and the threads."""

    database: duckdb.DuckDBPyConnection
    scratch: Path
    team: Team


@contextmanager
def workspace(threads: int | None) -> Iterator[Workspace]:
    team = team_for(threads, on_terminal())
    with tempfile.TemporaryDirectory(dir=folder_on_disk()) as scratch:
        settings: dict[str, Any] = {
            "threads": team.size,
            "temp_directory": scratch,
            "autoinstall_known_extensions": False,
        }
        with duckdb.connect(config=settings) as database:
            database.execute("set enable_progress_bar = false")  # it would go to standard output
            yield Workspace(database, Path(scratch), team)
