"""Keras's variables, and the conversion of whatever Keras passes into Tindra's arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np
from keras.src import tree
from keras.src.backend import config
from keras.src.backend.common import KerasVariable, standardize_dtype
from keras.src.backend.common.dtypes import canonicalize_dtype
from numpy.typing import NDArray

import tindra
from tindra import Array


class Variable(KerasVariable):  # type: ignore[misc]
    """A Keras variable. Its value lives in `cell`, which compiled steps update in place."""

    # Makes `ndarray * variable` call the variable's operator instead of reading its value.
    __array_priority__ = 100

    cell: tindra.Variable | None = None

    @property
    def _value(self) -> Array | None:
        return None if self.cell is None else self.cell.value

    @_value.setter
    def _value(self, value: Array | None) -> None:
        self.cell = None if value is None else tindra.Variable(value)

    def _initialize(self, value: Array) -> None:
        self._value = cast(value, self._dtype)

    def _initialize_with_initializer(self, initializer: Callable[..., Any]) -> None:
        self._initialize(initializer(self._shape, dtype=self._dtype))

    def _direct_assign(self, value: Array) -> None:
        if self.cell is None:
            self._initialize(value)
        else:
            self.cell.assign(value)

    def _convert_to_tensor(self, value: Any, dtype: Any = None) -> Array:
        return convert_to_tensor(value, dtype)


def default_dtype(dtype: np.dtype[Any]) -> str:
    """The type that NumPy data takes: 64 bits stay only if Keras's settings ask for them."""
    if dtype.name == config.floatx():
        return dtype.name
    return str(canonicalize_dtype(dtype.name))


def narrowed(values: NDArray[Any]) -> NDArray[Any]:
    """`values` in their default type. An integer that would wrap, as a hash may, is an error."""
    dtype = np.dtype(default_dtype(values.dtype))
    if dtype.kind in "iu" and dtype != values.dtype and values.size:
        for extreme in int(values.min()), int(values.max()):
            if not np.iinfo(dtype).min <= extreme <= np.iinfo(dtype).max:
                raise ValueError(
                    f"Received the integer {extreme}, which does not fit in {dtype}. To keep "
                    "64-bit integers, set KERAS_X64_MODE=explicit_x64"
                )
    return values.astype(dtype, copy=False)


def convert_to_tensor(
    x: Any, dtype: Any = None, sparse: bool | None = None, ragged: bool | None = None
) -> Array:
    if sparse or ragged:
        raise ValueError("The Tindra backend has no sparse or ragged tensors")
    if dtype is not None:
        dtype = standardize_dtype(dtype)
    if isinstance(x, Variable):
        x = x.value
    if isinstance(x, Array):
        # The very same array, because Keras attaches masks to it.
        return x if dtype is None or x.dtype.name == dtype else tindra.astype(x, dtype)
    if is_scalar(x):
        return tindra.asarray(x, dtype=dtype or (config.floatx() if type(x) is float else None))
    if isinstance(x, (list, tuple)):
        leaves = tree.flatten(x)
        if any(isinstance(leaf, (Array, Variable)) for leaf in leaves):
            return tindra.stack([convert_to_tensor(item, dtype) for item in x])
        if dtype is None and all(map(is_scalar, leaves)):
            kind = np.asarray(x).dtype.kind
            dtype = {"b": "bool", "f": config.floatx()}.get(kind, "int32")
    values = np.asarray(x, dtype=dtype)
    if values.dtype.kind not in "biuf" and values.dtype.name != "bfloat16":
        raise TypeError(
            f"convert_to_tensor: received data of type {values.dtype}, expected numbers"
        )
    return tindra.asarray(values if dtype else narrowed(values))


def cast(x: Any, dtype: Any) -> Array:
    return convert_to_tensor(x, standardize_dtype(dtype))


def convert_to_numpy(x: Any) -> NDArray[Any]:
    return np.array(x)


def is_tensor(x: Any) -> bool:
    return isinstance(x, Array)


def is_scalar(x: Any) -> bool:
    return type(x) in (bool, int, float)


def optional(x: Any) -> Array | None:
    return None if x is None else convert_to_tensor(x)


def weak(x: Any) -> Any:
    """An array, unless `x` is a Python number, which is to take the type of the other operand."""
    return x if is_scalar(x) else convert_to_tensor(x)


def operands(x1: Any, x2: Any) -> tuple[Any, Any]:
    """Two operands, of which at least one is an array."""
    if is_scalar(x1) and is_scalar(x2):
        return convert_to_tensor(x1), convert_to_tensor(x2)
    return weak(x1), weak(x2)


def unary(function: Callable[[Array], Array]) -> Callable[[Any], Array]:
    """`function`, for anything that Keras calls a tensor."""
    return lambda x: function(convert_to_tensor(x))


def binary(function: Callable[[Array, Array], Array]) -> Callable[[Any, Any], Array]:
    """`function`, for any two things that Keras calls tensors."""
    return lambda x1, x2: function(*operands(x1, x2))


def ints(values: Any) -> tuple[int, ...]:
    """A shape or a list of axes, given as one integer, a sequence or an array."""
    if isinstance(values, (Array, Variable, np.ndarray, np.integer)):
        values = np.asarray(values).tolist()
    return (values,) if isinstance(values, int) else tuple(map(int, values))


def axes_of(axis: Any) -> tuple[int, ...] | None:
    return None if axis is None else ints(axis)
