"""A learner that times its own stages, for the benchmarks."""

import collections
import time

from trono.training import SelfPlayPPO


class Timed(SelfPlayPPO):
    """Leaves out its first two rollouts, which load the kernels and fill the caches."""

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.spent = collections.Counter()

    def collect_rollout(self, collectors):
        self.rollout = self._timed("collect", super().collect_rollout, collectors)
        return self.rollout

    def train(self, rollout, spread):
        self._timed("learn", super().train, rollout, spread)

    def _descend(self, shares):
        return self._timed("optimiser", super()._descend, shares)

    def _timed(self, stage, work, *arguments):
        start, result = time.perf_counter(), work(*arguments)
        self.spent[stage] += (time.perf_counter() - start) * (self.rollouts > 2)
        return result

    def microseconds(self, stage):
        """For each step. Learning is the gradients and the optimiser."""
        seconds = self.spent["learn"] - self.spent["optimiser"] if stage == "gradients" else self.spent[stage]
        return 1e6 * seconds / ((self.rollouts - 2) * self.n_envs * self.n_steps)
