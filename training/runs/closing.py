"""How a run ends: a tournament with baselines from outside it, and a look at whether play has collapsed."""

import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from ...agents.baselines import default_anchor
from ...agents.storage.run_folder import INIT_LABEL
from ...arena import Standings, rate
from ...envs import BatchEnv, Game
from ...envs.contract import GameContract
from ...envs.layout import Array
from ...runtime.errors import TronoWarning
from ...runtime.seeds import generator
from ..sb3 import SelfPlayAlgorithm
from ..selfplay.rollout import SELF_PLAY
from .plan import Plan

SEARCH_NODES = 200
SEARCH_ACTIONS = 4000  # a search tries every action at each node, so it gets fewer nodes where there are many
SEARCH_GAMES = 40
LEAST_GAMES = 64  # in progress, from which a collapse can be told
RANDOM_STEPS = 64
COLLAPSED = 0.2  # of the positions that as many random games have among them


def closing_tournament(plan: Plan, game: Game, ray: str | None, progress: bool) -> Standings:
    """All checkpoints meet one another, `init` and the baselines. A plain search, being slow, meets two."""
    config = plan.config
    last = f"{plan.folder.path}@{plan.folder.steps()[-1]}"
    anchor = default_anchor(game)
    start = [f"{INIT_LABEL}={plan.folder.init}"] if plan.folder.init.exists() else []
    players = list(dict.fromkeys([f"{plan.folder.path}@all", *start, anchor, "random"]))
    options: dict[str, Any] = {
        "game": game,
        "anchor": anchor,
        "judge": f"{plan.folder.path}@last" if game.has_luck and not game.steps_in_python else None,
        "seed": config.seed,
        "device": config.device,
        "trust_code": True,  # planning has vetted all that the folder names
        "ray": ray,
        "progress": progress,
    }
    search = plain_search(game)
    if not search:
        return rate(players, games=config.eval_games, **options)
    with tempfile.TemporaryDirectory() as scratch:
        options["ladder"] = Path(scratch, "closing.sqlite")
        rate(players, games=config.eval_games, **options)
        rate([last, search, anchor], games=min(config.eval_games, SEARCH_GAMES), **options)
        standings = rate([*players, search], games=0, **options)
    standings.new_games = standings.games
    return standings


def plain_search(game: Game) -> str | None:
    """A search with no network, for a game whose `greedy` is no player of note. Dice would starve it."""
    has_scripted_player = type(game)._greedy is not GameContract._greedy and game.has_heuristic
    if has_scripted_player or game.max_dice or not game.perfect_information:
        return None
    nodes = min(SEARCH_NODES, SEARCH_ACTIONS // len(game.start().legal_indices()))
    return f"search(nodes={max(nodes, 2)}):greedy"


def warn_of_collapse(model: SelfPlayAlgorithm) -> None:
    """By how few different positions the games in progress have, beside random games."""
    states = model.games.states[model.games.opponents == SELF_PLAY]
    if len(states) < LEAST_GAMES:
        return
    batch = BatchEnv(model.game, len(states), seed=0)
    rng = generator(0, "collapse")
    step = batch.reset()
    for _ in range(RANDOM_STEPS):
        step = batch.step(step.legal.sample(rng))
    learned = _distinct(model.game, states)
    random = _distinct(model.game, step.states)
    # Games that are all as long stay in step, and may just have begun.
    if learned < COLLAPSED * random and np.median(model.games.lengths) >= 3:
        warnings.warn(
            f"play has collapsed to a few lines: {len(states):,} games in progress are in only {learned:,} "
            f"different positions, where random games are in {random:,}. The agent knows little beyond "
            "those, whatever its rating against itself; raise random_starts, or ent_coef in PPO",
            TronoWarning,
            stacklevel=4,
        )


def _distinct(game: Game, states: Array) -> int:
    return len({observation.tobytes() for observation in game.observe(states)})
