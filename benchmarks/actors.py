"""What a second core adds to AlphaZero and the NNUE, in speed and in strength at equal steps.

python benchmarks/actors.py [RECIPE]... [--seeds 0 1 2] [--seconds 60] [--out FOLDER]

Every run of a recipe has the steps that one core makes in about `--seconds`. Two separate runs at once show
the most that a second core can add. The times hold an actor's start, and not Ray's. It needs
the `ray` extra.
"""

import argparse
import json
import statistics
import subprocess
import sys
from pathlib import Path

import machine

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
TRIAL_SECONDS = 10


def trained(recipe, runs):
    """Each run is a folder and its arguments, and all go at once. A finished one only reports."""
    command = [sys.executable, "-m", "trono", "train", recipe, "eval_games=0"]
    started = [
        subprocess.Popen([*command, *arguments, "--out", out, "--resume", "--json"], stdout=subprocess.PIPE)
        for out, arguments in runs
    ]
    reports = [json.loads(process.communicate()[0]) for process in started]
    return sum(report["steps"] / report["seconds"] for report in reports)


def measure(recipe, asked):
    folder = asked.out / recipe
    trained(recipe, [(folder / "warm-up", [*ONE_CORE, "total_timesteps=1"])])
    pace = trained(recipe, [(folder / "trial", [*ONE_CORE, f"max_minutes={TRIAL_SECONDS / 60}"])])
    steps = int(pace * asked.seconds)
    rates = {name: [] for name in WAYS}
    scores = []
    for seed in asked.seeds:  # seed by seed, so that a slow spell of the machine hits all ways
        keys = [f"seed={seed}", f"total_timesteps={steps}"]
        for name, runs in WAYS.items():
            outs = (folder / f"{name}-{seed}-{number}" for number in range(len(runs)))
            rates[name].append(
                trained(recipe, [(out, keys + run) for out, run in zip(outs, runs, strict=True)])
            )
        prefix, options = MATCHES[recipe]
        players = (f"{prefix}{folder}/{name}-{seed}-0" for name in ("an actor", "one core"))
        scores.append(match(*players, **options).score)

    print(f"\n| `{recipe}`, {steps:,} steps | steps a second | times one core | by seed |")
    print("| --- | ---: | ---: | --- |")
    for name, found in rates.items():
        gains = [rate / one for rate, one in zip(found, rates["one core"], strict=True)]
        each = ", ".join(f"{gain:.2f}" for gain in gains)
        print(f"| {name} | {statistics.median(found):,.0f} | {statistics.median(gains):.2f} | {each} |")
    print("\nWith an actor against one core, by seed:", ", ".join(f"{score:.1%}" for score in scores))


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
