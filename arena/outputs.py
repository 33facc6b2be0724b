"""How each of the arena's outputs knows an earlier one, which is all that it may replace."""

from pathlib import Path

from ..runtime.files import Kind, PathLike
from .records.files import is_pgn

_RESULT = rb"(?:1-0|0-1|1/2-1/2|\*)"
_UNNAMED = rb'\[Event "\?"\]\n\[Site "\?"\]\n\[Date "[?.]+"\]\n\[Round "\?"\]\n'

REPORT = Kind("a report", rb"(?s).{0,600}<title>Trono report</title>")
_HEADINGS = rb"agent,elo,low,high,unbounded,[a-z_,]*,fingerprint(?:,raw_score)?\r"
# A spreadsheet that has saved the table spells its flags in capitals.
RATINGS = Kind("a table of ratings", _HEADINGS + b"\n", _HEADINGS + rb"|.*,(?:True|False),.*")
RESULTS = Kind("a list of results", rb"\[White ", rb'\[(?:White|Black|Result) ".*"\]|' + _RESULT)

_LINES = Kind("a file of records", rb'\{"v', rb'\{"version": ?[0-9]+, ?"game":.*')
# Other programs leave the same tags unnamed, but seldom start with two games whose players swap colours.
_PGN = Kind(
    "a file of records",
    _UNNAMED
    + rb'\[White (".*")\]\n\[Black (".*")\]\n(?s:.*?)\n\n'
    + _UNNAMED
    + rb"\[White \2\]\n\[Black \1\]",
    rb'\[(?:Event|Site|Date|Round) "[?.]+"\]|\[(?:White|Black|Result|Termination|SetUp|FEN) ".*"\]'
    rb"|[^\[{(;$!?]*",
)


def record_kind(path: PathLike | None, *, appended: bool) -> Kind:
    kind = _PGN if path is not None and is_pgn(path) else _LINES
    return kind._replace(remade=appended)


def is_foreign_record(path: PathLike | None) -> bool:
    return path is not None and Path(path).is_file() and not record_kind(path, appended=True).fits(Path(path))
