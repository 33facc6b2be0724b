"""An agent as a match or a tournament knows it."""

from dataclasses import dataclass, field

from ..agents import Agent
from ..agents.agent import FAST, Pace

MAX_SIZE = 2**24  # bytes; what an agent counts as if it is larger, or cannot tell


@dataclass(frozen=True)
class Entrant:
    label: str
    #: Seeds its games and finds its stored results. It is the fingerprint, if the agent has one.
    key: str
    source: Agent | str | None = field(default=None, repr=False)  # `None` if only a ladder knows of it
    fingerprint: str | None = None
    step: int | None = None
    run: str | None = None
    pace: Pace = FAST
    size: int = MAX_SIZE  # of its weights


def numbered(names: list[str]) -> list[str]:
    """`a, b, a` becomes `a, b, a#2`."""
    taken = set(names)
    seen = set()
    numbered = []
    for name in names:
        if name in seen:
            name = next(new for n in range(2, 2 * len(names) + 2) if (new := f"{name}#{n}") not in taken)
            taken.add(name)
        seen.add(name)
        numbered.append(name)
    return numbered
