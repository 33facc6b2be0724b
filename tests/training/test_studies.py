"""Sweeps and exploiters."""

import json
import shutil
import signal
import subprocess
import sys
import time

import pytest
from ruamel.yaml import YAML

from trono.agents import load_agent
from trono.agents.storage.run_folder import RunFolder
from trono.envs import load_game
from trono.runtime import InputError, TronoError, TronoWarning
from trono.training import SelfPlayPPO, exploit, sweep
from trono.training.runs.planning import load_config


@pytest.fixture
def recipe(tiny, tmp_path):
    path = tmp_path / "tiny.yaml"
    path.write_text(json.dumps(tiny | {"total_timesteps": 512, "rules": {"max_turns": 10}}))
    return path


def test_a_sweep_trains_the_grid_compares_it_and_resumes(cli, recipe, tmp_path):
    out = tmp_path / "sweep"
    command = "sweep", recipe, "gamma=0.5,1", "n_epochs=2", "--games", 8, "--out", out, "--json"
    first = cli(*command, "--seeds", 2, "--workers", 2)
    groups = json.loads(first.out)["groups"]
    assert {(row["group"], row["seeds"]) for row in groups} == {("gamma=0.5", 2), ("gamma=1", 2)}
    assert all(row["low"] < row["elo"] < row["high"] for row in groups)
    run = RunFolder(out / "gamma=0.5" / "seed-1")
    config = load_config(run.config)
    assert (config.gamma, config.seed, config.n_epochs) == (0.5, 1, 2)

    trained = run.checkpoint(512).stat().st_mtime_ns
    again = cli(*command, "--seeds", 3, "--workers", 1)
    assert {row["seeds"] for row in json.loads(again.out)["groups"]} == {3}
    assert run.checkpoint(512).stat().st_mtime_ns == trained


@pytest.mark.skipif(sys.platform == "win32", reason="Windows ends a process without a signal")
def test_sigterm_saves_each_run_of_a_sweep(recipe, tmp_path):
    command = (
        sys.executable,
        "-m",
        "trono",
        "sweep",
        recipe,
        "total_timesteps=1e9",
        "--seeds=2",
        "--workers=2",
    )
    runs = [RunFolder(tmp_path / "default" / f"seed-{seed}") for seed in range(2)]
    with subprocess.Popen([*command, "--out", tmp_path]) as process:
        while process.poll() is None and not all(run.resume.exists() for run in runs):
            time.sleep(0.05)
        process.terminate()
    assert process.returncode == 128 + signal.SIGTERM
    assert [len(run.steps()) for run in runs] == [1, 1]


def test_settings_with_different_rules_are_compared_by_balance(recipe, tmp_path):
    grid = ["rules={max_turns: 2},{max_turns: 2, on_limit: draw}"]
    result = sweep(recipe, grid, seeds=2, games=10, workers=1, out=tmp_path / "sweep")
    assert result.standings == []
    assert [(row.setting, row.white_score) for row in result.balance] == [
        ("rules.max_turns=2", 0.0),
        ("rules.max_turns=2,rules.on_limit=draw", 0.5),
    ]
    assert "rules.on_limit=draw" in str(result)


class Penalised(SelfPlayPPO):
    class Settings(SelfPlayPPO.Settings):
        kl_coef: float = 1.0

    def surrogate_objective(self, batch, ratio):
        return batch.advantages * ratio - self.kl_coef * (ratio - 1 - ratio.log())


