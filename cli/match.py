"""`trono match`."""

from typing import Annotated

import typer

from ..runtime.errors import InputError
from .arena_options import Forfeit, Openings, RecordFile, ReportFile, Workers
from .options import Device, GameName, Json, Ray, Rules, Seed, TrustCode, parse_rules
from .output import show


def command(
    a: Annotated[str, typer.Argument(metavar="A", help="The agent whose score is given.")],
    b: Annotated[str, typer.Argument(metavar="B", help="Its opponent.")],
    games: Annotated[
        int | None, typer.Option(help="Games to play: 1,000, or with --sprt at most 200,000.")
    ] = None,
    sprt: Annotated[bool, typer.Option("--sprt", help="Stop as soon as the evidence allows.")] = False,
    elo0: Annotated[float | None, typer.Option(help="The SPRT's H0, in Elo: 0.")] = None,
    elo1: Annotated[float | None, typer.Option(help="The SPRT's H1, in Elo: 10.")] = None,
    alpha: Annotated[float | None, typer.Option(help="Its chance of wrongly accepting H1: 0.05.")] = None,
    beta: Annotated[float | None, typer.Option(help="Its chance of wrongly accepting H0: 0.05.")] = None,
    openings: Openings = None,
    record: RecordFile = None,
    report: ReportFile = None,
    forfeit: Forfeit = False,
    workers: Workers = 1,
    ray: Ray = None,
    game: GameName = None,
    rule: Rules = None,
    seed: Seed = 0,
    device: Device = "cpu",
    trust_code: TrustCode = False,
    as_json: Json = False,
) -> None:
    """Play A against B, with colours swapped, and say which is better and how sure that is."""
    from ..arena import Sprt, match

    settings = {"elo0": elo0, "elo1": elo1, "alpha": alpha, "beta": beta}
    given = {name: value for name, value in settings.items() if value is not None}
    if given and not sprt:
        raise InputError(f"--{next(iter(given))} is a setting of --sprt, which is not given")
    result = match(
        a,
        b,
        game=game,
        rules=parse_rules(rule),
        games=games,
        seed=seed,
        sprt=sprt and Sprt(**given),
        openings=openings,
        record=record,
        report=report,
        forfeit=forfeit,
        workers=workers,
        ray=ray,
        device=device,
        trust_code=trust_code,
        progress=True,
    )
    show(result, as_json)
