"""The shapes and types of a function's results, found without computing anything."""

import re
from collections.abc import Callable
from typing import Any

from keras.src import tree
from keras.src.backend.common import KerasTensor, StatelessScope, SymbolicScope

from keras_tindra.src.advice import in_keras_terms
from tindra import Array, _core

# Stand-ins for an unknown extent. An extent of a result is unknown if it differs between the two.
_TRIAL_EXTENTS = (101, 127)
_INTEGER = re.compile(r"(?<![\w.])(\d+)(?!\w|\.\d)")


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


def _with_none(text: str, extent: int, other_text: str, other_extent: int) -> str:
    """One trial's message, with None where each trial's has its own stand-in.

    A real extent is the same in both. Any other difference gets a note instead.
    """
    parts, other_parts = _INTEGER.split(text), _INTEGER.split(other_text)
    pairs = list(zip(parts, other_parts, strict=False))
    stand_ins = str(extent), str(other_extent)
    if len(parts) == len(other_parts) and all(a == b or (a, b) == stand_ins for a, b in pairs):
        return "".join(a if a == b else "None" for a, b in pairs)
    return f"{text}\n\nTo infer shapes, each extent that is None was given the value {extent}."


def _trial(function: Callable[..., Any], arguments: Any, extent: int, other_extent: int) -> Any:
    try:
        return _trace(function, arguments, extent)
    except Exception as error:
        if len(error.args) == 1 and isinstance(text := error.args[0], str):
            other_text = ""
            try:
                _trace(function, arguments, other_extent)
            except Exception as other:
                other_text = str(other.args[0]) if other.args else ""
            error.args = (_with_none(text, extent, other_text, other_extent),)
        raise


def compute_output_spec(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    arguments = args, kwargs
    unknown = any(isinstance(x, KerasTensor) and None in x.shape for x in tree.flatten(arguments))
    with StatelessScope(), SymbolicScope(), in_keras_terms():
        if unknown:
            first = _trial(function, arguments, *_TRIAL_EXTENTS)
            second = _trial(function, arguments, *reversed(_TRIAL_EXTENTS))
        else:
            first = second = _trace(function, arguments, _TRIAL_EXTENTS[0])
    return tree.map_structure(_agreed, first, second)
