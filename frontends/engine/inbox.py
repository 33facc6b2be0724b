"""A client's lines, read ahead in a thread, so that `stop` is heard while another command waits its turn."""

import collections
import io
import re
import threading
from collections.abc import Iterator

MAX_LINE = 1 << 20  # bytes
MAX_WAITING = 256  # lines


class Inbox:
    def __init__(self, source: io.BufferedIOBase) -> None:
        self.closed = False  # the input has ended, though lines may still wait
        self._waiting = collections.deque[bytes]()
        self._changed = threading.Condition()
        threading.Thread(target=self._fill, args=(source,), daemon=True).start()

    def __iter__(self) -> Iterator[bytes]:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self.closed)
                if not self._waiting:
                    return
                line = self._waiting.popleft()
                self._changed.notify_all()
            yield line

    def commands(self) -> list[bytes]:
        """The first word of each line that waits."""
        with self._changed:
            return [line[:80].split()[0] for line in self._waiting if line[:80].strip()]

    def _fill(self, source: io.BufferedIOBase) -> None:
        try:
            for line in filter(None, _lines(source)):
                with self._changed:
                    self._changed.wait_for(lambda: len(self._waiting) < MAX_WAITING)
                    self._waiting.append(line)
                    self._changed.notify_all()
        finally:
            with self._changed:
                self.closed = True
                self._changed.notify_all()


def _lines(source: io.BufferedIOBase) -> Iterator[bytes]:
    """UCI lets CR, LF or both end a line. One that is too long is cut, to just above the limit."""
    # Python cannot exit while a thread holds the lock of a buffered stdin.
    unbuffered = getattr(source, "raw", source)
    pending = b""
    while chunk := unbuffered.read(MAX_LINE):
        *lines, pending = re.split(rb"[\r\n]", pending[: MAX_LINE + 1] + chunk)
        yield from lines
    yield pending
