"""Tunes the margins of alpha-beta for a network by SPSA, in games of the search against itself.

python benchmarks/tune_search.py [--agent champion] [--nodes 8000] [--games 20000] [--out FILE]

Each pair of games is between two random, opposite changes of all margins. They then move the winner's way.
The state is kept in the file, so a second call goes on. It prints options for `search(...):`.
"""

import argparse
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import node_games
import numpy as np

from trono.agents import load_agent
from trono.agents.search.alphabeta.parameters import MAX_MARGIN, Margins
from trono.runtime.files import write_atomically
from trono.runtime.limits import usable_cores

FIXED = ("quiet_evasions",)  # too coarse for small steps
CHANGE = 0.3  # of a margin's logarithm, to either side
FIRST_RATE, LAST_RATE = 0.04, 0.008  # the share of that change that is kept for a pair that is won twice
PAIRS_A_SAVE = 200


def margins_of(logarithms):
    rounded = np.rint(np.exp(logarithms)).clip(0, MAX_MARGIN)
    return Margins(*map(int, rounded))


def tune(network, nodes, pairs, file):
    stored = json.loads(file.read_text()) if file.exists() else {"pairs": 0, "margins": Margins()._asdict()}
    logarithms = np.log([stored["margins"][name] for name in Margins._fields])
    is_free = np.array([name not in FIXED for name in Margins._fields])
    book = node_games.openings(network, seed=1000 + stored["pairs"])
    lock = threading.Lock()

    def step(pair):
        change = CHANGE * is_free * np.random.default_rng(pair).choice([-1, 1], len(logarithms))
        with lock:
            opening = next(book)
            more, less = (margins_of(logarithms + sign * change) for sign in (1, -1))
        players = (node_games.Player(network, nodes, margins=margins) for margins in (more, less))
        lead = 2 * node_games.play_pair(*players, opening) - 1
        with lock:
            logarithms[:] += np.interp(pair, [0, pairs], [FIRST_RATE, LAST_RATE]) * lead * change

    with ThreadPoolExecutor(usable_cores()) as pool:
        for first in range(stored["pairs"], pairs, PAIRS_A_SAVE):
            end = min(first + PAIRS_A_SAVE, pairs)
            list(pool.map(step, range(first, end)))
            exact = dict(zip(Margins._fields, np.exp(logarithms).tolist(), strict=True))
            write_atomically(file, json.dumps({"pairs": end, "margins": exact}))
            print(f"{2 * end:,} games", flush=True)
    return margins_of(logarithms)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--agent", default="champion", help="an NNUE")
    parser.add_argument("--nodes", type=int, default=8000, help="for each move")
    parser.add_argument("--games", type=int, default=20_000)
    parser.add_argument("--out", type=Path, default=Path("checkpoints/tuned-margins.json"))
    asked = parser.parse_args()
    network = load_agent(asked.agent, "chess").quantized()
    margins = tune(network, asked.nodes, asked.games // 2, asked.out)
    print(",".join(f"{name}={value}" for name, value in margins._asdict().items()))


if __name__ == "__main__":
    main()
