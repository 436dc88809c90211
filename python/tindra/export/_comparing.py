"""Compares two graphs of nodes by running both on random numbers."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

import tindra
from tindra.export._fitting import Fitter
from tindra.export._nodes import Node
from tindra.export._running import Runner
from tindra.export._sizes import fixed

_DRAWS = 3  # Rounding may tip a comparison in one of them, but not in all.
_FAILURES = ArithmeticError, IndexError, ValueError
_TOLERANCE = 1e-4
_MASKED = 1e4  # A larger element may be a mask's, such as -1e9, and must not widen the tolerance.
_LEAST_SCALE = 1e-2  # For a result that cancels to 0.


class Reading(NamedTuple):
    """The nodes of some traces, and what was learnt of their extents."""

    inputs: list[Node]
    results: list[Node]
    fit: Fitter


def _run(graph: Reading, sizes: Sequence[int], arrays: Sequence[Any], wraps: bool) -> list[Any]:
    def run(*given: tindra.Array) -> list[tindra.Array]:
        return Runner(sizes, dict(zip(graph.inputs, given, strict=True)), wraps)(graph.results)

    with tindra.device("cpu"):
        return [np.asarray(y).astype(float) for y in tindra.jit(run)(*arrays)]


def _example(own: Reading, seed: int) -> tuple[list[Any], list[Any], bool]:
    """Random inputs, their results, and whether indices had to wrap round for those."""
    random = np.random.default_rng(seed)
    arrays = [
        np.asarray(random.normal(size=fixed(x.shape)), x.dtype)
        if x.is_float
        else np.asarray(random.uniform(size=fixed(x.shape)) < 0.8, x.dtype)
        for x in own.inputs
    ]
    try:
        expected, wraps = _run(own, (), arrays, wraps=False), False
    except (IndexError, ZeroDivisionError):
        arrays = [np.maximum(x, x.dtype.type(1)) if x.dtype.kind in "iu" else x for x in arrays]
        expected, wraps = _run(own, (), arrays, wraps=True), True
    # NaN would hide a difference, and may come of a negative number.
    if any(np.isnan(y).any() for y in expected):
        arrays = [np.asarray(np.abs(x)) for x in arrays]
        expected = _run(own, (), arrays, wraps)
    return arrays, expected, wraps


def _are_close(actual: Any, expected: Any) -> bool:
    typical = np.abs(expected[np.abs(expected) < _MASKED]).max(initial=0) or _LEAST_SCALE
    return actual.shape == expected.shape and bool(
        np.allclose(actual, expected, _TOLERANCE, _TOLERANCE * typical, equal_nan=True)
    )


class Comparison(NamedTuple):
    file_fails: bool = False  # A runtime would refuse the sizes.
    difference: int | None = None  # The first result that differs.


def compare(sizes: Sequence[int], general: Reading, own: Reading) -> Comparison:
    """`own` was read from the trace at `sizes` alone."""
    if len(own.results) != len(general.results):
        return Comparison(difference=len(general.results) - 1)
    first = None
    for seed in range(_DRAWS):
        try:
            arrays, expected, wraps = _example(own, seed)
        except _FAILURES:
            continue  # The function itself fails at these sizes.
        try:
            pairs = zip(_run(general, sizes, arrays, wraps), expected, strict=True)
        except _FAILURES:
            return Comparison(file_fails=True)
        first = next((i for i, pair in enumerate(pairs) if not _are_close(*pair)), None)
        if first is None:
            break
    return Comparison(difference=first)
