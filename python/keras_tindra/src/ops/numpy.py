"""`keras.ops.numpy`: creation, manipulation, reductions and products."""

import builtins
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from keras.src.backend.common import standardize_dtype

import tindra
from keras_tindra.src.layer import in_embedding
from keras_tindra.src.missing import missing_from
from keras_tindra.src.ops.elementwise import *  # noqa: F403
from keras_tindra.src.tensors import axes_of, binary, cast, convert_to_tensor, ints, unary, weak
from tindra import Array

__getattr__ = missing_from("keras.ops")


def _each(xs: Any) -> list[Array]:
    return [convert_to_tensor(x) for x in xs]


def _optional_dtype(dtype: Any) -> str | None:
    return None if dtype is None else standardize_dtype(dtype)


def _along(x: Any, axis: int | None) -> tuple[Array, int]:
    """NumPy's rule that no axis means the flattened array."""
    return (ravel(x), 0) if axis is None else (convert_to_tensor(x), axis)


def _number(x: Any) -> Any:
    return np.asarray(x).item()


# Creation


def array(x: Any, dtype: Any = None) -> Array:
    return convert_to_tensor(x, dtype)


def zeros(shape: Any, dtype: Any = None) -> Array:
    return tindra.zeros(ints(shape), dtype=standardize_dtype(dtype))


def ones(shape: Any, dtype: Any = None) -> Array:
    return tindra.ones(ints(shape), dtype=standardize_dtype(dtype))


def full(shape: Any, fill_value: Any, dtype: Any = None) -> Array:
    return tindra.broadcast_to(cast(fill_value, dtype), ints(shape))


def zeros_like(x: Any, dtype: Any = None) -> Array:
    return tindra.zeros_like(convert_to_tensor(x), dtype=_optional_dtype(dtype))


def ones_like(x: Any, dtype: Any = None) -> Array:
    return tindra.ones_like(convert_to_tensor(x), dtype=_optional_dtype(dtype))


def full_like(x: Any, fill_value: Any, dtype: Any = None) -> Array:
    x = convert_to_tensor(x)
    return full(x.shape, fill_value, dtype or x.dtype)


empty = zeros


def arange(start: Any, stop: Any = None, step: Any = None, dtype: Any = None) -> Array:
    bounds = (0, start) if stop is None else (start, stop)
    numbers = [_number(n) for n in (*bounds, 1 if step is None else step)]
    whole = builtins.all(isinstance(n, int) for n in numbers)
    return tindra.arange(*numbers, dtype=standardize_dtype(dtype or ("int32" if whole else None)))


def linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
) -> Array | tuple[Array, Array]:
    first, last = tindra.broadcast_arrays(cast(start, None), cast(stop, None))
    share = tindra.linspace(0, 1, num, endpoint=endpoint, dtype=first.dtype)
    points = first[..., None] * (1 - share) + last[..., None] * share
    points = cast(tindra.moveaxis(points, -1, axis), dtype)
    return (points, (last - first) / (num - endpoint)) if retstep else points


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


def meshgrid(*x: Any, indexing: str = "xy") -> list[Array]:
    axes = [1, 0, *range(2, len(x))] if indexing == "xy" and len(x) > 1 else range(len(x))
    shapes = [[-1 if i == axis else 1 for i in range(len(x))] for axis in axes]
    return list(tindra.broadcast_arrays(*map(reshape, x, shapes)))


# Manipulation

ravel = unary(lambda x: tindra.reshape(x, (x.size,)))


def ndim(x: Any) -> int:
    return convert_to_tensor(x).ndim


def size(x: Any) -> int:
    return convert_to_tensor(x).size


def reshape(x: Any, newshape: Any) -> Array:
    return tindra.reshape(convert_to_tensor(x), ints(newshape))


def broadcast_to(x: Any, shape: Any) -> Array:
    return tindra.broadcast_to(convert_to_tensor(x), ints(shape))


def expand_dims(x: Any, axis: Any) -> Array:
    return tindra.expand_dims(convert_to_tensor(x), ints(axis))


def squeeze(x: Any, axis: Any = None) -> Array:
    x = convert_to_tensor(x)
    units = [i for i, extent in enumerate(x.shape) if extent == 1]
    return tindra.squeeze(x, units if axis is None else ints(axis))


def transpose(x: Any, axes: Any = None) -> Array:
    x = convert_to_tensor(x)
    return tindra.permute_dims(x, ints(reversed(range(x.ndim)) if axes is None else axes))


