"""The command `fastcluster-nb`. `pipeline.py` shows the steps from a file to a report."""

import os
import signal
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from typing import NoReturn

from . import signals
from .wording import one_line

PROGRAM = "fastcluster-nb"
EXTRA = (
    "chardet",
    "clevercsv",
    "click",
    "duckdb",
    "matplotlib",
    "pyarrow",
    "python_calamine",
    "xlsxwriter",
)
#: Shells report a death by signal as this plus the signal's number.
SIGNALLED = 128
FAILED = 1


def main() -> NoReturn:
    signals.listen()
    # Arrow's own allocator reserves a gigabyte at once, which a limit on memory counts.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    os.environ.setdefault("TQDM_LEAVE", "")  # finished bars would stand above the report
    status = run(sys.argv[1:])
    try:
        sys.stdout.flush()
    except OSError:  # Python would try once more, and complain
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(status)


def run(arguments: Sequence[str]) -> int:
    """Run the command, and return its exit status. Any failure is one line on standard error."""
    if not all(map(find_spec, EXTRA)):
        return _fail("the command needs its extra: pip install 'fastcluster-nb[cli]'", FAILED)
    import click

    from .commands import commands

    try:
        with commands.make_context(PROGRAM, list(arguments) or ["--help"]) as context:
            commands.invoke(context)
    except click.exceptions.Exit as end:
        return end.exit_code
    except click.ClickException as error:
        return _fail(error.format_message(), error.exit_code)
    except BrokenPipeError:  # the reader, such as `head`, has all that it wants
        return 0
    except (KeyboardInterrupt, Exception) as error:
        if signals.received or isinstance(error, KeyboardInterrupt):
            return _fail("interrupted", SIGNALLED + max(signals.received, default=signal.SIGINT))
        return _fail(_explain(error), FAILED)
    return 0


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, ValueError | OSError):
        return str(error)
    return f"{type(error).__name__}: {error}"


def _fail(message: str, status: int) -> int:
    print(f"{PROGRAM}: {one_line(message)}", file=sys.stderr)
    return status
