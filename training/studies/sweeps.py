"""A grid of runs over config keys and seeds, and the comparison of its settings."""

import json
import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ...agents.loading import AgentLike, as_source
from ...agents.storage.run_folder import RunFolder
from ...arena.games.referee import MAX_GAMES
from ...runtime.errors import InputError, TronoError, TronoWarning
from ...runtime.executor import open_executor
from ...runtime.files import Kind, PathLike, check_outputs, write_atomically
from ...runtime.values import whole_number
from ..runs.config import Config
from ..runs.folders import hold
from ..runs.plan import Plan
from ..runs.planning import MAY_CHANGE, plan_run
from ..runs.recipes import Source
from ..runs.stored import StoredRun
from ..runs.writing import tell_of_code
from .comparing import Candidate, Terms, check_comparison, compare
from .comparison import Comparison, left_out
from .dispatch import align, study_folder, train_all, usual_workers
from .grid import Labels, Setting, list_settings, matching, parse_grid

MAX_RUNS = 10_000

_CONFIGS = "*/seed-*/config.yaml"
_RESULT = Kind("a sweep's comparison", rb'\{\s+"groups": \[')
_WIDER_RESULT = _RESULT._replace(name="a comparison with runs that this grid leaves out", remade=False)


def sweep(
    config: Source,
    grid: Mapping[str, Sequence[Any]] | Iterable[str] = (),
    *,
    seeds: int = 3,
    out: PathLike | None = None,
    games: int = 1000,
    judge: AgentLike | None = None,
    labels: Labels = (),
    anchor: AgentLike | None = None,
    report: PathLike | None = None,
    figures: PathLike | None = None,
    csv: PathLike | None = None,
    latex: PathLike | None = None,
    force: bool = False,
    workers: int | None = None,
    ray: str | None = None,
    progress: bool = False,
    trust_code: bool = False,
) -> Comparison:
    """Train each combination of `grid` on several seeds, a run to a core, and compare them by cross-play.

    Calling it again goes on where it stopped, and may add values or seeds.

    Args:
        config: A recipe's name, a YAML file, or a mapping of config keys.
        grid: The values of each key. A key with one value is simply set. One that only some of the
            grid's algorithms have applies to those.
        seeds: The runs of each setting.
        out: The folder of the runs, by default `checkpoints/sweep-RECIPE`.
        games: The games of each pairing in the comparison.
        judge: An agent whose values take the luck of the dice out.
        labels: What to call a value or a setting in the results, as in `{"network=mlp": "MLP"}`.
        anchor: What stands at 0 Elo: an agent, or a setting, with which each other one is then compared.
        report: An HTML file to write.
        figures: A folder for plots, as PDF and PNG.
        csv: A folder for the tables as CSV.
        latex: A folder for the tables as LaTeX.
        force: Replace outputs that have been edited.
        workers: The runs at a time, by default one for each core.
        ray: The address of a Ray cluster, or `"local"`.
        progress: Report each finished run on standard error.
        trust_code: Let a stored run or agent run the code that it names.

    Returns:
        The settings' ratings and differences, with intervals over seeds.
    """
    games = whole_number("games", games, 2, MAX_GAMES)
    seeds = whole_number("seeds", seeds, 1)
    root = study_folder("sweep", config, out)
    axes = parse_grid(grid)
    count = seeds * math.prod(map(len, axes.values()))
    if count > MAX_RUNS:
        raise InputError(f"a sweep has at most {MAX_RUNS:,} runs, and seeds={seeds} makes {count:,}")
    settings = list_settings(axes, labels)
    plans = _plan(config, settings, seeds, root, trust_code)
    runs = align([run for seed in zip(*plans, strict=True) for run in seed])
    candidates = [
        Candidate(setting, seeded[0].load_game(), [plan.folder.path for plan in seeded])
        for setting, seeded in zip(settings, plans, strict=True)
    ]
    terms = Terms(
        games=games,
        judge=None if judge is None else as_source(judge),
        anchor=None if anchor is None else as_source(anchor),
        anchors_a_setting=isinstance(anchor, str) and bool(matching(anchor, settings)),
        report=report,
        figures=figures,
        csv=csv,
        latex=latex,
    )
    check_comparison(candidates, terms, force, trust_code)
    if root.exists():
        # A comparison of all the folder's runs holds whatever an earlier one said.
        earlier = {file.parent for file in root.glob(_CONFIGS)}
        goes_on = earlier <= {run.folder.path for run in runs}
        check_outputs((root / "comparison.json", _RESULT if goes_on else _WIDER_RESULT), force=force)
    workers = min(usual_workers(runs) if workers is None else workers, len(runs))
    device = runs[0].config.device
    tell_of_code(runs, "each run's code folder", stacklevel=2)
    with open_executor(ray=ray), hold(root):  # one connection serves the runs and their games
        with open_executor(workers, ray, device) as executor:
            failures = train_all(executor, runs, progress)
        failed = _failed_settings({one.setting.label: one.folders for one in candidates}, failures)
        trained = [one for one in candidates if one.setting.label not in failed]
        where = {"workers": workers, "ray": ray, "device": device, "progress": progress}
        comparison = compare(trained, terms, root, failed, where)
        write_atomically(root / "comparison.json", json.dumps(comparison.to_json(), indent=2) + "\n")
    return comparison


