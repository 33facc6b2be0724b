"""Writing plots as PDF and PNG. matplotlib is slow to import, so only drawing does."""

import io
import re
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ...runtime.errors import TronoWarning
from ...runtime.files import PathLike, check_outputs, would_be_lost, write_atomically
from .tables import Tables

#: Each is a method of `Plots`, and is drawn if there is this table.
FIGURES = {
    "ratings": "ratings",
    "groups": "groups",
    "training": "training",
    "cross_table": "cross_table",
    "endings": "endings",
    "lengths": "lengths",
    "openings": "openings",
    "differences": "differences",
    "actions": "phases",
    "heat_maps": "heat_maps",
    "settings": "settings",
    "setting_differences": "setting_differences",
    "main_effects": "main_effects",
    "group_differences": "group_differences",
    "learning_curves": "curves",
    "balance": "balance",
    "error_rates": "error_rates",
    "game_curves": "game_curves",
}

_MAKER = "Trono's figures"
_METADATA: dict[str, dict[str, str | None]] = {
    "pdf": {"Creator": _MAKER, "CreationDate": None},
    "png": {"Software": _MAKER},
}
_FONT = "DejaVu Sans"  # matplotlib brings it
_STYLE = {
    "text.parse_math": False,  # a name may hold dollars
    "pdf.fonttype": 42,  # text stays text, and publishers refuse Type 3
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "0.9",
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    "savefig.dpi": 200,
}


def check_figures(folder: PathLike | None, force: bool = False) -> None:
    """Fail before play if the folder cannot be written, or a plot could replace somebody else's file."""
    if folder is None:
        return
    paths = [Path(folder, f"{name}.{suffix}") for name in FIGURES for suffix in _METADATA]
    check_outputs(*paths)
    for path in paths:
        if not force and path.exists() and _MAKER.encode() not in path.read_bytes():
            raise would_be_lost(path, "is not a figure that Trono drew")


def write_figures(
    folder: PathLike, tables: Tables, short: Mapping[str, str], facts: Mapping[str, Any]
) -> None:
    """`short` gives each name as it is to be shown."""
    from matplotlib import style

    from .plots import Plots

    fonts, missing = _find_fonts(short.values())
    if missing:
        message = f"no installed font has {len(missing)} of the names' characters, such as {min(missing)!a}"
        warnings.warn(f"{message}; the figures give their code points", TronoWarning, 2)
    codes = {ord(letter): f"[U+{ord(letter):04X}]" for letter in missing}
    plots = Plots(
        tables, {name: re.sub(r"\s", " ", text).translate(codes) for name, text in short.items()}, facts
    )
    with style.context(["default", _STYLE | {"font.family": fonts}]):
        for name in (name for name, table in FIGURES.items() if tables.get(table)):
            figure = getattr(plots, name)()
            for suffix, metadata in _METADATA.items():
                figure.savefig(content := io.BytesIO(), format=suffix, metadata=metadata)
                write_atomically(Path(folder, f"{name}.{suffix}"), content.getvalue())
                figure.set_layout_engine("none")  # it is the costly part, and is done


def _find_fonts(texts: Iterable[str]) -> tuple[list[str], set[str]]:
    """The font families that these texts need, and the characters that none has."""
    from matplotlib import font_manager

    regular = [f for f in font_manager.fontManager.ttflist if (f.style, f.weight) == ("normal", 400)]
    families = []
    missing = {letter for text in texts for letter in text if not letter.isspace()}
    for font in sorted(regular, key=lambda font: (font.name != _FONT, "Sans" not in font.name, font.name)):
        # The last resort has a placeholder for everything, and the fonts for formulas have odd encodings.
        if missing and not font.name.startswith(("Last Resort", "cm")) and Path(font.fname).exists():
            face = font_manager.get_font(font.fname)
            found = {letter for letter in missing if face.get_char_index(ord(letter))}
            if found:
                families.append(font.name)
                missing -= found
    return list(dict.fromkeys([_FONT, *families])), missing
