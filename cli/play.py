"""`trono play`."""

import contextlib
import sys
from typing import Annotated

import typer

from .completion import agent_names
from .options import Device, GameName, Rules, TrustCode, parse_rules

EXAMPLES = ("trono play", "trono play checkpoints/quick@best")


def command(
    agents: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[AGENT]...",
            help="The bots to offer, by default champion. See trono help agents.",
            autocompletion=agent_names,
        ),
    ] = None,
    game: GameName = None,
    rule: Rules = None,
    seed: Annotated[int | None, typer.Option(min=0, help="Fixes the dice and the bots.")] = None,
    device: Device = "cpu",
    trust_code: TrustCode = False,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8642,
    browser: Annotated[bool, typer.Option(help="Open the page.")] = True,
) -> None:
    """Play against a bot, or watch two, on a board in your browser."""
    from ..runtime.errors import import_extra

    import_extra("fastapi", "web")
    import_extra("uvicorn", "web")
    from ..frontends.web import serve
    from ..frontends.web.app import create_app
    from ..frontends.web.offers import load_offers

    with serve.listen(host, port) as listener, contextlib.suppress(KeyboardInterrupt):
        offers = load_offers(agents or [], game, parse_rules(rule), device=device, trust_code=trust_code)
        print(serve.address(listener), flush=True)
        print("The board is at that address. Press Ctrl-C to stop.", file=sys.stderr)
        if browser:
            serve.open_browser(serve.address(listener))
        serve.make_server(create_app(offers, seed, host)).run([listener])
