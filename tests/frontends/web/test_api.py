"""The JSON API of `trono play`, in this process."""

import json
import re
import signal
import socket
import subprocess
import sys

import httpx
import pytest
from fastapi.testclient import TestClient

from trono.agents import Agent, load_agent
from trono.arena import Record, read_records
from trono.arena.analysis.judging import review
from trono.envs import load_game
from trono.frontends.web import limits
from trono.frontends.web.app import STATIC, create_app
from trono.frontends.web.hall import Hall
from trono.frontends.web.offers import Offer, load_offers

DUEL = "8/p3n3/4K3/8/8/8/8/8 w 3 - - - 1"


def connect(offers, address="http://127.0.0.1:8642"):
    return TestClient(create_app(offers, seed=0), base_url=address)


@pytest.fixture(scope="module")
def shared_client():
    with connect([*load_offers(["greedy"], "throne"), *load_offers(["random"], "chess")]) as client:
        yield client


@pytest.fixture
def client(shared_client):
    """With no open game."""
    state = shared_client.app.state
    state.hall = Hall(state.hall.offers.values(), seed=0)
    return shared_client


class Open:
    """One open game."""

    def __init__(self, client, text=None, **fields):
        if text is None:
            answer = client.post("/api/games", json=fields)
        else:
            answer = client.post("/api/files", content=text.encode(), params=fields)
        assert answer.status_code == 201, answer.text
        self.client, self.first = client, answer.json()
        self.url = f"/api/games/{self.first['id']}"

    def view(self, **query):
        return self.client.get(self.url, params=query).json()

    def post(self, path, **body):
        answer = self.client.post(f"{self.url}/{path}", json=body)
        assert answer.status_code == 200, answer.text
        return answer.json()

    def record(self):
        return self.client.get(f"{self.url}/record").text


def test_a_position_lists_its_actions_with_their_odds(client):
    position = Open(client, position=DUEL).first["position"]
    assert position["board"] == {"e6": "K", "a7": "p", "e7": "n"}
    assert position["marked_squares"] == {"e8": "throne"}
    fight = next(action for action in position["legal"] if action["name"] == "e6xe7")
    assert (fight["kind"], fight["source"], fight["target"]) == ("attack", "e6", "e7")
    exact = {str(after): odds for odds, after in load_game().parse(DUEL).transitions("e6xe7")}
    assert {chance["position"]: chance["probability"] for chance in fight["chances"]} == pytest.approx(exact)
    assert [[1, 4], [1, 5], [1, 6], [2, 5], [2, 6], [3, 6]] in [
        chance["rolls"] for chance in fight["chances"]
    ]


def test_blacks_squares_are_the_real_ones(client):
    view = Open(client, game="chess").post("actions", action="g1f3")
    assert view["history"][0]["notation"] == "Nf3"
    assert all(a["name"] == a["source"] + a["target"] for a in view["position"]["legal"])


def test_a_seed_fixes_a_game_between_bots_and_its_record_replays(client, tmp_path):
    tables = [Open(client, white="greedy", black="random", seed=seed) for seed in (1, 1, 2)]
    for table in tables:
        while not table.post("bot")["result"]:
            pass
    assert tables[0].record() == tables[1].record() != tables[2].record()
    (tmp_path / "game.jsonl").write_text(tables[0].record())
    [record], view = read_records(tmp_path / "game.jsonl"), tables[0].view()
    assert (record.white, record.black, record.result._asdict()) == ("greedy", "random", view["result"])
    assert [str(p) for p in record.positions()[1:]] == [played["position"] for played in view["history"]]
    assert client.post(f"{tables[0].url}/bot").json() == {"detail": "the game is over"}

    loaded = Open(
        client, text="\ufeff" + (tables[2].record() + tables[0].record()).replace("\n", "\r\n"), number=2
    )
    assert (loaded.first["ply"], loaded.first["games_in_file"]) == (0, 2)
    assert loaded.view(ply=3)["position"] == tables[0].view(ply=3)["position"]
    assert loaded.record() == tables[0].record()


def test_pgn_loads_with_its_result_and_through_a_repetition(client):
    table = Open(client, text=f'[White "Ann"]\n[Result "0-1"]\n\n{"Nf3 Nf6 Ng1 Ng8 " * 2}e4 0-1\n')
    view = table.view()
    assert (view["names"]["white"], view["result"]["winner"], view["ply"]) == ("Ann", "black", 9)
    assert table.post("undo", ply=2)["result"] is None


