import collections
import csv
import io
import itertools
import json
import shutil
from dataclasses import replace

import chess.pgn
import numpy as np
import pytest

from trono.agents import load_agent
from trono.agents.agent import SLOW
from trono.agents.loading import Loader
from trono.arena import rate
from trono.arena.games import roster as entrants
from trono.arena.games import schedule, tasks
from trono.arena.stats.elo import Estimates
from trono.runtime import InputError, TronoWarning


def test_stronger_agents_rate_higher(sloppy):
    table = rate([sloppy(0.5), "random", sloppy(0.2, step=7), "greedy"], games=200)
    assert [row.agent for row in table.ratings] == ["greedy", "sloppy-0.20", "sloppy-0.50", "random"]
    assert (table.anchor, table.ratings[-1][1:4], table.games) == ("random", (0, 0, 0), 1200)
    assert table.chance_better("greedy", "sloppy-0.50") > 0.999
    assert (table.ratings[0].nash_weight, table.ratings[0].nash_average) == pytest.approx((1, 0.5))
    assert table.to_json()["ratings"][1]["step"] == 7


def test_ratings_do_not_depend_on_the_order_of_the_agents():
    agents = ["greedy", "random", "twin=greedy"]
    assert rate(agents, games=40).to_json() == rate(agents[::-1], games=40).to_json()


def test_ratings_do_not_depend_on_the_number_of_workers(monkeypatch):
    monkeypatch.setattr(tasks, "TASK_PAIRS", 10)
    agents = ["greedy", load_agent("random"), "twin=greedy"]
    assert rate(agents, games=20, workers=2).to_json() == rate(agents, games=20).to_json()


def test_another_anchor_shifts_every_rating_alike(sloppy):
    agents = [sloppy(0.4, step=1), sloppy(0.2, step=2), sloppy(0, step=3)]
    usual, other = rate(agents, games=60), rate(agents, games=60, anchor="sloppy-0.00")
    assert usual.anchor == "sloppy-0.40"
    shifts = [a.elo - b.elo for a, b in zip(usual.ratings, other.ratings, strict=True)]
    assert shifts == pytest.approx([usual.ratings[0].elo] * 3)


def test_many_agents_meet_a_few_close_opponents_each(sloppy):
    table = rate([sloppy(share / 40) for share in range(24)], games=40, opponents=6)
    met = collections.Counter(label for pairing in table.pairings for label in (pairing.a, pairing.b))
    assert (len(met), min(met.values())) == (24, 6)
    assert len(table.pairings) <= 24 * 6 / 2 + 6
    assert all(row.elo_as_white is not None for row in table.ratings[5:15])
    shares = [float(row.agent[-4:]) for row in table.ratings]
    assert sum(shares[:8]) / 8 < 0.15 < 0.4 < sum(shares[-8:]) / 8


def test_precision_plays_until_every_interval_is_narrow_enough(sloppy):
    table = rate([sloppy(share / 10) for share in range(4)], games=20, precision=40)
    assert 33 < max(row.high - row.elo for row in table.ratings) <= 40


def test_precision_gives_up_on_clean_sweeps(tmp_path):
    with pytest.warns(TronoWarning, match="not within ±5"):
        table = rate(["greedy", "random"], games=20, precision=5, rules={"max_turns": 1})
    assert table.games < 1000


def test_tasks_hold_every_pair_once_and_few_agents():
    agents = [entrants.Entrant(str(n), f"{n:03}", pace=entrants.FAST if n else SLOW) for n in range(100)]
    fixtures = [
        tasks.Fixture(a, b, range(5, 305)) for n, a in enumerate(agents) for b in agents[n + 1 : n + 4]
    ]
    cut = list(tasks.cut_tasks(fixtures, 100))
    played = [(fixture.keys, number) for task in cut for fixture in task for number in fixture.numbers]
    assert sorted(played) == [(fixture.keys, number) for fixture in fixtures for number in fixture.numbers]
    assert max(len({key for fixture in task for key in fixture.keys}) for task in cut) < 16
    assert cut == list(tasks.cut_tasks(fixtures[::-1], 100))


def test_small_networks_with_few_games_share_a_task(throne):
    (champion,) = entrants.Roster(Loader(throne)).enter(["champion"])
    agents = [replace(champion, key=f"{n:03}") for n in range(64)]
    fixtures = [tasks.Fixture(a, b, range(1)) for a, b in itertools.pairwise(agents)]
    assert len(list(tasks.cut_tasks(fixtures, 100))) == 1
    large = [fixture._replace(first=replace(fixture.first, size=entrants.MAX_SIZE)) for fixture in fixtures]
    assert len(list(tasks.cut_tasks(large, 100))) >= 2


def test_only_so_many_agents_stay_loaded(throne):
    roster = entrants.Roster(Loader(throne))
    entered = roster.enter([f"agent{n}=random" for n in range(entrants.MAX_LOADED + 10)])
    assert len(roster._loaded) == entrants.MAX_LOADED
    assert roster.agent(entered[0], seed=0).label == "agent0"


