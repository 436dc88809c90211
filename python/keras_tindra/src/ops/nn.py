"""Activations, losses and normalisation."""

from typing import Any

from keras.src.backend import config
from keras.src.backend.common import standardize_dtype

import tindra
from keras_tindra.src.missing import missing_from
from keras_tindra.src.ops.attention import *  # noqa: F403
from keras_tindra.src.ops.windows import *  # noqa: F403
from keras_tindra.src.tensors import axes_of, cast, convert_to_tensor, unary, weak
from tindra import Array

__getattr__ = missing_from("keras.ops")

hard_sigmoid = unary(tindra.nn.hard_sigmoid)
hard_silu = unary(tindra.nn.hard_silu)
hard_tanh = unary(lambda x: tindra.clip(x, -1, 1))
log_sigmoid = unary(tindra.nn.log_sigmoid)
relu = unary(tindra.nn.relu)
relu6 = unary(tindra.nn.relu6)
selu = unary(tindra.nn.selu)
sigmoid = unary(tindra.nn.sigmoid)
silu = unary(tindra.nn.silu)
softplus = unary(tindra.nn.softplus)
softsign = unary(tindra.nn.softsign)
sparse_plus = unary(lambda x: tindra.where(x >= 1, x, tindra.square(tindra.nn.relu(x + 1)) / 4))
sparse_sigmoid = unary(lambda x: tindra.clip((x + 1) / 2, 0, 1))
tanh = unary(tindra.tanh)
tanh_shrink = unary(lambda x: x - tindra.tanh(x))


def leaky_relu(x: Any, negative_slope: Any = 0.2) -> Array:
    return tindra.nn.leaky_relu(convert_to_tensor(x), weak(negative_slope))


def elu(x: Any, alpha: Any = 1.0) -> Array:
    return tindra.nn.elu(convert_to_tensor(x), weak(alpha))


def celu(x: Any, alpha: Any = 1.0) -> Array:
    return tindra.multiply(tindra.nn.elu(convert_to_tensor(x) / weak(alpha)), weak(alpha))


def gelu(x: Any, approximate: bool = True) -> Array:
    return tindra.nn.gelu(convert_to_tensor(x), approximate=approximate)


def glu(x: Any, axis: int = -1) -> Array:
    value, gate = tindra.split(convert_to_tensor(x), 2, axis=axis)
    return value * tindra.nn.sigmoid(gate)


def hard_shrink(x: Any, threshold: float = 0.5) -> Array:
    x = convert_to_tensor(x)
    return tindra.where(abs(x) > threshold, x, 0)


def soft_shrink(x: Any, threshold: float = 0.5) -> Array:
    x = convert_to_tensor(x)
    return tindra.subtract(x, tindra.clip(x, -threshold, threshold))


def threshold(x: Any, threshold: Any, default_value: Any) -> Array:
    x = convert_to_tensor(x)
    return tindra.where(x > weak(threshold), x, weak(default_value))


def softmax(x: Any, axis: Any = -1) -> Array:
    return tindra.nn.softmax(convert_to_tensor(x), axis=axes_of(axis))


def log_softmax(x: Any, axis: Any = -1) -> Array:
    return tindra.nn.log_softmax(convert_to_tensor(x), axis=axes_of(axis))


def one_hot(
    x: Any, num_classes: int, axis: int = -1, dtype: Any = None, sparse: bool = False
) -> Array:
    ids = convert_to_tensor(x, "int32", sparse)
    return tindra.nn.one_hot(ids, int(num_classes), axis=axis, dtype=standardize_dtype(dtype))


def multi_hot(
    x: Any, num_classes: int, axis: int = -1, dtype: Any = None, sparse: bool = False
) -> Array:
    rows = one_hot(x, num_classes, axis, dtype, sparse)
    return tindra.max(rows, axis=1 if rows.ndim > 2 else 0)


def binary_crossentropy(target: Any, output: Any, from_logits: bool = False) -> Array:
    scores = convert_to_tensor(output)
    return tindra.nn.binary_cross_entropy(
        scores, cast(target, scores.dtype), from_logits=from_logits, epsilon=config.epsilon()
    )


def categorical_crossentropy(
    target: Any, output: Any, from_logits: bool = False, axis: int = -1
) -> Array:
    scores, targets = convert_to_tensor(output), convert_to_tensor(target)
    return tindra.nn.categorical_cross_entropy(
        scores, targets, axis=axis, from_logits=from_logits, epsilon=config.epsilon()
    )


def sparse_categorical_crossentropy(
    target: Any, output: Any, from_logits: bool = False, axis: int = -1
) -> Array:
    scores, labels = convert_to_tensor(output), cast(target, "int32")
    if labels.ndim == scores.ndim > 0 and labels.shape[axis] == 1:
        labels = tindra.squeeze(labels, axis)
    return tindra.nn.sparse_categorical_cross_entropy(
        scores, labels, axis=axis, from_logits=from_logits, epsilon=config.epsilon()
    )
