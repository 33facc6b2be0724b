"""`trono solve`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from . import options
from .completion import recipe_names

EXAMPLES = ("trono solve small --out small.safetensors", "trono solve --game open_spiel:tic_tac_toe")


def command(
    recipe: Annotated[
        str | None,
        typer.Argument(
            help="A recipe or a config, such as small, whose game and rules to take.",
            autocompletion=recipe_names,
        ),
    ] = None,
    position: Annotated[str | None, typer.Option(help="Solve from here, and not from the start.")] = None,
    out: Annotated[Path | None, typer.Option(help="Write a file that plays perfectly, and judges.")] = None,
    max_positions: Annotated[
        int | None, typer.Option(min=1, help="Refuse a larger game. By default 25 million.")
    ] = None,
    game: Annotated[str | None, typer.Option(help="The game. By default throne.")] = None,
    rules: options.Rules = None,
    as_json: options.Json = False,
) -> None:
    """Find the exact value of a small game or position."""
    from ..agents.loading import choose_game
    from ..agents.solving.solution import SOLUTION, solve
    from ..arena.terminal import counting, printable
    from ..runtime.files import check_outputs

    if recipe:
        from ..training.runs.planning import load_config

        config = load_config(recipe, options.config_flags(game, rules, None, None))
        chosen = choose_game([], config.game, config.rules)
    else:
        chosen = choose_game([], game, options.parse_rules(rules))
    start = chosen.start() if position is None else chosen.parse(position)
    check_outputs((out, SOLUTION))
    with counting("Solving", "positions") as report:
        solution = solve(start, max_positions=max_positions, report=report)
    if out:
        solution.save(out)
    if as_json:
        print(json.dumps(solution.to_json(), indent=2))
        return
    print(printable(f"{chosen!r} has {solution.positions:,} positions from {start}"))
    print(f"White's value is {solution.value:+.6f}, which is a score of {(1 + solution.value) / 2:.2%}.")
    best = solution.best_actions()
    if best:
        print(printable(f"The best for {start.player}: {', '.join(best)}"))
    if out:
        print(printable(f"{out} plays perfectly, and is an exact --judge."))
