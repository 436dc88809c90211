"""The part of `tf.nn` that slides windows: convolution and pooling."""

from collections.abc import Callable
from typing import Any

import tindra
from tindra import Array, nn
from tindra.tf._documenting import documented, name_functions
from tindra.tf._refusals import chosen
from tindra.tf._tensors import ints, op, tensor, tensors

# fmt: off
__all__ = [
    "atrous_conv2d", "atrous_conv2d_transpose", "avg_pool", "avg_pool1d", "avg_pool2d",
    "avg_pool3d", "conv1d", "conv1d_transpose", "conv2d", "conv2d_transpose", "conv3d",
    "conv3d_transpose", "conv_transpose", "convolution", "depth_to_space", "depthwise_conv2d",
    "max_pool", "max_pool1d", "max_pool2d", "max_pool3d", "pool", "separable_conv2d",
    "space_to_depth",
]
# fmt: on


class Layout:
    """Between a `data_format` and the engine's, in which the channels are last."""

    def __init__(self, x: Array, data_format: str | None) -> None:
        self._is_first = data_format is not None and data_format.startswith("NC")
        self._rank = x.ndim - 2
        self.input = tindra.moveaxis(x, 1, -1) if self._is_first else x

    def restored(self, y: Array) -> Array:
        return tindra.moveaxis(y, -1, 1) if self._is_first else y

    def spatial(self, values: Any) -> Any:
        """The part for the spatial axes, of a list with an item for every axis."""
        return values[2:] if self._is_first else values[1:-1]

    def sizes(self, given: Any) -> tuple[int, ...]:
        sizes = ints(1 if given is None else given)
        if len(sizes) != self._rank + 2:
            return sizes * self._rank if len(sizes) == 1 else sizes
        if (sizes[0], sizes[1 if self._is_first else -1]) != (1, 1):
            raise NotImplementedError(f"Received {sizes}, expected 1 for the batch and channels")
        return tuple(self.spatial(sizes))

    def sliding(self, strides: Any, padding: Any, dilations: Any) -> dict[str, Any]:
        if isinstance(padding, str):
            padding = chosen("nn", "padding", padding, {"SAME": "same", "VALID": "valid"})
        else:
            padding = [ints(each) for each in self.spatial(padding)]
        return {
            "strides": self.sizes(strides),
            "padding": padding,
            "dilation": self.sizes(dilations),
        }


def patches(x: Any, sizes: Any, strides: Any, rates: Any, padding: str) -> Array:
    """Each window's elements, along the last axis."""
    layout = Layout(tensor(x), None)
    taps = nn.windows(layout.input, layout.sizes(sizes), **layout.sliding(strides, padding, rates))
    return tindra.reshape(taps, (*taps.shape[: layout.input.ndim - 1], -1))


@op
def convolution(
    input: Any,
    filters: Any,
    strides: Any = None,
    padding: Any = "VALID",
    data_format: str | None = None,
    dilations: Any = None,
) -> Array:
    """Convolves `input` with `filters`, by `strides`, `padding`, `data_format` and `dilations`."""
    x, kernel = tensors([input, filters])
    layout = Layout(x, data_format)
    sliding = layout.sliding(strides, padding, dilations)
    return layout.restored(nn.conv(layout.input, kernel, **sliding))


conv2d = conv3d = convolution


@op
def conv1d(
    input: Any,
    filters: Any,
    stride: Any,
    padding: Any = "VALID",
    data_format: str | None = None,
    dilations: Any = None,
) -> Array:
    """Convolves `input` with `filters` along one axis, by `stride`, `padding`, `data_format` and
    `dilations`.
    """
    return convolution(input, filters, stride, padding, data_format, dilations)


@op
def atrous_conv2d(value: Any, filters: Any, rate: Any, padding: str) -> Array:
    """Convolves `value` with `filters` whose taps lie `rate` apart, with `padding`."""
    return convolution(value, filters, 1, padding, dilations=rate)


