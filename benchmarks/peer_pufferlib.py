"""PufferLib 3's environments, for `envs.py --pufferlib FOLDER`.

It wants NumPy 1, so it cannot be installed beside Trono, and its build downloads more. So unpack its source
distribution in FOLDER and `pip install gym`. The few environments that are timed are compiled there, with a C
compiler and PufferLib's own flags. That works on Linux only.
"""

import contextlib
import functools
import importlib
import itertools
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import peers

#: Its board games, and the arcade game that it is known for.
ENVIRONMENTS = {"checkers": "Checkers", "connect4": "Connect4", "go": "Go", "breakout": "Breakout"}
FLAGS = ("-O2", "-flto", "-fwrapv", "-w", "-DPLATFORM_DESKTOP", "-DNPY_NO_DEPRECATED_API=NPY_1_7_API_VERSION")
ACTION_BATCHES = 256


def built(folder: Path, name: str) -> type:
    source = folder / "pufferlib" / "ocean" / name / "binding.c"
    library = source.with_suffix(sysconfig.get_config_var("EXT_SUFFIX"))
    if not library.exists():
        [raylib] = folder.glob("raylib-*_linux_amd64")
        includes = (np.get_include(), sysconfig.get_path("include"), raylib / "include")
        command = ["cc", "-shared", "-fPIC", *FLAGS, *(f"-I{path}" for path in includes)]
        subprocess.run([*command, source, raylib / "lib/libraylib.a", "-lm", "-o", library], check=True)
    sys.path.insert(0, str(folder))
    with contextlib.chdir(folder):  # it makes a link wherever it is imported
        return getattr(importlib.import_module(f"pufferlib.ocean.{name}.{name}"), ENVIRONMENTS[name])


def time_environment(kind: type, size: int, seconds: float) -> float:
    """As its own speed tests do: actions are drawn beforehand, and need not be legal."""
    env = kind(num_envs=size)
    # No reports: they cost it time, and Connect Four's fails if no game has ended since the last.
    env.log_interval = env.report_interval = sys.maxsize
    env.reset(0)
    drawn = np.random.default_rng(0).integers(env.single_action_space.n, size=(ACTION_BATCHES, size))
    actions = itertools.cycle(drawn)

    def work() -> int:
        env.step(next(actions))
        return size

    return peers.rate(work, seconds)


def rows(folder: Path, seconds: float) -> list[tuple[str, float]]:
    found = []
    for name in ENVIRONMENTS:
        kind = built(folder.resolve(), name)
        speed, size = peers.best_batch(functools.partial(time_environment, kind, seconds=seconds))
        found.append((f"PufferLib `{name}`, {size} games", speed))
    return found
