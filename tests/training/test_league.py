import numpy as np
import pytest

from trono.agents.network_agent import get_weights
from trono.envs import load_game
from trono.runtime.errors import InputError
from trono.training import SelfPlayPPO
from trono.training.selfplay.league import TABLES
from trono.training.selfplay.rollout import SELF_PLAY


def test_the_pool_is_bounded_and_keeps_named_opponents(throne, tiny):
    league = {"league_share": 0.5, "league_size": 2, "league_interval": 1, "opponents": ["greedy"]}
    model = SelfPlayPPO(throne, seed=0, **league, **tiny).learn(3000)
    steps = [member.step for member in model.league.members.values()]
    assert len(steps) == 3
    assert (steps[0], steps[-1]) == (None, model.num_timesteps)
    assert (model.games.opponents == SELF_PLAY).mean() == 0.5
    assert len(set(model.games.opponents) - {SELF_PLAY}) <= TABLES


def test_no_past_self_joins_after_league_timesteps(throne, tiny):
    model = SelfPlayPPO(throne, seed=0, league_share=0.5, league_interval=10, league_timesteps=30, **tiny)
    for step in range(5, 100, 5):
        model.league.admit(model.policy, step)
    assert [member.step for member in model.league.members.values()] == [10, 20, 30]
    with pytest.raises(InputError, match="no past self would ever join"):
        SelfPlayPPO(throne, league_share=0.5, league_interval=31, league_timesteps=30, **tiny)


def test_past_selves_join_before_league_start_but_play_only_after_it(throne, tiny):
    seen = []

    class Spy(SelfPlayPPO):
        def train(self, rollout):
            seen.append((self.progress, len(self.league.members), (self.games.opponents != SELF_PLAY).mean()))

    Spy(throne, seed=0, league_share=0.5, league_interval=1, league_start=0.6, **tiny).learn(3000)
    assert {share for progress, _, share in seen if progress < 0.6} == {0}
    assert {share for progress, _, share in seen if progress >= 0.6} == {0.5}
    assert max(members for progress, members, _ in seen if progress < 0.6) > 1
    with pytest.raises(InputError, match="needs league_start=0"):
        SelfPlayPPO(throne, league_share=1, learner_side="white", league_start=0.5, **tiny)


def test_a_past_self_stays_frozen(throne, tiny):
    model = SelfPlayPPO(throne, seed=0, league_share=0.5, league_interval=1, **tiny).learn(1)
    frozen, then = model.league.members[0].agent.network, get_weights(model.policy)
    model.learn(512, reset_num_timesteps=False)
    assert all(np.array_equal(array, then[name]) for name, array in get_weights(frozen).items())
    assert not np.array_equal(get_weights(model.policy)["pieces"], then["pieces"])


def test_each_colour_meets_what_is_hard_for_it_and_the_easiest_leaves(throne, tiny):
    model = SelfPlayPPO(throne, seed=0, league_share=0.5, league_size=3, league_interval=1, **tiny)
    league = model.league
    for step, scores in enumerate([(0.2, 0.9), (0.6, 0.9), (0.6, 0.5)], start=1):
        league.admit(model.policy, step)
        league.members[step - 1].points = list(scores)
    assert [league.chances(side).argmax() for side in (0, 1)] == [0, 2]
    assert league.chances(0).sum() == pytest.approx(1)
    league.admit(model.policy, 4)
    assert list(league.members) == [0, 2, 3]


def test_results_are_recorded_for_the_learners_colour(tiny):
    # Nobody reaches the throne in two turns, so Black always wins.
    league = {"league_share": 1, "league_size": 0, "opponents": ["random"], "start_share": 0}
    model = SelfPlayPPO(load_game("throne", max_turns=2), seed=0, **league, **tiny).learn(1024)
    found = model.league.statistics()
    assert found["score_as_white/random"] < 0.01
    assert found["score_as_black/random"] > 0.99
