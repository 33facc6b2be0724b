"""The grammar of agent names: `[LABEL=][PREFIX[(KEY=VALUE,...)]:]REST`."""

import os
import re
from collections.abc import Iterable
from typing import NamedTuple

from ..runtime.cluster.cargo import locate
from ..runtime.errors import InputError, unknown

PREFIXES = ("search", "top", "py", "engine", "sb3")
WRAPPERS = ("search", "top")  # the prefixes whose rest names another agent
MAX_LENGTH = 4096
MAX_WRAPPERS = 4
MAX_TIMEOUT = 1_000_000  # seconds; the system's waits overflow not far above

_LABELLED = re.compile(r"((?:[^=:()]|\([^()]*\))+)=(.*)", re.DOTALL)  # in brackets, a label may hold `=`
_PREFIXED = re.compile(r"([A-Za-z][A-Za-z0-9]+)(?:\(([^()]*)\))?:(.*)", re.DOTALL)


class AgentName(NamedTuple):
    label: str
    text: str  # without the label
    prefix: str | None
    options: dict[str, str]
    rest: str


def parse_name(text: str | os.PathLike[str]) -> AgentName:
    if not isinstance(text, str | os.PathLike):
        raise InputError(f"an agent is named by text or a path, not by {type(text).__name__}")
    text = label = locate(os.fspath(text)).strip()
    if len(text) > MAX_LENGTH or "\0" in text:
        raise InputError(f"an agent's name may have {MAX_LENGTH} characters, and no NUL")
    if not _is_path(text) and (labelled := _LABELLED.fullmatch(text)):
        label = labelled[1].strip()
        text = labelled[2].strip()
    if not text:
        raise InputError("an agent's name is empty")
    if _is_path(text) or not (prefixed := _PREFIXED.fullmatch(text)):
        return AgentName(label, text, None, {}, text)
    prefix = prefixed[1].lower()
    options = prefixed[2] or ""
    rest = prefixed[3].strip()
    if prefix not in PREFIXES:
        raise unknown("kind of agent", prefix + ":", (known + ":" for known in PREFIXES))
    if not rest:
        raise InputError(f"{text!r} needs something after the colon")
    if len(re.findall(r"(?i)\b(?:search|top)(?:\([^()]*\))?:", text)) > MAX_WRAPPERS:
        raise InputError(f"an agent's name may nest {MAX_WRAPPERS} prefixes at most")
    return AgentName(label, text, prefix, _parse_options(options), rest)


def innermost(name: AgentName) -> AgentName:
    """The agent inside any `search:` and `top:`."""
    return innermost(parse_name(name.rest)) if name.prefix in WRAPPERS else name


def renamed(name: AgentName, inner: str) -> str:
    """`name` with another agent inside any `search:` and `top:`, under the label that it has."""
    text = name.text.removesuffix(innermost(name).text) + inner
    keeps_label = name.label != text and _is_label(name.label)
    return f"{name.label}={text}" if keeps_label else text


def _is_label(text: str) -> bool:
    return bool((found := _LABELLED.fullmatch(f"{text}=")) and found[1] == text)


def check_options(name: AgentName, known: Iterable[str]) -> None:
    for key in name.options:
        if key not in known:
            raise unknown(f"option of {name.prefix}:", key, known)


def _is_path(text: str) -> bool:
    # A path may hold `=` or `:`, as the folders of a sweep do.
    return os.path.exists(text) or os.path.isdir(text.rpartition("@")[0])


def _parse_options(text: str) -> dict[str, str]:
    options: dict[str, str] = {}
    for item in filter(str.strip, text.split(",")):
        key, equals, value = (part.strip() for part in item.partition("="))
        if not (key and equals) or key in options:
            raise InputError(f"an agent's options are KEY=VALUE, each key once, and {item!r} is not")
        options[key] = value
    return options
