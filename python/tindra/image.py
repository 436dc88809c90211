"""Resampling along any axes, and operations on pixels."""

from tindra._core import depth_to_space as depth_to_space
from tindra._core import hsv_to_rgb as hsv_to_rgb
from tindra._core import map_coordinates as map_coordinates
from tindra._core import resize as resize
from tindra._core import rgb_to_grayscale as rgb_to_grayscale
from tindra._core import rgb_to_hsv as rgb_to_hsv
from tindra._core import scale_and_translate as scale_and_translate
from tindra._core import sobel_edges as sobel_edges
from tindra._core import space_to_depth as space_to_depth
