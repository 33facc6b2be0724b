"""What a call to train stands for: a folder, a config, and the code and opponents that the run keeps to."""

import contextlib
import datetime
import math
import os
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...agents.loading import CHAMPION, CHAMPIONS, Loader, champions, pin_name
from ...agents.network_agent import NetworkAgent, get_weights
from ...agents.storage.checkpoint import CheckpointHeader, write_tensors
from ...agents.storage.run_folder import RunFolder
from ...envs.registry import register_game
from ...runtime.capture import code_of, load_code
from ...runtime.carried import Code
from ...runtime.errors import InputError, TronoWarning
from ...runtime.files import write_atomically
from ...runtime.plugins import standing_in
from ...runtime.yaml import format_yaml
from ..algorithms.base import SelfPlayAlgorithm
from ..algorithms.starting import champion_that_fits
from ..settings import OBJECT
from .config import Config, Overrides, load_config, parse_overrides, read_config
from .folders import default_folder, holds_run
from .manifest import Manifest, read_code, read_manifest, record_start
from .objects import Objects, capture, references
from .recipes import BUDGET, Source, default_recipe, edition_for
from .trust import check_trust, demands

MAY_CHANGE = ("device", "learners", "threads", *BUDGET)


@dataclass(frozen=True)
class Plan:
    """It holds all of the user's code, so a worker needs none of those files."""

    folder: RunFolder
    config: Config
    code: dict[str, Code]  # for "game", "algorithm" and "network"
    agents: dict[str, list[str]]  # for "init" and "opponents", by names whose meaning stays
    objects: dict[str, Any]  # the agents behind `object:` names
    trust_code: bool
    before: Config | None = None  # the config that a resumed run has had

    def using_its_code(self) -> contextlib.AbstractContextManager[None]:
        return _using(self.config.as_dict(), self.code)

    def build(self, saved: CheckpointHeader | None = None) -> SelfPlayAlgorithm:
        keywords: dict[str, Any] = {"opponents": [self.agent(name) for name in self.agents["opponents"]]}
        if saved:
            own = self.code.get("network")
            network = load_code(own, self.code.values()) if own else saved.load_network()
            keywords |= {"network": network, "network_kwargs": saved.network_kwargs, "init": None}
        elif self.agents["init"]:
            keywords["init"] = self.agent(self.agents["init"][0])
        return self.config.build(self.trust_code, **keywords)

    def agent(self, name: str) -> Any:
        """What a name among `agents` stands for."""
        if name in self.agents["opponents"] and (file := self._file_of(name)).exists():
            agent = Loader(self.config.load_game(), self.config.device, True).load(file)  # planning vetted it
            agent.label = name.removeprefix(OBJECT)
            return agent
        if name.startswith(OBJECT) and name not in self.objects:
            raise InputError(f"{self.folder.path} needs the agent {name.removeprefix(OBJECT)}; give it again")
        return self.objects.get(name, name)

    def write(self, model: SelfPlayAlgorithm) -> None:
        """Describe the run in its folder, and add this start."""
        write_atomically(self.folder.config, format_yaml(self.config.as_dict()))
        for name, member in zip(self.agents["opponents"], model.league.agents().values(), strict=False):
            stored = name.startswith(OBJECT) and isinstance(member, NetworkAgent) and member.header
            if stored and not self._file_of(name).exists():
                write_tensors(self._file_of(name), stored, get_weights(member.network))  # type: ignore[attr-defined]
        record_start(self.folder, model, self.agents, model.header().code | self.code)

    def _file_of(self, opponent: str) -> Path:
        return self.folder.opponents / f"{self.agents['opponents'].index(opponent)}.safetensors"


def plan_run(
    source: Source, overrides: Overrides, out: str | os.PathLike[str] | None, resume: bool, trust_code: bool
) -> Plan:
    """It writes nothing."""
    objects = Objects()
    source = objects.name(source) if isinstance(source, Mapping) else source
    changes = objects.name(parse_overrides(overrides))
    recipe = "run" if isinstance(source, Mapping) else Path(source or default_recipe(changes)).stem.lower()
    folder = RunFolder(out if out is not None else default_folder(recipe, latest=resume))
    with standing_in(objects.classes):
        if not holds_run(folder):
            config = load_config(source, changes)
            code = _current_code(config)
            _warn_if_stale(code)
            return Plan(folder, config, code, _pin(config), objects.agents, trust_code)
        if not resume:
            raise InputError(
                f"{folder.path} already holds a run; pass --resume to continue it, or another --out"
            )
        return _plan_resume(folder, source, changes, objects, trust_code)


