"""What Python code does with open extents while it is traced, and whose code does it."""

import linecache
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextvars import Context, ContextVar, copy_context
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, NamedTuple

from tindra.export._sizes import Size, evaluate

Expression = Any  # A number, a `Size`, or a tuple of a NumPy function and its operands.

# What these modules, and the standard library, do with an extent counts as their caller's doing.
_GO_BETWEENS = (
    *(f"tindra.export.{x}." for x in ("_guards", "_open_numbers", "_read_backs", "_watching")),
    *("tindra._methods.", "tindra.tf._autograph.", "tindra.tf._shapes.", "numpy.", "malt."),
    *(f"{x}." for x in sys.stdlib_module_names),
)
_LIBRARIES = "keras.", "keras_tindra.", "tindra."
# These functions of theirs give the caller plain numbers.
_READERS = (
    *("convert_to_numpy", "get_static_value", "broadcast_static_shape"),
    *("compute_output_shape", "compute_output_spec", "KerasTensor.__init__"),
)


class Place(NamedTuple):
    text: str
    is_users: bool  # It is outside Keras and Tindra.
    context: Context


@dataclass(frozen=True)
class Guard:
    """A test of open extents, whose outcome the trace may depend on."""

    test: Expression
    is_users: bool
    place: Place = field(compare=False)


def value_of(x: Expression, axes: Sequence[Any]) -> Any:
    """The sizes of the axes may be NumPy's arrays."""
    if isinstance(x, tuple):
        return x[0](*(value_of(y, axes) for y in x[1:]))
    return evaluate(x, axes) if isinstance(x, Size) else x


def _module(frame: FrameType) -> str:
    name = f"{frame.f_globals.get('__name__')}."
    # Keras gives its own globals to the function of a `Lambda` that it loads.
    is_loaded = (
        name.startswith("keras.") and frame.f_code.co_filename != frame.f_globals["__file__"]
    )
    return "" if is_loaded else name


def _callers() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe()
    while frame:
        if not _module(frame).startswith(_GO_BETWEENS):
            yield frame
        frame = frame.f_back


def _is_users(frame: FrameType) -> bool:
    return not _module(frame).startswith(_LIBRARIES)


def _place(frame: FrameType) -> Place:
    path, line = frame.f_code.co_filename, frame.f_lineno
    source = linecache.getline(path, line).strip()
    text = f"`{source}` at {path}:{line}" if source else f"{path}:{line}"
    return Place(text, _is_users(frame), copy_context())


def _tester(is_in_array: bool) -> FrameType:
    """A test in an array is taken for the user's, whoever reads its outcome."""
    callers = list(_callers() if is_in_array else [next(_callers())])
    return next(filter(_is_users, callers), callers[0])


def receiver() -> FrameType | None:
    """The user's frame that would receive a plain number. None if a library only uses it."""
    called = None
    for frame in _callers():
        if _is_users(frame):
            return frame if called is None or called.endswith(_READERS) else None
        if "<locals>" not in frame.f_code.co_qualname or not called:  # Else it is a decorator's.
            called = frame.f_code.co_qualname
    return None


@dataclass
class Watch:
    """The notes on one trace. An extent is recognised by its value."""

    extents: Mapping[int, Size]
    tested: Sequence[int] | None = None  # Sizes at which to decide the user's tests instead.
    is_reading: bool = False  # Whether the pending work of an array is being done again.
    reads: list[int] = field(default_factory=list)  # Every extent that was read, in order.
    guards: dict[tuple[Expression, bool], Guard] = field(default_factory=dict)
    # The numbers that were passed to operations, and their expressions by value.
    operands: dict[Expression, Place] = field(default_factory=dict)
    by_value: dict[float, Expression] = field(default_factory=dict)
    # Where the user's code got a plain number, after which its tests cannot be seen.
    escapes: list[Place] = field(default_factory=list)

    def decide(self, test: Expression, outcome: bool) -> bool:
        frame = _tester(self.is_reading)
        if (key := (test, _is_users(frame))) not in self.guards:
            self.guards[key] = Guard(*key, _place(frame))
        return bool(value_of(test, self.tested)) if self.tested and key[1] else outcome

    def note_operand(self, expression: Expression, value: float) -> None:
        self.by_value[value] = expression
        if expression not in self.operands:
            self.operands[expression] = _place(next(_callers()))

    def note_conversion(self) -> None:
        if frame := receiver():
            self.escapes.append(_place(frame))


current: ContextVar[Watch | None] = ContextVar("watch", default=None)
