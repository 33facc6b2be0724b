"""Chess games in Portable Game Notation."""

import re
import textwrap
from collections.abc import Iterator

from ...runtime.errors import InputError
from ..game import Game, Position
from ..pgn import MAX_PLIES, NULL_MOVES, RESULTS, ROSTER, TAG_NAME, UNFINISHED, Draft, PgnError, split_games
from ..presentation import PgnGame
from .notation import START
from .san import format_san, parse_san
from .state import MOVE_NUMBER

LINE_WIDTH = 79

_STANDARD = ("", "standard", "chess", "classical", "normal", "illegal", "from position")


def read_games(game: Game, text: str) -> Iterator[PgnGame]:
    """Each game's main line, played on through automatic draws. `tags` always has a `Result`."""
    for number, draft in enumerate(split_games([text.replace("\r\n", "\n").replace("\r", "\n")]), 1):
        yield _play_through(game, draft, number)


def _play_through(game: Game, draft: Draft, number: int) -> PgnGame:
    def fault(cause: str, offset: int = 0, breaks_rules: bool = True) -> PgnError:
        return PgnError(number, draft.line + draft.text.count("\n", 0, offset), cause, breaks_rules)

    tags = {**draft.tags, "Result": draft.result}
    if tags.get("Variant", "").strip().lower() not in _STANDARD:
        raise fault(f"the variant {tags['Variant'][:40]!r} is not standard chess", breaks_rules=False)
    if len(draft.moves) > MAX_PLIES:
        raise fault(f"a game may have {MAX_PLIES} plies at most")
    try:
        position = start = game.parse_opening(tags["FEN"]) if tags.get("FEN", "").strip() else game.start()
    except InputError as error:
        raise fault(f"the tag FEN holds an {error}") from None
    actions = []
    for word, offset in draft.moves:
        position = _reopened(position)
        try:
            actions.append(parse_san(position, word))
        except InputError as error:
            cause = f"{position.player}'s move {_number(position)}: {error}"
            raise fault(cause, offset, breaks_rules=word not in NULL_MOVES) from None
        states = position.state[None]
        position = game.position(game.apply(states, [position.action_index(actions[-1])], check=False)[0])
    return PgnGame(tags, str(start), actions)


def write_game(game: Game, record: PgnGame) -> str:
    """One game in PGN's export form. It ends with a blank line, so that games can be joined."""
    position = start = game.parse(record.start)
    words: list[str] = []
    for action in record.actions:
        position = _reopened(position)
        if position.player == "white" or not words:
            words.append(f"{_number(position)}{'.' if position.player == 'white' else '...'}")
        words.append(format_san(position, action))
        position = position.play(action)
    tags = {**ROSTER, "Result": RESULTS[position.outcome.winner] if position.outcome else UNFINISHED}
    tags |= {name: value for name, value in record.tags.items() if name not in ("SetUp", "FEN")}
    if tags["Result"] not in (*RESULTS.values(), UNFINISHED):
        raise InputError(f"the tag Result must be 1-0, 0-1, 1/2-1/2 or *, not {tags['Result']!r}")
    if str(start) != START:
        tags |= {"SetUp": "1", "FEN": str(start)}
    movetext = textwrap.fill(" ".join([*words, tags["Result"]]), LINE_WIDTH, break_on_hyphens=False)
    return "".join(_format_tag(*tag) for tag in tags.items()) + f"\n{movetext}\n\n"


def _format_tag(name: str, value: str) -> str:
    if not re.fullmatch(TAG_NAME, name):
        raise InputError(f"{name!r} cannot be the name of a PGN tag")
    escaped = re.sub(r'(["\\])', r"\\\1", " ".join(str(value).splitlines()))
    return f'[{name} "{escaped}"]\n'


def _reopened(position: Position) -> Position:
    game = position.game
    return game.position(game.reopen(position.state[None])[0]) if position.outcome else position


def _number(position: Position) -> int:
    return int(position.state[MOVE_NUMBER])
