"""`trono check`."""

import json
from typing import Annotated

import typer

from .options import Json, Rules, parse_rules

EXAMPLES = ("trono check py:examples/pig.py:Pig", 'trono check "open_spiel:hex(board_size=7)"')


def command(
    game: Annotated[
        str, typer.Argument(help="Such as py:FILE.py:CLASS, open_spiel:NAME or pettingzoo:MODULE.")
    ],
    rule: Rules = None,
    games: Annotated[int | None, typer.Option(help="How many random games to play.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Seeds those games.")] = 0,
    as_json: Json = False,
) -> None:
    """Look for what makes a game unsound, and name a position that shows it."""
    from ..envs import check_game, load_game

    found = check_game(load_game(game, **parse_rules(rule)), games, seed)
    print(json.dumps(found.to_json(), indent=2) if as_json else found)
