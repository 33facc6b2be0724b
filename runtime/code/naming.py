"""Stored files name the user's classes, and never hold them. This gives the names, and finds their way back.

A name is `FILE.py:CLASS` with a relative path, `PACKAGE.MODULE:CLASS`, or `__main__:CLASS` for a class that
lives in a script, a notebook or a function. A script is never run to find one.
"""

import contextlib
import functools
import operator
import pickle
import sys
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from types import ModuleType
from typing import Any

from ..errors import InputError, TronoWarning
from ..paths import below
from ..plugins import import_source, importing, is_from_file, load_object
from . import sending
from .copies import import_copy, importers
from .sources import SCRIPT, Sources, is_installed, read_file, sources_of

_known: dict[str, "Code"] = {}  # all that this process has named or been sent, by token, the oldest first


class Code:
    """A class or a function, with its name and the user's modules behind it as they were when it got that."""

    def __init__(self, name: str, sources: Sources, target: Any = None, token: str = "") -> None:
        self.name = name
        self.sources = sources  # empty for a script's class, and for a library's
        self._target = target
        self._packed = b""  # the target, as another process sent it
        self._token = token or uuid.uuid4().hex
        _known[self._token] = self

    @property
    def target(self) -> Any:
        if self._target is None:
            self._target = sending.loads(self._packed)
        return self._target

    @property
    def class_name(self) -> str:
        return class_in(self.name)

    @property
    def in_script(self) -> bool:
        return self.name.startswith(f"{SCRIPT}:")

    def __deepcopy__(self, _: object) -> "Code":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrived, (self.name, self.sources, self._token, self._packed or self._pack())

    def _pack(self) -> bytes:
        module = sys.modules.get(self.target.__module__)
        if self.sources and module and is_from_file(module) and sending.holds_kernels(module):
            return sending.dumps(_FromFile(self.name, self.sources))
        return sending.dumps(self.target)


def class_in(name: str) -> str:
    return name.rpartition(":")[2]


def code_of(target: Any) -> Code:
    """For a class or a function, or for the text `FILE_OR_MODULE:NAME`, which this imports."""
    if isinstance(target, Code):
        return target
    if isinstance(target, str):
        source, _, attribute = target.rpartition(":")
        if source == SCRIPT:
            return find_code(target)
        return _describe(load_object(target), import_source(source), attribute)
    if not hasattr(target, "__qualname__"):
        raise InputError(
            f"give a class, with its arguments as keywords, and not a {type(target).__name__} object"
        )
    return _describe(target, sys.modules.get(target.__module__), target.__qualname__)


def find_code(name: str, copy: Sources | None = None, folders: Sequence[Path] = ()) -> Code:
    """What a stored name stands for. With a `copy`, no other version will do."""
    return next(candidates(name, copy, folders))()


def candidates(
    name: str, copy: Sources | None = None, folders: Sequence[Path] = ()
) -> Iterator[Callable[[], Code]]:
    """Ways to get what a stored name may stand for, the likeliest first. Calling one may run its module.

    `copy` is a run's. `folders` are searched before the working directory.
    """
    source, _, attribute = name.rpartition(":")
    wanted = _file_and_class(name)
    namesakes = [code for code in reversed(_known.values()) if _file_and_class(code.name) == wanted]
    if copy:
        yield from (_given(code) for code in namesakes if code.sources and code.sources.within(copy))
        yield functools.partial(_from_copy, name, copy)
    if source == SCRIPT:
        script = sys.modules[SCRIPT]
        if hasattr(script, attribute):
            yield functools.partial(_describe, getattr(script, attribute), script, attribute)
        yield from map(_given, namesakes)
        yield functools.partial(_refuse_script, attribute)
        return
    is_file = source.endswith(".py")
    for folder in [*folders, Path()] if is_file else ():
        for file in dict.fromkeys([folder / source, folder / Path(source).name]):
            if file.is_file():
                path = str(file.resolve())
                yield from (_given(code) for code in namesakes if path in code.sources.paths.values())
                yield functools.partial(code_of, f"{file}:{attribute}")
    yield from map(_given, namesakes)
    yield functools.partial(_from_module, name, Path(source).stem if is_file else source)


def warn_of_scripts(codes: Iterable[Code | None], what_loads: str, stacklevel: int) -> None:
    """`what_loads` is such as "its checkpoints load". `stacklevel` counts from the caller."""
    names = dict.fromkeys(code.class_name for code in codes if code and code.in_script)
    for name in names:
        warnings.warn(
            f"{name} is defined in a script, a notebook or a function, so {what_loads} only where it is "
            "defined; for use elsewhere, move it to a module of its own",
            TronoWarning,
            stacklevel=stacklevel + 1,
        )


