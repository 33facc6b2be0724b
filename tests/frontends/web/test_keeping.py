"""Saving, loading and reviewing games on the page, and finding them again after a reload or Back."""

import re

import pytest
from playwright.sync_api import expect

from trono.arena import Record, read_records
from trono.envs import load_game

pytest_plugins = ["trono.tests.browsers"]

GAMES = """[White "Réti"]
[Black "<b>Grünfeld"]

1. e4 e5 2. Qh5 Nc6 3. Qxe5+ Nxe5 4. d3 Bb4+ 5. c3 Bxc3+ 0-1

[White "Ann"]
[Variant "Crazyhouse"]

1. e4 *

[White "Ben"]
[Black "Scripted"]

1. d4 f5 *
"""


@pytest.mark.parametrize("size", [(1280, 800), (390, 720)], ids=["desktop", "phone"])
def test_load_save_and_back(open_tab, browser, size, tmp_path):
    tab = open_tab(browser=browser, size=size)
    tab.load("old.pgn", GAMES.encode("latin-1"))
    assert tab.text("#game-number :checked") == "1. Réti \u2013 <b>Grünfeld, 0-1"
    tab.click("#forward", "#flip")
    tab.seat("white", "Scripted")
    address = tab.page.url
    tab.page.goto(address.partition("#")[0] + "api/offers")
    tab.page.go_back()
    tab.settle()
    assert (tab.page.url, tab.text("#advice h2")) == (address, "Action 1 of 10")
    assert tab.page.get_attribute("#board .square", "data-square") == "h1"
    menus = [tab.page.input_value(menu) for menu in ("[data-id=seat-white]", "#game-number", "#pace")]
    assert menus == ["Scripted", "1", "0"]

    tab.click("#last", "e1")
    assert tab.text("#advice").startswith("Black winsThe record ends here, by resignation")
    assert tab.page.locator("#board .mark").count() == 0
    [record] = read_records(tab.save(tmp_path / "game.jsonl"))
    assert (record.white, record.black, record.result.winner) == ("Réti", "<b>Grünfeld", "black")


def test_a_file_or_game_that_cannot_be_read_leaves_the_open_one(tab, faults):
    tab.load("my games.pgn", GAMES)
    address = tab.page.url
    tab.load("numbers.txt", "10 20 30")
    assert tab.text("#toast").startswith("Not loaded: numbers.txt holds no game")
    tab.page.select_option("#game-number", "2")
    tab.settle()
    assert re.search("my games.pgn, game 2.*Crazyhouse", tab.text("#toast"))
    assert (tab.page.url, tab.page.input_value("#game-number")) == (address, "1")
    assert ["400" in faults.pop() for _ in range(2)] == [True, True]

    tab.page.select_option("#game-number", "3")
    tab.click("#last", "e2", "e4")
    assert tab.played() == ["d2d4", "f7f5", "e2e4", "g7g6"]
    assert tab.text("#bottom b") == "White · Ben + human"


def test_load_asks_before_it_closes_a_game_in_progress(tab):
    tab.click("[data-id=hold]")
    played = tab.played()
    assert tab.load("games.pgn", GAMES, agree=False)
    assert tab.played() == played
    assert tab.load("games.pgn", GAMES)
    assert tab.played()[0] == "e2e4"
    assert not tab.load("games.pgn", GAMES)  # that one is in its file


def test_a_game_in_which_the_level_changed_loads_with_the_last(tab, throne):
    record = Record(throne.start(), (), (), "human + greedy", "random + greedy")
    tab.load("game.jsonl", record.to_line())
    assert tab.ask()["players"] == {"white": None, "black": "greedy"}


def test_the_prompt_knows_that_an_attack_ended_the_turn(tab):
    tab.seat("black", "You")
    for left, then in [(0, "ends"), (1, "goes on")]:
        tab.set_up(f"4k3/8/8/3q4/3Q4/8/1P3P2/4K3 b {left} - - xd4 2")
        assert f"Black's turn then {then}." in tab.text("#advice")


