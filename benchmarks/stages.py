"""Where a step's time goes, and what more learners would give: `python benchmarks/stages.py --init RUN`

It times one thread at the shares that a learner of a team gets, the processor's limit for matrix products,
and what learners spend on meeting. The projection in docs/scale.md comes from those.
"""

import argparse
import contextlib
import itertools
import time
from multiprocessing import Pipe, get_context

import torch
from machine import processor
from timed_ppo import STAGES, Timed
from torch.utils.flop_counter import FlopCounterMode

from trono.networks.cpu import rectified
from trono.training.parallel.team import Team

SHARES = [(1024, 2048), (256, 512), (128, 256)]  # games and rows: those of one learner in 1, 4 and 8
UPDATES = 8  # in a rollout
CORES = 8  # of the projection


def best_of(work, times=20):
    def once():
        start, _ = time.perf_counter(), work()
        return time.perf_counter() - start

    return min(once() for _ in range(times))


def meet(rank, link, machines, numbers):
    """Seconds for a barrier, and for averaging all gradients."""
    torch.set_num_threads(1)
    with contextlib.closing(Team(rank, 2, [link], (machines[rank], "127.0.0.1"))) as team:
        gradients = [torch.ones(numbers)]
        barriers = best_of(lambda: [team.gather(None) for _ in range(100)])
        return barriers / 100, best_of(lambda: team.all_reduce(gradients))


def meeting_costs(machines, numbers):
    ours, theirs = Pipe()
    (other := get_context("spawn").Process(target=meet, args=(1, theirs, machines, numbers))).start()
    costs = meet(0, ours, machines, numbers)
    other.join()
    return costs


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--init", help="a trained run of the default network, whose games are realistic")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    shared = {"seed": 0, "init": args.init, "curriculum_timesteps": 0, "learning_rate": 1e-4, "threads": 1}
    models = [Timed("throne", num_envs=games, batch_size=rows, **shared) for games, rows in SHARES]
    for _, model in itertools.product(range(args.rounds), models):  # in turn, so a slow spell hits all
        model.learn(5 * 16 * model.n_envs, reset_num_timesteps=False)
    print(
        processor(), f"\n\n| games | rows | {' | '.join(STAGES)} | steps a second |\n" + "| ---: " * 6 + "|"
    )
    times = [model.microseconds() for model in models]
    for (games, rows), stages in zip(SHARES, times, strict=True):
        cells = " | ".join(f"{part:.1f}" for part in stages.values())
        print(f"| {games} | {rows} | {cells} | {1e6 / sum(stages.values()):,.0f} |")

    torch.set_num_threads(1)
    square = torch.randn(1024, 1024, dtype=torch.bfloat16 if models[0].bfloat16 else torch.float32)
    limit = 2 * 1024**3 / best_of(lambda: square @ square)
    rectified.MAX_WEIGHTS = 0  # so that torch does the products, and can count them
    with FlopCounterMode(display=False) as counter:
        models[0].learn(1)
    flops = counter.get_total_flops() / models[0].num_timesteps
    rate = flops / sum(times[0].values()) * 1e6
    print(f"\nA step has {flops:,.0f} operations in matrix products: {rate / 1e9:.1f} billion a second,")
    print(f"which is {rate / limit:.0%} of the {limit / 1e9:.0f} billion of one large product.")

    numbers = sum(weight.numel() for weight in models[0].policy.parameters())
    (barrier, in_memory), (_, by_gloo) = (meeting_costs(machines, numbers) for machines in ("aa", "ab"))
    print(f"A barrier takes {barrier * 1e6:.0f} µs. Averaging {4 * numbers / 1e6:.1f} MB of gradients takes")
    print(f"{in_memory * 1e3:.1f} ms in shared memory, and {by_gloo * 1e3:.1f} ms by gloo on loopback.\n")

    meeting = (3 + 4 / UPDATES) * barrier * (CORES - 1)  # the first learner serves each other in turn
    for share in (2, 0):
        games, rows = SHARES[share]
        update = rows * sum(times[share].values()) / 1e6 + in_memory + meeting
        rate = CORES * rows / update
        print(f"{CORES} learners with num_envs={CORES * games} would make {rate:,.0f} steps a second.")


if __name__ == "__main__":
    main()
