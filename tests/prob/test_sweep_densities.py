"""Log densities from their centres to their far tails, with small and large parameters."""

import mpmath as mp
import numpy as np
import pytest

import tindra as td
from slow_devices import skip_if_slow
from sweep import UNIT, Case, failures, mixed, signed, sizes
from tindra import distributions as dist

SIZE, WIDE, SHAPE = sizes(1e-8, 1e8), sizes(1e-30, 1e30), sizes(1e-3, 1e9)
CHANCE = mixed(sizes(1e-12, 0.99), lambda *given: np.maximum(UNIT(*given), 0.5))
log, lgamma = mp.log, mp.loggamma


def counts(rng, count, info):
    return np.floor(np.exp(rng.uniform(-1, np.log(1 / info.eps), count)))


def standard(rng, count, info):
    """Distances from the centre in standard deviations, of which half are ordinary."""
    return rng.normal(size=count) * rng.choice([1, 1, 30, 1e4], count)


def near(centre, z, sd):
    return np.where(centre + z * sd > 0, centre + z * sd, (centre + sd) / (1 + z * z))


def density(family, truth, *domains, most=mp.inf, **options):
    """The value comes first. A sampler moves logarithms, so errors are judged by those."""

    def scale(x, by):
        with mp.workdps(100):
            return (
                (1 + abs(truth(*x)))
                / mp.fprod(abs(x[i] if i else min(x[0], most - x[0])) for i in by)
                * 4
            )

    return Case(lambda x, *p: family(*p).log_prob(x), truth, domains, scale, **options)


def shifted(family, standard_truth, domain=WIDE, **options):
    def truth(x, loc, scale):
        return standard_truth((x - loc) / scale) - log(scale)

    return density(family, truth, signed(domain), signed(SIZE), SIZE, **options)


def normal(z):
    return -z * z / 2 - log(2 * mp.pi) / 2


def cauchy(z):
    return -log(mp.pi * (1 + z * z))


def student(x, df):
    constant = lgamma((df + 1) / 2) - lgamma(df / 2) - log(df * mp.pi) / 2
    return constant - (df + 1) / 2 * mp.log1p(x * x / df)


def gamma(x, a, rate):
    return a * log(rate) - lgamma(a) + (a - 1) * log(x) - rate * x


def beta(x, a, b):
    return lgamma(a + b) - lgamma(a) - lgamma(b) + (a - 1) * log(x) + (b - 1) * log(1 - x)


def poisson(k, rate):
    return k * log(rate) - rate - lgamma(k + 1)


def binomial(k, n, p):
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1) + k * log(p) + (n - k) * log(1 - p)


def negative_binomial(k, r, p):
    return lgamma(k + r) - lgamma(r) - lgamma(k + 1) + k * log(p) + r * log(1 - p)


def sigmoid(x):
    return 1 / (1 + mp.exp(-x))


def around_mean(z, n, p):
    return np.clip(np.round(n * p + z * np.sqrt(n * p * (1 - p))), 0, n), n, p


def two_ways(k, n, p):
    return dist.Multinomial(n, pair(p, td.ones_like(p))).log_prob(pair(k, n - k))


def pair(a, b):
    return td.stack([a, b], axis=-1)


def factor_of(r):
    return td.stack([pair(td.ones_like(r), 0 * r), pair(r, td.sqrt((1 - r) * (1 + r)))], axis=-2)


def correlated(x, y, r):
    return normal(x) + normal((y - r * x) / mp.sqrt(1 - r * r)) - log(1 - r * r) / 2


def of_value(ours, *arguments, **options):
    """For a value that is built from several arguments."""
    return density(None, *arguments, **options)._replace(ours=ours)


