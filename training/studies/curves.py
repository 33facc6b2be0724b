"""A sweep's learning curves: the Elo of each run's checkpoints and what it logged, gathered over seeds."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...agents.storage.run_folder import RunFolder, split_run
from ...arena import Standings
from ...arena.report import Row
from ...arena.stats.seeds import doubt_over
from ...envs.layout import Array

CHECKPOINTS = 10  # the most of one run that are rated
MAX_RATED = 600  # of all runs under one set of rules
POINTS = 40  # that a logged curve is averaged down to

_COUNTERS = ("time/total_timesteps", "train/n_updates")

Curve = Array  # a row of steps, and a row of values


class EloCurves(NamedTuple):
    """Of one setting."""

    runs: list[Curve]
    games_errors: tuple[float, float]  # as `Standings` gives them for the runs' last checkpoints


def elo_curves(
    settings: Mapping[str, list[str]], play: Callable[[list[str]], Standings], final: Standings | None
) -> dict[str, EloCurves]:
    """Each run's curve, from one tournament of checkpoints. It ends at its rating in `final`, if any."""
    runs = [run for seeds in settings.values() for run in seeds]
    steps = {run: _rated_steps(run, min(CHECKPOINTS, MAX_RATED // len(runs))) for run in runs}
    if min(map(len, steps.values())) < 2:
        return {}
    names = {run: [f"{_locate(run)[0].path}@{step}" for step in steps[run]] for run in runs}
    checkpoints = play([name for run in runs for name in names[run]])
    rated = {row.agent: row.elo for row in checkpoints.ratings}
    elos = {run: np.array([rated[name] for name in names[run]]) for run in runs}
    if final:
        # That tournament has far more games, and so knows better where the anchor stands.
        known = {row.agent: row.elo for row in final.ratings}
        shift = np.mean([known[run] - elos[run][-1] for run in runs])
        elos = {run: np.append(elos[run][:-1] + shift, known[run]) for run in runs}
    curves = {}
    for setting, seeds in settings.items():
        lasts = [names[run][-1] for run in seeds]
        errors = final.games_errors(seeds) if final else checkpoints.games_errors(lasts)
        curves[setting] = EloCurves([np.array([steps[run], elos[run]]) for run in seeds], errors)
    return curves


def logged_curves(run: str) -> dict[str, Curve]:
    """The run's scalars in TensorBoard, by their tags."""
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator  # slow to import

    folder, last = _locate(run)
    if not folder.events.is_dir():
        return {}
    events = EventAccumulator(str(folder.events), {"scalars": 0}).Reload()
    curves = {}
    for tag in sorted(set(events.Tags()["scalars"]).difference(_COUNTERS)):
        points = [(e.step, e.value) for e in events.Scalars(tag) if e.step <= last and np.isfinite(e.value)]
        if len(points) > 1:
            parts = np.array_split(np.array(points), min(POINTS, len(points)))
            curves[tag] = np.array([part.mean(0) for part in parts]).T
    return curves


def over_seeds(
    curves: Sequence[Mapping[str, Curve]], shared: float = 0.0, least: float = 0.0
) -> Iterator[Row]:
    """Of each measure that all seeds have. Their steps may differ, so all are read at the first one's.

    `shared` and `least` are those of `doubt_over`.
    """
    for measure in (measure for measure in curves[0] if all(measure in seed for seed in curves)):
        seeds = [seed[measure] for seed in curves]
        span = max(steps[0] for steps, _ in seeds), min(steps[-1] for steps, _ in seeds)
        for step in np.unique(seeds[0][0].clip(*span)):
            values = np.array([np.interp(step, *seed) for seed in seeds])
            mean = float(values.mean())
            low = None
            high = None
            count = len(values)
            if count > 1:
                margin = doubt_over([values], shared, least).margin
                low = mean - margin
                high = mean + margin
            spread = {"low": low, "high": high, "least": float(values.min()), "most": float(values.max())}
            yield {"measure": measure, "step": round(step), "mean": mean, **spread, "seeds": count}


def _locate(run: str) -> tuple[RunFolder, int]:
    """The folder of `RUN` or `RUN@STEP`, and the step that is compared."""
    found = split_run(run)
    assert found
    return found[0], found[0].select(found[1])[0]


def _rated_steps(run: str, most: int) -> list[int]:
    folder, last = _locate(run)
    steps = [step for step in folder.steps() if step <= last]
    return [steps[round(place)] for place in np.linspace(0, len(steps) - 1, min(most, len(steps)))]
