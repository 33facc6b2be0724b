"""Playing on the page, by clicks and keys."""

import re
import threading

import numpy as np
import pytest
from playwright.sync_api import expect

from trono.agents import Agent, load_agent
from trono.arena import read_records
from trono.envs import BatchEnv, load_game
from trono.envs.layout import SQUARE_NAMES
from trono.frontends.web.offers import Offer, load_offers

pytest_plugins = ["trono.tests.browsers"]

WHITES_MOVES = ["e2e4", "e4f5", "f5g6", "g6g7", "g7h8n", "d1h5"]
# Clicks its way to each legal action, and gives what the page then asks for. The server hears none of it.
EVERY_ACTION = """async (view) => {
    const [asked, real] = [[], window.fetch];
    const square = (name) => document.querySelector(`#board [data-square=${name}]`);
    const button = (id) => document.querySelector(`[data-id="${id}"]`);
    const owner = { revive: "b", convert: "k" };
    const answer = { ok: true, headers: new Headers({ "Content-Type": "json" }), json: () => view };
    window.fetch = async (url, { body }) => (asked.push(JSON.parse(body).action), answer);
    const wanted = [];
    for (const { name, kind, source, target } of view.position.legal) {
        const letter = view.position.player === "white" ? owner[kind]?.toUpperCase() : owner[kind];
        const givers = Object.keys(view.position.board).filter((at) => view.position.board[at] === letter);
        for (const first of owner[kind] ? [kind, ...givers] : [source !== target && source]) {
            wanted.push(name);
            if (first) (square(first) ?? button(first)).click();
            (target ? square(target) : button(kind)).click();
            if (chooser.open) button(name).click();
            for (let tick = 0; tick < 100; tick++) await null; // the answer arrives, and no frame is drawn
        }
    }
    window.fetch = real;
    return [asked, wanted];
}"""


def click_action(tab, action):
    if not action["target"]:
        return tab.click(f"[data-id={action['kind']}]")
    if action["kind"] in ("revive", "convert"):
        tab.click(f"[data-id={action['kind']}]")
    elif action["source"] != action["target"]:
        tab.page.keyboard.press("Escape")  # put down the piece that acted last
        tab.click(action["source"])
    tab.click(action["target"])
    if tab.page.is_visible("#chooser"):
        tab.click(f'#options [data-id="{action["name"]}"]')
    return None


def test_a_whole_game_of_throne_by_clicks_then_saved_and_stepped_through(tab, throne, tmp_path):
    player, kinds = load_agent("greedy", throne), set()
    tab.click("#open-new", "#new-seats label:has([value=black])", "#new .primary")
    assert tab.page.get_attribute("#board .square", "data-square") == "h1"
    while not (now := tab.ask())["result"]:
        legal = {action["name"]: action for action in now["position"]["legal"]}
        name = list(legal)[-1] if "accept" in legal else player.choose(throne.parse(now["position"]["text"]))
        if "accept" in legal:
            assert now["position"]["text"].split()[1] == "w"  # this is in the bot's turn
            expect(tab.page.locator("#advice h2")).to_contain_text("Save your")
        click_action(tab, legal[name])
        assert tab.played()[now["ply"]] == name
        kinds.add(legal[name]["kind"])
    assert {"summon", "place", "move", "sacrifice"} <= kinds
    expect(tab.page.locator("#advice h2")).to_have_text(
        "You win!" if now["result"]["winner"] == "black" else "White wins"
    )

    [record] = read_records(path := tab.save(tmp_path / "game.jsonl"))
    tab.load(path.name, path.read_bytes())
    assert tab.text("#advice h2") == f"The start, with {len(record.actions)} actions"
    tab.click("#last", "#back", "#back", "#forward")
    position = record.positions()[-2]
    before_last = {square: position.piece_at(square) for square in SQUARE_NAMES}
    assert tab.pieces() == {square: letter for square, letter in before_last.items() if letter}


