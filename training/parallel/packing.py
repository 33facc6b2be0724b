"""Pickling what one learner sends to another: the user's classes, and tensors that change devices."""

import functools
import io
import pickle
import threading
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import cloudpickle
import torch

from ...runtime.code import sending
from ...runtime.errors import InputError

_receiver = threading.local()  # `landmarks`: those of the model for which a message is being unpacked


def pack(value: object, landmarks: Sequence[Any]) -> bytes:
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


def unpack(packed: bytes, landmarks: Sequence[Any], moves: dict[str, str]) -> Any:
    """Through torch, which moves the tensors to this learner's device."""
    _receiver.landmarks = landmarks
    load = functools.partial(torch.load, map_location=moves, pickle_module=pickle, weights_only=False)
    return sending.loads(packed, lambda content: load(io.BytesIO(content)))


def _landmark(place: int) -> Any:
    return _receiver.landmarks[place]
