"""The user's code is named in checkpoints, copied into the run folder, and known by its outputs."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import pytest

from trono.agents import Agent, load_agent
from trono.agents.storage.checkpoint import CheckpointHeader, read_header, read_tensors, write_tensors
from trono.agents.storage.run_folder import RunFolder
from trono.arena import match, rate
from trono.envs import registry
from trono.frontends.export import export
from trono.runtime import InputError, TronoWarning
from trono.runtime.code import naming
from trono.training import SelfPlayPPO, sweep, train

MINE = """
from torch import nn
from trono.training import SelfPlayPPO
import knobs

class Net(nn.Module):
    def __init__(self, game):
        super().__init__()
        self.out = nn.Linear(game.encoding.shape[-1], len(game.actions) + 1)

    def forward(self, observation):
        import knobs
        out = self.out(observation.mean((1, 2))) * knobs.SCALE
        return out[:, 1:], out[:, 0].tanh()

class Method(SelfPlayPPO):
    def loss(self, batch):
        assert isinstance(self.policy, Net)
        return super().loss(batch) * knobs.SCALE
"""
IN_ONE_FILE = (
    MINE.replace("        import knobs", "").replace("import knobs", "SCALE = 2").replace("knobs.", "")
)
GAME = "from trono.envs.throne import Throne\nclass Mine(Throne):\n    name = 'mine'\n"
KNOBS = "SCALE = 1  # swordfish\n"
OWN = {"network": "mine.py:Net", "algorithm": "mine.py:Method"}
ONLY_THERE = "defined in a script, a notebook or a function"

pytestmark = pytest.mark.filterwarnings("error::trono.runtime.TronoWarning")


@pytest.fixture
def config():
    sizes = {"num_envs": 8, "n_steps": 4, "threads": 1, "total_timesteps": 64, "checkpoint_interval": 32}
    return sizes | {"eval_games": 0, "rules": {"max_turns": 4}}


@pytest.fixture(autouse=True)
def restart(tmp_path, monkeypatch):
    """Forgets the user's code, as a new process would. Given a user, it goes to that one's folder."""

    def restart(user=None):
        for name in [name for name in sys.modules if name.startswith(("knobs", "mine", "game_", "kit"))]:
            del sys.modules[name]
        monkeypatch.setattr(naming, "_known", {})
        monkeypatch.setattr(registry, "_remembered", {})
        monkeypatch.setattr(sys, "path", list(path))
        if user:
            (tmp_path / user).mkdir(exist_ok=True)
            monkeypatch.chdir(tmp_path / user)

    path = list(sys.path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    restart("me")
    for name, text in {"mine.py": MINE, "knobs.py": KNOBS, "game.py": GAME}.items():
        (tmp_path / "me" / name).write_text(text)
    yield restart
    restart()


def longer(out, steps=96, **options):
    return train(None, [f"total_timesteps={steps}"], out=out, resume=True, **options)


def identity(run):
    return load_agent(run, trust_code=True).fingerprint


def files_with(text, *places):
    files = (file for place in map(Path, places) for file in (place, *place.rglob("*")) if file.is_file())
    return sorted(file.as_posix() for file in files if str(text).encode() in file.read_bytes())


def test_shared_files_hold_no_source_and_no_absolute_path(config, tiny_run, tmp_path, capfd):
    here = tmp_path / "me"
    rival = shutil.copytree(tiny_run, tmp_path / "other place" / "rival")
    named = {"network": f"{here}/mine.py:Net", "game": f"py:{here}/game.py:Mine", "rules": {}}
    league = {"opponents": [f"search(nodes=2):{rival}"], "league_share": 0.25, "eval_games": 2}
    with pytest.warns(TronoWarning, match="was trained on throne, not mine"):
        run = train(config | named | league, out=here / "run").path
    assert capfd.readouterr().err.count("Keeping a copy of game.py, knobs.py, mine.py in") == 1
    export(load_agent(run, trust_code=True), "bundle")
    agents = [f"{run}@all", rival, RunFolder(rival).checkpoint(512)]
    with pytest.warns(TronoWarning, match="was trained on throne, not mine"):
        standings = rate(agents, games=2, judge=run, ladder="ladder", report="report.html", trust_code=True)
    assert str(rival) in [rating.agent for rating in standings.ratings]
    shared = [run / "checkpoints", run / "resume.safetensors", run / "ratings.json", "bundle", "ladder"]
    assert files_with(tmp_path, *shared, "report.html") == []
    assert files_with("swordfish", ".") == ["knobs.py", "run/code/network/knobs.py"]
    stored = {rating.agent.rpartition("/")[2] for rating in rate([], ladder="ladder").ratings}
    assert {"rival", f"run@{RunFolder(run).steps()[0]}", "step-000000000512.safetensors"} < stored


def test_a_colleagues_copy_plays_resumes_and_repeats_once_it_is_trusted(config, restart, tmp_path, capfd):
    train(config | OWN | {"game": "py:game.py:Mine", "eval_games": 2}, out="run")
    shutil.copytree("run", tmp_path / "you" / "copy")
    played = match("me=run", "random", games=4, trust_code=True).to_json()
    restart()
    expected = identity(longer("run", trust_code=True).path)
    restart("you")
    shutil.rmtree(tmp_path / "me")
    for use in (load_agent, longer, lambda run: train(run, out="again")):
        with pytest.raises(InputError, match="--trust-code"):
            use("copy")
    assert not naming._known
    assert match("me=copy", "random", games=4, trust_code=True).to_json() == played
    for source, out in (("copy", "again"), ("copy/config.yaml", "once more")):
        restart()
        assert identity(train(source, out=out, trust_code=True).path) == identity("copy")
    restart()
    capfd.readouterr()
    assert identity(longer("copy", trust_code=True).path) == expected
    assert "Keeping" not in capfd.readouterr().err
    assert type(SelfPlayPPO.load(RunFolder("again").checkpoint(32), trust_code=True).policy).__name__ == "Net"


def test_the_command_that_began_a_run_resumes_it_while_it_names_the_same_code(config, restart):
    train(config | OWN, out="run")
    restart()
    assert train(config | OWN, ["total_timesteps=96"], out="run", resume=True).steps == 96
    with pytest.raises(InputError, match=r"would run .*mine\.py:Method.*--trust-code"):
        longer("run", 128)
    restart()
    Path("knobs.py").write_text("SCALE = 50\n")
    with pytest.raises(InputError, match=r"its own copy of mine\.py:Net, which differs.*--trust-code"):
        train(config | OWN, ["total_timesteps=128"], out="run", resume=True)


def test_an_edit_changes_neither_a_runs_play_nor_its_resume_and_both_versions_meet(config, restart):
    train(config | OWN, out="run")
    expected = identity(longer(shutil.copytree("run", "twin"), trust_code=True).path)
    first = rate(["run", "random"], games=4, trust_code=True).to_json()["ratings"]
    restart()
    Path("knobs.py").write_text("SCALE = 50\n")
    train(config | OWN, out="later")
    assert rate(["run", "random"], games=4, trust_code=True).to_json()["ratings"] == first
    restart()
    assert match("run", "later", games=2, trust_code=True).games == 2
    with pytest.warns(TronoWarning, match=r"knobs\.py has changed, and the run keeps to its copy"):
        resumed = train(config | OWN, ["total_timesteps=96"], out="run", resume=True, trust_code=True)
    assert identity(resumed.path) == expected


def test_a_run_goes_on_with_an_edited_copy_unless_its_network_has_changed(config, restart):
    train(config | OWN, out="run")
    restart("you")
    for file in Path("../me/run/code").glob("*/mine.py"):
        file.write_text(MINE + "\nMethod.edited = True\n")
    seen = []
    with pytest.warns(TronoWarning, match="has been edited"):
        longer("../me/run", trust_code=True, callback=lambda local, _: seen.append(local["self"].edited))
    assert seen == [True]
    restart()
    for file in Path("../me/run/code").glob("*/knobs.py"):
        file.write_text("SCALE = 2\n")
    with pytest.raises(InputError, match="no longer gives the outputs"), pytest.warns(TronoWarning):
        longer("../me/run", 128, trust_code=True)


def test_a_lone_checkpoint_loads_beside_its_file_and_only_while_that_gives_its_outputs(restart, tmp_path):
    SelfPlayPPO(network="mine.py:Net", seed=0, num_envs=1).save("agent")
    expected = identity("agent.safetensors")
    restart("you")
    shutil.copy("../me/agent.safetensors", ".")
    assert identity("../me/agent.safetensors") == expected
    restart()
    with pytest.raises(InputError, match=r"there is no mine\.py here; put it in the working directory"):
        identity("agent.safetensors")
    Path("mine.py").write_text(MINE + "\n# a remark changes nothing\n")
    Path("knobs.py").write_text(KNOBS)
    assert identity("agent.safetensors") == expected
    restart()
    Path("knobs.py").write_text("SCALE = 1.05\n")
    for load in (load_agent, SelfPlayPPO.load, lambda path, **trust: SelfPlayPPO(init=path, **trust)):
        with pytest.raises(
            InputError, match=r"no longer gives the outputs.* was .*, and is now .*mine\.py:Net"
        ):
            load("agent.safetensors", trust_code=True)
    # Its weights are not lost, and the same weights under other code are another agent.
    assert SelfPlayPPO(init="agent.safetensors", network="mine.py:Net").as_agent().fingerprint != expected


def test_a_global_that_a_script_sets_reaches_other_learners_and_is_missed_elsewhere(config, restart, same):
    def model(**shape):
        sizes = {"num_envs": 8, "n_steps": 4, "normalize_advantage": False, "precision": "float32"}
        return mine.Method(network=mine.Net, seed=0, optimizer="sgd", **sizes, **shape).learn(32)

    sys.path.append(os.getcwd())
    import mine

    mine.knobs.SCALE = 3
    mine.Net.forward = lambda self, seen: (lambda out: (out[:, 1:], out[:, 0]))(self.out(seen.mean((1, 2))))
    threads, learners = model(threads=2), model(learners=2)
    assert (threads.policy.out.weight - learners.policy.out.weight).abs().max() < 1e-7
    learners.save("agent")
    assert same(learners, SelfPlayPPO.load("agent", trust_code=True))
    restart()
    with pytest.raises(InputError, match="no longer gives the outputs"):
        identity("agent.safetensors")


def test_a_packages_modules_are_copied_and_a_copy_reads_the_data_beside_its_original(config, restart):
    reads = "from pathlib import Path\nSCALE = float(Path(__file__).with_name('scale.txt').read_text())\n"
    Path("knobs.py").write_text(reads)
    Path("scale.txt").write_text("4")
    Path("kit").mkdir()
    for name, text in {"__init__": "", "ppo": "from .inner import Method", "unused": ""}.items():
        Path(f"kit/{name}.py").write_text(text)
    Path("kit/inner.py").write_text("import trono.training\nclass Method(trono.training.SelfPlayPPO): pass")
    train(config | OWN | {"algorithm": "kit.ppo:Method"}, out="run")
    copied = {file.relative_to("run/code").as_posix() for file in Path("run/code").rglob("*.*")}
    of_kit = {f"algorithm/kit/{name}.py" for name in ("__init__", "ppo", "inner")}
    assert copied == {"network/mine.py", "network/knobs.py", *of_kit}
    restart()
    shutil.rmtree("kit")
    assert longer("run", trust_code=True).steps == 96


def test_other_learners_and_workers_use_the_runs_copy_too(config, restart):
    train(config | OWN | {"game": "py:game.py:Mine"}, out="run")
    restart()
    for file in Path().glob("*.py"):
        file.unlink()
    assert (
        train(None, ["total_timesteps=96", "learners=2"], out="run", resume=True, trust_code=True).steps == 96
    )
    results = [match("run", "random", games=4, workers=n, trust_code=True, tables=True) for n in (1, 2)]
    assert results[0].to_json() == results[1].to_json()


def test_a_game_whose_rules_have_changed_is_told_of_and_makes_another_agent(config, restart):
    train(config | {"game": "py:game.py:Mine"}, out="run")
    before = identity("run")
    restart()
    start = "    def start_state(self): return self.parse_state('8/8/8/8/8/8/8/4K3 w 3 - - - 1')\n"
    Path("game.py").write_text(GAME + start)
    with pytest.warns(TronoWarning, match="the code of mine has changed since"):
        assert load_agent("run", "py:game.py:Mine").fingerprint != before


@pytest.mark.parametrize("place", ["algorithm", "game", "opponents", "init", "checkpoint", "code"])
@pytest.mark.parametrize("command", ["resume", "repeat"])
def test_a_strangers_run_runs_nothing_unasked(config, restart, place, command):
    config |= {"league_share": 0.5, "network": "mine.py:Net"}
    folder = RunFolder(train(config, out="run").path)
    restart()
    Path("other.py").write_text("open('ran', 'w')")
    if place == "checkpoint":
        header = read_header(path := folder.checkpoint(folder.steps()[0]), CheckpointHeader)
        write_tensors(path, header.model_copy(update={"network": "other.py:X"}), read_tensors(path))
    elif place == "code":
        shutil.copy("other.py", folder.code / "network" / "torch.py")
    else:
        lines = [line for line in folder.config.read_text().splitlines() if not line.startswith(f"{place}:")]
        named = "other.py:X" if place == "algorithm" else "py:other.py:X"
        folder.config.write_text("\n".join([*lines, f"{place}: {named}"]))
    source, out = (None, "run") if command == "resume" else ("run", "again")
    with pytest.raises(InputError, match=r"would run .*(other\.py:X|its own copy).*--trust-code"):
        train(source, {"network": "mine.py:Net"}, out=out, resume=True)
    assert not os.path.exists("ran")


@pytest.fixture
def notebook(monkeypatch):
    main = ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", main)
    exec(IN_ONE_FILE + GAME, vars(main))
    return main


class Waiter(Agent):
    def act(self, states, game_ids=None):
        return self.game.legal(states).actions[:, 0]


def test_a_notebooks_classes_train_resume_and_play_there_and_nowhere_else(config, notebook, restart):
    game = notebook.Mine(max_turns=4, on_limit="draw")
    model = notebook.Method(game, network=notebook.Net, seed=3, num_envs=1)
    objects = {"game": game, "algorithm": notebook.Method, "init": model, "opponents": [model, model]}
    config = config | objects | {"league_share": 0.5, "rules": {"on_limit": "draw"}, "eval_games": 2}
    with pytest.warns(TronoWarning, match=ONLY_THERE) as caught:
        run = train(config, out="run")
    assert [str(one.message).split()[0] for one in caught] == ["Mine", "Net", "Method"]
    assert run.config.opponents == ["object:Method@0", "object:Method@0#2"]
    assert (run.config.rules["max_turns"], run.config.rules["on_limit"]) == (4, "draw")
    assert not os.path.exists("run/code")
    twin = train(config, ["total_timesteps=96"], out=shutil.copytree("run", "twin"), resume=True)

    restart()  # the notebook's cells are run again
    exec(IN_ONE_FILE + GAME, vars(notebook))
    assert identity(longer("run", trust_code=True).path) == identity(twin.path)
    notebook.SCALE = 3
    with pytest.raises(InputError, match="no longer gives the outputs"):
        identity("run")
    restart()
    del notebook.Net
    with pytest.raises(InputError, match=f"Net was {ONLY_THERE}, and loads only where it is defined"):
        identity("run")


def test_a_class_that_a_notebook_has_redefined_still_plays_its_checkpoints(notebook):
    with pytest.warns(TronoWarning, match=ONLY_THERE):
        SelfPlayPPO(network=notebook.Net, seed=0, num_envs=1).save("old")
    old = notebook.Net
    exec(IN_ONE_FILE.replace(".tanh()", ".cos()"), vars(notebook))
    assert type(load_agent("old.safetensors", trust_code=True).network) is old


def test_stored_opponents_and_a_stored_init_bring_their_code(config, restart, tmp_path):
    teacher = SelfPlayPPO(network="mine.py:Net", seed=0, num_envs=1)
    objects = {"opponents": [teacher], "league_share": 0.5, "rules": {}}
    train(config | objects, out="against")
    train(config | objects | {"init": teacher}, out="from")
    restart("you")
    for file in (tmp_path / "me").glob("*.py"):
        file.unlink()
    for name in ("against", "from"):
        restart()
        again = train(f"../me/{name}", out=name, trust_code=True)
        assert identity(again.path) == identity(f"../me/{name}")
        restart()
        assert longer(name, 128, trust_code=True).steps >= 128


def test_an_opponent_that_cannot_be_stored_is_asked_for_again(config):
    config = config | {"league_share": 0.5, "opponents": [Waiter]}
    train(config, out="run")
    with pytest.raises(InputError, match="needs the agent Waiter"):
        longer("run")
    assert train(config, ["total_timesteps=96"], out="run", resume=True).steps >= 96
    assert match(Waiter, "random", games=2, rules={"max_turns": 4}).a == "Waiter"


def test_a_sweep_gives_new_seeds_the_code_of_the_old(config, restart, capfd):
    sweep(config | OWN, seeds=2, games=2, workers=1, out="out")
    assert capfd.readouterr().err.count("Keeping a copy") == 1
    restart()
    Path("knobs.py").write_text("SCALE = 7\n")
    with pytest.warns(TronoWarning, match=r"knobs\.py has changed"):
        sweep(config | OWN, seeds=3, games=2, workers=1, out="out", trust_code=True)
    assert Path("out/default/seed-2/code/network/knobs.py").read_text() == KNOBS


def test_a_sweep_over_a_notebooks_class_takes_no_seed_after_it_has_changed(config, notebook):
    def run(seeds):
        with pytest.warns(TronoWarning, match=ONLY_THERE):
            return sweep(
                config, {"network": [notebook.Net, "mlp"]}, seeds=seeds, games=2, workers=1, out="out"
            )

    assert {row["group"] for row in run(1).to_json()["groups"]} == {"network=Net", "network=mlp"}
    notebook.SCALE = 7
    with pytest.warns(TronoWarning, match="network=Net is left out.*no longer gives the outputs"):
        assert [row["group"] for row in run(2).to_json()["groups"]] == ["network=mlp"]


SCRIPT = """
import argparse, json, os, sys
from trono.agents import Agent, load_agent
from trono.arena import match
from trono.training import sweep

