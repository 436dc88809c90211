"""Gradients of images, measures of their likeness, and boxes."""

import math
from typing import Any

import numpy as np

import tindra
from tindra import Array
from tindra.tf._pictures import convert_image_dtype
from tindra.tf._tensors import host, op, tensor
from tindra.tf._windows import depthwise_conv2d

# fmt: off
__all__ = [
    "draw_bounding_boxes", "image_gradients", "non_max_suppression", "psnr", "sobel_edges", "ssim",
    "total_variation",
]
# fmt: on

_IMAGE = (-3, -2, -1)


def sobel_edges(image: Any) -> Array:
    x = tensor(image)
    # The engine pads with zeros, where TensorFlow reflects.
    padded = tindra.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)], mode="reflect")
    return tindra.image.sobel_edges(padded)[:, 1:-1, 1:-1]


def image_gradients(image: Any) -> tuple[Array, Array]:
    x = tensor(image)
    return tindra.diff(x, axis=1, append=x[:, -1:]), tindra.diff(x, axis=2, append=x[:, :, -1:])


@op
def total_variation(images: Any) -> Array:
    down, across = (abs(tindra.diff(tensor(images), axis=axis)).sum(_IMAGE) for axis in (-3, -2))
    return down + across


def _as_floats(a: Any, b: Any, max_val: Any) -> list[Any]:
    given = a, b, tensor(tensor(max_val), tensor(a).dtype)
    return [convert_image_dtype(x, tindra.float32) for x in given]


@op
def psnr(a: Any, b: Any, max_val: Any) -> Array:
    x, y, peak = _as_floats(a, b, max_val)
    return 10 * tindra.log10(peak * peak / tindra.mean(tindra.square(x - y), axis=_IMAGE))


def ssim(
    img1: Any,
    img2: Any,
    max_val: Any,
    filter_size: int = 11,
    filter_sigma: float = 1.5,
    k1: float = 0.01,
    k2: float = 0.03,
) -> Array:
    """Wang, Bovik, Sheikh and Simoncelli's structural similarity, with a Gaussian window."""
    x, y, peak = _as_floats(img1, img2, max_val)
    bell = np.exp(-0.5 * ((np.arange(filter_size) - (filter_size - 1) / 2) / filter_sigma) ** 2)
    window = np.tile(np.outer(bell, bell)[..., None, None] / bell.sum() ** 2, (x.shape[-1], 1))

    def local_mean(z: Array) -> Array:
        means = depthwise_conv2d(z.reshape(-1, *z.shape[-3:]), window.astype("float32"), 1, "VALID")
        return means.reshape(*z.shape[:-3], *means.shape[1:])

    mean_x, mean_y, c1, c2 = local_mean(x), local_mean(y), (k1 * peak) ** 2, (k2 * peak) ** 2
    product, squares = 2 * mean_x * mean_y, mean_x**2 + mean_y**2
    structure = (2 * local_mean(x * y) - product + c2) / (local_mean(x * x + y * y) - squares + c2)
    return tindra.mean((product + c1) / (squares + c1) * structure, axis=_IMAGE)


@op
def draw_bounding_boxes(images: Any, boxes: Any, colors: Any) -> Any:
    x, corners, palette = tensor(images), tensor(boxes), tensor(colors)
    rows, columns = tindra.arange(x.shape[1])[:, None, None], tindra.arange(x.shape[2])[:, None]
    edges = tindra.trunc(corners * ([n - 1 for n in x.shape[1:3]] * 2))
    for i, box in enumerate(tindra.unstack(edges, axis=1)):
        top, left, bottom, right = box.T[..., None, None, None]
        is_inside = (top <= rows) & (rows <= bottom) & (left <= columns) & (columns <= right)
        is_edge = (rows == top) | (rows == bottom) | (columns == left) | (columns == right)
        x = tindra.where(is_inside & is_edge, palette[i % len(palette), : x.shape[3]], x)
    return x


@op
def non_max_suppression(
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: float = 0.5,
    score_threshold: float = -math.inf,
) -> Array:
    corners, merits = np.sort(host(boxes).reshape(-1, 2, 2), axis=1), host(scores)
    low, high = corners[:, 0], corners[:, 1]
    areas, order = (high - low).prod(-1), np.argsort(-merits, kind="stable")
    left, kept = order[merits[order] > float(score_threshold)], list[int]()
    while left.size and len(kept) < int(max_output_size):
        best, left = left[0], left[1:]
        kept.append(best)
        sides = np.minimum(high[best], high[left]) - np.maximum(low[best], low[left])
        shared = np.maximum(sides, 0).prod(-1)
        left = left[shared <= float(iou_threshold) * (areas[best] + areas[left] - shared)]
    return tindra.asarray(np.array(kept, np.int32))
