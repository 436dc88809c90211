"""PyMC's distributions, transforms and processes, with parameters that have gradients."""

import numpy as np
import pymc as pm
import pymc.dims
import pytensor
import pytensor.tensor as pt
import pytest
import scipy.sparse
from pymc.distributions import transforms

from pymc_reference import assert_same_density

RNG = np.random.default_rng(0)
REALS, POSITIVES, COUNTS = RNG.normal(size=6), RNG.gamma(3, 0.5, 6), np.array([0, 1, 4, 0, 2, 3])
X, ROWS = RNG.normal(size=(6, 2)), RNG.normal(size=(4, 3))
RING = np.roll(np.eye(5, dtype=int), 1, 0) + np.roll(np.eye(5, dtype=int), -1, 0)
GRID = np.linspace(-2, 3, 9)


def spd(p, n=3):
    return p * np.eye(n) + 0.3


def simplex(p):
    return pt.stack([p, 1, 2]) / (p + 3)


def free(family, *parameters, **options):
    return family("x", *parameters, **options)


def seen(data, family, *parameters, **options):
    return family("x", *parameters, observed=data, **options)


def bounded(wrapper, base, lower, upper, data=POSITIVES):
    return wrapper("x", base, lower=lower, upper=upper, observed=np.clip(data, lower, upper))


def moving_average(r, p, size):
    def step(before, r, p):
        after = pm.Normal.dist(r * before, p)
        return after, pm.pytensorf.collect_default_updates([after])

    return pytensor.scan(step, None, [pt.zeros(())], [r, p], n_steps=6, strict=True)[0]


def with_dims(r, p):
    pm.modelcontext(None).add_coords({"a": range(4), "b": range(3)})
    mean = pymc.dims.Normal("u", dims="a") + pymc.dims.ZeroSumNormal("v", core_dims="b")
    data = pymc.dims.as_xtensor(ROWS, dims=("a", "b"))
    pymc.dims.Normal("x", mean, pymc.dims.HalfNormal("s"), observed=data)


def kernel(covariance):
    return pm.gp.Marginal(cov_func=covariance).marginal_likelihood("x", X, REALS, sigma=0.5)