@pytest.mark.parametrize("weights", [[3], [3, 0.5]])
def test_a_key_that_one_algorithm_lacks_applies_to_the_other(recipe, tmp_path, weights):
    out = tmp_path / "sweep"
    grid = {"algorithm": [SelfPlayPPO, Penalised], "kl_coef": weights, "gamma": [1, 0.5]}
    labels = {"algorithm=SelfPlayPPO,gamma=1": "PPO"}
    result = sweep(recipe, grid, seeds=2, games=4, workers=1, out=out, labels=labels, anchor="PPO")
    configs = [YAML(typ="safe").load(file) for file in out.glob("*/seed-0/config.yaml")]
    trained = sorted((config.get("kl_coef", 0), config["gamma"]) for config in configs)
    assert trained == sorted((weight, gamma) for weight in [0, *weights] for gamma in (1, 0.5))
    effects = {(effect.a, effect.b) for effect in result.main_effects}
    own = (
        ("kl_coef=0.5", "kl_coef=3") if len(weights) > 1 else ("algorithm=Penalised", "algorithm=SelfPlayPPO")
    )
    assert effects == {("gamma=0.5", "gamma=1"), own}


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        (["gamma=0.5,7"], "gamma cannot be 7"),
        (["gamma=1,1.0"], "each of them once"),
        (["seed=1,2"], "--seeds"),
        (["algorithm=SelfPlayPPO,AlphaZero", "gama=1"], "unknown key 'gama'"),
        (["algorithm=SelfPlayPPO,absent.py:Mine", "gamma=1"], "no file absent.py"),
    ],
)
def test_a_bad_grid_is_refused_before_anything_trains(recipe, tmp_path, grid, message):
    with pytest.raises(InputError, match=message):
        sweep(recipe, grid, out=tmp_path / "sweep")
    assert not (tmp_path / "sweep").exists()


def test_a_sweep_finds_its_runs_under_any_grid_and_keeps_to_their_budget(recipe, tmp_path):
    def run(*grid, force=False):
        result = sweep(recipe, grid, seeds=1, games=2, workers=1, out=out, force=force)
        return sorted(row["group"] for row in result.to_json()["groups"])

    def configs():
        return {file.parents[1].name: file.read_text() for file in out.glob("*/*/config.yaml")}

    out = tmp_path / "sweep"
    run("gamma=0.8")
    assert run("gamma=0.8,0.9") == ["gamma=0.8", "gamma=0.9"]
    earlier = (out / "comparison.json").read_text()
    with pytest.raises(
        InputError,
        match=r"comparison\.json is a comparison with runs that this grid leaves out, and would be lost",
    ):
        run("n_epochs=1,2", "gamma=0.9")
    assert (out / "comparison.json").read_text() == earlier
    assert run("n_epochs=1,2", "gamma=0.9", force=True) == ["n_epochs=1", "n_epochs=2"]
    assert set(before := configs()) == {"default", "gamma=0.9", "n_epochs=2"}
    for lower in ("total_timesteps=256", "max_minutes=1"):
        with pytest.raises(InputError, match="cannot stand for a run with " + lower):
            run("gamma=0.8,0.9", lower)
    assert configs() == before
    with pytest.warns(TronoWarning, match="other schedules"):
        run("gamma=0.8,0.9", "total_timesteps=513", force=True)


def test_a_study_replaces_only_its_own_result(recipe, tiny, tmp_path):
    for name in ("comparison.json", "exploit.json"):
        (tmp_path / name).write_text('{"mine": 1}')
    with pytest.raises(InputError, match=r"comparison\.json is not"):
        sweep(recipe, out=tmp_path)
    with pytest.raises(InputError, match=r"exploit\.json is not"):
        exploit("random", tiny, out=tmp_path)


def test_a_live_model_is_exploited_and_judged(tiny, tmp_path):
    model = SelfPlayPPO(load_game("throne", max_turns=30), seed=0, **tiny)
    arguments = {"overrides": tiny | {"total_timesteps": 1}, "games": 20, "out": tmp_path}
    with pytest.raises(InputError, match="unknown agent"):
        exploit(model, judge="nobody", **arguments)
    assert not any(tmp_path.iterdir())
    plain = exploit(model, **arguments).to_json()
    judged = exploit(model, judge=model, resume=True, **arguments)
    assert plain["score"] == plain["raw_score"]
    assert "--judge" in plain["notes"][0]
    assert judged.overall.low <= judged.overall.score <= judged.overall.high
    assert judged.overall.raw_score * 40 == pytest.approx(round(judged.overall.raw_score * 40))
    assert (judged.judge, len(judged.exploiters)) == ("SelfPlayPPO@0", 6)
    assert "raw score" in str(judged)


