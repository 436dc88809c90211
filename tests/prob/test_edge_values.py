"""Results at the ends of the types, and draws from far tails."""

import numpy as np
import pytest
from scipy import ndimage, stats

import tindra as td
from slow_devices import skip_if_slow
from tindra import distributions as dist
from tindra import linalg, nn, special

INF, NAN, PI = np.inf, np.nan, np.pi


def slope(f):
    return td.grad(lambda x: td.sum(f(x)))


# Points, and the limits there of the function and its slope.
LIMITS = {
    "sinh": (td.sinh, [-INF, 0, INF], [-INF, 0, INF], [INF, 1, INF]),
    "cosh": (td.cosh, [-INF, 0, INF], [INF, 1, INF], [-INF, 0, INF]),
    "tanh": (td.tanh, [-INF, 0, INF], [-1, 0, 1], [0, 1, 0]),
    "atan": (td.atan, [-INF, 0, INF], [-PI / 2, 0, PI / 2], [0, 1, 0]),
    "asin": (td.asin, [-1, 0, 1, 2], [-PI / 2, 0, PI / 2, NAN], [INF, 1, INF, NAN]),
    "acos": (td.acos, [-1, 0, 1], [PI, PI / 2, 0], [-INF, -1, -INF]),
    "asinh": (td.asinh, [-INF, 0, INF], [-INF, 0, INF], [0, 1, 0]),
    "acosh": (td.acosh, [-2, 0, 1, INF], [NAN, NAN, 0, INF], [NAN, NAN, INF, 0]),
    "atanh": (td.atanh, [-1, 0, 1, 2], [-INF, 0, INF, NAN], [INF, 1, INF, NAN]),
    "erfinv": (td.erfinv, [-1, 0, 2], [-INF, 0, NAN], [INF, np.sqrt(PI) / 2, NAN]),
    "hypot": (lambda x: td.hypot(x, 1), [-INF, 0, INF], [INF, 1, INF], [-1, 0, 1]),
    "hypot of 0": (lambda x: td.hypot(x, 0), [-2, 0], [2, 0], [-1, 0]),
    "logit": (special.logit, [0, 1, 2], [-INF, INF, NAN], [INF, INF, NAN]),
    "log_ndtr": (special.log_ndtr, [-INF, INF], [-INF, 0], [INF, 0]),
    "i0": (special.i0, [-INF, 0, INF], [INF, 1, INF], [-INF, 0, INF]),
    "softsign": (nn.softsign, [-INF, 0, INF], [-1, 0, 1], [0, 1, 0]),
    "silu": (nn.silu, [-INF, 0, INF], [0, 0, INF], [0, 0.5, 1]),
    "hard_silu": (nn.hard_silu, [-INF, 0, INF], [0, 0, INF], [0, 0.5, 1]),
    "gelu": (lambda x: nn.gelu(x, approximate=False), [-INF, INF], [0, INF], [0, 1]),
    "tanh_gelu": (lambda x: nn.gelu(x, approximate=True), [-INF, INF], [0, INF], [0, 1]),
    "loss": (lambda x: nn.binary_cross_entropy(x, [0, 1]), [-INF, INF], [0, 0], [0, 0]),
    "power 0": (lambda x: x ** td.zeros_like(x), [0, 1e-42, INF], [1, 1, 1], [0, 0, 0]),
    "gammainc": (lambda x: special.gammainc(1, x), [0, INF], [0, 1], [1, 0]),
    "Uniform": (dist.Uniform(-1e38, 3e38).log_prob, [0], [-np.log(4e38)], [0]),
    "Gamma": (dist.Gamma(2, 1).log_prob, [0, INF], [-INF, -INF], [0, 0]),
}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_limits(device, dtype):
    skip_if_slow(device, unless=dtype == "float32")
    points = {name: np.array(case[1], dtype) for name, case in LIMITS.items()}
    found = td.jit(lambda x: {k: (f(x[k]), slope(f)(x[k])) for k, (f, *_) in LIMITS.items()})
    for name, results in found(points).items():
        np.testing.assert_allclose(results, LIMITS[name][2:], 1e-6, err_msg=name)


