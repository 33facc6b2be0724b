"""Learning from records."""

import json
import shutil
import tracemalloc

import numpy as np
import pytest

from trono.agents import load_agent
from trono.agents.storage.run_folder import RunFolder
from trono.arena import match, read_decisions
from trono.runtime import InputError, TronoWarning
from trono.training import Imitation, spool, train


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    path = tmp_path_factory.mktemp("records") / "games.jsonl"
    match("greedy", "random", games=200, rules={"max_turns": 20}, record=path)
    return path


@pytest.fixture
def config(tiny, records):
    return tiny | {"records": records, "total_timesteps": 2048, "eval_games": 0}


def test_each_epoch_has_every_row_once_in_an_order_of_its_own(monkeypatch):
    monkeypatch.setattr(spool, "WINDOW_BLOCKS", 3)
    rows = spool.Spool(width=1)
    for part in np.array_split(np.arange(1000)[:, None], 3):
        rows.append(part)
    first, second = rows.take(0, 2000, seed=0).reshape(2, -1)
    assert sorted(first) == sorted(second) == list(range(1000))
    assert np.mean(first == second) < 0.05
    assert np.array_equal(rows.take(990, 20, seed=0).ravel(), [*first[990:], *second[:10]])
    assert not np.array_equal(rows.take(990, 20, seed=1), rows.take(990, 20, seed=0))


def test_it_learns_a_players_decisions_and_reports_on_games_that_it_has_not_seen(config, records, tmp_path):
    run = train(
        "imitate", config | {"player": "greedy", "held_out": 0.2, "total_timesteps": 30_000}, out=tmp_path
    )
    assert run.config.rules["max_turns"] == 20

    # The figures again, from the checkpoint and the file alone.
    model = Imitation(records=records, player="greedy", held_out=0.2)
    held_out = model.dataset.held_out
    data = read_decisions(records)
    assert len(model.dataset) + len(held_out.states) == len(data)
    assert 0.1 < len(held_out.states) / len(data) < 0.3
    agent = load_agent(run.path)
    choices = held_out.chosen & (data.game.legal(held_out.states).counts > 1)
    chances = agent.probabilities(held_out.states[choices])
    taken = held_out.actions[choices]
    assert run.held_out["accuracy"] == pytest.approx(np.mean(chances.argmax(1) == taken), abs=0.02)
    cross_entropy = -np.log(chances[np.arange(len(taken)), taken]).mean()
    assert run.held_out["policy_loss"] == pytest.approx(cross_entropy, abs=0.02)
    squared_error = np.mean((agent.values(held_out.states) - held_out.results) ** 2)
    assert run.held_out["value_loss"] == pytest.approx(squared_error, abs=0.02)
    assert squared_error < 0.7
    assert match(agent, "random", games=100).score > 0.7


def test_only_the_chosen_side_is_imitated_and_the_value_sees_both(records):
    dataset = Imitation(records=records, result="win", held_out=0).dataset
    examples = dataset.take(0, len(dataset), seed=0)
    own_results = np.where(dataset.source.game.players(examples.states), -1, 1) * examples.results
    assert np.array_equal(examples.chosen, own_results == 1)
    assert 0.3 < examples.chosen.mean() < 0.7


def test_a_game_that_is_there_twice_is_not_both_learned_and_held_out(records, tmp_path):
    (twice := tmp_path / "twice.jsonl").write_text(records.read_text() * 2)
    once, doubled = (Imitation(records=path, held_out=0.3).dataset for path in (records, twice))
    assert (len(doubled), len(doubled.held_out.states)) == (2 * len(once), 2 * len(once.held_out.states))


def test_memory_stays_flat_with_five_times_the_games(records, tmp_path, monkeypatch):
    monkeypatch.setattr(spool, "WINDOW_BLOCKS", 16)
    monkeypatch.setattr("trono.arena.records.files._AT_ONCE", 50)
    monkeypatch.setattr("trono.runtime.text.BLOCK", 2**14)

    def peak(copies):
        (path := tmp_path / "many.jsonl").write_text(records.read_text() * copies)
        model = Imitation(records=path, held_out=0, network="mlp", network_kwargs={"net_arch": [64]})
        tracemalloc.start()
        for start in range(0, len(model.dataset), 1000):
            model.dataset.take(start, 1000, seed=0)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(5) < 1.2 * peak(1)


@pytest.mark.parametrize("learners", [1, 2])
def test_a_resume_goes_on_bit_for_bit_and_only_with_the_same_games(
    config, tmp_path, after, followers, learners
):
    config |= {"records": shutil.copy(config["records"], tmp_path), "learners": learners}
    whole = RunFolder(train(config, out=tmp_path / "whole").path)
    stopped = train(config, out=tmp_path / "parts", callback=after(2, Imitation.request_stop)).path
    parts = RunFolder(train(out=stopped, resume=True).path)
    assert parts.checkpoint(2048).read_bytes() == whole.checkpoint(2048).read_bytes()
    assert str(tmp_path).encode() not in whole.checkpoint(2048).read_bytes()

    match("greedy", "greedy", games=100, rules={"max_turns": 20}, record=config["records"], force=True)
    with pytest.raises(InputError, match="other games than when this run began"):
        train(None, {"total_timesteps": 4096}, out=stopped, resume=True)


