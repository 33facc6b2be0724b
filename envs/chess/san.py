"""Moves in standard algebraic notation, such as `Nbd7`, `exd8=Q+` and `O-O`."""

import collections
import functools
import re

from ...runtime.errors import IllegalActionError, InputError
from ..actions import ActionTable
from ..game import Position
from ..layout import ENDING, parse_side
from .bitboards import checkers, read_boards
from .state import CHECKMATE

_CASTLINGS = {("e", "g"): "O-O", ("e", "c"): "O-O-O"}  # by the king's files
_FIGURINES = str.maketrans("♔♕♖♗♘♚♛♜♝♞♙♟", "KQRBNKQRBNPP")
_MOVE = re.compile(
    r"(?P<piece>[KQRBNP])?(?P<file>[a-h])?(?P<rank>[1-8])?[-x:]?(?P<target>[a-h][1-8])"
    r"(?:[=/]?(?P<promotion>[QRBNqrbn]))?"
)


def format_san(position: Position, move: str) -> str:
    """The SAN of a legal move that is given in UCI's notation."""
    after = position.play(move).state
    mark = "#" if after[ENDING] == CHECKMATE else "+" if checkers(read_boards(after)) else ""
    return (_castling(position, move) or _spell(position, move)) + mark


def parse_san(position: Position, text: str) -> str:
    """The one legal move that `text` can mean, in UCI's notation. Long forms such as `Ng1-f3` do too."""
    bare = text.strip().translate(_FIGURINES).rstrip("+#!?").removesuffix("e.p.")
    castling = bare.upper().replace("0", "O")
    if castling in _CASTLINGS.values():
        moves = [move for move in position.legal_actions() if _castling(position, move) == castling]
    elif parts := _MOVE.fullmatch(bare):
        moves = [move for move in _moves_to(position, parts["target"]) if _fits(position, move, parts)]
    else:
        raise InputError(f"{text[:20]!r} is not a move in algebraic notation")
    if len(moves) > 1:
        raise InputError(f"{text[:20]!r} is ambiguous in {str(position)!r}: it could be {' or '.join(moves)}")
    if not moves:
        reason = ": the game is over" if position.outcome else ""
        raise IllegalActionError(f"illegal move {text[:20]!r} in {str(position)!r}{reason}")
    return moves[0]


def _moves_to(position: Position, square: str) -> list[str]:
    arriving = _actions_by_target(position.game.actions, parse_side(position.player))[square]
    return [position.action_name(index) for index in sorted(arriving.intersection(position.legal_indices()))]


@functools.cache
def _actions_by_target(actions: ActionTable, side: int) -> dict[str, set[int]]:
    by_target = collections.defaultdict(set)
    for name, index in actions.indices[side].items():
        by_target[name[2:4]].add(index)
    return by_target


def _mover(position: Position, move: str) -> str:
    return str(position.piece_at(move[:2])).upper()


def _castling(position: Position, move: str) -> str | None:
    return _CASTLINGS.get((move[0], move[2])) if _mover(position, move) == "K" else None


def _spell(position: Position, move: str) -> str:
    letter = _mover(position, move)
    source = move[:2]
    target = move[2:4]
    promotion = move[4:]
    if letter == "P":
        capture = f"{source[0]}x" if source[0] != target[0] else ""
        return capture + target + (f"={promotion.upper()}" if promotion else "")
    rivals = [
        other[:2]
        for other in _moves_to(position, target)
        if other != move and _mover(position, other) == letter
    ]
    hint = next(part for part in ("", *source, source) if not any(part in rival for rival in rivals))
    return letter + hint + ("x" if position.piece_at(target) else "") + target


def _fits(position: Position, move: str, parts: re.Match[str]) -> bool:
    if parts["file"] not in (None, move[0]) or parts["rank"] not in (None, move[1]):
        return False
    if move[4:] != (parts["promotion"] or "").lower():
        return False
    if parts["file"] and parts["rank"] and not parts["piece"]:  # as in UCI, which names no piece
        return True
    letter = parts["piece"] or "P"
    if letter == "P" and not parts["file"] and move[0] != move[2]:  # a pawn's capture names its file
        return False
    return _mover(position, move) == letter and not _castling(position, move)
