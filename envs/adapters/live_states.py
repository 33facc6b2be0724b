"""OpenSpiel's states by their histories, in a cache of bounded size. What it has lost is played again."""

import threading
from typing import Any

from .imported import History

KEPT_STATES = 8192  # in each of two generations


class LiveStates(threading.local):
    """Each thread has its own. A state that it gives is good until the next call of `advance`."""

    def __init__(self, source: Any) -> None:
        self._start = source.new_initial_state()
        self._young: dict[History, Any] = {}
        self._old: dict[History, Any] = {}

    def find(self, histories: list[History], keep: bool = True) -> list[Any]:
        young = self._young
        states = []
        for history in histories:
            state = young.get(history)
            if state is None:
                parent = history and young.get(history[:-1])
                state = parent.child(ord(history[-1]) - 1) if parent else self._replay(history)
                if keep:
                    young[history] = state
            states.append(state)
        self._age()
        return states

    def advance(self, histories: list[History]) -> list[Any]:
        """The same where games move on. Each state is made of the one before, which spares a copy."""
        young = self._young
        old = self._old
        reached = set(histories)
        states = []
        for history in histories:
            state = young.get(history)
            if state is None:
                earlier = history[:-1]
                # One game may have just reached the position that another is leaving.
                state = None if earlier in reached else young.pop(earlier, None) or old.pop(earlier, None)
                if state and history:
                    state.apply_action(ord(history[-1]) - 1)
                else:
                    state = self._replay(history)
                young[history] = state
            states.append(state)
        self._age()
        return states

    def forget(self, history: History) -> None:
        self._young.pop(history, None)

    def _age(self) -> None:
        if len(self._young) > KEPT_STATES:
            self._old = self._young
            self._young = {}

    def _replay(self, history: History) -> Any:
        """From the latest state on the way that is still known."""
        young = self._young
        old = self._old
        for length in range(len(history), 0, -1):
            known = young.get(history[:length]) or old.get(history[:length])
            if known:
                break
        else:
            known = self._start
            length = 0
        state = known.clone()
        for step in history[length:]:
            state.apply_action(ord(step) - 1)
        return state
