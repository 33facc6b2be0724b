"""The measurements behind the guide to Throne's strategy.

python benchmarks/strategy.py habits      what the champion does in its games against itself
python benchmarks/strategy.py changes     what it costs one side to give up a habit
python benchmarks/strategy.py positions   White's score from some positions, which are also drawn
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from trono.agents import Agent, load_agent
from trono.agents.policy import sample_slots
from trono.arena import match
from trono.arena.stats.pairs import Z95
from trono.envs.actions import NO_ACTION
from trono.envs.layout import BLACK, ENDING, PLAYER, SIDES, SQUARE_NAMES, SQUARES, WHITE, Array
from trono.envs.pieces import KINDS
from trono.envs.render.image import PANEL, render_image
from trono.envs.throne import actions as verbs
from trono.envs.throne.state import (
    BLACK_KING,
    ENDINGS,
    KIND_NAMES,
    KING,
    QUEEN,
    REGICIDE,
    TURNS_LEFT,
    WHITE_KING,
)

BLACK_QUEEN = KINDS + QUEEN
FIGHTS = (verbs.ATTACK, verbs.CHARGE)


class Choices(NamedTuple):
    """What some actions would do. Every field has the shape of the actions, or broadcasts to it."""

    side: Array
    turn: Array
    verb: Array
    piece: Array  # the kind on the source square, or 0
    victim: Array  # the kind on the target square, or 0
    rank: Array  # of the target square, from 1 at the side's own back rank
    king_is_out: Array  # whether the white king is on the board

    def moves(self, *kinds):
        return (self.verb == verbs.MOVE) & np.isin(self.piece, kinds)

    def fights(self):
        return np.isin(self.verb, FIGHTS)


def describe(game, states, actions):
    """`actions` has a row for each state."""
    boards = states[:, :SQUARES]
    side = states[:, PLAYER, None]
    ranks = boards.reshape(-1, 8, 8)
    seen = np.where(side[..., None] == BLACK, ranks[:, ::-1], ranks).reshape(-1, SQUARES)
    kinds = np.where(seen > KINDS, seen - KINDS, seen)
    return Choices(
        side=side,
        turn=game.rules["max_turns"] + 1 - states[:, TURNS_LEFT, None],
        verb=verbs.VERB[actions],
        piece=np.take_along_axis(kinds, verbs.SOURCE[actions], 1),
        victim=np.take_along_axis(kinds, verbs.TARGET[actions], 1),
        rank=verbs.TARGET[actions] // 8 + 1,
        king_is_out=(boards == WHITE_KING).any(1, keepdims=True),
    )


def never(verb):
    return lambda choices: choices.verb == verb


LESSER = range(1, QUEEN)
#: For each side, what is forbidden under each change.
CHANGES = {
    WHITE: {
        "the king stays at home until turn 5": lambda c: c.moves(KING) & (c.turn < 5),
        "the king stays at home until turn 11": lambda c: c.moves(KING) & (c.turn < 11),
        "the king never attacks": lambda c: c.fights() & (c.piece == KING),
        "only the king moves": lambda c: c.moves(QUEEN, *LESSER),
        "only the king and the queen move": lambda c: c.moves(*LESSER),
        "no summoning once the king is out": lambda c: (c.verb == verbs.SUMMON) & c.king_is_out,
        "no holding": never(verbs.HOLD),
        "no charging": never(verbs.CHARGE),
        "no converting": never(verbs.CONVERT),
        "no regrouping": never(verbs.REGROUP),
    },
    BLACK: {
        "the queen never moves": lambda c: c.moves(QUEEN),
        "the king never moves": lambda c: c.moves(KING),
        "only the king and the queen move": lambda c: c.moves(*LESSER),
        "no piece leaves ranks 7 and 8": lambda c: (c.verb == verbs.MOVE) & (c.rank > 2),
        "no piece leaves its own half": lambda c: (c.verb == verbs.MOVE) & (c.rank > 4),
        "only the white king is attacked": lambda c: c.fights() & (c.victim != KING),
        "no reviving": never(verbs.REVIVE),
        "no sacrificing": never(verbs.SACRIFICE),
        "no holding": never(verbs.HOLD),
        "no charging": never(verbs.CHARGE),
        "no converting": never(verbs.CONVERT),
        "no regrouping": never(verbs.REGROUP),
    },
}

#: For each figure, its positions by their captions.
POSITIONS = {
    "white": {
        "Against a rook and a knight": "r5n1/8/8/8/4K3/8/8/8 w 3 - - - 5",
        "Against the queen": "8/4q3/8/8/4K3/8/8/8 w 3 - - - 5",
        "Against the king": "8/4k3/8/8/4K3/8/8/8 w 3 - - - 5",
        "Against both": "4q3/4k3/8/8/4K3/8/8/8 w 3 - - - 5",
    },
    "black": {
        "The queen at home": "3q4/8/8/4K3/8/8/8/8 w 3 - - - 5",
        "The queen on the throne": "4q3/8/8/4K3/8/8/8/8 w 3 - - - 5",
        "With a pawn": "4q3/p7/8/4K3/8/8/8/8 w 3 - - - 5",
        "With a pawn and a bishop": "2b1q3/p7/8/4K3/8/8/8/8 w 3 - - - 5",
    },
}


class Restricted(Agent):
    """A policy without some of one side's actions, unless nothing else is legal."""

    def __init__(self, inner, side, forbids):
        super().__init__(inner.game)
        self.inner = inner
        self.side = side
        self.forbids = forbids
        self.batch_pace = inner.batch_pace

    def act(self, states, game_ids=None):
        legal = self.game.legal(states)
        choices = describe(self.game, states, legal.actions)
        listed = legal.actions != NO_ACTION
        allowed = listed & ~(self.forbids(choices) & (choices.side == self.side))
        allowed = np.where(allowed.any(1, keepdims=True), allowed, listed)
        policy = self.inner.evaluate_states(states, legal)[0].astype(np.float64)
        weights = allowed * (policy + np.finfo(np.float32).tiny)
        slots = sample_slots(weights / weights.sum(1, keepdims=True), legal.counts, self.rng)
        return legal.actions[np.arange(len(states)), slots].astype(np.int64)


