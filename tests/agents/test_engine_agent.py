"""`engine:COMMAND`, against a scripted program that logs what it hears."""

import contextlib
import pickle
import re
import shlex
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trono.agents import load_agent
from trono.agents.external.engine import DeclaredOption
from trono.arena import match
from trono.envs import load_game
from trono.runtime import AgentError, InputError, TronoWarning, processes

START = "8/8/8/8/8/8/8/8 w 3 - - - 1"
SCRIPT = """
import os, subprocess, sys, time
folder = os.path.dirname(__file__)
def note(name, text):
    with open(os.path.join(folder, name), "a") as file:
        print(text, file=file)
def hang():
    time.sleep(60)
def start_child():
    note("pids", subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(60)"]).pid)
note("pids", os.getpid())
for line in sys.stdin:
    note("heard", line.strip())
    word = line.split()[0]
    if word in ("tei", "uci"):
        {greet}
        print("option name Skill Level type spin default 20 min 0 max 20")
        print("option name Style type combo default Solid var Solid var Very Wild")
        print("option name Seed type spin default 0 min 0 max 999999")
        print("option name max_turns type spin default 100 min 1 max 10000")
        print(word + "ok")
    elif word == "isready":
        print("readyok")
    elif word == "go":
        {go}
    elif word == "quit":
        {quit}
"""


class Scripted:
    def __init__(self, folder):
        self.folder = folder

    def name(self, options="", greet="pass", go="print('bestmove hold ponder end')", quit="break"):
        script = self.folder / "my engine.py"
        script.write_text(SCRIPT.format(greet=greet, go=go, quit=quit))
        return f"bot=engine({options}):{shlex.join([sys.executable, '-uS', str(script)])}"

    def heard(self):
        return (self.folder / "heard").read_text().splitlines()

    def pids(self):
        return [int(pid) for pid in (self.folder / "pids").read_text().split()]

    def running(self):
        pids = self.pids()
        found = [process for process in psutil.process_iter() if process.pid in pids]
        _, alive = psutil.wait_procs(found, timeout=0.2)
        return [process for process in alive if process.status() != psutil.STATUS_ZOMBIE]


@pytest.fixture
def script(tmp_path):
    return Scripted(tmp_path)


def test_options_rules_and_limits_reach_the_engine(script):
    game = load_game("throne", max_turns=60)
    with load_agent(script.name("nodes=1e3,depth=2,skill level=0,Style=very wild,Seed=7"), game) as agent:
        assert agent.choose(game.start()) == "hold"
    assert script.heard() == [
        "tei",
        "setoption name max_turns value 60",
        "setoption name Skill Level value 0",
        "setoption name Style value Very Wild",
        "setoption name Seed value 7",
        *("isready", "teinewgame", "isready"),
        f"position fen {START}",
        "go nodes 1000 depth 2",
        "quit",
    ]
    assert not script.running()


def test_an_engine_without_rules_is_sent_the_legal_actions(script, throne):
    with load_agent(script.name(greet="print('needs legal')"), throne) as agent:
        agent.choose(throne.start())
    assert "go movetime 100 searchmoves summon hold regroup" in script.heard()


def test_a_chess_engine_is_sent_the_moves_that_could_repeat(script):
    game = load_game("chess")
    position = game.start().play("g1f3").play("g8f6").play("f3g1").play("f6g8")
    with load_agent(script.name(go="print('bestmove e2e4')"), game) as agent:
        agent.choose(position)
    assert f"position fen {game.start()} moves g1f3 g8f6 f3g1 f6g8" in script.heard()


def test_a_rule_that_the_engine_cannot_be_told_is_a_warning(script):
    with pytest.warns(TronoWarning, match="not told of on_limit=draw"):
        load_agent(script.name(), load_game("throne", on_limit="draw")).close()


def test_a_new_game_is_announced_whenever_the_game_changes(script, throne):
    with load_agent(script.name(), throne) as agent:
        agent.act(throne.start_states(3), np.array([4, 4, 9]))
        assert script.heard().count("teinewgame") == 2
        agent.finish(np.array([9]))
        agent.act(throne.start_states(1), np.array([9]))
        assert script.heard().count("teinewgame") == 3


