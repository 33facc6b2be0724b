"""On a real cluster. Files go by relative paths, which mean nothing in the workers' own folder.

What costs time is each new worker's import of torch, so a second node joins only to be killed.
"""

import contextlib
import json
import os
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest
from stable_baselines3.common.callbacks import ConvertCallback

from trono.agents.storage.run_folder import RunFolder
from trono.arena import match, rate
from trono.runtime import InputError, TronoError, TronoWarning
from trono.runtime.cluster import connection as cluster
from trono.runtime.executor import kill_tree, open_executor
from trono.training import exploit, sweep, train, tune

pytestmark = pytest.mark.xdist_group("ray")

BOT = """
import os, pathlib, random, time
class Bot:
    def __init__(self, game, seed):
        self.random = random.Random(seed)
        self.favourite, signal = pathlib.Path(__file__).with_name("notes.txt").read_text().split()
        if os.path.exists(signal):  # the game waits until the signal is taken away
            pathlib.Path(signal, str(os.getpid())).touch()
            while os.path.exists(signal):
                time.sleep(0.02)
    def choose(self, position):
        legal = position.legal_actions()
        return self.favourite if self.favourite in legal else self.random.choice(legal)
"""
QUICK_BOT = "py(timeout=none):bot/bot.py:Bot"  # in no process of its own
LEAN = {
    "RAY_worker_niceness": "0",  # or else other tests would starve the workers
    "RAY_idle_worker_killing_time_threshold_ms": "600000",
    "RAY_enable_metrics_collection": "0",
}