def _plan_resume(
    folder: RunFolder, source: Source, changes: dict[str, Any], objects: Objects, trust_code: bool
) -> Plan:
    manifest, stored = read_manifest(folder), read_config(folder.config)
    code, given, offered = read_code(folder, manifest), read_config(source or {}, changes), dict[str, Code]()
    for role, text in references(given).items():
        with contextlib.suppress(InputError):  # it may be gone, and the run has a copy
            offered |= capture({role: text})
        if role in code and text.rpartition(":")[2] == code[role].name:
            changes = changes | {role: stored[role]}  # the file may have moved
    if not trust_code:
        older = (
            {"network": offered["network"].reference} if "network" in offered else {}
        )  # as checkpoints had it
        check_trust(folder, demands(given, offered) | demands(given, {}) | demands(older, {}))
    with _using(stored, code):
        before = load_config(folder.config)
        config = load_config(
            folder.config if source is None else edition_for(source, changes, [stored]), changes
        )
        for key, value in config.as_dict().items():
            if key not in MAY_CHANGE and value != (had := before.as_dict().get(key)):
                raise InputError(
                    f"cannot resume {folder.path} with {key}={value}: it has {key}={had}, "
                    f"and only {', '.join(MAY_CHANGE)} may change"
                )
        _warn_of_changes(folder, manifest, code, offered)
        if manifest.agents is None:  # it has kept nothing so far
            code = _current_code(config, skip="network" if folder.resume.exists() else "")
        agents = manifest.agents or _pin(config, _first_start(manifest))
    return Plan(folder, config, code, agents, objects.agents, trust_code, before)


@contextlib.contextmanager
def _using(values: Mapping[str, Any], code: Mapping[str, Code]) -> Iterator[None]:
    loaded = {role: load_code(one, code.values()) for role, one in code.items()}
    if "game" in loaded:
        register_game(loaded["game"])
    with standing_in({text: loaded[role] for role, text in references(values).items() if role in loaded}):
        yield


def _current_code(config: Config, skip: str = "") -> dict[str, Code]:
    code = capture({role: text for role, text in references(config.as_dict()).items() if role != skip})
    return code | ({"game": game} if (game := code_of(type(config.load_game()))) else {})


def _pin(config: Config, began: float | None = None) -> dict[str, list[str]]:
    """`began` is given for a run that has kept no names. Those are older than any second champion."""
    game, starts = config.load_game(), [config.init] if config.init else []
    champion = CHAMPIONS[-1] if began else next(iter(champions(game)), CHAMPION)

    def pin(name: str) -> list[str]:
        return [name] if name.startswith(OBJECT) else pin_name(name, champion, began or math.inf)

    if config.init and not began and config.init.lower() == CHAMPION:
        starts = [champion_that_fits(game, config.network, config.network_kwargs)]
    elif config.init and not began and len(pinned := pin(config.init)) == 1:
        starts = pinned
    return {"init": starts, "opponents": [one for name in config.opponents for one in pin(name)]}


def _first_start(manifest: Manifest) -> float:
    with contextlib.suppress(LookupError, ValueError, TypeError):
        return datetime.datetime.fromisoformat(manifest.starts[0]["time"]).timestamp() + 1
    return math.inf


def _warn_if_stale(code: Mapping[str, Code]) -> None:
    if changed := sorted({file for one in code.values() for file in one.changed()}):
        message = (
            f"{', '.join(changed)} has changed since this process imported it; the run uses the earlier code"
        )
        warnings.warn(message, TronoWarning, 4)


def _warn_of_changes(
    folder: RunFolder, manifest: Manifest, code: Mapping[str, Code], offered: Mapping[str, Code]
) -> None:
    changed = set[str]()
    for role, one in code.items():
        if one.digest != manifest.code[role].digest:
            warnings.warn(
                f"{folder.code / role} has been edited, and the run goes on with that", TronoWarning, 5
            )
        else:
            changed.update(one.changed() or [one.reference] * (offered.get(role, one).digest != one.digest))
    if changed:
        advice = "to go on with new code, put it there and pass --trust-code"
        message = f"{', '.join(sorted(changed))} has changed, and the run keeps to its copy in {folder.code}"
        warnings.warn(f"{message}; {advice}", TronoWarning, 5)
    elif manifest.agents is None and (named := ", ".join(references(read_config(folder.config)).values())):
        message = f"{folder.path} holds no copy of {named}, so it goes on with that code as it is now"
        warnings.warn(message, TronoWarning, 5)
