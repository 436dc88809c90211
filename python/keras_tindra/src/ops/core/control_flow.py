"""Branches, loops and maps."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

from keras.src import tree
from keras.src.backend.common import (
    StatelessScope,
    get_keras_mask,
    get_stateless_scope,
    set_keras_mask,
)

import tindra
from keras_tindra.src import added_losses, random
from keras_tindra.src.added_losses import Added
from keras_tindra.src.tensors import cast, convert_to_tensor, is_scalar, nested_tensors
from tindra import Array, _core


class _RecordingScope(StatelessScope):  # type: ignore[misc]
    """Starts from the values of `outer`, if any, and notes which variables are assigned."""

    def __init__(self, outer: Any, assigned: dict[int, Any]) -> None:
        super().__init__(collect_losses=outer is None or outer.collect_losses)
        if outer is not None:
            self.state_mapping = dict(outer.state_mapping)
            self.losses = outer.losses
        self._assigned = assigned

    def add_update(self, update: tuple[Any, Array]) -> None:
        self._assigned[id(update[0])] = update[0]
        super().add_update(update)


# Branches


class _EffectsFound(Exception):
    """A body has effects for which the results that were traced before it have no place."""


def _traced_cond(pred: Array, *branches: Callable[[], Any]) -> Any:
    """Masks, added losses and assignments in a StatelessScope are out of `tindra.cond`'s sight.

    So both branches give all of them as further results.
    """
    scope = get_stateless_scope()
    assigned: dict[int, Any] = {}
    added: list[list[Added]] = [[], []]
    unmasked: dict[int, Array] = {}  # For each result that some branch masks.

    def trace(index: int) -> Any:
        expected = len(assigned), len(added[index]), len(unmasked)
        inner = None if scope is None else _RecordingScope(scope, assigned)
        with inner or contextlib.nullcontext(), added_losses.withheld() as added[index]:
            result = nested_tensors(branches[index]())
        masks = {i: get_keras_mask(x) for i, x in enumerate(tree.flatten(result))}
        masks = {i: cast(mask, "bool") for i, mask in masks.items() if mask is not None}
        unmasked.update({i: tindra.ones(mask.shape, dtype="bool") for i, mask in masks.items()})
        if index == 1 and expected != (len(assigned), len(added[index]), len(unmasked)):
            raise _EffectsFound
        losses = [added_losses.zeros_for(each) for each in added]
        losses[index] = [each.loss for each in added[index]]
        state = {} if inner is None else inner.state_mapping
        values = [state.get(key, each.value) for key, each in assigned.items()]
        return result, unmasked | masks, losses, values

    while True:
        with contextlib.suppress(_EffectsFound):
            result, masks, losses, values = tindra.cond(pred, lambda: trace(0), lambda: trace(1))
            break
    for i, mask in masks.items():
        set_keras_mask(tree.flatten(result)[i], mask)
    added_losses.hand_back(added[0] + added[1], losses[0] + losses[1])
    for variable, value in zip(assigned.values(), values, strict=True):
        variable.assign(value)
    return result


def _flag(x: Any) -> Array:
    return tindra.reshape(cast(x, "bool"), ())


def cond(pred: Any, true_fn: Callable[[], Any], false_fn: Callable[[], Any]) -> Any:
    if isinstance(pred, (bool, int)) or not (pred := _flag(pred))._is_traced:
        return true_fn() if pred else false_fn()
    return _traced_cond(pred, true_fn, false_fn)


def switch(index: Any, branches: Sequence[Callable[..., Any]], *operands: Any) -> Any:
    if not branches:
        raise ValueError("switch: received no branches, expected at least one")
    index, operands = convert_to_tensor(index), nested_tensors(operands)

    def among(first: int, end: int) -> Any:
        if end - first == 1:
            return branches[first](*operands)
        middle = (first + end) // 2
        return cond(index < middle, lambda: among(first, middle), lambda: among(middle, end))

    return among(0, len(branches))


# Loops


class _CarryPromoted(Exception):
    """A Python number that starts a carry turns out to need another type."""


def _loop(run: Callable[[Any, Callable[[Any], Any]], Any], init: Any) -> Any:
    """`run(carry, settled)`, whose body passes the next carry through `settled`.

    As on JAX, a Python number in `init` takes the type that the body gives it.
    """
    leaves = tree.flatten(init)

    def settled(carry: Any) -> Any:
        results = tree.flatten(carry)
        if len(results) != len(leaves):
            return carry  # The engine's error describes both structures.
        for i, (first, result) in enumerate(zip(leaves, results, strict=True)):
            if first is None or result is None:
                continue
            dtype = convert_to_tensor(first).dtype
            results[i] = convert_to_tensor(result, dtype if is_scalar(result) else None)
            if is_scalar(first) and results[i].dtype != dtype:
                leaves[i] = cast(first, tindra.result_type(first, results[i]))
                raise _CarryPromoted
        return tree.pack_sequence_as(carry, results)

    while True:
        try:
            return run(nested_tensors(tree.pack_sequence_as(init, leaves)), settled)
        except _CarryPromoted:
            continue


def scan(
    f: Callable[[Any, Any], tuple[Any, Any]],
    init: Any,
    xs: Any = None,
    length: int | None = None,
    reverse: bool = False,
    unroll: int = 1,
) -> tuple[Any, Any]:
    # Keras's tests hold every backend to these three phrases.
    if not callable(f):
        raise TypeError(f"scan: `f` should be a callable. Received {type(f).__name__}")
    if not isinstance(unroll, bool) and not (isinstance(unroll, int) and unroll > 0):
        raise ValueError(
            f"scan: `unroll` must be an positive integer or boolean. Received {unroll}"
        )
    if xs is None and length is None:
        raise ValueError("scan: received no `xs` to scan over and no `length`, expected either")

    def run(first: Any, settled: Callable[[Any], Any]) -> tuple[Any, Any]:
        def turn(carry: Any, x: Any) -> tuple[Any, Any]:
            carry, y = f(carry, x)
            return settled(carry), nested_tensors(y)

        return added_losses.scan(turn, first, nested_tensors(xs), length, reverse)

    result: tuple[Any, Any] = _loop(run, init)
    return result


def _traced_while(
    going: Callable[[Any], Array], advance: Callable[[Any], Any], init: Any, bound: int | None
) -> Any:
    added: list[Added] = []

    def run(first: Any, settled: Callable[[Any], Any]) -> Any:
        """The carry also holds the sum of each loss that the body adds."""

        def turn(carry: Any) -> Any:
            nonlocal added
            with added_losses.withheld() as added:
                state = settled(advance(carry[0]))
            if len(added) != len(carry[1]):
                raise _EffectsFound
            return state, [total + each.loss for total, each in zip(carry[1], added, strict=True)]

        while True:
            with contextlib.suppress(_EffectsFound):
                start = first, added_losses.zeros_for(added)
                last, totals = tindra.while_loop(lambda carry: going(carry[0]), turn, start, bound)
                break
        added_losses.hand_back(added, totals)
        return last

    return _loop(run, init)


def _is_traced(x: Any) -> bool:
    return x is not None and not is_scalar(x) and convert_to_tensor(x)._is_traced


def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Any,
    maximum_iterations: Any = None,
) -> Any:
    several = isinstance(loop_vars, (list, tuple))
    state = tuple(loop_vars) if several else (loop_vars,)

    def going(current: Any) -> Array:
        return _flag(cond(*current))

    def advance(current: Any) -> Any:
        result = body(*current)
        return tuple(result) if several and isinstance(result, (list, tuple)) else (result,)

    if _is_traced(maximum_iterations):
        _, state = _traced_while(
            lambda pair: (pair[0] > 0) & going(pair[1]),
            lambda pair: (pair[0] - 1, advance(pair[1])),
            (maximum_iterations, state),
            None,
        )
        return state if several else state[0]

    left = None if maximum_iterations is None else max(int(maximum_iterations), 0)
    # Outside a trace it is Python's loop, whose body may read values and which has gradients.
    while left != 0:
        if _core.is_tracing() or (flag := going(nested_tensors(state)))._is_traced:
            state = _traced_while(going, advance, state, left)
            break
        if not flag:
            break
        state, left = advance(nested_tensors(state)), left and left - 1
    return nested_tensors(state if several else state[0])


def fori_loop(lower: Any, upper: Any, body_fun: Callable[[Any, Any], Any], init_val: Any) -> Any:
    if _is_traced(lower) or _is_traced(upper):
        end = convert_to_tensor(upper)
        return _traced_while(
            lambda pair: pair[0] < end,
            lambda pair: (pair[0] + 1, body_fun(*pair)),
            (lower, init_val),
            None,
        )[1]
    turns = tindra.arange(int(lower), max(int(lower), int(upper)), dtype="int32")
    return scan(lambda value, turn: (body_fun(turn, value), None), init_val, turns)[0]


# Maps


def map(f: Callable[[Any], Any], xs: Any) -> Any:
    return scan(lambda _, x: ((), f(x)), (), xs)[1]


def vectorized_map(function: Callable[[Any], Any], elements: Any) -> Any:
    """The instances share whatever `function` assigns, but each has random draws of its own."""
    assigned: dict[int, Any] = {}
    added: list[Added] = []
    arrays = nested_tensors(elements)
    count = next((len(x) for x in tree.flatten(arrays) if x is not None and x.ndim), 0)

    def without_effects(element: Any, number: Array) -> tuple[Any, list[Array], list[Array]]:
        nonlocal added
        scope = _RecordingScope(get_stateless_scope(), assigned)
        with scope, added_losses.withheld() as added, random.instance(number, count):
            result = nested_tensors(function(element))
        losses = [each.loss for each in added]
        return result, losses, [scope.state_mapping[key] for key in assigned]

    numbers = tindra.arange(count, dtype="uint32")
    results, losses, values = tindra.vmap(without_effects, out_axes=(0, 0, None))(arrays, numbers)
    added_losses.hand_back(added, (tindra.sum(loss, axis=0) for loss in losses))
    for variable, value in zip(assigned.values(), values, strict=True):
        variable.assign(value)
    return results


def _prefixes(combine: Callable[[list[Array], list[Array]], list[Array]], xs: list[Array]) -> Any:
    """Combines neighbours, scans those, and fills in the rest: linear work at logarithmic depth."""
    count = len(xs[0])
    if count < 2:
        return xs
    odds = _prefixes(combine, combine([x[: count - 1 : 2] for x in xs], [x[1::2] for x in xs]))
    evens = [x[:1] for x in xs]
    if count > 2:
        later = combine([x[: (count - 1) // 2] for x in odds], [x[2::2] for x in xs])
        evens = [tindra.concat(pair) for pair in zip(evens, later, strict=True)]

    def interleaved(even: Array, odd: Array) -> Array:
        pairs = tindra.stack([even[: len(odd)], odd], axis=1)
        return tindra.concat(
            [tindra.reshape(pairs, (2 * len(odd), *odd.shape[1:])), even[len(odd) :]]
        )

    return [interleaved(*pair) for pair in zip(evens, odds, strict=True)]


def associative_scan(
    f: Callable[[Any, Any], Any], elems: Any, reverse: bool = False, axis: int = 0
) -> Any:
    if not callable(f):
        raise TypeError(f"associative_scan: received {type(f).__name__}, expected a function")
    step = -1 if reverse else 1

    def leading(values: Any) -> list[Array]:
        return [tindra.moveaxis(convert_to_tensor(x), axis, 0) for x in tree.flatten(values)]

    def restored(arrays: list[Array]) -> Any:
        return tree.pack_sequence_as(elems, [tindra.moveaxis(x, 0, axis) for x in arrays])

    inputs = [x[::step] for x in leading(elems)]
    if len({len(x) for x in inputs}) != 1:
        raise ValueError(
            f"associative_scan: received the lengths {[len(x) for x in inputs]} along axis {axis}, "
            "expected tensors with the same first dimension there"
        )
    results = _prefixes(lambda a, b: leading(f(restored(a), restored(b))), inputs)
    return restored([x[::step] for x in results])
