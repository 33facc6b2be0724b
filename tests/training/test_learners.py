"""Many learners. Starting a process costs seconds, so most of these run their learners on threads."""

import contextlib
import copy
import json
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import Pipe

import psutil
import pytest
import torch
from stable_baselines3.common.callbacks import CallbackList

from trono.agents import load_agent
from trono.agents.storage.run_folder import RunFolder
from trono.runtime import InputError, TronoError, TronoWarning
from trono.training import SelfPlayAlgorithm, SelfPlayPPO, train
from trono.training.parallel import starting
from trono.training.parallel.machine import shape_team
from trono.training.parallel.team import LearnerLostError, Team


def as_team(machines, work):
    """What `work(team)` gives in each learner of a team on these machines."""
    pipes = [Pipe() for _ in machines[1:]]
    links = [[ours for ours, _ in pipes], *([theirs] for _, theirs in pipes)]

    def learner(rank):
        with contextlib.closing(
            Team(rank, len(machines), links[rank], (machines[rank], "127.0.0.1"))
        ) as team:
            return work(team)

    with ThreadPoolExecutor(len(machines)) as pool:
        return [future.result() for future in [pool.submit(learner, rank) for rank in range(len(machines))]]


@pytest.mark.parametrize("machines", ["aa", "aaa", "ab", "abab", "aab"])
def test_a_team_averages_within_and_between_machines(machines):
    def numbers(rank, turn):
        generator = torch.Generator().manual_seed(10 * rank + turn)
        return [torch.randn(3, 5, generator=generator).T, torch.randn(1 + turn // 2, generator=generator)]

    def work(team):
        turns = [numbers(team.rank, turn) for turn in range(4)]
        for tensors in turns:
            team.all_reduce(tensors)
        return turns, team.mean(team.rank)

    (first, mean), *others = as_team(machines, work)
    everyones = [[numbers(rank, turn) for rank in range(len(machines))] for turn in range(4)]
    torch.testing.assert_close(
        first, [[sum(t) / len(t) for t in zip(*turn, strict=True)] for turn in everyones]
    )
    assert mean == (len(machines) - 1) / 2
    for theirs, _ in others:
        torch.testing.assert_close(theirs, first, atol=0, rtol=0)


@pytest.mark.parametrize(
    ("machines", "kind"), [("aaa", torch.float32), ("aa", torch.int64), ("ab", torch.float32)]
)
def test_a_team_takes_the_first_learners_tensors(machines, kind):
    def work(team):
        tensors = [torch.full((2, 3), 7 + team.rank, dtype=kind).T, torch.full((), 2.5 + team.rank)]
        team.broadcast(tensors)
        return [tensor.tolist() for tensor in tensors]

    assert as_team(machines, work) == [[[[7, 7]] * 3, 2.5]] * len(machines)


def test_learners_that_part_ways_get_an_error_and_no_hang():
    with pytest.raises(
        TronoError, match="different branches: the first is at 'mean', and number 1 at 'meeting'"
    ):
        as_team("aa", lambda team: team.all_reduce([torch.ones(1)]) if team.rank else team.mean(1))
    with pytest.raises(LearnerLostError, match="learner 2 of 3 died"):
        as_team("aaa", lambda team: team.rank == 2 or team.mean(1))


@pytest.mark.parametrize("optimizer", ["adam", "muon"])
def test_learners_take_the_steps_that_threads_take(tiny, followers, same, optimizer):
    settings = tiny | {"seed": 0, "num_envs": 30, "batch_size": 480, "n_epochs": 3, "max_grad_norm": 0.1}
    settings |= {"optimizer": optimizer, "normalize_advantage": False, "precision": "float32"}
    threads, team = (SelfPlayPPO(**settings | shape).learn(1) for shape in ({"threads": 3}, {"learners": 3}))
    assert (team.games.states == threads.games.states).all()
    assert team.num_timesteps == 480
    torch.testing.assert_close(team.policy.state_dict(), threads.policy.state_dict(), atol=1e-4, rtol=0)
    moments = [model.optimizer.state_dict()["state"] for model in (threads, team, *followers)]
    torch.testing.assert_close(moments[0], moments[1], atol=1e-6, rtol=1e-3)
    torch.testing.assert_close(moments[1:3], moments[2:], atol=0, rtol=0)
    assert all(same(team, other) for other in followers)


def test_what_callbacks_and_schedules_decide_reaches_every_learner(tiny, followers, same, after):
    rate = [1e-3]

    class Scaled(SelfPlayPPO):
        scale = 1

        def loss(self, batch):
            return self.scale * super().loss(batch)

    def change(model):
        rate[0], model.scale, model.league_share, model.target_kl = 1e-2, 3, 1, 1e-4
        model.policy.value.weight.data *= 2

    league = {"league_share": 0.5, "league_interval": 400, "league_size": 2, "opponents": ["greedy"]}
    model = Scaled(seed=0, learners=3, learning_rate=lambda _: rate[0], n_epochs=2, **league, **tiny)
    model.learn(2000, after(2, change))
    assert model._n_updates < 4 * model.rollouts
    assert len(followers) == 2
    for other in followers:
        assert same(model, other)
        assert (other.scale, other.league.statistics()) == (3, model.league.statistics())


def test_each_learner_runs_the_constructor_and_starts_as_the_first_did(tiny, followers, same):
    class Anchored(SelfPlayPPO):
        def __init__(self, game, pull, **keywords):
            super().__init__(game, **keywords)
            self.pull, self.lock, self.noise = pull, threading.Lock(), torch.rand(3)
            self.anchor = copy.deepcopy(self.policy)

    teacher = SelfPlayPPO(**tiny)
    for start in ({}, {"init": teacher}):
        model = Anchored("throne", 0.25, learners=2, **tiny, **start)
        teacher.learn(1)
        other = model.learn(1) and followers[-1]
        assert (other.pull, other.lock is model.lock) == (0.25, False)
        torch.testing.assert_close(
            (other.anchor.state_dict(), other.noise), (model.anchor.state_dict(), model.noise)
        )
        assert same(model, other)


def test_a_state_that_a_callback_loads_reaches_every_learner(tiny, followers, same, after):
    model = SelfPlayPPO(seed=0, learners=2, **tiny)
    earlier = SelfPlayPPO(seed=1, **tiny).learn(512).get_parameters()
    model.learn(1536, after(2, lambda model: model.set_parameters(earlier)))
    torch.testing.assert_close(*(one.optimizer.state_dict()["state"] for one in (model, *followers)))
    assert model.optimizer.state_dict()["state"][0]["step"] == 6
    assert same(model, *followers)


def test_a_plain_backward_and_step_are_averaged_too(tiny, followers, same):
    class Plain(SelfPlayAlgorithm):
        def train(self, rollout):
            self.optimizer.zero_grad()
            (self.run_network(rollout.states[-1]).values - self.team.rank).square().mean().backward()
            self.optimizer.step()

    model = Plain(seed=0, learners=2, **tiny).learn(1024)
    assert same(model, *followers)
    assert not same(model, Plain(seed=0, **tiny))


def test_an_error_in_another_learner_arrives_as_itself(tiny, followers):
    class Failing(SelfPlayPPO):
        def loss(self, batch):
            return super().loss(batch) * (1 / (1 - self.team.rank))

    with pytest.raises(ZeroDivisionError) as raised:
        Failing(learners=2, **tiny).learn(1)
    assert "It arose in learner 1" in raised.value.__notes__[0]
    model = SelfPlayPPO(learners=2, **tiny)
    model.lock = threading.Lock()
    with pytest.raises(InputError, match=r"cannot be sent.*lock.*learners=1"):
        model.learn(1)


def test_each_learners_own_state_resumes_and_their_number_may_change(dqn_config, followers, after, tmp_path):
    config = dqn_config | {"learners": 2}
    train(config, out=tmp_path / "whole")
    with pytest.raises(KeyboardInterrupt):
        train(config, out=tmp_path / "run", callback=after(3, lambda _: signal.raise_signal(signal.SIGINT)))
    train(config, out=tmp_path / "run", resume=True)
    whole, run = RunFolder(tmp_path / "whole"), RunFolder(tmp_path / "run")
    assert whole.checkpoint(3072).read_bytes() == run.checkpoint(3072).read_bytes()
    for count, steps in ((3, 3584), (1, 4096)):
        assert (
            train(config, {"learners": count, "total_timesteps": steps}, out=run.path, resume=True).steps
            == steps
        )
    starts = json.loads(run.manifest.read_text())["starts"]
    assert [(start["learners"], start["device"]) for start in starts] == [(n, "cpu") for n in (2, 2, 3, 1)]


def test_a_long_run_takes_a_learner_a_core_if_its_algorithm_is_written_for_a_team(
    tiny, throne, followers, after, tmp_path, monkeypatch
):
    class Same(SelfPlayPPO):
        def loss(self, batch):
            return super().loss(batch)

    class Own(SelfPlayAlgorithm):
        def train(self, rollout):
            pass

    monkeypatch.setattr("trono.training.parallel.machine.usable_cores", lambda: 2)
    monkeypatch.setattr("trono.training.parallel.machine.full_cores", lambda: 2)
    roomy = tiny | {"threads": None, "num_envs": 256, "n_steps": 2, "batch_size": 512, "eval_games": 0}
    shapes = []
    for algorithm, steps in ((SelfPlayPPO, 10**7), (Same, 10**7), (SelfPlayPPO, 1000), (Own, 10**7)):
        note = after(2, lambda model: (shapes.append(model.team_shape), model.request_stop()))
        config = roomy | {"algorithm": algorithm, "total_timesteps": steps}
        train(config, out=tmp_path / str(len(shapes)), callback=note)
    assert shapes == [(2, 1, 0), (2, 1, 0), (1, 2, 0), (1, 2, 0)]
    assert load_agent(tmp_path / "0").fingerprint == load_agent(tmp_path / "1").fingerprint
    cpu, settings = torch.device("cpu"), SelfPlayPPO.Settings
    assert shape_team(settings(), throne, cpu, offered=64) == (8, 1, 0)
    with pytest.raises(InputError, match="learners=9 is more than num_envs"):
        shape_team(settings(learners=9, num_envs=8), throne, cpu)


@pytest.mark.skipif(sys.platform == "win32", reason="it needs signals")
def test_a_killed_learner_is_started_again_from_the_last_save(tiny, after, followers, monkeypatch, tmp_path):
    config = tiny | {"learners": 2, "total_timesteps": 2560, "checkpoint_interval": 1024, "eval_games": 0}
    train(config, out=tmp_path / "whole")
    threaded, started = starting.PythonChild, []
    monkeypatch.undo()
    real = starting.PythonChild
    monkeypatch.setattr(
        starting,
        "PythonChild",
        lambda *a: threaded(*a) if started else started.append(real(*a)) or started[0],
    )

    def send(number):
        return lambda _: os.kill(started[0].process.pid, number)

    callbacks = [
        after(1, send(signal.SIGTERM)),
        after(2, send(signal.SIGINT)),
        after(4, send(signal.SIGKILL)),
    ]
    with pytest.warns(TronoWarning, match="learner 1 of 2 died.*going back to the save at step 1,024"):
        train(config, out=tmp_path / "run", callback=CallbackList(callbacks))
    assert len({RunFolder(tmp_path / name).checkpoint(2560).read_bytes() for name in ("whole", "run")}) == 1


SCRIPT = """
from stable_baselines3.common.callbacks import ConvertCallback
from trono.training import SelfPlayPPO
class Mine(SelfPlayPPO):
    class Settings(SelfPlayPPO.Settings):
        weight: float = 2
    def loss(self, batch):
        return self.weight * super().loss(batch)
def report(local, _):
    if local["self"].rollouts == 2:
        print("learned", flush=True)
        input()
    return True
Mine(learners=2, num_envs=8, n_steps=2, network_kwargs={"net_arch": [64]}).learn(100, report)
"""


def test_a_script_needs_no_guard_and_its_learners_do_not_outlive_it(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, tmp_path / "script.py"], **pipes) as script:
        assert script.stdout.readline() == b"learned\n"
        children = psutil.Process(script.pid).children(recursive=True)
        script.kill()
    assert children
    for child in psutil.wait_procs(children, 30, lambda _: None)[1]:
        assert child.status() == psutil.STATUS_ZOMBIE
