"""Moments and quantiles."""

from collections.abc import Callable
from typing import Any

import numpy as np
from keras.src import tree

import tindra
from keras_tindra.src.ops.numpy.arguments import in_full_precision, require_rank, widened
from keras_tindra.src.tensors import Variable, axes_of, convert_to_tensor, floating, promoted
from tindra import Array


def _moment(function: Callable[..., Array]) -> Callable[..., Array]:
    @in_full_precision
    def reduce(x: Any, axis: Any = None, keepdims: bool = False) -> Array:
        return function(x, axis=axes_of(axis), keepdims=keepdims)

    return reduce


def _mean_where(x: Array, present: Array, **over: Any) -> Array:
    count = tindra.count_nonzero(present, **over)
    return tindra.sum(tindra.where(present, x, 0), **over) / count


def _nanmean(x: Array, **over: Any) -> Array:
    return _mean_where(x, ~tindra.isnan(x), **over)


def _nanvar(x: Array, axis: Any, keepdims: bool) -> Array:
    present = ~tindra.isnan(x)
    distances = tindra.where(present, x - _nanmean(x, axis=axis, keepdims=True), 0)
    return _mean_where(tindra.square(distances), present, axis=axis, keepdims=keepdims)


mean = _moment(tindra.mean)
std = _moment(tindra.std)
var = _moment(tindra.var)
nanmean = _moment(_nanmean)
nanstd = _moment(lambda x, **over: tindra.sqrt(_nanvar(x, **over)))
nanvar = _moment(_nanvar)


def average(x: Any, axis: Any = None, weights: Any = None) -> Array:
    if weights is None:
        return mean(x, axis)
    values, shares = promoted(convert_to_tensor(x), convert_to_tensor(weights))
    if shares.shape != values.shape:
        axes = axes_of(axis)
        if axes is None or shares.shape != tuple(values.shape[i] for i in axes):
            raise ValueError(
                f"average: received weights of shape {shares.shape}, expected the shape "
                f"{values.shape} of the values, or its extents along axis={axis}"
            )
        padded = tindra.expand_dims(shares, tuple(range(shares.ndim, values.ndim)))
        shares = tindra.moveaxis(padded, tuple(range(shares.ndim)), axes)
    total = tindra.sum(widened(values) * widened(shares), axis=axes_of(axis))
    result = total / tindra.sum(widened(shares), axis=axes_of(axis))
    return tindra.astype(result, floating(values).dtype)


def _covariances(operation: str, x: Array) -> Array:
    rows = require_rank(operation, x, 0, 2)
    rows = rows if rows.ndim == 2 else tindra.reshape(rows, (1, rows.size))
    centred = rows - tindra.mean(rows, axis=1, keepdims=True)
    return centred @ centred.T / (rows.shape[1] - 1)


def _scalar_if_single(matrix: Array) -> Array:
    return tindra.reshape(matrix, ()) if matrix.size == 1 else matrix


@in_full_precision
def cov(x: Any) -> Array:
    return _scalar_if_single(_covariances("cov", x))


@in_full_precision
def corrcoef(x: Any) -> Array:
    matrix = _covariances("corrcoef", x)
    deviations = tindra.sqrt(tindra.linalg.diagonal(matrix))
    return _scalar_if_single(tindra.clip(matrix / deviations / deviations[:, None], -1, 1))


def _quantile(operation: str, function: Callable[..., Array], whole: int) -> Callable[..., Array]:
    @in_full_precision
    def reduce(
        x: Any, q: Any, axis: Any = None, method: str = "linear", keepdims: bool = False
    ) -> Array:
        on_host = not any(isinstance(item, (Array, Variable)) for item in tree.flatten(q))
        if on_host and not np.all((np.asarray(q) >= 0) & (np.asarray(q) <= whole)):
            raise ValueError(f"{operation}: received q={q}, expected values from 0 to {whole}")
        shares = convert_to_tensor(q, x.dtype)
        return function(x, shares / whole, axis=axes_of(axis), method=method, keepdims=keepdims)

    return reduce


nanpercentile = _quantile("nanpercentile", tindra.nanquantile, 100)
nanquantile = _quantile("nanquantile", tindra.nanquantile, 1)
percentile = _quantile("percentile", tindra.quantile, 100)
quantile = _quantile("quantile", tindra.quantile, 1)

median = _moment(lambda x, **over: tindra.quantile(x, 0.5, method="midpoint", **over))
nanmedian = _moment(lambda x, **over: tindra.nanquantile(x, 0.5, method="midpoint", **over))
