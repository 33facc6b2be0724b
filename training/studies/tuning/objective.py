"""What a search maximises: a run's score against opponents that never change."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from ....agents import Agent
from ....agents.baselines import default_anchor
from ....agents.loading import CHAMPION, AgentLike, Loader, as_source, champions, pin_name
from ....arena import match
from ....arena.games.judge import check_judge
from ....arena.games.roster import label_of, list_agents
from ....arena.stats.pairs import Z95
from ....envs import Game
from ....runtime.errors import InputError
from ...runs.plan import Plan
from .trials import Score


class Objective(NamedTuple):
    opponents: list[Agent | str]
    judge: Agent | str | None  # by default, each run judges its own games
    games: int  # against each opponent
    seed: int

    @classmethod
    def of(
        cls, game: Game, against: Sequence[AgentLike] | AgentLike | None, judge: AgentLike | None, games: int
    ) -> Self:
        """A name such as `RUN` or `champion` is pinned to what it means now."""
        if against is None:
            # In a game without dice, a champion wins every game against a short run, and tells nothing.
            against = [default_anchor(game), *[CHAMPION] * bool(champions(game) and game.has_luck)]
        opponents = [pinned for one in list_agents(against) for pinned in _pinned(one, game)]
        if not opponents:
            raise InputError("a search needs at least one opponent")
        return cls(opponents, None if judge is None else _pinned(as_source(judge), game)[0], games, seed=0)

    def identify(self, loader: Loader) -> dict[str, Any]:
        """What must stay the same for scores to be compared. It refuses an agent that cannot be loaded."""
        opponents = []
        for source in self.opponents:
            with loader.load(source) as opponent:
                opponents.append(opponent.fingerprint or opponent.label)
        if self.judge is not None:
            with loader.load(self.judge) as judge:
                check_judge(judge)
        return {"against": opponents, "judge": self.judge and label_of(self.judge), "games": self.games}

    def score(self, plan: Plan) -> Score:
        """The score of the run's latest checkpoint."""
        game = plan.load_game()
        player = f"{plan.folder.path}@last"
        can_judge = game.has_luck and game.perfect_information and not game.steps_in_python
        options: dict[str, Any] = {
            "game": game,
            "games": self.games,
            "judge": self.judge or (player if can_judge else None),
            "seed": self.seed,
            "device": plan.config.device,
            "trust_code": True,  # the run is the user's own, and `identify` has vetted the rest
        }
        results = [match(player, opponent, **options) for opponent in self.opponents]
        errors = np.array([(result.high - result.low) / 2 / Z95 for result in results])
        mean = np.mean([result.score for result in results])
        return Score(float(mean), float(np.square(errors).sum() / len(results) ** 2))


def _pinned(agent: Agent | str, game: Game) -> list[Agent | str]:
    return [agent] if isinstance(agent, Agent) else list(pin_name(agent, game))
