"""Compares the nodes with the function by running both on random numbers."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

import tindra
from tindra import _tree
from tindra._trace import Graph
from tindra.export._nodes import Node
from tindra.export._probing import Probe
from tindra.export._running import Runner

_DRAWS = 3  # Rounding may tip a comparison in one of them, but not in all.
_TOLERANCE = 1e-4
_MARGIN = 10  # Over the differences at a traced size, which are those of rounding.

Pairs = list[tuple[Any, Any]]  # For each output, what the nodes give and what the function does.


def may_not_end(graph: Graph) -> bool:
    return any(x.name == "while" or (x.body and may_not_end(x.body)) for x in graph.operations)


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


def _first_beyond(pairs: Pairs, limits: Sequence[float]) -> int | None:
    return next((i for i, x in enumerate(pairs) if _gap(*x) > limits[i]), None)


def first_difference(
    probe: Probe, usual: Probe, inputs: Sequence[Node], results: Sequence[Node]
) -> tuple[bool, int | None]:
    """Whether the two can be compared at the probe's sizes, and the first result that differs."""
    returned = probe.graph.results[: len(probe.graph.results) - len(probe.traced.assigns)]
    if len(returned) != len(results):
        return True, len(results) - 1
    if may_not_end(probe.graph) or may_not_end(usual.graph):  # Not on arbitrary numbers.
        both = enumerate(zip(results, returned, strict=True))
        return True, next((i for i, (x, y) in both if x.rank != len(y.shape)), None)
    allowed: list[float] = []
    for seed in range(_DRAWS):
        pairs = _pairs(probe, inputs, results, seed)
        if not pairs:
            return False, None
        limits = [_TOLERANCE * _largest(b) for _, b in pairs]
        if _first_beyond(pairs, limits) is None:
            return True, None
        allowed = allowed or [
            max(_MARGIN * _gap(a, b), _TOLERANCE * _largest(b))
            for a, b in _pairs(usual, inputs, results, seed)
        ]
        if (first := _first_beyond(pairs, allowed or limits)) is None:
            break
    return True, first
