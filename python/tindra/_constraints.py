"""The sets that parameters lie in. A shape is its extents, as in `real(3, 4)`, or one sequence."""

from collections.abc import Sequence
from typing import Any

from tindra import _core
from tindra._core import Constraint

# fmt: off
__all__ = [
    "Constraint", "corr_cholesky", "interval", "ordered", "positive", "positive_ordered", "real",
    "simplex",
]
# fmt: on

_Extents = int | Sequence[int]


def _shape(extents: tuple[_Extents, ...]) -> Any:
    return extents[0] if len(extents) == 1 and extents[0] is not None else extents


def real(*shape: _Extents) -> Constraint:
    """Any real numbers."""
    return _core.constraint_real(_shape(shape))


def positive(*shape: _Extents) -> Constraint:
    """Numbers above 0."""
    return _core.constraint_positive(_shape(shape))


def interval(low: "_core._Like", high: "_core._Like", *shape: _Extents) -> Constraint:
    """Numbers between bounds, which may be infinite and broadcast with each other and `shape`."""
    return _core.constraint_interval(low, high, _shape(shape))


def simplex(*shape: _Extents) -> Constraint:
    """Positive numbers that sum to 1 along the last axis."""
    return _core.constraint_simplex(_shape(shape))


def ordered(*shape: _Extents) -> Constraint:
    """Numbers that increase along the last axis."""
    return _core.constraint_ordered(_shape(shape))


def positive_ordered(*shape: _Extents) -> Constraint:
    """Positive numbers that increase along the last axis."""
    return _core.constraint_positive_ordered(_shape(shape))


def corr_cholesky(n: int, batch: _Extents = ()) -> Constraint:
    """Lower Cholesky factors of correlation matrices, of shape `(*batch, n, n)`."""
    return _core.constraint_corr_cholesky(n, batch)
