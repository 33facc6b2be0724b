"""The options of an engine that are no rule of its game."""

from typing import NamedTuple

from ...agents.search.lines import DEFAULT_HASH, MAX_HASH, MAX_THREADS, can_search
from ...envs import Game
from ...envs.options import Option, PiecesOption, RuleValue
from ...runtime.errors import InputError
from ...runtime.values import parse_value, whole_number

UCI = "uci"


class EngineOption(NamedTuple):
    name: str
    default: bool | int | str
    bounds: tuple[int, int] = (0, 0)  # of a number

    def declaration(self) -> str:
        if isinstance(self.default, bool):
            return f"check default {str(self.default).lower()}"
        if isinstance(self.default, str):
            return f"string default {self.default}"
        return f"spin default {self.default} min {self.bounds[0]} max {self.bounds[1]}"

    def parse(self, text: str) -> bool | int | str:
        if isinstance(self.default, str):
            return text or self.default
        value = parse_value(text[:80])
        if not isinstance(self.default, bool):
            return whole_number(self.name, value, *self.bounds)
        if not isinstance(value, bool):
            raise InputError(f"{self.name} must be true or false, not {text[:80]!r}")
        return value


MOVE_OVERHEAD = EngineOption("Move Overhead", 10, (0, 10_000))  # milliseconds
HASH = EngineOption("Hash", DEFAULT_HASH, (1, MAX_HASH))
THREADS = EngineOption("Threads", 1, (1, MAX_THREADS))
MULTI_PV = EngineOption("MultiPV", 1, (1, 256))
PONDER = EngineOption("Ponder", False)  # it only tells a GUI that `go ponder` works
SHOW_WDL = EngineOption("UCI_ShowWDL", False)
SYZYGY_PATH = EngineOption(
    "SyzygyPath", "<empty>"
)  # lichess-bot sets it, and stops at an engine that lacks it


def options_of(game: Game) -> list[EngineOption]:
    """They are declared before the agent loads, so they follow from the game."""
    of_search = [HASH, THREADS, MULTI_PV, PONDER] if can_search(game) else []
    of_chess = [SHOW_WDL, SYZYGY_PATH] if game.protocol == UCI else []
    return [MOVE_OVERHEAD, *of_search, *of_chess]


def rule_declaration(option: Option, value: RuleValue) -> str:
    if isinstance(option.values, range):
        return f"spin default {value} min {option.values[0]} max {option.values[-1]}"
    if isinstance(value, bool) or isinstance(option, PiecesOption):
        return EngineOption("", value).declaration()
    return f"combo default {value} " + " ".join(f"var {choice}" for choice in option.values)
