"""OpenSpiel's AlphaZero on its Connect Four: its model, its evaluator and its MCTS, in one process.

Its own loop recompiles after each checkpoint, and runs the network uncompiled. Here both are spared it.
"""

import collections
import tempfile

import jax
import jax.numpy as jnp
import numpy as np
import pyspiel
from open_spiel.python.algorithms import mcts
from open_spiel.python.algorithms.alpha_zero import evaluator, model_linen, utils

GAME = pyspiel.load_game("connect_four")
BUFFER = 16_384
POSITIONS_AN_UPDATE = 512
# As its example has them.
NOISE = 0.25, 1.0
UCT = 2.0
WEIGHT_DECAY = 1e-4
SAMPLED_MOVES = 10


class Learner:
    def __init__(self, seed, kind, width, depth, simulations, batch, rate, reuse):
        self.settings = simulations, batch, reuse
        self.rng = np.random.RandomState(seed)
        shape, actions = GAME.observation_tensor_shape(), GAME.num_distinct_actions()
        self.model = model_linen.Model.build_model(
            kind, shape, actions, width, depth, WEIGHT_DECAY, rate, tempfile.gettempdir(), seed=seed
        )
        self.buffer = collections.deque(maxlen=BUFFER)
        self.steps = 0
        apply = self.model._state.apply_fn

        @jax.jit
        def predict(weights, statistics, observation, mask):
            logits, value = apply({"params": weights, "batch_stats": statistics}, observation, training=False)
            return value, jax.nn.softmax(jnp.where(mask, logits, -1e9))

        self._predict = predict
        # Compiled ahead, so that the clock never sees it.
        untrained = self.model._state
        self._play()
        self._update()
        self.model._state, self.steps = untrained, 0
        self.buffer.clear()

    def inference(self, observation, mask):
        state = self.model._state
        found = self._predict(
            state.params, state.batch_stats, np.float32(observation), np.asarray(mask, bool)
        )
        return np.asarray(found[0]).item(), np.asarray(found[1])

    def learn(self, progress):
        _, batch, reuse = self.settings
        first = self.steps
        while self.steps < first + POSITIONS_AN_UPDATE:
            self._play()
        for _ in range(reuse * POSITIONS_AN_UPDATE // batch):
            self._update()

    def top_moves(self, histories):
        moves = []
        for history in histories:
            state = GAME.new_initial_state()
            for column in history:
                state.apply_action(column)
            moves.append(self.inference(state.observation_tensor(), state.legal_actions_mask())[1].argmax())
        return np.array(moves)

    def _play(self):
        bot = mcts.MCTSBot(
            GAME,
            UCT,
            self.settings[0],
            evaluator.AlphaZeroEvaluator(GAME, self),
            solve=False,
            random_state=self.rng,
            child_selection_fn=mcts.SearchNode.puct_value,
            dirichlet_noise=NOISE,
        )
        state, seen = GAME.new_initial_state(), []
        while not state.is_terminal():
            root, policy = bot.mcts_search(state), np.zeros(GAME.num_distinct_actions())
            for child in root.children:
                policy[child.action] = child.explore_count
            policy /= policy.sum()
            seen.append((state.observation_tensor(), state.legal_actions_mask(), policy))
            sampled = len(seen) <= SAMPLED_MOVES
            state.apply_action(
                self.rng.choice(len(policy), p=policy) if sampled else root.best_child().action
            )
        self.buffer.extend((*position, state.returns()[0]) for position in seen)
        self.steps += len(seen)

    def _update(self):
        rows = [self.buffer[row] for row in self.rng.randint(len(self.buffer), size=self.settings[1])]
        observations, masks, policies, values = map(np.float32, zip(*rows, strict=True))
        self.model.update(
            utils.TrainInput(observation=observations, legals_mask=masks > 0, policy=policies, value=values)
        )
