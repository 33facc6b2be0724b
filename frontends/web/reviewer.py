"""The curve and the blunders of one open game, from the analysis behind `trono analyse`."""

import itertools
import threading
from functools import cached_property

from ...agents import Agent, load_agent
from ...arena import Record
from ...arena.analysis.examiner import Examiner
from ...arena.analysis.judging import brisk_examiner, review
from ...envs import Position
from . import schema
from .offers import Offer, consulting
from .views import action_fields


class Reviewer:
    """It remembers what it has judged, so that following a game costs one action at a time."""

    def __init__(self, offer: Offer) -> None:
        self._offer = offer
        self._lock = threading.Lock()
        self._judged: list[schema.PlayedAction] = []
        self._curve: list[float] = []
        self._blunders: list[schema.Blunder] = []

    @cached_property
    def _judge(self) -> Agent:
        return next(iter(self._offer.bots.values()), None) or load_agent("greedy", self._offer.game)

    @cached_property
    def _examiner(self) -> Examiner | None:
        return brisk_examiner(self._judge)

    def abandon(self) -> None:
        """Ends a search that is under way, which would hold up every other game."""
        if self._examiner:
            self._examiner.abandoned = True

    def review(
        self, version: int, positions: list[Position], history: list[schema.PlayedAction]
    ) -> schema.Review:
        judge = self._judge
        with self._lock:
            same = (old == new for old, new in zip(self._judged, history, strict=False))
            # A search may revise an earlier move in the light of a later one, and has a memory of its own.
            known = 0 if self._examiner else len(list(itertools.takewhile(bool, same)))
            actions = tuple(played.name for played in history[known:])
            dice = tuple(tuple(played.dice) for played in history[known:])
            with consulting(judge):
                record = Record(positions[known], actions, dice, result=positions[-1].outcome)
                [rest] = review([record], judge, self._examiner)
            self._judged = history
            self._curve = self._curve[: known + 1] + rest.curve[1:] if known else rest.curve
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
