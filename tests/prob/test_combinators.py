"""Distributions made from others, and a family of the user's own, against SciPy's."""

import gc
import weakref

import numpy as np
import pytest
from scipy import integrate, special, stats

import tindra as td
from tindra import bijectors as bij
from tindra import distributions as dist
from tindra import mcmc

CHANCES = np.array([1e-5, 0.1, 0.45, 0.8, 0.9999])
FACTOR = np.array([[1.2, 0], [0.4, 0.7]])


@pytest.fixture(autouse=True)
def in_float64():
    with td.default_float("float64"):
        yield


class Rayleigh(dist.Distribution):
    """It gives the least from which a quantile and a draw follow."""

    def __init__(self, scale):
        super().__init__({"scale": scale}, support=dist.Support(low=0))
        self.scale = scale

    def _log_prob(self, x):
        return td.log(x / self.scale**2) + self._log_survival(x)

    def _log_survival(self, x):
        return -0.5 * (x / self.scale) ** 2


def blend(*parts):
    return stats.Mixture(parts, weights=[0.3, 0.7])


class Modern:
    """Gives SciPy's newer distributions the names of its older ones."""

    def __init__(self, d):
        self.logpdf, self.cdf, self.logsf, self.ppf = d.logpdf, d.cdf, d.logccdf, d.icdf
        self.mean, self.var, self.support = d.mean, d.variance, d.support


def weights():
    return dist.Categorical(np.array([0.3, 0.7]))


def family_of(old):
    return stats.make_distribution(old)


# Ours, SciPy's, and whether ours has moments.
CONTINUOUS = {
    "exp": lambda: (dist.Transformed(dist.Normal(0, 0.7), bij.Exp()), stats.lognorm(0.7), False),
    "decreasing": lambda: (
        dist.Transformed(dist.Gamma(3.0), bij.Reciprocal()),
        stats.invgamma(3),
        False,
    ),
    "affine": lambda: (
        dist.Transformed(dist.Gumbel(), bij.Chain([bij.Shift(0.5), bij.Scale(-2.0)])),
        stats.gumbel_l(0.5, 2),
        True,
    ),
    "truncated": lambda: (
        dist.Truncated(dist.Normal(1, 2), 0, 4),
        stats.truncnorm(-0.5, 1.5, 1, 2),
        True,
    ),
    "truncated far above": lambda: (
        dist.Truncated(dist.Normal(), 45),
        stats.truncnorm(45, np.inf),
        True,
    ),
    "truncated far below": lambda: (
        dist.Truncated(dist.Normal(), -41, -40),
        stats.truncnorm(-41, -40),
        True,
    ),
    "truncated gamma": lambda: (
        dist.Truncated(dist.Gamma(2.5), high=3),
        Modern(stats.truncate(family_of(stats.gamma)(a=2.5), ub=3)),
        True,
    ),
    "mixture": lambda: (
        dist.Mixture(weights(), dist.Normal(np.array([-2, 1]), np.array([0.5, 1]))),
        Modern(blend(stats.Normal(mu=-2, sigma=0.5), stats.Normal(mu=1, sigma=1))),
        True,
    ),
    "list": lambda: (
        dist.Mixture(weights(), [dist.Uniform(-1, 2), dist.Gamma(2.5)]),
        Modern(blend(stats.Uniform(a=-1, b=2), family_of(stats.gamma)(a=2.5))),
        True,
    ),
    "own": lambda: (Rayleigh(1.5), stats.rayleigh(0, 1.5), False),
    "own, squared": lambda: (dist.Transformed(Rayleigh(1.0), bij.Square()), stats.chi2(2), False),
    "own, truncated": lambda: (
        dist.Truncated(Rayleigh(np.sqrt(0.5)), 0.5, 2),
        stats.truncweibull_min(2, 0.5, 2),
        True,
    ),
}


@pytest.mark.parametrize("name", CONTINUOUS)
def test_continuous(name):
    ours, theirs, has_moments = CONTINUOUS[name]()
    x = theirs.ppf(CHANCES)
    assert np.asarray(ours.log_prob(x)) == pytest.approx(theirs.logpdf(x), rel=1e-9)
    assert np.asarray(ours.cdf(x)) == pytest.approx(theirs.cdf(x), rel=1e-7)
    assert np.asarray(ours.log_survival(x)) == pytest.approx(theirs.logsf(x), rel=1e-6)
    assert np.asarray(ours.quantile(CHANCES)) == pytest.approx(x, rel=1e-7)
    low, high = theirs.support()
    assert [float(end) for end in ours.support[:2]] == [low, high]
    assert np.asarray(ours.cdf(np.array([low - 1, high + 1]))).tolist() == [0, 1]
    if np.isfinite(low):
        assert float(ours.log_prob(low - 1)) == -np.inf
    assert stats.kstest(np.asarray(ours.sample(1, 2000)), theirs.cdf).pvalue > 1e-3
    if has_moments:
        assert float(ours.mean()) == pytest.approx(theirs.mean(), rel=1e-8)
        assert float(ours.variance()) == pytest.approx(theirs.var(), rel=1e-5)
    value, _ = mcmc.constraint(ours, 2).constrain(np.array([-3.0, 3]))
    assert np.all((low < np.asarray(value)) & (np.asarray(value) < high))


