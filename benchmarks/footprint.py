"""Start-up time, and training's peak memory in a run and in one ten times as long.

python benchmarks/footprint.py [--steps 1e6]
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

TRONO = [sys.executable, "-m", "trono"]
PLAIN_PPO = Path(__file__).with_name("plain.yaml")


def seconds(command):
    def once():
        start = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(5))


def peak_gigabytes(*keys):
    """Of `trono train` with these arguments."""
    with tempfile.TemporaryDirectory() as folder:
        command = [*TRONO, "train", *keys, "--out", folder]
        process, peak = psutil.Popen(command, stdout=subprocess.DEVNULL), 0
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.05)
    if process.returncode:
        sys.exit(process.returncode)
    return peak / 1e9


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--steps", type=float, default=1e6, help="of the short run; 0 trains nothing")
    steps = int(parser.parse_args().steps)
    print(f"trono --help: {seconds([*TRONO, '--help']):.2f} s")
    print(f"import trono.envs: {seconds([sys.executable, '-c', 'import trono.envs']):.2f} s", flush=True)
    for length in (steps, 10 * steps) if steps else ():
        peak = peak_gigabytes(PLAIN_PPO, f"total_timesteps={length}")
        print(f"plain PPO, {length:,} steps: {peak:.2f} GB at its peak", flush=True)


if __name__ == "__main__":
    main()
