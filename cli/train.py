"""`trono train`."""

from typing import Annotated

import typer

from . import options
from .output import show


def command(
    arguments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[CONFIG] [KEY=VALUE]...",
            help="A shipped recipe such as quick or ppo, a YAML file or a run to repeat, and changes to it.",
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
    """Train an agent by self-play, and rate its checkpoints."""
    from ..training import train

    source, settings = options.split_config(arguments)
    settings += options.config_flags(game, rules, seed, device)
    run = train(source, settings, out=out, resume=resume, ray=ray, progress=True, trust_code=trust_code)
    show(run, as_json)
