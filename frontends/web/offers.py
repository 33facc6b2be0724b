"""The games and bots that a server offers. All are loaded at its start, and requests only pick among them."""

import contextlib
import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ...agents import Agent, load_agent
from ...agents.loading import champions, choose_game, expand_names
from ...agents.names import WRAPPERS, parse_name
from ...agents.search.lines import Analyst
from ...envs import Game, load_game
from ...envs.registry import game_names, is_imported
from ...runtime.errors import AgentError, InputError, unknown
from ...runtime.values import parse_value
from . import schema
from .levels import LEVELS
from .limits import MAX_SEARCH

BASELINES = ("greedy", "random")
#: By game: the title of each variant, and the shipped bot whose rules it has.
VARIANTS = {"throne": {"Fair Throne": "fair-champion"}}

_THINKING = threading.Lock()  # the games share their bots' networks, and the machine's cores


class Offer(NamedTuple):
    game: Game
    bots: Mapping[str, Agent]  # by label; the first is the default
    variants: Mapping[str, "Offer"] = {}  # by title: the same game under other rules

    def bot(self, label: str) -> Agent:
        if label not in self.bots:
            raise unknown("bot", label, self.bots)
        return self.bots[label]

    def view(self) -> schema.Offer:
        game = self.game
        shape = {
            "board": game.encoding.grid.shape,
            "hexagonal": game.encoding.grid.hexagonal,
            "die_faces": game.die_faces,
            "mirror": game.encoding.mirror,
            "pieces": game.piece_letters[1:],
        }
        variants = [
            {"title": title, "rules": variant.game.rules, "bots": list(variant.bots)}
            for title, variant in self.variants.items()
        ]
        return schema.Offer.model_validate(
            {"name": game.name, "rules": game.rules, "bots": list(self.bots), "variants": variants, **shape}
        )


@contextlib.contextmanager
def consulting(bot: Agent) -> Iterator[None]:
    with _THINKING:
        try:
            yield
        except AgentError:
            raise
        except Exception as error:  # a user's agent may raise anything
            raise AgentError(f"{bot.label} failed: {type(error).__name__}: {error}") from error


def load_offers(
    agents: Sequence[str] = (),
    game: str | None = None,
    rules: Mapping[str, object] | None = None,
    **loading: Any,
) -> list[Offer]:
    """The game that the arguments choose, or all games if there are none. `loading` goes to `load_agent`."""
    names = [str(name) for name in expand_names(agents)]
    for name in names:
        _check_budget(name)
    if names or game or rules:
        chosen = choose_game(names, game, rules)
        return [Offer(chosen, _load_bots(names or _shipped(chosen), chosen, loading))]
    return [
        Offer(each, _load_bots(_shipped(each), each, loading), _load_variants(each, loading))
        for each in _usual_games()
    ]


def _load_variants(game: Game, loading: dict[str, Any]) -> dict[str, Offer]:
    variants = {}
    for title, bot in VARIANTS.get(game.name, {}).items():
        varied = choose_game([bot])
        variants[title] = Offer(varied, _load_bots([bot, f"search:{bot}"], varied, loading))
    return variants


def _usual_games() -> list[Game]:
    return [load_game(name) for name in game_names() if not is_imported(name)]


def _load_bots(names: list[str], game: Game, loading: dict[str, Any]) -> dict[str, Agent]:
    game.require_perfect_information("the board")
    by_label: dict[str, str] = {}
    for name in map(parse_name, names):
        if by_label.setdefault(name.label, name.text) != name.text:
            raise InputError(f"two agents have the label {name.label!r}")
    bots = [load_agent(name, game, **loading) for name in dict.fromkeys(names)]
    if bots and isinstance(first := bots[0], Analyst):
        for label in (level for level in LEVELS if level not in by_label):
            bots.append(first.limited(**LEVELS[label]))
            bots[-1].label = label
    bots += [load_agent(name, game, **loading) for name in BASELINES if name not in by_label]
    return {bot.label: bot for bot in bots}


def _shipped(game: Game) -> list[str]:
    return ["champion", "search:champion"] if champions(game) else []


def _check_budget(text: str) -> None:
    while (name := parse_name(text)).prefix in WRAPPERS:
        for key, limit in MAX_SEARCH.items():
            budget = parse_value(name.options.get(key, "0"))
            if isinstance(budget, int | float) and budget > limit:
                raise InputError(f"the board allows a search {key}={limit} at most, and {text} asks for more")
        text = name.rest
