"""Smooth one-to-one maps, with their log determinants: see docs/reference/bijectors.md."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from tindra._bijector import Bijector
from tindra._core import maps
from tindra._definable import require

if TYPE_CHECKING:
    from tindra.typing import ArrayLike, IntOrInts

# fmt: off
__all__ = [
    "Affine", "Bijector", "Chain", "CholeskyOuterProduct", "CorrCholesky", "CovCholesky",
    "CumulativeSum", "Exp", "FillTriangular", "Identity", "Interval", "Invert", "NormalCDF",
    "Ordered", "Power", "Reciprocal", "Reshape", "Scale", "Shift", "Sigmoid", "Simplex",
    "SoftmaxCentered", "Softplus", "Square", "SumToZero", "Tanh",
]
# fmt: on


class Identity(Bijector):
    """The map that changes nothing."""

    def __init__(self) -> None:
        self._inner = maps.identity()


class Exp(Bijector):
    """The exponential, onto the positive numbers."""

    def __init__(self) -> None:
        self._inner = maps.exp()


class Softplus(Bijector):
    """`log(1 + exp(x))`, onto the positive numbers."""

    def __init__(self) -> None:
        self._inner = maps.softplus()


class Sigmoid(Bijector):
    """The logistic function, stretched to lie between the finite bounds `low` and `high`."""

    def __init__(self, low: ArrayLike = 0.0, high: ArrayLike = 1.0) -> None:
        self._inner = maps.sigmoid(low, high)


class Interval(Bijector):
    """The map onto the numbers from `low` to `high`, either of which may be infinite.

    It is a sigmoid between two finite bounds, an exponential away from one, and otherwise the
    identity.
    """

    def __init__(self, low: ArrayLike, high: ArrayLike) -> None:
        self._inner = maps.interval(low, high)


class Tanh(Bijector):
    """The hyperbolic tangent, onto the numbers between -1 and 1."""

    def __init__(self) -> None:
        self._inner = maps.tanh()


class Shift(Bijector):
    """`x + shift`."""

    def __init__(self, shift: ArrayLike) -> None:
        self._inner = maps.shift(shift)


class Scale(Bijector):
    """`x * scale`."""

    def __init__(self, scale: ArrayLike) -> None:
        self._inner = maps.scale(scale)


class Power(Bijector):
    """`x ** exponent`, for a positive x."""

    def __init__(self, exponent: ArrayLike) -> None:
        self._inner = maps.power(exponent)


class Square(Bijector):
    """`x ** 2`, for a positive x."""

    def __init__(self) -> None:
        self._inner = maps.square()


class Reciprocal(Bijector):
    """`1 / x`, for numbers of one sign."""

    def __init__(self) -> None:
        self._inner = maps.reciprocal()


class NormalCDF(Bijector):
    """The standard normal distribution function."""

    def __init__(self) -> None:
        self._inner = maps.normal_cdf()


class Affine(Bijector):
    """`shift + scale_tril @ x`, for vectors. Only the lower triangle of the matrix is read."""

    def __init__(self, shift: ArrayLike, scale_tril: ArrayLike) -> None:
        self._inner = maps.affine(shift, scale_tril)


class CumulativeSum(Bijector):
    """The running totals of a vector."""

    def __init__(self) -> None:
        self._inner = maps.cumulative_sum()


class Ordered(Bijector):
    """Keeps the first element of a vector, and takes the others for the logarithms of steps."""

    def __init__(self) -> None:
        self._inner = maps.ordered()


class Simplex(Bijector):
    """From n - 1 elements onto the simplex of n, in a way that treats all n alike."""

    def __init__(self) -> None:
        self._inner = maps.simplex()


class SoftmaxCentered(Bijector):
    """The softmax of a vector and a last logit of 0."""

    def __init__(self) -> None:
        self._inner = maps.softmax_centered()


class SumToZero(Bijector):
    """From n - 1 elements onto n that sum to 0. It preserves distances."""

    def __init__(self) -> None:
        self._inner = maps.sum_to_zero()


class FillTriangular(Bijector):
    """From n (n + 1) / 2 elements to a lower triangular matrix, row by row."""

    def __init__(self) -> None:
        self._inner = maps.fill_triangular()


class CovCholesky(Bijector):
    """`FillTriangular` with the exponentials of the diagonal: the factor of a covariance."""

    def __init__(self) -> None:
        self._inner = maps.cov_cholesky()


class CorrCholesky(Bijector):
    """From n (n - 1) / 2 elements to the lower Cholesky factor of a correlation matrix."""

    def __init__(self) -> None:
        self._inner = maps.corr_cholesky()


class CholeskyOuterProduct(Bijector):
    """From a lower Cholesky factor to the matrix that it is the factor of."""

    def __init__(self) -> None:
        self._inner = maps.cholesky_outer_product()


class Reshape(Bijector):
    """From events of `input_shape` to events of `output_shape`."""

    def __init__(self, input_shape: IntOrInts, output_shape: IntOrInts) -> None:
        self._inner = maps.reshape(input_shape, output_shape)


class Chain(Bijector):
    """The composition of `parts`, in which the last is applied first."""

    def __init__(self, parts: Sequence[Bijector]) -> None:
        self._inner = maps.chain([require("Chain", each, Bijector)._inner for each in parts])


class Invert(Bijector):
    """The inverse of `bijector`."""

    def __init__(self, bijector: Bijector) -> None:
        self._inner = maps.invert(require("Invert", bijector, Bijector)._inner)
