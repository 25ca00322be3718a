"""Compiling and caching, mostly on a toy package that holds a copy of the runtime."""

import gc
import os
import shutil
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from numba import njit
from numba.core.errors import TypingError

import fastcluster_nb
from fastcluster_nb.runtime.compiler import cache, linking, stamp, waiting
from fastcluster_nb.runtime.jit import by_type, helper, kernel
from fastcluster_nb.runtime.progress import Progress

PACKAGE = Path(fastcluster_nb.__file__).parent


def run_python(code, folder, **env):
    env = {**os.environ, "NUMBA_CACHE_DIR": "", "XDG_CACHE_HOME": str(folder / "user"), **env}
    command = [sys.executable, "-B", "-c", textwrap.dedent(code)]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@pytest.fixture
def toy(tmp_path):
    """The runtime, under a kernel whose helper is in another file."""
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(PACKAGE / "runtime", tmp_path / "toy/runtime", ignore=ignored)
    (tmp_path / "toy/__init__.py").touch()
    (tmp_path / "toy/inner.py").write_text(
        "from .runtime.jit import helper\n@helper\ndef value():\n    return abs(1)\n"
    )
    (tmp_path / "toy/outer.py").write_text(
        "from .inner import value\nfrom .runtime.jit import kernel\n"
        "@kernel\ndef call():\n    return value()\n"
        "@kernel\ndef other():\n    return value() + 1\n"
    )
    return tmp_path


CALL = "from toy.outer import call; print(call(), len(call.stats.cache_hits))"
COMPILED, LOADED = ["1", "0"], ["1", "1"]


def test_the_cache_is_used_until_a_callee_changes(toy):
    assert run_python(CALL, toy) == COMPILED
    assert run_python(CALL, toy) == LOADED
    inner = toy / "toy/inner.py"
    inner.write_text(inner.read_text().replace("1", "2"))
    assert run_python(CALL, toy) == ["2", "0"]
    assert len(list(toy.rglob("*.nbc"))) == 1


def test_kernels_run_where_no_folder_is_writable(toy):
    blocked = toy / "toy/__pycache__"
    blocked.touch()  # a file in a folder's place stops even root
    env = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    assert run_python(CALL, toy, **env) == COMPILED


def test_a_zip_is_cached_wherever_it_lies(toy):
    for name, expected in ("here", COMPILED), ("there", LOADED):
        archive = shutil.make_archive(str(toy / name), "zip", toy, "toy")
        code = f"{CALL}; assert '.zip' in call.__code__.co_filename"
        env = {"PYTHONPATH": archive, "PYTHONSAFEPATH": "1", "HOME": str(toy)}
        assert run_python(code, toy, **env) == expected


def test_kernels_compile_with_the_jit_disabled(toy):
    code = f"{CALL}; import numba; assert numba.config.DISABLE_JIT"
    assert run_python(code, toy, NUMBA_DISABLE_JIT="1") == COMPILED


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
def test_a_fork_while_another_thread_compiles(toy):
    code = """
        import faulthandler, gc, os, threading, time
        from toy.outer import call, other
        from toy.runtime.compiler import linking

        busy, linking.attend = threading.Event(), lambda: busy.set() or time.sleep(0.05)
        threading.Thread(target=call).start()
        busy.wait()
        if not (child := os.fork()):
            faulthandler.dump_traceback_later(60, exit=True)
            os._exit(other() if gc.isenabled() else 9)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """
    assert run_python(code, toy) == ["2"]


def test_importing_compiles_nothing_and_loads_only_what_is_asked_for(tmp_path):
    code = """
        import sys
        from numba.core.dispatcher import Dispatcher
        import fastcluster_nb as fc

        fc.KMeans
        assert "fastcluster_nb.hierarchy" not in sys.modules
        from fastcluster_nb import api
        assert {name: getattr(fc, name) for name in fc.__all__} == {
            name: getattr(api, name) for name in api.__all__
        }
        ours = [vars(m) for name, m in sys.modules.items() if name.startswith("fastcluster_nb.")]
        kernels = [each for m in ours for each in m.values() if isinstance(each, Dispatcher)]
        print(len(kernels) > 50, any(kernel.signatures for kernel in kernels))
    """
    assert run_python(code, tmp_path, PYTHONPATH=str(PACKAGE.parent)) == ["True", "False"]


@pytest.mark.parametrize(
    "statement",
    [
        "from . import callee",
        "from .callee import x",
        "from .callee import (\n    x,  # a comment (with brackets)\n    y as z,\n)",
        "from ..deep import callee as renamed",
        "from .. import middle",
        "from stamped.deep.callee import x",
        "import os, stamped.deep.callee",
        "import stamped.deep.callee as renamed",
        "from ..facade import x",
    ],
)
def test_a_stamp_follows_every_form_of_import(tmp_path, monkeypatch, statement):
    files = {
        "__init__": "",
        "middle": "from .deep.callee import x",
        "bystander": "",
        "facade/__init__": "from ..deep.callee import x",
        "deep/__init__": "",
        "deep/callee": "x = y = 1",
        "deep/caller": f"{statement}\n",
    }
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def stamp_with(**edits):
        for name, text in (files | edits).items():
            (path := tmp_path / f"stamped/{name}.py").parent.mkdir(exist_ok=True)
            path.write_text(text)
        try:
            __import__("stamped.bystander"), __import__("stamped.deep.caller")
            return stamp.source_stamp("stamped.deep.caller")
        finally:
            stamp.source_stamp.cache_clear(), stamp._read.cache_clear()
            for name in [name for name in sys.modules if name.partition(".")[0] == "stamped"]:
                del sys.modules[name]

    assert (
        stamp_with() == stamp_with(bystander="x = 2") != stamp_with(**{"deep/callee": "x = y = 2"})
    )


