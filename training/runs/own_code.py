"""Finding the user's code for a run that is resumed or repeated.

One rule decides trust. What the command itself names runs. What only the folder names needs `--trust-code`.
"""

import contextlib
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ...agents.names import innermost, parse_name
from ...agents.storage.checkpoint import CheckpointHeader, require_trust
from ...runtime.code.naming import Code, class_in, code_of, find_code
from ...runtime.code.sources import SCRIPT, Sources, read_file, read_folder
from ...runtime.errors import InputError, TronoWarning
from ..settings import OBJECT
from .config import ROLES, Codes, with_names
from .recipes import Values
from .stored import StoredRun, agent_names


def load_code(run: StoredRun, asked: Values, objects: Mapping[str, Any], trust_code: bool) -> Codes:
    """The run's game, algorithm and network, where they are the user's.

    `asked` are the keys that the command gives, and `objects` the agents among them.
    """
    names = run.code_names()
    copies = run.folder.read_code()
    given = _given_code(asked, objects, may_be_gone=trust_code)
    given = {role: code for role, code in given.items() if code.class_name == class_in(names.get(role, ""))}
    if trust_code:
        _warn_of_edits(run, copies, given)
        return {role: _find(run, role, copies.get(role), given.get(role)) for role in names}
    known = Sources()
    for code in (*given.values(), *(getattr(agent, "code", None) for agent in objects.values())):
        known |= code.sources if code else Sources()
    strange = [*_strange_code(run, copies, given, known), *_strange_agents(run, asked)]
    if strange:
        require_trust(f"{run.folder.path} would run {', '.join(dict.fromkeys(strange))}", trust_code)
    return given


def _given_code(asked: Values, objects: Mapping[str, Any], may_be_gone: bool) -> Codes:
    of_init = getattr(objects.get(str(asked.get("init"))), "code", None)
    given = {"network": of_init} if of_init else {}
    for role in asked.keys() & ROLES:
        with contextlib.suppress(InputError) if may_be_gone else contextlib.nullcontext():
            _, codes = with_names({role: asked[role]})
            given |= codes
    return given


def _strange_code(run: StoredRun, copies: dict[str, Sources], given: Codes, known: Sources) -> Iterator[str]:
    for role, name in run.code_names().items():
        if role not in given:
            yield name
        elif role in copies and not copies[role].within(known):
            yield f"its own copy of {name}, which differs from yours"
    for header in run.headers():  # the closing tournament loads every checkpoint
        if header.names_code and not _is_given(header, "network", header.network, given, known):
            yield header.network
        if header.game_class and not _is_given(header, "game", header.game_class, given, known):
            yield header.game_class


def _is_given(header: CheckpointHeader, role: str, name: str, given: Codes, known: Sources) -> bool:
    if role not in given or given[role].name != name:
        return False
    if header.carried is None or role not in header.carried.roles:
        return True
    carried = header.carried.sources(role)
    return bool(carried) and carried.within(known)


def _strange_agents(run: StoredRun, asked: Values) -> Iterator[str]:
    """A checkpoint among them asks for trust itself, as it is loaded."""
    given = {name for names in agent_names(asked).values() for name in names}
    for names in (*agent_names(run.values).values(), *run.agents().values()):
        for name in names:
            if name not in given and not name.startswith(OBJECT):
                inner = innermost(parse_name(name))
                if inner.prefix in ("py", "engine"):
                    yield inner.text


def _find(run: StoredRun, role: str, copy: Sources | None, given: Code | None) -> Code:
    name = run.code_names()[role]
    if not copy and run.manifest.agents is None:
        message = f"{run.folder.path} holds no copy of {name}, so it goes on with that code as it is now"
        warnings.warn(message, TronoWarning, 2)
    if given and (given.in_script or not copy):
        return given
    try:
        if copy or name.startswith(f"{SCRIPT}:"):
            return find_code(name, copy)
        header = next(run.headers(), None)
        if header and header.names_code and role == "network":
            return next(header.candidates(role, run.folder.resume))()
        return code_of(name)
    except InputError as error:
        raise InputError(f"{run.folder.path} needs {name}: {error}") from error


def _warn_of_edits(run: StoredRun, copies: dict[str, Sources], given: Codes) -> None:
    edited_originals = set()
    for role, name in run.code_names().items():
        if role not in copies:
            continue
        folder = run.folder.code / role
        if run.manifest.copies.get(role) not in (None, read_folder(folder).digest()):
            warnings.warn(f"{folder} has been edited, and the run goes on with that", TronoWarning, 2)
            continue
        home = Path(name.rpartition(":")[0]).parent
        known_paths = given[role].sources.paths if role in given else {}
        for file, content in copies[role].files.items():
            original = known_paths.get(file, str(home / file))
            if read_file(original) not in (None, content):
                edited_originals.add(original)
    if edited_originals:
        warnings.warn(
            f"{', '.join(sorted(edited_originals))} has changed, and the run keeps to its copy in "
            f"{run.folder.code}; to go on with new code, put it there",
            TronoWarning,
            stacklevel=2,
        )
