"""Learners and exploiters against the truth, in the Throne of the recipe `small`.

python benchmarks/small_throne.py curves       the exact exploitability of PPO and AlphaZero, against CPU time
python benchmarks/small_throne.py exploiters   the share of it that trained exploiters find

Every run has one core, and needs 5 GB when it is measured. Results stay in --out, so a second call goes on
where one stopped.
"""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from machine import processor
from one_core import plot, results, timed_run

from trono.agents import load_agent
from trono.arena import exploitability, match
from trono.envs.layout import SIDES
from trono.training import exploit

RECIPES = {"PPO": "quick", "AlphaZero": "alphazero"}
SECONDS = (5, 15, 50, 150)
SEEDS = (0, 1, 2)
EXPLOITED = [("quick", 15), ("quick", 150), ("alphazero", 15), ("alphazero", 150)]  # each of seed 0
GAMES = 20_000
SOLUTION = "small.safetensors"


def folder_of(out, recipe, seed, seconds):
    return out / f"{recipe}-{seed}-{seconds}"


def curve(out, recipe, seed):
    """CPU seconds and exploitability. Each point is a run of its own, whose schedules span that time."""
    solution = load_agent(out / SOLUTION)
    config = {"game": "throne", "rules": solution.game.rules, "seed": seed}
    agents = []
    times = []
    for seconds in SECONDS:
        folder = folder_of(out, recipe, seed, seconds)
        shutil.rmtree(folder, ignore_errors=True)  # what a call that was stopped has left
        run, spent = timed_run(recipe, config, seconds, folder)
        agents.append(load_agent(run.path))
        times.append(spent)
    exact = [found.exploitability for found in exploitability(agents, solution)]
    return list(zip(times, exact, strict=True))


def all_curves(out):
    jobs = [(curve, out, recipe, seed) for recipe in RECIPES.values() for seed in SEEDS]
    points = np.reshape(results(out, jobs), (len(RECIPES), len(SEEDS), len(SECONDS), 2))
    return dict(zip(RECIPES, points, strict=True))


def curves(asked):
    found = all_curves(asked.out)
    plot(found, asked.plot, ylabel="Exact exploitability", ylim=(0, None))
    for name, runs in found.items():
        for seconds, exact in np.moveaxis(runs, 0, 2):
            print(f"{name}, {seconds.mean():.0f} s: {exact.mean():.4f} (by seed: {exact.round(4).tolist()})")


def best_responses(out, recipe, seconds, minutes):
    """By side: the scores of a perfect player, of the trained exploiter, and of the exact best response."""
    solution = load_agent(out / SOLUTION)
    folder = out / f"exploited-{recipe}-{seconds}-{minutes}"
    shutil.rmtree(folder, ignore_errors=True)
    run, _ = timed_run(recipe, {"game": "throne", "rules": solution.game.rules, "seed": 0}, seconds, folder)
    agent = str(run.path)
    trained = exploit(agent, minutes=minutes, judge=agent, out=folder / "exploit")
    [exact] = exploitability([load_agent(agent)], solution)
    scores = {}
    for side in SIDES:
        result = match(trained.best[side].path, agent, games=GAMES, judge=solution)
        scores[side] = exact.perfect[side], getattr(result, f"score_as_{side}"), exact.scores[side]
    return scores


def exploiters(asked):
    jobs = [(best_responses, asked.out, recipe, seconds, asked.minutes) for recipe, seconds in EXPLOITED]
    for (recipe, seconds), scores in zip(EXPLOITED, results(asked.out, jobs), strict=True):
        rows = scores | {"both": np.mean(list(scores.values()), 0)}
        for side, (perfect, trained, exact) in rows.items():
            share = (trained - perfect) / (exact - perfect)
            print(f"{recipe}, {seconds} s, as {side}: {trained:.2%} of {exact:.2%}, which is {share:.0%}")


def main():
    parts = {"curves": curves, "exploiters": exploiters}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--out", type=Path, default=Path("checkpoints/small-throne"))
    parser.add_argument("--plot", type=Path, default=Path("small-throne.png"))
    parser.add_argument("--minutes", type=float, default=15, help="for each colour's exploiters")
    asked = parser.parse_args()
    print(processor())
    asked.out.mkdir(parents=True, exist_ok=True)
    if not (asked.out / SOLUTION).exists():
        command = [sys.executable, "-P", "-m", "trono", "solve", "small", "--out", asked.out / SOLUTION]
        subprocess.run(command, check=True)
    parts[asked.part](asked)


if __name__ == "__main__":
    main()
