"""An algorithm of your own: self-play DQN, with a replay buffer, a target network and ε-greedy play.

trono train algorithm=examples/own_algorithm.py:SelfPlayDQN total_timesteps=1e6 epsilon=0.2
"""

import copy

import numpy as np
import torch

from trono.training import ReplayBuffer, SelfPlayAlgorithm

# An action's value is the state's, less this times its logit's gap to the best. So a checkpoint, which
# samples its logits like any other, mostly takes the best action.
TEMPERATURE = 0.02


class SelfPlayDQN(SelfPlayAlgorithm):
    class Settings(SelfPlayAlgorithm.Settings):
        epsilon: float = 0.1
        """The chance of a random action."""
        buffer_size: int = 131_072
        """The latest decisions that are kept."""
        updates: int = 8
        """Minibatches after each rollout."""
        target_interval: int = 2
        """Rollouts between copies to the target network."""

    many_learners = True  # `train` is written for a team, so a long run may take a learner for each core

    def __init__(self, game="throne", **keywords):
        super().__init__(game, **keywords)
        self.target = copy.deepcopy(self.policy).requires_grad_(False)
        self.buffer = ReplayBuffer(self.buffer_size)

    def choose_actions(self, states, legal, outputs, rng):
        best = legal.actions[np.arange(len(states)), outputs.logits.argmax(1).cpu().numpy()]
        return np.where(rng.random(len(states)) < self.epsilon, legal.sample(rng), best)

    def train(self, rollout):
        own = rollout.learned  # not a frozen opponent's decisions
        self.buffer.add(
            states=rollout.states[own], actions=rollout.actions[own], reached=rollout.reached[own]
        )
        rng = self.generator("replay")
        for _ in range(self.updates):
            self.compute_gradients(self.loss, *self.buffer.sample(self.batch_size // self.team.size, rng))
            self.apply_gradients()
        if self.rollouts % self.target_interval == 0:
            self.target.load_state_dict(self.policy.state_dict())

    def loss(self, states, actions, reached):
        legal = self.game.legal(states)
        logits, values = self.run_network(states, legal)
        taken = logits[self.tensor(legal.actions == actions[:, None])]
        q = values + TEMPERATURE * (taken - logits.amax(1))
        with torch.no_grad():  # the best action's value is the state's, and is for whoever decides there
            later = self.run_network(reached, network=self.target).values.cpu().numpy()
        targets = self.game.for_white(reached, later) * np.where(self.game.players(states) == 0, 1, -1)
        return (q - self.tensor(targets).float()).square().mean(), {"q": q.mean()}

    def state_dict(self):
        return super().state_dict() | {"target": self.target.state_dict()}

    def load_state_dict(self, state):
        super().load_state_dict(state)
        self.target.load_state_dict(state["target"])
