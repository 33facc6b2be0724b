"""`trono tune`."""

from typing import Annotated

import typer

from . import options
from .arena_options import Force, Judge
from .completion import recipe_names
from .output import show

EXAMPLES = ("trono tune quick 'learning_rate=loguniform(1e-3,2e-2)' total_timesteps=3e6 --trials 30",)


def command(
    arguments: Annotated[
        list[str],
        typer.Argument(
            metavar="CONFIG 'KEY=RANGE'...",
            help="A recipe, and ranges: uniform(A,B), loguniform(A,B), int(A,B), logint(A,B), or A,B,C.",
            autocompletion=recipe_names,
        ),
    ],
    trials: Annotated[int, typer.Option(min=1, help="How many to try in all.")] = 20,
    against: Annotated[
        list[str] | None,
        typer.Option(metavar="AGENT", help="An opponent to score against. May be repeated."),
    ] = None,
    judge: Judge = None,
    games: Annotated[int, typer.Option(min=2, help="Games against each opponent, for one score.")] = 1000,
    finalists: Annotated[int, typer.Option(min=1, help="The best trials that are trained again.")] = 2,
    seeds: Annotated[int, typer.Option(min=2, help="Fresh seeds for each finalist.")] = 3,
    workers: Annotated[int | None, typer.Option(min=1, help="Runs at a time. By default one a core.")] = None,
    out: options.Out = None,
    game: options.GameName = None,
    rules: options.Rules = None,
    seed: options.ConfigSeed = None,
    device: options.ConfigDevice = None,
    force: Force = False,
    ray: options.Ray = None,
    as_json: options.Json = False,
    trust_code: options.TrustCode = False,
) -> None:
    """Search ranges of settings with Optuna, and write the winner as a recipe."""
    from ..training import tune

    source, space = options.split_config(arguments)
    space += options.config_flags(game, rules, seed, device)
    tuning = tune(
        source,
        space,
        trials=trials,
        against=against or None,
        judge=judge,
        games=games,
        finalists=finalists,
        seeds=seeds,
        out=out,
        force=force,
        workers=workers,
        ray=ray,
        progress=True,
        trust_code=trust_code,
    )
    show(tuning, as_json)