def test_spawns_share_one_process_and_seed_it(script, throne):
    with load_agent(script.name(), throne) as agent:
        for seed in (*range(100), 0):
            with agent.spawn(seed) as twin:
                twin.act(throne.start_states(1))
    seeds = [line for line in script.heard() if "Seed" in line]
    assert seeds[0] == seeds[-1] != seeds[1]
    assert len(script.pids()) == 1
    assert not script.running()


def test_threads_get_a_process_each_and_their_own_answers(script, throne):
    go = "time.sleep(0.01); print('bestmove', line.split()[-1])"
    positions = [throne.start(), throne.start().play("summon", (6,))] * 10
    name = script.name(greet="print('needs legal')", go=go)
    with load_agent(name, throne) as agent, ThreadPoolExecutor(2) as threads:
        chosen = list(threads.map(lambda position: agent.spawn(0).choose(position), positions))
    assert chosen == [position.legal_actions()[-1] for position in positions]
    assert len(script.pids()) == 2
    assert not script.running()


def test_copies_that_outlive_the_agent_clear_up_after_themselves(script, throne):
    with load_agent(script.name(), throne) as agent:
        copies = [
            agent.spawn(1),
            pickle.loads(pickle.dumps(agent)),
            pickle.loads(pickle.dumps(agent.spawn(1))),
        ]
    while copies:
        with copies.pop() as copy:
            assert copy.choose(throne.start()) == "hold"
        assert not script.running()


def test_an_engines_chatter_is_not_kept(script, throne):
    go = "[print('x' * 9999) for _ in range(1000)]; print('bestmove hold')"
    with load_agent(script.name(go=go), throne) as agent:
        agent.choose(throne.start())
        tracemalloc.start()
        try:
            assert agent.choose(throne.start()) == "hold"
            assert tracemalloc.get_traced_memory()[1] < 10**6
        finally:
            tracemalloc.stop()


def test_a_forgotten_or_stubborn_engine_is_ended(script, throne, monkeypatch):
    monkeypatch.setattr(processes, "GRACE_SECONDS", 0.05)
    load_agent(script.name(greet="start_child()"), throne)
    load_agent(script.name(quit="hang()"), throne).close()
    assert len(script.pids()) == 3
    assert not script.running()


@pytest.mark.parametrize(
    ("go", "cause"),
    [
        ("sys.exit('out of cheese')", "exited with status 1, saying 'out of cheese'"),
        ("start_child(); os._exit(3)", "exited with status 3"),
        ("start_child(); hang()", "did not send 'bestmove' within 1.1 seconds"),
        ("[print('x' * 99999) for _ in iter(int, 1)]", "did not send 'bestmove'"),
        ("print('bestmove e2-e3')", "illegal action 'e2-e3'"),
        ("print('bestmove')", "illegal action ''"),
        ("sys.stdout.buffer.write(b'bestmove \\xff\\n')", "illegal action"),
        ("print('error no idea')", "reported 'no idea'"),
    ],
)
def test_a_failure_names_the_engine_and_the_position_and_leaves_no_process(script, throne, go, cause):
    agent = load_agent(script.name("timeout=1", go=go), throne)
    with pytest.raises(AgentError) as caught:
        agent.choose(throne.start())
    assert str(caught.value).startswith("bot ")
    assert cause in str(caught.value)
    assert START in str(caught.value)
    assert not script.running()


