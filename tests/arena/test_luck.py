import contextlib
import itertools
import json
import shutil
import sqlite3
from pathlib import Path

import numpy as np
import pytest

from trono.agents import load_agent
from trono.agents.baselines import RandomAgent
from trono.arena import Sprt, match, rate, read_records
from trono.arena.games import tasks
from trono.arena.stats.elo import ELO, fit_elo, results_of
from trono.arena.stats.luck import without_luck, without_luck_in_turn
from trono.runtime import InputError, TronoError

SAMPLE = Path(__file__).parents[1] / "samples" / "ladder-v1.sqlite"


class Valuing(RandomAgent):
    def __init__(self, game, values):
        super().__init__(game)
        self.values = values


@pytest.fixture(scope="module")
def judged():
    return match("champion", "greedy", games=300, judge="champion")


def test_a_games_luck_is_each_rolls_value_less_its_mean(throne, tmp_path):
    result = match("greedy", "random", games=4, judge="greedy", record=tmp_path / "games.jsonl")
    for record, found in zip(
        read_records(tmp_path / "games.jsonl"), result.pairs["luck"].reshape(4, 3), strict=True
    ):
        luck = np.zeros(3)
        for (before, after), action in zip(
            itertools.pairwise(record.positions()), record.actions, strict=True
        ):
            for weight, position in [(-1, after), *before.transitions(action)]:
                luck -= weight * throne.heuristic(position.state[None]) ** np.arange(1, 4) / 2
        assert found == pytest.approx(luck, abs=1e-5)
    assert result.pairs["luck"].all()


def test_a_judge_changes_no_game_and_narrows_the_intervals(judged):
    raw = match("champion", "greedy", games=300)
    assert (judged.raw_score, judged.wins) == (raw.score, raw.wins)
    assert list(judged.pairs["digest"]) == list(raw.pairs["digest"])
    assert raw.low < judged.low < judged.score < judged.high < raw.high
    assert judged.high - judged.low < 0.55 * (raw.high - raw.low)
    ours, theirs = judged.to_json(), raw.to_json()
    assert ours["elo_high"] - ours["elo_low"] < 0.7 * (theirs["elo_high"] - theirs["elo_low"])
    assert (ours["judge"], ours["judged_games"], theirs["judged_games"]) == ("champion", 300, 0)
    assert f"{judged.raw_score:.1%}" in str(judged)


@pytest.mark.parametrize("adjust", [without_luck, without_luck_in_turn])
def test_the_fitted_coefficients_add_no_bias(adjust):
    """Exactly so, over all the ways in which three pairs can go. The rare roll is lucky, and wins."""
    mean = 0
    for rolls in itertools.product((0, 1), repeat=3):
        scores = np.array(rolls, float)[:, None].repeat(2, 1)
        luck = (scores - 0.2)[..., None] * (1, 0.5, -0.3)
        mean += np.prod(np.where(rolls, 0.2, 0.8)) * adjust(scores, luck).mean()
        assert (
            len(set(rolls)) == 1 or adjust is without_luck_in_turn or (adjust(scores, luck) != scores).any()
        )
    assert mean == pytest.approx(0.2, abs=1e-9)


def test_a_useless_judge_does_no_harm(throne, sloppy):
    rng, raw = np.random.default_rng(0), match(sloppy(0.2), "greedy", games=400)
    noisy = Valuing(throne, lambda states: rng.uniform(-1, 1, len(states)))
    result = match(sloppy(0.2), "greedy", games=400, judge=noisy)
    assert result.score == pytest.approx(raw.score, abs=0.02)
    assert result.high - result.low < 1.1 * (raw.high - raw.low)
    blind = Valuing(throne, lambda states: np.full(len(states), 0.3))
    assert match(sloppy(0.2), "greedy", games=400, judge=blind).score == pytest.approx(raw.score)


def test_a_sweep_stays_a_sweep():
    assert (without_luck(np.ones((9, 2)), np.random.default_rng(0).normal(size=(9, 2, 3))) == 1).all()


