"""Whether a run that repeats another gives the same bits, and if not, why."""

import json
import warnings
from dataclasses import dataclass
from typing import Any

from ...agents.storage.checkpoint import fingerprint, read_tensors
from ...agents.storage.run_folder import RunFolder
from ...runtime.errors import TronoWarning
from ..settings import OPEN
from .config import Config
from .manifest import Manifest, read_manifest
from .recipes import BUDGET

_WITHOUT_EFFECT = ("eval_games", "checkpoint_interval")  # on the weights
_OF_A_START = (*OPEN, "device", *BUDGET)


@dataclass(frozen=True)
class Original:
    folder: RunFolder
    fitted: dict[str, Any]  # what its machine made of the keys that it left open
    obstacle: str | None  # why its bits cannot be had again

    @classmethod
    def of(cls, folder: RunFolder, manifest: Manifest, had: Config, config: Config) -> "Original":
        """`had` is its config, and `config` that of the run which repeats it."""
        before = had.as_dict()
        now = config.as_dict()
        changed = [key for key in now if now[key] != before.get(key) and key not in _WITHOUT_EFFECT]
        first_start = {"learners": 1} | next(iter(manifest.starts), {})
        is_elsewhere = not {"learners", "actors", "threads", "device"}.isdisjoint(changed)
        still_open = [
            key for key in OPEN if now[key] == OPEN[key] and key in first_start and not is_elsewhere
        ]
        return cls(
            folder, {key: first_start[key] for key in still_open}, _obstacle(manifest, config, changed)
        )

    def warn_of_obstacle(self) -> None:
        if self.obstacle:
            self._warn(self.obstacle)

    def confirm(self, repeat: RunFolder) -> str | None:
        """A line that says so, if the latest checkpoint of both runs is the same. Or else it warns."""
        if self.obstacle:
            return None
        shared_steps = set(self.folder.steps()) & set(repeat.steps())
        if not shared_steps:
            return None
        step = max(shared_steps)
        if len({fingerprint("", read_tensors(run.checkpoint(step))) for run in (self.folder, repeat)}) == 1:
            return f"At step {step:,} the weights are those of {self.folder.path}, bit for bit."
        theirs = read_manifest(self.folder).starts[0]
        ours = read_manifest(repeat).starts[0]
        others = [key for key in ("platform", "versions") if theirs.get(key) != ours[key]]
        suspects = "another processor, a callback, a changed init, or code that draws its own random numbers"
        cause = f"run.json shows other {' and '.join(others)}" if others else f"that comes from {suspects}"
        self._warn(f"the weights differ at step {step:,}; {cause}")
        return None

    def _warn(self, reason: str) -> None:
        warnings.warn(f"this run does not repeat {self.folder.path} bit for bit: {reason}", TronoWarning, 3)


def _obstacle(manifest: Manifest, config: Config, changed: list[str]) -> str | None:
    if changed:
        return f"it has another {' and '.join(changed)}"
    if config.max_minutes is not None:
        return "its budget is in minutes, so its schedules and its end follow the clock"
    for key in _OF_A_START:
        if len({json.dumps(start[key]) for start in manifest.starts if key in start}) > 1:
            return f"that run was resumed with another {key}"
    return None
