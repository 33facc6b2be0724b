"""`pettingzoo:MODULE`: the AEC environment that a module's `env()` makes, as one of Trono's games.

An environment cannot say whether it hides information, and cannot be copied. Its chance all comes from the
seed of its `reset`, which is the two dice of a game's first action, and the first two steps of its history.
If the start already depends on the seed, that first action is `deal`.
"""

import functools
import importlib.util
import math
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from ...runtime.code.naming import Code, code_of
from ...runtime.errors import InputError
from ...runtime.plugins import load_object
from ...runtime.values import parse_value, split_commas, split_settings
from ..dice import MAX_FACES
from ..layout import Array
from .imported import (
    CHANCE,
    DEALING,
    LENGTH,
    OBSERVATION,
    OVER,
    PLAYERS,
    TURNS,
    History,
    ImportedGame,
    Sights,
    check_sizes,
    refusal,
    step_of,
)
from .stored_planes import StoredPlanes

PREFIX = "pettingzoo:"
LIBRARY = "pettingzoo."  # its own modules are no code of the user's
SEED_STEPS = 2
LONGEST = 2048  # steps of a history; an environment gives no bound of its own
KEPT_TABLES = 8192
TRIED_SEEDS = 64  # to learn whether the start depends on the seed
TRIED_STEPS = 32
TRIED_REPEATS = 8


@dataclass
class Table:
    """An environment with a game in progress."""

    env: Any
    returns: list[float] = field(default_factory=lambda: [0.0, 0.0])

    def reset(self, seed: int) -> None:
        self.env.reset(seed=seed)
        self.returns = [0.0, 0.0]

    def step(self, action: int) -> None:
        self.env.step(action)
        rewards = self.env.rewards
        for side, agent in enumerate(self.env.possible_agents):
            self.returns[side] += float(rewards.get(agent, 0))

    def player(self) -> int:
        env = self.env
        agent = env.agent_selection
        if not env.agents or env.terminations[agent] or env.truncations[agent]:
            return OVER
        return env.possible_agents.index(agent)

    def see(self, side: int) -> tuple[Any, Any]:
        """The observation, and the mask if there is one. PettingZoo has two places for that."""
        agent = self.env.possible_agents[side]
        seen = self.env.observe(agent)
        if isinstance(seen, Mapping) and "action_mask" in seen:
            return _without_mask(seen), seen["action_mask"]
        return seen, self.env.infos.get(agent, {}).get("action_mask")


