"""A grid of runs over config keys and seeds, and the comparison of its settings."""

import itertools
import json
import math
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ...agents.loading import AgentLike, as_source
from ...agents.storage.run_folder import RunFolder
from ...arena.games.referee import MAX_GAMES
from ...runtime.errors import InputError, TronoError, TronoWarning
from ...runtime.executor import open_executor, usable_cores
from ...runtime.files import Kind, PathLike, check_outputs, write_atomically
from ...runtime.gpus import gpus_to_share
from ...runtime.values import split_commas, split_settings, whole_number
from ..runs.config import Config
from ..runs.defaults import DEFAULT_RECIPE
from ..runs.folders import RUNS, hold
from ..runs.objects import label_of
from ..runs.plan import Plan
from ..runs.planning import MAY_CHANGE, plan_run
from ..runs.recipes import Source, parse_setting
from ..runs.stored import StoredRun
from ..runs.writing import tell_of_code
from .comparison import Comparison, check_comparison, compare, left_out
from .dispatch import align, train_all

MAX_RUNS = 10_000

_CONFIGS = "*/seed-*/config.yaml"
_RESULT = Kind("a sweep's comparison", rb'\{\s+"groups": \[')


def sweep(
    config: Source,
    grid: Mapping[str, Sequence[Any]] | Iterable[str] = (),
    *,
    seeds: int = 3,
    out: PathLike | None = None,
    games: int = 1000,
    judge: AgentLike | None = None,
    report: PathLike | None = None,
    figures: PathLike | None = None,
    force: bool = False,
    workers: int | None = None,
    ray: str | None = None,
    progress: bool = False,
    trust_code: bool = False,
) -> Comparison:
    """Train each combination of `grid` on `seeds` seeds, a run to a core, and compare them by cross-play.

    Calling it again goes on where it stopped, and may add values or seeds.
    """
    games = whole_number("games", games, 2, MAX_GAMES)
    seeds = whole_number("seeds", seeds, 1)
    recipe = "run" if isinstance(config, Mapping) else Path(config or DEFAULT_RECIPE).stem.lower()
    root = Path(out) if out is not None else RUNS / f"sweep-{recipe}"
    if RunFolder(root).config.exists():
        raise InputError(f"{root} holds a run, not a sweep; choose another --out")
    settings = _plan(config, _parse_grid(grid), seeds, root, trust_code)
    runs = align([run for seed in zip(*settings.values(), strict=True) for run in seed])
    rules = {name: plan.load_game() for name, plan in zip(settings, runs, strict=False)}
    judge = None if judge is None else as_source(judge)
    check_comparison(rules.values(), judge, report, figures, force, trust_code)
    if root.exists():
        # A comparison of all the folder's runs holds whatever an earlier one said.
        earlier = {file.parent for file in root.glob(_CONFIGS)}
        goes_on = earlier <= {run.folder.path for run in runs}
        check_outputs((root / "comparison.json", _RESULT._replace(remade=goes_on)), force=force)
    workers = min(_usual_workers(runs) if workers is None else workers, len(runs))
    tell_of_code(runs, "each run's code folder", stacklevel=2)
    with open_executor(ray=ray), hold(root):  # one connection serves the runs and their games
        with open_executor(workers, ray, runs[0].config.device) as executor:
            failures = train_all(executor, runs, progress)
        folders = {name: [plan.folder.path for plan in seeded] for name, seeded in settings.items()}
        failed = _failed_settings(folders, failures)
        folders = {name: paths for name, paths in folders.items() if name not in failed}
        rules = {name: rules[name] for name in folders}
        where = {"workers": workers, "ray": ray, "device": runs[0].config.device, "progress": progress}
        comparison = compare(
            folders,
            rules,
            root,
            games=games,
            judge=judge,
            report=report,
            figures=figures,
            failed=failed,
            **where,
        )
        write_atomically(root / "comparison.json", json.dumps(comparison.to_json(), indent=2) + "\n")
    return comparison


