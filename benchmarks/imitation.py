"""What the recipe `imitate` learns from the champion's games, and its memory with ten times as many.

python benchmarks/imitation.py strength [--seeds 1 2 3]
python benchmarks/imitation.py memory
"""

import argparse
import tempfile
import time
from pathlib import Path

from footprint import peak_gigabytes
from machine import processor

from trono.arena import match
from trono.training import train

TEACHER = "champion-v2"
GAMES = 20_000
TARGET = 0.45


def strength(records, asked):
    for seed in asked.seeds:
        began = time.perf_counter()
        keys = {"records": records, "seed": seed, "eval_games": 0}
        run = train("imitate", keys, out=records.parent / f"seed-{seed}")
        seconds = time.perf_counter() - began
        result = match(run.path, TEACHER, games=4000, judge=TEACHER, seed=seed)
        print(f"seed {seed}: {run.steps:,} steps, in {seconds:.0f} s with the reading; {run.held_out}")
        print(
            f"  scores {result.score:.1%} ({result.low:.1%} to {result.high:.1%}); the target is {TARGET:.0%}"
        )


def memory(records, _):
    many = records.with_name("many.jsonl")
    with many.open("wb") as file:
        file.writelines([records.read_bytes()] * 10)
    for games, path in ((GAMES, records), (10 * GAMES, many)):
        peak = peak_gigabytes("imitate", f"records={path}", "total_timesteps=5e5", "eval_games=0")
        print(f"{games:,} games: {peak:.2f} GB at its peak", flush=True)


def main():
    parts = {"strength": strength, "memory": memory}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    asked = parser.parse_args()
    print(processor())
    with tempfile.TemporaryDirectory() as folder:
        records = Path(folder, "games.jsonl")
        match(TEACHER, TEACHER, games=GAMES, record=records)
        parts[asked.part](records, asked)


if __name__ == "__main__":
    main()
