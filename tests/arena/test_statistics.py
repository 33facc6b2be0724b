import itertools
import math

import choix
import numpy as np
import pytest
from scipy.special import expit

from trono.arena import MatchResult, Sprt, Standings
from trono.arena.entrant import Entrant
from trono.arena.stats.elo import ELO, Estimates, Results, fit_elo, fit_elo_by_colour, moments_of, results_of
from trono.arena.stats.groups import rate_groups
from trono.arena.stats.nash import find_cycles, nash_mixture
from trono.arena.stats.seeds import cross_play_interval, doubt_over
from trono.runtime import InputError

TERMS = np.array([(1, white, black) for white in (0, 0.5, 1) for black in (0, 0.5, 1)])


def moments(tables):
    """From counts of pairs, by the half points as White and as Black."""
    return np.einsum("mk,ki,kj->mij", tables.reshape(-1, 9), TERMS, TERMS)


def exact_results(white, black, pairs=1000):
    """The tables that are expected when these are the strengths of each agent's White and Black."""
    first, second = np.array(list(itertools.combinations(range(len(white)), 2))).T
    white, black = np.array(white) / ELO, np.array(black) / ELO
    wins = expit(white[first] - black[second]), expit(black[first] - white[second])
    as_white, as_black = (np.column_stack([1 - p, 0 * p, p]) for p in wins)
    return Results(len(white), first, second, moments(pairs * as_white[:, :, None] * as_black[:, None, :]))


def standings(pairings, anchor):
    labels = sorted({label for pairing in pairings for label in (pairing.a, pairing.b)})
    return Standings(pairings[0].game, [Entrant(label, label) for label in labels], pairings, anchor)


def test_the_fit_recovers_ratings_and_a_large_colour_advantage():
    elos = np.array([50, 0, 120, -200])
    fit = fit_elo(exact_results(elos - 250, elos), anchor=1)
    assert fit.values == pytest.approx([*elos, -250], abs=1e-4)
    assert not fit.unbounded.any()


def test_each_colour_is_rated_against_the_anchors_same_colour():
    fit = fit_elo_by_colour(exact_results([-200, -100, -250], [0, -30, 80]), anchor=0)
    assert fit.values == pytest.approx([0, 100, -50, 0, -30, 80], abs=1e-4)
    assert fit_elo_by_colour(exact_results([0, 10], [0, 20]), anchor=0) is None


def test_without_a_colour_term_the_fit_is_that_of_choix():
    rng, wins = np.random.default_rng(0), np.zeros((5, 5))
    expected = exact_results(*[[0, 90, 200, 310, 500]] * 2, pairs=1)
    played = rng.random((10, 30, 2)) < expected.scores()[:, None]
    results = expected._replace(moments=np.array([moments_of(scores) for scores in played]))
    wins[results.first, results.second] = 30 * results.scores().sum(1)
    wins[results.second, results.first] = 60 - 30 * results.scores().sum(1)
    theirs = ELO * choix.ilsr_pairwise_dense(wins)
    assert fit_elo(results, 0, colour=False).values[:5] == pytest.approx(theirs - theirs[0], abs=0.01)


def test_errors_follow_the_pairs_and_not_the_games(pairing):
    """All three have 50% with each colour, in 2,000 games."""
    independent = pairing("a", "b", {(0, 0): 250, (0, 1): 250, (1, 0): 250, (1, 1): 250})
    dice_decide = pairing("a", "b", {(0, 0): 10, (0, 1): 490, (1, 0): 490, (1, 1): 10})
    doubled = pairing("a", "b", {(0, 0): 500, (1, 1): 500})
    for games, factor in ((independent, 1), (dice_decide, 0.2), (doubled, math.sqrt(2))):
        error = factor * 0.5 / math.sqrt(2000)
        assert (games.high - games.low) / 2 == pytest.approx(1.96 * error, rel=0.05)
        assert fit_elo(results_of("ab", [games]), 1).errors[0] == pytest.approx(4 * ELO * error, rel=0.12)


