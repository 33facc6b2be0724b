"""Recipes, and the `key=value` changes that go on top. Nothing here checks a value or runs any code."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...agents.storage.migrations import upgrade_config
from ...runtime.errors import InputError, unknown
from ...runtime.text import read_text
from ...runtime.values import parse_value, split_commas, split_settings
from ...runtime.yaml import MAX_BYTES, parse_yaml
from ..settings import SettingError

RECIPES = Path(__file__).parents[2] / "configs"
BUDGET = ("total_timesteps", "max_minutes")

Source = str | os.PathLike[str] | Mapping[str, Any] | None
Overrides = Mapping[str, Any] | Iterable[str]
Values = dict[str, Any]

_TEXT_KEYS = ("game", "device", "algorithm", "network", "init", "records")


@dataclass(frozen=True)
class Recipe:
    path: Path
    text: str
    values: Values

    @contextlib.contextmanager
    def located_errors(self, changes: Values) -> Iterator[None]:
        """Adds the file and the line to the error of a key that comes from there."""
        try:
            yield
        except SettingError as error:
            line = re.search(rf"""(?im)^[ \t]*["']?(?:\w+\.)?{re.escape(error.key)}["']?[ \t]*:""", self.text)
            inner_keys = (key for value in changes.values() if isinstance(value, Mapping) for key in value)
            if not line or error.key in (*changes, *inner_keys):
                raise
            number = self.text.count("\n", 0, line.start()) + 1
            raise InputError(f"{self.path}, line {number}: {error}") from None


def recipe_names() -> list[str]:
    return sorted(path.stem for path in RECIPES.glob("*.yaml"))


def find_recipe(source: str | os.PathLike[str]) -> Path:
    path = Path(source)
    if os.path.isfile(path):
        return path
    if str(source).lower() in recipe_names():
        return RECIPES / f"{str(source).lower()}.yaml"
    if os.path.isdir(path):
        raise InputError(f"{path} is a folder, and holds no run to repeat")
    if path.suffix or len(path.parts) > 1:
        raise InputError(f"there is no config file {path}")
    raise unknown("recipe", str(source), recipe_names())


def read_recipe(source: str | os.PathLike[str]) -> Recipe:
    """`source` is a shipped recipe's name, or a YAML file."""
    path = find_recipe(source)
    text = read_text(path, MAX_BYTES)
    written = parse_yaml(text, str(path))
    if not isinstance(written, Mapping):
        raise InputError(f"{path} should hold lines of `key: value`")
    with Recipe(path, text, {}).located_errors({}):
        values = merge({}, upgrade_config(written))
    return Recipe(path, text, {key: _beside(path, key, value) for key, value in values.items()})


def parse_overrides(overrides: Overrides) -> Values:
    if isinstance(overrides, Mapping):
        return {str(key).lower(): value for key, value in overrides.items()}
    return {key.lower(): parse_setting(key.lower(), text) for key, text in split_settings(overrides).items()}


def parse_setting(key: str, text: str) -> Any:
    """The value that `text` stands for after `key=` on a command line."""
    if key == "opponents":
        return list(filter(None, split_commas(text.removeprefix("[").removesuffix("]"))))
    if key in _TEXT_KEYS or (key == "player" and not text.startswith("[")):
        return None if parse_value(text) is None else text
    return parse_yaml(text[:MAX_BYTES], key) if text.startswith(("[", "{")) else parse_value(text)


def changed(values: Values, changes: Mapping[str, Any]) -> Values:
    """Whoever asks for a number of steps does not expect the recipe's clock to cut them short."""
    if changes.get("total_timesteps") is not None:
        values = {key: value for key, value in values.items() if key != "max_minutes"}
    return merge(values, changes)


def merge(values: Values, changes: Mapping[Any, Any]) -> Values:
    """A key with a dot reaches inside a mapping, as in `rules.max_turns`."""
    # Not OmegaConf, which reads `010` as 8, cuts a path at ` #`, expands `${...}`, and knows no line numbers.
    merged = dict(values)
    seen = set()
    for key, value in changes.items():
        outer, dot, inner = str(key).strip().partition(".")
        outer = outer.lower()
        if (outer, inner) in seen:
            raise SettingError(f"{outer} is given twice", outer)
        seen.add((outer, inner))
        if dot or isinstance(value, Mapping):
            before = merged[outer] if isinstance(merged.get(outer), Mapping) else {}
            value = {**before, **({inner: value} if dot else value)}
        merged[outer] = os.fspath(value) if isinstance(value, os.PathLike) else value
    return merged


def _beside(recipe: Path, key: str, value: Any) -> Any:
    """Code and records that a recipe names may lie beside that file, as well as in the working directory."""
    if key == "records" and isinstance(value, str) and not os.path.exists(value):
        return str(recipe.parent / value) if os.path.exists(recipe.parent / value) else value
    if key not in ("algorithm", "network") or not isinstance(value, str):
        return value
    file, _, name = value.rpartition(":")
    if file.endswith(".py") and not os.path.exists(file) and os.path.exists(recipe.parent / file):
        return f"{recipe.parent / file}:{name}"
    return value
