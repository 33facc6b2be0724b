"""What a bot thinks of one position."""

import numpy as np

from ...agents import Agent
from ...agents.search.lines import Analyst, Line
from ...envs import Position
from ...envs.layout import deciders_sign
from . import schema
from .views import action_fields, notation

HINT_CHOICES = 4
HINT_NODES = 300_000  # a fraction of a second, whatever level is playing


def ask(bot: Agent, position: Position) -> schema.Hint:
    if isinstance(bot, Analyst):
        return _from_line(bot.label, position, bot.analyse(position, nodes=HINT_NODES))
    states = position.state[None]
    value = float(bot.values(states)[0])
    policy = bot.probabilities(states)
    odds: dict[int, float | None]
    if policy is None:
        odds = {int(bot.act(states)[0]): None}
    else:
        best = np.argsort(-policy[0], kind="stable")[:HINT_CHOICES].tolist()
        odds = {index: float(policy[0, index]) for index in best if policy[0, index] > 0}
    choices = [schema.Choice(**action_fields(position, i), probability=p) for i, p in odds.items()]
    return schema.Hint(bot=bot.label, value=value, choices=choices)


def _from_line(label: str, position: Position, line: Line) -> schema.Hint:
    sign = int(deciders_sign(position.state[None])[0])
    written = []
    choice = schema.Choice(
        **action_fields(position, position.action_index(line.actions[0])), probability=None
    )
    for action in line.actions:
        written.append(notation(position, action))
        position = position.play(action)
        if position.outcome:
            break
    mate = line.moves_to_mate and sign * line.moves_to_mate
    best = schema.BestLine(notation=written, mate=mate, depth=line.depth)
    return schema.Hint(bot=label, value=sign * line.value, choices=[choice], line=best)
