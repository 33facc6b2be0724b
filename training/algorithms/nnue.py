"""Learning an NNUE by self-play, from the scores of its own alpha-beta search and from the results."""

import math
from typing import Annotated, Any

import numpy as np
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from ...agents.search.alphabeta.parameters import Margins
from ...agents.search.alphabeta.searcher import Limits, Searcher, require_kernels, values_of
from ...envs import Game, Legal
from ...envs.layout import PLAYER, SQUARES, Array
from ...networks.cpu.accumulators import Quantized
from ...networks.nnue import Nnue
from ...networks.running import Outputs, shortcut
from ...runtime.errors import InputError
from ...runtime.memory import require_memory
from ..gradients import Stats
from ..sb3 import SelfPlayAlgorithm
from ..selfplay.collector import legal_slots
from ..selfplay.curriculum import Starts
from ..selfplay.rollout import SELF_PLAY, Rollout, Tally
from ..settings import Count, NumberOrSchedule, Positive, Scheduled, SelfPlaySettings, Share, Weight, Whole
from .replay import ReplayBuffer

# The network cannot see the fifty-move clock, so that must not scale its targets.
MARGINS = Margins(fifty_move_fade=0)
DECIDED = 0.85  # a value
OVERRUN = 8  # a search finishes the depth that it is at, unless that takes this many times its nodes
KEPT_COLUMNS = PLAYER + 1  # all that the network reads
ROW_COST = 6.0  # of learning from a position, in units of the setting `nodes`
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
        random_starts: Share | None = 0.0
        """The share of games that begin with random actions. `opening_squares` varies them already."""
        nodes: Annotated[Positive, Scheduled] = 150
        """For each move: no new depth is begun after so many. A list gives a schedule."""
        noise: Annotated[Whole, Field(ge=0, le=5000)] = 8
        """The most that is added to or taken from the network's scores, so that games differ."""
        opening_squares: Annotated[Whole, Field(ge=0, le=SQUARES)] = 12
        """Moves are random while fewer squares than this differ from the start."""
        random_share: Share = 0.02
        """The chance of a random move after that."""
        adjudication: Share = 0.0
        """The chance, between two rollouts, that a game which is all but decided gives way to a new one."""
        td_lambda: Share = 0.75
        """The weight of what came later in the game, beside the search's own score."""
        gamma: Share = 0.999
        """The discount for each move, which makes a near win worth more than a distant one."""
        buffer_size: Count = 2_000_000
        """The most positions that are kept, by all learners together."""
        buffer_share: Annotated[Share, Field(gt=0), Scheduled] = 0.04
        """The most that is kept of all positions so far. A list gives a schedule."""
        replay_ratio: Annotated[Positive, Scheduled] = 6.0
        """Positions that are learned from, for each that is played. A list gives a schedule."""
        weight_decay: Annotated[Weight, Scheduled] = 5.0
        """As in AdamW whatever the `optimizer`, on the first layer. A list gives a schedule."""

    nodes: NumberOrSchedule
    noise: int
    opening_squares: int
    random_share: float
    adjudication: float
    td_lambda: float
    gamma: float
    buffer_size: int
    buffer_share: NumberOrSchedule
    replay_ratio: NumberOrSchedule
    policy: Nnue

    many_learners = True
    learns_from_buffer = True
    default_network = "nnue"
    decays_by_itself = True

    def __init__(self, game: Game | str = "chess", **keywords: Any) -> None:
        super().__init__(game, **keywords)
        require_kernels(self.game)
        if not (isinstance(self.policy, Nnue) and shortcut(self.policy, "quantize")):
            given = type(self.policy).__name__
            raise InputError(f"{type(self).__name__} trains the network nnue, not {given}")
        require_memory(4 * self.buffer_size * KEPT_COLUMNS, f"buffer_size={self.buffer_size}")
        self.buffer = ReplayBuffer(self.buffer_size)
        self._quantized: Quantized | None = None

    # Playing.

    def collect_rollout(self) -> Tally:
        if self.adjudication:
            self._adjudicate()
        self._quantized = self.policy.quantize()
        try:
            return super().collect_rollout()
        finally:
            self._quantized = None

    def choose_actions(
        self, states: Array, legal: Legal, outputs: Outputs, rng: np.random.Generator
    ) -> tuple[Array, dict[str, Array]]:
        searcher = Searcher(self.game, self._quantized or self.policy.quantize(), ("mate_search",), MARGINS)
        searcher.noise = self.noise
        nodes = self.current("nodes")
        salts = rng.integers(2**63, size=len(states))
        found = searcher.search(states, salts, Limits(math.ceil(OVERRUN * nodes)), enough=math.ceil(nodes))

        changed_squares = (states[:, :SQUARES] != self.game.start_state()[:SQUARES]).sum(1)
        in_opening = changed_squares < self.opening_squares
        exploring = rng.random(len(states)) < self.random_share
        # Where a frozen opponent decides, `legal` holds one action, which stands in for the opponent's.
        forced = legal.counts == 1
        actions = np.where(in_opening | exploring | forced, legal.sample(rng), found["action"])
        extras = {name: found[name] for name in ("action", "score", "quiet", "depth", "nodes")}
        return actions, extras | {"log_probs": np.zeros(len(states))}

    def _adjudicate(self) -> None:
        """No return spans two rollouts, so the game needs no result. Scattered games teach how to finish."""
        games = self.games
        rng = self.generator("adjudication")
        is_ordinary = games.regular & (games.opponents == SELF_PLAY)
        decided = is_ordinary & (np.abs(self.state_values(games.states)) > DECIDED)
        rows = np.flatnonzero(decided & (rng.random(len(decided)) < self.adjudication))
        Starts(self.game, self._variety(), len(decided), rng).restart(games, rows)

    # Learning.

    def compute_targets(self, rollout: Rollout) -> Array:
        """White's λ-returns. After a move that the search did not choose, what came later says nothing."""
        searched = values_of(rollout.extras["score"]) * rollout.signs
        weights = self.td_lambda * (rollout.actions == rollout.extras["action"])
        targets = np.empty(searched.shape, np.float32)
        later = searched[-1]
        for step in reversed(range(len(targets))):
            later = np.where(rollout.endings[step] != 0, rollout.rewards[step], later)
            later = self.gamma * (searched[step] + weights[step] * (later - searched[step]))
            targets[step] = later
        return targets

    def learning_share(self) -> float:
        learning = ROW_COST * self.current("replay_ratio")
        return learning / (learning + self.current("nodes"))

    def train(self, rollout: Rollout) -> None:
        self._remember(rollout)
        rng = self.generator("replay")
        updates = math.ceil(self.current("replay_ratio") * self.num_envs * self.n_steps / self.batch_size)
        # The policy sees each searched move once, and needs no buffer.
        states = rollout.states.reshape(-1, self.game.width)
        best = rollout.extras["action"].ravel()
        policy_batch_size = max(len(best) // updates, self.team_shape.threads)
        policy_batches = np.resize(rng.permutation(len(best)), (updates, policy_batch_size))
        decay = self.current("weight_decay") * self.current("learning_rate")
        for rows in policy_batches:
            positions, targets = self.buffer.sample(self.batch_size // self.team.size, rng)
            self.compute_gradients(self.loss, positions, targets, states[rows], best[rows])
            self.apply_gradients()
            self.policy.decay(decay)
        self.logger.record("search/depth", float(rollout.extras["depth"].mean()))
        self.logger.record("search/nodes", float(rollout.extras["nodes"].mean()))
        self.logger.record("train/buffer_positions", len(self.buffer) * self.team.size)

    def loss(self, positions: Array, targets: Array, states: Array, best: Array) -> tuple[Tensor, Stats]:
        # Unlike a squared error, cross-entropy still tells a won position from one that is nearer to mate.
        log_odds = 2 * self.policy.scores(self.turned(positions))
        expected_points = (1 + self.tensor(targets)) / 2
        value_loss = 2 * functional.binary_cross_entropy_with_logits(log_odds, expected_points)
        legal = self.game.legal(states).take(slice(None))
        logits = self.run_network(states, legal).logits
        policy_loss = functional.cross_entropy(logits, self.tensor(legal_slots(legal, best)))
        stats: Stats = {"value_loss": value_loss, "policy_loss": policy_loss}
        return value_loss + POLICY_WEIGHT * policy_loss, stats

    def _remember(self, rollout: Rollout) -> None:
        """Only quiet positions are kept, since the search judges no others."""
        quiet = rollout.extras["quiet"]
        positions = rollout.states[quiet, :KEPT_COLUMNS]
        targets = (self.compute_targets(rollout) * rollout.signs)[quiet]  # for whoever decides
        scheduled = min(self.buffer_size, int(self.current("buffer_share") * self.num_timesteps))
        self.buffer.capacity = max(scheduled, len(targets) * self.team.size)  # the newest always stay
        self.buffer.add(positions=positions.astype(np.int8), targets=targets.astype(np.float32))
