"""`engine:COMMAND`: another program as a player, over UCI or the protocol of docs/engines.md."""

import collections
import contextlib
import itertools
import json
import re
import warnings
from collections.abc import Iterator, Mapping
from typing import NamedTuple, Self

import numpy as np

from ...envs import Game, Position
from ...envs.layout import Array
from ...runtime.errors import AgentError, InputError, TronoWarning, unknown
from ...runtime.values import parse_value, positive_number, whole_number
from ..agent import Agent
from ..names import MAX_TIMEOUT, AgentName
from .engine_process import EngineProcess

LIMITS = ("movetime", "nodes", "depth")
OWN_OPTIONS = (*LIMITS, "timeout", "version")  # any other is the engine's
DEFAULT_LIMITS = {"movetime": 100}
DEFAULT_TIMEOUT = 20  # seconds for an answer, on top of any movetime
START_ALLOWANCE = 3  # times the timeout, for loading
SEED_OPTION = "Seed"
MAX_NUMBER = 2**31 - 1
MAX_OPTIONS = 10_000  # an engine that is being tuned declares some hundreds

# An engine whose first searches all fall this far short of `nodes` does not know that limit.
SHORTFALL = 20
FIRST_SEARCHES = 3
EXHAUSTED_DEPTH = 30  # from here on, a search may have ended for want of positions

_OPTION = re.compile(r"option name (.+?) type (\w+)(.*)")
_OPTION_KEYWORD = re.compile(r" (default|min|max|var)(?: |$)")
_REFUSAL = re.compile(r"(?:info string )?error\b:? ?(.*)")


class Settings(NamedTuple):
    command: str
    limits: Mapping[str, int]
    options: Mapping[str, str]
    timeout: float


class DeclaredOption(NamedTuple):
    """What an `option` line says."""

    name: str
    kind: str
    default: str | None
    bounds: tuple[int, int]
    choices: list[str]

    @classmethod
    def parse(cls, line: str) -> "DeclaredOption | None":
        found = _OPTION.fullmatch(line)
        if not found:
            return None
        name, kind, rest = found.groups()
        # In any order, but a string's default is the rest of its line.
        parts = _OPTION_KEYWORD.split(rest, maxsplit=int(kind == "string"))
        given = list(zip(parts[1::2], parts[2::2], strict=True))
        low, high = (parse_value(dict(given).get(key, "")) for key in ("min", "max"))
        bounds = (low, high) if isinstance(low, int) and isinstance(high, int) else (0, MAX_NUMBER)
        listed = ["true", "false"] if kind == "check" else [text for key, text in given if key == "var"]
        return cls(name, kind, dict(given).get("default"), bounds, listed)

    def command(self, value: object) -> str:
        """The line that sets it. Engines ignore a value that they dislike, so that is an error here."""
        text = " ".join(str(value).split())
        if self.kind == "spin":
            text = str(_whole_number(self.name, text, *self.bounds))
        elif self.choices:
            matching = [choice for choice in self.choices if choice.lower() == text.lower()]
            if not matching:
                raise unknown(f"value of {self.name}:", text, self.choices)
            text = matching[0]
        return f"setoption name {self.name} value {text}"


