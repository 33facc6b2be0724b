"""The main plots, drawn from the tables. Each is as wide as a paper's text, unless the names need more."""

import collections
import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter
from rich.cells import cell_len

from ...envs.grid import FILE_NAMES
from ...envs.layout import SIDES
from .strategies import SHOWN_SHARE, UNITS
from .tables import Row, Tables

WIDTH = 6.5  # inches
MAX_ROWS = 50  # that can be named on one page
MAX_GAMES = 6

# Okabe and Ito's colours, which the colour-blind can tell apart, and then some more.
_COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9"),
    *("#f0e442", "#000000", "#999999", "#8c564b", "#7b5cb8", "#b5cf6b"),
)


class Plots:
    def __init__(self, tables: Tables, names: Mapping[str, str], facts: Mapping[str, Any]) -> None:
        self._tables = tables
        self._names = names
        self._facts = facts
        self._width = max(WIDTH, 3.2 + 0.068 * max(map(cell_len, names.values()), default=0))

    def ratings(self) -> Figure:
        return self._intervals(self._tables["ratings"], "agent", "elo", "Elo, with its 95% interval")

    def groups(self) -> Figure:
        return self._intervals(
            self._tables["groups"], "group", "elo", "Elo, with its 95% interval over seeds"
        )

    def settings(self) -> Figure:
        title = f"{self._above_anchor}, with its 95% interval over seeds"
        return self._intervals(self._tables["settings"], "setting", "elo", title)

    def setting_differences(self) -> Figure:
        return self._differences(self._tables["setting_differences"], "Difference in Elo")

    def group_differences(self) -> Figure:
        return self._differences(self._tables["group_differences"], "Difference in Elo")

    def main_effects(self) -> Figure:
        return self._differences(self._tables["main_effects"], "Main effect in Elo")

    def balance(self) -> Figure:
        title = "White's score, with its 95% interval over seeds"
        return self._intervals(self._tables["balance"], "setting", "white_score", title)

    def openings(self) -> Figure:
        rows = self._tables["openings"]
        key, whose = ("score", "The first agent's") if "score" in rows[0] else ("white_score", "White's")
        return self._intervals(rows, "opening", key, f"{whose} score, with its 95% interval")

    def training(self) -> Figure:
        levels = [row for row in self._tables["ratings"] if row["step"] is None]
        curves = _group(self._tables["training"], "curve")
        return self._curves(curves, ("elo", "low", "high"), "Elo, with its 95% interval", levels)

    def learning_curves(self) -> Figure:
        curves = _group((row for row in self._tables["curves"] if row["measure"] == "elo"), "setting")
        return self._curves(
            curves, ("mean", "least", "most"), f"{self._above_anchor}: mean and range over seeds"
        )

    def cross_table(self) -> Figure:
        places = {row["agent"]: place for place, row in enumerate(self._tables["ratings"])}
        scores = np.full((len(places), len(places)), np.nan)
        for row in self._tables["cross_table"]:
            scores[places[row["white"]], places[row["black"]]] = row["score"]
        figure, (axes,) = self._figure(min(1.2 + 0.3 * len(places), 5))
        axes.set_facecolor("0.85")
        shown = axes.imshow(scores, cmap="PuOr_r", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
        figure.colorbar(shown, label="White's score", format=PercentFormatter(1))
        ranks = range(0, len(places), math.ceil(len(places) / 32))
        labels = [f"{self._names[name]} ({place + 1})" for name, place in places.items()]
        axes.set_yticks(ranks, [labels[rank] for rank in ranks])
        columns = ranks[:: 1 + len(ranks) // 16]
        axes.set_xticks(columns, [str(rank + 1) for rank in columns])
        axes.set(xlabel="as Black", ylabel="as White")
        for white, black in np.argwhere(~np.isnan(scores)) if len(places) <= 12 else ():
            ink = "white" if abs(scores[white, black] - 0.5) > 0.3 else "black"
            axes.text(black, white, f"{100 * scores[white, black]:.0f}", ha="center", va="center", color=ink)
        return figure

    def endings(self) -> Figure:
        sides = _group(self._tables["endings"], "colour")
        figure, panels, rows = self._named_rows(sides["white"], "agent", len(SIDES))
        names = _named_after("ending", rows[0])
        shown = {row["agent"] for row in rows}
        for axes, (side, own) in zip(panels, sides.items(), strict=True):
            shares = [[row[key] / row["games"] for row in own if row["agent"] in shown] for key in names]
            bars = [
                axes.barh(range(len(rows)), share, left=end - share, color=_colour(index))
                for index, (share, end) in enumerate(zip(shares, np.cumsum(shares, 0), strict=True))
            ]
            axes.set(xlim=(0, 1), xlabel=f"Games as {side.title()}")
            axes.xaxis.set_major_formatter(PercentFormatter(1))
        return _with_legend(figure, bars, list(names.values()))

    def lengths(self) -> Figure:
        figure, (axes,) = self._figure(2.6)
        rows = self._tables["lengths"]
        names = _named_after("ending", rows[0])
        bars = _stacks(axes, [row["start"] for row in rows], rows[0]["end"], rows, names)
        axes.set(xlabel="Decisions in a game (the last bar holds all longer games)", ylabel="Games")
        return _with_legend(figure, bars, list(names.values()))

    def differences(self) -> Figure:
        rows = self._tables["differences"][:12]
        figure, (axes,) = self._figure(1 + 0.22 * len(rows))
        # Sizes beyond this come from agents that hardly vary, and would hide the rest.
        effects = np.clip([row["effect"] for row in rows], -5, 5)
        faces = [_colour(row["effect"] < 0) if row["clear"] else "none" for row in rows]
        axes.barh(range(len(rows)), effects, color=faces, edgecolor=[_colour(e < 0) for e in effects])
        labels = [f"{row['habit']} ({UNITS[row['kind']]}), as {row['colour'].title()}" for row in rows]
        axes.set_yticks(range(len(rows)), labels)
        axes.invert_yaxis()
        axes.axvline(0, color="black", linewidth=0.8)
        axes.set_xlabel("Cohen's d, up to ±5 (hollow: may be chance)")
        marks = [axes.fill([], [], color=_colour(place))[0] for place in range(2)]
        return _with_legend(figure, marks, [f"more for {self._names[rows[0][key]]}" for key in "ab"])

    def actions(self) -> Figure:
        pair = self._facts["compared"]
        table = self._tables["phases"]
        figure, panels = self._figure(4.4, 2, len(pair), sharex="row", sharey=True)
        seats = {seat: rows for seat, rows in _group(table, "colour", "agent").items() if seat[1] in pair}
        kinds = {
            key: name
            for key, name in _named_after("action", table[0]).items()
            if any(row[key] for rows in seats.values() for row in rows)
        }
        usual = {
            s: [r for r in rows if r["games"] >= SHOWN_SHARE * rows[0]["games"]] for s, rows in seats.items()
        }
        edges = sorted({row[edge] for rows in usual.values() for row in rows for edge in ("start", "end")})
        for axes, (side, agent) in zip(panels, itertools.product(SIDES, pair), strict=True):
            rows = usual.get((side, agent), [])
            every = 1 + len(edges) // 8
            bars = _stacks(axes, [edges.index(row["start"]) for row in rows], 1, rows, kinds)
            axes.set_xticks(range(0, len(edges), every), edges[::every])
            axes.set(title=f"{self._names[agent]}, as {side.title()}", xlabel="Decision", ylim=(0, 1))
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        return _with_legend(figure, bars, list(kinds.values()))

    def heat_maps(self) -> Figure:
        pair = self._facts["compared"]
        (ranks, files) = self._facts["board"]
        maps = _group(self._tables["heat_maps"], "map")
        figure, panels = self._figure(2.0 * len(maps), len(maps), len(pair))
        for place, (title, rows) in enumerate(maps.items()):
            own = _group(rows, "agent")
            row_panels = panels[place * len(pair) :][: len(pair)]
            counts = [
                [own[agent][0].get(name, 0) if agent in own else 0 for name in self._facts["squares"]]
                for agent in pair
            ]
            boards = np.reshape(counts, (len(pair), -1, self._facts["stride"]))[:, :ranks, :files]
            norm = PowerNorm(0.5, 0, boards.max() or 1)
            for axes, agent, board in zip(row_panels, pair, boards, strict=True):
                shown = axes.imshow(board, cmap="Reds", norm=norm, origin="lower")
                axes.set_xticks(range(files), list(FILE_NAMES[:files]))
                axes.set_yticks(range(ranks), [str(rank + 1) for rank in range(ranks)])
                axes.set_title(f"{title}\n{self._names[agent]}", fontsize=8)
            figure.colorbar(shown, ax=row_panels, label="Times a game", ticks=MaxNLocator(3))
        return figure

    def error_rates(self) -> Figure:
        table = self._tables["error_rates"]
        players = list(_group(table, "player"))
        parts = _group(table, "by")
        height = max(len(_group(rows, "part")) for rows in parts.values()) * (0.1 + 0.09 * len(players))
        figure, panels = self._figure(min(1.2 + height, 9), 1, len(parts), sharex=True)
        for axes, (by, rows) in zip(panels, parts.items(), strict=True):
            names = list(_group(rows, "part"))
            thickness = 0.8 / len(players)
            bars = []
            for index, player in enumerate(players):
                own = [row for row in rows if row["player"] == player]
                places = [names.index(row["part"]) - 0.4 + thickness * (index + 0.5) for row in own]
                bars.append(
                    axes.barh(places, [row["error_rate"] for row in own], thickness, color=_colour(index))
                )
            axes.set_yticks(range(len(names)), names)
            axes.set(title=f"By {by}", xlabel="Chance lost in a decision", ylim=(len(names) - 0.5, -0.5))
            axes.xaxis.set_major_formatter(PercentFormatter(1))
        return _with_legend(figure, bars, [self._names[player] for player in players])

    def game_curves(self) -> Figure:
        games = list(_group(self._tables["game_curves"], "game").items())[:MAX_GAMES]
        figure, panels = self._figure(0.4 + 1.3 * len(games), len(games))
        for axes, (number, rows) in zip(panels, games, strict=True):
            plies, chances, blunders = (
                np.array([row[key] for row in rows]) for key in ("ply", "chance", "blunder")
            )
            (curve,) = axes.plot(plies, chances, color=_colour(0), linewidth=1.2)
            (dots,) = axes.plot(plies[blunders], chances[blunders], "o", color=_colour(3), markersize=4)
            axes.fill_between(plies, 0.5, chances, color=_colour(0), alpha=0.15, linewidth=0)
            axes.set(ylabel=f"Game {number + 1}", ylim=(-0.04, 1.04))
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        panels[-1].set_xlabel("Decision")
        return _with_legend(figure, [curve, dots], ["White's chances", "after one of the worst blunders"])

    @property
    def _above_anchor(self) -> str:
        return f"Elo above {self._names[self._facts['anchor']]}"

    def _differences(self, table: list[Row], title: str) -> Figure:
        """A forest plot. Of too many rows it keeps the first, which are those of the best setting."""
        rows = table[:MAX_ROWS]
        places = range(len(rows))
        figure, (axes,) = self._figure(0.8 + 0.22 * len(rows))
        names = [f"{self._names[r['a']]}  vs.  {self._names[r['b']]}" + " *" * r["unbounded"] for r in rows]
        figure.set_figwidth(max(WIDTH, 3.2 + 0.068 * max(map(cell_len, names))))
        axes.set_yticks(places, names)
        axes.set(xlabel=title, ylim=(len(rows) - 0.4, -0.6))
        remarks = [f"The first {len(rows)} of {len(table):,} are shown."] * (len(rows) < len(table))
        remarks += ["* rests on a clean sweep."] * any(row["unbounded"] for row in rows)
        axes.set_title(" ".join(remarks), fontsize="small")
        axes.axvline(0, color="0.5", linewidth=0.8)
        axes.grid(axis="x")

        def bars(low: str, high: str, thickness: float) -> Any:
            lows = [row[low] for row in rows]
            highs = [row[high] for row in rows]
            return axes.hlines(places, lows, highs, color=_colour(0), linewidth=thickness)

        marks = {"95% interval over seeds": bars("low", "high", 2.5)}
        if len(table) > 1:
            marks["corrected for the many comparisons"] = bars("corrected_low", "corrected_high", 0.8)
        axes.plot([row["elo"] for row in rows], places, "o", color="black", markersize=4)
        return _with_legend(figure, list(marks.values()), list(marks))

    def _named_rows(
        self, table: list[Row], key: str, columns: int = 1
    ) -> tuple[Figure, list[Axes], list[Row]]:
        """A line for each row. Of too many, some from all along the table."""
        every = math.ceil(len(table) / MAX_ROWS)
        rows = table[::every]
        remarks = [f"One in {every} of {len(table):,} is shown."] * (every > 1)
        remarks += ["* rests on a clean sweep."] * any(row.get("unbounded") for row in rows)
        figure, panels = self._figure(0.8 + 0.17 * (len(rows) + bool(remarks)), 1, columns, sharey=True)
        panels[0].set_yticks(
            range(len(rows)), [self._names[r[key]] + " *" * r.get("unbounded", 0) for r in rows]
        )
        panels[0].set_ylim(len(rows) - 0.4, -0.6)
        panels[0].set_title(" ".join(remarks), fontsize="small")
        return figure, panels, rows

    def _intervals(self, table: list[Row], key: str, value: str, title: str) -> Figure:
        figure, (axes,), rows = self._named_rows(table, key)
        axes.set_xlabel(title)
        values, lows, highs = (
            np.array([row[name] for row in rows], float) for name in (value, "low", "high")
        )
        axes.axvline(0 if value == "elo" else 0.5, color="0.5", linewidth=0.8)
        axes.hlines(range(len(rows)), lows, highs, color=_colour(0))
        axes.plot(values, range(len(rows)), "o", color=_colour(0), markersize=4)
        axes.grid(axis="x")
        if value != "elo":
            axes.xaxis.set_major_formatter(PercentFormatter(1))
        return figure

    def _curves(
        self, curves: Mapping[str, list[Row]], keys: Sequence[str], title: str, levels: Sequence[Row] = ()
    ) -> Figure:
        figure, (axes,) = self._figure(3.2)
        lines = []
        for index, rows in enumerate(curves.values()):
            steps, values, lows, highs = ([row[key] for row in rows] for key in ("step", *keys))
            dashes = ("-", "-.", ":")[index // len(_COLOURS) % 3]
            lines += axes.plot(steps, values, dashes, marker=".", markersize=4, color=_colour(index))
            axes.fill_between(steps, lows, highs, color=_colour(index), alpha=0.16, linewidth=0)
        for index, row in enumerate(levels, start=len(curves)):
            lines.append(axes.axhline(row["elo"], color=_colour(index), linestyle="--", linewidth=0.9))
        axes.set(xlabel="Training steps", ylabel=title, xlim=(0, None))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.grid()
        names = [self._names[name] for name in (*curves, *(row["agent"] for row in levels))]
        return _with_legend(figure, lines, names)

    def _figure(
        self, height: float, rows: int = 1, columns: int = 1, **sharing: Any
    ) -> tuple[Figure, list[Axes]]:
        figure = Figure((self._width, height))
        return figure, list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)


def _with_legend(figure: Figure, marks: Sequence[Any], names: Sequence[str]) -> Figure:
    """Below the plot, in room of its own."""
    columns = max(1, min(len(names), 90 // (8 + max(map(len, names)))))
    figure.set_figheight(figure.get_figheight() + 0.17 * math.ceil(len(names) / columns))
    legend = figure.legend(marks, ["-"] * len(names), loc="outside lower center", ncols=columns)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name)  # given directly, one that starts with `_` would be left out
    return figure


def _stacks(axes: Axes, starts: list[int], width: int, rows: list[Row], names: Iterable[str]) -> list[Any]:
    sizes = [[row[name] for row in rows] for name in names]
    return [
        axes.bar(starts, size, 0.94 * width, top - size, align="edge", color=_colour(index))
        for index, (size, top) in enumerate(zip(sizes, np.cumsum(sizes, 0), strict=True))
    ]


def _group(rows: Iterable[Row], *keys: str) -> dict[Any, list[Row]]:
    groups = collections.defaultdict(list)
    for row in rows:
        groups[tuple(row[key] for key in keys) if len(keys) > 1 else row[keys[0]]].append(row)
    return dict(groups)


def _named_after(kind: str, row: Row) -> dict[str, str]:
    """The columns such as `ending_fifty_moves`, each with its name for readers."""
    return {key: key.partition("_")[2].replace("_", " ") for key in row if key.startswith(f"{kind}_")}


def _colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]