CASES = {
    "Uniform": density(
        lambda high: dist.Uniform(0, high),
        lambda x, high: -log(high),
        sizes(1e-3, 0.9),
        WIDE,
        arrange=lambda share, high: (share * high, high),
    ),
    "Dirichlet": of_value(
        lambda x, a, b: dist.Dirichlet(pair(a, b)).log_prob(pair(x, 1 - x)),
        beta,
        CHANCE,
        SHAPE,
        SHAPE,
        most=1,
    ),
    "MultivariateNormal": of_value(
        lambda x, y, r: dist.MultivariateNormal(0, scale_tril=factor_of(r)).log_prob(pair(x, y)),
        correlated,
        signed(SIZE),
        signed(SIZE),
        signed(sizes(1e-8, 0.99)),
    ),
    "LKJCholesky": of_value(
        lambda r, a: dist.LKJCholesky(2, a).log_prob(factor_of(r)),
        lambda r, a: beta((1 + r) / 2, a, a) - log(2),
        sizes(1e-8, 0.9),
        SHAPE,
    ),
    "Categorical": of_value(
        lambda a, b: dist.Categorical(pair(a, b)).log_prob(0),
        lambda a, b: log(a / (a + b)),
        SIZE,
        SIZE,
    ),
    "Categorical of logits": of_value(
        lambda a, b: dist.Categorical(logits=pair(a, b)).log_prob(0),
        lambda a, b: log(sigmoid(a - b)),
        signed(SIZE),
        signed(SIZE),
    ),
    "Normal": shifted(dist.Normal, normal, SIZE),
    "Cauchy": shifted(dist.Cauchy, cauchy, SIZE),
    # Where the square of the distance overflows, a factor of the second derivatives underflows.
    "Cauchy's tails": shifted(dist.Cauchy, cauchy, orders=1),
    "StudentT's tails": density(dist.StudentT, student, signed(WIDE), SHAPE, orders=1),
    "Laplace": shifted(dist.Laplace, lambda z: -abs(z) - log(2)),
    "Gumbel": density(
        lambda scale: dist.Gumbel(0, scale),
        lambda x, s: -x / s - mp.exp(-x / s) - log(s),
        signed(sizes(1e-8, 100)),
        sizes(0.1, 1e8),
    ),
    "HalfNormal": density(dist.HalfNormal, lambda x, s: normal(x / s) + log(2 / s), SIZE, SIZE),
    "HalfCauchy": density(dist.HalfCauchy, lambda x, s: cauchy(x / s) + log(2 / s), SIZE, SIZE),
    "StudentT": density(dist.StudentT, student, signed(SIZE), SHAPE),
    "LogNormal": density(
        lambda s: dist.LogNormal(0, s), lambda x, s: normal(log(x) / s) - log(s * x), WIDE, SIZE
    ),
    "Exponential": density(dist.Exponential, lambda x, rate: log(rate) - rate * x, WIDE, SIZE),
    "Gamma": density(
        dist.Gamma,
        gamma,
        standard,
        SHAPE,
        SIZE,
        arrange=lambda z, a, rate: (near(a, z, np.sqrt(a)) / rate, a, rate),
    ),
    "Gamma's tails": density(dist.Gamma, gamma, WIDE, SHAPE, SIZE),
    "InverseGamma": density(
        dist.InverseGamma, lambda x, a, s: gamma(1 / x, a, s) - 2 * log(x), SIZE, SHAPE, SIZE
    ),
    "Beta": density(dist.Beta, beta, CHANCE, SHAPE, SHAPE, most=1),
    "Bernoulli": density(
        dist.Bernoulli,
        lambda k, p: binomial(k, 1, p),
        lambda rng, n, info: rng.integers(2, size=n),
        CHANCE,
        fixed=1,
    ),
    "Poisson": density(
        dist.Poisson,
        poisson,
        counts,
        standard,
        fixed=1,
        arrange=lambda k, z: (k, near(k, z, np.sqrt(k + 1))),
    ),
    "Poisson's tails": density(dist.Poisson, poisson, counts, WIDE, fixed=1),
    "Poisson of a log": density(
        lambda x: dist.Poisson(log_rate=x),
        lambda k, x: poisson(k, mp.exp(x)),
        counts,
        standard,
        fixed=1,
        arrange=lambda k, z: (k, np.log(near(k, z, np.sqrt(k + 1)))),
    ),
    "Binomial": density(
        dist.Binomial, binomial, standard, counts, CHANCE, fixed=2, arrange=around_mean
    ),
    "Binomial of a logit": density(
        lambda n, x: dist.Binomial(n, logits=x),
        lambda k, n, x: binomial(k, n, sigmoid(x)),
        counts,
        counts,
        signed(sizes(1e-3, 60)),
        fixed=2,
        arrange=lambda a, b, x: (np.minimum(a, b), np.maximum(a, b), x),
    ),
    "NegativeBinomial": density(
        dist.NegativeBinomial,
        lambda k, m, r: negative_binomial(k, r, m / (m + r)),
        counts,
        standard,
        SHAPE,
        fixed=1,
        arrange=lambda k, z, r: (k, near(k, z, np.sqrt(k + 1 + k * k / r)), r),
    ),
    "NegativeBinomial of a chance": density(
        lambda r, p: dist.NegativeBinomial(total_count=r, probs=p),
        negative_binomial,
        counts,
        SHAPE,
        CHANCE,
        fixed=1,
    ),
    "Multinomial": of_value(
        two_ways,
        lambda k, n, w: binomial(k, n, w / (1 + w)),
        standard,
        counts,
        sizes(1e-8, 1),
        fixed=2,
        arrange=lambda z, n, w: (*around_mean(z, n, w / (1 + w))[:2], w),
    ),
}
ON_POCL = {"Cauchy's tails"}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", CASES)
def test_sweep(device, name, dtype):
    skip_if_slow(device, unless=name in ON_POCL and dtype == "float32")
    assert not failures(name, CASES[name], dtype)
