"""The dice: how many an action rolls, and the exact odds of each distinct result."""

import numpy as np

from ...runtime.compile.kernels import kernel
from ..layout import DIE_FACES, PLAYER, Array
from ..pieces import piece
from .actions import ATTACK, CHARGE, SUMMON, VERB
from .rules import apply, can_summon, fight_edge
from .state import COUNTERATTACK

DICE_NEEDED = np.select([VERB == SUMMON, np.isin(VERB, (ATTACK, CHARGE))], [1, 2])  # by action
ROLLS = DIE_FACES**2

# A table of an action's results has a row for each: how many of the 36 rolls lead to it, and one of them.
MAX_RESULTS = DIE_FACES
WAYS, DIE, DEFENCE_DIE = range(3)
RESULTS_SHAPE = (MAX_RESULTS, 3)


@kernel
def group_rolls(rules: Array, state: Array, action: int, results: Array) -> None:
    """Fill in the table of an action's results. Rows that are not needed get 0 ways."""
    for result in range(MAX_RESULTS):
        results[result, WAYS] = 0
    if DICE_NEEDED[action] == 0:
        results[0, WAYS] = ROLLS
    elif DICE_NEEDED[action] == 1:
        failure = -1  # all failed summons are alike, and share the first one's row
        for die in range(1, DIE_FACES + 1):
            result = die - 1
            if not can_summon(state, piece(state[PLAYER], die)):
                result = failure = result if failure < 0 else failure
            results[result, WAYS] += DIE_FACES
            results[result, DIE] = die
    else:
        edge = fight_edge(state, action)
        for lead in range(1 - DIE_FACES, DIE_FACES):  # of the attacker's die over the defender's
            result = 0 if edge + lead > 0 else 2 if edge + lead < 0 and rules[COUNTERATTACK] else 1
            results[result, WAYS] += DIE_FACES - abs(lead)
            results[result, DIE] = 1 + max(lead, 0)
            results[result, DEFENCE_DIE] = 1 + max(-lead, 0)


@kernel
def expand_batch(
    rules: Array, states: Array, actions: Array, results: Array, parents: Array, odds: Array, out: Array
) -> int:
    """Write every result of every action, and return how many there are. `results` is scratch."""
    count = 0
    for row in range(len(states)):
        for _ in range(expand(rules, states[row], actions[row], odds[count:], out[count:], results)):
            parents[count] = row
            count += 1
    return count


@kernel
def expand(rules: Array, state: Array, action: int, odds: Array, out: Array, results: Array) -> int:
    count = 0
    group_rolls(rules, state, action, results)
    for result in results:
        if result[WAYS]:
            apply(rules, state, action, result[DIE], result[DEFENCE_DIE], out[count])
            odds[count] = result[WAYS] / ROLLS
            count += 1
    return count


@kernel
def kill_chance(edge: int) -> float:
    """The chance that a fight kills, if the attack leads the defence by `edge` before the dice."""
    ways = 0
    for lead in range(max(1 - edge, 1 - DIE_FACES), DIE_FACES):
        ways += DIE_FACES - abs(lead)
    return ways / ROLLS
