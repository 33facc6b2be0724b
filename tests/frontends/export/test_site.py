"""`trono export --site`: the board from a static server's sub-path, and then with no server at all."""

import contextlib
import functools
import json
import re
import shutil
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from trono.agents import load_agent
from trono.arena import Record, read_records
from trono.envs import load_game
from trono.frontends.export import export, site
from trono.frontends.web.offers import Offer
from trono.frontends.web.table import Table
from trono.runtime import TronoError
from trono.tests.frontends.web.conftest import Tab

pytest_plugins = ["trono.tests.browsers"]
ASK = """async (route) => {
    const { request } = await import(new URL("static/api.js", location));
    return JSON.stringify(await request("GET", `games/${location.hash.slice(1)}${route}`));
}"""


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def end_headers(self):
        self.send_header("Cache-Control", "no-store")  # so that a late fetch cannot pass for none
        super().end_headers()


@contextlib.contextmanager
def serving(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Quiet, directory=folder.parent)) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/{folder.name.replace(' ', '%20')}/"
        finally:
            server.shutdown()


@pytest.fixture(scope="session")
def throne_site(program, tiny_checkpoint, tmp_path_factory):
    program("npm")
    folder = tmp_path_factory.mktemp("sites")
    checkpoint = tiny_checkpoint(folder / "tiny.safetensors", load_game("throne", max_turns=24), "mlp")
    return export(checkpoint, folder / "throne", site=True).path


def opened(page):
    tab = Tab(page)
    tab.settle()
    if page.is_visible("#lesson"):
        tab.click("#lesson .primary")
    page.select_option("#pace", label="Instant")
    return tab


def view(tab, ply=None):
    return json.loads(tab.page.evaluate(ASK, "" if ply is None else f"?ply={ply}"))


@pytest.mark.parametrize(
    ("fixture", "first"), [("throne_site", ["[data-id=hold]"]), ("champion", ["e2", "e4"])]
)
def test_a_whole_game_needs_no_server_once_the_page_has_loaded(
    request, visit, browser, fixture, first, tmp_path
):
    with serving(request.getfixturevalue(fixture)) as url:
        tab = opened(visit(url, browser))
    tab.click(*first)
    assert [played["player"] for played in view(tab)["history"]][:2] == ["white", "black"]
    tab.click("#undo", "#hint")
    assert not view(tab)["history"]
    assert "expects White to score" in tab.text("#hints")
    tab.click("#hints button")
    tab.seat("black", "beginner")
    tab.seat("white", "expert")

    [record] = read_records(tab.save(tmp_path / "game.jsonl"))
    end = view(tab)
    assert end["result"] == end["position"]["outcome"] is not None
    assert end["names"]["white"] == "human + expert"
    assert tab.pieces() == end["position"]["board"]
    tab.page.wait_for_selector("#curve polygon", state="attached")
    # It shows each position and action as `trono play` would.
    table = Table(Offer(record.game, {}), record.start, seed=0)
    table.restore(record)
    for ply in range(0, len(record.actions) + 1, 3):
        served, shown = table.view(ply).model_dump(mode="json"), view(tab, ply)
        assert shown.keys() == served.keys()
        assert all(shown[key] == served[key] for key in ("history", "position", "names", "result", "start"))


@pytest.mark.parametrize(
    ("fixture", "start", "actions"),
    [
        ("champion", None, "e2e4 e7e5 g1f3 d7d6 f1c4 c8g4 b1c3 g7g6 f3e5 g4d1 c4f7 e8e7 c3d5"),
        ("throne_site", "8/8/8/4K3/8/8/8/8 w 3 - - - 9", "e5-e4"),  # away from a certain win
    ],
)
def test_its_hints_and_reviews_are_those_of_the_server(request, visit, fixture, start, actions):
    folder = request.getfixturevalue(fixture)
    bot = load_agent(folder)
    actions = tuple(actions.split())
    record = Record(bot.game.parse(start) if start else bot.game.start(), actions, ((),) * len(actions))
    table = Table(Offer(bot.game, {"the bot": bot}), record.start, seed=0)
    table.restore(record)
    with serving(folder) as url:
        tab = opened(visit(url))
    tab.load("game.jsonl", record.to_line())
    shown = json.loads(tab.page.evaluate(ASK, "/review"))
    served = table.reviewer.review(0, table.positions, table.history).model_dump(mode="json")
    assert shown["curve"] == pytest.approx(served["curve"], abs=1e-4)
    assert served["blunders"]
    for one, other in zip(shown["blunders"], served["blunders"], strict=True):
        assert (one["ply"], one["best"]) == (other["ply"], other["best"])
        assert one["loss"] == pytest.approx(other["loss"], abs=1e-4)

    tab.click("#last", "#back", "#hint")
    hint = table.hint(len(actions) - 1)
    assert tab.page.get_attribute("#hints button", "data-id") == f"hint-{hint.choices[0].name}"
    assert ("White wins in 1" if hint.line else f"value {hint.value:.2f}") in tab.text("#hints")