print("ran", file=open("runs.log", "a"))
parser = argparse.ArgumentParser()
parser.add_argument("--gain", type=float, default=1.0)
args = parser.parse_args()
SECRETS = {"token": os.environ["TOKEN"], "unit": 1}
%s
class Bot:
    def __init__(self, game, seed): pass
    def choose(self, position): return position.legal_actions()[0]

class Batched(Agent):
    def act(self, states, game_ids=None): return self.game.legal(states).sample(self.rng)

config = json.loads(os.environ["CONFIG"]) | {"network": Net, "algorithm": Method, "game": Mine}
sweep(config, seeds=2, games=2, workers=2, out="sweep", report="report.html")
match(Bot, "sweep/default/seed-0", games=2, workers=2, trust_code=True, record="games.jsonl")
own = Batched(load_agent("sweep/default/seed-0", trust_code=True).game)
apart, here = (match(own, "random", games=4, workers=workers) for workers in (2, 1))
assert apart.pairs.tobytes() == here.pairs.tobytes()
""" % (IN_ONE_FILE.replace("* SCALE", "* args.gain * SECRETS['unit']") + GAME)


def test_a_script_sweeps_on_workers_without_being_run_again_and_leaks_nothing(config, cli, tmp_path):
    Path("script.py").write_text(SCRIPT)
    environment = os.environ | {"TOKEN": "abc123xyz", "CONFIG": json.dumps(config)}
    command = [sys.executable, tmp_path / "me/script.py", "--gain", "20"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count(f"Net is {ONLY_THERE}") == 1
    assert files_with("abc123xyz", ".") == files_with(tmp_path, ".") == []
    refused = cli("match", "sweep/default/seed-0", "random", "--trust-code")
    assert (refused.status, ONLY_THERE in refused.err) == (2, True)
    assert Path("runs.log").read_text() == "ran\n"
