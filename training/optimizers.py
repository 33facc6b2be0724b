"""The optimiser that the settings ask for, and those that an algorithm brings."""

import copy
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import SGD, Adam, AdamW, Optimizer

from ..runtime.errors import InputError
from . import muon
from .settings import SelfPlaySettings

MAIN = "optimizer"  # the attribute whose optimisers take every step
#: By setting, torch's name for it in a group.
OPTIONS = {
    "weight_decay": "weight_decay",
    "adam_betas": "betas",
    "adam_epsilon": "eps",
    "momentum": "momentum",
}
_HOLDERS = (Optimizer, list, tuple, dict)


def build_optimizer(
    network: nn.Module, actions: int, settings: SelfPlaySettings, learning_rate: float, weight_decay: float
) -> Optimizer:
    """`actions` is the game's count of them, by which the network's last layers are known."""
    optimizer = _new_optimizer(network, actions, settings, learning_rate, weight_decay)
    for group in optimizer.param_groups:
        group["own_lr"] = None
    return optimizer


def _new_optimizer(
    network: nn.Module, actions: int, settings: SelfPlaySettings, learning_rate: float, weight_decay: float
) -> Optimizer:
    weights = [weight for weight in network.parameters() if weight.requires_grad]
    if not weights:
        raise InputError("the network has no weights to train")
    common: dict[str, Any] = {"lr": learning_rate, "weight_decay": weight_decay}
    momentum: dict[str, Any] = {} if settings.momentum is None else {"momentum": settings.momentum}
    adam: dict[str, Any] = common | {
        "betas": settings.adam_betas,
        "eps": settings.adam_epsilon,
        "fused": True,
    }
    if settings.optimizer == "adam":
        return Adam(weights, **adam)
    if settings.optimizer == "sgd":
        return SGD(weights, **common, **momentum)
    if settings.optimizer == "muon" and (matrices := muon.hidden_matrices(network, actions)):
        return muon.MuonWithAdamW(matrices, weights, momentum.get("momentum", muon.MOMENTUM), adam)
    return AdamW(weights, **adam)


def find_optimizers(attributes: Mapping[str, Any]) -> dict[str, Optimizer]:
    """Those among a model's attributes, alone or in a list or a dict, by names such as `optimizer[1]`."""
    names: dict[Optimizer, str] = {}
    holders = [name for name, value in attributes.items() if isinstance(value, _HOLDERS)]
    for name in sorted(holders, key=lambda name: name != MAIN):
        value = attributes[name]
        if isinstance(value, Optimizer):
            names.setdefault(value, name)
        else:
            parts = value.items() if isinstance(value, dict) else enumerate(value)
            for key, part in parts:
                if not isinstance(part, Optimizer):
                    break
                names.setdefault(part, f"{name}[{key}]")
    return {name: optimizer for optimizer, name in names.items()}


def is_main(name: str) -> bool:
    return name.partition("[")[0] == MAIN


def trained_weights(*optimizers: Optimizer) -> list[Tensor]:
    groups = (group for optimizer in optimizers for group in optimizer.param_groups)
    return list(
        dict.fromkeys(weight for group in groups for weight in group["params"] if weight.requires_grad)
    )


def is_scheduled(optimizer: Optimizer) -> bool:
    """Whether the settings made it. An algorithm's own keeps its rates."""
    return "own_lr" in optimizer.param_groups[0]


def set_learning_rate(optimizers: Mapping[str, Optimizer], rate: float) -> None:
    """A group that was added with a rate of its own keeps it, and anneals in step with the rest."""
    for optimizer in filter(is_scheduled, optimizers.values()):
        first_rate = optimizer.param_groups[0].setdefault("first_lr", rate)
        for group in optimizer.param_groups:
            has_own = group["lr"] != optimizer.defaults["lr"]
            own_rate = group.setdefault("own_lr", group["lr"] if has_own else None)
            group["lr"] = rate if own_rate is None else own_rate * (rate / first_rate if first_rate else 1)


def follow_setting(optimizers: Mapping[str, Optimizer], key: str, old: Any, new: Any) -> None:
    """When one of the `OPTIONS` is assigned, the groups that had its old value get the new one."""
    for optimizer in filter(is_scheduled, optimizers.values()):
        for group in optimizer.param_groups:
            unset = muon.MOMENTUM if "ns_steps" in group else 0
            if OPTIONS[key] in group and group[OPTIONS[key]] == (unset if old is None else old):
                group[OPTIONS[key]] = unset if new is None else new


def learning_rate_of(optimizers: Mapping[str, Optimizer]) -> float:
    """That of the first group, for the log."""
    return next((float(optimizer.param_groups[0]["lr"]) for optimizer in optimizers.values()), 0.0)


def optimizer_states(optimizers: Mapping[str, Optimizer], network: nn.Module) -> dict[str, Any]:
    """Each one's own state, and the weights that it trains beside the network's."""
    return {
        name: {"state": optimizer.state_dict(), "added_weights": _added_weights(optimizer, network)}
        for name, optimizer in optimizers.items()
    }


def load_optimizer_states(
    optimizers: Mapping[str, Optimizer], network: nn.Module, states: Mapping[str, Any]
) -> None:
    for name, stored in states.items():
        added = _added_weights(optimizers[name], network) if name in optimizers else None
        if added is None or [one.shape for one in added] != [one.shape for one in stored["added_weights"]]:
            raise InputError(
                f"the state's {name} has other parameters, beside the network's, than this model's; "
                "a resume and other learners find only those that the algorithm's constructor adds"
            )
        for weight, value in zip(added, stored["added_weights"], strict=True):
            weight.copy_(value)
        optimizers[name].load_state_dict(copy.deepcopy(stored["state"]))
        match_layouts(optimizers[name])


def _added_weights(optimizer: Optimizer, network: nn.Module) -> list[Tensor]:
    own = set(network.parameters())
    return [weight.detach() for weight in trained_weights(optimizer) if weight not in own]


def in_layout_of(weight: Tensor, values: Tensor) -> Tensor:
    """Fused Adam pairs numbers by their place in memory, so `channels_last` weights need this."""
    return values if values.stride() == weight.stride() else torch.empty_like(weight).copy_(values)


def match_layouts(optimizer: Optimizer) -> None:
    """Moments that come from a file are in the usual layout."""
    for weight, moments in optimizer.state.items():
        for name, moment in moments.items():
            if isinstance(moment, Tensor) and weight.ndim and moment.shape == weight.shape:
                moments[name] = in_layout_of(weight, moment)
