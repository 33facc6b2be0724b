"""Watching training: statistics of the games played, and the progress bar."""

import time

import numpy as np
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn
from stable_baselines3.common.callbacks import BaseCallback

from ...envs import Game
from ...runtime.notices import STDERR
from .rollout import SELF_PLAY, Games, Tally

LINE_SECONDS = 20  # between lines of progress, where there is no terminal to redraw


def describe_rollout(game: Game, tally: Tally, games: Games, seconds: float) -> dict[str, float]:
    """For the log: its speed, and the self-play games that ended in it and began at the real start."""
    speed = {"time/fps": int(tally.learned.sum() / seconds)}
    counted = (tally.endings != 0) & tally.regular & (games.opponents == SELF_PLAY)
    if not counted.any():
        return dict(speed)
    results = tally.rewards[counted]
    endings = tally.endings[counted]
    shares = {
        "win_rate_white": results > 0,
        "win_rate_black": results < 0,
        "draw_rate": results == 0,
        "ep_len_mean": tally.lengths[counted],
        **{f"ending_{name}": endings == number for number, name in enumerate(game.endings, start=1)},
    }
    return speed | {f"rollout/{name}": float(np.mean(values)) for name, values in shares.items()}


class ProgressBar(BaseCallback):
    """Progress and time left, on standard error: a bar in a terminal, and plain lines elsewhere."""

    def _on_training_start(self) -> None:
        self._console = Console(file=STDERR)
        columns = BarColumn(), TaskProgressColumn(), TextColumn("{task.description}")
        self._bar = Progress(*columns, console=self._console, auto_refresh=False, redirect_stderr=False)
        self._task = self._bar.add_task("starting", total=1)
        self._first: tuple[float, float, int] | None = None
        self._printed = 0.0
        if self._console.is_terminal:
            self._bar.start()

    def _on_step(self) -> bool:
        return True

    def _on_rollout_start(self) -> None:
        if self._first is not None:
            self._show(time.monotonic() - self._printed > LINE_SECONDS)
        elif self.n_calls:  # the first rollout may include compiling, so the clock starts after it
            self._first = time.monotonic(), self._progress(), self.model.num_timesteps

    def _on_training_end(self) -> None:
        self._show(True)
        if self._console.is_terminal:
            self._bar.stop()

    def _progress(self) -> float:
        return 1 - self.model._current_progress_remaining

    def _show(self, print_line: bool) -> None:
        progress = self._progress()
        steps = self.model.num_timesteps
        text = f"{steps:,} steps"
        if self._first and progress > self._first[1]:
            seconds = time.monotonic() - self._first[0]
            minutes, rest = divmod(round(seconds * (1 - progress) / (progress - self._first[1])), 60)
            text += f", {(steps - self._first[2]) / seconds:,.0f} a second, {minutes}:{rest:02d} left"
        if self._console.is_terminal:
            self._bar.update(self._task, completed=progress, description=text, refresh=True)
        elif print_line:
            self._printed = time.monotonic()
            self._console.print(f"{progress:4.0%} {text}", highlight=False, soft_wrap=True)
