"""Gives a function or a class that a factory made what `help` and an editor show."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

_Made = TypeVar("_Made")


def documented(made: _Made, text: str) -> _Made:
    made.__doc__ = text
    return made


def parameters_of(f: Callable[..., Any]) -> list[inspect.Parameter]:
    return list(inspect.signature(f).parameters.values())


def taking(parameters: Iterable[inspect.Parameter], f: _Made) -> _Made:
    """Shows `parameters` for `f`, which passes its `*args` and `**kwargs` on."""
    vars(f)["__signature__"] = inspect.Signature(list(parameters))
    return f
