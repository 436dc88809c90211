"""Boxes, each given by its top, left, bottom and right."""

import math
from typing import Any, NamedTuple

import numpy as np

import tindra
from tindra import Array
from tindra.tf._tensors import host, op, tensor

__all__ = ["combined_non_max_suppression", "draw_bounding_boxes", "non_max_suppression"]


@op
def draw_bounding_boxes(images: Any, boxes: Any, colors: Any) -> Any:
    """Outlines `boxes`, whose corners are from 0 to 1, on `images`, taking `colors` in turn."""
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
    """The indices of up to `max_output_size` `boxes`, the best `scores` first.

    It skips a box that overlaps a chosen one by more than `iou_threshold`, or does not beat
    `score_threshold`.
    """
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


class Detections(NamedTuple):
    nmsed_boxes: Array
    nmsed_scores: Array
    nmsed_classes: Array
    valid_detections: Array


@op
def combined_non_max_suppression(
    boxes: Any,
    scores: Any,
    max_output_size_per_class: Any,
    max_total_size: Any,
    iou_threshold: float = 0.5,
    score_threshold: float = -math.inf,
    pad_per_class: bool = False,
    clip_boxes: bool = True,
) -> Detections:
    """`non_max_suppression` of a batch of `boxes` for each class of `scores`, with `iou_threshold`
    and `score_threshold`.

    It keeps `max_output_size_per_class` of a class and `max_total_size` in all. `pad_per_class`
    pads only to what the classes could fill, and `clip_boxes` clips to [0, 1].
    """
    merits, most = host(scores), int(max_output_size_per_class)
    corners = np.broadcast_to(host(boxes), (*merits.shape, 4))
    count, _, classes = merits.shape
    size = min(int(max_total_size), most * classes) if pad_per_class else int(max_total_size)
    found, valid = np.zeros((count, size, 6), np.float32), np.zeros(count, np.int32)
    for i in range(count):
        rows = [
            (*corners[i, j, kind], merits[i, j, kind], kind)
            for kind in range(classes)
            for j in non_max_suppression(
                corners[i, :, kind], merits[i, :, kind], most, iou_threshold, score_threshold
            ).tolist()
        ]
        best = sorted(rows, key=lambda row: -row[4])[:size]
        found[i, : len(best)], valid[i] = np.reshape(best, (-1, 6)), len(best)
    places = found[..., :4].clip(0, 1) if clip_boxes else found[..., :4]
    return Detections(*map(tensor, (places, found[..., 4], found[..., 5], valid)))
