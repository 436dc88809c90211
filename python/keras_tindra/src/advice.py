"""Restates the advice in the engine's errors, which names Tindra's functions, for Keras's users."""

import contextlib
import re
from collections.abc import Iterator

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
        "times, use `keras.ops.fori_loop`, and to compute with it, use `keras.ops`. " + _EAGERLY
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
    r"give it max_steps, or use jvp, custom_vjp or stop_gradient": (
        "give `keras.ops.while_loop` a `maximum_iterations`, or pass what enters the loop through "
        "`keras.ops.stop_gradient`"
    ),
}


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
