"""Sending the files behind agents' names to workers who share no disk with us."""

import os
from collections.abc import Iterable
from pathlib import Path

from ..runtime.cluster.cargo import list_folder
from ..runtime.executor import Executor
from .loading import AgentLike, is_built_in, is_bundle
from .names import innermost, parse_name
from .storage.run_folder import split_run


def ship_agents(executor: Executor, agents: Iterable[AgentLike | None]) -> None:
    """Only an executor on a cluster carries files. An `engine:` program must be installed on every node."""
    cluster = executor.cluster
    if not cluster:
        return
    for name in (os.fspath(agent) for agent in agents if isinstance(agent, str | os.PathLike)):
        inner = innermost(parse_name(name))
        if name in cluster.parcels or inner.prefix == "engine" or is_built_in(inner.text):
            continue
        before = name[: name.rindex(inner.rest)]
        path = Path(inner.rest)
        if inner.prefix == "py":
            source, _, factory = inner.rest.rpartition(":")
            path = Path(f"{source.removesuffix('.py')}.py").resolve()
            if path.is_file():  # or else it is an installed module
                cluster.carry(name, path.parent, list_folder(path.parent), before, f"/{path.name}:{factory}")
        elif inner.prefix is None and is_bundle(inner.text):
            cluster.carry(name, path, list_folder(path), before, "")
        elif inner.prefix is None and (run := split_run(inner.text)):
            files = list(map(run[0].checkpoint, run[0].select(run[1])))
            cluster.carry(name, run[0].path, files, before, "@all" if len(files) > 1 else "")
        else:
            cluster.carry(name, path.parent, [path], before, f"/{path.name}")
