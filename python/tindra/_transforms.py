"""Derivatives, batching, loops and branches over arrays nested in tuples, lists and dicts."""

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from tindra import _core, _tree
from tindra._core import Array, Variable

if TYPE_CHECKING:
    from tindra.typing import ArrayLike


class _Loss:
    """Flattens what a differentiated function returns, and rebuilds it afterwards."""

    def __init__(self, operation: str, has_aux: bool) -> None:
        self._operation = operation
        self._has_aux = has_aux
        self._structure: _tree.Structure = None

    def flatten(self, result: Any) -> list[Array]:
        if self._has_aux and not (isinstance(result, (tuple, list)) and len(result) == 2):
            raise TypeError(
                f"{self._operation}: the function returned {type(result).__name__}, "
                "expected a pair (value, aux) because has_aux is true"
            )
        value = result[0] if self._has_aux else result
        if not isinstance(value, (Array, float)):
            raise TypeError(
                f"{self._operation}: the function's value is a {type(value).__name__}, "
                "expected a floating-point scalar"
            )
        value = _core.asarray(value)
        if value.dtype in (_core.complex64, _core.complex128):
            raise TypeError(
                f"{self._operation}: the function returned {value.dtype}, expected a real scalar; "
                "take its `real`, `imag` or `abs`, or use `vjp`"
            )
        leaves, self._structure = _tree.arrays((value, result[1]) if self._has_aux else value)
        return leaves

    def rebuild(self, values: list[Array]) -> Any:
        return _tree.unflatten(self._structure, values)


def _differentiable(operation: str, tree: Any) -> tuple[list[Array], _tree.Structure]:
    """Any leaf that stayed in the structure would come back as its own gradient."""
    for leaf in _tree.flatten(tree, lambda leaf: leaf is not None)[0]:
        if not _tree.is_numeric(leaf):
            advice = "; use variable_grad, or pass its value" if isinstance(leaf, Variable) else ""
            raise TypeError(
                f"{operation}: cannot differentiate with respect to a {type(leaf).__name__}, "
                f"expected arrays, which may be in tuples, lists and dicts{advice}"
            )
    return _tree.numbers(tree)