class Connection:
    """One running engine, greeted and set up for a game."""

    def __init__(self, game: Game, settings: Settings) -> None:
        self.game = game
        self.settings = settings
        self.declared: dict[str, DeclaredOption] = {}  # by name in lower case
        self.needs_legal = False
        self.playing: object = None  # stands for the game that it last moved in
        self._effort: list[str] = []  # the words of its last `info` that counted nodes
        self._doubts = FIRST_SEARCHES if set(settings.limits) == {"nodes"} else 0
        self.process = EngineProcess(settings.command)
        try:
            self._greet()
            for command in [*self._rule_commands(), *self._option_commands()]:
                self.process.send(command)
            self._wait_until_ready(START_ALLOWANCE * settings.timeout)
        except BaseException:
            self.process.kill()
            raise

    def reseed(self, rng: np.random.Generator) -> None:
        option = self.declared.get(SEED_OPTION.lower())
        chosen = SEED_OPTION.lower() in map(str.lower, self.settings.options)
        if option and option.kind == "spin" and not chosen:
            low, high = option.bounds
            self.process.send(option.command(low + int(rng.integers(MAX_NUMBER)) % max(high - low + 1, 1)))

    def best_action(self, position: Position, playing: object) -> str:
        if playing is not self.playing:
            self.playing = playing
            self.process.send(f"{self.game.protocol}newgame")
            self._wait_until_ready(self.settings.timeout)
        go = ["go", *(f"{name} {value}" for name, value in self.settings.limits.items())]
        if self.needs_legal:
            start = str(position)
            actions = list[str]()
            go += ["searchmoves", *position.legal_actions()]
        else:
            start, actions = self.game.history(position.state)
        setup = ["position fen", start, *(["moves", *actions] if actions else [])]
        self._effort = []
        self.process.send(" ".join(setup), " ".join(go))
        seconds = self.settings.timeout + self.settings.limits.get("movetime", 0) / 1000
        (answer,) = collections.deque(self._read("bestmove", seconds), maxlen=1)
        action = "".join(answer.split()[1:2])
        if action not in position.legal_actions():
            raise AgentError(f"chose the illegal action {action[:80]!r}")
        if self._doubts and len(position.legal_actions()) > 1:
            self._check_effort()
        return action

    def _check_effort(self) -> None:
        """Some engines pass over `go nodes`, and would be rated as the players that they are not."""
        told = dict(itertools.pairwise(self._effort))
        nodes, depth = (parse_value(told.get(key, "0")) for key in ("nodes", "depth"))
        if not (self._effort and isinstance(nodes, int) and isinstance(depth, int)):
            return
        if told.get("score") == "mate" or depth >= EXHAUSTED_DEPTH:
            return
        asked = self.settings.limits["nodes"]
        if SHORTFALL * max(nodes, 1) >= asked:
            self._doubts = 0
            return
        self._doubts -= 1
        if not self._doubts:
            raise InputError(
                f"{self.settings.command} was asked for {asked:,} nodes, and reports {nodes:,}; "
                "it seems not to know that limit, so give it movetime or depth"
            )

    def _greet(self) -> None:
        protocol = self.game.protocol
        self.process.send(protocol)
        for line in self._read(f"{protocol}ok", START_ALLOWANCE * self.settings.timeout):
            if line.lower().startswith("unknown command"):
                raise AgentError(f"does not speak {protocol}, the protocol for {self.game.name}")
            if line.startswith("id game ") and line != f"id game {self.game.name}":
                raise AgentError(f"plays {line.removeprefix('id game ')}, not {self.game.name}")
            option = DeclaredOption.parse(line)
            if option:
                self.declared[option.name.lower()] = option
            if len(self.declared) > MAX_OPTIONS:
                raise AgentError(f"declares more than {MAX_OPTIONS:,} options")
            self.needs_legal |= line == "needs legal"

    def _rule_commands(self) -> Iterator[str]:
        for name, value in self.game.rules.items():
            option = self.declared.get(name.lower())
            if option:
                if parse_value(option.default or "") != value:
                    yield option.command(str(value).lower() if isinstance(value, bool) else value)
            elif value != self.game.options[name].default:
                message = f"{self.settings.command} has no option {name}, so it is not told of {name}={value}"
                warnings.warn(message, TronoWarning, 2)

    def _option_commands(self) -> Iterator[str]:
        for name, value in self.settings.options.items():
            if name.lower() in self.game.rules:
                raise InputError(f"{name} is a rule for both players; set it with --rule {name}={value}")
            if name.lower() not in self.declared:
                known = (*OWN_OPTIONS, *(option.name for option in self.declared.values()))
                raise unknown(f"option of {self.settings.command}:", name, known)
            yield self.declared[name.lower()].command(value)

    def _wait_until_ready(self, seconds: float) -> None:
        self.process.send("isready")
        for _ in self._read("readyok", seconds):
            pass

    def _read(self, awaited: str, seconds: float) -> Iterator[str]:
        """The lines up to the awaited one, less the `info` lines, of which there may be no end."""
        for words in self.process.read(awaited, seconds):
            line = " ".join(words)
            refusal = _REFUSAL.fullmatch(line)
            if refusal:
                raise AgentError(f"reported {refusal[1][:400]!r}")
            if words[0] != "info":
                yield line
            elif "nodes" in words and words[1] != "string":
                self._effort = words


