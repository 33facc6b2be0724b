"""The settings that every algorithm has. Those that Stable-Baselines3 also has keep its names."""

import json
import math
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
import pydantic
from pydantic import BeforeValidator, Field
from pydantic_core import to_jsonable_python

from ..runtime.errors import InputError, unknown

SCHEDULE_POINTS = 101  # at which a function is read, since a file may hold no code
#: The keys that a config may leave to the machine, and the values with which it does.
OPEN: dict[str, Any] = {"learners": None, "actors": None, "threads": None, "precision": "auto"}
OBJECT = "object:"  # before the label of an opponent that has no name to be loaded by


class Schedule(tuple[float, ...]):
    """Values at even steps from the start of training to its end, joined by straight lines."""

    def __call__(self, progress_remaining: float) -> float:
        return float(np.interp(1 - progress_remaining, np.linspace(0, 1, len(self)), self))


def _scheduled(value: Any, check: Callable[[Any], float]) -> Any:
    if isinstance(value, list | tuple) and value:
        return Schedule(map(check, value))
    return value if callable(value) else check(value)


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("it should be a number")
    return value


def _as_agents(value: Any) -> list[Any]:
    listed = (one for one in (value if isinstance(value, list | tuple) else [value]) if one is not None)
    return [str(one) if isinstance(one, os.PathLike | int | float) else one for one in listed]


Whole = Annotated[int, BeforeValidator(_not_a_flag)]
Count = Annotated[Whole, Field(ge=1, le=10**15)]
Weight = Annotated[float, BeforeValidator(_not_a_flag), Field(ge=0, allow_inf_nan=False)]
Positive = Annotated[Weight, Field(gt=0)]
Share = Annotated[Weight, Field(le=1)]
Decay = Annotated[Weight, Field(lt=1)]
Lowered = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
#: It may also be a function of the progress remaining, as in Stable-Baselines3, or a `Schedule`'s list.
Scheduled = pydantic.WrapValidator(_scheduled)
NumberOrSchedule = float | Callable[[float], float]


class Budget(NamedTuple):
    """Training ends at whichever of these totals it reaches first."""

    steps: float = math.inf
    seconds: float = math.inf


class SettingError(InputError):
    """A setting that cannot be used. It keeps its key, so that a file's reader can add the line."""

    def __init__(self, message: str, key: str = "") -> None:
        super().__init__(message)
        self.key = key