def test_groups_by_label(cli):
    agents = ["g1=greedy", "g2=greedy", "r1=random", "r2=random"]
    facts = json.loads(
        cli("rate", *agents, "--group", "g=g?", "--group", "r=r*", "--games", 40, "--json").out
    )
    elos = {row["agent"]: row["elo"] for row in facts["ratings"]}
    assert facts["groups"][0]["elo"] == pytest.approx((elos["g1"] + elos["g2"]) / 2)
    assert [(gap["a"], gap["b"], gap["low"] > 0) for gap in facts["group_differences"]] == [("g", "r", True)]


def test_a_groups_name_and_its_glob_may_hold_equals_signs(cli, sloppy):
    groups = "--group", "lr=0.1,n=2=g?", "--group", "plain=r1"
    facts = json.loads(
        cli("rate", "g1=greedy", "g2=greedy", "r1=random", *groups, "--games", 2, "--json").out
    )
    assert {row["group"]: row["agents"] for row in facts["groups"]} == {
        "lr=0.1,n=2": ["g1", "g2"],
        "plain": ["r1"],
    }
    one, other = sloppy(0.1), sloppy(0.2)
    one.label = "runs/lr=1/seed-0"
    (group,) = rate([one, other], groups=["lr=1=runs/lr=1/*"], games=2).groups
    assert (group.group, group.agents) == ("lr=1", [one.label])


def test_hundreds_of_agents_are_paired_in_few_steps(monkeypatch):
    elos, steps, add = np.append(np.linspace(0, 2000, 300), 0), [], schedule._Forecast.add
    monkeypatch.setattr(schedule._Forecast, "add", lambda *arguments: steps.append(add(*arguments)))
    forecast = schedule._Forecast(Estimates(elos, np.eye(301) * 100**2, None), 100)
    meetings = np.array(schedule._closest(forecast, np.zeros((300, 300), bool), 6))
    assert (len(np.unique(meetings, axis=0)), np.bincount(meetings.ravel()).min()) == (len(meetings), 6)
    assert len(meetings) < 1.05 * 300 * 6 / 2
    assert np.median(np.ptp(elos[meetings], axis=1)) < 100
    assert len(steps) < len(meetings) / 10


def test_groups_of_run_folders_and_a_ladder_that_knows_a_copy(throne, tmp_path, monkeypatch):
    from trono.training import SelfPlayPPO

    monkeypatch.chdir(tmp_path)
    for seed in range(2):
        SelfPlayPPO(throne, seed=seed, num_envs=8).save(f"ppo-{seed}/checkpoints/step-{0:012}.safetensors")
    table = rate(["random"], groups={"ppo": "ppo-*@last"}, games=4, ladder="ladder.db")
    assert (table.groups[0].agents, table.groups[0].seeds) == (["ppo-0@last", "ppo-1@last"], 2)
    shutil.copytree("ppo-0", "moved")
    assert rate(["moved", "ppo-1"], games=4, ladder="ladder.db").new_games == 0
    assert rate(["top:moved", "ppo-1"], games=4, ladder="ladder.db").new_games == 4


def test_names_stay_text_in_csv_and_pgn(cli, tmp_path):
    names = ['@SUM "x", é', "-1\\"]
    files = ["--csv", tmp_path / "elo.csv", "--pgn", tmp_path / "results.pgn"]
    out = cli("rate", f"{names[0]}=greedy", f" {names[1]}=random", "--games", 10, "--json", *files).out
    rows = list(csv.DictReader(io.StringIO((tmp_path / "elo.csv").read_text("utf-8"))))
    assert [row["agent"] for row in rows] == ["'" + name for name in names]
    assert float(rows[0]["elo"]) == pytest.approx(json.loads(out)["ratings"][0]["elo"])
    file = io.StringIO((tmp_path / "results.pgn").read_text("utf-8"))
    games = list(iter(lambda: chess.pgn.read_headers(file), None))
    winners = [tags["White" if tags["Result"] == "1-0" else "Black"] for tags in games]
    assert (len(games), winners.count(names[0])) == (10, 10 * json.loads(out)["ratings"][0]["score"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"agents": ["greedy"]}, "from 2 to"),
        ({"anchor": "randm"}, "did you mean 'random'"),
        ({"groups": {"x": "none-*"}}, "matches no agent"),
        ({"groups": {"x": "greedy", "y": "gr*"}}, "more than one group"),
        ({"opponents": 1}, "opponents must be"),
        ({"precision": 0}, "precision must be"),
        ({"games": 1.5}, "games must be"),
        ({"seed": -1}, "a seed is"),
    ],
)
def test_mistakes(settings, message):
    with pytest.raises(InputError, match=message):
        rate(**{"agents": ["greedy", "random"], **settings})
