"""Ids and labels, which Keras truncates to integers, so that NaN becomes 0 and 1.5 becomes 1."""

import math
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import numpy as np
from keras.src import tree
from keras.src.api_export import register_internal_serializable
from keras.src.backend.common import KerasTensor, is_int_dtype, standardize_dtype
from numpy.typing import NDArray

import tindra
from keras_tindra.src.host_data import plain
from keras_tindra.src.tensors import Variable, convert_to_numpy, convert_to_tensor, unrounded
from keras_tindra.src.wrapping import Function, around
from tindra import Array, _core

# The classes that a model's losses ignore, while its metrics are updated.
ignored_classes: ContextVar[frozenset[int]] = ContextVar("ignored_classes", default=frozenset())
# Those that loss functions have been told to ignore so far in this step.
ignored_in_step: ContextVar[set[int] | None] = ContextVar("ignored_in_step", default=None)


def ignored_by(losses: Any) -> frozenset[int]:
    classes = [getattr(loss, "_fn_kwargs", {}).get("ignore_class") for loss in tree.flatten(losses)]
    classes += ignored_in_step.get() or ()
    return frozenset(int(each) for each in classes if each is not None)


def exact(x: Any, what: str, dtype: Any = "int32") -> Array:
    """`x` as integers. The device raises an IndexError if that would change an element."""
    return _core.exact_integers(unrounded(x), standardize_dtype(dtype), what)


def whole(x: Any, what: str) -> Array:
    """`x` in its own type, checked as by `exact`."""
    values = unrounded(x)
    if not tindra.isdtype(values.dtype, "real floating"):
        return values
    return tindra.astype(exact(values, what), values.dtype)


def ids_of(x: Any) -> Array:
    """An Embedding's ids. One that its type cannot tell from the next may have been rounded."""
    values = unrounded(x)
    if not tindra.isdtype(values.dtype, "real floating"):
        return values
    limit = min(2**31, int(2 / tindra.finfo(values.dtype).eps))
    what = f"Embedding: ids, which as {values.dtype.name} are safe only below {limit},"
    return exact(tindra.where(values < limit, values, math.nan), what)


def checked(x: Array, is_valid: Array, complaint: str) -> Array:
    """`x`, but the device raises an IndexError unless all of `is_valid` holds."""
    return tindra.where(_core.require(is_valid, complaint) != 0, tindra.zeros_like(x), x)


def one_hot_labels(x: Any, what: str) -> Array:
    """`x`, checked for NaN, which `argmax` would take for a class."""
    values = convert_to_tensor(x)
    if not tindra.isdtype(values.dtype, "real floating"):
        return values
    return checked(values, values == values, f"{what} cannot be NaN or masked")


def require_whole(x: Any, what: str) -> None:
    """The same check on the host."""
    values = convert_to_numpy(x) if isinstance(x, (Array, Variable)) else plain(x)
    if values.dtype.kind == "f":
        is_whole = np.isfinite(values) & (values == np.floor(values))
        if not is_whole.all():
            raise ValueError(
                f"{what} must be whole numbers, but one is {values[~is_whole][0]}. "
                "A masked or missing label counts as NaN."
            )


class _LabelOps:
    """`keras.ops` for the modules of Keras in which only labels are converted to integers."""

    def __init__(self, ops: Any) -> None:
        self._ops = ops

    def __getattr__(self, name: str) -> Any:
        return getattr(self._ops, name)

    def cast(self, x: Any, dtype: Any) -> Any:
        return self._ops.cast(self._checked(x, dtype), dtype)

    def convert_to_tensor(self, x: Any, dtype: Any = None, **options: Any) -> Any:
        return self._ops.convert_to_tensor(self._checked(x, dtype), dtype, **options)

    @staticmethod
    def _checked(x: Any, dtype: Any) -> Any:
        is_label = dtype is not None and is_int_dtype(dtype) and not isinstance(x, KerasTensor)
        return whole(x, "labels") if is_label else x


@around
def _checking_categorical(encode: Function, /, x: Any, *args: Any, **kwargs: Any) -> Any:
    if isinstance(x, Array):
        x = whole(x, "to_categorical: labels")
    elif not isinstance(x, KerasTensor):
        require_whole(x, "to_categorical: labels")
    return encode(x, *args, **kwargs)


def class_weights_of(y: Any, by_class: dict[int, float]) -> NDArray[Any]:
    """The weight of each label of `y`, or of each of its one-hot vectors."""
    targets = convert_to_numpy(y) if isinstance(y, Array) else plain(y)
    # The engine reads neither 16-bit floats nor another byte order on the host.
    dtype = "float32" if "float16" in targets.dtype.name else targets.dtype.name
    *shape, width = targets.shape if targets.ndim > 1 else (*targets.shape, 1)
    data = np.ascontiguousarray(targets, dtype).ravel().view(np.uint8)
    try:
        return _core.weigh_targets(data, dtype, width, by_class).reshape(shape)
    except IndexError as error:
        raise ValueError(str(error)) from None


@around
def _weighing_in_engine(weigh: Function, y: Any, class_weight: Any) -> Any:
    dtype = weigh(np.empty(0), class_weight).dtype  # Keras checks `class_weight` here.
    weights = class_weights_of(y, {int(key): each for key, each in class_weight.items()})
    if weights.ndim != 1:
        raise ValueError(
            f"class_weight needs one class for each row, but the targets have shape {np.shape(y)}"
        )
    return weights.astype(dtype)


@around
def _checking_one_hot(
    score: Function, /, y_true: Any, y_pred: Any, *args: Any, **kwargs: Any
) -> Any:
    if not isinstance(y_true, KerasTensor):
        y_true = one_hot_labels(y_true, f"{score.__name__}: labels")
    return score(y_true, y_pred, *args, **kwargs)


@around
def _noting_ignored_class(
    loss: Function,
    /,
    y_true: Any,
    y_pred: Any,
    from_logits: bool = False,
    ignore_class: Any = None,
    *args: Any,
    **kwargs: Any,
) -> Any:
    if isinstance(ignore_class, (int, np.integer)) and (noted := ignored_in_step.get()) is not None:
        noted.add(int(ignore_class))
    return loss(y_true, y_pred, from_logits, ignore_class, *args, **kwargs)


def _replace(module: Any, name: str, wrap: Callable[[Any], Any]) -> Any:
    """Wraps a public function, which models then save under the same name."""
    function = wrap(getattr(module, name))
    setattr(module, name, function)
    register_internal_serializable(function._api_export_path, function)
    return function


def install() -> None:
    from keras.src.losses import ALL_OBJECTS, losses
    from keras.src.metrics import accuracy_metrics
    from keras.src.trainers.data_adapters import data_adapter_utils as adapters
    from keras.src.utils import numerical_utils

    for module in losses, accuracy_metrics:
        module.ops = _LabelOps(module.ops)
    # As a metric, a function in that set is known to be better when lower.
    ALL_OBJECTS.add(_replace(losses, "sparse_categorical_crossentropy", _noting_ignored_class))
    for name in "categorical_accuracy", "top_k_categorical_accuracy":
        _replace(accuracy_metrics, name, _checking_one_hot)
    numerical_utils.to_categorical = _checking_categorical(numerical_utils.to_categorical)
    adapters.class_weight_to_sample_weights = _weighing_in_engine(
        adapters.class_weight_to_sample_weights
    )
