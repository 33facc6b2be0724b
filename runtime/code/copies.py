"""Importing a copy of the user's modules.

Each copy is a package of its own, so a run from before an edit can meet one from after it in a match.
"""

import builtins
import hashlib
import importlib
import importlib.util
import linecache
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from .sources import Sources, read_file

PACKAGE_PREFIX = "trono_copy_"


def import_copy(sources: Sources, module: str) -> ModuleType:
    """This runs the module."""
    return importlib.import_module(f"{_install(sources).package}.{module}")


def importers() -> list["Importer"]:
    """Pickled ahead of a copy's classes, these let another process import them."""
    return [finder for finder in sys.meta_path if isinstance(finder, Importer)]


def _install(sources: Sources) -> "Importer":
    new = Importer(sources)
    if new.package not in (importer.package for importer in importers()):
        sys.meta_path.insert(0, new)
    return new


class Importer:
    def __init__(self, sources: Sources) -> None:
        content = repr([sorted(sources.files.items()), sorted(sources.paths.items())])
        self.package = PACKAGE_PREFIX + hashlib.sha256(content.encode()).hexdigest()[:24]
        self.sources = sources
        self._top_names = {file.partition("/")[0].removesuffix(".py") for file in sources.files}

    def __reduce__(self) -> tuple[object, tuple[Sources]]:
        return _install, (self.sources,)

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        package, *parts = name.split(".")
        if package != self.package:
            return None
        stem = "/".join(parts)
        is_package = not parts or any(file.startswith(f"{stem}/") for file in self.sources.files)
        file = f"{stem}/__init__.py" if is_package else f"{stem}.py"
        if not is_package and file not in self.sources.files:
            return None
        return ModuleSpec(name, self, loader_state=file, is_package=is_package)  # type: ignore[arg-type]

    def create_module(self, _: ModuleSpec) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        file = module.__spec__.loader_state
        if file not in self.sources.files:  # a folder without an `__init__.py`
            return
        source = self.sources.files[file]
        module.__file__ = shown_as = self.sources.paths.get(file, file)
        if read_file(shown_as) != source:  # tracebacks would quote the wrong lines
            shown_as = f"<{file} in {self.package}>"
            lines = importlib.util.decode_source(source).splitlines(keepends=True)
            linecache.cache[shown_as] = len(source), None, lines, shown_as
        module.__builtins__ = vars(builtins) | {"__import__": self._import}
        exec(compile(source, shown_as, "exec", dont_inherit=True), vars(module))

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        """Within a copy, `import helper` means that copy's helper."""
        top_name = name.partition(".")[0]
        if level or top_name not in self._top_names:
            return __import__(name, globals, locals, fromlist, level)
        module = __import__(f"{self.package}.{name}", fromlist=fromlist)
        return module if fromlist else sys.modules[f"{self.package}.{top_name}"]
