"""The optional half of the game contract: what a game tells frontends, reports and other programs."""

from collections.abc import Iterator, Mapping
from typing import ClassVar, NamedTuple

from ..runtime.errors import InputError
from .actions import ActionTable
from .layout import Array


class PlainColumn(NamedTuple):
    """A state column that an exported model takes as input, beside the board."""

    name: str
    column: int
    meaning: str
    default: int | None = None  # for what a position's text leaves out


class PgnGame(NamedTuple):
    tags: dict[str, str]
    start: str  # a position's text
    actions: list[str]  # by name, so not in SAN


class Presentation:
    """A base of `Game`. Nothing here changes how a game is played, and all of it has a default."""

    name: ClassVar[str]
    actions: ClassVar[ActionTable]
    protocol: ClassVar[str] = "tei"  # the word that opens a talk with an engine
    marked_squares: ClassVar[Mapping[str, str]] = {}  # squares that a picture should point out, and why
    draws_itself: ClassVar[bool] = False  # whether `describe` is a diagram, to be shown in place of a board
    #: Every column that the encoding reads, after `PLAYER`. Left empty, they are named by number.
    plain_columns: ClassVar[tuple[PlainColumn, ...]] = ()

    def describe(self, state: Array) -> dict[str, str]:
        """What the board does not show, as labelled lines for people."""
        return {}

    def spell_action(self, state: Array, name: str) -> str:
        """A legal action as the game's players write it."""
        return name

    def fight_strengths(self, state: Array, action: int) -> tuple[int, int] | None:
        """For a legal action that is a fight: the attack and the defence, to which the dice are added."""
        return None

    @property
    def action_group_names(self) -> tuple[str, ...]:
        return self.actions.kind_names

    def action_groups(self, before: Array, actions: Array) -> Array:
        """For a batch of played steps: the sort of action, as a place in `action_group_names`."""
        return self.actions.kinds[actions]

    def measures(self, states: Array) -> dict[str, Array]:
        """What a player would count in a position, by name, with a column for each side."""
        return {}

    def events(self, before: Array, actions: Array, after: Array) -> dict[str, Array]:
        """For a batch of played steps: whether each noteworthy thing was done, by whoever decided."""
        return {}

    def heat_maps(self, before: Array, actions: Array, after: Array) -> dict[tuple[str, int], Array]:
        """For a batch of played steps: a square to count or -1, by a title and the side that it tells of."""
        return {}

    def read_pgn(self, text: str) -> Iterator[PgnGame]:
        raise InputError(f"{self.name} has no PGN; its records are JSON Lines")

    def write_pgn(self, game: PgnGame) -> str:
        raise InputError(f"{self.name} has no PGN; its records are JSON Lines")
