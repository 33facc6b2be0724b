"""Reading the arguments of the protocol's commands."""

import itertools
import math
import re
from typing import NamedTuple

from ...envs import Game, Position
from ...envs.layout import parse_side
from ...runtime.errors import InputError, unknown

DECISIONS_LEFT = 30  # what a clock is shared between, when `movestogo` does not say
SOFT_SHARES, HARD_SHARES = 0.8, 4  # a depth that is begun is finished, which takes the rest of a share
LEAST_TIME = 0.001

_NUMBERS = ("movetime", "nodes", "wtime", "btime", "winc", "binc", "movestogo", "depth", "mate")
_KEYWORDS = (*_NUMBERS, "infinite", "ponder", "searchmoves")
_FEN_DEFAULTS = ("-", "-", "0", "1")


class Go(NamedTuple):
    nodes: int | None
    soft: float  # seconds, as a `Clock` has them
    hard: float
    depth: int | None
    mate: int | None
    infinite: bool  # the answer must wait for `stop`
    ponder: bool  # it must wait for that, or for `ponderhit`
    among: list[str]  # empty for all the legal actions


def parse_go(words: list[str], position: Position, *, lenient: bool, overhead: float = 0.0) -> Go:
    """`lenient` skips what cannot be read, as UCI asks. `overhead` is in seconds."""
    given: dict[str, list[str]] = {}
    values: list[str] = []
    for word in words:
        if word in _KEYWORDS:
            values = given[word] = []
        elif given or lenient:
            values.append(word)
        else:
            raise unknown("limit", word[:40], _KEYWORDS)
    among = [name.lower() if lenient else name for name in given.pop("searchmoves", [])]
    numbers = {}
    for name, values in given.items():
        if name in _NUMBERS and values and re.fullmatch(r"-?[0-9]{1,15}", values[0]):
            numbers[name] = int(values.pop(0))
        elif name in _NUMBERS and not lenient:
            raise InputError(f"{name} needs a whole number")
        if values and not lenient:
            raise unknown("limit", values[0][:40], _KEYWORDS)
    legal = position.legal_actions()
    if not lenient and (illegal := [action for action in among if action not in legal]):
        raise position.game.illegal(position.state, illegal[0][:40])
    nodes, depth, mate = (
        max(numbers[name], 1) if name in numbers else None for name in ("nodes", "depth", "mate")
    )
    soft, hard = _seconds(numbers, position.player, overhead)
    among = [name for name in among if name in legal]
    return Go(nodes, soft, hard, depth, mate, "infinite" in given, "ponder" in given, among)


def _seconds(numbers: dict[str, int], player: str, overhead: float) -> tuple[float, float]:
    """The soft limit and the hard one."""
    soft = math.inf
    hard = numbers.get("movetime", math.inf) / 1000
    side = "wb"[parse_side(player)]
    if f"{side}time" in numbers:
        left = numbers[f"{side}time"] / 1000
        increment = numbers.get(f"{side}inc", 0) / 1000
        share = left / max(numbers.get("movestogo", DECISIONS_LEFT), 1) + increment
        soft = SOFT_SHARES * share - overhead
        hard = min(hard, min(HARD_SHARES * share, left / 2) - overhead)
    return max(soft, LEAST_TIME), max(hard, LEAST_TIME)


class Setup(NamedTuple):
    """The words of a `position` command, and what they led to."""

    words: list[str]
    position: Position


def parse_position(words: list[str], game: Game, last: Setup | None, *, lenient: bool) -> Position:
    """`startpos` or `fen TEXT`, and then perhaps `moves` and steps. `lenient` reads as chess GUIs write.

    A client sends the whole game for every move, so only what follows `last` is played. Late in a long game,
    playing it all again would take more than a fast clock's increment.
    """
    split = words.index("moves") if "moves" in words else len(words)
    read = split + 1
    if last and len(last.words) >= read and words[: len(last.words)] == last.words:
        read = len(last.words)
        position = last.position
    elif words[:split] == ["startpos"]:
        position = game.start()
    elif words[:1] == ["fen"]:
        position = (
            game.parse_opening(_whole_fen(words[1:split]))
            if lenient
            else game.parse(" ".join(words[1:split]))
        )
    else:
        raise InputError("position needs 'startpos' or 'fen TEXT', and then perhaps 'moves ...'")
    for number, step in enumerate(words[read:], start=read - split):
        try:
            action, dice = parse_step(step.lower() if lenient else step)
            position = reopened(position).play(action, dice)
        except InputError as error:
            raise InputError(f"move {number}: {error}") from None
    return position


def _whole_fen(fields: list[str]) -> str:
    """All after the side to move may be missing, and anything may follow."""
    fields = " ".join(fields).partition(";")[0].split()
    given = [*fields[:4], *itertools.takewhile(str.isdigit, fields[4:6])]
    return " ".join(given if len(given) < 2 else [*given, *_FEN_DEFAULTS[len(given) - 2 :]])


def reopened(position: Position) -> Position:
    """Chess programs go on through the draws that a player would have to claim."""
    return (
        position.game.position(position.game.reopen(position.state[None])[0])
        if position.outcome
        else position
    )


def parse_step(word: str) -> tuple[str, tuple[int, ...]]:
    """The action and the dice of `e2-e3`, `summon/6` or `e6xe7/3,5`."""
    action, slash, dice = word.partition("/")
    if slash and not re.fullmatch(r"[0-9]{1,5}(,[0-9]{1,5}){0,15}", dice):
        raise InputError(f"dice are written as in summon/6 or e6xe7/3,5, and not as in {word[:40]!r}")
    return action[:80], tuple(map(int, dice.split(","))) if slash else ()


def format_step(action: str, dice: tuple[int, ...]) -> str:
    return f"{action}/{','.join(map(str, dice))}" if dice else action
