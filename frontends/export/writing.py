"""Making a bundle: gather its files, check them aside, and only then put them in their place."""

import json
import os
import shlex
import tempfile
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rich.text import Text

from ...agents import Agent, load_agent
from ...agents.baselines import RandomAgent
from ...agents.external import BUNDLE_MANIFEST, bundle
from ...agents.loading import AgentLike
from ...agents.network_agent import NetworkAgent, get_weights
from ...agents.search.alphabeta.nnue_agent import NnueAgent
from ...agents.storage.checkpoint import CheckpointHeader, write_tensors
from ...envs.adapters.imported import ImportedGame
from ...envs.layout import Array
from ...networks.nnue import NO_CODE, Nnue
from ...runtime.compile.wasm.store import LINKER
from ...runtime.errors import InputError, TronoError, TronoWarning
from ...runtime.files import write_atomically
from . import imported
from .checking import TOLERANCE, largest_differences, played_states, varied, vectors
from .graph import build_model
from .manifest import describe, plain_inputs
from .modules import RULES_FILE, SEARCH_FILE, Modules, build_modules
from .package import NO_READER, package_json, position_reader, readme, scripts
from .site import site_files
from .staging import digest_of, edited_files, own_files, staged, users_files

POSITIONS = 1000

Files = dict[str, bytes | str]  # by their paths


class Exported(NamedTuple):
    path: Path
    game: str
    fingerprint: str  # of the weights
    model_bytes: int
    positions: int  # on which the bundle was checked
    probability_error: float  # the largest differences from torch on those
    value_error: float
    search: str | None = None  # "tree" or "alphabeta" if it holds the rules
    site: bool = False

    def to_json(self) -> dict[str, object]:
        return {**self._asdict(), "path": str(self.path)}

    def __rich__(self) -> Text:
        holds = {
            None: "no rules",
            "tree": "the rules and tree search",
            "alphabeta": "the rules and alpha-beta",
        }
        serving = f"\nTo play it, serve it: python -m http.server -d {shlex.quote(str(self.path))}"
        return Text(
            f"Exported a bot for {self.game} to {self.path}. Its model has {self.model_bytes / 1e6:.1f} MB. "
            f"It holds {holds[self.search]}.\n"
            f"On {self.positions:,} positions it is within {self.probability_error:.1e} of torch's "
            f"probabilities, and {self.value_error:.1e} of its values.{serving * self.site}"
        )


def export(
    agent: AgentLike, out: str | os.PathLike[str], *, seed: int = 0, site: bool = False, force: bool = False
) -> Exported:
    """Write an agent and its game's rules as a bundle, which plays without Python.

    Args:
        agent: A network: its name, its path, an `Agent` or a model.
        out: A new or empty folder, or an older bundle.
        seed: Fixes the positions on which the bundle is checked against torch.
        site: Add a web page that plays it.
        force: Replace files that were edited there, or make a plain bundle of a site.

    Returns:
        What was written, and how closely it agrees with torch.
    """
    out = Path(out)
    older = own_files(out)  # these two fail now, if they are going to
    if not force:
        edited_files(out)
        site = site or "static/about.js" in older
    if not isinstance(agent, Agent):
        agent = load_agent(agent)
    if not isinstance(agent, NetworkAgent):
        raise InputError(
            f"cannot export {agent.label}: only a torch network can be, such as champion, a checkpoint or a "
            "run; search: and top: can go in front of its bundle afterwards"
        )
    game = agent.game
    modules = _modules(agent, site)
    method = modules.method if modules else None
    if isinstance(agent, NnueAgent):
        agent = agent.without_search()
    states = played_states(agent, POSITIONS, seed)
    if isinstance(game, ImportedGame):
        manifest, files = _of_imported_game(agent, game, states)
    else:
        manifest, files = _of_own_game(agent, modules, states, site)
    model = files[bundle.MODEL_FILE]
    later = _written_later(method)
    kept = [] if force else users_files(out, files)
    files = {name: content for name, content in files.items() if name not in kept}
    manifest.files = sorted([*files, *later])
    # It is checked far from `out`, where whatever a killed export leaves might be published.
    with tempfile.TemporaryDirectory(prefix="trono-bundle-") as scratch:
        folder = Path(scratch)
        for name, content in files.items():
            write_atomically(folder / name, content)
        if method == "alphabeta":
            _write_network(agent, folder / bundle.NETWORK_FILE)
        _write_manifest(manifest, folder)
        manifest.digests = {name: digest_of(folder / name) for name in manifest.files}
        _write_manifest(manifest, folder)
        errors = largest_differences(agent, bundle.load(folder, game, seed), states)
        if not all(error <= TOLERANCE for error in errors):
            raise TronoError(
                f"the ONNX model of {agent.label} differs from torch by {errors[0]:.2g} in a probability and "
                f"{errors[1]:.2g} in a value, where {TOLERANCE} is allowed; nothing was written"
            )
        with staged(out, kept) as beside:
            for name in manifest.files:
                write_atomically(beside / name, (folder / name).read_bytes())
    fingerprint = manifest.source.fingerprint
    return Exported(out, game.name, fingerprint, len(model), len(states), *errors, method, site)


