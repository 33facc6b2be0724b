"""`trono rate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ..runtime.files import check_outputs, write_atomically
from ..runtime.keywords import keywords_of
from .arena_options import ArenaOptions, as_keywords
from .completion import agent_names
from .options import Json
from .output import show

EXAMPLES = (
    "trono rate checkpoints/quick@all greedy --report report.html",
    'trono rate greedy --group "ppo=runs/ppo-*" --group "mine=runs/mine-*"',
)


@keywords_of(ArenaOptions)
def command(
    agents: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="AGENT...",
            help="RUN@all stands for a run's checkpoints. See trono help agents.",
            autocompletion=agent_names,
        ),
    ] = None,
    games: Annotated[int, typer.Option(help="Games a pairing.")] = 200,
    anchor: Annotated[
        str | None,
        typer.Option(metavar="LABEL", help="The agent or group at 0 Elo. By default random, if it plays."),
    ] = None,
    opponents: Annotated[int, typer.Option(help="With more agents, each meets those that tell most.")] = 20,
    precision: Annotated[
        float | None, typer.Option(metavar="ELO", help="Play until each 95% interval is within ± this.")
    ] = None,
    group: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=GLOB", help="Rate these labels or runs as seeds of one method."),
    ] = None,
    ladder: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keep results here, and play only what is missing.")
    ] = None,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the ratings as CSV.")] = None,
    pgn: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the results for Ordo.")] = None,
    as_json: Json = False,
    **shared: Any,
) -> None:
    """Play a tournament, and give each agent's Elo with a 95% interval."""
    from ..arena import rate
    from ..arena.outputs import RATINGS, RESULTS

    check_outputs(
        (csv, RATINGS),
        (pgn, RESULTS),
        inputs=(ladder, shared["openings"], shared["record"], shared["report"]),
        force=shared["force"],
    )
    standings = rate(
        agents or [],
        games=games,
        anchor=anchor,
        groups=group,
        opponents=opponents,
        precision=precision,
        ladder=ladder,
        **as_keywords(shared),
    )
    try:  # the files first, as printing fails once a pipe's reader has gone
        if csv:
            write_atomically(csv, standings.to_csv())
        if pgn:
            write_atomically(pgn, standings.to_pgn())
    finally:
        show(standings, as_json)
