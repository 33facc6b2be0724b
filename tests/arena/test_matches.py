import json

import numpy as np
import pytest
from scipy.stats import chisquare

from trono.agents import load_agent
from trono.agents.baselines import RandomAgent
from trono.arena import Sprt, match, read_records
from trono.arena.games.dice import PairedDice
from trono.envs import load_game
from trono.runtime import AgentError, InputError, TronoWarning

KING_AT_THE_THRONE = "8/4K3/8/8/8/8/8/8 w 3 - - - 1"


def test_greedy_beats_random_with_both_colours():
    result = match("greedy", "random", games=200)
    assert result.games == sum(result.endings.values()) == 200
    assert 0.9 < result.low <= result.score <= result.high <= 1
    assert result.score == pytest.approx((result.score_as_white + result.score_as_black) / 2)
    assert result.chance_better > 0.999


def test_the_figures_agree_with_the_recorded_games(sloppy, tmp_path):
    result = match(sloppy(0.2), "greedy", games=60, record=tmp_path / "games.jsonl")
    records = list(read_records(tmp_path / "games.jsonl"))
    for side in ("white", "black"):
        own = [record.result.winner == side for record in records if getattr(record, side) == "sloppy-0.20"]
        assert (len(own), np.mean(own)) == (30, getattr(result, f"score_as_{side}"))
    assert result.white_score == pytest.approx(np.mean([r.result.winner == "white" for r in records]))
    assert result.mean_length == np.mean([len(record.actions) for record in records])
    assert result.endings["throne"] == sum(record.result.reason == "throne" for record in records)


def test_a_seed_fixes_the_games_whichever_agent_is_named_first(sloppy):
    forward, back = match(sloppy(0.1), "greedy", games=100), match("greedy", sloppy(0.1), games=100)
    assert (forward.score_as_white, forward.elo) == pytest.approx((1 - back.score_as_black, -back.elo))
    assert list(forward.pairs["digest"]) == list(back.pairs["digest"])
    assert (
        np.isin(match(sloppy(0.1), "greedy", games=100, seed=1).pairs["digest"], back.pairs["digest"]).mean()
        < 0.1
    )


def test_the_games_of_a_pair_share_each_colours_rolls_of_each_kind(throne, tmp_path):
    match("greedy", "random", games=20, record=tmp_path / "games.jsonl")
    records, compared = list(read_records(tmp_path / "games.jsonl")), 0

    def rolls(record, side, count):
        players = [position.player for position in record.positions()]
        return [
            dice for dice, who in zip(record.dice, players, strict=False) if (who, len(dice)) == (side, count)
        ]

    for one, other in zip(records[::2], records[1::2], strict=True):
        assert (one.white, one.black) == (other.black, other.white)
        for kind in (("white", 1), ("white", 2), ("black", 1), ("black", 2)):
            shared = list(zip(rolls(one, *kind), rolls(other, *kind), strict=False))
            assert all(a == b for a, b in shared)
            compared += len(shared)
    assert compared > 50
    assert len({record.dice[:9] for record in records[::2]}) == 10


def test_dice_are_fair_and_independent_across_dice_turns_and_colours(throne):
    games = np.arange(20_000)
    dice, two = PairedDice(games.copy(), throne), np.full(len(games), 2)
    starts = [
        throne.parse(f"8/8/8/8/8/8/8/8 {side} 3 - - - {turn}").state[None].repeat(len(games), 0)
        for side, turn in ("w1", "w3", "b2")
    ]
    first, second, blacks = (dice.roll(games, states, two * 0, two).astype(int) - 1 for states in starts)
    cells = np.column_stack([first, second[:, 0], blacks[:, 0]]) @ 6 ** np.arange(4)
    assert chisquare(np.bincount(cells, minlength=6**4)).pvalue > 0.001


