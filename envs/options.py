"""Rule options: what a game lets its user choose, and the checks on those choices."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from ..runtime.errors import InputError, unknown

RuleValue = bool | int | str


@dataclass(frozen=True)
class Option:
    default: RuleValue
    values: tuple[RuleValue, ...] | range

    def check(self, name: str, value: object) -> RuleValue:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(self.values, range):
            if isinstance(value, Integral) and not isinstance(value, bool) and int(value) in self.values:
                return int(value)
            allowed = f"a whole number from {self.values[0]} to {self.values[-1]}"
        else:
            for candidate in self.values:
                if type(value) is type(candidate) and value == candidate:
                    return candidate
            allowed = " or ".join(map(repr, self.values))
        raise InputError(f"the rule {name} must be {allowed}, not {value!r}")


@dataclass(frozen=True)
class PiecesOption(Option):
    """Some of the pieces whose capital letters `default` lists. They are kept in that order."""

    default: str
    values: tuple[()] = ()
    required: str = ""

    def check(self, name: str, value: object) -> str:
        if not isinstance(value, str) or not value:
            raise InputError(f"the rule {name} must be some of the letters {self.default}, not {value!r}")
        given = Counter(value.upper())
        most = Counter(self.default)
        for letter in given - most:
            cause = f"more than {most[letter]} {letter}" if most[letter] else f"{letter!r}, which is no piece"
            raise InputError(f"the rule {name} must be some of the letters {self.default}, and has {cause}")
        for letter in Counter(self.required) - given:
            raise InputError(f"the rule {name} must have a {letter}, without which that side cannot play")
        return "".join(letter * given[letter] for letter in most)


def resolve_rules(options: Mapping[str, Option], chosen: Mapping[str, object]) -> dict[str, RuleValue]:
    """A value for every option: the chosen one, checked, or the default."""
    for name in chosen:
        if name not in options:
            raise unknown("rule", name, options)
    return {name: option.check(name, chosen.get(name, option.default)) for name, option in options.items()}
