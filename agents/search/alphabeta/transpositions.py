"""The transposition table: what alpha-beta has found out about positions, by their keys.

Threads share it without locks. An entry is a word of data, and that word XOR the key, so one that two
threads wrote at once matches no key (Hyatt and Mann, 2002).
"""

import numpy as np

from ....envs.actions import NO_ACTION
from ....envs.layout import Array
from ....networks.cpu.accumulators import Record
from ....runtime.compile.addresses import array_at, prefetch
from ....runtime.compile.kernels import kernel
from ....runtime.compile.templates import inlined
from .workspace import WON

ENTRY = np.dtype([("check", np.int64), ("data", np.int64)])
ENTRY_BYTES = ENTRY.itemsize
NO_BOUND, LOWER, UPPER, EXACT = range(4)  # which bounds on the true score an entry's is
AGES = 32
DEPTH_SLACK = 3  # an entry gives way to one that is this much shallower
SAMPLED_ENTRIES = 1000

# Where each field starts in the data. The first three have 16 bits, and a sign.
_ACTION = 0
_SCORE = 16
_EVAL = 32
_DEPTH = 48
_BOUND = 55
_PV = 57
_AGE = 58
MAX_STORED_DEPTH = 127


def fullness(table: Array, age: int) -> int:
    """The thousandths of the table that the search of this age has written."""
    data = table["data"][:SAMPLED_ENTRIES]
    return int(np.count_nonzero((data != 0) & (data >> _AGE == age % AGES)))


@kernel
def clear(work: Record) -> None:
    words = array_at(work.table, 2 * (work.table_mask + 1), np.int64)
    for place in range(len(words)):
        words[place] = 0


@inlined
@kernel
def ask_ahead(work: Record, key: int) -> None:
    """A large table is seldom in the cache."""
    prefetch(_address(work, key))


@inlined
@kernel
def probe(work: Record, frame: Record, key: int, ply: int) -> bool:
    """Copies the key's entry to the frame, and returns whether there is one."""
    entry = array_at(_address(work, key), 2, np.int64)
    check = entry[0]
    data = entry[1]
    if check ^ data != key or not work.uses.table:
        frame.table_move = NO_ACTION
        frame.table_bound = NO_BOUND
        frame.was_pv = frame.is_pv
        return False
    frame.table_move = np.int16(data >> _ACTION)
    frame.table_score = _further(int(np.int16(data >> _SCORE)), -ply)
    frame.raw_eval = np.int16(data >> _EVAL)
    frame.table_depth = data >> _DEPTH & MAX_STORED_DEPTH
    frame.table_bound = data >> _BOUND & EXACT
    frame.was_pv = frame.is_pv or data >> _PV & 1 != 0
    return True


@inlined
@kernel
def cuts_off(frame: Record, alpha: int, beta: int, depth: int) -> bool:
    """Whether the entry that was found settles a search between `alpha` and `beta`."""
    needed = LOWER if frame.table_score >= beta else UPPER if frame.table_score <= alpha else EXACT
    return frame.table_bound & needed == needed and frame.table_depth >= depth


@inlined
@kernel
def store(
    work: Record, frame: Record, key: int, ply: int, action: int, score: int, depth: int, bound: int
) -> None:
    entry = array_at(_address(work, key), 2, np.int64)
    check = entry[0]
    old = entry[1]
    age = work.age & AGES - 1
    if old >> _AGE == age and bound != EXACT and depth + DEPTH_SLACK < old >> _DEPTH & MAX_STORED_DEPTH:
        return
    if action == NO_ACTION and check ^ old == key:
        action = old >> _ACTION
    data = (action & 0xFFFF) << _ACTION
    data |= (_further(score, ply) & 0xFFFF) << _SCORE
    data |= (frame.raw_eval & 0xFFFF) << _EVAL
    data |= min(depth, MAX_STORED_DEPTH) << _DEPTH | bound << _BOUND | frame.was_pv << _PV | age << _AGE
    entry[0] = key ^ data
    entry[1] = data


@inlined
@kernel
def _address(work: Record, key: int) -> int:
    return work.table + ENTRY_BYTES * (key & work.table_mask)


@inlined
@kernel
def _further(score: int, plies: int) -> int:
    """A score as it is seen from some plies further down the line. An entry counts a mate from itself."""
    return score + plies if score >= WON else score - plies if score <= -WON else score
