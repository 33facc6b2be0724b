"""Twenty-one, face up: chance that depends on the state. Cards come from what is left of a deck.

White draws until it stands, and then Black does. An ace counts 1 and a king 13. Whoever passes 21 loses, and
else the higher total wins. The first action of each side draws two cards.

    trono train smoke game=py:examples/twenty_one.py:TwentyOne --out checkpoints/twenty_one
"""

import re

import numpy as np

from trono.envs.authoring import (
    BLACK,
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
)

RANKS = 13
SUITS = 2
GOAL = 21
WHITE_TOTAL, BLACK_TOTAL, DECK = range(
    HEADER, HEADER + 3
)  # from DECK on: the cards that are left of each rank
DRAW = 0
STAND = 1
BUST, SHOWDOWN = 1, 2  # 1 + the ending's place in `endings`


def own_totals(states):
    return states[np.arange(len(states)), WHITE_TOTAL + states[:, PLAYER]]


def judge(states, showdown):
    busts = states[:, WHITE_TOTAL:DECK] > GOAL
    totals = np.where(busts, -1, states[:, WHITE_TOTAL:DECK])
    states[:, ENDING] = np.where(busts.any(1), BUST, SHOWDOWN * showdown)
    states[:, RESULT] = np.sign(totals[:, 0] - totals[:, 1]) * (states[:, ENDING] > 0)
    return states


class TwentyOne(Game):
    name = "twenty_one"
    width = DECK + RANKS
    endings = ("bust", "showdown")
    actions = ActionTable([Action((name, name), name) for name in ("draw", "stand")])
    max_legal = 2
    max_dice = 2
    die_faces = RANKS
    encoding = Encoding(
        counts=[
            Count("own_total", (WHITE_TOTAL, BLACK_TOTAL), GOAL),
            Count("enemy_total", (BLACK_TOTAL, WHITE_TOTAL), GOAL),
            *(Count(f"left_{1 + rank}", DECK + rank, SUITS) for rank in range(RANKS)),
        ]
    )

    def start_state(self):
        return self.parse_state(f"w 0 0 {str(SUITS) * RANKS}")

    def parse_state(self, text):
        found = re.fullmatch(rf"([wb-]) (\d\d?) (\d\d?) ([0-{SUITS}]{{{RANKS}}})", " ".join(text.split()))
        if not found:
            raise InputError(
                "it should be w, b or - after a showdown, both totals, and each rank's cards left"
            )
        state = np.zeros(self.width, STATE_DTYPE)
        state[PLAYER] = found[1] != "w"
        state[HEADER:] = [found[2], found[3], *found[4]]
        if state[DECK:] @ np.arange(1, 1 + RANKS) + state[HEADER:DECK].sum() != SUITS * sum(range(1 + RANKS)):
            raise InputError("the totals are not those of the cards that are gone")
        return judge(state[None], found[1] == "-")[0]

    def format_state(self, state):
        player = "-" if state[ENDING] == SHOWDOWN else "wb"[state[PLAYER]]
        return f"{player} {state[WHITE_TOTAL]} {state[BLACK_TOTAL]} {''.join(map(str, state[DECK:]))}"

    def describe(self, state):
        return {"White": str(state[WHITE_TOTAL]), "Black": str(state[BLACK_TOTAL])}

    def _legal(self, states, actions, counts):
        going = states[:, ENDING] == 0
        actions[going] = DRAW, STAND
        counts[:] = 2 * going

    def _dice_needed(self, states, actions):
        return (actions == DRAW) * np.where(own_totals(states) == 0, 2, 1)

    def _odds(self, states, actions, dice):
        """The cards that are left, less any that this action has just drawn."""
        return states[:, DECK:] - (dice[:, :, None] == np.arange(1, 1 + RANKS)).sum(1)

    def _apply(self, states, actions, dice):
        after = states.copy()
        drawn = dice * (np.arange(self.max_dice) < self._dice_needed(states, actions)[:, None])
        after[np.arange(len(states)), WHITE_TOTAL + states[:, PLAYER]] += drawn.sum(1)
        after[:, DECK:] = self._odds(states, actions, drawn)
        after[actions == STAND, PLAYER] = BLACK
        return judge(after, (actions == STAND) & (states[:, PLAYER] == BLACK))
