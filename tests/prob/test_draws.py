"""Seeded goodness-of-fit tests of the distributions' samplers."""

import numpy as np
import pytest
from scipy import special, stats

import tindra as td
from slow_devices import is_slow
from tindra import distributions as dist

# A few hundred comparisons together would fail by chance once in a thousand seeds.
LEVEL = 3e-6


def count_on(device):
    return 2_000 if is_slow(device) else 20_000


def assert_fits(draws, theirs, name):
    """Tests each column by the ranks that `theirs` gives it, with ties broken at random."""
    draws = np.asarray(draws)
    ranks = theirs.cdf(draws.astype(np.float64))
    if draws.dtype == np.int64:
        ranks -= np.random.default_rng(0).random(draws.shape) * (ranks - theirs.cdf(draws - 1))
    for column, u in enumerate(ranks.reshape(len(ranks), -1).T):
        assert stats.kstest(u, "uniform").pvalue > LEVEL, (name, column)
        # That test is blind to the tails.
        bins = np.array([0, 0.003, 0.03, 0.2, 0.5, 0.8, 0.97, 0.997, 1])
        observed = np.histogram(u, bins)[0]
        assert stats.chisquare(observed, np.diff(bins) * len(u)).pvalue > LEVEL, (name, column)


def draw_all(cases, dtype, count):
    """One program's draws for cases that begin with a family and its parameters."""
    parameters = [[np.array(x, dtype) for x in case[1]] for case in cases]

    def program(key, parameters):
        keys = td.random.split(key, len(cases))
        return [case[0](*parameters[i]).sample(keys[i], count) for i, case in enumerate(cases)]

    return td.jit(program)(td.random.key(1), parameters), parameters


def check_all(cases, dtype, count):
    for (family, _, theirs), draws, given in zip(
        cases, *draw_all(cases, dtype, count), strict=True
    ):
        assert draws.dtype in (td.int64, np.dtype(dtype).name)
        assert_fits(draws, theirs(*(x.astype(np.float64) for x in given)), family(*given))


DIRECT = [
    (dist.Normal, [0.4, 1.7], stats.norm),
    (dist.Cauchy, [0.4, 1.7], stats.cauchy),
    (dist.Laplace, [0.4, 1.7], stats.laplace),
    (dist.Gumbel, [0.4, 1.7], stats.gumbel_r),
    (dist.HalfNormal, [1.7], lambda s: stats.halfnorm(0, s)),
    (dist.HalfCauchy, [1.7], lambda s: stats.halfcauchy(0, s)),
    (dist.LogNormal, [0.4, 1.7], lambda m, s: stats.lognorm(s, 0, np.exp(m))),
    (dist.Exponential, [1.7], lambda r: stats.expon(0, 1 / r)),
    (dist.Uniform, [-0.3, 1.7], lambda a, b: stats.uniform(a, b - a)),
    (dist.Bernoulli, [[0, 0.02, 0.7, 1]], stats.bernoulli),
    (lambda x: dist.Bernoulli(logits=x), [[-1e4, 1]], lambda x: stats.bernoulli(special.expit(x))),
]
REJECTING = [
    (dist.Gamma, [[0.1, 0.9, 1, 4.5, 300, 1e8], 1.7], lambda a, r: stats.gamma(a, 0, 1 / r)),
    (dist.Poisson, [[0, 0.01, 3, 9.99, 10, 14.6, 150, 1e5, 1e10]], stats.poisson),
    (
        dist.Binomial,
        [
            [0, 1, 9, 9, 9, 20, 25, 400, 1e9, 1e9, 1e9],
            [0.3, 0.3, 0, 1, 0.8, 0.5, 0.58, 0.03, 3e-9, 0.4, 0.99],
        ],
        stats.binom,
    ),
]
DERIVED = [
    (dist.StudentT, [[0.5, 3, 1e6], 0.4, 1.7], stats.t),
    (dist.InverseGamma, [[0.5, 6], 1.7], lambda a, s: stats.invgamma(a, 0, s)),
    (dist.Beta, [[0.1, 1, 2, 1e6], [0.6, 1, 50, 3e6]], stats.beta),
    (dist.NegativeBinomial, [[2, 300], [0.4, 9]], lambda m, r: stats.nbinom(r, r / (r + m))),
    (
        lambda r, p: dist.NegativeBinomial(total_count=r, probs=p),
        [2.5, 0.8],
        lambda r, p: stats.nbinom(r, 1 - p),
    ),
    (lambda x: dist.Poisson(log_rate=x), [[-1e4, 3]], lambda x: stats.poisson(np.exp(x))),
    (
        lambda x: dist.Binomial(50, logits=x),
        [[-1e4, 3]],
        lambda x: stats.binom(50, special.expit(x)),
    ),
]


def test_direct_and_rejection_samplers(device):
    check_all(
        REJECTING[:2] if is_slow(device) else DIRECT + REJECTING, np.float32, count_on(device)
    )


