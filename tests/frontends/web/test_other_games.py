"""The board, with games of other shapes."""

from pathlib import Path

import pytest

from trono.frontends.web.offers import load_offers

EXAMPLES = Path(__file__).parents[3] / "examples"
CENTRES = """squares => Object.fromEntries(squares.map(square => {
    const { x, y, width, height } = square.getBoundingClientRect();
    return [square.dataset.square, [x + width / 2, y + height / 2]];
}))"""

pytest_plugins = ["trono.tests.browsers"]
pytestmark = pytest.mark.usefixtures("forgetful")


def test_a_game_of_hex_on_eleven_by_eleven(open_tab, browser):
    tab = open_tab(load_offers(["random"], f"py:{EXAMPLES}/hex.py:Hex"), browser=browser)
    centres = tab.page.eval_on_selector_all("#board .square", CENTRES)
    distances = {name: abs(complex(*centre) - complex(*centres["f6"])) for name, centre in centres.items()}
    nearest = sorted(distances, key=distances.get)[1:8]
    assert set(nearest[:6]) == {"f5", "f7", "e6", "g6", "e7", "g5"}
    assert distances[nearest[5]] < 1.02 * distances[nearest[0]] < 0.7 * distances[nearest[6]]
    tab.seat("black", "You")
    for rank in range(1, 11):
        tab.click(f"k{rank}", f"a{rank + 1}")
    tab.click("k11")
    assert tab.ask()["result"] == {"winner": "white", "reason": "connection"}
    tab.click("#open-setup", "#setup-board [data-square=k10]")
    assert tab.page.input_value("[name=position]").startswith("o9X/o10/o9X/")


def test_cards_show_their_numbers(open_tab):
    tab = open_tab(load_offers(["random"], f"py:{EXAMPLES}/twenty_one.py:TwentyOne"))
    tab.click("[data-id=draw]")
    cards = tab.ask()["history"][0]["dice"]
    assert tab.page.locator("#log li:first-child .die").all_text_contents() == list(map(str, cards))


def test_a_game_of_open_spiels_shows_its_own_text(open_tab):
    tab = open_tab(load_offers(["random"], "open_spiel:othello"))
    tab.click("[data-id=d3]")
    assert (tab.played()[0], len(tab.played())) == ("d3", 2)
    assert "a b c d e f g h" in tab.text("#details .lines")