def value_and_grad(
    f: Callable[..., Any], /, argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., tuple[Any, Any]]:
    """Makes a function that returns `(f(*args), gradient)`.

    Args:
        f: A function that returns a real floating-point scalar.
        argnums: The position of the argument to differentiate for. The gradient is nested as that
            argument is. A sequence of positions gives a tuple of gradients.
        has_aux: Whether `f` returns `(scalar, aux)`, where `aux` is not differentiated.
    """
    positions = [argnums] if isinstance(argnums, int) else list(argnums)

    def differentiated(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        chosen = {p % len(args) for p in positions if -len(args) <= p < len(args)}
        if len(chosen) != len(positions):
            raise ValueError(
                f"grad: received argnums={argnums}, "
                f"expected distinct positions among {len(args)} positional arguments"
            )
        arrays, structure = _differentiable("grad", tuple(args[p] for p in positions))
        loss = _Loss("grad", has_aux)

        def flat(traced: list[Array]) -> list[Array]:
            arguments = list(args)
            for position, tree in zip(positions, _tree.unflatten(structure, traced), strict=True):
                arguments[position] = tree
            return loss.flatten(f(*arguments, **kwargs))

        values, leaves = _core.value_and_grad(flat, arrays)
        gradients = _tree.unflatten(structure, leaves)
        return loss.rebuild(values), gradients[0] if isinstance(argnums, int) else gradients

    return differentiated


def grad(
    f: Callable[..., Any], /, argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., Any]:
    """Makes a function that returns the gradient of `f`.

    Args:
        f: A function that returns a real floating-point scalar.
        argnums: The position of the argument to differentiate for. The gradient is nested as that
            argument is. A sequence of positions gives a tuple of gradients.
        has_aux: Whether `f` returns `(scalar, aux)`. The result is then `(gradient, aux)`.
    """
    both = value_and_grad(f, argnums, has_aux)

    def gradient(*args: Any, **kwargs: Any) -> Any:
        value, gradients = both(*args, **kwargs)
        return (gradients, value[1]) if has_aux else gradients

    return gradient


def variable_grad(
    f: Callable[[], Any], variables: Any, /, has_aux: bool = False, unconnected: str = "zero"
) -> tuple[Any, Any]:
    """Calls `f`, and returns `(value, gradients)` with respect to the variables that it reads.

    Args:
        f: A function of no arguments that returns a real floating-point scalar.
        variables: The variables, in tuples, lists and dicts. The gradients are nested likewise.
        has_aux: Whether `f` returns `(scalar, aux)`. The result is then
            `((scalar, aux), gradients)`.
        unconnected: What a variable that `f` does not depend on gets: zeros for "zero", and None
            for "none".
    """
    cells, structure = _tree.flatten(variables, lambda leaf: leaf is not None)
    for cell in cells:
        if not isinstance(cell, Variable):
            raise TypeError(f"variable_grad: received {type(cell).__name__}, expected a Variable")
    loss = _Loss("variable_grad", has_aux)
    values, gradients = _core.variable_grad(lambda _: loss.flatten(f()), cells, unconnected)
    return loss.rebuild(values), _tree.unflatten(structure, gradients)


def vjp(f: Callable[..., Any], primals: Sequence[Any], cotangents: Any, /) -> tuple[Any, Any]:
    """Reverse-mode differentiation: returns `f(*primals)`, and a cotangent for each primal.

    Args:
        f: A function of arrays, which may be nested.
        primals: The sequence of its arguments.
        cotangents: The weight of each result, nested as the results are.
    """
    arrays, structure = _differentiable("vjp", tuple(primals))
    seeds, results = _tree.numbers(cotangents)

    def flat(traced: list[Array]) -> list[Array]:
        result = f(*_tree.unflatten(structure, traced))
        return _tree.numbers_like(result, results, "vjp: the results do not match the cotangents")

    values, gradients = _core.vjp(flat, arrays, seeds)
    return _tree.unflatten(results, values), _tree.unflatten(structure, gradients)


def jvp(
    f: Callable[..., Any], primals: Sequence[Any], tangents: Sequence[Any], /
) -> tuple[Any, Any]:
    """Forward-mode differentiation: returns `f(*primals)`, and how that changes along `tangents`.

    Args:
        f: A function of arrays, which may be nested.
        primals: The sequence of its arguments.
        tangents: The direction of change, nested as `primals` is.
    """
    arrays, structure = _differentiable("jvp", tuple(primals))
    mismatch = "jvp: the tangents do not match the primals"
    directions = _tree.numbers_like(tuple(tangents), structure, mismatch, arrays)
    results: _tree.Structure = None

    def flat(traced: list[Array]) -> list[Array]:
        nonlocal results
        leaves, results = _tree.numbers(f(*_tree.unflatten(structure, traced)))
        return leaves

    values, changes = _core.jvp(flat, arrays, directions)
    return _tree.unflatten(results, values), _tree.unflatten(results, changes)


def remat(f: Callable[..., Any], /) -> Callable[..., Any]:
    """Makes a function whose gradient computes the values inside it again, to save memory.

    This is also called gradient checkpointing.

    Args:
        f: The function. It is called once for each call, so it may assign variables and draw random
            numbers.
    """
    if not callable(f):
        raise TypeError(f"remat: received {type(f).__name__}, expected a function")

    @functools.wraps(f, updated=())
    def recomputed(*args: Any, **kwargs: Any) -> Any:
        results: _tree.Structure = None

        def flat() -> list[Array]:
            nonlocal results
            leaves, results = _tree.arrays(f(*args, **kwargs))
            return leaves

        arguments = _tree.flatten((args, kwargs), lambda leaf: isinstance(leaf, Array))[0]
        outputs = _core.remat(flat, arguments)
        return _tree.unflatten(results, outputs)

    return recomputed


def vmap(f: Callable[..., Any], /, in_axes: Any = 0, out_axes: Any = 0) -> Callable[..., Any]:
    """Makes a function that applies `f` to many instances at once.

    Args:
        f: A function of one instance. It may read variables, but not assign them.
        in_axes: The axis of the instances in each positional argument, or None for an argument that
            they share. It is nested as the arguments are, and an integer or None stands for all
            below it. Keyword arguments are mapped along their first axis.
        out_axes: The same for the results.
    """
    if not callable(f):
        raise TypeError(f"vmap: received {type(f).__name__}, expected a function")

    @functools.wraps(f, updated=())
    def mapped(*args: Any, **kwargs: Any) -> Any:
        leaves, structure = _tree.flatten((args, kwargs), _tree.is_numeric)
        axes = _tree.spread(in_axes, _tree.child(structure, 0), "vmap: in_axes")
        axes += [0] * (len(leaves) - len(axes))
        # A shared leaf is passed as it came, so a number stays weak and an array can be read.
        chosen = [i for i, axis in enumerate(axes) if axis is not None]
        results: _tree.Structure = None

        def flat(traced: list[Array]) -> list[Array]:
            nonlocal results
            instance = dict(enumerate(leaves)) | dict(zip(chosen, traced, strict=True))
            positional, named = _tree.unflatten(structure, instance.values())
            outputs, results = _tree.numbers(f(*positional, **named))
            return outputs

        stacks = _core.vmap(
            flat,
            [leaves[i] for i in chosen],
            [axes[i] for i in chosen],
            lambda: _tree.spread(out_axes, results, "vmap: out_axes"),
        )
        return _tree.unflatten(results, stacks)

    return mapped


def scan(
    f: Callable[[Any, Any], tuple[Any, Any]],
    init: Any,
    xs: Any = None,
    length: int | None = None,
    reverse: bool = False,
    fuse: bool = True,
) -> tuple[Any, Any]:
    """A loop that is traced once. It returns the last carry, and the outputs stacked.

    Args:
        f: The body, `carry, y = f(carry, x)`. The carry must keep its shapes and types.
        init: The first carry, which may be nested.
        xs: The inputs. Each iteration gets one row of each array.
        length: The number of iterations, which is needed if `xs` holds no arrays.
        reverse: Whether to go from the last row to the first. Output i still matches input i.
        fuse: Whether a recurrent cell in the body is fused. If not, the loop runs as written.
    """
    initial, carried = _tree.numbers(init)
    inputs, sliced = _tree.numbers(xs)
    emitted: _tree.Structure = None

    def body(traced: list[Array]) -> list[Array]:
        nonlocal emitted
        leaves = iter(traced)
        result: object = f(_tree.unflatten(carried, leaves), _tree.unflatten(sliced, leaves))
        if not (isinstance(result, (tuple, list)) and len(result) == 2):
            raise TypeError(
                f"scan: the body returned {type(result).__name__}, expected a pair (carry, y)"
            )
        outputs, emitted = _tree.numbers(result[1])
        return _tree.numbers_like(result[0], carried, "scan: the carry changed") + outputs

    carry, outputs = _core.scan(body, initial, inputs, length, reverse, fuse)
    return _tree.unflatten(carried, carry), _tree.unflatten(emitted, outputs)


def while_loop(
    cond_fun: Callable[[Any], Any],
    body_fun: Callable[[Any], Any],
    init: Any,
    max_steps: int | None = None,
) -> Any:
    """Replaces a carry by `body_fun` of it while a condition holds, and returns the last one.

    Args:
        cond_fun: From the carry to a scalar bool.
        body_fun: From the carry to the next, which has the same shapes and types.
        init: The first carry, which may be nested.
        max_steps: The most iterations. Without it, the loop has `jvp` but no `grad`.
    """
    initial, carried = _tree.numbers(init)

    def condition(traced: list[Array]) -> list[Array]:
        return [cond_fun(_tree.unflatten(carried, traced))]

    def body(traced: list[Array]) -> list[Array]:
        result = body_fun(_tree.unflatten(carried, traced))
        return _tree.numbers_like(result, carried, "while_loop: the carry changed", initial)

    return _tree.unflatten(carried, _core.while_loop(condition, body, initial, max_steps))


def cond(
    pred: "ArrayLike", if_true: Callable[..., Any], if_false: Callable[..., Any], *operands: Any
) -> Any:
    """Chooses between two functions by an array, without waiting for its value.

    Both are traced, and both may be computed. The one that is not taken assigns no variable, makes
    no callback, raises no `IndexError` and adds nothing to a gradient.

    Args:
        pred: A scalar bool.
        if_true: The function for a true `pred`.
        if_false: The other, whose results have the same structure, shapes and types.
        *operands: The arguments of both.
    """
    first: list[_tree.Structure] = []

    def flat(branch: Callable[..., Any]) -> list[Array]:
        result = branch(*operands)
        if first:
            return _tree.numbers_like(result, first[0], "cond: the branches' results differ")
        leaves, structure = _tree.numbers(result)
        first.append(structure)
        return leaves

    results = _core.cond(pred, lambda _: flat(if_true), lambda _: flat(if_false))
    return _tree.unflatten(first[0], results)
