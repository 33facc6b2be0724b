"""`NodeKernels` for a game that gives plain `Kernels`. It is a template, in which `rules` is those."""

import sys
from typing import Any

from ...runtime.compile.kernels import kernel
from ...runtime.compile.templates import specialise
from ..layout import PLAYER, Array
from .nodes import SCRAMBLE, Kernels, Node, NodeKernels, node_type

rules: Any = None


def over_rows(kernels: Kernels, width: int, tag: str) -> NodeKernels:
    given = kernels._replace(is_capture=kernels.is_capture or _never)
    own = specialise(sys.modules[__name__], tag, given._asdict())
    return NodeKernels(node_type(width), *(getattr(own, name) for name in NodeKernels._fields[1:]))


@kernel
def enter(state: Array, node: Node, past: Array) -> None:
    for column in range(len(node.state)):
        node.state[column] = state[column]
    node.key = _hash(node.state)


@kernel
def list_moves(node: Node, actions: Array, kinds: int) -> int:
    return rules.list_moves(node.state, actions)


@kernel
def play(node: Node, action: int, after: Node) -> None:
    for column in range(len(node.state)):
        after.state[column] = node.state[column]
    rules.play(after.state, action)
    after.key = _hash(after.state)


@kernel
def skip(node: Node, after: Node) -> bool:
    return False


@kernel
def urgency(node: Node, action: int, worth: Array) -> int:
    return 1 if rules.is_capture(node.state, action) else 0


@kernel
def wins_exchange(node: Node, action: int, worth: Array, least: int) -> bool:
    return True


@kernel
def signature(node: Node, action: int) -> int:
    return 2 * action + node.state[PLAYER]


@kernel
def danger(node: Node, action: int) -> int:
    return 0


@kernel
def _hash(state: Array) -> int:
    key = 0
    for column in range(len(state)):
        key = (key + state[column] + 1) * SCRAMBLE
        key ^= key >> 32 & 0xFFFFFFFF
    return key


@kernel
def _never(state: Array, action: int) -> bool:
    return False
