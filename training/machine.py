"""Fitting training to the machine: threads, precision and memory."""

import contextlib
import ctypes
import platform
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import psutil
import torch

from ..envs import Game
from ..runtime.errors import InputError
from ..runtime.executor import usable_cores
from .settings import Hyperparameters

MAX_DEFAULT_THREADS = 4  # beyond this they mostly wait for the interpreter's lock

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h

Spread = Callable[..., list[Any]]


def count_threads(settings: Hyperparameters, device: torch.device) -> int:
    if device.type != "cpu":
        return 1
    return min(
        settings.threads or min(usable_cores(), MAX_DEFAULT_THREADS), settings.num_envs, settings.batch_size
    )


def use_bfloat16(precision: str, device: torch.device) -> bool:
    """`auto` takes bfloat16 only where the hardware has it, since emulating it is slower than float32."""
    if precision != "auto":
        return precision == "bfloat16"
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    probes = ("_is_avx512_bf16_supported", "_is_amx_tile_supported")
    return device.type == "cpu" and any(getattr(torch.cpu, probe, bool)() for probe in probes)


def check_memory(game: Game, settings: Hyperparameters) -> None:
    # A rollout is held about three times over while its parts are joined.
    needed = 3 * settings.num_envs * settings.n_steps * (2 * game.width + 64)
    needed += max(settings.num_envs, min(settings.batch_size, settings.num_envs * settings.n_steps)) * 16_000
    if needed > (total := psutil.virtual_memory().total):
        raise InputError(
            f"num_envs={settings.num_envs} with n_steps={settings.n_steps} needs about "
            f"{needed / 1e9:,.0f} GB of memory, and this machine has {total / 1e9:,.0f} GB"
        )


def keep_freed_memory() -> None:
    """glibc hands each minibatch's arrays back to the system, and the threads then queue for new pages."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)  # the most that it allows
        mallopt(_M_TRIM_THRESHOLD, 256 << 20)


@contextlib.contextmanager
def thread_team(size: int) -> Iterator[Spread]:
    """Gives a `map` that runs on `size` threads, this one among them.

    Each thread takes a whole share of the games or of a minibatch, kernels and all. torch's own threads
    could split only its large operations, and would compete for the cores, so they are off.
    """
    keep_freed_memory()
    usual = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with ThreadPoolExecutor(max(size - 1, 1), initializer=torch.set_num_threads, initargs=(1,)) as pool:

            def spread(function: Callable[..., Any], *columns: Any) -> list[Any]:
                first, *others = zip(*columns, strict=True)
                futures = [pool.submit(function, *arguments) for arguments in others]
                return [function(*first), *(future.result() for future in futures)]

            yield spread
    finally:
        torch.set_num_threads(usual)
