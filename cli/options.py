"""The options that several commands share."""

from typing import Annotated

import typer

from ..runtime.values import parse_value, split_settings

GameName = Annotated[
    str | None, typer.Option("--game", help="The game. By default a checkpoint's own, or else throne.")
]
Rules = Annotated[
    list[str] | None, typer.Option("--rule", metavar="KEY=VALUE", help="A rule option. May be repeated.")
]
Seed = Annotated[int, typer.Option("--seed", min=0, help="Seeds the dice and the agents.")]
Device = Annotated[str, typer.Option("--device", help="Where networks run: cpu, cuda, mps or auto.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
TrustCode = Annotated[
    bool, typer.Option("--trust-code", help="Run the code that a checkpoint, bundle or sb3: file names.")
]


def parse_rules(rules: list[str] | None) -> dict[str, object]:
    return {key: parse_value(text) for key, text in split_settings(rules or []).items()}
