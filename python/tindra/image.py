"""Resampling, along any axes."""

from tindra._core import map_coordinates, resize, scale_and_translate

__all__ = ["map_coordinates", "resize", "scale_and_translate"]
