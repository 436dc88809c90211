"""Clipping by value and by norm."""

from typing import Any

import tindra
from tindra.tf._tensors import like, op, tensor
from tindra.tf.linalg import global_norm
from tindra.tf.math import maximum, minimum, reduce_sum


@op
def clip_by_value(t: Any, clip_value_min: Any, clip_value_max: Any) -> Any:
    """Clips `t` to lie from `clip_value_min` to `clip_value_max`."""
    return maximum(minimum(tensor(t), clip_value_max), clip_value_min)


@op
def clip_by_norm(t: Any, clip_norm: Any, axes: Any = None) -> Any:
    """Scales `t` down to a norm of at most `clip_norm` along `axes`."""
    x = tensor(t)
    limit, squares = like(clip_norm, x), reduce_sum(x * x, axes, keepdims=True)
    return x * limit * tindra.rsqrt(tindra.maximum(squares, limit * limit))


@op
def clip_by_global_norm(t_list: Any, clip_norm: Any, use_norm: Any = None) -> tuple[list[Any], Any]:
    """Scales `t_list` down together to a norm of at most `clip_norm`.

    It also returns their norm, or `use_norm`.
    """
    norm = global_norm(t_list) if use_norm is None else tensor(use_norm)
    limit = like(clip_norm, norm)
    scale = tindra.where(tindra.isfinite(norm), limit / tindra.maximum(norm, limit), tindra.nan)
    return [None if x is None else tensor(x) * scale for x in t_list], norm
