"""A sweep's grid: its factors, its settings, and what they are called."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ...runtime.errors import InputError, unknown
from ...runtime.values import split_commas, split_settings
from ..runs.config import algorithm_keys
from ..runs.objects import label_of
from ..runs.recipes import parse_setting

Axes = dict[str, list[Any]]  # each key's values
#: By a setting or a value such as `network=mlp`, its label; or texts that read `network=mlp: LABEL`.
Labels = Mapping[str, str] | Iterable[str]


class Setting(NamedTuple):
    changes: dict[str, Any]  # all keys of the grid, but for those that only other algorithms have
    levels: dict[str, str]  # for each key that varies, the name of its value, such as `gamma=0.5`
    level_labels: dict[str, str]  # the same, as the user has labelled them
    name: str  # of its folder
    label: str


def parse_grid(grid: Mapping[str, Sequence[Any]] | Iterable[str]) -> Axes:
    if isinstance(grid, Mapping):
        axes = {key: list(v) if isinstance(v, list | tuple | range) else [v] for key, v in grid.items()}
    else:
        texts = split_settings(grid).items()
        axes = {key: [parse_setting(key.lower(), part) for part in split_commas(text)] for key, text in texts}
    axes = {key.lower(): values for key, values in axes.items()}
    for key, values in axes.items():
        if not values or any(values.count(value) > 1 for value in values):
            raise InputError(f"{key} needs one value or more, each of them once")
    if len(axes.get("seed", ())) > 1:
        raise InputError("seeds are not a setting to compare; give their number with --seeds")
    return axes


def list_settings(axes: Axes, labels: Labels = ()) -> list[Setting]:
    settings = []
    for changes in _combinations(axes):
        varied = {key: value for key, value in changes.items() if len(axes[key]) > 1}
        levels = {key: _name({key: value}) for key, value in varied.items()}
        settings.append(Setting(changes, levels, levels, _name(varied), _name(varied)))
    _require_distinct([setting.name for setting in settings])
    given = _by_name(labels, settings)
    settings = [_labelled(setting, given) for setting in settings]
    _require_distinct([setting.label for setting in settings])
    return settings


def _combinations(axes: Axes) -> Iterator[dict[str, Any]]:
    """Where algorithms are compared, a key that only some of them have varies only among their runs."""
    algorithms = axes.get("algorithm", [])
    lacking = _lacking_keys(algorithms, set(axes)) if len(algorithms) > 1 else []
    for combination in itertools.product(*axes.values()):
        changes = dict(zip(axes, combination, strict=True))
        lacked = lacking[algorithms.index(changes["algorithm"])] if lacking else set()
        if all(changes[key] is axes[key][0] for key in lacked):  # the other values would only repeat it
            yield {key: value for key, value in changes.items() if key not in lacked}


def _lacking_keys(algorithms: list[Any], keys: set[str]) -> list[set[str]]:
    """For each algorithm, those of `keys` that it lacks and another has."""
    try:
        own = [keys & algorithm_keys(algorithm) for algorithm in algorithms]
    except InputError:  # planning will say so, unless the sweep's runs hold a copy of the code
        return []
    return [set().union(*own) - its for its in own]


def matching(text: str, settings: Sequence[Setting]) -> list[Setting]:
    """Those that `text` stands for: by a label, or by some of their values, as in `gamma=1,n_epochs=2`."""
    labelled = [one for one in settings if text in (one.label, one.name, *one.level_labels.values())]
    parts = set(_respelt(text).split(","))
    return labelled or [one for one in settings if parts <= set(one.name.split(","))]


def _by_name(labels: Labels, settings: Sequence[Setting]) -> dict[str, str]:
    known = {name: name for one in settings for name in (one.name, *one.levels.values())}

    def find(text: str) -> str | None:
        parts = set(_respelt(text).split(","))
        return known.get(text) or next((name for name in known if set(name.split(",")) == parts), None)

    def split(text: str) -> tuple[str, str]:
        """A value may hold a colon, as `nets.py:Wide` does, and so may a label."""
        halves = [(text[:at], text[at + 1 :]) for at, letter in enumerate(text) if letter == ":"]
        if not halves:
            raise InputError(f"--label {text!r} should read 'KEY=VALUE: LABEL'")
        return next((pair for pair in halves if find(pair[0])), halves[0])

    found = {}
    texts = [labels] if isinstance(labels, str) else labels
    for text, label in labels.items() if isinstance(labels, Mapping) else map(split, texts):
        name = find(text)
        if name is None:
            raise unknown("setting to label", text, known)
        if name in found or not str(label).strip():
            raise InputError(f"{name} needs one label, which is not empty")
        found[name] = str(label).strip()
    return found


def _labelled(setting: Setting, given: Mapping[str, str]) -> Setting:
    level_labels = {key: given.get(level, level) for key, level in setting.levels.items()}
    joined = setting.name if level_labels == setting.levels else ", ".join(level_labels.values())
    return setting._replace(level_labels=level_labels, label=given.get(setting.name, joined))


def _respelt(text: str) -> str:
    """As a setting's name has it, so that `learning_rate=1e-3` finds `learning_rate=0.001`."""
    try:
        values = split_settings(split_commas(text))
        return _name({key.lower(): parse_setting(key.lower(), value) for key, value in values.items()})
    except InputError:
        return text


def _require_distinct(names: list[str]) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise InputError(f"two of the sweep's settings would both be called {name}")
        seen.add(name)


def _name(changes: dict[str, Any]) -> str:
    """Such as `gae_lambda=0.9,rules.max_turns=60`, in characters that every file system takes."""
    parts = []
    for key, value in changes.items():
        items = {f"{key}.{k}": v for k, v in value.items()} if isinstance(value, Mapping) else {key: value}
        parts += [f"{k}={re.sub(r'[^A-Za-z0-9.+-]+', '_', label_of(v)).strip('_')}" for k, v in items.items()]
    return ",".join(parts) or "default"
