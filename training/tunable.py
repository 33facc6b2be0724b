"""A model's settings as its attributes: checked as they are assigned, and scheduled as training goes on."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from torch.optim import Optimizer

from .optimizers import OPTIONS, find_optimizers, follow_setting, set_learning_rate
from .settings import NumberOrSchedule, SelfPlaySettings


class Tunable:
    """Each field of `Settings` is a keyword, and an attribute that a callback may change between rollouts."""

    Settings: ClassVar[type[SelfPlaySettings]] = SelfPlaySettings
    #: Whether `train` applies `weight_decay`, and not the optimiser.
    decays_by_itself: ClassVar[bool] = False

    num_envs: int
    n_steps: int
    batch_size: int
    learning_rate: NumberOrSchedule
    learning_rate_final_scale: float
    optimizer: Any  # the optimiser itself, or an algorithm's own, or a list of those; not the key's word
    weight_decay: float
    adam_betas: tuple[float, float]
    adam_epsilon: float
    momentum: float | None
    max_grad_norm: float
    ema: float | None
    train_mode: bool
    start_share: float
    curriculum_timesteps: int
    random_starts: float | None
    random_plies: int | None
    symmetries: bool | None
    scatter_share: float
    scatter_league: bool
    scatter_ageing: float
    league_share: float
    league_size: int
    league_interval: int
    league_timesteps: int | None
    league_start: float
    opponents: list[Any]
    learner_side: Literal["both", "white", "black"]
    learners: int | None
    actors: int | None
    threads: int | None
    precision: Literal["auto", "float32", "bfloat16"]

    num_timesteps: int
    _current_progress_remaining: float

    def _take_settings(self, given: Mapping[str, Any]) -> None:
        self._settings = self.Settings.check(given)
        self._first_settings = dict(self._settings)
        vars(self).update(self._settings)

    def __setattr__(self, name: str, value: Any) -> None:
        """A setting is checked as it is assigned, and the optimiser follows its own."""
        if name not in self.Settings.model_fields or name == "optimizer" or "_settings" not in vars(self):
            super().__setattr__(name, value)
            return
        old = getattr(self._settings, name)
        self._settings.change(name, value)
        new = getattr(self._settings, name)
        super().__setattr__(name, new)
        if name == "learning_rate":
            set_learning_rate(self.all_optimizers(), self.current(name))
        elif name in OPTIONS and not (name == "weight_decay" and self.decays_by_itself):
            follow_setting(self.all_optimizers(), name, old, new)

    @property
    def settings(self) -> SelfPlaySettings:
        """A copy of all settings as they are now."""
        return self._settings.model_copy()

    @property
    def progress(self) -> float:
        """How much of the budget is used, from 0 to 1."""
        return 1 - self._current_progress_remaining

    @property
    def curriculum(self) -> float:
        """How much of the curriculum is left, from 1 to 0."""
        steps = self.curriculum_timesteps
        return max(0.0, 1 - self.num_timesteps / steps) if steps else 0.0

    def current(self, name: str) -> float:
        """A setting at this point of training.

        Args:
            name: A key, such as `"ent_coef"`.

        Returns:
            Its value by its schedule, or as `NAME_final_scale` anneals it if there is such a key.
        """
        value = getattr(self, name)
        if callable(value):
            return float(value(self._current_progress_remaining))
        final_scale = getattr(self, f"{name}_final_scale", 1)
        return value * (1 - self.progress * (1 - final_scale))

    def changed_settings(self) -> dict[str, Any]:
        """Those that have been given another value since the model was built, as a file holds them."""
        changed = [key for key, value in self._settings if value != self._first_settings[key]]
        stored = self._settings.stored() if changed else {}
        return {key: stored[key] for key in changed}

    def all_optimizers(self) -> dict[str, Optimizer]:
        return find_optimizers(vars(self))