def test_a_kernel_in_the_tests_is_stamped_with_the_package(monkeypatch):
    before, read = stamp.source_stamp.__wrapped__(__name__), stamp._read
    edited = "fastcluster_nb.runtime.jit"
    monkeypatch.setattr(stamp, "_read", lambda name: (b"", []) if name == edited else read(name))
    assert stamp.source_stamp.__wrapped__(__name__) != before


def double(x):
    return 2 * x


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    cache.config.reload_config()
    yield tmp_path
    monkeypatch.undo()
    cache.config.reload_config()


def is_loaded():
    """Call a new kernel, as a new process would."""
    compiled = kernel(double)
    assert compiled(21) == 42
    return bool(compiled.stats.cache_hits)


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-1], lambda b: b[:900] + bytes(512) + b[1412:], lambda b: b""]
)
def test_a_damaged_file_is_replaced(folder, damage):
    assert not is_loaded()
    (path,) = folder.rglob("*.nbc")
    path.write_bytes(damage(path.read_bytes()))
    assert [is_loaded(), is_loaded()] == [False, True]


def test_a_cache_that_cannot_be_written_is_read(folder, monkeypatch):
    assert not is_loaded()
    monkeypatch.setattr(cache, "_is_writable", lambda folder: False)
    assert is_loaded()


def test_a_full_disk_leaves_no_draft(folder, monkeypatch):
    def overflow(path, data):
        path.touch()
        raise OSError("No space left on device")

    monkeypatch.setattr(Path, "write_bytes", overflow)
    assert not is_loaded() and not list(folder.rglob("*.*"))


@pytest.mark.parametrize("internal", ["_reduce", "_rebuild"])
def test_a_change_in_numbas_cache_costs_only_a_compilation(folder, monkeypatch, internal):
    monkeypatch.delattr(cache.compiler.CompileResult, internal)
    assert [is_loaded(), is_loaded()] == [False, False]


def test_ctrl_c_in_a_call_back_from_llvm_is_not_lost(folder, monkeypatch):
    class Interrupts:
        def __del__(self):  # Python discards what is raised here, as it does there
            signal.raise_signal(signal.SIGINT)

    compiled, handler = kernel(double), signal.getsignal(signal.SIGINT)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(linking, "attend", lambda: Interrupts() and None)
        compiled(1)
    assert compiled(21) == 42
    assert signal.getsignal(signal.SIGINT) is handler and gc.isenabled()


@pytest.mark.parametrize("on_terminal", [False, True])
def test_a_long_wait_is_explained_once_on_a_terminal(folder, monkeypatch, capsys, on_terminal):
    monkeypatch.setattr(waiting._Wait, "told", False)
    monkeypatch.setattr(waiting, "_is_watched", lambda: on_terminal)
    for patience, value, lines in (np.inf, 1, 0), (0, 1, 0), (0, 1.0, on_terminal), (0, 1j, 0):
        monkeypatch.setattr(waiting, "PATIENCE_SECONDS", patience)
        kernel(double)(value)  # the second is loaded, not compiled
        assert capsys.readouterr().err.count("compiling") == lines


def test_the_explanation_stays_out_of_a_progress_bar(folder, monkeypatch, capsys):
    monkeypatch.setattr(waiting._Wait, "told", False)
    monkeypatch.setattr(waiting, "_is_watched", lambda: True)
    monkeypatch.setattr(waiting, "PATIENCE_SECONDS", 0)
    with Progress().stage("Work", 1, None):
        kernel(double)(1)
    assert waiting.NOTICE in capsys.readouterr().err.splitlines()


@helper
def scaled(x, by=3, plus=0):
    return x * by + plus


@helper
def first_negative(values):
    for at in range(len(values)):
        if values[at] < 0:
            return at
    if not len(values):
        raise ValueError("empty")
    return None


@by_type
def only_for_arrays(values):
    return (lambda values: values.size) if hasattr(values, "ndim") else None


def test_helpers_are_called_as_functions_are():
    @kernel
    def calls(values):
        at = first_negative(values)
        return scaled(2), scaled(2, 5), scaled(2.0, plus=1), -1 if at is None else at

    assert calls(np.array([1, -1])) == (6, 10, 7.0, 1) and calls(np.array([1]))[3] == -1
    with pytest.raises(ValueError, match="empty"):
        calls(np.empty(0, np.int64))
    with pytest.raises(TypingError, match="only_for_arrays"):
        kernel(lambda x: only_for_arrays(x))(1)


def builtins(a, b):
    return min(a, b), max(a, b, a), max((a, b)), int(b), a**2, a // b, a < b


@pytest.mark.parametrize(
    "a, b", [(3, -2.5), (np.nan, 1.5), (np.uint32(7), np.int8(-1)), (np.float32(0.1), True)]
)
def test_our_short_cuts_agree_with_numba(a, b):
    assert repr(kernel(builtins)(a, b)) == repr(njit(builtins, error_model="numpy")(a, b))