def _failed_settings(folders: Mapping[str, list[Path]], failures: Mapping[Path, str]) -> dict[str, str]:
    """Why each is left out. The seeds that were spared would flatter a setting, so it is left out whole."""
    failed = {}
    for name, paths in folders.items():
        lost = [path for path in paths if path in failures]
        if lost:
            failed[name] = f"{len(lost)} of {len(paths)} runs failed; {lost[0].name}: {failures[lost[0]]}"
    if len(failed) == len(folders):
        path, cause = next(iter(failures.items()))
        count = sum(map(len, folders.values()))
        raise TronoError(f"{len(failures)} of {count} runs failed, and the rest are kept; {path}: {cause}")
    for name, cause in failed.items():
        warnings.warn(left_out(name, cause), TronoWarning, 3)
    return failed


def _plan(
    source: Source, settings: Sequence[Setting], seeds: int, root: Path, trust_code: bool
) -> list[list[Plan]]:
    """Each setting's runs. All are checked before any of them starts."""
    earlier = {file.parents[1]: file for file in sorted(root.glob(_CONFIGS))}
    stored = {home: StoredRun(RunFolder(file.parent)).values for home, file in earlier.items()}
    varied = {key for setting in settings for key in setting.levels}

    def plan(changes: dict[str, Any], folder: Path) -> Plan:
        return plan_run(source, changes, folder, resume=True, trust_code=trust_code, as_new=True)

    plans = []
    for setting in settings:
        first = whole_number("seed", setting.changes.get("seed", 0), 0)
        changes = {"threads": 1, "eval_games": 0} | setting.changes
        home = root / setting.name
        if stored and home not in stored:  # a setting's name changes when the grid does
            new = plan(changes, home / f"seed-{first}").config
            alike = (old for old, values in stored.items() if _same(old.name, values, new, changes, varied))
            home = next(alike, home)
        own_seeds = range(first, first + seeds)
        plans.append([plan(changes | {"seed": seed}, home / f"seed-{seed}") for seed in own_seeds])
    return plans


def _same(name: str, stored: dict[str, Any], config: Config, given: Iterable[str], varied: set[str]) -> bool:
    """Whether the folder `name` holds this setting. Its budget may differ, unless that is being compared."""
    free = {"seed", *(key for key in MAY_CHANGE if key not in varied and f"{key}=" not in name)}
    keys = {*stored, *given} - free
    values = config.as_dict()
    return all(stored.get(key) == values[key] for key in keys if key in values)
