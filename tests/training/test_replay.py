"""The replay buffer, held against a plain deque, and through resumes with other numbers of learners."""

import collections

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stable_baselines3.common.callbacks import BaseCallback

from trono.runtime import InputError, TronoWarning
from trono.training import AlphaZero, ReplayBuffer, SelfPlayAlgorithm, SelfPlayNNUE, train


@given(st.lists(st.tuples(st.integers(1, 12), st.integers(0, 15), st.integers(1, 4)), min_size=1))
def test_it_holds_what_a_deque_holds(steps):
    buffer, expected, numbers = ReplayBuffer(1), collections.deque(), iter(range(1, 10**6))
    for capacity, count, width in steps:
        rows = [[next(numbers)] * width for _ in range(count)]
        buffer.capacity = capacity
        buffer.add(
            ids=np.array([row[0] for row in rows], int), slots=np.array(rows, int).reshape(count, width)
        )
        expected = collections.deque([*expected, *rows], capacity)
        assert [[n for n in row if n] for row in buffer["slots"].tolist()] == list(expected)
        ids, slots = buffer.sample(50, np.random.default_rng(0))
        assert (ids == slots[:, 0]).all()
        assert len(ids) == 50 * bool(expected)
        assert set(ids) <= {row[0] for row in expected}


def test_it_samples_evenly():
    buffer = ReplayBuffer(10)
    for first in (0, 7):
        buffer.add(ids=np.arange(first, first + 7))
    counts = np.bincount(buffer.sample(50_000, np.random.default_rng(0))[0])
    assert counts / 50_000 == pytest.approx([0] * 4 + [0.1] * 10, abs=0.005)


@pytest.mark.parametrize(
    "columns", [{"a": np.ones(2), "b": np.ones(3)}, {"a": 1, "b": 1}, {"a": np.ones(1)}, {}]
)
def test_rows_that_do_not_fit_are_refused_and_nothing_is_lost(columns):
    buffer = ReplayBuffer(2)
    buffer.add(a=np.arange(2), b=np.arange(2))
    with pytest.raises(InputError, match="replay buffer"):
        buffer.add(**columns)
    assert buffer["a"].tolist() == [0, 1]


def rows_of(model):
    """Of all learners' buffers, whatever their order and width."""
    state = model.state_dict()
    buffers = [own["buffers"]["buffer"] for own in (state, *state["other_learners"])]
    rows = (row for columns in buffers for row in zip(*columns.values(), strict=True))
    return sorted(tuple(np.trim_zeros(np.ravel(part), "b").tobytes() for part in row) for row in rows)


@pytest.mark.parametrize("name", ["AlphaZero", "SelfPlayNNUE", "DQN"])
def test_a_resume_with_any_number_of_learners_loses_no_row(name, dqn, followers, tmp_path):
    own = {
        "AlphaZero": {"algorithm": AlphaZero, "network_kwargs": {"net_arch": [64]}, "simulations": 2},
        "SelfPlayNNUE": {"algorithm": SelfPlayNNUE, "game": "chess", "nodes": 20, "buffer_share": 1},
        "DQN": {"algorithm": dqn, "network_kwargs": {"net_arch": [64]}, "updates": 1},
    }
    config = own[name] | {"num_envs": 12, "n_steps": 4, "batch_size": 48, "threads": 1, "eval_games": 0}
    at_start, at_end = [], []

    class Look(BaseCallback):
        def _on_training_start(self):
            at_start.append(rows_of(self.model))
            assert len(self.model.buffer) == -(-len(at_start[-1]) // self.model.learners)

        def _on_step(self):
            return True

        def _on_training_end(self):
            at_end.append(rows_of(self.model))

    for start, learners in enumerate((2, 3, 1, 2), start=1):
        changes = {"learners": learners, "total_timesteps": 48 * start}
        train(config, changes, out=tmp_path, resume=True, callback=Look())
    assert at_start[1:] == at_end[:-1]
    assert 0 == len(at_start[0]) < len(at_start[1]) < len(at_start[2]) < len(at_start[3])


def test_other_state_that_fewer_learners_would_lose_is_told_of(tiny, followers):
    class Hoarder(SelfPlayAlgorithm):
        def train(self, rollout):
            self.seen = rollout.actions

        def state_dict(self):
            return super().state_dict() | {"seen": getattr(self, "seen", None), "alike": 1}

    model = Hoarder(learners=2, **tiny).learn(1)
    model.learners = 1
    with pytest.warns(TronoWarning, match="with 1 of 2 learners left, the others' seen is lost"):
        model.learn(1)
