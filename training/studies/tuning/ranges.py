"""The ranges that a search draws from, as users write them."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from ....runtime.errors import InputError, unknown
from ....runtime.values import parse_value, split_commas, split_settings
from ...runs.objects import label_of
from ...runs.recipes import parse_setting

KINDS = ("uniform", "loguniform", "int", "logint", "choice")

_CALL = re.compile(r"\s*([A-Za-z_]+)\s*\((.*)\)\s*")
#: Other keys change what a score means, or are luck.
_NOT_TUNED = ("game", "rules", "seed", "device", "eval_games", "checkpoint_interval")


class Interval(NamedTuple):
    """Both ends are included."""

    low: float
    high: float
    log: bool
    whole: bool

    @property
    def extremes(self) -> list[Any]:
        return [self.low, self.high]

    def as_whole(self) -> "Interval":
        return Interval(int(self.low), int(self.high), self.log, whole=True)

    def value_of(self, drawn: Any) -> Any:
        """Rounded to no more than a hundredth of the range, which keeps a recipe readable."""
        if self.whole:
            return drawn
        scale = min(drawn, self.high - self.low) if self.log else self.high - self.low
        digits = 2 - math.floor(math.log10(scale))
        return min(max(round(drawn, digits), self.low), self.high)

    def __str__(self) -> str:
        return f"{'log' * self.log}{'int' if self.whole else 'uniform'}({self.low:g},{self.high:g})"


class Choice(NamedTuple):
    options: dict[str, Any]  # by their labels, since Optuna takes no lists or classes

    @property
    def extremes(self) -> list[Any]:
        return list(self.options.values())

    def value_of(self, drawn: Any) -> Any:
        return self.options[drawn]

    def __str__(self) -> str:
        return f"choice({','.join(self.options)})"


Space = dict[str, Interval | Choice]


def parse_space(given: Mapping[str, Any] | Iterable[str]) -> tuple[Space, dict[str, Any]]:
    """The keys that are searched, and those that are simply set."""
    is_text = not isinstance(given, Mapping)
    written = given if isinstance(given, Mapping) else split_settings(given)
    space: Space = {}
    fixed = {}
    for key, value in written.items():
        key = key.lower()
        found = _parse(key, value, is_text)
        if isinstance(found, Interval) or len(found.options) > 1:
            space[key] = found
        else:
            fixed[key] = found.extremes[0]
    if not space:
        raise InputError(
            "there is nothing to tune; give a range, as in 'learning_rate=loguniform(1e-4,1e-2)'"
        )
    for key in space:
        if key.partition(".")[0] in _NOT_TUNED:
            raise InputError(f"{key} cannot be tuned, since a higher score would not mean a better method")
    return space, fixed


def _parse(key: str, value: Any, is_text: bool) -> Interval | Choice:
    call = _CALL.fullmatch(value) if isinstance(value, str) else None
    if call:
        kind = call[1].lower()
        if kind not in KINDS:
            raise InputError(f"{key}: {unknown('kind of range', kind, KINDS)}")
        parts = split_commas(call[2])
        if kind != "choice":
            return _interval(f"{key}={value.strip()}", kind, list(map(parse_value, parts)))
        values = [parse_setting(key, part) for part in parts if part]
    elif is_text:
        if value.count("(") != value.count(")"):
            raise InputError(f"{key}={value} lacks a bracket; in a shell, put the whole range in quotes")
        values = [parse_setting(key, part) for part in split_commas(value)]
    else:
        values = list(value) if isinstance(value, list | tuple | range) else [value]
    options = {label_of(one): one for one in values}
    if not values or len(options) < len(values):
        raise InputError(f"{key} needs one value or more, each of them once")
    return Choice(options)


def _interval(written: str, kind: str, ends: list[Any]) -> Interval:
    is_number = [type(end) in (int, float) and math.isfinite(end) for end in ends]
    if len(ends) != 2 or not all(is_number):
        raise InputError(f"{written} should read {kind}(LOW,HIGH), with two numbers")
    interval = Interval(*ends, log=kind.startswith("log"), whole=False)  # type: ignore[misc]
    if interval.low >= interval.high:
        raise InputError(f"{written} is empty: its first number must be below its second")
    if interval.log and interval.low <= 0:
        raise InputError(f"{written} needs numbers above 0, since it draws their logarithms")
    if not kind.endswith("int"):
        return interval
    if any(end != int(end) for end in ends):
        raise InputError(f"{written} needs whole numbers")
    return interval.as_whole()
