import contextlib
import functools
import io
import sys
from typing import Annotated, cast

import typer

from .options import Device, GameName, Rules, Seed, TrustCode, parse_rules


def command(
    agent: Annotated[str, typer.Argument(help="The agent to serve, such as champion or search:RUN@best.")],
    game: GameName = None,
    rule: Rules = None,
    seed: Seed = 0,
    device: Device = "cpu",
    trust_code: TrustCode = False,
) -> None:
    """Serve an agent on standard input and output: UCI for chess, and a protocol like it for Throne."""
    from ..agents.loading import choose_game, load_agent
    from ..agents.names import parse_name
    from ..frontends.engine.server import Server

    load = functools.partial(load_agent, agent, seed=seed, device=device, trust_code=trust_code)
    source, output = cast(io.BufferedIOBase, sys.stdin.buffer), sys.stdout.buffer
    with contextlib.redirect_stdout(sys.stderr):  # what an agent prints is no part of the protocol
        chosen = choose_game([agent], game, parse_rules(rule), trust_code=trust_code)
        chosen.require_perfect_information("an engine")
        Server(load, parse_name(agent).label, chosen, seed, output).serve(source)
