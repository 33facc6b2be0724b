"""`trono openings`."""

from typing import Annotated

import typer

from .arena_options import OwnGame, Records
from .options import Json
from .output import show

EXAMPLES = ("trono openings games.jsonl --depth 2 --player champion",)


def command(
    file: Records,
    depth: Annotated[int, typer.Option(help="The most decisions in a line.")] = 3,
    most: Annotated[int, typer.Option(help="Lines for each side and length.")] = 5,
    player: Annotated[
        str | None, typer.Option(metavar="LABEL", help="Count this player's lines only.")
    ] = None,
    game: OwnGame = None,
    as_json: Json = False,
) -> None:
    """Show each side's commonest first decisions in recorded games, and how they score."""
    from ..arena import explore

    show(explore(file, depth=depth, most=most, player=player, game=game), as_json)