def test_a_draw_is_half_a_point(pairing):
    games = pairing("a", "b", {(1, 0.5): 50, (0.5, 1): 50})
    assert (games.score, games.wins, games.draws, games.losses) == (0.75, 100, 100, 0)
    assert fit_elo(results_of("ab", [games]), 1).values[0] == pytest.approx(400 * math.log10(3))


def test_a_clean_sweep_is_finite_and_flagged(pairing):
    sweep = pairing("a", "b", {(1, 1): 50})
    a, b = standings([sweep], "b").ratings
    assert (a.unbounded, b.unbounded) == (True, False)
    assert a.elo == pytest.approx(400 * math.log10(100.5 / 0.5))
    assert 0 < a.low < a.elo < a.high < 2000
    assert 0.9 < sweep.low < sweep.high == 1
    assert "Clean sweeps" in standings([sweep], "b").notes[0]


def test_a_sweep_that_other_games_explain_is_not_flagged(pairing):
    close = {(1, 1): 30, (0, 1): 8, (1, 0): 8, (0, 0): 4}
    table = standings(
        [pairing("a", "c", {(1, 1): 20}), pairing("a", "b", close), pairing("b", "c", close)], "c"
    )
    assert not any(row.unbounded for row in table.ratings)


def test_black_winning_everything_says_that_neither_is_better(pairing):
    fit = fit_elo(results_of("ab", [pairing("a", "b", {(0, 1): 100})]), 1)
    assert fit.values[0] == pytest.approx(0, abs=1e-6)
    assert fit.values[2] < -800
    assert fit.unbounded[2]


def test_a_colours_sweep_is_not_called_an_agents(pairing):
    for counts in ({(0, 1): 1}, {(1, 1): 9, (0, 1): 1}):
        games = pairing("a", "b", counts)
        result, table = MatchResult(games.game, "a", "b", games.pairs), standings([games], "b")
        assert result.notes == table.notes
        assert "sweep" not in str(result).lower()
        assert table.chance_better("a", "b") == result.chance_better
    assert "100% with one colour" in result.notes[0]


def test_agents_that_never_met_the_anchor_are_not_ranked(pairing):
    counts = {(1, 1): 10, (0, 1): 5, (1, 0): 5}
    table = standings([pairing("a", "b", counts), pairing("c", "d", counts)], "b")
    assert ([row.agent for row in table.ratings], table.unrated) == (["a", "b"], ["c", "d"])
    assert "Not rated" in str(table)


def test_a_cycle_is_flagged_only_when_each_win_is_clear(pairing):
    def circle(counts):
        return standings([pairing(a, b, counts) for a, b in ("ab", "bc", "ca")], "a")

    clear = circle({(1, 1): 80, (0, 0): 20})
    assert clear.cycles == [["a", "b", "c"]]
    assert [row.elo for row in clear.ratings] == pytest.approx([0, 0, 0], abs=1e-6)
    assert [row.nash_weight for row in clear.ratings] == pytest.approx([1 / 3] * 3)
    assert circle({(1, 1): 52, (0, 0): 48}).cycles == []


def test_cycles_need_not_be_triangles():
    assert find_cycles(np.roll(np.eye(4, dtype=bool), 1, axis=1)) == [[0, 1, 2, 3]]
    assert find_cycles(np.triu(np.ones((4, 4), bool), 1)) == []


def test_the_nash_mixture_ignores_copies_and_weak_agents():
    scores = np.array(
        [[0.5, 0.9, 0.1, 0.8], [0.1, 0.5, 0.9, 0.8], [0.9, 0.1, 0.5, 0.8], [0.2, 0.2, 0.2, 0.5]]
    )
    copied = [0, 1, 2, 2, 3]
    assert nash_mixture(scores[np.ix_(copied, copied)]) == pytest.approx(
        [1 / 3, 1 / 3, 1 / 6, 1 / 6, 0], abs=1e-5
    )
    assert nash_mixture(np.full((3, 3), 0.5)) == pytest.approx([1 / 3] * 3)


