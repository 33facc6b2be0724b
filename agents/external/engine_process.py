"""Another program, spoken to line by line."""

import os
import shlex
import shutil
import subprocess
import threading
from collections import deque
from collections.abc import Callable, Iterator
from typing import IO

from ...runtime.errors import AgentError, InputError
from ...runtime.processes import GRACE_SECONDS, Child

MAX_LINE = 1 << 16  # a longer line is read in pieces
_DEBIAN_GAMES = "/usr/games"  # where Debian puts chess engines; not every account has it on its PATH


class EngineProcess(Child):
    """Its `AgentError`s say what the program did, and leave it to the caller to say which program."""

    def __init__(self, command: str) -> None:
        arguments = _split(command)
        try:
            super().__init__(arguments, stderr=subprocess.PIPE)
        except OSError as error:
            raise InputError(f"cannot start the engine {arguments[0]}: {error.strerror}") from error
        self._last_words: deque[str] = deque(maxlen=4)
        self._listener = threading.Thread(
            target=_remember, args=(self.process.stderr, self._last_words), daemon=True
        )
        self._listener.start()

    def send(self, *lines: str) -> None:
        self.write_line("\n".join(lines).encode())

    def read(self, awaited: str, seconds: float) -> Iterator[list[str]]:
        """The words of each line, up to and including the first line that starts with `awaited`."""
        self.allow(seconds)
        try:
            for words in map(str.split, _lines(self.read_line)):
                yield words
                if words[0] == awaited:
                    return
        except TimeoutError:
            raise AgentError(f"did not send {awaited!r} within {seconds:g} seconds") from None
        except EOFError:
            self._listener.join(GRACE_SECONDS)
            said = f", saying {' | '.join(self._last_words)!r}," if self._last_words else ""
            fate = f"exited with status {self.process.returncode}{said}"
            raise AgentError(f"{fate} before it sent {awaited!r}") from None
        finally:
            self.allow()


def _split(command: str) -> list[str]:
    try:
        words = [command] if os.path.isfile(command) else shlex.split(command, posix=os.name != "nt")
    except ValueError as error:
        raise InputError(f"cannot read the engine's command {command!r}: {error}") from error
    program, *arguments = (word.strip('"') if os.name == "nt" else word for word in words or [""])
    program = os.path.expanduser(program)
    found = shutil.which(program) or shutil.which(program, path=_DEBIAN_GAMES)
    if not found:
        fault = "is not a program on the PATH, nor an executable file's path"
        raise InputError(f"the engine {program!r} {fault}")
    return [found, *arguments]


def _lines(read_line: Callable[[int], bytes]) -> Iterator[str]:
    while line := read_line(MAX_LINE):
        text = line.decode("utf-8-sig", "replace").strip()
        if text:
            yield text


def _remember(pipe: IO[bytes], last_words: deque[str]) -> None:
    with pipe:
        last_words.extend(line[:200] for line in _lines(pipe.readline))
