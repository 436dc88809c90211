"""Resampling along any axes, and operations on pixels."""

from tindra._core import (
    depth_to_space,
    hsv_to_rgb,
    map_coordinates,
    resize,
    rgb_to_grayscale,
    rgb_to_hsv,
    scale_and_translate,
    sobel_edges,
    space_to_depth,
)

# fmt: off
__all__ = [
    "depth_to_space", "hsv_to_rgb", "map_coordinates", "resize", "rgb_to_grayscale", "rgb_to_hsv",
    "scale_and_translate", "sobel_edges", "space_to_depth",
]
# fmt: on
