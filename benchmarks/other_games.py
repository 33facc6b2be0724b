"""Games from other libraries, in `BatchEnv` and in their library's own loop: python benchmarks/other_games.py

It also gives the memory after some steps, and after ten times as many.
"""

import argparse
import importlib
import multiprocessing
import statistics
import warnings

import machine
import numpy as np
import peers
import psutil

from trono.envs import BatchEnv

GAMES = (
    "open_spiel:othello",
    "open_spiel:hex",
    "open_spiel:go(board_size=9)",
    "open_spiel:backgammon",
    "open_spiel:connect_four",
    "open_spiel:liars_dice",
    "pettingzoo:pettingzoo.classic.connect_four_v3",
    "pettingzoo:pettingzoo.classic.tictactoe_v3",
)
BATCH = 256
ROUNDS = 3  # in which the two take turns


def time_library(name, seconds):
    library, _, game = name.partition(":")
    if library == "open_spiel":
        return peers.time_open_spiel(game, seconds)
    with warnings.catch_warnings(action="ignore"):
        return peers.time_aec(importlib.import_module(game).env(), seconds)


def time_batch(name, seconds):
    """Counts decisions as the library's loop does, so a `deal` is none."""
    batch = BatchEnv(name, BATCH, seed=0)
    rng = np.random.default_rng(0)
    batch.reset()

    def work():
        deals = batch.game.dealing(batch.last.states).sum()
        step = batch.step(batch.last.legal.sample(rng))
        assert len(step.observation) == len(step.action_mask) == BATCH  # they are built when first read
        return BATCH - deals

    for _ in range(200):  # until the games are at all stages, as the library's are over a whole game
        work()
    return peers.rate(work, seconds)


def megabytes(name, steps):
    """This process's memory after `steps` of the batch, and after ten times as many."""
    batch = BatchEnv(name, BATCH, seed=0)
    rng = np.random.default_rng(0)
    batch.reset()
    sizes = []
    for more in (steps, 9 * steps):
        for _ in range(more):
            batch.step(batch.last.legal.sample(rng))
        sizes.append(psutil.Process().memory_info().rss / 1e6)
    return sizes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", nargs="*", default=GAMES)
    parser.add_argument("--seconds", type=float, default=1.0, help="for each measurement")
    parser.add_argument("--steps", type=int, default=200, help="of the batch, before memory is first read")
    asked = parser.parse_args()
    processor = machine.processor()
    print(f"Random legal play with observations and masks, {peers.pin_to_one_core()} of {processor}.\n")
    print(
        f"| game | its library | `BatchEnv`, {BATCH} games | ratio (target: 0.5) | MB | MB, 10 times later |"
    )
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    for name in asked.games:
        rounds = [(time_library(name, asked.seconds), time_batch(name, asked.seconds)) for _ in range(ROUNDS)]
        theirs, ours = map(statistics.median, zip(*rounds, strict=True))
        with multiprocessing.get_context("spawn").Pool(1) as fresh:
            early, late = fresh.apply(megabytes, (name, asked.steps)) if asked.steps else (0, 0)
        print(
            f"| `{name}` | {theirs:,.0f} | {ours:,.0f} | {ours / theirs:.2f} | {early:.0f} | {late:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
