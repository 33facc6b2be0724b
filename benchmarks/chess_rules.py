"""Checks chess's rules: perft on the six standard positions, and random games beside python-chess.

The full check takes about a quarter of an hour: python benchmarks/chess_rules.py --depth 5 --games 10000
"""

import argparse
import collections
import sys

import chess
import numpy as np

from trono.envs import load_game

# The published counts of move sequences, at depths 1 to 5.
PERFT = {
    "start": (chess.STARTING_FEN, (20, 400, 8_902, 197_281, 4_865_609)),
    "kiwipete": (
        "r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQkq - 0 1",
        (48, 2_039, 97_862, 4_085_603, 193_690_690),
    ),
    "position 3": ("8/2p5/3p4/KP5r/1R3p1k/8/4P1P1/8 w - - 0 1", (14, 191, 2_812, 43_238, 674_624)),
    "position 4": (
        "r3k2r/Pppp1ppp/1b3nbN/nP6/BBP1P3/q4N2/Pp1P2PP/R2Q1RK1 w kq - 0 1",
        (6, 264, 9_467, 422_333, 15_833_292),
    ),
    "position 5": (
        "rnbq1k1r/pp1Pbppp/2p5/8/2B5/8/PPP1NnPP/RNBQK2R w KQ - 1 8",
        (44, 1_486, 62_379, 2_103_487, 89_941_194),
    ),
    "position 6": (
        "r4rk1/1pp1qppp/p1np1n2/2b1p1B1/2B1P1b1/P1NP1N2/1PP1QPPP/R4RK1 w - - 0 10",
        (46, 2_079, 89_890, 3_894_594, 164_075_551),
    ),
}
CHUNK = 512  # states to expand at a time, which bounds the memory


def perft(game, states, depth):
    """How many sequences of `depth` moves there are. They go on through automatic draws."""
    states = game.reopen(states)
    legal = game.legal(states)
    if depth == 1:
        return int(legal.counts.sum())
    rows, slots = np.nonzero(legal.actions >= 0)
    after = game.apply(states[rows], legal.actions[rows, slots], check=False)
    return sum(perft(game, after[first : first + CHUNK], depth - 1) for first in range(0, len(after), CHUNK))


def reference_outcome(board):
    """python-chess's verdict, with draws that a player could claim in the position itself made automatic."""
    if outcome := board.outcome():
        winner = None if outcome.winner is None else chess.COLOR_NAMES[outcome.winner]
        return winner, outcome.termination.name.lower()
    if board.is_fifty_moves():
        return None, "fifty_moves"
    return (None, "threefold_repetition") if board.is_repetition(3) else None


def play_beside(position, rng):
    """Plays a random game in both programs. Returns its ending and length, or raises where they differ."""
    board = chess.Board(str(position))
    while True:
        outcome = reference_outcome(board)
        moves = [] if outcome else sorted(move.uci() for move in board.legal_moves)
        ours = str(position), position.outcome, sorted(position.legal_actions())
        if ours != (board.fen(), outcome, moves):
            raise AssertionError(f"Trono has {ours}, and python-chess {board.fen(), outcome, moves}")
        if outcome:
            return outcome[1], len(board.move_stack)
        move = moves[rng.integers(len(moves))]
        position = position.play(move)
        board.push_uci(move)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--depth", type=int, default=5, choices=range(1, 6))
    parser.add_argument("--games", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    game, rng, exact = load_game("chess"), np.random.default_rng(options.seed), True

    print(f"| position | perft {options.depth} | published |\n| --- | ---: | ---: |")
    for name, (fen, counts) in PERFT.items():
        found, published = perft(game, game.parse(fen).state[None], options.depth), counts[options.depth - 1]
        exact &= found == published
        print(f"| {name} | {found:,} | {published:,} |", flush=True)

    games = [play_beside(game.start(), rng) for _ in range(options.games)]
    plies = sum(length for _, length in games)
    print(f"\n{len(games):,} random games agree with python-chess at each of {plies:,} plies.\n")
    print("| ending | games |\n| --- | ---: |")
    for ending, count in collections.Counter(ending for ending, _ in games).most_common():
        print(f"| {ending} | {count:,} |")
    sys.exit(0 if exact else "perft differs from the published counts")


if __name__ == "__main__":
    main()
