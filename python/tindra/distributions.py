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
    from tindra.typing import ArrayLike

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
    """The normal distribution, with mean `loc` and standard deviation `scale`."""

    def __init__(self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0) -> None:
        self._inner = families.normal(loc, scale)


class StudentT(Distribution):
    """Student's t distribution, with `df` degrees of freedom, centre `loc` and width `scale`."""

    def __init__(self, df: ArrayLike, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0) -> None:
        self._inner = families.student_t(df, loc, scale)


class Cauchy(Distribution):
    """The Cauchy distribution, with median `loc`, and quartiles `scale` away from it."""

    def __init__(self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0) -> None:
        self._inner = families.cauchy(loc, scale)


class Laplace(Distribution):
    """The Laplace distribution, with density `exp(-abs(x - loc) / scale) / (2 * scale)`."""

    def __init__(self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0) -> None:
        self._inner = families.laplace(loc, scale)


class Gumbel(Distribution):
    """The Gumbel distribution of maxima, with mode `loc`, width `scale` and a long right tail."""

    def __init__(self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0) -> None:
        self._inner = families.gumbel(loc, scale)


class Logistic(Distribution):
    """The logistic distribution, whose `cdf` is `sigmoid((x - loc) / scale)`."""

    def __init__(self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0) -> None:
        self._inner = families.logistic(loc, scale)


class HalfNormal(Distribution):
    """The magnitude of `Normal(0, scale)`."""

    def __init__(self, scale: ArrayLike = 1.0) -> None:
        self._inner = families.half_normal(scale)


class HalfCauchy(Distribution):
    """The magnitude of `Cauchy(0, scale)`."""

    def __init__(self, scale: ArrayLike = 1.0) -> None:
        self._inner = families.half_cauchy(scale)


class HalfStudentT(Distribution):
    """The magnitude of `StudentT(df, 0, scale)`."""

    def __init__(self, df: ArrayLike, scale: ArrayLike = 1.0) -> None:
        self._inner = families.half_student_t(df, scale)


class LogNormal(Distribution):
    """The exponential of `Normal(loc, scale)`."""

    def __init__(self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0) -> None:
        self._inner = families.log_normal(loc, scale)


class Exponential(Distribution):
    """The exponential distribution, with mean `1 / rate`."""

    def __init__(self, rate: ArrayLike = 1.0) -> None:
        self._inner = families.exponential(rate)


class Gamma(Distribution):
    """The gamma distribution, with shape `concentration` and mean `concentration / rate`."""

    def __init__(self, concentration: ArrayLike, rate: ArrayLike = 1.0) -> None:
        self._inner = families.gamma(concentration, rate)


class InverseGamma(Distribution):
    """The reciprocal of `Gamma(concentration, rate=scale)`."""

    def __init__(self, concentration: ArrayLike, scale: ArrayLike = 1.0) -> None:
        self._inner = families.inverse_gamma(concentration, scale)


class ChiSquared(Distribution):
    """The chi-squared distribution, with `df` degrees of freedom."""

    def __init__(self, df: ArrayLike) -> None:
        self._inner = families.chi_squared(df)


class Weibull(Distribution):
    """The Weibull distribution. The chance of exceeding x is
    `exp(-(x / scale) ** concentration)`.
    """

    def __init__(self, concentration: ArrayLike, scale: ArrayLike = 1.0) -> None:
        self._inner = families.weibull(concentration, scale)


class Pareto(Distribution):
    """The Pareto distribution, which starts at `scale`.

    The chance of exceeding x is `(scale / x) ** concentration`.
    """

    def __init__(self, concentration: ArrayLike, scale: ArrayLike = 1.0) -> None:
        self._inner = families.pareto(concentration, scale)


class Beta(Distribution):
    """The beta distribution, with mean `a / (a + b)`."""

    def __init__(self, a: ArrayLike, b: ArrayLike) -> None:
        self._inner = families.beta(a, b)


class Uniform(Distribution):
    """The uniform distribution, from `low` to `high`."""

    def __init__(self, low: ArrayLike = 0.0, high: ArrayLike = 1.0) -> None:
        self._inner = families.uniform(low, high)


class VonMises(Distribution):
    """The von Mises distribution of an angle from -pi to pi.

    It gathers around `loc` as `concentration` grows. Its mean and variance are the circular ones.
    """

    def __init__(self, loc: ArrayLike, concentration: ArrayLike) -> None:
        self._inner = families.von_mises(loc, concentration)


class Dirichlet(Distribution):
    """The Dirichlet distribution, on the simplex of the last axis of `concentration`."""

    def __init__(self, concentration: ArrayLike) -> None:
        self._inner = families.dirichlet(concentration)


class MultivariateNormal(Distribution):
    """The normal distribution of vectors.

    Args:
        loc: The mean.
        covariance: The covariance matrix, of which only the lower triangle is read.
        scale_tril: Its lower Cholesky factor, in its place.
    """

    def __init__(
        self,
        loc: ArrayLike,
        covariance: ArrayLike | None = None,
        *,
        scale_tril: ArrayLike | None = None,
    ) -> None:
        if self._is_first({"covariance": covariance}, {"scale_tril": scale_tril}):
            self._inner = families.multivariate_normal(loc, covariance)
        else:
            self._inner = families.multivariate_normal_tril(loc, scale_tril)