class Tables:
    """Games in progress by their histories. A step changes one, so it has one user at a time."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self._make = make
        self._lock = threading.Lock()
        self._waiting: dict[History, Table] = {}  # the longest unused first
        self._spare: list[Table] = []

    def take(self, history: History) -> Table:
        """At the end of `history`, or without one, at a start."""
        with self._lock:
            table = self._waiting.pop(history, None)
            if table:
                return table
            table = self._waiting.pop(history[:-1], None)
            spare = self._spare.pop() if self._spare and not table else None
        if table:
            table.step(ord(history[-1]) - 1)
            return table
        table = spare or Table(self._make())
        high, low = (ord(step) - 1 for step in history[:SEED_STEPS] or 2 * step_of(0))
        table.reset(high * MAX_FACES + low)
        for step in history[SEED_STEPS:]:
            table.step(ord(step) - 1)
        return table

    def put_back(self, history: History, table: Table, goes_on: bool) -> None:
        with self._lock:
            if not goes_on or len(history) < SEED_STEPS or history in self._waiting:
                self._spare.append(table)
                return
            self._waiting[history] = table
            if len(self._waiting) > KEPT_TABLES:
                self._spare.append(self._waiting.pop(next(iter(self._waiting))))


class PettingZooGame(ImportedGame):
    perfect_information = False
    max_dice = SEED_STEPS
    die_faces = MAX_FACES
    _tables: ClassVar[Tables]
    _space: ClassVar[spaces.Space]  # of an observation, without its mask
    _deals: ClassVar[bool]

    def _look(self, histories: list[History], observers: Array, keep: bool) -> Sights:
        count = len(histories)
        players = np.empty(count, np.int64)
        observations = np.zeros((count, *self.encoding.own_shape), self.encoding.dtype)
        masks = np.zeros((count, self.max_legal), np.bool_)
        returns = {}
        for row, history in enumerate(histories):
            if self._deals and not history:
                players[row] = CHANCE
                continue
            table = self._tables.take(history)
            players[row] = player = table.player()
            seen, mask = table.see(observers[row] if player == OVER else player)
            observations[row] = _as_array(self._space, seen)
            masks[row] = True if mask is None else mask
            if player == OVER:
                returns[row] = table.returns
            self._tables.put_back(history, table, keep and player != OVER)
        return Sights(players, observations, masks.nonzero()[1].astype(np.int16), masks.sum(1), returns)

    def _observation(self, history: History, side: int) -> Array:
        if self._deals and not history:
            return np.zeros(self.encoding.own_shape)
        table = self._tables.take(history)
        seen = np.array(_as_array(self._space, table.see(side)[0]))
        self._tables.put_back(history, table, table.player() != OVER)
        return seen

    def _play_text(self, words: list[str]) -> tuple[History, int]:
        numbers = [int(word) if word.isdecimal() and len(word) < 6 else MAX_FACES for word in words]
        if len(numbers) == 1 or max(numbers, default=0) >= MAX_FACES:
            raise InputError(
                f"it should be two numbers below {MAX_FACES:,} for the seed, and then the actions"
            )
        history = "".join(map(step_of, numbers[:SEED_STEPS]))
        table = self._tables.take(history)
        player = 0
        for place, action in enumerate(numbers[SEED_STEPS:], 1):
            player = table.player()
            mask = None if player == OVER else table.see(player)[1]
            if player == OVER or action >= self.max_legal or not (mask is None or mask[action]):
                raise InputError(f"its action {place}, {action}, is not legal")
            table.step(action)
            history += step_of(action)
        self._tables.put_back(history, table, table.player() != OVER)
        return history, player

    def _dice_needed(self, states: Array, actions: Array) -> Array:
        self.histories(states)  # which refuses an agent's view
        return SEED_STEPS * (states[:, LENGTH] == 0).astype(np.int64)

    def _apply(self, states: Array, actions: Array, dice: Array) -> Array:
        after = states.copy()
        seeding = self._dice_needed(states, actions) > 0
        for die in dice.T:
            self._append(after, die - 1, seeding)
        self._append(after, actions, states[:, DEALING] == 0)
        return self._complete(after)


def knows(name: str) -> bool:
    """Whether PettingZoo has a classic game of this name."""
    return name.isidentifier() and importlib.util.find_spec(f"{LIBRARY}classic.{name}") is not None


def game_type(text: str) -> type[PettingZooGame]:
    """`text` is a module's name. This imports it. PettingZoo's own also take `(KEY=VALUE,...)` for `env`."""
    module, bracket, arguments = (part.strip() for part in text.partition("("))
    if not module.startswith(LIBRARY):
        if bracket:
            raise InputError(
                f"only PettingZoo's own modules take arguments; write them into {module}'s env()"
            )
        if knows(module) and not importlib.util.find_spec(module):
            return game_type(f"{LIBRARY}classic.{module}")
        return game_type_of(code_of(f"{module}:env"))
    if bracket and not arguments.endswith(")"):
        raise InputError(f"{PREFIX}{text} lacks its closing bracket")
    keywords = split_settings(filter(None, split_commas(arguments.removesuffix(")"))))
    if "render_mode" in keywords:
        raise InputError("a render_mode is no part of a game")
    return _from_library(module, tuple((key, parse_value(keywords[key])) for key in sorted(keywords)))


@functools.cache
def _from_library(module: str, keywords: tuple[tuple[str, Any], ...]) -> type[PettingZooGame]:
    arguments = ",".join(f"{key}={value}" for key, value in keywords)
    make = functools.partial(load_object(f"{module}:env"), **dict(keywords))
    return _declared(PREFIX + module + (f"({arguments})" if arguments else ""), make)


@functools.cache
def game_type_of(code: Code) -> type[PettingZooGame]:
    """For the `env` of a module of the user's."""
    source = code.name.rpartition(":")[0]
    game = _declared(PREFIX + PurePosixPath(source).name.removesuffix(".py"), code.target)
    game.code = code
    return game


