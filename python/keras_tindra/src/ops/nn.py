"""Activations, losses and normalisation."""

from collections.abc import Callable
from typing import Any

from keras.src.backend import config
from keras.src.backend.common import is_float_dtype, is_int_dtype, standardize_dtype

import tindra
from keras_tindra.src import tf_package
from keras_tindra.src.labels import exact, ignored_classes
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


def squareplus(x: Any, b: Any = 4) -> Array:
    real = convert_to_tensor(x) * 1.0
    return (real + tindra.hypot(real, tindra.sqrt(cast(b, real.dtype.name)))) / 2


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


def _noting_logits(probabilities: Array, logits: Array) -> Array:
    """On TensorFlow a cross-entropy goes back to the logits, and so never clips."""
    if tf_package.is_used_by_program():
        vars(probabilities)["_keras_logits"] = logits
    return probabilities


def _scores(output: Any, from_logits: bool, activation: str) -> tuple[Array, bool]:
    """`tindra.tf`'s own activations leave their logits too, under their names."""
    scores = convert_to_tensor(output)
    logits = getattr(scores, "_keras_logits", getattr(scores, f"_{activation}_logits", None))
    return (scores, from_logits) if logits is None else (logits, True)


def sigmoid(x: Any) -> Array:
    logits = convert_to_tensor(x)
    return _noting_logits(tindra.nn.sigmoid(logits), logits)


def softmax(x: Any, axis: Any = -1) -> Array:
    logits = convert_to_tensor(x)
    return _noting_logits(tindra.nn.softmax(logits, axis=axes_of(axis)), logits)


def log_softmax(x: Any, axis: Any = -1) -> Array:
    return tindra.nn.log_softmax(convert_to_tensor(x), axis=axes_of(axis))


def sparsemax(x: Any, axis: int = -1) -> Array:
    """The nearest distribution. Were its support the k largest, the cut would be their mean less
    1 / k, and the true cut is the highest of these."""
    scores = tindra.moveaxis(convert_to_tensor(x), axis, -1) * 1.0
    wide = tindra.astype(scores, tindra.result_type(scores, tindra.float32))
    wide = wide - tindra.stop_gradient(tindra.max(wide, axis=-1, keepdims=True))
    totals = tindra.cumulative_sum(tindra.sort(wide, descending=True), axis=-1)
    cuts = (totals - 1) / tindra.arange(1, scores.shape[-1] + 1)
    cut = tindra.take_along_axis(cuts, tindra.argmax(cuts, axis=-1, keepdims=True), axis=-1)
    return tindra.moveaxis(tindra.astype(tindra.nn.relu(wide - cut), scores.dtype), -1, axis)


def one_hot(
    x: Any, num_classes: int, axis: int = -1, dtype: Any = None, sparse: bool = False
) -> Array:
    ids = convert_to_tensor(x, sparse=sparse)
    if is_float_dtype(ids.dtype):  # NaN or a fraction, like an id out of range, is of no class.
        ids = tindra.where(ids == tindra.floor(ids), ids, -1)
    ids = ids if is_int_dtype(ids.dtype) else cast(ids, "int32")
    return tindra.nn.one_hot(ids, int(num_classes), axis=axis, dtype=standardize_dtype(dtype))


def multi_hot(
    x: Any, num_classes: int, axis: int = -1, dtype: Any = None, sparse: bool = False
) -> Array:
    rows = one_hot(x, num_classes, axis, dtype, sparse)
    return tindra.max(rows, axis=1 if rows.ndim > 2 else 0)


def binary_crossentropy(target: Any, output: Any, from_logits: bool = False) -> Array:
    scores, from_logits = _scores(output, from_logits, "sigmoid")
    return tindra.nn.binary_cross_entropy(
        scores, cast(target, scores.dtype), from_logits=from_logits, epsilon=config.epsilon()
    )


def categorical_crossentropy(
    target: Any, output: Any, from_logits: bool = False, axis: int = -1
) -> Array:
    (scores, from_logits), targets = (
        _scores(output, from_logits, "softmax"),
        convert_to_tensor(target),
    )
    return tindra.nn.categorical_cross_entropy(
        scores, targets, axis=axis, from_logits=from_logits, epsilon=config.epsilon()
    )


def sparse_categorical_crossentropy(
    target: Any, output: Any, from_logits: bool = False, axis: int = -1
) -> Array:
    (scores, from_logits), labels = _scores(output, from_logits, "softmax"), exact(target, "labels")
    if labels.ndim == scores.ndim > 0 and labels.shape[axis] == 1:
        labels = tindra.squeeze(labels, axis)
    # As a metric it charges nothing for a label that is out of range and that the loss ignores.
    classes = range(scores.shape[axis] if -scores.ndim <= axis < scores.ndim else 0)
    ignored = [labels == each for each in ignored_classes.get() if each not in classes]
    for is_ignored in ignored:
        labels = tindra.where(is_ignored, 0, labels)
    losses = tindra.nn.sparse_categorical_cross_entropy(
        scores, labels, axis=axis, from_logits=from_logits, epsilon=config.epsilon()
    )
    for is_ignored in ignored:
        losses = tindra.where(is_ignored, 0, losses)
    return losses


def ctc_loss(
    target: Any, output: Any, target_length: Any, output_length: Any, mask_index: int = 0
) -> Array:
    losses = tindra.ctc.loss(
        convert_to_tensor(output),
        exact(output_length, "ctc_loss: lengths"),
        exact(target, "ctc_loss: labels"),
        exact(target_length, "ctc_loss: lengths"),
        blank=mask_index,
    )
    # Labels too long for their row have no gradient, so the other rows still train.
    return tindra.where(tindra.isinf(losses), tindra.inf, losses)


def ctc_decode(
    inputs: Any,
    sequence_lengths: Any,
    strategy: str = "greedy",
    beam_width: int = 100,
    top_paths: int = 1,
    merge_repeated: bool = True,
    mask_index: int | None = 0,
) -> tuple[Array, Array]:
    logits, lengths = convert_to_tensor(inputs), exact(sequence_lengths, "ctc_decode: lengths")
    blank = -1 if mask_index is None else mask_index
    if strategy == "greedy":
        labels, scores = tindra.ctc.greedy_decode(
            logits, lengths, blank=blank, merge_repeated=merge_repeated
        )
        return labels[None], -scores[:, None]
    if strategy != "beam_search":
        raise ValueError(
            f"Invalid strategy {strategy!r}: ctc_decode has 'greedy' and 'beam_search'"
        )
    labels, scores = tindra.ctc.beam_search(
        logits, lengths, beam_width, count=top_paths, blank=blank
    )
    return tindra.moveaxis(labels, 1, 0), scores


def psnr(x1: Any, x2: Any, max_val: Any) -> Array:
    a, b = convert_to_tensor(x1) * 1.0, convert_to_tensor(x2) * 1.0
    if a.shape != b.shape:
        raise ValueError(f"psnr: received shapes {a.shape} and {b.shape}, expected one shape")
    error = tindra.mean(tindra.square(a - b))
    return 20 * tindra.log10(cast(max_val, error.dtype.name)) - 10 * tindra.log10(error)


def _by_blocks(move: Callable[..., Array]) -> Callable[..., Array]:
    def moved(x: Any, block_size: int, data_format: str = "channels_last") -> Array:
        is_first = config.standardize_data_format(data_format) == "channels_first"
        return move(convert_to_tensor(x), block_size, channels_first=is_first)

    return moved


depth_to_space = _by_blocks(tindra.image.depth_to_space)
space_to_depth = _by_blocks(tindra.image.space_to_depth)
