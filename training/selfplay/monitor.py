"""Statistics of the games that a rollout played, for the log."""

import numpy as np

from ...envs import Game
from .rollout import SELF_PLAY, Games, Tally


def describe_rollout(game: Game, tally: Tally, games: Games, seconds: float) -> dict[str, float]:
    """For the log: its speed, and the self-play games that ended in it and began at the real start."""
    speed = {"time/fps": int(tally.learned.sum() / seconds)}
    counted = (tally.endings != 0) & tally.regular & (games.opponents == SELF_PLAY)
    if not counted.any():
        return dict(speed)
    results = tally.rewards[counted]
    endings = tally.endings[counted]
    shares = {
        "win_rate_white": results > 0,
        "win_rate_black": results < 0,
        "draw_rate": results == 0,
        "ep_len_mean": tally.lengths[counted],
        **{f"ending_{name}": endings == number for number, name in enumerate(game.endings, start=1)},
    }
    return speed | {f"rollout/{name}": float(np.mean(values)) for name, values in shares.items()}
