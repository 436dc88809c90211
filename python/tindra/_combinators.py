"""The distributions that are made from others."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tindra import _core
from tindra._bijector import Bijector
from tindra._core import families
from tindra._definable import require
from tindra._distribution import Distribution

if TYPE_CHECKING:
    from tindra.typing import ArrayLike


def _part(whole: Distribution, part: object) -> _core.Distribution:
    return require(type(whole).__name__, part, Distribution)._inner


class Independent(Distribution):
    """Takes the last `rank` axes of the batch of `base` into the event, so `log_prob` sums over
    them.
    """

    def __init__(self, base: Distribution, rank: int = 1) -> None:
        self._inner = families.independent(_part(self, base), rank)


class Transformed(Distribution):
    """The distribution of `bijector.forward(x)`, where x is drawn from the continuous `base`."""

    def __init__(self, base: Distribution, bijector: Bijector) -> None:
        self._inner = families.transformed(
            _part(self, base), require("Transformed", bijector, Bijector)._inner
        )


class Mixture(Distribution):
    """A mixture of distributions, which are all continuous or all discrete.

    Args:
        weights: A distribution, such as a `Categorical`, whose draw picks a component.
        components: A list of distributions, or one whose batch has them along its last axis.
    """

    def __init__(
        self, weights: Distribution, components: Distribution | Sequence[Distribution]
    ) -> None:
        if isinstance(components, Sequence):
            self._inner = families.mixture(
                _part(self, weights), [_part(self, c) for c in components]
            )
        else:
            self._inner = families.mixture(_part(self, weights), _part(self, components))


class Truncated(Distribution):
    """`base`, given that it lies from `low` to `high`, both included."""

    def __init__(
        self, base: Distribution, low: ArrayLike | None = None, high: ArrayLike | None = None
    ) -> None:
        self._inner = families.truncated(_part(self, base), *_bounds(low, high))


class Censored(Distribution):
    """The distribution of a draw of `base`, clipped to lie from `low` to `high`.

    At a bound, `log_prob` is the log of all the mass beyond it.
    """

    def __init__(
        self, base: Distribution, low: ArrayLike | None = None, high: ArrayLike | None = None
    ) -> None:
        self._inner = families.censored(_part(self, base), *_bounds(low, high))


def _bounds(low: ArrayLike | None, high: ArrayLike | None) -> tuple[ArrayLike, ArrayLike]:
    return -math.inf if low is None else low, math.inf if high is None else high
