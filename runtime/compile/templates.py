"""Kernels that are written once, and compiled for each game with that game's own kernels built in."""

import inspect
import re
from collections.abc import Mapping
from types import FunctionType, ModuleType
from typing import Any

from .kernels import Function, kernel


def specialise(
    template: ModuleType, tag: str, rules: Mapping[str, Any], copies: dict[str, ModuleType] | None = None
) -> ModuleType:
    """A copy of `template`, in whose kernels `rules.NAME` is `rules[NAME]`. `tag` names the copy.

    A template is a module whose `rules` is `None`. Those that it imports are copied too, once each.
    numba can neither cache a closure over kernels, nor inline a kernel that it gets as an argument.
    """
    copies = {} if copies is None else copies
    if template.__name__ in copies:
        return copies[template.__name__]
    copy = copies[template.__name__] = ModuleType(template.__name__)
    bound = ModuleType("rules")
    vars(bound).update(rules)
    vars(copy).update(vars(template), rules=bound)
    for name, value in vars(template).items():
        if isinstance(value, ModuleType) and vars(value).get("rules", bound) is None:
            setattr(copy, name, specialise(value, tag, rules, copies))
        elif hasattr(value, "py_func") and value.__module__ == template.__name__:
            function = FunctionType(inspect.unwrap(value).__code__, vars(copy))
            # Compiled code is linked by name, and two games' must not be mistaken for each other.
            function.__qualname__ = f"{name}_" + re.sub(r"\W", "_", tag)
            twin: Any = kernel(function)
            twin.targetoptions.update(value.targetoptions)
            setattr(copy, name, twin)
    return copy


def inlined(compiled: Function) -> Function:
    """Has a kernel built into its callers, for one whose arguments cost more to pass than its work does."""
    if hasattr(compiled, "targetoptions"):
        compiled.targetoptions["forceinline"] = True
    return compiled
