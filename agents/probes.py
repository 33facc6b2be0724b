"""Knowing the user's network by what it does: its outputs in some fixed positions."""

import contextlib
import copy
import functools
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import nn

from ..envs import Game
from ..networks.running import device_of, forward_legal, torch_threads
from ..runtime.errors import InputError
from .rule_probes import GAMES, PLIES, random_play
from .storage.checkpoint import Probe

ACTIONS = 8  # the most logits that are kept of a position
# Far above the rounding by which processors differ, and far below what a player would notice.
RELATIVE_TOLERANCE = 1e-3
ABSOLUTE_TOLERANCE = 1e-4


def probe(network: nn.Module, game: Game) -> list[Probe]:
    """What `network` says of a few fixed positions."""
    positions = _positions(type(game), game)
    probes = []
    for position, (logits, value) in zip(positions, _outputs(network, game, positions), strict=True):
        legal = sorted(logits)
        actions = legal[:: -(-len(legal) // ACTIONS)]
        kept = [logits[action] for action in actions]
        probes.append(Probe(position=position, actions=actions, logits=kept, value=value))
    return probes


def departure(network: nn.Module, game: Game, probes: Sequence[Probe]) -> str | None:
    """How `network` differs from the one that gave `probes`, in words, or `None` if it does not."""
    outputs = _outputs(network, game, [one.position for one in probes])
    for before, (logits, value) in zip(probes, outputs, strict=True):
        numbers = [("its value", before.value, value)]
        for action, logit in zip(before.actions, before.logits, strict=False):
            if action in logits:  # or else the rules have changed, which is told apart
                numbers.append((f"its logit for action {action}", logit, logits[action]))
        for what, was, now in numbers:
            if abs(now - was) > ABSOLUTE_TOLERANCE + RELATIVE_TOLERANCE * abs(was):
                return f"in {before.position!r} {what} was {was:.4g}, and is now {now:.4g}"
    return None


def require_no_memory(network: nn.Module, game: Game) -> None:
    """A row of a batch is another game from one call to the next, so a state between calls would mix them."""
    first = probe(network, game)
    _outputs(network, game, [one.position for one in reversed(first)])
    difference = departure(network, game, first)
    if difference:
        raise InputError(
            f"the network {type(network).__name__} gives other outputs when it is asked again: {difference}. "
            "It may not keep a state between calls, as a recurrent one does, since all games would share that"
        )


def _outputs(
    network: nn.Module, game: Game, positions: Sequence[str]
) -> list[tuple[dict[int, float], float]]:
    """Each position's logits by legal action, and its value."""
    if not positions:
        return []
    states = np.array([game.parse_state(position) for position in positions])
    states = game.check_states(states)
    legal = game.legal(states).take(slice(None))
    if device_of(network).type != "cpu":
        network = copy.deepcopy(network).cpu()
    with _repeatably(network):
        logits, values = forward_legal(network, game, states, legal)
    rows = zip(legal.actions.tolist(), legal.counts, logits.nan_to_num().tolist(), strict=True)
    by_action = [dict(zip(actions[:count], row, strict=False)) for actions, count, row in rows]
    return list(zip(by_action, values.nan_to_num().tolist(), strict=True))


@contextlib.contextmanager
def _repeatably(network: nn.Module) -> Iterator[None]:
    """As an agent plays, with any noise fixed, and without oneDNN, which may be set to round to bfloat16."""
    modes = {module: module.training for module in network.modules()}
    used_onednn = torch.backends.mkldnn.enabled
    try:
        network.eval()
        torch.backends.mkldnn.enabled = False  # type: ignore[assignment]
        with torch.no_grad(), torch_threads(1), torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            yield
    finally:
        torch.backends.mkldnn.enabled = used_onednn
        for module, training in modes.items():
            module.training = training


@functools.lru_cache(maxsize=64)
def _positions(kind: type[Game], game: Game) -> list[str]:
    """As text, which a game checks when it reads it, unlike a row."""
    plies = np.linspace(0, PLIES - 1, GAMES).astype(int)
    positions = []
    for state in random_play(kind, game)[plies, np.arange(GAMES)]:
        position = game.format_state(state)
        with contextlib.suppress(InputError):
            if game.legal(np.array([game.parse_state(position)])).counts[0]:
                positions.append(position)
    return positions
