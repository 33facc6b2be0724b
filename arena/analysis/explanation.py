"""What an agent makes of one position: its actions, the best line, and the worth of each piece."""

import contextlib
import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from rich.console import Group

from ...agents import Agent, SearchAgent
from ...agents.agent import FAST
from ...agents.lookahead import action_values
from ...agents.policy import TopAgent
from ...agents.search.lines import Analyst
from ...envs import Legal, Position
from ...envs.layout import EMPTY, SIDES, Array
from ...envs.render.text import render_text
from ...runtime.errors import InputError
from ..games.judge import values_of, values_or_results
from ..terminal import as_text, new_table, plain

LINE_DECISIONS = 9
SAMPLES = 1000  # of the choice of a fast agent that has no policy
SHOWN_ACTIONS = 12


class Choice(NamedTuple):
    action: str
    probability: float  # that the agent takes it
    value: float | None  # for whoever decides, from -1 to 1


class LineStep(NamedTuple):
    side: str
    action: str
    dice: list[int]  # a roll with the likeliest result
    probability: float  # of that result


class PieceWorth(NamedTuple):
    square: str
    piece: str
    worth: float | None  # the value that its side loses without it


@dataclass(frozen=True, repr=False)
class Explanation:
    agent: str
    position: Position
    value: float  # for whoever decides
    actions: list[Choice]  # the best first
    line: list[LineStep]
    pieces: list[PieceWorth]

    def to_json(self) -> dict[str, Any]:
        rows = {
            name: [row._asdict() for row in getattr(self, name)] for name in ("actions", "line", "pieces")
        }
        position = self.position
        return {
            "agent": self.agent,
            "position": str(position),
            "player": position.player,
            "value": self.value,
        } | rows

    def __rich__(self) -> Group:
        side = self.position.player.title()
        parts: list[Any] = [plain(line) for line in render_text(self.position).splitlines()]
        parts.append(plain(""))
        parts.append(plain(f"{self.agent} gives {side} a value of {self.value:+.3f}, from -1 to 1.", "bold"))
        actions = new_table("action", "probability", f"value for {side}")
        for action, probability, value in self.actions[:SHOWN_ACTIONS]:
            actions.add_row(plain(action), f"{probability:.1%}", _signed(value))
        parts.append(actions)
        rest = self.actions[SHOWN_ACTIONS:]
        if rest:
            share = sum(choice.probability for choice in rest)
            parts.append(plain(f"The other {len(rest)} have {share:.1%} together. --json lists them all."))
        if self.line:
            parts += [plain(""), plain(f"Best line: {_line_words(self.line)}")]
        if self.pieces:
            pieces = new_table("piece", "worth to its side")
            for square, piece, worth in self.pieces:
                pieces.add_row(plain(f"{piece} on {square}"), _signed(worth))
            parts += [plain(""), pieces]
        return Group(*parts)

    def __repr__(self) -> str:
        return as_text(self)


def explain(position: Position, agent: Agent) -> Explanation:
    """Show what an agent makes of a position.

    Args:
        position: An unfinished position of the agent's game.
        agent: As `load_agent` gives it.

    Returns:
        The `value`, each action's probability and value, the best `line`, and the worth of the `pieces`.
        Where a game hides information nothing can look ahead, so there are only the value and the
        probabilities.
    """
    game = position.game
    if game != agent.game:
        raise InputError(f"{agent.label} plays {agent.game!r}, but the position is of {game!r}")
    if position.outcome:
        raise InputError(f"there is nothing to explain, because the game is over in {str(position)!r}")
    whites_value = _whites_value(agent, position)
    value = _sign(position.player) * whites_value
    if isinstance(agent, Analyst):
        actions, line = _by_alphabeta(position, agent)
    else:
        actions = _choices(position, agent)
        line = _best_line(position, actions[0].action, agent) if game.perfect_information else []
    if isinstance(agent, Analyst | SearchAgent) and actions[0].value is not None:
        value = actions[0].value
    pieces = _piece_worths(position, whites_value, agent) if game.perfect_information else []
    return Explanation(agent.label, position, value, actions, line, pieces)


