"""The self-play loop: collect, call back, learn, log. An algorithm adds what is learned from a rollout."""

import contextlib
import inspect
import itertools
import math
import time
import warnings
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback, CallbackList
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.type_aliases import MaybeCallback
from stable_baselines3.common.utils import configure_logger
from torch import Tensor

from ...envs import Game, Legal
from ...envs.layout import Array
from ...networks.running import Outputs, is_host
from ...runtime.errors import InputError, TronoWarning
from ...runtime.executor import Executor, open_executor
from ...runtime.limits import usable_cores
from ...runtime.seeds import generator
from ...runtime.values import positive_number
from ..selfplay.collector import Collector, sample_policy
from ..selfplay.learners import Leader
from ..selfplay.machine import TeamShape, shape_team
from ..selfplay.monitor import ProgressBar, game_statistics
from ..selfplay.rollout import Games, Rollout, Tally
from ..selfplay.team import Team
from .learner import Learner
from .model import SelfPlayModel

# Below these, starting more processes takes longer than they save.
LEAST_STEPS, LEAST_SECONDS = 500_000, 20


class SelfPlayAlgorithm(Learner):
    """A subclass writes `train`, and may declare `Settings`, `choose_actions` and `complete_rollout`.

    With several learners, each is a copy of the model in a process of its own, with a share of the games.
    """

    def __init__(self, game: Game | str = "throne", **keywords: Any) -> None:
        earlier = set(vars(self))
        super().__init__(game, **keywords)
        self._leader = Leader(self)
        self._collectors: list[Collector] = []
        self._rollout: Rollout | None = None
        self._last_log: dict[str, float] = {}
        self._stop_requested = False
        self._inherited = {*vars(self), "_inherited"} - earlier

    __init__.__signature__ = inspect.signature(SelfPlayModel.__init__)  # type: ignore[attr-defined]  # for `help`

    # What an algorithm writes.

    def choose_actions(
        self, states: Array, legal: Legal, outputs: Outputs, rng: np.random.Generator
    ) -> Array | Tensor | tuple[Array | Tensor, Mapping[str, Any]]:
        """An action index for each state, while collecting. By default it samples the policy.

        It may return a dict as well, with a row for each state, which becomes `rollout.extras`. There,
        `log_probs` replaces the policy's own in `rollout.log_probs`. Several threads may call this at once.
        """
        actions, log_probs = sample_policy(outputs.logits, legal, rng)
        return actions, {"log_probs": log_probs}

    def complete_rollout(self, rollout: Rollout) -> None:
        """Add to one thread's share of a rollout, once it has been played."""

    @abstractmethod
    def train(self, rollout: Rollout) -> None:
        """Learn from this learner's share of a rollout, with `compute_gradients` and `apply_gradients`."""

    # Each learner may hold state of its own, such as a replay buffer. The first one's includes the others'.

    def state_dict(self) -> dict[str, Any]:
        return self.shared_state() | {"other_learners": self._leader.gather_states()}

    def shared_state(self) -> dict[str, Any]:
        return super().state_dict() | {"other_learners": []}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        self._leader.states = list(state["other_learners"])

    def added_attributes(self) -> dict[str, Any]:
        """What a subclass has set on the model."""
        return {name: value for name, value in vars(self).items() if name not in self._inherited}

    def __getstate__(self) -> dict[str, Any]:
        """A copy leaves behind this process's files and threads."""
        return vars(self) | {
            "_logger": Logger(None, []),
            "_custom_logger": False,
            "env": None,
            "_sharded": None,
        }

    # The loop.

    def learn(
        self,
        total_timesteps: float | None = None,
        callback: MaybeCallback = None,
        log_interval: int | None = 1,
        tb_log_name: str | None = None,
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
        *,
        max_minutes: float | None = None,
        ray: str | None = None,
    ) -> Self:
        """Train for `total_timesteps` of the learner's decisions or `max_minutes`, whichever ends first.

        With `reset_num_timesteps=False`, both are added to what has been spent. With `ray`, a cluster's
        address or `"local"`, the other learners run there.
        """
        for name, limit in (("total_timesteps", total_timesteps), ("max_minutes", max_minutes)):
            if limit not in (None, math.inf):  # with inf, a callback ends it
                positive_number(name, limit)
        if total_timesteps is None and max_minutes is None:
            raise InputError("learn() needs total_timesteps or max_minutes")
        if reset_num_timesteps:
            self.num_timesteps, self.seconds = 0, 0.0
        if not self._custom_logger:
            name = tb_log_name or type(self).__name__
            self._logger = configure_logger(self.verbose, self.tensorboard_log, name, reset_num_timesteps)
        callback = self._init_callback(callback)
        callback = CallbackList([callback, ProgressBar()]) if progress_bar else callback
        steps = self.num_timesteps + (total_timesteps or math.inf)
        with open_executor(ray=ray, device=self.device.type) as executor:
            seconds = self.seconds + 60 * (max_minutes or math.inf)
            return self.learn_until(steps, seconds, callback, executor, log_interval)

    def learn_until(
        self,
        steps: float,
        seconds: float,
        callback: BaseCallback,
        executor: Executor,
        log_interval: int | None = 1,
    ) -> Self:
        """`learn`, with limits on the totals so far, as a resumed run needs.

        Only the first learner runs this. It reads the clock, calls back, and tells the others what is next.
        """
        self._total_timesteps = total_timesteps = steps  # type: ignore[assignment]
        self._stop_requested, self.start_time = False, time.time_ns()
        self.team_shape = self._shape_team(executor, steps >= LEAST_STEPS and seconds >= LEAST_SECONDS)
        self._measure_progress(steps, seconds)
        callback.init_callback(self)
        callback.on_training_start(locals(), globals())  # stock callbacks read `total_timesteps` here
        asked, began = (self._settings.learners, self._settings.threads), time.perf_counter() - self.seconds
        try:
            with self._leader.leading(
                executor, self.team_shape.learners if self.progress < 1 else 1
            ) as together:
                while self.progress < 1 and not self._stop_requested:
                    callback.on_rollout_start()
                    tally = together("_collect")
                    if not self._announce(tally, callback):
                        break
                    if asked != (self._settings.learners, self._settings.threads):
                        raise InputError(
                            "learners and threads may change between calls of learn(), not within one"
                        )
                    together("_learn")
                    before, self.seconds = self.seconds, time.perf_counter() - began
                    self._measure_progress(steps, seconds)
                    self._last_log = self._describe(tally, self.seconds - before)
                    if log_interval and self.rollouts % log_interval == 0:
                        self.dump_logs()
        finally:
            callback.on_training_end()
        return self

    def request_stop(self) -> None:
        """End `learn` after the current rollout has been learned from. A signal handler may call this."""
        self._stop_requested = True

    def dump_logs(self) -> None:
        """Write the latest rollout's figures, and all else that has been recorded."""
        clock = {"time/total_timesteps": self.num_timesteps, "time/time_elapsed": int(self.seconds)}
        for name, number in (self._last_log | clock).items():
            self.logger.record(name, number)
        self.logger.dump(self.num_timesteps)

    def _shape_team(self, executor: Executor, long_enough: bool) -> TeamShape:
        """A subclass or an outside opponent may not expect to be copied, so only a user's word does that."""
        offered = 1
        if executor.cluster and not self._settings.threads:
            offered = executor.size
        elif self.config and long_enough and is_host(self.device) and not self._settings.threads:
            ours = type(self).__module__.startswith(__name__.rpartition(".")[0])
            outside = any(agent.can_forfeit for agent in self.league.agents().values())
            offered = usable_cores() if ours and not outside and self._leader.can_copy() else 1
        shape = shape_team(self._settings, self.device, offered, bool(executor.cluster))
        if executor.cluster and shape.learners == 1 and executor.size > 1:
            message = "one learner trains on this machine alone; pass learners=N to train on the cluster"
            warnings.warn(message, TronoWarning, 4)
        return shape

    @contextlib.contextmanager
    def _joining(self, team: Team) -> Iterator[None]:
        with super()._joining(team), contextlib.ExitStack() as stack:
            stack.callback(vars(self).update, _collectors=[], _rollout=None)
            self._collectors = [
                stack.enter_context(contextlib.closing(Collector(self))) for _ in range(self.threads)
            ]
            yield

    def _collect(self) -> Tally:
        """The first learner keeps all games and seats the league, so its state is the run's."""
        team, threads = self.team, self.threads
        self.league.seat(self.games, self.rollouts, generator(self.seed, "league", self.rollouts))
        members, unusual = self.league.agents(), (self.start_share * self.curriculum, self.scatter_share)
        edges = np.linspace(0, self.n_envs, team.size * threads + 1).astype(int)
        shares = [slice(*ends) for ends in itertools.pairwise(edges)]
        games = team.hand_out(
            lambda rank: [self.games.take(rows) for rows in shares[rank * threads :][:threads]]
        )

        def play(thread: int) -> Rollout:
            rng = generator(self.seed, "rollout", self.rollouts, team.rank * threads + thread)
            return self._collectors[thread].collect(games[thread], members, self.n_steps, *unusual, rng)

        with self._seeded_torch("collect"):
            self._rollout = Rollout.join(self._spread(play, range(threads)))
        tally = Tally.of(self._rollout)
        if results := team.hand_in((tally, Games.join(games)), "collect"):
            tallies, games = zip(*results, strict=True)
            tally, self.games = Tally.join(tallies), Games.join(games)
            self.league.record(tally, self.games)
        league = self.league.members.values()  # their scores decide who leaves
        for member, score in zip(
            league, team.hand_out(lambda _: [(m.points, m.games) for m in league]), strict=True
        ):
            member.points, member.games = score
        self.rollouts += 1
        return tally

    def _learn(self) -> None:
        assert self._rollout
        with self._updating():
            self.train(self._rollout)
        self.league.admit(self.policy, self.num_timesteps)

    def _measure_progress(self, steps: float, seconds: float) -> None:
        used = max(self.num_timesteps / steps, self.seconds / seconds)
        self._current_progress_remaining = max(0.0, 1 - used)

    def _announce(self, tally: Tally, callback: BaseCallback) -> bool:
        """Count the rollout's steps, and call back once for each, as Stable-Baselines3's own loop would."""
        for step, learned in enumerate(tally.learned.sum(1).tolist()):
            self.num_timesteps += learned
            rewards, dones = tally.rewards[step], tally.endings[step] != 0
            callback.update_locals(
                {"rollout": self._rollout, "n_steps": step, "rewards": rewards, "dones": dones}
            )
            if not callback.on_step():
                return False
        callback.on_rollout_end()
        return True

    def _describe(self, tally: Tally, seconds: float) -> dict[str, float]:
        sections: dict[str, Mapping[str, float]] = {
            "time": {"fps": int(tally.learned.sum() / seconds)},
            "rollout": game_statistics(self.game, tally, self.games),
            "league": self.league.statistics(),
        }
        return {
            f"{section}/{name}": n for section, numbers in sections.items() for name, n in numbers.items()
        }
