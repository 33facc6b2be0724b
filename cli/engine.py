"""`trono engine`."""

import contextlib
import functools
import io
import sys
from pathlib import Path
from typing import Annotated, cast

import typer

from .completion import agent_names
from .options import Device, GameName, Rules, Seed, TrustCode, parse_rules

EXAMPLES = ("trono engine champion --game chess --out trono-chess",)


def command(
    agent: Annotated[
        str, typer.Argument(help="The agent to serve. See trono help agents.", autocompletion=agent_names)
    ],
    game: GameName = None,
    rule: Rules = None,
    seed: Seed = 0,
    device: Device = "cpu",
    trust_code: TrustCode = False,
    out: Annotated[
        Path | None,
        typer.Option(
            "--out", help="Serve nothing, and write the engine as one file for a GUI or lichess-bot."
        ),
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Let --out replace a file that is no engine.")
    ] = False,
) -> None:
    """Serve an agent on standard input and output: UCI for chess, and a protocol like it for Throne."""
    from ..agents.loading import choose_game, pin_name
    from ..agents.names import parse_name
    from ..frontends.engine.loading import load_for_engine
    from ..frontends.engine.server import Server

    load = functools.partial(load_for_engine, agent, seed=seed, device=device, trust_code=trust_code)
    source = cast(io.BufferedIOBase, sys.stdin.buffer)
    output = sys.stdout.buffer
    with contextlib.redirect_stdout(sys.stderr):  # what an agent prints is no part of the protocol
        chosen = choose_game([agent], game, parse_rules(rule), trust_code=trust_code)
        chosen.require_perfect_information("an engine")
        label = parse_name(agent).label
        if not out:
            Server(load, label, chosen, seed, output).serve(source)
            return
        from ..frontends.engine import launcher

        launcher.check_launcher(out, force)
        # Getting ready once leaves in the cache all that it compiles.
        Server(load, label, chosen, seed, io.BytesIO()).serve(io.BytesIO(b"isready\n"))
    arguments = ["engine", f"--game={game or chosen.name}", f"--seed={seed}", f"--device={device}"]
    arguments += [f"--rule={one}" for one in rule or []] + ["--trust-code"] * trust_code
    path = launcher.write_launcher(out, [*arguments, "--", *pin_name(agent, chosen)])
    print(f"Wrote {path}. Give its full path to a GUI or to lichess-bot, with no arguments.")
