"""Finding a game by its name: Trono's own, those of other packages, and those in a user's file."""

import copyreg
import functools
import importlib.util
import inspect
import re
from collections.abc import Callable
from importlib import metadata
from typing import Any

from ..runtime.code.naming import Code, code_of
from ..runtime.errors import InputError, unknown
from ..runtime.plugins import load_object
from ..runtime.values import whole_number
from .adapters import from_pettingzoo
from .adapters.imported import ImportedGame
from .dice import MAX_FACES
from .game import Game

ENTRY_POINT_GROUP = "trono.games"
CODE_PREFIX = "py:"
OPEN_SPIEL_PREFIX = "open_spiel:"
PETTINGZOO_PREFIX = from_pettingzoo.PREFIX
MAX_NAME = 200

# By reference, so that a game's tables are built only when it is played.
BUILT_IN = {
    "throne": "trono.envs.throne:Throne",
    "chess": "trono.envs.chess:Chess",
}
_DECLARATIONS = ("name", "width", "endings", "actions", "encoding", "max_legal")

listeners: list[Callable[[type[Game]], None]] = []  # told of each game that is registered
_remembered: dict[str, type[Game]] = {}


def game_names() -> list[str]:
    """The names that `load_game` knows in this process."""
    return list(dict.fromkeys([*BUILT_IN, *_installed(), *_remembered]))


def load_game(name: str = "throne", /, **rules: object) -> Game:
    """A game by its name, under the given rules.

    Args:
        name: `throne`, `chess`, `open_spiel:NAME`, `pettingzoo:MODULE`, `py:FILE_OR_MODULE:CLASS`, or the
            name of a registered game. The forms with a module run its code, and make the game known by its
            own name in this process.
        **rules: Rule options, such as `max_turns=60`.

    Returns:
        The game, which holds no position and no random state.
    """
    if str(name).lower().startswith(CODE_PREFIX):
        return register_code(code_of(name[len(CODE_PREFIX) :]))(**rules)
    if is_imported(name):
        return register_game(_imported(name))(**rules)
    return load_known_game(name, **rules)


def load_known_game(name: str, /, **rules: object) -> Game:
    """`load_game` for a name that comes out of a stored file, which must never name code to run."""
    key = str(name).lower()
    if key in BUILT_IN:
        return load_object(BUILT_IN[key])(**rules)
    if key in _remembered:
        return _remembered[key](**rules)
    if (
        key.startswith((OPEN_SPIEL_PREFIX, PETTINGZOO_PREFIX + from_pettingzoo.LIBRARY))
        and "filename" not in key
    ):
        return _imported(name)(**rules)
    if is_imported(key):
        raise InputError(
            f"{name[:MAX_NAME]} is loaded only where a command names it: pass --game with that name"
        )
    if key in _installed():
        game_type = _checked(load_object(_installed()[key]))
        if game_type.name != key:
            raise InputError(f"the entry point {key!r} leads to a game that calls itself {game_type.name!r}")
        return game_type(**rules)
    hint = f"for a game of your own, pass --game {CODE_PREFIX}FILE.py:CLASS"
    if from_pettingzoo.knows(key):
        theirs = f"{PETTINGZOO_PREFIX}{from_pettingzoo.LIBRARY}classic.{key}"
        raise InputError(f"unknown game {name!r}; for PettingZoo's, name {theirs} ({hint})")
    if importlib.util.find_spec("pyspiel") and _open_spiel().knows(key.partition("(")[0]):
        raise InputError(f"unknown game {name!r}; for OpenSpiel's, name {OPEN_SPIEL_PREFIX}{key} ({hint})")
    others = f"{OPEN_SPIEL_PREFIX}NAME and {PETTINGZOO_PREFIX}MODULE are other libraries' games"
    raise InputError(f"{unknown('game', name, game_names())} ({others}; {hint})")


def is_imported(name: object) -> bool:
    """Whether this names a game of another library's."""
    return str(name).lower().startswith((OPEN_SPIEL_PREFIX, PETTINGZOO_PREFIX))


