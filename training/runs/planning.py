"""What a call to train stands for: a new run, a resumed one, or the repeat of another. It writes nothing."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...agents.loading import pin_name
from ...agents.storage.run_folder import RunFolder
from ...runtime.code.naming import Code
from ...runtime.errors import InputError, TronoWarning
from ...runtime.files import PathLike
from ..settings import OBJECT
from .config import Config, configure, default_recipe
from .folders import default_folder, holds_run, run_at
from .objects import changes_of, storable
from .own_code import load_code
from .plan import Plan
from .recipes import BUDGET, Overrides, Recipe, Source, Values, changed, read_recipe
from .repeating import Original
from .stored import StoredRun, agent_names

MAY_CHANGE = ("device", "learners", "actors", "threads", *BUDGET)


@dataclass(frozen=True)
class _Call:
    folder: RunFolder
    changes: Values
    objects: dict[str, Any]  # the agents behind the `object:` names in `changes`
    trust_code: bool


def load_config(source: Source = None, overrides: Overrides = ()) -> Config:
    """That of a new run. `source` is a recipe's name, a YAML file, or keys for the default recipe."""
    changes, _ = changes_of(source, overrides)
    config, _ = configure(_recipe_of(source), changes)
    return config


def plan_run(
    source: Source,
    overrides: Overrides,
    out: PathLike | None,
    resume: bool,
    trust_code: bool,
    *,
    as_new: bool = False,
) -> Plan:
    """A resumed run must agree with the keys that are given. With `as_new`, with all that a new one gets."""
    changes, objects = changes_of(source, overrides)
    original = run_at(source)
    folder = RunFolder(out if out is not None else default_folder(_stem(source, changes), latest=resume))
    call = _Call(folder, changes, objects, trust_code)
    resuming = holds_run(folder)
    if resuming and not resume:
        raise InputError(f"{folder.path} already holds a run; pass --resume to continue it, or another --out")
    if original is None:
        recipe = _recipe_of(source)
        return _plan_resume(call, recipe, as_new) if resuming else _plan_new(call, recipe)
    if resuming and original.path.samefile(folder.path):
        return _plan_resume(call, None, as_new=False)
    stored = StoredRun(original)
    recipe = stored.recipe(load_code(stored, changes, objects, trust_code))
    plan = _plan_resume(call, recipe, as_new) if resuming else _plan_repeat(call, recipe, stored)
    had, _ = configure(recipe, {})
    return replace(plan, original=Original.of(original, stored.manifest, had, plan.config))


def _plan_new(call: _Call, recipe: Recipe | None) -> Plan:
    name = recipe.path.stem if recipe else default_recipe(call.changes)
    return _completed(_draft(call, name, recipe))


def _plan_repeat(call: _Call, recipe: Recipe, original: StoredRun) -> Plan:
    plan = _draft(call, original.recipe_name, recipe)
    agents = {key: names for key, names in original.agents().items() if key not in call.changes}
    loaded = original.load_agents(plan.loader(), agents, call.objects)
    objects = {name: storable(agent) for name, agent in loaded.items()} | call.objects
    return _completed(replace(plan, agents=agents, objects=objects))


def _plan_resume(call: _Call, recipe: Recipe | None, as_new: bool) -> Plan:
    run = StoredRun(call.folder)
    asked = changed(recipe.values if recipe else {}, call.changes)
    codes = load_code(run, asked, call.objects, call.trust_code)
    before, _ = configure(run.recipe(codes), {})
    # Where the command names the run's class, wherever that lies now, it is the run's version that counts.
    kept = {role: code for role, code in codes.items() if _class_name(asked.get(role)) == code.class_name}
    call = replace(call, changes=run.unstated | call.changes | kept)
    plan = _draft(call, run.recipe_name, recipe if recipe or as_new else run.recipe(codes))
    _check_unchanged(plan, before, run)
    agents = run.agents()
    needed = {"opponents": agents["opponents"]} if call.folder.resume.exists() else agents
    objects = call.objects | run.load_agents(plan.loader(), needed, call.objects)
    return replace(plan, codes=codes, agents=agents, objects=objects, before=before)


def _draft(call: _Call, name: str, recipe: Recipe | None) -> Plan:
    config, codes = configure(recipe, call.changes)
    return Plan(
        folder=call.folder,
        recipe=name,
        config=config,
        codes=codes,
        agents={},
        objects=call.objects,
        trust_code=call.trust_code,
    )


def _completed(plan: Plan) -> Plan:
    """With its agents pinned, and with the class of any network that `init` brings."""
    game = plan.load_game()
    agents = dict(plan.agents)
    for key, names in agent_names(plan.config.as_dict()).items():
        if key not in agents:
            pinned = [[name] if name.startswith(OBJECT) else pin_name(name, game) for name in names]
            agents[key] = [name for several in pinned for name in several]
    if len(agents["init"]) > 1:
        raise InputError(f"{plan.config.init} names several agents, and init is one; try @last or @best")
    codes = dict(plan.codes)
    if plan.config.network is None and agents["init"]:
        with warnings.catch_warnings(action="ignore", category=TronoWarning):  # building gives them
            start = plan.loader().load(plan.agent(agents["init"][0]))
        with start:
            code = getattr(start, "code", None)
            if code:
                codes["network"] = code
    return replace(plan, agents=agents, codes=codes)


def _check_unchanged(plan: Plan, before: Config, run: StoredRun) -> None:
    had = before.as_dict()
    fitted = had | {key: run.fitted.get(key) for key in run.manifest.open}
    for key, value in plan.config.as_dict().items():
        if key not in MAY_CHANGE and value not in (had.get(key), fitted.get(key)):
            raise InputError(
                f"cannot resume {plan.folder.path} with {key}={value}: it has {key}={had.get(key)}, "
                f"and only {', '.join(MAY_CHANGE)} may change"
            )


def _class_name(named: object) -> str:
    if isinstance(named, Code):
        return named.class_name
    return getattr(named, "__name__", None) or str(named).rpartition(":")[2]


def _recipe_of(source: Source) -> Recipe | None:
    return None if isinstance(source, Mapping) or not source else read_recipe(source)


def _stem(source: Source, changes: Values) -> str:
    """Of the folder of a run that is given none."""
    if isinstance(source, Mapping):
        return "run"
    original = run_at(source)
    if original:
        return f"{original.path.resolve().name}-again"
    return Path(source or default_recipe(changes)).stem.lower()
