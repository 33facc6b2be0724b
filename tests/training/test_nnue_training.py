import json
import signal
import warnings

import numpy as np
import pytest

from trono.agents import load_agent
from trono.agents.search.alphabeta.nnue_agent import NnueAgent
from trono.agents.storage.run_folder import RunFolder
from trono.networks.nnue import SCALE, Nnue
from trono.networks.relational import Relational
from trono.runtime import InputError, TronoWarning
from trono.training import SelfPlayNNUE, SelfPlayPPO, train

SMALL = {
    "num_envs": 8,
    "n_steps": 8,
    "batch_size": 64,
    "nodes": 30,
    "buffer_share": 0.5,
    "replay_ratio": 2,
    "threads": 1,
    "seed": 0,
}


class Spy(SelfPlayNNUE):
    def train(self, rollout):
        self.rollout = rollout
        super().train(rollout)


def test_targets_by_hand_across_a_stray_move_and_a_games_end():
    model = Spy(**SMALL | {"num_envs": 1, "n_steps": 5, "td_lambda": 0.5, "gamma": 0.9}).learn(1)
    rollout, extras = model.rollout, model.rollout.extras
    rollout.states[:, 0, 64] = 0, 1, 0, 1, 0
    rollout.endings[:, 0], rollout.rewards[:, 0] = (0, 0, 0, 1, 0), (0, 0, 0, -1, 0)
    extras["score"] = SCALE * np.arctanh([[0.1], [0.2], [-0.3], [0.8], [0.5]])
    extras["action"] = rollout.actions + np.array([[0], [1], [0], [0], [0]])  # the second move strayed
    fourth = 0.9 * (-0.8 - 1) / 2
    second = 0.9 * -0.2
    expected = [0.9 * (0.1 + second) / 2, second, 0.9 * (-0.3 + fourth) / 2, fourth, 0.9 * 0.5]
    np.testing.assert_allclose(model.compute_targets(rollout)[:, 0], expected, atol=1e-6)


def test_it_learns_the_pieces_worth_with_no_knowledge_of_chess_but_its_rules(monkeypatch):
    for name in ("_heuristic", "_greedy", "training_starts"):
        monkeypatch.setattr(f"trono.envs.chess.Chess.{name}", lambda *_: pytest.fail("it used our knowledge"))
    model = SelfPlayNNUE(seed=0, threads=1, nodes=40, n_steps=32, batch_size=512).learn(50_000)
    worth = dict(zip(model.game.piece_letters, model.policy.piece_worth(), strict=True))
    assert worth["Q"] > worth["R"] > worth["P"]
    assert len(model.buffer) <= 0.04 * model.num_timesteps


def test_adjudication_replaces_decided_games_but_not_scattered_ones():
    model = Spy(**SMALL | {"init": "champion", "adjudication": 1.0, "num_envs": 3, "n_steps": 1})
    won, even = (
        model.game.parse(f"4k3/pppppppp/8/8/8/8/PPPPPPPP/{rank} w - - 0 9").state
        for rank in ("RN1QKBNR", "4K3")
    )
    model.games.states[:] = won, even, won
    model.games.regular[2] = False
    model.learn(1)
    np.testing.assert_array_equal(model.rollout.states[0], [model.game.start_state(), even, won])


def test_the_buffer_follows_its_schedule():
    narrow, widening = (SelfPlayNNUE(**SMALL | {"buffer_share": s}).learn(1280) for s in (0.1, [0.1, 0.5]))
    assert len(narrow.buffer) == 128
    assert 400 < len(widening.buffer) <= 640


def test_weight_decay_shrinks_most_what_squares_do_not_share():
    free, decayed = (SelfPlayNNUE(**SMALL, weight_decay=rate).learn(1).policy.first for rate in (0, 500))
    # Two updates, each at a rate of 500 times 0.002.
    assert (decayed.placed.norm() / free.placed.norm()).item() == pytest.approx(np.exp(-2), rel=0.1)
    assert (decayed.anywhere.norm() / free.anywhere.norm()).item() == pytest.approx(np.exp(-0.24), rel=0.05)


def test_a_resumed_run_gives_the_same_bits_with_one_learner_or_two(followers, after, tmp_path):
    found = []
    for learners in 1, 2:
        changes = SMALL | {"total_timesteps": 384, "eval_games": 0, "learners": learners}
        whole, broken = tmp_path / f"whole-{learners}", tmp_path / f"broken-{learners}"
        with warnings.catch_warnings(action="error", category=TronoWarning):
            train("nnue", changes, out=whole)
            with pytest.raises(KeyboardInterrupt):
                train(
                    "nnue",
                    changes,
                    out=broken,
                    callback=after(4, lambda _: signal.raise_signal(signal.SIGINT)),
                )
            train(out=broken, resume=True)
        found += [RunFolder(run).checkpoint(384).read_bytes() for run in (whole, broken)]
    assert found[0] == found[1] != found[2] == found[3]
    assert isinstance(load_agent(whole), NnueAgent)


def test_a_device_learns_the_same(as_device):
    settings = SMALL | {"n_steps": 16, "precision": "float32", "batch_size": 256}
    host = SelfPlayNNUE(**settings).learn(1)
    as_device()
    device = SelfPlayNNUE(**settings).learn(1)
    assert len(host.buffer) > 0
    assert (device.buffer["positions"] == host.buffer["positions"]).all()
    for ours, theirs in zip(device.policy.parameters(), host.policy.parameters(), strict=True):
        np.testing.assert_allclose(ours.grad, theirs.grad, atol=1e-5)


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [({"game": "throne"}, "rolls dice"), ({"network": "mlp"}, "trains the network nnue, not Mlp")],
)
def test_what_it_cannot_train_is_named(keywords, cause):
    with pytest.raises(InputError, match=cause):
        SelfPlayNNUE(**keywords)


def test_init_takes_the_newest_champion_and_an_older_one_by_its_name(tmp_path):
    assert isinstance(SelfPlayNNUE(init="champion", **SMALL).policy, Nnue)
    assert isinstance(SelfPlayPPO("chess", init="champion", num_envs=8).learn(1).policy, Nnue)
    with pytest.raises(InputError, match="weights of champion do not fit"):
        SelfPlayPPO("chess", init="champion", network="relational")
    changes = {"init": "champion-v1", "num_envs": 8, "total_timesteps": 1, "eval_games": 0}
    train("chess", changes, out=tmp_path)
    assert isinstance(load_agent(tmp_path).network, Relational)


def test_a_run_from_before_the_second_champion_keeps_the_first(tmp_path, monkeypatch):
    changes = {"num_envs": 4, "n_steps": 2, "total_timesteps": 1, "eval_games": 0}
    changes |= {"opponents": ["champion"], "league_share": 0.5, "network_kwargs": {"net_arch": [64]}}
    with monkeypatch.context() as earlier:
        earlier.setattr("trono.agents.loading.CHAMPIONS", ("champion-v1",))
        train("chess", changes, out=tmp_path / "old")
    manifest = json.loads((file := tmp_path / "old" / "run.json").read_text())
    del manifest["agents"]  # which that release did not write
    file.write_text(json.dumps(manifest))
    train(None, {"total_timesteps": 20}, out=tmp_path / "old", resume=True)
    train("chess", changes, out=tmp_path / "new")
    for run, version in ("old", "champion-v1"), ("new", "champion-v3"):
        kept = json.loads((tmp_path / run / "run.json").read_text())["agents"]
        assert kept["opponents"] == [f"champion={version}"]
