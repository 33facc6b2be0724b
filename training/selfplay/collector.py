"""Playing a share of the training games for one rollout."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from ...agents import Agent
from ...agents.policy import sample_slots
from ...envs import Game, Legal
from ...envs.layout import ENDING, PLAYER, Array, deciders_sign
from ...networks.running import Outputs, is_host, to_device
from ...runtime.errors import InputError, TronoError
from .curriculum import Scatter, Starts, Variety, scatter_games
from .rollout import SELF_PLAY, Games, Rollout, join_padded

DIVERGED = "the network puts out NaN or infinity; try a lower learning_rate"


class Player(Protocol):
    """What collecting needs of a `SelfPlayAlgorithm`."""

    game: Game

    def run_network(self, states: Array, legal: Legal) -> Outputs: ...
    def state_values(self, states: Array) -> Array: ...
    def choose_actions(self, states: Array, legal: Legal, outputs: Outputs, rng: Any) -> Any: ...
    def complete_rollout(self, rollout: Rollout) -> None: ...


class Collector:
    def __init__(self, learner: Player) -> None:
        self.learner = learner
        self.game = learner.game
        self._opponents: dict[int, Agent] = {}

    @torch.no_grad()
    def collect(
        self,
        games: Games,
        members: Mapping[int, Agent],
        steps: int,
        variety: Variety,
        scatter: Scatter,
        rng: np.random.Generator,
    ) -> Rollout:
        """Play `steps` decisions in each of `games`, which change in place."""
        self._seat(games, members, rng)
        exposed = scatter_games(self.game, games, scatter, steps, rng)
        starts = Starts(self.game, variety, len(games.states), rng)
        played, recorded, values = zip(*(self._step(games, starts, rng) for _ in range(steps)), strict=True)
        columns: dict[str, Any] = {name: np.stack([step[name] for step in played]) for name in played[0]}
        columns["regular"] &= ~exposed
        whites = torch.stack(values).cpu().numpy() * deciders_sign(columns["states"])
        columns["values"] = np.vstack([whites, self.learner.state_values(games.states)])
        if not (np.isfinite(columns["values"]).all() and (columns["log_probs"] > -np.inf).all()):
            raise TronoError(DIVERGED)
        if any(step.keys() != recorded[0].keys() for step in recorded):
            raise InputError("choose_actions must record the same names on every step")
        extras = {
            name: join_padded([_on_host(step[name])[None] for step in recorded], 0) for name in recorded[0]
        }
        rollout = Rollout(
            **columns, luck=np.zeros_like(whites), heuristics=np.zeros_like(whites), extras=extras
        )
        self.learner.complete_rollout(rollout)
        return rollout

    def close(self) -> None:
        while self._opponents:
            self._opponents.popitem()[1].close()

    def _seat(self, games: Games, members: Mapping[int, Agent], rng: np.random.Generator) -> None:
        needed = np.unique(games.opponents[games.opponents != SELF_PLAY]).tolist()
        for member in self._opponents.keys() - needed:
            self._opponents.pop(member).close()
        self._opponents = {m: self._opponents.get(m) or members[m].spawn(0) for m in needed}
        for opponent in self._opponents.values():
            opponent.rng = rng  # so that no random state outlives a rollout

    def _step(
        self, games: Games, starts: Starts, rng: np.random.Generator
    ) -> tuple[dict[str, Array], dict[str, Any], Tensor]:
        game = self.game
        whole = games.states.copy()
        states = game.as_seen(whole)
        learned = (games.opponents == SELF_PLAY) | (games.learner_sides == states[:, PLAYER])
        legal = learner_legal(game, states, learned)
        outputs = self.learner.run_network(states, legal)
        actions, log_probs, extras = self._choose(states, legal, outputs, rng)
        for member, opponent in self._opponents.items():
            theirs = np.flatnonzero(~learned & (games.opponents == member))
            if len(theirs):
                actions[theirs] = opponent.act(states[theirs], theirs)
                self._check_legal(opponent.label, states[theirs], game.legal(states[theirs]), actions[theirs])

        reached = game.apply(whole, actions, game.roll(len(states), rng), check=False)
        games.states[:] = reached
        games.lengths[:] += 1
        step = {
            "states": states,
            "actions": actions.astype(np.int16),
            "log_probs": log_probs,
            "learned": learned,
            "rewards": game.results(reached),
            "endings": reached[:, ENDING],
            "lengths": games.lengths.copy(),
            "regular": games.regular.copy(),
            "reached": game.as_seen(reached),
        }
        over = np.flatnonzero(game.finished(reached))
        if len(over):
            for opponent in self._opponents.values():
                opponent.finish(over)
            starts.restart(games, over)
        return step, extras, outputs.values

    def _choose(
        self, states: Array, legal: Legal, outputs: Outputs, rng: np.random.Generator
    ) -> tuple[Array, Array, dict[str, Any]]:
        chosen = self.learner.choose_actions(states, legal, outputs, rng)
        actions, extras = (chosen[0], dict(chosen[1])) if isinstance(chosen, tuple) else (chosen, {})
        actions = self.game.check_actions(_on_host(actions), len(states)).copy()
        self._check_legal("choose_actions", states, legal, actions)
        for name, column in extras.items():
            if np.shape(column)[:1] != (len(states),):
                raise InputError(f"choose_actions must record {name!r} with a row for each state")
        if "log_probs" not in extras:
            slots = to_device(legal_slots(legal, actions), outputs.logits.device)
            extras["log_probs"] = outputs.logits.log_softmax(1).gather(1, slots[:, None])[:, 0]
        return actions, _on_host(extras.pop("log_probs")).astype(np.float32), extras

    def _check_legal(self, who: str, states: Array, legal: Legal, actions: Array) -> None:
        allowed = legal.allows(actions)
        if not allowed.all():
            row = allowed.argmin()
            raise InputError(f"{who} chose the {self.game.illegal(states[row], int(actions[row]))}")


def sample_policy(logits: Tensor, legal: Legal, rng: np.random.Generator) -> tuple[Array, Array]:
    """An action for each row, and its log-probability. A device draws it from the same random numbers."""
    probabilities = logits.softmax(1)
    rows = np.arange(len(logits))
    if is_host(logits.device):
        slots = sample_slots(probabilities.numpy(), legal.counts, rng)
        chances = probabilities.numpy()[rows, slots]
    else:
        draws = to_device(rng.random(len(rows)).astype(np.float32), logits.device)
        drawn = draw_slots(probabilities, draws)
        # The one wait of a step. It frees the interpreter, so other threads step their games meanwhile.
        chances_drawn = probabilities.gather(1, drawn[:, None])[:, 0]
        slots, chances = torch.stack([drawn.float(), chances_drawn]).cpu().numpy()
    with np.errstate(divide="ignore"):
        return legal.actions[rows, slots.astype(np.intp)], np.log(chances)


def draw_slots(probabilities: Tensor, draws: Tensor) -> Tensor:
    """The first slot whose running sum exceeds the draw. What rounding leaves over goes to the likeliest."""
    passed = (probabilities.cumsum(1) > draws[:, None]) & (probabilities > 0)
    return torch.where(passed.any(1), passed.byte().argmax(1), probabilities.nan_to_num().argmax(1))


def learner_legal(game: Game, states: Array, learned: Array) -> Legal:
    """The legal actions to score. Where a frozen opponent decides, the learner needs only the value."""
    legal = game.legal(states)
    if learned.all():
        return legal.take(slice(None))
    legal.counts[~learned] = 1
    legal = legal.take(slice(None))
    legal.actions[~learned, 1:] = -1
    return legal


def legal_slots(legal: Legal, actions: Array) -> Array:
    """The place of each action in its row of `legal.actions`."""
    return (legal.actions == actions[:, None]).argmax(1)


def _on_host(values: Any) -> Array:
    if isinstance(values, Tensor):
        return (values.float() if values.dtype == torch.bfloat16 else values).cpu().numpy()
    return np.asarray(values)
