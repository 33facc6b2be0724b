"""A server, and its page in a browser. Any console error fails a test."""

import threading

import numpy as np
import pytest

from trono.agents import Agent
from trono.envs import load_game
from trono.frontends.web import serve
from trono.frontends.web.app import create_app
from trono.frontends.web.hall import Hall
from trono.frontends.web.offers import Offer, load_offers

SEED = 2  # of a short game of Throne in which Black gets to place a piece and to sacrifice a pawn
BLACKS_MOVES = ["f7f5", "g7g6", "h7h6", "a7a6", "a6a5"]
SETTLE = """async (selector) => {
    const busy = () => document.body.ariaBusy !== "false" || /is playing/.test(advice.textContent);
    for (const start = Date.now(); busy(); await new Promise((done) => setTimeout(done, 4))) {
        if (Date.now() - start > 120_000) throw new Error("the page stays busy");
    }
    if (!selector) return;
    const node = document.querySelector(selector);
    node.scrollIntoView({ block: "nearest" });
    const { x, y, width, height } = node.getBoundingClientRect();
    const middle = [x + width / 2, y + height / 2];
    if (node.disabled || !node.contains(document.elementFromPoint(...middle))) {
        throw new Error(`${selector} cannot be clicked`);
    }
    return middle;
}"""
PIECES = """pieces => pieces.map(piece => [
    piece.parentElement.dataset.square,
    piece.firstChild.getAttribute("href").at(-1),
    piece.matches(".white"),
])"""


class Scripted(Agent):
    def act(self, states, game_ids=None):
        position = self.game.position(states[0])
        return np.array([position.action_index(BLACKS_MOVES[position.fullmove_number - 1])])


class Tab:
    """The page as a user works it. Each method returns once the page is at rest."""

    def __init__(self, page):
        self.page = page

    def settle(self, selector=None):
        """Waits until no request is under way and no bot is about to act. Gives the middle of `selector`."""
        if selector and selector[0] not in "#[":
            selector = f"#board [data-square={selector}]"
        return self.page.evaluate(SETTLE, selector)

    def click(self, *selectors):
        """With the mouse, on elements or squares. `page.click` would wait for two frames each time."""
        for selector in selectors:
            self.page.mouse.click(*self.settle(selector))
        self.settle()

    def double_click(self, selector):
        """The second click comes once the page has answered the first, which is when it could do harm."""
        self.page.mouse.move(*self.settle(selector))
        for count in (1, 2):
            self.page.mouse.down(click_count=count)
            self.page.mouse.up(click_count=count)
            self.settle()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.settle()

    def seat(self, side, label):
        self.page.select_option(f"[data-id=seat-{side}]", label=label)
        self.settle()

    def set_up(self, text):
        self.click("#open-setup")
        self.page.fill("[name=position]", text)
        self.click("#setup .primary")

    def load(self, name, data, agree=True):
        """Gives whether the page asked before it closed the open game."""
        self.page.evaluate("(agree) => { asked = false; confirm = () => (asked = true) && agree; }", agree)
        data = data if isinstance(data, bytes) else data.encode()
        self.page.set_input_files("#file", {"name": name, "mimeType": "text/plain", "buffer": data})
        self.settle()
        return self.page.evaluate("asked")

    def save(self, path):
        with self.page.expect_download() as download:
            self.click("#save")
        download.value.save_as(path)
        return path

    def reload(self):
        self.page.reload()
        self.settle()

    def text(self, selector):
        return self.page.text_content(selector)

    def ask(self, method="GET", route="", **body):
        """A request about the open game, of which the page knows nothing."""
        return self.page.request.fetch(
            self.page.url.replace("#", "api/games/") + route, method=method, data=body or None
        ).json()

    def played(self):
        return [action["name"] for action in self.ask()["history"]]

    def pieces(self):
        found = self.page.eval_on_selector_all("#board .piece:not(.ghost)", PIECES)
        return {square: letter.upper() if white else letter for square, letter, white in found}


@pytest.fixture(scope="package")
def served():
    chess = load_game("chess")
    offers = [
        *load_offers(["greedy", "search(nodes=1):greedy"], "throne"),
        Offer(chess, {"Scripted": Scripted(chess)}),
    ]
    server = serve.make_server(app := create_app(offers))
    with serve.listen("127.0.0.1", 0) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        yield app, serve.address(listener), offers
        server.should_exit = True
        thread.join()


@pytest.fixture
def open_tab(visit, served):
    """Opens the page of a server that has no open game. The keywords are those of `visit`."""
    app, url, usual = served

    def opened(offers=usual, **window):
        app.state.hall = Hall(offers, SEED)
        tab = Tab(visit(url, **window))
        if offers[0].game.name == "throne":
            tab.click("#lesson .primary")  # a newcomer gets the rules first
        tab.page.select_option("#pace", label="Instant")
        return tab

    return opened


@pytest.fixture
def tab(open_tab):
    return open_tab()


@pytest.fixture
def any_tab(open_tab, browser):
    """In each browser."""
    return open_tab(browser=browser)
