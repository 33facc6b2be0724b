"""Loading the agents of a match or a tournament when they have to play."""

import atexit
import collections
import functools
import uuid
import warnings
from collections.abc import Iterable
from dataclasses import replace

from ...agents import Agent
from ...agents.agent import FAST
from ...agents.loading import AgentLike, Loader, as_source, expand_names
from ...agents.names import parse_name
from ...runtime.errors import InputError, TronoWarning
from ..entrant import MAX_SIZE, Entrant, numbered

MAX_LOADED = 24  # networks that stay in memory between tasks
_PROCESS_WEIGHT = 3  # an agent that may have a process of its own counts as so many


class Roster:
    """Loads agents by name, and keeps those that played last, so that hundreds fit in memory."""

    def __init__(self, loader: Loader, plays_here: bool = True) -> None:
        """If only workers play, this process loads on the CPU, since it need not have their device."""
        self._workers_loader = loader
        self.loader = loader if plays_here else loader._replace(device="cpu")
        self.game = loader.game
        self._loaded: collections.OrderedDict[str, Agent] = collections.OrderedDict()
        self._token = uuid.uuid4()

    def enter(self, agents: Iterable[AgentLike]) -> list[Entrant]:
        """An entrant for each agent. One that is given twice gets a second label and a second key."""
        entrants = []
        for source in map(as_source, agents):
            entrants.append(_describe(source, self._load(source)))
            self.trim()
        labels = numbered([entrant.label for entrant in entrants])
        entrants = [replace(entrant, label=label) for entrant, label in zip(entrants, labels, strict=True)]
        # Of twins, the one that goes by its own name keeps the plain key, wherever it is listed.
        ranked = sorted(entrants, key=lambda entrant: (entrant.label != entrant.source, entrant.label))
        keys = dict(zip((e.label for e in ranked), numbered([e.key for e in ranked]), strict=True))
        return [replace(entrant, key=keys[entrant.label]) for entrant in entrants]

    def agent(self, entrant: Entrant, seed: int) -> Agent:
        """The entrant's agent, with no game in progress and randomness that depends on `seed` alone."""
        assert entrant.source is not None
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", TronoWarning)  # `enter` has given them
            loaded = self._load(entrant.source)
        if loaded.fingerprint != entrant.fingerprint:
            raise InputError(f"{entrant.label} has changed since play began; name a checkpoint by its step")
        agent = loaded.spawn(seed)
        agent.label = entrant.label
        return agent

    def trim(self, keep: int = MAX_LOADED) -> None:
        while sum(1 if a.batch_pace == FAST else _PROCESS_WEIGHT for a in self._loaded.values()) > keep:
            self._loaded.popitem(last=False)[1].close()

    def close(self) -> None:
        """Close the agents that were given by name. The others belong to the caller."""
        self.trim(0)

    def _load(self, source: Agent | str) -> Agent:
        if isinstance(source, Agent):
            return self.loader.adopt(source)
        if source not in self._loaded:
            self._loaded[source] = self.loader.load(source)
        self._loaded.move_to_end(source)
        return self._loaded[source]

    def __reduce__(self) -> tuple[object, tuple[object, ...]]:
        return _roster_in_worker, (self._token, self._workers_loader)


class _WorkerRoster(Roster):
    """In a worker, an agent that was given as an object is a copy, which nobody else will close."""

    def __init__(self, loader: Loader) -> None:
        super().__init__(loader)
        self._copies: list[Agent] = []

    def trim(self, keep: int = MAX_LOADED) -> None:
        super().trim(keep)
        while self._copies:
            self._copies.pop().close()

    def _load(self, source: Agent | str) -> Agent:
        if isinstance(source, Agent):
            self._copies.append(source)
        return super()._load(source)


@functools.cache
def _roster_in_worker(token: uuid.UUID, loader: Loader) -> Roster:
    """All the tasks that one worker takes from one tournament share their loaded agents."""
    roster = _WorkerRoster(loader)
    atexit.register(roster.close)
    return roster


def list_agents(agents: Iterable[AgentLike] | AgentLike) -> list[Agent | str]:
    """One item for each agent, where `RUN@all` stands for several."""
    return expand_names(agents if isinstance(agents, Iterable) and not isinstance(agents, str) else [agents])


def label_of(agent: Agent | str) -> str:
    return agent.label if isinstance(agent, Agent) else parse_name(agent).label


def _describe(source: Agent | str, agent: Agent) -> Entrant:
    name = agent.label
    if isinstance(source, str):
        parsed = parse_name(source)
        name = f"py:{parsed.rest}" if parsed.prefix == "py" else parsed.text  # a timeout changes no game
    key = agent.fingerprint or f"unversioned:{name}"
    size = min(agent.nbytes or MAX_SIZE, MAX_SIZE)
    return Entrant(agent.label, key, source, agent.fingerprint, agent.step, agent.run, agent.batch_pace, size)
