"""`keras.ops.image`: colours, resizing, warping and filtering."""

from collections.abc import Callable, Mapping
from typing import Any

from keras.src.backend.config import standardize_data_format

import tindra
from keras_tindra.src import random
from keras_tindra.src.missing import missing_from
from keras_tindra.src.ops import windows
from keras_tindra.src.ops.numpy.arguments import widened
from keras_tindra.src.tensors import cast, convert_to_tensor, ints, weak
from tindra import Array

__getattr__ = missing_from("keras.ops.image")

# From Keras's names to Tindra's.
_WARP_FILTERS = {"nearest": "nearest", "bilinear": "linear"}
_LANCZOS = {"lanczos3": "lanczos3", "lanczos5": "lanczos5"}
_RESIZE_FILTERS = {**_WARP_FILTERS, "bicubic": "cubic", **_LANCZOS}
_SCALE_FILTERS = {
    **dict.fromkeys(["linear", "bilinear", "trilinear", "triangle"], "linear"),
    **dict.fromkeys(["cubic", "bicubic", "tricubic"], "cubic"),
    **_LANCZOS,
}
_FILL_MODES = {
    "constant": "constant",
    "nearest": "edge",
    "wrap": "wrap",
    "mirror": "reflect",
    "reflect": "symmetric",
}


def _chosen(argument: str, given: Any, choices: Mapping[Any, str]) -> Any:
    if given not in choices:
        raise ValueError(
            f"Invalid value for argument `{argument}`: received {given!r}, expected one of "
            f"{list(choices)}"
        )
    return choices[given]


def _as_batch(images: Any, data_format: str | None) -> tuple[Array, Callable[[Array], Array]]:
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


def _of_floats(convert: Callable[[Array], Array]) -> Callable[..., Array]:
    def converted(images: Any, data_format: str | None = None) -> Array:
        x, restore = _as_batch(images, data_format)
        if not tindra.isdtype(x.dtype, "real floating"):
            raise ValueError(f"Invalid images dtype: expected float dtype. Received {x.dtype.name}")
        return restore(convert(x))

    return converted


hsv_to_rgb = _of_floats(tindra.image.hsv_to_rgb)
rgb_to_hsv = _of_floats(tindra.image.rgb_to_hsv)


def rgb_to_grayscale(images: Any, data_format: str | None = None) -> Array:
    x, restore = _as_batch(images, data_format)
    if x.shape[-1] not in (1, 3):
        raise ValueError(
            f"Invalid channel size: expected 3 (RGB) or 1 (Grayscale). Received {x.shape[-1]}"
        )
    return restore(x if x.shape[-1] == 1 else tindra.image.rgb_to_grayscale(x))