def _by_alphabeta(position: Position, agent: Analyst) -> tuple[list[Choice], list[LineStep]]:
    """Each action gets the nodes of a move, on average."""
    count = len(position.legal_actions())
    lines = agent.best_lines(position, count, nodes=agent.nodes and count * agent.nodes)
    steps = []
    for action in lines[0].actions:
        steps.append(LineStep(position.player, action, [], 1.0))
        position = position.play(action)
    return [Choice(line.actions[0], float(line is lines[0]), line.value) for line in lines], steps


def _choices(position: Position, agent: Agent) -> list[Choice]:
    """The best first: by value, unless a tree search has weighed them, in which few visits say little."""
    indices = position.legal_indices()
    if isinstance(agent, SearchAgent):
        found = agent.search(position)
        probabilities = found.policy[0, indices]
        values = found.action_values[0, indices]
        order = np.lexsort((-probabilities, np.array(indices) != found.actions[0]))
    else:
        probabilities = _probabilities(position, agent)[indices]
        values = _action_values(position, agent)
        order = np.lexsort((-probabilities, -np.nan_to_num(values).round(6)))
    names = position.legal_actions()
    return [
        Choice(
            names[slot], float(probabilities[slot]), None if np.isnan(values[slot]) else float(values[slot])
        )
        for slot in order
    ]


def _probabilities(position: Position, agent: Agent) -> Array:
    """By action index. Without a policy, they are how often the agent takes each."""
    states = position.game.as_seen(position.state[None])
    policy = None if isinstance(agent, TopAgent) else agent.probabilities(states)
    if policy is not None:
        return policy[0]
    chosen = agent.act(states.repeat(SAMPLES if agent.batch_pace == FAST else 1, 0))
    return np.bincount(chosen, minlength=len(position.game.actions)) / len(chosen)


def _action_values(position: Position, agent: Agent) -> Array:
    """In the order of `legal_indices`."""
    indices = position.legal_indices()
    if not position.game.perfect_information:
        return np.full(len(indices), np.nan)
    legal = Legal(np.array([indices], np.int16), np.array([len(indices)], np.int16))
    state_values = functools.partial(values_or_results, agent)
    return action_values(position.game, position.state[None], legal, state_values)[0]


def _best_line(position: Position, action: str, agent: Agent) -> list[LineStep]:
    steps = []
    while True:
        likeliest = max(position.chances(action), key=lambda chance: chance.probability)
        steps.append(LineStep(position.player, action, likeliest.rolls[0], likeliest.probability))
        position = likeliest.position
        if position.outcome or len(steps) == LINE_DECISIONS:
            return steps
        action = _choices(position, agent)[0].action


def _piece_worths(position: Position, whites_value: float, agent: Agent) -> list[PieceWorth]:
    """A piece has none if the game refuses the position without it, or the agent cannot judge that."""
    game = position.game
    grid = game.encoding.grid
    worths = []
    for square in np.flatnonzero(grid.board(position.state)):
        state = position.state
        piece = game.piece_letters[grid.board(state)[square]]
        grid.board(state)[square] = EMPTY
        worth = None
        with contextlib.suppress(InputError):
            without = game.parse(game.format_state(state))
            if without.piece_at(grid.names[square]) is None:
                worth = (1 if piece.isupper() else -1) * (whites_value - _whites_value(agent, without))
        worths.append(PieceWorth(grid.names[square], piece, worth))
    return sorted(
        worths, key=lambda one: (not one.piece.isupper(), -np.inf if one.worth is None else -one.worth)
    )


def _whites_value(agent: Agent, position: Position) -> float:
    states = position.state[None]
    game = position.game
    return float((game.results(states) if position.outcome else values_of(agent, game.as_seen(states)))[0])


def _sign(side: str) -> int:
    return 1 if side == SIDES[0] else -1


def _signed(value: float | None) -> str:
    return "" if value is None else f"{value:+.3f}"


def _line_words(line: list[LineStep]) -> str:
    words = []
    for place, (side, action, dice, probability) in enumerate(line):
        if not place or side != line[place - 1].side:
            words.append(f"{side.title()}:")
        words.append(f"{action}/{','.join(map(str, dice))} ({probability:.0%})" if dice else action)
    return " ".join(words)
