"""Starting the other learners, here or on Ray, and linking them to the first."""

import contextlib
import functools
import secrets
import signal
import socket
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from multiprocessing import AuthenticationError
from multiprocessing.connection import Connection, answer_challenge, deliver_challenge

from ...runtime.errors import TronoError, TronoWarning
from ...runtime.executor import Executor
from ...runtime.memory import require_memory
from ...runtime.processes import PythonChild
from .team import PATIENCE_SECONDS, LearnerLostError, Team

START_SECONDS = 600  # for all learners to start, which on a busy cluster includes waiting for its cores
LEARNER_BYTES = 300_000_000  # for Python and torch
LOOPBACK = ("", "127.0.0.1")

Place = tuple[str, str]  # a machine's name and address
Work = Callable[
    [Team, int], None
]  # a further learner's, given its team and its GPU's place after the first's


@contextlib.contextmanager
def started_team(executor: Executor, size: int, work: Work) -> Iterator[Team]:
    """The first learner's view of a team, whose others each do `work` until the block ends."""
    if size == 1:
        yield Team()
        return
    cluster = executor.cluster
    place = cluster.here() if cluster else LOOPBACK
    key = secrets.token_bytes(32)
    with contextlib.ExitStack() as stack:
        with socket.create_server((place[1], 0), backlog=size) as server:
            join = functools.partial(_join, server.getsockname()[:2], key, size, work)
            if cluster:
                tasks = [functools.partial(_join_on_ray, join, rank, cluster.here) for rank in range(1, size)]
                futures = stack.enter_context(cluster.beside_us(tasks))
                ended: list[Callable[[], bool]] = [future.done for future in futures]
            else:
                require_memory(size * LEARNER_BYTES, f"learners={size}")
                children = [PythonChild(_join_here, join, rank) for rank in range(1, size)]
                for child in children:
                    stack.callback(child.close)
                ended = [functools.partial(_has_ended, child) for child in children]

            def lives(rank: int) -> bool:
                return not ended[rank - 1]()

            links = _accept(server, key, size, lives, stack)
        yield stack.enter_context(contextlib.closing(Team(0, size, links, place, lives)))


def _has_ended(child: PythonChild) -> bool:
    return child.process.poll() is not None


def _accept(
    server: socket.socket, key: bytes, size: int, lives: Callable[[int], bool], stack: contextlib.ExitStack
) -> list[Connection]:
    """A link to each other learner. Only one that knows `key` is believed, since messages are pickles."""
    links: dict[int, Connection] = {}
    server.settimeout(PATIENCE_SECONDS)
    deadline = time.monotonic() + START_SECONDS
    while len(links) < size - 1:
        dead = [rank for rank in range(1, size) if not lives(rank)]
        if dead:
            raise LearnerLostError(f"learner {dead[0]} of {size} died as it started")
        if time.monotonic() > deadline:
            raise TronoError(
                f"only {len(links) + 1} of {size} learners started within {START_SECONDS} seconds"
            )
        with contextlib.suppress(OSError, EOFError, AuthenticationError, AssertionError):
            link = stack.enter_context(_as_link(server.accept()[0]))
            if link.poll(10 * PATIENCE_SECONDS):
                answer_challenge(link, key)
                deliver_challenge(link, key)
                links[link.recv()] = link
    return [links[rank] for rank in range(1, size)]


def _as_link(connected: socket.socket) -> Connection:
    connected.setblocking(True)
    connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return Connection(connected.detach())


def _join_here(_: object, __: object, join: Callable[..., None], rank: int) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):  # a scheduler tells every process, and the first must save
        signal.signal(number, signal.SIG_IGN)
    join(rank, LOOPBACK, rank)


def _join_on_ray(join: Callable[..., None], rank: int, here: Callable[[], Place]) -> None:
    join(rank, here(), 0)


def _join(
    address: tuple[str, int], key: bytes, size: int, work: Work, rank: int, place: Place, gpu: int
) -> None:
    link = _as_link(socket.create_connection(address))
    deliver_challenge(link, key)
    answer_challenge(link, key)
    link.send(rank)
    with (
        contextlib.closing(Team(rank, size, [link], place)) as team,
        contextlib.suppress(LearnerLostError),  # which is how the first learner says that it is done
        warnings.catch_warnings(action="ignore", category=TronoWarning),  # it gives them all itself
    ):
        try:
            work(team, gpu)
        except LearnerLostError:
            raise
        except Exception as error:
            error.add_note(f"It arose in learner {rank}:\n{traceback.format_exc()}")
            team.report(error)
