"""Compares the nodes with the function at the least sizes, where Python code often branches.

A trace there has another form even if nothing branches, so values are compared, not graphs.
"""

import math
import warnings
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

import tindra
from tindra import _tree
from tindra._trace import Graph
from tindra.export._errors import ExportError
from tindra.export._nodes import Node
from tindra.export._probing import Probe, Prober
from tindra.export._running import Runner

_SMALL_SIZES = 1, 2, 3, 4
_DRAWS = 3  # Rounding may tip a comparison in one of them, but not in all.
_TOLERANCE = 1e-4
_MARGIN = 10  # Over the differences at a traced size, which are those of rounding.

Pairs = list[tuple[Any, Any]]  # For each output, what the nodes give and what the function does.


def _may_not_end(graph: Graph) -> bool:
    return any(x.name == "while" or (x.body and _may_not_end(x.body)) for x in graph.operations)


def _expected(probe: Probe, arrays: Sequence[Any]) -> list[Any]:
    """The function's results. Its variables are left as they were."""
    assigned = [probe.traced.variables[i] for i in probe.traced.assigns]
    before = [x.value for x in assigned]
    try:
        arguments = _tree.unflatten(_tree.arrays(probe.arguments)[1], arrays)
        return [np.asarray(y) for y in probe.traced(*arguments)]
    finally:
        for variable, value in zip(assigned, before, strict=True):
            variable.assign(value)


def _pairs(probe: Probe, inputs: Sequence[Node], results: Sequence[Node], seed: int) -> Pairs:
    """Nothing, if the function refuses the numbers or a runtime would refuse the sizes."""
    random, examples = np.random.default_rng(seed), _tree.arrays(probe.arguments)[0]

    def run(*arrays: tindra.Array) -> list[tindra.Array]:
        return Runner(probe.sizes, dict(zip(inputs, arrays, strict=True)))(results)

    for has_fractions in True, False:  # Floats may be ids.
        drawn = [
            random.uniform(size=x.shape)
            if has_fractions and x.dtype.name.count("float")
            else random.uniform(size=x.shape) < 0.8
            for x in examples
        ]
        arrays = [
            tindra.astype(tindra.asarray(np.asarray(x, "float32")), like.dtype)
            for x, like in zip(drawn, examples, strict=True)
        ]
        try:
            expected = _expected(probe, arrays)
            host = [np.asarray(a).astype(x.dtype) for a, x in zip(arrays, inputs, strict=True)]
            with tindra.device("cpu"):
                actual = [np.asarray(y) for y in tindra.jit(run)(*host)]
        except (ArithmeticError, IndexError, ValueError):
            continue
        return [(a.astype(float), b.astype(float)) for a, b in zip(actual, expected, strict=True)]
    return []


def _largest(x: Any) -> float:
    return float(np.abs(x[np.isfinite(x)]).max(initial=0))


def _gap(actual: Any, expected: Any) -> float:
    if actual.shape != expected.shape:
        return math.inf
    is_finite = np.isfinite(expected)
    gaps = np.abs(actual[is_finite] - expected[is_finite])
    return float(np.nan_to_num(gaps, nan=math.inf, posinf=math.inf).max(initial=0))


def _differs(
    probe: Probe, usual: Probe, inputs: Sequence[Node], results: Sequence[Node]
) -> bool | None:
    """None if the two cannot be compared."""
    if len(probe.graph.results) - len(probe.traced.assigns) != len(results):
        return True
    if _may_not_end(probe.graph) or _may_not_end(usual.graph):  # Not on arbitrary numbers.
        both = zip(results, probe.graph.results, strict=False)
        return any(x.rank != len(y.shape) for x, y in both)
    allowed: list[float] = []
    for seed in range(_DRAWS):
        pairs = _pairs(probe, inputs, results, seed)
        if not pairs:
            return None
        if all(_gap(a, b) <= _TOLERANCE * _largest(b) for a, b in pairs):
            return False
        allowed = allowed or [
            max(_MARGIN * _gap(a, b), _TOLERANCE * _largest(b))
            for a, b in _pairs(usual, inputs, results, seed)
        ]
        if allowed and all(_gap(*x) <= most for x, most in zip(pairs, allowed, strict=True)):
            return False
    return True


def _check(
    prober: Prober, small: Collection[int], inputs: Sequence[Node], results: Sequence[Node]
) -> None:
    """With the axes `small` at the least size at which both the function and the file run."""
    usual = min(prober.probes, key=lambda probe: math.prod(probe.sizes))
    for size in _SMALL_SIZES:
        try:
            probe = prober.at(tuple(size if i in small else n for i, n in enumerate(usual.sizes)))
        except Exception:  # The function does not take this size.
            continue
        differs = _differs(probe, usual, inputs, results)
        if differs:
            shapes = ", ".join(str(x.shape) for x in _tree.arrays(probe.arguments)[0])
            raise ExportError(
                f"the function treats inputs of shape {shapes} apart from larger ones, as Python "
                "code that tests a size or `squeeze` with no axis does; make it treat all sizes "
                "alike, or give the open axes sizes"
            )
        if differs is not None:
            return


def check_small_sizes(prober: Prober, inputs: Sequence[Node], results: Sequence[Node]) -> None:
    """Makes each open axis small by itself, and then all of them together."""
    axes = range(len(prober.axis_names))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # They would be about sizes that the caller never gave.
        for small in [*([axis] for axis in axes), *([axes] if len(axes) > 1 else [])]:
            _check(prober, small, inputs, results)
