"""The errors that Trono raises on purpose. The command line prints them as one line."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType
from typing import NoReturn


class TronoError(Exception):
    """A failure whose message tells the user the cause."""


class InputError(TronoError, ValueError):
    """A position, option, name, file or setting that cannot be used."""


class IllegalActionError(InputError):
    """An action that the rules forbid in its position."""


class AgentError(TronoError):
    """An agent crashed, hung or chose an illegal action."""


class TronoWarning(UserWarning):
    """Something that works, but is probably not what was meant."""


def unknown(what: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not in `known`, with the nearest one that is."""
    names = {candidate.lower(): candidate for candidate in known}
    nearest = difflib.get_close_matches(str(name).lower(), names, n=1, cutoff=0.5)
    if nearest:
        return InputError(f"unknown {what} {name!r}; did you mean {names[nearest[0]]!r}?")
    return InputError(f"unknown {what} {name!r}; the choices are: {', '.join(names.values()) or 'none'}")


def exit_for_signal(number: int, _: object = None) -> NoReturn:
    """A signal handler that exits with the usual status, but first lets files and processes be closed."""
    raise SystemExit(128 + number)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that only one of Trono's extras installs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise TronoError(
            f"this needs {module}, from Trono's {extra!r} extra; "
            f"in Trono's checkout, run: pip install '.[{extra}]'"
        ) from error
