import copy

import numpy as np
import pytest

from trono.envs import BatchEnv, Outcome, load_game
from trono.envs.registry import game_names
from trono.runtime import IllegalActionError, InputError


@pytest.fixture(params=game_names())
def game(request):
    return load_game(request.param)


def run(batch, steps=30):
    step, rng = batch.last, np.random.default_rng(0)
    for _ in range(steps):
        step = batch.step(step.legal.sample(rng))
    return step.states.tolist()


def started(game, count=4, seed=0, **options):
    batch = BatchEnv(game, count, seed, **options)
    batch.reset()
    return batch


def test_thousands_of_games_step_in_one_call(game):
    batch = started(game, 2048)
    step = batch.step(batch.last.legal.sample(np.random.default_rng(0)))
    assert (step.observation.shape, step.observation.dtype) == ((2048, *game.encoding.shape), np.float32)
    assert (step.action_mask.shape, step.action_mask.dtype) == ((2048, len(game.actions)), np.int8)
    assert (step.rewards.shape, step.done.shape, step.player.shape) == ((2048, 2), (2048,), (2048,))


def test_finished_games_pay_once_and_restart(game):
    batch, rng, endings = started(game, 16), np.random.default_rng(0), 0
    for _ in range(600):
        step = batch.step(batch.last.legal.sample(rng))
        assert not step.rewards[~step.done].any()
        for row in np.flatnonzero(step.done):
            rewards = {"white": [1, -1], "black": [-1, 1], None: [0, 0]}[step.outcome(row).winner]
            assert step.rewards[row].tolist() == rewards
            assert batch.position(row) == game.start()
            endings += 1
    assert endings >= 8


def test_later_steps_leave_a_steps_arrays_alone(game):
    batch = started(game)
    run(batch, 5)
    step = batch.last
    names = ("states", "reached", "rewards", "done", "dice", "observation", "action_mask")
    kept = [getattr(step, name).copy() for name in names]
    batch.step(step.legal.actions[:1, 0], where=np.arange(4) == 0)
    run(batch)
    assert all(np.array_equal(getattr(step, name), array) for name, array in zip(names, kept, strict=True))


def test_an_illegal_action_names_its_game_and_changes_none(game):
    batch, twin = started(game), started(game)
    actions = batch.last.legal.actions[:, 0].copy()
    actions[2] = batch.last.action_mask[2].argmin()
    with pytest.raises(IllegalActionError, match=f"game 2: illegal action .*index {actions[2]}"):
        batch.step(actions)
    with pytest.raises(IllegalActionError, match="game 2"):
        batch.step(actions[2:], where=np.arange(4) >= 2)
    assert run(batch) == run(twin)


def test_a_forfeit_ends_only_its_own_game(game):
    batch = started(game, 2, on_illegal="forfeit")
    step = batch.step([-1, batch.last.legal.actions[1, 0]])
    assert step.rewards.tolist() == [[-1, 1], [0, 0]]
    assert [step.outcome(row) for row in range(2)] == [Outcome("black", "forfeit"), None]


def test_the_defender_forfeits_out_of_turn(throne):
    batch = BatchEnv(throne, on_illegal="forfeit")
    batch.reset(position="8/p3n3/4K3/8/8/8/8/8 w 1 - - xe7 1")
    assert batch.step([0]).rewards.tolist() == [[1, -1]]


def test_where_steps_some_games_and_the_others_wait(throne):
    batch = BatchEnv(throne, 3)
    start = throne.parse("8/4K3/8/8/8/8/8/8 w 3 - - - 1")
    batch.reset(position=start)
    actions = [start.action_index("summon"), start.action_index("e7-e8")]
    step = batch.step(actions, [[5, 1], [1, 1]], where=[True, False, True])
    positions = [start.play("summon", (5,)), start, start]
    assert [batch.position(row) for row in range(3)] == positions
    assert np.array_equal(step.action_mask, [position.action_mask() for position in positions])
    assert (step.done.tolist(), step.rewards[:, 0].tolist()) == ([False, False, True], [0, 0, 1])


def test_dice_are_fair_and_neighbouring_seeds_share_none(throne):
    first, second = (started(throne, 6000, seed).step(np.zeros(6000, int)).dice for seed in (0, 1))
    assert abs(np.bincount(first.ravel())[1:] - 2000).max() < 150
    assert all((first[shift:] == second[: 6000 - shift]).mean() < 0.2 for shift in (0, 1))


def test_a_step_holds_no_future_dice(throne):
    steps = [started(throne, seed=seed).last for seed in (0, 1)]
    assert all(
        np.array_equal(*(getattr(s, name) for s in steps)) for name in ("states", "dice", "observation")
    )


def test_reset_reseeds_and_a_copy_plays_on(throne):
    batch = started(throne, seed=1)
    games = run(batch)
    assert run(copy.deepcopy(batch)) == run(batch)
    batch.reset(seed=1)
    assert run(batch) == games
    batch.reset()
    assert run(batch) != games


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"actions": [0]}, r"shape \(2,\)"),
        ({"actions": [0.0, 0.0]}, "whole numbers"),
        ({"actions": [0, 0], "dice": [1, 1]}, "dice must have shape"),
        ({"actions": [0, 0], "dice": [[1, 1], [0, 7]]}, "from 1 to 6"),
        ({"actions": [0, 0], "where": [0, 1]}, "booleans"),
    ],
)
def test_bad_steps_are_refused(throne, arguments, cause):
    with pytest.raises(InputError, match=cause):
        started(throne, 2).step(**arguments)


def test_misuse_is_refused(throne):
    with pytest.raises(InputError, match="num_envs"):
        BatchEnv(throne, 0)
    with pytest.raises(InputError, match="seed"):
        BatchEnv(throne, seed=-1)
    with pytest.raises(InputError, match="reset"):
        BatchEnv(throne).step([0])


def test_more_games_than_memory_holds_are_refused(throne):
    with pytest.raises(ValueError, match=r"num_envs=1000000000000 needs about [\d,]+ GB"):
        BatchEnv(throne, 10**12)
