"""`tf.nn`: activations, losses and normalisation, and the functions of `_windows`."""

from collections.abc import Callable
from typing import Any

import tindra
from tindra import Array, nn
from tindra.tf import random
from tindra.tf._blocks import space_to_batch as space_to_batch
from tindra.tf._documenting import documented, name_functions
from tindra.tf._refusals import missing_from, unsupported
from tindra.tf._sampling import nce_loss as nce_loss
from tindra.tf._sampling import sampled_softmax_loss as sampled_softmax_loss
from tindra.tf._tensors import axes as axes_of
from tindra.tf._tensors import ints, like, op, tensor, tensors
from tindra.tf._windows import *  # noqa: F403
from tindra.tf.math import in_top_k as in_top_k
from tindra.tf.math import l2_normalize as l2_normalize
from tindra.tf.math import log_softmax as log_softmax
from tindra.tf.math import sigmoid as sigmoid
from tindra.tf.math import softmax as softmax
from tindra.tf.math import tanh as tanh
from tindra.tf.math import top_k as top_k
from tindra.tf.math import zero_fraction as zero_fraction

__getattr__ = missing_from("nn")


def _activation(f: Callable[[Array], Array]) -> Callable[..., Array]:
    return lambda features, name=None: f(tensor(features))


elu = documented(_activation(nn.elu), "`features`, or `exp(features) - 1` below 0.")
relu = documented(_activation(nn.relu), "`features`, or 0 below 0.")
relu6 = documented(_activation(nn.relu6), "`features`, clipped to [0, 6].")
selu = documented(
    _activation(nn.selu),
    "The scaled `elu` of `features`. At exactly 0 it has the slope of its negative side.",
)
softplus = documented(_activation(nn.softplus), "`log(1 + exp(features))`.")
softsign = documented(_activation(nn.softsign), "`features / (1 + abs(features))`.")


@op
def leaky_relu(features: Any, alpha: Any = 0.2) -> Array:
    """`features`, times `alpha` below 0."""
    x = tensor(features)
    return tindra.where(x > 0, x, x * alpha)  # The slope at 0 is alpha, unlike the engine's.


@op
def gelu(features: Any, approximate: bool = False) -> Array:
    """The GELU of `features`, by way of tanh if `approximate`."""
    return nn.gelu(tensor(features), approximate=approximate)


@op
def silu(features: Any, beta: Any = 1.0) -> Array:
    """`features * sigmoid(beta * features)`."""
    x = tensor(features)
    return nn.silu(x) if type(beta) is float and beta == 1 else nn.sigmoid(beta * x) * x


swish = silu


@op
def crelu(features: Any, axis: int = -1) -> Array:
    """The `relu` of `features` and of their negation, joined along `axis`."""
    x = tensor(features)
    return nn.relu(tindra.concat([x, -x], axis=axis))


@op
def bias_add(value: Any, bias: Any, data_format: str | None = None) -> Array:
    """Adds `bias` to the channels of `value`, which is laid out as `data_format`."""
    x, b = tensors([value, bias])
    is_first = data_format is not None and data_format.startswith("NC")
    return tindra.add(x, b.reshape(-1, *[1] * (x.ndim - 2)) if is_first else b)


@op
def dropout(x: Any, rate: Any, noise_shape: Any = None, seed: int | None = None) -> Array:
    """Zeroes `x` at `rate` and scales the rest, by a mask of `noise_shape` that `seed` draws."""
    values, rate = tensor(x), rate if type(rate) in (int, float) else tensor(rate)
    if isinstance(noise_shape, list | tuple) and len(noise_shape) == values.ndim:
        noise_shape = [
            n if m is None else m for m, n in zip(noise_shape, values.shape, strict=True)
        ]
    shape = axes_of(noise_shape)
    return tindra.random.dropout(random.next_key(seed), values, rate, noise_shape=shape)


@op
def embedding_lookup(params: Any, ids: Any, max_norm: Any = None) -> Array:
    """The rows of `params` at `ids`, each scaled down to at most `max_norm`. The gradient
    is dense.
    """
    if isinstance(params, list | tuple) and len(params) == 1:
        params = params[0]
    table = tensor(params)
    rows = nn.embedding(table, tensor(ids)) if table.ndim == 2 else table.take(tensor(ids), 0)
    if max_norm is None:
        return rows
    squares = tindra.sum(rows * rows, axis=range(1 - table.ndim, 0), keepdims=True)
    return rows * tindra.rsqrt(tindra.maximum(squares / max_norm**2, 1))


@op
def l2_loss(t: Any) -> Array:
    """Half the sum of the squares of `t`."""
    return tindra.sum(tindra.square(tensor(t))) / 2


