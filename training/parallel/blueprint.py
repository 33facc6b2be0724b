"""The call that built a model, from which each further learner builds its own."""

import inspect
from abc import ABCMeta
from dataclasses import dataclass, replace
from typing import Any

import torch

from ..parts import Parts
from ..settings import OPEN


@dataclass(frozen=True)
class Blueprint:
    algorithm: type[Any]
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    random_state: torch.Tensor  # torch's, so that modules which a subclass builds start alike
    parts: Parts

    def build(self, device: torch.device) -> Any:
        with torch.random.fork_rng(devices=[]):
            torch.set_rng_state(self.random_state)
            return _construct(
                self.algorithm, self.arguments, self.keywords, replace(self.parts, device=device)
            )


@dataclass(frozen=True)
class Origin:
    """A model as its constructor left it. What has been assigned since must be sent to the other learners."""

    blueprint: Blueprint
    attributes: dict[str, Any]
    landmarks: list[Any]  # the objects of which each learner has its own, in the same order in all


class Blueprinted(ABCMeta):
    """Gives each model its `_origin`. Only a metaclass sees a subclass's own arguments, and its last line."""

    def __call__(cls, *arguments: Any, **keywords: Any) -> Any:
        return _construct(cls, arguments, keywords, None)

    @property
    def __signature__(cls) -> inspect.Signature:
        """For `help`, which would otherwise show that of `__call__`."""
        signature = inspect.signature(cls.__init__)  # type: ignore[misc]
        return signature.replace(parameters=list(signature.parameters.values())[1:])


def own_keywords(algorithm: type[Any]) -> dict[str, inspect.Parameter]:
    """Those that a subclass's constructor takes beside the game. They are config keys too.

    A setting is among them if the constructor gives it a default, so that a run has that default as well.
    """
    *subclasses, trainer = (owner for owner in algorithm.__mro__ if isinstance(owner, Blueprinted))
    of_the_run = {*inspect.signature(trainer).parameters, *OPEN, "opponents"}
    found = {}
    for owner in reversed(subclasses):
        _, *parameters = inspect.signature(owner).parameters.values()
        for parameter in parameters:
            is_named = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
            only_passes_on = (
                parameter.name in algorithm.Settings.model_fields and parameter.default is parameter.empty
            )
            if is_named and not only_passes_on and parameter.name not in of_the_run:
                found[parameter.name] = parameter
    return found


def _construct(
    algorithm: Any, arguments: tuple[Any, ...], keywords: dict[str, Any], parts: Parts | None
) -> Any:
    random_state = torch.get_rng_state()
    model = algorithm.__new__(algorithm)
    if parts:
        model._parts = parts
    model.__init__(*arguments, **keywords)
    # The parts hold what these stood for. A live model among them would keep all of its ancestors alive.
    found = {"init": None, "opponents": model._parts.opponents}
    keywords = {key: found.get(key, value) for key, value in keywords.items()}
    blueprint = Blueprint(algorithm, arguments, keywords, random_state, model._parts)
    model._origin = Origin(blueprint, model.__getstate__(), [model, model.policy, *model.policy.parameters()])
    return model
