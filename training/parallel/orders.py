"""Keeping the other learners, or the actors, in step with the first learner.

Each builds its own model from the first one's blueprint, takes over its state, and then does what it orders.
So whatever steers the loop, such as the clock, a callback or Ctrl-C, is decided once.
"""

import contextlib
import enum
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from ...runtime.executor import Executor
from ..optimizers import trained_weights
from ..settings import Schedule
from .own_state import for_learners, load_buffers, own_part, shared_part
from .packing import pack, unpack
from .starting import started_team
from .team import Team

#: The attributes that belong to a process, and not to the model.
LOCAL = {
    "device",
    "env",
    "games",  # which are handed out for each rollout
    "latest_figures",
    "_learner",
    "_logger",
    "_custom_logger",
    "_last_log",
    "_origin",
    "_other_states",
    "_waiting",
}


class Step(enum.Enum):
    COLLECT = enum.auto()
    LEARN = enum.auto()
    REPORT = enum.auto()  # hand in the learner's own state


@dataclass(frozen=True)
class Edits:
    """What a callback may have changed in place. The weights follow them."""

    trained: list[bool]  # by weight of the network
    groups: list[dict[str, Any]]  # the options of the optimisers' groups


@dataclass(frozen=True)
class Order:
    step: Step
    numbers: dict[str, Any]  # plain attributes that have changed, such as the counters and the settings
    objects: bytes | None = None  # other attributes that have, and any state that has been loaded
    edits: Edits | None = None


class Leader:
    """The first learner's side. With `sends_edits`, each order carries the weights."""

    def __init__(self, model: Any, team: Team, sends_edits: bool) -> None:
        self._model = model
        self._team = team
        self._has_actors = model._learner.has_actors
        self._sends_edits = sends_edits or self._has_actors
        self._attributes = model._origin.attributes  # as the others have them
        self._moments: list[Any] = []  # loading a state replaces these objects
        self._is_heard = False  # whether the others wait for an order

    def begin(self, own_states: Sequence[dict[str, Any]]) -> None:
        """Have the others build their models, and give each the shared state and its own."""
        model = self._model
        self._team.tell((pack(model._origin.blueprint, []), model.device))
        self._team.gather(None, "building the model")
        state = shared_part(model.state_dict())
        attributes = self._changed_attributes()
        edits = _edits_of(model)
        self._team.hand_out(lambda rank: rank and (self._pack(attributes, state | own_states[rank]), edits))
        self._team.gather(None, "loading the state")
        self._note()

    @contextlib.contextmanager
    def ordering(self, step: Step) -> Iterator[None]:
        """The others take `step` while this learner does."""
        if self._team.size == 1:
            yield
            return
        self._is_heard = False
        self._team.tell(self._order(step))
        if self._sends_edits:
            self._team.broadcast(_tensors_of(self._model))
        if self._has_actors:  # which do not learn, and so must be told what learning has assigned
            self._note()
        yield
        if not self._has_actors:
            self._note()

    def ask_others(self) -> list[dict[str, Any]] | None:
        """Their own states, unless they are in the middle of a step."""
        if self._has_actors or not self._is_heard:
            return None
        self._team.tell(Order(Step.REPORT, {}))
        return self._team.hand_in(None, "state_dict()")[1:]

    def _order(self, step: Step) -> Order:
        model = self._model
        changed = self._changed_attributes()
        numbers = {name: value for name, value in changed.items() if _is_plain(value)}
        objects = {name: value for name, value in changed.items() if name not in numbers}
        has_loaded = list(map(id, self._moments)) != [
            id(one.state) for one in model.all_optimizers().values()
        ]
        state = shared_part(model.state_dict()) if has_loaded else {}
        packed = self._pack(objects, state) if objects or state else None
        return Order(step, numbers, packed, _edits_of(model) if self._sends_edits else None)

    def _changed_attributes(self) -> dict[str, Any]:
        model = self._model
        changed = {
            name: value
            for name, value in vars(model).items()
            if name not in LOCAL and value is not self._attributes.get(name, self)
        }
        for name, value in model.settings:
            is_schedule = callable(value) and not model.Settings.model_fields[name].frozen
            if is_schedule:  # it may read what only this process knows
                changed[name] = Schedule([model.current(name)])
        return changed

    def _note(self) -> None:
        self._attributes = dict(vars(self._model))
        self._moments = [optimizer.state for optimizer in self._model.all_optimizers().values()]
        self._is_heard = True

    def _pack(self, attributes: dict[str, Any], state: dict[str, Any]) -> bytes:
        return pack((attributes, state), self._model._origin.landmarks)


