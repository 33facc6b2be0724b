"""A loss of your own: PPO, plus a pull towards the scripted player that fades as training goes on.

trono train smoke algorithm=examples/own_loss.py:Kickstarted imitation=0.5
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from trono.training import Minibatch, SelfPlayPPO


class Kickstarted(SelfPlayPPO):
    class Settings(SelfPlayPPO.Settings):
        imitation: float = 1.0
        """The weight of the pull, at the start."""

    def loss(self, batch: Minibatch) -> Tensor:
        # A new generator for each call keeps threads apart, and a resumed run exact.
        advice = self.game.greedy(batch.states, np.random.default_rng([self.seed, self.rollouts]))
        # There is a logit for each slot of `batch.legal.actions`, and not for each action index.
        logits, _ = self.forward(batch)
        slots = torch.as_tensor((batch.legal.actions == advice[:, None]).argmax(1), device=self.device)
        surprise = batch.learned_mean(cross_entropy(logits, slots, reduction="none"))
        batch.stats["imitation_loss"] = surprise  # logged as train/imitation_loss
        return super().loss(batch) + self.imitation * (1 - self.progress) * surprise
