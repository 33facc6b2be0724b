"""A run's config: every key, checked. The same keys give the same config from a command and from Python."""

import inspect
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any

import pydantic
from pydantic import BeforeValidator, Field

from ...envs import Game, load_game
from ...envs.checking import require_sound
from ...envs.registry import CODE_PREFIX, game_code, register_code, register_game
from ...networks.catalogue import BUILT_IN, takes_keyword
from ...runtime.code.naming import Code, code_of
from ...runtime.errors import InputError, unknown
from ...runtime.values import parse_value
from ..algorithms.alphazero import AlphaZero
from ..algorithms.imitation import Imitation
from ..algorithms.nnue import SelfPlayNNUE
from ..algorithms.ppo import SelfPlayPPO
from ..parallel.blueprint import own_keywords
from ..sb3 import SelfPlayAlgorithm
from ..settings import Budget, Checked, Count, Positive, SettingError, Whole
from .defaults import BOARD_RECIPE, DEFAULT_RECIPE, IMITATION_RECIPE, NNUE_RECIPE, suited_recipes
from .recipes import RECIPES, Recipe, Values, changed, read_recipe

DEFAULT_MINUTES = 5.0
FORMAT = 1
#: The keys that may name the user's code.
ROLES = ("game", "algorithm", "network")
#: Those that a config names by their class alone.
ALGORITHMS: tuple[type[SelfPlayAlgorithm], ...] = (SelfPlayPPO, AlphaZero, SelfPlayNNUE, Imitation)

Keywords = Annotated[
    dict[str, pydantic.JsonValue], BeforeValidator(lambda value: {} if value is None else value)
]
Codes = dict[str, Code]  # by role

_OUR_NAMES: dict[Any, str] = {kind: kind.__name__ for kind in ALGORITHMS}
_OUR_NAMES |= {kind: name for name, kind in BUILT_IN.items()}


class Config(Checked):
    """The run's own keys. The rest are its algorithm's."""

    model_config = pydantic.ConfigDict(extra="allow", frozen=True)

    format: Count = FORMAT
    """The version of the config's format."""
    game: str = "throne"
    """The game's name."""
    rules: Keywords = Field(default_factory=dict)
    """The game's rule options, as in `rules.max_turns=60`."""
    seed: Annotated[Whole, Field(ge=0, lt=2**63)] = 0
    """Seeds everything."""
    device: str = "cpu"
    """`cpu`, `cuda`, `mps` or `auto`."""
    total_timesteps: Count | None = None
    """The budget in decisions. Training ends at whichever budget is spent first."""
    max_minutes: Positive | None = None
    """The budget in time. With no budget at all, it is 5."""
    checkpoint_interval: Count | None = None
    """Steps between checkpoints. By default a tenth of the budget."""
    eval_games: Annotated[Whole, Field(ge=0, le=10**6, multiple_of=2)] = 400
    """Games against the baseline at each checkpoint, and for each pairing of the closing tournament."""
    algorithm: str = "SelfPlayPPO"
    """`SelfPlayPPO`, `AlphaZero`, `SelfPlayNNUE`, `Imitation`, or `FILE.py:CLASS`."""
    network: str | None = None
    """`relational`, `mlp`, `resnet`, `patterns`, `nnue` or `FILE.py:CLASS`. By default that of `init`."""
    network_kwargs: Keywords = Field(default_factory=dict)
    """The network's arguments, as in `network_kwargs.net_arch=[256,256]`."""
    init: str | None = None
    """An agent whose weights to start from."""

    if TYPE_CHECKING:

        def __getattr__(self, setting: str) -> Any: ...

    @property
    def budget(self) -> Budget:
        unlimited = Budget()
        seconds = 60 * self.max_minutes if self.max_minutes else unlimited.seconds
        return Budget(self.total_timesteps or unlimited.steps, seconds)

    def as_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