def test_set_up_keeps_a_records_rules(tab):
    game = load_game(max_turns=7)
    tab.load("short.jsonl", Record(game.start(), ("hold",), ((),)).to_line())
    tab.click("#open-setup")
    assert "Rules: max_turns=7." in tab.text("#notation")
    tab.click("#setup .primary")
    assert tab.ask()["game"]["rules"] == game.rules


def test_the_board_knows_small_armies(tab):
    game = load_game(white_army="KPP", black_army="Q")
    tab.load("small.jsonl", Record(game.start(), ("summon",), ((2,),)).to_line())
    page = tab.page.locator("body")
    expect(page).to_contain_text("White owns only 1 king and 2 pawns. Black owns only 1 queen.")
    expect(page).to_contain_text("Fails to summon a rook: none in reserve")


def test_a_page_that_is_behind_or_cut_off_says_so(tab, faults):
    page = tab.page
    tab.seat("black", "You")
    tab.press("h")
    tab.ask("POST", "/undo", ply=0)
    tab.ask("POST", "/actions", action="regroup")  # the same ply, in another game
    tab.press("h")
    assert (tab.played(), tab.text("#log")) == (["regroup"], "Regroups")
    assert "moved on" in tab.text("#toast")
    tab.press("h")
    assert tab.played() == ["regroup", "hold"]

    address = page.url
    page.route("**/api/games/**", lambda route: route.abort())
    tab.click("#save")
    expect(page.locator("#toast")).to_contain_text("Not saved: The server does not answer")
    tab.reload()
    assert (page.url, page.is_visible("main")) == (address, False)
    assert tab.text("#toast").startswith("The game could not be fetched")
    page.unroute_all()
    page.request.delete(address.replace("#", "api/games/"))
    tab.reload()
    expect(page.locator("#toast")).to_contain_text("This is a new one")
    assert all(fault.startswith("Failed to load resource") for fault in faults)
    faults.clear()


def test_the_curve_of_a_loaded_game_leads_to_its_blunders(any_tab):
    tab, page = any_tab, any_tab.page
    tab.load("games.pgn", GAMES)
    page.wait_for_selector("#curve polygon")
    review = tab.ask(route="/review")
    corners = [point.split(",") for point in page.get_attribute("#curve polygon", "points").split()[1:-1]]
    assert [1 - float(depth) for _, depth in corners] == pytest.approx(review["curve"])
    assert review["curve"][0] - review["curve"][7] > 0.2  # a queen for a pawn
    tab.click("#next-blunder")
    assert re.match("White blunders next.Qxe5\\+. costs", tab.text("#advice"))
    assert tab.pieces()["h5"] == "Q"
    assert "3. Qxe5+" in page.locator("#log .blunder").all_text_contents()
    tab.click("#first", "#curve [data-ply='4']")
    assert tab.text("#advice h2") == "White blunders next"
    box = page.locator("#curve polygon").bounding_box()
    page.mouse.click(box["x"] + 0.21 * box["width"], box["y"] + box["height"] - 2)
    tab.settle()
    assert tab.text("#advice h2") == "Action 2 of 10"


def test_the_curve_follows_a_game_in_play_when_asked(tab):
    tab.seat("black", "You")
    tab.set_up("8/3qK3/8/8/8/8/8/8 w 1 - - - 1")
    assert not tab.page.is_visible("#curve")
    tab.press("g", "e")
    expect(tab.page.locator("#log .blunder")).to_have_text("Ends the turn")
    tab.press("b")
    assert "greedy prefers “King e7 to e8”" in tab.text("#advice")
    tab.click("[data-id=branch]", "e7", "e8")
    expect(tab.page.locator("#review .toolbar")).to_have_text("White's chance of winning: 100% No blunders")
