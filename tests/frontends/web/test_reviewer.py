"""The review of an open game of chess, by a judge that searches."""

import pytest

from trono.agents.search.alphabeta.nnue_agent import NnueAgent
from trono.frontends.web import schema
from trono.frontends.web.hall import Hall
from trono.frontends.web.offers import load_offers
from trono.runtime import TronoError


@pytest.fixture
def hall():
    return Hall(load_offers(["champion"], "chess"), seed=0)


@pytest.fixture
def table(hall):
    table = hall.start(schema.NewGame())
    for action in ("e2e4", "e7e5", "g1f3", "b8c6"):
        table.play(action, None)
    return table


def review_with(table, monkeypatch, before_each_search):
    analyse = NnueAgent.analyse

    def watched(*arguments, **limits):
        before_each_search()
        return analyse(*arguments, **limits)

    with monkeypatch.context() as patch:
        patch.setattr(NnueAgent, "analyse", watched)
        return table.reviewer.review(table.version, list(table.positions), list(table.history))


def test_following_a_game_searches_only_what_is_new(table, monkeypatch):
    searches = []
    review_with(table, monkeypatch, lambda: None)
    table.play("d2d4", None)  # its own choice, which gets no second look
    review = review_with(table, monkeypatch, lambda: searches.append(1))
    assert (len(review.curve), len(searches)) == (6, 2)


def test_closing_a_game_ends_its_review(hall, table, monkeypatch):
    with pytest.raises(TronoError, match="closed during its review"):
        review_with(table, monkeypatch, lambda: hall.remove(table.id))