class Pool:
    """The processes that an agent shares with its spawns: one for each thread that asks at once."""

    def __init__(self, game: Game, settings: Settings, owner: int | None = None) -> None:
        self.game = game
        self.settings = settings
        # The agent whose `close` ends them. Once it has, or in another process, any spawn's does.
        self.owner = owner
        self._idle: list[Connection] = []

    @contextlib.contextmanager
    def lend(self) -> Iterator[Connection]:
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = Connection(self.game, self.settings)
        try:
            yield connection
        except BaseException:
            connection.process.kill()  # its next line could be the answer to an old question
            raise
        self._idle.append(connection)

    def close(self) -> None:
        self.owner = None
        with contextlib.suppress(IndexError):
            while True:
                process = self._idle.pop().process
                process.send("quit")
                process.close()

    def __reduce__(self) -> tuple[type, tuple[Game, Settings]]:
        return Pool, (self.game, self.settings)


class EngineAgent(Agent):
    """Sends each position whole, so one process can play any number of games at once."""

    can_forfeit = True

    def __init__(self, game: Game, settings: Settings, seed: int | None = 0) -> None:
        game.require_perfect_information("an engine")
        super().__init__(game, seed)
        self.label = f"engine:{settings.command}"
        self._pool = Pool(game, settings, owner=id(self))
        self._games: dict[int, object] = {}

    def start(self) -> None:
        """Have a process ready, so that a wrong command or option shows before any game."""
        try:
            with self._pool.lend():
                pass
        except AgentError as error:
            raise AgentError(f"{self.label} {error}") from None

    def act(self, states: Array, game_ids: Array | None = None) -> Array:
        positions = map(self.game.position, self.game.check_states(states, unfinished=True))
        ids = range(len(states)) if game_ids is None else game_ids.tolist()
        return np.array(
            [self._act(position, i) for position, i in zip(positions, ids, strict=True)], np.int64
        )

    def finish(self, game_ids: Array) -> None:
        for game_id in game_ids.tolist():
            self._games.pop(game_id, None)

    def spawn(self, seed: int | None) -> Self:
        twin = super().spawn(seed)
        twin._games = {}
        return twin

    def close(self) -> None:
        if self._pool.owner in (id(self), None):
            self._pool.close()

    def _act(self, position: Position, game_id: int) -> int:
        try:
            with self._pool.lend() as engine:
                # Each time, so that it does not matter which process answers, or whom it answered last.
                engine.reseed(self.rng)
                action = engine.best_action(position, self._games.setdefault(game_id, object()))
        except AgentError as error:
            raise AgentError(f"{self.label} {error}, in {str(position)!r}") from None
        return position.action_index(action)


def load(name: AgentName, game: Game, seed: int | None) -> Agent:
    own = {key.lower(): text for key, text in name.options.items() if key.lower() in OWN_OPTIONS}
    options = {key: text for key, text in name.options.items() if key.lower() not in OWN_OPTIONS}
    limits = {key: _whole_number(key, own[key], 1, MAX_NUMBER) for key in LIMITS if key in own}
    timeout = parse_value(own.get("timeout", str(DEFAULT_TIMEOUT)))
    seconds = positive_number("the engine's timeout in seconds", timeout, MAX_TIMEOUT)
    settings = Settings(name.rest, limits or DEFAULT_LIMITS, options, seconds)
    agent = EngineAgent(game, settings, seed)
    agent.label = name.label
    if "version" in own:
        behaviour = [settings.command, own["version"], settings.limits, options]
        agent.fingerprint = f"engine:{json.dumps(behaviour, sort_keys=True)}"
    agent.start()
    return agent


def _whole_number(name: str, text: str, low: int, high: int) -> int:
    return whole_number(f"the engine's {name}", parse_value(text), low, high)
