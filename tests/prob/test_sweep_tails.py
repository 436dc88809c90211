"""Both log tails of each family, the incomplete functions and their slopes, against mpmath's."""

import mpmath as mp
import numpy as np
import pytest
from scipy import special

import tindra as td
from slow_devices import skip_if_slow
from sweep import UNIT, Case, failures, signed, sizes
from tindra import distributions as dist

SHAPE, SCALE, FAR = sizes(1e-6, 300), sizes(1e-3, 1e3), sizes(1e-30, 1e30)


def counts(rng, count, info):
    return np.floor(sizes(0.5, 300)(rng, count, info))


def gamma_tail(a, x, upper):
    is_far = x > a + 100  # mpmath is quick only on this side of x.
    own = mp.gammainc(a, *((x, mp.inf) if is_far else (0, x)), regularized=True)
    return own if upper == is_far else 1 - own


def beta_tail(a, b, x, y, upper):
    return mp.betainc(*((b, a, 0, y) if upper else (a, b, 0, x)), regularized=True)


def magnitude_tail(z, df, upper):
    return beta_tail(0.5, df / 2, z * z / (df + z * z), df / (df + z * z), upper)


def student_tail(z, df, upper):
    beyond = magnitude_tail(z, df, True) / 2
    return beyond if (z > 0) == upper else 1 - beyond


def hazard_tail(hazard, upper):
    return mp.exp(-hazard) if upper else -mp.expm1(-hazard)


def mirrored(cdf):
    return lambda x, s, upper: cdf(-x / s if upper else x / s)


def centred(family):
    return lambda scale: family(0, scale)


# A family, its tail at a value and the parameters, their domains, and how many are counts.
FAMILIES = {
    "Normal": (centred(dist.Normal), mirrored(mp.ncdf), (signed(sizes(1e-30, 1e9)), SCALE)),
    "Cauchy": (
        centred(dist.Cauchy),
        mirrored(lambda z: mp.atan2(1, -z) / mp.pi),
        (signed(sizes(1e-30, 1e15)), SCALE),
    ),
    "Laplace": (
        centred(dist.Laplace),
        mirrored(lambda z: mp.exp(z) / 2 if z < 0 else 1 - mp.exp(-z) / 2),
        (signed(FAR), SCALE),
    ),
    "Logistic": (centred(dist.Logistic), mirrored(mp.sigmoid), (signed(FAR), SCALE)),
    "Gumbel": (
        dist.Gumbel,
        lambda x, m, upper: hazard_tail(mp.exp(m - x), not upper),
        (sizes(most=1e4), sizes(most=60)),
    ),
    "StudentT": (dist.StudentT, student_tail, (signed(FAR), SHAPE)),
    "HalfStudentT": (dist.HalfStudentT, magnitude_tail, (FAR, SHAPE)),
    "HalfNormal": (
        dist.HalfNormal,
        lambda x, s, upper: (mp.erfc if upper else mp.erf)(x / s / mp.sqrt(2)),
        (sizes(1e-30, 1e9), SCALE),
    ),
    "HalfCauchy": (
        dist.HalfCauchy,
        lambda x, s, upper: mp.atan(s / x if upper else x / s) * 2 / mp.pi,
        (sizes(1e-30, 1e15), SCALE),
    ),
    "LogNormal": (
        centred(dist.LogNormal),
        lambda x, s, upper: mirrored(mp.ncdf)(mp.log(x), s, upper),
        (FAR, SCALE),
    ),
    "Exponential": (dist.Exponential, lambda x, r, upper: hazard_tail(x * r, upper), (FAR, SCALE)),
    "Weibull": (
        dist.Weibull,
        lambda x, k, upper: hazard_tail(x**k, upper),
        (sizes(1e-30, 1e3), sizes(1e-3, 9)),
    ),
    "Pareto": (
        lambda a: dist.Pareto(a, 2.0**-110),
        lambda x, a, upper: hazard_tail(a * mp.log(x * 2**110), upper),
        (FAR, SHAPE),
    ),
    "Gamma": (dist.Gamma, lambda x, a, upper: gamma_tail(a, x, upper), (FAR, SHAPE)),
    "InverseGamma": (
        dist.InverseGamma,
        lambda x, a, upper: gamma_tail(a, 1 / x, not upper),
        (sizes(1e-15, 1e15), SHAPE),
    ),
    "Beta": (
        dist.Beta,
        lambda x, a, b, upper: beta_tail(a, b, x, 1 - x, upper),
        (UNIT, SHAPE, SHAPE),
    ),
    "Poisson": (
        dist.Poisson,
        lambda k, r, upper: gamma_tail(k + 1, r, not upper),
        (counts, FAR),
        1,
    ),
    "Binomial": (
        lambda x: dist.Binomial(400, logits=x),
        lambda k, x, upper: beta_tail(k + 1, 400 - k, mp.sigmoid(x), mp.sigmoid(-x), not upper),
        (counts, signed(sizes(1e-3, 200))),
        1,
    ),
    "NegativeBinomial": (
        dist.NegativeBinomial,
        lambda k, m, r, upper: beta_tail(k + 1, r, m / (m + r), r / (m + r), not upper),
        (counts, sizes(1e-9, 1e9), SHAPE),
        1,
    ),
    "Geometric": (
        dist.Geometric,
        lambda k, p, upper: hazard_tail(-(k + 1) * mp.log1p(-p), upper),
        (counts, UNIT),
        1,
    ),
}


