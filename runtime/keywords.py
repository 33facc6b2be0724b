"""Keywords that several functions share, declared once."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


def keywords_of(shared: type) -> Callable[[Function], Function]:
    """Shows the fields of `shared` in place of a function's closing `**keywords`, to `help` and to typer."""

    def decorate(function: Any) -> Any:
        own = inspect.signature(function)
        fields = inspect.signature(shared).parameters.values()
        listed = [*own.parameters.values()][:-1] + [
            field.replace(kind=field.KEYWORD_ONLY) for field in fields
        ]
        function.__signature__ = own.replace(parameters=listed)
        return function

    return decorate
