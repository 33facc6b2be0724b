"""Where training's time goes, by threads and batch size: `python benchmarks/stages.py [--init champion]`

The learners take turns, so that a slow spell of the machine hits all of them.
"""

import argparse
import itertools

from timed_ppo import Timed

STAGES = ("collect", "gradients", "optimiser")
SHAPES = [(1024, 2048), (2048, 4096), (4096, 8192)]  # num_envs and batch_size, from the defaults up
STEPS = 131_072


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--init", default="champion", help="a trained network, whose games are realistic")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    shared = {"seed": 0, "init": args.init, "curriculum_timesteps": 0}
    models = [
        Timed("throne", num_envs=games, batch_size=batch, threads=threads, **shared)
        for (games, batch), threads in itertools.product(SHAPES, (1, 2))
    ]
    for _, model in itertools.product(range(args.rounds), models):
        model.learn(STEPS, reset_num_timesteps=False)
    print(f"| `num_envs` | `batch_size` | threads | {' | '.join(STAGES)} | steps a second |")
    print("| ---: " * 7 + "|")
    for model in models:
        times = [model.microseconds(stage) for stage in STAGES]
        cells = [model.n_envs, model.batch_size, model.threads, *(f"{part:.1f}" for part in times)]
        print(f"| {' | '.join(map(str, cells))} | {1e6 / sum(times):,.0f} |")


if __name__ == "__main__":
    main()
