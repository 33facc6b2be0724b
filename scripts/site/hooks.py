"""What MkDocs needs beside docs/: the README, the files that pages link to, and the generated reference.

Links are written to work in the repository. Those that leave docs/ are led to a page that shows the file.
"""

import os
import posixpath
import re
import runpy
import tempfile
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).resolve().parents[2]
LINK = re.compile(r"(?<=\]\()(?!\w+:)([^)#\s]+)")
LAYERS = ("runtime", "envs", "networks", "agents", "arena", "training", "frontends")
LANGUAGES = {".py": "python", ".mjs": "js", ".yaml": "yaml", ".lua": "lua", ".html": "html"}

reference = runpy.run_path(str(Path(__file__).with_name("reference.py")))
_scratch = tempfile.TemporaryDirectory(prefix="trono-site-")
_origins = {}  # by page, its file in the repository


def on_startup(**_):
    """The checkout is the package, and mkdocstrings takes a package's name from its folder."""
    package = Path(_scratch.name, "trono")
    package.mkdir()
    for name in ("__init__.py", *LAYERS):
        (package / name).symlink_to(ROOT / name)


def on_config(config):
    config.plugins["mkdocstrings"].config.handlers["python"]["paths"] = [_scratch.name]


on_config.mkdocs_priority = 100  # before that plugin reads its own


def on_files(files, config):
    _origins.clear()
    _origins.update({file.src_uri: ROOT / "docs" / file.src_uri for file in files.documentation_pages()})
    waiting = [ROOT / "README.md", *_origins.values()]
    while waiting:
        origin = waiting.pop()
        address = address_of(origin)
        if files.get_file_from_path(address) is None:
            _origins[address] = origin
            files.append(File.generated(config, address, content=content_of(origin)))
        if origin.suffix == ".md":
            linked = ((origin.parent / path).resolve() for path in LINK.findall(origin.read_text("utf-8")))
            waiting += [path for path in linked if files.get_file_from_path(address_of(path)) is None]
    for address, content in reference["pages"]().items():
        files.append(File.generated(config, address, content=content))


def on_page_markdown(markdown, page, **_):
    origin = _origins.get(page.file.src_uri)
    if origin is None or origin.suffix != ".md":
        return markdown
    here = posixpath.dirname(page.file.src_uri) or "."
    return LINK.sub(
        lambda link: posixpath.relpath(address_of((origin.parent / link[0]).resolve()), here), markdown
    )


def address_of(path):
    if path == ROOT / "README.md":
        return "index.md"
    if path.is_relative_to(ROOT / "docs"):
        return path.relative_to(ROOT / "docs").as_posix()
    address = f"repository/{path.relative_to(ROOT).as_posix()}"
    return address if path.suffix in (".md", ".ipynb") else f"{address}.md"


def content_of(path):
    if path.suffix in (".md", ".ipynb"):
        return path.read_text("utf-8")
    # A search is for the manual, and source files would crowd it.
    heading = f"---\nsearch:\n  exclude: true\n---\n# {path.relative_to(ROOT).as_posix()}\n\n"
    shown = sorted(os.scandir(path), key=lambda entry: entry.name) if path.is_dir() else [path]
    blocks = []
    for file in map(Path, shown):
        if file.is_file():
            fence = f'````{LANGUAGES.get(file.suffix, "text")} title="{file.name}"'
            blocks.append(f"{fence}\n{file.read_text('utf-8')}````\n")
    return heading + "\n".join(blocks)
