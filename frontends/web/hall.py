"""All the open games of one server."""

import contextlib
import itertools
import threading
import time
from collections.abc import Iterator, Sequence

from fastapi import HTTPException

from ...envs import Game
from ...envs.registry import load_known_game
from ...runtime.errors import unknown
from ...runtime.seeds import derive_seed
from . import limits, schema
from .offers import Offer
from .table import Table


class Hall:
    def __init__(self, offers: Sequence[Offer], seed: int | None) -> None:
        self.offers = {offer.game.name: offer for offer in offers}
        self._with_variants = [each for offer in offers for each in (offer, *offer.variants.values())]
        self._seed = seed
        self._numbers = itertools.count()
        self._tables: dict[str, Table] = {}
        self._lock = threading.Lock()

    def start(self, request: schema.NewGame) -> Table:
        name = next(iter(self.offers)) if request.game is None else request.game
        offer = self.offers.get(name)
        if request.rules is not None and not (offer and offer.game.rules == request.rules):
            offer = self.offer_for(load_known_game(name, **request.rules))
        if not offer:
            raise unknown("game", name, self.offers)
        start = offer.game.start() if request.position is None else offer.game.parse(request.position)
        table = Table(offer, start, self.next_seed() if request.seed is None else request.seed)
        table.seat(request)
        return self.admit(table)

    def offer_for(self, game: Game) -> Offer:
        """A game that is not on offer, as a record's may be, is one without bots."""
        game.require_perfect_information("the board")
        return next((offer for offer in self._with_variants if offer.game == game), Offer(game, {}))

    def next_seed(self) -> int:
        return derive_seed(self._seed, "game", next(self._numbers))

    def admit(self, table: Table) -> Table:
        with self._lock:
            if len(self._tables) >= limits.MAX_OPEN_GAMES:
                oldest = min(self._tables.values(), key=lambda other: other.touched)
                if time.monotonic() - oldest.touched < limits.IDLE_SECONDS:
                    table.close()
                    raise HTTPException(
                        429, f"{limits.MAX_OPEN_GAMES} games are open already; close one first"
                    )
                self._tables.pop(oldest.id).close()
            self._tables[table.id] = table
        return table

    @contextlib.contextmanager
    def visit(self, game_id: str, version: int | None = None) -> Iterator[Table]:
        table = self._tables.get(game_id)
        if not table:
            raise HTTPException(
                404, "that game is no longer open; it was closed, or the server has restarted"
            )
        table.touched = time.monotonic()
        with table.lock:
            if version not in (None, table.version):
                raise HTTPException(409, f"the game has changed since version {version}")
            yield table

    def remove(self, game_id: str) -> None:
        with self.visit(game_id) as table, self._lock:
            self._tables.pop(game_id, table).close()
            table.reviewer.abandon()

    def close(self) -> None:
        for table in self._tables.values():
            table.close()
        for offer in self._with_variants:
            for bot in offer.bots.values():
                bot.close()
