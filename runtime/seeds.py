"""Independent random streams from one seed."""

import zlib
from numbers import Integral

import numpy as np

from .errors import InputError


def generator(seed: int | None, *purpose: int | str) -> np.random.Generator:
    """A stream that shares nothing with those of other seeds or purposes. `None` is unpredictable."""
    if seed is not None and (not isinstance(seed, Integral) or seed < 0):
        raise InputError(f"a seed is a whole number from 0 up, not {seed!r}")
    key = [zlib.crc32(part.encode()) if isinstance(part, str) else int(part) for part in purpose]
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


def derive_seed(seed: int | None, *purpose: int | str) -> int:
    """A seed for `purpose`, for code that takes a number rather than a generator."""
    return int(generator(seed, *purpose).integers(2**63))