def self_play(agent, count):
    """Every decision's game number, state and action, in the order of play, and each game's last state."""
    game = agent.game
    rng = np.random.default_rng(0)
    states = game.start_states(count)
    playing = np.arange(count)
    steps = []
    while len(playing):
        before = states[playing]
        actions = agent.act(before)
        steps.append((playing, before, actions))
        states[playing] = game.apply(before, actions, game.roll(len(playing), rng))
        playing = playing[~game.finished(states[playing])]
    numbers, seen, actions = map(np.concatenate, zip(*steps, strict=True))
    return numbers, seen, actions, states


def first_of_each(numbers, wanted):
    """The first wanted decision of each game that has one."""
    rows = np.flatnonzero(wanted)
    return rows[np.unique(numbers[rows], return_index=True)[1]]


def shares(names, most=4):
    return ", ".join(f"{name} {count / len(names):.0%}" for name, count in Counter(names).most_common(most))


def habits(agent, asked):
    numbers, states, actions, ends = self_play(agent, asked.games)
    chosen = Choices(*(field[:, 0] for field in describe(agent.game, states, actions[:, None])))
    boards = states[:, :SQUARES]
    won = agent.game.results(ends) > 0
    lasts = np.zeros(asked.games, int)  # each game's last decision
    np.maximum.at(lasts, numbers, np.arange(len(numbers)))

    def show_score(name, rows):
        score = won[numbers[rows]].mean()
        margin = Z95 * np.sqrt(score * (1 - score) / len(rows))
        print(f"  {name}: {len(rows) / asked.games:.0%} of games, and White wins {score:.1%} ± {margin:.1%}")

    print("Endings:", shares(np.array(ENDINGS)[ends[:, ENDING] - 1]))
    print(f"Median turns: {np.median(chosen.turn[lasts]):.0f}")
    print(f"Median turns of White's wins: {np.median(chosen.turn[lasts][won]):.0f}")
    killers = chosen.piece[lasts][ends[:, ENDING] == REGICIDE]
    print("The white king's killers:", shares([KIND_NAMES[kind] for kind in killers]))

    entries = first_of_each(numbers, chosen.king_is_out)
    print("By the turn on which the white king enters:")
    for first, last in ((1, 2), (3, 4), (5, 6), (7, 10), (11, 100)):
        turns = chosen.turn[entries]
        show_score(f"{first} to {last}", entries[(first <= turns) & (turns <= last)])
    print("By what Black has on the board by then:")
    has_king = (boards[entries] == BLACK_KING).any(1)
    has_queen = (boards[entries] == BLACK_QUEEN).any(1)
    show_score("neither king nor queen", entries[~has_king & ~has_queen])
    show_score("the queen", entries[~has_king & has_queen])
    show_score("the king", entries[has_king & ~has_queen])
    show_score("both", entries[has_king & has_queen])

    # Free choices are no actions of a turn, and the late turns are mostly those of games that are decided.
    counted = ~np.isin(chosen.verb, (verbs.PLACE, verbs.ACCEPT, verbs.SACRIFICE)) & (chosen.turn <= 12)
    for side, name in enumerate(SIDES):
        for stage, is_out in (("before", False), ("after", True)):
            rows = np.flatnonzero(counted & (chosen.side == side) & (chosen.king_is_out == is_out))
            done = [
                verbs.VERBS[verb] + (f" {KIND_NAMES[piece]}" if verb in (verbs.MOVE, verbs.ATTACK) else "")
                for verb, piece in zip(chosen.verb[rows], chosen.piece[rows], strict=True)
            ]
            print(f"Actions of {name} in turns 1 to 12, {stage} the white king enters: {shares(done, 6)}")

    crossed = (boards[:, SQUARES // 2 :] == WHITE_KING).any(1) & (chosen.side == WHITE)
    defences = boards[first_of_each(numbers, crossed)]
    for name, code in (("king", BLACK_KING), ("queen", BLACK_QUEEN)):
        squares = np.array(SQUARE_NAMES)[np.nonzero(defences == code)[1]]
        print(f"The black {name}, as the white king crosses the middle: {shares(squares)}")


def scored(result, side):
    low, high = result.interval(side)
    return f"{(result.score_as_white, result.score_as_black)[side]:.1%} ({low:.1%} to {high:.1%})"


def changes(agent, asked):
    for side, of_side in CHANGES.items():
        for name, forbids in {"no change": never(len(verbs.VERBS)), **of_side}.items():
            result = match(Restricted(agent, side, forbids), agent, games=2 * asked.games, judge=agent)
            print(f"| {SIDES[side]} | {name} | {scored(result, side)} |", flush=True)


def positions(agent, asked):
    for side, texts in POSITIONS.items():
        figure = Figure(figsize=(2.6 * len(texts), 3), layout="constrained")
        for axes, (caption, text) in zip(figure.subplots(1, len(texts)), texts.items(), strict=True):
            with tempfile.TemporaryDirectory() as folder:
                opening = Path(folder, "opening.txt")
                opening.write_text(text)
                result = match(agent, agent, games=2 * asked.games, judge=agent, openings=opening)
            print(f"| {caption} | `{text}` | {scored(result, WHITE)} |", flush=True)
            axes.imshow(render_image(agent.game.parse(text))[:, :-PANEL])
            axes.set_title(f"{caption}: {result.score_as_white:.0%}", fontsize=11)
            axes.set_axis_off()
        figure.savefig(asked.figures / f"strategy-{side}.png", dpi=110)


def main():
    parts = {"habits": habits, "changes": changes, "positions": positions}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--agent", default="champion")
    parser.add_argument("--games", type=int, default=10_000, help="for each figure")
    parser.add_argument("--figures", type=Path, default=Path(), help="the folder for the diagrams")
    asked = parser.parse_args()
    parts[asked.part](load_agent(asked.agent, "throne"), asked)


if __name__ == "__main__":
    main()