def test_the_fits_error_is_that_of_the_adjusted_scores(judged):
    means = judged.scores.mean(0)
    gradients = judged.scores / (means * (1 - means))
    error = ELO * gradients.mean(1).std() / np.sqrt(len(gradients))
    fit = fit_elo(results_of([judged.a, judged.b], [judged]), 1)
    assert fit.values[0] == pytest.approx(ELO * np.log(means / (1 - means)).mean())
    assert fit.errors[0] == pytest.approx(error, rel=0.3)


def test_the_sprt_needs_fewer_games_from_either_side():
    test = Sprt(0, 15)
    raw, quick = (match("champion", "greedy", sprt=test, judge=judge) for judge in (None, "champion"))
    assert (raw.verdict.accepted, quick.verdict.accepted) == ("H1", "H1")
    assert quick.games < raw.games
    assert match("greedy", "champion", sprt=test, judge="champion").verdict.accepted == "H0"


def test_workers_judge_alike(monkeypatch):
    monkeypatch.setattr(tasks, "TASK_PAIRS", 10)
    here, there = (
        rate(["greedy", "random", "b=greedy"], games=20, judge="greedy", workers=n) for n in (1, 2)
    )
    assert here.to_json() == there.to_json()
    assert any(row.score != row.raw_score for row in here.ratings)


def test_an_old_ladder_takes_judged_games_and_keeps_its_own(tmp_path):
    ladder = shutil.copy(SAMPLE, tmp_path / "ladder.db")
    (old,) = rate(ladder=ladder).pairings
    assert ladder.read_bytes() == SAMPLE.read_bytes()
    assert "saw none" in rate(["greedy", "random"], games=20, ladder=ladder, judge="greedy").notes[-1]
    table = rate(["greedy", "random"], games=300, ladder=ladder, judge="greedy")
    (mixed,), (stored,) = table.pairings, rate(ladder=ladder).pairings
    assert (table.new_games, mixed.judged_games) == (280, 280)
    assert np.array_equal(mixed.scores[:10], old.scores)
    assert np.array_equal(stored.pairs, mixed.pairs)
    assert stored.score == mixed.score != mixed.raw_score
    assert "280 of the 300 games" in table.notes[-1]
    with contextlib.closing(sqlite3.connect(ladder)) as database, database:
        database.execute("UPDATE luck SET sums = x'00'")
    with pytest.raises(TronoError, match="is damaged"):
        rate(ladder=ladder)


def test_the_hint_is_for_games_with_dice(cli):
    for command in ("match", "rate"):
        assert cli(command, "greedy", "random", "--games", 2).out.count("--judge") == 1
        assert "--judge" not in cli(command, "greedy", "random", "--games", 2, "--judge", "greedy").out
    assert "--judge" not in cli("match", "greedy", "random", "--games", 2, "--game", "chess").out
    facts = json.loads(
        cli("match", "greedy", "random", "--games", 2, "--game", "chess", "--judge", "greedy", "--json").out
    )
    assert (facts["score"], "no dice" in facts["notes"][-1]) == (facts["raw_score"], True)


def test_unfit_judges_are_refused(throne, tmp_path):
    start = throne.start_state()
    for judge, message in [
        (load_agent("greedy", "chess"), "was loaded for"),
        (
            Path(__file__).parents[2] / "checkpoints" / "chess-champion-v1.safetensors",
            "plays chess, not throne",
        ),
        (Valuing(throne, lambda states: np.full(len(states), np.nan)), "NaN"),
        (Valuing(throne, lambda states: np.where((states == start).all(1), 0, np.inf)), "infinity in '"),
        (Valuing(throne, lambda states: 0.5), "of shape"),
        ("champio", "did you mean"),
    ]:
        with pytest.raises(InputError, match=message):
            match("greedy", "random", games=2, judge=judge, forfeit=True, record=tmp_path / "games.jsonl")
    assert not list(tmp_path.iterdir())


def test_a_ladder_credits_no_judge_with_anothers_games(tmp_path):
    def note(games, judge):
        return rate(["greedy", "random"], games=games, ladder=tmp_path / "ladder", judge=judge).notes[-1]

    assert "by the judge greedy" in note(20, "greedy")
    assert "which was not always champion" in note(40, "champion")