def test_a_whole_game_of_chess_by_clicks_with_a_promotion(any_tab):
    tab = any_tab
    tab.click("#open-new", "#new-games label:has([value=chess])", "#new .primary")
    for move in WHITES_MOVES:
        tab.click(move[:2], move[2:4])
        if move[4:]:
            expect(tab.page.locator("#options button")).to_have_text(["Queen", "Knight", "Bishop", "Rook"])
            tab.click("#options [data-id=g7h8n]")
    assert tab.pieces()["h8"] == "N"
    expect(tab.page.locator("#advice")).to_contain_text("You win!Checkmate")
    expect(tab.page.locator("#log li").last).to_have_text("6. Qh5#")
    trays = tab.page.eval_on_selector_all(".tray .stack", "stacks => stacks.map(stack => stack.title)")
    assert trays == ["black rook \u00d7 1", "black pawn \u00d7 2"]  # and the promoted pawn is in neither


def test_odds_gifts_hint_undo_and_reload(tab):
    tab.set_up("8/p7/3k4/3Q4/8/2B5/8/K7 w 3 NP b - 1")
    expect(tab.page.locator("#top .holding")).to_be_visible()
    expect(tab.page.locator("#bottom .grave .stack")).to_have_count(2)
    tab.click("d5", "d6")
    options = tab.page.locator("#options button")
    expect(options).to_contain_text(["5 + a die against 7 + a die", "7 + a die against 7 + a die"])
    expect(options.locator(".odds")).to_have_text(["17%", "42%"])  # 6 and 15 rolls of 36
    tab.click("#chooser footer button", "c3", "g1", "[data-id=convert]", "a7", "b2")
    assert tab.played() == ["revive:g1", "convert:a7", "place:b2"]
    tab.click("#undo", "#undo")
    tab.reload()
    assert tab.pieces() == {"a7": "p", "d6": "k", "d5": "Q", "c3": "B", "a1": "K", "g1": "N"}
    tab.click("#hint")
    suggestion = tab.page.get_attribute("#hints button", "data-id").removeprefix("hint-")
    tab.click("#hints button")
    assert tab.played()[1] == suggestion


def test_taking_over_a_side_and_playing_on_from_an_earlier_action(tab):
    tab.seat("black", "You")
    tab.click(
        "[data-id=hold]",
        "[data-id=regroup]",
        "#log li:first-child",
        "[data-id=branch]",
        "[data-id=hold]",
    )
    assert tab.played() == ["hold", "hold"]


def test_by_keyboard_alone(any_tab):
    tab = any_tab
    tab.set_up("8/8/8/8/8/8/4K3/8 w 2 - - @N 1")
    for _ in range(20):
        tab.page.keyboard.press("Tab")
        if tab.page.locator("#board :focus").count():
            break
    assert tab.page.get_attribute("#board :focus", "data-square") == "e2"
    for key in [
        "ArrowDown",
        "ArrowRight",
        "ArrowRight",
        "Enter",
        "ArrowUp",
        "ArrowLeft",
        "ArrowLeft",
        "Enter",
        "ArrowUp",
        "Space",
        "e",
        "u",
    ]:
        tab.press(key)
        if key == "e":
            assert tab.played()[:3] == ["place:g1", "e2-e3", "end"]
    assert tab.played() == ["place:g1", "e2-e3"]
    expect(tab.page.locator("#board :focus")).to_have_count(1)


def test_watching_two_bots_at_a_phones_width(open_tab):
    tab = open_tab(size=(360, 740))
    tab.page.select_option("#pace", label="Slow")
    tab.click("#open-new", "#new-seats label:has([value=watch])")
    tab.page.click("#new .primary")
    tab.page.click("#pause")
    tab.seat("white", "search(nodes=1):greedy")
    tab.reload()
    assert tab.text("#advice h2") == "Paused"
    tab.seat("white", "greedy")
    tab.page.select_option("#pace", label="Instant")
    tab.set_up("8/8/8/8/8/8/8/8 w 3 - - - 97")
    tab.page.wait_for_selector("#prompt.over")
    assert {action["player"] for action in tab.ask()["history"]} == {"white", "black"}
    assert tab.page.evaluate("document.documentElement.scrollWidth") == 360