def moveaxis(x: Any, source: Any, destination: Any) -> Array:
    return tindra.moveaxis(convert_to_tensor(x), ints(source), ints(destination))


def swapaxes(x: Any, axis1: int, axis2: int) -> Array:
    order = list(range(ndim(x)))
    order[axis1], order[axis2] = order[axis2], order[axis1]
    return transpose(x, order)


def concatenate(xs: Sequence[Any], axis: int | None = 0) -> Array:
    return tindra.concat(_each(xs), axis=axis)


def append(x1: Any, x2: Any, axis: int | None = None) -> Array:
    return concatenate([x1, x2], axis)


def stack(x: Sequence[Any], axis: int = 0) -> Array:
    return tindra.stack(_each(x), axis=axis)


def hstack(xs: Sequence[Any]) -> Array:
    parts = [x if x.ndim else x[None] for x in _each(xs)]
    return tindra.concat(parts, axis=1 if parts[0].ndim > 1 else 0)


def vstack(xs: Sequence[Any]) -> Array:
    return tindra.concat([x if x.ndim > 1 else reshape(x, (1, x.size)) for x in _each(xs)])


def split(x: Any, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    places = np.asarray(indices_or_sections).tolist()
    return list(tindra.split(convert_to_tensor(x), places, axis=axis))


def flip(x: Any, axis: Any = None) -> Array:
    return tindra.flip(convert_to_tensor(x), axis=axes_of(axis))


def roll(x: Any, shift: Any, axis: Any = None) -> Array:
    return tindra.roll(convert_to_tensor(x), np.asarray(shift).tolist(), axis=axes_of(axis))


def tile(x: Any, repeats: Any) -> Array:
    return tindra.tile(convert_to_tensor(x), ints(repeats))


def repeat(x: Any, repeats: Any, axis: int | None = None) -> Array:
    return tindra.repeat(convert_to_tensor(x), np.asarray(repeats).tolist(), axis=axis)


def pad(x: Any, pad_width: Any, mode: Any = "constant", constant_values: Any = None) -> Array:
    x = convert_to_tensor(x)
    if constant_values is not None and mode != "constant":
        raise ValueError(f"pad: received constant_values with mode={mode!r}, expected 'constant'")
    widths = np.broadcast_to(pad_width, (x.ndim, 2)).tolist()
    fill = cast(0 if constant_values is None else constant_values, x.dtype)
    return tindra.pad(x, widths, mode=mode, constant_values=fill)


def diff(a: Any, n: int = 1, axis: int = -1) -> Array:
    x = moveaxis(a, axis, 0)
    for _ in range(n):
        x = x[1:] != x[:-1] if x.dtype.name == "bool" else x[1:] - x[:-1]
    return moveaxis(x, 0, axis)


# Indexing


def take(x: Any, indices: Any, axis: int | None = None) -> Array:
    if axis == 0 and in_embedding.get():
        return tindra.nn.embedding(convert_to_tensor(x), convert_to_tensor(indices))
    x, axis = _along(x, axis)
    return tindra.take(x, convert_to_tensor(indices), axis=axis)


def take_along_axis(x: Any, indices: Any, axis: int | None = None) -> Array:
    x, along = _along(x, axis)
    return tindra.take_along_axis(x, _along(indices, axis)[0], axis=along)


def diagonal(x: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    x = moveaxis(x, (axis1, axis2), (-2, -1))
    *batch, rows, columns = x.shape
    row, column = builtins.max(-offset, 0), builtins.max(offset, 0)
    count = builtins.max(builtins.min(rows - row, columns - column), 0)
    flat = reshape(x, (*batch, rows * columns))
    return flat[..., row * columns + column :: columns + 1][..., :count]


def diag(x: Any, k: int = 0) -> Array:
    x = convert_to_tensor(x)
    if x.ndim != 1:
        return diagonal(x, k)
    row = pad(x, (k, 0) if k > 0 else (0, -k))
    return tindra.where(eye(row.size, k=k, dtype="bool"), row, tindra.zeros_like(row))


def trace(x: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    return tindra.sum(diagonal(x, offset, axis1, axis2), axis=-1)


def select(condlist: Sequence[Any], choicelist: Sequence[Any], default: Any = 0) -> Array:
    result = weak(default)
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        result = tindra.where(cast(condition, "bool"), weak(choice), result)
    return convert_to_tensor(result)


# Reductions


def _reduction(function: Callable[..., Array], dtype: str | None = None) -> Callable[..., Array]:
    def reduce(x: Any, axis: Any = None, keepdims: bool = False) -> Array:
        return function(convert_to_tensor(x, dtype), axis=axes_of(axis), keepdims=keepdims)

    return reduce


def _extreme(function: Callable[..., Array], pair: Callable[..., Array]) -> Callable[..., Array]:
    def reduce(x: Any, axis: Any = None, keepdims: bool = False, initial: Any = None) -> Array:
        x, axes = convert_to_tensor(x), axes_of(axis)
        if initial is None:
            return function(x, axis=axes, keepdims=keepdims)
        if x.size == 0:
            return full(tindra.sum(x, axis=axes, keepdims=keepdims).shape, initial, x.dtype)
        return pair(function(x, axis=axes, keepdims=keepdims), cast(initial, x.dtype))

    return reduce


all = _reduction(tindra.all, "bool")
any = _reduction(tindra.any, "bool")
max = amax = _extreme(tindra.max, tindra.maximum)
mean = _reduction(tindra.mean)
min = amin = _extreme(tindra.min, tindra.minimum)
std = _reduction(tindra.std)
sum = _reduction(tindra.sum)
var = _reduction(tindra.var)


def prod(x: Any, axis: Any = None, keepdims: bool = False, dtype: Any = None) -> Array:
    return tindra.prod(convert_to_tensor(x, dtype), axis=axes_of(axis), keepdims=keepdims)


def ptp(x: Any, axis: Any = None, keepdims: bool = False) -> Array:
    return max(x, axis, keepdims) - min(x, axis, keepdims)


def count_nonzero(x: Any, axis: Any = None) -> Array:
    return sum(cast(cast(x, "bool"), "int32"), axis)


def average(x: Any, axis: Any = None, weights: Any = None) -> Array:
    if weights is None:
        return mean(x, axis)
    values, shares = convert_to_tensor(x), convert_to_tensor(weights)
    if shares.shape != values.shape:
        shares = moveaxis(reshape(shares, (-1,) + (1,) * (values.ndim - 1)), 0, axis)
    return sum(values * shares, axis) / sum(shares, axis)


def argmax(x: Any, axis: int | None = None, keepdims: bool = False) -> Array:
    return cast(tindra.argmax(convert_to_tensor(x), axis=axis, keepdims=keepdims), "int32")


def argmin(x: Any, axis: int | None = None, keepdims: bool = False) -> Array:
    return cast(tindra.argmin(convert_to_tensor(x), axis=axis, keepdims=keepdims), "int32")


def cumsum(x: Any, axis: int | None = None, dtype: Any = None) -> Array:
    x, axis = _along(x, axis)
    return tindra.cumulative_sum(x, axis=axis, dtype=_optional_dtype(dtype))


def cumprod(x: Any, axis: int | None = None, dtype: Any = None) -> Array:
    x, axis = _along(x, axis)
    return tindra.cumulative_prod(x, axis=axis, dtype=_optional_dtype(dtype))


# Products


def _factors(operands: Sequence[Any]) -> list[Array]:
    """Keras sums the products of int8 arrays in int32."""
    arrays = _each(operands)
    narrow = builtins.all(x.dtype == tindra.int8 for x in arrays)
    return [tindra.astype(x, tindra.int32) for x in arrays] if narrow else arrays


matmul = binary(lambda *operands: tindra.matmul(*_factors(operands)))
outer = binary(lambda x1, x2: ravel(x1)[:, None] * ravel(x2))
vdot = binary(lambda x1, x2: tindra.matmul(ravel(x1), ravel(x2)))


def einsum(subscripts: str, *operands: Any, **hints: Any) -> Array:
    return tindra.einsum(subscripts, *_factors(operands))


def tensordot(x1: Any, x2: Any, axes: Any = 2) -> Array:
    return tindra.tensordot(convert_to_tensor(x1), convert_to_tensor(x2), axes=axes)


def dot(x1: Any, x2: Any) -> Array:
    a, b = _each((x1, x2))
    return tensordot(a, b, (-1, builtins.max(b.ndim - 2, 0))) if a.ndim and b.ndim else a * b


def inner(x1: Any, x2: Any) -> Array:
    a, b = _each((x1, x2))
    return tensordot(a, b, (-1, -1)) if a.ndim and b.ndim else a * b
