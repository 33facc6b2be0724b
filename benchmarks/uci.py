"""A chess bot as `trono engine`, under python-chess and beside Debian's engines.

python benchmarks/uci.py gauntlet [--against ethereal ...]   scores at equal time
python benchmarks/uci.py gauntlet --against CHECKOUT         the same against that checkout's champion
python benchmarks/uci.py threads     two threads against one
python benchmarks/uci.py clock       losses on time or by an illegal move, at 2+0.02 s
python benchmarks/uci.py ending      bishop and knight against Stockfish's bare king
python benchmarks/uci.py mates       `go mate` and analysis, on mates that python-chess has proved
python benchmarks/uci.py wdl         the model behind UCI_ShowWDL, fitted to games against itself
python benchmarks/uci.py speed       nodes a second, beside Stockfish's
python benchmarks/uci.py start       the seconds until the file from --out is ready

Each engine has one thread, 16 MB and no book, and each game has a core to itself. Games are kept in --out, so
a second call goes on where one stopped.
"""

import argparse
import collections
import hashlib
import itertools
import json
import random
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import chess
import numpy as np
from checkouts import environment_for
from chess.engine import INFO_SCORE, Limit, SimpleEngine
from machine import processor
from nnue import openings
from node_games import Adjudication, elo_words
from scipy.optimize import minimize
from scipy.special import expit

from trono.agents import load_agent
from trono.arena.stats.pairs import interval
from trono.frontends.engine import scores as wdl_model
from trono.runtime.limits import usable_cores

PROGRAMS = {"glaurung": "glaurung", "toga": "toga2", "ethereal": "ethereal-chess", "stockfish": "stockfish"}
EQUAL_TERMS = {"Threads": 1, "Number of Threads": 1, "Hash": 16, "OwnBook": False}
BASE, INCREMENT = 2.0, 0.02
REFEREE = Adjudication(won_score=800, won_plies=6, drawn_score=8, drawn_plies=16, drawn_after=80)
MATE_SCORE = 10_000


def start_trono(agent, checkout=None, threads=1):
    command = [sys.executable, "-P", "-m", "trono", "engine", agent, "--game", "chess"]
    engine = SimpleEngine.popen_uci(command, timeout=300, env=checkout and environment_for(checkout))
    if threads > 1:
        engine.configure({"Threads": threads})
    engine.ping()
    return engine


def start_opponent(name):
    if name not in PROGRAMS:
        return start_trono("champion", Path(name))
    engine = SimpleEngine.popen_uci(shutil.which(PROGRAMS[name]) or f"/usr/games/{PROGRAMS[name]}")
    engine.configure({option: value for option, value in EQUAL_TERMS.items() if option in engine.options})
    return engine


def in_parallel(play, fens, workers):
    with ThreadPoolExecutor(workers) as pool:
        return list(itertools.chain(*pool.map(play, (fens[first::workers] for first in range(workers)))))


def is_over(board):
    """With Trono's automatic draws."""
    return board.is_game_over() or board.is_fifty_moves() or board.is_repetition()


def play_game(white, black, fen, seconds, adjudicates=True):
    """White's points, White's score before each move, and each side's mean seconds."""
    board = chess.Board(fen)
    game = object()
    scores = []
    spent = {chess.WHITE: [], chess.BLACK: []}
    points = None
    while points is None and not is_over(board):
        began = time.monotonic()
        played = (white if board.turn else black).play(board, Limit(time=seconds), game=game, info=INFO_SCORE)
        spent[board.turn].append(time.monotonic() - began)
        score = played.info.get("score")
        scores.append(score.white().score(mate_score=MATE_SCORE) if score else np.nan)
        board.push(played.move)
        points = REFEREE.points(scores) if adjudicates else None
    if points is None:
        points = float(not board.turn) if board.is_checkmate() else 0.5
    return {
        "points": points,
        "scores": scores,
        "seconds": [float(np.mean(times)) for times in spent.values()],
    }


