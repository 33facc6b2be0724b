"""Letting a run save before Ctrl-C or SIGTERM ends it."""

import contextlib
import os
import signal
import threading
from collections.abc import Iterator

from stable_baselines3.common.callbacks import BaseCallback


class Interruption(BaseCallback):
    """Holds back the first Ctrl-C or SIGTERM until the run is saved. A second one acts at once."""

    signal_number = 0

    def handle(self, number: int, _: object) -> None:
        first, self.signal_number = not self.signal_number, number
        if not first:
            self.deliver()
        with contextlib.suppress(OSError):  # not `print`, which the signal may have interrupted
            os.write(2, b"\nStopping after this rollout, to save. A second signal stops at once.\n")

    def deliver(self) -> None:
        if self.signal_number == signal.SIGINT:
            raise KeyboardInterrupt
        if self.signal_number:
            raise SystemExit(128 + self.signal_number)

    def _on_step(self) -> bool:
        if self.signal_number:
            self.model.request_stop()  # type: ignore[attr-defined]
        return True


@contextlib.contextmanager
def saving_first() -> Iterator[Interruption]:
    interruption = Interruption()
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    usual = {number: signal.signal(number, interruption.handle) for number in numbers}
    try:
        yield interruption
        interruption.deliver()
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
