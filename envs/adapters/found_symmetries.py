"""The symmetries of another library's game. It declares none, so each is found by playing games turned."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...runtime.seeds import generator
from ..actions import NO_ACTION
from ..layout import PLAYER, RESULT, Array
from ..symmetry import Symmetries, Symmetry
from .imported import ImportedGame

PLIES = 4096  # that the games could have together, which sets how many there are
LEAST_GAMES = 4
MOST_GAMES = 64
TURNS: dict[str, Callable[[Array], Array]] = {
    "left to right": np.fliplr,
    "top to bottom": np.flipud,
    "half a turn": lambda board: np.rot90(board, 2),
    "diagonal": np.transpose,
    "other diagonal": lambda board: np.rot90(board, 2).T,
    "a quarter turn": np.rot90,
    "three quarters of a turn": lambda board: np.rot90(board, 3),
}


class FoundSymmetries(Symmetries):
    """They hold from the start on, so a turned history is a real one."""

    def __init__(self, game: ImportedGame) -> None:
        self._game = game
        found = list(_find(game))
        self.found = tuple(symmetry for symmetry, _ in found)
        self._origins = np.array([np.arange(game.encoding.num_scalars), *(origins for _, origins in found)])
        indices = np.array([range(len(game.actions)), *(symmetry.actions for symmetry in self.found)])
        super().__init__(np.stack([indices, indices], 1))

    def states(self, states: Array, which: Array) -> Array:
        turned = self._game.renumbered(states, self._actions[which, 0])
        observations = self._game.encoding.stored(turned)
        numbers = np.take_along_axis(observations.reshape(len(states), -1), self._origins[which], 1)
        observations[:] = numbers.reshape(observations.shape)
        return turned


class _Games(NamedTuple):
    """Whole games. Both have the shape `(plies, games, ...)`, and a finished game has `NO_ACTION`."""

    states: Array
    actions: Array


def _find(game: ImportedGame) -> Iterator[tuple[Symmetry, Array]]:
    """Each symmetry, and where each number of a turned observation comes from."""
    if game.max_dice or not (game.perfect_information and game.encoding.has_board):
        return
    rows, columns, planes = game.encoding.shape
    cells = np.arange(rows * columns).reshape(rows, columns)
    played = None
    for name, turn in TURNS.items():
        indices = _turned_indices(len(game.actions), cells, turn(cells))
        if indices is None:
            continue
        played = played or _random_games(game)
        replayed = _replayed(game, played, indices)
        if replayed is None:
            continue
        cell_origins = turn(cells).ravel()
        ours = _by_cell(game, played.states)[:, cell_origins]
        plane_origins = _matching_planes(ours, _by_cell(game, replayed))
        if plane_origins is not None:
            origins = planes * cell_origins[:, None] + plane_origins
            yield Symmetry(name, turn, indices.tolist()), origins.ravel()


def _random_games(game: ImportedGame) -> _Games:
    rng = generator(0, "symmetries")
    count = min(max(PLIES // game.max_decisions, LEAST_GAMES), MOST_GAMES)
    states = [game.start_states(count)]
    actions = []
    while (going := ~game.finished(states[-1])).any():
        actions.append(np.full(count, NO_ACTION))
        actions[-1][going] = game.legal(states[-1][going]).sample(rng)
        states.append(_stepped(game, states[-1], actions[-1]))
    return _Games(np.array(states), np.array(actions))


def _stepped(game: ImportedGame, states: Array, actions: Array) -> Array:
    after = states.copy()
    going = actions != NO_ACTION
    after[going] = game.apply(states[going], actions[going], check=False)
    return after


def _turned_indices(count: int, cells: Array, turned: Array) -> Array | None:
    """If there is an action for each column, or one for each cell and then a few that stay."""
    if turned.shape != cells.shape:
        return None
    if count == cells.shape[1]:
        return np.argsort(turned[0]) if set(turned[0]) == set(cells[0]) else None
    if count // cells.size == 1:
        return np.append(np.argsort(turned.ravel()), np.arange(cells.size, count))
    return None


def _replayed(game: ImportedGame, played: _Games, indices: Array) -> Array | None:
    """The states of the same games with turned actions, if their choices and results are the same too."""
    count = len(game.actions)
    indices_or_none = np.append(indices, NO_ACTION)
    states = [played.states[0]]
    for ply, ours in enumerate(played.states):
        same_choices = game.legal(states[-1]).mask(count)[:, indices] == game.legal(ours).mask(count)
        same_standing = states[-1][:, [PLAYER, RESULT]] == ours[:, [PLAYER, RESULT]]
        if not (same_choices.all() and same_standing.all()):
            return None
        if ply < len(played.actions):
            states.append(_stepped(game, states[-1], indices_or_none[played.actions[ply]]))
    return np.array(states)


def _by_cell(game: ImportedGame, states: Array) -> Array:
    observations = game.encoding.stored(states.reshape(-1, game.width))
    return observations.reshape(len(observations), -1, observations.shape[-1])


def _matching_planes(ours: Array, theirs: Array) -> Sequence[int] | None:
    """Our plane for each of theirs. In Hex, half a turn swaps the planes of stones joined to each edge."""
    planes = range(ours.shape[2])
    origins = []
    for plane in planes:
        alike = (other for other in (plane, *planes) if np.array_equal(ours[..., other], theirs[..., plane]))
        origin = next(alike, None)
        if origin is None:
            return None
        origins.append(origin)
    return origins
