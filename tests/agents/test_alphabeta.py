import math
import threading
from pathlib import Path

import chess
import numpy as np
import pytest
import torch

from trono.agents import SearchAgent, load_agent
from trono.agents.search.alphabeta.nnue_agent import NnueAgent
from trono.agents.search.alphabeta.parameters import METHODS, Margins
from trono.agents.search.lines import Clock
from trono.arena import match
from trono.envs import load_game, registry
from trono.envs.chess import Chess
from trono.networks.nnue import SCALE, Nnue
from trono.runtime import AgentError, InputError

CHESS = load_game("chess")
MIDDLE = "r1bq1rk1/pp2bppp/2n1pn2/2pp4/3P1B2/2PBPN2/PP1N1PPP/R2QK2R w KQ - 0 8"
TACTICAL = "r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQkq - 0 1"
ZUGZWANG = "7k/4p3/4nP1K/6R1/8/8/8/8 w - - 0 1"
EXACT = ("capture_order", "history", "null_window", "aspiration", "table")  # they only save work


@pytest.fixture(scope="module")
def champion():
    return load_agent("champion", CHESS)


def negamax(network, position, depth):
    if position.outcome:
        return -math.inf if position.outcome.winner else 0
    if not depth:
        kept = 1 - Margins().fifty_move_fade * position.halfmove_clock / 10_000
        return SCALE * network.scores(position.state[None]).item() * kept
    return max(-negamax(network, position.play(action), depth - 1) for action in position.legal_actions())


@pytest.mark.parametrize(
    "text", ["8/2p5/3p4/KP5r/1R3p1k/8/4P1P1/8 w - -", "6k1/5p2/8/3n4/8/2B5/5PP1/6K1 b - -"]
)
def test_without_pruning_its_score_is_that_of_minimax(champion, text):
    position = CHESS.parse(text)
    plain = champion.limited(depth=3, noise=0, without=METHODS).analyse(position)
    ordered = champion.limited(depth=3, noise=0, without=set(METHODS) - set(EXACT)).analyse(position)
    assert plain.score == ordered.score == pytest.approx(negamax(champion.network, position, 3), abs=12)


@pytest.mark.parametrize("method", METHODS)
def test_each_method_can_be_switched_off(champion, method):
    whole, lacking = (champion.limited(depth=8, noise=0, without=off) for off in ([], [method]))
    assert whole.analyse(CHESS.parse(MIDDLE)).nodes != lacking.analyse(CHESS.parse(MIDDLE)).nodes
    assert whole.fingerprint != lacking.fingerprint


