"""The one file, run with no arguments, that a chess GUI or lichess-bot takes for an engine."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from distlib.scripts import ScriptMaker

from ...runtime.files import Kind, cache_root, check_outputs, write_atomically

MARK = "# An engine that `trono engine --out` wrote."
LAUNCHER = Kind("an engine", rb"(?s)(?:#!.{0,4096}?" + MARK.encode() + rb")|MZ.*distlib")
_SCRIPT = """{mark}
import os
import sys

# A GUI starts it in any folder, and a service under any user.
if os.path.isdir({folder!a}):
    os.chdir({folder!a})
os.environ.setdefault("TRONO_CACHE_DIR", {cache!a})

from trono.cli import main

sys.argv[1:] = {arguments!a}
main()
"""


def launcher_path(out: Path) -> Path:
    return out.with_suffix(".exe") if os.name == "nt" else out


def check_launcher(out: Path, force: bool) -> None:
    check_outputs((launcher_path(out), LAUNCHER), force=force)


def write_launcher(out: Path, arguments: Sequence[str]) -> Path:
    """It runs `trono` with these arguments, under this Python."""
    script = _SCRIPT.format(
        mark=MARK, folder=os.getcwd(), cache=str(cache_root().resolve()), arguments=list(arguments)
    )
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "engine").write_text(f"#!python -P\n{script}", encoding="ascii")
        # It knows a shebang's limits, and on Windows makes an .exe.
        maker = ScriptMaker(folder, os.path.join(folder, "made"))
        (made,) = maker.make("engine")
        path = launcher_path(out)
        write_atomically(path, Path(made).read_bytes())
    if path.is_file():  # and no device
        path.chmod(0o755)
    return path
