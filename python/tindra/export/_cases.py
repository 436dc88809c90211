"""Finds the sizes of the open axes at which tests of them have other outcomes."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tindra.export._guards import Expression, Guard, value_of

Sizes = tuple[int, ...]

_EVERY_SIZE = np.arange(1, 2**16 + 2)  # A test is tried at these, and more thinly beyond.
_LARGEST_SIZE = 2**31 - 1
_SIZES_OF_A_CASE = 64  # It is tried among its least, which are the likeliest to be run.


class Case(NamedTuple):
    """Some sizes at which `guards` have one outcome, which is not that of an earlier trace."""

    choices: list[Sizes]
    guards: list[Guard]


def resized(sizes: Sizes, axes: Collection[int], size: Any) -> Sizes:
    return tuple(size if i in axes else n for i, n in enumerate(sizes))


def _numbers(x: Expression) -> list[Any]:
    if isinstance(x, tuple):
        return [n for y in x[1:] for n in _numbers(y)]
    is_size = isinstance(x, (int, float, np.number)) and abs(float(x)) < _LARGEST_SIZE
    return [int(x)] if is_size else []


def _outcomes(tests: Sequence[Expression], sizes: Sizes, axis: int) -> tuple[Any, Any]:
    """Many sizes of one axis, and for each a row of the tests' outcomes."""
    named = [n + step for x in tests for n in _numbers(x) for step in (-1, 0, 1)]
    beyond = [n for n in (*named, *(2**k for k in range(31))) if _EVERY_SIZE[-1] < n]
    tried = np.concatenate([_EVERY_SIZE, np.unique(np.array(beyond, "int64"))])
    rows = [value_of(x, resized(sizes, [axis], tried)) for x in tests]
    return tried, np.stack([np.broadcast_to(row, tried.shape) for row in rows], axis=1)


def turning_points(test: Expression, sizes: Sizes) -> Iterator[Sizes]:
    """Along each axis, the sizes on both sides of the nearest change of outcome above and below."""
    for axis, size in enumerate(sizes):
        tried, rows = _outcomes([test], sizes, axis)
        changes = np.flatnonzero(rows[1:, 0] != rows[:-1, 0])
        above = np.searchsorted(tried[changes], size)
        for i in changes[max(above - 1, 0) : above + 1]:
            yield from (resized(sizes, [axis], int(n)) for n in tried[i : i + 2])


def new_cases(guards: list[Guard], at: Sizes, base: Sizes, seen: set[Any]) -> Iterator[Case]:
    """A case for each combination of outcomes that a change of one axis of `base` can give.

    The guards come from a trace `at` some sizes. `seen` gains each combination.
    """
    if not guards:
        return
    before = [bool(value_of(x.test, at)) for x in guards]
    seen.add(frozenset(zip(guards, before, strict=True)))
    for sizes in base, (1,) * len(base):  # A product of axes may need the others to be 1.
        for axis in range(len(sizes)):
            tried, rows = _outcomes([x.test for x in guards], sizes, axis)
            keys = np.packbits(rows, axis=1)
            keys = keys.view(f"V{keys.shape[1]}")[:, 0]
            for i in sorted(np.unique(keys, return_index=True)[1]):
                outcome = frozenset(zip(guards, rows[i].tolist(), strict=True))
                if outcome not in seen:
                    seen.add(outcome)
                    alike = tried[keys == keys[i]][:_SIZES_OF_A_CASE]
                    ends = alike[[len(alike) // 2, 0, -1]].tolist()
                    changed = [x for x, a, b in zip(guards, rows[i], before, strict=True) if a != b]
                    yield Case([resized(sizes, [axis], n) for n in ends], changed)
