"""The base of all distributions, and their divergences."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar

from tindra import _core
from tindra._bijector import Bijector
from tindra._core import Array
from tindra._definable import Definable, common_shape, require

if TYPE_CHECKING:
    from tindra.typing import ArrayLike, IntOrInts

_Rule = TypeVar("_Rule", bound="Callable[[Any, Any], ArrayLike]")


class Support(NamedTuple):
    """The bounds of each element of an outcome. In a "mixed" one, some points have a mass."""

    low: ArrayLike = -math.inf
    high: ArrayLike = math.inf
    kind: Literal["continuous", "integer", "mixed"] = "continuous"


class Distribution(Definable[_core.Distribution]):
    """A batch of distributions of one family.

    A subclass is a new family. It calls `super().__init__`, and defines any of `_log_prob(x)`,
    `_sample(key, shape)`, `_cdf(x)`, `_log_cdf(x)`, `_survival(x)`, `_log_survival(x)`,
    `_quantile(p)`, `_mean()`, `_variance()`, `_stddev()`, `_mode()`, `_covariance()` and
    `_entropy()`. What follows from those is derived, and the rest raises `NotImplementedError`.

    Args:
        parameters: The parameters by name, which decide the type of results.
        support: Where the outcomes lie. By default, all reals.
        batch_shape: By default, the shape that the parameters broadcast to.
        event_shape: The shape of one outcome.
        default_bijector: The map onto a support that its bounds do not describe.
    """

    def __init__(
        self,
        parameters: Mapping[str, ArrayLike] | None = None,
        *,
        support: Support | None = None,
        batch_shape: IntOrInts | None = None,
        event_shape: IntOrInts = (),
        default_bijector: Bijector | None = None,
    ) -> None:
        name = _family_name(type(self))
        parameters = dict(parameters or {})
        self._declare(
            Distribution,
            _core.families.define,
            name=name,
            parameters=parameters,
            batch_shape=common_shape(parameters.values()) if batch_shape is None else batch_shape,
            event_shape=event_shape,
            bijector=default_bijector and require(name, default_bijector, Bijector)._inner,
            **require(name, Support() if support is None else support, Support)._asdict(),
        )

    @property
    def batch_shape(self) -> tuple[int, ...]:
        """The shape that the parameters broadcast to, without the axes of a vector or a matrix."""
        return self._inner.batch_shape()

    @property
    def event_shape(self) -> tuple[int, ...]:
        """The shape of one outcome."""
        return self._inner.event_shape()

    @property
    def parameters(self) -> dict[str, Any]:
        """The numbers and arrays that it was made from, by name."""
        return self._inner.parameters()

    @property
    def parts(self) -> list[Distribution]:
        """The distributions that it was made from."""
        return [_wrap(each) for each in self._inner.parts()]

    @property
    def support(self) -> Support:
        """Where the outcomes lie."""
        return Support(*self._inner.support())

    def default_bijector(self) -> Bijector:
        """The map from all reals onto a continuous support, which the sampler uses."""
        return Bijector._around(self._inner.default_bijector())

    def log_prob(self, value: ArrayLike) -> Array:
        """The log density or mass of each outcome in `value`, and -inf outside the support."""
        return self._inner.log_prob(value)

    def prob(self, value: ArrayLike) -> Array:
        """The density or mass of each outcome in `value`."""
        return self._inner.prob(value)

    def sample(self, key: ArrayLike, shape: IntOrInts = ()) -> Array:
        """Draws of shape `(*shape, *batch_shape, *event_shape)`, from a random `key` or an integer
        seed.
        """
        return self._inner.sample(key, shape)

    def cdf(self, value: ArrayLike) -> Array:
        """The chance of an outcome of at most `value`."""
        return self._inner.cdf(value)

    def log_cdf(self, value: ArrayLike) -> Array:
        """The logarithm of `cdf(value)`, which stays precise where that underflows or
        rounds to 1.
        """
        return self._inner.log_cdf(value)

    def survival(self, value: ArrayLike) -> Array:
        """The chance of an outcome above `value`."""
        return self._inner.survival(value)

    def log_survival(self, value: ArrayLike) -> Array:
        """The logarithm of `survival(value)`, which stays precise where that underflows or rounds
        to 1.
        """
        return self._inner.log_survival(value)

    def quantile(self, p: ArrayLike) -> Array:
        """The least outcome whose `cdf` is at least `p`, as a float."""
        return self._inner.quantile(p)

    def mean(self) -> Array:
        """The mean of each element. One that diverges is infinite, or NaN if it has no sign."""
        return self._inner.mean()

    def variance(self) -> Array:
        """The variance of each element."""
        return self._inner.variance()

    def stddev(self) -> Array:
        """The standard deviation of each element."""
        return self._inner.stddev()

    def mode(self) -> Array:
        """The likeliest outcome, or NaN if a continuous distribution has no single one."""
        return self._inner.mode()

    def covariance(self) -> Array:
        """The covariance matrix of outcomes that are vectors."""
        return self._inner.covariance()

    def entropy(self) -> Array:
        """The mean of minus `log_prob`, in nats."""
        return self._inner.entropy()

    def __repr__(self) -> str:
        return self._inner.describe()

    def _is_first(self, first: dict[str, object], second: dict[str, object]) -> bool:
        """Whether the first set of arguments was given. One must be, whole and alone."""
        given = [name for name, value in (first | second).items() if value is not None]
        if given not in (list(first), list(second)):
            raise TypeError(
                f"{type(self).__name__}: received {' and '.join(given) or 'neither'}, "
                f"expected either {' and '.join(first)} or {' and '.join(second)}"
            )
        return given == list(first)


def _built_in() -> dict[str, type[Distribution]]:
    modules = ("tindra.distributions", "tindra._combinators")
    return {c.__name__: c for c in Distribution.__subclasses__() if c.__module__ in modules}


def _family_name(family: type[Distribution]) -> str:
    """The name by which the engine knows a class, which a new one cannot take from a built-in."""
    built_in = _built_in()
    for ancestor in family.__mro__:
        if built_in.get(ancestor.__name__) is ancestor:
            return ancestor.__name__
    name = family.__name__
    return f"{family.__module__}.{name}" if name in built_in else name


def _wrap(inner: _core.Distribution) -> Distribution:
    owner: Distribution | None = inner.owner()
    return _built_in()[inner.name()]._around(inner) if owner is None else owner


def kl_divergence(p: Distribution, q: Distribution) -> Array:
    """The Kullback-Leibler divergence: the mean under `p` of the log of its density over that of
    `q`.
    """
    return _core.kl_divergence(*(require("kl_divergence", d, Distribution)._inner for d in (p, q)))


def register_kl(p: type[Distribution], q: type[Distribution]) -> Callable[[_Rule], _Rule]:
    """A decorator that makes `kl_divergence` use a function for distributions of the classes `p`
    and `q`.
    """
    for family in (p, q):
        if not (isinstance(family, type) and issubclass(family, Distribution)):
            raise TypeError(f"register_kl: received {family!r}, expected a class of distributions")

    def register(rule: _Rule) -> _Rule:
        _core.register_kl(_family_name(p), _family_name(q), lambda a, b: rule(_wrap(a), _wrap(b)))
        return rule

    return register
