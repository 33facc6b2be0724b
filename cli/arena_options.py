"""The options that `trono match` and `trono rate` share."""

from pathlib import Path
from typing import Annotated

import typer

Openings = Annotated[
    Path | None, typer.Option("--openings", metavar="FILE", help="Start from these positions, one a line.")
]
RecordFile = Annotated[
    Path | None, typer.Option("--record", metavar="FILE", help="Write the games as JSON Lines, or as .pgn.")
]
ReportFile = Annotated[
    Path | None, typer.Option("--report", metavar="FILE.html", help="Write a report, as one page.")
]
Forfeit = Annotated[
    bool, typer.Option("--forfeit", help="Score a crash, a hang or an illegal action as a loss, and play on.")
]
Workers = Annotated[int, typer.Option("--workers", help="Processes to play in. Results do not depend on it.")]