def test_setting_up_by_clicks_and_mending_a_refused_position(tab, faults):
    tab.click("#open-setup", "#setup [data-square=e6]", "#setup [data-square=a1]", "#setup .primary")
    expect(tab.page.locator("#setup .problem")).to_contain_text("too many K")
    assert "400" in faults.pop()
    tab.click("#setup [data-square=a1]", "#palette label:has([value=q])", "#setup [data-square=h8]")
    tab.click("#setup .primary")
    assert tab.ask()["start"] == "7q/8/4K3/8/8/8/8/8 w 3 - - - 1"
    tab.click("#open-setup")
    for example in tab.page.locator("#examples button").all():
        example.click()
        assert not load_game().parse(tab.page.input_value("[name=position]")).outcome


def positions_with_dead_pieces(game, count):
    """From random play, those with the most kinds of legal action."""
    batch, rng = BatchEnv(game, 64, seed=3), np.random.default_rng(3)
    step = batch.reset()
    for _ in range(150):
        step = batch.step(game.greedy(step.states, rng) if rng.random() < 0.5 else step.legal.sample(rng))
    positions = [game.position(state) for state in step.states]
    kinds = [len(set(game.actions.kinds[position.legal_indices()])) for position in positions]
    return [str(positions[row]) for row in np.argsort(kinds, kind="stable")[-count:]]


def test_every_legal_action_can_be_played_by_clicks(tab, throne):
    tab.seat("black", "You")
    kinds = set()
    for text in [
        "8/6b1/7b/8/8/3nQ3/3K4/8 b 3 Nnrpk - - 2",  # h7 is a step and a revive
        "8/8/8/8/3rK3/8/8/8 w 1 R - - 1",  # d4 is an attack and a conversion
        "8/8/8/3Qr3/8/8/p6p/4K3 w 1 - b xe5 9",
        "4k3/8/8/8/8/8/8/8 b 2 P - @n 4",
        *positions_with_dead_pieces(throne, 2),
    ]:
        tab.set_up(text)
        asked, wanted = tab.page.evaluate(EVERY_ACTION, view := tab.ask())
        assert asked == wanted
        assert set(asked) == set(throne.parse(text).legal_actions())
        kinds |= {action["kind"] for action in view["position"]["legal"]}
    assert kinds == set(throne.actions.kind_names)


def test_a_shortcut_after_a_menu_is_still_a_shortcut(any_tab):
    tab = any_tab
    tab.set_up("8/8/8/8/3r4/3P4/8/8 w 3 - - - 1")
    tab.page.focus("[data-id=seat-black]")
    tab.press("s")
    assert (tab.played()[0], tab.ask()["players"]["black"]) == ("summon", "greedy")


def test_a_double_click_or_a_held_key_plays_nothing_more(tab):
    """In Chromium alone, since Firefox's driver gives every click as a first one."""
    tab.seat("black", "You")
    tab.set_up("8/8/8/8/3r4/3P4/8/8 w 3 - b - 1")  # the pawn cannot win, so d4 stays red
    tab.click("d3")
    tab.double_click("d4")
    tab.double_click("#hint")
    assert tab.played() == ["d3xd4"]
    assert tab.page.is_visible("#hints")
    tab.click("#first")
    tab.double_click("[data-id=return]")
    assert tab.played() == ["d3xd4"]
    tab.click("#first")
    tab.double_click("[data-id=branch]")
    assert tab.played() == []
    tab.page.keyboard.down("h")
    tab.settle()
    tab.press("h")  # as it is still down, this is the keyboard's repeat
    assert tab.played() == ["hold"]


def test_the_rules_are_told_as_they_are(tab):
    lesson = tab.text("#lesson-body")
    for words in (
        "never the king",
        "Takes the whole turn",
        "black king ends nothing",
        "your reserve has no such",
    ):
        assert words in lesson
    tab.seat("black", "You")
    # In each, only a pawn could arrive.
    for text, why in [
        ("8/8/8/8/8/8/8/rnbqKbnr", "no empty home"),
        ("8/8/8/RNBQKBNR/8/8/8/8", "none in reserve"),
    ]:
        tab.set_up(f"{text} w 3 - - - 1")
        tab.press("s")
        assert why in tab.text("#roll")
        assert "rest of the turn is lost" in tab.text("#roll")


