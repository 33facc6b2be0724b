"""The search's own form of chess, beside the rules that everything else uses."""

import chess
import numpy as np
import pytest

from trono.envs import load_game
from trono.envs.chess import nodes
from trono.envs.compiled.nodes import ALL_MOVES, CAPTURES, MAX_PAST, QUIETS
from trono.envs.layout import ENDING

CHESS = load_game("chess")
WORTH = np.array([0, *[100, 300, 300, 500, 900, 10] * 2], np.int32)
STARTS = [
    "r3k2r/pP1p1ppp/5n2/2pP4/8/5N2/P1P2PpP/R3K2R w KQkq c6 0 9",
    "8/2p5/3p4/KP5r/1R3p1k/8/4P1P1/8 w - - 0 1",
    "4k3/7n/8/8/8/8/8/1R2K3 w - - 80 90",
]


def entered(state):
    node, past = np.zeros(1, nodes.NODE)[0], np.zeros(MAX_PAST, np.int64)
    nodes.enter(state, node, past)
    return node, past


def listed(node, kinds):
    actions = np.zeros(CHESS.max_legal, np.int16)
    return set(actions[: nodes.list_moves(node, actions, kinds)].tolist())


@pytest.mark.parametrize("start", STARTS)
def test_nodes_follow_the_rules_through_random_games(start):
    rng, endings = np.random.default_rng(0), set()
    for _ in range(12):
        position = CHESS.parse(start)
        node, keys = entered(position.state)[0], []
        while not position.outcome and len(keys) < 80:
            fresh, past = entered(position.state)
            assert node.tobytes() == fresh.tobytes()
            assert past[MAX_PAST - node["reversible"] :].tolist() == keys[len(keys) - node["reversible"] :]
            assert node["in_check"] == position.in_check
            legal = list(position.legal_indices())
            assert listed(node, ALL_MOVES) == set(legal)
            urgent = {action for action in legal if nodes.urgency(node, action, WORTH)}
            written = {action: position.san(position.action_name(action)) for action in legal}
            assert urgent == {action for action in legal if "x" in written[action] or "=Q" in written[action]}
            assert urgent <= listed(node, CAPTURES) <= set(legal)
            assert set(legal) - urgent <= listed(node, QUIETS) <= set(legal)
            board = chess.Board(str(position))
            for action in legal:
                move = chess.Move.from_uci(position.action_name(action))
                leaves, enters = (
                    board.is_attacked_by(not board.turn, square)
                    for square in (move.from_square, move.to_square)
                )
                unhurried = nodes.wins_exchange(entered(position.state)[0], action, WORTH, 0)
                assert nodes.danger(node, action) == 2 * leaves + enters
                assert nodes.wins_exchange(node, action, WORTH, 0) == unhurried
            action, after = int(rng.choice(legal)), np.zeros(1, nodes.NODE)[0]
            nodes.play(node, action, after)
            keys.append(node["key"])
            node, position = after, position.play(action)
        reason = position.outcome and position.outcome.reason
        assert bool(node["state"][ENDING]) == (reason in ("fifty_moves", "insufficient_material"))
        endings.add(reason)
    assert "fifty_moves" in endings or start != STARTS[-1]


@pytest.mark.parametrize(
    ("text", "move", "gain"),
    [
        ("4k3/8/8/3p4/8/8/8/3RK3 w - -", "d1d5", 100),
        ("4k3/8/4p3/3p4/8/8/8/3RK3 w - -", "d1d5", -400),
        ("3rk3/8/8/3p4/8/8/3R4/3RK3 w - -", "d2d5", 100),  # the second rook shows once the first has gone
        ("8/8/4k3/3p4/8/8/3R4/3RK3 w - -", "d2d5", 100),  # a king cannot take a guarded piece
        ("4k3/8/4p3/8/8/2N5/8/4K3 w - -", "c3d5", -300),
        ("4k3/8/8/2pP4/8/8/8/4K3 w - c6", "d5c6", 100),
    ],
)
def test_an_exchange_is_worth_what_a_player_would_count(text, move, gain):
    position = CHESS.parse(text)
    node, action = entered(position.state)[0], position.action_index(move)
    assert nodes.wins_exchange(node, action, WORTH, gain)
    assert not nodes.wins_exchange(node, action, WORTH, gain + 1)
