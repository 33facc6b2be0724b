"""Which agents belong to which group."""

import collections
import glob
import os
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from ...agents import Agent
from ...agents.names import parse_name
from ...runtime.errors import InputError
from .roster import label_of, list_agents

#: Each group's labels, names or globs; or texts that read `NAME=GLOB`.
Groups = Mapping[str, Sequence[str] | str] | Sequence[str]


def gather_groups(
    sources: list[Agent | str], groups: Groups
) -> tuple[list[Agent | str], dict[str, list[str]]]:
    """The agents, with any that only a group names; and each group's labels."""
    sources = list(sources)
    members = dict[str, list[str]]()
    for name, patterns in _by_name(groups, list(map(label_of, sources))).items():
        members[name] = []
        for pattern in [patterns] if isinstance(patterns, str) else map(str, patterns):
            labels = [label_of(source) for source in sources]
            found = _matching(pattern, labels)
            if not found:
                named = list_agents(_expand_glob(pattern))
                found = [label_of(source) for source in named]
                sources += [source for source in named if label_of(source) not in labels]
            members[name] += found
    _check_groups(members)
    return sources, members


def group_labels(labels: list[str], groups: Groups) -> dict[str, list[str]]:
    members = {name: _matching(patterns, labels) for name, patterns in _by_name(groups, labels).items()}
    _check_groups(members)
    return members


def _by_name(groups: Groups, labels: list[str]) -> Mapping[str, Sequence[str] | str]:
    """A name may hold `=`, as a sweep's do, so the glob is the longest tail that finds something."""
    if isinstance(groups, Mapping):
        return groups
    found = collections.defaultdict(list)
    for text in [groups] if isinstance(groups, str) else groups:
        halves = (
            (text[:at].strip(), text[at + 1 :].strip()) for at, letter in enumerate(text) if letter == "="
        )
        splits = list(filter(all, halves))
        if not splits:
            raise InputError(f"--group {text!r} should read NAME=GLOB")
        name, pattern = next((split for split in splits if _finds(split[1], labels)), splits[0])
        found[name].append(pattern)
    return found


def _finds(pattern: str, labels: list[str]) -> bool:
    paths = pattern, pattern.rpartition("@")[0]
    return bool(_matching(pattern, labels)) or any(os.path.exists(path) or glob.glob(path) for path in paths)


def _matching(patterns: Sequence[str] | str, labels: list[str]) -> list[str]:
    listed = [patterns] if isinstance(patterns, str) else patterns
    return [x for x in labels if any(x == p or (p not in labels and fnmatchcase(x, p)) for p in listed)]


def _expand_glob(pattern: str) -> list[str]:
    """`runs/ppo-*@best` stands for that checkpoint of each run."""
    if not glob.has_magic(pattern) or parse_name(pattern).prefix:
        return [pattern]
    folders, at, which = pattern.rpartition("@")
    return sorted(glob.glob(pattern)) or [folder + at + which for folder in sorted(glob.glob(folders))]


def _check_groups(members: Mapping[str, list[str]]) -> None:
    for name, labels in members.items():
        if not labels:
            raise InputError(f"the group {name!r} matches no agent's label, and no file or folder")
    counts = collections.Counter(label for labels in members.values() for label in set(labels))
    shared = [label for label, count in counts.items() if count > 1]
    if shared:
        raise InputError(f"{shared[0]} is in more than one group")
