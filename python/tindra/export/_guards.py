"""Records the tests that Python code makes of open extents while it is traced, as guards.

An extent that is read from an array is then an `int` that knows its expression in the open axes.
"""

import builtins
import contextlib
import linecache
import math
import operator
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextvars import Context, ContextVar, copy_context
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

import numpy as np

from tindra import Array
from tindra.export._sizes import Size, evaluate

Expression = Any  # A number, a `Size`, or a tuple of a NumPy function and its operands.

# What these packages do with an extent counts as their caller's doing.
_SPEAK_FOR_CALLER = "tindra.tf.", "tindra.export._guards.", "numpy.", "malt."
_LIBRARIES = "keras.", "keras_tindra.", "tindra."
_MOST_ITEMS = 64  # A longer collection is data, and no list of sizes.


@dataclass(frozen=True)
class Guard:
    test: Expression
    is_users: bool
    is_guess: bool  # The test may have been made of a number that could not be followed.
    place: str = field(compare=False)
    context: Context = field(compare=False)


def value_of(x: Expression, axes: Sequence[Any]) -> Any:
    """The sizes of the axes may be NumPy's arrays."""
    if isinstance(x, tuple):
        return x[0](*(value_of(y, axes) for y in x[1:]))
    return evaluate(x, axes) if isinstance(x, Size) else x


@dataclass
class Watch:
    extents: Mapping[int, Size]
    guards: dict[tuple[Expression, bool, bool], Guard] = field(default_factory=dict)
    reads: list[int] = field(default_factory=list)  # Every extent that was read, in order.


_watch: ContextVar[Watch | None] = ContextVar("watch", default=None)


def _caller() -> tuple[FrameType, bool]:
    """The frame that is responsible for a test, and whether it is outside Keras and Tindra."""
    frame = sys._getframe()
    while (module := f"{frame.f_globals.get('__name__')}.").startswith(_SPEAK_FOR_CALLER):
        assert frame.f_back
        frame = frame.f_back
    return frame, not module.startswith(_LIBRARIES)


def _record(test: Expression, frame: FrameType, is_users: bool, is_guess: bool = False) -> None:
    key = test, is_users, is_guess
    if (watch := _watch.get()) and key not in watch.guards:
        path, line = frame.f_code.co_filename, frame.f_lineno
        source = linecache.getline(path, line).strip()
        place = f"`{source}` at {path}:{line}" if source else f"{path}:{line}"
        watch.guards[key] = Guard(*key, place, copy_context())


def _numbers_in_reach(frame: FrameType) -> set[int]:
    """The integers that the code could name: its literals, variables and their attributes."""
    names = frame.f_code.co_names
    values = [*frame.f_locals.values(), *map(frame.f_globals.get, names)]
    for _ in range(2):  # As far as `self.config.length`.
        owners = [y for x in values if x is not None for y in (x, type(x))]
        values += [
            y[name]
            for x in owners
            for y in [getattr(x, "__dict__", {})]
            for name in names
            if name in y
        ]
    values += frame.f_code.co_consts
    for x in values:
        if isinstance(x, (tuple, list, set, frozenset, dict)) and len(x) <= _MOST_ITEMS:
            values += [y for y in (*x, *(x.values() if type(x) is dict else ())) if type(y) is int]
    return {x for x in values if type(x) is int and 1 < x < 2**31}


def _escape(x: Expression) -> None:
    """`x` becomes a plain number or a key, so it may meet any number that is in reach."""
    frame, is_users = _caller()
    if is_users and _watch.get():
        for number in sorted(_numbers_in_reach(frame)):
            _record((np.equal, x, number), frame, is_users, is_guess=True)


def _expression(x: Any) -> Expression:
    return x.expression if isinstance(x, _Extent) else x


class _Extent(int):
    expression: Expression

    def __new__(cls, value: int, expression: Expression) -> "_Extent":
        self = super().__new__(cls, value)
        self.expression = expression
        return self

    def __reduce__(self) -> Any:
        return int, (_plain(self),)

    def __bool__(self) -> bool:
        return self != 0

    def __hash__(self) -> int:
        return hash(int(self))

    def __int__(self) -> int:
        _escape(self.expression)
        return int.__int__(self)

    def __float__(self) -> float:
        return float(int(self))

    def __neg__(self) -> int:
        return _Extent(-_plain(self), (np.negative, self.expression))

    def __abs__(self) -> int:
        return _Extent(abs(_plain(self)), (np.abs, self.expression))

    def __divmod__(self, other: Any) -> tuple[int, int]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[int, int]:
        return other // self, other % self


def _plain(x: Any) -> Any:
    return int.__int__(x) if isinstance(x, _Extent) else x


def _method(name: str, function: Any, is_reflected: bool) -> Callable[[_Extent, Any], Any]:
    def method(self: _Extent, other: Any) -> Any:
        if not isinstance(other, (int, float, np.integer, np.floating)):
            return NotImplemented
        operands = (other, self) if is_reflected else (self, other)
        value = getattr(operator, f"__{name}__")(*map(_plain, operands))
        expression = (function, *map(_expression, operands))
        if name in _COMPARISONS:
            _record(expression, *_caller())
        elif type(value) is int:
            return _Extent(value, expression)
        else:
            _escape(expression)
        return value

    return method


_COMPARISONS = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}
_ARITHMETIC = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "floordiv": np.floor_divide,
    "truediv": np.divide,
    "mod": np.mod,
    "pow": np.float_power,
    "lshift": lambda a, b: a * np.float_power(2, b),
    "rshift": lambda a, b: a // np.float_power(2, b),
    "and": lambda a, b: np.int64(a) & np.int64(b),
    "or": lambda a, b: np.int64(a) | np.int64(b),
    "xor": lambda a, b: np.int64(a) ^ np.int64(b),
}
for _name, _function in (_COMPARISONS | _ARITHMETIC).items():
    setattr(_Extent, f"__{_name}__", _method(_name, _function, is_reflected=False))
for _name, _function in _ARITHMETIC.items():
    setattr(_Extent, f"__r{_name}__", _method(_name, _function, is_reflected=True))


def _watched(extent: int) -> int:
    watch = _watch.get()
    if not watch:
        return extent
    watch.reads.append(extent)
    return _Extent(extent, watch.extents[extent]) if extent in watch.extents else extent


_replacing = threading.RLock()


@contextlib.contextmanager
def watching(extents: Mapping[int, Size]) -> Iterator[Watch]:
    """Gathers this thread's guards. `extents` gives the expression of each that may be open.

    `len` turns what `__len__` returns into a plain `int`, so it is replaced as `shape` is.
    """
    with _replacing, contextlib.ExitStack() as restoring:
        read, length = vars(Array)["shape"].fget, len

        def shape(x: Array) -> Any:
            own = read(x)
            return tuple.__new__(type(own), map(_watched, tuple.__iter__(own)))

        for owner, name, new in (
            (Array, "shape", property(shape)),
            (Array, "size", property(lambda x: math.prod(tuple.__iter__(shape(x))))),
            (builtins, "len", lambda x: _watched(length(x)) if type(x) is Array else length(x)),
        ):
            restoring.callback(setattr, owner, name, vars(owner)[name])
            setattr(owner, name, new)
        watch = Watch(extents)
        restoring.callback(_watch.reset, _watch.set(watch))
        yield watch
