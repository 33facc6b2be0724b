"""Chess as a `Game`: it allocates arrays and calls the kernels."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ..actions import Legal
from ..compiled.nodes import NodeKernels
from ..compiled.portable import Portable
from ..game import Game, Position
from ..layout import MIRROR, PLAYER, RESULT, STATE_DTYPE, Array
from ..pieces import KINDS
from ..presentation import PgnGame
from . import bishop_and_knight, greedy, nodes, notation, pgn, starts, value, wins
from .actions import MAX_LEGAL, PROMOTION, SOURCE, TABLE, TARGET
from .legal import list_batch
from .planes import ENCODING
from .portable import PORTABLE
from .position import ChessPosition
from .presentation import ChessPresentation
from .rules import apply_batch, reopen_batch
from .state import CLOCK_LIMIT, ENDINGS, LETTERS, PAWN, QUEEN, WIDTH

# The plain moves that promote to a queen when a pawn makes them.
_QUEENING = frozenset(
    np.flatnonzero(
        (PROMOTION == QUEEN) & (SOURCE // 8 == 6) & (TARGET // 8 == 7) & (abs(SOURCE % 8 - TARGET % 8) <= 1)
    ).tolist()
)


class Chess(ChessPresentation, Game):
    name = "chess"
    width = WIDTH
    piece_letters = LETTERS
    endings = ENDINGS
    actions = TABLE
    encoding = ENCODING
    max_legal = MAX_LEGAL
    unseen_columns_matter = False  # the history decides a draw, and never a move
    position_type = ChessPosition

    @property
    def max_decisions(self) -> int:
        """Each of 96 pawn moves and 30 captures can put off the fifty-move rule."""
        return (96 + 30 + 1) * CLOCK_LIMIT

    @cached_property
    def _start(self) -> Array:
        return self.parse_state(notation.START)

    def start_state(self) -> Array:
        return self._start.copy()

    def parse_state(self, text: str) -> Array:
        return notation.parse_state(text)

    def format_state(self, state: Array) -> str:
        return notation.format_state(state)

    def action_name(self, state: Array, index: int) -> str:
        name = super().action_name(state, index)
        if index not in _QUEENING:
            return name
        side = state[PLAYER]
        return name + "q" if state[SOURCE[index] ^ MIRROR * side] == KINDS * side + PAWN else name

    def action_index(self, state: Array, name: str) -> int:
        index = TABLE.indices[state[PLAYER]].get(name.removesuffix("q"))
        if index is None or self.action_name(state, index) != name:
            raise self.illegal(state, name)
        return index

    def reopen(self, states: Array) -> Array:
        states = self.check_states(states).copy()
        reopen_batch(states)
        return states

    def history(self, state: Array) -> tuple[str, list[str]]:
        return notation.rewind(state)

    def parse_opening(self, line: str) -> Position:
        return self.parse(notation.opening_to_fen(line))

    def read_pgn(self, text: str) -> Iterator[PgnGame]:
        return pgn.read_games(self, text)

    def write_pgn(self, game: PgnGame) -> str:
        return pgn.write_game(self, game)

    def kernels(self) -> NodeKernels:
        return nodes.KERNELS

    def fastest_wins(self, state: Array) -> list[int]:
        """With bishop and knight against a bare king."""
        bishop_and_knight.solve()  # at the first call, which an engine makes before its clock runs
        if not bishop_and_knight.is_to_move(state):
            return []
        actions = np.array(self.position(state).legal_indices())
        after = self.apply(np.tile(state, (len(actions), 1)), actions)
        moves = bishop_and_knight.moves_left(after)
        is_drawn = self.finished(after) & (after[:, RESULT] == 0)  # the table knows no repetitions
        wins = (moves != bishop_and_knight.NEVER) & ~is_drawn
        return actions[wins & (moves == moves[wins].min())].tolist() if wins.any() else []

    def _portable(self) -> Portable:
        return PORTABLE

    def training_starts(self, count: int, rng: np.random.Generator) -> Array:
        """Positions a few moves from mate, won endgames, and middlegames in which one side is well ahead."""
        return starts.draw_starts(self._start, count, rng)

    def scatter(self, states: Array, rng: np.random.Generator) -> Array:
        """Endings that games seldom reach, such as bishop and knight against a king."""
        return starts.draw_endings(len(states), rng)

    def _legal(self, states: Array, actions: Array, counts: Array) -> None:
        list_batch(states, actions, counts)

    def _apply(self, states: Array, actions: Array, dice: Array) -> Array:
        after = np.empty_like(states)
        apply_batch(states, actions, after)
        return after

    def _heuristic(self, states: Array) -> Array:
        values = np.empty(len(states), np.float32)
        value.value_batch(states, values)
        return values

    def _greedy(self, states: Array, legal: Legal, rng: np.random.Generator) -> Array:
        chosen = np.empty(len(states), np.int64)
        noise = rng.random(legal.actions.shape, np.float32)
        room = np.empty(MAX_LEGAL, np.int16), np.empty((2, WIDTH), STATE_DTYPE)
        greedy.choose_batch(states, *legal, noise, *room, chosen)
        return chosen

    def _winning_actions(self, states: Array) -> Array:
        found = np.empty(len(states), np.int64)
        wins.find_batch(states, np.empty(MAX_LEGAL, np.int16), np.empty(WIDTH, STATE_DTYPE), found)
        return found
