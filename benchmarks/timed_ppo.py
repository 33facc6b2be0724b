"""A learner that times its own stages, for the benchmarks."""

import collections
import time

from trono.training import SelfPlayPPO

WARM_UP = 2  # rollouts, which load the kernels and fill the caches
STAGES = ("collect", "gradients", "update")


class Timed(SelfPlayPPO):
    """With several learners these are the first one's times, and `update` includes its waiting."""

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.spent = collections.Counter()

    def collect_rollout(self):
        return self._timed("collect", super().collect_rollout)

    def learn_from_rollout(self):
        self._timed("learn", super().learn_from_rollout)

    def apply_gradients(self):
        self._timed("apply", super().apply_gradients)

    def _timed(self, stage, work, *arguments):
        start, result = time.perf_counter(), work(*arguments)
        self.spent[stage] += (time.perf_counter() - start) * (self.rollouts > WARM_UP)
        return result

    def microseconds(self):
        """For each step of all learners together, by stage."""
        spent, steps = self.spent, (self.rollouts - WARM_UP) * self.n_envs * self.n_steps
        parts = spent["collect"], spent["learn"] - spent["apply"], spent["apply"]
        return {stage: 1e6 * seconds / steps for stage, seconds in zip(STAGES, parts, strict=True)}