def pack_known() -> list[bytes]:
    """For workers, who may have to load a checkpoint that names any of them."""
    packed = []
    for code in list(_known.values()):
        with contextlib.suppress(Exception):  # if a worker needs it after all, loading says what is missing
            packed.append(pickle.dumps(code))
    return packed


def code_folders() -> set[Path]:
    """Where the modules lie that this process's user code may still import."""
    return {root for code in _known.values() for root in code.sources.roots()}


def _describe(target: Any, module: ModuleType | None, attribute: str) -> Code:
    for code in _known.values():
        if code._target is target:
            return code
    if module is None or not _can_be_imported(target, module, attribute):
        return Code(f"{SCRIPT}:{attribute.rpartition('.')[2]}", Sources(), target)
    package, _, inner_name = module.__name__.partition(".")
    for importer in importers():
        if importer.package == package:
            return _describe_copied(target, importer.sources, inner_name, attribute)
    if is_installed(module.__name__, module.__file__):
        return Code(f"{module.__name__}:{attribute}", Sources(), target)
    file = Path(str(module.__file__)).resolve()
    source = module.__name__ if module.__package__ else below(file, Path.cwd()) or file.name
    return Code(f"{source}:{attribute}", sources_of(module), target)


def _can_be_imported(target: Any, module: ModuleType, attribute: str) -> bool:
    if module.__name__ == SCRIPT or module.__spec__ is None or not hasattr(module, "__file__"):
        return False
    try:
        return operator.attrgetter(attribute)(module) is target
    except AttributeError:
        return False


def _describe_copied(target: Any, copy: Sources, module: str, attribute: str) -> Code:
    if module == SCRIPT:  # an older release kept a part of it, which goes no further
        return Code(f"{SCRIPT}:{attribute}", Sources(), target)
    source = f"{module}.py" if f"{module}.py" in copy.files else module
    modules = {file: content for file, content in copy.files.items() if file != f"{SCRIPT}.py"}
    paths = {file: path for file, path in copy.paths.items() if file in modules}
    return Code(f"{source}:{attribute}", Sources(modules, paths), target)


def _from_copy(name: str, copy: Sources) -> Code:
    source, attribute = _file_and_class(name)
    module = source.removesuffix(".py").replace(".", "_") if source.endswith(".py") else source
    # A copy has no data files, so it reads those beside its original, if that is here and unchanged.
    original = Path(name.rpartition(":")[0])
    if source in copy.files and read_file(original) == copy.files[source]:
        copy |= Sources(paths={file: str(original.resolve().parent / file) for file in copy.files})
    with importing(f"the stored copy of {name}"):
        target = operator.attrgetter(attribute)(import_copy(copy, module))
    for code in _known.values():
        if code._target is target:
            return code
    code = _describe_copied(target, copy, module, attribute)
    code.name = name
    return code


def _from_module(name: str, module: str) -> Code:
    try:
        return code_of(f"{module}:{class_in(name)}")
    except InputError as error:
        missing = getattr(error.__cause__, "name", None)
        if not isinstance(error.__cause__, ModuleNotFoundError) or not f"{module}.".startswith(f"{missing}."):
            raise
    source = name.rpartition(":")[0]
    raise InputError(f"there is no {source} here; put it in the working directory")


def _refuse_script(attribute: str) -> Code:
    raise InputError(
        f"{attribute} was defined in a script, a notebook or a function, and loads only where it is defined; "
        f"define or import a class {attribute} in your script first"
    )


def _file_and_class(name: str) -> tuple[str, str]:
    """A name without the folders of its file, which may have moved."""
    source, _, attribute = name.rpartition(":")
    return PurePosixPath(source).name, attribute


def _given(code: Code) -> Callable[[], Code]:
    return lambda: code


def _arrived(name: str, sources: Sources, token: str, packed: bytes) -> Code:
    """Its target is unpacked only when it is needed, and never in the process that it came from."""
    if token not in _known:
        Code(name, sources, token=token)._packed = packed
    return _known[token]


class _FromFile:
    """Unpickles as a class that is imported from its file where that is unchanged, and else from a copy."""

    def __init__(self, name: str, sources: Sources) -> None:
        self._arguments = name, sources

    def __reduce__(self) -> tuple[Any, ...]:
        return _import_again, self._arguments


def _import_again(name: str, sources: Sources) -> Any:
    if all(read_file(path) == sources.files[file] for file, path in sources.paths.items()):
        entry = next(iter(sources.paths.values()))
        return load_object(f"{entry}:{class_in(name)}")
    return _from_copy(name, sources).target
