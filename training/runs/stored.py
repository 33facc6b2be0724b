"""Reading a run back: its config, and the names of the code and agents that it keeps to."""

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ...agents.loading import Loader
from ...agents.storage.checkpoint import CheckpointHeader, read_header
from ...agents.storage.migrations import LATER_KEYS, pinned_at_first, upgrade_run
from ...agents.storage.run_folder import RunFolder, split_run
from ...envs.registry import CODE_PREFIX
from ...runtime.code.naming import find_code
from ...runtime.errors import InputError
from ..settings import OBJECT, OPEN
from .config import Codes
from .manifest import read_manifest
from .recipes import Recipe, Values, read_recipe
from .resume import ResumeHeader

Agents = dict[str, list[str]]  # names, for "init" and for "opponents"


class StoredAgent(NamedTuple):
    """One that was given as an object."""

    role: str  # its folder in `code/`
    name: str
    path: Path


class StoredRun:
    """Making one runs no code."""

    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder
        self.manifest = read_manifest(folder)
        self.recipe_name = self.manifest.recipe or folder.config.name
        self._file = read_recipe(folder.config)
        #: The config's keys, as they were at the latest start.
        self.fitted = upgrade_run(self.manifest.model_dump(), self._file.values)
        #: The same, with those open again that were left to the machine.
        self.values = self.fitted | {key: OPEN[key] for key in self.manifest.open if key in OPEN}
        #: Those that came after it, as it has them in effect.
        self.unstated = {key: value for key, value in LATER_KEYS.items() if key not in self.values}

    def recipe(self, codes: Codes) -> Recipe:
        """Its config, with `codes` in place of their names."""
        named = {role: code for role, code in codes.items() if self.values.get(role) is not None}
        return Recipe(self._file.path, self._file.text, self.values | self.unstated | named)

    def code_names(self) -> dict[str, str]:
        """Of its game, algorithm and network, where those are the user's."""
        game = str(self.values.get("game"))
        # A config without a network has that of its `init`.
        network = self.values.get("network") or next((header.network for header in self.headers()), "")
        names = {
            "game": game[len(CODE_PREFIX) :] if game.lower().startswith(CODE_PREFIX) else "",
            "algorithm": str(self.values.get("algorithm")),
            "network": str(network),
        }
        return {role: name for role, name in names.items() if ":" in name}

    def headers(self) -> Iterator[CheckpointHeader]:
        """Of its resume file, its checkpoints and its first weights, as far as they can be read."""
        with contextlib.suppress(InputError):
            yield read_header(self.folder.resume, ResumeHeader).checkpoint
        for path in (*map(self.folder.checkpoint, self.folder.steps()), self.folder.init):
            with contextlib.suppress(InputError):
                yield read_header(path, CheckpointHeader)

    def agents(self) -> Agents:
        """What its `init` and `opponents` stood for when it began."""
        if self.manifest.agents is not None:
            return {"init": [], "opponents": []} | self.manifest.agents
        manifest = self.manifest.model_dump()
        return {
            key: [pinned for name in names for pinned in pinned_at_first(name, manifest, split_run)]
            for key, names in agent_names(self.values).items()
        }

    def load_agents(self, loader: Loader, agents: Agents, given: Mapping[str, Any]) -> dict[str, Any]:
        """Those of `agents` that it has stored, by name. Without trust, one that is `given` will do."""
        loaded = {}
        copies = self.folder.read_code()
        for role, name, path in stored_agents(self.folder, agents):
            if not path.exists():
                continue
            header = read_header(path, CheckpointHeader)
            if header.names_code and name in given and not loader.trust_code:
                continue
            if role in copies and loader.trust_code:
                find_code(header.network, copies[role])  # so that loading knows of it
            loaded[name] = loader.load(path)
            loaded[name].label = name.removeprefix(OBJECT)
        return loaded


def agent_names(values: Values) -> Agents:
    """A config's `init` and `opponents`, each as a list."""
    names = {}
    for key in ("init", "opponents"):
        given = values.get(key)
        listed = given if isinstance(given, list | tuple) else [given]
        names[key] = [str(one) for one in listed if one is not None]
    return names


def stored_agents(folder: RunFolder, agents: Agents) -> Iterator[StoredAgent]:
    for name in agents.get("init", []):
        if name.startswith(OBJECT):
            yield StoredAgent("init", name, folder.init)
    for number, name in enumerate(agents.get("opponents", [])):
        if name.startswith(OBJECT):
            yield StoredAgent(f"opponent-{number}", name, folder.opponents / f"{number}.safetensors")