def test_mixed_derivatives_of_a_power_at_whole_exponents(on_cpu):
    x = td.asarray(np.array([1e-5, 0.5, 23]))
    for order, y in (1, 0), (2, 1):

        def by_base(y, order=order):
            first = slope(lambda v: v**y)
            return (first if order == 1 else slope(first))(x)

        np.testing.assert_allclose(slope(by_base)(td.full_like(x, y)), 1 / x, 1e-14)


def test_mixed_derivatives_of_a_power_of_zero(on_cpu):
    x, y = td.zeros(2), td.asarray([1.0, 2.0])
    assert slope(lambda v: slope(lambda w: v**w)(y))(x).tolist() == [-INF, 0]
    assert slope(lambda w: slope(lambda v: v**w)(x))(y).tolist() == [-INF, 0]


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_floor_divide_at_infinities(device, dtype):
    a = np.array([INF, -INF, INF, 1, -1, 1, -1, INF, 1, 0], dtype)
    b = np.array([2, 2, -2, INF, INF, -INF, -INF, INF, 0, 0], dtype)
    expected = np.array([INF, -INF, -INF, 0, -0.0, -0.0, 0, NAN, INF, NAN])
    found = np.asarray(td.floor_divide(a, b))
    np.testing.assert_array_equal(found, expected)
    assert (np.signbit(found) == np.signbit(expected))[:7].all()


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16", "int32", "uint32"])
def test_totals_of_integers_do_not_wrap(device, dtype):
    skip_if_slow(device)
    most = int(np.iinfo(dtype).max)
    x, ids = td.asarray(np.full(300, most, dtype)), td.zeros(300, dtype=td.int32)
    totals = [
        td.sum(x),
        td.cumulative_sum(x)[-1],
        td.segment_sum(x, ids, 1)[0],
        td.bincount(ids, x)[0],
        linalg.trace(td.broadcast_to(x, (300, 300))),
    ]
    assert [int(total) for total in totals] == [300 * most] * 5
    assert int(td.prod(x[:2])) == int(td.cumulative_prod(x[:2])[1]) == most**2
    assert float(td.mean(x)) == pytest.approx(most)


def test_a_few_failures_among_more_trials_than_float32_counts(on_cpu):
    n, p = 2**26 + 1, np.array(1 - 2**-24, "float32")
    k = n - np.arange(-1, 6)
    np.testing.assert_allclose(
        dist.Binomial(n, p).log_prob(k), stats.binom.logpmf(k, n, float(p)), 1e-5
    )


def test_reductions_whose_steps_leave_the_range(device):
    skip_if_slow(device)
    large = td.asarray(np.full(3, 3e38, "float32"))
    assert [float(f(large)) for f in (td.mean, td.var, td.std)] == pytest.approx([3e38, 0, 0])
    factors = np.repeat(np.float32([1e-30, 1.4, -1e30, 1 / 1.4]), 301)
    assert float(td.prod(factors)) == pytest.approx(-1, rel=1e-4)


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [
        ("float32", -1e-9, 2e-9),
        ("float32", 2.4, 9),
        ("float32", 2.6, 2.7),
        ("float32", 14, INF),
        ("float32", -420, -20),
        ("float64", 5.4, INF),
        ("float64", 5.6, INF),
        ("float64", -INF, -1e3),
        ("float64", 40, 40.01),
    ],
)
def test_truncated_normal_keeps_its_shape(device, dtype, low, high):
    skip_if_slow(device)
    law = stats.uniform(low, high - low) if high - low < 1e-8 else stats.truncnorm(low, high)
    for bounds in (low, high), td.asarray(np.array([low, high], dtype)):
        draws = td.random.truncated_normal(3, 20000, lower=bounds[0], upper=bounds[1], dtype=dtype)
        assert stats.kstest(np.asarray(draws, "float64"), law.cdf).pvalue > 1e-3


