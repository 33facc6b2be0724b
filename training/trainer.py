"""The loop of self-play: collect, call back, learn, log. An algorithm adds what is learned from a rollout."""

import contextlib
import copy
import time
import zlib
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback, CallbackList
from stable_baselines3.common.logger import Logger
from torch import Tensor, nn

from ..agents.loading import AgentLike
from ..agents.network_agent import set_weights
from ..agents.probes import require_no_memory
from ..envs import Game, Legal
from ..envs.layout import Array
from ..networks.catalogue import Network
from ..networks.running import ROW_BLOCK, Outputs, forward_legal, forward_values, is_host, to_device
from ..runtime.code.naming import Code
from ..runtime.errors import InputError, TronoError
from ..runtime.executor import Executor
from ..runtime.seeds import generator
from .algorithms.replay import ReplayBuffer
from .averaging import WeightAverage
from .gradients import Loss, Stats
from .learner import Learner
from .optimizers import (
    build_optimizer,
    learning_rate_of,
    load_optimizer_states,
    optimizer_states,
    set_learning_rate,
    trained_weights,
)
from .parallel.blueprint import Blueprinted, Origin
from .parallel.machine import check_memory, checked_learning_share, shape_team, use_bfloat16
from .parallel.orders import Step, leading
from .parallel.own_state import BUFFERS, OTHERS, WAITING, load_buffers
from .parallel.team import Team
from .parts import Parts, find_parts, warn_of_unsteady_layers
from .selfplay.collector import DIVERGED, sample_policy
from .selfplay.curriculum import Scatter, Variety, new_games, usual_random_plies, usual_random_starts
from .selfplay.league import League
from .selfplay.luck import measure_luck
from .selfplay.monitor import describe_rollout
from .selfplay.playing import Round
from .selfplay.rollout import Games, Rollout, Tally
from .settings import Budget
from .tunable import Tunable

VALUE_ROWS = 2048  # at a time on the CPU, so that a network's activations stay in the cache
DEVICE_VALUE_ROWS = 32_768

_COUNTERS = ("seed", "num_timesteps", "rollouts", "seconds", "_n_updates")


