"""A module for PettingZoo, as a user writes one. The first player holds a card, and the second guesses it."""

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv


class Guess(AECEnv):
    """The holder says a number, true or not. The mask is in `infos`, and an observation is no `Box`."""

    metadata = {"name": "guess"}  # noqa: RUF012
    possible_agents = ["holder", "guesser"]  # noqa: RUF012
    prize = 1

    def observation_space(self, agent):
        return spaces.Dict(card=spaces.Discrete(4), said=spaces.Discrete(4))

    def action_space(self, agent):
        return spaces.Discrete(4)

    def draw(self, seed):
        return int(np.random.default_rng(seed).integers(1, 4))

    def reset(self, seed=None, options=None):
        self.agents = list(self.possible_agents)
        self.card, self.said, self.agent_selection = self.draw(seed), 0, "holder"
        self.rewards, self._cumulative_rewards = (dict.fromkeys(self.agents, 0) for _ in range(2))
        self.terminations, self.truncations = (dict.fromkeys(self.agents, False) for _ in range(2))
        self.infos = {agent: {"action_mask": np.array([0, 1, 1, 1], np.int8)} for agent in self.agents}

    def observe(self, agent):
        return {"card": self.card * (agent == "holder"), "said": self.said}

    def step(self, action):
        if self.agent_selection == "holder":
            self.said, self.agent_selection = action, "guesser"
            return
        won = self.prize if action == self.card else -self.prize
        self.rewards = {"holder": -won, "guesser": won}
        self.terminations = dict.fromkeys(self.agents, True)


def env():
    return Guess()
