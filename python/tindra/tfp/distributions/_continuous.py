"""The continuous families, with TensorFlow Probability's parameters and default bijectors."""

from typing import Any

import tindra
from tindra import Array, linalg
from tindra import bijectors as maps
from tindra import distributions as engine
from tindra.tf._documenting import documented
from tindra.tf._tensors import tensor
from tindra.tfp import bijectors
from tindra.tfp.distributions._base import Distribution
from tindra.tfp.distributions._family import Family, either, family


def _real(d: Any) -> Any:
    return bijectors.Identity()


def _positive(d: Any) -> Any:
    return bijectors.Softplus()


def _above_loc(d: Any) -> Any:
    return bijectors.Chain([bijectors.Shift(d.loc), bijectors.Exp()])


def _unit(d: Any) -> Any:
    return bijectors.Sigmoid()


def _between(d: Any) -> Any:
    return bijectors.Sigmoid(d.low, d.high)


def _gamma(concentration: Any, rate: Any = None, log_rate: Any = None) -> Any:
    either("Gamma", rate=rate, log_rate=log_rate)
    return engine.Gamma(concentration, tindra.exp(log_rate) if rate is None else rate)


def _beta(concentration1: Any, concentration0: Any) -> Any:
    return engine.Beta(concentration1, concentration0)


def _diagonal_normal(loc: Any = None, scale_diag: Any = None) -> Any:
    if loc is None and scale_diag is None:
        raise ValueError("MultivariateNormalDiag: expected loc or scale_diag")
    return engine.MultivariateNormalDiag(_or(loc, 0), _or(scale_diag, 1))


def _factored_normal(loc: Any = None, scale_tril: Any = None) -> Any:
    if scale_tril is None:
        return _diagonal_normal(loc)
    return engine.MultivariateNormal(_or(loc, 0), scale_tril=scale_tril)


def _full_normal(loc: Any = None, covariance_matrix: Any = None) -> Any:
    if covariance_matrix is None:
        return _diagonal_normal(loc)
    return engine.MultivariateNormal(_or(loc, 0), covariance_matrix)


def _or(x: Any, default: float) -> Any:
    return default if x is None else x


Normal = documented(
    family("Normal", engine.Normal, _real),
    "The normal distribution, with mean `loc` and standard deviation `scale`.",
)
StudentT = documented(
    family("StudentT", engine.StudentT, _real),
    "Student's t distribution, with `df`, `loc` and `scale`.",
)
Cauchy = documented(
    family("Cauchy", engine.Cauchy, _real), "The Cauchy distribution, with `loc` and `scale`."
)
Laplace = documented(
    family("Laplace", engine.Laplace, _real), "The Laplace distribution, with `loc` and `scale`."
)
Gumbel = documented(
    family("Gumbel", engine.Gumbel, _real),
    "The Gumbel distribution of maxima, with `loc` and `scale`.",
)
Logistic = documented(
    family("Logistic", engine.Logistic, _real), "The logistic distribution, with `loc` and `scale`."
)

HalfNormal = documented(
    family("HalfNormal", engine.HalfNormal, _positive),
    "The magnitude of a normal variable of that `scale`.",
)
HalfCauchy = documented(
    family(
        "HalfCauchy",
        lambda loc, scale: engine.Transformed(engine.HalfCauchy(scale), maps.Shift(loc)),
        _above_loc,
    ),
    "`loc` plus the magnitude of a Cauchy variable of that `scale`.",
)
HalfStudentT = documented(
    family(
        "HalfStudentT",
        lambda df, loc, scale: engine.Transformed(engine.HalfStudentT(df, scale), maps.Shift(loc)),
        _above_loc,
    ),
    "`loc` plus the magnitude of a Student variable with `df` and `scale`.",
)
LogNormal = documented(
    family("LogNormal", engine.LogNormal, lambda d: bijectors.Exp()),
    "The exponential of `Normal(loc, scale)`.",
)
Exponential = documented(
    family("Exponential", engine.Exponential, _positive),
    "The exponential distribution, with mean `1 / rate`.",
)
Gamma = documented(
    family("Gamma", _gamma, _positive),
    "The gamma distribution, with `concentration`, and `rate` or `log_rate`.",
)
InverseGamma = documented(
    family(
        "InverseGamma",
        engine.InverseGamma,
        lambda d: bijectors.Chain([bijectors.Reciprocal(), bijectors.Softplus()]),
    ),
    "The reciprocal of `Gamma(concentration, rate=scale)`.",
)
Chi2 = documented(
    family("Chi2", engine.ChiSquared, _positive),
    "The chi-squared distribution, with `df` degrees of freedom.",
)
Weibull = documented(
    family("Weibull", engine.Weibull, _positive),
    "The Weibull distribution, with `concentration` and `scale`.",
)
Pareto = documented(
    family("Pareto", engine.Pareto, lambda d: bijectors.Softplus(low=d.scale)),
    "The Pareto distribution from `scale` up, with the exponent `concentration`.",
)