def _declared(name: str, make: Callable[[], Any]) -> type[PettingZooGame]:
    try:
        env = make()
    except Exception as error:  # it is the user's code, or it got the user's arguments
        raise InputError(f"the env() of {name} failed: {type(error).__name__}: {error}") from error
    _check_kind(name, env)
    white = env.possible_agents[0]
    space = env.observation_space(white)
    if isinstance(space, spaces.Dict) and "action_mask" in space.spaces:
        rest = _without_mask(space.spaces)
        space = spaces.Dict(rest) if isinstance(rest, dict) else rest
    box: Any = space if isinstance(space, spaces.Box) else spaces.flatten_space(space)
    num_actions = int(env.action_space(white).n)
    check_sizes(name, num_actions, math.prod(box.shape))

    views = _views(Table(env), space)
    if any(_views(Table(env), space) != views for _ in range(TRIED_REPEATS)):
        fact = "goes differently with the same seed and actions"
        raise refusal(
            name, fact, "all its chance must come from the seed of reset(), or it cannot be replayed"
        )
    starts = _starts(Table(env), space)
    game: Any = type("PettingZooGame", (PettingZooGame,), {"name": name})
    game._tables = Tables(make)
    game._space = space
    flattened = "" if box is space else ", through gymnasium.spaces.flatten"
    game.observation_source = f"PettingZoo's observe(), without its action_mask{flattened}"
    game._deals = len(starts) > 1
    # Torch lacks most unsigned types, and a byte is enough for the largest observations.
    dtype = box.dtype if box.dtype in (np.int8, np.uint8) else np.uint8 if box.dtype == bool else np.float32
    same_for_both = all(own == other for own, other in views)
    game.declare(
        StoredPlanes(box.shape, dtype, OBSERVATION, planes_first=False, same_for_both=same_for_both),
        num_actions,
        LONGEST,
    )
    return game


def _check_kind(name: str, env: Any) -> None:
    if not hasattr(env, "possible_agents"):
        raise InputError(
            f"the env() of {name} gives a {type(env).__name__}, which is no PettingZoo environment"
        )
    agents = env.possible_agents
    if len(agents) != 2:
        raise refusal(name, f"has {len(agents)} player{'s' * (len(agents) != 1)}", PLAYERS)
    if isinstance(env, ParallelEnv) or getattr(env, "metadata", {}).get("is_parallelizable"):
        raise refusal(name, "has simultaneous moves", TURNS)
    action_spaces = [env.action_space(agent) for agent in agents]
    if not isinstance(action_spaces[0], spaces.Discrete) or action_spaces[0].start:
        raise refusal(name, f"has the actions {action_spaces[0]}", "Trono takes a Discrete space from 0")
    white, black = map(env.observation_space, agents)
    if action_spaces[0] != action_spaces[1] or white != black:
        raise refusal(name, "has other spaces for each player", "one network plays both")


def _starts(table: Table, space: spaces.Space) -> set[bytes]:
    """The different ways in which a game begins."""
    found = set()
    for seed in range(TRIED_SEEDS):
        table.reset(seed)
        player = table.player()
        seen, mask = table.see(player)
        found.add(bytes([player]) + _as_array(space, seen).tobytes() + np.asarray(mask, bool).tobytes())
    return found


def _views(table: Table, space: spaces.Space) -> list[tuple[bytes, bytes]]:
    """What the two players see, step by step, in the beginning of one fixed game."""
    table.reset(0)
    views: list[tuple[bytes, bytes]] = []
    while len(views) < TRIED_STEPS and (player := table.player()) != OVER:
        other = _as_array(space, table.see(1 - player)[0]).tobytes()
        seen, mask = table.see(player)
        views.append((_as_array(space, seen).tobytes(), other))
        count = table.env.action_space(table.env.agent_selection).n
        actions = np.arange(count) if mask is None else np.flatnonzero(mask)
        table.step(int(actions[len(views) % len(actions)]))
    return views


def _without_mask(parts: Mapping[str, Any]) -> Any:
    """Of an observation or of its space: the one other part, or else all of them."""
    if len(parts) == 2 and "observation" in parts:
        return parts["observation"]
    return {key: part for key, part in parts.items() if key != "action_mask"}


def _as_array(space: spaces.Space, seen: Any) -> Array:
    return np.asarray(seen if isinstance(space, spaces.Box) else spaces.flatten(space, seen))
