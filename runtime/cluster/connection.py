"""Reaching a Ray cluster, or starting one on this machine."""

import contextlib
import functools
import hashlib
import importlib
import logging
import os
import re
import secrets
import signal
import site
import socket
import sys
import tempfile
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

from ..errors import InputError, TronoError, import_extra
from ..files import cache_root
from ..processes import environment

LOCAL = "local"
CONNECT_SECONDS = 5
GREETING_SECONDS = 120  # for each node to start a worker and say which Trono it has

# Ray's switch for a cluster that stays on loopback. Otherwise it asks the network for its own address.
_ON_LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
_TOKEN = secrets.token_hex(32)  # one for all local clusters, since Ray reads it once a process
_HOMES = ("HOME", "USERPROFILE")
_LAYERS = ("runtime", "envs", "networks", "agents", "arena", "training")


@contextlib.contextmanager
def connect(address: str, cores: int | None = None) -> Iterator[Any]:
    """Hold one connection to Ray for a `with` block. One that is already open is used, and left open.

    Args:
        address: `HOST:PORT`, `auto`, or `local` for a new cluster that ends with the block.
        cores: The size of a `local` cluster.

    Returns:
        The module `ray`.
    """
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        yield sys.modules["ray"]
        return
    private = address == LOCAL or (address != "auto" and _reach(address))
    with environment(_ON_LOOPBACK if private else {}):
        ray = import_extra("ray", "ray")
    if private:  # Ray may have been imported earlier, and then has no public way to stay on loopback
        ray._private.ray_constants.ENABLE_RAY_CLUSTER = False
    with tempfile.TemporaryDirectory(prefix="trono-ray-", ignore_cleanup_errors=True) as home:
        try:
            _start(ray, address, cores, Path(home))
            _check_nodes(ray)
            yield ray
        finally:
            ray.shutdown()


def private_environment(home: Path) -> dict[str, str]:
    """The variables under which Ray's processes keep to this machine. `home` is an empty folder for them."""
    # Even with usage reports off, Ray asks the clouds' metadata servers where it runs, unless it finds this.
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    return {
        **_ON_LOOPBACK,
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_AUTH_TOKEN": os.environ.get("RAY_AUTH_TOKEN", _TOKEN),
        **dict.fromkeys(_HOMES, str(home)),
        "PYTHONUSERBASE": site.getuserbase(),
        "TRONO_CACHE_DIR": str(cache_root()),
    }


@functools.cache
def build_id() -> str:
    """Trono's version, and a digest of its source, since two checkouts may share a version number."""
    root = Path(__file__).parents[2]
    digest = hashlib.sha256()
    for path in sorted(path for layer in _LAYERS for path in (root / layer).rglob("*.py")):
        digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return f"{metadata.version('trono')}+{digest.hexdigest()[:8]}"


def _reach(address: str) -> bool:
    """Fails at once where Ray would go on trying for minutes. Returns whether the address is on loopback."""
    import grpc

    found = re.fullmatch(r"\[?([\w.:-]+?)\]?:([0-9]{1,5})", address)
    if not found or int(found[2]) > 65535:
        raise InputError(f"a Ray address is HOST:PORT, auto or {LOCAL}, not {address!r}")
    try:
        with (
            socket.create_connection((found[1], int(found[2])), CONNECT_SECONDS) as connection,
            grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel,
        ):
            grpc.channel_ready_future(channel).result(CONNECT_SECONDS)
            return connection.getpeername()[0].startswith(("127.", "::1"))
    except (OSError, UnicodeError, grpc.FutureTimeoutError) as error:
        cause = str(error) or "something else answers there"
        raise InputError(f"cannot reach a Ray cluster at {address}: {cause}") from error


def _start(ray: Any, address: str, cores: int | None, home: Path) -> None:
    on_sigterm = signal.getsignal(signal.SIGTERM)
    # Only Ray's own processes need the stand-in home. Workers run users' programs, which need the real one.
    homes = {"env_vars": {name: os.environ.get(name) or str(Path.home()) for name in _HOMES}}
    new = {"num_cpus": cores, "include_dashboard": False, "runtime_env": homes} if address == LOCAL else {}
    try:
        with environment(private_environment(home) if new else {}):
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **new)
    except (OSError, RuntimeError, ValueError) as error:
        raise TronoError(f"cannot use the Ray cluster at {address}: {error}") from error
    # Ray leaves a handler of its own behind, which exits with status 15 instead of the usual 143.
    if on_sigterm is not None and signal.getsignal(signal.SIGTERM) is not on_sigterm:
        signal.signal(signal.SIGTERM, on_sigterm)


def _check_nodes(ray: Any) -> None:
    @ray.remote(num_cpus=0)
    def greet() -> str:  # local, so that it travels as code and runs where Trono is missing
        try:
            return importlib.import_module("trono.runtime.cluster.connection").build_id()
        except Exception as error:
            return f"no Trono that can join ({error})"

    affinity = ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy
    greetings = {
        greet.options(scheduling_strategy=affinity(node["NodeID"], True)).remote(): node["NodeManagerAddress"]
        for node in ray.nodes()
        if node["Alive"] and node["Resources"].get("CPU")
    }
    for greeting, node in greetings.items():
        try:
            check_build(ray.get(greeting, timeout=GREETING_SECONDS), build_id(), node)
        except ray.exceptions.RayError as error:
            raise TronoError(f"the Ray node {node} runs no task: {error}") from error


def check_build(theirs: str, ours: str, node: str) -> None:
    if theirs != ours:
        raise TronoError(f"the Ray node {node} has {theirs}, and this is Trono {ours}; all need the same")