def test_set_up_shows_and_changes_all_of_a_position(tab):
    page = tab.page
    tab.set_up("8/8/8/8/8/8/8/8 w 1 KPp b - 41")
    tab.click("#open-setup")
    assert [page.input_value(f"[name={name}]") for name in ("turn", "left")] == ["41", "1"]
    assert page.is_checked("[name=holding] [value=b]")
    tab.click("#setup [data-square=c3]", "[name=dead] [data-letter=P]", "[name=holding] [value=w]")
    tab.click("#palette label:has([value=q])", "#bury")
    page.fill("[name=turn]", "8")
    tab.press("Tab")
    assert page.input_value("[name=position]") == "8/8/8/8/8/2K5/8/8 b 1 pq wb - 8"
    tab.press("Escape")

    tab.click("#open-new", "#new-games label:has([value=chess])", "#new .primary")
    tab.set_up("r3k3/8/8/3pP3/8/8/8/4K3 w - - 0 9")
    tab.click("#open-setup", "#palette label:has([value=R])", "#setup [data-square=h1]")
    page.select_option("[name=passed]", "d6")
    tab.click("[name=castling] [value=q]", "#setup .primary")
    assert tab.ask()["start"] == "r3k3/8/8/3pP3/8/8/8/4K2R w Kq d6 0 9"


def test_fair_throne_is_on_offer_with_its_rules_and_its_own_bot(open_tab):
    tab = open_tab(load_offers([]))
    fair = "#new-games label:has([value='Fair Throne'])"
    tab.click("#open-new")
    expect(tab.page.locator(fair)).to_contain_text("Black owns only")
    tab.click(fair, "#new-seats label:has([value=black])", "#new .primary")
    shown = tab.ask()
    assert shown["game"]["rules"]["black_army"] == "KQBBNN"
    assert shown["names"]["white"] == "fair-champion"
    assert shown["history"]

    tab.click("#open-new")
    expect(tab.page.locator(f"{fair} input")).to_be_checked()
    tab.click("#new-games label:has([value=throne])", "#new .primary")
    shown = tab.ask()
    assert shown["game"]["rules"]["black_army"] == "KQRRBBNNPPPPPPPP"
    assert shown["names"]["white"] == "champion"


def test_the_chess_champions_hint_shows_the_evaluation_and_the_best_line(open_tab):
    tab = open_tab(load_offers([], "chess"))
    tab.seat("black", "beginner")
    tab.click("#hint")
    assert re.search(r"White to score \d+%.* Best line, at depth \d+: \w+ \w+", tab.text("#hints"))
    tab.set_up("7k/R7/8/8/8/8/8/1R2K3 w - - 0 1")
    tab.click("#hint")
    assert re.search(r"White wins in 1\. .*: Rb8#", tab.text("#hints"))
    tab.click("#hints button")
    assert tab.played() == ["b1b8"]


class Held(Agent):
    """Thinks for as long as the test likes."""

    asked = threading.Event()
    released = threading.Event()

    def act(self, states, game_ids=None):
        self.asked.set()
        assert self.released.wait(60)
        return self.game.legal(states).actions[:, 0]


@pytest.fixture
def held(open_tab):
    """A game of chess, one move old, in which the bot is thinking about its second."""
    chess = load_game("chess")
    Held.released.set()
    tab = open_tab([Offer(chess, {"held": Held(chess), "random": load_agent("random", chess)})])
    tab.click("e2", "e4")
    Held.asked.clear()
    Held.released.clear()
    yield tab
    Held.released.set()


@pytest.mark.parametrize(
    ("clicks", "plies"), [(["#pause"], 3), (["#undo"], 2), (["#undo", "#undo"], 2), ([], 3)], ids=str
)
def test_a_bots_move_does_not_land_once_it_is_overruled(held, clicks, plies):
    held.click("d2")
    held.page.click("#board [data-square=d4]")
    assert Held.asked.wait(60)
    for selector in clicks:
        held.page.click(selector)
    if not clicks:
        held.page.select_option("[data-id=seat-black]", label="You")
    Held.released.set()
    held.settle()
    assert len(held.played()) == plies


def test_a_move_that_is_made_during_a_hint_is_played(held):
    held.page.click("#hint")
    assert Held.asked.wait(60)
    held.page.click("#board [data-square=d2]")
    held.page.click("#board [data-square=d4]")
    Held.released.set()
    held.settle()
    assert held.played()[2] == "d2d4"
