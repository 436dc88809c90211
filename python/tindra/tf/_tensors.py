"""The kinds of tensors, and the conversion of whatever a program passes to one of them."""

import abc
import functools
import operator
import os
from collections.abc import Callable, Iterator
from typing import Any, NoReturn, TypeVar

import numpy as np
from numpy.typing import NDArray

import tindra
from tindra import Array, _core
from tindra.tf._additions import TensorMethods
from tindra.tf._refusals import reason
from tindra.tf._shapes import TensorShape

_Result = TypeVar("_Result")
NUMBERS = bool, int, float


class StringType:
    """The type of `tf.string`, which like Tindra's types equals its name."""

    name = "string"
    as_numpy_dtype = np.object_
    dtype = np.dtype(object)  # This is what numpy.dtype looks for.
    is_bool = is_complex = is_floating = is_integer = is_numeric = is_unsigned = False

    @property
    def base_dtype(self) -> "StringType":
        return self

    @property
    def itemsize(self) -> NoReturn:
        raise TypeError("Received strings, expected numbers")

    def __eq__(self, other: object) -> bool:
        return other is self or (isinstance(other, str) and other == self.name)

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return "tf.string"

    def __reduce__(self) -> str:
        return "string"


string = StringType()


def as_dtype(type_value: Any) -> Any:
    """The type that `type_value`, such as a name or NumPy's type, stands for."""
    if type(type_value) is tindra.DType:
        return type_value
    if isinstance(type_value, np.dtype) and type_value.kind in "OSU":
        return string
    if type_value in (string, str, bytes, object, np.object_, np.str_, np.bytes_):
        return string
    aliases = {"double": "float64", "float": "float32", "half": "float16"}
    return _core.dtype_of("as_dtype", aliases.get(type_value, type_value))


class Tensor(abc.ABC):  # noqa: B024
    """What Tindra's arrays and string tensors are both instances of."""


Tensor.register(Array)


class StringTensor(Tensor, TensorMethods):
    """Strings of bytes in the host's memory. They are never traced."""

    __array_priority__ = 1000
    is_on_host = True  # The Keras backend knows it by this.
    dtype = string

    def __init__(self, items: Any) -> None:
        """`items` is one string of bytes, or an array of objects that are."""
        self.items: NDArray[Any] = np.asarray(items, object)

    @property
    def shape(self) -> TensorShape:
        return tuple.__new__(TensorShape, self.items.shape)

    @property
    def ndim(self) -> int:
        return self.items.ndim

    @property
    def size(self) -> int:
        return self.items.size

    def numpy(self) -> Any:
        return self.items.copy()[()]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.items, dtype)

    def __getitem__(self, key: Any) -> "StringTensor":
        return StringTensor(self.items[np.asarray(key) if isinstance(key, Array) else key])

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator["StringTensor"]:
        return map(StringTensor, self.items)

    def __bool__(self) -> bool:
        return bool(self.items)

    def __format__(self, spec: str) -> str:
        return format(self.items[()] if self.ndim == 0 else self.items, spec)

    def __add__(self, other: Any) -> "StringTensor":
        return StringTensor(self.items + strings_of(other))

    def __radd__(self, other: Any) -> "StringTensor":
        return StringTensor(strings_of(other) + self.items)

    def __eq__(self, other: object) -> Any:
        return other is not None and tindra.asarray(self.items == strings_of(other))

    def __ne__(self, other: object) -> Any:
        return other is None or tindra.asarray(self.items != strings_of(other))

    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return f"Tensor({self.items[()]!r}, shape={self.shape}, dtype=string)"


