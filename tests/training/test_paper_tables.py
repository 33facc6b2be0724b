"""A sweep's labels, anchor, main effects, corrections, and tables for a paper."""

import csv
import json

import numpy as np
import pytest
from scipy import stats

from trono.arena import match, rate
from trono.arena.entrant import Entrant
from trono.arena.report.paper import escape_latex
from trono.arena.stats.elo import Estimates
from trono.arena.stats.groups import rate_groups
from trono.arena.stats.seeds import holm
from trono.runtime import InputError
from trono.training import sweep

pytest_plugins = ["trono.tests.browsers"]

GRID = {"gamma": [0.5, 1], "learning_rate": [1e-3, 1e-2]}


@pytest.fixture(scope="module")
def swept(tiny, tmp_path_factory):
    """Runs the same sweep again with other options, which trains nothing."""
    out = tmp_path_factory.mktemp("sweep")
    recipe = tiny | {"total_timesteps": 512, "rules": {"max_turns": 8}}
    return lambda **options: sweep(recipe, GRID, seeds=2, games=20, workers=1, out=out, **options)


def differences_among(ratings):
    """Of groups with a row each in `ratings`, whose games leave no doubt."""
    groups = {f"g{row}": [f"{row}-{seed}" for seed in range(len(own))] for row, own in enumerate(ratings)}
    entrants = [Entrant(label, label) for labels in groups.values() for label in labels]
    fit = Estimates(ratings.ravel(), np.zeros((ratings.size,) * 2), np.zeros(ratings.size, bool))
    return rate_groups(groups, entrants, fit)[1]


def test_a_difference_is_welchs_test():
    ratings = np.array([[30.0, 55, 41, 62], [10, 12, 25, 9]])
    (gap,) = differences_among(ratings)
    welch = stats.ttest_ind(*ratings, equal_var=False)
    assert (gap.p_value, gap.low, gap.high) == pytest.approx((welch.pvalue, *welch.confidence_interval()))
    assert (gap.corrected_p, gap.corrected_low) == (gap.p_value, gap.low)


def test_holms_correction_steps_down_and_keeps_the_order():
    assert holm([0.01, 0.04, 0.03, 0.005, 0.9]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])


def test_among_equal_settings_a_corrected_difference_is_seldom_found():
    rng = np.random.default_rng(0)
    sweeps = [differences_among(rng.normal(0, 20, (6, 5))) for _ in range(200)]
    assert np.mean([any(gap.low > 0 for gap in gaps) for gaps in sweeps]) > 0.2
    assert np.mean([any(gap.corrected_p < 0.05 for gap in gaps) for gaps in sweeps]) < 0.08
    assert np.mean([any(gap.corrected_low > 0 for gap in gaps) for gaps in sweeps]) < 0.08


def test_main_effects_are_those_of_least_squares(swept):
    comparison = swept()
    runs = comparison.tables["runs"]
    design = [[1, "gamma=1" in run["setting"], "rate=0.01" in run["setting"]] for run in runs]
    _, *slopes = np.linalg.lstsq(np.array(design, float), [run["elo"] for run in runs])[0]
    assert [(one.a, one.b) for one in comparison.main_effects] == [
        ("gamma=1", "gamma=0.5"),
        ("learning_rate=0.01", "learning_rate=0.001"),
    ]
    assert [one.elo for one in comparison.main_effects] == pytest.approx(slopes)
    assert len(comparison.group_differences) == 6
    assert "main effect" in str(comparison)


def test_a_setting_or_an_agent_can_be_the_anchor(swept, visit, tmp_path):
    usual = {row.group: row.elo for row in swept().groups}
    baseline = "gamma=1,learning_rate=0.01"
    anchored = swept(anchor="learning_rate=1e-2,gamma=1", report=tmp_path / "page.html")
    assert {row.group: row.elo for row in anchored.groups} == pytest.approx(
        {name: elo - usual[baseline] for name, elo in usual.items()}
    )
    assert [gap.b for gap in anchored.group_differences] == [baseline] * 3
    assert [one.b for one in anchored.main_effects] == baseline.split(",")
    page = visit((tmp_path / "page.html").as_uri())
    assert "of 3 settings did clearly better" in page.inner_text(".verdict")
    assert page.locator("#effects tbody tr").count() == 2

    (standings,) = swept(anchor="random").standings
    assert {row.agent: row.elo for row in standings.ratings}["random"] == 0


def test_labels_reach_every_table_as_text(swept, tmp_path):
    labels = {"gamma=0.5": "=50% & λ_1", "gamma=1,learning_rate=1e-2": r"[Ours] \input{x}"}
    outputs = {"csv": tmp_path, "latex": tmp_path}
    comparison = swept(labels=labels, figures=tmp_path / "plots", **outputs)
    with (tmp_path / "settings.csv").open(encoding="utf-8") as file:
        rows = {row["setting"]: float(row["elo"]) for row in csv.DictReader(file)}
    assert rows.keys() == {
        "'=50% & λ_1, learning_rate=0.001",
        "'=50% & λ_1, learning_rate=0.01",
        "gamma=1,learning_rate=0.001",
        r"[Ours] \input{x}",
    }
    assert list(rows.values()) == pytest.approx([row.elo for row in comparison.groups], abs=1e-3)
    latex = (tmp_path / "main_effects.tex").read_text(encoding="utf-8")
    assert latex == comparison.to_latex("main_effects")
    assert r"gamma=1 vs.\ =50\% \& $\lambda$\_1 & $" in latex
    assert escape_latex(r"[a] \input{x}--~") == r"{[}a{]} \textbackslash{}input\{x\}-{}-\textasciitilde{}"
    assert {"setting_differences.pdf", "main_effects.png"} <= {path.name for path in tmp_path.glob("plots/*")}

    swept(**outputs)
    (tmp_path / "settings.tex").write_text("Mine")
    with pytest.raises(InputError, match="would be lost"):
        swept(**outputs)
    assert (tmp_path / "settings.tex").read_text() == "Mine"


def test_python_and_the_json_use_the_same_names(swept):
    two = ["greedy", "random"]
    for result in (swept(), match(*two, games=2), rate(two, games=2)):
        written = json.loads(json.dumps(result.to_json()))
        assert [name for name in written if not hasattr(result, name)] == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": ["gamma=0.9: High"]}, "unknown setting to label"),
        ({"labels": ["High"]}, "KEY=VALUE: LABEL"),
        ({"labels": {"gamma=0.5": "A", "gamma=1": "A"}}, "both be called"),
        ({"anchor": "gamma=1"}, "just one setting"),
        ({"anchor": "gamma=0.9"}, "no setting.*and no agent"),
    ],
)
def test_a_bad_label_or_anchor_is_refused_before_anything_trains(tiny, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        sweep(tiny, GRID, out=tmp_path / "sweep", **options)
    assert not (tmp_path / "sweep").exists()
