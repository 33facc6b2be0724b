"""`trono replay`."""

import collections
import json
import time
from pathlib import Path
from typing import Annotated

import typer

from ..runtime.errors import InputError
from ..runtime.files import check_outputs
from .arena_options import Force, OwnGame, Records
from .options import Json

EXAMPLES = ("trono replay games.jsonl --number 3", "trono replay games.jsonl --gif game.gif")


def command(
    file: Records,
    number: Annotated[
        int | None, typer.Option(min=1, help="Which game to show. By default the first.")
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Show no game, and fail on one that breaks the rules.")
    ] = False,
    gif: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw the game as a GIF instead.")] = None,
    delay: Annotated[
        float | None, typer.Option(min=0, max=60, metavar="SECONDS", help="The pause after each action.")
    ] = None,
    force: Force = False,
    game: OwnGame = None,
    as_json: Json = False,
) -> None:
    """Check recorded games against the rules, and show one."""
    from ..arena.records.animation import ANIMATION, caption, text_frames, write_gif
    from ..arena.records.files import list_games, read_entries
    from ..arena.records.record import describe_result
    from ..arena.terminal import printable
    from ..envs import load_game

    check_outputs((gif, ANIMATION), inputs=(file,), force=force)
    chosen = None
    last = 0
    results = collections.Counter[str]()
    entries = list_games(file, game=load_game(game) if game else None)
    for last, record in read_entries(entries, strict=check, needed=number):
        results[describe_result(record.result)] += 1
        if chosen is None and number in (None, last):
            chosen = record
            number = last
    if chosen is None:
        raise InputError(
            f"{file} has no game {number}; its last is {last}" if last else f"{file} has no games"
        )
    if gif:
        write_gif(gif, chosen, *([] if delay is None else [delay]))
    if as_json:
        print(json.dumps({"games": results.total(), "results": dict(results.most_common())}, indent=2))
        return
    for frame in () if check or gif else text_frames(chosen):
        print(frame, end="\n\n", flush=True)
        time.sleep(delay or 0)
    if not check:
        print(f"Game {number}: {caption(chosen)}.")
    counts = "; ".join(f"{result}: {count:,}" for result, count in results.most_common())
    print(
        printable(f"Games checked against the rules: {results.total():,}. {counts[0].upper()}{counts[1:]}.")
    )
