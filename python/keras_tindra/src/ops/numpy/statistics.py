"""Moments and quantiles."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from keras.src import tree

import tindra
from keras_tindra.src.ops.numpy.arguments import rounded_once
from keras_tindra.src.tensors import Variable, axes_of, cast, convert_to_tensor, promoted, unary
from tindra import Array


def _moment(function: Callable[..., Array]) -> Callable[..., Array]:
    def reduce(x: Any, axis: Any = None, keepdims: bool = False) -> Array:
        of_floats = partial(function, axis=axes_of(axis), keepdims=keepdims)
        return rounded_once(of_floats, convert_to_tensor(x))

    return reduce


corrcoef = unary(partial(rounded_once, tindra.corrcoef))
cov = unary(partial(rounded_once, tindra.cov))
mean = _moment(tindra.mean)
nanmean = _moment(tindra.nanmean)
nanstd = _moment(tindra.nanstd)
nanvar = _moment(tindra.nanvar)
std = _moment(tindra.std)
var = _moment(tindra.var)


def average(x: Any, axis: Any = None, weights: Any = None) -> Array:
    if weights is None:
        return mean(x, axis)
    arrays = promoted(convert_to_tensor(x), convert_to_tensor(weights))
    return rounded_once(lambda y, w: tindra.average(y, axis=axes_of(axis), weights=w), *arrays)


def _quantile(operation: str, function: Callable[..., Array], whole: int) -> Callable[..., Array]:
    def reduce(
        x: Any, q: Any, axis: Any = None, method: str = "linear", keepdims: bool = False
    ) -> Array:
        on_host = not any(isinstance(item, (Array, Variable)) for item in tree.flatten(q))
        if on_host and not np.all((np.asarray(q) >= 0) & (np.asarray(q) <= whole)):
            raise ValueError(f"{operation}: received q={q}, expected values from 0 to {whole}")
        of_floats = _moment(
            lambda y, **over: function(y, cast(q, y.dtype) / whole, method=method, **over)
        )
        return of_floats(x, axis, keepdims)

    return reduce


nanpercentile = _quantile("nanpercentile", tindra.nanquantile, 100)
nanquantile = _quantile("nanquantile", tindra.nanquantile, 1)
percentile = _quantile("percentile", tindra.quantile, 100)
quantile = _quantile("quantile", tindra.quantile, 1)

median = _moment(lambda x, **over: tindra.quantile(x, 0.5, method="midpoint", **over))
nanmedian = _moment(lambda x, **over: tindra.nanquantile(x, 0.5, method="midpoint", **over))
