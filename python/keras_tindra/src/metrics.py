"""Has the metrics that count classes skip masked steps, and refuse a label that names no class."""

import functools
from collections.abc import Callable
from typing import Any

from keras.src.backend.common import get_keras_mask, set_keras_mask
from keras.src.metrics import accuracy_metrics, confusion_metrics, iou_metrics, regression_metrics

import tindra
from keras_tindra.src.labels import whole
from keras_tindra.src.ops.numpy.arguments import widened
from keras_tindra.src.tensors import convert_to_tensor
from tindra import Array

_Update = Callable[..., Any]


def _along_first_axes(x: Array, rank: int) -> Array:
    """`x` with as many last axes of extent 1 as give it that rank."""
    return tindra.reshape(x, x.shape[:rank] + (1,) * (rank - x.ndim))


def _skipping_masked(update: _Update) -> _Update:
    @functools.wraps(update)
    def wrapper(metric: Any, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        if (mask := get_keras_mask(y_pred)) is not None:
            given = convert_to_tensor(1 if sample_weight is None else sample_weight, metric.dtype)
            rank = max(given.ndim, mask.ndim)
            keep, given = _along_first_axes(mask, rank), _along_first_axes(given, rank)
            sample_weight = tindra.where(keep, given, 0)
            if getattr(metric, "sparse_y_true", False):  # An IoU wants a weight for each label.
                shape = convert_to_tensor(y_true).shape
                spread = _along_first_axes(sample_weight, len(shape))
                sample_weight = tindra.broadcast_to(spread, shape)
        return update(metric, y_true, y_pred, sample_weight)

    return wrapper


def _labels(what: str, labels: Any, sample_weight: Any) -> Array:
    """A label with no weight counts for nothing, so it may be missing."""
    values = convert_to_tensor(labels)
    if sample_weight is not None and tindra.isdtype(values.dtype, "real floating"):
        weights = convert_to_tensor(sample_weight)
        if weights.shape == values.shape[: weights.ndim]:
            values = tindra.where(_along_first_axes(weights == 0, values.ndim), 0, values)
    return whole(values, what)


def _checking_labels(update: _Update) -> _Update:
    @functools.wraps(update)
    def wrapper(metric: Any, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        kind = type(metric).__name__
        if getattr(metric, "sparse_y_true", True):
            y_true = _labels(f"{kind}: labels", y_true, sample_weight)
        if getattr(metric, "sparse_y_pred", False):
            y_pred = _labels(f"{kind}: with sparse_y_pred, predictions", y_pred, sample_weight)
        return update(metric, y_true, y_pred, sample_weight)

    return wrapper


def _in_32_bits(update: _Update) -> _Update:
    """Keras compares labels in the type of the scores, and 16 bits take 257 for 256."""

    @functools.wraps(update)
    def wrapper(metric: Any, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        scores = widened(y_pred)
        set_keras_mask(scores, get_keras_mask(y_pred))
        return update(metric, y_true, scores, sample_weight)

    return wrapper


def install() -> None:
    counting = (
        confusion_metrics._ConfusionMatrixConditionCount,
        confusion_metrics.AUC,
        confusion_metrics.Precision,
        confusion_metrics.Recall,
        confusion_metrics.SensitivitySpecificityBase,
        iou_metrics._IoUBase,
    )
    accuracy = accuracy_metrics.SparseCategoricalAccuracy
    accuracy.update_state = _in_32_bits(accuracy.update_state)
    for kind in *counting, accuracy:
        kind.update_state = _checking_labels(kind.update_state)
    for kind in *counting, iou_metrics.BinaryIoU, regression_metrics.RootMeanSquaredError:
        kind.update_state = _skipping_masked(kind.update_state)