def test_a_record_of_other_rules_opens_without_bots(client):
    record = json.loads(Open(client).record())
    record["rules"]["max_turns"] = 7
    table = Open(client, text=json.dumps(record))
    assert (table.first["game"]["rules"]["max_turns"], table.first["game"]["bots"]) == (7, [])
    assert client.post(f"{table.url}/hint").status_code == 409
    assert client.get(f"{table.url}/review").json()["judge"] == "greedy"
    assert Open(client, rules=record["rules"]).first["game"] == table.first["game"]


def test_undo_goes_back_to_the_persons_last_decision(client):
    table = Open(client, black="greedy")
    assert client.post(f"{table.url}/undo").status_code == 409
    table.post("actions", action="hold")
    assert client.post(f"{table.url}/actions", json={"action": "hold"}).status_code == 409
    table.post("bot")
    assert table.post("undo") == table.first | {"version": table.first["version"] + 3}


def test_players_can_change_in_mid_game(client):
    table = Open(client)
    assert client.put(f"{table.url}/players", json={"white": "random"}).json()["names"]["white"] == "random"
    assert table.post("bot")["ply"] == 1


def test_each_side_is_credited_to_those_who_chose_its_actions(client):
    table = Open(client, text='[White "Ann"]\n[Black "random"]\n\n1. e4 e5 *')
    assert table.first["players"] == {"white": None, "black": "random"}
    seated = client.put(f"{table.url}/players", json={"white": "greedy"}).json()
    assert seated["names"] == {"white": "Ann", "black": "random"}
    table.post("bot")
    table.post("actions", action="a7a6")
    assert json.loads(table.record())["players"] == {"white": "Ann + greedy", "black": "random + human"}
    assert table.post("undo", ply=2)["names"] == seated["names"]


def test_a_resigned_game_is_over_until_it_is_taken_back(client):
    table = Open(client, text="1. d4 d5 0-1")
    assert client.post(f"{table.url}/actions", json={"action": "c2c4"}).status_code == 409
    assert table.view()["result"]["winner"] == "black"
    table.post("undo", ply=2)
    assert table.post("actions", action="c2c4")["result"] is None


@pytest.mark.parametrize("encoding", ["latin-1", "utf-8-sig", "utf-16"])
def test_a_file_opens_at_its_first_readable_game_and_lists_the_rest(client, encoding):
    text = '[Variant "Atomic"]\n\n1. e4 *\n\n[White "Réti"]\n\n1. Nf3 1-0\n\n[Black "Sämisch"]\n\n1. c4 0-1\n'
    view = client.post("/api/files?name=old.pgn", content=text.encode(encoding)).json()
    assert (view["file"], view["names"]["white"]) == ({"name": "old.pgn", "number": 2, "games": 3}, "Réti")
    assert re.match("skipped 1 of 3 games; the first is old.pgn, game 1.*Atomic", view["warning"])
    url = f"/api/games/{view['id']}/file"
    assert client.get(url).json()[2] == {"number": 3, "white": "?", "black": "Sämisch", "result": "0-1"}
    assert client.post(url, json={"number": 3}).json()["history"][0]["notation"] == "c4"
    assert "Atomic" in client.post(url, json={"number": 1}).json()["detail"]


def test_the_review_is_that_of_analyse_however_the_game_got_there(client, throne):
    table = Open(
        client, white="random", black="greedy", position="8/3q1n2/4K3/8/8/8/P7/8 w 3 - - - 91", seed=4
    )
    for undone in (True, False):
        while not table.post("bot")["result"]:
            client.get(f"{table.url}/review")
        if undone:
            table.post("undo", ply=1)
    found = client.get(f"{table.url}/review").json()
    [whole] = review([Record.from_line(table.record())], load_agent("greedy", throne))
    assert (found["judge"], found["curve"]) == ("greedy", pytest.approx(whole.curve))
    blunders = [(each["ply"], each["played"]["name"], each["best"]["name"]) for each in found["blunders"]]
    assert blunders == [(each.ply, each.action, each.best) for each in whole.blunders(99)] != []


