"""A bundle's WebAssembly: the game's rules and a search, each with what its JavaScript must know of it."""

import dataclasses
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...agents.external.bundle_inputs import counter_columns
from ...agents.network_agent import NetworkAgent
from ...agents.search.alphabeta import agent as alphabeta
from ...agents.search.alphabeta import searcher, workspace
from ...agents.search.alphabeta.transpositions import ENTRY
from ...agents.search.lines import DEFAULT_HASH, MAX_DEPTH, can_search
from ...agents.search.mcts import tree
from ...agents.search.mcts.agent import DEFAULT_NODES
from ...agents.search.mcts.settings import SearchSettings
from ...agents.search.portable import alphabeta_entries, offsets, tree_entries
from ...envs import Game, load_game
from ...envs.compiled.portable import Portable
from ...envs.layout import DIE_FACES, ENDING, NO_SQUARE, PLAYER, RESULT
from ...envs.options import Option, PiecesOption
from ...envs.registry import BUILT_IN
from ...networks.cpu.accumulators import SCALE
from ...runtime.compile.wasm.entries import Entries
from ...runtime.compile.wasm.store import digest_of, find_module, with_sections

SHIPPED = Path(__file__).parent / "static" / "wasm"
RULES_FILE = "rules.wasm"
SEARCH_FILE = "search.wasm"


class Modules(NamedTuple):
    rules: bytes
    search: bytes
    method: str  # of that search


def portable_of(game: Game) -> Portable:
    portable = game._portable()
    assert portable
    return portable


def rules_entries(game: Game) -> Entries:
    return portable_of(game).entries


def shipped_modules() -> dict[str, tuple[Callable[[Game], Entries], Game]]:
    """How each module for Trono's own games is made, by its file's name, which holds its kernels' digest."""
    games = list(map(load_game, BUILT_IN))
    recipes = {"tree": (tree_entries, games[0])} | {
        f"{game.name}-rules": (rules_entries, game) for game in games
    }
    recipes |= {f"{game.name}-alphabeta": (alphabeta_entries, game) for game in games if can_search(game)}
    return {f"{name}-{digest_of(of(game))}.wasm": (of, game) for name, (of, game) in recipes.items()}


def rules_module(game: Game) -> bytes | None:
    rules = find_module(rules_entries, game, SHIPPED)
    return rules and with_sections(rules, {"rules": _json(_about_rules(game))})


def build_modules(agent: NetworkAgent) -> Modules | None:
    """For a game whose rules are portable. None if some kernels need a linker, and there is none."""
    game = agent.game
    by_alphabeta = isinstance(agent, alphabeta.AlphaBetaAgent)
    rules = rules_module(game)
    search = rules and find_module(alphabeta_entries if by_alphabeta else tree_entries, game, SHIPPED)
    if not (rules and search):
        return None
    sections = _alphabeta_sections(agent) if by_alphabeta else {"search": _json(_about_tree(game))}
    return Modules(rules, with_sections(search, sections), "alphabeta" if by_alphabeta else "tree")


def _about_option(option: Option) -> dict[str, Any]:
    if isinstance(option, PiecesOption):
        return {"pieces": option.default, "required": option.required}
    if isinstance(option.values, range):
        return {"least": option.values[0], "most": option.values[-1]}
    return {"values": option.values}


def _about_rules(game: Game) -> dict[str, Any]:
    portable = portable_of(game)
    start = game.start()
    named = {c.name: c.column for c in counter_columns(game)} | dict(portable.columns)
    grid = game.encoding.grid
    columns = {f"column_{n}": n for n in range(grid.end, game.width) if n not in named.values()}
    return {
        "name": game.name,
        "rules": game.rules,
        "options": {name: _about_option(option) for name, option in game.options.items()},
        "any_rules": portable.any_rules,
        "flags": portable.flags,
        "width": game.width,
        "max_legal": game.max_legal,
        "max_dice": game.max_dice,
        "endings": game.endings,
        "board": grid.shape,
        "piece_letters": game.piece_letters,
        # A game that names its columns has named all that its notation reads.
        "columns": {"ending": ENDING, "result": RESULT} | named | ({} if game.plain_columns else columns),
        "start": start.state.tolist(),
        "start_text": str(start),
        "actions": [[name or 0 for name in names] for names in game.actions.names],
        "renames": [renames(game, side) for side in range(2)],
    }


def renames(game: Game, side: int) -> dict[int, list[tuple[int, int, str]]]:
    """By index: the column, piece code and name of an action that a piece renames, as a pawn does e7e8."""
    state = game.start_state()
    found = dict[int, list[tuple[int, int, str]]]()
    state[PLAYER] = side
    first = game.encoding.grid.first
    for code in range(1, len(game.piece_letters)):
        game.encoding.grid.board(state)[:] = code
        for usual, index in game.actions.indices[side].items():
            name = game.action_name(state, index)
            if name != usual:
                source = game.actions.sources[index]
                square = (
                    NO_SQUARE if source == NO_SQUARE else int(first + game.encoding.squares[side, source])
                )
                found.setdefault(index, []).append((square, code, name))
    return found


def _about_tree(game: Game) -> dict[str, Any]:
    settings = SearchSettings.of({})
    records = {"tree": tree.TREE, "node": tree.NODE, "edge": tree.EDGE, "branch": tree.BRANCH}
    return {
        "nodes": DEFAULT_NODES,
        "settings": dataclasses.asdict(settings),
        "constants": np.ravel(settings.constants()).tolist(),
        "records": {name: offsets(record) for name, record in records.items()},
        "max_depth": tree.MAX_DEPTH,
        "max_legal": game.max_legal,
        "max_results": DIE_FACES**game.max_dice,
    }


def _alphabeta_sections(agent: NetworkAgent) -> dict[str, bytes]:
    assert isinstance(agent, alphabeta.AlphaBetaAgent)
    game = agent.game
    network = agent.quantized()
    work = workspace.work_type(game, searcher.compiled_for(game).node)
    sums = np.zeros(1, work)["frames"]["sums"][0]
    rows = network.with_room(sums)
    records = {"work": work, "frame": work["frames"].base, "uses": work["uses"]}
    about = {
        "nodes": alphabeta.DEFAULT_NODES,
        "noise": alphabeta.DEFAULT_NOISE,
        "max_noise": alphabeta.MAX_NOISE,
        "max_depth": MAX_DEPTH,
        "margins": agent.margins,
        "mate": workspace.MATE,
        "won": workspace.WON,
        "scale": SCALE,
        "width": game.width,
        "entries": DEFAULT_HASH * 2**20 // ENTRY.itemsize,
        "least_entries": searcher.LEAST_ENTRIES,
        "records": {k: offsets(v) for k, v in (records | {"found": workspace.FOUND, "entry": ENTRY}).items()},
        "rows_bytes": rows.nbytes,
        "sums_rows": sums["rows"].tolist(),
    }
    return {"search": _json(about), "layout": network.layout.tobytes(), "weights": network.rows.tobytes()}


def _json(content: object) -> bytes:
    return json.dumps(content, separators=(",", ":")).encode()
