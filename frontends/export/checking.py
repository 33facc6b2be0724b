"""Positions from real games, for comparing a bundle with its network and for its test vectors."""

from typing import Any

import numpy as np

from ...agents import Agent
from ...agents.external.bundle_inputs import counter_columns
from ...agents.policy import PolicyAgent
from ...envs import BatchEnv, Game, Position
from ...envs.layout import Array
from ...runtime.seeds import generator

TOLERANCE = 1e-4
GAMES, DECISIONS = 32, 256  # played side by side, and in each
ALONE = 16  # positions that are also run as a batch of one
PLAIN_VECTORS = 8


def played_states(agent: Agent, count: int, seed: int) -> Array:
    """`count` different states from the agent's games against itself, or as many as those hold."""
    player = agent.spawn(seed)
    env = BatchEnv(agent.game, GAMES, seed)
    seen = [env.reset().states]
    for _ in range(DECISIONS):
        seen.append(env.step(player.act(agent.game.as_seen(seen[-1]))).states)
    states = np.concatenate(seen)
    distinct = list({state.tobytes(): row for row, state in enumerate(states)}.values())
    return states[generator(seed, "export").permutation(distinct)[:count]]


def largest_differences(first: PolicyAgent, second: PolicyAgent, states: Array) -> tuple[float, float]:
    """In any probability and in any value, over one whole batch and some batches of one."""
    gaps = []
    for batch in (states, *states[:ALONE, np.newaxis]):
        legal = first.game.legal(batch)
        outputs = zip(first.evaluate_states(batch, legal), second.evaluate_states(batch, legal), strict=True)
        gaps.append([np.abs(ours - theirs).max() for ours, theirs in outputs])
    probability, value = np.max(gaps, axis=0).tolist()
    return probability, value


def varied(game: Game, states: Array) -> Array:
    """A few of `states`, among which each counter takes its lowest and its highest value."""
    counters = states[:, [counter.column for counter in counter_columns(game)]]
    rows = list(range(min(PLAIN_VECTORS, len(states))))
    for column in counters.T:
        rows += [row for row in (column.argmin(), column.argmax()) if column[row] not in column[rows]]
    return states[rows]


def vectors(agent: PolicyAgent, states: Array) -> list[dict[str, Any]]:
    """For each state: its text, the model's inputs, the network's outputs, and what the rules do."""
    game = agent.game
    counters = counter_columns(agent.game)
    legal = game.legal(states)
    probabilities, values = agent.evaluate_states(states, legal)
    dense = legal.spread(probabilities, len(game.actions))
    found = []
    for state, row, value in zip(states, dense, values.tolist(), strict=True):
        position = game.position(state)
        found.append(
            {
                "position": str(position),
                "legal": position.legal_actions(),
                "optional": {c.name: int(state[c.column]) for c in counters if c.default is not None},
                "board": game.encoding.grid.board(state).tolist(),
                "counters": [int(state[counter.column]) for counter in counters],
                "indices": position.legal_indices(),
                "probabilities": [round(p, 8) for p in row[position.legal_indices()].tolist()],
                "value": round(value, 8),
                "transitions": transitions(game.parse(str(position))),
            }
        )
    return found


def transitions(position: Position) -> dict[str, list[dict[str, Any]]]:
    """By legal action: what it can lead to."""
    return {
        action: [
            {
                "position": str(after),
                "probability": probability,
                "outcome": after.outcome and after.outcome._asdict(),
                "rolls": rolls,
            }
            for after, probability, rolls in position.chances(action)
        ]
        for action in position.legal_actions()
    }
