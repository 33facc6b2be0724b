"""The options that the arena's commands share."""

from pathlib import Path
from typing import Annotated, Any, NamedTuple

from typer import Argument, Option

from .options import Device, GameName, Ray, Rules, Seed, TrustCode, parse_rules

_File = Path | None
Records = Annotated[Path, Argument(metavar="FILE", help="Records, as JSON Lines or PGN.")]
OwnGame = Annotated[str | None, Option("--game", help="The game, if it is one of your own.")]
Judge = Annotated[
    str | None,
    Option("--judge", metavar="AGENT", help="Take the luck of the dice out, by this agent's values."),
]
Report = Annotated[_File, Option("--report", metavar="FILE.html", help="Write a report, as one page.")]
Figures = Annotated[_File, Option("--figures", metavar="DIR", help="Write the main plots as PDF and PNG.")]
Force = Annotated[bool, Option("--force", help="Replace earlier work, or a file that you wrote or edited.")]


class ArenaOptions(NamedTuple):
    """Those of `match` and `rate`. Each is the field of `Arrangements` that has its name."""

    judge: Judge = None
    openings: Annotated[
        _File, Option(metavar="FILE", help="Start from these positions: one a line, or PGN.")
    ] = None
    record: Annotated[_File, Option(metavar="FILE", help="Write the games as JSON Lines, or as .pgn.")] = None
    report: Report = None
    figures: Figures = None
    force: Force = False
    tables: Annotated[bool, Option("--tables", help="Add a report's tables to the JSON.")] = False
    forfeit: Annotated[
        bool, Option("--forfeit", help="Score a crash, a hang or an illegal action as a loss, and play on.")
    ] = False
    workers: Annotated[int, Option(help="Processes to play in. Results do not depend on it.")] = 1
    ray: Ray = None
    game: GameName = None
    rules: Rules = None
    seed: Seed = 0
    device: Device = "cpu"
    trust_code: TrustCode = False


def as_keywords(options: dict[str, Any]) -> dict[str, Any]:
    return {**options, "rules": parse_rules(options["rules"]), "progress": True}