def play_pairs(asked, title, start_ours, start_theirs, workers):
    """For each opening, our game as White and our game as Black."""
    identity = [title, load_agent(asked.agent, "chess").fingerprint, asked.seconds, processor()]
    file = asked.out / f"{hashlib.sha256(repr(identity).encode()).hexdigest()[:12]}.jsonl"
    asked.out.mkdir(parents=True, exist_ok=True)
    file.touch()
    known = dict(map(json.loads, file.read_text().splitlines()))

    def play_all(fens):
        with start_ours() as ours, start_theirs() as theirs:
            for fen in fens:
                known[fen] = [
                    play_game(*sides, fen, asked.seconds) for sides in ((ours, theirs), (theirs, ours))
                ]
                with file.open("a") as out:
                    out.write(json.dumps([fen, known[fen]]) + "\n")
        return []

    fens = openings(asked.games // 2, asked.seed)
    if missing := [fen for fen in fens if fen not in known]:
        in_parallel(play_all, missing, workers)
    return [known[fen] for fen in fens]


def print_result(title, pairs):
    points = np.array([[white["points"], 1 - black["points"]] for white, black in pairs])
    ours, theirs = np.mean([[white["seconds"], black["seconds"][::-1]] for white, black in pairs], (0, 1))
    low, high = interval(points.mean(1))
    won, drawn, lost = ((points == one).sum() for one in (1, 0.5, 0))
    print(f"{title}: {points.mean():.1%} ({low:.1%} to {high:.1%}), +{won} ={drawn} -{lost}")
    print(
        f"  {elo_words(points.mean(1))}; a move took {ours:.3f} s, and one of theirs {theirs:.3f} s",
        flush=True,
    )


def gauntlet(asked):
    for name in asked.against:
        starts = (lambda: start_trono(asked.agent)), (lambda name=name: start_opponent(name))
        print_result(name, play_pairs(asked, name, *starts, asked.workers))


def threads(asked):
    starts = (lambda: start_trono(asked.agent, threads=2)), (lambda: start_trono(asked.agent))
    print_result("two threads", play_pairs(asked, "threads", *starts, max(asked.workers // 2, 1)))


def wdl(asked):
    """Half of the games fit it, and the others check the constants that the engine has."""
    pairs = play_pairs(asked, "itself", *[lambda: start_trono(asked.agent)] * 2, asked.workers)

    def outcomes(some):
        rows = [(score, game["points"]) for pair in some for game in pair for score in game["scores"]]
        return np.array(rows).T

    def chances(scores, even, spread):
        wins, losses = expit((scores - even) / spread), expit((-scores - even) / spread)
        return np.stack([losses, 1 - wins - losses, wins]).clip(min=1e-9)

    scores, points = outcomes(pairs[::2])
    results = np.rint(2 * points).astype(int), np.arange(len(points))
    fit = minimize(
        lambda both: -np.log(chances(scores, *both)[results]).mean(), (100, 50), method="Nelder-Mead"
    )
    print("EVEN_CHANCE_SCORE = {:.0f}, WIN_SPREAD = {:.0f}".format(*fit.x))
    scores, points = outcomes(pairs[1::2])
    points = np.where(scores < 0, 1 - points, points)
    scores = np.abs(scores)
    said = chances(scores, wdl_model.EVEN_CHANCE_SCORE, wdl_model.WIN_SPREAD)
    for low, high in itertools.pairwise((0, 25, 50, 100, 150, 250, MATE_SCORE)):
        rows = (low <= scores) & (scores < high)
        told = " ".join(f"{chance:.0%}" for chance in said[::-1, rows].mean(1))
        seen = " ".join(f"{(points[rows] == one).mean():.0%}" for one in (1, 0.5, 0))
        print(f"scores from {low}: the engine says {told}, and the games ended {seen}")


def clock(asked):
    """The engine plays itself, so each game tries two clocks. python-chess raises on an illegal move."""

    def play_all(fens):
        with start_trono(asked.agent) as engine:
            return [least_time_left(engine, fen) for fen in fens]

    def least_time_left(engine, fen):
        board = chess.Board(fen)
        left = dict.fromkeys(chess.COLORS, BASE)
        least = BASE
        while not is_over(board) and least > 0:
            limit = Limit(white_inc=INCREMENT, black_inc=INCREMENT)
            limit.white_clock, limit.black_clock = left[chess.WHITE], left[chess.BLACK]
            began = time.monotonic()
            move = engine.play(board, limit, game=fen).move
            spare = left[board.turn] - (time.monotonic() - began)
            least = min(least, spare)
            left[board.turn] = spare + INCREMENT
            board.push(move)
        return least

    least = np.array(in_parallel(play_all, openings(asked.games, asked.seed), asked.workers))
    print(f"Of {len(least)} games, {(least <= 0).sum()} were lost on time, and none by an illegal move.")
    print(f"The least time left on a clock was {least.min():.2f} s.")


def random_board(letters, rng):
    """With White to move."""
    while True:
        board = chess.Board(None)
        board.set_piece_map(
            dict(zip(rng.sample(range(64), len(letters)), map(chess.Piece.from_symbol, letters), strict=True))
        )
        if board.is_valid() and not board.is_game_over():
            return board


def ending(asked):
    """From random squares on which the bare king attacks neither piece. The fifty-move rule holds."""
    rng = random.Random(asked.seed)
    fens = []
    while len(fens) < 20:
        board = random_board("KBNk", rng)
        if not board.attacks(board.king(chess.BLACK)) & board.occupied:
            fens.append(board.fen())

    def play_all(some):
        with start_trono(asked.agent) as ours, start_opponent("stockfish") as theirs:
            return [play_game(ours, theirs, fen, asked.seconds, adjudicates=False)["points"] for fen in some]

    print(f"It mated from {in_parallel(play_all, fens, asked.workers).count(1)} of {len(fens)} starts.")


def mates_in(board, moves):
    def holds(move):
        board.push(move)
        try:
            replies = list(board.legal_moves) if moves > 1 else []
            return board.is_checkmate() or (bool(replies) and all(map(loses, replies)))
        finally:
            board.pop()

    def loses(reply):
        board.push(reply)
        try:
            return mates_in(board, moves - 1)
        finally:
            board.pop()

    return any(map(holds, list(board.legal_moves)))


def mates(asked):
    rng = random.Random(asked.seed)
    found = collections.Counter()
    with start_trono(asked.agent) as engine:
        while found["mates"] < asked.games:
            board = random_board("Kk" + "".join(rng.choices("QRRBNP", k=3) + rng.choices("rbnpp", k=2)), rng)
            is_mate = mates_in(board, 2)
            found["mates" if is_mate else "others"] += 1
            for name, limit in ("go mate 2", Limit(mate=2)), ("go depth 3", Limit(depth=3)):
                said = engine.analyse(board, limit)["score"].relative.mate() in (1, 2)
                found[f"wrong by {name}"] += said != is_mate
    print(dict(found))


def speed(asked):
    """On every tenth position of one game. Both count the moves that they make."""
    totals = collections.defaultdict(list)
    board = chess.Board()
    with start_trono(asked.agent) as ours, start_opponent("stockfish") as theirs:
        while not is_over(board) and board.ply() < 120:
            for engine in (ours, theirs) if board.ply() % 10 == 0 else ():
                info = engine.analyse(board, Limit(time=0.5), game=board.ply())
                totals[engine.id["name"]].append([info[key] for key in ("nodes", "time", "depth")])
            board.push(ours.play(board, Limit(nodes=20_000)).move)
    for name, rows in totals.items():
        nodes, seconds, depth = np.mean(rows, 0)
        print(f"{name}: {nodes / seconds:,.0f} nodes a second, to a mean depth of {depth:.1f}")


def start(asked):
    file = asked.out / "engine"
    command = [sys.executable, "-P", "-m", "trono", "engine", asked.agent, "--game", "chess", "--out", file]
    subprocess.run(command, check=True)
    seconds = []
    for _ in range(5):
        began = time.monotonic()
        with SimpleEngine.popen_uci(str(file.resolve())) as engine:
            engine.play(chess.Board(), Limit(nodes=1000))
            seconds.append(time.monotonic() - began)
    print(f"From its start to a first move: {min(seconds):.2f} to {max(seconds):.2f} s.")


def main():
    parts = {part.__name__: part for part in (gauntlet, threads, clock, ending, mates, wdl, speed, start)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--agent", default="champion")
    parser.add_argument(
        "--against", nargs="+", default=list(PROGRAMS), help="by default " + " ".join(PROGRAMS)
    )
    parser.add_argument("--games", type=int, default=300)
    parser.add_argument("--seconds", type=float, default=0.1, help="for each move")
    parser.add_argument("--workers", type=int, default=usable_cores(), help="games at once")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("checkpoints/uci"))
    asked = parser.parse_args()
    print(processor())
    parts[asked.part](asked)


if __name__ == "__main__":
    main()
