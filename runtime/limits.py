"""The cores and memory that this process may use, which a container or a scheduler may have cut down."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import psutil

_MEMBERSHIP = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")
_DEVICES = Path("/sys/devices")
FAST_SHARE = 0.8  # of the fastest core's capacity


def usable_cores() -> int:
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    limits.append(_slurm("CPUS_PER_TASK") or _slurm("CPUS_ON_NODE"))
    for group in _control_groups("cpu"):
        quota = _numbers(group / "cpu.max") or _numbers(
            group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us"
        )
        if len(quota) == 2 and quota[0] > 0:  # microseconds, and the period that they are for
            limits.append(max(1, quota[0] // quota[1]))
    return min(limit for limit in limits if limit > 0)


def full_cores() -> int:
    """For processes that keep in step, and so all go at the pace of a hyperthread or an efficiency core."""
    if sys.platform == "linux":
        count = _full_cores_of_linux()
    elif sys.platform == "darwin":
        asked = subprocess.run(["/usr/sbin/sysctl", "-n", "hw.perflevel0.physicalcpu"], capture_output=True)
        count = int(asked.stdout) if asked.returncode == 0 else psutil.cpu_count(logical=False)
    else:
        # Where only some cores have a second thread, those are the fast ones.
        physical = psutil.cpu_count(logical=False) or 1
        count = min(physical, (psutil.cpu_count() or 1) - physical) or physical
    return max(1, min(count or usable_cores(), usable_cores()))


def _full_cores_of_linux() -> int:
    folders = {cpu: _DEVICES / "system" / "cpu" / f"cpu{cpu}" for cpu in os.sched_getaffinity(0)}
    capacities = {cpu: sum(_numbers(folder / "cpu_capacity")) for cpu, folder in folders.items()}
    fast = {cpu for cpu in folders if capacities[cpu] >= FAST_SHARE * max(capacities.values())}
    fast = fast - _listed_cpus(_DEVICES / "cpu_atom" / "cpus") or fast  # Intel's efficiency cores
    return len(
        {min(_listed_cpus(folders[cpu] / "topology" / "thread_siblings_list") | {cpu}) for cpu in fast}
    )


def _listed_cpus(file: Path) -> set[int]:
    """From a list such as `0-3,8`. Empty if the file is missing."""
    with contextlib.suppress(OSError, ValueError):
        spans = [list(map(int, span.split("-"))) for span in file.read_text().split(",")]
        return {cpu for span in spans for cpu in range(span[0], span[-1] + 1)}
    return set()


def usable_memory() -> int:
    """In bytes."""
    megabytes = _slurm("MEM_PER_NODE") or _slurm("MEM_PER_CPU") * _slurm("CPUS_ON_NODE")
    limits = [psutil.virtual_memory().total, megabytes << 20]
    if sys.platform == "linux":
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
    for group in _control_groups("memory"):
        limits += _numbers(group / "memory.max") or _numbers(group / "memory.limit_in_bytes")
    return min(limit for limit in limits if limit > 0)  # no limit is 0 or -1


def _control_groups(controller: str) -> Iterator[Path]:
    """The folders of our cgroup and of those above it, in versions 1 and 2. A limit may be on any of them."""
    with contextlib.suppress(OSError):
        for line in os.fsdecode(_MEMBERSHIP.read_bytes()).splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                root = _GROUPS / controller if controllers else _GROUPS
                own = Path(path.lstrip("/"))
                yield from (root / group for group in (own, *own.parents))


def _numbers(*files: Path) -> list[int]:
    """Empty if a file is missing, or says `max`."""
    with contextlib.suppress(OSError, ValueError):
        return [int(word) for file in files for word in file.read_text().split()]
    return []


def _slurm(name: str) -> int:
    """A cluster need not enforce these by cgroups, and may still end a job that takes more."""
    text = os.environ.get(f"SLURM_{name}", "")
    return int(text) if text.isdecimal() else 0
