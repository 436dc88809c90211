"""Kullback-Leibler divergences, against integrals and sums of SciPy's densities."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import tindra as td
from tindra import distributions as dist

# A family, SciPy's, and the parameters of the two distributions.
CASES = [
    (dist.Normal, stats.norm, [0.4, 1.7], [-1, 0.8]),
    (dist.Laplace, stats.laplace, [0.4, 1.7], [-1, 0.8]),
    (dist.Cauchy, stats.cauchy, [0.4, 1.7], [-1, 0.8]),
    (dist.Gumbel, stats.gumbel_r, [0.4, 0.8], [-1, 1.7]),
    (dist.HalfNormal, lambda s: stats.halfnorm(0, s), [1.7], [0.8]),
    (dist.LogNormal, lambda m, s: stats.lognorm(s, 0, np.exp(m)), [0.4, 0.5], [-1, 0.8]),
    (dist.Exponential, lambda r: stats.expon(0, 1 / r), [1.7], [0.8]),
    (dist.ChiSquared, stats.chi2, [3], [5]),
    (dist.Gamma, lambda a, r: stats.gamma(a, 0, 1 / r), [2.4, 1.7], [1.1, 0.8]),
    (dist.InverseGamma, lambda a, s: stats.invgamma(a, 0, s), [2.4, 1.7], [1.1, 0.8]),
    (dist.Weibull, lambda k, s: stats.weibull_min(k, 0, s), [2.4, 1.7], [1.1, 0.8]),
    (dist.Pareto, lambda a, s: stats.pareto(a, 0, s), [2.4, 1.7], [1.1, 0.8]),
    (dist.Beta, stats.beta, [2.4, 1.7], [1.1, 0.8]),
    (dist.Uniform, lambda a, b: stats.uniform(a, b - a), [0.4, 1.7], [-1, 2]),
    (dist.Bernoulli, stats.bernoulli, [0.3], [0.8]),
    (dist.Poisson, stats.poisson, [3.3], [4]),
    (dist.Geometric, lambda p: stats.geom(p, -1), [0.3], [0.6]),
]


@pytest.mark.parametrize(
    ("ours", "theirs", "first", "second"), CASES, ids=[c[0].__name__ for c in CASES]
)
def test_single_numbers(ours, theirs, first, second):
    p, q = theirs(*first), theirs(*second)
    if isinstance(p.dist, stats.rv_discrete):
        expected = special.rel_entr(p.pmf(range(150)), q.pmf(range(150))).sum()
    else:
        expected = integrate.tanhsinh(
            lambda u: p.logpdf(p.ppf(u)) - q.logpdf(p.ppf(u)), 0, 1
        ).integral
    both = ours(*np.array([first, second], float).T)
    found = dist.kl_divergence(both, ours(*second))
    assert np.asarray(found) == pytest.approx([expected, 0], rel=1e-6, abs=1e-14)


def test_vectors():
    loc, factor = np.array([0.3, -1]), np.array([[1.2, 0], [0.4, 0.7]])
    scales = np.array([0.5, 2])
    first, precision = factor @ factor.T, np.diag(scales**-2)
    expected = np.trace(precision @ first) + loc @ precision @ loc - 2
    expected = (expected - np.linalg.slogdet(precision @ first)[1]) / 2
    diagonal = dist.MultivariateNormalDiag(0, scales)
    for p in (dist.MultivariateNormal(loc, first), dist.MultivariateNormal(loc, scale_tril=factor)):
        assert float(dist.kl_divergence(p, diagonal)) == pytest.approx(expected)
    each = np.log(scales) + (1 + loc**2) / scales**2 / 2 - 0.5
    assert float(dist.kl_divergence(dist.MultivariateNormalDiag(loc), diagonal)) == pytest.approx(
        each.sum()
    )
    p, q = dist.Independent(dist.Normal(loc)), dist.Independent(dist.Normal(0, scales))
    assert float(dist.kl_divergence(p, q)) == pytest.approx(each.sum())

    a, b = np.array([2.4, 1.7]), np.array([1.1, 0.8])
    of_betas = float(dist.kl_divergence(dist.Beta(*a), dist.Beta(*b)))
    assert float(dist.kl_divergence(dist.Dirichlet(a), dist.Dirichlet(b))) == pytest.approx(
        of_betas
    )
    a, b = np.array([0.2, 0, 0.8]), np.array([0.5, 0.1, 0.4])
    assert float(dist.kl_divergence(dist.Categorical(a), dist.Categorical(b))) == pytest.approx(
        stats.entropy(a, b)
    )
    assert float(dist.kl_divergence(dist.Categorical(b), dist.Categorical(a))) == np.inf


def test_a_support_that_reaches_further_gives_infinity():
    assert float(dist.kl_divergence(dist.Uniform(0, 2), dist.Uniform(0, 1))) == np.inf
    assert float(dist.kl_divergence(dist.Pareto(2, 1), dist.Pareto(2, 3))) == np.inf
    assert float(dist.kl_divergence(dist.Poisson(1), dist.Poisson(0))) == np.inf


class Unit(dist.Distribution):
    """A normal distribution of scale 1."""

    def __init__(self, loc):
        super().__init__({"loc": loc})
        self.loc = loc


def test_a_registered_rule_serves_combinators_and_gradients():
    with pytest.raises(NotImplementedError, match="no rule for Unit and Normal"):
        dist.kl_divergence(Unit(0.0), dist.Normal())

    @dist.register_kl(Unit, dist.Normal)
    def _(p, q):
        assert isinstance(q, dist.Normal)
        return dist.kl_divergence(dist.Normal(p.loc), dist.Normal(**q.parameters))

    def divergence(loc):
        prior = dist.Independent(dist.Normal(np.zeros(2), 2))
        return dist.kl_divergence(dist.Independent(Unit(loc)), prior)

    loc = np.array([1.0, -3])
    assert np.asarray(td.jit(td.grad(divergence))(loc)) == pytest.approx(loc / 4)


def test_errors():
    with pytest.raises(ValueError, match=r"events of shapes \(2,\) and \(3,\)"):
        dist.kl_divergence(dist.Dirichlet([1, 1]), dist.Dirichlet([1, 1, 1]))
    with pytest.raises(TypeError, match="kl_divergence: received float"):
        dist.kl_divergence(dist.Normal(), 1.0)
    with pytest.raises(TypeError, match="expected a class of distributions"):
        dist.register_kl(dist.Normal(), dist.Normal)
