"""Attention and normalisation."""

from typing import Any

import tindra
from keras_tindra.src.tensors import convert_to_tensor, ints, optional
from tindra import Array

__all__ = ["batch_normalization", "dot_product_attention", "layer_normalization", "moments"]


def dot_product_attention(
    query: Any,
    key: Any,
    value: Any,
    bias: Any = None,
    mask: Any = None,
    scale: Any = None,
    is_causal: bool = False,
    flash_attention: bool | None = None,
    attn_logits_soft_cap: float | None = None,
) -> Array:
    """Its memory is linear in the length whatever `flash_attention` says."""
    q, k, v = map(convert_to_tensor, (query, key, value))
    if not (scale is None or isinstance(scale, (int, float))):
        q, scale = q * convert_to_tensor(scale, q.dtype), 1.0
    return tindra.nn.attention(
        q, k, v, bias=optional(bias), mask=optional(mask), scale=scale, is_causal=bool(is_causal)
    )


def moments(
    x: Any, axes: Any, keepdims: bool = False, synchronized: bool = False
) -> tuple[Array, Array]:
    """There is one device, so there is nothing to synchronise."""
    x, axes = convert_to_tensor(x), ints(axes)
    dtype = tindra.result_type(x, 1.0)

    def finished(moment: Array) -> Array:
        if dtype == tindra.float16:  # An infinite variance would make every output NaN.
            moment = tindra.clip(moment, tindra.finfo(dtype).min, tindra.finfo(dtype).max)
        return tindra.astype(moment if keepdims else tindra.squeeze(moment, axes), dtype)

    mean, variance = tindra.nn.moments(x, axis=axes)
    return finished(mean), finished(variance)


def batch_normalization(
    x: Any,
    mean: Any,
    variance: Any,
    axis: int,
    offset: Any = None,
    scale: Any = None,
    epsilon: float = 1e-3,
) -> Array:
    values = convert_to_tensor(x)

    def along_axis(vector: Any) -> Array:
        trailing = values.ndim - 1 - axis % values.ndim
        return tindra.reshape(convert_to_tensor(vector), (-1,) + (1,) * trailing)

    return tindra.nn.normalize(
        values,
        along_axis(mean),
        along_axis(variance),
        scale=None if scale is None else along_axis(scale),
        offset=None if offset is None else along_axis(offset),
        epsilon=epsilon,
    )


def layer_normalization(
    x: Any, gamma: Any = None, beta: Any = None, axis: Any = -1, epsilon: float = 1e-3
) -> Array:
    values = convert_to_tensor(x)
    axes = [each % values.ndim for each in ints(axis)]
    shape = [extent if i in axes else 1 for i, extent in enumerate(values.shape)]
    scale, offset = (
        None if weight is None else tindra.reshape(convert_to_tensor(weight), shape)
        for weight in (gamma, beta)
    )
    mean, variance = tindra.nn.moments(values, axis=axes)
    return tindra.nn.normalize(values, mean, variance, scale=scale, offset=offset, epsilon=epsilon)
