"""How much memory this process may still take, and arrays that lie on disk when it has no room."""

import contextlib
import math
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil
from numpy.typing import DTypeLike

from .arrays import Array

#: Bytes for which the system is not asked.
ALWAYS_FITS = 2**24

_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_IN_MEMORY = {"tmpfs", "ramfs", "devtmpfs"}


def available_bytes() -> int:
    """Return the least that the machine, `ulimit` and Linux's control groups leave."""
    rooms = [sys.maxsize]
    for source in _machine_room, _process_rooms, _cgroup_rooms:
        with contextlib.suppress(OSError, psutil.Error):  # a sandbox may hide any of them
            rooms.extend(source())
    return max(min(rooms), 0)


def fits(size: int) -> bool:
    return size <= ALWAYS_FITS or size <= available_bytes()


def _machine_room() -> Iterator[int]:
    """macOS calls little available until it is asked, and then compresses what is idle."""
    memory = psutil.virtual_memory()
    yield memory.total - memory.wired if sys.platform == "darwin" else memory.available


def _process_rooms() -> Iterator[int]:
    if sys.platform == "linux":
        import resource

        for kind, usage in (resource.RLIMIT_AS, "vms"), (resource.RLIMIT_DATA, "data"):
            if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
                yield limit - getattr(psutil.Process().memory_info(), usage)


def _cgroup_rooms() -> Iterator[int]:
    """Containers, Slurm and systemd may limit this process's group, or any group above it."""
    for controllers, group in re.findall(r"^\d+:(|memory):/(.*)$", _MEMBERSHIP.read_text(), re.M):
        limit_file = "memory.limit_in_bytes" if controllers else "memory.max"  # version 1 or 2
        for folder in Path(group), *Path(group).parents:
            with contextlib.suppress(OSError, ValueError):  # no limit is "max", or no file
                folder = _CGROUPS / controllers / folder
                yield int((folder / limit_file).read_text()) - _cgroup_usage(folder)


def _cgroup_usage(folder: Path) -> int:
    """Count what cannot be evicted. Where the group does not say, this process is all that we know."""
    with contextlib.suppress(OSError):
        table = (folder / "memory.stat").read_text()
        for names in "total_rss|total_shmem", "anon|shmem":
            if figures := re.findall(rf"^(?:{names}) (\d+)$", table, re.M):
                return sum(map(int, figures))
    return int(psutil.Process().memory_info().rss)


def roomy_empty(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Like `np.empty`, but in a nameless file if memory is short. The file goes when the array does."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if not fits(3 * size):  # such arrays seldom come alone
        for folder in filter(_is_on_disk, _scratch_folders()):
            with contextlib.suppress(OSError), tempfile.TemporaryFile(dir=folder) as file:
                if hasattr(os, "posix_fallocate"):  # a full disk is an error now, not a crash later
                    os.posix_fallocate(file.fileno(), 0, size)
                return np.memmap(file, dtype, "w+", shape=shape)
        if not fits(size):
            raise MemoryError(
                f"An array of {size / 1e9:,.1f} GB fits neither in memory nor in a temporary file. "
                "Set TMPDIR to a folder on a disk that has room for it."
            )
    return np.empty(shape, dtype)


def folder_on_disk() -> str | None:
    """Return the best of the usual places for temporary files that does not itself take memory."""
    writable = (folder for folder in _scratch_folders() if os.access(folder, os.W_OK))
    return next(filter(_is_on_disk, writable), None)


def _scratch_folders() -> Iterator[str]:
    with contextlib.suppress(FileNotFoundError):
        yield tempfile.gettempdir()
    yield from ("/var/tmp", os.path.expanduser("~"))


def _is_on_disk(folder: str) -> bool:
    path = Path(folder).resolve()
    mounts = {Path(each.mountpoint): each.fstype for each in psutil.disk_partitions(all=True)}
    return next((mounts[at] for at in (path, *path.parents) if at in mounts), "") not in _IN_MEMORY