class MultivariateNormalDiag(Distribution):
    """Normal vectors with independent elements, of mean `loc` and standard deviation
    `scale_diag`.
    """

    def __init__(self, loc: ArrayLike, scale_diag: ArrayLike = 1.0) -> None:
        self._inner = families.multivariate_normal_diag(loc, scale_diag)


class LKJCholesky(Distribution):
    """The LKJ distribution of the Cholesky factors of correlation matrices.

    Its density is that of the elements below the diagonal, as `mcmc.corr_cholesky(n)` needs.

    Args:
        n: The number of rows.
        concentration: At 1 the correlation matrices are uniform, and above it they near the
            identity.
    """

    def __init__(self, n: int, concentration: ArrayLike = 1.0) -> None:
        self._inner = families.lkj_cholesky(n, concentration)


class Bernoulli(Distribution):
    """An outcome of 1 with the chance `probs`, or `sigmoid(logits)`, and otherwise of 0."""

    def __init__(self, probs: ArrayLike | None = None, *, logits: ArrayLike | None = None) -> None:
        if self._is_first({"probs": probs}, {"logits": logits}):
            self._inner = families.bernoulli(probs)
        else:
            self._inner = families.bernoulli_logits(logits)


class Binomial(Distribution):
    """The successes in `total_count` trials, each with the chance `probs` or `sigmoid(logits)`."""

    def __init__(
        self,
        total_count: ArrayLike,
        probs: ArrayLike | None = None,
        *,
        logits: ArrayLike | None = None,
    ) -> None:
        if self._is_first({"probs": probs}, {"logits": logits}):
            self._inner = families.binomial(total_count, probs)
        else:
            self._inner = families.binomial_logits(total_count, logits)


class BetaBinomial(Distribution):
    """The successes in `total_count` trials, whose common chance is drawn from `Beta(a, b)`."""

    def __init__(self, total_count: ArrayLike, a: ArrayLike, b: ArrayLike) -> None:
        self._inner = families.beta_binomial(total_count, a, b)


class Geometric(Distribution):
    """The failures before the first success, which has the chance `probs` or `sigmoid(logits)`."""

    def __init__(self, probs: ArrayLike | None = None, *, logits: ArrayLike | None = None) -> None:
        if self._is_first({"probs": probs}, {"logits": logits}):
            self._inner = families.geometric(probs)
        else:
            self._inner = families.geometric_logits(logits)


class Poisson(Distribution):
    """The Poisson distribution, with the mean `rate` or `exp(log_rate)`."""

    def __init__(self, rate: ArrayLike | None = None, *, log_rate: ArrayLike | None = None) -> None:
        if self._is_first({"rate": rate}, {"log_rate": log_rate}):
            self._inner = families.poisson(rate)
        else:
            self._inner = families.poisson_log(log_rate)


class NegativeBinomial(Distribution):
    """Counts that vary more than Poisson's. Give either the first two arguments or the last two.

    Args:
        mean: The mean.
        concentration: The variance is `mean + mean ** 2 / concentration`.
        total_count: The outcome is the number of successes before this many failures.
        probs: The chance of a success, so SciPy's `p` is `1 - probs`.
    """

    def __init__(
        self,
        mean: ArrayLike | None = None,
        concentration: ArrayLike | None = None,
        *,
        total_count: ArrayLike | None = None,
        probs: ArrayLike | None = None,
    ) -> None:
        if self._is_first(
            {"mean": mean, "concentration": concentration},
            {"total_count": total_count, "probs": probs},
        ):
            self._inner = families.negative_binomial(mean, concentration)
        else:
            self._inner = families.negative_binomial_probs(total_count, probs)


class Categorical(Distribution):
    """A position along the last axis of `probs`, which are scaled to sum to 1, or of `logits`,
    which may be -inf.
    """

    def __init__(self, probs: ArrayLike | None = None, *, logits: ArrayLike | None = None) -> None:
        if self._is_first({"probs": probs}, {"logits": logits}):
            self._inner = families.categorical(probs)
        else:
            self._inner = families.categorical_logits(logits)


class OrderedLogistic(Distribution):
    """How many of the increasing `cutpoints` lie below a draw of `Logistic(loc)`."""

    def __init__(self, cutpoints: ArrayLike, loc: ArrayLike = 0.0) -> None:
        self._inner = families.ordered_logistic(cutpoints, loc)


class Multinomial(Distribution):
    """How often each position comes up in `total_count` draws of the `Categorical` of `probs` or
    `logits`.
    """

    def __init__(
        self,
        total_count: ArrayLike,
        probs: ArrayLike | None = None,
        *,
        logits: ArrayLike | None = None,
    ) -> None:
        if self._is_first({"probs": probs}, {"logits": logits}):
            self._inner = families.multinomial(total_count, probs)
        else:
            self._inner = families.multinomial_logits(total_count, logits)