Beta = documented(
    family("Beta", _beta, _unit),
    "The beta distribution, with `concentration1` towards 1 and `concentration0` towards 0.",
)
LogitNormal = documented(
    family(
        "LogitNormal",
        lambda loc, scale: engine.Transformed(engine.Normal(loc, scale), maps.Sigmoid()),
        _unit,
    ),
    "The sigmoid of `Normal(loc, scale)`.",
)
Uniform = documented(
    family("Uniform", engine.Uniform, _between), "The uniform distribution, from `low` to `high`."
)
TruncatedNormal = documented(
    family(
        "TruncatedNormal",
        lambda loc, scale, low, high: engine.Truncated(engine.Normal(loc, scale), low, high),
        _between,
    ),
    "`Normal(loc, scale)`, given that it lies from `low` to `high`.",
)
TruncatedCauchy = documented(
    family(
        "TruncatedCauchy",
        lambda loc, scale, low, high: engine.Truncated(engine.Cauchy(loc, scale), low, high),
        _between,
    ),
    "`Cauchy(loc, scale)`, given that it lies from `low` to `high`.",
)

Dirichlet = documented(
    family("Dirichlet", engine.Dirichlet, lambda d: bijectors.SoftmaxCentered()),
    "The Dirichlet distribution, along the last axis of `concentration`.",
)
MultivariateNormalDiag = documented(
    family("MultivariateNormalDiag", _diagonal_normal, _real),
    "Normal vectors, with mean `loc` and the standard deviations `scale_diag`.",
)
MultivariateNormalTriL = documented(
    family("MultivariateNormalTriL", _factored_normal, _real),
    "Normal vectors, with mean `loc` and the Cholesky factor `scale_tril`.",
)
MultivariateNormalFullCovariance = documented(
    family("MultivariateNormalFullCovariance", _full_normal, _real),
    "Normal vectors, with mean `loc` and `covariance_matrix`.",
)
CholeskyLKJ = documented(
    family(
        "CholeskyLKJ",
        lambda dimension, concentration: engine.LKJCholesky(int(dimension), concentration),
        lambda d: bijectors.CorrelationCholesky(),
    ),
    "The Cholesky factor of `LKJ(dimension, concentration)`.",
)


class LKJ(Distribution):
    """Correlation matrices of `dimension` rows, uniform at a `concentration` of 1.

    With `input_output_cholesky` a factor stands for each, but the density is still that of the
    matrix.
    """

    input_output_cholesky: bool

    def __init__(
        self,
        dimension: int,
        concentration: Any,
        input_output_cholesky: bool = False,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str | None = None,
    ) -> None:
        self._keep(locals(), "concentration")
        self._factors: Family = CholeskyLKJ(dimension, concentration)
        self._inherit(self._factors)

    def _batch_shape(self) -> Any:
        return self._factors.batch_shape

    def _event_shape(self) -> Any:
        return self._factors.event_shape

    def _log_prob(self, x: Array) -> Array:
        factor = x if self.input_output_cholesky else linalg.cholesky(x)
        powers = tindra.flip(tindra.arange(x.shape[-1], dtype=x.dtype))
        log_det = tindra.sum(powers * tindra.log(linalg.diagonal(factor)), axis=-1)
        return self._factors.log_prob(factor) - log_det

    def _sample_n(self, n: int, seed: Any) -> Any:
        factors = self._factors.sample(n, seed)
        return factors if self.input_output_cholesky else factors @ factors.mT

    def _default_event_space_bijector(self) -> Any:
        raise NotImplementedError("LKJ has no default bijector in Tindra; sample a CholeskyLKJ")


class Deterministic(Distribution):
    """All the mass at `loc`, or within `atol` and `rtol` of it."""

    loc: Any

    def __init__(
        self,
        loc: Any,
        atol: Any = None,
        rtol: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str | None = None,
    ) -> None:
        self._dtype = self._float = self._keep(locals(), "loc atol rtol")
        self._is_discrete = True

    def _batch_shape(self) -> Any:
        return self.loc.shape

    def _event_shape(self) -> Any:
        return ()

    def _log_prob(self, x: Array) -> Array:
        rtol, atol = (tensor(_or(vars(self)[name], 0.0), x.dtype) for name in ("rtol", "atol"))
        is_there = tindra.isclose(x, tensor(self.loc), rtol=rtol, atol=atol)
        return tindra.log(tindra.astype(is_there, x.dtype))

    def _sample_n(self, n: int, seed: Any) -> Array:
        return tindra.broadcast_to(tensor(self.loc), (n, *self.loc.shape))

    def _mean(self) -> Any:
        return tensor(self.loc)

    def _variance(self) -> Array:
        return tindra.zeros_like(tensor(self.loc))

    _mode, _entropy = _mean, _variance

    def _default_event_space_bijector(self) -> None:
        return None
