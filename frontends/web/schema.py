"""The bodies of the API's requests and answers. Their descriptions become its OpenAPI document."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

Side = Literal["white", "black"]
Rules = dict[str, bool | int | str]


class Answer(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Request(Answer):
    model_config = ConfigDict(extra="forbid", strict=True, str_max_length=4096)


class Players(Request):
    white: str | None = None
    """One of the game's `bots`, or null for a person."""
    black: str | None = None
    """The same for Black."""


class NewGame(Players):
    game: str | None = None
    """By default the first that the server offers."""
    position: str | None = None
    """Where to start, in the game's notation."""
    seed: int | None = Field(default=None, ge=0, lt=2**63)
    """Fixes the dice and the bots."""
    rules: Rules | None = None
    """By default those on offer. Under any others but a variant's, there are no bots."""


class AtPly(Request):
    ply: int | None = Field(default=None, ge=0)
    """A number of actions from the start of the game."""


class Play(AtPly):
    action: str
    """The name of a legal action. The server rolls its dice."""


class Pick(Request):
    number: int | None = Field(default=None, ge=1)
    """Which of the file's games to open, from 1. By default the first that can be read."""


class Variant(Answer):
    title: str
    rules: Rules
    bots: list[str]


class Offer(Answer):
    name: str
    rules: Rules
    bots: list[str]
    """Those that the server loaded when it started. The first is the default."""
    board: tuple[int, int]
    """Its ranks and files, from a1. Both are 0 in a game without one."""
    hexagonal: bool
    """Whether its cells are hexagons, with each rank half a cell to the right of the one below."""
    die_faces: int
    """A die shows a number from 1 to this."""
    mirror: bool
    """Whether Black sees the board from the other end."""
    pieces: str
    """The letter of each piece."""
    variants: list[Variant]
    """Other rules of this game that have bots of their own. A new game asks for one by its `rules`."""


class Outcome(Answer):
    winner: Side | None
    reason: str


class Fight(Answer):
    attack: int
    defence: int


class Action(Answer):
    name: str
    notation: str
    """As players would write it: SAN in chess."""
    kind: str
    source: str | None
    target: str | None
    """An action that names one square has it as both its source and its target."""
    fight: Fight | None = None
    """For an action that is one: the two strengths, to each of which a die is added."""


class Chance(Answer):
    probability: float
    position: str
    rolls: list[list[int]]
    """Every roll that leads to this position."""


class LegalAction(Action):
    chances: list[Chance]
    """What the dice may bring. Empty for an action that rolls none."""


class PlayedAction(Action):
    player: Side
    dice: list[int]
    position: str
    """After the action."""


class PositionView(Answer):
    text: str
    board: dict[str, str]
    """A letter for each occupied square, in capitals for White."""
    marked_squares: dict[str, str]
    details: dict[str, str]
    """What the board does not show, as labelled lines."""
    player: Side
    """Who decides now, which is not always whose turn it is."""
    outcome: Outcome | None
    legal: list[LegalAction]


class Source(Answer):
    name: str
    number: int
    """Which of the file's games this is, from 1."""
    games: int


class Heading(Answer):
    number: int
    white: str
    black: str
    result: str
    """As in PGN."""


class GameView(Answer):
    id: str
    version: int
    """Grows with each change to the game."""
    file: Source | None
    """Where a loaded game came from."""
    game: Offer
    players: Players
    names: dict[Side, str]
    """Who has played each side, as a record would say. Several players are joined by ` + `."""
    start: str
    history: list[PlayedAction]
    result: Outcome | None
    """How the whole game ended. In a record that may be by forfeit or resignation."""
    ply: int
    """How many actions of `history` lead to `position`."""
    position: PositionView


class Loaded(GameView):
    games_in_file: int
    warning: str | None
    """Any doubt about this game, and the games before it that could not be read."""


class Choice(Action):
    probability: float | None
    """Null if the bot has no policy, and can only name its choice."""


class BestLine(Answer):
    notation: list[str]
    """The action to play, and the replies that the bot expects."""
    mate: int | None
    """Moves until White wins by force, or minus those until Black does."""
    depth: int


class Hint(Answer):
    bot: str
    value: float
    """What the bot expects White to get, from -1 to 1."""
    choices: list[Choice]
    """The bot's favourites, best first."""
    line: BestLine | None = None
    """From a bot that searches by alpha-beta."""


class Blunder(Answer):
    ply: int
    """It is `history[ply]`, and was chosen after this many actions."""
    played: Action
    best: Action
    loss: float
    """The chance of winning that it gave away."""


class Review(Answer):
    version: int
    judge: str
    curve: list[float]
    """White's chance of winning at each ply, from the start. A draw counts a half."""
    blunders: list[Blunder]
    """Worst first."""


class Problem(Answer):
    detail: str
    """The cause. The game is as it was."""
