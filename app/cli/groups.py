"""Lets commands share groups of options, for which Typer has no means of its own."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, get_args


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Expand each parameter annotated with a function into that function's own options.

    The command then receives what the function returns.
    """
    parameters: list[inspect.Parameter] = []
    groups: dict[str, Callable[..., Any]] = {}
    for name, parameter in inspect.signature(command).parameters.items():
        group = (get_args(parameter.annotation) or [None])[-1]
        if inspect.isfunction(group):
            groups[name] = group
            parameters += inspect.signature(group).parameters.values()
        else:
            parameters.append(parameter)

    @wraps(command)
    def expanded(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{n: values.pop(n) for n in inspect.signature(group).parameters})
        command(**values)

    named = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    expanded.__signature__ = inspect.Signature(named)  # type: ignore[attr-defined]
    expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in named}
    return expanded
