"""`trono train`."""

from typing import Annotated

import typer

from . import options
from .completion import recipe_names
from .output import show

EXAMPLES = (
    "trono train",
    "trono train --game open_spiel:connect_four",
    "trono train ppo seed=1 total_timesteps=1e7 --out checkpoints/ppo-1",
    "trono train imitate records=games.pgn",
    "trono train --out checkpoints/ppo-1 --resume",
)


def command(
    arguments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[CONFIG] [KEY=VALUE]...",
            help="A shipped recipe such as quick or ppo, a YAML file or a run to repeat, and changes to it.",
            autocompletion=recipe_names,
        ),
    ] = None,
    out: options.Out = None,
    resume: options.Resume = False,
    game: options.GameName = None,
    rules: options.Rules = None,
    seed: options.ConfigSeed = None,
    device: options.ConfigDevice = None,
    ray: options.Ray = None,
    as_json: options.Json = False,
    trust_code: options.TrustCode = False,
) -> None:
    """Train an agent by self-play, and rate its checkpoints.

    A recipe holds the settings, and each KEY=VALUE changes one. Without a recipe, the game gets the one that
    suits it, which trains for about five minutes.

    \b
    trono help recipes   lists the recipes
    trono help keys      lists every key, with its default
    """
    from ..training import train

    source, settings = options.split_config(arguments)
    settings += options.config_flags(game, rules, seed, device)
    run = train(source, settings, out=out, resume=resume, ray=ray, progress=True, trust_code=trust_code)
    show(run, as_json)