@pytest.mark.parametrize("low", [0.0, 2.0, 20.0])
def test_the_mean_of_truncated_normal_draws_has_its_slope(on_cpu, low):
    found = slope(lambda a: td.mean(td.random.truncated_normal(0, 20000, lower=a, upper=INF)))(low)
    assert float(found) == pytest.approx(1 - stats.truncnorm.var(low, INF), abs=0.01)


@pytest.mark.parametrize(("dtype", "a"), [("float32", 1e7), ("float32", 1e30), ("float64", 1e20)])
def test_gammainc_of_a_narrow_distribution(on_cpu, dtype, a):
    a = np.array(a, dtype)
    x = (a + np.sqrt(a) * np.array([-2, 0, 1])).astype(dtype)
    expected = stats.gamma.cdf(x.astype(float), float(a))
    np.testing.assert_allclose(special.gammainc(a, x), expected, 1e-5)


def test_draws_between_the_ends_of_the_type(device):
    draws = np.asarray(td.random.uniform(0, 5000, minval=-3e38, maxval=3e38), "float64")
    assert stats.kstest(draws, stats.uniform(-3e38, 6e38).cdf).pvalue > 1e-3


def test_a_chance_below_the_step_of_a_uniform(on_cpu):
    # A uniform that is 0 is below any chance.
    assert int(td.sum(td.random.uniform(2, 2**25) == 0)) > 0
    assert int(td.sum(td.random.bernoulli(2, p=1e-15, shape=2**25))) == 0


def test_categorical_draws_of_large_logits(device):
    skip_if_slow(device)
    logits = np.float32([[1e9, 1e9], [INF, 0], [-INF, -INF], [NAN, 0]])
    draws = np.asarray(td.random.categorical(0, logits, shape=(4000, 4)))
    np.testing.assert_allclose(draws.mean(0), [0.5, 0, -1, -1], atol=0.03)


# A family, given what makes a parameter of the type, and the law of its draws.
LAWS = {
    "Gamma, flat": (lambda c: dist.Gamma(c(0.2), 1e-20), stats.gamma(0.2, scale=1e20)),
    "Gamma, tiny": (lambda c: dist.Gamma(c(0.04), 1e-36), stats.gamma(0.04, scale=1e36)),
    "Gamma, narrow": (lambda c: dist.Gamma(c(1e7), 1), stats.gamma(1e7)),
    "InverseGamma": (lambda c: dist.InverseGamma(c(0.5), 1e-20), stats.invgamma(0.5, scale=1e-20)),
    "Beta": (lambda c: dist.Beta(c(0.3), 1e9), stats.beta(0.3, 1e9)),
    "StudentT": (lambda c: dist.StudentT(c(0.2)), stats.t(0.2)),
    "Cauchy": (lambda c: dist.Cauchy(0, c(1e-30)), stats.cauchy(0, 1e-30)),
    "LogNormal": (lambda c: dist.LogNormal(0, c(15)), stats.lognorm(15)),
    "Poisson": (lambda c: dist.Poisson(c(2.0**40)), stats.norm(2.0**40, 2.0**20)),
    "Binomial": (lambda c: dist.Binomial(2**50, c(2.0**-20)), stats.norm(2.0**30, 2.0**15)),
}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", LAWS)
def test_draws_with_extreme_parameters(device, name, dtype):
    skip_if_slow(device)
    ours, law = LAWS[name]
    draws = ours(lambda x: np.array(x, dtype)).sample(5, 4000)
    assert stats.kstest(np.asarray(draws, "float64"), law.cdf).pvalue > 1e-4


def test_a_nan_spreads_only_as_far_as_the_filter(device):
    skip_if_slow(device)
    x = np.arange(8, dtype="float32")
    x[5] = NAN
    expected = ndimage.zoom(x, 2, order=1, mode="nearest", grid_mode=True)
    np.testing.assert_allclose(td.image.resize(x, (16,)), expected, 1e-6)
    found = td.image.map_coordinates(x, [np.float32([4, 4.5, 7, NAN])], fill_value=NAN)
    np.testing.assert_array_equal(found, [4, NAN, 7, NAN])
