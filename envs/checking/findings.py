"""The tests of a game on the steps of its random games. A fatal fault is raised, and another is yielded."""

import collections
from collections.abc import Iterator

import numpy as np

from ...runtime.errors import InputError
from ..actions import NO_ACTION
from ..compiled.nodes import Kernels
from ..contract import GameContract, Transitions
from ..dice import MAX_ROLLS
from ..game import Game
from ..layout import ENDING, PLAYER, RESULT, Array, fewer_if_wide
from .playing import Fault, Steps, attempt, shown, step_in, watched_apply, watched_legal

ROLLS_A_POSITION = 400  # the results that are listed, for each position that is tested
OBSERVATIONS = 4096  # that are compared with one another


def check_repeatable(game: Game, steps: Steps, rng: np.random.Generator) -> None:
    """The same steps again, in another batch, and then with other spare dice."""
    steps = steps.sample(len(steps.actions), rng)
    again = watched_apply(game, *steps[:3])
    differ = (again != steps.after).any(1)
    if differ.any():
        row = differ.argmax()
        raise Fault(
            "_apply draws chance for itself, or depends on the other rows: with the same dice, "
            f"{step_in(game, steps.before[row], steps.actions[row])} led to {shown(game, steps.after[row])} "
            f"and then to {shown(game, again[row])}; take all chance from `dice`, as max_dice, die_faces and "
            "_odds declare it"
        )
    masks = [watched_legal(game, steps.before).mask(len(game.actions)) for _ in range(2)]
    differ = (masks[0] != masks[1]).any(1)
    if differ.any():
        raise Fault(f"_legal draws chance for itself in {shown(game, steps.before[differ.argmax()])}")
    if not game.max_dice:
        return
    spare = np.arange(game.max_dice) >= game._dice_needed(steps.before, steps.actions)[:, None]
    other_dice = np.where(spare, game.die_faces, steps.dice).astype(game.dice_dtype)
    differ = (watched_apply(game, steps.before, steps.actions, other_dice) != steps.after).any(1)
    if differ.any():
        row = differ.argmax()
        raise Fault(
            f"{step_in(game, steps.before[row], steps.actions[row])} reads more dice than _dice_needed says"
        )


