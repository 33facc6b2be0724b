import json

import pytest

from trono.arena import match, rate


def test_greedy_beats_random_with_both_colours():
    result = match("greedy", "random", games=200)
    assert result.games == 200
    assert 0.9 < result.low <= result.score <= result.high <= 1
    assert result.score == pytest.approx((result.score_as_white + result.score_as_black) / 2)
    assert json.loads(json.dumps(result.to_json()))["score"] == result.score


def test_ratings_do_not_depend_on_the_order_of_the_agents():
    agents = ["greedy", "random", "twin=greedy"]
    assert rate(agents, games=40).to_json() == rate(agents[::-1], games=40).to_json()
