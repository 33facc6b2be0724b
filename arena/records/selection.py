"""Choosing recorded games, and the sides in them, by player, result and tags."""

import operator
import os
import re
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral
from typing import Any, NamedTuple, Self

from ...envs.layout import BLACK, WHITE
from ...envs.pgn import RESULTS, TAG_NAME
from ...runtime.errors import InputError, unknown
from ...runtime.values import parse_value

#: One text or several. A number stands for its digits.
Texts = str | int | Iterable[str | int] | None

_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    ">=": operator.ge,
    "<=": operator.le,
    "!=": operator.ne,
    "==": operator.eq,
    "=": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
}
_NAME = TAG_NAME.replace("=", "")  # PGN allows `=` in a name, which here ends it
_OPERATOR = "|".join(_OPERATORS)
_CONDITION = re.compile(rf"\s*({_NAME})\s*({_OPERATOR})(?![<>=])\s*(\S.*?)\s*")
# A value may hold a comma or an "and", as a player's name does, so only the next condition ends it.
_BETWEEN_CONDITIONS = re.compile(rf"(?:,|\sand\s)(?=\s*{_NAME}\s*(?:{_OPERATOR}))")
#: By PGN's result, what it is to White and to Black.
_BY_SIDE = {
    RESULTS["white"]: ("win", "loss"),
    RESULTS["black"]: ("loss", "win"),
    RESULTS[None]: ("draw",) * 2,
}
_RESULT_NAMES = ("win", "draw", "loss", *_BY_SIDE)


class Condition(NamedTuple):
    tag: str
    operator: str
    value: str

    @classmethod
    def parse(cls, text: str) -> Self:
        found = _CONDITION.fullmatch(text)
        if not found:
            raise InputError(
                f"the condition {text!r} should read like WhiteElo>=2000, with =, !=, <, <=, > or >=; "
                "in a shell, put it in quotes"
            )
        tag, sign, value = found.groups()
        is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
        return cls(tag, sign, value[1:-1] if is_quoted else value)

    def holds(self, tags: Mapping[str, str]) -> bool:
        """A tag that is missing, or is no number where the value is one, only ever meets `!=`."""
        text = next((text for name, text in tags.items() if name.lower() == self.tag.lower()), None)
        compare = _OPERATORS[self.operator]
        limit = _as_number(self.value)
        found = text if text is None or limit is None else _as_number(text)
        is_unknown = found is None or (compare is not operator.eq and str(found).startswith("?"))
        if is_unknown:
            return compare is operator.ne and text != self.value
        return compare(found, self.value if limit is None else limit)

    def __str__(self) -> str:
        return "".join(self)


class Selection(NamedTuple):
    """A game counts if it meets all conditions, and has a side with any of the players and the results."""

    players: tuple[str, ...] = ()
    results: tuple[str, ...] = ()
    conditions: tuple[Condition, ...] = ()

    @classmethod
    def of(cls, player: Texts, result: Texts, where: Texts) -> Self:
        results = tuple(part.strip().lower() for text in listed(result) for part in text.split(","))
        for name in results:
            if name not in _RESULT_NAMES:
                raise unknown("result", name, _RESULT_NAMES)
        conditions = (part for text in listed(where) for part in _BETWEEN_CONDITIONS.split(text))
        return cls(tuple(listed(player)), results, tuple(map(Condition.parse, conditions)))

    @property
    def is_everything(self) -> bool:
        return not any(self)

    def sides(self, tags: Mapping[str, str]) -> list[int]:
        """Those whose decisions are chosen, in a game with these tags. `result=win` chooses the winner."""
        if not all(condition.holds(tags) for condition in self.conditions):
            return []
        result = tags.get("Result", "")
        sides = []
        for side, name in ((WHITE, "White"), (BLACK, "Black")):
            own_result = _BY_SIDE[result][side] if result in _BY_SIDE else None
            has_player = not self.players or tags.get(name, "?").strip() in self.players
            has_result = not self.results or result in self.results or own_result in self.results
            if has_player and has_result:
                sides.append(side)
        return sides

    def __str__(self) -> str:
        players = " or ".join(map(repr, self.players))
        results = " or ".join(self.results)
        parts = [players and f"the player {players}", results and f"the result {results}", *self.conditions]
        return " and ".join(str(part) for part in parts if part)


def listed(texts: Texts) -> list[str]:
    if isinstance(texts, str | None):
        return [texts.strip()] if texts else []
    several = list(texts) if isinstance(texts, Iterable) else [texts]
    for text in several:
        if isinstance(text, bool) or not isinstance(text, str | Integral | os.PathLike):
            raise InputError(f"{text!r} is not text; put it in quotes")
    return [str(text).strip() for text in several]


def _as_number(text: str) -> float | None:
    value = parse_value(text)
    return value if isinstance(value, int | float) and not isinstance(value, bool) else None
