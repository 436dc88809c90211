"""Branches and loops. They run in Python if their operands are known, and are compiled if not.

`parallel_iterations` and `swap_memory` steer TensorFlow's scheduler, and change no result.
"""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

import tindra
from tindra.tf import _staging, nest
from tindra.tf._tensors import NUMBERS, RaggedTensor, as_dtype, moved, op, tensor

_Function = Callable[..., Any]


def _with_tensors(values: Any) -> Any:
    return nest.map_structure(lambda x: tensor(x) if type(x) in NUMBERS else x, values)


@op
def cond(pred: Any, true_fn: _Function, false_fn: _Function) -> Any:
    """What `true_fn` or `false_fn` returns, as `pred` says."""
    if _staging.is_traced(pred):
        return _staging.branch(pred, true_fn, false_fn)
    return true_fn() if pred else false_fn()


@op
def case(pred_fn_pairs: Any, default: _Function | None = None) -> Any:
    """Calls the first function in `pred_fn_pairs` whose condition holds, or else `default`."""
    pairs = list(pred_fn_pairs)
    chain = default or pairs.pop()[1]
    for pred, f in reversed(pairs):
        chain = functools.partial(cond, pred, f, chain)
    return chain()


@op
def switch_case(branch_index: Any, branch_fns: Any, default: _Function | None = None) -> Any:
    """Calls the one of `branch_fns` at `branch_index`, or else `default`."""
    numbered = branch_fns if isinstance(branch_fns, dict) else {}
    if not numbered:
        numbered = dict(enumerate(branch_fns) if callable(branch_fns[0]) else branch_fns)
    return case([(tensor(branch_index) == i, numbered[i]) for i in sorted(numbered)], default)


@op
def while_loop(
    cond: _Function,
    body: _Function,
    loop_vars: Any,
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    *,
    swap_memory: bool = False,
    maximum_iterations: Any = None,
) -> Any:
    """Replaces `loop_vars` by `body` of them while `cond` holds, at most `maximum_iterations`
    times.

    Shapes may change only while the loop runs in Python, whatever `shape_invariants` allows.
    """

    def step(values: Any) -> Any:
        result = body(*values)
        is_bare = len(values) == 1 and not (isinstance(result, list | tuple) and len(result) == 1)
        return nest.pack_sequence_as(values, nest.flatten([result] if is_bare else result))

    limit = None if maximum_iterations is None else int(maximum_iterations)
    return _staging.repeat(lambda values: cond(*values), step, _with_tensors(loop_vars), limit)


def _sequences(elems: Any) -> Any:
    """A list of numbers is one sequence, and any other structure holds several."""
    is_plain = isinstance(elems, list) and all(type(x) in NUMBERS for x in nest.flatten(elems))
    return tensor(elems) if is_plain else nest.map_structure(tensor, elems)


def _scan(step: _Function, carry: Any, xs: Any) -> Any:
    count = len(nest.flatten(xs)[0])
    if _staging.is_staged(carry, xs) or count == 0:
        return _staging.scan(step, carry, xs)
    ys = []
    for i in range(count):
        carry, y = step(carry, nest.map_structure(lambda x, i=i: x[i], xs))
        ys.append(y)
    return carry, nest.map_structure(lambda *rows: moved("stack", list(map(tensor, rows))), *ys)


@op
def map_fn(
    fn: _Function,
    elems: Any,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    *,
    swap_memory: bool = False,
    fn_output_signature: Any = None,
) -> Any:
    """Stacks `fn` of each row of `elems`.

    `fn_output_signature`, or the older `dtype`, gives the results' types.
    """
    if isinstance(elems, RaggedTensor):
        rows = list(map(fn, elems))
        return RaggedTensor(moved("concat", rows), np.array(list(map(len, rows))))
    results = _scan(lambda _, x: ((), fn(x)), (), _sequences(elems))[1]
    if (signature := fn_output_signature or dtype) is None:
        return results
    kinds = [as_dtype(getattr(x, "dtype", x)) for x in nest.flatten(signature)]
    typed = [tensor(*each) for each in zip(nest.flatten(results), kinds, strict=True)]
    return nest.pack_sequence_as(signature, typed)


def vectorized_map(fn: _Function, elems: Any, fallback_to_while_loop: bool = True) -> Any:
    """`fn` of all the rows of `elems` at once.

    Without `fallback_to_while_loop`, what cannot be vectorised is an error.
    """
    if not fallback_to_while_loop:
        return tindra.vmap(fn)(_sequences(elems))
    # `vmap` refuses a function that draws numbers or reads values. Any other fault shows again.
    with contextlib.suppress(TypeError, NotImplementedError):
        return tindra.vmap(fn)(_sequences(elems))
    return map_fn(fn, elems)


def _sliced(values: Any, key: Any) -> Any:
    return nest.map_structure(lambda x: x[key], values)


def _accumulate(fn: _Function, elems: Any, initializer: Any, reverse: bool, keeps: bool) -> Any:
    """The first carry, the last, and if `keeps` those that `fn` gave."""
    xs = _sliced(_sequences(elems), slice(None, None, -1 if reverse else 1))
    first = _sliced(xs, 0) if initializer is None else nest.map_structure(tensor, initializer)

    def step(carry: Any, x: Any) -> tuple[Any, Any]:
        carry = nest.pack_sequence_as(carry, nest.flatten(fn(carry, x)))
        return carry, carry if keeps else ()

    return first, *_scan(step, first, _sliced(xs, slice(1, None)) if initializer is None else xs)


@op
def scan(
    fn: _Function,
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    *,
    swap_memory: bool = False,
    reverse: bool = False,
) -> Any:
    """The running totals of `elems` by `fn(total, element)`, from `initializer`, and from the end
    if `reverse`.
    """
    first, _, totals = _accumulate(fn, elems, initializer, reverse, True)
    if initializer is None:
        totals = nest.map_structure(lambda a, b: moved("concat", [a[None], b]), first, totals)
    return _sliced(totals, slice(None, None, -1)) if reverse else totals


@op
def foldl(fn: _Function, elems: Any, initializer: Any = None) -> Any:
    """Folds `elems` from the first, by `fn(total, element)`, starting from `initializer`."""
    return _accumulate(fn, elems, initializer, False, False)[1]


@op
def foldr(fn: _Function, elems: Any, initializer: Any = None) -> Any:
    """Folds `elems` from the last, by `fn(total, element)`, starting from `initializer`."""
    return _accumulate(fn, elems, initializer, True, False)[1]
