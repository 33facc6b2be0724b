"""What a game without dice gives the compiled search: its rules for one position at a time."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..layout import STATE_DTYPE, Array

Node = Any  # a record of `node_type`, which a kernel gets as one pointer
MAX_PAST = 128  # positions before the root that a search can be told of
ASPECTS = 3
CAPTURES, QUIETS, ALL_MOVES = 1, 2, 3  # the kinds of move to list, as bits
SCRAMBLE = 0x2545F4914F6CDD1D  # to hash by: odd, with well-mixed bits


class Kernels(NamedTuple):
    """A game's rules as kernels over one state. They must agree with its `_legal` and `_apply`."""

    #: `(state, actions)`: writes the legal actions of an unfinished state, and returns their number.
    list_moves: Callable[[Array, Array], int]
    #: `(state, action)`: changes the state in place, `PLAYER`, `ENDING` and `RESULT` included.
    play: Callable[[Array, int], None]
    #: `(state, action)`: whether it is a capture, or as urgent. No position is judged before those are tried.
    is_capture: Callable[[Array, int], bool] | None = None


class NodeKernels(NamedTuple):
    """The same over nodes, in which a game keeps what makes it fast. `row_nodes.py` makes them of `Kernels`.

    `worth` is by piece code, and comes from the network. A node with no legal action is lost if it is in
    check, and else drawn, so `play` need not look for either.
    """

    node: np.dtype[Any]
    #: `(state, node, past)`: fills the node, and the keys of the `reversible` positions up to `past[-1]`.
    enter: Callable[[Array, Node, Array], None]
    #: `(node, actions, kinds)`: returns their number. It may list moves of the other kind too.
    list_moves: Callable[[Node, Array, int], int]
    #: `(node, action, after)`
    play: Callable[[Node, int, Node], None]
    #: `(node, after)`: passes the turn, unless the side to move might be glad to. Returns whether it did.
    skip: Callable[[Node, Node], bool]
    #: `(node, action, worth)`: 0 for a quiet move, and for a capture a rank from 1, the higher the sooner.
    urgency: Callable[[Node, int, Array], int]
    #: `(node, action, worth, least)`: whether the exchange that the move begins wins at least `least`.
    wins_exchange: Callable[[Node, int, Array, int], bool]
    #: `(node, action)`: a small number that like moves of one side share, such as a piece and its target.
    signature: Callable[[Node, int], int]
    #: `(node, action)`: from 0 to 3, by whether the move leaves danger, and whether it enters it.
    danger: Callable[[Node, int], int]


def node_type(columns: int, *own_fields: Any) -> np.dtype[Any]:
    shared = [
        ("state", STATE_DTYPE, (columns,)),  # its first columns, at least up to `HEADER`
        ("key", np.int64),  # a hash, which equal positions share
        ("in_check", np.bool_),  # if so, the position is not judged as it stands
        ("reversible", np.int64),  # how many plies back the position may have stood before
        ("idle", np.int64),  # how near a draw for lack of progress is, in per cent
        ("aspects", np.int64, (ASPECTS,)),  # any parts of the position, by which to tell similar ones
    ]
    return np.dtype([*shared, *own_fields], align=True)
