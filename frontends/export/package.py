"""What makes a bundle an npm package: its JavaScript, its package.json and its README."""

import inspect
import json
from collections.abc import Iterable
from pathlib import Path
from string import Template

from ...agents.external.bundle import Manifest
from ...agents.external.bundle_inputs import counter_columns
from ...envs import Game

STATIC = Path(__file__).parent / "static"
NO_READER = STATIC / "no-reader.mjs"
RUNTIME = {"onnxruntime-web": ">=1.20"}


def position_reader(game: Game) -> Path:
    """The ES module for the game's notation: `NAME.mjs`, beside the game's class or among ours."""
    source = getattr(inspect.getmodule(type(game)), "__file__", None)
    folders = (*([Path(source).parent] if source else []), STATIC / "games")
    return next((file for folder in folders if (file := folder / f"{game.name}.mjs").is_file()), NO_READER)


def scripts(game: Game, method: str | None) -> dict[str, bytes]:
    """`method` is that of the bundle's search, and None if it holds no rules."""
    names = ["bot.mjs", "bot.d.mts", "game.d.mts", "common.mjs", "vite.jsx"]
    names += ["game.mjs", "vite-game.jsx"] * bool(method) + ["searches/search-worker.mjs"] * (
        method == "alphabeta"
    )
    sources = {Path(name).name: STATIC / name for name in names}
    sources |= {
        "position.mjs": position_reader(game),
        "search.mjs": STATIC / f"searches/{method or 'none'}.mjs",
    }
    return {name: source.read_bytes() for name, source in sources.items()}


def package_json(game: Game, method: str | None, files: Iterable[str]) -> str:
    exports = {".": _entry("bot", "vite"), **({"./game": _entry("game", "vite-game")} if method else {})}
    package = {
        "name": f"trono-{game.name}-bot",
        "version": "1.0.0",
        "description": f"A {game.name} bot, exported from Trono",
        "type": "module",
        "types": "./bot.d.mts",
        "exports": exports | {"./*": "./*"},
        "files": sorted(files),
        "engines": {"node": ">=18"},
        "peerDependencies": RUNTIME,
        "peerDependenciesMeta": {name: {"optional": method == "alphabeta"} for name in RUNTIME},
    }
    return json.dumps(package, indent=2) + "\n"


def _entry(module: str, under_vite: str) -> dict[str, object]:
    return {
        "types": f"./{module}.d.mts",
        "browser": {"development": f"./{under_vite}.jsx", "default": f"./{module}.mjs"},
        "default": f"./{module}.mjs",
    }


def readme(game: Game, manifest: Manifest) -> str:
    start = game.start()
    plain = {
        "board": game.encoding.grid.board(start.state).tolist(),
        "counters": {counter.name: int(start.state[counter.column]) for counter in counter_columns(game)},
    }
    defaults = {
        c.name: "" if c.default is None else f" (optional; {c.default} by default)" for c in manifest.counters
    }
    usage, page, rest = (
        (STATIC / "readme" / f"{name}.md").read_text(encoding="utf-8")
        for name in ("with-rules" if manifest.search else "without-rules", "page", "model")
    )
    runs_onnx = manifest.search != "alphabeta"
    return Template(f"{usage}\n{rest}").substitute(
        install="Run `npm install onnxruntime-web` in your project. " * runs_onnx,
        imports='import * as ort from "onnxruntime-web";\n' * runs_onnx,
        ort="ort" * runs_onnx,
        page=page if runs_onnx else 'A page with no bundler takes it in a `<script type="module">`.\n',
        game=manifest.game,
        agent=manifest.source.agent,
        fingerprint=manifest.source.fingerprint,
        rules=", ".join(f"`{name}={value}`" for name, value in manifest.rules.items()) or "the usual ones",
        position=json.dumps(plain if position_reader(game) == NO_READER else str(start)),
        legal=json.dumps(start.legal_actions()),
        sampling=manifest.sampling,
        letters=manifest.piece_letters,
        ports=port_rows(manifest),
        counters="\n".join(
            f"| {place} | `{counter.name}` | {counter.meaning}{defaults[counter.name]} |"
            for place, counter in enumerate(manifest.counters)
        ),
    )


def port_rows(manifest: Manifest) -> str:
    """The model's inputs and outputs, as the rows of a table."""
    return "\n".join(
        f"| `{name}` | {port.type} | {' x '.join(map(str, port.shape))} | {port.meaning} |"
        for name, port in (manifest.inputs | manifest.outputs).items()
    )
