"""A run's config: a YAML recipe, `key=value` overrides on top, and the schema that checks both."""

import contextlib
import inspect
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import pydantic
import torch
from pydantic import BeforeValidator, Field

from ...envs import Game, load_game
from ...runtime.errors import InputError, unknown
from ...runtime.plugins import load_object
from ...runtime.seeds import derive_seed
from ...runtime.text import read_text
from ...runtime.values import parse_value, split_commas, split_settings
from ...runtime.yaml import MAX_BYTES, parse_yaml
from ..algorithms.alphazero import AlphaZero
from ..algorithms.base import SelfPlayAlgorithm
from ..algorithms.nnue import SelfPlayNNUE
from ..algorithms.ppo import SelfPlayPPO
from ..settings import Checked, Count, Positive, SettingError, Whole
from .recipes import DEFAULT_RECIPE, Source, default_recipe, find_recipe, first_edition

DEFAULT_MINUTES = 5.0
FORMAT = 1
#: Those that a config names by their class alone.
ALGORITHMS: tuple[type[SelfPlayAlgorithm], ...] = (SelfPlayPPO, AlphaZero, SelfPlayNNUE)

Keywords = Annotated[
    dict[str, pydantic.JsonValue], BeforeValidator(lambda value: {} if value is None else value)
]
Overrides = Mapping[str, Any] | Iterable[str]

_TEXT_KEYS = ("game", "device", "algorithm", "network", "init")


class Config(Checked):
    """The run's own keys. The rest are those of its algorithm's `Settings`."""

    model_config = pydantic.ConfigDict(extra="allow", frozen=True)

    format: Count = FORMAT
    game: str = "throne"
    rules: Keywords = Field(default_factory=dict)
    seed: Annotated[Whole, Field(ge=0, lt=2**63)] = 0
    device: str = "cpu"

    # Training ends at whichever comes first.
    total_timesteps: Count | None = None
    max_minutes: Positive | None = None

    checkpoint_interval: Count | None = None  # in steps; by default a tenth of the budget
    eval_games: Annotated[Whole, Field(ge=0, le=10**6, multiple_of=2)] = 400

    algorithm: str = "SelfPlayPPO"
    algorithm_kwargs: Keywords = Field(default_factory=dict)
    network: str | None = None  # by default that of `init`, or else the relational network
    network_kwargs: Keywords = Field(default_factory=dict)
    init: str | None = None

    if TYPE_CHECKING:

        def __getattr__(self, setting: str) -> Any: ...

    def load_game(self) -> Game:
        return load_game(self.game, **self.rules)

    def as_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    def build(self, trust_code: bool, **objects: Any) -> SelfPlayAlgorithm:
        """The run's learner. `objects` replace the keys that only name something."""
        keywords = {
            key: getattr(self, key) for key in ("network", "network_kwargs", "init", "seed", "device")
        }
        keywords |= (self.model_extra or {}) | self.algorithm_kwargs | objects
        algorithm = _find_algorithm(self)
        with torch.random.fork_rng(devices=[]):  # the seed also decides any modules that a subclass builds
            torch.default_generator.manual_seed(derive_seed(self.seed, "algorithm"))
            model = algorithm(self.load_game(), trust_code=trust_code, **keywords)
        model.config = self.as_dict()
        return model


def load_config(source: Source = None, overrides: Overrides = ()) -> Config:
    """`source` is a recipe's name, a YAML file or a mapping. Keys may have dots, as in `rules.max_turns`."""
    changes = parse_overrides(overrides)
    with _reading(source, changes) as values:
        return _checked(_suited(values, changes) if _is_default(source, changes) else values)


def read_config(source: Source = None, overrides: Overrides = ()) -> dict[str, Any]:
    """The values unchecked, since checking them runs the code that they name."""
    with _reading(source, overrides) as values:
        return values


@contextlib.contextmanager
def _reading(source: Source, overrides: Overrides) -> Iterator[dict[str, Any]]:
    changes = parse_overrides(overrides)
    path = None if isinstance(source, Mapping) else find_recipe(source or default_recipe(changes))
    text = read_text(path, MAX_BYTES) if path else ""
    recipe = parse_yaml(text, str(path)) if path else source
    if not isinstance(recipe, Mapping):
        raise InputError(f"{path} should hold lines of `key: value`")
    try:
        values = _merge({}, recipe)
        if path:
            values = {key: _beside(path, key, value) for key, value in values.items()}
        if changes.get("total_timesteps") is not None:
            # Whoever asks for a number of steps does not expect the recipe's clock to cut them short.
            values.pop("max_minutes", None)
        yield _merge(values, changes)
    except SettingError as error:
        line = re.search(rf"""(?im)^[ \t]*["']?(?:\w+\.)?{re.escape(error.key)}["']?[ \t]*:""", text)
        if not line or any(error.key in key.split(".") for key in changes):
            raise
        raise InputError(f"{path}, line {text.count(chr(10), 0, line.start()) + 1}: {error}") from None


def parse_overrides(overrides: Overrides) -> dict[str, Any]:
    if isinstance(overrides, Mapping):
        return {str(key).lower(): value for key, value in overrides.items()}
    return {key.lower(): parse_setting(key.lower(), text) for key, text in split_settings(overrides).items()}


