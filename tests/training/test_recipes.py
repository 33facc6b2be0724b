"""The same keys train the same method through every door, and a run says what it is and can be repeated."""

import json
import re
import shutil
import warnings

import pytest

from trono.agents import load_agent
from trono.agents.storage.run_folder import RunFolder
from trono.runtime import InputError, TronoWarning
from trono.training import SelfPlayPPO, exploit, sweep, train
from trono.training.runs.planning import load_config
from trono.training.runs.recipes import read_recipe

OWN = """
from trono.training import SelfPlayPPO

class Same(SelfPlayPPO):
    pass

class Light(SelfPlayPPO):
    class Settings(SelfPlayPPO.Settings):
        vf_coef: float = 0.5
"""


@pytest.fixture
def keys(tiny):
    return tiny | {"total_timesteps": 1024, "eval_games": 0, "rules.max_turns": 4, "seed": 1}


def words(keys):
    return [f"{key}={json.dumps(value)}" for key, value in keys.items()]


def last_checkpoint(path):
    return RunFolder(path).checkpoint(RunFolder(path).steps()[-1]).read_bytes()


@pytest.mark.parametrize("more", [{}, {"game": "chess"}, {"algorithm": "AlphaZero"}], ids=str)
def test_the_same_keys_train_the_same_from_python_and_from_the_command_line(cli, keys, tmp_path, more):
    keys = {key: value for key, value in keys.items() if key != "rules.max_turns"}
    train(keys | more, out=tmp_path / "python")
    cli("train", *words(keys), *(f"{key}={value}" for key, value in more.items()), "--out", tmp_path / "cli")
    assert last_checkpoint(tmp_path / "python") == last_checkpoint(tmp_path / "cli")


def test_a_model_with_a_runs_keys_learns_the_runs_weights(keys, same, tmp_path):
    run = train(keys, out=tmp_path)
    settings = {
        key: getattr(run.config, key) for key in (*SelfPlayPPO.Settings.model_fields, "network_kwargs")
    }
    model = SelfPlayPPO(load_agent(tmp_path).game, seed=1, **settings).learn(1024)
    assert same(model, SelfPlayPPO.load(RunFolder(tmp_path).checkpoint(1024)))


def test_the_first_line_names_the_recipe_network_size_learners_and_precision(cli, keys, tmp_path):
    arguments = *words(keys), "network=mlp", "precision=float32", "--out", tmp_path
    size = sum(weight.numel() for weight in SelfPlayPPO(network="mlp", **tiny_of(keys)).policy.parameters())
    facts = f"recipe quick, SelfPlayPPO on throne, network mlp with {size:,} weights, 1 learner of 1 thread"
    assert cli("train", *arguments).err.startswith(f"Training in {tmp_path}: {facts}, float32 on cpu\n")
    resumed = cli("train", "total_timesteps=1025", "--out", tmp_path, "--resume")
    assert resumed.err.startswith(f"Resuming at step 1,024 in {tmp_path}: {facts}")


def tiny_of(keys):
    return {key: keys[key] for key in ("network_kwargs", "num_envs")}


def test_a_default_recipe_imposes_nothing_that_another_algorithm_or_network_lacks(dqn_config, tmp_path):
    (tmp_path / "own.py").write_text(OWN)
    quick = load_config("quick")
    same, light = (load_config({"algorithm": f"{tmp_path}/own.py:{name}"}) for name in ("Same", "Light"))
    assert same.as_dict() | {"algorithm": "SelfPlayPPO"} == quick.as_dict()
    assert (light.vf_coef, light.scatter_share) == (0.5, quick.scatter_share)
    dqn = {"algorithm": dqn_config["algorithm"]}
    assert "vf_coef" not in load_config(dqn).as_dict()
    with pytest.raises(InputError, match="unknown key 'vf_coef'"):
        load_config(dqn | {"vf_coef": 1})
    for more in ({"algorithm": "SelfPlayNNUE"}, {"network": "resnet"}, {"init": "champion"}):
        assert load_config({"game": "chess"} | more).network_kwargs == {}
    assert load_config({"game": "chess", "network": "mlp"}).network_kwargs == {"net_arch": [256, 128, 128]}


