"""The self-play loop as a Stable-Baselines3 algorithm. `SelfPlayPPO` adds what is learned from a rollout."""

import math
import os
import time
import warnings
from abc import abstractmethod
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, Self

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback, CallbackList
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import MaybeCallback
from stable_baselines3.common.utils import configure_logger
from stable_baselines3.common.vec_env import VecEnv
from torch import nn

from ..agents import load_agent
from ..agents.checkpoint import CheckpointHeader, read_header, read_tensors, write_tensors
from ..agents.network import NetworkAgent, check_trust, get_weights, set_weights
from ..agents.networks.catalogue import build_network, describe_network
from ..agents.networks.running import find_device
from ..agents.policy import sample_slots
from ..envs import Game
from ..envs.layout import Array
from ..envs.registry import as_game, register_game
from ..runtime.errors import InputError, TronoWarning
from ..runtime.seeds import derive_seed, generator
from .collector import Collector, Plan
from .league import League
from .machine import Spread, check_memory, count_threads, thread_team, use_bfloat16
from .monitor import ProgressBar, game_statistics
from .rollout import Games, Rollout
from .settings import Hyperparameters
from .starts import new_games

DEFAULT_NETWORK = "relational"
_SCHEDULES = ("learning_rate", "clip_range", "ent_coef")
_UNSTEADY_LAYERS = (nn.modules.batchnorm._BatchNorm, nn.modules.dropout._DropoutNd)


