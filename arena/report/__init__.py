"""A report as one self-contained page. Python gathers the figures, and the page's scripts draw them."""

from .page import sample_size, write_report

__all__ = ["sample_size", "write_report"]
