"""From an agent's name to the agent. Modules that need torch are imported only when a name does."""

import copy
import inspect
import os
import re
import warnings
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple, Protocol, runtime_checkable

from ..envs import Game, load_game
from ..envs.layout import Array
from ..runtime.errors import InputError, TronoWarning, unknown
from .agent import Agent
from .baselines import GreedyAgent, RandomAgent
from .external import BUNDLE_MANIFEST, engine, python_bot
from .names import WRAPPERS, AgentName, check_options, innermost, parse_name, renamed
from .policy import PolicyAgent, TopAgent
from .search.lines import Analyst
from .search.mcts import agent as search
from .solving import solution
from .storage.checkpoint import CheckpointHeader, read_header, read_tensors, require_trust
from .storage.run_folder import split_run

SHIPPED = Path(__file__).parents[1] / "checkpoints"
DEFAULT_GAME = "throne"

CHAMPION = "champion"  # stands for the newest of these that a game has
CHAMPIONS = ("champion-v3", "champion-v2", "champion-v1")
#: Shipped bots that have learned other rules than the default ones, and bring those with them.
VARIANT_CHAMPIONS = {"fair-champion-v1": SHIPPED / "throne-fair-champion-v1.safetensors"}
_VARIANT_BOTS = ("fair-champion", *VARIANT_CHAMPIONS)
_BASELINES: dict[str, Callable[..., Agent]] = {
    "random": RandomAgent,
    "random-v1": RandomAgent,
    "greedy": GreedyAgent,
    "greedy-v1": GreedyAgent,
}
_SHIPPED_BOTS = (CHAMPION, *CHAMPIONS, *_VARIANT_BOTS)
_BUILT_IN = (*_BASELINES, *_SHIPPED_BOTS)


@runtime_checkable
class Model(Protocol):
    def as_agent(self) -> Agent: ...


AgentLike = Agent | Model | str | os.PathLike[str]


def load_agent(
    name: AgentLike,
    game: Game | str | None = None,
    seed: int | None = 0,
    *,
    device: str = "cpu",
    trust_code: bool = False,
) -> Agent:
    """The agent that a name stands for.

    Args:
        name: A name such as `champion` or `search:RUN@best`, a path, an agent, or a model.
        game: The game, or its name. By default a checkpoint plays its own game and rules.
        seed: Fixes the agent's choices. `None` is unpredictable.
        device: Where its network runs.
        trust_code: Let a checkpoint run the code that it names, and an `sb3:` file its pickles.

    Returns:
        A player with randomness of its own. Close it, or use it in a `with` block, if it starts a process.
    """
    name = as_source(name)
    return Loader(choose_game([name], game, trust_code=trust_code), device, trust_code).load(name, seed)


class Loader(NamedTuple):
    """All that loading takes besides a name. Whether a stored file may run code is decided here alone."""

    game: Game
    device: str = "cpu"
    trust_code: bool = False

    def load(self, name: AgentLike, seed: int | None = 0) -> Agent:
        if isinstance(name, type) and issubclass(name, Agent) and not inspect.isabstract(name):
            name = name(self.game)
        source = as_source(name)
        if isinstance(source, Agent):
            return self.adopt(source).spawn(seed)
        parsed = parse_name(source)
        agent = self._load(parsed, seed)
        agent.label = parsed.label
        return agent

    def adopt(self, agent: Agent) -> Agent:
        """`agent` for this game. Only a network can follow to other rules than it was made for."""
        if agent.game == self.game:
            return agent
        if not (isinstance(agent, PolicyAgent) and getattr(agent, "header", None)):
            raise InputError(f"{agent.label} was loaded for {agent.game!r}, not for {self.game!r}")
        _check_home(agent.label, agent.game, self.game)
        moved = copy.copy(agent)
        moved.game = self.game
        return moved

    def require_trust(self, reason: str) -> None:
        require_trust(reason, self.trust_code)

    def open_checkpoint(self, path: Path) -> CheckpointHeader:
        header = read_header(path, CheckpointHeader)
        if header.names_code:
            self.require_trust(f"{path} needs the code of {header.network}")
        return header

    def weights_alone(self, name: AgentLike) -> dict[str, Array] | None:
        """Those of a checkpoint of the user's network, for which no code is run. `None` for another agent."""
        parsed = parse_name(name) if isinstance(name, str | os.PathLike) else None
        if parsed is None or parsed.prefix or is_built_in(parsed.text) or is_bundle(parsed.text):
            return None
        path = checkpoint_path(parsed.text, self.game)
        if not read_header(path, CheckpointHeader).names_code:
            return None
        _check_home(parsed.label, _checkpoint_game(path, self.trust_code), self.game)
        return read_tensors(path)

    def _load(self, name: AgentName, seed: int | None) -> Agent:
        game = self.game
        if name.prefix in WRAPPERS:
            return _wrap(name, self.load(name.rest, seed), seed)
        if name.prefix == "py":
            return python_bot.load(name, game, seed)
        if name.prefix == "engine":
            return engine.load(name, game, seed)
        if name.prefix == "sb3":
            from .external import sb3

            return sb3.load(name, game, seed, self.device, self.require_trust)
        baseline = _BASELINES.get(name.text.lower())
        if baseline:
            return baseline(game, seed)
        if is_solution(name.text):
            return solution.load(Path(name.text), game, seed)
        if is_bundle(name.text):
            from .external import bundle

            _check_home(name.label, bundle.home_game(Path(name.text)), game)
            if bundle.read_manifest(Path(name.text)).search != "alphabeta":
                return bundle.load(Path(name.text), game, seed)
            path = Path(name.text, bundle.NETWORK_FILE)
        else:
            path = checkpoint_path(name.text, game)
            _check_home(name.label, _checkpoint_game(path, self.trust_code), game)
        from . import restoring
        from .search.alphabeta.nnue_agent import with_search

        return with_search(restoring.load(path, self.open_checkpoint(path), game, seed, self.device))


