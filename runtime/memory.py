"""How much memory this process may have, and how it keeps what it has."""

import contextlib
import ctypes
import platform
import sys
from pathlib import Path

import psutil

from .errors import InputError

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def require_memory(needed: int, setting: str) -> None:
    """Refuse now what the system would later end without a word."""
    limits = [psutil.virtual_memory().total]
    if sys.platform == "linux":
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])  # -1 where there is none
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(_CONTAINER_LIMIT.read_text()))
    if needed > (limit := min(limit for limit in limits if limit > 0)):
        raise InputError(
            f"{setting} needs about {needed // 10**9:,} GB of memory, and there are {limit / 1e9:,.1f} GB"
        )


def keep_freed_memory() -> None:
    """glibc hands each minibatch's arrays back to the system, and the threads then queue for new pages."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)  # the most that it allows
        mallopt(_M_TRIM_THRESHOLD, 256 << 20)
