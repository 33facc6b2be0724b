"""Short forms of long names, which keep what tells the names apart."""

import collections
import itertools
import re
from collections.abc import Iterable

from rich.cells import cell_len

from ..entrant import numbered

WIDTH = 36  # in columns, of which a Japanese letter or an emoji takes two

# A word, a number or one letter, with any accents and emoji after it, since a cut would break those.
_PIECE = re.compile(r"(?:[A-Za-z]{1,16}[=_-]?|[0-9][0-9.]{0,15}|.)[^\x00-\x7f\w]*", re.DOTALL)


def shorten(names: Iterable[str], width: int = WIDTH) -> dict[str, str]:
    """Each name's short form. No two are the same, so a form is wider than `width` if it has to be."""
    short = {name: name for name in names}
    long = {name: _PIECE.findall(name) for name in short if cell_len(name) > width}
    sharing = collections.Counter(piece for pieces in long.values() for piece in set(pieces))
    starts = collections.Counter(pieces[0] for pieces in long.values())
    for name, forks in _forks(long).items():
        if starts[long[name][0]] > len(long) / 2:  # the usual start goes without saying
            forks = [fork for fork in forks if fork]
        short[name] = _cut(long[name], forks, sharing, width)
    order = sorted(short, key=long.__contains__)  # a name that was not cut keeps its form
    return dict(zip(order, numbered([short[name] for name in order]), strict=True))


def _forks(names: dict[str, list[str]]) -> dict[str, list[int]]:
    """The places at which each name parts from others that have agreed with it so far."""
    forks: dict[str, list[int]] = {name: [] for name in names}
    families = [list(names)]
    place = 0
    while families := [family for family in families if len(family) > 1]:
        parted: list[list[str]] = []
        for family in families:
            branches = collections.defaultdict(list)
            for name in family:
                branches["".join(names[name][place : place + 1])].append(name)
            for name in family if len(branches) > 1 else ():
                forks[name].append(place)
            parted += branches.values()
        families = parted
        place += 1
    return forks


def _cut(pieces: list[str], forks: list[int], sharing: collections.Counter[str], width: int) -> str:
    """Keeps the forks, and then what fits: first rare pieces, and those just before a fork or the end."""

    def distance(place: int) -> int:
        return next((fork for fork in forks if fork >= place), len(pieces)) - place

    def written(kept: set[int]) -> str:
        runs = itertools.groupby(range(len(pieces)), kept.__contains__)
        return "".join("".join(pieces[place] for place in run) if keep else "…" for keep, run in runs)

    kept = {fork for fork in forks if fork < len(pieces)}
    for place in sorted(range(len(pieces)), key=lambda place: (sharing[pieces[place]], distance(place))):
        if kept and cell_len(written(kept | {place})) > width:
            break
        kept.add(place)
    return written(kept)
