"""Pig: a die, and no board. Roll to add to your stake, and hold to bank it. A 1 loses the stake and the turn.

trono train smoke game=py:examples/pig.py:Pig --out checkpoints/pig
"""

import re
from typing import ClassVar

import numpy as np

from trono.envs.authoring import (
    ENDING,
    HEADER,
    PLAYER,
    RESULT,
    STATE_DTYPE,
    Action,
    ActionTable,
    Count,
    Encoding,
    Game,
    InputError,
    Option,
    PlainColumn,
)

WHITE_SCORE, BLACK_SCORE, STAKE, TURNS_LEFT = range(HEADER, HEADER + 4)
ROLL = 0
HOLD = 1
GOAL, LIMIT = 1, 2  # 1 + the ending's place in `endings`
MAX_GOAL, MAX_TURNS = 100, 200  # every game must end, even if both sides always hold


class Pig(Game):
    name = "pig"
    options: ClassVar = {"goal": Option(MAX_GOAL, range(2, MAX_GOAL + 1))}
    width = HEADER + 4
    endings = ("goal", "limit")
    actions = ActionTable([Action((name, name), name) for name in ("roll", "hold")])
    max_legal = 2
    max_dice = 1
    encoding = Encoding(
        counts=[
            Count("own_score", (WHITE_SCORE, BLACK_SCORE), MAX_GOAL),
            Count("enemy_score", (BLACK_SCORE, WHITE_SCORE), MAX_GOAL),
            Count("stake", STAKE, MAX_GOAL),
            Count("turns_left", TURNS_LEFT, MAX_TURNS),
        ]
    )
    plain_columns = (
        PlainColumn("white", WHITE_SCORE, "White's score"),
        PlainColumn("black", BLACK_SCORE, "Black's score"),
        PlainColumn("stake", STAKE, "what this turn's rolls add up to"),
        PlainColumn("turns_left", TURNS_LEFT, "the turns until the game is drawn"),
    )

    def start_state(self):
        return self.parse_state(f"w 0 0 0 {MAX_TURNS}")

    def parse_state(self, text):
        if not re.fullmatch("[wb]( [0-9]{1,3}){4}", " ".join(fields := text.split())):
            raise InputError("it should be w or b, both scores, the stake and the turns left")
        state = np.zeros(self.width, STATE_DTYPE)
        state[PLAYER] = "wb".index(fields[0])
        state[HEADER:] = fields[1:]
        return self._judge(state[None])[0]

    def format_state(self, state):
        return " ".join(["wb"[state[PLAYER]], *map(str, state[HEADER:])])

    def describe(self, state):
        return {c.name.replace("_", " ").capitalize(): str(state[c.column]) for c in self.plain_columns}

    def _legal(self, states, actions, counts):
        going = states[:, ENDING] == 0
        actions[going] = (ROLL, HOLD)
        counts[:] = 2 * going

    def _dice_needed(self, states, actions):
        return (actions == ROLL).astype(int)

    def _apply(self, states, actions, dice):
        after = states.copy()
        die = dice[:, 0]
        after[np.arange(len(states)), WHITE_SCORE + states[:, PLAYER]] += states[:, STAKE] * (actions == HOLD)
        passes = (actions == HOLD) | (die == 1)
        after[:, STAKE] = np.where(passes, 0, states[:, STAKE] + die)
        after[:, PLAYER] ^= passes
        after[:, TURNS_LEFT] -= passes
        return self._judge(after)

    def _totals(self, states):
        """Each side's score, with the stake on that of whoever rolls."""
        return (
            states[:, WHITE_SCORE + side] + states[:, STAKE] * (states[:, PLAYER] == side) for side in (0, 1)
        )

    def _judge(self, states):
        white, black = (total >= self.rules["goal"] for total in self._totals(states))
        states[:, ENDING] = np.where(white | black, GOAL, LIMIT * (states[:, TURNS_LEFT] == 0))
        states[:, RESULT] = white.astype(int) - black
        return states

    def _heuristic(self, states):
        """With it, `greedy` rolls until its stake is 20."""
        white, black = self._totals(states)
        return np.clip((white - black) / MAX_GOAL, -1, 1).astype(np.float32)
