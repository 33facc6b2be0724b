"""Reading the `KEY=VALUE` settings that users type."""

import re
from collections.abc import Iterable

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
    parts, depth = [""], 0
    for character in text:
        depth += (character in "([{") - (character in ")]}")
        if character == "," and depth <= 0:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts]
