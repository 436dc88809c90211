"""Restates the advice in the engine's errors, which names Tindra's functions, for Keras's users."""

import contextlib
import functools
import re
from collections.abc import Iterator
from typing import Any

from keras_tindra.src.layer import is_embedding
from keras_tindra.src.wrapping import Function

_TRACED = "while Keras compiles a step or infers shapes"
_EAGERLY = (
    "To run the code as it is, but slowly, pass `run_eagerly=True` to `compile`, and give a layer "
    "a `compute_output_shape`."
)
_NO_VALUE = r"cannot read the value of a traced ({}) array: .*? to branch on it"

# The first that matches is used.
_RESTATED = {
    _NO_VALUE.format(r"bool\(\)"): (
        f"Python cannot branch on a tensor, which has no value {_TRACED}. In place of `if`, `and`, "
        "`or` or `while`, use `keras.ops.where`, `keras.ops.cond` or `keras.ops.while_loop`. "
        + _EAGERLY
    ),
    _NO_VALUE.format(r"u?int\d+\(\)"): (
        rf"Python cannot read this \1 tensor, which has no value {_TRACED}. To loop that many "
        "times, use `keras.ops.while_loop` with a Python int as `maximum_iterations`, which its "
        "gradient needs. To compute with it, use `keras.ops`. " + _EAGERLY
    ),
    _NO_VALUE.format(r"\w+\(.*?\)"): (
        rf"Python cannot read this \1 tensor, which has no value {_TRACED}. In place of `float`, "
        "`math`, `.numpy()` or `.item()`, compute with `keras.ops`. " + _EAGERLY
    ),
    r"NumPy cannot read the value of a traced (.*?) array\. .*? first": (
        rf"NumPy cannot read this \1 tensor, which has no value {_TRACED}. Use the function of the "
        "same name in `keras.ops`, which also keeps the gradient."
    ),
    r"Use Tindra's or keras\.ops's function instead; .*? `stop_gradient`": (
        "Use `keras.ops` instead. To read it with no gradient, pass it through "
        "`keras.ops.stop_gradient` first."
    ),
    r"subscript: received a traced bool index, .*? on any mask": (
        f"A boolean mask gives a shape that depends on values, which are unknown {_TRACED}. Keep "
        "the shape with `keras.ops.where(mask, x, 0)`. " + _EAGERLY
    ),
    r"nonzero: received a traced array, .*? the result's shape": (
        f"`nonzero` gives a shape that depends on values, which are unknown {_TRACED}. Keep the "
        "shape with `keras.ops.where(mask, x, 0)`. " + _EAGERLY
    ),
    r"dynamic_slice takes any traced start": (
        "`keras.ops.slice` takes a tensor for its start, and `keras.ops.where` can mask the rest. "
        + _EAGERLY
    ),
    r"an array cannot be changed; .*? can be assigned": (
        "A tensor cannot be changed. `keras.ops.where`, `keras.ops.scatter_update` and "
        "`keras.ops.slice_update` make a new one, and a weight has `assign`."
    ),
    r"while_loop: a loop with no bound .*? custom_vjp or stop_gradient": (
        "A loop has a gradient only if it has a fixed limit. Give `keras.ops.while_loop` a Python "
        "int as `maximum_iterations`. A `keras.ops.fori_loop` with a tensor as a bound has no such "
        "limit, so write it as that `while_loop`. If the loop needs no gradient, pass its result "
        "through `keras.ops.stop_gradient`."
    ),
}
_OUT_OF_RANGE = (
    r"\b(embedding|sparse_categorical_cross_entropy): "
    r"index (-?\d+) is out of range for an axis of size (\d+)"
)


@contextlib.contextmanager
def in_keras_terms() -> Iterator[None]:
    """An error keeps its type, its traceback and whatever Keras has added to its message."""
    try:
        yield
    except (TypeError, NotImplementedError) as error:
        if len(error.args) == 1 and isinstance(text := error.args[0], str):
            pattern = next((each for each in _RESTATED if re.search(each, text)), None)
            if pattern:
                error.args = (re.sub(pattern, _RESTATED[pattern], text),)
        raise


def _bad_id(model: Any, index: int, size: int) -> str | None:
    """The device reports only the table's size, which several layers may share."""
    layers = [x for x in model._flatten_layers() if is_embedding(x)]
    names = sorted(repr(x.name) for x in layers if getattr(x, "input_dim", None) == size)
    if not names:
        return None
    if len(names) == 1:
        subject = f"The `Embedding` layer {names[0]}"
    else:
        subject = f"One of the `Embedding` layers {', '.join(names[:-1])} and {names[-1]}"
    remedy = (
        "Make `input_dim` larger than the largest id."
        if index >= 0
        else "To pad, use the id 0 with `mask_zero=True`."
    )
    return (
        f"{subject} received the id {index}, but its `input_dim` is {size}, so ids must be from 0 "
        f"to {size - 1}. {remedy}"
    )


def _bad_label(label: int, classes: int) -> str:
    remedy = "Number the classes from 0, and give the last layer one unit for each."
    if classes == 1:
        remedy = "For two classes and one unit, use `binary_crossentropy`."
    return (
        f"`sparse_categorical_crossentropy` received the label {label}, but the number of classes "
        f"in the predictions is {classes}, so labels must be from 0 to {classes - 1}. {remedy} To "
        "skip a label, pass it to the loss as `ignore_class`."
    )


def explaining_indices(method: Function) -> Function:
    """For a model's method. An `IndexError` comes after the layer's call, at the next read."""

    @functools.wraps(method)
    def wrapper(model: Any, /, *args: Any, **kwargs: Any) -> Any:
        try:
            return method(model, *args, **kwargs)
        except IndexError as error:
            if found := re.search(_OUT_OF_RANGE, text := str(error)):
                index, size = int(found[2]), int(found[3])
                is_id = found[1] == "embedding"
                if advice := _bad_id(model, index, size) if is_id else _bad_label(index, size):
                    error.args = (text.replace(found[0], advice),)
            raise

    return wrapper
