"""A scripted Throne player of your own, which needs only the names of actions.

trono match py:examples/own_bot.py:Marcher random
"""

import random

from trono.envs import Game, Position

# The white king's way from its home square to the throne, nearest the throne first.
ROAD = [(f"e{rank}", f"e{rank + 1}") for rank in range(7, 0, -1)]


class Marcher:
    """White marches its king up the e-file. Black fills that file, and strikes the king when it can."""

    def __init__(self, game: Game, seed: int) -> None:  # called once for each game
        self.random = random.Random(seed)

    def choose(self, position: Position) -> str:
        legal = position.legal_actions()
        wishes = self.march(position) if position.player == "white" else self.defend(position, legal)
        return next((action for action in (*wishes, "summon") if action in legal), self.random.choice(legal))

    def march(self, position: Position) -> list[str]:
        """Step ahead, or attack what stands there, or move it aside if it is White's own."""
        for here, ahead in ROAD:
            if position.piece_at(here) == "K":
                return [f"{here}-{ahead}", f"{here}x{ahead}", f"{ahead}-d{ahead[1]}", f"{ahead}-f{ahead[1]}"]
        return []

    def defend(self, position: Position, legal: list[str]) -> list[str]:
        strikes = [action for action in legal if "x" in action and position.piece_at(action[-2:]) == "K"]
        return [*strikes, "place:e7", "revive:e8", "revive:e7"]
