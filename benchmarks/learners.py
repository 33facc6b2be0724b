"""What threads, learners and Ray add to PPO's defaults: `python benchmarks/learners.py [--init RUN]`

Each way runs in a process of its own, and they take turns, so that a slow spell of the machine hits all of
them. Starting is left out of the times. Two separate runs at once show the most that a second core can add.
With `--beside CHECKOUT`, that copy of Trono takes its turns too, on two threads.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

WAYS = {
    "one thread": [{"threads": 1}],
    "two threads": [{"threads": 2}],
    "two learners": [{"learners": 2}],
    "two learners on Ray": [{"learners": 2, "ray": "local"}],
    "two separate runs": [{"threads": 1}] * 2,
}
WARM_UP = 3  # rollouts


def measure(settings, seconds):
    from stable_baselines3.common.callbacks import ConvertCallback

    from trono.training import SelfPlayPPO

    marks, ray = [], settings.pop("ray", None)

    def note(local, _):
        model = local["self"]
        if local["n_steps"] == 0 and model.rollouts > WARM_UP:
            marks.append((time.perf_counter(), model.num_timesteps))
        return not marks or marks[-1][0] - marks[0][0] < seconds

    # The learning rate is that of late training, so the games stay as they are.
    model = SelfPlayPPO(seed=0, curriculum_timesteps=0, learning_rate=1e-4, **settings)
    model.learn(float("inf"), ConvertCallback(note), ray=ray)
    print((marks[-1][1] - marks[0][1]) / (marks[-1][0] - marks[0][0]))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--init", help="a trained run of the default network, whose games are realistic")
    parser.add_argument("--network", help="in place of the default one")
    parser.add_argument("--beside", type=Path, help="another checkout of Trono")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=6)
    parser.add_argument("--measure", type=json.loads, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.measure:
        return measure(args.measure, args.seconds)

    from machine import processor

    ways = WAYS | ({"the other checkout": [{"threads": 2}]} if args.beside else {})
    rates = {name: [] for name in ways}
    with tempfile.TemporaryDirectory() as folder:
        if args.beside:
            Path(folder, "trono").symlink_to(args.beside.resolve())
        for _ in range(args.rounds):
            for name, runs in ways.items():
                environment = os.environ | ({} if name in WAYS else {"PYTHONPATH": folder})
                command = [sys.executable, __file__, f"--seconds={args.seconds}", "--measure"]
                started = [
                    subprocess.Popen(
                        [*command, json.dumps(run | {"init": args.init, "network": args.network})],
                        stdout=subprocess.PIPE,
                        env=environment,
                    )
                    for run in runs
                ]
                rates[name].append(sum(float(process.communicate()[0]) for process in started))
    print(
        processor(), "\n\n| way | steps a second | times one thread | by round |\n| --- | ---: | ---: | --- |"
    )
    for name, found in rates.items():
        gains = [rate / one for rate, one in zip(found, rates["one thread"], strict=True)]
        cells = (
            f"{statistics.median(found):,.0f}",
            f"{statistics.median(gains):.2f}",
            ", ".join(f"{g:.2f}" for g in gains),
        )
        print(f"| {name} | {' | '.join(cells)} |")
    return None


if __name__ == "__main__":
    main()