def test_a_run_is_repeated_bit_for_bit_on_a_machine_with_other_cores(cli, keys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("trono.training.parallel.machine.usable_cores", lambda: 3)
    config = train(keys | {"threads": None}, out="gamma=1").config
    assert (config.learners, config.threads, config.precision != "auto") == (1, 3, True)
    assert load_config(RunFolder("gamma=1").config) == config
    monkeypatch.setattr("trono.training.parallel.machine.usable_cores", lambda: 1)
    for source, out in (("gamma=1", "again"), ("gamma=1/config.yaml", "twice"), ("again", "thrice")):
        done = cli("train", source, "--out", out)
        assert re.search("recipe quick.*3 threads.*bit for bit.$", done.err, re.DOTALL), done.err
        assert last_checkpoint(out) == last_checkpoint("gamma=1")
    assert cli("train", "again", "--out", "twice", "--resume").status == 0
    # A resume follows the machine that it is on.
    assert train(None, ["total_timesteps=1025"], out="gamma=1", resume=True).config.threads == 1


def test_a_repeat_keeps_to_the_checkpoints_that_its_names_stood_for(keys, tiny_run, tmp_path):
    rival = RunFolder(shutil.copytree(tiny_run, tmp_path / "rival"))
    rival.checkpoint(1536).rename(tmp_path / "later")
    del keys["rules.max_turns"]
    train(keys | {"init": rival.path, "opponents": rival.path, "league_share": 0.5}, out=tmp_path / "run")
    (tmp_path / "later").rename(rival.checkpoint(1536))
    with warnings.catch_warnings(action="error", category=TronoWarning):
        train(tmp_path / "run", out=tmp_path / "again")
    assert last_checkpoint(tmp_path / "again") == last_checkpoint(tmp_path / "run")


@pytest.mark.parametrize(
    ("how", "reason"),
    [
        ("minutes", "its budget is in minutes"),
        ("resumed", "that run was resumed with another total_timesteps"),
        ("changed", "it has another seed"),
        ("callback", "the weights differ at step 1,024.*a callback"),
    ],
)
def test_a_repeat_that_cannot_give_the_same_bits_says_why(keys, after, tmp_path, how, reason):
    callback = after(1, lambda model: setattr(model, "gamma", 0.5)) if how == "callback" else None
    train(keys | {"max_minutes": 9 if how == "minutes" else None}, out=tmp_path / "run", callback=callback)
    if how == "resumed":
        train(None, ["total_timesteps=1025"], out=tmp_path / "run", resume=True)
    with pytest.warns(TronoWarning, match=f"does not repeat .*run bit for bit: {reason}") as caught:
        train(tmp_path / "run", ["seed=2"] * (how == "changed"), out=tmp_path / "again")
    assert len(caught) == 1


def test_a_folder_that_is_no_run_is_not_repeated(tmp_path):
    with pytest.raises(InputError, match="is a folder, and holds no run to repeat"):
        train(tmp_path, out=tmp_path / "again")


def test_a_sweep_adds_no_seed_to_runs_of_another_method(keys, tmp_path):
    options = {"games": 2, "workers": 1, "out": tmp_path}
    sweep(keys | {"vf_coef": 10}, seeds=1, **options)
    with pytest.raises(InputError, match=r"with vf_coef=50\.0: it has vf_coef=10\.0"):
        sweep(keys, seeds=2, **options)


@pytest.mark.parametrize(("game", "recipe"), [("throne", "exploiter"), ("chess", "chess-exploiter")])
def test_exploiters_have_a_recipe_of_their_own_that_pins_the_method(tiny, tmp_path, game, recipe):
    pinned = read_recipe(recipe).values
    assert set(SelfPlayPPO.Settings.model_fields) - set(pinned) == {
        "learners",
        "actors",
        "threads",
        "precision",
    }
    exploit("random", tiny | {"total_timesteps": 1}, game=game, games=1, out=tmp_path)
    config = load_config(RunFolder(tmp_path / "black-scratch").config)
    assert (config.gamma, config.vf_coef, config.scatter_share) == (pinned["gamma"], 10, 0)
    assert (config.opponents, config.learner_side) == (["random"], "black")
