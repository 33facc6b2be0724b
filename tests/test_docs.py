"""The manual: its Python runs, its links lead somewhere, and its lists match the code."""

import importlib
import inspect
import io
import json
import re
import runpy
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from trono.agents.names import PREFIXES
from trono.cli import app
from trono.cli.help import AGENT_FORMS
from trono.envs import registry
from trono.training import AlphaZero, Imitation, SelfPlayAlgorithm, SelfPlayNNUE, SelfPlayPPO
from trono.training.runs.config import Config

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("checkpoints/*.md"))]
notebooks = runpy.run_path(str(ROOT / "scripts/build_notebook.py"))
reference = runpy.run_path(str(ROOT / "scripts/site/reference.py"))


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", read(page), re.DOTALL | re.MULTILINE)


# The second tutorial runs as a notebook.
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if examples(page) and page != notebooks["PAGE"]],
    ids=lambda page: page.name,
)
def test_a_pages_python_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.stdin", io.StringIO())
    monkeypatch.setattr(registry, "_remembered", {})
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / "page.py").write_text("\n".join(examples(page)), encoding="utf-8")
    assert runpy.run_path("page.py")


def test_the_notebook_is_the_second_tutorial_and_ends_in_agents_that_have_learned(tmp_path):
    notebook = nbformat.read(notebooks["NOTEBOOK"], as_version=4)
    assert notebook == notebooks["build"](), "run scripts/build_notebook.py"
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    printed = "".join(output.get("text", "") for output in outputs)
    assert "Taught wins over PPO" in printed
    exploitabilities = list(map(float, re.findall(r"seed-\d: (.*)", printed)))
    assert len(exploitabilities) == 6
    assert sum(exploitabilities) / 6 < 0.8  # random play has 0.96
    assert any("image/png" in output.get("data", {}) for output in outputs)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_source_files_and_commands_that_a_page_names_exist(page):
    text = "" if page.name == "CHANGELOG.md" else read(page)
    folders = (
        "agents|arena|benchmarks|cli|configs|envs|examples|frontends|networks|runtime|scripts|tests|training"
    )
    paths = re.findall(rf"(?<=[` :])(?:{folders})/[\w/.-]*[\w/]", re.sub(r"(?s)```text.*?```", "", text))
    assert [path for path in paths if not (ROOT / path).exists()] == []
    commands = set(re.findall(r"(?m)(?:^|`)trono ([a-z]+)", text))
    assert commands <= {command.name for command in app.registered_commands}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", read(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", read(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]


def test_the_public_names_are_those_listed():
    rows = re.findall(r"^\| `(trono\.[\w.]+)` \|([^|]*)\|", read("docs/api.md"), re.MULTILINE)
    assert len(rows) == 10
    for name, listed in rows:
        module = importlib.import_module(name)
        assert set(re.findall(r"`(\w+)`", listed)) == set(module.__all__)
        assert all(hasattr(module, public) for public in module.__all__)


def test_each_function_in_the_reference_describes_all_of_its_arguments():
    functions = {}
    for _, modules in reference["MODULES"].values():
        for module in modules:
            for name, value in reference["public_names"](module).items():
                functions[name] = value
                members = reference["MEMBERS"].get(name, "").split()
                functions |= {f"{name}.{member}": getattr(value, member, None) for member in members}
    functions = {
        name: one for name, one in functions.items() if inspect.isfunction(one) or inspect.ismethod(one)
    }
    assert len(functions) > 80
    undescribed = [
        f"{name}({argument})"
        for name, function in functions.items()
        for argument in inspect.signature(function).parameters.keys() - {"self"}
        if not re.search(rf"(?m)^ +\**{argument}: ", inspect.getdoc(function) or "")
    ]
    assert undescribed == []


def test_the_forms_of_an_agents_name_are_the_same_in_the_help_and_the_manual():
    in_help = " ".join(AGENT_FORMS)
    assert [prefix for prefix in PREFIXES if f"{prefix}:" not in in_help] == []
    assert [prefix for prefix in PREFIXES if f"| `{prefix}:" not in read("docs/agents.md")] == []


def test_each_config_key_is_documented_with_its_default():
    text = read("docs/training.md")
    config = Config().as_dict() | SelfPlayPPO.Settings().stored()
    assert [key for key in config if f"`{key}`" not in text] == []
    stated = dict(re.findall(r"(?<=\| )`(\w+)` \| `([^`]*)` \|", text))
    defaults = {key: json.dumps(value).strip('"') for key, value in config.items() if key in stated}
    assert len(defaults) > 20
    assert defaults == {key: stated[key] for key in defaults}
    for algorithm in (SelfPlayAlgorithm, SelfPlayPPO):
        assert algorithm.Settings.table() in text
    assert AlphaZero.Settings.table() in read("docs/alphazero.md")
    assert SelfPlayNNUE.Settings.table() in read("docs/nnue.md")
    assert Imitation.Settings.table() in read("docs/imitation.md")
