"""Timers for random legal play on one core, in Trono and in other libraries.

Each gives steps a second. A step is one player's decision, and includes the observation and the dense
mask that a learner would need next. Chance is part of a step, and is not counted as one.
"""

import os
import random
import time
import warnings

import numpy as np

from trono.envs import BatchEnv

BATCH_SIZES = (16, 64, 256, 1024, 4096)


def pin_to_one_core():
    """Call this before JAX is imported. Returns a remark for the table's caption."""
    os.environ["JAX_PLATFORMS"] = "cpu"
    if not hasattr(os, "sched_setaffinity"):
        return "not pinned to a core on this system, so JAX may use several"
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    return "pinned to one core"


def rate(work, seconds, clock=time.perf_counter):
    """How many steps a second `work()` makes, once it has warmed up. It returns its number of steps."""
    work(), work()  # JAX compiles again once its inputs' types have settled
    steps, began = 0, clock()
    while (spent := clock() - began) < seconds:
        steps += work()
    return steps / spent


def best_batch(timer, sizes=BATCH_SIZES):
    """The best of `timer(size)`, and its size."""
    return max((timer(size), size) for size in sizes)


def time_batch_env(game, size, seconds):
    batch, rng = BatchEnv(game, size, seed=0), np.random.default_rng(0)
    batch.reset()

    def work():
        step = batch.step(batch.last.legal.sample(rng))
        assert len(step.observation) == len(step.action_mask) == size  # they are built when first read
        return size

    return rate(work, seconds)


def time_aec(env, seconds):
    """Any PettingZoo env whose observations have an `action_mask`."""
    choose = random.Random(0).choice
    env.reset(seed=0)

    def work():
        steps = 0
        env.reset()
        for _ in env.agent_iter():
            observation, _, terminated, truncated, _ = env.last()
            over = terminated or truncated
            env.step(None if over else int(choose(observation["action_mask"].nonzero()[0])))
            steps += not over
        return steps

    return rate(work, seconds)


def time_pettingzoo(name, seconds):
    import pettingzoo

    with warnings.catch_warnings(action="ignore"):
        return time_aec(pettingzoo.make("aec", name), seconds)


def time_open_spiel(name, seconds):
    import pyspiel

    game, rng = pyspiel.load_game(name), random.Random(0)

    def work():
        steps, state = 0, game.new_initial_state()
        while not state.is_terminal():
            if state.is_chance_node():
                outcomes, odds = zip(*state.chance_outcomes(), strict=True)
                state.apply_action(rng.choices(outcomes, odds)[0])
                continue
            state.observation_tensor()
            state.legal_actions_mask()
            state.apply_action(rng.choice(state.legal_actions()))
            steps += 1
        return steps

    return rate(work, seconds)


def time_pgx(name, size, seconds):
    """Choosing, stepping and restarting are compiled together. A Pgx state holds its observation and mask."""
    import jax
    import pgx
    from pgx.experimental import auto_reset

    env = pgx.make(name)
    step_or_restart = jax.vmap(auto_reset(env.step, env.init))

    @jax.jit
    def advance(state, key):
        key, choice, dice = jax.random.split(key, 3)
        # One draw for each game, which is much cheaper than `categorical`'s one for each action.
        counts = state.legal_action_mask.cumsum(1)
        draws = jax.random.uniform(choice, (size, 1)) * counts[:, -1:]
        return step_or_restart(state, (counts > draws).argmax(1), jax.random.split(dice, size)), key

    key = jax.random.PRNGKey(0)
    carry = jax.jit(jax.vmap(env.init))(jax.random.split(key, size)), key

    def work():
        nonlocal carry
        carry = jax.block_until_ready(advance(*carry))
        return size

    return rate(work, seconds)


def print_table(rows):
    """`rows` has a name, steps a second, and for a peer the Trono row's figure and the target."""
    print("| environment | steps a second | Trono's lead | target |\n| --- | ---: | ---: | ---: |")
    for name, speed, *versus in rows:
        lead, target = (f"{versus[0] / speed:.3g}x", versus[1]) if versus else ("", "")
        print(f"| {name} | {speed:,.0f} | {lead} | {target} |")
