"""Finding the module for some kernels: among those that are shipped, in the cache, or by compiling them."""

import contextlib
import hashlib
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ...errors import TronoError
from ...files import cache_root, write_atomically
from ...notices import notify
from ..cache import describe
from .compiling import compile_module
from .entries import Entries

LINKER = "wasm-ld"


def digest_of(entries: Entries) -> str:
    """Of the kernels' source and constants, and of how they are compiled. It is the same on any machine."""
    digest = hashlib.sha256(Path(__file__).with_name("compiling.py").read_text(encoding="utf-8").encode())
    for name, entry in entries.items():
        digest.update(f"{name}{entry.parameters}".encode())
        digest.update(b"".join(describe(entry.kernel, (), set(), by_source=True)))
    return digest.hexdigest()[:16]


def find_module(entries_of: Callable[[Any], Entries], subject: Any, shipped: Path) -> bytes | None:
    """None if it would have to be compiled, and there is no linker."""
    digest = digest_of(entries_of(subject))
    for file in shipped.glob(f"*-{digest}.wasm"):
        return file.read_bytes()
    with contextlib.suppress(OSError):
        return (cache_root() / "wasm" / f"{digest}.wasm").read_bytes()
    linker = shutil.which(LINKER)
    if not linker:
        return None
    notify("Compiling kernels to WebAssembly; later exports reuse them.")
    module = compile_module(entries_of, subject, linker)
    with contextlib.suppress(TronoError):  # a failing disk only costs time
        write_atomically(cache_root() / "wasm" / f"{digest}.wasm", module)
    return module


def with_sections(module: bytes, sections: Mapping[str, bytes]) -> bytes:
    """Adds custom sections, which a host can read by their names."""
    return module + b"".join(b"\0" + _sized(_sized(name.encode()) + data) for name, data in sections.items())


def _sized(data: bytes) -> bytes:
    """After its length in LEB128, which may be padded to five bytes."""
    return bytes(len(data) >> 7 * place & 0x7F | (0x80 if place < 4 else 0) for place in range(5)) + data
