"""Gradients of images, and measures of their likeness."""

from typing import Any

import numpy as np

import tindra
from tindra import Array
from tindra.tf._pictures import convert_image_dtype
from tindra.tf._tensors import op, tensor
from tindra.tf._windows import avg_pool, depthwise_conv2d

__all__ = ["image_gradients", "psnr", "sobel_edges", "ssim", "ssim_multiscale", "total_variation"]

_IMAGE = (-3, -2, -1)


def sobel_edges(image: Any) -> Array:
    """The Sobel slopes of `image`, downwards and to the right, along a new last axis."""
    x = tensor(image)
    # The engine pads with zeros, where TensorFlow reflects.
    padded = tindra.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)], mode="reflect")
    return tindra.image.sobel_edges(padded)[:, 1:-1, 1:-1]


def image_gradients(image: Any) -> tuple[Array, Array]:
    """The differences between neighbours in `image`, downwards and to the right."""
    x = tensor(image)
    return tindra.diff(x, axis=1, append=x[:, -1:]), tindra.diff(x, axis=2, append=x[:, :, -1:])


@op
def total_variation(images: Any) -> Array:
    """The sum of the absolute differences between neighbours in each of `images`."""
    down, across = (abs(tindra.diff(tensor(images), axis=axis)).sum(_IMAGE) for axis in (-3, -2))
    return down + across


def _as_floats(a: Any, b: Any, max_val: Any) -> list[Any]:
    given = a, b, tensor(tensor(max_val), tensor(a).dtype)
    return [convert_image_dtype(x, tindra.float32) for x in given]


@op
def psnr(a: Any, b: Any, max_val: Any) -> Array:
    """The peak signal-to-noise ratio of the images `a` and `b`, whose range is `max_val`."""
    x, y, peak = _as_floats(a, b, max_val)
    return 10 * tindra.log10(peak * peak / tindra.mean(tindra.square(x - y), axis=_IMAGE))


def _similarities(
    x: Array, y: Array, peak: Array, filter_size: int, filter_sigma: float, k1: float, k2: float
) -> tuple[Array, Array]:
    """For each channel, the mean similarity and the mean of its part that ignores brightness."""
    bell = np.exp(-0.5 * ((np.arange(filter_size) - (filter_size - 1) / 2) / filter_sigma) ** 2)
    window = np.tile(np.outer(bell, bell)[..., None, None] / bell.sum() ** 2, (x.shape[-1], 1))

    def local_mean(z: Array) -> Array:
        means = depthwise_conv2d(z.reshape(-1, *z.shape[-3:]), window.astype("float32"), 1, "VALID")
        return means.reshape(*z.shape[:-3], *means.shape[1:])

    mean_x, mean_y, c1, c2 = local_mean(x), local_mean(y), (k1 * peak) ** 2, (k2 * peak) ** 2
    product, squares = 2 * mean_x * mean_y, mean_x**2 + mean_y**2
    structure = (2 * local_mean(x * y) - product + c2) / (local_mean(x * x + y * y) - squares + c2)
    whole = (product + c1) / (squares + c1) * structure
    return tindra.mean(whole, axis=(-3, -2)), tindra.mean(structure, axis=(-3, -2))


def ssim(
    img1: Any,
    img2: Any,
    max_val: Any,
    filter_size: int = 11,
    filter_sigma: float = 1.5,
    k1: float = 0.01,
    k2: float = 0.03,
) -> Array:
    """Wang, Bovik, Sheikh and Simoncelli's structural similarity of `img1` and `img2`, whose range
    is `max_val`.

    The Gaussian window has `filter_size` and `filter_sigma`, and `k1` and `k2` keep the quotients
    stable.
    """
    x, y, peak = _as_floats(img1, img2, max_val)
    return tindra.mean(_similarities(x, y, peak, filter_size, filter_sigma, k1, k2)[0], axis=-1)


def _halved(x: Array) -> Array:
    """An odd extent repeats its last pixel, which a mean that skips the padding equals."""
    small = avg_pool(x.reshape(-1, *x.shape[-3:]), 2, 2, "SAME")
    return small.reshape(*x.shape[:-3], *small.shape[1:])


def ssim_multiscale(
    img1: Any,
    img2: Any,
    max_val: Any,
    power_factors: Any = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333),
    filter_size: int = 11,
    filter_sigma: float = 1.5,
    k1: float = 0.01,
    k2: float = 0.03,
) -> Array:
    """The `ssim` of `img1` and `img2` at several scales, weighted by `power_factors`.

    `max_val`, `filter_size`, `filter_sigma`, `k1` and `k2` are that function's.
    """
    x, y, peak = _as_floats(img1, img2, max_val)
    product = tindra.ones((), dtype=x.dtype)
    for scale, power in enumerate(power_factors, 1):
        whole, structure = _similarities(x, y, peak, filter_size, filter_sigma, k1, k2)
        product *= tindra.nn.relu(whole if scale == len(power_factors) else structure) ** power
        x, y = _halved(x), _halved(y)
    return tindra.mean(product, axis=-1)
