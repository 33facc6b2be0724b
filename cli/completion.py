"""What the shell offers on Tab. Nothing heavy is imported, since that happens on every key press."""

import glob
from pathlib import Path

_RECIPES = Path(__file__).parents[1] / "configs"


def recipe_names(incomplete: str) -> list[str]:
    return _or_files(incomplete, sorted(path.stem for path in _RECIPES.glob("*.yaml")))


def agent_names(incomplete: str) -> list[str]:
    run, at, _ = incomplete.rpartition("@")
    built_in = ["champion", "fair-champion", "greedy", "random"]
    names = [f"{run}@{which}" for which in ("last", "best", "all")] if at else built_in
    return _or_files(incomplete, names)


def game_names(incomplete: str) -> list[str]:
    return [name for name in ("throne", "chess") if name.startswith(incomplete)]


def _or_files(incomplete: str, names: list[str]) -> list[str]:
    """With no name to offer, the shell completes files by itself. Beside names, it must be given them."""
    fitting = [name for name in names if name.startswith(incomplete)]
    return fitting and fitting + sorted(glob.glob(f"{glob.escape(incomplete)}*"))
