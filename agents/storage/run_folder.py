"""Reading a run folder: where its files are, and which checkpoint `RUN@...` means."""

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path

from ...runtime.code.sources import Sources, read_folder
from ...runtime.errors import InputError, unknown
from .migrations import upgrade_copies

INIT_LABEL = "init"  # of the weights that a run began with, in its ratings

_CHECKPOINT = re.compile(r"step-([0-9]+)\.safetensors")


class RunFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self.config = self.path / "config.yaml"
        self.manifest = self.path / "run.json"
        self.resume = self.path / "resume.safetensors"
        self.ratings = self.path / "ratings.json"
        self.events = self.path / "tensorboard"
        self.code = self.path / "code"
        self.opponents = self.path / "opponents"
        self.init = self.path / "init.safetensors"

    def checkpoint(self, step: int) -> Path:
        return self.path / "checkpoints" / f"step-{step:012d}.safetensors"

    def steps(self) -> list[int]:
        """The steps that have a checkpoint, ascending."""
        names = (file.name for file in self.checkpoint(0).parent.glob("*"))
        return sorted(int(found[1]) for name in names if (found := _CHECKPOINT.fullmatch(name)))

    def read_code(self) -> dict[str, Sources]:
        """The copies of the user's modules, by their role, such as `"network"`. Nothing is run.

        Each has the files of those that agree with it, so that classes which shared a module still do.
        """
        folders = sorted(folder for folder in self.code.glob("*") if folder.is_dir())
        copies = upgrade_copies({folder.name: read_folder(folder) for folder in folders}, self.path)
        return {role: _joined(copy, copies.values()) for role, copy in copies.items() if copy}

    def elo_by_step(self) -> dict[int, float]:
        """The checkpoints' ratings from the run's latest tournament."""
        if not self.ratings.exists():
            return {}
        try:
            rows = json.loads(self.ratings.read_text(encoding="utf-8"))["ratings"]
            own = (row for row in rows if row.get("step") is not None and row.get("agent") != INIT_LABEL)
            return {int(row["step"]): float(row["elo"]) for row in own}
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise InputError(f"{self.ratings} is damaged: {error}") from error

    def select(self, which: str) -> list[int]:
        """The steps that `last`, `best`, `all` or a number stands for."""
        steps = self.steps()
        if not steps:
            raise InputError(f"{self.path} is not a run folder with checkpoints")
        if which.lower() in ("all", "last"):
            return steps if which.lower() == "all" else steps[-1:]
        if which.lower() == "best":
            rated = {step: elo for step, elo in self.elo_by_step().items() if step in steps}
            if not rated:
                raise InputError(f"{self.path} has no rated checkpoint yet, so no @best; try @last")
            return [max(rated, key=rated.__getitem__)]
        if not re.fullmatch(r"[0-9][0-9_,]{0,24}", which):
            raise unknown("checkpoint", "@" + which, ("@last", "@best", "@all", f"@{steps[-1]}"))
        step = int(re.sub("[_,]", "", which))
        if step not in steps:
            nearest = min(steps, key=lambda other: abs(other - step))
            raise InputError(f"{self.path} has no checkpoint at step {step}; the nearest is @{nearest}")
        return [step]


def _joined(copy: Sources, others: Iterable[Sources]) -> Sources:
    for other in others:
        if other.agrees_with(copy):
            copy |= other
    return copy


def run_of(checkpoint: Path) -> RunFolder | None:
    """The run that a checkpoint lies in."""
    in_run = checkpoint.parent.name == "checkpoints" and checkpoint.name.startswith("step-")
    return RunFolder(checkpoint.parent.parent) if in_run else None


def split_run(text: str) -> tuple[RunFolder, str] | None:
    """The folder and the selector of `RUN` or `RUN@WHICH`, or `None` if the text names no folder."""
    if os.path.isdir(text):
        return RunFolder(text), "last"
    folder, _, which = text.rpartition("@")
    return (RunFolder(folder), which) if os.path.isdir(folder) else None
