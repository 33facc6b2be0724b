"""Throne as a PettingZoo AEC environment."""

from typing import Any

from .adapters.aec import GameEnv

__all__ = ["env", "raw_env"]


def env(render_mode: str | None = None, **options: Any) -> GameEnv:
    """Throne as a PettingZoo AEC environment.

    Args:
        render_mode: `"ansi"`, `"human"` or `"rgb_array"`.
        **options: Throne's rule options, `max_cycles` and `on_illegal`.

    Returns:
        An environment whose observations are dicts of `observation`, of shape `(8, 8, 49)`, and
        `action_mask`, of shape `(1225,)`.
    """
    return GameEnv("throne", render_mode, **options)


raw_env = env  # the env checks its own use, so it needs none of PettingZoo's wrappers