class SelfPlayAlgorithm(BaseAlgorithm):
    """Each hyperparameter is also an attribute, which a callback may change between rollouts."""

    policy: nn.Module  # type: ignore[assignment]
    seed: int
    n_steps: int
    batch_size: int
    n_epochs: int
    gamma: float
    gae_lambda: float
    clip_range_vf: float | None
    normalize_advantage: bool
    vf_coef: float
    max_grad_norm: float
    target_kl: float | None
    average_dice: bool
    start_share: float
    heuristic_weight: float

    def __init__(
        self,
        game: Game | str = "throne",
        *,
        network: str | Callable[..., nn.Module] | None = None,
        network_kwargs: Mapping[str, Any] | None = None,
        init: str | os.PathLike[str] | None = None,
        seed: int | None = None,
        device: str | torch.device = "cpu",
        tensorboard_log: str | None = None,
        verbose: int = 0,
        trust_code: bool = False,
        **hyperparameters: Any,
    ) -> None:
        schedules = {
            name: hyperparameters.pop(name) for name in _SCHEDULES if callable(hyperparameters.get(name))
        }
        self.settings = Hyperparameters.check(hyperparameters)
        self.game = as_game(game)
        register_game(type(self.game))
        check_memory(self.game, self.settings)
        seed = derive_seed(None) if seed is None else seed
        logging: dict[str, Any] = {"tensorboard_log": tensorboard_log, "verbose": verbose}
        super().__init__(
            BasePolicy, None, learning_rate=0.0, device=find_device(device), seed=seed, **logging
        )
        vars(self).update(self.settings.model_dump() | schedules)
        self.n_envs = self.settings.num_envs
        self.observation_space = spaces.Box(0, 1, self.game.encoding.shape, np.float32)
        self.action_space = spaces.Discrete(len(self.game.actions))
        self.threads = count_threads(self.settings, self.device)
        self.bfloat16 = use_bfloat16(self.settings.precision, self.device)

        self._network, self._network_kwargs = network or DEFAULT_NETWORK, dict(network_kwargs or {})
        start = None if init is None else self._load_init(init, network is None, trust_code)
        self._setup_model()
        if start is not None:
            set_weights(self.policy, get_weights(start.network), str(init))
        self.league = League(self.game, self.settings, str(self.device), trust_code)
        self.games = new_games(
            self.game, self.n_envs, self.start_share * self.curriculum, generator(seed, "starts")
        )
        self.rollouts = 0
        self.seconds = 0.0  # spent in `learn`
        self.config: dict[str, Any] = {
            "seed": seed,
            **self.settings.model_dump(),
        }  # what checkpoints tell of training
        self._stop_requested = False
        self._predict_rng = generator(seed, "predict")

    def _load_init(self, init: str | os.PathLike[str], adopt_network: bool, trust_code: bool) -> NetworkAgent:
        agent = load_agent(init, self.game, trust_code=trust_code)
        if not isinstance(agent, NetworkAgent) or agent.header is None:
            raise InputError(f"init needs a checkpoint, and {init} is none")
        if adopt_network:
            self._network = agent.header.network
            self._network_kwargs = agent.header.network_kwargs | self._network_kwargs
        return agent

    def _setup_model(self) -> None:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(derive_seed(self.seed, "network"))
            self.policy = build_network(self._network, self.game, self._network_kwargs).to(self.device)
        if unsteady := {
            type(layer).__name__ for layer in self.policy.modules() if isinstance(layer, _UNSTEADY_LAYERS)
        }:
            warnings.warn(
                f"the network has {' and '.join(sorted(unsteady))}, which would move PPO's probability "
                "ratio from 1 before any update; it is kept in eval mode, so such layers do nothing",
                TronoWarning,
                stacklevel=3,
            )
        self.policy.eval()
        self.weights = [weight for weight in self.policy.parameters() if weight.requires_grad]
        if not self.weights:
            raise InputError("the network has no weights to train")
        self.optimizer = torch.optim.Adam(self.weights, betas=(0.9, 0.99), eps=1e-6, fused=True)

    @abstractmethod
    def train(self, rollout: Rollout, spread: Spread) -> None:
        """Learn from one rollout. `spread` is a `map` over the training threads."""

    @property
    def progress(self) -> float:
        """How much of the budget is used, from 0 to 1."""
        return 1 - self._current_progress_remaining

    @property
    def curriculum(self) -> float:
        """How much of the curriculum is left, from 1 to 0."""
        steps = self.settings.curriculum_timesteps
        return max(0.0, 1 - self.num_timesteps / steps) if steps else 0.0

    def current(self, name: str) -> float:
        """The value of `learning_rate`, `ent_coef` or `clip_range` at this point of training."""
        if callable(value := getattr(self, name)):
            return float(value(self._current_progress_remaining))
        return value * (1 - self.progress * (1 - getattr(self, f"{name}_final_scale", 1)))

    def learn(  # type: ignore[override]
        self,
        total_timesteps: float | None = None,
        callback: MaybeCallback = None,
        log_interval: int | None = 1,
        tb_log_name: str = "SelfPlayPPO",
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
        *,
        max_minutes: float | None = None,
    ) -> Self:
        """Train for `total_timesteps` of the learner's decisions or `max_minutes`, whichever ends first.

        With `reset_num_timesteps=False`, both are added to what has been spent.
        """
        for name, limit in (("total_timesteps", total_timesteps), ("max_minutes", max_minutes)):
            if limit is not None and not (isinstance(limit, Real) and limit > 0):
                raise InputError(f"{name} must be a number above 0, not {limit!r}")
        if total_timesteps is None and max_minutes is None:
            raise InputError("learn() needs total_timesteps or max_minutes")
        if reset_num_timesteps:
            self.num_timesteps, self.seconds = 0, 0.0
        if not self._custom_logger:
            self._logger = configure_logger(
                self.verbose, self.tensorboard_log, tb_log_name, reset_num_timesteps
            )
        callback = self._init_callback(callback)
        return self.learn_until(
            self.num_timesteps + (total_timesteps or math.inf),
            self.seconds + 60 * (max_minutes or math.inf),
            CallbackList([callback, ProgressBar()]) if progress_bar else callback,
            log_interval,
        )

    def learn_until(
        self, steps: float, seconds: float, callback: BaseCallback, log_interval: int | None = 1
    ) -> Self:
        """`learn`, with limits on the totals so far, as a resumed run needs."""
        self._total_timesteps = total_timesteps = steps  # type: ignore[assignment]
        self._stop_requested, self.start_time = False, time.time_ns()
        self._current_progress_remaining = max(
            0.0, 1 - max(self.num_timesteps / steps, self.seconds / seconds)
        )
        collectors = [Collector(self.game) for _ in range(self.threads)]
        callback.init_callback(self)
        callback.on_training_start(locals(), globals())
        clock = time.perf_counter()
        try:
            with thread_team(self.threads) as spread:
                while self.progress < 1 and not self._stop_requested:
                    callback.on_rollout_start()
                    steps_before, seconds_before = self.num_timesteps, self.seconds
                    rollout = self.collect_rollout(collectors, spread)
                    if not self._announce(rollout, callback):
                        break
                    self.train(rollout, spread)
                    self.league.admit(self.policy, self.num_timesteps)
                    self.seconds += -clock + (clock := time.perf_counter())
                    self._current_progress_remaining = max(
                        0.0, 1 - max(self.num_timesteps / steps, self.seconds / seconds)
                    )
                    if log_interval and self.rollouts % log_interval == 0:
                        self._log(
                            rollout, (self.num_timesteps - steps_before) / (self.seconds - seconds_before)
                        )
        finally:
            for collector in collectors:
                collector.close()
            callback.on_training_end()
        return self

    def request_stop(self) -> None:
        """End `learn` after the current rollout has been learned from. A signal handler may call this."""
        self._stop_requested = True

    def collect_rollout(self, collectors: list[Collector], spread: Spread) -> Rollout:
        self.league.seat(self.games, self.rollouts, generator(self.seed, "league", self.rollouts))
        fade, members = self.curriculum, self.league.agents()
        plan = Plan(
            self.n_steps,
            self.start_share * fade,
            self.average_dice,
            self.heuristic_weight * fade > 0,
            self.bfloat16,
        )
        edges = np.linspace(0, self.n_envs, len(collectors) + 1).astype(int)

        def collect(share: int) -> tuple[Rollout, Games]:
            games = self.games.take(slice(edges[share], edges[share + 1]))
            rng = generator(self.seed, "rollout", self.rollouts, share)
            return collectors[share].collect(self.policy, games, members, plan, rng)

        parts, games = zip(*spread(collect, range(len(collectors))), strict=True)
        rollout, self.games = Rollout.join(parts), Games.join(games)
        self.league.record(rollout, self.games)
        self.rollouts += 1
        return rollout

    def _announce(self, rollout: Rollout, callback: BaseCallback) -> bool:
        """Count the rollout's steps, and call back once for each, as Stable-Baselines3's own loop would."""
        for step, learned in enumerate(rollout.learned.sum(1).tolist()):
            self.num_timesteps += learned
            rewards, dones = rollout.rewards[step], rollout.endings[step] != 0
            callback.update_locals({"rollout": rollout, "n_steps": step, "rewards": rewards, "dones": dones})
            if not callback.on_step():
                return False
        callback.on_rollout_end()
        return True

    def _log(self, rollout: Rollout, steps_a_second: float) -> None:
        sections = {
            "time": {
                "fps": int(steps_a_second),
                "total_timesteps": self.num_timesteps,
                "time_elapsed": int(self.seconds),
            },
            "rollout": game_statistics(self.game, rollout, self.games),
            "league": self.league.statistics(),
        }
        for section, numbers in sections.items():
            for name, number in numbers.items():
                self.logger.record(f"{section}/{name}", number)
        self.logger.dump(self.num_timesteps)

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
        action_masks: Array | None = None,
    ) -> tuple[Array, None]:
        """Actions for one observation or a batch. An observation may be the AEC env's dict, with its mask."""
        if isinstance(observation, Mapping):
            action_masks = observation["action_mask"] if action_masks is None else action_masks
            observation = observation["observation"]
        if action_masks is None:
            raise InputError("predict() needs action_masks, or an observation dict with an action_mask")
        single = np.ndim(observation) == len(self.game.encoding.shape)
        observations = np.asarray(observation)[None] if single else observation
        probabilities, _ = NetworkAgent(self.game, self.policy).evaluate(
            observations, np.atleast_2d(action_masks)
        )
        if deterministic:
            actions = probabilities.argmax(1)
        else:
            actions = sample_slots(
                probabilities,
                np.full(len(probabilities), probabilities.shape[1], np.int16),
                self._predict_rng,
            )
        return (actions[0, ...] if single else actions), None

    def get_env(self) -> VecEnv:
        """Self-play needs no `VecEnv`, but stock callbacks ask for one. This one has as many games."""
        if self.env is None:
            from ..agents.vec_env import VsBotVecEnv

            self.env = VsBotVecEnv(self.game, self.n_envs, opponent="random", seed=self.seed)
        return self.env

    def header(self) -> CheckpointHeader:
        network, network_kwargs = describe_network(self._network, self._network_kwargs)
        return CheckpointHeader(
            game=self.game.name,
            rules=self.game.rules,
            env_version=self.game.version,
            network=network,
            network_kwargs=network_kwargs,
            step=self.num_timesteps,
            config=self.config,
        )

    def save(self, path: str | os.PathLike[str]) -> None:  # type: ignore[override]
        """Write a checkpoint, in safetensors whatever the file is called. A bare name gets that suffix."""
        write_tensors(_with_suffix(path), self.header(), get_weights(self.policy))

    @classmethod
    def load(  # type: ignore[override]
        cls, path: str | os.PathLike[str], device: str = "cpu", *, trust_code: bool = False, **kwargs: Any
    ) -> Self:
        """A checkpoint's weights, step and hyperparameters, with `kwargs` on top and a new optimiser."""
        path = _with_suffix(path)
        header = read_header(path, CheckpointHeader)
        check_trust(path, header.network, trust_code)
        stored = {k: v for k, v in header.config.items() if k == "seed" or k in Hyperparameters.model_fields}
        if stored.get("opponents") and "opponents" not in kwargs and not trust_code:
            # Loading an opponent can run code, and a file must not make that choice.
            warnings.warn(
                f"{path} was trained against opponents; pass opponents= to go on with them", TronoWarning, 2
            )
            stored = {
                k: v
                for k, v in stored.items()
                if k not in ("opponents", "league_share", "league_size", "learner_side")
            }
        network = {"network": header.network, "network_kwargs": header.network_kwargs}
        model = cls(header.load_game(), device=device, trust_code=trust_code, **(network | stored | kwargs))
        set_weights(model.policy, read_tensors(path), path)
        model.num_timesteps = header.step
        return model

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        return ["policy", "optimizer"], []


def _with_suffix(path: str | os.PathLike[str]) -> str:
    path = os.fspath(path)
    return path if os.path.splitext(path)[1] or os.path.isfile(path) else path + ".safetensors"
