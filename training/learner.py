"""What a model works with in one process: its team, its threads, and the two jobs that they share."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from .gradients import Gradients
from .parallel.machine import Threads, takes_threads
from .parallel.team import Team
from .selfplay.playing import SelfPlay
from .selfplay.rollout import Rollout


class Learner:
    """It is never stored or sent. Outside of `learn`, a model has one with a team of its own."""

    def __init__(self, model: Any, processes: Team) -> None:
        shape = model.team_shape
        self.rank = processes.rank
        self.has_actors = processes.size > 1 and shape.actors > 0
        self.team = Team() if self.has_actors else processes  # those that share each gradient
        self.threads = Threads(shape.threads, takes_threads(model.device))
        self.self_play = SelfPlay(model, processes, self.threads)
        self.gradients = Gradients(self.team, self.threads)
        self.rollout: Rollout | None = None  # its share of the latest
        #: In the first learner: the others' own states, or `None` while they cannot be asked.
        self.ask_others: Callable[[], list[dict[str, Any]] | None] = lambda: None

    @contextlib.contextmanager
    def working(self) -> Iterator[None]:
        with self.threads.running(), contextlib.closing(self.self_play):
            yield
