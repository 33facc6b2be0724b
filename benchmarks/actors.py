"""What a second core adds to AlphaZero and the NNUE, in speed and in strength.

python benchmarks/actors.py [RECIPE]... [--seeds 0 1 2] [--seconds 60] [--out FOLDER]

Every run of a recipe has the steps that one core makes in about `--seconds`. Two separate runs at once show
the most that a second core can add. A run of one rollout shows how long each way takes to start, and that is
taken off. Runs with an actor meet those on one core at equal steps, and at equal time, starting included.
It needs the `ray` extra.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import machine
import numpy as np

from trono.arena import match

ONE_CORE = ["learners=1", "actors=0", "threads=1"]
WAYS = {
    "one core": [ONE_CORE],
    "two separate runs": [ONE_CORE, ONE_CORE],
    "an actor": [["actors=1"]],
    "an actor on Ray": [["actors=1", "--ray", "local"]],
}
#: How a recipe's runs meet. An NNUE searches, so it gets a small budget and fewer games.
MATCHES = {
    "alphazero": ("", {"games": 4000, "judge": "champion"}),
    "nnue": ("search(nodes=300):", {"games": 600}),
}
ONE_ROLLOUT = ["total_timesteps=1"]
TRIAL_SECONDS = 10


def trained(recipe, folder, runs, keys):
    """The steps and seconds of each of `runs`, which all go at once. A finished one only reports."""
    command = [sys.executable, "-m", "trono", "train", recipe, "eval_games=0", *keys, "--resume", "--json"]
    started = [
        subprocess.Popen([*command, *run, "--out", f"{folder}-{number}"], stdout=subprocess.PIPE)
        for number, run in enumerate(runs)
    ]
    reports = [json.loads(process.communicate()[0]) for process in started]
    return np.array([[report["steps"], report["seconds"]] for report in reports])


def actor_score(recipe, folder, suffix):
    """What a run with an actor scores against its twin on one core."""
    prefix, options = MATCHES[recipe]
    players = (f"{prefix}{folder}/{name}-{suffix}-0" for name in ("an actor", "one core"))
    return match(*players, **options).score


def measure(recipe, asked):
    folder = asked.out / recipe
    trained(recipe, folder / "warm-up", [ONE_CORE], ONE_ROLLOUT)
    [[steps, seconds]] = trained(recipe, folder / "trial", [ONE_CORE], [f"max_minutes={TRIAL_SECONDS / 60}"])
    steps = int(steps / seconds * asked.seconds)
    starts = {
        name: trained(recipe, folder / f"{name}-start", runs, ONE_ROLLOUT) for name, runs in WAYS.items()
    }
    rates = {name: [] for name in WAYS}
    scores = {"steps": [], "time": []}
    for seed in asked.seeds:  # seed by seed, so that a slow spell of the machine hits all ways
        keys = [f"seed={seed}", f"total_timesteps={steps}"]
        for name, runs in WAYS.items():
            made, took = (trained(recipe, folder / f"{name}-{seed}", runs, keys) - starts[name]).T
            rates[name].append((made / took).sum())
        scores["steps"].append(actor_score(recipe, folder, seed))
        keys = [f"seed={seed}", f"max_minutes={asked.seconds / 60}"]
        for name in ("one core", "an actor"):
            trained(recipe, folder / f"{name}-timed-{seed}", WAYS[name], keys)
        scores["time"].append(actor_score(recipe, folder, f"timed-{seed}"))

    print(f"\n| `{recipe}`, {steps:,} steps | start | steps a second | times one core | by seed |")
    print("| --- | ---: | ---: | ---: | --- |")
    for name, found in rates.items():
        gains = [rate / one for rate, one in zip(found, rates["one core"], strict=True)]
        each = ", ".join(f"{gain:.2f}" for gain in gains)
        start = starts[name][:, 1].max()
        print(f"| {name} | {start:.1f} s | {np.median(found):,.0f} | {np.median(gains):.2f} | {each} |")
    for equal, found in scores.items():
        each = ", ".join(f"{score:.1%}" for score in found)
        print(f"\nWith an actor against one core at equal {equal}, by seed: {each}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("recipes", nargs="*", metavar="RECIPE", help=", ".join(MATCHES))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--out", type=Path, default=Path("checkpoints/actors"))
    asked = parser.parse_args()
    print(f"On {machine.processor()}.")
    for recipe in asked.recipes or MATCHES:
        measure(recipe, asked)


if __name__ == "__main__":
    main()