def test_pgn_is_chess_and_self_play_goes_on_from_it_beside_its_init(cli, tiny, tmp_path):
    match("greedy", "random", game="chess", games=6, record=(pgn := tmp_path / "games.pgn"))
    pgn.write_text(pgn.read_text().replace('[Site "?"]', '[WhiteElo "2100"]', 4))
    small = "num_envs=32", "batch_size=256", "total_timesteps=512", "network_kwargs.net_arch=[64]"
    imitate = "train", "imitate", f"records={pgn}", "where=WhiteElo>2000", "held_out=0.5", "eval_games=0"
    done = cli(*imitate, *small, "--out", tmp_path / "copy", "--json")
    assert json.loads(done.out)["held_out"].keys() == {"loss", "policy_loss", "value_loss", "accuracy"}
    assert Imitation(records=pgn, where="WhiteElo>2000", held_out=0).dataset.games == 4

    again = f"init={tmp_path / 'copy'}", "eval_games=2", "--out", tmp_path / "on", "--json"
    ratings = {row["agent"]: row for row in json.loads(cli("train", "chess", *small, *again).out)["ratings"]}
    states = read_decisions(pgn).states[:50]
    values = [
        load_agent(path).values(states) for path in (tmp_path / "copy", RunFolder(tmp_path / "on").init)
    ]
    assert np.array_equal(*values)
    assert ratings["init"]["games"] == 6
    assert list(RunFolder(tmp_path / "on").elo_by_step()) == [512]


def test_odd_games_are_skipped_and_unfinished_ones_teach_no_value(records, tmp_path):
    first, second, *rest = map(json.loads, records.read_text().splitlines()[:20])
    first |= {"actions": first["actions"][:4], "dice": first["dice"][:4], "result": None}
    second["actions"][0] = "h8xa1"
    (path := tmp_path / "odd.jsonl").write_text("\n".join(["{", *map(json.dumps, [first, second, *rest])]))
    model = Imitation(records=path, held_out=0, num_envs=32, batch_size=256, network="mlp")
    with pytest.warns(TronoWarning, match="skipped 2 of 21 games; the first is .*line 1"):
        model.learn(512)
    assert np.isnan(model.dataset.take(0, len(model.dataset), seed=0).results).sum() == 4
    with pytest.warns(TronoWarning, match="skipped 2 of 7 games"):
        assert Imitation(records=path, held_out=0, max_games=5).dataset.games == 5


def test_a_player_may_be_named_by_a_number_even_by_zero(records, tmp_path):
    (path := tmp_path / "numbered.jsonl").write_text(records.read_text().replace('"greedy"', '"0"'))
    by_number = Imitation(records=path, player=0, held_out=0).dataset
    assert by_number.checksum == Imitation(records=records, player="greedy", held_out=0).dataset.checksum
    assert Imitation(records=path, player=np.array([0, 1])).player == ["0", "1"]
    for player in (False, 1.5):
        with pytest.raises(InputError, match="put it in quotes"):
            Imitation(records=path, player=player)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (["game=chess"], "holds throne, and this run trains on chess"),
        (["rules.max_turns=30"], "other rules: this run has max_turns"),
        (["player=gredy"], "none of the 200 games .* 'gredy'; White has values such as 'greedy'"),
        (["where=WhiteElo>2000"], "no tag WhiteElo, only White, Black, Result"),
        (["where=WhiteElo"], "put it in quotes"),
        (["result=1/2-1/2"], "the result 1/2-1/2; Result has values"),
        (["league_share=0.5"], "league_share is for self-play"),
        (["max_games=1", "held_out=0.9999"], "none of the 1 games .* takes them all"),
    ],
)
def test_bad_input_is_refused_before_anything_is_trained(cli, records, tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        train("imitate", [f"records={records}", *keys], out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_file_without_games_or_with_another_game_inside_is_refused(cli, records, tmp_path):
    match("greedy", "random", game="chess", games=2, record=(other := tmp_path / "chess.jsonl"))
    (mixed := tmp_path / "mixed.jsonl").write_text(records.read_text() + other.read_text())
    (empty := tmp_path / "empty.jsonl").touch()
    for keys, message in [
        ([f"records={mixed}"], "line 201 holds chess"),
        ([f"records={empty}"], "holds no games"),
        ([f"records={tmp_path / 'gone.pgn'}"], "cannot read"),
        ([], "records has no default"),
    ]:
        done = cli("train", "imitate", *keys, "--out", tmp_path / "run")
        assert (done.status, message in done.err) == (2, True), done.err
