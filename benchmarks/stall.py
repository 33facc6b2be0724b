"""Does self-play get out of the stall, on every seed? `python benchmarks/stall.py [--seeds 5] [--steps 4e6]`

In the stall White never brings out its king, and loses every game at the limit. Each run is measured
after its curriculum has ended, in games against itself from the real start.
"""

import argparse
import tempfile

from trono.arena import match
from trono.training import train


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("recipe", nargs="?", default="ppo")
    parser.add_argument("settings", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--steps", default="4e6")
    args = parser.parse_args()
    print("| seed | White's score | games that reach the limit |\n| ---: | ---: | ---: |")
    for seed in range(args.seeds):
        with tempfile.TemporaryDirectory() as folder:
            settings = [f"seed={seed}", f"total_timesteps={args.steps}", "eval_games=0", *args.settings]
            train(args.recipe, settings, out=folder)
            result = match(folder, folder, games=1000)
        print(
            f"| {seed} | {result.white_score:.1%} | {result.endings['limit'] / result.games:.1%} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
