"""Agents that have a policy and a value, whatever computes them."""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np

from ..envs import Legal
from ..envs.layout import Array
from ..runtime.compile.kernels import kernel
from ..runtime.errors import AgentError, InputError
from .agent import FAST, Agent

Estimate = tuple[Array, Array]  # the probabilities of the legal actions, and the values for whoever decides
Evaluator = Callable[[Array, Legal], Estimate]


class PolicyAgent(Agent):
    """Samples its actions from its policy."""

    batch_pace = FAST

    @abstractmethod
    def evaluate(self, observations: Array, masks: Array) -> tuple[Array, Array]:
        """Probabilities over all action indices, and the value for whoever decides, for a batch."""

    @abstractmethod
    def evaluate_states(self, states: Array, legal: Legal) -> tuple[Array, Array]:
        """The faster form of `evaluate`: its probabilities are those of `legal.actions`, slot by slot."""

    def evaluator(self) -> Evaluator:
        """`evaluate_states` for the many small batches of one search, which checks the outputs itself."""
        return self.evaluate_states

    def act(self, states: Array, game_ids: Array | None = None) -> Array:
        states = self.game.check_states(states, unfinished=True)
        legal = self.game.legal(states)
        slots = sample_slots(self.evaluate_states(states, legal)[0], legal.counts, self.rng)
        return legal.actions[np.arange(len(states)), slots].astype(np.int64)

    def values(self, states: Array) -> Array:
        return self.game.for_white(states, self.evaluate_states(states, self.game.legal(states))[1])

    def probabilities(self, states: Array) -> Array:
        legal = self.game.legal(states)
        return legal.spread(self.evaluate_states(states, legal)[0], len(self.game.actions))

    def check_batch(self, observations: Array, masks: Array) -> tuple[Array, Array]:
        """The arguments of `evaluate` as `float32` and `bool` arrays, or an error that says what is wrong."""
        observations = np.asarray(observations, np.float32)
        masks = np.asarray(masks, np.bool_)
        planes = self.game.encoding.shape
        actions = len(self.game.actions)
        if observations.shape != (len(masks), *planes) or masks.shape != (len(masks), actions):
            raise InputError(
                f"observations and masks must have the shapes {('n', *planes)} and "
                f"{('n', actions)}, not {observations.shape} and {masks.shape}"
            )
        if not masks.any(1).all():
            raise InputError(f"mask {masks.any(1).argmin()} allows no action")
        return observations, masks

    def check_outputs(
        self, probabilities: Array, values: Array, counts: Array | int = 1
    ) -> tuple[Array, Array]:
        """Both as they are, if finite. A finished game has a count of 0 legal actions, and so no policy."""
        if not (np.isfinite(values) & (np.isfinite(probabilities.sum(1)) | (counts == 0))).all():
            raise AgentError(
                f"the network of {self.label} puts out NaN or infinity; its training has diverged"
            )
        return probabilities, values


class TopAgent(Agent):
    """`top:AGENT`: always the likeliest action, which makes a different player from sampling."""

    batch_pace = FAST

    def __init__(self, inner: Agent, name: str) -> None:
        if not isinstance(inner, PolicyAgent):
            raise InputError(f"top: needs an agent with a network, and {name} has none")
        super().__init__(inner.game)
        self.inner = inner
        self.step = inner.step
        self.run = inner.run
        self.fingerprint = inner.fingerprint and f"top:{inner.fingerprint}"

    def act(self, states: Array, game_ids: Array | None = None) -> Array:
        states = self.game.check_states(states, unfinished=True)
        legal = self.game.legal(states)
        slots = self.inner.evaluate_states(states, legal)[0].argmax(1)
        return legal.actions[np.arange(len(states)), slots].astype(np.int64)

    def values(self, states: Array) -> Array:
        return self.inner.values(states)

    def probabilities(self, states: Array) -> Array:
        return self.inner.probabilities(states)


def sample_slots(probabilities: Array, counts: Array, rng: np.random.Generator) -> Array:
    """For each row, one of its first `counts` places, drawn with the given probabilities."""
    slots = np.empty(len(probabilities), np.int64)
    _sample(np.require(probabilities, np.float32, ("C", "W")), counts, rng.random(len(slots)), slots)
    return slots


@kernel
def _sample(probabilities: Array, counts: Array, draws: Array, slots: Array) -> None:
    for row in range(len(slots)):
        slots[row] = 0
        left = draws[row]
        for slot in range(counts[row]):
            # Rounding may leave a little over; it must not go to an action that has no chance.
            if probabilities[row, slot] > 0:
                slots[row] = slot
                left -= probabilities[row, slot]
                if left < 0:
                    break
