"""Resizing, cropping, padding and turning."""

import functools
from typing import Any

import numpy as np

import tindra
from tindra import Array, _core
from tindra.tf._refusals import chosen
from tindra.tf._tensors import ints, op, tensor
from tindra.tf._windows import patches

# fmt: off
__all__ = [
    "ResizeMethod", "central_crop", "crop_and_resize", "crop_to_bounding_box", "extract_patches",
    "flip_left_right", "flip_up_down", "pad_to_bounding_box", "resize", "resize_with_crop_or_pad",
    "resize_with_pad", "rot90", "transpose",
]
# fmt: on


class ResizeMethod:
    """The names of the methods of `resize`."""

    AREA = "area"
    BICUBIC = "bicubic"
    BILINEAR = "bilinear"
    GAUSSIAN = "gaussian"
    LANCZOS3 = "lanczos3"
    LANCZOS5 = "lanczos5"
    MITCHELLCUBIC = "mitchellcubic"
    NEAREST_NEIGHBOR = "nearest"


_FILTERS = {
    "area": None,
    "bicubic": "cubic",
    "bilinear": "linear",
    **{name: name for name in ("lanczos3", "lanczos5", "nearest")},
}


def images_of(x: Any) -> Any:
    x = tensor(x)
    if x.ndim not in (3, 4):
        raise ValueError(
            f"tf.image: received shape {x.shape}, expected an image or a batch of them"
        )
    return x


def _centres(old: int, new: int) -> Any:
    """Where each new pixel's centre lies, in old pixels from the edge."""
    return (np.arange(new, dtype=np.float32) + 0.5) * np.float32(old / new)


@functools.lru_cache(1024)
def _neighbours(old: int, new: int, channels: int) -> tuple[Any, Any, Any]:
    """Each element's two sources and the second's share, for a line with channels side by side."""
    places = np.clip(_centres(old, new) - 0.5, 0, old - 1)
    below = places.astype(np.int32)
    sources = (
        x[:, None] * channels + np.arange(channels, dtype=np.int32)
        for x in (below, np.minimum(below + 1, old - 1))
    )
    return *map(np.ravel, sources), np.repeat(places - np.floor(places), channels)  # type: ignore[return-value]


def _bilinear(x: Array, height: int, width: int) -> Array:
    """Two taps are far less work than the matrix that a filter of any width needs."""
    *batch, rows, columns, channels = x.shape
    x = x.reshape(*batch, rows, columns * channels)
    for axis, line in (-2, (rows, height, 1)), (-1, (columns, width, channels)):
        *sources, shares = _neighbours(*line)
        low, high = (tindra.astype(tindra.take(x, i, axis=axis), "float32") for i in sources)
        x = low + (high - low) * (shares if axis == -1 else shares[:, None])
    return x.reshape(*batch, height, width, channels)


def _is_plain_picture(x: Array) -> bool:
    is_known = not (x._is_traced or _core.is_differentiating()) and x.device.name == "cpu"
    return is_known and x.ndim == 3 and x.size > 0 and x.dtype.name in ("uint8", "float32")


def _bilinear_on_host(x: Array, height: int, width: int) -> Array:
    resized = np.empty((height, width, x.shape[2]), np.float32)
    _core.resize_picture(np.ascontiguousarray(np.from_dlpack(x)), resized)
    return tindra.asarray(resized)


def _along(x: Array, axis: int, new: int, method: str) -> Array:
    old = x.shape[axis]
    if method == "nearest":
        return tindra.take(x, np.minimum(_centres(old, new).astype(np.int32), old - 1), axis=axis)
    edges, pixels = np.arange(new + 1) * old / new, np.arange(old)[:, None]
    shares = np.diff(np.clip(edges - pixels, 0, 1)) * new / old
    lines = tensor(tindra.moveaxis(x, axis, -1), "float32") @ tensor(shares, "float32")
    return tindra.moveaxis(lines, -1, axis)


@op
def resize(
    images: Any,
    size: Any,
    method: str = "bilinear",
    preserve_aspect_ratio: bool = False,
    antialias: bool = False,
) -> Array:
    """Resizes `images` to `size` by `method`, or to fit inside it if `preserve_aspect_ratio`.

    `antialias` widens the filter when shrinking.
    """
    x, (height, width) = images_of(images), ints(size)
    kind = chosen("image.resize", "method", method, _FILTERS)
    if preserve_aspect_ratio:
        scale = min(height / x.shape[-3], width / x.shape[-2])
        height, width = (round(n * scale) for n in x.shape[-3:-1])
    if min(height, width) < 1:
        raise ValueError(f"tf.image.resize: received the size {height, width}, expected a positive")
    if method == "bilinear" and not antialias:
        return (_bilinear_on_host if _is_plain_picture(x) else _bilinear)(x, height, width)
    if method in ("area", "nearest"):
        return _along(_along(x, -3, height, method), -2, width, method)
    shape = *x.shape[:-3], height, width, x.shape[-1]
    return tindra.image.resize(tensor(x, "float32"), shape, filter=kind, antialias=antialias)


