"""Compiled branches and loops over Python's values.

The engine wants both branches, or both ends of an iteration, to have the same types. A program
may start a sum at 0 or a `TensorArray` empty, so a first trace may only find out what those are.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import tindra
from tindra import Array, _core
from tindra.tf import nest
from tindra.tf._tensor_array import TensorArray
from tindra.tf._tensors import NUMBERS, is_variable, tensor

ABSENT: Any = object()  # A value that is never used, and so may take any type.
# While its condition is known, a loop is unrolled this far, which lets gradients through it.
_MOST_UNROLLED = 256


class _Differ(Exception):
    def __init__(self, values: Any) -> None:
        self.values = values


def is_traced(x: Any) -> bool:
    return bool(getattr(tensor(x) if is_variable(x) else x, "_is_traced", False))


def is_staged(*values: Any) -> bool:
    """Keras finds shapes with traced tensors but no trace."""
    return _core.is_tracing() or any(map(is_traced, nest.flatten(values)))


def _array(leaf: Any) -> Any:
    if isinstance(leaf, TensorArray):
        return leaf.carried()
    is_numeric = isinstance(leaf, (Array, *NUMBERS, np.ndarray, np.number)) or is_variable(leaf)
    return tensor(leaf) if is_numeric else None


def _arrays(values: Any) -> list[Array]:
    return [x for x in map(_array, nest.flatten(values)) if x is not None]


def _holding(values: Any, arrays: Any) -> Any:
    """`values` with other arrays in place of its own."""
    others: Iterator[Array] = iter(arrays)

    def replaced(leaf: Any) -> Any:
        if isinstance(leaf, TensorArray):
            return leaf.identity() if leaf.carried() is None else leaf.carrying(next(others))
        return leaf if _array(leaf) is None else next(others)

    return nest.map_structure(replaced, values)


def _types(values: Any) -> Any:
    if nest.is_nested(values):
        is_dict = isinstance(values, dict)
        return {k: _types(v) for k, v in values.items()} if is_dict else list(map(_types, values))
    if (x := _array(values)) is not None:
        return f"{x.dtype}{x.shape}"
    return "an empty TensorArray" if isinstance(values, TensorArray) else values


def _conformed(value: Any, model: Any) -> Any:
    """`value`, whose parts that have no type of their own take that of `model`."""
    if value is ABSENT or (isinstance(value, TensorArray) and value.carried() is None):
        blank = _holding(model, [tindra.zeros(x.shape, dtype=x.dtype) for x in _arrays(model)])
        return value if model is ABSENT else blank
    if isinstance(value, dict) and isinstance(model, dict) and value.keys() == model.keys():
        return {key: _conformed(value[key], model[key]) for key in value}
    if all(isinstance(x, list | tuple) for x in (value, model)) and len(value) == len(model):
        items = list(map(_conformed, value, model))
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    if type(value) in NUMBERS and (x := _array(model)) is not None:
        return tindra.full(x.shape, value, dtype=tindra.result_type(x, value))
    return value


def branch(predicate: Any, if_true: Callable[[], Any], if_false: Callable[[], Any]) -> Any:
    first: Any = None
    second = ABSENT

    def run_first() -> list[Array]:
        nonlocal first
        first = if_true() if second is ABSENT else _conformed(if_true(), second)
        return _arrays(first)

    def run_second() -> list[Array]:
        values = _conformed(if_false(), first)
        if _types(values) != _types(first):
            raise _Differ(values)
        return _arrays(values)

    for _ in range(2):
        try:
            arrays = tindra.cond(truth(predicate), run_first, run_second)
            return _holding(first, arrays)
        except _Differ as difference:
            second = difference.values
    raise TypeError(f"The branches give {_types(first)} and {_types(second)}, expected the same")


def truth(x: Any) -> Array:
    return tindra.reshape(tensor(tensor(x), tindra.bool), ())


def _loop(run: Callable[..., Any], initial: Any) -> Any:
    """`run` takes the first carry, and the functions from a carry to values and back."""

    def to_carry(values: Any) -> list[Array]:
        values = _conformed(values, initial)
        if _types(values) != _types(initial):
            raise _Differ(values)
        return _arrays(values)

    def to_values(carry: Any) -> Any:
        return _holding(initial, carry)

    while True:
        try:
            return run(_arrays(initial), to_values, to_carry)
        except _Differ as difference:
            before, initial = _types(initial), _conformed(initial, difference.values)
            if _types(initial) == before:
                raise TypeError(
                    f"An iteration turns {before} into {_types(difference.values)}, expected the "
                    "same shapes and types"
                ) from None


def scan(step: Callable[[Any, Any], tuple[Any, Any]], initial: Any, xs: Any) -> Any:
    def run(carry: Any, to_values: Any, to_carry: Any) -> Any:
        def body(carry: Any, x: Any) -> tuple[Any, Any]:
            values, y = step(to_values(carry), x)
            return to_carry(values), y

        carry, ys = tindra.scan(body, carry, xs)
        return to_values(carry), ys

    return _loop(run, initial)


def compiled_while(test: Any, step: Any, initial: Any, limit: int | None) -> Any:
    def run(carry: Any, to_values: Any, to_carry: Any) -> Any:
        return to_values(
            tindra.while_loop(
                lambda carry: truth(test(to_values(carry))),
                lambda carry: to_carry(step(to_values(carry))),
                carry,
                limit,
            )
        )

    return _loop(run, initial)


def repeat(
    test: Callable[[Any], Any], step: Callable[[Any], Any], values: Any, limit: int | None = None
) -> Any:
    """Loops in Python for as long as it can, and compiles the rest."""
    done = 0
    while limit is None or done < limit:
        goes_on = test(values)
        is_long = done >= _MOST_UNROLLED and isinstance(goes_on, Array) and _core.is_tracing()
        if is_traced(goes_on) or is_long:
            return compiled_while(test, step, values, None if limit is None else limit - done)
        if not goes_on:
            break
        values, done = step(values), done + 1
    return values
