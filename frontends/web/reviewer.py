"""The curve and the blunders of one open game, from the analysis behind `trono analyse`."""

import itertools
import threading

from ...agents import load_agent
from ...arena import Record
from ...arena.analysis.judging import review
from ...envs import Position
from . import schema
from .offers import Offer, consulting
from .views import action_fields


class Reviewer:
    """It remembers what it has judged, so that following a game costs one action at a time."""

    def __init__(self, offer: Offer) -> None:
        self._offer, self._lock = offer, threading.Lock()
        self._judged: list[schema.PlayedAction] = []
        self._curve: list[float] = []
        self._blunders: list[schema.Blunder] = []

    def review(
        self, version: int, positions: list[Position], history: list[schema.PlayedAction]
    ) -> schema.Review:
        judge = next(iter(self._offer.bots.values()), None) or load_agent("greedy", self._offer.game)
        with self._lock:
            same = (old == new for old, new in zip(self._judged, history, strict=False))
            known = len(list(itertools.takewhile(bool, same)))
            actions = tuple(played.name for played in history[known:])
            dice = tuple(tuple(played.dice) for played in history[known:])
            with consulting(judge):
                [rest] = review(
                    [Record(positions[known], actions, dice, result=positions[-1].outcome)], judge
                )
            self._judged, self._curve = history, self._curve[:known] + rest.curve
            self._blunders = [blunder for blunder in self._blunders if blunder.ply < known]
            for decision in rest.blunders(most=len(actions)):
                position = positions[ply := known + decision.ply]
                played, best = (
                    schema.Action(**action_fields(position, position.action_index(name)))
                    for name in (decision.action, decision.best)
                )
                self._blunders.append(schema.Blunder(ply=ply, played=played, best=best, loss=decision.loss))
            blunders = sorted(self._blunders, key=lambda blunder: -blunder.loss)
            return schema.Review(version=version, judge=judge.label, curve=self._curve, blunders=blunders)
