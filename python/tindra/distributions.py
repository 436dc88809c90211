"""Probability distributions: normalised log densities, and draws.

Parameters broadcast together, and Python's numbers among them take the type of the arrays that they
meet. A parameter out of range raises if it is a number or in host memory, and otherwise gives NaN.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from tindra import _core
from tindra._core import Array, families

if TYPE_CHECKING:
    from tindra._core import _Ints, _Like

# fmt: off
__all__ = [
    "Bernoulli", "Beta", "Binomial", "Categorical", "Cauchy", "Dirichlet", "Distribution",
    "Exponential", "Gamma", "Gumbel", "HalfCauchy", "HalfNormal", "InverseGamma", "LKJCholesky",
    "Laplace", "LogNormal", "Multinomial", "MultivariateNormal", "NegativeBinomial", "Normal",
    "Poisson", "StudentT", "Uniform",
]
# fmt: on


class Distribution:
    """A batch of distributions of one family."""

    _inner: _core.Distribution

    @property
    def batch_shape(self) -> tuple[int, ...]:
        """The shape that the parameters broadcast to, without the axes of a vector or a matrix."""
        return self._inner.batch_shape

    @property
    def event_shape(self) -> tuple[int, ...]:
        """The shape of one outcome."""
        return self._inner.event_shape

    def log_prob(self, value: _Like) -> Array:
        """The log density or mass of each outcome in `value`, and -inf outside the support."""
        return self._inner.log_prob(value)

    def sample(self, key: _Like, shape: _Ints = ()) -> Array:
        """Draws of shape `(*shape, *batch_shape, *event_shape)`, from a key or an integer seed."""
        return self._inner.sample(key, shape)

    def __repr__(self) -> str:
        return repr(self._inner)

    def _is_first(self, first: dict[str, object], second: dict[str, object]) -> bool:
        """Whether the first set of arguments was given. One must be, whole and alone."""
        given = [name for name, value in (first | second).items() if value is not None]
        if given not in (list(first), list(second)):
            raise TypeError(
                f"{type(self).__name__}: received {' and '.join(given) or 'neither'}, "
                f"expected either {' and '.join(first)} or {' and '.join(second)}"
            )
        return given == list(first)


class Normal(Distribution):
    """With mean `loc` and standard deviation `scale`."""

    def __init__(self, loc: _Like = 0.0, scale: _Like = 1.0) -> None:
        self._inner = families.normal(loc, scale)


class StudentT(Distribution):
    """With `df` degrees of freedom."""

    def __init__(self, df: _Like, loc: _Like = 0.0, scale: _Like = 1.0) -> None:
        self._inner = families.student_t(df, loc, scale)


class Cauchy(Distribution):
    """With median `loc`, and quartiles `scale` away from it."""

    def __init__(self, loc: _Like = 0.0, scale: _Like = 1.0) -> None:
        self._inner = families.cauchy(loc, scale)


class Laplace(Distribution):
    """With density exp(-|x - loc| / scale) / (2 scale)."""

    def __init__(self, loc: _Like = 0.0, scale: _Like = 1.0) -> None:
        self._inner = families.laplace(loc, scale)


class Gumbel(Distribution):
    """That of maxima, with mode `loc` and the long tail on the right."""

    def __init__(self, loc: _Like = 0.0, scale: _Like = 1.0) -> None:
        self._inner = families.gumbel(loc, scale)


class HalfNormal(Distribution):
    """The magnitude of `Normal(0, scale)`."""

    def __init__(self, scale: _Like = 1.0) -> None:
        self._inner = families.half_normal(scale)


class HalfCauchy(Distribution):
    """The magnitude of `Cauchy(0, scale)`."""

    def __init__(self, scale: _Like = 1.0) -> None:
        self._inner = families.half_cauchy(scale)


class LogNormal(Distribution):
    """The exponential of `Normal(loc, scale)`."""

    def __init__(self, loc: _Like = 0.0, scale: _Like = 1.0) -> None:
        self._inner = families.log_normal(loc, scale)


class Exponential(Distribution):
    """With mean 1 / rate."""

    def __init__(self, rate: _Like = 1.0) -> None:
        self._inner = families.exponential(rate)


class Gamma(Distribution):
    """With mean concentration / rate."""

    def __init__(self, concentration: _Like, rate: _Like = 1.0) -> None:
        self._inner = families.gamma(concentration, rate)


class InverseGamma(Distribution):
    """The reciprocal of `Gamma(concentration, rate=scale)`."""

    def __init__(self, concentration: _Like, scale: _Like = 1.0) -> None:
        self._inner = families.inverse_gamma(concentration, scale)


class Beta(Distribution):
    """With mean a / (a + b)."""

    def __init__(self, a: _Like, b: _Like) -> None:
        self._inner = families.beta(a, b)


class Uniform(Distribution):
    """From `low` to `high`."""

    def __init__(self, low: _Like = 0.0, high: _Like = 1.0) -> None:
        self._inner = families.uniform(low, high)


class Dirichlet(Distribution):
    """On the simplex of the last axis."""

    def __init__(self, concentration: _Like) -> None:
        self._inner = families.dirichlet(concentration)


class MultivariateNormal(Distribution):
    """From a covariance or its lower Cholesky factor. Only the lower triangle of either is read."""

    def __init__(
        self, loc: _Like, covariance: _Like | None = None, *, scale_tril: _Like | None = None
    ) -> None:
        if self._is_first({"covariance": covariance}, {"scale_tril": scale_tril}):
            self._inner = families.multivariate_normal(loc, covariance)
        else:
            self._inner = families.multivariate_normal_tril(loc, scale_tril)


class LKJCholesky(Distribution):
    """On Cholesky factors of (n, n) correlation matrices, which are uniform at concentration 1."""

    def __init__(self, n: int, concentration: _Like = 1.0) -> None:
        self._inner = families.lkj_cholesky(n, concentration)


class Bernoulli(Distribution):
    """1 with chance `probs`, and else 0."""

    def __init__(self, probs: _Like | None = None, *, logits: _Like | None = None) -> None:
        if self._is_first({"probs": probs}, {"logits": logits}):
            self._inner = families.bernoulli(probs)
        else:
            self._inner = families.bernoulli_logits(logits)


class Binomial(Distribution):
    """The successes in `total_count` trials."""

    def __init__(
        self, total_count: _Like, probs: _Like | None = None, *, logits: _Like | None = None
    ) -> None:
        if self._is_first({"probs": probs}, {"logits": logits}):
            self._inner = families.binomial(total_count, probs)
        else:
            self._inner = families.binomial_logits(total_count, logits)


class Poisson(Distribution):
    """With mean `rate`."""

    def __init__(self, rate: _Like | None = None, *, log_rate: _Like | None = None) -> None:
        if self._is_first({"rate": rate}, {"log_rate": log_rate}):
            self._inner = families.poisson(rate)
        else:
            self._inner = families.poisson_log(log_rate)


class NegativeBinomial(Distribution):
    """With variance mean + mean² / concentration.

    Or the successes, each of chance `probs`, before `total_count` failures.
    """

    def __init__(
        self,
        mean: _Like | None = None,
        concentration: _Like | None = None,
        *,
        total_count: _Like | None = None,
        probs: _Like | None = None,
    ) -> None:
        if self._is_first(
            {"mean": mean, "concentration": concentration},
            {"total_count": total_count, "probs": probs},
        ):
            self._inner = families.negative_binomial(mean, concentration)
        else:
            self._inner = families.negative_binomial_probs(total_count, probs)


class Categorical(Distribution):
    """A position along the last axis. `probs` are scaled to sum to 1, and a logit may be -inf."""

    def __init__(self, probs: _Like | None = None, *, logits: _Like | None = None) -> None:
        if self._is_first({"probs": probs}, {"logits": logits}):
            self._inner = families.categorical(probs)
        else:
            self._inner = families.categorical_logits(logits)


class Multinomial(Distribution):
    """How often each position comes up in `total_count` draws of `Categorical`."""

    def __init__(
        self, total_count: _Like, probs: _Like | None = None, *, logits: _Like | None = None
    ) -> None:
        if self._is_first({"probs": probs}, {"logits": logits}):
            self._inner = families.multinomial(total_count, probs)
        else:
            self._inner = families.multinomial_logits(total_count, logits)