def test_a_failed_download_says_so_and_can_be_tried_again(throne_site, visit, faults, tmp_path):
    folder = shutil.copytree(throne_site, tmp_path / "site")
    model = (folder / "model.onnx").read_bytes()
    (folder / "static/dialogs.js").rename(tmp_path / "dialogs.js")
    (folder / "static/thinker.js").rename(tmp_path / "thinker.js")
    (folder / "model.onnx").write_bytes(model[:1000])
    with serving(folder) as url:
        page = visit(url)
        expect(page.locator(".loading")).to_contain_text("a part of it did not arrive")
        (tmp_path / "dialogs.js").rename(folder / "static/dialogs.js")
        page.click("text=Try again")
        expect(page.locator("p.loading:not(#arriving)")).to_contain_text(
            "model.onnx did not arrive: it came incomplete"
        )
        (folder / "model.onnx").write_bytes(model)
        page.click("text=Try again")
        expect(page.locator(".loading")).to_contain_text("One of its scripts did not arrive")
        (tmp_path / "thinker.js").rename(folder / "static/thinker.js")
        page.click("text=Try again")
        opened(page).click("[data-id=hold]")
    faults[:] = [fault for fault in faults if "404" not in fault]


def test_a_download_shows_its_progress_and_gives_up_when_it_stalls(throne_site, visit):
    with serving(throne_site) as url:
        page = visit(url)
        opened(page)
        page.route("**/model.onnx", lambda route: None)
        page.add_init_script(
            "if (location.search == '?hasty') "
            "{ const wait = setTimeout; setTimeout = (f, ms) => wait(f, ms / 10); }"
        )
        page.goto(f"{url}?hasty")
        expect(page.locator("p.loading:not(#arriving)")).to_contain_text(
            re.compile(r"Loading the bot: 1\d\.\d of 1\d\.\d MB")
        )
        expect(page.locator(".loading")).to_contain_text("model.onnx did not arrive: the download stalled")


def test_a_game_is_set_up_kept_across_visits_saved_and_loaded(throne_site, visit, tmp_path):
    with serving(throne_site) as url:
        tab = opened(visit(url))
        tab.set_up("8/8/8/8/8/8/8/9 w 3 - - - 1")
        assert "which is no piece" in tab.text("#setup .problem")
        tab.click("#setup [data-close]")
        tab.set_up("8/8/8/3r4/3N4/8/8/8 w 3 - w - 1")
        tab.click("d4", "d5")
        [attack, defence] = view(tab)["history"][0]["dice"]
        assert f"4 + {attack} = {4 + attack} against 5 + {defence} = {5 + defence}" in tab.text("#roll")
        before, saved = view(tab), tab.save(tmp_path / "game.jsonl").read_text()
        tab.reload()
        assert view(tab) == before
        tab.page.evaluate("sessionStorage.clear()")  # as in another tab, on another day
        tab.page.goto("about:blank")
        tab.page.goto(url)
        tab.settle()
        assert view(tab) == before

        tab.load("games.jsonl", "\ufeff" + saved.replace("d4xd5", "d4xd6") + "\r\n" + saved)
        assert "skipped 1 of 2 games" in tab.text("#toast")
        assert 'illegal action "d4xd6"' in tab.text("#toast")
        assert view(tab)["history"] == before["history"]
        tab.load("game.pgn", "1. e4 e5 *")
        assert "holds no game" in tab.text("#toast")

        tab.click("#toast", "#open-new", "#new-seats label:nth-child(2)", "#new .primary")
        assert view(tab)["players"] == {"white": "club", "black": None}
        assert view(tab)["history"][0]["player"] == "white"


def test_only_a_site_that_runs_onnx_needs_npm(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(site, "cache_root", lambda: tmp_path)
    assert "index.html" in site.site_files(load_game("chess"), "alphabeta", {})
    with pytest.raises(TronoError, match=r"no npm to fetch it; install Node\.js, or put"):
        site.site_files(load_game("throne"), "tree", {})
