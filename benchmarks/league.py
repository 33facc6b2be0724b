"""What a league costs: `python benchmarks/league.py [--threads 2] [--rounds 8]`

The learners take turns, so that a slow spell of the machine hits all of them. Both sides' steps count.
"""

import argparse
import time

from trono.training import SelfPlayPPO

WARM_UP = 200_000  # steps, which fill the pool and get the games past their first moves
STEPS = 60_000


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=8)
    args = parser.parse_args()
    # With no learning, all three play the same kind of game.
    shared = {"seed": 0, "threads": args.threads, "learning_rate": 0, "league_interval": 20_000}
    models = {share: SelfPlayPPO(league_share=share, **shared).learn(WARM_UP) for share in (0, 0.25, 1)}
    steps, seconds = dict.fromkeys(models, 0), dict.fromkeys(models, 0.0)
    for _ in range(args.rounds):
        for share, model in models.items():
            start, rollouts = time.perf_counter(), model.rollouts
            model.learn(STEPS, reset_num_timesteps=False)
            seconds[share] += time.perf_counter() - start
            steps[share] += (model.rollouts - rollouts) * model.n_envs * model.n_steps
    print("| `league_share` | steps a second | of plain self-play |\n| ---: | ---: | ---: |")
    for share in models:
        speed = steps[share] / seconds[share]
        print(f"| {share} | {speed:,.0f} | {speed * seconds[0] / steps[0]:.0%} |")


if __name__ == "__main__":
    main()
