"""Ways to learn Throne, at equal CPU time: `python benchmarks/methods.py [--minutes 2] [--seeds 3]`

Each run has one core. Its checkpoints meet champion-v1, and its last one meets all the other runs, with the
luck taken out. Run it again with the same --out to go on after an interruption, or to add seeds.
"""

import argparse
import statistics
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from trono.agents.storage.run_folder import RunFolder
from trono.arena import match, rate
from trono.runtime.limits import usable_cores
from trono.training import train

REFERENCE = "champion-v1"
PLAIN_PPO = Path(__file__).with_name("plain.yaml")
METHODS = {
    "scatter and filter": [PLAIN_PPO, "scatter_share=0.5", "vf_coef=50", "gradient_share=0.35"],
    "scatter": [PLAIN_PPO, "scatter_share=0.5", "vf_coef=50"],
    "PPO": [PLAIN_PPO],
    "AlphaZero": ["alphazero"],
}
SHARES = 0.2, 0.4, 0.7, 1.0  # of the time, at which a run's checkpoints are rated


def run(name, seed, minutes, out):
    """The run's folder, its steps, and the score of its checkpoints."""
    recipe, *changes = METHODS[name]
    changes += [f"seed={seed}", f"max_minutes={minutes}", "eval_games=0", "threads=1"]
    done = train(recipe, changes, out=out / name.replace(" ", "-") / f"seed-{seed}", resume=True)
    steps = RunFolder(done.path).steps()  # one for each tenth of the time
    rated = (f"{done.path}@{steps[round(share * len(steps)) - 1]}" for share in SHARES)
    return (
        str(done.path),
        done.steps,
        [match(one, REFERENCE, games=1000, judge=REFERENCE).score for one in rated],
    )


def plot(scores, minutes, path):
    figure = Figure(figsize=(7.5, 4), layout="constrained")
    axes = figure.subplots()
    for name, seeded in scores.items():
        seeded = seeded.clip(0.001, 0.999)
        elos, times = 400 * np.log10(seeded / (1 - seeded)), minutes * np.array(SHARES)
        (line,) = axes.plot(times, elos.mean(0), marker="o", label=name)
        axes.fill_between(times, elos.min(0), elos.max(0), color=line.get_color(), alpha=0.12, linewidth=0)
    axes.set(xlabel="minutes on one core", ylabel=f"Elo against {REFERENCE}")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper", frameon=False)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--minutes", type=float, default=2)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--games", type=int, default=300, help="a pairing")
    parser.add_argument("--out", type=Path, default="checkpoints/methods")
    args = parser.parse_args()

    for name, (recipe, *changes) in METHODS.items():  # so that no run's time compiles
        short = ["total_timesteps=1", "eval_games=0"]
        train(recipe, changes + short, out=args.out / "warm-up" / name, resume=True)
    with ProcessPoolExecutor(usable_cores(), get_context("spawn")) as pool:
        order = [(name, seed) for seed in range(args.seeds) for name in METHODS]  # a slow spell hits all
        jobs = {key: pool.submit(run, *key, args.minutes, args.out) for key in order}
    runs = {name: [jobs[name, seed].result() for seed in range(args.seeds)] for name in METHODS}
    paths, steps, scores = ({name: [one[n] for one in runs[name]] for name in runs} for n in range(3))
    plot({name: np.array(seeded) for name, seeded in scores.items()}, args.minutes, args.out / "methods.png")

    standings = rate(
        [REFERENCE], groups=paths, games=args.games, opponents=100, anchor=REFERENCE, judge=REFERENCE
    )
    gains = {}
    for row in standings.group_differences:
        gains[row.a, row.b] = row.elo, row.low, row.high
        gains[row.b, row.a] = -row.elo, -row.high, -row.low
    print(f"| method | steps | Elo against PPO | 95% interval | score against {REFERENCE} |")
    for name in METHODS:
        gain = "{:+.0f} | {:+.0f} to {:+.0f}".format(*gains[name, "PPO"]) if name != "PPO" else "0 |"
        score = statistics.mean(seed[-1] for seed in scores[name])
        print(f"| {name} | {statistics.mean(steps[name]) / 1e6:.1f} million | {gain} | {score:.1%} |")


if __name__ == "__main__":
    main()