def parse_setting(key: str, text: str) -> Any:
    """The value that `text` stands for after `key=` on a command line."""
    if key == "opponents":
        return list(filter(None, split_commas(text.removeprefix("[").removesuffix("]"))))
    if key in _TEXT_KEYS:
        return None if parse_value(text) is None else text
    return parse_yaml(text[:MAX_BYTES], key) if text.startswith(("[", "{")) else parse_value(text)


def _merge(values: dict[str, Any], changes: Mapping[Any, Any]) -> dict[str, Any]:
    # Not OmegaConf, which reads `010` as 8, cuts a path at ` #`, expands `${...}`, and knows no line numbers.
    merged, seen = dict(values), set()
    for key, value in changes.items():
        outer, dot, inner = str(key).strip().partition(".")
        outer = outer.lower()
        if (outer, inner) in seen:
            raise SettingError(f"{outer} is given twice", outer)
        seen.add((outer, inner))
        if dot or isinstance(value, Mapping):
            before = merged.get(outer) if isinstance(merged.get(outer), Mapping) else {}
            value = {**before, **({inner: value} if dot else value)}  # type: ignore[dict-item]
        merged[outer] = os.fspath(value) if isinstance(value, os.PathLike) else value
    return merged


def _beside(recipe: Path, key: str, value: Any) -> Any:
    """Code that a config file names may lie beside that file, as well as in the working directory."""
    if key not in ("algorithm", "network") or not isinstance(value, str):
        return value
    file, _, name = value.rpartition(":")
    if file.endswith(".py") and not os.path.exists(file) and os.path.exists(recipe.parent / file):
        return f"{(recipe.parent / file).resolve()}:{name}"
    return value


def _is_default(source: Source, changes: Mapping[str, Any]) -> bool:
    path = None if isinstance(source, Mapping) else find_recipe(source or default_recipe(changes))
    return path is not None and path.stem == DEFAULT_RECIPE and first_edition(path) != path


def _suited(values: dict[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """The default recipe is tuned for PPO. Another algorithm may lack a key, or have a default of its own."""
    ours, theirs = (a.Settings.model_fields for a in (SelfPlayPPO, _find_algorithm(Config.check(values))))
    unsuited = {key for key in ours if key not in theirs or theirs[key].default != ours[key].default}
    return {key: value for key, value in values.items() if key in changes or key not in unsuited}


def _checked(values: dict[str, Any]) -> Config:
    if isinstance(values.get("format"), int) and values["format"] > FORMAT:
        raise SettingError(f"config format {values['format']} is newer than this Trono's {FORMAT}", "format")
    if values.get("total_timesteps") is None and values.get("max_minutes") is None:
        values = {**values, "max_minutes": DEFAULT_MINUTES}
    config = Config.check(values)
    settings = _find_algorithm(config).Settings.check(config.model_extra or {}, Config.model_fields)
    try:
        plain = load_game(config.game)
    except InputError as error:
        raise SettingError(str(error), "game") from None
    rules = dict(plain.rules)
    for name, value in config.rules.items():
        value = parse_value(value.lower()) if isinstance(value, str) else value
        value = int(value) if isinstance(value, float) and value.is_integer() else value
        try:
            rules[name.lower()] = plain.with_rules({name.lower(): value}).rules[name.lower()]
        except InputError as error:
            raise SettingError(str(error), name) from None
    game = plain.name if config.game.lower() == plain.name else config.game
    own = {key: getattr(config, key) for key in Config.model_fields}
    return Config.check(own | {"game": game, "rules": rules} | settings.stored())


def _find_algorithm(config: Config) -> type[SelfPlayAlgorithm]:
    if ":" in config.algorithm:
        algorithm = load_object(config.algorithm)
    elif named := [ours for ours in ALGORITHMS if ours.__name__.lower() == config.algorithm.lower()]:
        algorithm = named[0]
    else:
        raise unknown("algorithm", config.algorithm, [*(a.__name__ for a in ALGORITHMS), "FILE.py:CLASS"])
    if not (isinstance(algorithm, type) and issubclass(algorithm, SelfPlayAlgorithm)):
        raise InputError(f"the algorithm {config.algorithm} is not a subclass of SelfPlayAlgorithm")
    if inspect.isabstract(algorithm):
        raise InputError(f"the algorithm {config.algorithm} does not define train(self, rollout)")
    classes = algorithm.__mro__[: algorithm.__mro__.index(SelfPlayAlgorithm)]
    parameters = {
        name: kind
        for owner in classes
        if "__init__" in vars(owner)
        for name, kind in inspect.signature(owner).parameters.items()
    }
    own = [
        name for name, kind in parameters.items() if kind.kind not in (kind.VAR_KEYWORD, kind.VAR_POSITIONAL)
    ]
    keys = {*Config.model_fields, *algorithm.Settings.model_fields}
    for key in config.algorithm_kwargs:
        if key in keys:
            raise InputError(f"{key} is a config key of its own, and does not belong in algorithm_kwargs")
        if key not in own:
            raise unknown("key in algorithm_kwargs", key, own)
    for name in own[1:]:  # after the game
        given = name in config.algorithm_kwargs or name in keys or name == "trust_code"
        if not given and parameters[name].default is inspect.Parameter.empty:
            raise InputError(f"{algorithm.__name__} needs {name} in algorithm_kwargs")
    return algorithm
