"""Behavioural cloning: a policy from the actions in recorded games, and a value from their results."""

import collections
import math
import os
import warnings
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Self

import numpy as np
import torch
from pydantic import BeforeValidator, Field
from torch import Tensor, nn
from torch.nn import functional

from ...arena.records.selection import Selection, listed
from ...arena.terminal import counting
from ...envs import Game
from ...envs.layout import Array, deciders_sign
from ...runtime.errors import InputError, TronoWarning
from ..dataset import Dataset, Examples, Source, game_of_records, require_game
from ..gradients import Stats
from ..sb3 import SelfPlayAlgorithm
from ..selfplay.collector import legal_slots
from ..selfplay.rollout import Rollout, Tally
from ..settings import Budget, Count, Decay, SelfPlaySettings, SettingError, Weight

EVALUATION_STEPS = 500_000  # between looks at the held-out games
EVALUATION_ROWS = 2048  # at a time
#: The keys that say how games are played, which here none are.
SELF_PLAY_KEYS = (
    *("start_share", "curriculum_timesteps", "random_starts", "random_plies"),
    *("scatter_share", "scatter_league", "scatter_ageing"),
    *("league_share", "opponents", "learner_side", "actors"),
)

Text = Annotated[
    str, BeforeValidator(lambda value: str(value) if isinstance(value, int | os.PathLike) else value)
]
Texts = Annotated[list[str], BeforeValidator(listed)]


