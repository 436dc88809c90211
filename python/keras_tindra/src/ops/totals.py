"""Sums of integers, which have 32 bits in Keras and must not wrap."""

from collections.abc import Callable
from typing import Any

import tindra
from keras_tindra.src.labels import exact
from keras_tindra.src.tensors import cast
from tindra import Array


def total_dtype(x: Array) -> tindra.DType:
    if x.dtype.itemsize >= 4 or tindra.isdtype(x.dtype, "real floating"):
        return x.dtype
    return tindra.uint32 if tindra.isdtype(x.dtype, "unsigned integer") else tindra.int32


def totalled(
    operation: str, add_up: Callable[[Array], Array], x: Array, dtype: Any = None
) -> Array:
    """`add_up(x)`. An integer total that does not fit its type is an IndexError."""
    dtype = dtype or total_dtype(x)
    if not tindra.isdtype(x.dtype, "integral") or x.dtype.itemsize == 8:
        return cast(add_up(x), dtype)
    return exact(add_up(tindra.astype(x, tindra.int64)), f"{operation}: totals", dtype)