@contextlib.contextmanager
def leading(model: Any, executor: Executor, sends_edits: bool) -> Iterator[Leader]:
    """Within the block, `model` is the first learner of a team of its `team_shape`."""
    finished = model.progress >= 1
    shape = model.team_shape
    size = 1 if finished else shape.processes
    with started_team(executor, size, follow) as team, model.joining(team) as learner:
        leader = Leader(model, team, sends_edits)
        if not finished and (shape.learners > 1 or model._other_states):
            own_states = for_learners([own_part(model.state_dict()), *model._other_states], shape.learners)
            load_buffers(model.all_buffers(), own_states[0])
            model._other_states = own_states[1:]
        if size > 1:
            leader.begin([{}, *model._other_states, *[{}] * shape.actors])
        learner.ask_others = leader.ask_others
        yield leader
        model._other_states = leader.ask_others() or model._other_states


def follow(team: Team, gpu: int) -> None:
    """The life of a further learner or an actor. It ends when the first one hangs up."""
    blueprint, first_device = team.listen()
    device = first_device
    if first_device.type == "cuda":
        first_device = torch.device("cuda", first_device.index or 0)
        device = torch.device("cuda", (first_device.index + gpu) % torch.cuda.device_count())
        torch.cuda.set_device(device)
    moves = {str(first_device): str(device)}
    model = unpack(blueprint, [], moves).build(device)
    team.gather(None, "building the model")

    with contextlib.closing(model.league):
        objects, edits = team.listen()
        _take_over(model, objects, edits, moves)
        team.gather(None, "loading the state")
        with model.joining(team):
            while True:
                _obey(model, team, team.listen(), moves)


def _obey(model: Any, team: Team, order: Order, moves: dict[str, str]) -> None:
    for name, value in order.numbers.items():
        setattr(model, name, value)
    _take_over(model, order.objects, order.edits, moves)
    if order.edits:
        team.broadcast(_tensors_of(model))
    match order.step:
        case Step.COLLECT:
            model.collect_rollout()
        case Step.LEARN:
            model.learn_from_rollout()
        case Step.REPORT:
            team.hand_in(own_part(model.state_dict()), "state_dict()")


def _take_over(model: Any, objects: bytes | None, edits: Edits | None, moves: dict[str, str]) -> None:
    attributes, state = unpack(objects, model._origin.landmarks, moves) if objects else ({}, {})
    for name, value in attributes.items():
        setattr(model, name, value)
    if edits:
        for weight, trained in zip(model.policy.parameters(), edits.trained, strict=True):
            weight.requires_grad_(trained)
    if state:
        model.load_state_dict(model.state_dict() | state)
    if edits:
        for group, options in zip(_groups_of(model), edits.groups, strict=True):
            group.update(options)


def _edits_of(model: Any) -> Edits:
    return Edits(
        trained=[weight.requires_grad for weight in model.policy.parameters()],
        groups=[
            {key: value for key, value in group.items() if key != "params"} for group in _groups_of(model)
        ],
    )


def _tensors_of(model: Any) -> list[torch.Tensor]:
    tensors = [
        *model.policy.state_dict(keep_vars=True).values(),
        *trained_weights(*model.all_optimizers().values()),
    ]
    return [tensor.detach() for tensor in dict.fromkeys(tensors)]


def _groups_of(model: Any) -> list[dict[str, Any]]:
    return [group for optimizer in model.all_optimizers().values() for group in optimizer.param_groups]


def _is_plain(value: object) -> bool:
    return isinstance(value, int | float | str | Schedule | None)
