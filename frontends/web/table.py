"""One open game: its history, its dice and its players."""

import secrets
import threading
import time

import numpy as np
from fastapi import HTTPException

from ...agents import Agent
from ...arena import Record
from ...arena.records.files import Entry
from ...envs import Position
from ...envs.layout import SIDES
from ...runtime.errors import InputError
from ...runtime.seeds import derive_seed, generator
from . import hints, schema
from .offers import Offer, consulting
from .reviewer import Reviewer
from .views import played_view, position_view

PERSON = "human"
AND = " + "  # between the names of those who took turns at one side


class Table:
    """A method that raises has changed nothing. Callers hold `lock`."""

    def __init__(self, offer: Offer, start: Position, seed: int | None) -> None:
        self.id = secrets.token_hex(8)
        self.lock = threading.Lock()
        self.touched = time.monotonic()
        self.offer = offer
        self.positions = [start]
        self.history: list[schema.PlayedAction] = []
        self.version = 0
        self.reviewer = Reviewer(offer)
        self.file: schema.Source | None = None
        self.entries: list[Entry] = []  # all the games of that file
        self.result = start.outcome  # a record may give one that its last position does not show
        self._seed = seed
        self._rng = generator(seed, "dice")
        self._bots: dict[str, Agent] = {}  # by side
        self._seated = dict.fromkeys(SIDES, PERSON)  # names a side until it has acted
        self._authors: list[str] = []  # of each action

    @property
    def names(self) -> dict[str, str]:
        """Each side is credited to those who chose its actions, whoever sits there now."""
        chose = dict.fromkeys(zip((played.player for played in self.history), self._authors, strict=True))
        names = {}
        for side in SIDES:
            parts = [part for player, author in chose if player == side for part in author.split(AND)]
            names[side] = AND.join(dict.fromkeys(parts)) or self._seated[side]
        return names

    def restore(self, record: Record) -> None:
        """Play a record through from its start, and seat those of its players that are bots of ours."""
        names = {"white": record.white, "black": record.black}
        for action, dice in zip(record.actions, record.dice, strict=True):
            self._add(action, list(dice), names[self.positions[-1].player])
        self.seat(schema.Players(**{side: self._last_bot(name) for side, name in names.items()}))
        self._seated = names
        self.result = record.result

    def record(self) -> Record:
        actions = tuple(played.name for played in self.history)
        dice = tuple(tuple(played.dice) for played in self.history)
        return Record(self.positions[0], actions, dice, self.names["white"], self.names["black"], self.result)

    def seat(self, players: schema.Players) -> None:
        labels = {side: label for side in SIDES if (label := getattr(players, side)) is not None}
        chosen = {side: self.offer.bot(label) for side, label in labels.items()}
        for side in SIDES:
            if labels.get(side) != self._labels().get(side):
                self._seated[side] = labels.get(side, PERSON)
        self.close()
        self._bots = {side: bot.spawn(derive_seed(self._seed, side)) for side, bot in chosen.items()}
        self.version += 1

    def play(self, action: str, ply: int | None) -> None:
        position = self._awaiting(ply)
        bot = self._bots.get(position.player)
        if bot:
            raise HTTPException(409, f"{bot.label} decides for {position.player} now")
        self._roll_and_add(action, PERSON)

    def let_bot_play(self, ply: int | None) -> None:
        position = self._awaiting(ply)
        bot = self._bots.get(position.player)
        if not bot:
            raise HTTPException(409, f"a person decides for {position.player} now")
        with consulting(bot):
            self._roll_and_add(bot.choose(position), bot.label)

    def undo(self, ply: int | None) -> None:
        """Go back to `ply`, or to just before the last decision of a person's."""
        if ply is None:
            own = [number for number, played in enumerate(self.history) if played.player not in self._bots]
            if not own:
                raise HTTPException(409, "no person has played an action to undo")
            ply = own[-1]
        self.result = self._position(ply).outcome
        del self.history[ply:], self._authors[ply:], self.positions[ply + 1 :]
        self.version += 1
        for bot in self._bots.values():
            bot.finish(np.arange(1))  # what it remembers may not have happened now

    def hint(self, ply: int | None) -> schema.Hint:
        position = self._position(ply)
        position.game.check_states(position.state[None], unfinished=True)
        if not self.offer.bots:
            raise HTTPException(409, "none of this server's bots plays this game under these rules")
        original = next(iter(self.offer.bots.values()))
        with consulting(original), original.spawn(derive_seed(self._seed, "hint")) as bot:
            return hints.ask(bot, position)

    def view(self, ply: int | None = None) -> schema.GameView:
        return schema.GameView.model_validate(
            {
                "id": self.id,
                "version": self.version,
                "file": self.file,
                "game": self.offer.view(),
                "players": self._labels(),
                "names": self.names,
                "start": str(self.positions[0]),
                "history": self.history,
                "result": self.result and self.result._asdict(),
                "ply": len(self.history) if ply is None else ply,
                "position": position_view(self._position(ply)),
            }
        )

    def close(self) -> None:
        for bot in self._bots.values():
            bot.close()

    def _last_bot(self, name: str) -> str | None:
        """Of ours, in a side's name. A side that a person had a hand in stays that person's."""
        if name in self.offer.bots:
            return name
        parts = name.split(AND)
        return parts[-1] if PERSON not in parts and parts[-1] in self.offer.bots else None

    def _labels(self) -> dict[str, str]:
        return {side: bot.label for side, bot in self._bots.items()}

    def _position(self, ply: int | None) -> Position:
        if ply is not None and ply > len(self.history):
            raise InputError(f"there is no ply {ply}; the game has {len(self.history)} actions")
        return self.positions[-1 if ply is None else ply]

    def _awaiting(self, ply: int | None) -> Position:
        if ply not in (None, len(self.history)):
            raise HTTPException(409, f"the game is at ply {len(self.history)}, not {ply}")
        if self.result or self.positions[-1].outcome:
            raise HTTPException(409, "the game is over")
        return self.positions[-1]

    def _roll_and_add(self, action: str, author: str) -> None:
        self._add(action, self.positions[-1].roll(action, self._rng), author)

    def _add(self, action: str, dice: list[int], author: str) -> None:
        game = self.offer.game
        # A recorded game may have gone on through a draw that Trono would have called.
        before = game.position(game.reopen(self.positions[-1].state[None])[0])
        after = before.play(action, dice)
        self.history.append(played_view(before, action, dice, after))
        self.positions[-1:] = [before, after]
        self.result = after.outcome
        self._authors.append(author)
        self.version += 1
