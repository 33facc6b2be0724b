"""Results for readers: tables, one self-contained page that draws them, and plots for a paper."""

from .figures import check_figures
from .publishing import changed_rules, draw_analysis, publish, publish_sweep, sample_size
from .tables import Row, Tables

__all__ = [
    "Row",
    "Tables",
    "changed_rules",
    "check_figures",
    "draw_analysis",
    "publish",
    "publish_sweep",
    "sample_size",
]
