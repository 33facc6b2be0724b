"""`sb3:FILE.zip`: a model that sb3-contrib's `MaskablePPO` saved."""

import pickle
import re
import warnings
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecNormalize
from torch import Tensor, nn

from ...envs import Game
from ...networks.devices import find_device
from ...runtime.errors import InputError, TronoWarning
from ..names import AgentName, check_options
from ..network_agent import NetworkAgent, get_weights
from ..storage.checkpoint import fingerprint


class ActorCritic(nn.Module):
    """A `MaskablePPO` policy, called as our networks are."""

    def __init__(self, policy: Any) -> None:
        super().__init__()
        self.policy = policy

    def forward(self, observation: Tensor) -> tuple[Tensor, Tensor]:
        logits, values = self.outputs(observation)
        return logits, values.clamp(-1, 1)

    def outputs(self, observation: Tensor) -> tuple[Tensor, Tensor]:
        policy = self.policy
        features = self.policy.extract_features(observation)
        for_actor, for_critic = (features, features) if policy.share_features_extractor else features
        logits = policy.action_net(policy.mlp_extractor.forward_actor(for_actor))
        return logits, policy.value_net(policy.mlp_extractor.forward_critic(for_critic))[:, 0]


class NormalizedActorCritic(ActorCritic):
    """With `VecNormalize`'s scaling of observations done, and its scaling of rewards undone."""

    def __init__(self, policy: Any, statistics: Any) -> None:
        super().__init__(policy)
        mean = 0.0
        deviation = 1.0
        clip = 1.0
        reward = 1.0
        if statistics.norm_obs:
            mean = statistics.obs_rms.mean
            clip = statistics.clip_obs
            deviation = np.sqrt(statistics.obs_rms.var + statistics.epsilon)
        if statistics.norm_reward:
            reward = np.sqrt(statistics.ret_rms.var + statistics.epsilon)
        self.mean, self.deviation, self.clip, self.reward = (
            nn.Buffer(torch.tensor(value, dtype=torch.float32)) for value in (mean, deviation, clip, reward)
        )

    def forward(self, observation: Tensor) -> tuple[Tensor, Tensor]:
        logits, values = self.outputs(
            ((observation - self.mean) / self.deviation).clamp(-self.clip, self.clip)
        )
        return logits, (values * self.reward).clamp(-1, 1)


def load(
    name: AgentName, game: Game, seed: int | None, device: str, require_trust: Callable[[str], None]
) -> NetworkAgent:
    check_options(name, ("normalize",))
    path = name.rest
    if not zipfile.is_zipfile(path):
        raise InputError(f"{path} is missing, or is not a zip file that Stable-Baselines3 saved")
    require_trust(f"{path} holds pickles, which can run any code")
    target = find_device(device)
    try:
        with torch.random.fork_rng(devices=[]):
            # The stored seed would reseed the caller's global generators, and the buffer is never used.
            model = MaskablePPO.load(
                path, device="cpu", custom_objects={"seed": None, "n_steps": 2, "n_envs": 1}
            )
    except Exception as error:
        raise InputError(
            f"cannot load {path} as a MaskablePPO model: {type(error).__name__}: {error}"
        ) from error
    found = model.observation_space.shape, int(getattr(model.action_space, "n", 0))
    if found != (wanted := (game.encoding.shape, len(game.actions))):
        raise InputError(
            f"{path} does not play {game.name}: its observations and actions are {found}, not {wanted}"
        )
    network = (
        _as_trained(model, Path(path), name.options.get("normalize")).to(target).eval().requires_grad_(False)
    )
    agent = NetworkAgent(game, network, seed)
    agent.fingerprint = fingerprint(repr(network), get_weights(network))
    return agent


def _as_trained(model: MaskablePPO, path: Path, named: str | None) -> ActorCritic:
    """The file lacks `VecNormalize`'s statistics, but has the last observations, which show its work."""
    if named == "none":
        return ActorCritic(model.policy)
    seen = model._last_obs
    wrapped = model._last_original_obs is not None
    scaled = wrapped if not isinstance(seen, np.ndarray) else bool(((seen < 0) | (seen > 1)).any())
    file = Path(named).expanduser() if named else _statistics_beside(path) if wrapped else None
    if file:
        statistics = _read_statistics(file)
        if statistics.observation_space.shape != model.observation_space.shape or (
            seen is not None and statistics.norm_obs != scaled
        ):
            raise InputError(f"{file} is not the VecNormalize that {path} was trained under")
        return NormalizedActorCritic(model.policy, statistics)
    advice = f"name its statistics, as in sb3(normalize=vecnormalize.pkl):{path}"
    if scaled:
        raise InputError(f"{path} was trained on observations that VecNormalize or the like scaled; {advice}")
    if wrapped:
        warnings.warn(f"the values of {path} may be on VecNormalize's scale; {advice}", TronoWarning, 2)
    return ActorCritic(model.policy)


def _statistics_beside(path: Path) -> Path | None:
    """Where `CheckpointCallback` and RL Zoo put them. A file of any other name may be another model's."""
    places = [path.with_suffix("") / "vecnormalize.pkl"]
    checkpoint = re.fullmatch(r"(.*)_(\d+_steps)", path.stem)
    if checkpoint:
        places.append(path.with_name(f"{checkpoint[1]}_vecnormalize_{checkpoint[2]}.pkl"))
    return next(filter(Path.is_file, places), None)


def _read_statistics(file: Path) -> VecNormalize:
    try:
        statistics = pickle.loads(file.read_bytes())  # `VecNormalize.load` wants an env to wrap
    except Exception as error:
        raise InputError(f"cannot read {file} as a VecNormalize: {type(error).__name__}: {error}") from error
    if not isinstance(statistics, VecNormalize):
        raise InputError(f"{file} holds a {type(statistics).__name__}, not what VecNormalize.save writes")
    return statistics
