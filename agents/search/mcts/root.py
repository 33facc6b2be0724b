"""The rules for choosing at the root: where each simulation begins, and what the search concludes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ....envs.actions import NO_ACTION
from ....envs.layout import Array
from ....runtime.errors import InputError
from .forest import Forest, Roots
from .settings import GUMBEL, SearchSettings


class Verdict(NamedTuple):
    policy: Array  # (n, slots): the improved policy
    slots: Array  # (n,): of the actions to play
    values: Array  # (n,): for whoever decides


class Puct:
    """The root chooses as every other node does, with constants of its own. This is `tilted` and `puct`."""

    def __init__(
        self, forest: Forest, width: int, settings: SearchSettings, budget: int, rng: np.random.Generator
    ) -> None:
        self.forest = forest
        self.width = width
        self.settings = settings
        self.budget = budget
        self.rng = rng
        self.trees = np.arange(len(forest.trees))
        if settings.dirichlet_share:
            # In logs, since for a small alpha every gamma variate of a row can round to 0.
            alpha = settings.dirichlet_alpha
            legal = self.roots().actions != NO_ACTION
            logs = np.log(rng.gamma(alpha + 1, size=legal.shape)) - rng.exponential(size=legal.shape) / alpha
            forest.add_noise(softmax(np.where(legal, logs, -np.inf)), settings.dirichlet_share)

    def roots(self) -> Roots:
        return self.forest.roots(self.width)

    def plan(self, allowed: Array, elapsed: float) -> tuple[Array, Array | None]:
        """The root of each simulation of the next round, and any slots that they must begin with.

        `allowed` is how many simulations each tree may take, and `elapsed` the share of the time used.
        """
        return self.trees.repeat(allowed), None

    def conclude(self, roots: Roots) -> Verdict:
        settings = self.settings
        tried = roots.visits > 0
        merits = np.where(tried, roots.logits + settings.root_trust * roots.action_values, -np.inf)
        if settings.backup == "visits":
            policy = roots.visits / roots.visits.sum(1, keepdims=True)
        else:
            policy = softmax(merits)
        if settings.temperature:
            with np.errstate(divide="ignore"):
                merits = np.log(policy) + settings.temperature * self.rng.gumbel(size=policy.shape)
        else:  # they settle a tie in visits
            merits[policy < policy.max(1, keepdims=True)] = -np.inf
        return Verdict(policy, merits.argmax(1), roots.values)


class Scored(Puct):
    """The user's function scores the root's actions before each simulation, which takes the best."""

    def plan(self, allowed: Array, elapsed: float) -> tuple[Array, Array]:
        assert callable(self.settings.rule)
        roots = self.roots()
        going = np.flatnonzero(allowed)
        legal = roots.actions != NO_ACTION
        scores = np.asarray(self.settings.rule(roots))
        if scores.shape != legal.shape or scores.dtype.kind not in "biuf":
            found = f"{scores.dtype} of shape {scores.shape}"
            raise InputError(f"a search's rule must return numbers of shape {legal.shape}, not {found}")
        if np.isnan(scores[legal]).any():
            raise InputError("a search's rule scored a legal action NaN, which is an untried action's value")
        return going, np.where(legal, scores, -np.inf)[going].argmax(1)


class Gumbel(Puct):
    """Sequential halving among actions drawn without replacement.

    Danihelka et al., *Policy improvement by planning with Gumbel* (2022). The phases share the budget
    equally, whether it is of simulations, nodes or time.
    """

    def __init__(
        self, forest: Forest, width: int, settings: SearchSettings, budget: int, rng: np.random.Generator
    ) -> None:
        super().__init__(forest, width, settings, budget, rng)
        roots = self.roots()
        legal = roots.actions != NO_ACTION
        self.logits = np.log(roots.priors, out=np.full(legal.shape, -np.inf), where=legal)
        self.drawn = self.logits + (
            settings.gumbel_scale and settings.gumbel_scale * rng.gumbel(size=legal.shape)
        )
        self.alive = np.minimum(legal.sum(1), min(settings.considered, budget))
        # Slots, the best first. Only the first `alive` of a row are still in the running.
        self.ranking = np.argsort(-self.drawn, axis=1, kind="stable")[:, : self.alive.max()]
        self.phase = np.ones_like(self.alive)
        self.phases = np.ceil(np.log2(self.alive)).clip(min=1)

    def plan(self, allowed: Array, elapsed: float) -> tuple[Array, Array]:
        spent = self.forest.trees["spent"]
        expected = np.minimum(self.budget, spent / elapsed) if elapsed and spent.any() else self.budget
        left = expected * self.phase / self.phases - spent
        due = (spent > 0) & (allowed > 0) & (left < self.alive) & (self.phase < self.phases)
        if due.any():
            self.ranking[due] = self._ranked(self.roots())[due]
            self.alive[due] = (self.alive[due] + 1) // 2
            self.phase[due] = self.phase[due] + 1
            left = expected * self.phase / self.phases - spent
        turns = (np.minimum(allowed, left) // self.alive).clip(min=1).astype(np.int64)  # for each of them
        counts = np.minimum(turns * self.alive, self.budget - spent) * (allowed > 0)
        owners = self.trees.repeat(counts)
        places = np.arange(len(owners)) - (counts.cumsum() - counts)[owners]
        return owners, self.ranking[owners, places % self.alive[owners]]

    def conclude(self, roots: Roots) -> Verdict:
        completed = completed_values(roots)
        policy = softmax(self.logits + self._sigma(roots, completed))
        return Verdict(policy, self._ranked(roots)[:, 0], (policy * completed).sum(1))

    def _ranked(self, roots: Roots) -> Array:
        scores = np.take_along_axis(self.drawn + self._sigma(roots, completed_values(roots)), self.ranking, 1)
        scores[np.arange(scores.shape[1]) >= self.alive[:, None]] = -np.inf
        return np.take_along_axis(self.ranking, np.argsort(-scores, axis=1, kind="stable"), 1)

    def _sigma(self, roots: Roots, values: Array) -> Array:
        """Values as logits. They count for more as the visits grow."""
        low = -1.0
        high = 1.0
        if self.settings.rescale:
            legal = roots.actions != NO_ACTION
            low = values.min(1, keepdims=True, where=legal, initial=1)
            high = values.max(1, keepdims=True, where=legal, initial=-1)
        scale = (self.settings.c_visit + roots.visits.max(1, keepdims=True)) * self.settings.c_scale
        return scale * (values - low) / np.maximum(high - low, 1e-8)


def rule_of(settings: SearchSettings) -> Callable[..., Puct]:
    return Scored if callable(settings.rule) else Gumbel if settings.rule == GUMBEL else Puct


def completed_values(roots: Roots) -> Array:
    """An untried action gets a mix of the network's value and the policy's mean over those tried."""
    tried = roots.visits > 0
    visits = roots.visits.sum(1)
    values = np.where(tried, roots.action_values, 0)
    weights = roots.priors * tried
    mixed = (roots.estimates + visits * (weights * values).sum(1) / weights.sum(1)) / (1 + visits)
    return np.where(tried, values, mixed[:, None])


def softmax(logits: Array) -> Array:
    weights = np.exp(logits - logits.max(1, keepdims=True))
    return weights / weights.sum(1, keepdims=True)
