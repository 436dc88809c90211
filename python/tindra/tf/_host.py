"""Python code that a compiled function calls each time it runs."""

import builtins
import sys
import time
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np

import tindra
from tindra import Array, _core
from tindra.tf import nest
from tindra.tf._documenting import documented, name_functions
from tindra.tf._function import NeedsValues, can_run_eagerly, require_values
from tindra.tf._snapshots import is_users, live
from tindra.tf._staging import is_staged
from tindra.tf._tensors import RaggedTensor, as_dtype, is_tensor, op, tensor

# A callback whose result nothing uses is dropped, so each effect reads and assigns a variable.
_tokens: dict[str, tindra.Variable] = {}


def effect(f: Callable[..., object], *values: Any) -> None:
    """Calls `f` with NumPy's values for the tensors: now, or at each run of the trace."""
    flat = nest.flatten(values)
    leaves = [tensor(x) if is_tensor(x) and not isinstance(x, RaggedTensor) else x for x in flat]
    arrays = {i: tindra.stop_gradient(x) for i, x in enumerate(leaves) if isinstance(x, Array)}
    others = [None if isinstance(x, Array) else x.numpy() if is_tensor(x) else x for x in leaves]

    def call(read: dict[int, Any], token: Any = None) -> Any:
        given = [np.asarray(read[i])[()] if i in read else x for i, x in enumerate(others)]
        f(*nest.pack_sequence_as(values, given))
        return token

    if _core.is_tracing():
        if (device := tindra.current_device().name) not in _tokens:
            _tokens[device] = tindra.Variable(0)
        token = _tokens[device]
        token.assign(tindra.callback(call, token.dtype, arrays, token.value))
    elif not is_staged(values):  # Otherwise Keras is only finding shapes.
        call(arrays)


def shown(value: Any, summarize: int = 3) -> str:
    if isinstance(value, np.ndarray | np.generic):
        edge = sys.maxsize // 4 if summarize < 0 else summarize
        formats: Any = {
            "bool": lambda x: str(int(x)),
            "float": lambda x: f"{x:.9g}",
            "int": str,
            "object": lambda x: f'"{shown(x)}"',
        }
        return np.array2string(
            np.asarray(value), sys.maxsize, formatter=formats, threshold=2 * edge, edgeitems=edge
        )
    if isinstance(value, list | tuple):
        items = ", ".join(repr(x) if isinstance(x, str) else shown(x, summarize) for x in value)
        return f"[{items}]" if isinstance(value, list) else f"({items})"
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


@op
def print(
    *inputs: Any, output_stream: Any = None, summarize: int = 3, sep: str = " ", end: str = "\n"
) -> None:
    """Prints `inputs` to `output_stream` at each run, with Python's `sep` and `end`, and
    `summarize` elements at each end of an axis.
    """

    def write(*values: Any) -> None:
        texts = [shown(x, summarize) for x in values]
        builtins.print(*texts, sep=sep, end=end, file=output_stream or sys.stderr, flush=True)

    effect(write, *inputs)


@op
def timestamp() -> Array:
    """The seconds since 1970, in float64."""
    require_values("tf.timestamp")
    return tindra.asarray(time.time(), dtype=tindra.float64)


def _typed(results: Any, types: Any, convert: Callable[[Any, Any], Any]) -> Any:
    if not isinstance(types, list | tuple):
        return None if types is None else convert(results, types)
    results = results if isinstance(results, list | tuple) else [results] * bool(types)
    return [convert(*each) for each in zip(results, types, strict=True)]


def _type_of(spec: Any) -> Any:
    return as_dtype(spec.dtype if hasattr(spec, "shape") else spec)


def _call_python(func: Callable[..., Any], inp: Any, types: Any, reads: bool) -> Any:
    func, inputs = live(func), [tensor(x) for x in inp]
    if not is_staged(inputs):
        results = func(*[x.numpy() for x in inputs] if reads else inputs)
        return _typed(results, types, lambda x, spec: tensor(x, _type_of(spec)))
    if can_run_eagerly() or (_core.is_tracing() and _core.is_differentiating()):
        raise NeedsValues("Only running a Python function tells the shapes of its results")
    is_library = isinstance(func, FunctionType) and not is_users(func)
    if _core.is_tracing() and not (reads or is_library):
        raise NeedsValues("tf.py_function may compute with tensors, where tf.numpy_function cannot")
    # Keras's compiled metrics come here. A result is a scalar unless a TensorSpec gives its shape.
    specs = nest.flatten(types)
    models = [tindra.zeros(getattr(x, "shape", ()), dtype=_type_of(x)) for x in specs]

    def call(*values: Any) -> Any:
        results = func(*values)
        arrays = nest.flatten(_typed(results, types, lambda x, _: np.asarray(x)))
        if [x.shape for x in arrays] != [x.shape for x in models]:
            raise ValueError(
                f"{getattr(func, '__name__', 'The Python function')} returned the shapes "
                f"{[x.shape for x in arrays]}, expected {[tuple(x.shape) for x in models]}. Give "
                "Tout as a tf.TensorSpec, or compile the model with run_eagerly=True"
            )
        return arrays

    outputs = tindra.callback(call, models, *map(tindra.stop_gradient, inputs))
    return outputs if isinstance(types, list | tuple) else outputs[0]


def _wrapping(reads: bool) -> Callable[..., Any]:
    def call(func: Any = None, inp: Any = None, Tout: Any = None, stateful: bool = True) -> Any:
        if inp is not None:
            return _call_python(func, inp, Tout, reads)
        if func is None:
            return lambda func: call(func, Tout=Tout)
        return lambda *args: _call_python(func, args, Tout, reads)

    return op(call)


numpy_function = py_func = documented(
    _wrapping(reads=True),
    "Calls `func` with `inp` as NumPy's values, for results of `Tout`. `stateful` has no effect.",
)
py_function = documented(
    _wrapping(reads=False),
    "Calls `func` with `inp` as tensors, for results of `Tout`. `stateful` has no effect.",
)


name_functions(globals())