@op
def moments(x: Any, axes: Any, shift: Any = None, keepdims: bool = False) -> tuple[Array, Array]:
    """The mean and the variance of `x` along `axes`, which stay if `keepdims`.

    A `shift` is refused.
    """
    unsupported("nn.moments", shift=shift)
    values, along = tensor(x), axes_of(axes)
    mean = tindra.mean(values, axis=along, keepdims=keepdims)
    return mean, tindra.var(values, axis=along, keepdims=keepdims)


@op
def weighted_moments(
    x: Any, axes: Any, frequency_weights: Any, keepdims: bool = False
) -> tuple[Array, Array]:
    """The mean and the variance of `x` along `axes`, by `frequency_weights`.

    `keepdims` keeps the axes.
    """
    (values, weights), along = tindra.broadcast_arrays(*tensors([x, frequency_weights])), ints(axes)
    shares = tindra.divide_no_nan(weights, weights.sum(along, keepdims=True))
    mean = (shares * values).sum(along, keepdims=True)
    variance = (shares * tindra.square(values - mean)).sum(along, keepdims=keepdims)
    return mean.reshape(variance.shape), variance


@op
def batch_normalization(
    x: Any, mean: Any, variance: Any, offset: Any, scale: Any, variance_epsilon: float
) -> Array:
    """`(x - mean) / sqrt(variance + variance_epsilon) * scale + offset`."""
    values, centre, spread = tensors([x, mean, variance])
    offset, scale = (None if each is None else like(each, values) for each in (offset, scale))
    return nn.normalize(
        values, centre, spread, scale=scale, offset=offset, epsilon=variance_epsilon
    )


@op
def local_response_normalization(
    input: Any, depth_radius: int = 5, bias: float = 1, alpha: float = 1, beta: float = 0.5
) -> Array:
    """`input / (bias + alpha * s) ** beta`, where s sums the squares within `depth_radius`
    channels.
    """
    x: Array = tensor(input)
    squares = tindra.square(x).reshape(-1, x.shape[-1], 1)
    taps = nn.windows(squares, 2 * depth_radius + 1, padding="same")
    return x / (bias + alpha * taps.sum(2).reshape(x.shape)) ** beta


lrn = local_response_normalization


@op
def softmax_cross_entropy_with_logits(labels: Any, logits: Any, axis: int = -1) -> Array:
    """The cross-entropy of the distributions `labels` and the softmax of `logits`, along `axis`."""
    scores = tensor(logits)
    return nn.categorical_cross_entropy(scores, tensor(labels, scores.dtype), axis=axis)


@op
def sparse_softmax_cross_entropy_with_logits(labels: Any, logits: Any) -> Array:
    """The cross-entropy of the integer `labels` and the softmax of `logits`."""
    return nn.sparse_categorical_cross_entropy(tensor(logits), tensor(labels))


@op
def sigmoid_cross_entropy_with_logits(labels: Any = None, logits: Any = None) -> Array:
    """The cross-entropy of each of `labels` and the sigmoid of `logits`."""
    scores, targets = tensors([logits, labels])
    targets.set_shape(scores.shape)
    return nn.binary_cross_entropy(scores, targets)


@op
def weighted_cross_entropy_with_logits(labels: Any, logits: Any, pos_weight: Any) -> Any:
    """The sigmoid cross-entropy of `labels` and `logits`, with the positive term times
    `pos_weight`.
    """
    x, z, weight = tensors([logits, labels, pos_weight])
    return (1 - z) * nn.softplus(x) + weight * z * nn.softplus(-x)


@op
def log_poisson_loss(targets: Any, log_input: Any) -> Any:
    """Minus the Poisson log likelihood of `targets` at the log rates `log_input`, less a
    constant.
    """
    x, z = tensors([log_input, targets])
    return tindra.exp(x) - z * x


@op
def ctc_loss(
    labels: Any,
    logits: Any,
    label_length: Any,
    logit_length: Any,
    logits_time_major: bool = True,
    *,
    blank_index: int | None = None,
) -> Array:
    """The CTC loss of the dense `labels` and the `logits`, of `label_length` and `logit_length`.

    The steps come first if `logits_time_major`, and `blank_index` is the blank's class.
    """
    scores = tensor(logits).swapaxes(0, 1) if logits_time_major else tensor(logits)
    lengths = tensor(logit_length), tensor(label_length)
    return tindra.ctc.loss(scores, lengths[0], tensor(labels), lengths[1], blank=blank_index or 0)


def compute_average_loss(
    per_example_loss: Any, sample_weight: Any = None, global_batch_size: Any = None
) -> Array:
    """The sum of `per_example_loss` times `sample_weight`, over `global_batch_size` or else the
    rows.
    """
    losses = tensor(per_example_loss)
    count = len(losses) if global_batch_size is None else like(global_batch_size, losses)
    return tindra.sum(losses * like(1 if sample_weight is None else sample_weight, losses)) / count


def scale_regularization_loss(regularization_loss: Any) -> Array:
    """The sum of `regularization_loss`. There is one replica, however many ranks share its work."""
    return tindra.sum(tensor(regularization_loss))


name_functions(globals())
