"""Kill Trono at random moments, resume it, and check that nothing was lost.

    python scripts/kill_and_resume.py [--kills 50] [--seed 0] [JOB...]

The jobs are `sweep`, `ladder`, `ppo`, `alphazero` and `nnue`. The last three take two learners as `ppo-2`.

Each job runs once undisturbed. Then it runs in another folder, where it is killed outright at a random
point of its work, again and again. After each kill every stored file must open, progress must not have gone
back, and no run may have lost more than one checkpoint interval. The end must equal the undisturbed one.
"""

import argparse
import contextlib
import hashlib
import json
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from trono.agents.storage.checkpoint import read_header, read_tensors
from trono.agents.storage.run_folder import RunFolder
from trono.runtime.executor import kill_tree
from trono.training.runs.planning import load_config
from trono.training.runs.resume import ResumeHeader

INTERVAL = 4096  # one rollout of the smoke recipe, so that many kills fall in the middle of a save
SHARED = ["num_envs=256", "n_steps=16", "eval_games=0", f"checkpoint_interval={INTERVAL}"]
SMALL = ["smoke", "network_kwargs.net_arch=[64]", *SHARED]
LEAGUE = ["league_share=0.5", "league_interval=8192", "league_size=2"]
ALGORITHMS = {
    "ppo": [*SMALL, *LEAGUE],
    "alphazero": ["alphazero", "network_kwargs.net_arch=[64]", "buffer_size=10000", *SHARED],
    "nnue": ["nnue", "network_kwargs.width=64", "nodes=20", "replay_ratio=1", "buffer_share=0.5", *SHARED],
}
JOBS = [*ALGORITHMS, *(f"{algorithm}-2" for algorithm in ALGORITHMS), "sweep", "ladder"]


def command(job: str, kills: int) -> list[str]:
    """A job that is long enough to make some progress between every two kills."""
    steps = 2 * INTERVAL * (kills + 2)
    algorithm, _, learners = job.partition("-")
    if algorithm in ALGORITHMS:
        keys = [f"learners={learners or 1}", f"total_timesteps={2 * steps}"]
        return ["train", *ALGORITHMS[algorithm], *keys, "--out", "run", "--resume"]
    if job == "sweep":
        grid = [f"total_timesteps={steps}", "gamma=0.99,1", "--seeds", "2", "--games", "10"]
        return ["sweep", *SMALL, *grid, "--workers", "2", "--out", "sweep"]
    return ["rate", "greedy", "random", "--games", str(49152 * (kills + 1)), "--ladder", "ladder.sqlite"]


def saved_step(run: RunFolder) -> int:
    return read_header(run.resume, ResumeHeader).checkpoint.step


def runs_in(folder: Path) -> list[RunFolder]:
    return [RunFolder(file.parent) for file in folder.rglob("resume.safetensors")]


def stored(folder: Path) -> int:
    """The steps or games that are safe on disk."""
    total = sum(map(saved_step, runs_in(folder)))
    for file in folder.glob("*.sqlite"):
        with contextlib.closing(sqlite3.connect(file, timeout=60)) as ladder:
            if ladder.execute("SELECT 1 FROM sqlite_master WHERE name = 'pairs'").fetchone():
                total += ladder.execute("SELECT count(*) FROM pairs").fetchone()[0]
    return total


def inspect(folder: Path) -> None:
    """Raise if a file is corrupt, or a run would go on from further back than its last checkpoint but one."""
    readers = {
        "*.safetensors": read_tensors,
        "*.yaml": load_config,
        "*.json": lambda f: json.loads(f.read_bytes()),
    }
    for pattern, read in readers.items():
        for file in folder.rglob(pattern):
            read(file)
    for run in runs_in(folder):
        if sum(step > saved_step(run) for step in run.steps()) > 1:
            raise RuntimeError(f"{run.path} has lost more than one checkpoint interval")
    for file in folder.glob("*.sqlite"):
        with contextlib.closing(sqlite3.connect(file)) as ladder:
            if ladder.execute("PRAGMA integrity_check").fetchone() != ("ok",):
                raise RuntimeError(f"{file} is corrupt")


def kill(process: subprocess.Popen, whole_tree: bool) -> None:
    """As a machine that fails would, or else as `kill -9` would: then its workers must end by themselves."""
    workers = psutil.Process(process.pid).children(recursive=True)
    kill_tree(process.pid) if whole_tree else process.kill()
    deadline = time.monotonic() + 30
    for worker in workers:
        with contextlib.suppress(psutil.NoSuchProcess):
            while worker.status() != psutil.STATUS_ZOMBIE:
                if time.monotonic() > deadline:
                    raise RuntimeError(f"the worker {worker.pid} has outlived its parent")
                time.sleep(0.01)


def start(arguments: list[str], folder: Path) -> subprocess.Popen:
    folder.mkdir(exist_ok=True)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-m", "trono", *arguments], cwd=folder, **quiet)


def digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


def finish(arguments: list[str], folder: Path) -> dict:
    """Run to the end, and return all that the job has made."""
    process = start(arguments, folder)
    if (errors := process.communicate()[1]) and process.returncode:
        raise RuntimeError(errors.decode())
    made: dict = {file.relative_to(folder): digest(file) for file in folder.rglob("step-*")}
    for file in folder.glob("*.sqlite"):
        with contextlib.closing(sqlite3.connect(file)) as ladder:
            made["pairs"] = sorted(ladder.execute("SELECT * FROM pairs"))
    return made


def trial(job: str, kills: int, rng: random.Random, scratch: Path) -> str:
    arguments, folder = command(job, kills), scratch / "killed"
    expected, work = finish(arguments, scratch / "whole"), stored(scratch / "whole")
    safe = hits = 0
    for point in sorted(rng.uniform(0, 0.8 * work) for _ in range(kills)):
        with start(arguments, folder) as process:
            while process.poll() is None and (seen := stored(folder)) <= max(point, safe):
                time.sleep(0.03)
            time.sleep(rng.uniform(0, 0.15))
            if process.poll():
                raise RuntimeError(process.communicate()[1].decode())
            if process.poll() is None:
                hits += 1
                kill(process, whole_tree=rng.random() < 0.5)
        inspect(folder)
        if (safe := stored(folder)) < seen:
            raise RuntimeError(f"{job}: progress went back from {seen} to {safe}")
    if hits < kills:
        raise RuntimeError(f"{job} ended after {hits} of {kills} kills")
    if not expected or finish(arguments, folder) != expected:
        raise RuntimeError(f"{job}: after {hits} kills, the end differs from an undisturbed one")
    return f"{job}: killed {hits} times, with no corrupt file and the same end"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("jobs", nargs="*", default=JOBS)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if strays := set(args.jobs) - set(JOBS):
        parser.error(f"unknown job {min(strays)!r}")
    for job in args.jobs:
        with tempfile.TemporaryDirectory() as scratch:
            print(trial(job, args.kills, random.Random(args.seed), Path(scratch)), flush=True)


if __name__ == "__main__":
    main()
