"""A task for a worker, packed with the user's classes that it may need."""

import functools
import pickle
from collections.abc import Callable
from typing import Any

from ..errors import InputError
from . import sending
from .naming import pack_known


class Packer:
    """For the tasks of one executor. They see the user's classes as those were at the first of them."""

    @functools.cached_property
    def _known(self) -> list[bytes]:
        return pack_known()

    def pack(self, work: Callable[[], Any]) -> Callable[[], Any]:
        """A function that does `work`, and that plain pickle can send."""
        try:
            packed = sending.dumps(work)
        except (pickle.PicklingError, TypeError, AttributeError, RuntimeError) as error:
            raise InputError(f"this cannot be sent to a worker ({error}); pass workers=1") from error
        return functools.partial(_run, self._known, packed)


def _run(known: list[bytes], packed: bytes) -> Any:
    for code in known:
        pickle.loads(code)
    return sending.loads(packed)()