def register_game(game_type: type[Game]) -> type[Game]:
    """Make a game known by its name in this process, which lets its checkpoints and records be read.

    Args:
        game_type: A subclass of `Game`.

    Returns:
        The same class, so that this can be a decorator.
    """
    name = _checked(game_type).name.lower()
    if name not in BUILT_IN:
        _remembered[name] = game_type
        copyreg.pickle(game_type, _reduce)
        for listener in listeners:
            listener(game_type)
    elif game_type is not load_object(BUILT_IN[name]):
        raise InputError(f"{game_type.__name__} needs a name of its own, as {name!r} is one of Trono's games")
    return game_type


def register_code(code: Code) -> type[Game]:
    """`register_game` for the user's code: a class, or the `env` of a module for PettingZoo."""
    return register_game(from_pettingzoo.game_type_of(code) if code.class_name == "env" else code.target)


def as_game(game: Game | str) -> Game:
    """Lets a function take a game's name for that game under its default rules."""
    return game if isinstance(game, Game) else load_game(game)


def game_code(game_type: type[Game]) -> Code | None:
    """`None` for a game that any process finds by its name alone."""
    name = game_type.name
    if issubclass(game_type, ImportedGame):
        return game_type.code
    if name in BUILT_IN or _installed().get(name) == f"{game_type.__module__}:{game_type.__qualname__}":
        return None
    return code_of(game_type)


def _reduce(game: Game) -> tuple[Any, ...]:
    """A game is pickled so that a worker process which receives it also knows it by name."""
    if isinstance(game, ImportedGame):
        return (_restore, (game.code, {})) if game.code else (load_game, (game.name,))
    return _restore, (code_of(type(game)), game.rules)


def _restore(code: Code, rules: dict[str, object]) -> Game:
    return register_code(code)(**rules)


def _imported(name: str) -> type[Game]:
    if len(name) > MAX_NAME:
        raise InputError(f"a game's name may have {MAX_NAME} characters")
    adapter = _open_spiel() if name.lower().startswith(OPEN_SPIEL_PREFIX) else from_pettingzoo
    game_type = adapter.game_type(name.partition(":")[2].strip())
    copyreg.pickle(game_type, _reduce)
    return game_type


def _open_spiel() -> Any:
    from .adapters import from_open_spiel  # it needs an extra

    return from_open_spiel


@functools.cache
def _installed() -> dict[str, str]:
    points = metadata.entry_points(group=ENTRY_POINT_GROUP)
    return {point.name.lower(): f"{point.module}:{point.attr}" for point in points}


def _checked(game_type: object) -> type[Game]:
    if not (isinstance(game_type, type) and issubclass(game_type, Game)):
        raise InputError(
            f"{getattr(game_type, '__name__', game_type)!r} is not a subclass of trono.envs.Game"
        )
    if issubclass(game_type, ImportedGame):
        return game_type
    missing = [name for name in _DECLARATIONS if not hasattr(game_type, name)]
    if missing or inspect.isabstract(game_type):
        missing += sorted(game_type.__abstractmethods__)
        raise InputError(f"the game {game_type.__name__} does not define {', '.join(missing)}")
    if not re.fullmatch("[a-z][a-z0-9_]*", str(game_type.name)):
        raise InputError(f"a game's name has small letters, digits and _ only, not {game_type.name!r}")
    # Kernels check no bounds, so what the planes read must be there.
    encoding = game_type.encoding
    width = game_type.width
    if not all(0 <= column < width for column in (encoding.grid.end - 1, *encoding.columns)):
        raise InputError(
            f"the width of {game_type.name}, {width}, must hold each plane's column, and the "
            f"{encoding.grid.end} of HEADER and the board"
        )
    actions = game_type.actions
    if max(actions.sources.max(initial=0), actions.targets.max(initial=0)) >= encoding.grid.size:
        raise InputError(f"an action of {game_type.name} has a square that its board lacks")
    whole_number(f"the number of actions of {game_type.name}", len(actions), 1, MAX_FACES)
    whole_number(f"the die_faces of {game_type.name}", game_type.die_faces, 1, MAX_FACES)
    if not game_type.perfect_information:
        raise InputError(f"{game_type.name} hides information; write such a game for OpenSpiel or PettingZoo")
    if len(game_type.piece_letters) < encoding.piece_table.shape[1]:
        raise InputError(f"the piece_letters of {game_type.name} need a letter for each piece code")
    return game_type
