"""Showing how far training is, and whether it is learning."""

import time
from collections.abc import Mapping
from typing import Any, NamedTuple

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn
from stable_baselines3.common.callbacks import BaseCallback

from ..runtime.notices import STDERR

LINE_SECONDS = 30  # the longest that a log waits for a line

#: What each algorithm logs of its learning, with a short name and a format.
_FIGURES = {
    "held_out/accuracy": "held-out accuracy {:.1%}",
    "held_out/loss": "held-out loss {:.3f}",
    "train/entropy": "entropy {:.2f}",
    "train/policy_gradient_loss": "policy loss {:.3f}",
    "train/policy_loss": "policy loss {:.3f}",
    "train/value_loss": "value loss {:.3f}",
}
_SCORE = "eval/score_vs_"


class _Start(NamedTuple):
    time: float
    progress: float
    steps: int


class ProgressBar(BaseCallback):
    """On standard error: two lines at each new score and now and then, and in a terminal a bar below them."""

    model: Any

    def _on_training_start(self) -> None:
        self._console = Console(file=STDERR, highlight=False, markup=False, soft_wrap=True)
        columns = BarColumn(20), TaskProgressColumn(), TextColumn("{task.description}", markup=False)
        self._bar = Progress(
            *columns, console=self._console, auto_refresh=False, redirect_stderr=False, transient=True
        )
        self._task = self._bar.add_task("starting", total=1)
        self._start: _Start | None = None
        self._printed_at = 0.0
        self._printed_scores = self._scores()
        if self._console.is_terminal:
            self._bar.start()

    def _on_step(self) -> bool:
        return True

    def _on_rollout_start(self) -> None:
        if self._start is None:
            if self.n_calls:  # the first rollout may include compiling, so the clock starts after it
                self._start = _Start(time.monotonic(), self.model.progress, self.model.num_timesteps)
            return
        self._bar.update(self._task, completed=self.model.progress, description=self._pace(), refresh=True)
        has_new_score = self._scores() != self._printed_scores
        if has_new_score or time.monotonic() - self._printed_at > LINE_SECONDS:
            self._print(with_score=has_new_score)

    def _on_training_end(self) -> None:
        if self._console.is_terminal:
            self._bar.stop()
        self._print(with_score=False)

    def _print(self, with_score: bool) -> None:
        """A score is shown only beside the step at which it was measured."""
        self._printed_at = time.monotonic()
        self._printed_scores = self._scores()
        figures = describe_learning(self.model.latest_figures, with_score)
        self._console.print(
            f"{self.model.progress:4.0%} {self._pace()}" + f"\n     {figures}" * bool(figures)
        )

    def _scores(self) -> list[Any]:
        return [value for name, value in self.model.latest_figures.items() if name.startswith("eval/")]

    def _pace(self) -> str:
        progress = self.model.progress
        steps = self.model.num_timesteps
        if not (self._start and progress > self._start.progress):
            return f"{steps:,} steps"
        seconds = time.monotonic() - self._start.time
        speed = (steps - self._start.steps) / seconds
        minutes, rest = divmod(round(seconds * (1 - progress) / (progress - self._start.progress)), 60)
        return f"{steps:,} steps, {speed:,.0f} a second, {minutes}:{rest:02d} left"


def describe_learning(logged: Mapping[str, Any], with_score: bool) -> str:
    scores = (name for name in logged if with_score and name.startswith(_SCORE))
    parts = [f"scores {logged[name]:.1%} against {name.removeprefix(_SCORE)}" for name in scores]
    figures = [text.format(logged[name]) for name, text in _FIGURES.items() if name in logged]
    if not figures and "train/loss" in logged:  # all that is known of a user's own algorithm
        figures = [f"loss {logged['train/loss']:.3f}"]
    return ", ".join([*parts, *figures][:4])
