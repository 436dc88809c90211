"""Sums, products, extremes and differences along axes, with and without NaN."""

import functools
import math
from collections.abc import Callable
from typing import Any

import tindra
from keras_tindra.src.ops.numpy.arguments import along, counted, optional_dtype, rounded_once
from keras_tindra.src.ops.totals import total_dtype, totalled
from keras_tindra.src.tensors import axes_of, cast, convert_to_tensor, promoted
from tindra import Array


def _reduction(function: Callable[..., Array]) -> Callable[..., Array]:
    def reduce(x: Any, axis: Any = None, keepdims: bool = False) -> Array:
        return function(convert_to_tensor(x), axis=axes_of(axis), keepdims=keepdims)

    return reduce


def _total(add_up: Callable[..., Array]) -> Callable[..., Array]:
    return _reduction(lambda x, **over: totalled("sum", functools.partial(add_up, **over), x))


def _position(function: Callable[..., Array]) -> Callable[..., Array]:
    def find(x: Any, axis: int | None = None, keepdims: bool = False) -> Array:
        return function(convert_to_tensor(x), axis=axis, keepdims=keepdims)

    return find


def _extreme(function: Callable[..., Array], pair: Callable[..., Array]) -> Callable[..., Array]:
    def reduce(x: Any, axis: Any = None, keepdims: bool = False, initial: Any = None) -> Array:
        x, axes = convert_to_tensor(x), axes_of(axis)
        if initial is None:
            return function(x, axis=axes, keepdims=keepdims)
        if x.size == 0:
            shape = tindra.sum(x, axis=axes, keepdims=keepdims).shape
            return tindra.broadcast_to(cast(initial, x.dtype), shape)
        return pair(function(x, axis=axes, keepdims=keepdims), cast(initial, x.dtype))

    return reduce


all = _reduction(tindra.all)
any = _reduction(tindra.any)
argmax = _position(tindra.argmax)
argmin = _position(tindra.argmin)
max = amax = _extreme(tindra.max, tindra.maximum)
min = amin = _extreme(tindra.min, tindra.minimum)
nanargmax = _position(tindra.nanargmax)
nanargmin = _position(tindra.nanargmin)
nanmax = _reduction(tindra.nanmax)
nanmin = _reduction(tindra.nanmin)
nansum = _total(tindra.nansum)
sum = _total(tindra.sum)


def cumsum(x: Any, axis: int | None = None, dtype: Any = None) -> Array:
    x, axis = along(convert_to_tensor(x, dtype), axis)
    add_up = functools.partial(tindra.cumulative_sum, axis=axis)
    return totalled("cumsum", add_up, x, dtype and counted(x).dtype)


def cumprod(x: Any, axis: int | None = None, dtype: Any = None) -> Array:
    x, axis = along(x, axis)
    return tindra.cumulative_prod(x, axis=axis, dtype=counted(convert_to_tensor(x, dtype)).dtype)


def prod(x: Any, axis: Any = None, keepdims: bool = False, dtype: Any = None) -> Array:
    x = convert_to_tensor(x)
    dtype = optional_dtype(dtype) or total_dtype(x)
    return tindra.prod(x, axis=axes_of(axis), keepdims=keepdims, dtype=dtype)


def ptp(x: Any, axis: Any = None, keepdims: bool = False) -> Array:
    return max(x, axis, keepdims) - min(x, axis, keepdims)


def count_nonzero(x: Any, axis: Any = None) -> Array:
    return tindra.count_nonzero(convert_to_tensor(x), axis=axes_of(axis))


def diff(a: Any, n: int = 1, axis: int = -1) -> Array:
    return tindra.diff(convert_to_tensor(a), n=n, axis=axis)


def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Array:
    def area(heights: Array, spacing: Array) -> Array:
        return tindra.trapezoid(heights, None if x is None else spacing, dx=spacing, axis=axis)

    return rounded_once(area, *promoted(convert_to_tensor(y), dx if x is None else x))


# Leaving NaN out


def _without_nan(x: Any, stand_in: float) -> Array:
    return tindra.nan_to_num(convert_to_tensor(x), nan=stand_in, posinf=math.inf, neginf=-math.inf)


def nanprod(x: Any, axis: Any = None, keepdims: bool = False) -> Array:
    return prod(_without_nan(x, 1), axis, keepdims)


def nancumsum(x: Any, axis: int | None = None, dtype: Any = None) -> Array:
    return cumsum(_without_nan(x, 0), axis, dtype)


def nancumprod(x: Any, axis: int | None = None, dtype: Any = None) -> Array:
    return cumprod(_without_nan(x, 1), axis, dtype)