def configure(recipe: Recipe | None, changes: Values) -> tuple[Config, Codes]:
    """`changes` on top of `recipe`, or of the game's default one. This imports the code that they name."""
    by_default = recipe is None
    recipe = recipe or read_recipe(default_recipe(changes))
    with recipe.located_errors(changes):
        values, codes = with_names(changed(recipe.values, changes))
        if by_default or recipe.path in [RECIPES / f"{name}.yaml" for name in (DEFAULT_RECIPE, BOARD_RECIPE)]:
            values = _suited(
                values, codes, changes, find_algorithm(recipe.values.get("algorithm", "SelfPlayPPO"), {})
            )
        if _decay_misfits(recipe, values) and "weight_decay" not in changes:
            values.pop("weight_decay", None)
        algorithm = find_algorithm(values.get("algorithm", SelfPlayPPO.__name__), codes)
        return check_config(algorithm.implied_keys(values) | values, codes), codes


def default_recipe(changes: Values) -> str:
    """The best for the game that `changes` name, among those that its other keys fit."""
    if "records" in changes and "algorithm" not in changes:
        return IMITATION_RECIPE
    if changes.get("game") is None:
        return DEFAULT_RECIPE
    values, codes = with_names({role: changes[role] for role in ("game", "algorithm") if role in changes})
    best, *others = suited_recipes(game_of(values["game"], {}, codes))
    if not others:
        return best
    algorithm = find_algorithm(read_recipe(best).values["algorithm"], {})
    if "algorithm" in values:
        fits = issubclass(find_algorithm(values["algorithm"], codes), algorithm)
    else:
        only_ppos = SelfPlayPPO.Settings.model_fields.keys() - algorithm.Settings.model_fields.keys()
        fits = only_ppos.isdisjoint(changes)
    # That algorithm trains one network alone.
    other_network = changes.get("network") not in (None, "nnue") or changes.get("init") is not None
    other_network |= "network_kwargs.net_arch" in changes or "net_arch" in (
        changes.get("network_kwargs") or {}
    )
    return best if fits and not (best == NNUE_RECIPE and other_network) else others[-1]


def with_names(values: Values) -> tuple[Values, Codes]:
    """`values` with names that a file may hold, and the user's code behind those. This imports that code."""
    values = dict(values)
    codes = {}
    for role in ROLES:
        found = _game(values[role]) if role == "game" and role in values else _class(values.get(role))
        if isinstance(found, Code):
            codes[role] = found
            values[role] = (CODE_PREFIX if role == "game" else "") + found.name
        elif role in values:
            values[role] = found
    return values, codes


def check_config(values: Values, codes: Codes) -> Config:
    if isinstance(values.get("format"), int) and values["format"] > FORMAT:
        raise SettingError(f"config format {values['format']} is newer than this Trono's {FORMAT}", "format")
    if values.get("total_timesteps") is None and values.get("max_minutes") is None:
        values = values | {"max_minutes": DEFAULT_MINUTES}
    config = Config.check(values)
    run_keys = {key: getattr(config, key) for key in Config.model_fields}
    own_keys = _check_algorithm_keys(find_algorithm(config.algorithm, codes), config.model_extra or {})
    rules = _check_rules(config, codes)
    require_sound(game_of(config.game, rules, codes))
    return Config.check(run_keys | {"rules": rules} | own_keys)


def find_algorithm(name: object, codes: Codes) -> type[SelfPlayAlgorithm]:
    ours = {algorithm.__name__.lower(): algorithm for algorithm in ALGORITHMS}
    algorithm = codes["algorithm"].target if "algorithm" in codes else ours.get(str(name).lower())
    if algorithm is None:
        raise unknown("algorithm", name, [*(one.__name__ for one in ALGORITHMS), "FILE.py:CLASS"])
    if not (isinstance(algorithm, type) and issubclass(algorithm, SelfPlayAlgorithm)):
        raise InputError(f"the algorithm {name} is not a subclass of SelfPlayAlgorithm")
    if inspect.isabstract(algorithm):
        raise InputError(f"the algorithm {name} does not define train(self, rollout)")
    return algorithm


def algorithm_keys(algorithm: object) -> set[str]:
    """Its settings and its constructor's own keywords, in small letters. This imports its code."""
    values, codes = with_names({"algorithm": algorithm})
    found = find_algorithm(values["algorithm"], codes)
    return {key.lower() for key in (*found.Settings.model_fields, *own_keywords(found))}


