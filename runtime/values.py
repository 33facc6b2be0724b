"""Reading and checking the values that users give, as arguments or as `KEY=VALUE` settings."""

import math
import re
from collections.abc import Iterable
from numbers import Real
from typing import Any

from .errors import InputError

_WORDS = {"true": True, "false": False, "null": None, "none": None}
_NUMBER = re.compile(r"[-+]?([0-9][0-9_]{0,40}\.?[0-9_]{0,40}|\.[0-9][0-9_]{0,40})([eE][-+]?[0-9]{1,3})?")


def parse_value(text: str) -> bool | int | float | str | None:
    """A truth value, `null`, a number such as `60`, `1e-4` or `1_000_000`, or else the text itself."""
    text = text.strip()
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _NUMBER.fullmatch(text):
        digits = text.replace("_", "")
        return int(digits) if digits.lstrip("+-").isdigit() else float(digits)
    return text


def whole_number(name: str, value: Any, low: int, high: int | None = None) -> int:
    """`value` as an `int`, if it is in range. NumPy's numbers and `1e4` will do, but `True` will not."""
    if _is_finite(value) and value == int(value) and low <= value and (high is None or value <= high):
        return int(value)
    limit = "up" if high is None else f"to {high:,}"
    raise InputError(f"{name} must be a whole number from {low:,} {limit}, not {value!r}")


def positive_number(name: str, value: Any, high: int | None = None) -> float:
    if _is_finite(value) and value > 0 and (high is None or value <= high):
        return float(value)
    limit = "" if high is None else f" and at most {high:,}"
    raise InputError(f"{name} must be a number above 0{limit}, not {value!r}")


def _is_finite(value: Any) -> bool:
    real = isinstance(value, Real) and not isinstance(value, bool)
    return real and abs(value) < math.inf  # math.isfinite overflows on a huge int


def split_settings(settings: Iterable[str]) -> dict[str, str]:
    """The text of each value, by its key."""
    found: dict[str, str] = {}
    for setting in settings:
        key, equals, value = (part.strip() for part in setting.partition("="))
        if not (key and equals):
            raise InputError(f"{setting!r} should read KEY=VALUE")
        if key in found:
            raise InputError(f"{key} is given twice")
        found[key] = value
    return found


def split_commas(text: str) -> list[str]:
    """Split at the commas that stand outside brackets of any kind."""
    parts = [""]
    depth = 0
    for character in text:
        depth += (character in "([{") - (character in ")]}")
        if character == "," and depth <= 0:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts]
