"""What the modules that amend Keras's own functions have in common."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, TypeVar

Function = Callable[..., Any]
_Value = TypeVar("_Value")


def around(replacement: Function) -> Callable[[Function], Function]:
    """A decorator that calls `replacement` with the original function and then its arguments."""

    def wrap(original: Function) -> Function:
        @functools.wraps(original)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            return replacement(original, *args, **kwargs)

        return wrapper

    return wrap


@contextlib.contextmanager
def holding(variable: ContextVar[_Value], value: _Value) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)
