"""Stable-Baselines3's methods, as a thin face on the trainer."""

import inspect
import math
import os
import time
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import MaybeCallback
from stable_baselines3.common.utils import configure_logger
from stable_baselines3.common.vec_env import VecEnv
from torch import nn

from ..agents.loading import Loader
from ..agents.network_agent import NetworkAgent, get_weights, set_weights
from ..agents.policy import sample_slots
from ..agents.restoring import described, find_network, require_same_outputs, with_probes
from ..agents.storage.checkpoint import CheckpointHeader, read_header, read_tensors, write_tensors
from ..envs import Game
from ..envs.layout import Array
from ..envs.registry import game_code
from ..runtime.code.naming import Code, warn_of_scripts
from ..runtime.errors import InputError, TronoWarning
from ..runtime.executor import open_executor
from ..runtime.files import PathLike
from ..runtime.paths import ELIDED, with_home_expanded
from ..runtime.seeds import generator
from ..runtime.values import positive_number
from .optimizers import match_layouts
from .parallel.blueprint import own_keywords
from .parallel.machine import choose_team
from .progress import ProgressBar
from .selfplay.league import freeze
from .settings import OBJECT, Budget
from .trainer import Trainer

_LEAGUE_KEYS = ("opponents", "league_share", "league_size", "learner_side")


