"""Random augmentations. Each has a stateless form, whose seed is a pair of integers."""

from collections.abc import Callable
from typing import Any

import tindra
from tindra import Array
from tindra.tf._documenting import documented, name_functions
from tindra.tf._tensors import ints, tensor
from tindra.tf.image import _colours
from tindra.tf.image._geometry import images_of
from tindra.tf.random import key_of, next_key, seeded

_KINDS = [
    "brightness",
    "contrast",
    "crop",
    "flip_left_right",
    "flip_up_down",
    "hue",
    "jpeg_quality",
    "saturation",
]
__all__ = [f"{form}random_{kind}" for kind in _KINDS for form in ("", "stateless_")]


def _both(draw: Callable[..., Any], text: str) -> tuple[Callable[..., Array], Callable[..., Array]]:
    return (
        documented(seeded(draw, next_key), f"{text}, drawn from the sequence of `seed`."),
        documented(seeded(draw, key_of), f"{text}, as a function of the pair `seed`."),
    )


def _flip(axis: int) -> Callable[..., Array]:
    def flip(key: Array, image: Any) -> Array:
        x = images_of(image)
        flips = tindra.random.bernoulli(key, (*x.shape[:-3], 1, 1, 1))
        return tindra.where(flips, tindra.flip(x, axis=axis), x)

    return flip


def _crop(key: Array, value: Any, size: Any) -> Array:
    x, extents = tensor(value), ints(size)
    room = [n - m + 1 for n, m in zip(x.shape, extents, strict=True)]
    if min(room) < 1:
        raise ValueError(f"tf.image.random_crop: received size {extents}, larger than {x.shape}")
    starts = tindra.random.randint(key, x.ndim, maxval=tindra.asarray(room))
    return tindra.dynamic_slice(x, starts, extents)


def _jpeg_quality(key: Array, image: Any, min_jpeg_quality: int, max_jpeg_quality: int) -> Any:
    quality = tindra.random.randint(key, (), minval=min_jpeg_quality, maxval=max_jpeg_quality)
    return _colours.adjust_jpeg_quality(image, quality)


def _shift(adjust: Callable[..., Any]) -> Callable[..., Any]:
    return lambda key, image, max_delta: _scale(adjust)(key, image, -max_delta, max_delta)


def _scale(adjust: Callable[..., Any]) -> Callable[..., Any]:
    return lambda key, image, lower, upper: adjust(
        image, tindra.random.uniform(key, minval=lower, maxval=upper)
    )


random_brightness, stateless_random_brightness = _both(
    _shift(_colours.adjust_brightness), "`image` with its brightness shifted by up to `max_delta`"
)
random_contrast, stateless_random_contrast = _both(
    _scale(_colours.adjust_contrast), "`image` with its contrast times `lower` to `upper`"
)
random_crop, stateless_random_crop = _both(_crop, "A block of `size` from `value`")
random_flip_left_right, stateless_random_flip_left_right = _both(
    _flip(-2), "Each `image`, mirrored or not"
)
random_flip_up_down, stateless_random_flip_up_down = _both(
    _flip(-3), "Each `image`, upside down or not"
)
random_hue, stateless_random_hue = _both(
    _shift(_colours.adjust_hue), "`image` with its hue turned by up to `max_delta`"
)
random_jpeg_quality, stateless_random_jpeg_quality = _both(
    _jpeg_quality, "`image` at a JPEG quality from `min_jpeg_quality` up to `max_jpeg_quality`"
)
random_saturation, stateless_random_saturation = _both(
    _scale(_colours.adjust_saturation), "`image` with its saturation times `lower` to `upper`"
)


name_functions(globals())