def test_repeated_games_count_once(first_action):
    chess = load_game("chess")
    result = match(first_action(chess), first_action(chess), games=200)
    assert (result.games, result.distinct_games) == (200, 2)
    assert result.high - result.low > 0.8
    assert "Only 2 of the 200 games" in str(result)
    assert match(first_action(chess), first_action(chess), sprt=True).verdict.accepted is None


def test_openings_are_used_in_turn_with_both_colours(tmp_path):
    other = "8/8/8/8/8/8/4K3/8 b 3 - - - 2"
    (tmp_path / "starts.txt").write_text(f"\ufeff# two\r\n{KING_AT_THE_THRONE}\r\n\r\n{other}\r\n", "utf-8")
    match("greedy", "random", games=8, openings=tmp_path / "starts.txt", record=tmp_path / "games.jsonl")
    starts = [(str(record.start), record.white) for record in read_records(tmp_path / "games.jsonl")]
    assert sorted(starts) == sorted(
        [(s, w) for s in (KING_AT_THE_THRONE, other) for w in ("greedy", "random")] * 2
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# one\n\n8/8 w", r"starts.txt, line 3: invalid position"),
        ("4K3/8/8/8/8/8/8/8 w 2 - - - 1", r"line 1: the game is already over"),
        ("# nothing\n", "holds no openings"),
        ("8" * 20_000, "line 1: a line may have"),
    ],
    ids=["invalid", "finished", "empty", "long"],
)
def test_bad_openings(tmp_path, text, message):
    (tmp_path / "starts.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        match("greedy", "random", openings=tmp_path / "starts.txt")


def test_the_sprt_stops_at_the_deciding_pair(tmp_path):
    better = match("greedy", "random", sprt=True, record=tmp_path / "games.jsonl")
    assert (better.verdict.accepted, better.games) == ("H1", 2 * better.verdict.pairs)
    assert len(list(read_records(tmp_path / "games.jsonl"))) == better.games < 100
    assert match("random", "greedy", sprt=True).verdict.accepted == "H0"
    undecided = match("greedy", "greedy", sprt=Sprt(-1, 1), games=40)
    assert (undecided.to_json()["sprt"]["accepted"], undecided.games) == (None, 40)


def test_an_agent_object_cannot_play_an_illegal_action(throne):
    class Cheat(RandomAgent):
        def act(self, states, game_ids=None):
            return np.full(len(states), 10**6)

    with pytest.raises(AgentError, match="Cheat chose the illegal action index 1000000 in '8/8"):
        match(Cheat(throne), "random", games=2)
    with pytest.warns(TronoWarning, match="first forfeit"):
        result = match(Cheat(throne), "random", games=4, forfeit=True)
    assert (result.score, result.endings["forfeit"]) == (0, 4)


def test_an_agent_object_must_be_for_the_same_rules():
    with pytest.raises(InputError, match="was loaded for"):
        match(load_agent("greedy"), "random", rules={"max_turns": 8})


def test_the_command_prints_json_or_a_table(cli):
    facts = json.loads(
        cli("match", "me=greedy", "random", "--games", 41, "--rule", "max_turns=30", "--json").out
    )
    assert (facts["a"], facts["games"], facts["rules"]["max_turns"]) == ("me", 42, 30)
    assert facts["score"] == match("greedy", "random", games=42, rules={"max_turns": 30}).score
    assert "[red]x against random: 2 games" in cli("match", "[red]x=greedy", "random", "--games", 2).out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--games", 0], "games must be"),
        (["--elo1", 5], "--elo1 is a setting of --sprt"),
        (["--workers", 0], "workers must be"),
        (["--record", "."], "it is a folder"),
        (["--record", "a", "--report", "a"], "two purposes"),
        (["--record", "games.pgn"], "throne has no PGN"),
        (["--openings", "missing.txt"], "cannot read missing.txt"),
    ],
)
def test_mistakes_get_one_line_before_any_game(cli, arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, out, err = cli("match", "greedy", "random", *arguments)
    assert (status, out, err.count("\n"), list(tmp_path.iterdir())) == (2, "", 1, [])
    assert message in err
