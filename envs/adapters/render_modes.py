"""An environment's `render()`, in the modes that PettingZoo and Gymnasium know."""

import warnings
from typing import Any

from ...runtime.errors import InputError, TronoWarning, unknown
from ..batch import Step
from ..game import Game
from ..layout import Array
from ..render import render_image, render_text

RENDER_MODES = ("ansi", "human", "rgb_array")


def render_metadata() -> dict[str, Any]:
    return {"render_modes": list(RENDER_MODES), "render_fps": 2}


class Screen:
    """Follows one game. In `human` mode it prints each position as it arises."""

    def __init__(self, game: Game, mode: str | None) -> None:
        if mode is not None and mode not in RENDER_MODES:
            raise unknown("render_mode", mode, RENDER_MODES)
        self._game = game
        self._mode = mode
        self._state: Array | None = None
        self._played: tuple[Array, int, Array] | None = None  # the state before, the action, and the dice

    def start(self, state: Array) -> None:
        self.show(state, None)

    def played(self, action: int, step: Step) -> None:
        """Take in a step of a batch of one."""
        assert self._state is not None
        forfeited = step.done[0] and not self._game.finished(step.reached)[0]
        self.show(step.reached[0], None if forfeited else (self._state, int(action), step.dice[0]))

    def render(self) -> Array | str | None:
        if self._mode is None:
            warnings.warn("render() does nothing, as this env has no render_mode", TronoWarning, 3)
            return None
        if self._state is None:
            raise InputError("call reset() first")
        name = None
        dice = []
        if self._played:
            before = self._game.position(self._played[0])
            action = self._played[1]
            name = before.action_name(action)
            dice = self._played[2][: before.dice_needed(action)].tolist()
        position = self._game.position(self._state)
        if self._mode == "human":
            print(render_text(position, name, dice), end="\n\n", flush=True)
            return None
        return (render_text if self._mode == "ansi" else render_image)(position, name, dice)

    def show(self, state: Array, played: tuple[Array, int, Array] | None) -> None:
        self._state = state
        self._played = played
        if self._mode == "human":
            self.render()
