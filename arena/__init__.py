"""Who is better, by how much, and how sure that is: matches, ratings, records and reports."""

from .analysis.blunders import analyse
from .analysis.explanation import explain
from .analysis.explorer import explore
from .exploitability import exploitability
from .games.matches import MatchResult, match
from .games.tournaments import rate
from .records.decisions import read_decisions
from .records.files import read_records
from .records.record import Record
from .standings import Standings
from .stats.sprt import Sprt

__all__ = [
    "MatchResult",
    "Record",
    "Sprt",
    "Standings",
    "analyse",
    "explain",
    "exploitability",
    "explore",
    "match",
    "rate",
    "read_decisions",
    "read_records",
]
