"""Cutting games into tasks. What a task plays depends on it alone, so any worker may take it."""

import collections
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ...agents.agent import FAST, Pace
from ...envs.layout import fewer_if_wide
from ..entrant import MAX_SIZE, Entrant

# Enough to hide the cost of calling a network. Games are stored as their task ends, so more would lose a
# stopped tournament more than a few seconds. It never varies, or a resumed ladder would play other games.
TASK_PAIRS = 2048
TASK_BYTES = 32 * MAX_SIZE  # of weights. With few games a pairing, only many agents give each a batch


class Fixture(NamedTuple):
    """Some pairs of games between two entrants, who stand in the order of their keys."""

    first: Entrant
    second: Entrant
    numbers: range  # with the seed and the two keys, a pair's number decides its dice and its opening

    @property
    def keys(self) -> tuple[str, str]:
        return self.first.key, self.second.key

    @property
    def pace(self) -> Pace:
        return min(self.first.pace, self.second.pace)


def cut_tasks(fixtures: Iterable[Fixture], width: int) -> Iterator[list[Fixture]]:
    """Lists of fixtures to play at once, whatever the order in which they are given. `width` is a state's."""
    ordered = sorted(fixtures, key=lambda fixture: fixture.keys)
    size = fewer_if_wide(FAST.most, width)
    fast = [part for fixture in ordered if fixture.pace == FAST for part in split(fixture, size, size)]
    yield from _pack(fast, fewer_if_wide(TASK_PAIRS, width))
    for fixture in ordered:
        if fixture.pace != FAST:
            yield from ([part] for part in split(fixture, *fixture.pace))


def split(fixture: Fixture, least: int, most: int) -> Iterator[Fixture]:
    """Parts of a fixture, whose size doubles from `least` pairs up to `most`."""
    done = 0
    while done < len(fixture.numbers):
        size = min(max(done, least), most)
        yield fixture._replace(numbers=fixture.numbers[done : done + size])
        done += size


def _pack(fixtures: list[Fixture], pairs: int) -> Iterator[list[Fixture]]:
    """Fills each task from as few agents as it can, so that each acts on large batches."""
    waiting = dict(enumerate(fixtures))
    sizes = {entrant.key: entrant.size for fixture in fixtures for entrant in (fixture.first, fixture.second)}
    by_agent = collections.defaultdict(list)
    for place, fixture in waiting.items():
        for key in fixture.keys:
            by_agent[key].append(place)
    while waiting:
        task: list[Fixture] = []
        agents: set[str] = set()
        links: collections.Counter[str] = collections.Counter()  # waiting fixtures with those in the task
        room = pairs
        memory = TASK_BYTES
        while waiting and room > 0 and memory > 0:
            newcomer = links.most_common(1)[0][0] if links else next(iter(waiting.values())).first.key
            memory -= sizes[newcomer] * (newcomer not in agents)
            agents.add(newcomer)
            del links[newcomer]
            for place in filter(waiting.__contains__, by_agent[newcomer]):
                outsiders = set(waiting[place].keys) - agents
                if outsiders:
                    links[outsiders.pop()] += 1
                elif room > 0:
                    task.append(waiting.pop(place))
                    room -= len(task[-1].numbers)
        yield task
