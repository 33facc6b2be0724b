"""Child processes that can neither block their parent nor outlive it.

loky does not serve: its workers outlive a parent's `kill -9` or SIGHUP, and their own children outlive them.
"""

import contextlib
import gc
import math
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import weakref
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import IO, Any

import cloudpickle
import psutil

GRACE_SECONDS = 2.0  # for a child to exit by itself
TICK_SECONDS = 0.05
_GONE = b"\0gone\n"
_LATE = b"\0late\n"


@contextlib.contextmanager
def environment(values: Mapping[str, str]) -> Iterator[None]:
    """Within the block, this process and those that it starts have these variables."""
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            os.environ.pop(name, None)
        os.environ.update(before)


def descendants(pid: int) -> list[psutil.Process]:
    with contextlib.suppress(psutil.Error):
        return psutil.Process(pid).children(recursive=True)
    return []


def kill_tree(pid: int) -> None:
    """End a process that we started, its descendants, and the orphans in any group that they lead."""
    for member in (*(process.pid for process in descendants(pid)), pid):
        with contextlib.suppress(OSError, AttributeError):  # Windows has no groups
            os.killpg(member, signal.SIGKILL)
        with contextlib.suppress(psutil.Error):
            psutil.Process(member).kill()


def guard(pid: int, stack: contextlib.ExitStack) -> None:
    """If we die before `stack` closes, however we do, a tiny process sees its input end and kills `pid`."""
    code = f"import os, site; os.read(0, 1); site.main(); import {__name__} as m; m.kill_tree({pid})"
    stack.callback(stack.enter_context(_start([sys.executable, "-SPc", code], env=_for_python())).kill)


class Child:
    """A program on pipes. It ends with its descendants at `close` or `kill`, when dropped, or when we end."""

    def __init__(self, command: Sequence[str], **options: Any) -> None:
        source, sink = os.pipe()
        self._output = os.fdopen(source, "rb")
        alarm = os.fdopen(sink, "wb", 0)
        self.process = _start(command, stdout=alarm, **options)
        self._patience = [math.inf]
        guard(self.process.pid, tree := contextlib.ExitStack())
        tree.callback(kill_tree, self.process.pid)
        lock = threading.RLock()

        def end_tree() -> None:
            """Once only, and as soon as the child dies, for its pid may then go to a stranger."""
            with lock:
                tree.close()

        self._end_tree = end_tree
        watched = self.process, self._patience, end_tree, alarm
        threading.Thread(target=_watch, args=watched, daemon=True).start()
        #: Closes the child's input, and gives it a moment to exit in good order, which flushes its files.
        self.close = weakref.finalize(self, _close, self.process, end_tree, self._output)

    def allow(self, seconds: float = math.inf) -> None:
        """Kill the child after this long, unless this is called again first."""
        self._patience[0] = seconds

    def write_line(self, line: bytes) -> None:
        assert self.process.stdin
        with contextlib.suppress(OSError):  # it is dead, which the next read reports
            self.process.stdin.write(line + b"\n")
            self.process.stdin.flush()

    def read_line(self, limit: int = -1) -> bytes:
        """Raises `TimeoutError` if the child has been killed for lateness, and `EOFError` if it is gone."""
        line = self._output.readline(limit)
        if line and not line.endswith((_GONE, _LATE)):
            return line
        self.close()
        raise TimeoutError if line.endswith(_LATE) else EOFError

    def kill(self) -> None:
        self._end_tree()
        self.close()


class PythonChild(Child):
    """Runs `function(messages, reply, *arguments)`, where `messages` yields what we `send` until we `close`.

    It does not import `__main__` again, so a script needs no guard. What it prints goes to standard error.
    """

    def __init__(self, function: Callable[..., object], *arguments: object, **options: Any) -> None:
        code = f"import gc; gc.disable(); import {__name__} as m; m._serve()"
        super().__init__([sys.executable, "-Pc", code], env=_for_python(**options.pop("env", {})), **options)
        self.send((function, arguments))

    def send(self, message: object) -> None:
        self.write_line(b64encode(cloudpickle.dumps(message)))

    def receive(self, seconds: float = math.inf) -> Any:
        """The next thing that the child gave to `reply`."""
        self.allow(seconds)
        try:
            return pickle.loads(b64decode(self.read_line()))
        except BaseException:
            self.kill()  # its next reply could answer an old question
            raise
        finally:
            self.allow()


def _start(command: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
    """Out of reach of the terminal's Ctrl-C, which is for the parent. Windows has groups, and no sessions."""
    group = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, start_new_session=True, creationflags=group, **options
    )


def _for_python(**more: str) -> dict[str, str]:
    return {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), **more}


def _watch(
    process: subprocess.Popen[bytes], patience: list[float], end_tree: Callable[[], None], alarm: IO[bytes]
) -> None:
    # Counting ticks, unlike reading a clock, forgives the time that a suspended job stands still.
    while process.poll() is None and patience[0] >= 0:
        patience[0] -= TICK_SECONDS
        time.sleep(TICK_SECONDS)
    late = process.poll() is None
    end_tree()
    with alarm, contextlib.suppress(OSError):  # an orphan may hold the pipe open, so the reader is told
        alarm.write(_LATE if late else _GONE)


def _close(process: subprocess.Popen[bytes], end_tree: Callable[[], None], output: IO[bytes]) -> None:
    assert process.stdin
    # Once it has exited, nothing leads to those that left its group.
    strays = descendants(process.pid) if process.poll() is None else []
    try:
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            process.stdin.close()
            process.wait(GRACE_SECONDS)
    finally:
        end_tree()
        for stray in filter(psutil.Process.is_running, strays):
            kill_tree(stray.pid)
        process.wait()
        output.close()


def _serve() -> None:
    """A `PythonChild` takes the pipes for itself, so that what it runs can neither read nor spoil them."""
    messages = map(pickle.loads, map(b64decode, os.fdopen(os.dup(0))))
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    function, arguments = next(messages)
    gc.freeze()  # what was imported is no garbage, and searching it would take a third of a short life
    gc.enable()

    def reply(message: object) -> None:
        replies.write(b64encode(pickle.dumps(message)).decode() + "\n")
        replies.flush()

    with contextlib.suppress(BrokenPipeError):
        function(messages, reply, *arguments)
