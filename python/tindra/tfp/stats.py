"""`tfp.stats`: statistics of samples. Variances divide by the number of samples."""

from typing import Any

import numpy as np

import tindra
from tindra import Array, fft
from tindra.tf._tensors import axes, ints, op, tensor
from tindra.tfp._refusals import missing_from
from tindra.tfp._tensors import floats

__getattr__ = missing_from("stats")


@op
def variance(x: Any, sample_axis: Any = 0, keepdims: bool = False) -> Array:
    """The variance of `x` along `sample_axis`, which stays if `keepdims`."""
    return tindra.var(tensor(x), axis=axes(sample_axis), keepdims=keepdims)


@op
def stddev(x: Any, sample_axis: Any = 0, keepdims: bool = False) -> Array:
    """The standard deviation of `x` along `sample_axis`, which stays if `keepdims`."""
    return tindra.sqrt(variance(x, sample_axis, keepdims))


@op
def covariance(
    x: Any, y: Any = None, sample_axis: Any = 0, event_axis: Any = -1, keepdims: bool = False
) -> Array:
    """The covariance of `x` and `y` along `sample_axis`, which stays if `keepdims`.

    `event_axis` becomes two axes, and None stands for scalar events.
    """
    x, y = floats(x, x if y is None else y)
    if event_axis is None:
        over = axes(sample_axis)
        x, y = (z - z.mean(over, keepdims=True) for z in (x, y))
        return tindra.mean(x * y, axis=over, keepdims=keepdims)
    if len(ints(event_axis)) != 1:
        raise NotImplementedError(
            f"covariance: received event_axis={event_axis}, expected one axis"
        )
    event = ints(event_axis)[0] % x.ndim
    others = [axis for axis in range(x.ndim) if axis != event]
    samples = others if sample_axis is None else [axis % x.ndim for axis in ints(sample_axis)]
    if event in samples:
        raise ValueError(f"covariance: axis {event} is given for both the samples and the event")
    batch = [axis for axis in others if axis not in samples]

    def rows(z: Array) -> Array:
        z = tindra.permute_dims(
            z - z.mean(tuple(samples), keepdims=True), (*batch, *samples, event)
        )
        return z.reshape((*z.shape[: len(batch)], -1, z.shape[-1]))

    left = rows(x)
    product: Array = left.mT @ rows(y) / left.shape[-2]
    kept = [1 if axis in samples else x.shape[axis] for axis in others]
    product = product.reshape((*kept, *product.shape[-2:]))
    product = tindra.moveaxis(product, (-2, -1), (event, event + 1))
    return product if keepdims else tindra.squeeze(product, tuple(a + (a > event) for a in samples))


@op
def correlation(
    x: Any, y: Any = None, sample_axis: Any = 0, event_axis: Any = -1, keepdims: bool = False
) -> Array:
    """The `covariance` of `x` and `y` once both are standardised, by `sample_axis`, `event_axis`
    and `keepdims`.
    """
    x, y = floats(x, x if y is None else y)
    if sample_axis is None and event_axis is not None:
        sample_axis = [axis for axis in range(x.ndim) if axis != ints(event_axis)[0] % x.ndim]
    x, y = (z / stddev(z, sample_axis, True) for z in (x, y))
    return covariance(x, y, sample_axis, event_axis, keepdims)


@op
def auto_correlation(
    x: Any, axis: int = -1, max_lags: Any = None, center: bool = True, normalize: bool = True
) -> Array:
    """At each lag up to `max_lags` along `axis`, the mean product of the pairs of `x` so far apart.

    `center` takes out the mean first, and `normalize` divides by the value at lag 0.
    """
    series = tindra.moveaxis(floats(x)[0], axis, -1)
    length = series.shape[-1]
    lags = length if max_lags is None else min(int(max_lags) + 1, length)
    if center:
        series = series - series.mean(-1, keepdims=True)
    padded = 1 << (2 * length - 1).bit_length()
    sums = fft.irfft(tindra.square(abs(fft.rfft(series, n=padded))), n=padded)[..., :lags]
    means = sums / (length - tindra.arange(lags, dtype=series.dtype))
    return tindra.moveaxis(means / means[..., :1] if normalize else means, -1, axis)


@op
def percentile(
    x: Any,
    q: Any,
    axis: Any = None,
    interpolation: Any = None,
    keepdims: bool = False,
    validate_args: bool = False,
    preserve_gradients: bool = True,
) -> Array:
    """The percentiles `q` of `x` along `axis`, by `interpolation`.

    `keepdims` keeps the axes, and `preserve_gradients` has no effect.
    """
    x = tensor(x)
    method: Any = interpolation or "nearest"
    if method in ("linear", "midpoint") and not x.dtype.is_floating:
        raise TypeError(f"percentile: {method} interpolation needs floats, and received {x.dtype}")
    shares = tensor(q, tindra.float64) / 100 if isinstance(q, Array) else np.asarray(q) / 100
    found = tindra.quantile(x, shares, axis=axes(axis), method=method, keepdims=keepdims)
    return tindra.astype(found, x.dtype)


@op
def quantiles(
    x: Any,
    num_quantiles: int,
    axis: Any = None,
    interpolation: Any = None,
    keepdims: bool = False,
    validate_args: bool = False,
) -> Array:
    """The edges that cut `x` into `num_quantiles` equal shares along `axis`, by `interpolation`.

    `keepdims` keeps the axes.
    """
    return percentile(x, np.linspace(0, 100, int(num_quantiles) + 1), axis, interpolation, keepdims)
