"""Who is better, by how much, and how sure that is: matches, ratings, records and reports."""

from .matches import MatchResult, match
from .standings import Standings
from .tournaments import rate

__all__ = ["MatchResult", "Standings", "match", "rate"]
