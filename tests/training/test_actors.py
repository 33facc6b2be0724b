"""Actors ahead of a learner. Most run on threads, as in the tests of learners."""

import signal

import numpy as np
import pytest
import torch

from trono.agents.storage.run_folder import RunFolder
from trono.runtime import InputError
from trono.training import AlphaZero, SelfPlayAlgorithm, SelfPlayNNUE, check_resume, train

SMALL = {"num_envs": 24, "n_steps": 4, "batch_size": 48, "threads": 1, "seed": 0, "precision": "float32"}
ROLLOUT = 96
SEARCHING = {
    "alphazero": {"simulations": 2, "network_kwargs": {"net_arch": [64]}},
    "nnue": {"nodes": 20, "network_kwargs": {"width": 64}},
}


class Counting(SelfPlayAlgorithm):
    """A weight and an attribute count the rollouts learned from, and each decision records both."""

    lessons = 0

    def __init__(self, game="throne", share=0.2, **keywords):
        super().__init__(game, network_kwargs={"net_arch": [64]}, **keywords)
        self.share = share
        self.seen = []

    def learning_share(self):
        return self.share

    def choose_actions(self, states, legal, outputs, rng):
        known = [self.policy.value.bias.item(), self.lessons, self._learner.rank]
        return legal.sample(rng), {"known": np.tile(known, (len(states), 1))}

    def train(self, rollout):
        assert self.team.size == 1
        self.seen.append(rollout.extras["known"][0])
        self.lessons += 1
        with torch.no_grad():
            self.policy.value.bias += 1


@pytest.mark.parametrize(("share", "games"), [(0.1, [6, 9, 9]), (0.6, [0, 12, 12])])
def test_actors_are_one_rollout_ahead_and_the_learner_plays_in_its_spare_time(followers, share, games):
    model = Counting(share=share, actors=2, **SMALL).learn(4 * ROLLOUT)
    assert (model.num_timesteps, len(model.seen)) == (4 * ROLLOUT, 4)
    for number, known in enumerate(model.seen):
        weights, attributes, ranks = known.T
        assert np.bincount(ranks.astype(int)).tolist() == games
        assert np.array_equal(weights, np.where(ranks == 0, number, max(0, number - 1)))
        assert np.array_equal(attributes, weights)
    assert [other.seen for other in followers] == [[], []]


@pytest.mark.parametrize("recipe", SEARCHING)
def test_an_interrupted_run_resumes_to_the_same_bits(followers, after, tmp_path, recipe):
    keys = SMALL | SEARCHING[recipe] | {"actors": 1, "total_timesteps": 6 * ROLLOUT, "eval_games": 0}
    keys |= {"max_minutes": None, "checkpoint_interval": 6 * ROLLOUT}
    keys |= {"league_share": 0.5, "league_size": 1, "league_interval": ROLLOUT} if recipe != "nnue" else {}
    train(recipe, keys, out=tmp_path / "whole")
    with pytest.raises(KeyboardInterrupt):
        train(
            recipe,
            keys,
            out=tmp_path / "run",
            callback=after(3, lambda _: signal.raise_signal(signal.SIGINT)),
        )
    train(recipe, keys, out=tmp_path / "run", resume=True)
    whole = RunFolder(tmp_path / "whole")
    last = whole.steps()[-1]
    assert whole.checkpoint(last).read_bytes() == RunFolder(tmp_path / "run").checkpoint(last).read_bytes()


def test_no_rollout_is_lost_when_learners_take_over_from_actors(followers, after):
    model = AlphaZero(actors=1, **SMALL, **SEARCHING["alphazero"])
    model.learn(np.inf, after(2, AlphaZero.request_stop))
    assert len(model.buffer) == ROLLOUT
    other = AlphaZero(learners=2, **SMALL, **SEARCHING["alphazero"])
    other.load_state_dict(model.state_dict())
    other.learn(ROLLOUT, reset_num_timesteps=False)
    other.learners = 1
    other.actors = 1
    other.learn(ROLLOUT, reset_num_timesteps=False)
    assert len(other.buffer) == other.num_timesteps == 4 * ROLLOUT


def test_an_actor_in_a_process_of_its_own_resumes():
    check_resume(AlphaZero, actors=1, rollouts=2, **SEARCHING["alphazero"])


def test_a_long_run_takes_actors_if_its_algorithm_says_that_it_may(followers, after, tmp_path, monkeypatch):
    class OwnLoss(SelfPlayNNUE):
        def loss(self, *columns):
            return super().loss(*columns)

    class OwnPlay(SelfPlayNNUE):
        def choose_actions(self, *arguments):
            return super().choose_actions(*arguments)

    class Declared(OwnPlay):
        learns_from_buffer = True

    monkeypatch.setattr("trono.training.parallel.machine.full_cores", lambda: 2)
    keys = SMALL | SEARCHING["nnue"] | {"threads": None, "eval_games": 0}
    actors = []
    for change in (
        {},
        {"algorithm": OwnLoss},
        {"algorithm": OwnPlay},
        {"algorithm": Declared},
        {"learners": 1},
    ):
        note = after(1, lambda model: (actors.append(model.team_shape.actors), model.request_stop()))
        train("nnue", keys | change, out=tmp_path / str(len(actors)), callback=note)
    assert actors == [1, 1, 0, 1, 0]


@pytest.mark.parametrize(
    ("keys", "message"),
    [({"actors": 1, "learners": 2}, "give actors or learners"), ({"actors": 24}, "needs more games")],
)
def test_actors_that_cannot_play_are_refused(keys, message):
    with pytest.raises(InputError, match=message):
        AlphaZero(**SMALL | keys)


def test_a_learning_share_that_is_no_share_is_refused(followers):
    with pytest.raises(InputError, match="between 0 and 1, not 30"):
        Counting(share=30, actors=1, **SMALL).learn(1)
