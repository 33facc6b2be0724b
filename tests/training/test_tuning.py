"""`trono tune`."""

import json
import math

import pytest

from trono.agents.storage.run_folder import RunFolder
from trono.arena import match
from trono.runtime import InputError, TronoError
from trono.runtime.seeds import derive_seed
from trono.training import train, tune
from trono.training.runs.planning import load_config
from trono.training.studies import dispatch
from trono.training.studies.tuning.objective import Objective
from trono.training.studies.tuning.trials import Score

RATES = {"learning_rate": "loguniform(1e-5,1e-1)"}


@pytest.fixture
def recipe(tiny):
    return tiny | {"total_timesteps": 2048, "rules": {"max_turns": 8}}


@pytest.fixture
def pretend(monkeypatch):
    """Nothing is trained, and a run's score is a function of its config. Gives the list of what was asked."""
    asked = []

    def install(score):
        monkeypatch.setattr(dispatch, "train_in", lambda plan, until, **_: asked.append((plan.config, until)))
        monkeypatch.setattr(Objective, "score", lambda _, plan: Score(score(plan.config), 1e-6))
        return asked

    return install


def hill(config):
    return 0.8 - 0.1 * abs(math.log10(config.learning_rate / 1e-4)) + config.seed % 3 / 1000


def test_a_search_trains_scores_and_writes_a_recipe_that_trains(cli, recipe, tmp_path):
    (path := tmp_path / "tiny.yaml").write_text(json.dumps(recipe))
    out = tmp_path / "search"
    ranges = "learning_rate=loguniform(1e-4,1e-2)", "batch_size=uniform(200,300)", "optimizer=adam,sgd"
    sizes = "--trials", 2, "--finalists", 1, "--seeds", 2, "--games", 20, "--against", "greedy"
    result = json.loads(cli("tune", path, *ranges, *sizes, "--workers", 2, "--out", out, "--json").out)

    trial = result["trials"][1]
    run = RunFolder(out / "trials" / "1")
    assert (run.steps(), len(trial["scores"])) == ([512, 1024, 2048], 3)
    assert isinstance(trial["params"]["batch_size"], int)
    by_hand = match(run.path, "greedy", games=20, judge=run.path, seed=derive_seed(0, "trials"))
    assert trial["scores"][-1] == pytest.approx(by_hand.score)
    # Pausing to be scored changes nothing.
    straight = RunFolder(train(run.path, out=tmp_path / "straight").path)
    assert straight.checkpoint(2048).read_bytes() == run.checkpoint(2048).read_bytes()

    best = train(result["recipe"], {"eval_games": 0}, out=tmp_path / "best").config
    assert {key: getattr(best, key) for key in result["winner"]["params"]} == result["winner"]["params"]
    assert load_config(result["recipe"]).eval_games == 400


def test_it_finds_the_top_of_a_hill_and_prunes_on_the_way(recipe, pretend, tmp_path):
    asked = pretend(hill)
    result = tune(recipe, RATES, trials=25, against="greedy", out=tmp_path, workers=1)
    assert 5e-5 < result.winner.params["learning_rate"] < 2e-4
    assert load_config(result.recipe).learning_rate == result.winner.params["learning_rate"]
    assert result.winner.gain_low > 0
    assert "clearly beats" in str(result)
    pruned = [trial for trial in result.trials if trial.state == "pruned"]
    assert len(pruned) > 4
    assert all(until < 1 for config, until in asked if config.seed in [trial.number for trial in pruned])
    assert result.to_study().best_value == max(trial.scores[-1] for trial in result.trials)
    assert all(hasattr(result, name) for name in json.loads(json.dumps(result.to_json())))


def test_a_trial_that_won_by_its_seed_is_not_named(recipe, pretend, tmp_path):
    pretend(lambda config: 0.9 if config.seed == 2 else 0.6 if config.learning_rate == 5e-3 else 0.5)
    result = tune(recipe, RATES, trials=4, against="greedy", out=tmp_path, workers=1)
    assert [one.trial for one in result.finalists[:2]] == [None, 2]
    assert load_config(result.recipe).learning_rate == 5e-3
    assert "No trial beat" in result.verdict


