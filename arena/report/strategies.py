"""How each agent plays with each colour, counted by replaying its games."""

import collections
import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from ...envs.layout import NO_SQUARE, PLAYER, SIDES, Array
from ..records.record import Record, Step, replay
from .tables import Row, Tables

CLEAR_ERRORS = 3  # a difference of so many standard errors is seldom chance, even among dozens of habits
CLEAR_GAMES = 10  # with fewer, a standard error says little
SHOWN_SHARE = 0.05  # of a seat's games, which must still be going in a phase for it to be drawn

# Phases widen, so that short games and long ones can share an axis. Each starts at one of these plies.
_STEPS = (10, 12, 16, 20, 24, 30, 40, 50, 60, 80)
_PHASES = np.array([0, 2, 4, 6, 8, *(step * 10**power for power in range(6) for step in _STEPS)])

_ACTION = "action"
_EVENT = "event"
_MEASURE = "measure"
_LENGTH = "length"
UNITS = {_ACTION: "share of decisions", _EVENT: "times a game", _MEASURE: "on average", _LENGTH: "decisions"}
SETTINGS = {
    "units": UNITS,
    "errors": CLEAR_ERRORS,
    "games": CLEAR_GAMES,
    "shown": SHOWN_SHARE,
}  # for the page

Habit = tuple[str, str]  # its kind and its name


