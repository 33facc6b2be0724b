"""What Optuna decides: the values of the next trial, and whether a trial goes on.

The study is rebuilt from the trials for each decision, so a search that is resumed decides as before.
"""

from collections.abc import Sequence
from typing import Any

from ....runtime.errors import import_extra
from ....runtime.seeds import derive_seed
from .ranges import Choice, Interval, Space
from .trials import Trial

RANDOM_TRIALS = 8  # before the sampler begins to follow the scores
UNPRUNED_TRIALS = 4  # whose scores give the first medians


def next_trial(space: Space, trials: Sequence[Trial], seed: int) -> Trial:
    optuna = import_extra("optuna", "tune")
    sampler = optuna.samplers.TPESampler(
        n_startup_trials=RANDOM_TRIALS, seed=derive_seed(seed, "trial", len(trials)) % 2**32
    )
    drawn = as_study(space, trials, sampler).ask(_distributions(space)).params
    for key, interval in space.items():
        if isinstance(interval, Interval):
            drawn[key] = interval.value_of(drawn[key])
    return Trial(number=len(trials), params=drawn)


def should_prune(space: Space, trials: Sequence[Trial], trial: Trial) -> bool:
    """Whether it is behind the median of the complete trials, as they were at the same rung."""
    optuna = import_extra("optuna", "tune")
    study = as_study(space, trials)
    pruner = optuna.pruners.MedianPruner(n_startup_trials=UNPRUNED_TRIALS)
    return bool(pruner.prune(study, study.trials[trial.number]))


def as_study(space: Space, trials: Sequence[Trial], sampler: Any = None) -> Any:
    """An `optuna.Study` in memory."""
    optuna = import_extra("optuna", "tune")
    states = optuna.trial.TrialState
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)  # it would announce every study
    study = optuna.create_study(direction="maximize", sampler=sampler)
    optuna.logging.set_verbosity(verbosity)
    for trial in trials:
        # The sampler passes over failed trials, and so would draw values that diverge again and again.
        state = states.PRUNED if trial.state == "failed" else states[trial.state.upper()]
        frozen = optuna.trial.create_trial(
            state=state,
            params=trial.params,
            distributions=_distributions(space),
            value=trial.scores[-1] if trial.state == "complete" else None,
            intermediate_values=dict(enumerate(trial.scores)),
        )
        study.add_trial(frozen)
    return study


def _distributions(space: Space) -> dict[str, Any]:
    kinds = import_extra("optuna", "tune").distributions
    distributions = {}
    for key, one in space.items():
        if isinstance(one, Choice):
            distributions[key] = kinds.CategoricalDistribution(list(one.options))
        else:
            kind = kinds.IntDistribution if one.whole else kinds.FloatDistribution
            distributions[key] = kind(one.low, one.high, log=one.log)
    return distributions