def test_hints_give_a_choice_or_a_policy_and_change_nothing(client):
    table = Open(client, position="8/4K3/8/8/8/8/8/8 w 1 - - - 1")
    hint = table.post("hint")
    assert [(choice["name"], choice["probability"]) for choice in hint["choices"]] == [("e7-e8", None)]
    assert 0 < hint["value"] <= 1
    assert table.view() == table.first
    choices = Open(client, game="chess").post("hint")["choices"]
    assert [choice["probability"] for choice in choices] == pytest.approx([1 / 20] * 4)


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "cause"),
    [
        ("POST", "{}/actions", {"action": "e2-e3"}, 400, "illegal action 'e2-e3'"),
        ("POST", "{}/actions", {"action": "\ud800"}, 422, "action"),
        ("POST", "{}/actions", {"action": "summon", "dice": [6]}, 422, "dice"),
        ("POST", "{}/actions", {"action": 0}, 422, "action"),
        ("POST", "{}/actions", {"action": "summon", "ply": 5}, 409, "at ply 0"),
        ("POST", "{}/actions", "{", 422, "JSON"),
        ("POST", "{}/actions", "[" * 100_000, 400, "body"),
        ("POST", "{}/bot", {}, 409, "a person decides"),
        ("POST", "{}/bot", {"nodes": 10**9}, 422, "nodes"),
        ("POST", "{}/undo", {"ply": 1}, 400, "no ply 1"),
        ("POST", "{}/hint", {"ply": -1}, 422, "ply"),
        ("GET", "{}?ply=x", None, 422, "ply"),
        ("PUT", "{}/players", {"white": "greedy", "black": "gredy"}, 400, "did you mean 'greedy'"),
        ("DELETE", "/api/games/none", None, 404, "^that game is no longer open"),
        ("POST", "/api/games", {"position": "8/8 w"}, 400, "invalid position"),
        ("POST", "/api/games", {"game": "go"}, 400, "unknown game"),
        ("POST", "/api/games", {"seed": -1}, 422, "^the field 'seed' should be greater than or equal to 0$"),
        ("POST", "/api/games", {"rules": {"max_turns": 0}}, 400, "max_turns"),
        ("POST", "{}/undo?version=0", {"ply": 0}, 409, "has changed"),
        ("POST", "{}/file", {"number": 1}, 409, "not loaded from a file"),
        ("POST", "/api/files?name=list.txt", "5 6 7", 400, "^list.txt holds no game"),
        ("POST", "/api/files?name=mine.pgn", "1. e4 e4", 400, "^mine.pgn, game 1"),
        ("POST", "{}/actions", {}, 422, "^the field 'action' is missing$"),
        ("POST", "/api/files", "", 400, "no game|empty"),
        ("POST", "/api/files", "\n{}", 400, "^the file, line 2"),
        ("POST", "/api/files", '[{"actions": []}]', 400, "^the file is a JSON array"),
        ("POST", "/api/files", "1. e4 e4", 400, "e4"),
        ("POST", "/api/files?number=2", "1. e4 *", 400, "no game 2"),
        ("POST", "/api/files", " " * (limits.MAX_BODY_BYTES + 1), 413, "bytes at most"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_bad_request_names_its_cause_and_changes_nothing(client, method, path, body, status, cause):
    table, twin = Open(client, seed=1), Open(client, seed=1)
    content = body if isinstance(body, str | None) else json.dumps(body)
    answer = client.request(
        method, path.format(table.url), content=content, headers={"Content-Type": "application/json"}
    )
    assert answer.status_code == status
    assert re.search(cause, answer.json()["detail"])
    assert table.view() == table.first
    assert (
        table.post("actions", action="summon")["history"] == twin.post("actions", action="summon")["history"]
    )


def test_no_request_loads_what_it_names(client, tmp_path):
    trap = tmp_path / "trap.py"
    trap.write_text("open(__file__ + '.ran', 'w').close()")
    record = {**json.loads(Open(client).record()), "game": f"py:{trap}:make"}
    for path, body in [
        ("games", {"black": f"py:{trap}:make"}),
        ("games", {"black": "search:greedy"}),
        ("games", {"game": f"py:{trap}:make"}),
        ("games", {"game": f"py:{trap}:make", "rules": {}}),
        ("files", record),
        ("files", str(trap)),
    ]:
        assert client.post(f"/api/{path}", json=body).status_code == 400
    assert list(tmp_path.iterdir()) == [trap]
    assert client.get("/static/%2e%2e/app.py").status_code == 404


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9", "Origin": "http://localhost:9"}, 200),
        ({"Host": "[::1]:8642"}, 200),
        ({"Host": "other.example"}, 403),
        ({"Host": "localhost.other.example:8642"}, 403),
        ({"Host": "localhost:8642@other.example"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:9"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_foreign_hosts_and_origins_are_refused(client, headers, status):
    for path in ("/", "/api/offers", "/static/main.js"):
        answer = client.get(path, headers=headers)
        assert answer.status_code == status
        assert status == 200 or list(headers)[-1] in answer.json()["detail"]


def test_a_body_of_unstated_length_is_bounded_too(client):
    assert client.post("/api/files", content=(b" " * 2**20 for _ in range(5))).status_code == 413


def test_the_number_of_open_games_is_bounded_and_only_idle_ones_give_way(client, monkeypatch):
    monkeypatch.setattr(limits, "MAX_OPEN_GAMES", 2)
    first, second = Open(client), Open(client)
    assert client.post("/api/games", json={}).status_code == 429
    assert client.delete(second.url).status_code == 204
    third = Open(client)
    first.view()
    monkeypatch.setattr(limits, "IDLE_SECONDS", 0)
    Open(client)
    assert [client.get(table.url).status_code for table in (first, second, third)] == [200, 404, 404]


def test_a_bot_that_fails_is_named_and_the_game_stays(throne):
    class Broken(Agent):
        def act(self, states, game_ids=None):
            raise KeyError("oops")

    table = Open(connect([Offer(throne, {"Broken": Broken(throne)})]), white="Broken")
    for path in ("bot", "hint"):
        answer = table.client.post(f"{table.url}/{path}")
        assert (answer.status_code, answer.json()["detail"]) == (502, "Broken failed: KeyError: 'oops'")
    assert table.view() == table.first


def test_openapi_describes_every_operation(client):
    paths = client.get("/openapi.json").json()["paths"]
    operations = [operation for path in paths.values() for operation in path.values()]
    assert len(operations) == 14
    assert all(operation["description"] and "4XX" in operation["responses"] for operation in operations)


def test_the_page_loads_nothing_from_elsewhere(client):
    assert "default-src 'self'" in client.get("/").headers["Content-Security-Policy"]
    text = "".join(path.read_text(encoding="utf-8") for path in STATIC.rglob("*.*"))
    assert set(re.findall(r"https?://[^\"' ]+", text)) == {"http://www.w3.org/2000/svg"}


def test_what_is_on_offer():
    [offer] = load_offers(["deep=search(nodes=9):greedy", "random"], rules={"max_turns": 9})
    assert (offer.game, list(offer.bots)) == (load_game(max_turns=9), ["deep", "random", "greedy"])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["gredy"], "did you mean 'greedy'"),
        (["search(seconds=31):greedy"], "seconds=30 at most"),
        (["search:search(nodes=200000):greedy"], "nodes=100000 at most"),
        (["a=greedy", "a=random"], "two agents have the label"),
        (["--rule", "max_turns=0"], "max_turns"),
    ],
)
def test_the_command_refuses_in_one_line(cli, arguments, cause):
    status, out, err = cli("play", "--port", 0, "--no-browser", *arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err


def test_a_port_in_use_is_named(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        status, _, err = cli("play", "--port", taken.getsockname()[1])
    assert status == 2
    assert "try another --port" in err


@pytest.mark.skipif(sys.platform == "win32", reason="Ctrl-C cannot be sent to one process")
def test_the_command_serves_on_loopback_until_ctrl_c():
    command = [sys.executable, "-m", "trono", "play", "greedy", "--port", "0", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().strip()
            assert url.startswith("http://127.0.0.1:")
            assert httpx.get(f"{url}api/offers", trust_env=False, timeout=60).json()[0]["bots"][0] == "greedy"
            server.send_signal(signal.SIGINT)
            assert server.wait(30) == 0
            assert "Traceback" not in server.stderr.read()
        finally:
            server.kill()


def test_the_chess_champion_comes_in_levels_and_its_hint_has_a_line():
    with connect(load_offers([], "chess")) as client:
        levels = ["beginner", "casual", "club", "expert", "full-strength"]
        assert client.get("/api/offers").json()[0]["bots"][:7] == ["champion", "search:champion", *levels]
        game = Open(client, position="1r2k3/r7/8/8/8/8/8/7K b - - 0 1", black="beginner")
        hint = game.post("hint")
        assert (hint["value"], hint["line"]["mate"], len(hint["line"]["notation"])) == (-1, -2, 3)
        assert hint["line"]["notation"][-1].endswith("#")
        assert game.post("bot")["names"]["black"] == "beginner"