def _usual_workers(runs: list[Plan]) -> int:
    """As many runs as the cores can take, or one for each GPU."""
    configs = [run.config for run in runs]
    cores = max(((one.learners or 1) + (one.actors or 0)) * (one.threads or 1) for one in configs)
    workers = max(1, usable_cores() // cores)
    device = configs[0].device.lower()
    gpus = len(gpus_to_share(device))
    if gpus:
        return min(workers, gpus)
    return workers if device in ("cpu", "auto") else 1


def _failed_settings(folders: Mapping[str, list[Path]], failures: Mapping[Path, str]) -> dict[str, str]:
    """Why each is left out. The seeds that were spared would flatter a setting, so it is left out whole."""
    failed = {}
    for name, paths in folders.items():
        if lost := [path for path in paths if path in failures]:
            failed[name] = f"{len(lost)} of {len(paths)} runs failed; {lost[0].name}: {failures[lost[0]]}"
    if len(failed) == len(folders):
        path, cause = next(iter(failures.items()))
        count = sum(map(len, folders.values()))
        raise TronoError(f"{len(failures)} of {count} runs failed, and the rest are kept; {path}: {cause}")
    for name, cause in failed.items():
        warnings.warn(left_out(name, cause), TronoWarning, 3)
    return failed


def _parse_grid(grid: Mapping[str, Sequence[Any]] | Iterable[str]) -> dict[str, list[Any]]:
    if isinstance(grid, Mapping):
        axes = {key: list(v) if isinstance(v, list | tuple | range) else [v] for key, v in grid.items()}
    else:
        texts = split_settings(grid).items()
        axes = {key: [parse_setting(key.lower(), part) for part in split_commas(text)] for key, text in texts}
    axes = {key.lower(): values for key, values in axes.items()}
    for key, values in axes.items():
        if not values or any(values.count(value) > 1 for value in values):
            raise InputError(f"{key} needs one value or more, each of them once")
    if len(axes.get("seed", ())) > 1:
        raise InputError("seeds are not a setting to compare; give their number with --seeds")
    return axes


def _plan(
    source: Source, axes: dict[str, list[Any]], seeds: int, root: Path, trust_code: bool
) -> dict[str, list[Plan]]:
    """Each setting's runs. All are checked before any of them starts."""
    count = seeds * math.prod(map(len, axes.values()))
    if count > MAX_RUNS:
        raise InputError(f"a sweep has at most {MAX_RUNS:,} runs, and seeds={seeds} makes {count:,}")
    settings: dict[str, list[Plan]] = {}
    earlier = {file.parents[1]: file for file in sorted(root.glob(_CONFIGS))}
    stored = {home: StoredRun(RunFolder(file.parent)).values for home, file in earlier.items()}
    varied = {key for key in axes if len(axes[key]) > 1}

    def plan(changes: dict[str, Any], folder: Path) -> Plan:
        return plan_run(source, changes, folder, resume=True, trust_code=trust_code, as_new=True)

    for combination in itertools.product(*axes.values()):
        changes = dict(zip(axes, combination, strict=True))
        name = _name({key: value for key, value in changes.items() if key in varied})
        if name in settings:
            raise InputError(f"two of the sweep's settings would both be called {name}")
        first = whole_number("seed", changes.get("seed", 0), 0)
        changes = {"threads": 1, "eval_games": 0} | changes
        home = root / name
        if stored and home not in stored:  # a setting's name changes when the grid does
            new = plan(changes, home / f"seed-{first}").config
            alike = (old for old, values in stored.items() if _same(old.name, values, new, changes, varied))
            home = next(alike, home)
        settings[name] = [
            plan(changes | {"seed": seed}, home / f"seed-{seed}") for seed in range(first, first + seeds)
        ]
    return settings


def _same(name: str, stored: dict[str, Any], config: Config, given: Iterable[str], varied: set[str]) -> bool:
    """Whether the folder `name` holds this setting. Its budget may differ, unless that is being compared."""
    free = {"seed", *(key for key in MAY_CHANGE if key not in varied and f"{key}=" not in name)}
    keys = {*stored, *given} - free
    values = config.as_dict()
    return all(stored.get(key) == values[key] for key in keys if key in values)


def _name(changes: dict[str, Any]) -> str:
    """Such as `gae_lambda=0.9,rules.max_turns=60`, in characters that every file system takes."""
    parts = []
    for key, value in changes.items():
        items = {f"{key}.{k}": v for k, v in value.items()} if isinstance(value, Mapping) else {key: value}
        parts += [f"{k}={re.sub(r'[^A-Za-z0-9.+-]+', '_', label_of(v)).strip('_')}" for k, v in items.items()]
    return ",".join(parts) or "default"
