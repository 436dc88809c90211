"""Has the metrics that count classes skip masked steps, and refuse a label that names no class."""

from typing import Any

from keras.src.backend.common import get_keras_mask, set_keras_mask
from keras.src.losses.loss import squeeze_or_expand_to_same_rank
from keras.src.metrics import (
    accuracy_metrics,
    confusion_metrics,
    iou_metrics,
    metrics_utils,
    regression_metrics,
)

import tindra
from keras_tindra.src.labels import checked, one_hot_labels, whole
from keras_tindra.src.ops.numpy.arguments import widened
from keras_tindra.src.tensors import cast, convert_to_tensor, unrounded
from keras_tindra.src.wrapping import Function, around
from tindra import Array

_NO_PROBABILITY = (
    "The labels of AUC, Precision, Recall and the like must be from 0 to 1, and not NaN or masked"
)


def _along_first_axes(x: Array, rank: int) -> Array:
    """`x` with as many last axes of extent 1 as give it that rank."""
    return tindra.reshape(x, x.shape[:rank] + (1,) * (rank - x.ndim))


@around
def _skipping_masked(
    update: Function, metric: Any, y_true: Any, y_pred: Any, sample_weight: Any = None
) -> Any:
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


def _weighed(labels: Any, sample_weight: Any) -> Array:
    """A label with no weight counts for nothing, so it may be missing."""
    values = unrounded(labels)
    if sample_weight is not None:
        weights = convert_to_tensor(sample_weight)
        if weights.shape == values.shape[: weights.ndim]:
            is_void = _along_first_axes(weights == 0, values.ndim)
            values = tindra.where(is_void, tindra.zeros_like(values), values)
    return values


@around
def _checking_labels(
    update: Function, metric: Any, y_true: Any, y_pred: Any, sample_weight: Any = None
) -> Any:
    kind = type(metric).__name__
    check = whole if getattr(metric, "sparse_y_true", True) else one_hot_labels
    y_true = check(_weighed(y_true, sample_weight), f"{kind}: labels")
    # A BinaryIoU makes classes of its scores itself.
    if getattr(metric, "sparse_y_pred", False) and not hasattr(metric, "threshold"):
        what = f"{kind}: with sparse_y_pred, predictions"
        y_pred = whole(_weighed(y_pred, sample_weight), what)
    return update(metric, y_true, y_pred, sample_weight)


@around
def _dropping_void_labels(
    update: Function, metric: Any, y_true: Any, y_pred: Any, sample_weight: Any = None
) -> Any:
    return update(metric, _weighed(y_true, sample_weight), y_pred, sample_weight)


@around
def _counting_soft_labels(
    count: Function, /, variables: Any, y_true: Any, y_pred: Any, *args: Any, **options: Any
) -> Any:
    """A label p is a positive of weight p and a negative of weight 1 - p. Keras takes p != 0."""
    if not variables:
        return count(variables, y_true, y_pred, *args, **options)
    dtype = next(iter(variables.values())).dtype
    is_soft = tindra.isdtype(convert_to_tensor(y_true).dtype, "real floating")
    y_pred, p = squeeze_or_expand_to_same_rank(cast(y_pred, dtype), cast(y_true, dtype))
    weights: Any = options.get("sample_weight")
    if weights is not None:  # As Keras aligns them.
        weights = cast(weights, dtype)[..., None]
        weights = squeeze_or_expand_to_same_rank(p, weights, expand_rank_1=False)[1]
        p = tindra.where(weights == 0, 0, p)
    p = checked(p, (p >= 0) & (p <= 1), _NO_PROBABILITY)
    if not is_soft:
        return count(variables, p, y_pred, *args, **options)
    p, y_pred = (tindra.reshape(x, x.shape or (1,)) for x in (p, y_pred))
    shares = p if options.get("class_id") is None else p[..., options["class_id"], None]
    weights = 1 if weights is None else weights
    options["sample_weight"] = tindra.concat([weights * shares, weights * (1 - shares)])
    classes = tindra.concat([tindra.ones_like(p), tindra.zeros_like(p)])
    return count(variables, classes, tindra.concat([y_pred, y_pred]), *args, **options)


@around
def _in_32_bits(
    update: Function, metric: Any, y_true: Any, y_pred: Any, sample_weight: Any = None
) -> Any:
    """Keras compares labels in the type of the scores, and 16 bits take 257 for 256."""
    scores = widened(y_pred)
    set_keras_mask(scores, get_keras_mask(y_pred))
    return update(metric, y_true, scores, sample_weight)


def install() -> None:
    counting = (
        confusion_metrics._ConfusionMatrixConditionCount,
        confusion_metrics.AUC,
        confusion_metrics.Precision,
        confusion_metrics.Recall,
        confusion_metrics.SensitivitySpecificityBase,
        iou_metrics._IoUBase,
        iou_metrics.BinaryIoU,
    )
    accuracy = accuracy_metrics.SparseCategoricalAccuracy
    accuracy.update_state = _in_32_bits(accuracy.update_state)
    for kind in iou_metrics._IoUBase, iou_metrics.BinaryIoU, accuracy:
        kind.update_state = _checking_labels(kind.update_state)
    for kind in accuracy_metrics.CategoricalAccuracy, accuracy_metrics.TopKCategoricalAccuracy:
        kind.update_state = _dropping_void_labels(kind.update_state)
    metrics_utils.update_confusion_matrix_variables = _counting_soft_labels(
        metrics_utils.update_confusion_matrix_variables
    )
    for kind in *counting, regression_metrics.RootMeanSquaredError:
        kind.update_state = _skipping_masked(kind.update_state)
