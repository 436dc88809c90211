"""The continuous families, with TensorFlow Probability's parameters and default bijectors."""

from typing import Any

import tindra
from tindra import Array, linalg
from tindra import bijectors as maps
from tindra import distributions as engine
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


Normal = family("Normal", engine.Normal, _real)
StudentT = family("StudentT", engine.StudentT, _real)
Cauchy = family("Cauchy", engine.Cauchy, _real)
Laplace = family("Laplace", engine.Laplace, _real)
Gumbel = family("Gumbel", engine.Gumbel, _real)
Logistic = family("Logistic", engine.Logistic, _real)

HalfNormal = family("HalfNormal", engine.HalfNormal, _positive)
HalfCauchy = family(
    "HalfCauchy",
    lambda loc, scale: engine.Transformed(engine.HalfCauchy(scale), maps.Shift(loc)),
    _above_loc,
)
HalfStudentT = family(
    "HalfStudentT",
    lambda df, loc, scale: engine.Transformed(engine.HalfStudentT(df, scale), maps.Shift(loc)),
    _above_loc,
)
LogNormal = family("LogNormal", engine.LogNormal, lambda d: bijectors.Exp())
Exponential = family("Exponential", engine.Exponential, _positive)
Gamma = family("Gamma", _gamma, _positive)
InverseGamma = family(
    "InverseGamma",
    engine.InverseGamma,
    lambda d: bijectors.Chain([bijectors.Reciprocal(), bijectors.Softplus()]),
)
Chi2 = family("Chi2", engine.ChiSquared, _positive)
Weibull = family("Weibull", engine.Weibull, _positive)
Pareto = family("Pareto", engine.Pareto, lambda d: bijectors.Softplus(low=d.scale))

Beta = family("Beta", _beta, _unit)
LogitNormal = family(
    "LogitNormal",
    lambda loc, scale: engine.Transformed(engine.Normal(loc, scale), maps.Sigmoid()),
    _unit,
)
Uniform = family("Uniform", engine.Uniform, _between)
TruncatedNormal = family(
    "TruncatedNormal",
    lambda loc, scale, low, high: engine.Truncated(engine.Normal(loc, scale), low, high),
    _between,
)
TruncatedCauchy = family(
    "TruncatedCauchy",
    lambda loc, scale, low, high: engine.Truncated(engine.Cauchy(loc, scale), low, high),
    _between,
)

Dirichlet = family("Dirichlet", engine.Dirichlet, lambda d: bijectors.SoftmaxCentered())
MultivariateNormalDiag = family("MultivariateNormalDiag", _diagonal_normal, _real)
MultivariateNormalTriL = family("MultivariateNormalTriL", _factored_normal, _real)
MultivariateNormalFullCovariance = family("MultivariateNormalFullCovariance", _full_normal, _real)
CholeskyLKJ = family(
    "CholeskyLKJ",
    lambda dimension, concentration: engine.LKJCholesky(int(dimension), concentration),
    lambda d: bijectors.CorrelationCholesky(),
)


class LKJ(Distribution):
    """The density is that of the correlation matrix, even where its factor stands for it."""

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
