"""Chess as a PettingZoo AEC environment."""

from typing import Any

from .adapters.aec import GameEnv

__all__ = ["env", "raw_env"]


def env(render_mode: str | None = None, **options: Any) -> GameEnv:
    """Chess as a PettingZoo AEC environment.

    Args:
        render_mode: `"ansi"`, `"human"` or `"rgb_array"`.
        **options: `max_cycles` and `on_illegal`.

    Returns:
        An environment whose observations are dicts of `observation`, of shape `(8, 8, 31)`, and
        `action_mask`, of shape `(4672,)`.
    """
    return GameEnv("chess", render_mode, **options)


raw_env = env  # the env checks its own use, so it needs none of PettingZoo's wrappers
