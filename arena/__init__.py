"""Who is better, by how much, and how sure that is: matches, ratings, records and reports."""

from .matches import MatchResult, match
from .record_files import read_decisions, read_records
from .records import Record
from .sprt import Sprt
from .standings import Standings
from .tournaments import rate

__all__ = ["MatchResult", "Record", "Sprt", "Standings", "match", "rate", "read_decisions", "read_records"]
