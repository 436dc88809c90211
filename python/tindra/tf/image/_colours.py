"""Colour spaces and adjustments."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

import tindra
from tindra import Array
from tindra.tf._pictures import convert_image_dtype, decode_jpeg, encode_jpeg
from tindra.tf._tensors import like, op, tensor

# fmt: off
__all__ = [
    "adjust_brightness", "adjust_contrast", "adjust_gamma", "adjust_hue", "adjust_jpeg_quality",
    "adjust_saturation", "grayscale_to_rgb", "hsv_to_rgb", "per_image_standardization",
    "rgb_to_grayscale", "rgb_to_hsv", "rgb_to_yuv", "yuv_to_rgb",
]
# fmt: on

# ITU-R BT.601: luma, and the differences of blue and of red from it, scaled to their limits.
_LUMA = np.array([0.299, 0.587, 0.114])
_YUV = np.stack([_LUMA, 0.492111 * ([0, 0, 1] - _LUMA), 0.877283 * ([1, 0, 0] - _LUMA)], axis=1)


def _in_floats(f: Callable[..., Any]) -> Callable[..., Any]:
    """`f` for images of any type, which it keeps."""

    @functools.wraps(f)
    def adjust(*args: Any, **kwargs: Any) -> Any:
        x = tensor(args[0] if args else kwargs.pop(f.__code__.co_varnames[0]))
        floats = x if x.dtype.is_floating else convert_image_dtype(x, tindra.float32)
        return convert_image_dtype(f(floats, *args[1:], **kwargs), x.dtype)

    return op(adjust)


@_in_floats
def adjust_brightness(image: Any, delta: Any) -> Any:
    """Adds `delta` to `image`, on the scale of 0 to 1."""
    return image + like(delta, image)


@_in_floats
def adjust_contrast(images: Any, contrast_factor: Any) -> Any:
    """Scales the distance of `images` from each channel's mean by `contrast_factor`."""
    mean = tindra.mean(images, axis=(-3, -2), keepdims=True)
    return (images - mean) * like(contrast_factor, images) + mean


@_in_floats
def adjust_gamma(image: Any, gamma: Any = 1, gain: Any = 1) -> Any:
    """`gain * image ** gamma`, on the scale of 0 to 1."""
    return like(gain, image) * image ** like(gamma, image)


@_in_floats
def adjust_hue(image: Any, delta: Any) -> Array:
    """Turns the hue of `image` by `delta` of a circle."""
    hue, *rest = tindra.unstack(rgb_to_hsv(image), axis=-1)
    return hsv_to_rgb(tindra.stack([(hue + like(delta, image)) % 1, *rest], axis=-1))


@_in_floats
def adjust_saturation(image: Any, saturation_factor: Any) -> Array:
    """Multiplies the saturation of `image` by `saturation_factor`."""
    hue, saturation, value = tindra.unstack(rgb_to_hsv(image), axis=-1)
    saturation = tindra.clip(saturation * like(saturation_factor, image), 0, 1)
    return hsv_to_rgb(tindra.stack([hue, saturation, value], axis=-1))


@op
def adjust_jpeg_quality(image: Any, jpeg_quality: Any) -> Any:
    """`image` after a round trip through a JPEG file of `jpeg_quality`."""
    file = encode_jpeg(convert_image_dtype(image, tindra.uint8), quality=jpeg_quality)
    return convert_image_dtype(decode_jpeg(file), tensor(image).dtype)


@_in_floats
def rgb_to_grayscale(images: Any) -> Array:
    """The luma of `images`, in one channel."""
    return tindra.image.rgb_to_grayscale(images)


@op
def grayscale_to_rgb(images: Any) -> Array:
    """Repeats the one channel of `images` three times."""
    x = tensor(images)
    x.shape[-1:].assert_is_compatible_with([1])
    return tindra.concat([x] * 3, axis=-1)


@op
def rgb_to_hsv(images: Any) -> Array:
    """Converts `images` from red, green and blue to hue, saturation and value."""
    return tindra.image.rgb_to_hsv(tensor(images))


@op
def hsv_to_rgb(images: Any) -> Array:
    """Converts `images` from hue, saturation and value to red, green and blue."""
    return tindra.image.hsv_to_rgb(tensor(images))


def rgb_to_yuv(images: Any) -> Any:
    """Converts `images` from RGB to YUV."""
    return tensor(images) @ _YUV


def yuv_to_rgb(images: Any) -> Any:
    """Converts `images` from YUV to RGB."""
    return tensor(images) @ np.linalg.inv(_YUV)


def per_image_standardization(image: Any) -> Any:
    """Scales each `image` to a mean of 0 and a variance of 1."""
    x, axes = tensor(tensor(image), tindra.float32), (-3, -2, -1)
    spread = tindra.std(x, axis=axes, keepdims=True)
    floor = x.shape[-3:].num_elements() ** -0.5
    return (x - tindra.mean(x, axis=axes, keepdims=True)) / tindra.maximum(spread, floor)
