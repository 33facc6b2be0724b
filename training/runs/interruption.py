"""Letting a run save before Ctrl-C, SIGTERM or a closed terminal ends it."""

import contextlib
import os
import signal
import threading
from collections.abc import Iterator
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback

from ...runtime.errors import exit_for_signal


class Interruption(BaseCallback):
    """Holds back Ctrl-C or SIGTERM until the run is saved. A second Ctrl-C acts at once.

    A second SIGTERM does not, because a scheduler and a parent process may each send one.
    """

    signal_number = 0

    def __init__(self) -> None:
        super().__init__()
        self.usual: dict[int, Any] = {}  # the handlers that this one stands in for

    def handle(self, number: int, _: object) -> None:
        first = not self.signal_number
        self.signal_number = number
        if first:
            with contextlib.suppress(OSError):  # not `print`, which the signal may have interrupted
                os.write(2, b"\nStopping after this rollout, to save. Ctrl-C now stops at once.\n")
        elif number == signal.SIGINT:
            self.deliver()

    def deliver(self) -> None:
        if not self.signal_number:
            return
        if callable(handler := self.usual[self.signal_number]):
            handler(self.signal_number, None)
        exit_for_signal(self.signal_number)

    def _on_step(self) -> bool:
        if self.signal_number:
            self.model.request_stop()  # type: ignore[attr-defined]
        return True


@contextlib.contextmanager
def saving_first() -> Iterator[Interruption]:
    interruption = Interruption()
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM, *([signal.SIGHUP] if os.name == "posix" else [])):
            if signal.getsignal(number) not in (signal.SIG_IGN, None):  # `None`: set outside Python
                interruption.usual[number] = signal.signal(number, interruption.handle)
    try:
        yield interruption
        interruption.deliver()
    finally:
        for held, handler in interruption.usual.items():
            signal.signal(held, handler)
