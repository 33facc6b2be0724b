"""How strong the default run gets in a given time, and how soon it equals another checkout's.

python benchmarks/time_to_strength.py [CHECKOUT] [--cores 2 1] [--seeds 1 2 3] [--out FOLDER]

A run is the whole of `trono train`, from its start to its exit, without the closing games. Its strength is
its judged score against `champion-v1`. Schedules follow the budget, so each budget has runs of its own, and
the time is interpolated between them. Results stay in the folder, so a second call goes on where one stopped.
"""

import argparse
import contextlib
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import machine
import numpy as np
import psutil
from checkouts import environment_for

from trono.arena import match

OTHER_STEPS = 20_000_000
GAMES = 6000
TARGETS = {1: 0.7, 2: 0.6}  # by cores
WATCH_SECONDS = 0.5


def trained(checkout, cores, keys, out):
    """Seconds, and the peak of the memory of all its processes, in which a shared page counts once."""
    shutil.rmtree(out, ignore_errors=True)
    usable = sorted(os.sched_getaffinity(0))[:cores]
    command = ["taskset", "-c", ",".join(map(str, usable)), sys.executable, "-P", "-m", "trono", "train"]
    began = time.perf_counter()
    process = psutil.Popen(
        [*command, "quick", "max_minutes=null", "eval_games=0", *keys, "--out", out],
        stdout=subprocess.DEVNULL,
        env=environment_for(checkout),
    )
    peak = 0
    while process.poll() is None:
        with contextlib.suppress(psutil.Error, subprocess.TimeoutExpired):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_full_info().pss for member in family))
            process.communicate(timeout=WATCH_SECONDS)
    seconds = time.perf_counter() - began
    if process.returncode:
        sys.exit(process.returncode)
    return {"seconds": seconds, "gigabytes": peak / 1e9}


def result_of(name, checkout, cores, steps, seed, folder):
    run = folder / f"{name}-{cores}-{steps}-{seed}"
    file = run.with_suffix(".json")
    if not file.exists():
        found = trained(checkout, cores, [f"total_timesteps={steps}", f"seed={seed}"], run)
        found["score"] = match(str(run), "champion-v1", games=GAMES, judge="champion").score
        file.write_text(json.dumps(found))
    return json.loads(file.read_text())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("checkout", type=Path, nargs="?")
    parser.add_argument("--cores", type=int, nargs="+", default=[2, 1])
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3], help="quick was tuned on 0")
    parser.add_argument(
        "--steps", type=float, nargs="+", default=[11.5e6, 16e6], help="this checkout's budgets"
    )
    parser.add_argument("--other-steps", type=float, default=OTHER_STEPS)
    parser.add_argument("--out", type=Path, default=Path("checkpoints/time-to-strength"))
    asked = parser.parse_args()
    ours = Path(__file__).parents[1]
    runs = [("other", asked.checkout, int(asked.other_steps))] if asked.checkout else []
    runs += [("this", ours, int(steps)) for steps in sorted(asked.steps)]
    for checkout in filter(None, (asked.checkout, ours)):  # so that no run's time compiles
        trained(checkout, 2, ["total_timesteps=1", "learners=2"], asked.out / "warm-up")

    print(f"On {machine.processor()}.")
    by_cores = {cores: [] for cores in asked.cores}
    # Seed by seed, so that a slow spell of the machine hits both checkouts and every number of cores.
    for seed in asked.seeds:
        for cores, results in by_cores.items():
            results.append(
                [result_of(name, checkout, cores, steps, seed, asked.out) for name, checkout, steps in runs]
            )
    for cores, results in by_cores.items():
        seconds, scores, gigabytes = (
            np.array([[run[key] for run in seeded] for seeded in results]).T
            for key in ("seconds", "score", "gigabytes")
        )
        print(f"\n| {cores} cores | steps | seconds | score | by seed | peak GB |")
        print("| --- | ---: | ---: | ---: | --- | ---: |")
        for (name, _, steps), times, scored, peaks in zip(runs, seconds, scores, gigabytes, strict=True):
            each = ", ".join(f"{score:.1%}" for score in scored)
            cells = (
                name,
                f"{steps:,}",
                f"{times.mean():.0f}",
                f"{scored.mean():.1%}",
                each,
                f"{peaks.max():.2f}",
            )
            print(f"| {' | '.join(cells)} |")
        if not asked.checkout:
            continue
        their_seconds, *our_seconds = seconds.mean(1)
        their_score, *our_scores = scores.mean(1)
        needed = np.interp(their_score, np.maximum.accumulate(our_scores), our_seconds, right=np.nan)
        share = needed / their_seconds
        print(f"\nAs strong in {share:.2f} of the time, or less (target: {TARGETS.get(cores)}).")


if __name__ == "__main__":
    main()