def _extents_in_proportion(x: Array, height: int, width: int) -> list[tuple[int, int]]:
    """The height and the width of `x`, each with what the other asks of it for the new ratio."""
    _, rows, columns, _ = x.shape
    return [(rows, columns * height // width), (columns, rows * width // height)]


def resize(
    images: Any,
    size: Any,
    interpolation: str = "bilinear",
    antialias: bool = False,
    crop_to_aspect_ratio: bool = False,
    pad_to_aspect_ratio: bool = False,
    fill_mode: str = "constant",
    fill_value: Any = 0.0,
    data_format: str | None = None,
) -> Array:
    x, restore = _as_batch(images, data_format)
    method = _chosen("interpolation", interpolation, _RESIZE_FILTERS)
    _chosen("fill_mode", fill_mode, {"constant": "constant"})
    height, width = ints(size)
    if crop_to_aspect_ratio:
        kept = [(n, max(min(n, fit), 1)) for n, fit in _extents_in_proportion(x, height, width)]
        rows, columns = (slice((n - k) // 2, (n + k) // 2) for n, k in kept)
        x = x[:, rows, columns]
    elif pad_to_aspect_ratio:
        margins = [
            (max(fit - n, 0) // 2,) * 2 for n, fit in _extents_in_proportion(x, height, width)
        ]
        x = tindra.pad(x, [(0, 0), *margins, (0, 0)], constant_values=weak(fill_value))
    shape = x.shape[0], height, width, x.shape[3]
    return restore(tindra.image.resize(x, shape, filter=method, antialias=antialias))


def scale_and_translate(
    images: Any,
    output_shape: Any,
    scale: Any,
    translation: Any,
    spatial_dims: Any,
    method: str,
    antialias: bool = True,
) -> Array:
    return tindra.image.scale_and_translate(
        convert_to_tensor(images),
        ints(output_shape),
        ints(spatial_dims),
        convert_to_tensor(scale),
        convert_to_tensor(translation),
        filter=_chosen("method", method, _SCALE_FILTERS),
        antialias=antialias,
    )


def map_coordinates(
    inputs: Any, coordinates: Any, order: int, fill_mode: str = "constant", fill_value: Any = 0
) -> Array:
    x, points = convert_to_tensor(inputs), convert_to_tensor(coordinates)
    if points.shape[:1] != (x.ndim,):
        raise ValueError(
            f"map_coordinates: received shapes {x.shape} and {points.shape}, but the first extent "
            "of `coordinates` must be the same as the rank of `inputs`"
        )
    if points.ndim < 2:
        raise ValueError(
            f"map_coordinates: received coordinates of shape {points.shape}, expected at least "
            "rank 2"
        )
    return tindra.image.map_coordinates(
        x,
        tindra.unstack(points),
        filter=_chosen("order", order, {0: "nearest", 1: "linear"}),
        mode=_chosen("fill_mode", fill_mode, _FILL_MODES),
        fill_value=weak(fill_value),
    )


def _grid(x: Array) -> tuple[Array, Array]:
    """The row and the column of each pixel."""
    dtype = widened(x).dtype
    return tindra.arange(x.shape[1], dtype=dtype)[:, None], tindra.arange(x.shape[2], dtype=dtype)


def _warp(
    x: Array, rows: Array, columns: Array, interpolation: str, fill_mode: str, fill_value: Any
) -> Array:
    """Reads each image of a batch at its own positions."""
    return tindra.image.map_coordinates(
        x,
        [tindra.arange(x.shape[0])[:, None, None], rows, columns],
        filter=_chosen("interpolation", interpolation, _WARP_FILTERS),
        mode=_chosen("fill_mode", fill_mode, _FILL_MODES),
        fill_value=weak(fill_value),
    )


def _coefficients(operation: str, transform: Array, x: Array) -> tuple[Array, ...]:
    """The eight numbers of one transform or of one for each image, to broadcast over pixels."""
    if transform.shape not in [(8,), (1, 8), (x.shape[0], 8)]:
        raise ValueError(
            f"{operation}: received transforms of shape {transform.shape}, expected (8,) or "
            f"({x.shape[0]}, 8)"
        )
    return tindra.unstack(tindra.reshape(transform, (-1, 1, 1, 8)), axis=-1)


def affine_transform(
    images: Any,
    transform: Any,
    interpolation: str = "bilinear",
    fill_mode: str = "constant",
    fill_value: Any = 0,
    data_format: str | None = None,
) -> Array:
    x, restore = _as_batch(images, data_format)
    transform = convert_to_tensor(transform)
    if transform.ndim not in (1, 2):
        raise ValueError(
            "Invalid transform rank: expected rank 1 for one transform or 2 for a batch, but "
            f"received shape {transform.shape}"
        )
    a0, a1, a2, b0, b1, b2, _, _ = _coefficients("affine_transform", transform, x)
    i, j = _grid(x)
    rows, columns = b0 * j + b1 * i + b2, a0 * j + a1 * i + a2
    return restore(_warp(x, rows, columns, interpolation, fill_mode, fill_value))


def compute_homography_matrix(start_points: Any, end_points: Any) -> Array:
    """For each four pairs, the eight numbers of the map that takes the ends to the starts."""
    starts, ends = convert_to_tensor(start_points), convert_to_tensor(end_points)
    for name, points in [("start_points", starts), ("end_points", ends)]:
        if points.ndim not in (2, 3) or points.shape[-2:] != (4, 2):
            raise ValueError(
                f"Invalid {name} shape: expected (4, 2) or (batch, 4, 2), but received "
                f"{points.shape}"
            )
    starts, ends = tindra.broadcast_arrays(widened(starts), widened(ends))
    # Each coordinate s of a start gives an equation in its end e: (a . e + a2) - s (c . e) = s.
    lifted = tindra.concat([ends, tindra.ones_like(ends[..., :1])], axis=-1)
    own = tindra.eye(2, dtype=ends.dtype)[..., None] * lifted[..., None, None, :]
    shared = -starts[..., None] * ends[..., None, :]
    system = tindra.concat(
        [tindra.reshape(own, (-1, 8, 6)), tindra.reshape(shared, (-1, 8, 2))], axis=-1
    )
    return tindra.linalg.solve(system, tindra.reshape(starts, (-1, 8, 1)))[..., 0]


def perspective_transform(
    images: Any,
    start_points: Any,
    end_points: Any,
    interpolation: str = "bilinear",
    fill_value: Any = 0,
    data_format: str | None = None,
) -> Array:
    x, restore = _as_batch(images, data_format)
    transform = compute_homography_matrix(start_points, end_points)
    a0, a1, a2, b0, b1, b2, c0, c1 = _coefficients("perspective_transform", transform, x)
    i, j = _grid(x)
    depth = c0 * j + c1 * i + 1
    rows, columns = (b0 * j + b1 * i + b2) / depth, (a0 * j + a1 * i + a2) / depth
    return restore(_warp(x, rows, columns, interpolation, "constant", fill_value))


def _bell(offsets: Array, sigma: Array) -> Array:
    """A Gaussian, up to a factor that keeps it from vanishing when `sigma` is 0."""
    squares = tindra.square(offsets)
    return tindra.exp((tindra.min(squares) - squares) / (2 * tindra.maximum(sigma * sigma, 1e-8)))


def elastic_transform(
    images: Any,
    alpha: Any = 20.0,
    sigma: Any = 5.0,
    interpolation: str = "bilinear",
    fill_mode: str = "reflect",
    fill_value: Any = 0.0,
    seed: Any = None,
    data_format: str | None = None,
) -> Array:
    x, restore = _as_batch(images, data_format)
    i, j = _grid(x)
    dtype = i.dtype.name
    alpha, sigma = cast(alpha, dtype), cast(sigma, dtype)

    def smoothing(extent: int) -> Array:
        """A blur as a matrix, since its reach follows `sigma`, which a layer draws at each step."""

        def weights(offsets: Array) -> Array:
            return tindra.where(abs(offsets) <= 3 * sigma, _bell(offsets, sigma), 0)

        positions = tindra.arange(extent, dtype=dtype)
        total = tindra.sum(weights(tindra.arange(-4 * extent, 4 * extent + 1, dtype=dtype)))
        return weights(positions[:, None] - positions) / total

    noise = random.normal((2, *x.shape[:3]), stddev=alpha * sigma, dtype=dtype, seed=seed)
    down, across = tindra.unstack(smoothing(x.shape[1]) @ noise @ smoothing(x.shape[2]))
    return restore(_warp(x, i + down, j + across, interpolation, fill_mode, fill_value))


def gaussian_blur(
    images: Any, kernel_size: Any = (3, 3), sigma: Any = (1.0, 1.0), data_format: str | None = None
) -> Array:
    x, restore = _as_batch(images, data_format)
    blurred = widened(x)
    sizes, sigmas = ints(kernel_size), cast(sigma, blurred.dtype.name)
    if len(sizes) != 2 or min(sizes) < 1 or sigmas.shape != (2,):
        raise ValueError(
            f"gaussian_blur: received the kernel size {sizes} and a sigma of shape {sigmas.shape}, "
            "expected two positive numbers in each"
        )
    for axis, size in enumerate(sizes):
        bell = _bell(tindra.arange(size, dtype=blurred.dtype) - (size - 1) / 2, sigmas[axis])
        line = tindra.moveaxis((bell / tindra.sum(bell))[:, None, None, None], 0, axis)
        kernel = tindra.tile(line, (x.shape[3], 1))
        blurred = windows.depthwise_conv(blurred, kernel, 1, "same", "channels_last")
    is_whole = tindra.isdtype(x.dtype, "integral")
    return restore(tindra.astype(tindra.round(blurred) if is_whole else blurred, x.dtype))


def sobel_edges(images: Any, data_format: str | None = None) -> Array:
    x, restore = _as_batch(images, data_format)
    return restore(tindra.image.sobel_edges(x))
