"""The options that several commands share."""

import os
from pathlib import Path
from typing import Annotated

import typer

from ..runtime.values import parse_value, split_settings
from .completion import game_names

GameName = Annotated[
    str | None,
    typer.Option(
        "--game",
        help="By default a checkpoint's own, or else throne. See trono help games.",
        autocompletion=game_names,
    ),
]
Rules = Annotated[
    list[str] | None, typer.Option("--rule", metavar="KEY=VALUE", help="A rule option. May be repeated.")
]
Seed = Annotated[int, typer.Option("--seed", min=0, help="Seeds the dice and the agents.")]
Device = Annotated[str, typer.Option("--device", help="Where networks run: cpu, cuda, mps or auto.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
TrustCode = Annotated[
    bool, typer.Option("--trust-code", help="Run the code that a checkpoint, a run or an sb3: file names.")
]

Ray = Annotated[
    str | None,
    typer.Option(
        "--ray", metavar="ADDRESS", help="Spread the work over a Ray cluster: HOST:PORT, auto or local."
    ),
]
# For the commands that train, where a flag that is left out leaves the config's value alone.
ConfigSeed = Annotated[int | None, typer.Option("--seed", help="The same as seed=N.")]
ConfigDevice = Annotated[str | None, typer.Option("--device", help="cpu, cuda, mps or auto.")]
Out = Annotated[
    Path | None, typer.Option("--out", help="The folder to write. By default one in checkpoints/.")
]
Resume = Annotated[bool, typer.Option("--resume", help="Go on with what is there, or start if nothing is.")]


def parse_rules(rules: list[str] | None) -> dict[str, object]:
    return {key: parse_value(text) for key, text in split_settings(rules or []).items()}


def config_flags(
    game: str | None, rules: list[str] | None, seed: int | None, device: str | None
) -> list[str]:
    """Those of the shared flags that were given, as the `KEY=VALUE` settings of a config."""
    flags = {"game": game, "seed": seed, "device": device}
    given = [f"{key}={value}" for key, value in flags.items() if value is not None]
    return given + [f"rules.{rule.strip()}" for rule in rules or []]


def split_config(arguments: list[str] | None) -> tuple[str | None, list[str]]:
    """The optional `CONFIG` at the front of the arguments, and the settings after it."""
    first, *rest = arguments or [""]
    if first and ("=" not in first or os.path.exists(first)):
        return first, rest
    return None, arguments or []