def as_source(agent: AgentLike) -> Agent | str:
    """An agent, or the name of one. A model gives the agent that it is at this moment."""
    if isinstance(agent, Agent):
        return agent
    if isinstance(agent, str | os.PathLike):
        return os.fspath(agent)
    if isinstance(agent, type) and hasattr(agent, "choose"):
        return f"{agent.__name__}=py(timeout=none):{agent.__module__}:{agent.__qualname__}"
    if isinstance(agent, type) or not isinstance(agent, Model):
        given = f"the class {agent.__name__}" if isinstance(agent, type) else type(agent).__name__
        raise InputError(f"an agent is a name, a path, an Agent or a model with as_agent(), not {given}")
    return agent.as_agent()


def expand_names(names: Iterable[AgentLike]) -> list[Agent | str]:
    """Replaces each `RUN@all` by a name for each of the run's checkpoints."""
    expanded: list[Agent | str] = []
    for name in map(as_source, names):
        if isinstance(name, Agent):
            expanded.append(name)
            continue
        parsed = parse_name(name)
        inner = innermost(parsed)
        run = None if inner.prefix or is_built_in(inner.text) else split_run(inner.text)
        if run is None or run[1].lower() != "all":
            expanded.append(name)
            continue
        for step in run[0].select("all"):
            label = f"{parsed.label}@{step}=" if parsed.label != parsed.text else ""
            expanded.append(f"{label}{parsed.text[: -len('all')]}{step}")
    return expanded


def pin_name(name: str, game: Game) -> list[str]:
    """Names for what `name` means now, however its run grows and whichever champions are shipped later."""
    parsed = parse_name(name)
    inner = innermost(parsed)
    is_path = not (inner.prefix or is_built_in(inner.text) or is_bundle(inner.text))
    run = split_run(inner.text) if is_path else None
    if is_champion(inner.text):
        return [renamed(parsed, next(iter(_versions(inner.text, game)), inner.text))]
    if run is None:
        return [name]
    folder, which = run
    if which.lower() == "all":
        return list(map(str, expand_names([name])))
    return [renamed(parsed, f"{folder.path}@{folder.select(which)[-1]}")]


def choose_game(
    agents: Iterable[AgentLike],
    game: Game | str | None = None,
    rules: Mapping[str, object] | None = None,
    *,
    trust_code: bool = False,
) -> Game:
    """The game for these agents to meet in: their own, with `rules` on top.

    A rule on which they differ must be among `rules`. A `Game` object overrules their own.
    """
    if isinstance(game, Game):
        return game.with_rules(rules)
    # A game from the user's own file is known by its name only once it has been loaded.
    named = load_game(game) if game else None
    homes = {}
    for agent in expand_names(agents):
        if isinstance(agent, Agent):
            homes[agent.label] = agent.game
        elif home := _home_game(parse_name(agent), trust_code):
            homes[parse_name(agent).label] = home
    if not homes:
        return load_game(game or DEFAULT_GAME, **(rules or {}))
    # A variant and the game that it inherits from meet in the variant.
    chosen = named or max(homes.values(), key=lambda home: len(home.lineage()))
    for label, home in homes.items():
        _check_same_game(label, home, chosen)
    homes = {label: home for label, home in homes.items() if home.name == chosen.name} or {"": chosen}
    first_label, first = next(iter(homes.items()))
    for label, home in homes.items():
        open_rules = [k for k, v in home.rules.items() if v != first.rules[k] and k not in (rules or {})]
        if open_rules:
            raise InputError(
                f"{label} has other rules than {first_label}: {first.rule_differences(home)}; "
                f"say which to play with --rule {open_rules[0]}=VALUE"
            )
    return chosen.with_rules(first.rules).with_rules(rules)


