"""The sets that parameters lie in. A shape is its extents, as in `real(3, 4)`, or one sequence."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from tindra import _core
from tindra._bijector import Bijector
from tindra._core import Constraint
from tindra._distribution import Distribution

if TYPE_CHECKING:
    from tindra.typing import ArrayLike, IntOrInts

# fmt: off
__all__ = [
    "Constraint", "constraint", "corr_cholesky", "interval", "ordered", "positive",
    "positive_ordered", "real", "simplex",
]
# fmt: on


def _shape(extents: tuple[IntOrInts, ...]) -> Any:
    return extents[0] if len(extents) == 1 and extents[0] is not None else extents


def real(*shape: IntOrInts) -> Constraint:
    """The constraint for a parameter of `shape` that may be any real numbers."""
    return _core.constraint_real(_shape(shape))


def positive(*shape: IntOrInts) -> Constraint:
    """The constraint for a parameter of `shape` whose elements are above 0."""
    return _core.constraint_positive(_shape(shape))


def interval(low: ArrayLike, high: ArrayLike, *shape: IntOrInts) -> Constraint:
    """The constraint for a parameter whose elements lie between constant bounds.

    For a bound that depends on another parameter, sample a share of the interval instead, and add
    the log of its width to the density.

    Args:
        low: The lower bound, which may be infinite.
        high: The upper bound, likewise.
        *shape: The parameter's shape, which broadcasts with the bounds.
    """
    return _core.constraint_interval(low, high, _shape(shape))


def simplex(*shape: IntOrInts) -> Constraint:
    """The constraint for a parameter of `shape` that is positive and sums to 1 along its
    last axis.
    """
    return _core.constraint_simplex(_shape(shape))


def ordered(*shape: IntOrInts) -> Constraint:
    """The constraint for a parameter of `shape` that increases along its last axis."""
    return _core.constraint_ordered(_shape(shape))


def positive_ordered(*shape: IntOrInts) -> Constraint:
    """The constraint for a parameter of `shape` that is positive and increases along its
    last axis.
    """
    return _core.constraint_positive_ordered(_shape(shape))


def corr_cholesky(n: int, batch: IntOrInts = ()) -> Constraint:
    """Lower Cholesky factors of correlation matrices, of shape `(*batch, n, n)`."""
    return _core.constraint_corr_cholesky(n, batch)


def constraint(source: Bijector | Distribution, *shape: IntOrInts) -> Constraint:
    """The constraint that a bijector or a distribution describes. It adds no prior.

    Args:
        source: A bijector that is defined for all reals, whose image is the set, or a distribution,
            whose support is.
        *shape: The shape of the constrained value. For a distribution, the value has the shape of
            its `sample(key, shape)`.
    """
    if not isinstance(source, (Bijector, Distribution)):
        kind = type(source).__name__
        raise TypeError(f"constraint: received {kind}, expected a bijector or a distribution")
    return _core.constraint_of(source._inner, _shape(shape))


def as_constraints(parameters: Mapping[str, Constraint | Distribution]) -> dict[str, Constraint]:
    """`parameters`, with the support of each distribution in its place."""
    return {k: constraint(v) if isinstance(v, Distribution) else v for k, v in parameters.items()}
