"""`trono analyse`."""

import json
from typing import Annotated

import typer

from .arena_options import Figures, Force, OwnGame, Records
from .options import Device, Json, TrustCode
from .output import show

EXAMPLES = ("trono match champion greedy --games 100 --record games.jsonl", "trono analyse games.jsonl")
OTHER_SPELLINGS = ("analyze",)


def command(
    file: Records,
    judge: Annotated[str, typer.Option(metavar="AGENT", help="The agent whose values count.")] = "champion",
    blunders: Annotated[int, typer.Option(help="How many of each player's worst to list.")] = 5,
    figures: Figures = None,
    force: Force = False,
    game: OwnGame = None,
    device: Device = "cpu",
    trust_code: TrustCode = False,
    as_json: Json = False,
) -> None:
    """Say why games were won: what each decision cost, and how lucky each roll was."""
    from ..arena import analyse
    from ..arena.report import check_figures, draw_analysis

    check_figures(figures, force)
    analysis = analyse(
        file, judge=judge, blunders=blunders, game=game, device=device, trust_code=trust_code, progress=True
    )
    if figures:
        draw_analysis(figures, analysis)
    if not as_json:
        show(analysis, as_json)
        return
    # `to_json`, with only one decision in memory at a time.
    print(json.dumps(analysis.summary(), indent=2).removesuffix("\n}") + ',\n  "decisions": [', end="")
    for place, row in enumerate(analysis.decisions):
        print("," * bool(place), json.dumps(row), sep="\n    ", end="")
    print("\n  ]\n}")
