"""The manual: its Python runs, its links lead somewhere, and its lists match the code."""

import importlib
import io
import json
import re
import runpy
from pathlib import Path

import pytest

from trono.cli import app
from trono.envs import registry
from trono.training import AlphaZero, Imitation, SelfPlayAlgorithm, SelfPlayNNUE, SelfPlayPPO
from trono.training.runs.config import Config

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("checkpoints/*.md"))]


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", read(page), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_a_pages_python_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.stdin", io.StringIO())
    monkeypatch.setattr(registry, "_remembered", {})
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / "page.py").write_text("\n".join(examples(page)), encoding="utf-8")
    assert runpy.run_path("page.py")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", read(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", read(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]


def test_the_public_names_and_commands_are_those_listed():
    rows = re.findall(r"^\| `(trono\.[\w.]+)` \|([^|]*)\|", read("docs/api.md"), re.MULTILINE)
    assert len(rows) == 10
    for name, listed in rows:
        module = importlib.import_module(name)
        assert set(re.findall(r"`(\w+)`", listed)) == set(module.__all__)
        assert all(hasattr(module, public) for public in module.__all__)
    commands = re.findall(r"^\| `trono (\w+)` ", read("docs/api.md"), re.MULTILINE)
    assert set(commands) == {command.name for command in app.registered_commands}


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
