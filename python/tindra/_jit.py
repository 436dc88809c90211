"""`jit`: a function of nested arguments, compiled once for each signature."""

import functools
import inspect
import weakref
from collections.abc import Callable, Sequence
from types import MethodType
from typing import Any, Generic, TypeVar

from tindra import _core, _tree
from tindra._core import Array

_Result = TypeVar("_Result")


class _SignatureOfFunction:
    """Unlike a property it gives None on the class, which so keeps a signature of its own."""

    def __get__(self, owner: "Compiled[Any] | None", kind: type) -> inspect.Signature | None:
        return None if owner is None else inspect.signature(owner._f)


class Compiled(Generic[_Result]):
    """The compiled form of a function `f`, as `jit` returns it. Call it as you would call `f`."""

    def __init__(self, f: Callable[..., _Result], /) -> None:
        if not callable(f):
            raise TypeError(f"jit: received {type(f).__name__}, expected a function")
        functools.update_wrapper(self, f, updated=())
        self._f = f
        self._programs = _core.ProgramCache()
        self._programs_by_owner: dict[int, _core.ProgramCache] = {}

    def __repr__(self) -> str:
        return f"jit({getattr(self._f, '__qualname__', self._f)})"

    def __call__(self, /, *args: Any, **kwargs: Any) -> _Result:
        """Queues one run, and returns without waiting for it."""
        return self.repeat(1, *args, **kwargs)

    def repeat(self, count: int, /, *args: Any, **kwargs: Any) -> _Result:
        """Queues several runs, without waiting, and returns the last one's results.

        The runs differ only through the variables that the function assigns.

        Args:
            count: The number of runs.
            *args: The arguments of every run.
            **kwargs: Its keyword arguments.
        """
        leaves, structure = self._programs.run(*flatten(self._f, args, kwargs), count)
        result: _Result = _tree.unflatten(structure, leaves)
        return result

    def explain(self, /, *args: Any, **kwargs: Any) -> str:
        """The kernels, implementations and memory of the program for `args` and `kwargs`."""
        return self._programs.explain(*flatten(self._f, args, kwargs))

    # `inspect.getfullargspec`, which Keras calls, does not follow `__wrapped__`.
    __signature__ = _SignatureOfFunction()

    def __get__(self, owner: object, kind: type | None = None) -> "Compiled[_Result]":
        """As a method it has separate programs for each object, which go when the object does."""
        if owner is None:
            return self
        bound: Compiled[_Result] = Compiled(MethodType(self._f, owner))
        if id(owner) not in self._programs_by_owner:
            weakref.finalize(owner, self._programs_by_owner.pop, id(owner), None)
        bound._programs = self._programs_by_owner.setdefault(id(owner), bound._programs)
        return bound


def flatten(
    f: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> "tuple[_core._Traced, Sequence[Array], _tree.Structure]":
    """`f` as a function of a list of arrays, this call's list, and the rest of the call."""
    # Plain arrays, the usual case, need no taking apart.
    plain = not kwargs and {Array}.issuperset(map(type, args))
    arrays, structure = (args, None) if plain else _tree.arrays((args, kwargs))

    def flat(traced: list[Array]) -> tuple[list[Array], _tree.Structure]:
        positional, named = (traced, {}) if plain else _tree.unflatten(structure, traced)
        return _tree.arrays(f(*positional, **named))

    return flat, arrays, structure


def jit(f: Callable[..., _Result], /) -> Compiled[_Result]:
    """Compiles a function into one program for the device.

    It is traced once for each device, default float and set of array shapes and types. Any other
    argument is static, so each new value of it traces the function again. Arrays that it captures
    are constants, and what depends only on them is computed once. Variables are read at each call.

    Args:
        f: A function whose arguments and results may be nested in tuples, lists and dicts. It may
            not read the value of an array that depends on its arguments or on a variable.
    """
    return Compiled(f)


def explain(f: Callable[..., Any], /, *args: Any, **kwargs: Any) -> str:
    """How `jit(f)` would run, as text to print. Nothing is run, and no variable changes.

    The text has the implementation of each big operation with the reasons, the kernels in the order
    of their launches, and the peak memory.

    Args:
        f: A function, which may be compiled already.
        *args: The arguments to compile it for.
        **kwargs: Its keyword arguments.
    """
    if not callable(f):
        raise TypeError(f"explain: received {type(f).__name__}, expected a function")
    return (f if isinstance(f, Compiled) else Compiled(f)).explain(*args, **kwargs)
