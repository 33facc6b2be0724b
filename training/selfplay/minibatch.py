"""Some decisions of a rollout, as tensors for a loss."""

from dataclasses import dataclass, field, replace

import numpy as np
from torch import Tensor

from ...envs import Legal
from ...envs.layout import Array
from ...networks.running import Outputs, to_device


@dataclass(kw_only=True)
class Minibatch:
    """What `SelfPlayPPO.loss` gets. Values, advantages and returns are those of whoever decides."""

    states: Array
    legal: Legal
    slots: Tensor
    """The place of the action taken in `legal.actions`."""
    learned: Tensor
    """1 for the learner's decisions and 0 for a frozen opponent's."""
    old_log_probs: Tensor
    old_values: Tensor
    advantages: Tensor
    returns: Tensor
    rows: Array | None = None
    """Which decisions of the rollout these are, counted through `rollout.actions.ravel()`."""
    extras: dict[str, Tensor] = field(default_factory=dict)
    """Their rows of `rollout.extras`."""
    chances: Array | None = None
    """For advantage filtering: the chance that each row had of being drawn, or 0 if it was not drawn."""
    weights: Tensor | float = 1.0
    """How many decisions each row stands for in `mean` and `learned_mean`."""
    stats: dict[str, Tensor | float] = field(default_factory=dict)
    """Numbers that `loss` puts here are averaged and logged under `train/`."""
    outputs: Outputs | None = field(default=None, init=False, repr=False)
    """Kept by `SelfPlayPPO.forward`. A copy made with `dataclasses.replace` starts without them."""

    def mean(self, values: Tensor) -> Tensor:
        """The mean over all decisions. It stays unbiased under advantage filtering.

        Args:
            values: Shape `(n,)`.

        Returns:
            A tensor of one number.
        """
        return (values * self.weights).mean()

    def learned_mean(self, values: Tensor) -> Tensor:
        """The mean over the learner's own decisions, which leaves out a frozen opponent's.

        Args:
            values: Shape `(n,)`.

        Returns:
            A tensor of one number.
        """
        counts = self.learned * self.weights
        return (values * counts).sum() / counts.sum().clamp(min=1)

    def filtered(self) -> "Minibatch":
        """The rows that were drawn, with the weights that keep its two means unbiased."""
        if self.chances is None or len(self.chances) != len(self.states):  # or a loss has added rows
            return self
        drawn, weights = drawn_rows(self.chances)
        device = self.slots.device
        places = to_device(drawn, device)
        earlier_weights = self.weights[places] if isinstance(self.weights, Tensor) else self.weights
        batch = replace(
            self,
            states=self.states[drawn],
            legal=self.legal.take(drawn),
            slots=self.slots[places],
            learned=self.learned[places],
            old_log_probs=self.old_log_probs[places],
            old_values=self.old_values[places],
            advantages=self.advantages[places],
            returns=self.returns[places],
            rows=None if self.rows is None else self.rows[drawn],
            extras={name: column[places] for name, column in self.extras.items()},
            chances=None,
            weights=earlier_weights * to_device(weights, device),
        )
        if self.outputs is not None:
            batch.outputs = _rows_of(self.outputs, places)
        return batch


def drawn_rows(chances: Array) -> tuple[Array, Array]:
    """The rows whose chance is above 0, and how many of all rows each stands for, with a mean of about 1."""
    drawn = np.flatnonzero(chances)
    if not len(drawn):  # a loss needs a row, which here counts for nothing
        return np.zeros(1, np.intp), np.zeros(1, np.float32)
    weights = len(drawn) / len(chances) / chances[drawn]
    return drawn, weights.astype(np.float32)


def _rows_of(outputs: Outputs, places: Tensor) -> Outputs:
    extras = {name: column[places] for name, column in outputs.extras.items()}
    return Outputs(outputs.logits[places], outputs.values[places], extras)
