"""Positions and actions as the API shows them, from what any game declares."""

from ...envs import Position
from ...envs.layout import NO_SQUARE, SIDES
from . import schema


def position_view(position: Position) -> schema.PositionView:
    game = position.game
    outcome = position.outcome
    legal = [
        schema.LegalAction(**action_fields(position, index), chances=_chances(position, index))
        for index in position.legal_indices()
    ]
    return schema.PositionView.model_validate(
        {
            "text": str(position),
            "board": {
                square: letter for square in game.encoding.grid.names if (letter := position.piece_at(square))
            },
            "marked_squares": game.marked_squares,
            "details": game.describe(position.state),
            "player": position.player,
            "outcome": outcome and outcome._asdict(),
            "legal": legal,
        }
    )


def played_view(before: Position, action: str, dice: list[int], after: Position) -> schema.PlayedAction:
    fields = action_fields(before, before.action_index(action))
    fields["player"] = before.player
    return schema.PlayedAction(**fields, dice=dice, position=str(after))


def notation(position: Position, action: str) -> str:
    return position.game.spell_action(position.state, action)


def action_fields(position: Position, index: int) -> dict:
    table = position.game.actions
    squares = position.game.encoding.squares[SIDES.index(position.player)]
    source, target = (
        None if square == NO_SQUARE else position.game.encoding.grid.names[squares[square]]
        for square in (table.sources[index], table.targets[index])
    )
    kind = table.kind_names[table.kinds[index]]
    strengths = position.game.fight_strengths(position.state, index)
    fight = strengths and schema.Fight(attack=strengths[0], defence=strengths[1])
    return {
        "name": position.action_name(index),
        "notation": notation(position, position.action_name(index)),
        "kind": kind,
        "source": source,
        "target": target,
        "fight": fight,
    }


def _chances(position: Position, index: int) -> list[schema.Chance]:
    if not position.dice_needed(index):
        return []
    return [
        schema.Chance(probability=probability, position=str(after), rolls=rolls)
        for after, probability, rolls in position.chances(index)
    ]
