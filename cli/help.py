"""`trono help`: the names that other commands take."""

import enum
import json
import re
import textwrap
from collections.abc import Iterable
from typing import Annotated, Any

import typer

from .completion import recipe_names

EXAMPLES = ("trono help agents", "trono help keys alphazero")
WIDTH = 100

AGENT_FORMS = {
    "random, greedy": "The baselines: random play, and the game's scripted player.",
    "champion": "The newest shipped bot. champion-v1 and the like name one version for good.",
    "fair-champion": "The shipped bot of a Throne in which the sides are even. It brings those rules.",
    "FILE.safetensors": "A checkpoint, or a solution from trono solve.",
    "RUN, RUN@last, RUN@STEP": "A checkpoint in a run folder.",
    "RUN@best": "The run's checkpoint with the highest Elo.",
    "RUN@all": "All of its checkpoints, where a command takes several agents.",
    "BUNDLE": "A folder that trono export wrote.",
    "top:AGENT": "That network's likeliest action, where it would otherwise sample.",
    "search:AGENT": "That agent with a search. It takes options: search(nodes=800):AGENT.",
    "py:FILE.py:FACTORY": "Your own Python bot.",
    "sb3:FILE.zip": "A MaskablePPO model. It needs --trust-code.",
    "engine:COMMAND": "Another program, such as a UCI engine.",
    "LABEL=AGENT": "Any of these, under a label of your choice.",
}
GAME_FORMS = {
    "throne, chess": "The built-in games. --rule KEY=VALUE changes a rule.",
    "open_spiel:NAME": "A game of OpenSpiel's, as in open_spiel:hex(board_size=7).",
    "pettingzoo:MODULE": "An AEC environment, as in pettingzoo:pettingzoo.classic.tictactoe_v3.",
    "py:FILE.py:CLASS": "A game of your own. trono check tests it.",
}


class Topic(enum.StrEnum):
    RECIPES = "recipes"
    KEYS = "keys"
    AGENTS = "agents"
    GAMES = "games"


def command(
    context: typer.Context,
    topic: Annotated[Topic | None, typer.Argument(help="What to list.")] = None,
    recipe: Annotated[
        str, typer.Argument(help="For keys: the recipe whose values to show.", autocompletion=recipe_names)
    ] = "quick",
) -> None:
    """List the recipes, a recipe's config keys, the forms of an agent's name, or the games."""
    match topic:
        case None:
            print(context.find_root().get_help())
        case Topic.AGENTS:
            _print_rows(AGENT_FORMS.items())
        case Topic.GAMES:
            _print_games()
        case Topic.RECIPES:
            _print_recipes()
        case Topic.KEYS:
            _print_keys(recipe)


def _print_games() -> None:
    from ..envs import load_game

    _print_rows(GAME_FORMS.items())
    print("\nThe rules of throne, with their defaults:")
    _print_rows((name, _spelt(value)) for name, value in load_game("throne").rules.items())


def _print_recipes() -> None:
    from ..training.runs.recipes import RECIPES

    # A recipe begins with a comment that says what it is for.
    first_lines = {path.stem: path.read_text("utf-8").partition("\n")[0] for path in RECIPES.glob("*.yaml")}
    _print_rows((name, line.removeprefix("# ")) for name, line in sorted(first_lines.items()))
    print(f"\nTheir files are in {RECIPES}. To see one's keys: trono help keys RECIPE")


def _print_keys(name: str) -> None:
    from ..training.runs.config import Config, find_algorithm, with_names
    from ..training.runs.recipes import read_recipe

    values, codes = with_names(read_recipe(name).values)
    algorithm = find_algorithm(values.get("algorithm", "SelfPlayPPO"), codes)
    for heading, settings in (("the run", Config), (algorithm.__name__, algorithm.Settings)):
        print(f"The keys of {heading}, with their values in {name}:")
        rows = []
        for key, field in settings.model_fields.items():
            default = "..." if field.is_required() else field.get_default(call_default_factory=True)
            without_links = re.sub(r"\[([^]]*)\]\([^)]*\)", r"\1", field.description or "")
            rows.append((f"{key}={_spelt(values.get(key, default))}", without_links.replace("`", "")))
        _print_rows(rows)
        print()


def _spelt(value: Any) -> str:
    """As it would be typed."""
    return value if isinstance(value, str) else json.dumps(value, default=str, separators=(",", ":"))


def _print_rows(rows: Iterable[tuple[str, str]]) -> None:
    rows = list(rows)
    column = min(max(len(name) for name, _ in rows), 34)
    for name, meaning in rows:
        start = f"  {name:{column}}  "
        print(
            textwrap.fill(meaning, WIDTH, initial_indent=start, subsequent_indent=" " * (column + 4)) or start
        )
