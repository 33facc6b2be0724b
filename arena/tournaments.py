"""Many agents: who plays whom, and one fit of all the results."""

import itertools
from collections.abc import Iterable, Mapping, Sequence

from ..agents.loading import AgentLike
from ..envs import Game
from ..runtime.errors import InputError, unknown
from .entrants import Entrant, Roster, list_agents, settle_game
from .referee import Referee, count_pairs
from .standings import Standings

_ANCHORS = ("random-v1", "greedy-v1")


def rate(
    agents: Iterable[AgentLike],
    *,
    game: Game | str | None = None,
    rules: Mapping[str, object] | None = None,
    games: int = 200,
    anchor: str | None = None,
    seed: int | None = 0,
    groups: Mapping[str, Sequence[str]] | None = None,
    workers: int = 1,
    device: str = "cpu",
    trust_code: bool = False,
    progress: bool = False,
) -> Standings:
    """Play a tournament with `games` games a pairing, and rate the agents above `anchor`."""
    pairs, sources = count_pairs(games), list_agents(agents)
    if len(sources) < 2:
        raise InputError(f"rating needs two agents or more, and got {len(sources)}")
    roster = Roster(settle_game(sources, game, rules), device, trust_code)
    with Referee(roster, seed, workers=workers, progress=progress) as referee:
        entrants = sorted(roster.enter(sources), key=lambda entrant: entrant.key)
        anchor = _choose_anchor(entrants, anchor).label
        meetings = list(itertools.combinations(entrants, 2))
        referee.play([referee.fixture(*meeting, pairs) for meeting in meetings])
    pairings = [referee.pairing(*meeting) for meeting in meetings]
    return Standings(roster.game, entrants, pairings, anchor, groups or {})


def _choose_anchor(entrants: Sequence[Entrant], label: str | None) -> Entrant:
    """The one named; or else `random`, `greedy` or the earliest checkpoint."""
    if label is not None:
        by_label = {entrant.label: entrant for entrant in entrants}
        if label not in by_label:
            raise unknown("anchor", label, by_label)
        return by_label[label]
    by_key = {entrant.key: entrant for entrant in entrants}
    earliest = min(entrants, key=lambda entrant: (entrant.step is None, entrant.step, entrant.label))
    return next((by_key[key] for key in _ANCHORS if key in by_key), earliest)
