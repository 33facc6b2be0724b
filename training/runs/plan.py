"""All that a run needs in order to start: a folder, a config, and the code and agents that it keeps to."""

from dataclasses import dataclass
from typing import Any

import torch

from ...agents.loading import Loader
from ...agents.storage.checkpoint import CheckpointHeader
from ...agents.storage.run_folder import RunFolder
from ...envs import Game
from ...runtime.errors import InputError
from ...runtime.paths import with_home_expanded
from ...runtime.seeds import derive_seed
from ..sb3 import SelfPlayAlgorithm
from ..settings import OBJECT
from .config import Codes, Config, find_algorithm, game_of
from .repeating import Original
from .stored import Agents


@dataclass(frozen=True, kw_only=True)
class Plan:
    """It holds the user's classes, so a worker needs none of their files."""

    folder: RunFolder
    recipe: str  # its name
    config: Config
    codes: Codes
    agents: Agents  # by names whose meaning stays
    objects: dict[str, Any]  # the agents behind `object:` names
    trust_code: bool
    before: Config | None = None  # the config that a resumed run has had
    original: Original | None = None  # the run that this one repeats

    def build(self, saved: CheckpointHeader | None = None) -> SelfPlayAlgorithm:
        """The algorithm, called with the config's keys. A resume takes the network that was `saved`."""
        config = self.config
        network = saved.network if saved else config.network
        if network and "network" in self.codes:
            network = self.codes["network"].target
        saved_sizes = with_home_expanded(saved.network_kwargs) if saved else {}
        starts = [] if saved else self.agents["init"]
        keywords: dict[str, Any] = {
            **(config.model_extra or {}),
            **(self.original.fitted if self.original else {}),
            "network": network,
            "network_kwargs": saved_sizes | config.network_kwargs,
            "init": self.agent(starts[0]) if starts else None,
            "opponents": [self.agent(name) for name in self.agents["opponents"]],
            "seed": config.seed,
            "device": config.device,
            "trust_code": self.trust_code,
        }
        algorithm = find_algorithm(config.algorithm, self.codes)
        with torch.random.fork_rng(devices=[]):  # the seed also decides any modules that a subclass builds
            torch.default_generator.manual_seed(derive_seed(config.seed, "algorithm"))
            model = algorithm(self.load_game(), **keywords)
        model.config = config.as_dict()
        return model

    def load_game(self) -> Game:
        return game_of(self.config.game, self.config.rules, self.codes)

    def loader(self) -> Loader:
        """For planning, which may happen on a machine without the run's device."""
        return Loader(self.load_game(), "cpu", self.trust_code)

    def agent(self, name: str) -> Any:
        """What a name among `agents` stands for."""
        if name.startswith(OBJECT) and name not in self.objects:
            raise InputError(f"{self.folder.path} needs the agent {name.removeprefix(OBJECT)}; give it again")
        return self.objects.get(name, name)