def _of_own_game(
    agent: NetworkAgent, modules: Modules | None, states: Array, site: bool
) -> tuple[bundle.Manifest, Files]:
    game = agent.game
    method = modules.method if modules else None
    model = build_model(game, agent.network)
    manifest = describe(agent, model, method, plain_inputs(game))
    cases = ",\n".join(map(json.dumps, vectors(agent, varied(game, states))))
    files: Files = {
        bundle.MODEL_FILE: model,
        "README.md": readme(game, manifest),
        "vectors.json": f'{{"tolerance": {TOLERANCE}, "vectors": [\n{cases}\n]}}\n',
        **({RULES_FILE: modules.rules, SEARCH_FILE: modules.search} if modules else {}),
        **scripts(game, method),
    }
    files["package.json"] = package_json(game, method, [*files, *_written_later(method)])
    if site and modules:
        needed = {RULES_FILE: modules.rules, SEARCH_FILE: modules.search}
        needed |= {} if method == "alphabeta" else {bundle.MODEL_FILE: model}
        files |= site_files(game, modules.method, needed)
    return manifest, files


def _of_imported_game(
    agent: NetworkAgent, game: ImportedGame, states: Array
) -> tuple[bundle.Manifest, Files]:
    # Random games too, since a trained agent may play only a few lines.
    sample = np.vstack([states, played_states(RandomAgent(game), POSITIONS, 0)])
    model, inputs = imported.build_model(game, agent.network, sample)
    manifest = describe(agent, model, None, inputs)
    return manifest, {bundle.MODEL_FILE: model, **imported.other_files(agent, manifest, states)}


def _written_later(method: str | None) -> list[str]:
    return [BUNDLE_MANIFEST, *[bundle.NETWORK_FILE] * (method == "alphabeta")]


def _modules(agent: NetworkAgent, site: bool) -> Modules | None:
    """None if the rules cannot travel. That is an error for a site, and a warning if more was to be had."""
    game = agent.game
    modules = None
    lack = f"{game.name} {'rolls dice' if game.max_dice else 'has no kernels()'}"
    lack = f"{game.name} has its rules in another library" if isinstance(game, ImportedGame) else lack
    portable = game._portable()
    if portable:
        lack = f"compiling the kernels of {game.name} takes {LINKER}, from LLVM's lld"
        modules = build_modules(agent)
    if site and isinstance(game, ImportedGame):
        raise InputError(
            f"a site needs the rules in its bundle, and {lack}; export without --site, and give the model "
            "rules in JavaScript, as Trono's examples/web/connect_four.html does"
        )
    if site and not modules:
        raise InputError(f"a site needs the rules in its bundle, and this one would hold none: {lack}")
    if site and "writePosition" not in (reader := position_reader(game)).read_text(encoding="utf-8"):
        where = f"{game.name}.mjs, beside its class" if reader == NO_READER else reader
        raise InputError(
            f"a site needs the notation of {game.name}: readPosition and writePosition in {where}"
        )
    if not modules and (portable or isinstance(agent, NnueAgent)):
        warnings.warn(f"the bundle holds no rules and no search: {lack}", TronoWarning, 3)
    return modules


def _write_manifest(manifest: bundle.Manifest, folder: Path) -> None:
    write_atomically(folder / BUNDLE_MANIFEST, manifest.model_dump_json(indent=1) + "\n")


def _write_network(agent: NetworkAgent, path: Path) -> None:
    """As a plain `nnue` checkpoint, with which Trono searches when it is given the bundle."""
    assert isinstance(agent.network, Nnue)
    game = agent.game
    network = agent.network
    sizes = {
        "width": network.bias.shape[1],
        "flip": bool(network.focus[0] != NO_CODE),
        "buckets": network.buckets,
    }
    header = CheckpointHeader(
        game=game.name,
        rules=game.rules,
        env_version=game.version,
        network="nnue",
        network_kwargs=sizes,
        step=agent.step or 0,
    )
    write_tensors(path, header, get_weights(network))
