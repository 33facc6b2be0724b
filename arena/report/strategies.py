"""How each agent plays with each colour, counted by replaying its games."""

import collections
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...envs.layout import NO_SQUARE, PLAYER, SQUARES, Array
from ..records import Record, Step, replay

PHASES = 20  # the most parts that the course of a game is cut into


class Strategies:
    """Counts are by seat, which is `2 * agent + colour`."""

    def __init__(self, labels: Sequence[str], records: Sequence[Record]) -> None:
        self._game, self._count = records[0].game, 2 * len(labels)
        places = {label: place for place, label in enumerate(labels)}
        self._seats = np.array([(2 * places[r.white], 2 * places[r.black] + 1) for r in records])
        # A few very long games must not squeeze all the others into the first phase.
        usual = np.quantile([len(record.actions) for record in records], 0.95)
        self._width = max(math.ceil(usual / PHASES), 1)
        self._phases = max(math.ceil(usual / self._width), 1)
        self._mix = np.zeros((self._count, self._phases, len(self._game.actions.kind_names)), np.int64)
        self._events = collections.defaultdict[str, Array](lambda: np.zeros(self._mix.shape[:2], np.int64))
        self._firsts = collections.defaultdict[str, Array](lambda: np.zeros(self._seats.shape, np.int64))
        self._maps = collections.defaultdict[tuple[str, int], Array](
            lambda: np.zeros((self._count, SQUARES), np.int64)
        )
        for step in replay(records):
            self._add(step)

    def to_json(self) -> dict[str, Any]:
        seats = [self._describe(seat) for seat in range(self._count)]
        return {
            "kinds": self._game.actions.kind_names,
            "width": self._width,
            "agents": [seats[seat : seat + 2] for seat in range(0, self._count, 2)],
        }

    def _add(self, step: Step) -> None:
        sides, phase = step.before[:, PLAYER], min(step.number // self._width, self._phases - 1)
        seats = self._seats[step.rows, sides]
        np.add.at(self._mix[:, phase], (seats, self._game.actions.kinds[step.actions]), 1)
        for name, happened in self._game.events(step.before, step.actions, step.after).items():
            np.add.at(self._events[name][:, phase], seats[happened], 1)
            firsts, where = self._firsts[name], (step.rows[happened], sides[happened])
            firsts[where] = np.where(firsts[where], firsts[where], step.number + 1)
        for (title, side), squares in self._game.heat_maps(step.before, step.actions, step.after).items():
            counted = squares != NO_SQUARE
            np.add.at(self._maps[title, side], (self._seats[step.rows[counted], side], squares[counted]), 1)

    def _describe(self, seat: int) -> dict[str, Any]:
        own = self._seats == seat
        events = []
        for name, counts in self._events.items():
            firsts = self._firsts[name][own & (self._firsts[name] > 0)]
            first = float(np.median(firsts)) if len(firsts) else None
            events.append(
                {"name": name, "phases": counts[seat].tolist(), "games": len(firsts), "first": first}
            )
        maps = [
            {"title": title, "counts": counts[seat].tolist()}
            for (title, side), counts in self._maps.items()
            if side == seat % 2
        ]
        return {"games": int(own.sum()), "mix": self._mix[seat].tolist(), "events": events, "maps": maps}