class Checked(pydantic.BaseModel):
    """Values whose faults are told in one line that names the key."""

    model_config = pydantic.ConfigDict(
        extra="forbid", validate_assignment=True, use_attribute_docstrings=True
    )

    @classmethod
    def check(cls, values: Mapping[str, Any], beside: Iterable[str] = ()) -> Self:
        """`beside` are further keys that a misspelt one may have meant."""
        try:
            return cls(**values)
        except pydantic.ValidationError as error:
            raise cls._explain(error, beside) from None

    def change(self, key: str, value: Any) -> None:
        try:
            setattr(self, key, value)
        except pydantic.ValidationError as error:
            raise self._explain(error, ()) from None

    @classmethod
    def _explain(cls, error: pydantic.ValidationError, beside: Iterable[str]) -> SettingError:
        fault = error.errors()[0]
        key = str(fault["loc"][0]) if fault["loc"] else ""
        known = [*beside, *cls.model_fields]
        if fault["type"] == "extra_forbidden" and _OTHER_NAMES.get(key) in known:
            return SettingError(f"unknown key {key!r}; did you mean {_OTHER_NAMES[key]!r}?", key)
        if fault["type"] == "extra_forbidden":
            return SettingError(str(unknown("key", key, known)), key)
        if fault["type"] == "missing" and len(fault["loc"]) == 1:
            return SettingError(f"{key} has no default, and must be given", key)
        if fault["type"] == "frozen_field":
            return SettingError(f"{key} cannot change once a model is built", key)
        cause = fault["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        cause = "it has too few values" if fault["type"] == "missing" else cause
        return SettingError(f"{key} cannot be {fault['input']!r}: {cause}" if key else cause, key)


class SelfPlaySettings(Checked):
    """An algorithm's `Settings` subclass this. The text under a field is its line in `table()`."""

    num_envs: Count = Field(1024, frozen=True)
    """Games that are played at once, by all learners together."""
    n_steps: Count = 16
    """Decisions in each game in a rollout."""
    batch_size: Count = 2048
    """The most rows in a minibatch, of all learners together."""
    learning_rate: Annotated[Weight, Scheduled] = 2e-3
    """The optimiser's learning rate at the start."""
    learning_rate_final_scale: Share = 0.03
    """The share of a plain number's `learning_rate` that is left at the end. It falls linearly."""
    optimizer: Annotated[Literal["adam", "adamw", "sgd", "muon"], Lowered] = Field("adam", frozen=True)
    """`adam`, `adamw`, `sgd`, or `muon` for the hidden layers' matrices with AdamW for the rest."""
    weight_decay: Weight = 0.0
    """As that optimiser has it in torch: decoupled in `adamw` and `muon`, and else part of the gradient."""
    adam_betas: tuple[Decay, Decay] = (0.9, 0.99)
    """The decay rates of the two moments, in Adam and AdamW."""
    adam_epsilon: Positive = 1e-6
    """What Adam and AdamW add to the root of the second moment."""
    momentum: Decay | None = None
    """The momentum of `sgd` and `muon`. By default it is torch's: 0 and 0.95."""
    max_grad_norm: Positive = 2.0
    """Gradients are scaled down to this norm."""
    ema: Decay | None = Field(None, frozen=True)
    """Checkpoints hold [a moving average](training.md#averaged-weights) of the weights, with this decay."""
    train_mode: bool = Field(False, frozen=True)
    """Let dropout and BatchNorm act while gradients are taken."""
    start_share: Share = 0.5
    """The share of new games that begin from one of the game's training starts."""
    curriculum_timesteps: Annotated[Whole, Field(ge=0)] = 2_500_000
    """The steps over which the start-state curriculum fades out."""
    random_starts: Share | None = None
    """The share of the other games that begin with random actions. By default 0.9 without dice, else 0."""
    random_plies: Count | None = None
    """The most of those actions. By default half of the length of a random game, and no more than 30."""
    symmetries: bool | None = None
    """Show each position under a random one of the game's symmetries. By default, if it has any."""
    scatter_share: Share = 0.0
    """The share of self-play games whose pieces are [scattered](self-play.md#holes) now and then."""
    scatter_league: bool = False
    """Scatter that share of the games against the league too."""
    scatter_ageing: Share = 0.0
    """The share of the scattered positions that are [aged](self-play.md#holes) first."""
    league_share: Share = 0.0
    """The share of games that are played against the league."""
    league_size: Annotated[Whole, Field(ge=0, le=256)] = 8
    """The most past selves that the league keeps."""
    league_interval: Count = 2_000_000
    """Steps between new past selves."""
    league_timesteps: Count | None = None
    """No past self joins after this step, so that the league [stays weak](self-play.md#the-league)."""
    league_start: Decay = 0.0
    """The share of training that passes before the league's games begin. Past selves join meanwhile."""
    opponents: Annotated[list[Any], BeforeValidator(_as_agents)] = Field([], frozen=True)
    """Agents that are always in the league."""
    learner_side: Literal["both", "white", "black"] = "both"
    """`both`, or else `white` or `black` to learn one colour against the league."""
    learners: Annotated[Whole, Field(ge=1, le=1024)] | None = None
    """Processes that each collect and learn, and average their gradients."""
    actors: Annotated[Whole, Field(ge=0, le=1023)] | None = None
    """Further processes that only play, one rollout ahead of a single learner."""
    threads: Annotated[Whole, Field(ge=1, le=256)] | None = None
    """Threads in each learner, which each take a share of its games and minibatches."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """The type of matrix products in training. `auto` is `bfloat16` where the hardware has it."""

    @classmethod
    def check(cls, values: Mapping[str, Any], beside: Iterable[str] = ()) -> Self:
        settings = super().check(values, beside)
        if settings.opponents and not settings.league_share:
            raise SettingError("opponents need a league_share above 0")
        if settings.league_share and not (settings.opponents or settings.league_size):
            raise SettingError("league_share needs opponents, or a league_size above 0")
        if settings.league_timesteps is not None and settings.league_timesteps < settings.league_interval:
            raise SettingError("league_timesteps is below league_interval, so no past self would ever join")
        has_self_play = settings.league_share != 1 or settings.league_start > 0
        if settings.learner_side != "both" and has_self_play:
            raise SettingError(
                "learner_side needs league_start=0 and league_share=1: self-play learns both sides"
            )
        if settings.train_mode and (settings.threads or 1) > 1:
            raise SettingError("train_mode needs threads=1, as threads would race; use learners", "threads")
        return settings

    def stored(self) -> dict[str, Any]:
        """The values as a file holds them."""
        values = dict(self)
        for key, value in self:
            if callable(value) and not isinstance(value, Schedule):
                points = [float(value(left)) for left in np.linspace(1, 1e-12, SCHEDULE_POINTS).tolist()]
                values[key] = points if len(set(points)) > 1 else points[:1]
        values["opponents"] = [
            one if isinstance(one, str) else OBJECT + getattr(one, "label", type(one).__name__)
            for one in self.opponents
        ]
        return to_jsonable_python(values)

    @classmethod
    def table(cls, inherited: bool = False) -> str:
        """The keys that this class adds or changes, with their defaults and meanings, in Markdown."""
        rows = ["| key | default | meaning |", "| --- | --- | --- |"]
        for key, field in cls.model_fields.items():
            if inherited or key in cls.__annotations__:
                written = json.dumps(field.default, default=str).strip('"')
                default = "none" if field.is_required() else f"`{written}`"
                rows.append(f"| `{key}` | {default} | {' '.join((field.description or '').split())} |")
        return "\n".join(rows)


# What other libraries call them, where spelling alone would suggest the wrong key or none.
_OTHER_NAMES = {
    "n_timesteps": "total_timesteps",
    "timesteps": "total_timesteps",
    "num_timesteps": "total_timesteps",
    "env": "game",
    "env_id": "game",
    "env_kwargs": "rules",
    "policy": "network",
    "policy_kwargs": "network_kwargs",
    "net_arch": "network_kwargs",
    "lr": "learning_rate",
    "optimiser": "optimizer",
    "optimizer_class": "optimizer",
    "betas": "adam_betas",
    "eps": "adam_epsilon",
    "adam_eps": "adam_epsilon",
    "anneal_lr": "learning_rate_final_scale",
    "ema_decay": "ema",
    "polyak": "ema",
    "n_envs": "num_envs",
    "num_steps": "n_steps",
    "num_minibatches": "batch_size",
    "minibatch_size": "batch_size",
    "update_epochs": "n_epochs",
    "num_epochs": "n_epochs",
    "clip_coef": "clip_range",
    "clip_param": "clip_range",
    "clip_vloss": "clip_range_vf",
    "norm_adv": "normalize_advantage",
    "entropy_coeff": "ent_coef",
    "lambda": "gae_lambda",
    "num_actors": "actors",
    "num_learners": "learners",
}
