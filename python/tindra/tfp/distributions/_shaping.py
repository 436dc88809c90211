"""The distributions that rearrange another's batch and event."""

import math
from typing import Any

import numpy as np

import tindra
from tindra import Array
from tindra import distributions as engine
from tindra.tf._tensors import ints
from tindra.tfp import bijectors
from tindra.tfp._tensors import sum_last
from tindra.tfp.distributions._base import Distribution, broadcast_draws, engine_of


class Independent(Distribution):
    """Takes the last `reinterpreted_batch_ndims` axes of the batch of `distribution` into the
    event.

    `experimental_use_kahan_sum` has no effect.
    """

    distribution: Distribution

    def __init__(
        self,
        distribution: Distribution,
        reinterpreted_batch_ndims: Any = None,
        validate_args: bool = False,
        experimental_use_kahan_sum: bool = False,
        name: str | None = None,
    ) -> None:
        self._keep(locals())
        self._inherit(distribution)
        rank, given = len(distribution.batch_shape), reinterpreted_batch_ndims
        self.reinterpreted_batch_ndims = max(rank - 1, 0) if given is None else int(given)
        if not 0 <= self.reinterpreted_batch_ndims <= rank:
            raise ValueError(
                f"Independent: received reinterpreted_batch_ndims={given}, expected at most the "
                f"rank of the batch {distribution.batch_shape}"
            )

    def _engine(self) -> engine.Distribution:
        return engine.Independent(engine_of(self.distribution), self.reinterpreted_batch_ndims)

    def _log_prob(self, x: Array) -> Array:
        return sum_last(self.distribution.log_prob(x), self.reinterpreted_batch_ndims)

    def _default_event_space_bijector(self) -> Any:
        return self.distribution.experimental_default_event_space_bijector()


def _to_front(x: Array, count: int, after: int) -> Array:
    """Moves the `count` axes that come before the last `after`."""
    first = x.ndim - after - count
    return tindra.moveaxis(x, tuple(range(first, first + count)), tuple(range(count)))


def _from_front(x: Array, count: int, after: int) -> Array:
    first = x.ndim - after - count
    return tindra.moveaxis(x, tuple(range(count)), tuple(range(first, first + count)))


def _with_rank(x: Array, rank: int) -> Array:
    return x.reshape((1,) * (rank - x.ndim) + tuple(x.shape))


class Sample(Distribution):
    """`sample_shape` draws of `distribution` as one event, whose axes lie between the batch and its
    own event.

    `experimental_use_kahan_sum` has no effect.
    """

    distribution: Distribution

    def __init__(
        self,
        distribution: Distribution,
        sample_shape: Any = (),
        validate_args: bool = False,
        experimental_use_kahan_sum: bool = False,
        name: str | None = None,
    ) -> None:
        self._keep(locals())
        self._inherit(distribution)
        self._draws, self._rank = ints(sample_shape), len(distribution.event_shape)

    def _batch_shape(self) -> Any:
        return self.distribution.batch_shape

    def _event_shape(self) -> Any:
        return (*self._draws, *self.distribution.event_shape)

    def _log_prob(self, x: Array) -> Array:
        count, batch = len(self._draws), len(self.batch_shape)
        x = _with_rank(x, batch + count + self._rank)
        terms = self.distribution.log_prob(_to_front(x, count, self._rank) if batch else x)
        terms = _from_front(terms, count, 0) if batch else terms
        return sum_last(tindra.broadcast_arrays(terms, tindra.zeros(self._draws))[0], count)

    def _sample_n(self, n: int, seed: Any) -> Array:
        return _from_front(
            self.distribution.sample((*self._draws, n), seed), len(self._draws), self._rank
        )

    def _repeated(self, x: Array) -> Array:
        each = tindra.broadcast_to(x, (*self._draws, *x.shape))
        return _from_front(each, len(self._draws), self._rank)

    def _mean(self) -> Array:
        return self._repeated(self.distribution.mean())

    def _variance(self) -> Array:
        return self._repeated(self.distribution.variance())

    def _mode(self) -> Array:
        return self._repeated(self.distribution.mode())

    def _entropy(self) -> Array:
        return math.prod(self._draws) * self.distribution.entropy()

    def _default_event_space_bijector(self) -> Any:
        inner = self.distribution.experimental_default_event_space_bijector()
        needs_moving = inner and self.batch_shape and inner._engine().batch_shape
        return _OverDraws(inner, self.distribution, len(self._draws)) if needs_moving else inner


class _OverDraws(bijectors.Bijector):
    """A bijector whose parameters belong to the batch, and so must reach past the axes of draws."""

    def __init__(self, inner: Any, distribution: Distribution, count: int) -> None:
        event = distribution.event_shape
        self._inner, self._count, self._batch = inner, count, distribution.batch_shape
        self._before, self._after = len(inner.inverse_event_shape(event)), len(event)
        self._ranks = count + self._before, count + self._after
        self._forward_event_shape = inner.forward_event_shape
        self._inverse_event_shape = inner.inverse_event_shape

    def _batch_shape(self) -> Any:
        return self._batch

    def _draws_first(self, x: Array, rank: int) -> Array:
        return _to_front(_with_rank(x, len(self._batch) + self._count + rank), self._count, rank)

    def _forward(self, x: Array) -> Array:
        y = self._inner.forward(self._draws_first(x, self._before))
        return _from_front(y, self._count, self._after)

    def _inverse(self, y: Array) -> Array:
        x = self._inner.inverse(self._draws_first(y, self._after))
        return _from_front(x, self._count, self._before)

    def _forward_log_det_jacobian(self, x: Array) -> Any:
        each = self._inner.forward_log_det_jacobian(
            self._draws_first(x, self._before), self._before
        )
        return each.sum(tuple(range(self._count)))


class BatchBroadcast(Distribution):
    """`distribution`, with its batch broadcast against `with_shape` or to `to_shape`."""

    distribution: Distribution

    def __init__(
        self,
        distribution: Distribution,
        with_shape: Any = None,
        *,
        to_shape: Any = None,
        validate_args: bool = False,
        name: str | None = None,
    ) -> None:
        self._keep(locals())
        self._inherit(distribution)
        if (with_shape is None) == (to_shape is None):
            raise ValueError("BatchBroadcast: expected exactly one of with_shape and to_shape")
        given = ints(to_shape if with_shape is None else with_shape)
        self._batch = np.broadcast_shapes(given, distribution.batch_shape)
        if to_shape is not None and self._batch != given:
            raise ValueError(
                f"BatchBroadcast: the batch {distribution.batch_shape} does not fit {given}"
            )

    def _batch_shape(self) -> Any:
        return self._batch

    def _event_shape(self) -> Any:
        return self.distribution.event_shape

    def _spread(self, x: Array, event: Any = ()) -> Array:
        return tindra.broadcast_to(x, np.broadcast_shapes(x.shape, (*self._batch, *event)))

    def _log_prob(self, x: Array) -> Array:
        return self._spread(self.distribution.log_prob(x))

    def _sample_n(self, n: int, seed: Any) -> Any:
        return broadcast_draws(self.distribution, (n, *self._batch), seed)

    def _mean(self) -> Array:
        return self._spread(self.distribution.mean(), self.event_shape)

    def _variance(self) -> Array:
        return self._spread(self.distribution.variance(), self.event_shape)

    def _entropy(self) -> Array:
        return self._spread(self.distribution.entropy())

    def _default_event_space_bijector(self) -> Any:
        return self.distribution.experimental_default_event_space_bijector()
