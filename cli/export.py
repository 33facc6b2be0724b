"""`trono export`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from .arena_options import Force
from .completion import agent_names
from .options import GameName, Json, Rules, Seed, TrustCode, parse_rules
from .output import show

EXAMPLES = ("trono export checkpoints/quick --out bot --site",)


def command(
    agent: Annotated[
        str,
        typer.Argument(
            help="A network: champion, a checkpoint, RUN@best or sb3:FILE.", autocompletion=agent_names
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder, or a bundle to replace.")],
    site: Annotated[bool, typer.Option("--site", help="Add a web page that plays the bot.")] = False,
    force: Force = False,
    game: GameName = None,
    rule: Rules = None,
    seed: Seed = 0,
    trust_code: TrustCode = False,
    as_json: Json = False,
) -> None:
    """Write an agent and its game's rules as a bundle, which plays without Python."""
    from ..agents.loading import choose_game, load_agent

    chosen = choose_game([agent], game, parse_rules(rule), trust_code=trust_code)
    with load_agent(agent, chosen, trust_code=trust_code) as player:
        from ..frontends.export import export

        if sys.stderr.isatty():
            print("Building the model, and checking it against torch ...", file=sys.stderr)
        show(export(player, out, seed=seed, site=site, force=force), as_json)
