"""Finding a game by its name."""

from ..runtime.errors import unknown
from ..runtime.plugins import load_object
from .game import Game

# By reference, so that a game's tables are built only when it is played.
_GAMES = {
    "throne": "trono.envs.throne:Throne",
}


def game_names() -> list[str]:
    return list(_GAMES)


def load_game(name: str = "throne", /, **rules: object) -> Game:
    """The game called `name`, with any rule options as keywords."""
    if str(name).lower() not in _GAMES:
        raise unknown("game", name, game_names())
    return load_object(_GAMES[name.lower()])(**rules)


def as_game(game: Game | str) -> Game:
    """Lets a function take a game's name for that game under its default rules."""
    return game if isinstance(game, Game) else load_game(game)
