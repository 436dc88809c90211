"""Convolution and pooling."""

from collections.abc import Callable
from typing import Any

import numpy as np
from keras.src.backend.common import backend_utils
from keras.src.backend.config import standardize_data_format

import tindra
from keras_tindra.src.tensors import cast, convert_to_tensor, ints
from tindra import Array

# fmt: off
__all__ = [
    "adaptive_average_pool", "adaptive_max_pool", "average_pool", "conv", "conv_transpose",
    "depthwise_conv", "fold", "max_pool", "separable_conv", "unfold",
]
# fmt: on


def _channels_last(f: Callable[[Array], Array], inputs: Any, data_format: str | None) -> Array:
    x = convert_to_tensor(inputs)
    if standardize_data_format(data_format) == "channels_last":
        return f(x)
    return tindra.moveaxis(f(tindra.moveaxis(x, 1, -1)), -1, 1)


def _per_axis(sizes: Any, rank: int) -> tuple[int, ...]:
    given = ints(sizes)
    return given * rank if len(given) == 1 else given


def conv(
    inputs: Any,
    kernel: Any,
    strides: Any = 1,
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Any = 1,
) -> Array:
    weights = convert_to_tensor(kernel)

    def convolve(x: Array) -> Array:
        sliding = {"strides": ints(strides), "dilation": ints(dilation_rate)}
        return tindra.nn.conv(cast(x, weights.dtype), weights, padding=padding, **sliding)

    return _channels_last(convolve, inputs, data_format)


def depthwise_conv(
    inputs: Any,
    kernel: Any,
    strides: Any = 1,
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Any = 1,
) -> Array:
    x, weights = convert_to_tensor(inputs), convert_to_tensor(kernel)
    backend_utils.check_conv_input_channels(x, weights, standardize_data_format(data_format))
    grouped = tindra.reshape(weights, (*weights.shape[:-2], 1, -1))
    return conv(x, grouped, strides, padding, data_format, dilation_rate)


def separable_conv(
    inputs: Any,
    depthwise_kernel: Any,
    pointwise_kernel: Any,
    strides: Any = 1,
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Any = 1,
) -> Array:
    x = depthwise_conv(inputs, depthwise_kernel, strides, padding, data_format, dilation_rate)
    return conv(x, pointwise_kernel, data_format=data_format)


def conv_transpose(
    inputs: Any,
    kernel: Any,
    strides: Any = 1,
    padding: str = "valid",
    output_padding: Any = None,
    data_format: str | None = None,
    dilation_rate: Any = 1,
) -> Array:
    values, weights = convert_to_tensor(inputs), convert_to_tensor(kernel)
    data_format = standardize_data_format(data_format)
    backend_utils.check_conv_transpose_input_channels(values, weights, data_format)
    rank = weights.ndim - 2
    steps, rates = _per_axis(strides, rank), _per_axis(dilation_rate, rank)

    def convolve(x: Array) -> Array:
        _, *space, _ = backend_utils.compute_conv_transpose_output_shape(
            x.shape, weights.shape[:rank], 1, steps, padding, output_padding, "channels_last", rates
        )
        widths = []
        for i, extent in enumerate(space):
            total = (x.shape[i + 1] - 1) * steps[i] + (weights.shape[i] - 1) * rates[i] + 1 - extent
            before = max(total, 0) // 2
            widths.append((before, total - before))
        return tindra.nn.conv_transpose(
            cast(x, weights.dtype), weights, space, strides=steps, padding=widths, dilation=rates
        )

    return _channels_last(convolve, values, data_format)


def _pooling(pool: Callable[..., Array]) -> Callable[..., Array]:
    def pooled(
        inputs: Any,
        pool_size: Any,
        strides: Any = None,
        padding: str = "valid",
        data_format: str | None = None,
    ) -> Array:
        size, steps = ints(pool_size), None if strides is None else ints(strides)
        return _channels_last(
            lambda x: pool(x, size, strides=steps, padding=padding), inputs, data_format
        )

    return pooled


max_pool = _pooling(tindra.nn.max_pool)
average_pool = _pooling(tindra.nn.average_pool)


def _pool_axis(x: Array, axis: int, count: int, is_mean: bool) -> Array:
    """Window i of n over m elements runs from floor(i m / n) to ceil((i + 1) m / n)."""
    edges = np.arange(count + 1, dtype=np.int64)[:, None] * x.shape[axis]
    starts, ends = edges[:-1] // count, -(-edges[1:] // count)
    positions = starts + np.arange((ends - starts).max())
    taken = tindra.take(x, np.minimum(positions, ends - 1).ravel(), axis=axis)
    windows = tindra.reshape(taken, x.shape[:axis] + positions.shape + x.shape[axis + 1 :])
    if not is_mean:
        return tindra.max(windows, axis=axis + 1)
    shares = ((positions < ends) / (ends - starts))[(...,) + (None,) * (x.ndim - axis - 1)]
    return tindra.sum(tindra.where(shares > 0, windows * shares, 0), axis=axis + 1)


def _adaptive_pooling(name: str, is_mean: bool) -> Callable[..., Array]:
    def pooled(inputs: Any, output_size: Any, data_format: str | None = None) -> Array:
        def pool(x: Array) -> Array:
            counts = _per_axis(output_size, x.ndim - 2)
            if not 1 <= x.ndim - 2 == len(counts) <= 3 or min(counts) < 1:
                raise ValueError(
                    f"{name}: received output_size={output_size} for inputs of {x.ndim} axes, "
                    "expected a positive size for each of one to three spatial axes"
                )
            x = x * 1.0 if is_mean else x
            for axis, count in enumerate(counts, start=1):
                x = _pool_axis(x, axis, count, is_mean)
            return x

        return _channels_last(pool, inputs, data_format)

    return pooled


adaptive_max_pool = _adaptive_pooling("adaptive_max_pool", is_mean=False)
adaptive_average_pool = _adaptive_pooling("adaptive_average_pool", is_mean=True)


def unfold(
    input: Any, kernel_size: Any, dilation: Any = 1, padding: Any = 0, stride: Any = 1
) -> Array:
    x = tindra.moveaxis(convert_to_tensor(input), 1, -1)
    windows = tindra.nn.windows(
        x, ints(kernel_size), strides=ints(stride), padding=ints(padding), dilation=ints(dilation)
    )
    batch, down, across, *taps, channels = windows.shape
    by_channel = tindra.permute_dims(windows, (0, 5, 3, 4, 1, 2))
    return tindra.reshape(by_channel, (batch, channels * taps[0] * taps[1], down * across))


def fold(
    x: Any, output_size: Any, kernel_size: Any, dilation: Any = 1, padding: Any = 0, stride: Any = 1
) -> Array:
    """The transpose of `unfold`."""
    blocks, (height, width) = convert_to_tensor(x), _per_axis(kernel_size, 2)
    real = blocks * 1.0
    shape = blocks.shape[0], blocks.shape[1] // (height * width), *_per_axis(output_size, 2)
    image = tindra.zeros(shape, dtype=real.dtype)

    def unfolded(image: Array) -> Array:
        return unfold(image, kernel_size, dilation, padding, stride)

    if (expected := unfolded(image).shape) != blocks.shape:
        raise ValueError(f"fold: received blocks of shape {blocks.shape}, expected {expected}")
    return cast(tindra.vjp(unfolded, (image,), real)[1][0], blocks.dtype)
