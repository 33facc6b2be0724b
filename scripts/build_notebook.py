"""Writes examples/tutorial.ipynb from the tutorial's page, so that the two never differ."""

import argparse
import re
from pathlib import Path

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "tutorial-research.md"
NOTEBOOK = ROOT / "examples" / "tutorial.ipynb"

PYTHON = re.compile(r'^```python(?: title="(.*?)")?\n(.*?)^```\n', re.DOTALL | re.MULTILINE)
OUTPUT = re.compile(r"^```text\n.*?^```\n+", re.DOTALL | re.MULTILINE)
FIGURE = re.compile(r"^!\[.*\]\(images/tutorial.png\)$", re.MULTILINE)
SHOW_FIGURE = """```python
from IPython.display import Image

Image("figures/learning_curves.png", width=650)
```"""


def build():
    """The page's samples of output are left out, since the notebook makes its own."""
    text = FIGURE.sub(SHOW_FIGURE, OUTPUT.sub("", PAGE.read_text(encoding="utf-8")))
    text = re.sub(r"\]\((?=[\w-]+\.md)", "](../docs/", text)
    cells = []
    end = 0
    for block in PYTHON.finditer(text):
        cells.append(new_markdown_cell(text[end : block.start()].strip()))
        file, code = block.groups()
        cells.append(new_code_cell((f"%%writefile {file}\n" if file else "") + code.rstrip()))
        end = block.end()
    cells.append(new_markdown_cell(text[end:].strip()))
    for number, cell in enumerate(cells):
        cell.id = f"cell-{number}"
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return new_notebook(cells=cells, metadata={"kernelspec": kernel})


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    nbformat.write(build(), NOTEBOOK)