@pytest.mark.parametrize(
    ("cases", "dtype"), [(DERIVED, np.float32), (DIRECT + REJECTING + DERIVED, np.float64)]
)
def test_the_rest_of_the_scalar_samplers(cases, dtype):
    check_all(cases, dtype, 5_000)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (dist.Gamma(0.7, 2), stats.gamma(0.7, 0, 0.5)),
        (dist.Poisson(2.5), stats.poisson(2.5)),
        (dist.Poisson(1e9 + 0.5), stats.poisson(1e9 + 0.5)),
        (dist.Binomial(30, 0.9), stats.binom(30, 0.9)),
        (dist.Binomial(10**12 + 1, 1 - 1e-10), stats.binom(10**12 + 1, 1 - 1e-10)),
    ],
    ids=lambda x: repr(x) if isinstance(x, dist.Distribution) else "",
)
def test_numbers_as_parameters(ours, theirs):
    assert_fits(ours.sample(2, 10_000), theirs, ours)


def test_tiny_concentrations_stay_inside_the_support():
    tiny = np.float32([1e-6, 3e-6])
    gamma, beta, dirichlet = dist.Gamma(tiny), dist.Beta(*tiny), dist.Dirichlet(tiny)
    for made in (gamma, beta, dirichlet):
        assert np.isfinite(made.log_prob(made.sample(3, 4000))).all(), made
    for first in (beta.sample(3, 4000), dirichlet.sample(3, 4000)[:, 0]):
        assert_fits(np.asarray(first > 0.5).astype(np.int64), stats.bernoulli(0.25), "corners")


def test_vectors_and_matrices(device):
    if is_slow(device):
        pytest.skip("slow to build on PoCL; TINDRA_TEST_ALL=1 runs it")
    alpha, weights = np.array([0.2, 1, 7]), np.array([0.1, 0, 0.6, 0.3, 0])
    loc, covariance = np.array([1, -2.0]), np.array([[2, -0.9], [-0.9, 0.5]])
    cases = [
        (dist.Dirichlet, [alpha]),
        (dist.Categorical, [2 * weights]),
        (dist.Multinomial, [[7, 900], weights]),
        (dist.MultivariateNormal, [loc, covariance]),
        (lambda a: dist.LKJCholesky(4, a), [[0.6, 3]]),
    ]
    draws, _ = draw_all(cases, np.float64, 10_000)
    shares, choices, counts, points, factors = map(np.asarray, draws)

    np.testing.assert_allclose(shares.sum(-1), 1)
    assert_fits(shares, stats.beta(alpha, alpha.sum() - alpha), "Dirichlet")
    assert_fits(choices, stats.rv_discrete(values=(range(5), weights)), "Categorical")
    assert (counts.sum(-1) == [7, 900]).all()
    assert_fits(counts, stats.binom([[7], [900]], weights), "Multinomial")
    white = np.linalg.solve(np.linalg.cholesky(covariance), (points - loc).T).T
    assert_fits(np.c_[white, white.sum(-1) / np.sqrt(2)], stats.norm(), "MultivariateNormal")
    assert np.isfinite(dist.LKJCholesky(4).log_prob(factors)).all()
    correlations = (factors @ factors.mT)[(..., *np.tril_indices(4, -1))]
    shape = np.array([[0.6], [3]]) + 1
    assert_fits(correlations, stats.beta(shape, shape, -1, 2), "LKJCholesky")


def test_a_gamma_draw_moves_with_its_quantile():
    a = np.repeat([0.05, 1, 7.5, 2000], 3000)

    def draw(a):
        return dist.Gamma(a, 2).sample(4)

    slopes = td.grad(lambda a: td.sum(draw(a)))(a)
    log_slopes = td.grad(lambda a: td.sum(td.log(draw(a))))(a)
    bends = td.grad(lambda a: td.sum(td.grad(lambda a: td.sum(draw(a) ** 2))(a)))(a)
    for found, expected in [(slopes, 0.5), (log_slopes, special.polygamma(1, a)), (bends, 0.5)]:
        errors = (np.asarray(found) - expected).reshape(4, -1)
        assert (stats.ttest_1samp(errors, 0, axis=1).pvalue > LEVEL).all()


def test_keys_and_parameters_may_be_mapped():
    def draw(key, size):
        return dist.Multinomial(size, logits=td.zeros(3)).sample(key), dist.Gamma(size).sample(key)

    keys, sizes = td.random.split(5, 3), np.array([4, 50, 6000], np.int32)
    counts, reals = td.jit(td.vmap(draw))(keys, sizes)
    for i in range(3):
        count, real = draw(keys[i], sizes[i : i + 1].reshape(()))
        np.testing.assert_array_equal(counts[i], count)
        np.testing.assert_allclose(reals[i], real, 1e-6)


def test_the_type_of_draws():
    assert dist.Normal().sample(0).dtype == td.float32
    assert dist.Normal(np.zeros(2), 1).sample(0).dtype == td.float64
    with td.default_float(td.float64):
        assert dist.Gamma(2).sample(0).dtype == td.float64
        assert dist.Gamma(np.ones(2, np.float32)).sample(0).dtype == td.float32
    assert np.asarray(dist.Poisson(3).sample(0, (0, 2))).shape == (0, 2)