@pytest.mark.parametrize(
    ("options", "greet", "error", "cause"),
    [
        ("timeout=0.3", "hang()", AgentError, "bot did not send 'teiok'"),
        ("", "sys.exit()", AgentError, "bot exited with status 0 before it sent 'teiok'"),
        ("", "print('Unknown command: tei')", AgentError, "does not speak tei"),
        ("", "[print(f'option name {n} type button') for n in range(10**9)]", AgentError, "10,000 options"),
        ("", "print('id game go')", AgentError, "plays go, not throne"),
        ("Skil Level=1", "pass", InputError, "did you mean 'Skill Level'"),
        ("Skill Level=21", "pass", InputError, "from 0 to 20"),
        ("Style=Wild", "pass", InputError, "did you mean 'Very Wild'"),
        ("max_turns=5", "pass", InputError, "--rule max_turns=5"),
    ],
)
def test_a_bad_start_shows_as_the_agent_is_loaded(script, throne, options, greet, error, cause):
    with pytest.raises(error, match=cause):
        load_agent(script.name(options, greet=greet), throne)
    assert not script.running()


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("engine:no-such-engine --fast", "'no-such-engine' is not a program"),
        ("engine:bot 'open", "No closing quotation"),
        ("engine(movetime=0):bot", "movetime must be a whole number from 1"),
        ("engine(nodes=1.5):bot", "nodes must be a whole number"),
        ("engine(timeout=never):bot", "timeout in seconds must be a number"),
        ("engine(timeout=1e999):bot", "timeout in seconds must be a number"),
    ],
)
def test_a_bad_name_says_why(throne, name, cause):
    with pytest.raises(InputError, match=cause):
        load_agent(name, throne)


def test_only_a_version_gives_a_fingerprint_and_it_covers_the_settings(script, throne):
    def fingerprint(options):
        with load_agent(script.name(options), throne) as agent:
            return agent.fingerprint

    assert fingerprint("movetime=5") is None
    assert fingerprint("version=1,timeout=9") == fingerprint("version=1")
    others = ("version=1", "version=2", "version=1,movetime=5", "version=1,Skill Level=3")
    assert len(set(map(fingerprint, others))) == 4


WORDS = ("spin", "check", "combo", "string", "default", "min", "max", "var", "type", "1", "-3", "1e999", "x")


@given(st.lists(st.sampled_from(WORDS), max_size=8), st.sampled_from(WORDS))
def test_any_option_line_gives_a_command_or_our_own_error(words, value):
    if option := DeclaredOption.parse(" ".join(["option name A type", *words])):
        try:
            command = option.command(value)
        except InputError:
            return
        assert command.startswith("setoption name A")


def test_the_manuals_engine_plays_hundreds_of_games_in_one_process(script):
    manual = (Path(__file__).parents[2] / "docs" / "engines.md").read_text(encoding="utf-8")
    bot, code = script.folder / "bot.py", re.search("```python\n(.*?)```", manual, re.DOTALL)[1]
    bot.write_text(
        f"import os\nwith open(__file__[:-6] + 'pids', 'a') as f: print(os.getpid(), file=f)\n{code}"
    )
    name = f"engine:{shlex.join([sys.executable, '-S', str(bot)])}"
    with pytest.warns(TronoWarning, match="max_turns"):
        assert match(name, "random", rules={"max_turns": 4}, games=200).games == 200
    assert len(script.pids()) == 1
    assert not script.running()


def test_trono_speaks_to_itself_under_other_rules():
    game = load_game("throne", max_turns=200, knight_turns=False, on_limit="draw")
    position = game.parse("8/4K3/8/8/8/8/8/8 w 3 - - - 151")
    with load_agent(
        f"engine(timeout=60):{shlex.quote(sys.executable)} -m trono engine greedy", game
    ) as agent:
        assert agent.choose(position) == "e7-e8"


@pytest.mark.parametrize(("searched", "refused"), [(7, True), (900_000, False)])
def test_an_engine_that_passes_over_its_nodes_is_not_rated(tmp_path, throne, searched, refused):
    go = f"print('info depth 1 score cp 0 nodes {searched}'); print('bestmove hold')"
    with load_agent(Scripted(tmp_path).name("nodes=1000000", go=go)) as agent:
        refusal = pytest.raises(InputError, match="asked for 1,000,000 nodes, and reports 7")
        with refusal if refused else contextlib.nullcontext():
            assert [agent.choose(throne.start()) for _ in range(4)] == ["hold"] * 4


@pytest.mark.parametrize(
    ("rest", "expected"),
    [
        ("spin min 1 max 9 default 4", ("4", (1, 9), [])),
        ("combo var A var Very B default A", ("A", (0, 2**31 - 1), ["A", "Very B"])),
        ("string default my min var", ("my min var", (0, 2**31 - 1), [])),
    ],
)
def test_an_options_parts_come_in_any_order(rest, expected):
    assert DeclaredOption.parse(f"option name X type {rest}")[2:] == expected
