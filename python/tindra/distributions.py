"""Probability distributions: densities, draws, tails, quantiles and moments.

Parameters broadcast together, and Python's numbers among them take the type of the arrays that they
meet. A parameter out of range raises if it is a number or in host memory, and otherwise gives NaN.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from tindra._combinators import Censored, Independent, Mixture, Transformed, Truncated
from tindra._core import families
from tindra._distribution import Distribution, Support, kl_divergence, register_kl

if TYPE_CHECKING:
    from tindra._core import _Like

# fmt: off
__all__ = [
    "Bernoulli", "Beta", "BetaBinomial", "Binomial", "Categorical", "Cauchy", "Censored",
    "ChiSquared", "Dirichlet", "Distribution", "Exponential", "Gamma", "Geometric", "Gumbel",
    "HalfCauchy", "HalfNormal", "HalfStudentT", "Independent", "InverseGamma", "LKJCholesky",
    "Laplace", "LogNormal", "Logistic", "Mixture", "Multinomial", "MultivariateNormal",
    "MultivariateNormalDiag", "NegativeBinomial", "Normal", "OrderedLogistic", "Pareto", "Poisson",
    "StudentT", "Support", "Transformed", "Truncated", "Uniform", "VonMises", "Weibull",
    "kl_divergence", "register_kl",
]
# fmt: on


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


class Logistic(Distribution):
    """With distribution function sigmoid((x - loc) / scale)."""

    def __init__(self, loc: _Like = 0.0, scale: _Like = 1.0) -> None:
        self._inner = families.logistic(loc, scale)


class HalfNormal(Distribution):
    """The magnitude of `Normal(0, scale)`."""

    def __init__(self, scale: _Like = 1.0) -> None:
        self._inner = families.half_normal(scale)


class HalfCauchy(Distribution):
    """The magnitude of `Cauchy(0, scale)`."""

    def __init__(self, scale: _Like = 1.0) -> None:
        self._inner = families.half_cauchy(scale)


class HalfStudentT(Distribution):
    """The magnitude of `StudentT(df, 0, scale)`."""

    def __init__(self, df: _Like, scale: _Like = 1.0) -> None:
        self._inner = families.half_student_t(df, scale)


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


class ChiSquared(Distribution):
    """With `df` degrees of freedom."""

    def __init__(self, df: _Like) -> None:
        self._inner = families.chi_squared(df)


class Weibull(Distribution):
    """The chance of exceeding x is exp(-(x / scale) ** concentration)."""

    def __init__(self, concentration: _Like, scale: _Like = 1.0) -> None:
        self._inner = families.weibull(concentration, scale)


class Pareto(Distribution):
    """The chance of exceeding an x above `scale` is (scale / x) ** concentration."""

    def __init__(self, concentration: _Like, scale: _Like = 1.0) -> None:
        self._inner = families.pareto(concentration, scale)


class Beta(Distribution):
    """With mean a / (a + b)."""

    def __init__(self, a: _Like, b: _Like) -> None:
        self._inner = families.beta(a, b)


class Uniform(Distribution):
    """From `low` to `high`."""

    def __init__(self, low: _Like = 0.0, high: _Like = 1.0) -> None:
        self._inner = families.uniform(low, high)


class VonMises(Distribution):
    """Of an angle from -pi to pi. Its mean and variance are the circular ones."""

    def __init__(self, loc: _Like, concentration: _Like) -> None:
        self._inner = families.von_mises(loc, concentration)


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


class MultivariateNormalDiag(Distribution):
    """With independent elements. `loc` and `scale_diag` broadcast to a vector."""

    def __init__(self, loc: _Like, scale_diag: _Like = 1.0) -> None:
        self._inner = families.multivariate_normal_diag(loc, scale_diag)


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


class BetaBinomial(Distribution):
    """A binomial whose chance is drawn from `Beta(a, b)`."""

    def __init__(self, total_count: _Like, a: _Like, b: _Like) -> None:
        self._inner = families.beta_binomial(total_count, a, b)


class Geometric(Distribution):
    """The failures before the first success."""

    def __init__(self, probs: _Like | None = None, *, logits: _Like | None = None) -> None:
        if self._is_first({"probs": probs}, {"logits": logits}):
            self._inner = families.geometric(probs)
        else:
            self._inner = families.geometric_logits(logits)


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


class OrderedLogistic(Distribution):
    """How many of the increasing `cutpoints` lie below a draw of `Logistic(loc)`."""

    def __init__(self, cutpoints: _Like, loc: _Like = 0.0) -> None:
        self._inner = families.ordered_logistic(cutpoints, loc)


class Multinomial(Distribution):
    """How often each position comes up in `total_count` draws of `Categorical`."""

    def __init__(
        self, total_count: _Like, probs: _Like | None = None, *, logits: _Like | None = None
    ) -> None:
        if self._is_first({"probs": probs}, {"logits": logits}):
            self._inner = families.multinomial(total_count, probs)
        else:
            self._inner = families.multinomial_logits(total_count, logits)
