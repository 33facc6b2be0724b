"""A search of your own: expectimax over a network's likeliest actions, a whole level at a time.

trono match py:examples/own_search.py:on_champion champion
"""

import functools

import numpy as np

from trono.agents import Agent, load_agent
from trono.envs import Game


class Expectimax(Agent):
    """Tries every legal action, and from then on the `width` likeliest, `depth` decisions deep in all."""

    def __init__(self, network: Agent, depth: int = 2, width: int = 3) -> None:
        super().__init__(network.game)
        self.network = network
        self.depth = depth
        self.width = width

    def act(self, states: np.ndarray, game_ids: np.ndarray | None = None) -> np.ndarray:
        masks = self.game.legal(states).mask(len(self.game.actions))
        return self.action_values(states, masks, self.depth).argmax(1)

    def action_values(self, states: np.ndarray, tried: np.ndarray, depth: int) -> np.ndarray:
        """What whoever decides can expect of each action that is `tried`, and -inf for the others."""
        rows, actions = tried.nonzero()
        after = self.game.transitions(states[rows], actions)  # every result of the dice
        means = np.bincount(after.parents, after.probabilities * self.white_values(after.states, depth - 1))
        values = np.full(tried.shape, -np.inf)
        # The sign follows who decides, and never the depth: the players do not alternate.
        values[rows, actions] = np.where(self.game.players(states[rows]) == 0, means, -means)
        return values

    def white_values(self, states: np.ndarray, depth: int) -> np.ndarray:
        results = self.game.results(states)
        going = ~self.game.finished(states)
        if going.any():
            states = states[going]
            masks = self.game.legal(states).mask(len(self.game.actions))
            priors, values = self.network.evaluate(self.game.observe(states), masks)
            if depth:
                least = np.partition(priors, -self.width)[:, [-self.width]]
                values = self.action_values(states, masks & (priors >= least), depth).max(1)
            results[going] = np.where(self.game.players(states) == 0, values, -values)
        return results


def on_champion(game: Game, seed: int) -> Expectimax:
    return Expectimax(champion(game))


@functools.cache  # a factory is called once for each game played
def champion(game: Game) -> Agent:
    return load_agent("champion", game)