class Nodes:
    def __init__(self, home):
        self.environment = cluster.private_environment(home)
        self.process = subprocess.Popen(
            [sys.executable, Path(__file__).with_name("nodes.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=home,
            env=os.environ | self.environment | LEAN,
        )
        self.address = self._await()[1]

    def order(self, word):
        print(word, file=self.process.stdin, flush=True)
        self._await()

    def _await(self):
        return next(line for line in self.process.stdout if line.startswith("ready")).split()


@pytest.fixture(scope="module")
def nodes(tmp_path_factory):
    nodes = Nodes(tmp_path_factory.mktemp("nodes"))
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("RAY_AUTH_MODE", "token")
            patch.setenv("RAY_AUTH_TOKEN", nodes.environment["RAY_AUTH_TOKEN"])
            with cluster.connect(nodes.address):  # one connection for all, so that workers start once
                yield nodes
    finally:
        nodes.process.stdin.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            nodes.process.wait(20)
        kill_tree(nodes.process.pid)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, tiny_run):
    (tmp_path / "bot").mkdir()
    (tmp_path / "bot" / "bot.py").write_text(BOT)
    (tmp_path / "bot" / "notes.txt").write_text(f"summon {tmp_path / 'signal'}")
    (tmp_path / "net.py").write_text("from trono.networks.mlp import Mlp\nclass Net(Mlp): pass\n")
    (tmp_path / "lr=1").symlink_to(tiny_run)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def config(tiny):
    league = {
        "league_share": 0.5,
        "league_interval": 1000,
        "opponents": ["lr=1@512"],
        "network": "net.py:Net",
    }
    return tiny | league | {"num_envs": 256, "n_steps": 4, "total_timesteps": 5000, "eval_games": 0}


def last_checkpoint(path):
    return RunFolder(path).checkpoint(RunFolder(path).steps()[-1]).read_bytes()


@pytest.mark.filterwarnings("ignore:.*other rules")
def test_a_tournament_gives_the_games_and_ratings_that_it_gives_here(cli, nodes):
    command = "rate", "lr=1@all", "me=py:bot/bot.py:Bot", "search(nodes=2):lr=1", "--games", 4, "--json"
    command += "--rule", "max_turns=15"
    here, there = (
        cli(*command, "--record", "a.jsonl"),
        cli(*command, "--record", "b.jsonl", "--ray", nodes.address),
    )
    assert len(json.loads(there.out)["ratings"]) == 5, there.err
    assert here.out == there.out
    assert Path("a.jsonl").read_text() == Path("b.jsonl").read_text()


def test_a_sweep_sends_its_code_out_and_brings_its_runs_back(nodes, config):
    config |= {"total_timesteps": 900, "opponents": ["lr=1@all"]}
    results = [
        sweep(config, ["gamma=0.9,1"], seeds=1, games=4, workers=1, out=out, ray=ray)
        for out, ray in (("here", None), ("there", nodes.address))
    ]
    assert last_checkpoint("here/gamma=0.9/seed-0") == last_checkpoint("there/gamma=0.9/seed-0")
    assert [row["elo"] for row in results[0].to_json()["groups"]] == [
        row["elo"] for row in results[1].to_json()["groups"]
    ]


def test_a_search_scores_its_trials_on_the_cluster_as_it_does_here(nodes, config):
    config |= {"total_timesteps": 1024, "opponents": ["lr=1@all"]}
    sizes = {"trials": 1, "finalists": 1, "seeds": 2, "games": 4, "workers": 1}
    here, there = (
        tune(config, ["gamma=uniform(0.5,1)"], against="lr=1", out=f"tuned-{out}", ray=ray, **sizes)
        for out, ray in (("here", None), ("there", nodes.address))
    )
    assert (there.trials, there.finalists) == (here.trials, here.finalists)
    assert last_checkpoint("tuned-here/trials/0") == last_checkpoint("tuned-there/trials/0")


@pytest.mark.filterwarnings("ignore:one learner trains on this machine")
def test_an_exploiter_trains_against_a_python_bot(nodes, tiny):
    settings, rules = tiny | {"total_timesteps": 1}, {"max_turns": 2}
    result = exploit(QUICK_BOT, settings, rules=rules, games=1, ray=nodes.address)
    assert (result.scores["white"].score, result.scores["black"].score) == (0, 1)


def test_an_error_on_a_worker_arrives_as_itself(nodes):
    Path("bot/bot.py").write_text(BOT.replace("return self.favourite", "return 1 / 0"))
    with pytest.raises(TronoError, match="crashed with ZeroDivisionError"):
        match(QUICK_BOT, "random", games=2, ray=nodes.address)


def test_a_cluster_with_another_trono_is_refused(nodes, monkeypatch):
    monkeypatch.setattr(cluster, "build_id", lambda: "9.9.9+abc")
    with pytest.raises(TronoError, match=r"has 0\.\d.*this is Trono 9\.9\.9"):
        cluster._check_nodes(sys.modules["ray"])


def test_a_node_killed_in_a_tournament_costs_no_game(nodes):
    nodes.order("add")
    agents, signal = [QUICK_BOT, "random"], Path("signal")
    expected = rate(agents, games=16, record="a.jsonl").to_json()
    signal.mkdir()
    killed = threading.Event()

    def kill():
        while len(os.listdir(signal)) < 2:  # both nodes are in the middle of a task
            time.sleep(0.02)
        nodes.order("kill")
        killed.set()
        signal.rename("seen")

    threading.Thread(target=kill, daemon=True).start()
    assert rate(agents, games=16, record="b.jsonl", ray=nodes.address).to_json() == expected
    assert killed.is_set()
    assert Path("a.jsonl").read_text() == Path("b.jsonl").read_text()


def test_learners_on_two_nodes_outlive_one_and_end_bit_for_bit_as_if_none_had_died(nodes, config):
    killed = []

    def kill(local, _):
        if local["self"].rollouts == 3 and not killed:
            killed.append(local["self"].team.exchange._group.name())
            nodes.order("kill")
            nodes.order("add")
        return True

    nodes.order("add")
    config |= {"learners": 2, "checkpoint_interval": 1000}
    train(config, out="here", ray=nodes.address)
    with pytest.warns(TronoWarning, match="learner 1 of 2 died.*going back to the save at step 1,"):
        train(config, out="there", ray=nodes.address, callback=ConvertCallback(kill))
    assert killed == ["gloo"]
    assert last_checkpoint("here") == last_checkpoint("there")


def test_more_learners_or_gpus_than_the_cluster_has_are_refused(nodes, config):
    with pytest.raises(InputError, match="9 learners and actors need as many cores"):
        train(config | {"learners": 9}, out="run", ray=nodes.address)
    with pytest.raises(InputError, match="cluster has none"), open_executor(ray=nodes.address, device="cuda"):
        pass


@pytest.mark.parametrize("listening", [False, True])
def test_an_address_without_a_cluster_is_refused(listening, monkeypatch):
    monkeypatch.delitem(sys.modules, "ray", raising=False)
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.1)
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if listening:
            server.listen()
        address = f"127.0.0.1:{server.getsockname()[1]}"
        with (
            pytest.raises(InputError, match=f"cannot reach a Ray cluster at {address}"),
            open_executor(ray=address),
        ):
            pass
    with pytest.raises(InputError, match="HOST:PORT, auto or local"), open_executor(ray="nowhere"):
        pass


