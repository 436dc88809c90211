"""The shapes and types of a function's results, found without computing anything."""

from collections.abc import Callable
from typing import Any

from keras.src import tree
from keras.src.backend.common import KerasTensor, StatelessScope, SymbolicScope

from keras_tindra.src.advice import in_keras_terms
from tindra import Array, _core

# Stand-ins for an unknown extent. An extent of a result is unknown if it differs between the two.
_TRIAL_EXTENTS = (101, 127)


def _trace(function: Callable[..., Any], arguments: Any, extent: int) -> Any:
    def stand_in(x: Any) -> Any:
        if not isinstance(x, KerasTensor):
            return x
        return _core.placeholder([extent if n is None else n for n in x.shape], x.dtype)

    args, kwargs = tree.map_structure(stand_in, arguments)
    return function(*args, **kwargs)


def _agreed(first: Any, second: Any) -> Any:
    if not isinstance(first, Array):
        return first
    shape = [m if m == n else None for m, n in zip(first.shape, second.shape, strict=True)]
    return KerasTensor(shape, first.dtype.name)


def compute_output_spec(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    arguments = args, kwargs
    unknown = any(isinstance(x, KerasTensor) and None in x.shape for x in tree.flatten(arguments))
    with StatelessScope(), SymbolicScope(), in_keras_terms():
        first = _trace(function, arguments, _TRIAL_EXTENTS[0])
        second = _trace(function, arguments, _TRIAL_EXTENTS[1]) if unknown else first
    return tree.map_structure(_agreed, first, second)
