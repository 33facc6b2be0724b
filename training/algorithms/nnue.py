"""Learning an NNUE by self-play, from the scores of its own alpha-beta search and from the results."""

import math
from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from ...agents.search.alphabeta.searcher import Limits, Searcher, require_kernels, values_of
from ...envs import Game, Legal
from ...envs.layout import PLAYER, SQUARES, Array
from ...networks.cpu.accumulators import Quantized
from ...networks.nnue import Nnue
from ...networks.running import Outputs, shortcut
from ...runtime.errors import InputError
from ...runtime.memory import require_memory
from ..selfplay.collector import legal_slots
from ..selfplay.rollout import Rollout, Tally
from ..settings import Count, Positive, Scheduled, SelfPlaySettings, Share, Weight, Whole
from .base import SelfPlayAlgorithm
from .learner import Stats

OVERRUN = 4  # a search finishes the depth that it is at, unless that takes this many times its nodes
KEPT_COLUMNS = PLAYER + 1  # all that the network reads
POLICY_WEIGHT = 0.01  # small, so that the policy's gradient never has the score's clipped


class SelfPlayNNUE(SelfPlayAlgorithm):
    """TD(λ) over search scores, with a replay buffer of quiet positions. docs/nnue.md gives the equations."""

    class Settings(SelfPlaySettings):
        num_envs: Count = Field(64, frozen=True)
        """Games that are played at once, by all learners together."""
        n_steps: Count = 64
        """Moves in each game in a rollout."""
        batch_size: Count = 1024
        """Positions in a minibatch, of all learners together."""
        start_share: Share = 0.0
        """The share of games from the game's training starts. Chess picks those by piece values."""
        nodes: Annotated[Positive, Scheduled] = 150
        """For each move: no new depth is begun after so many. A list gives a schedule."""
        noise: Annotated[Whole, Field(ge=0, le=5000)] = 8
        """The most that is added to or taken from the network's scores, so that games differ."""
        opening_squares: Annotated[Whole, Field(ge=0, le=SQUARES)] = 12
        """Moves are random while fewer squares than this differ from the start."""
        random_share: Share = 0.02
        """The chance of a random move after that."""
        td_lambda: Share = 0.75
        """The weight of what came later in the game, beside the search's own score."""
        gamma: Share = 0.999
        """The discount for each move, which makes a near win worth more than a distant one."""
        buffer_size: Count = 2_000_000
        """The most positions that are kept, by all learners together."""
        buffer_share: Annotated[Share, Field(gt=0), Scheduled] = 0.04
        """The most that is kept of all positions so far. A list gives a schedule."""
        replay_ratio: Positive = 6.0
        """Positions that are learned from, for each that is played."""
        weight_decay: Weight = 0.5
        """As in AdamW, on the weights that a square shares with no other."""

    policy: Nnue  # type: ignore[assignment]

    def __init__(self, game: Game | str = "chess", **keywords: Any) -> None:
        if keywords.get("network") is None and keywords.get("init") is None:
            keywords["network"] = "nnue"
        super().__init__(game, **keywords)
        require_kernels(self.game)
        if not (isinstance(self.policy, Nnue) and shortcut(self.policy, "quantize")):
            raise InputError(
                f"{type(self).__name__} trains the network nnue, not {type(self.policy).__name__}"
            )
        require_memory(4 * self.buffer_size * KEPT_COLUMNS, f"buffer_size={self.buffer_size}")
        self.positions = np.zeros((0, KEPT_COLUMNS), np.int8)  # the oldest first
        self.targets = np.zeros(0, np.float32)  # for whoever decides
        self._quantized: Quantized | None = None

    # Playing.

    def _collect(self) -> Tally:
        self._quantized = self.policy.quantize()
        try:
            return super()._collect()
        finally:
            self._quantized = None

    def choose_actions(
        self, states: Array, legal: Legal, outputs: Outputs, rng: np.random.Generator
    ) -> tuple[Array, dict[str, Array]]:
        searcher, nodes = (
            Searcher(self.game, self._quantized or self.policy.quantize()),
            self.current("nodes"),
        )
        searcher.noise, salts = self.noise, rng.integers(2**63, size=len(states))
        found = searcher.search(states, salts, Limits(math.ceil(OVERRUN * nodes)), enough=math.ceil(nodes))
        opening = (states[:, :SQUARES] != self.game.start_state()[:SQUARES]).sum(1) < self.opening_squares
        # Where a frozen opponent decides, `legal` holds one action, which stands in for the opponent's.
        strays = opening | (rng.random(len(states)) < self.random_share) | (legal.counts == 1)
        extras = {name: found[name] for name in ("action", "score", "quiet", "depth", "nodes")}
        return np.where(strays, legal.sample(rng), found["action"]), extras | {
            "log_probs": np.zeros(len(states))
        }

    # Learning.

    def compute_targets(self, rollout: Rollout) -> Array:
        """White's λ-returns. After a move that the search did not choose, what came later says nothing."""
        searched = values_of(rollout.extras["score"]) * rollout.signs
        weights = self.td_lambda * (rollout.actions == rollout.extras["action"])
        targets, later = np.empty(searched.shape, np.float32), searched[-1]
        for step in reversed(range(len(targets))):
            later = np.where(rollout.endings[step] != 0, rollout.rewards[step], later)
            later = targets[step] = self.gamma * (searched[step] + weights[step] * (later - searched[step]))
        return targets

    def train(self, rollout: Rollout) -> None:
        self._remember(rollout)
        rng, rows = self.generator("replay"), self.batch_size // self.team.size
        updates = math.ceil(self.replay_ratio * self.n_envs * self.n_steps / self.batch_size)
        # The policy sees each searched move once, and needs no buffer.
        states, best = rollout.states.reshape(-1, self.game.width), rollout.extras["action"].ravel()
        lessons = np.resize(rng.permutation(len(best)), (updates, max(len(best) // updates, self.threads)))
        decay = -math.expm1(-self.weight_decay * self.current("learning_rate"))
        for lesson in lessons:
            drawn = rng.integers(len(self.targets), size=rows if len(self.targets) else 0)
            self.compute_gradients(
                self.loss, self.positions[drawn], self.targets[drawn], states[lesson], best[lesson]
            )
            self.apply_gradients()
            self.policy.decay(decay)
        for name in ("depth", "nodes"):
            self.logger.record(f"search/{name}", float(rollout.extras[name].mean()))
        self.logger.record("train/buffer_positions", len(self.targets) * self.team.size)

    def loss(self, positions: Array, targets: Array, states: Array, best: Array) -> tuple[Tensor, Stats]:
        value_loss = (self.policy.scores(positions).tanh() - self.tensor(targets)).square().mean()
        legal = self.game.legal(states).take(slice(None))
        logits, slots = self.run_network(states, legal).logits, self.tensor(legal_slots(legal, best))
        policy_loss = functional.cross_entropy(logits, slots)
        return value_loss + POLICY_WEIGHT * policy_loss, {
            "value_loss": value_loss,
            "policy_loss": policy_loss,
        }

    def _remember(self, rollout: Rollout) -> None:
        """Only quiet positions are kept, since the search judges no others."""
        quiet = rollout.extras["quiet"]
        positions, targets = (
            rollout.states[quiet, :KEPT_COLUMNS],
            (self.compute_targets(rollout) * rollout.signs)[quiet],
        )
        most = min(self.buffer_size, int(self.current("buffer_share") * self.num_timesteps)) // self.team.size
        first = max(0, len(self.targets) - max(0, most - len(targets)))
        self.positions = np.concatenate([self.positions[first:], positions.astype(np.int8)])
        self.targets = np.concatenate([self.targets[first:], targets.astype(np.float32)])

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"positions": self.positions, "targets": self.targets}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        self.positions, self.targets = state["positions"], state["targets"]
