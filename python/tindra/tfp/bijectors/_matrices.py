"""The bijectors onto matrices. TensorFlow Probability fills a triangle in a spiral."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import tindra
from tindra import Array, linalg
from tindra import bijectors as engine
from tindra.tf.linalg import set_diag
from tindra.tfp.bijectors._base import Bijector, Chain, Plain
from tindra.tfp.bijectors._scalars import Shift, Softplus


class CholeskyOuterProduct(Plain):
    """From a lower Cholesky factor to the matrix that it is the factor of."""

    _engine = staticmethod(engine.CholeskyOuterProduct)


class FillTriangular(Bijector):
    """From a vector to a lower or `upper` triangle, in the order of `math.fill_triangular`."""

    _ranks = 1, 2
    _has_constant_jacobian = True
    _forward_event_shape = engine.FillTriangular().forward_event_shape
    _inverse_event_shape = engine.FillTriangular().inverse_event_shape
    upper: bool

    def __init__(
        self, upper: bool = False, validate_args: bool = False, name: str | None = None
    ) -> None:
        self._keep(locals())

    def _sources(self, side: int) -> NDArray[Any]:
        """The element of the vector that each place of the matrix holds, or -1."""
        places = np.arange(side * (side + 1) // 2)
        halves = (places, places[: side - 1 : -1]) if self.upper else (places[side:], places[::-1])
        return (np.triu if self.upper else np.tril)(
            np.concatenate(halves).reshape(side, side) + 1
        ) - 1

    def _forward(self, x: Array) -> Array:
        sources = self._sources(self._forward_event_shape(x.shape)[-1])
        return tindra.where(sources >= 0, x[..., tindra.asarray(sources.clip(0))], 0)

    def _inverse(self, y: Array) -> Array:
        count = self._inverse_event_shape(y.shape)[-1]
        places = np.argsort(self._sources(y.shape[-1]), axis=None)[-count:]
        return tindra.take(y.reshape((*y.shape[:-2], -1)), places, axis=-1)

    def _forward_log_det_jacobian(self, x: Array) -> float:
        return 0.0


class TransformDiagonal(Bijector):
    """Maps the diagonal of a matrix by `diag_bijector`."""

    _ranks = 2, 2
    diag_bijector: Bijector

    def __init__(
        self, diag_bijector: Bijector, validate_args: bool = False, name: str | None = None
    ) -> None:
        self._keep(locals())

    def _forward(self, x: Array) -> Any:
        return set_diag(x, self.diag_bijector.forward(linalg.diagonal(x)))

    def _inverse(self, y: Array) -> Any:
        return set_diag(y, self.diag_bijector.inverse(linalg.diagonal(y)))

    def _forward_log_det_jacobian(self, x: Array) -> Array:
        return self.diag_bijector.forward_log_det_jacobian(linalg.diagonal(x), 1)


class FillScaleTriL(Bijector):
    """Fills a lower triangle, and maps its diagonal by `diag_bijector` plus `diag_shift`."""

    def __init__(
        self,
        diag_bijector: Bijector | None = None,
        diag_shift: Any = 1e-5,
        validate_args: bool = False,
        name: str | None = None,
    ) -> None:
        self._keep(locals())

    def _engine(self) -> engine.Bijector:
        diagonal = self.parameters["diag_bijector"] or Softplus()
        if (shift := self.parameters["diag_shift"]) is not None:
            diagonal = Chain([Shift(shift), diagonal])
        return Chain([TransformDiagonal(diagonal), FillTriangular()])._engine()


class CorrelationCholesky(Plain):
    """Fills the triangle below a diagonal of ones, and scales each row to a length of 1."""

    _ranks = 1, 2
    _forward_event_shape = engine.CorrCholesky().forward_event_shape
    _inverse_event_shape = engine.CorrCholesky().inverse_event_shape

    def _forward(self, x: Array) -> Array:
        below = FillTriangular().forward(x)
        rows = tindra.pad(below, [(0, 0)] * (x.ndim - 1) + [(1, 0), (0, 1)])
        rows = rows + tindra.eye(rows.shape[-1], dtype=x.dtype)
        return rows / linalg.vector_norm(rows, axis=-1, keepdims=True)

    def _inverse(self, y: Array) -> Any:
        return FillTriangular().inverse((y / linalg.diagonal(y)[..., None])[..., 1:, :-1])

    def _forward_log_det_jacobian(self, x: Array) -> Array:
        diagonal = linalg.diagonal(self._forward(x))
        powers = 2 + tindra.arange(diagonal.shape[-1], dtype=x.dtype)
        return tindra.sum(powers * tindra.log(diagonal), axis=-1)