def checked(ours, truth, domains, dtype, fixed=0):
    """A slope's error is relative to the value over the argument, and an underflow has no slope."""
    info = np.finfo(dtype)

    def scale(x, by):
        return (abs(truth(*x)) + float(info.tiny / info.eps)) / abs(x[by[0]]) if by else 0

    return Case(ours, truth, domains, scale, fixed, orders=1)


def case_of(upper, dtype, family, tail, domains, fixed=0):
    def ours(x, *parameters):
        made = family(*parameters)
        return made.log_survival(x) if upper else made.log_cdf(x)

    def truth(*arguments):
        own = tail(*arguments, upper)
        return mp.log(own) if own < 0.5 else mp.log1p(-tail(*arguments, not upper))

    return checked(ours, truth, domains, dtype, fixed)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", FAMILIES)
def test_sweep(device, name, dtype):
    skip_if_slow(device)
    for upper in (False, True):
        wrong = failures(
            f"{name} {'upper' if upper else 'lower'}", case_of(upper, dtype, *FAMILIES[name]), dtype
        )
        assert not wrong, "\n".join(wrong)


FUNCTIONS = {
    "gammaincc": (lambda a, x: gamma_tail(a, x, True), (sizes(1e-20, 1e3), sizes(1e-30, 2e3))),
    "betainc": (
        lambda a, b, x: beta_tail(a, b, x, 1 - x, False),
        (sizes(1e-20, 1e3), sizes(1e-20, 1e3), UNIT),
    ),
}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_incomplete_functions(device, name, dtype):
    skip_if_slow(device, unless=(name, dtype) == ("betainc", "float32"))
    assert not failures(name, checked(getattr(td.special, name), *FUNCTIONS[name], dtype), dtype)


@pytest.mark.parametrize("size", [1e3, 1e6, 1e10])
def test_large_parameters_near_the_mean(size):
    steps = np.array([-30, -4, -0.5, 0, 1e-3, 1, 6, 30])
    tolerance = 1e-13 * np.sqrt(size)
    x = 0.25 + steps * np.sqrt(3 / 64 / size)
    found = np.asarray(td.special.betainc(size, 3 * size, x))
    assert found == pytest.approx(special.betainc(size, 3 * size, x), rel=tolerance, abs=0)
    x = size + steps[2:] * np.sqrt(size)
    found = np.asarray(td.special.gammaincc(size, x))
    assert found == pytest.approx(special.gammaincc(size, x), rel=tolerance, abs=0)


def test_the_ends_of_the_incomplete_functions():
    a, x = np.array([2, 2, 0, -1, 2, 2, np.inf]), np.array([0, 1, 0.5, 0.5, -0.1, np.nan, 0.5])
    expected = [0, 1, *[np.nan] * 5]
    assert np.asarray(td.special.betainc(a, 3, x)) == pytest.approx(expected, nan_ok=True)
    slopes = td.grad(
        lambda x: td.sum(td.special.betainc(np.array([1, 2, 3]), np.array([3, 3, 1]), x))
    )
    assert np.asarray(slopes(np.array([0.0, 0, 1]))) == pytest.approx([3, 0, 3])
    x[1] = np.inf
    assert np.asarray(td.special.gammaincc(a, x)) == pytest.approx(
        special.gammaincc(a, x), nan_ok=True
    )


def test_student_t_has_its_slope_at_the_centre():
    slope = td.grad(lambda x: dist.StudentT(1.0).cdf(x))(np.array(0.0))
    assert float(slope) == pytest.approx(1 / np.pi)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_quantiles_invert_the_far_tails(device, dtype):
    skip_if_slow(device)
    info = np.finfo(dtype)
    chances = np.array([1e3 * info.tiny, 1e-12, 0.3, 1 - 1e-4], dtype)
    families = [dist.Gamma(30.0), dist.Normal(), dist.StudentT(4.0), dist.Cauchy(), dist.Gumbel()]
    families += [
        dist.Laplace(),
        dist.Logistic(),
        dist.HalfNormal(),
        dist.Weibull(2.0),
        dist.Beta(3, 2),
    ]
    for each in families:
        found = td.jit(lambda p, d=each: d.log_cdf(d.quantile(p)))(chances)
        assert np.asarray(found) == pytest.approx(np.log(chances), rel=2e3 * float(info.eps)), each