class RaggedTensor:
    """The rows of `lengths` in `values`, as splitting several strings gives them.

    They can only be looked up, joined and padded.
    """

    is_on_host = True

    def __init__(self, values: Any, lengths: NDArray[Any]) -> None:
        self.flat_values = self.values = values
        self.lengths = lengths  # It has the shape of the strings that were split.
        self.dtype = values.dtype
        self.shape = TensorShape((*lengths.shape, None))

    def nrows(self) -> Array:
        """The number of rows."""
        return tindra.asarray(len(self.lengths), dtype=tindra.int64)

    def row_lengths(self) -> Array:
        """The length of each row."""
        return tindra.asarray(self.lengths, dtype=tindra.int64)

    def bounding_shape(self) -> Array:
        """The shape that would hold the longest row."""
        extents = [*self.lengths.shape, int(self.lengths.max(initial=0))]
        return tindra.asarray(extents, dtype=tindra.int64)

    def with_flat_values(self, new_values: Any) -> "RaggedTensor":
        """Rows of the same lengths, over `new_values`."""
        return RaggedTensor(new_values, self.lengths)

    def numpy(self) -> NDArray[Any]:
        """The rows as NumPy's values."""
        parts = np.split(host(self.values), np.cumsum(self.lengths))[:-1]
        return np.fromiter(parts, object, len(parts)).reshape(self.lengths.shape)

    def to_list(self) -> Any:
        """The rows as Python's lists."""
        return np.frompyfunc(np.ndarray.tolist, 1, 1)(self.numpy()).tolist()

    def to_tensor(self, default_value: Any = None, name: Any = None, shape: Any = None) -> Any:
        """The rows padded with `default_value`, to `shape` or to the longest."""
        values, longest = host(self.values), int(self.lengths.max(initial=0))
        natural = (*self.lengths.shape, longest)
        given = natural if shape is None else TensorShape(shape)
        wanted = [m if n is None else n for m, n in zip(natural, given, strict=True)]
        blank = b"" if self.dtype is string else 0
        filler = host(tensor(blank if default_value is None else default_value, self.dtype))
        dense = np.full(np.maximum(natural, wanted), filler, values.dtype)
        dense[tuple(map(slice, natural))][np.arange(longest) < self.lengths[..., None]] = values
        return from_host(dense[tuple(map(slice, wanted))])

    def __getitem__(self, row: int) -> Any:
        if self.lengths.ndim != 1 or not hasattr(row, "__index__"):
            raise NotImplementedError(reason("RaggedTensor.__getitem__") + " Call to_tensor().")
        return from_host(self.numpy()[operator.index(row)])

    def __iter__(self) -> Iterator[Any]:
        return map(from_host, self.numpy().flat)

    def __repr__(self) -> str:
        return f"RaggedTensor({self.to_list()})"


def _refuse_ragged(name: str, *args: Any, **kwargs: Any) -> NoReturn:
    raise NotImplementedError(reason(f"RaggedTensor.{name}"))


for _source in "row_lengths", "row_limits", "row_splits", "row_starts", "tensor", "value_rowids":
    setattr(RaggedTensor, f"from_{_source}", functools.partial(_refuse_ragged, f"from_{_source}"))


class SparseTensor:
    """It refuses any `args` and `kwargs`, and is here for programs that ask whether something is
    one.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError(reason("SparseTensor"))


def is_variable(x: Any) -> bool:
    """Ours or Keras's."""
    return hasattr(type(x), "__tindra_array__")


def is_tensor(x: Any) -> bool:
    """Whether `x` is a tensor or a variable."""
    return isinstance(x, Array | StringTensor | RaggedTensor) or is_variable(x)


def _encoded(item: Any) -> bytes:
    if isinstance(item, StringTensor):
        item = item.numpy()
    if not isinstance(item, str | bytes | os.PathLike):
        raise TypeError(f"Received a {type(item).__name__}, expected strings")
    return item.encode() if isinstance(item, str) else bytes(os.fsencode(item))


def strings_of(x: Any) -> NDArray[Any]:
    """An array of objects, each a string of bytes."""
    if isinstance(x, StringTensor):
        return x.items
    return np.asarray(np.frompyfunc(_encoded, 1, 1)(np.asarray(x, object)), object)


def holds_strings(x: Any) -> bool:
    while isinstance(x, list | tuple) and x:
        x = x[0]
    if hasattr(x, "__array__") and not isinstance(x, Array | StringTensor) and not is_variable(x):
        values = np.asarray(x)
        if values.dtype != object or values.size == 0:
            return values.dtype.kind in "OSU"
        x = values.flat[0]
    return isinstance(x, str | bytes | os.PathLike | StringTensor)


def _items(x: Any) -> list[Any]:
    return [item for each in x for item in _items(each)] if isinstance(x, list | tuple) else [x]


def tensor(x: Any, dtype: Any = None) -> Any:
    """`x` as a tensor. NumPy's data keeps its type, and Python's takes TensorFlow's default."""
    if type(x) is Array and dtype is None:
        return x
    dtype = None if dtype is None else as_dtype(dtype)
    if is_variable(x):
        x = x.__tindra_array__()
    if type(x) is Array and dtype is not string:
        return x if dtype is None or dtype is x.dtype else tindra.astype(x, dtype)
    if isinstance(x, RaggedTensor):
        raise NotImplementedError(reason("RaggedTensor") + " Call to_tensor() to pad these rows.")
    if dtype is string or (type(x) not in NUMBERS and holds_strings(x)):
        if dtype not in (None, string):
            raise TypeError(f"Received strings, expected {dtype}; tf.strings.to_number parses them")
        return x if isinstance(x, StringTensor) else StringTensor(strings_of(x))
    if x is None:
        raise ValueError("Received None, expected a tensor")
    if hasattr(x, "__array__") and (x := np.asarray(x)).dtype == object:
        x = np.array(x.tolist())
    result = tindra.asarray(x, dtype=dtype)
    if dtype is None and result.dtype is tindra.complex64 and not isinstance(x, np.ndarray):
        is_plain = all(type(item) in (complex, *NUMBERS) for item in _items(x))
        return tindra.asarray(x, dtype=tindra.complex128) if is_plain else result
    # Naming the type rounds Python's floats for good, where the engine would keep them exact.
    is_weak = dtype is None and result.dtype is tindra.float32
    return tindra.astype(result, tindra.float32) if is_weak else result


