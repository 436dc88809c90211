"""Operations that make tensors."""

from typing import Any, Self

import numpy as np

import tindra
from tindra import Array
from tindra.tf._tensors import (
    as_dtype,
    convert_to_tensor,
    host,
    ints,
    moved,
    op,
    string,
    tensor,
    tensors,
)


@op
def constant(value: Any, dtype: Any = None, shape: Any = None) -> Any:
    """A tensor of `value` in `dtype`, filled or reshaped to `shape`."""
    x = convert_to_tensor(value, dtype)
    if shape is None:
        return x
    return fill(shape, moved("reshape", x, ())) if x.size == 1 else moved("reshape", x, ints(shape))


@op
def fill(dims: Any, value: Any) -> Any:
    """A tensor of the shape `dims`, full of `value`."""
    return moved("broadcast_to", tensor(value), ints(dims))


@op
def zeros(shape: Any, dtype: Any = tindra.float32) -> Any:
    """Zeros of `shape` and `dtype`."""
    dtype = as_dtype(dtype)
    return fill(shape, b"") if dtype is string else tindra.zeros(ints(shape), dtype=dtype)


@op
def ones(shape: Any, dtype: Any = tindra.float32) -> Array:
    """Ones of `shape` and `dtype`."""
    return tindra.ones(ints(shape), dtype=as_dtype(dtype))


@op
def zeros_like(input: Any, dtype: Any = None) -> Any:
    """Zeros in the shape of `input`, and in its type or `dtype`."""
    x = tensor(input)
    return zeros(x.shape, dtype or x.dtype)


@op
def ones_like(input: Any, dtype: Any = None) -> Array:
    """Ones in the shape of `input`, and in its type or `dtype`."""
    x = tensor(input)
    return ones(x.shape, dtype or x.dtype)


@op
def eye(
    num_rows: Any, num_columns: Any = None, batch_shape: Any = None, dtype: Any = tindra.float32
) -> Array:
    """Identity matrices of `num_rows` by `num_columns`, in a batch of `batch_shape`, of `dtype`."""
    x = tindra.eye(num_rows, num_columns, dtype=as_dtype(dtype))
    return x if batch_shape is None else tindra.broadcast_to(x, ints(batch_shape) + x.shape)


@op
def range(start: Any, limit: Any = None, delta: Any = 1, dtype: Any = None) -> Array:
    """Numbers of `dtype` from `start` up to `limit`, in steps of `delta`. One bound is
    the limit.
    """
    bounds = [tensor(x) for x in ((0, start, delta) if limit is None else (start, limit, delta))]
    dtype = tindra.result_type(*bounds) if dtype is None else as_dtype(dtype)
    first, last, step = (host(x).astype(dtype) for x in bounds)
    if step == 0 or (last > first if step < 0 else last < first):
        raise ValueError(
            f"tf.range: received delta={step}, which never gets from {first} to {last}"
        )
    span = abs(last - first)
    count = -(-int(span) // abs(int(step))) if dtype.is_integer else int(np.ceil(span / abs(step)))
    return tindra.arange(count, dtype=dtype) * step + first


@op
def linspace(start: Any, stop: Any, num: Any, axis: int = 0) -> Array:
    """`num` evenly spaced values from `start` to `stop`, along a new `axis`."""
    first, last = tindra.broadcast_arrays(*tensors([start, stop]))
    dtype: Any = tindra.result_type(first, last)
    fractions = tindra.linspace(0, 1, int(num), dtype=dtype if dtype.is_floating else "float64")
    line = first[..., None] + (last - first)[..., None] * fractions
    return tindra.moveaxis(tindra.where(fractions == 1, last[..., None], line), -1, axis)


@op
def meshgrid(*args: Any, indexing: Any = "xy") -> list[Array]:
    """Grids of the vectors in `args`, with "xy" or "ij" `indexing`."""
    return list(tindra.meshgrid(*[tensor(x).ravel() for x in args], indexing=indexing))


@op
def one_hot(
    indices: Any,
    depth: Any,
    on_value: Any = None,
    off_value: Any = None,
    axis: int | None = None,
    dtype: Any = None,
) -> Any:
    """Adds an `axis` of `depth`, with `on_value` at `indices` and `off_value` elsewhere, in
    `dtype`.
    """
    given = [x for x in (on_value, off_value) if x is not None]
    dtype = as_dtype(dtype or (tensor(given[0]).dtype if given else tindra.float32))
    ids, axis = tensor(indices), -1 if axis is None else axis
    if not given:
        return tindra.nn.one_hot(ids, int(depth), axis=axis, dtype=dtype)
    on = tensor(1 if on_value is None else on_value, dtype)
    off = tensor(0 if off_value is None else off_value, dtype)
    return tindra.where(tindra.nn.one_hot(ids, int(depth), axis=axis) > 0, on, off)


@op
def sequence_mask(lengths: Any, maxlen: Any = None, dtype: Any = tindra.bool) -> Array:
    """Rows of `maxlen` and `dtype` that are true for their first `lengths` places."""
    x = tensor(lengths)
    count = int(host(x).max(initial=0) if maxlen is None else maxlen)
    return tindra.astype(tindra.arange(count) < x[..., None], as_dtype(dtype))


class _Initializer:
    """Keras saves one by its settings."""

    def get_config(self) -> dict[str, Any]:
        """Its arguments, by name."""
        return dict(vars(self))

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        """The initializer with the arguments in `config`."""
        return cls(**config)


class zeros_initializer(_Initializer):
    """An initializer that gives zeros."""

    def __call__(self, shape: Any, dtype: Any = None) -> Any:
        return zeros(shape, dtype or tindra.float32)


class ones_initializer(_Initializer):
    """An initializer that gives ones."""

    def __call__(self, shape: Any, dtype: Any = None) -> Array:
        return ones(shape, dtype or tindra.float32)


class constant_initializer(_Initializer):
    """An initializer that gives `value`."""

    def __init__(self, value: Any = 0) -> None:
        self.value = value

    def __call__(self, shape: Any, dtype: Any = None) -> Any:
        return constant(tensor(self.value, dtype or tindra.float32), shape=shape)


class random_normal_initializer(_Initializer):
    """An initializer of normal draws with `mean` and `stddev`, from `seed`."""

    def __init__(self, mean: float = 0.0, stddev: float = 0.05, seed: int | None = None) -> None:
        self.mean, self.stddev, self.seed = mean, stddev, seed

    def __call__(self, shape: Any, dtype: Any = None) -> Array:
        from tindra.tf import random

        key = random.host_words(self.seed)  # A variable's first value cannot be traced.
        return random.stateless_normal(shape, key, self.mean, self.stddev, dtype or "float32")


class random_uniform_initializer(_Initializer):
    """An initializer of even draws from `minval` up to `maxval`, from `seed`."""

    def __init__(
        self, minval: float = -0.05, maxval: float = 0.05, seed: int | None = None
    ) -> None:
        self.minval, self.maxval, self.seed = minval, maxval, seed

    def __call__(self, shape: Any, dtype: Any = None) -> Array:
        from tindra.tf import random

        key = random.host_words(self.seed)
        return random.stateless_uniform(shape, key, self.minval, self.maxval, dtype or "float32")
