"""OpenSpiel's `MCTSBot` as an opponent. It needs the `openspiel` extra.

trono match py:examples/open_spiel_mcts.py:Mcts greedy --games 2
"""

import numpy as np
from open_spiel.python.algorithms import mcts

from trono.envs.open_spiel import state_of


class Mcts:
    """As OpenSpiel ships it: each leaf gets the result of one random game."""

    simulations = 50
    exploration = 2.0

    def __init__(self, game, seed):
        rng = np.random.RandomState(seed % 2**32)
        spiel_game = state_of(game.start()).get_game()
        self.bot = mcts.MCTSBot(
            spiel_game, self.exploration, self.simulations, self.evaluator(rng), random_state=rng
        )

    def evaluator(self, rng):
        return mcts.RandomRolloutEvaluator(1, rng)

    def choose(self, position):
        return position.action_name(self.bot.step(state_of(position)))


class HeuristicMcts(Mcts):
    """Random games of Throne are long, and nearly all Black's. This takes the heuristic value instead."""

    simulations = 200
    exploration = 0.3

    def evaluator(self, rng):
        return HeuristicEvaluator(1, rng)


class HeuristicEvaluator(mcts.RandomRolloutEvaluator):
    def evaluate(self, state):
        position = state.position
        value = float(position.game.heuristic(position.state[None])[0])
        return [value, -value]
