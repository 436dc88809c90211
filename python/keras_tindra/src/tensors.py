"""Keras's variables, and the conversion of whatever Keras passes into Tindra's arrays."""

from collections.abc import Callable
from typing import Any, NoReturn
from weakref import WeakValueDictionary, ref

import numpy as np
from keras.src import tree
from keras.src.backend import config
from keras.src.backend.common import KerasVariable, is_float_dtype, standardize_dtype
from keras.src.backend.common.dtypes import BOOL_TYPES, FLOAT_TYPES, INT_TYPES, canonicalize_dtype
from numpy.typing import NDArray

import tindra
from keras_tindra.src import tf_package
from keras_tindra.src.host_data import (
    has_gaps,
    is_host_tensor,
    is_text,
    plain,
    rounds_to_other_integers,
)
from tindra import Array, _core

_DTYPES = frozenset(BOOL_TYPES + INT_TYPES + FLOAT_TYPES)
_FLOAT32 = np.dtype("float32")
# By their ids, for `tf.GradientTape.watched_variables`.
living: WeakValueDictionary[int, "Variable"] = WeakValueDictionary()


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
        living[id(self)] = self

    @property
    def shape(self) -> Any:
        is_wrapped = tf_package.is_used_by_program()
        return tf_package.load().TensorShape(self._shape) if is_wrapped else self._shape

    def __getitem__(self, key: Any) -> Any:
        if not tf_package.is_used_by_program():
            return self.value[key]
        from tindra.tf._variables import assignable_part

        return assignable_part(self, key)

    def __tindra_array__(self) -> Array:
        value: Array = super().value
        return value

    @property
    def value(self) -> Array:
        value: Array = super().value
        # On TensorFlow this is the variable itself, so programs give it to tapes.
        if type(value) is Array and tf_package.is_used_by_program():
            vars(value)["read_from"] = ref(self)
        return value

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        """NumPy's functions would call the method of the same name, with arguments it lacks."""
        args = [x.value if isinstance(x, Variable) else x for x in args]
        kwargs = {k: x.value if isinstance(x, Variable) else x for k, x in kwargs.items()}
        return self.value.__array_function__(function, types, args, kwargs)

    def numpy(self) -> NDArray[Any]:
        return convert_to_numpy(self)

    def _initialize(self, value: Array) -> None:
        self._value = cast(value, self._dtype)
        self.is_watched_by_tapes = self.trainable  # On TensorFlow, freezing it later is unseen.

    def _initialize_with_initializer(self, initializer: Callable[..., Any]) -> None:
        self._initialize(initializer(self._shape, dtype=self._dtype))

    def _direct_assign(self, value: Array) -> None:
        if self.cell is None:
            self._initialize(value)
        else:
            self.cell.assign(value)

    def _convert_to_tensor(self, value: Any, dtype: Any = None) -> Array:
        return convert_to_tensor(value, dtype)


def _of_value(name: str) -> property:
    return property(lambda variable: getattr(variable.value, name))


# NumPy's methods, and attributes such as `T`.
for _name in set(dir(Array)) - set(dir(Variable)) - {"device", "to_device"}:
    if not _name.startswith("_"):
        setattr(Variable, _name, _of_value(_name))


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


def _python_floats(x: Any) -> Array:
    """With no type named, the engine keeps their exact values for any later work in float64."""
    is_default = config.floatx() == tindra.current_float().name
    return tindra.asarray(x, dtype=None if is_default else config.floatx())


def _weak_floats(values: NDArray[Any]) -> Array:
    """float32 that gives the unrounded `values` if it meets float64."""
    floats = _core.weak_floats(tindra.asarray(values, dtype="float32"), tindra.asarray(values))
    if rounds_to_other_integers(values):
        vars(floats)["_hides_integers"] = True
    return floats


def unrounded(x: Any) -> Array:
    """`x` as an array, which is float64 where float32 would make other ids of its elements."""
    values = convert_to_tensor(x)
    return cast(values, "float64") if vars(values).get("_hides_integers") else values


def _refuse(received: str) -> NoReturn:
    raise TypeError(
        f"convert_to_tensor: received {received}, expected numbers. The Tindra backend has no "
        "complex, float8, sparse or ragged tensors, and only its text layers take strings"
    )


def _text(x: Any) -> Any:
    return x if is_host_tensor(x) else tf_package.load().convert_to_tensor(x, "string")


def convert_to_tensor(
    x: Any, dtype: Any = None, sparse: bool | None = None, ragged: bool | None = None
) -> Array:
    if sparse or ragged:
        raise ValueError("The Tindra backend has no sparse or ragged tensors")
    if dtype is None and type(x) is np.ndarray and x.dtype is _FLOAT32:
        return tindra.asarray(x)  # For one row, the general way takes as long as a small model.
    if dtype is not None:
        dtype = standardize_dtype(dtype)
        if dtype == "string":
            return _text(x)  # type: ignore[no-any-return]
        if dtype not in _DTYPES:
            _refuse(f"dtype={dtype}")
    if type(x) is not Array and hasattr(type(x), "__tindra_array__"):
        x = x.__tindra_array__()
    if isinstance(x, Array):
        # The very same array, because Keras attaches masks to it.
        return x if dtype is None or x.dtype.name == dtype else tindra.astype(x, dtype)
    if is_scalar(x):
        return (
            _python_floats(x) if type(x) is float and not dtype else tindra.asarray(x, dtype=dtype)
        )
    if is_host_tensor(x):
        return _refuse("strings") if dtype else x  # type: ignore[no-any-return]
    if isinstance(x, (list, tuple)):
        leaves = tree.flatten(x)
        if any(isinstance(leaf, (Array, Variable)) for leaf in leaves):
            items = [cast(item, dtype) for item in x] if dtype else promoted(*x)
            return tindra.stack(items)
        if dtype is None and all(map(is_scalar, leaves)):
            kind = np.asarray(x).dtype.kind
            if kind == "f":
                return _python_floats(x)
            dtype = "bool" if kind == "b" else "int32"
    if dtype and not is_float_dtype(dtype) and has_gaps(x):
        raise ValueError(f"Received masked or missing values, which {dtype} cannot hold")
    is_typed = not isinstance(x, (list, tuple)) or not all(map(is_scalar, leaves))
    values = np.asarray(plain(x) if is_typed else x, dtype=dtype)
    if is_text(values):
        return _text(values)  # type: ignore[no-any-return]
    if values.dtype.name not in _DTYPES:
        _refuse(f"data of type {values.dtype}")
    if dtype is None and values.dtype == np.float64 and default_dtype(values.dtype) == "float32":
        return _weak_floats(values)
    return tindra.asarray(values if dtype else narrowed(values))


