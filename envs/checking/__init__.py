"""Finding what makes a game unsound, by random play: `trono check`, and its short form."""

from .verdict import Soundness, check_game, require_sound

__all__ = ["Soundness", "check_game", "require_sound"]
