import functools

import numpy as np
import pytest

from trono.envs import BatchEnv


@pytest.fixture(scope="session")
def sample_states():
    """Distinct states from seeded games of half greedy and half random actions, finished ones among them."""

    @functools.cache
    def sample(game, count=2000):
        batch, rng, seen = BatchEnv(game, 24, seed=0), np.random.default_rng(0), []
        step = batch.reset()
        for _ in range(300):
            greedy = game.greedy(step.states, rng)
            step = batch.step(np.where(rng.random(24) < 0.5, greedy, step.legal.sample(rng)))
            seen.append(step.reached)
        states = rng.permutation(np.unique(np.concatenate(seen), axis=0))
        return states[np.argsort(~game.finished(states), kind="stable")][:count]

    return sample