def game_of(name: str, rules: Mapping[str, Any], codes: Codes) -> Game:
    return register_code(codes["game"])(**rules) if "game" in codes else load_game(name, **rules)


def _game(value: Any) -> Any:
    """Its name if it is ours or installed, and else its code."""
    if isinstance(value, Code) or not isinstance(value, str | type):
        return value
    try:
        game_type = register_game(value) if isinstance(value, type) else type(load_game(value))
    except InputError as error:
        raise SettingError(str(error), "game") from None
    return game_code(game_type) or game_type.name


def _class(value: Any) -> Any:
    """Likewise for an algorithm or a network."""
    if not (callable(value) or (isinstance(value, str) and ":" in value)):
        return value
    code = code_of(value)
    return next((name for kind, name in _OUR_NAMES.items() if kind is code.target), code)


def _suited(values: Values, codes: Codes, changes: Values, tuned: type[SelfPlayAlgorithm]) -> Values:
    """A default recipe is tuned for one algorithm and one network. It imposes nothing that others lack."""
    own = tuned.Settings.model_fields
    theirs = find_algorithm(values.get("algorithm", SelfPlayPPO.__name__), codes)
    fields = theirs.Settings.model_fields
    unsuited = {key for key in own if key not in fields or fields[key].default != own[key].default}
    unsuited |= own_keywords(theirs).keys()
    if not issubclass(theirs, tuned):
        unsuited |= {"optimizer", "learning_rate", "learning_rate_final_scale", "batch_size"}
    values = {key: value for key, value in values.items() if key in changes or key not in unsuited}
    if "network" not in changes and values.get("init") is not None:
        values.pop("network", None)
    elif "network" not in changes and values.get("network") == "patterns":
        has_board = game_of(values["game"], {}, codes).encoding.has_board
        values["network"] = "patterns" if has_board else "mlp"

    sizes = values.get("network_kwargs")
    given_sizes = changes.get("network_kwargs") or {}
    if isinstance(sizes, Mapping) and isinstance(given_sizes, Mapping) and sizes != given_sizes:
        network = codes.get("network") or values.get("network")
        from_init = network is None and values.get("init") is not None
        kept = (
            []
            if from_init
            else [key for key in sizes if takes_keyword(network or theirs.default_network, key)]
        )
        values["network_kwargs"] = {key: sizes[key] for key in kept} | dict(given_sizes)
    return values


def _decay_misfits(recipe: Recipe, values: Values) -> bool:
    """Our recipes' decay is decoupled. As part of the gradient, so much of it would stop all learning."""
    tuned_for_muon = recipe.path.parent == RECIPES and recipe.values.get("optimizer") == "muon"
    return tuned_for_muon and str(values.get("optimizer")).lower() not in ("muon", "adamw")


def _check_algorithm_keys(algorithm: type[SelfPlayAlgorithm], values: Values) -> Values:
    """Its `Settings`, and its constructor's own keywords, which nothing checks."""
    keywords = own_keywords(algorithm)
    # Keys are read in small letters, and an algorithm may spell its own with capitals.
    known = (*keywords, *algorithm.Settings.model_fields)
    spellings = {key.lower(): key for key in known if key.lower() not in known}
    values = {spellings.get(key, key): value for key, value in values.items()}
    settings = {key: value for key, value in values.items() if key not in keywords}
    checked = algorithm.Settings.check(settings, beside=[*Config.model_fields, *keywords]).stored()
    for key, parameter in keywords.items():
        if key not in values and parameter.default is parameter.empty:
            raise InputError(f"{algorithm.__name__} needs the key {key}")
    checked = {key: value for key, value in checked.items() if key not in keywords}
    return checked | {key: values[key] for key in keywords if key in values}


def _check_rules(config: Config, codes: Codes) -> dict[str, Any]:
    plain = game_of(config.game, {}, codes)
    rules = dict(plain.rules)
    for name, value in config.rules.items():
        value = parse_value(value.lower()) if isinstance(value, str) else value
        value = int(value) if isinstance(value, float) and value.is_integer() else value
        try:
            rules[name.lower()] = plain.with_rules({name.lower(): value}).rules[name.lower()]
        except InputError as error:
            raise SettingError(str(error), name) from None
    return rules