class Strategies:
    """Counts are by seat, which is `2 * agent + colour`."""

    def __init__(self, labels: Sequence[str], records: Sequence[Record]) -> None:
        self._game = records[0].game
        self._labels = labels
        places = {label: place for place, label in enumerate(labels)}
        self._seats = np.array([(2 * places[r.white], 2 * places[r.black] + 1) for r in records])
        self._lengths = np.array([len(record.actions) for record in records])
        self._digests = np.array([hash((record.start, record.actions, record.dice)) for record in records])
        phases = 2 * len(labels), int(np.searchsorted(_PHASES, self._lengths.max()))
        self._decisions = np.zeros(self._seats.shape)
        self._phase_decisions = np.zeros(phases)
        self._totals = collections.defaultdict[Habit, Array](lambda: np.zeros(self._seats.shape))
        self._phase_totals = collections.defaultdict[Habit, Array](lambda: np.zeros(phases))
        self._firsts = collections.defaultdict[Habit, Array](lambda: np.zeros(self._seats.shape, np.int64))
        self._grid = grid = self._game.encoding.grid
        self._maps = collections.defaultdict[tuple[str, int], Array](lambda: np.zeros((phases[0], grid.size)))
        for step in replay(records):
            self._add(step)

    def tables(self) -> Tables:
        tables: Tables = collections.defaultdict(list)
        # The commonest actions first, so that they get the plainest colours.
        habits = sorted(self._totals, key=lambda habit: -self._totals[habit].sum() * (habit[0] == _ACTION))
        for seat in np.unique(self._seats).tolist():
            games = np.flatnonzero(self._seats[:, seat % 2] == seat)
            side = seat % 2
            who = {"agent": self._labels[seat // 2], "colour": SIDES[side]}
            tables["habits"] += [who | row for row in self._habits(games, side)]
            tables["phases"] += [who | row for row in self._phases(habits, games, seat)]
            for (title, whose), counts in self._maps.items():
                if whose == side:
                    squares = zip(self._grid.names, _rounded(counts[seat] / len(games)), strict=True)
                    tables["heat_maps"].append(who | {"map": title} | dict(squares))
        return dict(tables)

    def _add(self, step: Step) -> None:
        game = self._game
        played = (step.before, step.actions, step.after)
        sides = step.before[:, PLAYER]
        phase = np.searchsorted(_PHASES, step.number, "right") - 1
        where = (step.rows, sides)
        seats = self._seats[step.rows, sides]
        groups = game.action_groups(step.before, step.actions)
        later = game.measures(step.after)
        found = {(_ACTION, name): groups == group for group, name in enumerate(game.action_group_names)}
        found |= {(_EVENT, name): happened for name, happened in game.events(*played).items()}
        for name, values in game.measures(step.before).items():
            # Halfway through the decision, lest a side always be seen between a capture and its answer.
            found[_MEASURE, name] = (values + later[name])[np.arange(len(sides)), sides] / 2
        self._decisions[where] += 1
        np.add.at(self._phase_decisions[:, phase], seats, 1.0)
        for habit, values in found.items():
            self._totals[habit][where] += values
            np.add.at(self._phase_totals[habit][:, phase], seats, values.astype(float))
            if habit[0] == _EVENT:
                firsts = self._firsts[habit][where]
                self._firsts[habit][where] = np.where(firsts, firsts, (step.number + 1) * values)
        for (title, side), squares in game.heat_maps(*played).items():
            counted = squares != NO_SQUARE
            np.add.at(self._maps[title, side], (self._seats[step.rows[counted], side], squares[counted]), 1)

    def _habits(self, games: Array, side: int) -> Iterator[Row]:
        """The unit is the game: an action's share of the decisions, an event's count, a measure's mean."""
        games = games[self._decisions[games, side] > 0]
        if not len(games):
            return
        sizes = {"games": len(games), "distinct_games": len(np.unique(self._digests[games]))}
        values = {(_LENGTH, "game length"): self._lengths[games]}
        for habit, totals in self._totals.items():
            values[habit] = totals[games, side] / (1 if habit[0] == _EVENT else self._decisions[games, side])
        for (kind, name), numbers in values.items():
            mean, spread = _rounded(np.array([numbers.mean(), numbers.std(ddof=len(games) > 1)]))
            row = {"kind": kind, "habit": name, "mean": mean, "sd": spread, "in_games": None, "first": None}
            if kind == _EVENT:
                firsts = self._firsts[kind, name][games, side]
                row["in_games"] = float((firsts > 0).mean())
                row["first"] = float(np.median(firsts[firsts > 0])) if firsts.any() else None
            yield row | sizes

    def _phases(self, habits: list[Habit], games: Array, seat: int) -> Iterator[Row]:
        """Each habit's mean over the seat's own decisions."""
        totals = {"_".join(habit): self._phase_totals[habit][seat] for habit in habits}
        for phase, (start, end) in enumerate(itertools.pairwise(_PHASES.tolist())):
            going = int((self._lengths[games] > start).sum())
            if not going:
                return
            decisions = int(self._phase_decisions[seat, phase])
            if decisions:
                means = _rounded(np.array([total[phase] for total in totals.values()]) / decisions)
                sizes = {"start": start, "end": end, "games": going, "decisions": decisions}
                yield sizes | dict(zip(totals, means, strict=True))


def differences(habits: Sequence[Row], a: str, b: str) -> list[Row]:
    """Where two agents differ, by Cohen's d, with the clear cases first. `strategy.js` has a twin."""
    theirs = {(row["colour"], row["kind"], row["habit"]): row for row in habits if row["agent"] == b}
    rows = []
    for one in (row for row in habits if row["agent"] == a):
        other = theirs.get((one["colour"], one["kind"], one["habit"]))
        if other and (gap := one["mean"] - other["mean"]):
            error = math.sqrt(sum(row["sd"] ** 2 / row["distinct_games"] for row in (one, other)))
            enough = min(one["distinct_games"], other["distinct_games"]) >= CLEAR_GAMES
            rows.append(
                {
                    **{key: one[key] for key in ("colour", "kind", "habit")},
                    "a": a,
                    "b": b,
                    "mean_a": one["mean"],
                    "mean_b": other["mean"],
                    "effect": gap / max(math.hypot(one["sd"], other["sd"]) / math.sqrt(2), 1e-6),
                    "clear": enough and abs(gap) > CLEAR_ERRORS * error,
                }
            )
    return sorted(rows, key=lambda row: (not row["clear"], -abs(row["effect"])))


def _rounded(numbers: Array) -> list[float]:
    """Further digits would only swell the page."""
    return numbers.round(6).tolist()