def test_entropies_and_heavy_tails():
    assert float(dist.Truncated(dist.Normal(), -1, 2).entropy()) == pytest.approx(
        stats.truncnorm(-1, 2).entropy()
    )
    assert float(CONTINUOUS["affine"]()[0].entropy()) == pytest.approx(
        stats.gumbel_l(0, 2).entropy()
    )
    assert np.isnan(float(dist.Truncated(dist.Cauchy(), 0).mean()))
    wide = dist.Truncated(dist.Cauchy(), 0, 1e6)
    assert float(wide.mean()) == pytest.approx(0.5 * np.log1p(1e12) / np.arctan(1e6), rel=1e-8)


def test_truncated_counts_include_both_bounds():
    ours, k = dist.Truncated(dist.Poisson(3.3), 1, 5.5), np.arange(8)
    masses = stats.poisson(3.3).pmf(k) * ((k >= 1) & (k <= 5))
    masses /= masses.sum()
    assert ours.support == (1, 5, "integer")
    assert np.asarray(ours.prob(k)) == pytest.approx(masses)
    assert np.asarray(ours.cdf(k)) == pytest.approx(masses.cumsum())
    shares = np.bincount(np.asarray(ours.sample(0, 4000)), minlength=8) / 4000
    assert shares == pytest.approx(masses, abs=0.025)


@pytest.mark.parametrize("as_list", [False, True])
def test_a_truncated_mixture_has_the_moments_of_its_far_components(as_list):
    shares, centres = np.array([0.5, 0.01, 0.39, 0.1]), np.array([-30.0, 0, 20, 900])
    parts = [dist.Normal(c, 1) for c in centres] if as_list else dist.Normal(centres, 1)
    mixture = dist.Mixture(dist.Categorical(probs=shares), parts)

    def moments(low, high, f=lambda x: x):
        x = np.linspace(low, high, 400_001)
        density = stats.norm.pdf(x[:, None], centres) @ shares
        density /= integrate.simpson(density, x=x)
        mean = integrate.simpson(f(x) * density, x=x)
        return mean, integrate.simpson((f(x) - mean) ** 2 * density, x=x)

    ours = dist.Truncated(mixture, np.array([-31.0, -5]), 21)
    expected = np.transpose([moments(-31, 21), moments(-5, 21)])
    assert np.array([ours.mean(), ours.variance()]) == pytest.approx(expected)
    twice = dist.Truncated(dist.Truncated(mixture, -31, 50), high=21)
    assert float(twice.mean()) == pytest.approx(expected[0, 0])
    mirrored = dist.Truncated(dist.Transformed(mixture, bij.Scale(-2.0)), -42, 62)
    assert float(mirrored.mean()) == pytest.approx(-2 * expected[0, 0])


@pytest.mark.parametrize(("dtype", "scale"), [("float32", 1e5), ("float64", 1e14)])
def test_close_bounds_keep_their_digits(dtype, scale):
    loc, chances = np.array([0, 2 * scale], dtype), np.array([[0.1], [0.7]], dtype)
    with td.default_float(dtype):
        ours = dist.Truncated(dist.Normal(loc, scale), 0, 1)
        close = {"abs": 5e-5 if dtype == "float32" else 1e-12}
        assert np.asarray(ours.log_prob(0.3)) == pytest.approx([0, 0], **close)
        assert np.asarray(ours.cdf(0.3)) == pytest.approx([0.3, 0.3], **close)
        assert np.asarray(ours.quantile(chances)) == pytest.approx(chances.repeat(2, 1), **close)
        assert np.asarray(ours.mean()) == pytest.approx([0.5, 0.5], **close)


def test_moments_between_close_bounds_have_gradients():
    def mean(loc, high):
        return dist.Truncated(dist.Normal(loc, 1), 0, high).mean()

    def expected(loc, high):
        return stats.truncnorm(-loc, high - loc, loc).mean()

    h = 1e-4
    slopes = td.grad(mean, (0, 1))(np.float64(0.5), np.float64(0.03))
    by_loc = (expected(0.5 + h, 0.03) - expected(0.5 - h, 0.03)) / (2 * h)
    by_high = (expected(0.5, 0.03 + h) - expected(0.5, 0.03 - h)) / (2 * h)
    assert [float(x) for x in slopes] == pytest.approx([by_loc, by_high], rel=1e-4)


