"""A sweep's tables as files for a paper: CSV with every column, and LaTeX with those to print."""

import contextlib
import hashlib
import html
import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from ...runtime.errors import unknown
from ...runtime.files import PathLike, check_outputs, would_be_lost, write_atomically
from ...runtime.paths import without_absolute_paths
from ..exports import to_csv
from ..terminal import printable, signed
from .tables import Row, Tables

_DIGESTS = ".trono-tables.json"  # of the files as they were written, by which an edit is noticed

_COMMANDS = {"\\": "textbackslash", "~": "textasciitilde", "^": "textasciicircum"}
_COMMANDS |= {"<": "textless", ">": "textgreater", "|": "textbar", "…": "ldots"}
_GREEK = (
    *("alpha", "beta", "gamma", "delta", "epsilon", "zeta", "eta", "theta", "kappa", "lambda"),
    *("mu", "nu", "xi", "pi", "rho", "sigma", "tau", "phi", "chi", "psi", "omega"),
)
_ESCAPES = str.maketrans(
    {letter: rf"\{letter}" for letter in "#$%&_{}"}
    | {letter: rf"\{command}{{}}" for letter, command in _COMMANDS.items()}
    # After a row's `\\`, these would be read as its options.
    | {letter: f"{{{letter}}}" for letter in "[]*"}
    # pdfLaTeX has no Greek in text, and settings are often named in it.
    | {html.unescape(f"&{name};"): rf"$\{name}$" for name in _GREEK}
)

Column = tuple[str, Callable[[Row], str]]  # its heading, and its cell in a row


def escape_latex(text: str) -> str:
    escaped = printable(text).translate(_ESCAPES)
    return re.sub("-(?=-)", "-{}", escaped)  # two hyphens would become a dash


def _elo(row: Row) -> str:
    return f"${signed(row['elo'])}{'^*' * row['unbounded']}$"


def _interval(low: str, high: str, show: Callable[[float], str] = signed) -> Callable[[Row], str]:
    return lambda row: "--" if row[low] is None else f"$[{show(row[low])}, {show(row[high])}]$"


def _percent(share: float) -> str:
    return rf"{100 * share:.1f}\%"


def _p(row: Row) -> str:
    return "$<0.001$" if row["corrected_p"] < 0.001 else f"${row['corrected_p']:.3f}$"


_SETTING: Column = ("Setting", lambda row: escape_latex(row["setting"]))
_RATING: list[Column] = [("Elo", _elo), (r"95\% CI", _interval("low", "high"))]
_DIFFERENCE: list[Column] = [
    ("Comparison", lambda row: rf"{escape_latex(row['a'])} vs.\ {escape_latex(row['b'])}"),
    *_RATING,
    ("Simultaneous CI", _interval("corrected_low", "corrected_high")),
    ("$p$ (Holm)", _p),
]
_COLUMNS: dict[str, list[Column]] = {
    "settings": [_SETTING, *_RATING, ("Seeds", lambda row: str(row["seeds"]))],
    "setting_differences": _DIFFERENCE,
    "main_effects": _DIFFERENCE,
    "balance": [
        _SETTING,
        ("White's score", lambda row: f"${_percent(row['white_score'])}$"),
        (r"95\% CI", _interval("low", "high", _percent)),
    ],
    "runs": [("Run", lambda row: escape_latex(f"{row['setting']}, {row['run']}")), *_RATING],
}


def table_as_latex(tables: Tables, name: str) -> str:
    """A `tabular` in the style of the package booktabs."""
    rows = _rows(tables, name, list(_COLUMNS))
    columns = _COLUMNS[name]
    if len({row.get("rules") for row in rows}) > 1:  # each set of rules has a scale of its own
        columns = [*columns, ("Rules", lambda row: escape_latex(row["rules"] or "default"))]
    headings = " & ".join(heading for heading, _ in columns)
    lines = [" & ".join(cell(row) for _, cell in columns) + r" \\" for row in rows]
    if any(row.get("unbounded") for row in rows):
        remark = r"$^*$ Rests on a clean sweep, so the true gap may be far larger."
        lines.append(rf"\multicolumn{{{len(columns)}}}{{l}}{{\footnotesize {remark}}} \\")
    alignment = "l" + "r" * (len(columns) - 1)
    head = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", headings + r" \\", r"\midrule"]
    return "\n".join([*head, *lines, r"\bottomrule", r"\end{tabular}", ""])


def table_as_csv(tables: Tables, name: str) -> str:
    rows = _rows(tables, name, list(tables))
    columns = dict.fromkeys(column for row in rows for column in row)
    return to_csv([{column: row.get(column) for column in columns} for row in rows])


def check_tables(csv: PathLike | None, latex: PathLike | None, force: bool) -> None:
    """Fail before training if a table cannot be written, or would replace a file that somebody has edited."""
    for path in _paths(csv, latex):
        check_outputs(path)
        if not force and path.exists() and _digest(path.read_bytes()) != _digests(path.parent).get(path.name):
            raise would_be_lost(path, "is not a table as Trono wrote it")


def write_tables(tables: Tables, csv: PathLike | None, latex: PathLike | None) -> None:
    for path in _paths(csv, latex):
        if path.stem in tables:
            write = table_as_csv if path.suffix == ".csv" else table_as_latex
            content = write(without_absolute_paths({path.stem: tables[path.stem]}, path), path.stem).encode()
            digests = _digests(path.parent) | {path.name: _digest(content)}
            write_atomically(path, content)
            write_atomically(path.parent / _DIGESTS, json.dumps(digests))


def _paths(csv: PathLike | None, latex: PathLike | None) -> list[Path]:
    paths = [] if csv is None else [Path(csv, f"{name}.csv") for name in (*_COLUMNS, "curves")]
    return paths + ([] if latex is None else [Path(latex, f"{name}.tex") for name in _COLUMNS])


def _rows(tables: Tables, name: str, offered: Sequence[str]) -> list[Row]:
    if name not in tables or name not in offered:
        raise unknown("table", name, [one for one in offered if one in tables])
    return tables[name]


def _digests(folder: Path) -> dict[str, str]:
    with contextlib.suppress(OSError, ValueError, TypeError):
        return dict(json.loads((folder / _DIGESTS).read_bytes()))
    return {}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
