"""The page in windows of several sizes, and with boards of other sizes."""

from pathlib import Path

import pytest

from trono.frontends.web.offers import load_offers

pytest_plugins = ["trono.tests.browsers"]

EXAMPLES = Path(__file__).parents[3] / "examples"
BOXES = """(selector) => Object.fromEntries([...document.querySelectorAll(selector)].map((node) => {
    const { left, top, right, bottom } = node.getBoundingClientRect();
    const cut = node.scrollWidth > node.clientWidth + 1 || node.scrollHeight > node.clientHeight + 1;
    const shown = left >= 0 && top >= 0 && right <= innerWidth && bottom <= innerHeight && !cut;
    return [node.id || node.dataset.id, [left, top, right, bottom, shown]];
}))"""
CONTROLS = "#board, .seat select, #controls button, #tools button, #pace, nav button"


@pytest.mark.parametrize("size", [(390, 720), (375, 553), (320, 568), (1366, 650)], ids=str)
def test_the_board_and_its_controls_fit_and_stay_put(open_tab, browser, size):
    tab = open_tab(browser=browser, size=size)
    selector = CONTROLS + (", #log, #panel" if size[0] > 1000 else "")
    boxes = tab.page.evaluate(BOXES, selector)
    assert [name for name, box in boxes.items() if not box[-1]] == []
    tab.set_up("8/p7/3k4/3Q4/8/2B5/8/K7 w 3 NP b - 1")
    for clicks in (["a1"], ["a2"], ["#hint"], ["[data-id=convert]", "a7"]):
        tab.click(*clicks)
        assert tab.page.evaluate(BOXES, selector) == boxes


def test_a_smaller_board_and_none(open_tab):
    tab = open_tab(load_offers(["random"], f"py:{EXAMPLES / 'connect_four.py'}:ConnectFour"))
    tab.click("[data-id=c]")
    assert (tab.page.locator("#board .square").count(), len(tab.pieces())) == (42, 2)
    tab.click("#open-setup", "#setup [data-square=g6]")
    assert tab.page.input_value("[name=position]").startswith("6X/")

    tab = open_tab(load_offers(["random"], f"py:{EXAMPLES / 'pig.py'}:Pig"))
    tab.click("[data-id=roll]")
    assert not tab.page.is_visible("#board")
    assert tab.page.locator("#details dd").all_text_contents() == [*tab.ask()["position"]["details"].values()]
