"""Which of a game's planes show the observer's pieces, and which the enemy's."""

import numpy as np

from ..envs import BatchEnv, Game
from ..envs.adapters.stored_planes import StoredPlanes
from ..envs.layout import BLACK, WHITE, Array
from ..runtime.seeds import generator

NOBODY, OWN, ENEMY = range(3)
GAMES, STEPS = 16, 64  # of random play, in which another library's planes are watched
CLEAR_SHARE = 0.8


def spatial_planes(game: Game) -> int:
    """How many planes, from the first on, may differ from cell to cell."""
    encoding = game.encoding
    return encoding.own_planes if isinstance(encoding, StoredPlanes) else encoding.num_spatial


def plane_owners(game: Game) -> Array:
    """For each observer and each spatial plane: `NOBODY`, `OWN` or `ENEMY`."""
    encoding = game.encoding
    if isinstance(encoding, StoredPlanes):
        whites = _watched_owners(game)
        swapped = np.array([NOBODY, ENEMY, OWN])[whites]
        return np.stack([whites, swapped if encoding.same_for_both else whites])
    owners = np.full((2, encoding.num_spatial), NOBODY)
    for observer, plane in np.ndindex(encoding.piece_codes.shape):
        letter = game.piece_letters[encoding.piece_codes[observer, plane]]
        if letter.isalpha():
            owners[observer, plane] = OWN if letter.isupper() == (observer == WHITE) else ENEMY
    return owners


def _watched_owners(game: Game) -> Array:
    """As White sees them. A side's pieces appear by its own actions, and empty cells by both sides'."""
    planes = spatial_planes(game)
    appearances = np.zeros((2, planes))
    varies = np.zeros(planes, np.bool_)
    batch = BatchEnv(game, GAMES, seed=0)
    rng = generator(0, "owners")
    step = batch.reset()
    for _ in range(STEPS):
        movers = step.player
        before = game.observe(step.states, WHITE)[..., :planes] > 0.5
        step = batch.step(step.legal.sample(rng))
        after = game.observe(step.reached, WHITE)[..., :planes] > 0.5
        np.add.at(appearances, movers, (after & ~before).sum((1, 2)))
        varies |= (after.any((1, 2)) & ~after.all((1, 2))).any(0)
    clear = varies & (appearances > CLEAR_SHARE * appearances.sum(0))
    return OWN * clear[WHITE] + ENEMY * clear[BLACK]
