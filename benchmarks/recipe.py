"""What each of PPO's defaults is worth: `python benchmarks/recipe.py [--minutes 3] [--seeds 3]`

Each variant changes one thing, and trains for the same time on one thread. All the runs then meet in one
tournament. Run it again with the same --out to go on after an interruption, or to add seeds.
"""

import argparse
import statistics
from pathlib import Path

from trono.arena import rate
from trono.training import train

PLAIN_PPO = Path(__file__).with_name("plain.yaml")
VARIANTS = {
    "defaults": [],
    "mlp": ["network=mlp"],
    "no-training-starts": ["start_share=0"],
    "no-dice-averaging": ["average_dice=false"],
    "no-annealing": ["learning_rate_final_scale=1", "ent_coef_final_scale=1"],
    "low-entropy": ["ent_coef=0.01"],
    "light-value-loss": ["vf_coef=1"],
    "league": ["league_share=0.25", "league_interval=300_000"],
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--minutes", type=float, default=3)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--games", type=int, default=600, help="a pairing")
    parser.add_argument("--out", type=Path, default="checkpoints/recipe")
    args = parser.parse_args()

    train("smoke", ["eval_games=0"], out=args.out / "warm-up", resume=True)  # so that no run's time compiles
    runs = {name: [] for name in VARIANTS}
    for seed in range(args.seeds):  # seed by seed, so that a slow spell of the machine hits all variants
        for name, changes in VARIANTS.items():
            shared = [
                f"seed={seed}",
                f"max_minutes={args.minutes}",
                "checkpoint_interval=1e12",
                "eval_games=0",
            ]
            folder = args.out / name / f"seed-{seed}"
            runs[name].append(train(PLAIN_PPO, [*shared, "threads=1", *changes], out=folder, resume=True))

    groups = {name: [str(run.path) for run in seeded] for name, seeded in runs.items()}
    standings = rate(["greedy"], groups=groups, games=args.games, opponents=100, anchor="greedy")
    gains = {}
    for row in standings.group_differences:
        gains[row.a, row.b] = row.elo, row.low, row.high
        gains[row.b, row.a] = -row.elo, -row.high, -row.low
    print("| change | steps | Elo against the defaults | 95% interval |\n| --- | ---: | ---: | ---: |")
    for name, changes in VARIANTS.items():
        steps = statistics.mean(run.steps for run in runs[name])
        gain = "{:+.0f} | {:+.0f} to {:+.0f}".format(*gains[name, "defaults"]) if changes else "0 |"
        print(f"| {' '.join(changes) or 'none'} | {steps / 1e6:.1f} million | {gain} |")


if __name__ == "__main__":
    main()
