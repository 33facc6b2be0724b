"""Printing a command's result."""

import json
import sys
from typing import Any

WIDTH_IN_A_FILE = 200  # so that no name is folded where there is no window to fit


def show(result: Any, as_json: bool) -> None:
    """`result` has `to_json()`, and is something that `rich` can print."""
    if as_json:
        print(json.dumps(result.to_json(), indent=2, allow_nan=False))
        return
    from rich.console import Console

    console = Console(width=None if sys.stdout.isatty() else WIDTH_IN_A_FILE, highlight=False)
    console.print(result, crop=False)
