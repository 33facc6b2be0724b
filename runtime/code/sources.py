"""Which modules are the user's own, and the files behind one of them."""

import ast
import contextlib
import functools
import hashlib
import importlib.util
import sys
import sysconfig
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib import metadata
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

SCRIPT = "__main__"


@dataclass(frozen=True)
class Sources:
    """Modules by the relative paths under which they import one another, such as `package/module.py`."""

    files: dict[str, bytes] = field(default_factory=dict)
    paths: dict[str, str] = field(default_factory=dict)  # where each lies, and so where it finds its data

    def __bool__(self) -> bool:
        return bool(self.files)

    def __or__(self, other: "Sources") -> "Sources":
        return Sources(self.files | other.files, self.paths | other.paths)

    def within(self, other: "Sources") -> bool:
        return self.files.items() <= other.files.items()

    def agrees_with(self, other: "Sources") -> bool:
        """Whether the files that both have are the same."""
        return all(other.files.get(file, content) == content for file, content in self.files.items())

    def digest(self) -> str:
        return hashlib.sha256(repr(sorted(self.files.items())).encode()).hexdigest()[:24]

    def edited(self) -> list[str]:
        """The paths that are still there, and now hold something else."""
        return [path for file, path in self.paths.items() if read_file(path) not in (None, self.files[file])]

    def roots(self) -> set[Path]:
        """The folders from which the modules are imported."""
        return {Path(path).parents[file.count("/")] for file, path in self.paths.items()}


def read_file(path: str | Path) -> bytes | None:
    with contextlib.suppress(OSError, ValueError):
        return Path(path).read_bytes() if Path(path).is_file() else None
    return None


def read_folder(folder: Path) -> Sources:
    """Every module in `folder`. Nothing is run."""
    sources = Sources()
    for path in sorted(folder.rglob("*.py")):
        _add_file(sources, path.relative_to(folder).as_posix(), path.resolve())
    return sources


def sources_of(module: ModuleType) -> Sources:
    """A module of the user's, and those of theirs that it imports anywhere in its text. Nothing is run."""
    path = Path(str(module.__file__)).resolve()
    sources = Sources()
    if module.__package__:
        depth = module.__name__.count(".") + (path.name == "__init__.py")
        _add_module(sources, module.__name__, root=path.parents[depth])
        _add_with_imports(sources, module.__name__, path, root=path.parents[depth])
    else:
        _add_with_imports(sources, path.stem.replace(".", "_"), path, root=path.parent)
    return sources


def is_installed(module: str, file: str | None) -> bool:
    """Whether a module is Python's, Trono's or a library's."""
    if module.partition(".")[0] in ("trono", *sys.builtin_module_names):
        return True
    return file is not None and _lies_among_libraries(file)


def is_distributed(module: str) -> bool:
    """Whether pip knows its package, as it does one that was installed for editing."""
    return module.partition(".")[0] in _distributed_packages()


@functools.cache
def _distributed_packages() -> set[str]:
    return set(metadata.packages_distributions())


@functools.cache
def _lies_among_libraries(file: str) -> bool:
    in_python = Path(file).is_relative_to(sysconfig.get_path("stdlib"))
    return in_python or not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)


def _add_file(sources: Sources, file: str, path: Path) -> None:
    content = read_file(path)
    if content is not None:
        sources.files[file] = content
        sources.paths[file] = str(path)


def _add_with_imports(sources: Sources, module: str, path: Path, root: Path) -> None:
    is_package = path.name == "__init__.py"
    file = module.replace(".", "/") + ("/__init__.py" if is_package else ".py")
    if file in sources.files or path.suffix != ".py":
        return
    _add_file(sources, file, path)
    package = module if is_package else module.rpartition(".")[0]
    for imported in _imported_names(sources.files.get(file, b""), package):
        _add_module(sources, imported, root)


def _add_module(sources: Sources, module: str, root: Path) -> None:
    """Adds `a`, `a.b` and `a.b.c`, as far as they are modules of the user's."""
    name, *inner_names = module.split(".")
    spec = _users_spec(name, root)
    while spec:
        if spec.origin:
            _add_with_imports(sources, name, Path(spec.origin).resolve(), root)
        if not (inner_names and spec.submodule_search_locations):
            return
        inner_name = inner_names.pop(0)
        name = f"{name}.{inner_name}"
        spec = PathFinder.find_spec(inner_name, list(spec.submodule_search_locations))


def _users_spec(name: str, root: Path) -> ModuleSpec | None:
    try:
        spec = None if name == SCRIPT else importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return None
    if spec is None:
        return None
    place = spec.origin if spec.has_location else next(iter(spec.submodule_search_locations or ()), None)
    if place is None or is_installed(name, place):
        return None
    is_library = not Path(place).resolve().is_relative_to(root) and is_distributed(name)
    return None if is_library else spec


def _imported_names(source: bytes, package: str) -> Iterator[str]:
    with contextlib.suppress(SyntaxError, ValueError):  # in a module that is never really imported
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                with contextlib.suppress(ImportError):
                    base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                    yield from (f"{base}.{alias.name}" for alias in node.names)