@op
def depthwise_conv2d(
    input: Any,
    filter: Any,
    strides: Any = None,
    padding: Any = "VALID",
    data_format: str | None = None,
    dilations: Any = None,
) -> Array:
    """Convolves each channel of `input` with its own part of `filter`, by `strides`, `padding`,
    `data_format` and `dilations`.
    """
    kernel = tensor(filter)
    grouped = kernel.reshape(*kernel.shape[:2], 1, -1)
    return convolution(input, grouped, strides, padding, data_format, dilations)


@op
def separable_conv2d(
    input: Any,
    depthwise_filter: Any,
    pointwise_filter: Any,
    strides: Any,
    padding: Any,
    data_format: str | None = None,
    dilations: Any = None,
) -> Array:
    """`depthwise_conv2d` of `input` with `depthwise_filter`, `strides`, `padding`, `data_format`
    and `dilations`, and then `pointwise_filter` across the channels.
    """
    x = depthwise_conv2d(input, depthwise_filter, strides, padding, data_format, dilations)
    return convolution(x, pointwise_filter, data_format=data_format)


@op
def conv_transpose(
    input: Any,
    filters: Any,
    output_shape: Any,
    strides: Any,
    padding: Any = "SAME",
    data_format: str | None = None,
    dilations: Any = None,
) -> Array:
    """The transpose of `convolution`, from `input` to `output_shape`.

    `filters`, `strides`, `padding`, `data_format` and `dilations` are that convolution's.
    """
    x, kernel = tensors([input, filters])
    layout = Layout(x, data_format)
    space, sliding = layout.spatial(ints(output_shape)), layout.sliding(strides, padding, dilations)
    return layout.restored(nn.conv_transpose(layout.input, kernel, space, **sliding))


@op
def atrous_conv2d_transpose(
    value: Any, filters: Any, output_shape: Any, rate: Any, padding: str
) -> Array:
    """The transpose of `atrous_conv2d` with `filters`, `rate` and `padding`, from `value` to
    `output_shape`.
    """
    return conv_transpose(value, filters, output_shape, 1, padding, dilations=rate)


conv1d_transpose = conv2d_transpose = conv3d_transpose = conv_transpose


@op
def pool(
    input: Any,
    window_shape: Any,
    pooling_type: str,
    strides: Any = None,
    padding: Any = "VALID",
    data_format: str | None = None,
    dilations: Any = None,
) -> Array:
    """Pools `input` over `window_shape`, by a `pooling_type` of "AVG" or "MAX", and by `strides`,
    `padding`, `data_format` and `dilations`.
    """
    f = chosen(
        "nn.pool", "pooling_type", pooling_type, {"AVG": nn.average_pool, "MAX": nn.max_pool}
    )
    layout = Layout(tensor(input), data_format)
    sliding = layout.sliding(strides, padding, dilations)
    return layout.restored(f(layout.input, layout.sizes(window_shape), **sliding))


def _pooling(kind: str) -> Callable[..., Array]:
    def pooled(
        input: Any, ksize: Any, strides: Any, padding: Any, data_format: str | None = None
    ) -> Array:
        return pool(input, ksize, kind, strides, padding, data_format)

    return op(pooled)


avg_pool = avg_pool1d = avg_pool2d = avg_pool3d = documented(
    _pooling("AVG"),
    "The mean of each window of `ksize` in `input`, by `strides`, `padding` and `data_format`.",
)
max_pool = max_pool1d = max_pool2d = max_pool3d = documented(
    _pooling("MAX"),
    "The maximum of each window of `ksize` in `input`, by `strides`, `padding` and `data_format`.",
)


def _by_blocks(move: Callable[[Array, int], Array]) -> Callable[..., Array]:
    def moved(input: Any, block_size: int, data_format: str = "NHWC") -> Array:
        layout = Layout(tensor(input), data_format)
        return layout.restored(move(layout.input, block_size))

    return op(moved)


depth_to_space = documented(
    _by_blocks(tindra.image.depth_to_space),
    "Spreads the channels of `input`, laid out as `data_format`, over squares of `block_size`.",
)
space_to_depth = documented(
    _by_blocks(tindra.image.space_to_depth),
    "Gathers the squares of `block_size` in `input`, laid out as `data_format`, into channels.",
)


name_functions(globals())