def test_a_failing_run_does_not_cost_the_others(recipe, tmp_path):
    options = {"seeds": 1, "workers": 1, "games": 4, "out": tmp_path / "sweep"}
    with pytest.raises(TronoError, match=r"1 of 1 runs failed.*unknown network 'nope'"):
        sweep(recipe, {"network": ["nope"]}, **options)
    with pytest.warns(TronoWarning, match=r"network=nope is left out.*unknown network 'nope'"):
        found = sweep(recipe, {"network": ["nope", "mlp"]}, report=tmp_path / "page.html", **options)
    assert [group["group"] for group in found.to_json()["groups"]] == ["network=mlp"]
    assert list(found.failed) == ["network=nope"]
    assert "network=nope is left out" in (tmp_path / "page.html").read_text("utf-8")
    assert load_agent(tmp_path / "sweep" / "network=mlp" / "seed-0").step == 512


def test_exploiters_train_from_each_start_and_can_join_a_league(cli, tiny, tiny_run, throne, tmp_path):
    settings = [f"{key}={json.dumps(value)}" for key, value in tiny.items()]
    done = cli(
        "exploit", tiny_run, *settings, "total_timesteps=300", "--games", 20, "--out", tmp_path, "--json"
    )
    result = json.loads(done.out)
    assert [(one["side"], one["start"]) for one in result["exploiters"]] == [
        (side, start) for side in ("white", "black") for start in ("reheated", "scratch", "weights")
    ]
    assert result["score"] == pytest.approx((result["score_as_white"] + result["score_as_black"]) / 2)
    assert result["low"] < result["score"] < result["high"]
    paths = [one["path"] for one in result["exploiters"]]
    assert len(SelfPlayPPO(throne, opponents=paths, league_share=0.5, **tiny).learn(1).league.members) == 6


def test_a_colours_minutes_are_shared_between_its_exploiters(tiny, tiny_run, tmp_path):
    with pytest.raises(InputError, match="minutes must be a number above 0, not -1"):
        exploit(tiny_run, tiny, minutes=-1, out=tmp_path)
    result = exploit(tiny_run, tiny, minutes=1.5e-4, games=1, out=tmp_path)
    budgets = [load_config(RunFolder(one.path).config).max_minutes for one in result.exploiters]
    assert budgets == pytest.approx([5e-5, 2e-5, 8e-5] * 2)


def test_a_folder_with_two_exploiters_a_colour_is_resumed_as_it_is(tiny, tiny_run, tmp_path):
    exploit(tiny_run, tiny, minutes=15 / 2**17, games=1, out=tmp_path)
    for folder in tmp_path.glob("*-reheated"):
        shutil.rmtree(folder)
    result = exploit(tiny_run, tiny, minutes=10 / 2**17, games=1, out=tmp_path, resume=True)
    assert [one.start for one in result.exploiters] == ["scratch", "weights"] * 2


def test_an_exploiter_finds_a_bot_that_only_waits(tiny, tmp_path):
    bot = tmp_path / "idle.py"
    bot.write_text(
        "class Idle:\n def __init__(self, game, seed): pass\n def choose(self, position): return 'hold'\n"
    )
    budget = {"total_timesteps": 300}
    result = exploit(
        f"py(timeout=none):{bot}:Idle", tiny | budget, rules={"max_turns": 6}, games=20, out=tmp_path / "out"
    )
    assert [one.start for one in result.exploiters] == ["scratch", "scratch"]
    assert (result.scores["black"].score, result.self_play["white"]) == (1, 0)
    assert "lower bound" in str(result)
