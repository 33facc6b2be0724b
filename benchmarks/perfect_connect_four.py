"""Solved positions of Connect Four, by BitBully, to hold a policy's top move against.

Each comes from a game of its own, in which a move is random with that game's own chance, and else keeps the
result. Only positions with a move that throws the result away count.
"""

import json
import random

import numpy as np

from trono.runtime.files import cache_root, write_atomically

COLUMNS, CELLS = 7, 42
POSITIONS = 1500
REPORTED, TUNING = 0, 1  # the seeds of the two sets. Nothing is chosen on the first


def solved_positions(seed=REPORTED):
    """The columns that were played, and for each column whether it keeps the result."""
    file = cache_root() / f"connect-four-{seed}-{POSITIONS}.json"
    if not file.exists():
        write_atomically(file, json.dumps(list(_solve(seed))))
    histories, keeps = zip(*json.loads(file.read_text()), strict=True)
    return list(histories), np.array(keeps)


def accuracy(columns, keeps):
    return float(keeps[np.arange(len(keeps)), columns].mean())


def _solve(seed):
    import bitbully

    solver, rng, seen = bitbully.BitBully(), random.Random(seed), set()

    def result(board, column):
        """A narrow window gives the sign alone, many times faster than the score."""
        after = board.play_on_copy(column)
        if after.is_game_over():
            return int(after.has_win())
        return -1 if after.can_win_next() else -np.sign(solver.negamax(after, -1, 1))

    def keeping(board):
        results = {column: result(board, column) for column in board.legal_moves()}
        return [column for column in sorted(results) if results[column] == max(results.values())]

    while len(seen) < POSITIONS:
        board, history = bitbully.Board(), []
        length, carelessness = rng.randrange(CELLS - 1), rng.random()
        while len(history) < length and not board.is_game_over():
            history.append(rng.choice(board.legal_moves() if rng.random() < carelessness else keeping(board)))
            board.play(history[-1])
        if board.is_game_over() or board.uid() in seen:
            continue
        good = keeping(board)
        if len(good) < len(board.legal_moves()):
            seen.add(board.uid())
            yield history, [column in good for column in range(COLUMNS)]