def test_a_local_cluster_keeps_to_loopback_and_ray_loads_only_when_asked_for():
    code = """
import os, signal, sys
from trono.arena import match
from trono.runtime.executor import open_executor
expected = match("greedy", "random", games=4).to_json()
assert "ray" not in sys.modules
with open_executor(ray="local"):
    assert match("greedy", "random", games=4, ray="local").to_json() == expected
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    ray = sys.modules["ray"]
    assert ray.get(ray.remote(lambda: os.path.expanduser("~")).remote()) == os.path.expanduser("~")
    print("ready", flush=True)
    input()
"""
    with subprocess.Popen(
        [sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=os.environ | LEAN
    ) as driver:
        assert driver.stdout.readline() == b"ready\n"
        processes = psutil.Process(driver.pid).children(recursive=True)
        addresses, homes = set(), []
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                addresses |= {
                    end.ip for link in process.net_connections() for end in (link.laddr, link.raddr) if end
                }
                if "dashboard.py" in " ".join(process.cmdline()):
                    homes.append(process.environ()["HOME"])
        assert {address.removeprefix("::ffff:") for address in addresses} == {"127.0.0.1"}
        assert [Path(home, "ray_bootstrap_config.yaml").exists() for home in homes] == [True]
        driver.communicate(b"\n")
    assert driver.returncode == 0
    assert not psutil.wait_procs(processes, timeout=20)[1]


@pytest.mark.parametrize("game", ["open_spiel:pig(winscore=10)", "pettingzoo:guess"])
def test_a_game_from_another_library_reaches_the_workers(game, nodes, tiny, forgetful):
    Path("guess.py").write_bytes((Path(__file__).parents[1] / "games" / "guess.py").read_bytes())
    config = tiny | {"game": game, "total_timesteps": 1000, "eval_games": 0}
    for out, ray in (("here", None), ("there", nodes.address)):
        sweep(config, [], seeds=1, games=4, workers=1, out=out, ray=ray)
    assert last_checkpoint("here/default/seed-0") == last_checkpoint("there/default/seed-0")


def test_an_actor_on_another_node_gives_the_bits_of_one_on_this_machine(nodes, config):
    nodes.order("add")
    config |= {"algorithm": "AlphaZero", "simulations": 2, "actors": 1, "total_timesteps": 3000}
    train(config, out="here")
    train(config, out="there", ray=nodes.address)
    assert last_checkpoint("here") == last_checkpoint("there")


def test_each_task_on_a_gpu_has_a_new_worker_and_the_first_learner_keeps_its_own(nodes):
    def place():
        return os.getpid(), os.environ["CUDA_VISIBLE_DEVICES"]

    nodes.order("add with GPUs")
    with open_executor(ray=nodes.address, device="cuda:1") as executor:
        assert len({executor.submit(place).result()[0] for _ in range(3)}) == 3
        with_gpus = next(node for node in sys.modules["ray"].nodes() if "GPU" in node["Resources"])
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(type(executor), "_node", staticmethod(lambda: with_gpus))
            with executor.beside_us([place]) as [other]:
                assert other.result()[1] == "0"
    nodes.order("kill")