@op
def crop_to_bounding_box(
    image: Any, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> Array:
    """The part of `image` of `target_height` by `target_width`, at `offset_height` and
    `offset_width`.
    """
    from tindra.tf._indexing import slice

    x = images_of(image)
    starts = [0] * (x.ndim - 3) + [offset_height, offset_width, 0]
    cropped: Array = slice(x, starts, [*x.shape[:-3], target_height, target_width, -1])
    return cropped


@op
def pad_to_bounding_box(
    image: Any, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> Array:
    """Puts `image` at `offset_height` and `offset_width`, in zeros of `target_height` by
    `target_width`.
    """
    x, before = images_of(image), ints([offset_height, offset_width])
    after = np.subtract(ints([target_height, target_width]), before) - x.shape[-3:-1]
    if min(*before, *after) < 0:
        raise ValueError(
            f"tf.image.pad_to_bounding_box: an image of shape {x.shape} at {before} does not fit "
            f"in {target_height} by {target_width}"
        )
    return tindra.pad(x, [(0, 0)] * (x.ndim - 3) + [*zip(before, after, strict=True), (0, 0)])


@op
def resize_with_crop_or_pad(image: Any, target_height: Any, target_width: Any) -> Array:
    """Crops or pads `image` around its middle, to `target_height` by `target_width`."""
    x, target = images_of(image), np.array(ints([target_height, target_width]))
    kept = np.minimum(target, x.shape[-3:-1])
    x = crop_to_bounding_box(x, *(x.shape[-3:-1] - kept) // 2, *kept)
    return pad_to_bounding_box(x, *(target - kept) // 2, *target)


@op
def resize_with_pad(
    image: Any,
    target_height: Any,
    target_width: Any,
    method: str = "bilinear",
    antialias: bool = False,
) -> Array:
    """Resizes `image`, by `method` and `antialias`, to fit `target_height` by `target_width`, and
    pads the rest.
    """
    x, target = images_of(image), np.array(ints([target_height, target_width]), np.float32)
    extents = np.array(x.shape[-3:-1], np.float32)
    fitted = extents / max(extents / target)
    x = resize(x, fitted.astype(int), method, antialias=antialias)
    margins = np.maximum((target - fitted) // 2, 0).astype(int)
    return pad_to_bounding_box(x, *margins, target_height, target_width)


@op
def central_crop(image: Any, central_fraction: float) -> Array:
    """The middle of `image`, with `central_fraction` of its height and width."""
    if not 0 < central_fraction <= 1:
        raise ValueError(f"tf.image.central_crop: received {central_fraction}, expected (0, 1]")
    x = images_of(image)
    extents = np.array(x.shape[-3:-1])
    margins = ((extents - extents * float(central_fraction)) / 2).astype(int)
    return crop_to_bounding_box(x, *margins, *extents - 2 * margins)


@op
def crop_and_resize(
    image: Any,
    boxes: Any,
    box_indices: Any,
    crop_size: Any,
    method: str = "bilinear",
    extrapolation_value: float = 0.0,
) -> Array:
    """Samples each of `boxes` at `crop_size`, by `method`, from the `image` that `box_indices`
    names.

    What lies outside is `extrapolation_value`.
    """
    x, corners = tensor(images_of(image), "float32"), tensor(boxes, "float32")
    places, is_inside = [], tindra.asarray(True)
    for axis, count in enumerate(ints(crop_size)):
        first, last = corners[:, axis, None], corners[:, axis + 2, None]
        fractions = first + (last - first) * (tindra.linspace(0, 1, count) if count > 1 else 0.5)
        fractions = tindra.expand_dims(fractions, 2 - axis)
        is_inside &= (fractions >= 0) & (fractions <= 1)
        places.append(fractions * (x.shape[axis + 1] - 1))
    kind = chosen(
        "image.crop_and_resize", "method", method, {"bilinear": "linear", "nearest": "nearest"}
    )
    crops = tindra.image.map_coordinates(
        x, [tensor(box_indices)[:, None, None], *places], filter=kind, mode="edge"
    )
    return tindra.where(is_inside[..., None], crops, extrapolation_value)


@op
def extract_patches(images: Any, sizes: Any, strides: Any, rates: Any, padding: str) -> Array:
    """The windows of `images` along the last axis, by their `sizes`, `strides`, `rates` and
    `padding`.
    """
    return patches(images, sizes, strides, rates, padding)


@op
def flip_left_right(image: Any) -> Array:
    """Mirrors `image` from side to side."""
    return tindra.flip(images_of(image), axis=-2)


@op
def flip_up_down(image: Any) -> Array:
    """Turns `image` upside down."""
    return tindra.flip(images_of(image), axis=-3)


@op
def transpose(image: Any) -> Array:
    """Swaps the height and the width of `image`."""
    return tindra.moveaxis(images_of(image), -3, -2)


@op
def rot90(image: Any, k: Any = 1) -> Any:
    """Turns `image` anticlockwise by `k` right angles."""
    turned, turns = [images_of(image)], tensor(k) % 4
    for _ in range(3):
        turned.append(transpose(flip_left_right(turned[-1])))
    is_square = turned[0].shape == turned[1].shape
    return tindra.stack(turned)[turns] if is_square and turns._is_traced else turned[int(turns)]
