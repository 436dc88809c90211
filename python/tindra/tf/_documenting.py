"""Gives a function or a class that a factory made what `help` and an editor show."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from types import FunctionType
from typing import Any, TypeVar

_Made = TypeVar("_Made")


def documented(made: _Made, text: str) -> _Made:
    made.__doc__ = text
    return made


def name_functions(namespace: Mapping[str, Any], prefix: str = "") -> None:
    """Names each lambda or factory's function after the first public variable that holds it.

    `namespace` is a module's `globals()`, or a class's `vars` with the class's name and a dot as
    `prefix`. Besides `help`, Keras needs these names, since it saves an activation by its name.
    """
    module = namespace["__module__" if prefix else "__name__"]
    for name, f in namespace.items():
        # An error in the arguments names the function that is wrapped.
        while name[0] != "_" and isinstance(f, FunctionType) and "<" in f.__qualname__:
            f.__name__, f.__qualname__, f.__module__ = name, prefix + name, module
            f = getattr(f, "__wrapped__", None)  # noqa: PLW2901


def parameters_of(f: Callable[..., Any]) -> list[inspect.Parameter]:
    return list(inspect.signature(f).parameters.values())


def taking(parameters: Iterable[inspect.Parameter], f: _Made) -> _Made:
    """Shows `parameters` for `f`, which passes its `*args` and `**kwargs` on."""
    vars(f)["__signature__"] = inspect.Signature(list(parameters))
    return f
