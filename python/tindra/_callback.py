"""`callback`: calling Python from a compiled function."""

from collections.abc import Callable
from typing import Any

from tindra import _core, _tree
from tindra._core import DType


def callback(f: Callable[..., Any], like: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Calls a Python function on NumPy arrays, at each run of a compiled function.

    The program waits for the device there. A call whose results nothing uses is dropped. A
    derivative through it is an error, unless `custom_vjp` gives a rule.

    Args:
        f: The function. It must not compute with Tindra, or wait for a thread that does. If it
            raises, the program assigns no variable.
        like: The structure of its results. For each, give an array of its shape and type, or just
            the type of a scalar.
        *args: Its arguments, in which arrays and variables become NumPy's arrays.
        **kwargs: Its keyword arguments, likewise.
    """
    import numpy as np

    if not callable(f):
        raise TypeError(f"callback: received {type(f).__name__}, expected a function")
    models, structure = _tree.flatten(like, lambda leaf: leaf is not None)
    types = [_type_of(model) for model in models]
    cells, around = _tree.flatten((args, kwargs), _is_variable)
    arrays, arguments = _tree.arrays(_tree.unflatten(around, [cell.value for cell in cells]))
    given = [(x.shape, x.dtype) for x in arrays]

    def call(buffers: list[bytearray]) -> list[bytes]:
        pairs = zip(buffers, given, strict=True)
        values = [np.frombuffer(data, dtype).reshape(shape) for data, (shape, dtype) in pairs]
        positional, named = _tree.unflatten(arguments, values)
        returned = _tree.spread(_as_nested(f(*positional, **named), like), structure, _RETURNED)
        return [_checked(np.asarray(x), *wanted) for x, wanted in zip(returned, types, strict=True)]

    stand_ins = [_core.zeros(shape, dtype=dtype) for shape, dtype in types]
    results = _core.callback(call, arrays, stand_ins)
    if not _core.is_tracing() and not any(x._is_traced for x in arrays):
        _core.evaluate(*results)
    return _tree.unflatten(structure, results)


_RETURNED = "callback: what the function returns"


def _is_variable(leaf: object) -> bool:
    """Tindra's or Keras's. Left as they are, they would be read outside the program."""
    return not isinstance(leaf, type) and hasattr(leaf, "assign") and hasattr(leaf, "value")


def _type_of(model: Any) -> tuple[tuple[int, ...], DType]:
    is_type = isinstance(model, (str, type)) or not hasattr(model, "shape")
    return () if is_type else tuple(model.shape), _core.dtype_of("callback", model)


def _as_nested(result: Any, like: Any) -> Any:
    """`result` with an array wherever `like` has a leaf, so that a list of numbers is one."""
    import numpy as np

    if not isinstance(like, (tuple, list, dict)):
        return np.asarray(result)
    if isinstance(like, dict) and isinstance(result, dict) and like.keys() == result.keys():
        return {key: _as_nested(result[key], like[key]) for key in like}
    if isinstance(result, (tuple, list)) and len(result) == len(like):
        return list(map(_as_nested, result, like))
    raise TypeError(f"{_RETURNED} is a {type(result).__name__}, expected the structure of {like!r}")


def _checked(value: Any, shape: tuple[int, ...], dtype: DType) -> bytes:
    import numpy as np

    kinds = "biuf" if _core.result_type(dtype, 1.0) == dtype else "biu"
    if _core.result_type(dtype, 1j) == dtype:
        kinds += "c"
    if value.shape != shape or not (value.dtype.kind in kinds or value.dtype == np.dtype(dtype)):
        raise TypeError(f"{_RETURNED} is {value.dtype}{value.shape}, expected {dtype}{shape}")
    converted = value.astype(dtype)
    if kinds == "biu" and not np.array_equal(converted, value):
        raise OverflowError(f"{_RETURNED} holds a number that {dtype} cannot")
    return bytes(converted.tobytes())
