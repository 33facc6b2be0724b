"""The part of a model's state that differs between its learners, such as a replay buffer."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from ...runtime.errors import InputError, TronoWarning
from ..algorithms.replay import ReplayBuffer, share_out
from ..state_tree import same_state

#: The keys of `state_dict` that are alike in all learners. Whatever a subclass adds is each learner's own.
SHARED = ("policy", "optimizers", "weight_average", "games", "league", "counters", "changed_settings")
OTHERS = "other_learners"
BUFFERS = "buffers"
WAITING = "waiting_rollout"

State = dict[str, Any]


def shared_part(state: Mapping[str, Any]) -> State:
    return {key: state[key] for key in SHARED}


def own_part(state: Mapping[str, Any]) -> State:
    return {key: value for key, value in state.items() if key not in (*SHARED, OTHERS, WAITING)}


def load_buffers(buffers: Mapping[str, ReplayBuffer], state: Mapping[str, Any]) -> None:
    for name, columns in state[BUFFERS].items():
        if name not in buffers:
            raise InputError(f"the state has the replay buffer self.{name}, which the constructor must make")
        buffers[name].load_state_dict(columns)


def for_learners(states: Sequence[State], count: int) -> list[State]:
    """These learners' own states, for `count` learners. No row of a replay buffer is lost or doubled.

    Of anything else, a new learner gets what the first has.
    """
    if count == len(states):
        return list(states)
    first = states[0]
    lost = {
        key
        for state in states[count:]
        for key in state
        if key != BUFFERS and not same_state(state[key], first[key])
    }
    if lost:
        warnings.warn(
            f"with {count} of {len(states)} learners left, the others' {' and '.join(sorted(lost))} is lost; "
            "a ReplayBuffer would be shared out",
            TronoWarning,
            stacklevel=2,
        )
    dealt = {name: share_out([state[BUFFERS][name] for state in states], count) for name in first[BUFFERS]}
    kept = [*states, *[first] * count][:count]
    return [state | {BUFFERS: {name: dealt[name][rank] for name in dealt}} for rank, state in enumerate(kept)]