class Imitation(SelfPlayAlgorithm):
    """Behavioural cloning: a policy from recorded actions, and a value from the games' results.

    It takes every field of `Settings` as a keyword, as in `Imitation(records="games.jsonl").learn(100_000)`.
    A step is one recorded decision. Without `game`, it is that of the records. To change it, override `loss`.
    """

    class Settings(SelfPlaySettings):
        records: Text = Field(frozen=True)
        """A file of Trono's records, or of PGN."""
        player: Texts = Field([], frozen=True)
        """Learn only the decisions of this player, or of these."""
        result: Texts = Field([], frozen=True)
        """Learn only from a side's `win`, `draw` or `loss`, or from a game's `1-0`, `0-1` or `1/2-1/2`."""
        where: Texts = Field([], frozen=True)
        """Learn only from games whose tags meet these conditions, such as `WhiteElo>=2000`."""
        max_games: Count | None = Field(None, frozen=True)
        """Stop reading once so many readable games have been chosen."""
        held_out: Decay = Field(0.05, frozen=True)
        """The share of the games that is never learned from, and gives the held-out loss and accuracy."""
        vf_coef: Weight = 0.5
        """The weight of the value loss."""

        @classmethod
        def check(cls, values: Mapping[str, Any], beside: Iterable[str] = ()) -> Self:
            for key in SELF_PLAY_KEYS:
                if values.get(key) and values[key] != cls.model_fields[key].default:
                    raise SettingError(f"{key} is for self-play, and Imitation plays no games", key)
            settings = super().check(values, beside)
            Selection.of(settings.player, settings.result, settings.where)
            return settings

    records: str
    player: list[str]
    result: list[str]
    where: list[str]
    max_games: int | None
    held_out: float
    vf_coef: float

    def __init__(self, game: Game | str | None = None, **keywords: Any) -> None:
        if game is None:
            game = game_of_records(self.Settings.check({"records": keywords.get("records")}).records)
        super().__init__(game, **keywords)
        self._dataset: Dataset | None = None
        self._checksum: int | None = None  # of the decisions that it has been learning from

    @classmethod
    def implied_keys(cls, keys: Mapping[str, Any]) -> dict[str, Any]:
        if not isinstance(keys.get("records"), str) or ("game" in keys and "rules" in keys):
            return {}
        game = game_of_records(keys["records"])
        is_that_game = keys.get("game", game.name) == game.name
        return {"game": game.name, "rules": dict(game.rules)} if is_that_game else {}

    @property
    def dataset(self) -> Dataset:
        """The decisions of the chosen games. The file is read when they are first needed."""
        if self._dataset is None:
            require_game(game_of_records(self.records), self.game, self.records)
            selection = Selection.of(self.player, self.result, self.where)
            source = Source(self.records, self.game, selection, self.held_out, self.max_games)
            with counting("Reading the records", "games") as show_count:
                dataset = Dataset(source, show_count)
            if self._checksum not in (None, dataset.checksum):
                raise InputError(
                    f"{self.records} holds other games than when this run began; restore it, "
                    "or start a new run from this one's weights with init="
                )
            if self.held_out and dataset.held_out is None:
                message = f"held_out={self.held_out} takes none of the {dataset.games:,} games; raise it"
                warnings.warn(message, TronoWarning, 2)
            self._dataset = dataset
            self._checksum = dataset.checksum
        return self._dataset

    def learn_until(self, budget: Budget, *arguments: Any, **keywords: Any) -> None:
        _ = self.dataset  # reading is no part of the budget
        super().learn_until(budget, *arguments, **keywords)

    def collect_rollout(self) -> Tally:
        """The next decisions, in place of games. `rewards` has White's final result, or NaN without one."""
        shape = (self.n_steps, self.num_envs)
        examples = self.dataset.take(self.num_timesteps, math.prod(shape), self.seed)
        zeros = np.zeros(shape, np.float32)
        columns = {
            "states": examples.states.reshape(*shape, -1),
            "actions": examples.actions.reshape(shape),
            "rewards": examples.results.reshape(shape),
            "learned": examples.chosen.reshape(shape),
            "regular": np.zeros(shape, np.bool_),
            "values": np.zeros((self.n_steps + 1, self.num_envs), np.float32),
        }
        columns |= dict.fromkeys(("log_probs", "endings", "luck", "heuristics", "lengths"), zeros)
        own_share = slice(self.team.rank, None, self.team.size)
        own_columns: dict[str, Any] = {name: column[:, own_share] for name, column in columns.items()}
        self._learner.rollout = Rollout(**own_columns)
        self.rollouts += 1
        tally = Tally(*(columns[name] for name in Tally._fields))
        return tally._replace(learned=np.ones(shape, np.bool_))  # the value learns from every decision

    def train(self, rollout: Rollout) -> None:
        states = rollout.states.reshape(-1, self.game.width)
        examples = Examples(states, rollout.actions.ravel(), rollout.rewards.ravel(), rollout.learned.ravel())
        updates = math.ceil(self.n_steps * self.num_envs / self.batch_size)
        for rows in np.array_split(np.arange(len(states)), updates):
            self.compute_gradients(self.loss, *(column[rows] for column in examples))
            self.apply_gradients()

    def loss(self, states: Array, actions: Array, results: Array, chosen: Array) -> tuple[Tensor, Stats]:
        """Cross-entropy against the recorded actions, and the squared error of the value.

        The value learns from both sides, since one that saw only winners would call every position won.

        Args:
            states: One thread's share of a minibatch, of shape `(n, width)`.
            actions: The recorded action indices, of shape `(n,)`.
            results: White's final rewards, of shape `(n,)`, with NaN for an unfinished game.
            chosen: Booleans of shape `(n,)`: the decisions that the policy learns from.

        Returns:
            The loss, and numbers to log.
        """
        figures = self._means(self._totals(Examples(states, actions, results, chosen), self.policy))
        return figures["loss"], dict(figures)

    @torch.no_grad()
    def held_out_figures(self) -> dict[str, float]:
        """Of the weights that a checkpoint would hold."""
        examples = self.dataset.held_out
        if examples is None:
            return {}
        totals: dict[str, Any] = collections.defaultdict(float)
        for first in range(0, len(examples.states), EVALUATION_ROWS):
            block = Examples(*(column[first : first + EVALUATION_ROWS] for column in examples))
            for name, total in self._totals(block, self.saved_policy).items():
                totals[name] += total
        return {name: float(mean) for name, mean in self._means(totals).items()}

    def dump_logs(self) -> None:
        rollout_steps = self.n_steps * self.num_envs
        if self.progress >= 1 or self.num_timesteps % EVALUATION_STEPS < rollout_steps:
            for name, number in self.held_out_figures().items():
                self.logger.record(f"held_out/{name}", number)
        self.logger.record("train/epochs", self.num_timesteps / len(self.dataset))
        super().dump_logs()

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"records_checksum": self._checksum}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        self._checksum = state["records_checksum"]

    def _totals(self, examples: Examples, network: nn.Module) -> dict[str, Tensor]:
        """Sums of errors over the examples, and the counts that they are to be divided by."""
        states = examples.states
        legal = self.game.legal(states).take(slice(None))
        logits, values = self.run_network(states, legal, network)
        slots = self.tensor(legal_slots(legal, examples.actions))
        own_results = (np.nan_to_num(examples.results) * deciders_sign(states)).astype(np.float32)
        finished = self.tensor(~np.isnan(examples.results))
        choices = self.tensor(examples.chosen & (legal.counts > 1))  # a forced action teaches nothing
        return {
            "cross_entropy": (functional.cross_entropy(logits, slots, reduction="none") * choices).sum(),
            "squared_error": ((values - self.tensor(own_results)).square() * finished).sum(),
            "hits": ((logits.argmax(1) == slots) & choices).sum(),
            "choices": choices.sum(),
            "finished": finished.sum(),
        }

    def _means(self, totals: Mapping[str, Tensor]) -> dict[str, Tensor]:
        choices = totals["choices"].clamp(min=1)
        policy_loss = totals["cross_entropy"] / choices
        value_loss = totals["squared_error"] / totals["finished"].clamp(min=1)
        return {
            "loss": policy_loss + self.vf_coef * value_loss,
            "policy_loss": policy_loss,
            "value_loss": value_loss,
            "accuracy": totals["hits"] / choices,
        }
