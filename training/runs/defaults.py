"""The recipe that suits a game, by what the game declares."""

from ...envs import Game
from ...envs.compiled.nodes import NodeKernels

DEFAULT_RECIPE = "quick"
BOARD_RECIPE = "board"
NNUE_RECIPE = "nnue"
IMITATION_RECIPE = "imitate"


def suited_recipes(game: Game) -> list[str]:
    """The best first. The last trains by PPO, for a command whose keys the best one's algorithm lacks."""
    if not game.perfect_information:
        return ["hidden"]
    if game.max_dice:  # a search would spend its few nodes on the dice
        return ["imported" if game.steps_in_python else DEFAULT_RECIPE]
    if isinstance(game.kernels(), NodeKernels):  # all that a strong alpha-beta needs
        return [NNUE_RECIPE, "chess"]
    return [BOARD_RECIPE, "imported" if game.steps_in_python else DEFAULT_RECIPE]
