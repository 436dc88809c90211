"""The base of all bijectors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from tindra import _core
from tindra._core import Array
from tindra._definable import Definable, common_shape

if TYPE_CHECKING:
    from tindra.typing import ArrayLike, IntOrInts


class Bijector(Definable[_core.Bijector]):
    """A smooth one-to-one map of events, which are the last axes of an array.

    A subclass is a new map. It calls `super().__init__`, and defines `_forward(x)` and
    `_inverse(y)`. Unless it is element-wise, it also defines `_forward_log_det_jacobian(x)` or
    `_inverse_log_det_jacobian(y)`, which give a number for each event. If it changes an event's
    shape, it defines `_forward_event_shape(shape)` and `_inverse_event_shape(shape)`.

    Args:
        parameters: The arrays that it depends on, which an argument is promoted with.
        input_rank: The number of axes of one event before the map.
        output_rank: Their number after it. By default, the same.
        increases: Which way an element-wise map goes, which a transformed `cdf` needs.
        is_affine: Whether it is affine, which gives a transformed distribution its moments.
        batch_shape: By default, the shape that the parameters broadcast to.
    """

    def __init__(
        self,
        parameters: Sequence[ArrayLike] = (),
        *,
        input_rank: int = 0,
        output_rank: int | None = None,
        increases: ArrayLike | None = None,
        is_affine: bool = False,
        batch_shape: IntOrInts | None = None,
    ) -> None:
        self._declare(
            Bijector,
            _core.maps.define,
            parameters=parameters,
            input_rank=input_rank,
            output_rank=input_rank if output_rank is None else output_rank,
            increases=increases,
            is_affine=is_affine,
            batch_shape=common_shape(parameters) if batch_shape is None else batch_shape,
        )

    @property
    def input_rank(self) -> int:
        """The number of axes of one event before the map."""
        return self._inner.input_rank()

    @property
    def output_rank(self) -> int:
        """The number of axes of one event after the map."""
        return self._inner.output_rank()

    @property
    def batch_shape(self) -> tuple[int, ...]:
        """The shape that the parameters broadcast to, without the axes of an event."""
        return self._inner.batch_shape()

    def forward(self, x: ArrayLike) -> Array:
        """The image of `x`."""
        return self._inner.forward(x)

    def inverse(self, y: ArrayLike) -> Array:
        """What `forward` maps to `y`, and NaN if there is nothing."""
        return self._inner.inverse(y)

    def forward_log_det_jacobian(self, x: ArrayLike, event_rank: int | None = None) -> Array:
        """The log determinant at `x`, for each event of `event_rank` axes, by default
        `input_rank`.
        """
        return self._inner.forward_log_det_jacobian(x, event_rank)

    def inverse_log_det_jacobian(self, y: ArrayLike, event_rank: int | None = None) -> Array:
        """The inverse's log determinant at `y`, for each event of `event_rank` axes, by default
        `output_rank`.
        """
        return self._inner.inverse_log_det_jacobian(y, event_rank)

    def forward_event_shape(self, shape: IntOrInts) -> tuple[int, ...]:
        """`shape`, with its last axes as `forward` leaves them."""
        return self._inner.forward_event_shape(shape)

    def inverse_event_shape(self, shape: IntOrInts) -> tuple[int, ...]:
        """`shape`, with its last axes as `inverse` leaves them."""
        return self._inner.inverse_event_shape(shape)

    def increases(self) -> Array:
        """Bools that say where in its batch an element-wise map increases."""
        return self._inner.increases()

    def __repr__(self) -> str:
        return self._inner.describe()
