"""`tfp.distributions`, on `tindra.distributions`."""

from tindra.tfp._refusals import missing_from
from tindra.tfp.distributions._base import FULLY_REPARAMETERIZED, NOT_REPARAMETERIZED, Distribution
from tindra.tfp.distributions._combined import Mixture, MixtureSameFamily, TransformedDistribution
from tindra.tfp.distributions._continuous import (
    LKJ,
    Beta,
    Cauchy,
    Chi2,
    CholeskyLKJ,
    Deterministic,
    Dirichlet,
    Exponential,
    Gamma,
    Gumbel,
    HalfCauchy,
    HalfNormal,
    HalfStudentT,
    InverseGamma,
    Laplace,
    Logistic,
    LogitNormal,
    LogNormal,
    MultivariateNormalDiag,
    MultivariateNormalFullCovariance,
    MultivariateNormalTriL,
    Normal,
    Pareto,
    StudentT,
    TruncatedCauchy,
    TruncatedNormal,
    Uniform,
    Weibull,
)
from tindra.tfp.distributions._discrete import (
    Bernoulli,
    BetaBinomial,
    Binomial,
    Categorical,
    Geometric,
    Multinomial,
    NegativeBinomial,
    OneHotCategorical,
    OrderedLogistic,
    Poisson,
)
from tindra.tfp.distributions._divergence import RegisterKL, kl_divergence
from tindra.tfp.distributions._joint import (
    JointDistribution,
    JointDistributionCoroutine,
    JointDistributionCoroutineAutoBatched,
    JointDistributionNamed,
    JointDistributionNamedAutoBatched,
    JointDistributionSequential,
    JointDistributionSequentialAutoBatched,
)
from tindra.tfp.distributions._shaping import BatchBroadcast, Independent, Sample

# fmt: off
__all__ = [
    "FULLY_REPARAMETERIZED", "LKJ", "NOT_REPARAMETERIZED", "BatchBroadcast", "Bernoulli", "Beta",
    "BetaBinomial", "Binomial", "Categorical", "Cauchy", "Chi2", "CholeskyLKJ", "Deterministic",
    "Dirichlet", "Distribution", "Exponential", "Gamma", "Geometric", "Gumbel", "HalfCauchy",
    "HalfNormal", "HalfStudentT", "Independent", "InverseGamma", "JointDistribution",
    "JointDistributionCoroutine", "JointDistributionCoroutineAutoBatched", "JointDistributionNamed",
    "JointDistributionNamedAutoBatched", "JointDistributionSequential",
    "JointDistributionSequentialAutoBatched", "Laplace", "LogNormal", "Logistic", "LogitNormal",
    "Mixture", "MixtureSameFamily", "Multinomial", "MultivariateNormalDiag",
    "MultivariateNormalFullCovariance", "MultivariateNormalTriL", "NegativeBinomial", "Normal",
    "OneHotCategorical", "OrderedLogistic", "Pareto", "Poisson", "RegisterKL", "Sample", "StudentT",
    "TransformedDistribution", "TruncatedCauchy", "TruncatedNormal", "Uniform", "Weibull",
    "kl_divergence",
]
# fmt: on
__getattr__ = missing_from("distributions")
