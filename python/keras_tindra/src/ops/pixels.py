"""How images are laid out, and the operations of `keras.ops.image` on each pixel's colour."""

from collections.abc import Callable
from typing import Any

from keras.src.backend.config import standardize_data_format

import tindra
from keras_tindra.src.tensors import convert_to_tensor
from tindra import Array


def as_batch(images: Any, data_format: str | None) -> tuple[Array, Callable[[Array], Array]]:
    """`images` as (batch, height, width, channels), and the way back to their own layout."""
    x = convert_to_tensor(images)
    if x.ndim not in (3, 4):
        raise ValueError(
            "Invalid images rank: expected rank 3 for one image or 4 for a batch, but received "
            f"shape {x.shape}"
        )
    channels = 1 if standardize_data_format(data_format) == "channels_first" else 3
    is_single = x.ndim == 3

    def restore(result: Array) -> Array:
        result = tindra.moveaxis(result, 3, channels)
        return result[0] if is_single else result

    return tindra.moveaxis(x[None] if is_single else x, channels, 3), restore


def widened(x: Array) -> Array:
    """`x` as floats of at least 32 bits. With 16 there are too few for a pixel's position."""
    return tindra.astype(x, tindra.result_type(x, tindra.float32))


def _planes(operation: str, x: Array) -> tuple[Array, ...]:
    if not tindra.isdtype(x.dtype, "real floating"):
        raise ValueError(
            f"Invalid images dtype: expected float dtype. {operation} received {x.dtype.name}"
        )
    if x.shape[-1] != 3:
        raise ValueError(f"{operation}: received images with {x.shape[-1]} channels, expected 3")
    return tindra.unstack(widened(x), axis=-1)


def rgb_to_grayscale(images: Any, data_format: str | None = None) -> Array:
    x, restore = as_batch(images, data_format)
    if x.shape[-1] == 1:
        return restore(x)
    if x.shape[-1] != 3:
        raise ValueError(
            f"Invalid channel size: expected 3 (RGB) or 1 (Grayscale). Received {x.shape[-1]}"
        )
    red, green, blue = tindra.split(widened(x), 3, axis=-1)
    return restore(tindra.astype(0.2989 * red + 0.587 * green + 0.114 * blue, x.dtype))


def rgb_to_hsv(images: Any, data_format: str | None = None) -> Array:
    x, restore = as_batch(images, data_format)
    red, green, blue = _planes("rgb_to_hsv", x)
    value = tindra.maximum(tindra.maximum(red, green), blue)
    chroma = value - tindra.minimum(tindra.minimum(red, green), blue)
    # The hue starts at the strongest primary, and leans towards the stronger of the others.
    is_red, is_green = red == value, green == value
    primary = tindra.where(is_red, 0, tindra.where(is_green, 2, 4))
    lean = tindra.where(is_red, green - blue, tindra.where(is_green, blue - red, red - green))
    turns = (primary + lean / tindra.where(chroma > 0, chroma, 1)) / 6
    hue = tindra.where(chroma > 0, tindra.where(turns < 0, turns + 1, turns), 0)
    saturation = tindra.where(value > 0, chroma, 0) / tindra.where(value > 0, value, 1)
    return restore(tindra.astype(tindra.stack([hue, saturation, value], axis=-1), x.dtype))


def hsv_to_rgb(images: Any, data_format: str | None = None) -> Array:
    x, restore = as_batch(images, data_format)
    hue, saturation, value = (plane[..., None] for plane in _planes("hsv_to_rgb", x))
    # A primary is full within a sixth of a turn of its own hue, and fades over the next sixth.
    sixths = 6 * (hue - tindra.floor(hue)) - tindra.arange(0, 6, 2, dtype=hue.dtype)
    fading = tindra.clip(2 - abs(abs(sixths) - 3), 0, 1)
    return restore(tindra.astype(value * (1 - saturation * fading), x.dtype))
