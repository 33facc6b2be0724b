"""Pickling for our own other processes, which never import the user's script. None of this is stored."""

import contextlib
import pickle
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from types import ModuleType
from typing import Any

import cloudpickle

from ..plugins import is_from_file
from .copies import PACKAGE_PREFIX, importers
from .sources import SCRIPT, is_distributed, is_installed

_REGISTERING = threading.RLock()  # cloudpickle has one list of modules for all threads


def dumps(value: object, dump: Callable[[object], bytes] = cloudpickle.dumps) -> bytes:
    """The user's classes travel by value, with the globals that they read, so they behave as they do here.

    If one of those globals cannot be pickled, the modules that can be imported there are imported.
    """
    modules = list(filter(_travels_by_value, list(sys.modules.values())))
    parcel = importers(), value
    with contextlib.suppress(Exception), _by_value(modules):
        return dump(parcel)
    with _by_value(filter(is_from_file, modules)):
        return dump(parcel)


def loads(packed: bytes, load: Callable[[bytes], Any] = pickle.loads) -> Any:
    _, value = load(packed)
    return value


def holds_kernels(module: ModuleType) -> bool:
    """Sent by value, kernels would miss their cache and compile again."""
    return any(type(value).__module__.startswith("numba.") for value in list(vars(module).values()))


def _travels_by_value(module: object) -> bool:
    if type(module) is not ModuleType:
        return False
    name = module.__name__
    file = vars(module).get("__file__")
    if not isinstance(file, str) or not file.endswith(".py") or is_installed(name, file):
        return False
    if name == SCRIPT or name.startswith(PACKAGE_PREFIX) or sys.modules.get(name) is not module:
        return False
    return is_from_file(module) or not (holds_kernels(module) or is_distributed(name))


@contextlib.contextmanager
def _by_value(modules: Iterable[ModuleType]) -> Iterator[None]:
    with _REGISTERING, contextlib.ExitStack() as stack:
        for module in modules:
            if module.__name__ not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        yield
