"""Sums, products, extremes and differences along axes, with and without NaN."""

import functools
import math
from collections.abc import Callable
from typing import Any

from keras.src.backend.common import is_float_dtype

import tindra
from keras_tindra.src.ops.numpy.arguments import along, counted, optional_dtype, widened
from keras_tindra.src.ops.totals import total_dtype, totalled
from keras_tindra.src.tensors import axes_of, cast, convert_to_tensor, floating, promoted
from tindra import Array


def _reduction(function: Callable[..., Array]) -> Callable[..., Array]:
    def reduce(x: Any, axis: Any = None, keepdims: bool = False) -> Array:
        return function(convert_to_tensor(x), axis=axes_of(axis), keepdims=keepdims)

    return reduce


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
max = amax = _extreme(tindra.max, tindra.maximum)
min = amin = _extreme(tindra.min, tindra.minimum)


def sum(x: Any, axis: Any = None, keepdims: bool = False) -> Array:
    add_up = functools.partial(tindra.sum, axis=axes_of(axis), keepdims=keepdims)
    return totalled("sum", add_up, convert_to_tensor(x))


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


def argmax(x: Any, axis: int | None = None, keepdims: bool = False) -> Array:
    return tindra.argmax(convert_to_tensor(x), axis=axis, keepdims=keepdims)


def argmin(x: Any, axis: int | None = None, keepdims: bool = False) -> Array:
    return tindra.argmin(convert_to_tensor(x), axis=axis, keepdims=keepdims)


def diff(a: Any, n: int = 1, axis: int = -1) -> Array:
    return tindra.diff(convert_to_tensor(a), n=n, axis=axis)


def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Array:
    given = promoted(convert_to_tensor(y), dx if x is None else x)
    heights, widths = tindra.moveaxis(widened(given[0]), axis, -1), widened(given[1])
    if widths.ndim > 1:
        missing = tuple(range(heights.ndim - widths.ndim))
        widths = tindra.moveaxis(tindra.expand_dims(widths, missing), axis, -1)
    if x is not None:
        widths = tindra.diff(widths)
    area = tindra.sum(widths * (heights[..., 1:] + heights[..., :-1]), axis=-1) / 2
    return tindra.astype(area, floating(given[0]).dtype)


# Leaving NaN out


def _without_nan(x: Any, stand_in: float) -> Array:
    values = convert_to_tensor(x)
    if not is_float_dtype(values.dtype):
        return values
    return tindra.where(tindra.isnan(values), stand_in, values)


def _nan_extreme(
    function: Callable[..., Array], stand_in: float, if_all_nan: float
) -> Callable[..., Array]:
    def reduce(x: Any, axis: Any = None, keepdims: bool = False) -> Array:
        x = convert_to_tensor(x)
        found = function(_without_nan(x, stand_in), axis, keepdims)
        if not is_float_dtype(x.dtype):
            return found
        return tindra.where(all(tindra.isnan(x), axis, keepdims), if_all_nan, found)

    return reduce


nanargmax = _nan_extreme(argmax, -math.inf, -1)
nanargmin = _nan_extreme(argmin, math.inf, -1)
nanmax = _nan_extreme(max, -math.inf, math.nan)
nanmin = _nan_extreme(min, math.inf, math.nan)


def nansum(x: Any, axis: Any = None, keepdims: bool = False) -> Array:
    return sum(_without_nan(x, 0), axis, keepdims)


def nanprod(x: Any, axis: Any = None, keepdims: bool = False) -> Array:
    return prod(_without_nan(x, 1), axis, keepdims)


def nancumsum(x: Any, axis: int | None = None, dtype: Any = None) -> Array:
    return cumsum(_without_nan(x, 0), axis, dtype)


def nancumprod(x: Any, axis: int | None = None, dtype: Any = None) -> Array:
    return cumprod(_without_nan(x, 1), axis, dtype)