class SelfPlayAlgorithm(Trainer, BaseAlgorithm):
    """The base of every algorithm. It is a Stable-Baselines3 algorithm whose first argument is a game.

    A subclass writes `train`, and may declare `Settings`, `choose_actions` and `complete_rollout`. With
    several learners, each builds the model in a process of its own, and has a share of the games.

    Args:
        game: The game, or its name.
        tensorboard_log: A folder for TensorBoard's files.
        verbose: With 1, the log is printed.
        **keywords: `network`, `network_kwargs`, `init`, `seed`, `device`, `trust_code`, and each field of the
            class's `Settings`. They mean what the config keys of those names do.
    """

    policy: nn.Module  # type: ignore[assignment]
    seed: int

    def __init__(
        self,
        game: Game | str = "throne",
        *,
        tensorboard_log: str | None = None,
        verbose: int = 0,
        **keywords: Any,
    ) -> None:
        BaseAlgorithm.__init__(self, BasePolicy, None, 0.0, tensorboard_log=tensorboard_log, device="cpu")
        Trainer.__init__(self, game, **keywords)
        self.verbose = verbose
        self.n_envs = self.num_envs
        self.observation_space = spaces.Box(0, 1, self.game.encoding.shape, np.float32)
        self.action_space = spaces.Discrete(len(self.game.actions))
        self._predict_rng = generator(self.seed, "predict")

    __init__.__signature__ = inspect.signature(Trainer.__init__)  # type: ignore[attr-defined]  # for `help`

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
        """Train until either budget is spent.

        Args:
            total_timesteps: The budget in the learner's decisions.
            callback: A callback of Stable-Baselines3, a list of them, or a function.
            log_interval: The rollouts between two writes of the log.
            tb_log_name: The run's name in TensorBoard.
            reset_num_timesteps: With `False`, both budgets are added to what has been spent.
            progress_bar: Show progress on standard error.
            max_minutes: The budget in time.
            ray: The address of a Ray cluster for the other learners, or `"local"`.

        Returns:
            The model itself.
        """
        for name, limit in (("total_timesteps", total_timesteps), ("max_minutes", max_minutes)):
            if limit not in (None, math.inf):  # with inf, a callback ends it
                positive_number(name, limit)
        if total_timesteps is None and max_minutes is None:
            raise InputError("learn() needs total_timesteps or max_minutes")
        if reset_num_timesteps:
            self.num_timesteps = 0
            self.seconds = 0.0
        if not self._custom_logger:
            name = tb_log_name or type(self).__name__
            self._logger = configure_logger(self.verbose, self.tensorboard_log, name, reset_num_timesteps)
        steps = self.num_timesteps + (total_timesteps or math.inf)
        seconds = self.seconds + 60 * (max_minutes or math.inf)
        budget = Budget(steps, seconds)
        watchers = [ProgressBar()] if progress_bar else []
        with open_executor(ray=ray, device=str(self.device)) as executor:
            self.team_shape = choose_team(self, budget, executor)
            self.learn_until(budget, executor, watchers, as_callback(self, callback), log_interval)
        return self

    def learn_until(self, budget: Budget, *arguments: Any, **keywords: Any) -> None:
        self._total_timesteps = budget.steps  # type: ignore[assignment]  # stock callbacks read these two
        self.start_time = time.time_ns()
        super().learn_until(budget, *arguments, **keywords)

    def save(self, path: PathLike) -> None:  # type: ignore[override]
        """Write a checkpoint, which holds the weights and the settings, and no optimiser.

        Args:
            path: It is safetensors whatever it is called. A bare name gets that suffix.
        """
        is_bare = not (Path(path).suffix or os.path.isfile(path))
        file = os.fspath(path) + (".safetensors" if is_bare else "")
        write_tensors(file, self.header(), get_weights(self.saved_policy))
        if not self.config:  # a run has said so already
            warn_of_scripts([self.network_code, game_code(type(self.game))], "its checkpoints load", 2)

    @classmethod
    def load(  # type: ignore[override]
        cls, path: PathLike, device: str = "cpu", *, trust_code: bool = False, **kwargs: Any
    ) -> Self:
        """Build a model from a checkpoint, with a new optimiser.

        Args:
            path: The checkpoint.
            device: Where it trains.
            trust_code: Let the checkpoint run the code that it names.
            **kwargs: Settings that replace the stored ones.

        Returns:
            A model with the checkpoint's weights, step and settings.
        """
        file = _find_checkpoint(path)
        header = read_header(file, CheckpointHeader)
        game = header.load_game(file, trust_code)
        keys = {"seed", *cls.Settings.model_fields, *own_keywords(cls)}
        stored = {key: value for key, value in header.config.items() if key in keys}
        # Loading an opponent can run code, and a file must not make that choice.
        opponents = [] if "opponents" in kwargs else list(map(str, stored.get("opponents") or []))
        if any(not trust_code or name.startswith(OBJECT) or ELIDED in name for name in opponents):
            message = f"{file} was trained against opponents; pass opponents= to go on with them"
            warnings.warn(message, TronoWarning, 2)
            stored = {key: value for key, value in stored.items() if key not in _LEAGUE_KEYS}
        if "network" not in kwargs:
            Loader(game, device, trust_code).open_checkpoint(file)
            stored["network"], _ = find_network(file, header, read_tensors(file), game)
        stored["network_kwargs"] = with_home_expanded(header.network_kwargs)
        model = cls(game, device=device, trust_code=trust_code, **(stored | kwargs))
        model.set_parameters(file)
        require_same_outputs(model.policy, header, game, file)
        model.num_timesteps = header.step
        model.rollouts = header.step  # counting on from there, it does not play its first games' dice again
        return model

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
        action_masks: Array | None = None,
    ) -> tuple[Array, None]:
        """Choose legal actions from observations.

        Args:
            observation: One of shape `game.encoding.shape`, a batch of them, or the AEC environment's dict.
            state: Is not used.
            episode_start: Is not used.
            deterministic: Take the likeliest action, and do not sample.
            action_masks: Shape `(actions,)` or `(n, actions)`. Without it, the legal actions are worked out
                from the observation.

        Returns:
            An action index for each observation, and `None`.
        """
        if isinstance(observation, Mapping):
            action_masks = observation["action_mask"] if action_masks is None else action_masks
            observation = observation["observation"]
        single = np.ndim(observation) == len(self.game.encoding.shape)
        observations = np.asarray(observation)[None] if single else observation
        if action_masks is None:
            action_masks = self.game.legal_in(observations).mask(len(self.game.actions))
            action_masks[~action_masks.any(1), 0] = 1  # a game that ended before the learner's first decision
        player = NetworkAgent(self.game, self.saved_policy)
        chances, _ = player.evaluate(observations, np.atleast_2d(action_masks))
        counts = np.full(len(chances), chances.shape[1], np.int16)
        actions = chances.argmax(1) if deterministic else sample_slots(chances, counts, self._predict_rng)
        return (actions[0, ...] if single else actions), None

    def as_agent(self, seed: int | None = 0) -> NetworkAgent:
        """The player that a checkpoint saved now would be. Later training does not change it.

        Args:
            seed: Fixes its choices.

        Returns:
            An agent with a copy of the network.
        """
        agent = described(freeze(self.game, self.saved_policy, seed), self.header())
        agent.code = self.network_code
        agent.label = f"{type(self).__name__}@{self.num_timesteps}"
        return agent

    def header(self) -> CheckpointHeader:
        """That of a checkpoint saved now."""
        code = self.network_code
        settings = self.changed_settings() if self.config else self._settings.stored()
        header = CheckpointHeader(
            game=self.game.name,
            rules=self.game.rules,
            env_version=self.game.version,
            network=code.name if code else str(self._parts.network),
            network_kwargs=self._parts.network_kwargs,
            step=self.num_timesteps,
            config=self.config | {"seed": self.seed} | settings,
            probes=[],
        )
        return with_probes(header, self.saved_policy, self.game)

    def set_parameters(self, load_path_or_dict: Any, exact_match: bool = True, device: Any = "auto") -> None:
        """The weights of a checkpoint, or what `get_parameters` gave. Any average of `ema` starts again."""
        if isinstance(load_path_or_dict, Mapping):
            super().set_parameters(dict(load_path_or_dict), exact_match, device)
            for optimizer in self.all_optimizers().values():
                match_layouts(optimizer)
            self._average.forget()
            return
        file = _find_checkpoint(load_path_or_dict)
        read_header(file, CheckpointHeader)
        weights = read_tensors(file)
        if not exact_match:
            weights = {name: weights.get(name, own) for name, own in get_weights(self.policy).items()}
        set_weights(self.policy, weights, file)
        self._average.forget()

    def get_env(self) -> VecEnv:
        """Self-play needs no `VecEnv`, but stock callbacks ask for one. This one has as many games."""
        if self.env is None:
            from ..agents.versus.vec_env import VsBotVecEnv

            self.env = VsBotVecEnv(self.game, self.n_envs, opponent="random", seed=self.seed)
        return self.env

    @property
    def network_code(self) -> Code | None:
        """`None` for a network of ours."""
        return self._parts.network if isinstance(self._parts.network, Code) else None

    def _setup_model(self) -> None:
        """The trainer's constructor has done so."""

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        return ["policy", *filter(str.isidentifier, self.all_optimizers())], []


def as_callback(model: SelfPlayAlgorithm, callback: MaybeCallback) -> Any:
    """One callback for a list or a function, and `None` for none."""
    if not callback:
        return None
    return model._init_callback(list(callback) if isinstance(callback, tuple) else callback)


def _find_checkpoint(path: PathLike) -> Path:
    """Stable-Baselines3's callbacks and its users add or leave out `.zip` at will."""
    name = os.fspath(path)
    files = name, f"{name}.safetensors", f"{name}.zip", f"{name.removesuffix('.zip')}.safetensors"
    return Path(next(filter(os.path.isfile, files), name))
