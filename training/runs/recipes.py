"""The shipped recipes, and the first edition of each that has been retuned."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ...runtime.errors import InputError, unknown
from ...runtime.yaml import parse_yaml

RECIPES = Path(__file__).parents[2] / "configs"
DEFAULT_RECIPE = "quick"
BUDGET = ("total_timesteps", "max_minutes")

Source = str | os.PathLike[str] | Mapping[str, Any] | None


def default_recipe(changes: Mapping[str, Any]) -> str:
    """A game may have a recipe named after it."""
    game = str(changes.get("game")).lower()
    return game if game in recipe_names() else DEFAULT_RECIPE


def recipe_names() -> list[str]:
    return sorted(path.stem for path in RECIPES.glob("*.yaml"))


def find_recipe(source: str | os.PathLike[str]) -> Path:
    path = Path(source)
    if os.path.isfile(path):
        return path
    if str(source).lower() in recipe_names():
        return RECIPES / f"{str(source).lower()}.yaml"
    if path.suffix or len(path.parts) > 1:
        raise InputError(f"there is no config file {path}")
    raise unknown("recipe", str(source), recipe_names())


def first_edition(recipe: Path) -> Path:
    """`NAME-v1` for a shipped recipe that has one, and else the recipe itself."""
    first = RECIPES / f"{recipe.stem}-v1.yaml"
    return first if first.exists() and recipe.resolve().parent == RECIPES.resolve() else recipe


def edition_for(source: Source, changes: Mapping[str, Any], runs: Iterable[Mapping[str, Any]]) -> Source:
    """The edition that these configs came from, so that the command that began a run can resume it."""
    if isinstance(source, Mapping):
        return source
    if (first := first_edition(recipe := find_recipe(source or default_recipe(changes)))) == recipe:
        return source
    new, old = (parse_yaml(path.read_text("utf-8"), str(path)) for path in (recipe, first))
    given = {*BUDGET, *(key.partition(".")[0] for key in changes)}
    retuned = [key for key in new.keys() - given if new[key] != old.get(key)]
    alike = [run.get(key) == new[key] for run in runs for key in retuned]
    return first if alike and not any(alike) else source
