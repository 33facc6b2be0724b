"""Checks and times all that runs on a GPU, within eight minutes: `python benchmarks/gpu.py`

It compares the device with the CPU's sparse path, resumes a run, and times the `gpu` recipe's networks beside
`MaskablePPO` on the same device, and then rating and search. A part that fails does not stop the others.
`--device cpu --scale 0.01` rehearses it without a GPU.
"""

import argparse
import sys
import tempfile
import time
import traceback

import numpy as np
import torch
from machine import processor
from ppo import SHAPES, maskable, speed
from timed_ppo import Timed

from trono.agents import load_agent
from trono.arena import match
from trono.networks import running
from trono.networks.devices import find_device
from trono.training import SelfPlayPPO, train
from trono.training.runs.planning import load_config

DEADLINE = 7 * 60  # no part starts later, and none takes a minute
SMALL = {"num_envs": 256, "n_steps": 8, "batch_size": 2048, "threads": 2, "seed": 0}


class Spy(SelfPlayPPO):
    def train(self, rollout):
        self.rollout = rollout
        super().train(rollout)


def check_values(args):
    for network in ("relational", "mlp", "resnet"):
        settings = SMALL | {"network": network, "precision": "float32"}
        running.HOST = "cpu"
        host = Spy(**settings).learn(1)
        running.HOST = args.host
        device = Spy(device=args.device, **settings).learn(1)
        # A draw that falls within rounding of a boundary sends its game another way.
        alike = (device.rollout.states == host.rollout.states).all((0, 2))
        gap = np.abs(device.rollout.values - host.rollout.values)[:, alike].max()
        ours, theirs = (
            torch.cat([w.grad.cpu().flatten() for w in m.policy.parameters()]) for m in (device, host)
        )
        cosine = torch.cosine_similarity(ours, theirs, 0).item()
        print(
            f"{network}: {alike.mean():.1%} of games alike, value gap {gap:.1g}, gradient cosine {cosine:.5f}"
        )
        assert alike.mean() > 0.98
        assert gap < 1e-3
        assert cosine > 0.98


def check_bfloat16(args):
    """It is the default on a GPU. Its games soon part from float32's, so both learn from the same states."""
    for network in ("relational", "mlp", "resnet"):
        model = Spy(device=args.device, network=network, **SMALL).learn(3 * 256 * 8)
        states = model.rollout.states[-1]
        found = []
        for model.precision in ("float32", "bfloat16"):
            logits, values = model.run_network(states)
            loss = values.square().mean() - logits.log_softmax(1)[:, 0].mean()
            gradients = torch.autograd.grad(loss, list(model.policy.parameters()), allow_unused=True)
            gradient = torch.cat([part.flatten() for part in gradients if part is not None])
            found.append((logits.softmax(1), values, gradient))
        exact, rounded = found
        policy_gap, value_gap = ((exact[part] - rounded[part]).abs().max().item() for part in (0, 1))
        cosine = torch.cosine_similarity(exact[2], rounded[2], 0).item()
        print(f"{network} in bfloat16: gaps {policy_gap:.1g} and {value_gap:.1g}, cosine {cosine:.4f}")
        assert max(policy_gap, value_gap) < 0.03
        assert cosine > 0.98


def check_runs(args):
    config = SMALL | {"device": args.device, "total_timesteps": 8192, "eval_games": 20, "league_share": 0.5}
    config |= {"league_interval": 2000, "checkpoint_interval": 4096}
    running.HOST = "cpu"  # a rehearsal's stand-in would not reach the second learner
    with tempfile.TemporaryDirectory() as folder:
        train(config, out=folder)
        assert (
            train(None, {"total_timesteps": 16_384, "learners": 2}, out=folder, resume=True).steps >= 16_384
        )
        assert train(
            None, {"total_timesteps": 20_480, "device": "cpu", "learners": 1}, out=folder, resume=True
        )
    print("A run with a league resumed on two learners, and then on the CPU.")


def time_training(**changes):
    def part(args):
        recipe = load_config("gpu").as_dict() | changes
        settings = {
            key: recipe[key] for key in (*SelfPlayPPO.Settings.model_fields, "network", "network_kwargs")
        }
        for key in ("num_envs", "batch_size"):
            settings[key] = max(64, int(settings[key] * args.scale))
        model = Timed(device=args.device, seed=0, **settings).learn(
            3 * settings["num_envs"] * settings["n_steps"]
        )
        model.learn(max_minutes=args.seconds / 60, reset_num_timesteps=False)
        times = model.microseconds()
        rate, stages = 1e6 / sum(times.values()), ", ".join(f"{name} {t:.2f}" for name, t in times.items())
        lead = f", {rate / args.peer:.0f} times MaskablePPO" if args.peer else ""
        print(f"{changes or 'The gpu recipe'}: {rate:,.0f} learned steps a second{lead} ({stages} µs)")

    return part


def time_peer(args):
    larger = [(8192, 8, 16_384)] if args.scale >= 1 else []
    rates = {
        shape: speed(maskable(*shape, device=args.device), args.seconds / 4) for shape in SHAPES[2:] + larger
    }
    args.peer = max(rates.values())
    print(f"MaskablePPO, best at {max(rates, key=rates.get)}: {args.peer:,.0f} learned steps a second")


def time_play(args):
    for device, running.HOST in (("cpu", "cpu"), (args.device, args.host)):
        start, games = time.perf_counter(), max(2, int(16_000 * args.scale))
        result = match("champion", "top:champion", games=games, device=device)
        rate = games / (time.perf_counter() - start)
        search = load_agent("search(nodes=256):champion", device=device)
        states = search.game.start_states(max(1, int(256 * args.scale)))
        start, _ = time.perf_counter(), search.act(states)
        decisions = len(states) / (time.perf_counter() - start)
        print(f"{device}: {rate:,.0f} games and {decisions:,.0f} searches a second; score {result.score:.1%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--scale", type=float, default=1, help="of the batches")
    parser.add_argument("--seconds", type=float, default=12, help="for each timing")
    args, began = parser.parse_args(), time.monotonic()
    device = find_device(args.device)
    args.peer, args.host = None, "none" if device.type == "cpu" else "cpu"  # the CPU stands in for a device
    torch.backends.cudnn.allow_tf32 = False
    torch.distributions.Distribution.set_default_validate_args(False)
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else device
    print(f"{name}, beside {processor()}; torch {torch.__version__}")

    parts = [check_values, check_bfloat16, check_runs, time_peer, time_training(), time_play]
    if args.scale >= 1:
        parts += [time_training(threads=threads) for threads in (2, 8)] + [
            time_training(learners=4, threads=2)
        ]
    parts += [
        time_training(network=network, network_kwargs={}) for network in ("mlp", "relational", "resnet")
    ]
    failures = 0
    for part in parts:
        if time.monotonic() - began > DEADLINE:
            print("Out of time, so the rest is left out.")
            break
        try:
            running.HOST = args.host
            part(args)
        except Exception:
            failures += 1
            traceback.print_exc()
        sys.stdout.flush()
    print(f"{failures} parts failed, in {time.monotonic() - began:.0f} seconds.")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
