"""A bundle in the projects that people have: a plain page, and Vite's server and build, with no config."""

import contextlib
import json
import re
import shutil
import socket
import subprocess

import pytest

from trono.frontends.export import export
from trono.tests.frontends.export.test_other_games import ROOT, noisy_agent
from trono.tests.frontends.export.test_site import serving

pytest_plugins = ["trono.tests.browsers"]
VITES = {"vite6": "npm:vite@6.4.6", "vite8": "npm:vite@8.4.6"}
GAMES = ("throne", "chess")
# The README's code logs each action of a game, and then its outcome.
LOGGING = """<!doctype html><link rel="icon" href="data:,"><script>
const logged = [];
console.log = (entry) => (entry.reason ? (document.title = "over") : logged.push(entry));
addEventListener("unhandledrejection", ({ reason }) => (document.title = `failed: ${reason}`));
</script>"""


@pytest.fixture(scope="session")
def packages(program, pytestconfig):
    """Both Vites and ONNX Runtime. They stay in pytest's cache."""
    folder = pytestconfig.cache.mkdir("vite")
    wanted = json.dumps({"dependencies": VITES | {"onnxruntime-web": "1.31.1"}})
    if not (done := folder / "installed").exists() or done.read_text() != wanted:
        (folder / "package.json").write_text(wanted)
        subprocess.run([program("npm"), "install", "--no-audit", "--ignore-scripts"], cwd=folder, check=True)
        done.write_text(wanted)
    return folder / "node_modules"


@pytest.fixture
def bundle(request, bundles, champion):
    """A tree search over an ONNX model, or alpha-beta in a worker."""
    return champion if request.param == "chess" else bundles / "throne"


@pytest.fixture
def project(packages, tmp_path):
    folder = tmp_path / "app"
    for name in ("onnxruntime-web", "onnxruntime-common"):
        unused = shutil.ignore_patterns("*.map", "*.jspi.*", "*.asyncify.*")
        shutil.copytree(packages / name, folder / "node_modules" / name, ignore=unused)
    (folder / "package.json").write_text('{"type": "module"}')
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def servers():
    """They outlive the page of a `visit` that is asked for later, or Vite's client would complain."""
    with contextlib.ExitStack() as stack:
        yield stack


def snippets(bundle):
    return dict(re.findall(r"```(js|html)\n(.*?)```", (bundle / "README.md").read_text("utf-8"), re.DOTALL))


def check_the_game(page):
    page.wait_for_function("document.title")
    assert page.title() == "over"
    assert re.fullmatch(r"summon|hold|regroup|[a-h][12][a-h][34]", page.evaluate("logged[0]"))


@contextlib.contextmanager
def vite_serving(command, project):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address = "--host", "127.0.0.1", "--port", str(port), "--strictPort"
    with subprocess.Popen([*command, *address], cwd=project, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert any("Local" in line for line in server.stdout)
            yield f"http://127.0.0.1:{port}/"
        finally:
            server.terminate()


@pytest.mark.parametrize("bundle", GAMES, indirect=True)
def test_the_readmes_code_runs_in_a_plain_page(bundle, project, visit, browser):
    shutil.copytree(bundle, project, dirs_exist_ok=True)
    code = snippets(bundle)
    page = f'{LOGGING}{code.get("html", "")}<script type="module">{code["js"]}</script>'
    (project / "index.html").write_text(page)
    with serving(project) as url:
        check_the_game(visit(url, browser))


@pytest.mark.parametrize("bundle", GAMES, indirect=True)
@pytest.mark.parametrize(
    ("vite", "mode", "installed", "browser"),
    [
        ("vite6", "dev", "copied", "chromium"),
        ("vite6", "build", "linked", "firefox"),
        ("vite8", "dev", "linked", "firefox"),
        ("vite8", "build", "copied", "chromium"),
    ],
)
def test_the_readmes_code_runs_under_vite(
    bundle, project, packages, program, servers, visit, vite, mode, installed, browser
):
    name = json.loads((bundle / "package.json").read_text())["name"]
    if installed == "linked":  # as by `npm install ../my-bundle`
        (project / "node_modules" / name).symlink_to(bundle)
    else:
        shutil.copytree(bundle, project / "node_modules" / name)
    (project / "main.js").write_text(snippets(bundle)["js"].replace("./bot.mjs", name))
    (project / "index.html").write_text(f'{LOGGING}<script type="module" src="/main.js"></script>')
    command = [program("node"), packages / vite / "bin/vite.js"]
    if mode == "build":
        subprocess.run([*command, "build", "--logLevel", "error"], cwd=project, check=True)
    server = vite_serving([*command, "dev" if mode == "dev" else "preview"], project)
    check_the_game(visit(servers.enter_context(server), browser))


def test_the_example_page_plays_a_bot_of_open_spiels_game_as_python_does(project, visit):
    agent = noisy_agent("open_spiel:connect_four")
    bundle = export(agent, project.parent / "bundle").path
    shutil.copy(bundle / "model.onnx", project)
    shutil.copy(ROOT / "examples/web/connect_four.html", project / "index.html")
    position = agent.game.start()
    with serving(project) as url:
        page = visit(url)
        while not position.outcome:
            column = position.legal_indices()[len(str(position)) % len(position.legal_indices())]
            page.click(f"#board button >> nth={column}")
            position = position.play(column)
            if not position.outcome:
                position = position.play(int(agent.probabilities(position.state[None])[0].argmax()))
        verdict = {"white": "You win", "black": "The bot wins", None: "A draw"}[position.outcome.winner]
        page.wait_for_selector(f"#status:text-is('{verdict}')")
        shown = page.eval_on_selector_all("#board button", "all => all.map((one) => one.className.at(-1))")
    board = str(agent.game.state_of(position.state)).replace("\n", "")
    assert "".join(shown) == board.translate(str.maketrans("xo.", "012"))
