"""The usual functions of `tensorflow.keras.backend`, which Keras 3 has only in TensorFlow.

Parameters keep their old names and defaults, which often differ from those of `keras.ops`.
"""

# Lambdas rename the parameters, which callers may pass by keyword.
# ruff: noqa: PLW0108

import math
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops

from tindra import Array, tf
from tindra.tf._refusals import chosen, unsupported

# fmt: off
_AS_IN_OPS = (
    "abs", "all", "any", "cast", "categorical_crossentropy", "cos", "elu",
    "exp", "log", "max", "mean", "min", "prod", "round", "sigmoid", "sign", "sin",
    "softmax", "softplus", "softsign", "square", "std", "sum", "tanh", "transpose", "var",
)
_OF_X_AND_Y = (
    "equal", "greater", "greater_equal", "less", "less_equal", "maximum", "minimum", "not_equal",
)
# fmt: on


def _of_x_and_y(operation: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda x, y: operation(x, y)


def _get_value(x: Any) -> Any:
    return ops.convert_to_numpy(x)[()] if ops.is_tensor(x) or isinstance(x, keras.Variable) else x


def _cast_to_floatx(x: Any) -> Any:
    is_tensor = ops.is_tensor(x) or isinstance(x, keras.Variable | keras.KerasTensor)
    return (ops.cast if is_tensor else np.asarray)(x, keras.config.floatx())


def _constant(value: Any, dtype: Any = None, shape: Any = None, name: Any = None) -> Any:
    x = ops.convert_to_tensor(value, dtype or keras.config.floatx())
    if shape is None:
        return x
    return ops.reshape(x, shape) if x.ndim else ops.broadcast_to(x, shape)


def _variable(value: Any, dtype: Any = None, name: Any = None, constraint: Any = None) -> Any:
    variable = keras.Variable(_constant(value, dtype), name=name)
    variable.constraint = constraint
    return variable


def _clip(x: Any, min_value: Any, max_value: Any) -> Any:
    x = x if max_value is None else ops.minimum(x, max_value)
    return x if min_value is None else ops.maximum(x, min_value)


def _l2_normalize(x: Any, axis: Any = None) -> Any:
    squares = ops.sum(ops.square(x), axis, keepdims=True)
    return ops.multiply(x, ops.rsqrt(ops.maximum(squares, 1e-12)))


def _switch(condition: Any, then_expression: Any, else_expression: Any) -> Any:
    a, b = (each() if callable(each) else each for each in (then_expression, else_expression))
    condition = ops.cast(condition, "bool")
    # A condition covers the leading axes, where broadcasting would take the trailing ones.
    while len(condition.shape) < len(getattr(a, "shape", ())):
        condition = ops.expand_dims(condition, -1)
    return ops.where(condition, a, b)


def _stop_gradient(variables: Any) -> Any:
    return keras.tree.map_structure(ops.stop_gradient, variables)


def _binary_crossentropy(target: Any, output: Any, from_logits: bool = False) -> Any:
    if from_logits or hasattr(output, "_keras_logits"):
        return ops.binary_crossentropy(target, output, from_logits)
    least = keras.config.epsilon()
    p, y = ops.clip(output, least, 1 - least), ops.cast(target, output.dtype)
    return -y * ops.log(p + least) - (1 - y) * ops.log(1 - p + least)


def _convolution(rank: int) -> Callable[..., Any]:
    ones = 1 if rank == 1 else (1,) * rank
    return lambda x, kernel, strides=ones, padding="valid", data_format=None, dilation_rate=ones: (
        ops.conv(x, kernel, strides, padding, data_format, dilation_rate)
    )


def _pool2d(
    x: Any,
    pool_size: Any,
    strides: Any = (1, 1),
    padding: str = "valid",
    data_format: str | None = None,
    pool_mode: str = "max",
) -> Any:
    pools = {"max": ops.max_pool, "avg": ops.average_pool}
    pool = chosen("keras.backend.pool2d", "pool_mode", pool_mode, pools)
    return pool(x, pool_size, strides, padding, data_format)


def _spatial_2d_padding(x: Any, padding: Any = ((1, 1), (1, 1)), data_format: Any = None) -> Any:
    is_first = (data_format or keras.config.image_data_format()) == "channels_first"
    return ops.pad(x, [(0, 0), (0, 0), *padding] if is_first else [(0, 0), *padding, (0, 0)])


def _ctc_batch_cost(y_true: Any, y_pred: Any, input_length: Any, label_length: Any) -> Any:
    """The last class is the blank."""
    labels = ops.cast(y_true, "int32")
    lengths = [ops.cast(ops.reshape(x, (-1,)), "int32") for x in (label_length, input_length)]
    logits = ops.log(y_pred + keras.config.epsilon())
    return ops.expand_dims(ops.ctc_loss(labels, logits, *lengths, y_pred.shape[-1] - 1), 1)


def _ctc_decode(
    y_pred: Any, input_length: Any, greedy: bool = True, beam_width: int = 100, top_paths: int = 1
) -> Any:
    unsupported("keras.backend.ctc_decode", beam_search=not greedy)
    logits, lengths = ops.log(y_pred + keras.config.epsilon()), ops.cast(input_length, "int32")
    paths, scores = ops.ctc_decode(logits, lengths, mask_index=y_pred.shape[-1] - 1)
    return [tf.cast(paths[0], tf.int64)], scores


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(ops, name) for name in _AS_IN_OPS},
    **{name: _of_x_and_y(getattr(ops, name)) for name in _OF_X_AND_Y},
    **{f"conv{rank}d": _convolution(rank) for rank in (1, 2, 3)},
    "arange": lambda start, stop=None, step=1, dtype="int32": ops.arange(start, stop, step, dtype),
    "argmax": lambda x, axis=-1: ops.argmax(x, axis),
    "argmin": lambda x, axis=-1: ops.argmin(x, axis),
    "batch_flatten": lambda x: ops.reshape(x, (-1, math.prod(x.shape[1:]))),
    "binary_crossentropy": _binary_crossentropy,
    "cast_to_floatx": _cast_to_floatx,
    "clip": _clip,
    "concatenate": lambda tensors, axis=-1: ops.concatenate(tensors, axis),
    "constant": _constant,
    "ctc_batch_cost": _ctc_batch_cost,
    "ctc_decode": _ctc_decode,
    "cumsum": lambda x, axis=0: ops.cumsum(x, axis),
    "dot": _of_x_and_y(ops.dot),
    "dtype": lambda x: keras.backend.standardize_dtype(x.dtype),
    "eval": _get_value,
    "expand_dims": lambda x, axis=-1: ops.expand_dims(x, axis),
    "flatten": lambda x: ops.reshape(x, (-1,)),
    "gather": lambda reference, indices: ops.take(reference, indices, axis=0),
    "get_value": _get_value,
    "in_top_k": lambda predictions, targets, k: ops.in_top_k(targets, predictions, k),
    "int_shape": lambda x: tuple(x.shape),
    "l2_normalize": _l2_normalize,
    "map_fn": lambda fn, elems, name=None, dtype=None: tf.map_fn(fn, elems, dtype),
    "ndim": lambda x: len(x.shape),
    "one_hot": lambda indices, num_classes: ops.one_hot(indices, num_classes),
    "ones": lambda shape, dtype=None, name=None: _variable(np.ones(shape), dtype, name),
    "ones_like": lambda x, dtype=None, name=None: ops.ones_like(x, dtype),
    "permute_dimensions": lambda x, pattern: ops.transpose(x, pattern),
    "pool2d": _pool2d,
    "pow": lambda x, a: ops.power(x, a),
    "random_normal": keras.random.normal,
    "random_uniform": keras.random.uniform,
    "relu": lambda x, alpha=0.0, max_value=None, threshold=0.0: keras.activations.relu(
        x, alpha, max_value, threshold
    ),
    "repeat": lambda x, n: ops.repeat(ops.expand_dims(x, 1), n, axis=1),
    "repeat_elements": lambda x, rep, axis: ops.repeat(x, rep, axis),
    "reshape": lambda x, shape: ops.reshape(x, shape),
    "reverse": lambda x, axes: ops.flip(x, axes),
    "set_value": lambda x, value: x.assign(value),
    "shape": lambda x: tf.shape(x) if isinstance(x, Array) else ops.shape(x),
    "spatial_2d_padding": _spatial_2d_padding,
    "sqrt": lambda x: ops.sqrt(ops.maximum(x, 0.0)),
    "squeeze": lambda x, axis: ops.squeeze(x, axis),
    "stack": lambda x, axis=0: ops.stack(x, axis),
    "stop_gradient": _stop_gradient,
    "switch": _switch,
    "temporal_padding": lambda x, padding=(1, 1): ops.pad(x, [(0, 0), padding, (0, 0)]),
    "tile": lambda x, n: ops.tile(x, n),
    "update": lambda x, new_x: x.assign(new_x),
    "update_add": lambda x, increment: x.assign_add(increment),
    "update_sub": lambda x, decrement: x.assign_sub(decrement),
    "variable": _variable,
    "zeros": lambda shape, dtype=None, name=None: _variable(np.zeros(shape), dtype, name),
    "zeros_like": lambda x, dtype=None, name=None: ops.zeros_like(x, dtype),
}
