"""Describing a run in its folder, at each start."""

import warnings
from collections.abc import Iterable

from ...agents.network_agent import NetworkAgent, get_weights
from ...agents.storage.checkpoint import write_tensors
from ...runtime.code.naming import warn_of_scripts
from ...runtime.code.sources import read_folder
from ...runtime.errors import TronoWarning
from ...runtime.files import write_atomically
from ...runtime.notices import notify
from ...runtime.yaml import format_yaml
from ..sb3 import SelfPlayAlgorithm
from ..settings import OPEN
from .config import Codes, Config
from .manifest import Manifest, describe_start, fitted_keys, read_manifest, write_manifest
from .plan import Plan
from .stored import stored_agents


def write_start(plan: Plan, model: SelfPlayAlgorithm) -> None:
    """The config comes last, since it is what makes the folder a run."""
    folder = plan.folder
    is_new = not folder.config.exists()
    codes = _codes_of(plan) | ({"network": model.network_code} if model.network_code else {})
    to_copy = {
        role: code.sources for role, code in codes.items() if is_new or not (folder.code / role).is_dir()
    }
    digests = {role: read_folder(folder.code / role).digest() for role in codes.keys() - to_copy.keys()}
    digests |= {role: sources.digest() for role, sources in to_copy.items() if sources}
    manifest = Manifest(
        seed=model.seed,
        recipe=plan.recipe,
        open=[key for key, value in OPEN.items() if getattr(plan.config, key) == value],
        agents=plan.agents,
        copies=digests,
        starts=[*([] if is_new else read_manifest(folder).starts), describe_start(model)],
    )
    if is_new:
        write_manifest(folder, manifest)
    for role, sources in to_copy.items():
        for file, content in sources.files.items():
            write_atomically(folder.code / role / file, content)
    for _, name, path in stored_agents(folder, plan.agents):
        agent = plan.objects.get(name)
        if isinstance(agent, NetworkAgent) and agent.header and (is_new or not path.exists()):
            write_tensors(path, agent.header, get_weights(agent.network))
    if is_new and plan.agents["init"] and not folder.init.exists():
        # For the closing table. What `init` names may be gone by then, or play other rules.
        model.save(folder.init)
    write_atomically(folder.config, format_yaml(fitted_config(plan, model).as_dict()))
    if not is_new:
        write_manifest(folder, manifest)


def fitted_config(plan: Plan, model: SelfPlayAlgorithm) -> Config:
    """With nothing left open."""
    fitted = {
        key: value for key, value in fitted_keys(model).items() if getattr(plan.config, key) == OPEN[key]
    }
    return plan.config.model_copy(update=fitted)


def tell_of_code(plans: Iterable[Plan], where: object, stacklevel: int) -> None:
    """Once for all new runs: which of the user's files they copy to `where`, and what they cannot keep."""
    codes = [item for plan in plans if not plan.before for item in _codes_of(plan).items()]
    files = sorted({file for _, code in codes for file in code.sources.files})
    if files:
        notify(f"Keeping a copy of {', '.join(files)} in {where}.")
    for_playing = [code for role, code in codes if role in ("game", "network")]
    for_training = [code for _, code in codes if code not in for_playing]
    warn_of_scripts(for_playing, "its checkpoints load", stacklevel + 1)
    warn_of_scripts(for_training, "its runs resume", stacklevel + 1)
    edited = sorted({path for _, code in codes for path in code.sources.edited()})
    if edited:
        message = (
            f"{', '.join(edited)} has changed since this process imported it; the run uses the earlier code"
        )
        warnings.warn(message, TronoWarning, stacklevel + 1)


def _codes_of(plan: Plan) -> Codes:
    """With the networks of the agents that it stores."""
    codes = dict(plan.codes)
    for role, name, _ in stored_agents(plan.folder, plan.agents):
        code = getattr(plan.objects.get(name), "code", None)
        if code and code not in plan.codes.values():
            codes[role] = code
    return codes
