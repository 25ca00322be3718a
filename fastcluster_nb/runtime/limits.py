"""How much memory this process may still take."""

import contextlib
import os
import re
import sys
from pathlib import Path

#: Bytes for which the system is not asked.
ALWAYS_FITS = 2**24


def _number(path: str, label: str = "") -> int:
    """Read the figure after a label in one of Linux's tables. No limit, or no table, is a huge one."""
    with contextlib.suppress(OSError):
        if found := re.search(rf"^{label}\s*(\d+)( kB)?", Path(path).read_text(), re.MULTILINE):
            return int(found[1]) * (1024 if found[2] else 1)
    return sys.maxsize


def available_bytes() -> int:
    """Linux says what is free and what limits leave; other systems, at most what is fitted."""
    rooms = [_number("/proc/meminfo", "MemAvailable:")]
    with contextlib.suppress(AttributeError, ValueError, OSError):
        rooms.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for limit, usage in [
        (("/proc/self/limits", "Max data size"), ("/proc/self/status", "VmData:")),
        (("/proc/self/limits", "Max address space"), ("/proc/self/status", "VmSize:")),
        (("/sys/fs/cgroup/memory.max",), ("/sys/fs/cgroup/memory.stat", "anon ")),
        (("/sys/fs/cgroup/memory/memory.limit_in_bytes",), ("/proc/self/status", "RssAnon:")),
    ]:
        if (most := _number(*limit)) < sys.maxsize:
            rooms.append(max(most - _number(*usage), 0))
    return min(rooms)


def fits(size: int) -> bool:
    return size <= ALWAYS_FITS or size <= available_bytes()
