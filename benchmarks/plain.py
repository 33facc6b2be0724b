"""The changes that turn `quick` into plain PPO, with every key at its default."""

from trono.training import SelfPlayPPO
from trono.training.runs.recipes import read_recipe

_SETTINGS = SelfPlayPPO.Settings.model_fields
_PLAIN = {key: _SETTINGS[key].default for key in read_recipe("quick").values if key in _SETTINGS}


def plain_ppo(**changes):
    """As `KEY=VALUE`, with `changes` on top."""
    return [f"{key}={value}" for key, value in (_PLAIN | changes).items()]
