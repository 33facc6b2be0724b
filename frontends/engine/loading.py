"""Loading an engine's agent. An NNUE's integers are cached, since importing torch would take seconds."""

import contextlib
import hashlib
from pathlib import Path

import numpy as np
import safetensors.numpy

from ... import networks
from ...agents import Agent, load_agent
from ...agents.loading import checkpoint_path, is_built_in, is_bundle, is_champion, is_solution
from ...agents.names import AgentName, parse_name
from ...agents.search.alphabeta import agent as alphabeta
from ...agents.search.lines import can_search
from ...agents.search.mcts.agent import OWN_OPTIONS
from ...agents.storage.checkpoint import CheckpointHeader, read_header, read_tensors
from ...envs import Game
from ...networks.cpu.accumulators import LAYOUT, Quantized
from ...runtime.errors import TronoError
from ...runtime.files import cache_root, write_atomically


def load_for_engine(text: str, game: Game, seed: int, device: str, trust_code: bool) -> Agent:
    """An agent that chooses as `load_agent`'s does."""
    name = parse_name(text)
    is_wrapped = name.prefix == "search" and not name.options.keys() & OWN_OPTIONS
    cache = _cache_of(parse_name(name.rest) if is_wrapped else name, game)
    if cache:
        with contextlib.suppress(TronoError):  # it is missing, or damaged
            stored = read_tensors(cache)
            network = Quantized(stored["layout"].view(LAYOUT).reshape(()), stored["rows"])
            searching = alphabeta.QuantizedAgent(game, network, seed)
            searching.label = name.label
            return alphabeta.load(name, searching) if is_wrapped else searching
    agent = load_agent(text, game, seed, device=device, trust_code=trust_code)
    if cache and isinstance(agent, alphabeta.AlphaBetaAgent):
        layout, rows = agent.quantized()
        stored = {"layout": np.frombuffer(layout.tobytes(), np.uint8), "rows": rows}
        with contextlib.suppress(TronoError):  # a failing disk only costs time
            write_atomically(cache, safetensors.numpy.save(stored))
    return agent


def _cache_of(name: AgentName, game: Game) -> Path | None:
    """For a checkpoint of Trono's own NNUE, in one of its own games."""
    is_baseline = is_built_in(name.text) and not is_champion(name.text)
    if name.prefix or is_baseline or is_bundle(name.text) or is_solution(name.text) or not can_search(game):
        return None
    path = checkpoint_path(name.text, game)
    header = read_header(path, CheckpointHeader)
    if header.network != "nnue" or header.game_class or header.game != game.name:
        return None
    digest = hashlib.sha256(path.read_bytes())
    for source in sorted(Path(networks.__file__).parent.rglob("*.py")):  # they decide the integers
        digest.update(source.read_bytes())
    return cache_root() / "networks" / f"{digest.hexdigest()[:24]}.safetensors"
