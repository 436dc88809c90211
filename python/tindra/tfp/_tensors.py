"""How TensorFlow Probability converts its arguments."""

from collections.abc import Iterable
from typing import Any

import numpy as np

import tindra
from tindra import Array, DType
from tindra.tf import nest
from tindra.tf._tensors import as_dtype, is_tensor, is_variable, tensor


def common_float(values: Iterable[Any]) -> DType:
    """The widest floating-point type among those values that have one, and else float32."""
    typed = [x for x in nest.flatten(list(values)) if is_tensor(x) or hasattr(x, "dtype")]
    floats = [each for each in (as_dtype(x.dtype) for x in typed) if each.is_floating]
    return tindra.result_type(*floats) if floats else tindra.float32


def floats(*values: Any) -> list[Array]:
    """The values as tensors of their common floating-point type."""
    dtype = common_float(values)
    return [tensor(x, dtype) for x in values]


def as_float(x: Any, hint: Any = None) -> Array:
    """`x` as floats: of its own type if it is a tensor of them, and else of the type `hint`."""
    if hint is None or (is_tensor(x) and as_dtype(x.dtype).is_floating):
        return floats(x)[0]
    converted: Array = tensor(x, hint)
    return converted


def sum_last(x: Array, count: int) -> Array:
    """The sum over the last `count` axes."""
    return tindra.sum(x, axis=tuple(range(x.ndim - count, x.ndim))) if count else x


def shape_tensor(shape: Iterable[int]) -> Array:
    return tindra.asarray(np.array(list(shape), np.int32))


def kept(x: Any, dtype: DType) -> Any:
    """A parameter as an object holds it. A variable stays one, and so is read at each use."""
    return x if x is None or is_variable(x) else tensor(x, dtype)
