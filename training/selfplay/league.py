"""The league: frozen opponents, sampled by how hard they are for each colour (PFSP)."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from torch import nn

from ...agents import Agent
from ...agents.network_agent import NetworkAgent, get_weights, set_weights
from ...agents.search.alphabeta.nnue_agent import with_search
from ...envs import Game
from ...envs.layout import SIDES, Array, sign
from ...runtime.errors import InputError
from ..settings import SelfPlaySettings
from .rollout import SELF_PLAY, Games, Tally

TABLES = 4  # opponents in play at once: each costs a forward pass a step
SITTING = 512  # decisions in each game before a table gets a new opponent
MEMORY = 3000  # games; older results fade, because the learner changes
HARDNESS_POWER = 4  # dice keep all scores near one another, so the usual square would hardly choose


@dataclass
class Member:
    agent: Agent
    step: int | None = None  # at which the learner was copied, unless the user named this one
    # The learner's record against it, as White and as Black. It starts as a guess, worth one game.
    points: list[float] = field(default_factory=lambda: [0.5, 0.5])
    games: list[float] = field(default_factory=lambda: [1.0, 1.0])

    @property
    def network(self) -> nn.Module:
        assert isinstance(self.agent, NetworkAgent)
        return self.agent.network

    def score(self, side: int) -> float:
        return self.points[side] / self.games[side]


class League:
    """Named opponents stay for good. At most `league_size` past selves do."""

    def __init__(self, game: Game, opponents: Sequence[Agent], settings: SelfPlaySettings) -> None:
        self.game = game
        self.settings = settings
        self.members = dict(enumerate(map(Member, opponents)))
        self._next_id = len(self.members)

    @property
    def _sides(self) -> list[int]:
        """The learner's colour at each table."""
        side = self.settings.learner_side
        return [table % 2 if side == "both" else SIDES.index(side) for table in range(TABLES)]

    def agents(self) -> dict[int, Agent]:
        return {number: member.agent for number, member in self.members.items()}

    def seat(self, games: Games, share: float, rollouts: int, rng: np.random.Generator) -> None:
        """Before a rollout, give a new opponent to each table that is due one. They are due in turn."""
        period = max(TABLES, SITTING // self.settings.n_steps)
        # Each table has a block of games, and the blocks are spread out so that learners share them evenly.
        for table, (block, side) in enumerate(zip(_blocks(games), self._sides, strict=True)):
            rows = block[: int(np.ceil(share * len(block))) if self.members else 0]
            opponents = np.full(len(block), SELF_PLAY)
            sides = games.learner_sides[block]
            if len(rows):
                chosen = games.opponents[rows[0]]
                if chosen not in self.members or rollouts % period == table * period // TABLES:
                    chosen = rng.choice(list(self.members), p=self.chances(side))
                opponents[: len(rows)] = chosen
                sides[: len(rows)] = side
            changed = (opponents != games.opponents[block]) | (sides != games.learner_sides[block])
            games.opponents[block] = opponents
            games.learner_sides[block] = sides
            games.regular[block] &= ~changed | (games.lengths[block] == 0)

    def chances(self, side: int) -> Array:
        """The chance of each member to be drawn against the learner's `side`."""
        hardness = np.array([1.05 - member.score(side) for member in self.members.values()]) ** HARDNESS_POWER
        return hardness / hardness.sum()

    def record(self, tally: Tally, games: Games) -> None:
        counted = (tally.endings != 0) & tally.regular
        for block in _blocks(games):
            rows = block[games.opponents[block] != SELF_PLAY]
            if len(rows):
                member = self.members[games.opponents[rows[0]]]
                side = int(games.learner_sides[rows[0]])
                results = tally.rewards[:, rows][counted[:, rows]] * sign(side)
                kept = float(np.exp(-len(results) / MEMORY))
                member.points[side] = kept * member.points[side] + float((results + 1).sum()) / 2
                member.games[side] = kept * member.games[side] + len(results)

    def scores(self) -> list[tuple[list[float], list[float]]]:
        """Each member's points and games. They decide who leaves, so every learner needs the first one's."""
        return [(member.points, member.games) for member in self.members.values()]

    def adopt_scores(self, scores: list[tuple[list[float], list[float]]]) -> None:
        for member, (points, games) in zip(self.members.values(), scores, strict=True):
            member.points = points
            member.games = games

    def admit(self, network: nn.Module, step: int) -> None:
        """Add a copy of the learner, if one is due. The easiest past self makes room for it."""
        past = {number: member for number, member in self.members.items() if member.step is not None}
        latest = max((member.step or 0 for member in past.values()), default=0)
        if not (self.settings.league_share and self.settings.league_size):
            return
        if step < latest + self.settings.league_interval:
            return
        if self.settings.league_timesteps is not None and step > self.settings.league_timesteps:
            return
        # Where the colours differ greatly, 50% would make it look easy for one and hard for the other.
        usual = [float(np.mean([member.score(side) for member in past.values()] or [0.5])) for side in (0, 1)]
        while len(past) >= self.settings.league_size:
            chances = np.max([self.chances(side) for side in set(self._sides)], 0)
            need = dict(zip(self.members, chances, strict=True))
            easiest = min(past, key=need.__getitem__)
            del self.members[easiest], past[easiest]
        self.members[self._next_id] = Member(freeze(self.game, network), step=step, points=usual)
        self._next_id += 1

    def statistics(self) -> dict[str, float]:
        if not self.members:
            return {}
        found = {"size": float(len(self.members))}
        for side in sorted(set(self._sides)):
            tried = [member for member in self.members.values() if member.games[side] > 1]
            scores = [member.score(side) for member in tried]
            if scores:
                found[f"mean_score_as_{SIDES[side]}"] = float(np.mean(scores))
                found[f"worst_score_as_{SIDES[side]}"] = min(scores)
            named = (member for member in tried if member.step is None)
            found |= {f"score_as_{SIDES[side]}/{member.agent.label}": member.score(side) for member in named}
        return found

    def state_dict(self) -> dict[str, Any]:
        members = {
            number: {"step": member.step, "points": list(member.points), "games": list(member.games)}
            | (
                {"fingerprint": member.agent.fingerprint}
                if member.step is None
                else {"weights": get_weights(member.network)}
            )
            for number, member in self.members.items()
        }
        return {"next_id": self._next_id, "members": members}

    def load_state_dict(self, state: dict[str, Any], network: nn.Module) -> None:
        """`network` is like those of the past selves."""
        members = {}
        named = sum(member.step is None for member in self.members.values())
        count = sum(stored["step"] is None for stored in state["members"].values())
        if named != count:
            raise InputError(f"it was trained against {count} named opponents, and these are {named}")
        for number, stored in sorted(state["members"].items()):
            if stored["step"] is None:
                member = members[number] = self.members[number]
                if stored.get("fingerprint") not in (None, member.agent.fingerprint):
                    raise InputError(f"the opponent {member.agent.label} is no longer the player that it was")
            else:
                member = members[number] = Member(freeze(self.game, network), step=stored["step"])
                set_weights(member.network, stored["weights"], "the league")
            member.points = list(stored["points"])
            member.games = list(stored["games"])
        self.members = members
        self._next_id = state["next_id"]

    def close(self) -> None:
        for member in self.members.values():
            member.agent.close()


def freeze(game: Game, network: nn.Module, seed: int | None = 0) -> NetworkAgent:
    """A player with a copy of `network`, which further training leaves alone."""
    frozen = copy.deepcopy(network).eval().requires_grad_(False)
    frozen.zero_grad()
    return with_search(NetworkAgent(game, frozen, seed))


def _blocks(games: Games) -> list[Array]:
    return np.array_split(np.arange(len(games.states)), TABLES)
