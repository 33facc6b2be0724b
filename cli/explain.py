"""`trono explain`."""

from typing import Annotated

import typer

from . import options
from .output import show

EXAMPLES = ("trono explain start", 'trono explain "8/4n3/4K3/8/8/8/8/8 w 3 - - - 1" --agent search:champion')


def command(
    position: Annotated[str, typer.Argument(help="In the game's notation, within quotes, or start.")],
    agent: Annotated[
        str | None, typer.Option(help="Who explains it. By default the game's champion, or else greedy.")
    ] = None,
    game: options.GameName = None,
    rules: options.Rules = None,
    seed: options.Seed = 0,
    device: options.Device = "cpu",
    as_json: options.Json = False,
    trust_code: options.TrustCode = False,
) -> None:
    """Show what an agent makes of a position: its actions, the best line, and each piece's worth."""
    from ..agents.baselines import default_anchor
    from ..agents.loading import CHAMPION, Loader, champions, choose_game
    from ..arena import explain

    chosen = choose_game([agent] if agent else [], game, options.parse_rules(rules), trust_code=trust_code)
    asked = chosen.start() if position.strip().lower() == "start" else chosen.parse(position)
    name = agent or (CHAMPION if champions(chosen) else default_anchor(chosen))
    with Loader(chosen, device, trust_code).load(name, seed) as loaded:
        show(explain(asked, loaded), as_json)