class Trainer(Tunable, metaclass=Blueprinted):
    default_network: ClassVar[str] = "relational"
    #: Whether `train` is written for a team, so that a long run may take a learner for each core unasked.
    many_learners: ClassVar[bool] = False
    #: Whether it can learn from a rollout that older weights played, so that it may take actors unasked.
    learns_from_buffer: ClassVar[bool] = False

    _parts: Parts
    _origin: Origin

    def __init__(
        self,
        game: Game | str = "throne",
        *,
        network: Network | None = None,
        network_kwargs: Mapping[str, Any] | None = None,
        init: AgentLike | None = None,
        seed: int | None = None,
        device: str | torch.device = "cpu",
        trust_code: bool = False,
        **settings: Any,
    ) -> None:
        self._take_settings(settings)
        if "_parts" not in vars(self):  # a further learner is given the first one's
            keywords = network_kwargs or {}
            self._parts = find_parts(
                game, network, self.default_network, keywords, init, self.opponents, seed, device, trust_code
            )
        self.game = self._parts.game
        self.seed = self._parts.seed
        self.device = self._parts.device
        self.config: dict[str, Any] = {}  # of the run, if there is one
        check_memory(self.game, self._settings)
        if self.symmetries and not self.game.symmetries:
            raise InputError(f"symmetries=true needs a game that has some, and {self.game.name} has none")

        self.num_timesteps = 0
        self.rollouts = 0
        self.seconds = 0.0  # spent in `learn`
        self._n_updates = 0
        self._current_progress_remaining = 1.0

        self.policy = self._parts.build_network()
        if not self.train_mode:
            warn_of_unsteady_layers(self.policy)
        decay = 0 if self.decays_by_itself else self.weight_decay
        rate = self.current("learning_rate")
        self.optimizer = build_optimizer(self.policy, len(self.game.actions), self._settings, rate, decay)
        self._average = WeightAverage(self.ema or 0)
        self.league = League(self.game, self._parts.opponents, self._settings)
        self.games = new_games(self.game, self.num_envs, self._variety(), generator(self.seed, "starts"))

        self.team_shape = shape_team(self._settings, self.game, self.device)
        self._other_states: list[dict[str, Any]] = []  # the other learners' own, as last gathered
        self._waiting: Rollout | None = None  # that was played with actors, and is yet to be learned from
        self._last_log: dict[str, float] = {}
        self.latest_figures: dict[str, Any] = {}  # the last that was logged under each name
        self._stop_requested = False
        self._logger = Logger(None, [])
        self._learner = Learner(self, Team())

    def __getstate__(self) -> dict[str, Any]:
        """A copy leaves behind this process's files, threads and team."""
        return vars(self) | {
            "_learner": None,
            "_logger": Logger(None, []),
            "_custom_logger": False,
            "env": None,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._learner = Learner(self, Team())

    # What an algorithm writes.

    def choose_actions(
        self, states: Array, legal: Legal, outputs: Outputs, rng: np.random.Generator
    ) -> Array | Tensor | tuple[Array | Tensor, Mapping[str, Any]]:
        """Choose the actions while games are collected. Several threads may call this at once.

        Args:
            states: Shape `(n, width)`.
            legal: Their legal actions.
            outputs: The network's logits for those, slot by slot, and its values.
            rng: The source of any randomness.

        Returns:
            Action indices of shape `(n,)`, by default sampled from the policy. A dict of arrays with `n` rows
            may follow them, which becomes `rollout.extras`. Its `log_probs` replaces the policy's own.
        """
        actions, log_probs = sample_policy(outputs.logits, legal, rng)
        return actions, {"log_probs": log_probs}

    def complete_rollout(self, rollout: Rollout) -> None:
        """Add to a rollout once it has been played. By default it does nothing.

        Args:
            rollout: One thread's share, to be changed in place.
        """

    def learning_share(self) -> float:
        """About how much of one core's time goes to `train`. Beside actors, the learner plays in the rest."""
        return 0.5

    @classmethod
    def implied_keys(cls, keys: Mapping[str, Any]) -> dict[str, Any]:
        """Defaults of a run that follow from the keys that it is given, as the game does from records."""
        return {}

    def held_out_figures(self) -> dict[str, float]:
        """How well it fits data that it has not learned from, if it has any. A run ends with these."""
        return {}

    @abstractmethod
    def train(self, rollout: Rollout) -> None:
        """Learn from a rollout, by calls of `compute_gradients` and `apply_gradients`.

        Args:
            rollout: This learner's share of the games.
        """

    # What an algorithm calls.

    @property
    def team(self) -> Team:
        return self._learner.team

    @property
    def logger(self) -> Logger:
        return self._logger

    @property
    def saved_policy(self) -> nn.Module:
        """The network that a checkpoint holds: `policy`, or with `ema` a copy with the averaged weights."""
        return self._average.applied_to(self.policy)

    @property
    def bfloat16(self) -> bool:
        return use_bfloat16(self.precision, self.device)

    def tensor(self, array: Array) -> Tensor:
        """Put an array on the model's device, without waiting for it.

        Args:
            array: Of any shape.

        Returns:
            A tensor of the same shape and type.
        """
        return to_device(array, self.device)

    def generator(self, purpose: str) -> np.random.Generator:
        """A random stream of this rollout and this learner, which a resumed run finds again.

        Args:
            purpose: Any text. Streams for different purposes share nothing.

        Returns:
            A new generator.
        """
        rank = [self._learner.rank] if self._learner.rank else []
        return generator(self.seed, purpose, self.rollouts, *rank)

    def run_network(
        self, states: Array, legal: Legal | None = None, network: nn.Module | None = None
    ) -> Outputs:
        """Run the network once, in the training's precision.

        While gradients are taken, the network sees the states under `symmetries`. Each logit keeps its slot.

        Args:
            states: Shape `(n, width)`.
            legal: Their legal actions, if you have them already.
            network: A network to run in place of `policy`, such as a target network.

        Returns:
            `logits` of the shape of `legal.actions`, with about minus infinity in the unused slots, and
            `values` of shape `(n,)`, for whoever decides.
        """
        legal = self.game.legal(states).take(slice(None)) if legal is None else legal
        if torch.is_grad_enabled() and self._has_symmetries:
            group = self.game.all_symmetries
            which = self._draw_symmetries(states)
            legal = group.legal(states, legal, which)
            states = group.states(states, which)
        with self._in_precision():
            return forward_legal(self.policy if network is None else network, self.game, states, legal)

    @torch.no_grad()
    def state_values(self, states: Array) -> Array:
        """The network's values, with no gradient.

        Args:
            states: Shape `(n, width)`.

        Returns:
            White's values, of shape `(n,)`. A finished game has its result.
        """
        values = np.zeros(len(states), np.float32)
        going = np.flatnonzero(~self.game.finished(states))
        size = VALUE_ROWS if is_host(self.device) else DEVICE_VALUE_ROWS
        blocks = (going[first : first + size] for first in range(0, len(going), size))
        with self._in_precision():
            parts = [forward_values(self.policy, self.game, states[rows]) for rows in blocks]
        if parts:
            values[going] = torch.cat(parts).cpu().numpy()
        return self.game.for_white(states, values)

    def measure_luck(self, rollout: Rollout) -> None:
        """Work out each roll's value, less the mean over all that could have been rolled.

        Args:
            rollout: Its `luck` is filled in.
        """
        measure_luck(self.game, rollout, self.state_values)

    def turned(self, states: Array) -> Array:
        """Under `symmetries`, each state as a random one of them shows it. `run_network` does this itself."""
        if not self._has_symmetries:
            return states
        return self.game.all_symmetries.states(states, self._draw_symmetries(states))

    def compute_gradients(self, loss: Loss, *columns: Any) -> Stats:
        """Set the gradients of all that the optimisers hold.

        Args:
            loss: A function of the columns, which each thread calls on its share of the rows. It returns a
                mean over those rows, or that and a dict of numbers to log under `train/`.
            *columns: Arrays or tensors with equally many rows.

        Returns:
            The means of those numbers, and of the loss.
        """
        if self.train_mode:
            self.policy.train()
        try:
            return self._learner.gradients.compute(self.all_optimizers(), loss, columns)
        finally:
            if self.train_mode:
                self.policy.eval()

    def apply_gradients(self) -> None:
        """Average the gradients over the learners, clip them, and take one step of the optimisers."""
        self._learner.gradients.apply(self.all_optimizers(), self.max_grad_norm, self._check_norm)
        self._n_updates += 1

    # The loop. Only the first learner runs it: it reads the clock, calls back, and orders the others.

    def learn_until(
        self,
        budget: Budget,
        executor: Executor,
        watchers: Sequence[BaseCallback] = (),
        callback: BaseCallback | None = None,
        log_interval: int | None = 1,
        pause_at: float = 1.0,
    ) -> None:
        """Train with a team of `team_shape`, up to the share `pause_at` of the budget.

        Unlike a user's `callback`, `watchers` edit no weight.
        """
        total_timesteps = budget.steps  # stock callbacks look for it among the locals
        self._stop_requested = False
        self._measure_progress(budget)
        began = time.perf_counter() - self.seconds
        if self._waiting and not self.team_shape.actors:
            with self.joining(Team()):
                self._catch_up()
        callbacks = CallbackList([*watchers, *filter(None, [callback])])
        callbacks.init_callback(self)  # type: ignore[arg-type]
        with contextlib.ExitStack() as ending, leading(self, executor, callback is not None) as leader:
            callbacks.on_training_start(locals(), globals())
            ending.callback(callbacks.on_training_end)
            asked = self.learners, self.actors, self.threads
            while self.progress < pause_at and not self._stop_requested:
                callbacks.on_rollout_start()
                with leader.ordering(Step.COLLECT):
                    tally = self.collect_rollout()
                if not self._announce(tally, callbacks):
                    break
                if asked != (self.learners, self.actors, self.threads):
                    raise InputError(
                        "learners, actors and threads may change between calls of learn(), not within one"
                    )
                if self._learner.has_actors:
                    self._waiting = self._learner.rollout
                else:
                    with leader.ordering(Step.LEARN):
                        self.learn_from_rollout()
                seconds_before = self.seconds
                self.seconds = time.perf_counter() - began
                self._measure_progress(budget)
                if self.progress >= 1:
                    self._catch_up()
                self._last_log = describe_rollout(self.game, tally, self.games, self.seconds - seconds_before)
                self._last_log |= {f"league/{name}": n for name, n in self.league.statistics().items()}
                if log_interval and self.rollouts % log_interval == 0:
                    self.dump_logs()

    def collect_rollout(self) -> Tally:
        """With actors, the learner learns from the rollout before while they play this one."""
        has_actors = self._learner.has_actors
        if has_actors:
            self.league.admit(self.policy, self.num_timesteps)  # only now do all have the same weights
        learning_share = checked_learning_share(self) if has_actors else None
        plan = Round(
            seed=self.seed,
            number=self.rollouts,
            steps=self.n_steps,
            variety=self._variety(),
            scatter=Scatter(self.scatter_share, self.scatter_league, self.scatter_ageing),
            league_share=self.league_share if self.progress >= self.league_start else 0.0,
            learning_share=learning_share,
        )
        with self._seeded_torch("collect"):
            played = self._learner.self_play.play(self.games, self.league, plan, self._catch_up)
        self._learner.rollout = played.rollout
        self.games = played.games
        self.rollouts += 1
        return played.tally

    def learn_from_rollout(self) -> None:
        """`train`, and what surrounds it. It fails before anything can store weights that have diverged."""
        assert self._learner.rollout
        gradients = self._learner.gradients
        optimizers = self.all_optimizers()
        set_learning_rate(optimizers, self.current("learning_rate"))
        for buffer in self.all_buffers().values():
            buffer.learners = self.team.size
        averaging = self._average.following(self.policy, optimizers.values() if self.ema else ())
        with gradients.watching(optimizers), averaging, self._seeded_torch("train"):
            self.train(self._learner.rollout)
        if self.train_mode:  # BatchNorm's statistics
            self.team.all_reduce([buffer for buffer in self.policy.buffers() if buffer.is_floating_point()])
        self._check_health()
        for name, mean in gradients.means().items():
            self.logger.record(f"train/{name}", mean)
        self.logger.record("train/n_updates", self._n_updates)
        self.logger.record("train/learning_rate", learning_rate_of(self.all_optimizers()))
        if not self._learner.has_actors:
            self.league.admit(self.policy, self.num_timesteps)

    @contextlib.contextmanager
    def joining(self, team: Team) -> Iterator[Learner]:
        """Within the block, the model is one learner of `team`."""
        self._learner = Learner(self, team)
        try:
            with self._learner.working():
                yield self._learner
        finally:
            self._learner = Learner(self, Team())

    def request_stop(self) -> None:
        """End `learn` after the current rollout, where its state is whole. A signal handler may call this."""
        self._stop_requested = True

    def dump_logs(self) -> None:
        """Write the latest rollout's figures, and all else that has been recorded."""
        clock = {"time/total_timesteps": self.num_timesteps, "time/time_elapsed": int(self.seconds)}
        for name, number in (self._last_log | clock).items():
            self.logger.record(name, number)
        self.latest_figures.update(self.logger.name_to_value)
        self.logger.dump(self.num_timesteps)

    # All that a resume needs.

    def state_dict(self) -> dict[str, Any]:
        """A copy of the state of training. A subclass adds its own keys, here and in `load_state_dict`.

        Every random stream comes from the seed and the count of rollouts, so those are the random state.
        """
        self._other_states = self._learner.ask_others() or self._other_states
        live = {
            "policy": self.policy.state_dict(),
            "optimizers": optimizer_states(self.all_optimizers(), self.policy),
            "games": self.games._asdict(),
            "counters": {name: getattr(self, name) for name in _COUNTERS},
            "changed_settings": self.changed_settings(),
        }
        return copy.deepcopy(live) | {
            "league": self.league.state_dict(),
            "weight_average": self._average.state_dict(),
            BUFFERS: {name: buffer.state_dict() for name, buffer in self.all_buffers().items()},
            OTHERS: self._other_states,
            WAITING: self._waiting,
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on from a stored state. A subclass extends this along with `state_dict`.

        Args:
            state: What `state_dict` gave.
        """
        games = Games(**copy.deepcopy(state["games"]))
        if [column.shape for column in games] != [column.shape for column in self.games]:
            raise InputError(f"the state's games are not num_envs={self.num_envs} games of {self.game.name}")
        weights = {name: tensor.cpu().numpy() for name, tensor in state["policy"].items()}
        set_weights(self.policy, weights, "the state")
        self.league.load_state_dict(state["league"], self.policy)
        self._average.load_state_dict(state.get("weight_average", {}))
        self.games = games
        for name, value in (state["counters"] | state["changed_settings"]).items():
            setattr(self, name, value)
        load_optimizer_states(self.all_optimizers(), self.policy, state["optimizers"])
        load_buffers(self.all_buffers(), state)
        self._other_states = list(state[OTHERS])
        self._waiting = copy.deepcopy(state.get(WAITING))

    def all_buffers(self) -> dict[str, ReplayBuffer]:
        return {name: value for name, value in vars(self).items() if isinstance(value, ReplayBuffer)}

    # The rest of the loop.

    def _catch_up(self) -> None:
        if self._waiting:
            self._learner.rollout = self._waiting
            self._waiting = None
            self.learn_from_rollout()

    def _variety(self) -> Variety:
        random_starts = usual_random_starts(self.game) if self.random_starts is None else self.random_starts
        plies = self.random_plies or (usual_random_plies(self.game) if random_starts else 0)
        return Variety(self.start_share * self.curriculum, random_starts, plies)

    @property
    def _has_symmetries(self) -> bool:
        return self.symmetries is not False and bool(self.game.symmetries)

    def _draw_symmetries(self, states: Array) -> Array:
        """From the states and the update's number alone, so that threads may ask in any order."""
        rng = generator(self.seed, "symmetries", self._n_updates, zlib.crc32(states[:1].tobytes()))
        return rng.integers(len(self.game.all_symmetries), size=len(states))

    def _measure_progress(self, budget: Budget) -> None:
        used = max(self.num_timesteps / budget.steps, self.seconds / budget.seconds)
        self._current_progress_remaining = max(0.0, 1 - used)

    def _announce(self, tally: Tally, callback: BaseCallback) -> bool:
        """Count the rollout's steps, and call back once for each, as Stable-Baselines3's own loop would."""
        for step, learned in enumerate(tally.learned.sum(1).tolist()):
            self.num_timesteps += learned
            outcome = {"rewards": tally.rewards[step], "dones": tally.endings[step] != 0}
            callback.update_locals({"rollout": self._learner.rollout, "n_steps": step} | outcome)
            if not callback.on_step():
                return False
        callback.on_rollout_end()
        return True

    def _check_norm(self, norm: Tensor) -> None:
        # A device is asked once a rollout, to spare the wait.
        if is_host(self.device) and not norm.isfinite():
            raise TronoError(f"the loss or its gradient is NaN or infinite at step {self.num_timesteps:,}")

    @torch.no_grad()
    def _check_health(self) -> None:
        logits, values = self.run_network(self.games.states[:ROW_BLOCK])
        size = nn.utils.get_total_norm(trained_weights(*self.all_optimizers().values()))
        if not (size + values.sum() + logits.softmax(1).sum()).isfinite():
            raise TronoError(f"at step {self.num_timesteps:,}, {DIVERGED}")
        if self.rollouts > 1:
            return
        if isinstance(self._parts.network, Code):
            require_no_memory(self.policy, self.game)  # last layers that start at 0 have hidden it so far
        if type(self).train.__module__.startswith("trono."):  # a user's own may step some only now and then
            self._learner.gradients.warn_of_idle(self.all_optimizers())

    @contextlib.contextmanager
    def _seeded_torch(self, purpose: str) -> Iterator[None]:
        """Dropout, and whatever else draws from torch, then repeats in a resumed run."""
        seed = int(self.generator(f"torch {purpose}").integers(2**63))
        on_gpu = self.device.type == "cuda"
        with torch.random.fork_rng(devices=[self.device] if on_gpu else []):
            torch.default_generator.manual_seed(seed)
            if on_gpu:
                with torch.cuda.device(self.device):
                    torch.cuda.manual_seed(seed)
            yield

    def _in_precision(self) -> contextlib.AbstractContextManager[Any]:
        return torch.autocast(self.device.type, torch.bfloat16) if self.bfloat16 else contextlib.nullcontext()
