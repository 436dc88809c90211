"""New arrays: constants, ranges, matrices and windows."""

import math
from collections.abc import Callable
from typing import Any

from keras.src.backend import config
from keras.src.backend.common import is_float_dtype, standardize_dtype

import tindra
from keras_tindra.src.ops.numpy.arguments import optional_dtype, require_rank, widened
from keras_tindra.src.tensors import cast, convert_to_tensor, floating, ints, known, promoted
from tindra import Array


def array(x: Any, dtype: Any = None) -> Array:
    return convert_to_tensor(x, dtype)


def zeros(shape: Any, dtype: Any = None) -> Array:
    return tindra.zeros(ints(shape), dtype=standardize_dtype(dtype))


def ones(shape: Any, dtype: Any = None) -> Array:
    return tindra.ones(ints(shape), dtype=standardize_dtype(dtype))


def full(shape: Any, fill_value: Any, dtype: Any = None) -> Array:
    return tindra.broadcast_to(cast(fill_value, dtype), ints(shape))


def zeros_like(x: Any, dtype: Any = None) -> Array:
    return tindra.zeros_like(convert_to_tensor(x), dtype=optional_dtype(dtype))


def ones_like(x: Any, dtype: Any = None) -> Array:
    return tindra.ones_like(convert_to_tensor(x), dtype=optional_dtype(dtype))


def full_like(x: Any, fill_value: Any, dtype: Any = None) -> Array:
    x = convert_to_tensor(x)
    return full(x.shape, fill_value, dtype or x.dtype)


empty = zeros
empty_like = zeros_like


# Ranges


def arange(start: Any, stop: Any = None, step: Any = None, dtype: Any = None) -> Array:
    bounds = (0, start) if stop is None else (start, stop)
    numbers = known("arange", "a bound or the step", (*bounds, 1 if step is None else step))
    whole = all(isinstance(n, int) for n in numbers)
    return tindra.arange(*numbers, dtype=standardize_dtype(dtype or ("int32" if whole else None)))


def _ends(start: Any, stop: Any, dtype: Any) -> tuple[Array, Array, str]:
    """The ends of a range in the type to compute in, and the type of the result."""
    result = optional_dtype(dtype) or floating(promoted(start, stop)[0]).dtype.name
    wide = "float64" if "float64" in (result, config.floatx()) else "float32"
    first, last = tindra.broadcast_arrays(cast(start, wide), cast(stop, wide))
    return first, last, result


def _spaced(first: Array, last: Array, num: Any, endpoint: bool) -> Array:
    """Evenly spaced points along a new last axis. Whole steps between whole ends are exact."""
    count = known("linspace", "num", num)
    if count < 0:
        raise ValueError(f"linspace: received num={count}, expected at least 0")
    steps, intervals = tindra.arange(count, dtype=first.dtype), max(count - endpoint, 1)
    points = first[..., None] + steps * ((last - first) / intervals)[..., None]
    return tindra.where(steps == intervals, last[..., None], points)


def linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
) -> Any:
    first, last, dtype = _ends(start, stop, dtype)
    points = tindra.moveaxis(_spaced(first, last, num, endpoint), -1, axis)
    points = cast(points if is_float_dtype(dtype) else tindra.floor(points), dtype)
    intervals = int(num) - endpoint
    step = (last - first) / (intervals if intervals > 0 else math.nan)
    return (points, cast(step, floating(points).dtype)) if retstep else points


def logspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    base: Any = 10,
    dtype: Any = None,
    axis: int = 0,
) -> Array:
    first, last, dtype = _ends(start, stop, dtype)
    powers = cast(base, first.dtype)[..., None] ** _spaced(first, last, num, endpoint)
    return cast(tindra.moveaxis(powers, -1, axis), dtype)


def geomspace(
    start: Any, stop: Any, num: int = 50, endpoint: bool = True, dtype: Any = None, axis: int = 0
) -> Array:
    first, last, dtype = _ends(start, stop, dtype)
    sign = tindra.sign(first)
    exponents = _spaced(tindra.log10(first * sign), tindra.log10(last * sign), num, endpoint)
    return cast(tindra.moveaxis(sign[..., None] * 10**exponents, -1, axis), dtype)


def meshgrid(*x: Any, indexing: Any = "xy") -> list[Array]:
    vectors = [tindra.reshape(each, each.size) for each in map(convert_to_tensor, x)]
    return list(tindra.meshgrid(*vectors, indexing=indexing))


# Matrices


def eye(N: int, M: int | None = None, k: int = 0, dtype: Any = None) -> Array:
    return tindra.eye(N, M, k=k, dtype=standardize_dtype(dtype))


def identity(n: int, dtype: Any = None) -> Array:
    return eye(n, dtype=dtype)


def tri(N: int, M: int | None = None, k: int = 0, dtype: Any = None) -> Array:
    return tril(ones((N, N if M is None else M), dtype), k)


def tril(x: Any, k: int = 0) -> Array:
    return tindra.tril(convert_to_tensor(x), k=k)


def triu(x: Any, k: int = 0) -> Array:
    return tindra.triu(convert_to_tensor(x), k=k)


def vander(x: Any, N: int | None = None, increasing: bool = False) -> Array:
    values = require_rank("vander", x, 1, 1)
    powers = tindra.arange(values.size if N is None else N, dtype=values.dtype)
    return values[:, None] ** (powers if increasing else tindra.flip(powers))


# Windows


def _length(operation: str, x: Any) -> int:
    return max(int(known(operation, "the length", x)), 0)


def _window(operation: str, kind: Any) -> Callable[[Any], Array]:
    return lambda x: tindra.fourier.window(kind, _length(operation, x), dtype=config.floatx())


bartlett = _window("bartlett", "bartlett")
blackman = _window("blackman", "blackman")
hamming = _window("hamming", "hamming")
hanning = _window("hanning", "hann")


def kaiser(x: Any, beta: Any) -> Array:
    return tindra.fourier.kaiser(_length("kaiser", x), widened(beta), dtype=config.floatx())
