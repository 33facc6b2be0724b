"""A run's TensorBoard events. Failing to write them costs curves, and never the run."""

import contextlib
import secrets
import tempfile
import warnings
from pathlib import Path
from typing import Any

from stable_baselines3.common.logger import TensorBoardOutputFormat
from torch.utils.tensorboard import SummaryWriter

from ...runtime.errors import TronoWarning

_PREFIX = "events.out.tfevents."


class Events(TensorBoardOutputFormat):
    """Hides what a killed run logged after `step`, so that no curve doubles back."""

    def __init__(self, folder: Path, step: int) -> None:
        self._folder = folder
        self._purge_step: int | None = step + 1
        self._file: Path | None = None
        self._is_closed = True
        self._warned = False
        self.write({}, {}, step)

    def write(self, key_values: dict[str, Any], key_excluded: dict[str, Any], step: int = 0) -> None:
        try:
            self._check_disk()
            if self._is_closed or not (self._file and self._file.exists()):
                self._begin_file()
            super().write(key_values, key_excluded, step)
        except OSError as error:
            self.close()  # readers stop at a half-written event, so later ones go to a new file
            if not self._warned:
                self._warned = True
                cause = f"cannot write TensorBoard events in {self._folder}: {error.strerror or error}"
                warnings.warn(f"{cause}; training goes on, and its curves will have gaps", TronoWarning, 2)

    def close(self) -> None:
        if not self._is_closed:
            self._is_closed = True
            with contextlib.suppress(OSError):
                self.writer.close()

    def _check_disk(self) -> None:
        """TensorBoard writes on a thread, which would meet a failure with a traceback."""
        self._folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=self._folder, buffering=0) as file:
            file.write(b"\0")

    def _begin_file(self) -> None:
        self.close()
        earlier = sorted(self._folder.glob(f"{_PREFIX}*"))
        suffix = f".{secrets.token_hex(4)}"
        self.writer = SummaryWriter(self._folder, purge_step=self._purge_step, filename_suffix=suffix)
        self._is_closed = False
        self._purge_step = None
        self._file = next(self._folder.glob(f"*{suffix}"))
        # Readers take files in the order of their names, which a second, a host or a clock can upset.
        if earlier and earlier[-1] > self._file:
            for number, file in enumerate(earlier):
                file.rename(file.with_name(f"{_PREFIX}{number:010d}{suffix}.earlier"))