def test_each_margin_is_an_option_that_changes_the_search(champion):
    def trace(agent):
        return [agent.analyse(CHESS.parse(text)).nodes for text in (MIDDLE, TACTICAL)], agent.fingerprint

    usual = trace(champion.limited(depth=10, noise=0))
    for name, margin in Margins()._asdict().items():
        changed = trace(champion.limited(depth=10, noise=0, **{name: margin // 3 if margin > 20 else 99}))
        assert (changed[0] != usual[0], changed[1] != usual[1]) == (True, True), name
    assert load_agent("search(futility_base=7):champion", CHESS).margins.futility_base == 7


@pytest.mark.parametrize("margin", [0, 10_000])
def test_no_margins_break_it(champion, margin):
    agent = champion.limited(nodes=30_000, **dict.fromkeys(Margins._fields, margin))
    assert agent.choose(CHESS.parse(TACTICAL)) in CHESS.parse(TACTICAL).legal_actions()


def mates_within(board, plies):
    """Whether White does, by python-chess's rules."""
    if board.is_game_over() or not plies:
        return board.is_checkmate() and board.turn == chess.BLACK

    def after(move):
        board.push(move)
        found = mates_within(board, plies - 1)
        board.pop()
        return found

    return (any if board.turn == chess.WHITE else all)(map(after, list(board.legal_moves)))


def test_a_mate_in_two_is_found_if_and_only_if_there_is_one(champion):
    rng = np.random.default_rng(0)
    seen = []
    while seen.count(True) < 8:
        board = chess.Board(None)
        squares = rng.choice(64, 6, replace=False).tolist()
        board.set_piece_map(dict(zip(squares, map(chess.Piece.from_symbol, "KQRkpn"), strict=True)))
        if board.is_valid() and not board.is_game_over():
            seen.append(mates_within(board, 3))
            for limit in {"mate": 2}, {"depth": 3}:
                assert (champion.analyse(CHESS.parse(board.fen()), **limit).mate in (1, 3)) == seen[-1]
    assert False in seen


@pytest.mark.parametrize("limit", [{"mate": 2}, {"depth": 3}, {"depth": 12}, {"nodes": 2000}])
def test_zugzwang_hides_no_mate_in_two(champion, limit):
    assert mates_within(chess.Board(ZUGZWANG), 3)
    assert champion.analyse(CHESS.parse(ZUGZWANG), **limit).mate == 3


def test_a_mate_beyond_the_depth_is_proved_and_a_shorter_one_is_ruled_out(champion):
    position = CHESS.parse("8/8/8/8/3K4/8/6R1/3k4 w - -")  # Stockfish finds a mate in five
    assert champion.analyse(position, mate=4, depth=1).mate is None
    line = champion.analyse(position, mate=5, depth=1)
    for action in line.actions:
        position = position.play(action)
    assert (line.mate, len(line.actions), position.outcome.reason) == (9, 9, "checkmate")


def test_several_lines_start_with_the_best_moves_in_order(champion):
    exact = champion.limited(noise=0, without=set(METHODS) - {"capture_order", "history"})
    position = CHESS.parse(MIDDLE)
    each = sorted(exact.analyse(position, depth=2, among=[move]).score for move in position.legal_actions())
    lines = exact.best_lines(position, 5, depth=2)
    assert [(line.rank, line.score) for line in lines] == list(enumerate(each[:-6:-1], 1))
    for nodes in 1, 700, 30_000:
        lines = champion.best_lines(position, 99, nodes=nodes)
        assert sorted(line.actions[0] for line in lines) == sorted(position.legal_actions())
    mating = champion.best_lines(CHESS.parse("7k/R7/8/8/8/8/8/1R2K3 w - -"), 2, depth=8)
    assert [line.mate for line in mating] == [1, 3]


def test_threads_share_the_nodes_and_the_table(champion):
    team = champion.limited(nodes=400_000, threads=3)
    line = team.analyse(CHESS.parse(TACTICAL), among=["e2a6", "d5e6", "a2a3"])
    assert 400_000 // 3 < line.nodes <= 400_000
    assert line.actions[0] in ("e2a6", "d5e6")
    assert team.analyse(CHESS.parse("r5rk/5p1p/5R2/4B3/8/8/7P/7K w - -")).mate == 5
    assert team.fingerprint is None


def test_a_soft_limit_starts_no_depth_but_time_spent_pondering_ends_nothing(champion):
    position = CHESS.parse(MIDDLE)
    assert champion.analyse(position, seconds=Clock(soft=1e-9, hard=60)).depth == 1
    clock = Clock(soft=1e-9, hard=1e-9, pondering=True)
    line = champion.analyse(position, seconds=clock, report=lambda line: line.depth == 7 and clock.start())
    assert line.depth in range(7, 20)


@pytest.mark.parametrize(
    ("text", "plies"),
    [
        ("6k1/5ppp/8/8/8/8/Q7/R3K3 w - -", 1),  # slower mates abound
        ("7k/8/8/8/8/8/R7/1R2K3 w - -", 3),
        ("7k/R7/8/8/8/8/8/1R2K3 b - -", -2),
        ("r5rk/5p1p/5R2/4B3/8/8/7P/7K w - -", 5),  # it begins with a quiet discovered check
    ],
)
def test_it_finds_the_shortest_mate_and_its_line_plays_out(champion, text, plies):
    position = CHESS.parse(text)
    line = champion.analyse(position, nodes=200_000)
    assert line.mate == plies
    for action in line.actions:
        position = position.play(action)
    assert (len(line.actions), position.outcome.reason) == (abs(plies), "checkmate")


def test_a_longer_mate_does_not_hide_a_shorter_one_from_a_shallow_search(champion):
    position = CHESS.parse("7k/8/8/8/8/8/R7/1R2K3 w - -")
    assert [champion.spawn(seed).analyse(position, depth=8).mate for seed in range(20)] == [3] * 20


def test_a_lost_side_repeats_and_a_winning_one_does_not(champion):
    position = CHESS.parse("1n4k1/8/8/8/8/8/Q7/R3K3 b - -").play("g8h8")
    for move in ["e1e2", "b8c6", "e2e1", "c6b8", "e1e2", "b8c6", "e2e1"]:
        position = position.play(move)
    line = champion.analyse(position)
    assert (line.actions[0], line.score) == ("c6b8", 0)
    assert champion.analyse(CHESS.parse(str(position))).score < -300
    position = CHESS.parse("7k/8/8/8/8/8/P7/R3K3 b - -")
    for move in ["h8h7", "e1e2", "h7h8", "e2e1", "h8h7", "e1e2", "h7h8"]:
        position = position.play(move)
    assert champion.analyse(position, among=["e2e1"]).score == 0
    assert champion.analyse(position).score > 300


def test_it_knows_the_fifty_move_rule_and_that_mate_comes_first(champion):
    assert champion.choose(CHESS.parse("8/8/4k3/8/8/8/P7/R3K3 w - - 99 90")) in ("a2a3", "a2a4")
    assert champion.analyse(CHESS.parse("8/8/4k3/8/8/8/8/Q3K3 w - - 97 90")).score == 0
    assert champion.analyse(CHESS.parse("7k/R7/8/8/8/8/8/1R2K3 w - - 99 90")).mate == 1


def test_the_same_nodes_and_seed_give_the_same_move_whatever_came_before(champion):
    states = np.stack([CHESS.start().play(move).state for move in CHESS.start().legal_actions()])
    used = champion.limited(1000, noise=60)
    used.analyse(CHESS.parse(MIDDLE), seconds=0.01)
    used.rng = used.spawn(3).rng
    alone = [int(used.act(state[None])[0]) for state in states]
    assert alone == used.spawn(3).act(states).tolist() != used.spawn(4).act(states).tolist()


def test_each_limit_ends_a_search(champion):
    position, stop, lines = CHESS.parse(MIDDLE), threading.Event(), []
    budgets = range(2000, 6000, 97)
    assert [champion.analyse(position, nodes=nodes).nodes for nodes in budgets] == list(budgets)
    assert champion.analyse(position, depth=5, report=lines.append).depth == 5
    assert [line.depth for line in lines] == [1, 2, 3, 4, 5]
    assert champion.analyse(position, seconds=0.02).seconds >= 0.02
    stop.set()
    assert champion.think(position, seconds=math.inf, stop=stop) in position.legal_actions()
    assert champion.analyse(position, among=["h2h4", "d3h7"]).actions[0] == "h2h4"


def test_endless_captures_do_not_outlast_the_limit(champion):
    torch.manual_seed(0)
    for agent in champion, NnueAgent(CHESS, Nnue(CHESS)):
        position = CHESS.parse("k7/nn6/1qqqqqqq/qq2rr2/2RR2QQ/QQQQQQQ1/6NN/7K w - -")
        assert agent.analyse(position, nodes=100).nodes < 5000


def test_the_champion_searches_and_its_network_still_serves(champion):
    assert champion.fingerprint == load_agent("champion-v3", CHESS).fingerprint
    assert match(champion, "greedy", games=4).score == 1
    names = ["champion", "search:champion", "top:champion", "search(rule=puct):champion", "champion-v1"]
    agents, position = [load_agent(name, CHESS) for name in names], CHESS.parse(MIDDLE)
    assert len({agent.fingerprint for agent in agents}) == len(names)
    assert [isinstance(agent, SearchAgent) for agent in agents] == [False, False, False, True, False]
    policy, _ = champion.evaluate(position.observation()[None], position.action_mask()[None])
    assert agents[2].choose(position) == position.action_name(policy.argmax())
    assert champion.values(CHESS.parse_state("4k3/8/8/8/8/8/8/Q3K3 b - -")[None])[0] > 0.5


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("search(depth=0):champion", "depth must be"),
        ("search(without=reduction):champion", "did you mean 'reductions'"),
        ("search(futility_slope=-1):champion", "futility_slope must be"),
        ("search(futile_slope=1):champion", "did you mean 'futility_slope'"),
        ("search(threads=0):champion", "threads must be"),
        ("search(dept=3):champion", "did you mean 'depth'"),
        ("search(depth=3):champion-v1", "depth"),
    ],
)
def test_a_bad_option_is_named(name, cause):
    with pytest.raises(InputError, match=cause):
        load_agent(name, CHESS)


def test_weights_that_have_diverged_are_refused():
    network = Nnue(CHESS).requires_grad_(False)
    network.output[0] = torch.inf
    with pytest.raises(AgentError, match="diverged"):
        NnueAgent(CHESS, network).choose(CHESS.start())


def test_a_variant_is_not_searched_by_its_parents_rules():
    class Variant(Chess):
        def _apply(self, states, actions, dice):
            return super()._apply(states, actions, dice)

    assert Variant().kernels() is None


def test_breakthrough_is_searched_through_its_kernels(monkeypatch):
    monkeypatch.setattr(registry, "_remembered", {})
    game = load_game(f"py:{Path(__file__).parents[2] / 'examples' / 'breakthrough.py'}:Breakthrough")
    kernels, position, actions = game.kernels(), game.start(), np.zeros(game.max_legal, np.int16)
    rng = np.random.default_rng(0)
    while not position.outcome:
        state = position.state.copy()
        assert actions[: kernels.list_moves(state, actions)].tolist() == list(position.legal_indices())
        kernels.play(state, action := int(rng.choice(position.legal_indices())))
        position = position.play(action)
        assert state.tolist() == position.state.tolist()
    torch.manual_seed(0)
    assert match(NnueAgent(game, Nnue(game)), "random", games=10).score == 1


def test_a_search_that_is_cut_short_never_gives_the_score_of_a_refuted_move(champion):
    position = champion.game.start().play("e2e4").play("d7d5").play("b1c3")
    scores = [champion.limited(noise=0).analyse(position, nodes=nodes).score for nodes in range(60, 900, 20)]
    assert max(map(abs, scores)) < 150