cov = pm.gp.cov
# Each takes a real number, a positive one and one between 0 and 1.
CASES = {
    "AsymmetricLaplace": lambda r, p, u: free(pm.AsymmetricLaplace, kappa=p, mu=r, b=u),
    "Beta": lambda r, p, u: free(pm.Beta, mu=u, nu=p),
    "Cauchy": lambda r, p, u: free(pm.Cauchy, r, p),
    "ChiSquared": lambda r, p, u: free(pm.ChiSquared, p),
    "ExGaussian": lambda r, p, u: seen(3 * REALS, pm.ExGaussian, r, u, nu=p),
    "Flat": lambda r, p, u: (pm.Flat("x"), pm.HalfFlat("y")),
    "Gumbel": lambda r, p, u: free(pm.Gumbel, r, p),
    "Interpolated": lambda r, p, u: free(pm.Interpolated, GRID, np.exp(-(GRID**2)), shape=5),
    "InverseGamma": lambda r, p, u: free(pm.InverseGamma, p, u),
    "Kumaraswamy": lambda r, p, u: free(pm.Kumaraswamy, p, u),
    "Logistic": lambda r, p, u: free(pm.Logistic, r, p),
    "LogitNormal": lambda r, p, u: free(pm.LogitNormal, r, p),
    "Moyal": lambda r, p, u: free(pm.Moyal, r, p),
    "Pareto": lambda r, p, u: free(pm.Pareto, p, u),
    "Rice": lambda r, p, u: seen(POSITIVES, pm.Rice, nu=p, sigma=u),
    "SkewNormal": lambda r, p, u: seen(REALS, pm.SkewNormal, mu=r, sigma=p, alpha=u),
    "SkewStudentT": lambda r, p, u: free(pm.SkewStudentT, a=p + 1, b=u + 1, mu=r, sigma=p),
    "Triangular": lambda r, p, u: free(pm.Triangular, lower=-p, c=u, upper=2, shape=4),
    "TruncatedNormal": lambda r, p, u: free(pm.TruncatedNormal, r, p, lower=[-1, 3], upper=4 + u),
    "VonMises": lambda r, p, u: free(pm.VonMises, r, p * np.array([1, 40])),
    "Wald": lambda r, p, u: free(pm.Wald, p, u),
    "BetaBinomial": lambda r, p, u: seen(COUNTS, pm.BetaBinomial, n=5, alpha=p, beta=u),
    "Binomial": lambda r, p, u: seen(COUNTS, pm.Binomial, 4, u),
    "DiscreteWeibull": lambda r, p, u: seen(COUNTS + 1, pm.DiscreteWeibull, u, p),
    "Geometric": lambda r, p, u: seen(COUNTS + 1, pm.Geometric, u),
    "HyperGeometric": lambda r, p, u: seen(COUNTS, pm.HyperGeometric, 20, 8, 5),
    "OrderedProbit": lambda r, p, u: seen(COUNTS % 3, pm.OrderedProbit, r, pt.stack([-u, p])),
    "Multinomial": lambda r, p, u: seen([[1, 0, 3], [2, 2, 0]], pm.Multinomial, 4, simplex(p)),
    "DirichletMultinomial": lambda r, p, u: seen([1, 0, 3], pm.DirichletMultinomial, 4, simplex(p)),
    "OrderedMultinomial": lambda r, p, u: seen([1, 0, 3], pm.OrderedMultinomial, r, [0, 1], 4),
    "ZeroInflatedBinomial": lambda r, p, u: seen(COUNTS, pm.ZeroInflatedBinomial, u, 5, u / 2),
    "HurdlePoisson": lambda r, p, u: seen(COUNTS, pm.HurdlePoisson, u, p),
    "HurdleGamma": lambda r, p, u: seen(COUNTS * 0.7, pm.HurdleGamma, u, p, u),
    "HurdleNegativeBinomial": lambda r, p, u: seen(COUNTS, pm.HurdleNegativeBinomial, u, p, p + u),
    "Mixture": lambda r, p, u: seen(
        REALS, pm.Mixture, pt.stack([u, 1 - u]), [pm.Normal.dist(r, p), pm.Laplace.dist(0, p)]
    ),
    "MvNormal by precision": lambda r, p, u: seen(ROWS, pm.MvNormal, r, tau=spd(p)),
    "MvNormal in a batch": lambda r, p, u: seen(
        ROWS, pm.MvNormal, r, cov=spd(p) * POSITIVES[:4, None, None]
    ),
    "MvStudentT": lambda r, p, u: seen(ROWS, pm.MvStudentT, p, mu=r * np.ones(3), scale=spd(u)),
    "MatrixNormal": lambda r, p, u: free(pm.MatrixNormal, r * ROWS, spd(p, 4), colcov=spd(u)),
    "KroneckerNormal": lambda r, p, u: seen(
        REALS, pm.KroneckerNormal, r * REALS, [spd(p, 2), spd(u) * np.diag([1, 2, 3])], sigma=u
    ),
    "LKJCorr": lambda r, p, u: free(pm.LKJCorr, n=4, eta=2),
    "LKJCholeskyCov": lambda r, p, u: free(
        pm.LKJCholeskyCov, n=4, eta=2, sd_dist=pm.HalfNormal.dist(p)
    ),
    "Wishart": lambda r, p, u: free(pm.Wishart, nu=4, V=spd(2)),
    "CAR": lambda r, p, u: free(pm.CAR, r * np.ones(5), RING, u, p),
    "sparse CAR": lambda r, p, u: free(pm.CAR, np.ones(5), scipy.sparse.csr_matrix(RING), u, p),
    "ICAR": lambda r, p, u: free(pm.ICAR, RING, p),
    "StickBreakingWeights": lambda r, p, u: free(pm.StickBreakingWeights, p, 4),
    "ZeroSumNormal": lambda r, p, u: free(pm.ZeroSumNormal, p, n_zerosum_axes=2, shape=(3, 4)),
    "MvGaussianRandomWalk": lambda r, p, u: free(
        pm.MvGaussianRandomWalk, r, cov=spd(p), init_dist=pm.MvNormal.dist(0, np.eye(3)), steps=3
    ),
    "latent AR": lambda r, p, u: free(pm.AR, [u], p, init_dist=pm.Normal.dist(), shape=(2, 5)),
    "EulerMaruyama": lambda r, p, u: free(
        pm.EulerMaruyama, 0.1, lambda x, a: (-a * x, a), (p,), init_dist=pm.Normal.dist(), steps=5
    ),
    "censored LogNormal": lambda r, p, u: bounded(pm.Censored, pm.LogNormal.dist(r, p), 1, 2),
    "censored Exponential": lambda r, p, u: bounded(pm.Censored, pm.Exponential.dist(p), 1, 2),
    "censored Gamma": lambda r, p, u: bounded(pm.Censored, pm.Gamma.dist(p, u), 1, 2),
    "censored StudentT": lambda r, p, u: bounded(
        pm.Censored, pm.StudentT.dist(4, r, sigma=p), 1, 2
    ),
    "truncated Poisson": lambda r, p, u: bounded(pm.Truncated, pm.Poisson.dist(p), 1, 5, COUNTS),
    "truncated Gamma": lambda r, p, u: free(pm.Truncated, pm.Gamma.dist(p, u), lower=1, upper=4),
    "truncated Cauchy": lambda r, p, u: free(pm.Truncated, pm.Cauchy.dist(r, p), lower=u),
    "CustomDist by logp": lambda r, p, u: seen(
        REALS, pm.CustomDist, r, p, logp=lambda x, r, p: -(pt.abs(x - r) ** p)
    ),
    "CustomDist by dist": lambda r, p, u: seen(
        POSITIVES, pm.CustomDist, r, dist=lambda r, size: pt.exp(pm.Normal.dist(r, size=size)) * 2
    ),
    "CustomDist by scan": lambda r, p, u: free(pm.CustomDist, r, p, dist=moving_average),
    "Potential": lambda r, p, u: pm.Potential("x", -pt.sqr(r * pm.Data("d", REALS) - p)),
    "missing values": lambda r, p, u: seen(
        np.where(COUNTS, POSITIVES, np.nan), pm.Gamma, p * POSITIVES, u
    ),
    "missing parts of vectors": lambda r, p, u: seen(
        np.where(ROWS > 0.5, np.nan, ROWS), pm.MvNormal, r, spd(p)
    ),
    "chained transforms": lambda r, p, u: free(
        pm.LogNormal, r, p, transform=transforms.ordered, initval=[1, 2, 3], shape=3
    ),
    "softplus transform": lambda r, p, u: free(
        pm.HalfNormal, p, default_transform=transforms.log_exp_m1
    ),
    "named dimensions": lambda r, p, u: with_dims(r, p),
    "stationary kernels": lambda r, p, u: kernel(
        cov.ExpQuad(2, pt.stack([p, u])) * cov.RatQuad(2, p, u) + cov.Matern32(2, p)
    ),
    "other kernels": lambda r, p, u: kernel(
        cov.Periodic(2, p, u)
        + cov.Linear(2, r)
        + cov.WhiteNoise(u)
        + cov.Exponential(2, p, None, [0])
    ),
    "sparse process": lambda r, p, u: pm.gp.MarginalApprox(
        approx="FITC", cov_func=cov.ExpQuad(2, p)
    ).marginal_likelihood("x", X, X[:3] + 0.1, REALS, sigma=u),
    "Student process": lambda r, p, u: pm.gp.TP(scale_func=cov.Matern52(2, p), nu=3).prior("x", X),
    "Kronecker process": lambda r, p, u: pm.Potential(
        "y",
        pm.gp.LatentKron(cov_funcs=[cov.ExpQuad(1, p), cov.Matern32(1, u)])
        .prior("x", [X[:2, :1], X[:3, 1:]])
        .dot(REALS),
    ),
    "periodic basis": lambda r, p, u: pm.Potential(
        "y", pm.gp.HSGPPeriodic(5, p, cov_func=cov.Periodic(1, 2, u)).prior("x", X[:, :1]) ** 2
    ),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", CASES)
def test_density_and_gradient(name):
    with pm.Model() as model:
        CASES[name](pm.Flat("r"), pm.HalfFlat("p"), pm.Uniform("u_", 0, 1))
    assert_same_density(model)
