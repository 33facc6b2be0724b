"""Gumbel AlphaZero on Pgx's Connect Four, with mctx's search and a residual network, all compiled by JAX."""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
import mctx
import numpy as np
import optax
import pgx

ENV = pgx.make("connect_four")
ROLLOUT = 32  # steps between updates, so that most positions see their game's end
OPENING_POOL = 4096


class Network(nn.Module):
    channels: int
    blocks: int

    @nn.compact
    def __call__(self, observation):
        planes = nn.relu(nn.Conv(self.channels, (3, 3))(observation.astype(jnp.float32)))
        for _ in range(self.blocks):
            inner = nn.relu(nn.Conv(self.channels, (3, 3))(planes))
            planes = nn.relu(
                planes + nn.Conv(self.channels, (3, 3), kernel_init=nn.initializers.zeros)(inner)
            )
        hidden = nn.relu(nn.Conv(8, (1, 1))(planes)).reshape(len(planes), -1)
        hidden = nn.relu(nn.Dense(128)(hidden))
        return nn.Dense(ENV.num_actions)(hidden), jnp.tanh(nn.Dense(1)(hidden)[:, 0])


def choose_rows(flags, ones, others):
    return jax.tree.map(lambda a, b: jnp.where(flags.reshape(-1, *[1] * (a.ndim - 1)), a, b), ones, others)


def masked(logits, state):
    return jnp.where(state.legal_action_mask, logits, jnp.finfo(logits.dtype).min)


class Learner:
    def __init__(self, seed, channels, blocks, simulations, games, batch, rate, reuse, random_plies, mirror):
        self.settings = simulations, games, batch, reuse, random_plies, mirror
        self.network = Network(channels, blocks)
        self.rate = rate
        self.optimizer = optax.inject_hyperparams(optax.adam)(rate)
        self.key, first, second = jax.random.split(jax.random.PRNGKey(seed), 3)
        self.weights = self.network.init(first, jnp.zeros((1, 6, 7, 2)))
        self.moments = self.optimizer.init(self.weights)
        self.states = self._openings(second, games)
        self.steps = 0
        self.rng = np.random.default_rng(seed)
        # Compiled ahead, so that the clock never sees it.
        self._play = jax.jit(self._rollout).lower(self.weights, self.states, self.key).compile()
        _, _, lessons = self._play(self.weights, self.states, self.key)
        rows = np.zeros(batch, np.int32)
        arguments = self.weights, self.moments, lessons, rows, np.float32(rate)
        self._update = jax.jit(self._step).lower(*arguments).compile()
        jax.block_until_ready(lessons)

    def learn(self, progress):
        _, games, batch, reuse, _, _ = self.settings
        rate = np.float32(self.rate * (1 - 0.97 * progress))
        self.states, self.key, lessons = self._play(self.weights, self.states, self.key)
        # On a CPU, a convolution's gradient is many times slower inside a compiled loop.
        for _ in range(reuse * ROLLOUT * games // batch):
            rows = self.rng.integers(len(lessons[0]), size=batch, dtype=np.int32)
            self.weights, self.moments = self._update(self.weights, self.moments, lessons, rows, rate)
        jax.block_until_ready(self.weights)
        self.steps += ROLLOUT * games

    def top_moves(self, histories):
        states = positions(tuple(map(tuple, histories)))
        return np.asarray(masked(self.network.apply(self.weights, states.observation)[0], states).argmax(1))

    def _openings(self, key, count):
        first, second, third = jax.random.split(key, 3)
        most = self.settings[4]
        plies = jax.random.randint(second, (count,), 0, most + 1)

        def play(states, ply):
            actions = jax.random.categorical(jax.random.fold_in(third, ply), masked(jnp.zeros(7), states))
            after = jax.vmap(ENV.step)(states, actions)
            return choose_rows((ply < plies) & ~after.terminated, after, states), None

        return jax.lax.scan(play, jax.vmap(ENV.init)(jax.random.split(first, count)), jnp.arange(most))[0]

    def _expand(self, weights, key, actions, states):
        movers = states.current_player
        states = jax.vmap(ENV.step)(states, actions)
        logits, values = self.network.apply(weights, states.observation)
        found = mctx.RecurrentFnOutput(
            reward=states.rewards[jnp.arange(len(actions)), movers],
            discount=jnp.where(states.terminated, 0.0, -1.0),
            prior_logits=masked(logits - logits.max(1, keepdims=True), states),
            value=jnp.where(states.terminated, 0.0, values),
        )
        return found, states

    def _rollout(self, weights, states, key):
        simulations, games, _, _, _, mirror = self.settings
        key, for_openings, for_play = jax.random.split(key, 3)
        openings = self._openings(for_openings, OPENING_POOL)

        def play(states, key):
            for_search, for_restarts = jax.random.split(key)
            logits, values = self.network.apply(weights, states.observation)
            root = mctx.RootFnOutput(prior_logits=logits, value=values, embedding=states)
            found = mctx.gumbel_muzero_policy(
                weights,
                for_search,
                root,
                self._expand,
                simulations,
                invalid_actions=~states.legal_action_mask,
            )
            after = jax.vmap(ENV.step)(states, found.action)
            rewards = after.rewards[jnp.arange(games), states.current_player]
            drawn = jax.random.randint(for_restarts, (games,), 0, OPENING_POOL)
            fresh = jax.tree.map(lambda column: column[drawn], openings)
            seen = states.observation, found.action_weights, rewards, after.terminated
            return choose_rows(after.terminated, fresh, after), seen

        states, (observations, policies, rewards, ends) = jax.lax.scan(
            play, states, jax.random.split(for_play, ROLLOUT)
        )

        def back_up(later, step):
            reward, ended = step
            value = jnp.where(ended, reward, -later)
            return value, value

        # A game that is still going takes the network's value, so that no position is wasted.
        last_values = self.network.apply(weights, states.observation)[1]
        returns = jax.lax.scan(back_up, last_values, (rewards, ends), reverse=True)[1]
        observations = observations.reshape(-1, 6, 7, 2)
        policies = policies.reshape(-1, 7)
        returns = returns.reshape(-1)
        if mirror:
            observations = jnp.concatenate([observations, observations[:, :, ::-1]])
            policies = jnp.concatenate([policies, policies[:, ::-1]])
            returns = jnp.concatenate([returns, returns])
        return states, key, (observations, policies, returns)

    def _step(self, weights, moments, lessons, rows, rate):
        observations, policies, returns = lessons

        def loss(weights):
            logits, values = self.network.apply(weights, observations[rows])
            return (
                optax.softmax_cross_entropy(logits, policies[rows]) + (values - returns[rows]) ** 2
            ).mean()

        moments.hyperparams["learning_rate"] = rate
        changes, moments = self.optimizer.update(jax.grad(loss)(weights), moments)
        return optax.apply_updates(weights, changes), moments


@functools.cache
def positions(histories):
    states = jax.vmap(ENV.init)(jax.random.split(jax.random.PRNGKey(0), len(histories)))
    for ply in range(max(map(len, histories))):
        actions = jnp.array([history[ply] if ply < len(history) else 0 for history in histories])
        going = jnp.array([ply < len(history) for history in histories])
        states = choose_rows(going, jax.vmap(ENV.step)(states, actions), states)
    return states
