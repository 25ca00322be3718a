"""Running a whole program under the patch."""

import logging
import runpy
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from . import patch
from .stand_in import LOGGER


def run_script(target: str, arguments: Sequence[str], is_module: bool, verbose: bool) -> None:
    """Run a file or a module as `python` would. If it fails, show its traceback and exit."""
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # the command takes it for Ctrl-C
    if verbose:
        LOGGER.addHandler(logging.StreamHandler())
        LOGGER.setLevel(logging.INFO)
        LOGGER.propagate = False
    with patch():  # first, so that no file beside the script is taken for a library
        sys.argv = [target, *arguments]
        sys.path.insert(0, str(Path.cwd() if is_module else Path(target).resolve().parent))
        try:
            if is_module:
                runpy.run_module(target, run_name="__main__", alter_sys=True)
            else:
                runpy.run_path(target, run_name="__main__")
        except Exception as error:
            frames = error.__traceback__
            while frames and frames.tb_frame.f_globals["__name__"] in (__name__, "runpy"):
                frames = frames.tb_next
            sys.excepthook(type(error), error.with_traceback(frames), frames)
            sys.exit(1)
