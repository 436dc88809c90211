"""A stand-in for a number that follows from open axes, which knows its expression in them."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from tindra import Array
from tindra.export._guards import Expression, current, receiver


class OpenNumber:
    """It passes for an `int` or a `float` without being one, since C code reads those unseen."""

    __slots__ = "expression", "value"

    def __init__(self, value: Any, expression: Expression) -> None:
        self.value, self.expression = value, expression

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return type(self.value)

    def __tindra_number__(self) -> Any:
        """The engine calls this before it converts an argument."""
        if watch := current.get():
            watch.note_operand(self.expression, self.value)
        return self.value

    def _converted(self) -> Any:
        if watch := current.get():
            watch.note_conversion()
        return self.__tindra_number__()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        """The user gets an array of objects, so that `numpy.prod(x.shape)` is followed."""
        if dtype is not None or not (current.get() and receiver()):
            return np.array(self._converted(), dtype)
        held = np.empty((), object)
        held[()] = self
        return held

    def __getattr__(self, name: str) -> Any:
        """NumPy applies a function to an object by calling its method of that name."""
        if isinstance(function := vars(np).get(name), np.ufunc):
            return lambda *others: function(self._converted(), *others)
        getattr(self.value, name)
        return getattr(self._converted(), name)

    def __reduce__(self) -> Any:
        return type(self.value), (self._converted(),)

    def __copy__(self) -> "OpenNumber":
        return self

    def __deepcopy__(self, _: Any) -> "OpenNumber":
        return self

    def __repr__(self) -> str:
        return str(self.value)

    def __format__(self, form: str) -> str:
        return format(self.value, form)

    def __bool__(self: Any) -> bool:
        return bool(self != 0)

    def __hash__(self) -> int:
        return hash(self._converted())

    def __index__(self) -> int:
        return operator.index(self._converted())

    def __int__(self) -> int:
        return int(self._converted())

    def __float__(self) -> float:
        return float(self._converted())

    def __round__(self, digits: int | None = None) -> "OpenNumber":
        return OpenNumber(round(self.value, digits), (np.round, self.expression, digits or 0))

    def __divmod__(self: Any, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __rdivmod__(self: Any, other: Any) -> tuple[Any, Any]:
        return other // self, other % self


def followed(on_values: Callable[..., Any], on_arrays: Any, *operands: Any) -> Any:
    """Applies a function to numbers. `on_arrays` does the same for many sizes at once."""
    value = on_values(*(x.value if type(x) is OpenNumber else x for x in operands))
    value = value.item() if isinstance(value, np.generic) else value
    if OpenNumber not in map(type, operands):
        return value
    expression = (on_arrays, *(x.expression if type(x) is OpenNumber else x for x in operands))
    if not isinstance(value, bool):
        return OpenNumber(value, expression)
    return watch.decide(expression, value) if (watch := current.get()) else value


def _method(on_values: Any, on_arrays: Any, is_reflected: bool = False) -> Callable[..., Any]:
    def method(self: OpenNumber, *others: Any) -> Any:
        order = -1 if is_reflected else 1
        if all(isinstance(x, (int, float, np.integer, np.floating)) for x in others):
            return followed(on_values, on_arrays, *(self, *others)[::order])
        if isinstance(others[0], Array) or hasattr(others[0], "__tindra_array__"):
            return on_values(*(self.__tindra_number__(), *others)[::order])
        return NotImplemented

    return method


_UNARY = {
    "__pos__": (operator.pos, np.positive),
    "__neg__": (operator.neg, np.negative),
    "__abs__": (abs, np.abs),
    "__invert__": (operator.invert, lambda a: -1 - a),
    "__floor__": (math.floor, np.floor),
    "__ceil__": (math.ceil, np.ceil),
    "__trunc__": (math.trunc, np.trunc),
    "sqrt": (math.sqrt, np.sqrt),
}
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
for _name, _functions in _UNARY.items():
    setattr(OpenNumber, _name, _method(*_functions))
for _name, _function in (_COMPARISONS | _ARITHMETIC).items():
    _operator = getattr(operator, f"__{_name}__")
    setattr(OpenNumber, f"__{_name}__", _method(_operator, _function))
    if _name in _ARITHMETIC:
        setattr(OpenNumber, f"__r{_name}__", _method(_operator, _function, is_reflected=True))
