"""The board as a static site: the page of `trono play`, with the bundle in place of its server."""

import json
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Mapping
from pathlib import Path

from ...arena.analysis.examiner import SECOND_LOOK, SUSPECT, USUAL_NODES
from ...arena.analysis.judging import BLUNDER
from ...envs import Game
from ...runtime.errors import TronoError
from ...runtime.files import cache_root, write_atomically
from ..web.hints import HINT_CHOICES, HINT_NODES
from ..web.levels import LEVELS, POLICY_LEVELS
from ..web.offers import Offer

PAGE = Path(__file__).parents[1] / "web" / "static"
OWN = Path(__file__).parent / "static" / "site"  # its api.js replaces the page's
RUNTIME_VERSION = "1.31.1"  # of onnxruntime-web
RUNTIME_FILES = ("ort.wasm.bundle.min.mjs", "ort-wasm-simd-threaded.wasm")
FIRST_LEVEL = "club"


def site_files(game: Game, method: str, needed: Mapping[str, bytes]) -> dict[str, bytes | str]:
    """By their paths. `method` is that of the bundle's search, and `needed` has the bot's large files."""
    files: dict[str, bytes | str] = {
        f"static/{file.relative_to(folder).as_posix()}": file.read_bytes()
        for folder in (PAGE, OWN)
        for file in sorted(folder.rglob("*.*"))
    }
    files["index.html"] = files.pop("static/index.html")
    levels = LEVELS if method == "alphabeta" else POLICY_LEVELS
    table = game.actions
    runtime = (
        {}
        if method == "alphabeta"
        else {f"static/onnxruntime/{name}": data for name, data in _runtime().items()}
    )
    large = {**needed, **{name: data for name, data in runtime.items() if name.endswith(".wasm")}}
    about = {
        "downloads": {name: len(data) for name, data in large.items()},
        "offer": Offer(game, {}).view().model_dump() | {"bots": list(levels), "default_bot": FIRST_LEVEL},
        "default_rules": {name: option.default for name, option in game.options.items()},
        "levels": levels,
        "runtime": method != "alphabeta" and f"./onnxruntime/{RUNTIME_FILES[0]}",
        "hint_nodes": HINT_NODES,
        "hint_choices": HINT_CHOICES,
        "blunder": BLUNDER,
        "review_nodes": USUAL_NODES,
        "second_look": SECOND_LOOK,
        "suspect": SUSPECT,
        "marked_squares": dict(game.marked_squares),
        "kind_names": table.kind_names,
        "squares": game.encoding.squares.tolist(),
        **{name: getattr(table, name).tolist() for name in ("kinds", "sources", "targets")},
    }
    files["static/about.js"] = f"export default {json.dumps(about, separators=(',', ':'))};\n"
    return files | runtime


def _runtime() -> dict[str, bytes]:
    """ONNX Runtime for the browser is larger than all of Trono, so npm fetches it, once."""
    folder = cache_root() / f"onnxruntime-web-{RUNTIME_VERSION}"
    if not all((folder / name).is_file() for name in RUNTIME_FILES):
        package = f"onnxruntime-web@{RUNTIME_VERSION}"
        need = f"this site needs {package}, and"
        otherwise = f"or put {' and '.join(RUNTIME_FILES)} from that package's dist folder in {folder}"
        npm = shutil.which("npm")
        if not npm:
            raise TronoError(f"{need} there is no npm to fetch it; install Node.js, {otherwise}")
        with tempfile.TemporaryDirectory() as scratch:
            done = subprocess.run(
                [npm, "pack", package, "--loglevel=error"], cwd=scratch, capture_output=True
            )
            if done.returncode:
                cause = " ".join(done.stderr.decode(errors="replace").splitlines()[:2])
                raise TronoError(f"{need} npm could not fetch it ({cause}); try again, {otherwise}")
            with tarfile.open(next(Path(scratch).glob("*.tgz"))) as archive:
                for name in RUNTIME_FILES:
                    file = archive.extractfile(f"package/dist/{name}")
                    assert file
                    write_atomically(folder / name, file.read())
    return {name: (folder / name).read_bytes() for name in RUNTIME_FILES}