def cast(x: Any, dtype: Any) -> Array:
    return convert_to_tensor(x, standardize_dtype(dtype))


def rounding_cast(x: Any, dtype: Any) -> Array:
    """The user's cast, after which float32 values are just those, wherever they came from."""
    values = cast(x, dtype)
    if values.dtype != tindra.float32:
        return values
    rounded = tindra.astype(values, tindra.float32)
    vars(rounded).update(vars(values))  # Its mask.
    return rounded


def convert_to_numpy(x: Any) -> NDArray[Any]:
    """An explicit read, so it is allowed for a value that is being differentiated."""
    if isinstance(x, (list, tuple)) and any(isinstance(a, (Array, Variable)) for a in x):
        return np.array([convert_to_numpy(item) for item in x])
    x = x.value if isinstance(x, Variable) else x
    return np.asarray(x.numpy()) if isinstance(x, Array) else np.array(x)


def is_tensor(x: Any) -> bool:
    return isinstance(x, Array) or is_host_tensor(x) or is_tf_variable(x)


def is_tf_variable(x: Any) -> bool:
    return hasattr(type(x), "read_value") and hasattr(type(x), "__tindra_array__")


def is_scalar(x: Any) -> bool:
    return type(x) in (bool, int, float)


def optional(x: Any) -> Array | None:
    return None if x is None else convert_to_tensor(x)


def nested_tensors(values: Any) -> Any:
    """Arrays in place of the leaves of a structure, but for None."""
    return tree.map_structure(optional, values)


def weak(x: Any) -> Any:
    """An array, unless `x` is a Python number, which is to take the type of the other operand."""
    return x if is_scalar(x) else convert_to_tensor(x)


def common_dtype(*values: Any) -> tindra.DType:
    """The type that arrays and Python numbers promote to, by the rules of Keras on JAX."""
    dtype = tindra.result_type(*values)
    given = [x.dtype for x in values if isinstance(x, Array)]
    if dtype in given:
        return dtype
    if is_float_dtype(dtype) and not any(map(is_float_dtype, given)):
        return tindra.result_type(config.floatx())
    # Only a 64-bit operand gives a 64-bit result, so int32 with uint32 is int32.
    wide = any(each.itemsize == 8 for each in given)
    return tindra.int32 if dtype == tindra.int64 and not wide else dtype


def promoted(*values: Any) -> list[Array]:
    """Arrays of their common type."""
    values = tuple(map(weak, values))
    dtype = common_dtype(*values)
    return [convert_to_tensor(x, dtype.name) for x in values]


def floating(x: Any) -> Array:
    """An array of floats. Integers and bools take `floatx`."""
    values = convert_to_tensor(x)
    return values if is_float_dtype(values.dtype) else cast(values, config.floatx())


def operands(x1: Any, x2: Any, real: bool = False) -> tuple[Any, Any]:
    """Two operands of one type. One may stay a Python number, which the engine can exploit."""
    a, b = weak(x1), weak(x2)
    dtype = (common_dtype(a, b, 0.0) if real else common_dtype(a, b)).name
    if is_scalar(b):
        return convert_to_tensor(a, dtype), b
    return a if is_scalar(a) else convert_to_tensor(a, dtype), convert_to_tensor(b, dtype)


def unary(function: Callable[[Array], Array]) -> Callable[[Any], Array]:
    """`function`, for anything that Keras calls a tensor."""
    return lambda x: function(convert_to_tensor(x))


def binary(function: Callable[[Array, Array], Array]) -> Callable[[Any, Any], Array]:
    """`function`, for any two things that Keras calls tensors."""
    return lambda x1, x2: function(*operands(x1, x2))


def known(operation: str, what: str, x: Any) -> Any:
    """`x` as Python numbers, for an argument that decides the shape of a result."""
    if isinstance(x, (list, tuple)):
        return [known(operation, what, item) for item in x]
    if isinstance(x, Variable):
        x = x.value
    if isinstance(x, Array) and x._is_traced:
        raise TypeError(
            f"{operation}: received a traced tensor for {what}, expected a known value, since it "
            "decides the result's shape"
        )
    return np.asarray(x).tolist()


def ints(values: Any) -> tuple[int, ...]:
    """A shape or a list of axes, given as one integer, a sequence or an array."""
    if isinstance(values, (Array, Variable, np.ndarray, np.integer)):
        values = np.asarray(values).tolist()
    return (values,) if isinstance(values, int) else tuple(map(int, values))


def axes_of(axis: Any) -> tuple[int, ...] | None:
    return None if axis is None else ints(axis)
