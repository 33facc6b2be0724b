"""A check for the tests of a user's own algorithm."""

import json
from typing import Any

import torch

from ..envs import Game
from ..envs.layout import Array
from .sb3 import SelfPlayAlgorithm
from .state_tree import flatten, same_state, unflatten

SMALL: dict[str, Any] = {"num_envs": 16, "n_steps": 8, "batch_size": 64, "threads": 1, "seed": 0}


def check_resume(
    algorithm: type[SelfPlayAlgorithm], game: Game | str = "throne", *, rollouts: int = 3, **keywords: Any
) -> None:
    """Test that a run of your algorithm which is resumed ends as one that never stopped.

    It trains, stores the state as a run does, and has a new model and the first one each train as long again.

    Args:
        algorithm: A subclass of `SelfPlayAlgorithm`.
        game: The game, or its name.
        rollouts: The length of each part.
        **keywords: They go to the algorithm, on top of small sizes. Choose them so that all of its state
            changes within those rollouts.

    Raises:
        AssertionError: The two end with different weights.
    """
    first = _build(algorithm, game, keywords)
    _train(first, rollouts)
    arrays: list[Array] = []
    stored = json.dumps(flatten(first.state_dict(), arrays))
    resumed = _build(algorithm, game, keywords)
    resumed.load_state_dict(unflatten(json.loads(stored), [array.copy() for array in arrays], resumed.device))
    _train(first, rollouts)
    _train(resumed, rollouts)
    if not same_state(first.policy.state_dict(), resumed.policy.state_dict()):
        raise AssertionError(
            f"a resumed {algorithm.__name__} ends with other weights; add all that it changes as it trains "
            "to both state_dict and load_state_dict, and draw random numbers from self.generator"
        )


def _build(
    algorithm: type[SelfPlayAlgorithm], game: Game | str, keywords: dict[str, Any]
) -> SelfPlayAlgorithm:
    with torch.random.fork_rng(devices=[]):  # as in a run, modules that a subclass builds start alike
        torch.default_generator.manual_seed(0)
        return algorithm(game, **(SMALL | keywords))


def _train(model: SelfPlayAlgorithm, rollouts: int) -> None:
    model.learn(rollouts * model.num_envs * model.n_steps, reset_num_timesteps=False)
