"""The engine's side of a conversation: one method for each command."""

import io
import math
import re
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

import numpy as np

from ...agents import Agent
from ...agents.external.engine import MAX_NUMBER, SEED_OPTION
from ...agents.search.lines import Analyst
from ...envs import Game, Position
from ...runtime.errors import InputError, TronoError, unknown
from ...runtime.memory import require_memory
from ...runtime.seeds import generator
from ...runtime.values import parse_value, whole_number
from . import options
from .commands import Setup, format_step, parse_go, parse_position, parse_step, reopened
from .inbox import MAX_LINE, Inbox
from .options import UCI
from .thinking import Thinking, Voice

GRACE_SECONDS = 5  # for a search with no clock, once its client has left or has given up on a later one
POLL_SECONDS = 0.005
_DURING_SEARCH = ("isready", "stop", "ponderhit", "quit", "debug", UCI, Game.protocol)


class Server:
    """Serves the agent that `load` gives. Loading can take seconds, so it waits for `isready` or `go`."""

    def __init__(
        self, load: Callable[[Game], Agent], label: str, game: Game, seed: int, output: BinaryIO
    ) -> None:
        self._load = load
        self._label = label
        self._game = game
        self._seed = seed
        self._output = output
        self._agent: Agent | None = None
        self._agent_rng: np.random.Generator | None = None  # it outlasts an agent
        self._position: Position | None = None  # for the start, which may need kernels compiled
        self._setup: Setup | None = None
        self._refused = False  # whether the client believes in a position that we do not have
        self._unused = False  # whether it has set one, and not yet searched or played in it
        self._dice = generator(seed, "dice")
        self._thinking: Thinking | None = None
        self._warm = False
        self._options = {option.name.lower(): option for option in options.options_of(game)}
        self._chosen: dict[options.EngineOption, Any] = {}  # the values that the client has set
        self._writing = threading.Lock()
        # UCI wants silence about what an engine does not know. Our own protocol wants an error line.
        self._lenient = game.protocol == UCI
        self._commands: dict[str, Callable[[list[str]], None]] = {
            game.protocol: self._greet,
            f"{game.protocol}newgame": self._new_game,
            "isready": self._is_ready,
            "setoption": self._set_option,
            "position": self._set_position,
            "go": self._go,
            "stop": self._stop,
            "ponderhit": self._ponder_hit,
            "quit": self._stop,
            "debug": lambda words: None,
            "legal": self._legal,
            "apply": self._apply,
            "status": self._status,
        }

    def serve(self, source: io.BufferedIOBase) -> None:
        """Answer each line, until `quit` or the end of the input. An agent that cannot load is an error."""
        words = None
        self._inbox = Inbox(source)
        try:
            for words in self._read():
                if words[0] in ("isready", "go"):
                    self._load_agent()
                self._answer(words)
                if words[0] == "quit":
                    break
            if words is None:  # a script that only asks whether the engine starts
                self._load_agent()
            self._finish_thinking()
        except TronoError as error:
            if words:  # a GUI shows no standard error
                self._complain(str(error))
            raise
        finally:
            self._stop([])
            if self._agent:
                self._agent.close()

    def _load_agent(self) -> Agent:
        if self._agent is None:
            self._agent = self._load(self._game)
            self._warm = False
        self._agent.rng = self._agent_rng = self._agent_rng or self._agent.rng
        if isinstance(self._agent, Analyst):
            self._agent.hash_megabytes = self._value(options.HASH)
            self._agent.threads = self._chosen.get(options.THREADS, self._agent.threads)
        return self._agent

    def _value(self, option: options.EngineOption) -> Any:
        return self._chosen.get(option, option.default)

    @property
    def _current(self) -> Position:
        return self._position or self._game.start()

    def _read(self) -> Iterator[list[str]]:
        for line in self._inbox:
            if len(line) > MAX_LINE:
                self._complain(f"a line may have {MAX_LINE} bytes at most")
                self._refused |= line.split(maxsplit=1)[:1] == [b"position"]
                continue
            words = line.decode("utf-8-sig", "replace").split()
            if self._lenient and words != [Game.protocol]:
                words = next((words[i:] for i, word in enumerate(words) if word in self._commands), [])
            if words:
                yield words

    def _answer(self, words: list[str]) -> None:
        command, *arguments = words
        try:
            if command in (UCI, Game.protocol) and command not in self._commands:
                raise InputError(f"this engine plays {self._game.name}, and speaks {self._game.protocol}")
            if command not in self._commands:
                raise unknown("command", command[:40], self._commands)
            if command not in _DURING_SEARCH:
                self._finish_thinking(command)
            self._commands[command](arguments)
        except TronoError as error:
            self._complain(str(error))

    def _say(self, line: str) -> None:
        with self._writing:
            self._output.write(" ".join(line.split()).encode(errors="replace") + b"\n")
            self._output.flush()

    def _complain(self, message: str) -> None:
        self._say(f"{'info string error' if self._lenient else 'error'} {message}")

    def _finish_thinking(self, command: str | None = None) -> None:
        """Waits for the answer to `go`, and heeds what the client has sent after `command`."""
        if not self._thinking:
            return
        deadline = math.inf
        while not self._thinking.finish(POLL_SECONDS):
            ahead = [word for word in self._inbox.commands() if word in (b"go", b"stop", b"quit")]
            given_up = self._inbox.closed or b"stop" in ahead or b"quit" in ahead
            if given_up and not self._thinking.is_timed:
                deadline = min(deadline, time.monotonic() + GRACE_SECONDS)
            # A `stop` belongs to the last `go` before it.
            is_stopped = command != "go" and ahead[:1] in ([b"stop"], [b"quit"])
            if is_stopped or time.monotonic() > deadline:
                self._thinking.stop()
        self._thinking = None

    # The commands of UCI.

    def _greet(self, words: list[str]) -> None:
        self._say(f"id name Trono {self._label}")
        self._say("id author the Trono project")
        self._say(f"id game {self._game.name}")
        self._say(f"option name {SEED_OPTION} type spin default {self._seed} min 0 max {MAX_NUMBER}")
        for option in self._options.values():
            self._say(f"option name {option.name} type {option.declaration()}")
        for name, value in self._game.rules.items():
            self._say(f"option name {name} type {options.rule_declaration(self._game.options[name], value)}")
        self._say(f"{self._game.protocol}ok")

    def _is_ready(self, words: list[str]) -> None:
        if not self._warm:
            # A first decision may have to compile kernels, which must not happen on the clock.
            self._warm = True
            with self._load_agent().spawn(0) as twin:
                # The clock brings in any endgame table, and is too long to cut the compiling short.
                limits = "depth 1 mate 1 movetime 3600000" if isinstance(twin, Analyst) else "nodes 2"
                go = parse_go(limits.split(), self._game.start(), lenient=False)
                Thinking(twin, self._game.start(), go, Voice(_ignore, _ignore)).finish()
        self._say("readyok")

    def _new_game(self, words: list[str]) -> None:
        if self._agent:
            self._agent.finish(np.array([0]))  # the id that `choose` plays under
        if not (self._lenient and self._unused):  # some chess programs send the position first
            self._position = None
            self._refused = False

    def _set_option(self, words: list[str]) -> None:
        found = re.fullmatch(r"name (.+?)(?: value (.*))?", " ".join(words))
        if not found:
            raise InputError("setoption needs 'name NAME value VALUE'")
        name = found[1].lower()[:80]
        text = found[2] or ""
        value = parse_value(text[:80])
        if name == SEED_OPTION.lower():
            seed = whole_number(SEED_OPTION, value, 0, MAX_NUMBER)
            self._agent_rng = generator(seed, "agent")
            self._dice = generator(seed, "dice")
        elif name in self._options:
            self._choose(self._options[name], self._options[name].parse(text))
        elif name in self._game.rules:
            self._change_game(self._game.with_rules({name: value}))
        elif not self._lenient:
            known = (option.name for option in self._options.values())
            raise unknown("option", name, (SEED_OPTION, *known, *self._game.rules))

    def _choose(self, option: options.EngineOption, value: Any) -> None:
        if option == options.HASH:
            require_memory(value * 2**20, f"a hash table of {value} MB")
        if option == options.SYZYGY_PATH and value != option.default:
            self._say(f"info string Trono reads no Syzygy files, so {option.name} has no effect")
        self._chosen[option] = value

    def _change_game(self, game: Game) -> None:
        if game != self._game:
            if self._agent:
                self._agent.close()
            self._game = game
            self._agent = None
            self._position = None
            self._setup = None

    def _set_position(self, words: list[str]) -> None:
        self._refused = self._unused = True
        self._position = parse_position(words, self._game, self._setup, lenient=self._lenient)
        self._setup = Setup(words, self._position)
        self._refused = False

    def _go(self, words: list[str]) -> None:
        position = reopened(self._current)
        self._unused = False
        overhead = self._value(options.MOVE_OVERHEAD) / 1000
        go = parse_go(words, position, lenient=self._lenient or self._refused, overhead=overhead)
        if self._refused:
            self._complain("there is no position to search, since the last one was refused")
        voice = Voice(self._say, self._complain, self._value(options.MULTI_PV), self._value(options.SHOW_WDL))
        self._thinking = Thinking(self._load_agent(), None if self._refused else position, go, voice)
        self._warm = True

    def _stop(self, words: list[str]) -> None:
        if self._thinking:
            self._thinking.stop()

    def _ponder_hit(self, words: list[str]) -> None:
        if self._thinking:
            self._thinking.ponder_hit()

    # The commands for frontends that have no rules of their own.

    def _legal(self, words: list[str]) -> None:
        self._say(" ".join(["legal", *self._current.legal_actions()]))

    def _apply(self, words: list[str]) -> None:
        if len(words) != 1:
            raise InputError("apply needs one action, with or without its dice")
        action, dice = parse_step(words[0])
        if not dice and self._current.dice_needed(action):
            dice = tuple(self._current.roll(action, self._dice))
        self._position = self._current.play(action, dice)
        self._refused = self._unused = False
        self._say(f"applied {format_step(action, dice)} {self._describe()}")

    def _status(self, words: list[str]) -> None:
        self._say(f"status {self._describe()}")

    def _describe(self) -> str:
        outcome = self._current.outcome
        if outcome:
            reason = outcome.reason.replace(" ", "_")
            return f"winner {outcome.winner or 'none'} reason {reason} fen {self._current}"
        return f"player {self._current.player} fen {self._current}"


def _ignore(line: str) -> None:
    pass
