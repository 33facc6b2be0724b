"""`trono match`."""

from typing import Annotated, Any

import typer

from ..runtime.errors import InputError
from ..runtime.keywords import keywords_of
from .arena_options import ArenaOptions, as_keywords
from .completion import agent_names
from .options import Json
from .output import show

EXAMPLES = ("trono match champion greedy", "trono match checkpoints/quick champion --sprt --judge champion")


@keywords_of(ArenaOptions)
def command(
    a: Annotated[
        str,
        typer.Argument(
            metavar="A",
            help="The agent whose score is given. See trono help agents.",
            autocompletion=agent_names,
        ),
    ],
    b: Annotated[str, typer.Argument(metavar="B", help="Its opponent.", autocompletion=agent_names)],
    games: Annotated[
        int | None, typer.Option(help="Games to play: 1,000, or with --sprt at most 200,000.")
    ] = None,
    sprt: Annotated[bool, typer.Option("--sprt", help="Stop as soon as the evidence allows.")] = False,
    elo0: Annotated[float | None, typer.Option(help="The SPRT's H0, in Elo: 0.")] = None,
    elo1: Annotated[float | None, typer.Option(help="The SPRT's H1, in Elo: 10.")] = None,
    alpha: Annotated[float | None, typer.Option(help="Its chance of wrongly accepting H1: 0.05.")] = None,
    beta: Annotated[float | None, typer.Option(help="Its chance of wrongly accepting H0: 0.05.")] = None,
    as_json: Json = False,
    **shared: Any,
) -> None:
    """Play A against B, with colours swapped, and say which is better and how sure that is."""
    from ..arena import Sprt, match

    settings = {"elo0": elo0, "elo1": elo1, "alpha": alpha, "beta": beta}
    given = {name: value for name, value in settings.items() if value is not None}
    if given and not sprt:
        raise InputError(f"--{next(iter(given))} is a setting of --sprt, which is not given")
    show(match(a, b, games=games, sprt=sprt and Sprt(**given), **as_keywords(shared)), as_json)
