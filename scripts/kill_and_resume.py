"""Kill Trono at random moments, resume it, and check that nothing was lost.

    python scripts/kill_and_resume.py [--kills 50] [--seed 0] [train] [sweep] [ladder]

Each job runs once undisturbed. Then it runs in another folder, where it is killed outright at a random
point of its work, again and again. Every stored file must open after each kill, progress must never go
back, and the end must equal the undisturbed one.
"""

import argparse
import contextlib
import json
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from trono.agents.checkpoint import read_header, read_tensors
from trono.runtime.executor import kill_tree
from trono.training.config import load_config
from trono.training.resume import ResumeHeader

SMALL = ["smoke", "network_kwargs.net_arch=[64]", "eval_games=0", "checkpoint_interval=4096"]
LEAGUE = ["league_share=0.5", "league_interval=8192", "league_size=2"]


def command(job: str, kills: int) -> list[str]:
    """A job that is long enough to make some progress between every two kills."""
    steps = 8192 * (kills + 2)
    if job == "train":
        return ["train", *SMALL, *LEAGUE, f"total_timesteps={2 * steps}", "--out", "run", "--resume"]
    if job == "sweep":
        grid = [f"total_timesteps={steps}", "gamma=0.99,1", "--seeds", "2", "--games", "10"]
        return ["sweep", *SMALL, *grid, "--workers", "2", "--out", "sweep"]
    return [
        "rate",
        "greedy",
        "random",
        "--games",
        str(32768 * (kills + 1)),
        "--ladder",
        "ladder.sqlite",
        "--json",
    ]


def stored(folder: Path, *, thorough: bool) -> int:
    """The steps or games that are safe on disk. It raises if a file is corrupt."""
    total = sum(
        read_header(file, ResumeHeader).checkpoint.step for file in folder.rglob("resume.safetensors")
    )
    if thorough:
        for pattern, read in (("*.safetensors", read_tensors), ("*.yaml", load_config)):
            for file in folder.rglob(pattern):
                read(file)
        for file in folder.rglob("*.json"):
            json.loads(file.read_bytes())
    for file in folder.glob("*.sqlite"):
        with contextlib.closing(sqlite3.connect(file)) as ladder:
            if thorough and ladder.execute("PRAGMA integrity_check").fetchone() != ("ok",):
                raise RuntimeError(f"{file} is corrupt")
            if ladder.execute("SELECT 1 FROM sqlite_master WHERE name = 'pairs'").fetchone():
                total += ladder.execute("SELECT count(*) FROM pairs").fetchone()[0]
    return total


def start(arguments: list[str], folder: Path) -> subprocess.Popen:
    folder.mkdir(exist_ok=True)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-m", "trono", *arguments], cwd=folder, **quiet)


def finish(arguments: list[str], folder: Path) -> dict:
    """Run to the end, and return all that the job has made."""
    process = start(arguments, folder)
    if (errors := process.communicate()[1]) and process.returncode:
        raise RuntimeError(errors.decode())
    made: dict = {file.relative_to(folder): file.read_bytes() for file in folder.rglob("step-*")}
    for file in folder.glob("*.sqlite"):
        with contextlib.closing(sqlite3.connect(file)) as ladder:
            made["pairs"] = sorted(ladder.execute("SELECT * FROM pairs"))
    return made


def trial(job: str, kills: int, rng: random.Random, scratch: Path) -> str:
    arguments, folder = command(job, kills), scratch / "killed"
    expected, work = finish(arguments, scratch / "whole"), stored(scratch / "whole", thorough=True)
    safe = hits = 0
    for point in sorted(rng.uniform(0, 0.8 * work) for _ in range(kills)):
        with start(arguments, folder) as process:
            while process.poll() is None and (seen := stored(folder, thorough=False)) <= max(point, safe):
                time.sleep(0.01)
            time.sleep(rng.uniform(0, 0.1))
            if process.poll():
                raise RuntimeError(process.communicate()[1].decode())
            hits += process.poll() is None
            kill_tree(process.pid)
        if (safe := stored(folder, thorough=True)) < seen:
            raise RuntimeError(f"{job}: progress went back from {seen} to {safe}")
    if not hits or not expected or finish(arguments, folder) != expected:
        raise RuntimeError(f"{job}: after {hits} kills, the end differs from an undisturbed one")
    return f"{job}: killed {hits} times, with no corrupt file and the same end"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("jobs", nargs="*", default=["train", "sweep", "ladder"])
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if strays := set(args.jobs) - {"train", "sweep", "ladder"}:
        parser.error(f"unknown job {min(strays)!r}")
    for job in args.jobs:
        with tempfile.TemporaryDirectory() as scratch:
            print(trial(job, args.kills, random.Random(args.seed), Path(scratch)), flush=True)


if __name__ == "__main__":
    main()
