"""What a White that trains against a short run can score: `python benchmarks/holes.py [KEY=VALUE ...]`.

Each seed of `quick`, with any keys given, meets the three exploiters of `trono exploit`, and a fourth that
starts from siege-white.safetensors. That White has learned the siege against other runs, so it need not find
it. Every run has one core. Results stay in --out, so a second call goes on where one stopped.
"""

import argparse
from pathlib import Path

from one_core import results

from trono.arena import match
from trono.training import train
from trono.training.runs.recipes import parse_overrides
from trono.training.studies.exploiters import STARTS

SIEGE_WHITE = str(Path(__file__).with_name("siege-white.safetensors"))
SETTINGS = STARTS | {"siege": STARTS["weights"]}
RUN_STEPS = 20_000_000
GAMES = 8000  # half of them as White


def finish(recipe, config, folder):
    train(recipe, config | {"threads": 1, "eval_games": 0}, out=folder, resume=folder.exists())


def white_score(white, black):
    result = match(str(white), str(black), games=GAMES, judge="champion")
    return result.score_as_white, *result.interval(0)


def own(out, seed, *changes):
    run = out / f"seed-{seed}"
    budget = {"total_timesteps": RUN_STEPS, "max_minutes": None}
    finish("quick", budget | parse_overrides(changes) | {"seed": seed}, run)
    return white_score(run, run)


def exploiter(out, seed, start, steps):
    run = str(out / f"seed-{seed}")
    init = {"scratch": None, "siege": SIEGE_WHITE}.get(start, run)
    config = SETTINGS[start] | {"init": init, "opponents": [run], "total_timesteps": steps}
    folder = out / f"seed-{seed}-{start}-{steps}"
    finish("exploiter", config, folder)
    return white_score(folder, run)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("changes", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("--out", type=Path, default=Path("checkpoints/holes"))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--starts", nargs="+", choices=SETTINGS, default=list(SETTINGS))
    parser.add_argument("--steps", type=float, default=30e6, help="of each exploiter")
    asked = parser.parse_args()
    seeds = asked.seeds
    steps = int(asked.steps)
    out = asked.out.joinpath(*asked.changes)  # other keys, other results
    out.mkdir(parents=True, exist_ok=True)

    def show(name, jobs):
        scores = (f"{score:.1%} ({low:.1%} to {high:.1%})" for score, low, high in results(out, jobs))
        print(f"{name:10}", *scores, sep="   ", flush=True)

    show("its own", [(own, out, seed, *asked.changes) for seed in seeds])
    # All at once, so that no core waits for the last of a row.
    jobs = {start: [(exploiter, out, seed, start, steps) for seed in seeds] for start in asked.starts}
    results(out, [job for row in jobs.values() for job in row])
    for start, row in jobs.items():
        show(start, row)


if __name__ == "__main__":
    main()
