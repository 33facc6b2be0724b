"""The blunders that `trono analyse` marks in chess, held against Stockfish's.

python benchmarks/analysis.py --games 50

Bots of mixed strength play the games. Stockfish searches each position, and its centipawns become a chance
of winning by Lichess's curve. A move that loses a tenth of that chance is a blunder of its own.
"""

import argparse
import itertools
import json
import tempfile
import time
from pathlib import Path

import chess
import numpy as np
from chess.engine import Limit, SimpleEngine
from machine import processor
from uci import STOCKFISH

from trono.agents import load_agent
from trono.arena import analyse, match, read_records
from trono.arena.analysis.judging import BLUNDER

PLAYERS = [f"search(nodes={nodes},noise={noise}):champion" for nodes, noise in
           [(30, 300), (200, 150), (1000, 60), (4000, 30), (20_000, 10)]]  # fmt: skip
LICHESS_SLOPE = 0.00368208  # of its logistic curve, for each centipawn
UNDECIDED = 0.1, 0.9  # chances before the move


def play(games, seed, folder):
    """Each player meets the next, and the next but one."""
    pairings = [(a, b) for gap in (1, 2) for a, b in zip(PLAYERS, PLAYERS[gap:], strict=False)]
    records = []
    for number, pairing in zip(range(games // 2), itertools.cycle(pairings)):
        path = folder / f"{seed}-{number}.jsonl"
        if not path.exists():
            match(*pairing, game="chess", games=2, seed=1000 * seed + number, record=path, workers=1)
        records += read_records(path)
    return records


def stockfish_verdicts(engine, record, nodes):
    """For each move, the mover's chance before it, and what it lost."""
    board = chess.Board(str(record.start))
    verdicts = []
    for move in map(chess.Move.from_uci, record.actions):
        best = engine.analyse(board, Limit(nodes=nodes), game=record)
        played = best
        if best["pv"][0] != move:
            played = engine.analyse(board, Limit(nodes=nodes), game=record, root_moves=[move])
        before, after = (chance_of(info["score"].relative) for info in (best, played))
        verdicts.append((before, max(before - after, 0)))
        board.push(move)
    return verdicts


def chance_of(score):
    return 1 / (1 + np.exp(-LICHESS_SLOPE * score.score(mate_score=10_000)))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--games", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--nodes", type=int, default=100_000, help="of each of Stockfish's searches")
    parser.add_argument("--judge", default="champion")
    parser.add_argument(
        "--keep", type=Path, help="a folder for the games and Stockfish's verdicts, to use again"
    )
    asked = parser.parse_args()
    folder = asked.keep or Path(tempfile.mkdtemp())
    folder.mkdir(exist_ok=True)
    records = play(asked.games, asked.seed, folder)

    kept = folder / f"stockfish-{asked.seed}-{asked.games}-{asked.nodes}.json"
    if not kept.exists():
        with SimpleEngine.popen_uci(STOCKFISH) as engine:
            verdicts = [row for record in records for row in stockfish_verdicts(engine, record, asked.nodes)]
            kept.write_text(json.dumps({"engine": engine.id["name"], "verdicts": verdicts}))
    reference = json.loads(kept.read_text())
    chances, their_losses = np.array(reference["verdicts"]).T

    judge = load_agent(asked.judge, "chess")
    analyse(records[:1], judge=judge)  # which compiles
    our_losses, paces = [], []
    for record in records:
        began = time.perf_counter()
        our_losses += [row["loss"] for row in analyse([record], judge=judge).decisions]
        paces.append(80 * (time.perf_counter() - began) / len(record.actions))
    our_losses = np.array(our_losses)

    marks = our_losses >= BLUNDER
    theirs = (their_losses >= BLUNDER) & (chances > UNDECIDED[0]) & (chances < UNDECIDED[1])
    print(f"{len(records)} games of {len(marks):,} moves in all, on {processor()}")
    print(f"Trono marks {marks.sum()}. {reference['engine']} finds {theirs.sum()} in undecided positions.")
    for bar in (BLUNDER, BLUNDER / 2):
        precision = np.mean(their_losses[marks] >= bar)
        recall = np.mean(our_losses[theirs] >= bar)
        print(f"If the other must see a loss of {bar:.0%}: precision {precision:.1%}, recall {recall:.1%}")
    print(f"seconds for 80 plies: median {np.median(paces):.1f}, most {max(paces):.1f}")


if __name__ == "__main__":
    main()
