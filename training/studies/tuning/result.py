"""What a search found."""

import collections
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from rich.console import Group

from ....arena.stats.seeds import doubt_over
from ....arena.terminal import Command, as_text, new_table, percentages, plain
from .ranges import Space
from .sampling import as_study
from .trials import Score, Trial

SHOWN_TRIALS = 10


class Finalist(NamedTuple):
    """A trial's values, or the recipe's own, trained again on fresh seeds."""

    trial: int | None
    """`None` for the recipe as it was given."""
    params: dict[str, Any]
    score: float
    """The mean over the seeds."""
    low: float
    """Of its 95% interval."""
    high: float
    by_seed: list[float]
    gain: float | None = None
    """Its score less that of the recipe as given, with an interval that allows for all the finalists."""
    gain_low: float | None = None
    gain_high: float | None = None

    @property
    def label(self) -> str:
        return finalist_label(self.trial)


def finalist_label(trial: int | None) -> str:
    return "as given" if trial is None else f"trial {trial}"


def rank_finalists(entries: Sequence[tuple[Trial | None, list[Score]]]) -> list[Finalist]:
    """The best first. Each entry has a trial, or `None` for the recipe as given, and its seeds' scores."""
    baseline = next((np.array(scores) for trial, scores in entries if trial is None), None)
    finalists = []
    for trial, scores in entries:
        means, variances = np.array(scores).T
        games_variance = variances.mean() / len(scores)
        mean = float(means.mean())
        margin = doubt_over([means], least=games_variance).margin
        finalist = Finalist(
            trial=trial.number if trial else None,
            params=trial.params if trial else {},
            score=mean,
            low=max(mean - margin, 0.0),
            high=min(mean + margin, 1.0),
            by_seed=means.tolist(),
        )
        if trial and baseline is not None:
            their_means, their_variances = baseline.T
            least = games_variance + their_variances.mean() / len(baseline)
            margin = doubt_over([means, -their_means], least=least).margin_among(len(entries) - 1)
            gain = mean - float(their_means.mean())
            finalist = finalist._replace(gain=gain, gain_low=gain - margin, gain_high=gain + margin)
        finalists.append(finalist)
    return sorted(finalists, key=lambda finalist: -finalist.score)


@dataclass(frozen=True, repr=False)
class Tuning:
    """Its JSON has the same names."""

    recipe: str
    """The file that holds the winner."""
    finalists: list[Finalist]
    """The best first."""
    trials: list[Trial]
    against: list[str]
    space: Space = field(default_factory=dict)
    failed_finalists: dict[str, str] = field(default_factory=dict)
    """By label, why each failed on a fresh seed. They are not among the `finalists`."""

    @property
    def winner(self) -> Finalist:
        return self.finalists[0]

    @property
    def verdict(self) -> str:
        winner = self.winner
        if winner.trial is None:
            return "No trial beat the recipe as given on fresh seeds, so it stays the winner."
        if winner.gain_low is None:
            return f"Trial {winner.trial} wins on fresh seeds. The recipe as given does not train."
        if winner.gain_low > 0:
            return f"Trial {winner.trial} wins, and on fresh seeds it clearly beats the recipe as given."
        seeds = len(winner.by_seed)
        return f"Trial {winner.trial} wins, but {seeds} fresh seeds cannot tell it from the recipe as given."

    def to_study(self) -> Any:
        """The trials as an `optuna.Study`, for its plots and importances."""
        return as_study(self.space, self.trials)

    def to_json(self) -> dict[str, Any]:
        return {
            "recipe": self.recipe,
            "winner": self.winner._asdict(),
            "verdict": self.verdict,
            "finalists": [finalist._asdict() for finalist in self.finalists],
            "failed_finalists": self.failed_finalists,
            "trials": [trial.model_dump() for trial in self.trials],
            "against": self.against,
            "space": {key: str(one) for key, one in self.space.items()},
        }

    def __rich__(self) -> Group:
        counts = collections.Counter(trial.state for trial in self.trials)
        states = ", ".join(f"{count} {state}" for state, count in counts.items())
        complete = (trial for trial in self.trials if trial.state == "complete")
        trials = new_table("trial", *self.space, "score")
        for trial in sorted(complete, key=lambda trial: -trial.scores[-1])[:SHOWN_TRIALS]:
            values = (plain(str(trial.params[key])) for key in self.space)
            trials.add_row(str(trial.number), *values, f"{trial.scores[-1]:.1%}")
        finals = new_table("on fresh seeds", "score", "95% interval", "gain", "95% interval")
        for one in self.finalists:
            gain = (
                []
                if one.gain is None
                else [f"{one.gain:+.1%}", f"{one.gain_low:+.1%} to {one.gain_high:+.1%}"]
            )
            finals.add_row(one.label, f"{one.score:.1%}", percentages(one.low, one.high), *gain)
        failed = self.failed_finalists.items()
        return Group(
            plain(f"{len(self.trials)} trials against {' and '.join(self.against)}: {states}", "bold"),
            trials,
            plain("The best of these scores are lucky ones, so quote those below."),
            "",
            finals,
            *(plain(f"Left out, since it failed on a fresh seed: {label} ({why})") for label, why in failed),
            plain(self.verdict),
            Command("Next, train it", f"trono train {shlex.quote(self.recipe)}"),
        )

    def __repr__(self) -> str:
        return as_text(self)
