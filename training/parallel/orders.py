"""Keeping the other learners in step with the first.

Each builds its own model from the first one's blueprint, takes over its state, and then does what it orders.
So whatever steers the loop, such as the clock, a callback or Ctrl-C, is decided once.
"""

import contextlib
import enum
import functools
import io
import pickle
import threading
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import cloudpickle
import torch

from ...envs.layout import Array
from ...networks.running import is_host
from ...runtime.code import sending
from ...runtime.errors import InputError, TronoWarning
from ...runtime.executor import Executor
from ...runtime.limits import usable_cores
from ..optimizers import trained_weights
from ..settings import Budget, Schedule
from .machine import TeamShape, shape_team
from .own_state import for_learners, load_buffers, own_part, shared_part
from .starting import started_team
from .team import Team

#: The attributes that belong to a process, and not to the model.
LOCAL = {"device", "env", "_learner", "_logger", "_custom_logger", "_last_log", "_origin", "_other_states"}
# Below these, starting more processes takes longer than they save.
LEAST_STEPS = 500_000
LEAST_SECONDS = 20

_receiver = threading.local()  # `landmarks`: those of the model for which a message is being unpacked


class Step(enum.Enum):
    COLLECT = enum.auto()
    LEARN = enum.auto()
    REPORT = enum.auto()  # hand in the learner's own state


@dataclass(frozen=True)
class Edits:
    """What a callback may have changed in place."""

    tensors: list[Array]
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
        self._sends_edits = sends_edits
        self._attributes = model._origin.attributes  # as the others have them
        self._moments: list[Any] = []  # loading a state replaces these objects
        self._is_heard = False  # whether the others wait for an order

    def begin(self, own_states: Sequence[dict[str, Any]]) -> None:
        """Have the others build their models, and give each the shared state and its own."""
        model = self._model
        self._team.tell((_pack(model._origin.blueprint, []), model.device))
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
        yield
        self._note()

    def ask_others(self) -> list[dict[str, Any]] | None:
        """Their own states, unless they are in the middle of a step."""
        if not self._is_heard:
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
        return _pack((attributes, state), self._model._origin.landmarks)


def choose_team(model: Any, budget: Budget, executor: Executor) -> TeamShape:
    """The learners and threads that the model's settings leave open. Only a run takes more cores unasked."""
    offered = 1
    if executor.cluster and not model.threads:
        offered = executor.size
    elif model.config and _gains_from_cores(model, budget):
        offered = usable_cores()
    shape = shape_team(model.settings, model.device, offered, bool(executor.cluster))
    if executor.cluster and shape.learners == 1 and executor.size > 1:
        message = "one learner trains on this machine alone; pass learners=N to train on the cluster"
        warnings.warn(message, TronoWarning, 3)
    return shape


def _gains_from_cores(model: Any, budget: Budget) -> bool:
    is_open = model.threads is None and model.learners is None
    long_enough = budget.steps >= LEAST_STEPS and budget.seconds >= LEAST_SECONDS
    outsiders = any(agent.can_forfeit for agent in model.league.agents().values())
    if not (is_open and long_enough and model.many_learners and is_host(model.device)) or outsiders:
        return False
    try:
        return bool(_pack(model._origin.blueprint, []))
    except InputError:
        return False


@contextlib.contextmanager
def leading(model: Any, executor: Executor, sends_edits: bool) -> Iterator[Leader]:
    """Within the block, `model` is the first learner of a team of its `team_shape`."""
    finished = model.progress >= 1
    size = 1 if finished else model.team_shape.learners
    with started_team(executor, size, follow) as team, model.joining(team) as learner:
        leader = Leader(model, team, sends_edits)
        if not finished and (size > 1 or model._other_states):
            own_states = for_learners([own_part(model.state_dict()), *model._other_states], size)
            load_buffers(model.all_buffers(), own_states[0])
            model._other_states = own_states[1:]
            if size > 1:
                leader.begin(own_states)
        learner.ask_others = leader.ask_others
        yield leader
        model._other_states = leader.ask_others() or model._other_states


def follow(team: Team, gpu: int) -> None:
    """The life of a further learner. It ends when the first one hangs up."""
    blueprint, first_device = team.listen()
    device = first_device
    if first_device.type == "cuda":
        first_device = torch.device("cuda", first_device.index or 0)
        device = torch.device("cuda", (first_device.index + gpu) % torch.cuda.device_count())
        torch.cuda.set_device(device)
    moves = {str(first_device): str(device)}
    model = _unpack(blueprint, [], moves).build(device)
    team.gather(None, "building the model")

    with contextlib.closing(model.league):
        objects, edits = team.listen()
        _take_over(model, objects, edits, moves)
        team.gather(None, "loading the state")
        with model.joining(team):
            while True:
                _obey(model, team.listen(), moves)


def _obey(model: Any, order: Order, moves: dict[str, str]) -> None:
    for name, value in order.numbers.items():
        setattr(model, name, value)
    _take_over(model, order.objects, order.edits, moves)
    match order.step:
        case Step.COLLECT:
            model.collect_rollout()
        case Step.LEARN:
            model.learn_from_rollout()
        case Step.REPORT:
            model.team.hand_in(own_part(model.state_dict()), "state_dict()")


def _take_over(model: Any, objects: bytes | None, edits: Edits | None, moves: dict[str, str]) -> None:
    attributes, state = _unpack(objects, model._origin.landmarks, moves) if objects else ({}, {})
    for name, value in attributes.items():
        setattr(model, name, value)
    if state:
        model.load_state_dict(model.state_dict() | state)
    if edits:
        for weight, trained in zip(model.policy.parameters(), edits.trained, strict=True):
            weight.requires_grad_(trained)
        for tensor, values in zip(_tensors_of(model), edits.tensors, strict=True):
            tensor.copy_(torch.from_numpy(values))
        for group, options in zip(_groups_of(model), edits.groups, strict=True):
            group.update(options)


def _edits_of(model: Any) -> Edits:
    return Edits(
        tensors=[tensor.cpu().numpy() for tensor in _tensors_of(model)],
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


def _pack(value: object, landmarks: Sequence[Any]) -> bytes:
    """A landmark travels as its place, so that an optimiser which is sent trains the receiver's weights."""
    places = {id(landmark): place for place, landmark in enumerate(landmarks)}

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, part: Any) -> Any:
            return (_landmark, (places[id(part)],)) if id(part) in places else super().reducer_override(part)

    def dump(parcel: object) -> bytes:
        packed = io.BytesIO()
        torch.save(parcel, packed, SimpleNamespace(Pickler=Pickler, __name__="cloudpickle"))
        return packed.getvalue()

    try:
        return sending.dumps(value, dump)
    except Exception as error:
        raise InputError(f"the model cannot be sent to other learners ({error}); pass learners=1") from error


def _unpack(packed: bytes, landmarks: Sequence[Any], moves: dict[str, str]) -> Any:
    """Through torch, which moves the tensors to this learner's device."""
    _receiver.landmarks = landmarks
    load = functools.partial(torch.load, map_location=moves, pickle_module=pickle, weights_only=False)
    return sending.loads(packed, lambda content: load(io.BytesIO(content)))


def _landmark(place: int) -> Any:
    return _receiver.landmarks[place]
