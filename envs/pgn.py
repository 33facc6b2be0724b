"""The syntax of Portable Game Notation: a file's games, with their tags and the words of their main lines.

It needs no rules, so it is cheap. As in python-chess, whatever is neither a tag nor a move is passed over.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ..runtime.errors import InputError

MAX_GAME = 2**24  # characters, with its comments and variations
MAX_PLIES = 20_000  # more than the longest game of chess that FIDE's rules allow
UNFINISHED = "*"
RESULTS = {"white": "1-0", "black": "0-1", None: "1/2-1/2"}
ROSTER = dict.fromkeys(("Event", "Site", "Date", "Round", "White", "Black", "Result"), "?")
ROSTER |= {"Date": "????.??.??", "Result": UNFINISHED}
TAG_NAME = r"[A-Za-z0-9][A-Za-z0-9_+#=:-]{0,254}"
NULL_MOVES = ("--", "Z0", "0000", "@@@@")

_KNOWN_TAGS = {name.lower(): name for name in (*ROSTER, "FEN", "SetUp", "Variant", "Termination")}
_TYPESET = str.maketrans({"\N{EN DASH}": "-", "\N{EM DASH}": "-", "\N{MULTIPLICATION SIGN}": "x", "½": "1/2"})
_DASH = "[-\N{EN DASH}\N{EM DASH}]"
# A move keeps any letters before it, so that a German `Sf3` is refused and not taken for a pawn's move.
_TOKEN = re.compile(
    rf"""
    [\x00\s]{{8,}}  # in one stride
    | (?P<comment>\{{(?:[^}}\n]++|\n(?!\n\[Event\ "))*+\}}?)
    | (?P<tag>\[\s*(?P<name>{TAG_NAME})\s*"(?P<value>(?:\\.|[^\\\n]){{0,10000}}?)"(?:\s*\]|[ \t]*$))
    | (?P<broken>\[[^\]\n]*)
    | (?P<open>\() | (?P<close>\))
    | (?P<result>(?:1{_DASH}0 | 0{_DASH}1 | 1/2{_DASH}1/2 | ½{_DASH}½)(?![0-9]) | \*)
    | (?P<move>[Oo0]{_DASH}[Oo0](?:{_DASH}[Oo0])? | (?<![-=+])--(?![-+]) | Z0 | 0000\b | @@@@
        | (?:[^\W\d_]{{1,2}}?|[♔-♟])??[a-h]?[1-8]?(?:{_DASH}|[x:@\xd7])?[a-h][0-9]
          (?![-x:]?[a-h][0-9]) (?:(?<=[18])[=/]?[QRBNqrbn♔-♟](?![a-z]))?
        | [KQRBN]x?[i-z][1-8])
    | (?P<number>[0-9]+(?:\s*[.…])*)
    | ;.* | ^%.* | \$[0-9]+ | [^\W\d]+
    """,
    re.VERBOSE | re.MULTILINE,
)
_GAMES_END = re.compile(rf'1-0|0-1|1/2-1/2|\*|^\[{TAG_NAME} "', re.MULTILINE)


class PgnError(InputError):
    """A game that cannot be read. `line` counts from 1, in the text that was given."""

    def __init__(self, game: int, line: int, cause: str, breaks_rules: bool = True) -> None:
        super().__init__(game, line, cause, breaks_rules)
        self.game = game
        self.line = line
        self.cause = cause
        self.breaks_rules = breaks_rules  # or else it is sound, but not of our game

    def __str__(self) -> str:
        return f"game {self.game}, line {self.line}: {self.cause}"


@dataclass
class Draft:
    """One game as it is written."""

    start: int  # in the text that it was found in
    end: int
    line: int = 1
    text: str = ""
    tags: dict[str, str] = field(default_factory=dict)
    moves: list[tuple[str, int]] = field(default_factory=list)  # each with its place in `text`
    closed: bool = False  # by a result after its moves
    last: bool = False  # of its file
    doubt: str | None = None  # why it may not be what its writer meant

    @property
    def result(self) -> str:
        result = self.tags.get("Result", "").strip().translate(_TYPESET)
        return result if result in RESULTS.values() else UNFINISHED


def split_games(blocks: Iterable[str], name: object = "the text") -> Iterator[Draft]:
    """The games in a text that comes a part at a time, with `\\n` for its line ends."""
    text = ""
    line = 1
    scanned = 0
    for block in blocks:
        text += block
        if len(text) > MAX_GAME:
            raise InputError(
                f"{name}, line {line}: a game is larger than the limit of {MAX_GAME:,} characters"
            )
        if len(text) < 2 * scanned:  # or else a long game would be scanned once for each part
            continue
        drafts = list(_drafts(text, line))
        if drafts:  # the last one may go on in the next part
            yield from drafts[:-1]
            text = text[drafts[-1].start :]
            line = drafts[-1].line
        scanned = len(text)
    drafts = list(_drafts(text, line))
    if drafts:
        drafts[-1].last = True
    yield from drafts


def _drafts(text: str, line: int) -> Iterator[Draft]:
    counted = 0
    for draft in _scan(text):
        line += text.count("\n", counted, draft.start)
        counted = draft.start
        draft.line = line
        draft.text = text[draft.start : draft.end]
        yield draft


def _scan(text: str) -> Iterator[Draft]:
    draft = None
    depth = 0
    tokens = _TOKEN.finditer(text)
    while token := next(tokens, None):
        kind = token.lastgroup
        if not kind:
            continue
        if draft and _starts_another(draft, token, depth):
            yield draft
            draft = None
        depth = 0 if kind == "tag" else max(depth + (kind == "open") - (kind == "close"), 0)
        if not draft and not depth and (kind == "tag" or (kind == "move" and token[0] not in NULL_MOVES)):
            draft = Draft(token.start(), token.end())
        if draft:
            draft.end = token.end()
            _add(draft, token, depth)
            if draft.closed:
                yield draft
                draft = None
            elif kind == "move" and len(draft.moves) > MAX_PLIES:  # it is refused, whatever its other moves
                end = _GAMES_END.search(text, token.end())
                tokens = _TOKEN.finditer(text, end.start() if end else len(text))
    if draft:
        yield draft


def _starts_another(draft: Draft, token: re.Match[str], depth: int) -> bool:
    """Finds the end of a game that has no result after its moves."""
    breaks = token.string.count("\n", draft.end, token.start())
    if token.lastgroup == "tag":
        return bool(draft.moves or depth) or (_tag_name(token) in draft.tags and breaks > 1)
    return token[0] == "1." and not depth and len(draft.moves) > (0 if breaks else 1)


def _add(draft: Draft, token: re.Match[str], depth: int) -> None:
    kind = token.lastgroup
    word = token[0]
    unclosed = "a variation is never closed"
    if kind == "comment" and not word.endswith("}"):
        draft.doubt = "a comment is never closed"
    elif depth:
        draft.doubt = draft.doubt or unclosed
    elif kind == "close" and draft.doubt == unclosed:
        draft.doubt = None
    elif kind == "tag":
        draft.tags[_tag_name(token)] = re.sub(r'\\(["\\])', r"\1", token["value"])
    elif kind == "broken" and not draft.moves and "%" not in word:
        draft.doubt = f'{word[:40]!r} does not read [Name "value"]'
    elif kind == "move":
        draft.moves.append((word.translate(_TYPESET), token.start() - draft.start))
    elif kind == "result":
        draft.closed = True
        result = word.translate(_TYPESET)
        if draft.result == UNFINISHED:
            draft.tags["Result"] = result
        elif result not in (draft.result, UNFINISHED):
            draft.doubt = f"the moves end with {result}, but the tag Result says {draft.result}, which counts"


def _tag_name(token: re.Match[str]) -> str:
    return _KNOWN_TAGS.get(token["name"].lower(), token["name"])