def test_censoring_puts_the_tails_on_the_bounds():
    base, x = stats.norm(1, 2), np.array([-1, 0, 0.5, 4, 5])
    ours = dist.Censored(dist.Normal(1, 2), 0, 4)
    assert np.asarray(ours.prob(x)) == pytest.approx([0, base.cdf(0), base.pdf(0.5), base.sf(4), 0])
    assert np.asarray(ours.cdf(x)) == pytest.approx([0, base.cdf(0), base.cdf(0.5), 1, 1])
    assert np.asarray(ours.quantile(CHANCES)) == pytest.approx(base.ppf(CHANCES).clip(0, 4))
    assert np.mean(np.asarray(ours.sample(0, 4000)) == 0) == pytest.approx(base.cdf(0), abs=0.025)
    first = integrate.quad(base.sf, 0, 4)[0]
    second = integrate.quad(lambda t: 2 * t * base.sf(t), 0, 4)[0]
    assert (float(ours.mean()), float(ours.variance())) == pytest.approx((first, second - first**2))
    counts = dist.Censored(dist.Poisson(3.3), high=4)
    expected = [*stats.poisson(3.3).pmf(range(4)), stats.poisson(3.3).sf(3), 0]
    assert np.asarray(counts.prob(np.arange(6))) == pytest.approx(expected)
    assert np.asarray(counts.sample(0, 100)).max() == 4


def test_gradients_pass_infinite_bounds_and_far_tails(device):
    times, limits = np.array([0.5, 30, 2]), np.array([np.inf, 30, 2])

    def ours(k):
        censored = dist.Censored(dist.Weibull(k, 1.5), high=limits).log_prob(times)
        return td.sum(censored + dist.Truncated(dist.Normal(k), -limits, np.inf).log_prob(times))

    def theirs(k):
        weibull = stats.weibull_min(k, 0, 1.5)
        kept = stats.truncnorm(-limits - k, np.inf, k).logpdf(times)
        return weibull.logpdf(0.5) + weibull.logsf(times[1:]).sum() + kept.sum()

    value, slope = td.jit(td.value_and_grad(ours))(np.array(2.5))
    assert float(value) == pytest.approx(theirs(2.5))
    assert float(slope) == pytest.approx((theirs(2.5 + 1e-6) - theirs(2.5 - 1e-6)) / 2e-6)


def test_draws_by_bisection_have_two_derivatives():
    def draw(scale):
        return Rayleigh(td.exp(scale)).sample(0)

    at = np.array(0.3)
    assert float(td.grad(draw)(at)) == pytest.approx(float(draw(at)))
    assert float(td.grad(td.grad(draw))(at)) == pytest.approx(float(draw(at)))


def test_zero_inflation():
    ours = dist.Mixture(dist.Bernoulli(0.7), [dist.Poisson(0.0), dist.Poisson(4.0)])
    k = np.arange(6)
    assert np.asarray(ours.prob(k)) == pytest.approx(0.3 * (k == 0) + 0.7 * stats.poisson(4).pmf(k))
    assert np.asarray(ours.quantile(np.array([0.3, 0.35]))).tolist() == [0, 1]
    assert np.asarray(ours.sample(0, 4000)).mean() == pytest.approx(2.8, abs=0.15)


def test_events_of_vectors():
    loc, x = np.array([[0.0, 1], [2, -1]]), np.array([[0.3, 0.1], [1, 2], [-1, 0]])
    white = dist.Independent(dist.Normal(np.zeros(2)))
    assert (white.batch_shape, white.event_shape) == ((), (2,))
    assert np.asarray(white.cdf(x)) == pytest.approx(special.ndtr(x).prod(1))
    pair = dist.Transformed(white, bij.Affine(loc, FACTOR))
    assert (pair.batch_shape, pair.event_shape) == ((2,), (2,))
    theirs = [stats.multivariate_normal(each, FACTOR @ FACTOR.T) for each in loc]
    assert np.asarray(pair.entropy()) == pytest.approx([each.entropy() for each in theirs])
    draws = np.asarray(pair.sample(0, 2000))
    assert abs(np.corrcoef(draws[:, 0, 0], draws[:, 1, 0])[0, 1]) < 0.1

    gap = loc[0] - loc[1]
    covariance = FACTOR @ FACTOR.T + 0.21 * np.outer(gap, gap)
    listed = [dist.MultivariateNormal(each, scale_tril=FACTOR) for each in loc]
    for ours in (dist.Mixture(weights(), pair), dist.Mixture(weights(), listed)):
        assert np.asarray(ours.prob(x)) == pytest.approx(
            0.3 * theirs[0].pdf(x) + 0.7 * theirs[1].pdf(x)
        )
        assert np.asarray(ours.covariance()) == pytest.approx(covariance)
        assert np.cov(np.asarray(ours.sample(0, 8000)).T) == pytest.approx(covariance, abs=0.12)