def test_a_groups_interval_is_over_its_runs():
    entrants = [
        Entrant(label, label, run=label[:2]) for label in ("a1", "a2", "a3x", "a3y", "b1", "b2", "c1")
    ]
    fit = Estimates(np.array([100.0, 120, 130, 150, 0, 20, 500, 0]), np.eye(8) * 1e-6, np.zeros(8, bool))
    members = {group: [e.label for e in entrants if e.label[0] == group] for group in "abc"}
    (c, a, _), (gap,) = rate_groups(members, entrants, fit)
    assert (a.elo, a.seeds, a.high - a.elo) == pytest.approx((120, 3, 4.3027 * 20 / math.sqrt(3)), rel=1e-4)
    assert (c.elo, c.low, c.high) == (500, None, None)
    from scipy.stats import ttest_ind

    welch = ttest_ind([100, 120, 140], [0, 20], equal_var=False)
    assert (gap.low, gap.high) == pytest.approx(tuple(welch.confidence_interval()), rel=1e-4)
    assert gap.chance_better == pytest.approx(1 - welch.pvalue / 2, rel=1e-4)


@pytest.mark.parametrize("seeds", [2, 3, 5])
@pytest.mark.parametrize("spread", [20, 60, 300])
def test_an_interval_over_seeds_holds_the_truth_19_times_in_20(seeds, spread):
    """All ratings share an error of 40 Elo, as through an anchor."""
    rng = np.random.default_rng(seeds)
    trials = rng.normal(0, spread, (3000, seeds)) + rng.normal(0, 40, (3000, 1))
    covered = [abs(elos.mean()) <= doubt_over([elos], shared=40**2).margin for elos in trials]
    assert 0.93 < np.mean(covered) < 0.98


def test_a_shared_error_never_narrows_students_interval():
    elos = np.array([-897.0, -719.0])
    margins = [doubt_over([elos], shared).margin for shared in (0, 100**2, 1000**2)]
    assert margins == pytest.approx([12.7062 * 89, 12.7062 * 89, 1.96 * math.hypot(89, 1000)], rel=1e-4)


def test_a_colour_that_lost_every_game_is_not_sure_to_lose():
    low, high = cross_play_interval(np.zeros((2, 2)), np.zeros(20), np.zeros(20))
    assert (low, high) == (0, pytest.approx(0.13, abs=0.01))


@pytest.mark.parametrize(("truth", "wrong"), [(0, "H1"), (1, "H0")])
def test_the_sprt_errs_about_as_often_as_it_says(truth, wrong):
    test, rng = Sprt(0, 30, alpha=0.1, beta=0.1), np.random.default_rng(truth)
    chances = test.scores[truth] + np.array([-0.25, 0.25])
    verdicts = [test.judge((rng.random((3000, 2)) < chances).mean(1)).accepted for _ in range(600)]
    assert None not in verdicts
    assert 0.06 < verdicts.count(wrong) / 600 < 0.13


def test_the_sprts_bounds_are_walds():
    assert np.exp(Sprt(alpha=0.01, beta=0.2).bounds) == pytest.approx([0.2 / 0.99, 80])


def test_repeats_do_not_convince_the_sprt():
    assert Sprt().judge(np.ones(1000)).accepted == "H1"
    assert Sprt().judge(np.ones(1000), fresh=np.arange(1000) == 0).accepted is None


@pytest.mark.parametrize(
    "settings", [{"elo0": 10}, {"alpha": 0}, {"beta": 0.7}, {"elo1": math.nan}, {"elo1": "5"}]
)
def test_bad_sprt_settings(settings):
    with pytest.raises(InputError):
        Sprt(**settings)
