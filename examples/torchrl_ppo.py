"""TorchRL's PPO trains one network for each side on the PettingZoo env, through TorchRL's own wrapper.

python examples/torchrl_ppo.py
"""

import argparse
from collections.abc import Iterator

import torch
from tensordict import TensorDict
from tensordict.nn import TensorDictModule, TensorDictSequential
from torch import nn
from torchrl.collectors import Collector
from torchrl.envs import PettingZooWrapper
from torchrl.modules import MaskedCategorical, ProbabilisticActor
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

from trono.envs import Game, throne_v0


class Side:
    """The actor, critic and optimiser of one agent, whose entries in a batch are under its name."""

    def __init__(self, agent: str, game: Game) -> None:
        def mlp(outputs: int, key: str) -> TensorDictModule:
            inputs = torch.Size(game.encoding.shape).numel()
            layers = nn.Sequential(nn.Flatten(-3), nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, outputs))
            return TensorDictModule(layers, [(agent, "observation", "observation")], [(agent, key)])

        self.agent = agent
        self.critic = mlp(1, "value")
        self.actor = ProbabilisticActor(
            mlp(len(game.actions), "logits"),
            in_keys={"logits": (agent, "logits"), "mask": (agent, "action_mask")},
            out_keys=[(agent, "action")],
            distribution_class=MaskedCategorical,
            return_log_prob=True,
            log_prob_key=(agent, "sample_log_prob"),
        )
        names = ("value", "advantage", "value_target", "reward", "done", "terminated")
        keys = {name: (agent, name) for name in names}
        # A discount would pay the side that is behind for playing slowly.
        self.gae = GAE(gamma=1.0, lmbda=0.95, value_network=self.critic, time_dim=0)
        self.gae.set_keys(**keys)
        self.loss = ClipPPOLoss(self.actor, self.critic, entropy_coeff=0.02)
        self.loss.set_keys(action=(agent, "action"), sample_log_prob=(agent, "sample_log_prob"), **keys)
        self.optimizer = torch.optim.Adam(self.loss.parameters(), lr=1e-3)

    @torch.no_grad()
    def decisions(self, batch: TensorDict) -> TensorDict:
        """The steps on which this agent decided, with their advantages."""
        # First over all steps, since the reward may come on the opponent's. Only then drop the steps on
        # which this agent waited: it has an action there too, but one that was never played.
        self.gae(batch)
        return batch[batch[self.agent, "mask"][:, 0]]

    def learn(self, batch: TensorDict) -> None:
        own = self.decisions(batch)
        for _ in range(4):
            losses = self.loss(own)
            self.optimizer.zero_grad()
            (losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]).backward()
            self.optimizer.step()


def train(iterations: int, steps: int = 512, seed: int = 0, **rules: object) -> Iterator[TensorDict]:
    """Yields each batch, once both sides have learned from it."""
    torch.manual_seed(seed)
    aec = throne_v0.env(**rules)
    sides = [Side(agent, aec.unwrapped.game) for agent in aec.possible_agents]
    collector = Collector(
        PettingZooWrapper(aec, use_mask=True, seed=seed),
        TensorDictSequential(*(side.actor for side in sides)),
        frames_per_batch=steps,
        total_frames=iterations * steps,
        auto_register_policy_transforms=False,  # they are for recurrent policies
    )
    try:
        for batch in collector:
            for side in sides:
                side.learn(batch)
            yield batch
    finally:
        collector.shutdown()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--iterations", type=int, default=5)
    for batch in train(parser.parse_args().iterations, max_turns=60):
        white, black = (batch["next", agent, "reward"].sum() for agent in ("player_0", "player_1"))
        games = batch["next", "done"].sum()
        print(f"{games} games: total reward {white:+.0f} for White, {black:+.0f} for Black")
