"""Learned steps a second: `SelfPlayPPO` beside stock `MaskablePPO` on Trono's fast VecEnv.

    python benchmarks/ppo.py [--threads 2] [--seconds 10]

Both train one 256 x 256 MLP, shared by policy and value, on the same inputs, for one epoch a rollout.
`MaskablePPO` is tuned: it gets the best of several batch shapes, torch's argument checks are off, and its
opponent is the cheapest there is.
"""

import argparse
import itertools
import time

import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

from trono.agents import VsBotVecEnv
from trono.envs import load_game
from trono.training import SelfPlayPPO
from trono.training.parallel.machine import use_bfloat16

GAME = load_game("throne")
WIDTH = 256
SHAPES = [(256, 16, 512), (512, 16, 1024), (1024, 8, 2048), (2048, 4, 4096)]  # games, steps, minibatch


class Trunk(BaseFeaturesExtractor):
    """The body of Trono's `mlp`. SB3's default would flatten every plane, and be four times as large."""

    def __init__(self, observation_space):
        super().__init__(observation_space, WIDTH)
        inputs = 64 * GAME.encoding.num_spatial + GAME.encoding.num_scalars
        self.layers = nn.Sequential(nn.Linear(inputs, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.ReLU())

    def forward(self, observations):
        spatial = GAME.encoding.num_spatial
        return self.layers(
            torch.cat([observations[..., :spatial].flatten(1), observations[:, 0, 0, spatial:]], 1)
        )


def maskable(games, steps, minibatch, device="cpu"):
    env = VsBotVecEnv(GAME, games, opponent="random")
    network = {"features_extractor_class": Trunk, "net_arch": [], "optimizer_kwargs": {"fused": True}}
    return MaskablePPO(
        "MlpPolicy",
        env,
        n_steps=steps,
        batch_size=minibatch,
        n_epochs=1,
        policy_kwargs=network,
        device=device,
    )


def speed(model, seconds):
    rollout = model.n_envs * model.n_steps
    model.learn(2 * rollout)  # compiles, and gets the games past their first moves
    start, first = time.perf_counter(), model.num_timesteps
    while time.perf_counter() - start < seconds:
        model.learn(2 * rollout, reset_num_timesteps=False)
    return (model.num_timesteps - first) / (time.perf_counter() - start)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=6)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    torch.distributions.Distribution.set_default_validate_args(False)

    peer, shape = max((speed(maskable(*shape), args.seconds / 2), shape) for shape in SHAPES)
    weights = sum(weight.numel() for weight in maskable(2, 2, 2).policy.parameters())
    print("| trainer | weights | learned steps a second | times MaskablePPO |\n| --- | ---: | ---: | ---: |")
    print(f"| MaskablePPO, best at {shape} | {weights:,} | {peer:,.0f} | 1.0 |")

    plain = {"network": "mlp", "average_dice": False}
    trainers = {"`mlp`": plain, "the defaults": {}, "`resnet`": plain | {"network": "resnet", "n_steps": 8}}
    precisions = ["bfloat16", "float32"] if use_bfloat16("auto", torch.device("cpu")) else ["float32"]
    for (name, settings), precision in itertools.product(trainers.items(), precisions):
        model = SelfPlayPPO(GAME, seed=0, threads=args.threads, n_epochs=1, precision=precision, **settings)
        ours, weights = (
            speed(model, args.seconds),
            sum(weight.numel() for weight in model.policy.parameters()),
        )
        row = f"SelfPlayPPO, {name}, {precision} | {weights:,} | {ours:,.0f} | {ours / peer:.1f}"
        print(f"| {row} |", flush=True)


if __name__ == "__main__":
    main()