def test_an_interrupted_search_ends_as_one_that_never_stopped(recipe, pretend, tmp_path):
    options = {"trials": 10, "against": "greedy", "workers": 1}
    asked = pretend(hill)
    whole = tune(recipe, RATES, out=tmp_path / "whole", **options)
    jobs = len(asked)

    def interrupting(config):
        if len(asked) - jobs in (5, 17, jobs):
            raise KeyboardInterrupt
        return hill(config)

    pretend(interrupting)
    for _ in range(3):
        with pytest.raises(KeyboardInterrupt):
            tune(recipe, RATES, out=tmp_path / "parts", **options)
    parts = tune(recipe, RATES, out=tmp_path / "parts", **options)
    assert (parts.trials, parts.finalists) == (whole.trials, whole.finalists)
    assert len(asked) == 2 * jobs + 3

    for changes in ({"games": 10}, {"against": "random"}):
        with pytest.raises(InputError, match="cannot be compared"):
            tune(recipe, RATES, out=tmp_path / "parts", **options | changes)
    (edited := tmp_path / "parts" / "best.yaml").write_text("gamma: 0.5")
    with pytest.raises(InputError, match="would be lost"):
        tune(recipe, RATES, out=tmp_path / "parts", **options)
    assert edited.read_text() == "gamma: 0.5"


def test_trials_that_fail_do_not_stop_the_others(recipe, pretend, monkeypatch, tmp_path):
    def diverge(plan, **_):
        if plan.config.learning_rate > 1e-2:
            raise TronoError("diverged")

    pretend(hill)
    monkeypatch.setattr(dispatch, "train_in", diverge)
    result = tune(recipe, RATES, trials=12, against="greedy", out=tmp_path / "some", workers=1)
    assert {trial.failure for trial in result.trials} == {None, "diverged"}
    with pytest.raises(TronoError, match="all 2 trials failed; the first: diverged"):
        tune(recipe, ["learning_rate=1,2"], trials=2, against="greedy", out=tmp_path / "all", workers=1)


def test_a_finalist_that_fails_on_a_fresh_seed_is_named_and_cannot_win(
    recipe, pretend, monkeypatch, tmp_path
):
    def diverge(plan, **_):
        if plan.folder.path.match("trial-0/run-1"):
            raise TronoError("diverged")

    pretend(hill)
    monkeypatch.setattr(dispatch, "train_in", diverge)
    result = tune(recipe, RATES, trials=2, against="greedy", out=tmp_path / "search", workers=1)
    assert result.to_json()["failed_finalists"] == {"trial 0": "diverged"}
    assert {finalist.label for finalist in result.finalists} == {"trial 1", "as given"}
    assert "failed on a fresh seed: trial 0 (diverged)" in str(result)


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("learning_rate=loguniform(1e-2,1e-4)", "is empty"),
        ("learning_rate=uniform(0.1,0.1)", "is empty"),
        ("learning_rate=loguniform(0,1)", "numbers above 0"),
        ("learning_rate=loguniform(1e-4)", "with two numbers"),
        ("learning_rate=loguniform(1e-4,1e-2", "lacks a bracket"),
        ("learning_rate=logunifrom(1e-4,1e-2)", "did you mean 'loguniform'"),
        ("learning_rte=loguniform(1e-4,1e-2)", "did you mean 'learning_rate'"),
        ("=uniform(0,1)", "KEY=VALUE"),
        ("network_kwargs.depht=int(1,3)", "depht"),
        ("gamma=uniform(0.5,1.5)", "gamma cannot be 1.5"),
        ("n_epochs=int(0,3)", "n_epochs cannot be 0"),
        ("n_epochs=int(1,2.5)", "whole numbers"),
        ("optimizer=choice()", "one value or more"),
        ("rules.max_turns=int(5,9)", "cannot be tuned"),
        ("gamma=0.9", "nothing to tune"),
    ],
)
def test_a_bad_range_is_refused_before_anything_is_made(recipe, tmp_path, written, message):
    with pytest.raises(InputError, match=message):
        tune(recipe, [written], against="greedy", out=tmp_path / "search")
    assert not (tmp_path / "search").exists()