def test_a_map_onto_the_simplex_gives_a_dirichlet():
    a, shares = np.array([2.0, 3, 4]), np.array([[0.2, 0.5, 0.3], [0.2, 0.5, 0.4]])
    free = dist.Transformed(dist.Dirichlet(a), bij.Invert(bij.SoftmaxCentered()))
    assert free.event_shape == (2,)
    expected = stats.dirichlet(a).logpdf(shares[0])
    assert float(free.log_prob(np.log(shares[0, :2] / 0.3))) == pytest.approx(
        expected + np.log(0.03)
    )
    back = dist.Transformed(free, bij.SoftmaxCentered())
    assert np.asarray(back.log_prob(shares)) == pytest.approx([expected, -np.inf])


def test_a_users_family_under_transforms():
    def log_prob(scale):
        return dist.Mixture(weights(), [Rayleigh(scale), dist.Exponential()]).log_prob(1.0)

    def expected(scale):
        return np.log(0.3 * stats.rayleigh(0, scale).pdf(1) + 0.7 / np.e)

    scales = np.array([0.5, 2])
    slopes = (expected(scales + 1e-6) - expected(scales - 1e-6)) / 2e-6
    assert np.asarray(td.jit(td.vmap(td.grad(log_prob)))(scales)) == pytest.approx(slopes)
    own = Rayleigh(scales)
    assert (repr(own), own.batch_shape) == ("Rayleigh(scale=float64(2,))", (2,))
    assert dist.Independent(own).parts == [own]
    alive = weakref.ref(own)
    del own
    gc.collect()
    assert alive() is None


def test_distributions_stand_for_constraints_in_the_sampler():
    priors = {
        "own": dist.Truncated(Rayleigh(np.sqrt(0.5)), 0.5, 2),
        "shares": dist.Dirichlet(np.array([2.0, 3, 5])),
        "stretched": dist.Transformed(Rayleigh(np.ones(2)), bij.Scale(-1.0)),
        "factor": dist.LKJCholesky(2),
    }
    fit = mcmc.sample(
        lambda p: sum(td.sum(d.log_prob(p[name])) for name, d in priors.items()),
        priors,
        device="cpu",
    )
    means = {name: draws.mean((0, 1)) for name, draws in fit.draws.items()}
    assert means["own"] == pytest.approx(stats.truncweibull_min(2, 0.5, 2).mean(), abs=0.03)
    assert means["shares"] == pytest.approx([0.2, 0.3, 0.5], abs=0.02)
    assert means["stretched"] == pytest.approx([-np.sqrt(np.pi / 2)] * 2, abs=0.06)
    assert means["factor"][1] == pytest.approx([0, np.pi / 4], abs=0.05)


class Wrong(dist.Distribution):
    def _log_prob(self, x):
        return td.zeros(3)

    def _mean(self):
        pass


class Uninitialised(dist.Distribution):
    def __init__(self):
        pass


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: Rayleigh(1.0).mean(), NotImplementedError, "Rayleigh has no mean"),
        (lambda: Wrong().sample(0), NotImplementedError, "Wrong has no sample"),
        (lambda: Wrong().log_prob(1.0), ValueError, r"Wrong.log_prob: .* shape \(3,\)"),
        (lambda: Wrong().mean(), TypeError, "Wrong._mean: received NoneType"),
        (lambda: Uninitialised().mean(), TypeError, r"must call super\(\).__init__"),
        (lambda: dist.Truncated(Wrong(), 0).cdf(1), NotImplementedError, "Wrong has no log_"),
        (lambda: dist.Independent(dist.Normal()), ValueError, "expected from 0 to 0"),
        (lambda: dist.Independent(3), TypeError, "received int, expected a Distribution"),
        (lambda: dist.Transformed(dist.Normal(), bij.Ordered()), ValueError, "in Independent"),
        (lambda: dist.Transformed(dist.Poisson(1), bij.Exp()), ValueError, "a continuous"),
        (lambda: dist.Truncated(dist.Normal(), 2, 1), ValueError, "received low 2 and high 1"),
        (lambda: dist.Censored(dist.Dirichlet([1, 1]), 0), ValueError, "of single numbers"),
        (lambda: dist.Mixture(weights(), dist.Normal([0, 1, 2])), ValueError, "over 3 components"),
        (lambda: dist.Mixture(weights(), dist.Normal()), ValueError, "batch has no axis"),
        (
            lambda: dist.Mixture(weights(), [dist.Normal(), dist.Poisson(1)]),
            ValueError,
            "a mass and a density do not add",
        ),
        (lambda: mcmc.sample(sum, {"k": dist.Poisson(1)}), ValueError, "Poisson is not continuous"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()
