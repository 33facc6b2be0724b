"""A search's constants, which `search(KEY=VALUE,...):` and Python set by the same names."""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

from ....envs.layout import Array
from ....runtime.errors import InputError, unknown
from ....runtime.values import positive_number, whole_number
from .forest import Roots

TILTED = "tilted"
PUCT = "puct"
GUMBEL = "gumbel"
LARGEST = 1_000_000  # so that no product of constants overflows

_PUCT_CONSTANT = 1.25
_RULE_DEFAULTS: dict[str, dict[str, Any]] = {
    TILTED: {},
    PUCT: {"backup": "visits", "least_share": 1.0, "root_power": 1.0, "power": 1.0}
    | dict.fromkeys(("root_exploration", "exploration", "opponent_exploration"), _PUCT_CONSTANT),
    GUMBEL: {"least_share": 1.0, "root_power": 1.0},
}
_GUMBEL_ONLY = ("considered", "gumbel_scale", "c_visit", "c_scale", "rescale")
_NOT_GUMBEL = (
    "root_trust",
    "root_exploration",
    "dirichlet_share",
    "dirichlet_alpha",
    "temperature",
    "least_share",
)
_BY_ROLE = ("trust", "power", "exploration")


@dataclass(frozen=True)
class SearchSettings:
    """`docs/search.md` gives the equations. Build it with `of`, which checks the values."""

    rule: str | Callable[[Roots], Array] = TILTED  # for choosing at the root
    backup: str = TILTED  # the improved policy by which a node is valued: tilted, or the shares of its visits

    # Search gains most from the odd action that the policy has all but ruled out, so the root tries them all.
    # At this trust, a lead of 0.01 in value outweighs odds of 400 to 1.
    root_trust: float = 600.0
    root_power: float = 0.1
    root_exploration: float = 0.75
    trust: float = 300.0  # in values, against the policy
    power: float = 0.3  # it explores by the policy to this power, so below 1 it tries second thoughts too
    exploration: float = 0.25  # PUCT's constant
    # Values are noisy, and a search for the opponent's best reply would mostly find that noise. So the
    # opponent keeps to the policy unless it sees a clear gain, and the nodes that this saves go into depth.
    opponent_trust: float = 30.0
    opponent_power: float = 1.0
    opponent_exploration: float = 0.25
    fpu: float = 0.01  # an untried action is taken to be this much worse than its node

    dirichlet_share: float = 0.0
    dirichlet_alpha: float = 0.3
    temperature: float = 0.0

    considered: int = 16
    gumbel_scale: float = 0.0
    c_visit: float = 50.0
    c_scale: float = 1.0
    rescale: bool = False

    least_share: float = 1 / 8  # of the budget, for a game that looks decided
    max_walks: int = 256  # in one tree, between two calls of the network
    leaf_wins: bool = True  # whether each new node is asked for a certain win, as the root is

    @classmethod
    def of(cls, given: Mapping[str, Any], even: bool = False) -> Self:
        """`given` on top of its rule's defaults. With `even`, the opponent's are the searcher's."""
        rule = given.get("rule", TILTED)
        rule = rule if callable(rule) else _one_of("rule", rule, tuple(_RULE_DEFAULTS))
        values = {key: _checked(key, value) for key, value in given.items() if key != "rule"}
        for key in values.keys() & (_NOT_GUMBEL if rule == GUMBEL else _GUMBEL_ONLY):
            raise InputError(
                f"search: {key} {'does nothing with' if rule == GUMBEL else 'needs'} rule=gumbel"
            )
        values = ({"least_share": 1.0} if callable(rule) else _RULE_DEFAULTS[rule]) | values
        if even:
            own = {f"opponent_{key}": values.get(key, getattr(cls, key)) for key in _BY_ROLE}
            values |= {key: value for key, value in own.items() if key not in given}
        return cls(rule, **values)

    def constants(self) -> list[list[float]]:
        """Trust, power and exploration: at the root, at the searcher's other nodes, and at the opponent's."""
        return [[getattr(self, where + key) for key in _BY_ROLE] for where in ("root_", "", "opponent_")]

    def changes_from(self, other: Self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in KEYS if getattr(self, key) != getattr(other, key)}


KEYS = tuple(field.name for field in dataclasses.fields(SearchSettings))


def _checked(key: str, value: Any) -> Any:
    name = f"search: {key}"
    match key:
        case "backup":
            return _one_of(key, value, (TILTED, "visits"))
        case "rescale" | "leaf_wins" if not isinstance(value, bool):
            raise InputError(f"{name} must be true or false, not {value!r}")
        case "rescale" | "leaf_wins":
            return value
        case "considered" | "max_walks":
            return whole_number(name, value, 1, 4096)
        case "dirichlet_alpha" | "least_share":
            return positive_number(name, value, 1 if key == "least_share" else LARGEST)
        case _ if key not in KEYS:
            raise unknown("option of search:", key, ("nodes", "simulations", "seconds", *KEYS))
    high = 1 if key == "dirichlet_share" else 4 if key.endswith("power") else LARGEST
    if not isinstance(value, Real) or isinstance(value, bool) or not 0 <= value <= high:  # type: ignore[operator]
        raise InputError(f"{name} must be a number from 0 to {high:,}, not {value!r}")
    return float(value)


def _one_of(key: str, value: Any, known: tuple[str, ...]) -> str:
    if str(value).lower() not in known:
        raise unknown(f"{key} of search:", str(value), known)
    return str(value).lower()
