"""Rebuilds the WebAssembly that Trono ships, after a change to the kernels of the rules or the searches.

It needs `wasm-ld`, from LLVM's lld.
"""

import argparse
import shutil
import sys

from trono.frontends.export.modules import SHIPPED, shipped_modules
from trono.runtime.compile.wasm.compiling import compile_module
from trono.runtime.compile.wasm.store import LINKER


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", action="store_true", help="also what is up to date")
    asked = parser.parse_args()
    linker = shutil.which(LINKER) or sys.exit(f"error: there is no {LINKER}; install LLVM's lld")
    wanted = shipped_modules()
    SHIPPED.mkdir(exist_ok=True)
    for name, (entries_of, game) in wanted.items():
        if asked.all or not (SHIPPED / name).exists():
            print(f"{name}: {(SHIPPED / name).write_bytes(compile_module(entries_of, game, linker)):,} bytes")
    for file in SHIPPED.iterdir():
        if file.name not in wanted:
            file.unlink()


if __name__ == "__main__":
    main()
