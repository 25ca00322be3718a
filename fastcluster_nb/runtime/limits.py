"""How much memory this process may still take."""

import contextlib
import os
import re
import sys
from pathlib import Path


def available_bytes() -> int:
    """Linux says what is free and what a container allows; other systems, at most what is fitted."""
    limits = [sys.maxsize]
    with contextlib.suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    with contextlib.suppress(OSError):
        free = re.findall(r"MemAvailable:\s*(\d+) kB", Path("/proc/meminfo").read_text())
        limits += [1024 * int(kilobytes) for kilobytes in free]
    with contextlib.suppress(OSError, ValueError):  # "max" means no limit
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limits)
