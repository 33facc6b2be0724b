"""RLlib's PPO plays itself on the PettingZoo env, through RLlib's own wrapper.

python examples/rllib_ppo.py
"""

import argparse
import os

os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # read on import; keeps Ray on loopback

import torch
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.rllib.env.wrappers.pettingzoo_env import PettingZooEnv
from ray.tune.registry import register_env
from torch import nn

from trono.envs import throne_v0
from trono.runtime.cluster import connect


class MaskedMlp(TorchRLModule, ValueFunctionAPI):
    """RLlib's default module does not apply `action_mask`."""

    def setup(self) -> None:
        inputs = torch.Size(self.observation_space["observation"].shape).numel()
        self.trunk = nn.Sequential(nn.Flatten(), nn.Linear(inputs, 64), nn.ReLU())
        self.actor = nn.Linear(64, int(self.action_space.n))
        self.critic = nn.Linear(64, 1)

    def _forward(self, batch: dict, **kwargs) -> dict:
        seen = batch[Columns.OBS]
        logits = self.actor(self.trunk(seen["observation"]))
        # Not -inf: RLlib also passes each game's last observation, whose mask is empty.
        return {Columns.ACTION_DIST_INPUTS: logits.masked_fill(seen["action_mask"] == 0, -1e9)}

    def compute_values(self, batch: dict, embeddings: None = None) -> torch.Tensor:
        return self.critic(self.trunk(batch[Columns.OBS]["observation"]))[:, 0]


def configure(seed: int) -> PPOConfig:
    register_env("throne", lambda rules: PettingZooEnv(throne_v0.env(**rules)))
    return (
        PPOConfig()
        # RLlib's check of an env plays an action without looking at the mask.
        .environment("throne", env_config={"max_turns": 60}, disable_env_checking=True)
        # Both sides share the weights, but each keeps a trajectory of its own decisions and rewards.
        .multi_agent(policies={"both"}, policy_mapping_fn=lambda agent, episode, **kwargs: "both")
        .rl_module(rl_module_spec=RLModuleSpec(MaskedMlp))
        .env_runners(num_env_runners=0, batch_mode="complete_episodes")
        # A discount would pay the side that is behind for playing slowly.
        .training(gamma=1.0, lambda_=0.9, lr=1e-3, entropy_coeff=0.02)
        .training(train_batch_size_per_learner=1024, minibatch_size=256, num_epochs=2)
        .debugging(seed=seed)
    )


def train(iterations: int, seed: int = 0) -> list[dict]:
    """The env runner's statistics after each iteration."""
    with connect("local", cores=1):  # RLlib needs Ray even with no remote workers; this one stays on loopback
        algorithm = configure(seed).build_algo()
        try:
            return [algorithm.train()["env_runners"] for _ in range(iterations)]
        finally:
            algorithm.stop()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--iterations", type=int, default=5)
    for found in train(parser.parse_args().iterations):
        white, black = (found["agent_episode_returns_mean"][agent] for agent in ("player_0", "player_1"))
        steps = found["num_env_steps_sampled_lifetime"]
        print(f"{steps:,.0f} steps: mean reward {white:+.2f} for White, {black:+.2f} for Black")
