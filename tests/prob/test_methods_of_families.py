"""Every family's support, tails, quantiles, moments and draws, against SciPy's."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import tindra as td
from tindra import distributions as dist

CHANCES = np.array([1e-6, 0.01, 0.3, 0.5, 0.77, 0.999])
WEIGHTS = np.array([0.2, 0.5, 0.0, 0.3])
CUTS = np.array([-1.0, 0.2, 0.9])


def table(chances):
    return stats.rv_discrete(values=(range(len(chances)), chances))


class HalfT(stats.rv_continuous):
    def _pdf(self, x):
        return 2 * stats.t.pdf(x, 5.5)

    def _munp(self, n):
        return 2 * integrate.tanhsinh(lambda x: x**n * stats.t.pdf(x, 5.5), 0, np.inf).integral

    def _entropy(self):
        return stats.t.entropy(5.5) - np.log(2)

    def _cdf(self, x):
        return special.betainc(0.5, 2.75, x * x / (5.5 + x * x))


# A family, its parameters, SciPy's distribution, and its mode.
CASES = {
    "Normal": (dist.Normal, [0.4, 1.7], stats.norm(0.4, 1.7), 0.4),
    "StudentT": (dist.StudentT, [3.3, 0.4, 1.7], stats.t(3.3, 0.4, 1.7), 0.4),
    "StudentT, large": (dist.StudentT, [250.0, 0.4, 1.7], stats.t(250, 0.4, 1.7), 0.4),
    "Cauchy": (dist.Cauchy, [0.4, 1.7], stats.cauchy(0.4, 1.7), 0.4),
    "Laplace": (dist.Laplace, [0.4, 1.7], stats.laplace(0.4, 1.7), 0.4),
    "Gumbel": (dist.Gumbel, [0.4, 1.7], stats.gumbel_r(0.4, 1.7), 0.4),
    "Logistic": (dist.Logistic, [0.4, 1.7], stats.logistic(0.4, 1.7), 0.4),
    "HalfNormal": (dist.HalfNormal, [1.7], stats.halfnorm(0, 1.7), 0),
    "HalfCauchy": (dist.HalfCauchy, [1.7], stats.halfcauchy(0, 1.7), 0),
    "HalfStudentT": (dist.HalfStudentT, [5.5, 1.7], HalfT(a=0)(0, 1.7), 0),
    "LogNormal": (dist.LogNormal, [0.0, 0.7], stats.lognorm(0.7), np.exp(-0.49)),
    "Exponential": (dist.Exponential, [2.0], stats.expon(0, 0.5), 0),
    "Gamma": (dist.Gamma, [0.4, 2.0], stats.gamma(0.4, 0, 0.5), 0),
    "Gamma, large": (dist.Gamma, [141.0, 2.0], stats.gamma(141, 0, 0.5), 70),
    "InverseGamma": (dist.InverseGamma, [3.0, 1.6], stats.invgamma(3, 0, 1.6), 0.4),
    "ChiSquared": (dist.ChiSquared, [5.0], stats.chi2(5), 3),
    "Weibull": (dist.Weibull, [2.0, 1.7], stats.weibull_min(2, 0, 1.7), 1.7 / np.sqrt(2)),
    "Pareto": (dist.Pareto, [3.3, 1.5], stats.pareto(3.3, 0, 1.5), 1.5),
    "Beta": (dist.Beta, [2.0, 4.0], stats.beta(2, 4), 0.25),
    "Beta, small": (dist.Beta, [0.6, 1.3], stats.beta(0.6, 1.3), 0),
    "Uniform": (dist.Uniform, [-0.25, 1.75], stats.uniform(-0.25, 2), None),
    "Bernoulli": (dist.Bernoulli, [0.35], stats.bernoulli(0.35), 0),
    "Binomial": (dist.Binomial, [12, 0.3], stats.binom(12, 0.3), 3),
    "Binomial, large": (dist.Binomial, [3000, 0.7], stats.binom(3000, 0.7), 2100),
    "BetaBinomial": (dist.BetaBinomial, [12, 2.5, 4.0], stats.betabinom(12, 2.5, 4), 4),
    "BetaBinomial, large": (dist.BetaBinomial, [1200, 0.5, 4.0], stats.betabinom(1200, 0.5, 4), 0),
    "Poisson": (dist.Poisson, [3.3], stats.poisson(3.3), 3),
    "Poisson, logs": (lambda x: dist.Poisson(log_rate=x), [4.0], stats.poisson(np.exp(4)), 54),
    "NegativeBinomial": (dist.NegativeBinomial, [7.0, 3.0], stats.nbinom(3, 0.3), 4),
    "NegativeBinomial, probs": (
        lambda r, p: dist.NegativeBinomial(total_count=r, probs=p),
        [2.5, 0.6],
        stats.nbinom(2.5, 0.4),
        2,
    ),
    "Geometric": (dist.Geometric, [0.22], stats.geom(0.22, -1), 0),
    "Geometric, logits": (
        lambda x: dist.Geometric(logits=x),
        [0.3],
        stats.geom(special.expit(0.3), -1),
        0,
    ),
    "Categorical": (dist.Categorical, [WEIGHTS], table(WEIGHTS), 1),
    "OrderedLogistic": (
        dist.OrderedLogistic,
        [CUTS, 0.4],
        table(np.diff(special.expit(CUTS - 0.4), prepend=0, append=1)),
        3,
    ),
}
LACKING = {("Uniform", "mode"), ("NegativeBinomial", "entropy")}
NEW = ("Logistic", "HalfStudentT", "ChiSquared", "Weibull", "Pareto", "BetaBinomial", "Geometric")


def made(name, dtype=np.float64):
    family, parameters, theirs, _ = CASES[name]
    return family(*(np.asarray(x, dtype) for x in parameters)), theirs


def is_discrete(theirs):
    return hasattr(theirs, "pmf") and not hasattr(getattr(theirs, "dist", None), "pdf")


@pytest.mark.parametrize("name", CASES)
def test_densities_tails_and_quantiles(name):
    ours, theirs = made(name)
    low, high = theirs.support()
    assert (float(ours.support.low), float(ours.support.high)) == (low, high)
    assert ours.support.kind == ("integer" if is_discrete(theirs) else "continuous")
    inside = theirs.ppf(CHANCES)
    x = np.array([*inside, inside[2] + 0.5, low - 1, high + 1])
    chances = np.array([*CHANCES, 0, 1, -0.1, 1.1, np.nan])
    methods = ours.prob, ours.cdf, ours.log_cdf, ours.survival, ours.log_survival
    found = td.jit(lambda x, p: ([f(x) for f in methods], ours.quantile(p)))(x, chances)
    with np.errstate(all="ignore"):
        density = theirs.pmf(x) if is_discrete(theirs) else theirs.pdf(x)
        expected = [density, theirs.cdf(x), theirs.logcdf(x), theirs.sf(x), theirs.logsf(x)]
    expected[0] = np.where(np.isinf(x), 0, density)
    for mine, other in zip(found[0], expected, strict=True):
        assert np.asarray(mine) == pytest.approx(other, rel=1e-8, abs=1e-13)
    ends = [low, high, np.nan, np.nan, np.nan]
    assert np.asarray(found[1]) == pytest.approx([*inside, *ends], rel=1e-7, nan_ok=True)
    assert np.isnan(float(ours.cdf(np.nan)))


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-8), (np.float32, 1e-4)])
@pytest.mark.parametrize("name", CASES)
def test_moments_modes_and_entropies(name, dtype, tolerance):
    ours, theirs = made(name, dtype)
    expected = {
        "mean": theirs.mean(),
        "variance": theirs.var(),
        "stddev": theirs.std(),
        "mode": CASES[name][3],
        "entropy": stats.entropy(theirs.pmf(range(3001)))
        if is_discrete(theirs)
        else theirs.entropy(),
    }
    family = name.split(",")[0]
    for method, value in expected.items():
        if (family, method) in LACKING:
            with pytest.raises(NotImplementedError, match=f"{family} has no {method}"):
                getattr(ours, method)()
            continue
        found = getattr(ours, method)()
        assert found.dtype == np.dtype(dtype).name
        assert float(found) == pytest.approx(value, rel=tolerance, nan_ok=True), method


@pytest.mark.parametrize("name", [n for n in CASES if n.split(",")[0] in (*NEW, "OrderedLogistic")])
def test_draws(name):
    ours, theirs = made(name, np.float32)
    draws = np.asarray(ours.sample(3, 20_000))
    assert draws.dtype == (np.int64 if is_discrete(theirs) else np.float32)
    points = theirs.ppf(np.linspace(0.02, 0.98, 25))
    assert (draws[:, None] <= points).mean(0) == pytest.approx(theirs.cdf(points), abs=0.013)


@pytest.mark.parametrize("name", ["Binomial", "Poisson", "Geometric", "Bernoulli", "Categorical"])
def test_the_quantile_of_a_counts_cdf_is_the_count(name):
    ours, theirs = made(name)
    counts = np.arange(min(theirs.support()[1], 11) + 1.0)
    counts = counts[theirs.pmf(counts) > 0]
    assert np.asarray(ours.quantile(ours.cdf(counts))).tolist() == counts.tolist()


def test_batches_broadcast_with_values():
    a, x = np.array([[0.5], [30.0]]), np.array([0.1, 0.4, 0.9])
    assert np.asarray(dist.Beta(a, 2).cdf(x)) == pytest.approx(stats.beta(a, 2).cdf(x))
    assert np.asarray(dist.Gamma(a).quantile(x)) == pytest.approx(stats.gamma(a).ppf(x))
    assert dist.Normal(0, a).mean().shape == (2, 1)
    ordinal = dist.OrderedLogistic(np.stack([CUTS, 2 * CUTS])[:, None], x)
    expected = special.expit(np.array([[0.2], [0.4]]) - x)
    assert np.asarray(ordinal.cdf(1)) == pytest.approx(expected)
    assert np.asarray(ordinal.prob(0) + ordinal.prob(1)) == pytest.approx(expected)


def test_a_parameter_out_of_range_gives_nan():
    def all_of(scale):
        d = dist.Gamma(2.0, scale)
        return d.cdf(1.0), d.quantile(0.3), d.mean(), d.entropy(), dist.Normal(0, scale).mode()

    assert np.isnan([float(x) for x in td.jit(all_of)(td.asarray(-1.0))]).all()


def test_moments_that_diverge():
    t = dist.StudentT(np.array([0.5, 1.5, 4]))
    assert np.asarray(t.mean()) == pytest.approx([np.nan, 0, 0], nan_ok=True)
    assert np.asarray(t.variance()) == pytest.approx([np.nan, np.inf, 2], nan_ok=True)
    assert float(dist.Pareto(1.0).mean()) == float(dist.InverseGamma(2.0).variance()) == np.inf


@pytest.mark.parametrize("k", [0.01, 0.6, 7.0, 1e3])
def test_von_mises(k):
    ours, theirs = dist.VonMises(3.0, np.array(k)), stats.vonmises(k, 3)
    x = np.array([-3.1, 0.4, 2.9])
    assert np.asarray(ours.log_prob([*x, 3.2])) == pytest.approx([*theirs.logpdf(x), -np.inf])
    length = special.i1e(k) / special.i0e(k)
    assert float(ours.variance()) == pytest.approx(1 - length, rel=1e-10)
    assert float(ours.entropy()) == pytest.approx(theirs.entropy())

    def draw(k):
        return dist.VonMises(0, k).sample(0, 2000)

    angles, slopes = map(np.asarray, td.jvp(draw, (np.array(k),), (np.array(1.0),)))
    assert stats.kstest(angles, stats.vonmises(k).cdf).pvalue > 1e-3
    for angle, slope in zip(angles[:5], slopes[:5], strict=True):
        change = integrate.quad(lambda t: (np.cos(t) - length) * stats.vonmises.pdf(t, k), 0, angle)
        assert slope == pytest.approx(-change[0] / stats.vonmises.pdf(angle, k), rel=1e-6)
    assert np.abs(np.asarray(ours.sample(0, 500))).max() <= np.pi


def test_vectors():
    loc, factor = np.array([0.3, -1, 2]), np.array([[1.2, 0, 0], [0.4, 0.7, 0], [-1, 0.2, 0.5]])
    covariance, a = factor @ factor.T, np.array([2.0, 3.5, 150])
    diagonal = stats.multivariate_normal(loc, np.diag(factor) ** 2)
    pairs = [
        (dist.MultivariateNormal(loc, covariance), stats.multivariate_normal(loc, covariance)),
        (
            dist.MultivariateNormal(loc, scale_tril=factor),
            stats.multivariate_normal(loc, covariance),
        ),
        (dist.MultivariateNormalDiag(loc, np.diag(factor)), diagonal),
        (dist.Dirichlet(a), stats.dirichlet(a)),
        (dist.Multinomial(9, a), stats.multinomial(9, a / a.sum())),
    ]
    for ours, theirs in pairs:
        mean, cov = (x() if callable(x) else x for x in (theirs.mean, theirs.cov))
        assert np.asarray(ours.mean()) == pytest.approx(mean)
        assert np.asarray(ours.covariance()) == pytest.approx(cov)
        assert np.asarray(ours.stddev()) == pytest.approx(np.sqrt(np.diag(cov)))
    for ours, theirs in pairs[:-1]:
        assert float(ours.entropy()) == pytest.approx(theirs.entropy())
    assert float(pairs[2][0].log_prob(a)) == pytest.approx(diagonal.logpdf(a))
    assert np.asarray(dist.Dirichlet(a).mode()) == pytest.approx((a - 1) / (a - 1).sum())


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (
            lambda: dist.Dirichlet([1, 2]).cdf([0.5, 0.5]),
            NotImplementedError,
            "Dirichlet has no cdf",
        ),
        (lambda: dist.Normal().covariance(), NotImplementedError, "Normal has no covariance"),
        (lambda: dist.Normal([0, 1]).cdf([1, 2, 3]), ValueError, "Normal.cdf: .* broadcast"),
        (lambda: dist.Weibull(0.0), ValueError, "Weibull: received concentration 0"),
        (lambda: dist.Geometric(0.0), ValueError, "expected a number above 0 and up to 1"),
        (lambda: dist.OrderedLogistic([1.0, 0.0]), ValueError, "cutpoints 1 and then 0"),
        (lambda: dist.MultivariateNormalDiag(0.0), ValueError, "expected one to be a vector"),
        (
            lambda: td.jit(lambda n: dist.BetaBinomial(n, 1, 1).cdf(1))(td.asarray(3)),
            NotImplementedError,
            "needs a total_count that is a number",
        ),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()