def checkpoint_path(text: str, game: Game) -> Path:
    """The file behind `champion`, `FILE.safetensors` or `RUN@...`."""
    if is_built_in(text):
        versions = _versions(text, game)
        if not versions:
            raise InputError(f"{text!r} is not a trained network that Trono ships for {game.name}")
        return next(iter(versions.values()))
    if os.path.isfile(text):
        return Path(text)
    run = split_run(text)
    if run:
        folder, which = run
        if which.lower() == "all":
            raise InputError(f"{text} names several agents, and one is needed; try @last, @best or @STEP")
        return folder.checkpoint(folder.select(which)[0])
    if re.search(r"[/\\@.]", text):
        raise InputError(f"there is no checkpoint, run folder or bundle at {text}")
    raise unknown("agent", text, _BUILT_IN)


def champions(game: Game) -> dict[str, Path]:
    """The files of a game's shipped bots by their names, the newest first."""
    files = ((bot, SHIPPED / f"{name}-{bot}.safetensors") for bot in CHAMPIONS for name in game.lineage())
    return {bot: path for bot, path in files if path.is_file()}


def _versions(text: str, game: Game) -> dict[str, Path]:
    """The shipped bots that `text` names, with or without their version, the newest first."""
    bots = champions(game) | VARIANT_CHAMPIONS
    return {bot: path for bot, path in bots.items() if text.lower() in (bot, bot.rpartition("-v")[0])}


def is_built_in(text: str) -> bool:
    return text.lower() in _BUILT_IN


def is_champion(text: str) -> bool:
    return text.lower() in _SHIPPED_BOTS


def is_bundle(text: str) -> bool:
    return not is_built_in(text) and os.path.isfile(Path(text) / BUNDLE_MANIFEST)


def is_solution(text: str) -> bool:
    return not is_built_in(text) and os.path.isfile(text) and solution.SOLUTION.fits(Path(text))


def _home_game(name: AgentName, trust_code: bool) -> Game | None:
    """The game and rules that an agent was trained under, if it says so. `champion` follows the others."""
    name = innermost(name)
    if name.prefix or (is_built_in(name.text) and name.text.lower() not in _VARIANT_BOTS):
        return None
    if is_solution(name.text):
        return solution.home_game(Path(name.text))
    if is_bundle(name.text):
        from .external import bundle

        return bundle.home_game(Path(name.text))
    return _checkpoint_game(checkpoint_path(name.text, load_game(DEFAULT_GAME)), trust_code)


def _checkpoint_game(path: Path, trust_code: bool) -> Game:
    return read_header(path, CheckpointHeader).load_game(path, trust_code)


def _check_same_game(label: str, home: Game, game: Game) -> None:
    if home.name != game.name and not game.same_spaces(home):
        raise InputError(f"{label} plays {home.name}, not {game.name}")


def _check_home(label: str, home: Game, game: Game) -> None:
    _check_same_game(label, home, game)
    if home.name != game.name:
        message = (
            f"{label} was trained on {home.name}, not {game.name}, which has the same planes and actions"
        )
        warnings.warn(message, TronoWarning, 5)
    elif differences := home.rule_differences(game):
        warnings.warn(f"{label} was trained under other rules: this game has {differences}", TronoWarning, 5)


def _wrap(name: AgentName, inner: Agent, seed: int | None) -> Agent:
    if isinstance(inner, Analyst):
        from .search.alphabeta import agent as alphabeta
        from .search.alphabeta.nnue_agent import NnueAgent

        assert isinstance(inner, NnueAgent)
        if name.prefix == "search" and not name.options.keys() & search.OWN_OPTIONS:
            return alphabeta.load(name, inner)
        inner = inner.without_search()
    if name.prefix == "top":
        check_options(name, ())
        return TopAgent(inner, name.rest)
    return search.load(name, inner, seed)
