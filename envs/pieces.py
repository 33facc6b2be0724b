"""Piece codes for games that are played with a chess set: White's six kinds from 1, and then Black's."""

from ..runtime.compile.kernels import kernel
from .layout import MIRROR

KINDS = 6


@kernel
def piece(side: int, kind: int) -> int:
    return KINDS * side + kind


@kernel
def kind_of(code: int) -> int:
    return code - KINDS if code > KINDS else code


@kernel
def owns(side: int, code: int) -> bool:
    return KINDS * side < code <= KINDS * side + KINDS


@kernel
def oriented(side: int, square: int) -> int:
    """Turns a square as `side` sees it into the real one, and back."""
    return square ^ (MIRROR * side)