def like(x: Any, other: Any) -> Any:
    """`x` as a tensor, which has the type of `other` if it had none and that loses no fraction."""
    if type(x) is Array or is_variable(x) or other.dtype is string:
        return tensor(x)
    if other.dtype.is_floating or other.dtype.is_complex:
        return tensor(x, other.dtype)
    converted = tensor(x)
    return (
        tensor(x, other.dtype)
        if converted.dtype.is_integer is other.dtype.is_integer is True
        else converted
    )


def pair(x: Any, y: Any) -> tuple[Any, Any]:
    """Two operands. A Python number beside a tensor stays one, which the engine can exploit."""
    if type(x) is not Array and not is_variable(x) and is_tensor(y):
        y = tensor(y)
        return x if type(x) in NUMBERS else like(x, y), y
    x = tensor(x)
    return x, y if type(y) is Array or type(y) in NUMBERS else like(y, x)


def tensors(values: Any) -> list[Any]:
    """Several operands, among which those with no type take that of the first tensor."""
    values = list(values)
    model = tensor(next(filter(is_tensor, values), values[0])) if values else None
    return [like(x, model) for x in values]


def host(x: Any) -> NDArray[Any]:
    """The values of `x` in NumPy. They must be known, and are cut off from any gradient."""
    x = tensor(x)
    return x.items if isinstance(x, StringTensor) else np.asarray(x.numpy())


def from_host(values: Any) -> Any:
    is_text = isinstance(values, bytes) or values.dtype == object
    return StringTensor(values) if is_text else tindra.asarray(values)


def ints(values: Any) -> tuple[int, ...]:
    """A shape or some axes, given as one integer, a sequence or a tensor."""
    if not isinstance(values, list | tuple | range):
        values = (values,) if type(values) is int else host(values).ravel().tolist()
    return tuple(map(int, values))


def axes(axis: Any) -> tuple[int, ...] | None:
    return None if axis is None else ints(axis)


def moved(name: str, x: Any, *args: Any, **kwargs: Any) -> Any:
    """A function of the array API that only moves elements, and so serves strings through NumPy."""
    if isinstance(x, StringTensor):
        return StringTensor(getattr(np, name)(x.items, *args, **kwargs))
    if isinstance(x, list) and x and isinstance(x[0], StringTensor):
        return StringTensor(getattr(np, name)([each.items for each in x], *args, **kwargs))
    return getattr(tindra, name)(x, *args, **kwargs)


def op(f: Callable[..., _Result]) -> Callable[..., _Result]:
    """Lets `f` take `name`, which in TensorFlow only labels a node of a graph."""

    @functools.wraps(f)
    def operation(*args: Any, name: object = None, **kwargs: Any) -> _Result:
        return f(*args, **kwargs)

    return operation


def unary(f: Callable[[Array], Array]) -> Callable[..., Array]:
    def operation(x: Any, name: Any = None) -> Array:
        return f(tensor(x))

    return operation


def of_input(f: Callable[[Array], Any]) -> Callable[..., Array]:
    """The same where TensorFlow calls the operand `input`."""
    return lambda input, name=None: f(tensor(input))


def binary(f: Callable[[Any, Any], Array]) -> Callable[..., Array]:
    return lambda x, y, name=None: f(*pair(x, y))


def _kind(dtype: Any) -> tuple[bool, ...]:
    return dtype.is_bool, dtype.is_integer, dtype.is_floating, dtype.is_complex


@op
def convert_to_tensor(value: Any, dtype: Any = None, dtype_hint: Any = None) -> Any:
    """`value` as a tensor of `dtype`, or of `dtype_hint` if that suits it."""
    if dtype is None:
        is_hinted = dtype_hint is not None and as_dtype(dtype_hint) is not string
        return like(value, tindra.zeros((), dtype=dtype_hint)) if is_hinted else tensor(value)
    dtype = as_dtype(dtype)
    # Widths may differ from TensorFlow's, as Keras narrows data and Tindra's operators promote.
    if is_tensor(value) and _kind(as_dtype(value.dtype)) != _kind(dtype):
        raise ValueError(f"Received a tensor of {value.dtype}, expected {dtype}; use tf.cast")
    may_truncate = dtype.is_integer and isinstance(value, float | list | tuple)
    if may_truncate and (given := tensor(value)).size and given.dtype.is_floating:
        raise TypeError(f"Received floats, expected {dtype}; use tf.cast")
    return tensor(value, dtype)