def check_transitions(game: Game, steps: Steps, rng: np.random.Generator) -> None:
    """A game's own `_transitions`, against every roll of `_apply`."""
    rolls = game.die_faces**game.max_dice
    if type(game)._transitions is GameContract._transitions or rolls > MAX_ROLLS:
        return
    legal = game.legal(steps.before)
    pairs = rng.permutation(np.argwhere(legal.actions != NO_ACTION))
    most = min(1 + ROLLS_A_POSITION * len(steps.actions) // rolls, game.transitions_at_once)
    rows, slots = pairs[:most].T
    states = steps.before[rows]
    actions = legal.actions[rows, slots].astype(np.int64)
    claimed = attempt(game, "_transitions", game._transitions, states, actions)
    if (np.diff(claimed.parents) < 0).any():
        raise Fault(f"the parents of _transitions do not ascend, in a batch from {shown(game, states[0])}")
    ours = _by_result(GameContract._transitions(game, states, actions))
    theirs = _by_result(claimed)
    for row, result in sorted(ours.keys() | theirs.keys()):
        if not abs(ours[row, result] - theirs[row, result]) < 1e-6:
            raise Fault(
                f"_transitions disagrees with _apply: {step_in(game, states[row], actions[row])} leads to "
                f"{shown(game, np.frombuffer(result, states.dtype))} with probability "
                f"{ours[row, result]:.4g}, not {theirs[row, result]:.4g}"
            )


def _by_result(transitions: Transitions) -> dict[tuple[int, bytes], float]:
    probabilities = collections.defaultdict[tuple[int, bytes], float](float)
    for parent, probability, state in zip(*transitions, strict=True):
        probabilities[int(parent), state.astype(np.int16).tobytes()] += probability
    return probabilities


def check_kernels(game: Game, steps: Steps) -> None:
    kernels = game.kernels()
    if game.max_dice or not isinstance(kernels, Kernels):
        return
    legal = game.legal(steps.before)
    room = np.empty(2 * len(game.actions) + game.max_legal, np.int16)
    for state, actions, count in zip(steps.before, *legal, strict=True):
        actions = np.sort(actions[:count]).astype(np.int64)
        listed = np.sort(room[: kernels.list_moves(state.copy(), room)])
        if not np.array_equal(listed, actions):
            raise Fault(
                f"the kernel list_moves disagrees with _legal in {shown(game, state)}: it gives the indices "
                f"{listed.tolist()}, not {actions.tolist()}"
            )
        results = game.apply(state[None].repeat(count, 0), actions, check=False)
        for action, result in zip(actions.tolist(), results, strict=True):
            kernels.play(played := state.copy(), action)
            columns = np.flatnonzero(played != result)
            if columns.size:
                raise Fault(
                    f"the kernel play disagrees with _apply: after {step_in(game, state, action)}, column "
                    f"{columns[0]} holds {played[columns[0]]}, not {result[columns[0]]}"
                )


def check_symmetries(game: Game, steps: Steps) -> None:
    """Turning the board and then playing must be the same as playing and then turning it."""
    if not game.symmetries:
        return
    group = game.all_symmetries
    states = steps.before
    for number, symmetry in enumerate(game.symmetries, 1):
        which = np.full(len(states), number)
        turned = group.states(states, which)
        expected = group.legal(states, game.legal(states), which).mask(len(game.actions))
        differ = (watched_legal(game, turned).mask(len(game.actions)) != expected).any(1)
        if differ.any():
            row = differ.argmax()
            raise Fault(
                f"{symmetry.name!r} is no symmetry: the legal actions of {shown(game, states[row])} do not "
                f"turn into those of {shown(game, turned[row])}"
            )
        actions = group.actions(states, steps.actions[:, None], which)[:, 0].astype(np.int64)
        after = game.transitions(states, steps.actions, check=False)
        ours = _by_result(after._replace(states=group.states(after.states, which[after.parents])))
        theirs = _by_result(game.transitions(turned, actions, check=False))
        for row, result in sorted(ours.keys() | theirs.keys()):
            if not abs(ours[row, result] - theirs[row, result]) < 1e-6:
                raise Fault(
                    f"{symmetry.name!r} is no symmetry: {step_in(game, states[row], steps.actions[row])} and "
                    f"{step_in(game, turned[row], actions[row])} do not turn out alike"
                )


def check_helpers(game: Game, steps: Steps, rng: np.random.Generator) -> None:
    """What search and `greedy` take on trust."""
    states = steps.before
    legal = game.legal(states)
    values = attempt(game, "_heuristic", game.heuristic, states)
    finite = np.isfinite(values)
    if not finite.all():
        raise Fault(f"_heuristic is NaN or infinite in {shown(game, states[finite.argmin()])}")
    if type(game)._winning_actions is not GameContract._winning_actions:
        wins = attempt(game, "_winning_actions", game._winning_actions, states)
        allowed = legal.allows(wins) | (wins == NO_ACTION)
        if not allowed.all():
            raise Fault(
                f"_winning_actions gives an illegal action in {shown(game, states[allowed.argmin()])}"
            )
    if type(game)._greedy is not GameContract._greedy:
        chosen = attempt(game, "_greedy", lambda rows: game.greedy(rows, rng), states)
        allowed = legal.allows(chosen)
        if not allowed.all():
            raise Fault(f"_greedy gives an illegal action in {shown(game, states[allowed.argmin()])}")


def check_text(game: Game, steps: Steps) -> Iterator[Fault]:
    """Of positions, and of the names of actions."""
    for state, action in zip(steps.before, steps.actions.tolist(), strict=True):
        try:
            index = game.action_index(state, name := game.action_name(state, action))
        except InputError:
            raise Fault(
                f"the legal index {action} has no name that reads back, in {shown(game, state)}"
            ) from None
        if index != action:
            raise Fault(f"the name {name!r} stands for both {index} and {action}, in {shown(game, state)}")
    states = np.vstack([steps.before, steps.after[game.finished(steps.after)]])
    read = np.array([_read_back(game, state) for state in states])
    altered = (_appearance(game, read) != _appearance(game, states)).any(1)
    differ = altered if altered.any() else (read != states).any(1)
    if differ.any():
        row = differ.argmax()
        column = (read[row] != states[row]).argmax()
        fault = Fault(
            f"the text {shown(game, states[row])} does not read back: its column {column} held "
            f"{states[row, column]}, and parse_state makes it {read[row, column]}",
            fatal=bool(altered.any()),
        )
        if fault.fatal:
            raise fault
        yield fault


def _read_back(game: Game, state: Array) -> Array:
    try:
        text, actions = game.history(state)
        position = game.position(game.parse_state(text))
        for action in actions:
            position = position.play(action)
    except Exception as error:
        raise Fault(f"the text {shown(game, state)} does not read back: {error}") from error
    return position.state


def check_planes(game: Game, many: Steps, few: Steps, rng: np.random.Generator) -> Iterator[Fault]:
    """Two positions that look the same must have the same actions, with results that look the same."""
    states = many.sample(fewer_if_wide(OBSERVATIONS, game.width), rng).before
    firsts: dict[bytes, int] = {}
    alike = [firsts.setdefault(seen.tobytes(), row) for row, seen in enumerate(game.observe(states))]
    twins, steps = _twins(game, few)
    difference = _legal_difference(game, states, states[alike])
    difference = difference or _legal_difference(game, steps.before, twins)
    difference = difference or _step_difference(game, steps, twins, rng)
    if difference:
        yield Fault(f"the planes hide what the rules read: {difference}", fatal=False)


def _twins(game: Game, steps: Steps) -> tuple[Array, Steps]:
    """Other positions with the same observations, in which all that no plane shows is as at the start."""
    observations = game.observe(steps.before)
    twins = game.states_showing(observations)
    valid = (twins != steps.before).any(1)
    for row in np.flatnonzero(valid):
        try:  # through its text, since that is where a game checks a position
            twins[row] = game.parse_state(game.format_state(twins[row]))
        except InputError:
            valid[row] = False
    twins[~valid] = steps.before[~valid]
    valid &= (game.observe(twins) == observations).all((1, 2, 3)) & ~game.finished(twins)
    return twins[valid], steps.take(valid)


def _legal_difference(game: Game, states: Array, twins: Array) -> str | None:
    masks = [watched_legal(game, rows).mask(len(game.actions)) for rows in (states, twins)]
    for row, action in np.argwhere(masks[0] != masks[1])[:1]:
        name = game.actions.names[states[row, PLAYER]][action]
        return f"{_both(game, states[row], twins[row])}, but {name!r} is legal in only one"
    return None


def _step_difference(game: Game, steps: Steps, twins: Array, rng: np.random.Generator) -> str | None:
    # A game that gives its `history`, as chess does for repetitions, has said that a position is not all.
    if type(game).history is not GameContract.history or not len(twins):
        return None
    rolls = game.roll(len(twins), rng)
    after = [
        _appearance(game, game.apply(rows, steps.actions, rolls, check=False))
        for rows in (steps.before, twins)
    ]
    for row in np.flatnonzero((after[0] != after[1]).any(1))[:1]:
        name = game.action_name(steps.before[row], int(steps.actions[row]))
        return f"{_both(game, steps.before[row], twins[row])}, but {name!r} turns out differently"
    return None


def _both(game: Game, state: Array, twin: Array) -> str:
    column = (state != twin).argmax()
    return f"{shown(game, state)} and {shown(game, twin)} differ in column {column} and look the same"


def _appearance(game: Game, states: Array) -> Array:
    """All that a player gets to know of each state, as a row of numbers."""
    planes = game.observe(states).reshape(len(states), -1)
    masks = game.legal(states).mask(len(game.actions))
    return np.hstack([planes, masks, states[:, [PLAYER, ENDING, RESULT]]], dtype=np.float32)
