"""Rule options: what a game lets its user choose, and the checks on those choices."""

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


def resolve_rules(options: Mapping[str, Option], chosen: Mapping[str, object]) -> dict[str, RuleValue]:
    """A value for every option: the chosen one, checked, or the default."""
    for name in chosen:
        if name not in options:
            raise unknown("rule", name, options)
    return {name: option.check(name, chosen.get(name, option.default)) for name, option in options.items()}
