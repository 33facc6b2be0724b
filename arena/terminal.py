"""Results as text in a terminal."""

import contextlib
import io
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TimeRemainingColumn
from rich.segment import Segment
from rich.table import Table
from rich.text import Text

LOG_SECONDS = 30


def new_table(first: str, *others: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.add_column(first, overflow="fold")
    for heading in others:
        table.add_column(heading, justify="right", no_wrap=True)
    return table


def plain(text: str, style: str = "") -> Text:
    """Text that may hold a user's names, in which neither markup nor control codes have any effect."""
    return Text(printable(text), style)


@dataclass(frozen=True)
class Command:
    """A command to suggest. It is never folded, so that it can be copied."""

    purpose: str
    line: str

    def __rich_console__(self, *_: object) -> Iterator[Segment]:
        yield Segment(printable(f"{self.purpose}: {self.line}") + "\n")


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def span(low: float, high: float) -> str:
    return f"{signed(low)} to {signed(high)}"


def percentages(low: float, high: float) -> str:
    return f"{low:.1%} to {high:.1%}"


def signed(elo: float | None) -> str:
    return "" if elo is None else f"{round(elo):+d}" if round(elo) else "0"


def chance(probability: float) -> str:
    """Never rounds to certainty."""
    return ">99.9%" if probability > 0.999 else "<0.1%" if probability < 0.001 else f"{probability:.1%}"


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def as_text(result: Any) -> str:
    """What `rich` would print, without colours."""
    buffer = io.StringIO()
    Console(file=buffer, width=120, force_terminal=False, force_jupyter=False).print(result, crop=False)
    return "\n".join(line.rstrip() for line in buffer.getvalue().splitlines())


class _LoggedProgress(Progress):
    """For a log file, where no bar can be drawn: a line now and then."""

    def __init__(self, doing: str, unit: str, console: Console) -> None:
        super().__init__(console=console, disable=True)
        self._doing = doing
        self._unit = unit
        self._told = time.monotonic()

    def update(self, task_id: TaskID, **changes: Any) -> None:
        super().update(task_id, **changes)
        if time.monotonic() - self._told >= LOG_SECONDS:
            self._told = time.monotonic()
            [task] = self.tasks
            total = f" of {task.total:,.0f}" if task.total else ""
            self.console.print(f"{self._doing}: {task.completed:,.0f}{total} {self._unit}", highlight=False)


def progress_bar(doing: str, wanted: bool, unit: str = "games") -> Progress:
    console = Console(stderr=True)
    if wanted and not console.is_terminal:
        return _LoggedProgress(doing, unit, console)
    columns = doing, BarColumn(), MofNCompleteColumn(), unit, TimeRemainingColumn()
    return Progress(*columns, console=console, transient=True, redirect_stdout=False, disable=not wanted)


@contextlib.contextmanager
def counting(doing: str, unit: str, wanted: bool = True) -> Iterator[Callable[[int], None]]:
    """A function that shows a count whose end is unknown."""
    with progress_bar(doing, wanted, unit) as bar:
        task = bar.add_task(doing, total=None)
        yield lambda count: bar.update(task, completed=count)
