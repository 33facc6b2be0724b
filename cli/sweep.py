"""`trono sweep`."""

from pathlib import Path
from typing import Annotated

import typer

from . import options
from .arena_options import Figures, Force, Judge, Report
from .completion import recipe_names
from .output import show

EXAMPLES = (
    "trono sweep quick gae_lambda=0.8,0.95 total_timesteps=5e6 --seeds 3",
    "trono sweep quick network=relational,mlp --anchor network=mlp --figures plots",
)


def command(
    arguments: Annotated[
        list[str],
        typer.Argument(
            metavar="CONFIG KEY=A,B,C...",
            help="A YAML file or a shipped recipe, and the grid.",
            autocompletion=recipe_names,
        ),
    ],
    seeds: Annotated[int, typer.Option(min=1, help="Runs of each setting.")] = 3,
    games: Annotated[int, typer.Option(min=2, help="Games a pairing in the comparison.")] = 1000,
    workers: Annotated[int | None, typer.Option(min=1, help="Runs at a time. By default one a core.")] = None,
    out: options.Out = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Changes nothing: a sweep always resumes.")
    ] = False,
    game: options.GameName = None,
    rules: options.Rules = None,
    seed: options.ConfigSeed = None,
    device: options.ConfigDevice = None,
    judge: Judge = None,
    label: Annotated[
        list[str] | None,
        typer.Option(
            metavar="'KEY=VALUE: LABEL'", help="What to call a value or a setting. May be repeated."
        ),
    ] = None,
    anchor: Annotated[
        str | None, typer.Option(metavar="SETTING|AGENT", help="What stands at 0 Elo. By default greedy.")
    ] = None,
    report: Report = None,
    figures: Figures = None,
    csv: Annotated[Path | None, typer.Option(metavar="DIR", help="Write the tables as CSV.")] = None,
    latex: Annotated[Path | None, typer.Option(metavar="DIR", help="Write the tables as LaTeX.")] = None,
    force: Force = False,
    ray: options.Ray = None,
    as_json: options.Json = False,
    trust_code: options.TrustCode = False,
) -> None:
    """Train a grid of settings on several seeds, and compare them by cross-play."""
    from ..training import sweep

    source, grid = options.split_config(arguments)
    grid += options.config_flags(game, rules, seed, device)
    show(
        sweep(
            source,
            grid,
            seeds=seeds,
            out=out,
            games=games,
            workers=workers,
            judge=judge,
            labels=label or (),
            anchor=anchor,
            csv=csv,
            latex=latex,
            report=report,
            figures=figures,
            force=force,
            ray=ray,
            progress=True,
            trust_code=trust_code,
        ),
        as_json,
    )
