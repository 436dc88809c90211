"""Conversion, indexed updates, control flow and derivatives."""

import builtins
from collections.abc import Callable, Sequence
from typing import Any

from keras.src import tree
from keras.src.backend.common import StatelessScope, get_stateless_scope
from keras.src.backend.common.backend_utils import standardize_argnums

import tindra
from keras_tindra.src.missing import missing_from
from keras_tindra.src.tensors import cast, convert_to_numpy, convert_to_tensor, ints, is_tensor
from tindra import Array

# fmt: off
__all__ = [
    "cast", "cond", "convert_to_numpy", "convert_to_tensor", "fori_loop", "grad", "is_tensor",
    "map", "scan", "scatter", "scatter_update", "shape", "slice", "slice_update", "stop_gradient",
    "switch", "unstack", "vectorized_map", "while_loop",
]
# fmt: on

__getattr__ = missing_from("keras.ops")

_COMBINE: dict[str | None, Any] = {
    None: "set",
    "add": "add",
    "max": "max",
    "min": "min",
    "mul": "multiply",
}


def _tensors(values: Any) -> Any:
    return tree.map_structure(convert_to_tensor, values, none_is_leaf=False)


def shape(x: Any) -> tuple[int, ...]:
    return tuple(x.shape) if hasattr(x, "shape") else convert_to_tensor(x).shape


def stop_gradient(variable: Any) -> Any:
    return tree.map_structure(lambda x: tindra.stop_gradient(convert_to_tensor(x)), variable)


def unstack(x: Any, num: int | None = None, axis: int = 0) -> list[Array]:
    return list(tindra.unstack(convert_to_tensor(x), axis=axis))


def scatter(indices: Any, values: Any, shape: Any) -> Array:
    values = convert_to_tensor(values)
    return scatter_update(tindra.zeros(ints(shape), dtype=values.dtype), indices, values, "add")


def scatter_update(inputs: Any, indices: Any, updates: Any, reduction: str | None = None) -> Array:
    if reduction not in _COMBINE:
        raise ValueError(f"scatter_update: received {reduction!r}, expected one of {[*_COMBINE]}")
    x, positions = convert_to_tensor(inputs), tindra.unstack(convert_to_tensor(indices), axis=-1)
    return tindra.scatter(x, positions, cast(updates, x.dtype), combine=_COMBINE[reduction])


def slice(inputs: Any, start_indices: Any, shape: Any) -> Array:
    x, extents = convert_to_tensor(inputs), list(ints(shape))
    for axis, extent in enumerate(extents):
        if extent == -1:
            extents[axis] = x.shape[axis] - int(start_indices[axis])
    return tindra.dynamic_slice(x, cast(start_indices, "int32"), extents)


def slice_update(inputs: Any, start_indices: Any, updates: Any) -> Array:
    x = convert_to_tensor(inputs)
    return tindra.dynamic_update_slice(x, cast(updates, x.dtype), cast(start_indices, "int32"))


def _stateless_cond(pred: Array, scope: Any, *branches: Callable[[], Any]) -> Any:
    """In a StatelessScope assignments go to the scope, out of sight of `tindra.cond`."""
    assigned: dict[int, Any] = {}
    outcomes = []
    for branch in branches:
        with _RecordingScope(scope, assigned) as inner:
            result = _tensors(branch())
        outcomes.append((result, inner.state_mapping))
    if_true, if_false = (
        (result, [values.get(key, variable.value) for key, variable in assigned.items()])
        for result, values in outcomes
    )
    result, values = tindra.cond(pred, lambda: if_true, lambda: if_false)
    for variable, value in zip(assigned.values(), values, strict=True):
        variable.assign(value)
    return result


class _RecordingScope(StatelessScope):  # type: ignore[misc]
    """Starts from the values of `outer`, and notes which variables are assigned."""

    def __init__(self, outer: Any, assigned: dict[int, Any]) -> None:
        super().__init__(collect_losses=outer.collect_losses)
        self.state_mapping = dict(outer.state_mapping)
        self.losses = outer.losses
        self._assigned = assigned

    def add_update(self, update: tuple[Any, Array]) -> None:
        self._assigned[id(update[0])] = update[0]
        super().add_update(update)


def cond(pred: Any, true_fn: Callable[[], Any], false_fn: Callable[[], Any]) -> Any:
    if isinstance(pred, (bool, int)):
        return true_fn() if pred else false_fn()
    pred = tindra.reshape(cast(pred, "bool"), ())
    if not pred._is_traced:
        return true_fn() if pred else false_fn()
    if (scope := get_stateless_scope()) is not None:
        return _stateless_cond(pred, scope, true_fn, false_fn)
    return tindra.cond(pred, lambda: _tensors(true_fn()), lambda: _tensors(false_fn()))


def switch(index: Any, branches: Sequence[Callable[..., Any]], *operands: Any) -> Any:
    index = convert_to_tensor(index)
    first, *others = branches
    if not others:
        return first(*operands)
    return cond(index <= 0, lambda: first(*operands), lambda: switch(index - 1, others, *operands))


def scan(
    f: Callable[[Any, Any], tuple[Any, Any]],
    init: Any,
    xs: Any = None,
    length: int | None = None,
    reverse: bool = False,
    unroll: int = 1,
) -> tuple[Any, Any]:
    return tindra.scan(
        lambda c, x: _tensors(f(c, x)), _tensors(init), _tensors(xs), length, reverse
    )


def map(f: Callable[[Any], Any], xs: Any) -> Any:
    return scan(lambda _, x: ((), f(x)), (), xs)[1]


vectorized_map = map


def fori_loop(lower: Any, upper: Any, body_fun: Callable[[Any, Any], Any], init_val: Any) -> Any:
    turns = tindra.arange(int(lower), builtins.max(int(lower), int(upper)), dtype="int32")
    return scan(lambda value, turn: (body_fun(turn, value), None), init_val, turns)[0]


def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Any,
    maximum_iterations: Any = None,
) -> Any:
    several = isinstance(loop_vars, (list, tuple))
    state = _tensors(tuple(loop_vars) if several else (loop_vars,))

    def advance(current: Any) -> Any:
        result = body(*current)
        return _tensors(tuple(result) if several and tree.is_nested(result) else (result,))

    def advance_if_going(current: Any, _: None) -> tuple[Any, None]:
        going = cast(cond(*current), "bool")
        return tindra.cond(going, lambda: advance(current), lambda: current), None

    turns_left = float("inf") if maximum_iterations is None else int(maximum_iterations)
    while turns_left > 0:
        going = cast(cond(*state), "bool")
        if going._is_traced:
            if maximum_iterations is None:
                raise NotImplementedError(
                    "In a compiled step, keras.ops.while_loop needs maximum_iterations on Tindra"
                )
            state, _ = tindra.scan(advance_if_going, state, length=int(turns_left))
            break
        if not going:
            break
        state, turns_left = advance(state), turns_left - 1
    return state if several else state[0]


def grad(f: Callable[..., Any], argnums: Any = 0) -> Callable[..., Any]:
    def total(*args: Any, **kwargs: Any) -> Array:
        return tindra.sum(convert_to_tensor(f(*args, **kwargs)))

    def gradient(*args: Any, **kwargs: Any) -> Any:
        positions = standardize_argnums(argnums, len(args))
        arguments = [_tensors(x) if i in positions else x for i, x in enumerate(args)]
        gradients = tindra.grad(total, positions)(*arguments, **kwargs)
        return gradients[0] if isinstance(argnums, int) else gradients

    return gradient
