"""A sweep's tables, curves, page and figures."""

import json

import numpy as np
import pandas as pd
import pytest

from trono.arena import match, rate
from trono.runtime import InputError
from trono.training import sweep
from trono.training.studies.comparing import _balance
from trono.training.studies.curves import over_seeds

pytest_plugins = ["trono.tests.browsers"]


@pytest.fixture
def recipe(tiny):
    return tiny | {"total_timesteps": 1024, "checkpoint_interval": 512, "rules": {"max_turns": 8}}


def test_seeds_are_averaged_where_all_have_trained():
    seeds = [
        {"loss": np.array([[0, 10, 20], [0, 1, 2]]), "own": np.ones((2, 2))},
        {"loss": np.array([[5, 15], [3, 5]])},
    ]
    rows = list(over_seeds(seeds))
    assert [(row["step"], row["least"], row["mean"], row["most"]) for row in rows] == [
        (5, 0.5, 1.75, 3),
        (10, 1, 2.5, 4),
        (15, 1.5, 3.25, 5),
    ]
    assert rows[1]["high"] == pytest.approx(2.5 + 12.706 * 1.5, abs=0.01)


def test_the_balance_is_adjusted_for_luck():
    agents, options = ["greedy", "champion"], {"games": 60, "judge": "champion"}
    balance, result = _balance("x", agents, lambda two: rate(two, **options)), match(*agents, **options)
    assert balance.by_seed == pytest.approx([result.score_as_white, 1 - result.score_as_black])
    assert balance.raw_white_score == pytest.approx(result.white_score)
    assert balance.white_score != pytest.approx(result.white_score)


def test_a_report_leads_with_the_settings_and_plays_no_game(cli, recipe, visit, monkeypatch, tmp_path):
    (path := tmp_path / "tiny.yaml").write_text(json.dumps(recipe))
    grid = "gamma=0.5,1", "rules.max_turns=8,10", "--seeds", 2, "--games", 8, "--judge", "greedy"
    command = "sweep", path, *grid, "--workers", 1, "--out", tmp_path / "sweep", "--json"
    first = json.loads(cli(*command).out)

    monkeypatch.setattr("trono.arena.games.referee.play", None)
    done = cli(*command, "--report", tmp_path / "sweep.html", "--figures", tmp_path / "plots")
    again = json.loads(done.out)
    assert (again["groups"], again["balance"]) == (first["groups"], first["balance"])
    tables = {name: pd.DataFrame(rows) for name, rows in again["tables"].items()}
    assert [one["judge"] for one in again["standings"]] == ["greedy"] * 2
    curves, settings = tables["curves"].set_index("measure"), tables["settings"].set_index("setting")
    ends = curves.loc["elo"].query("step == 1024").set_index("setting")
    for on_curve, in_table in [("mean", "elo"), ("low", "low"), ("high", "high")]:
        assert ends[on_curve].to_dict() == pytest.approx(settings[in_table].to_dict())
    assert set(curves.loc["elo"].step) == {512, 1024}
    assert "train/entropy" in curves.index
    assert {file.stem for file in (tmp_path / "plots").iterdir()} == {
        "settings",
        "setting_differences",
        "learning_curves",
        "balance",
    }

    page = visit((tmp_path / "sweep.html").as_uri(), size=(390, 720))
    assert page.inner_text("section >> nth=0 >> .verdict").startswith(settings.index[0])
    assert page.locator("#balance tbody tr").count() == 4
    page.select_option("#curves select >> nth=0", label="train/entropy")
    page.wait_for_selector("#curves .band >> nth=3", state="attached")
    assert page.evaluate("document.documentElement.scrollWidth") == 390


@pytest.mark.parametrize(
    ("option", "message"),
    [("report", "thesis.html"), ("figures", "cannot write"), ("judge", "thesis.html")],
)
def test_a_bad_output_or_judge_is_refused_before_anything_trains(recipe, tmp_path, option, message):
    (thesis := tmp_path / "thesis.html").write_text("<p>Mine")
    with pytest.raises(InputError, match=message):
        sweep(recipe, out=tmp_path / "sweep", **{option: thesis})
    assert (thesis.read_text(), (tmp_path / "sweep").exists()) == ("<p>Mine", False)
