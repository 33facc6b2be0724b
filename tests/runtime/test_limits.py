"""Containers and schedulers, as folders laid out like theirs."""

import os
from types import SimpleNamespace

import psutil
import pytest

from trono.runtime import InputError, limits
from trono.runtime.memory import require_memory

GB = 1 << 30


@pytest.fixture
def host(tmp_path, monkeypatch):
    """One of 64 cores and 512 GB. Calling it lays out its cgroups."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(64), raising=False)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=512 * GB))
    monkeypatch.setattr(limits, "_GROUPS", tmp_path)
    monkeypatch.setattr(limits, "_DEVICES", tmp_path)
    monkeypatch.setattr(limits, "_MEMBERSHIP", tmp_path / "own")
    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)

    def lay_out(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return lay_out


VERSION_1 = {"own": "5:memory:/docker/ab\n3:cpu,cpuacct:/docker/ab\n0::/", "cpu/cpu.cfs_period_us": 50000}
CASES = {
    "no cgroups": ({}, 64, 512),
    "docker": ({"own": "0::/", "cpu.max": "250000 100000", "memory.max": 3 * GB}, 2, 3),
    "unlimited": ({"own": "0::/", "cpu.max": "max 100000", "memory.max": "max"}, 64, 512),
    "a parent's limit": (
        {
            "own": "0::/job/step",
            "job/cpu.max": "1000 100000",
            "job/memory.max": 8 * GB,
            "job/step/memory.max": "max",
        },
        1,
        8,
    ),
    "docker, version 1": (
        VERSION_1 | {"cpu/cpu.cfs_quota_us": 200000, "memory/memory.limit_in_bytes": GB},
        4,
        1,
    ),
    "unlimited, version 1": (
        VERSION_1 | {"cpu/cpu.cfs_quota_us": -1, "memory/memory.limit_in_bytes": 2**63 - 4096},
        64,
        512,
    ),
    "slurm, version 1": (
        {"own": "4:memory:/slurm/job_7/step_0", "memory/slurm/job_7/memory.limit_in_bytes": 5 * GB},
        64,
        5,
    ),
}


@pytest.mark.parametrize(("files", "cores", "gigabytes"), CASES.values(), ids=CASES)
def test_cgroups_limit_the_cores_and_the_memory(host, files, cores, gigabytes):
    host(files)
    assert (limits.usable_cores(), limits.usable_memory()) == (cores, gigabytes * GB)


@pytest.mark.parametrize(
    ("variables", "cores", "gigabytes"),
    [
        ({"CPUS_PER_TASK": "4", "CPUS_ON_NODE": "8", "MEM_PER_CPU": "2048"}, 4, 16),
        ({"CPUS_ON_NODE": "8", "MEM_PER_NODE": "6144"}, 8, 6),
        ({"CPUS_PER_TASK": "", "MEM_PER_NODE": "0"}, 64, 512),  # 0 asks for all of it
    ],
)
def test_slurms_allocation_counts_without_cgroups(host, monkeypatch, variables, cores, gigabytes):
    for name, text in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", text)
    assert limits.usable_cores() == cores
    require_memory(gigabytes * GB, "this")
    with pytest.raises(InputError, match="this needs about"):
        require_memory(gigabytes * GB + 1, "this")


def for_each(name, values):
    return {f"system/cpu/cpu{cpu}/{name}": value for cpu, value in enumerate(values)}


PAIRS = for_each("topology/thread_siblings_list", [f"{cpu % 32},{cpu % 32 + 32}" for cpu in range(64)])
HYBRID = for_each("topology/thread_siblings_list", [f"{cpu & ~1}-{cpu | 1}" for cpu in range(12)])


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, 64),
        (PAIRS, 32),
        (PAIRS | {"own": "0::/", "cpu.max": "150000 100000"}, 1),
        (HYBRID | {"cpu_atom/cpus": "12-63"}, 6),
        (for_each("cpu_capacity", [1024, 1024, 980, 980, *[400] * 60]), 4),
    ],
)
def test_hyperthreads_and_efficiency_cores_are_no_full_cores(host, monkeypatch, files, cores):
    monkeypatch.setattr(limits.sys, "platform", "linux")
    host(files)
    assert limits.full_cores() == cores


@pytest.mark.parametrize(
    ("system", "threads", "physical", "cores"),
    [("darwin", 12, 12, 8), ("win32", 20, 14, 6), ("win32", 16, 8, 8), ("win32", 8, 8, 8)],
)
def test_nor_are_they_on_other_systems(host, monkeypatch, system, threads, physical, cores):
    monkeypatch.setattr(limits, "sys", SimpleNamespace(platform=system))
    monkeypatch.setattr(psutil, "cpu_count", lambda logical=True: threads if logical else physical)
    monkeypatch.setattr(
        limits.subprocess, "run", lambda *_, **__: SimpleNamespace(returncode=0, stdout=b"8\n")
    )
    assert limits.full_cores() == cores
