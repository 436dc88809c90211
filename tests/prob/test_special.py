"""The special functions and their derivatives, against SciPy's."""

import mpmath
import numpy as np
import pytest
import scipy.linalg
import scipy.special as sc
from scipy import stats

import tindra as td
from tindra import special

INF, NAN = np.inf, np.nan
POSITIVE = np.concatenate([np.geomspace(1e-30, 1e30, 121), np.arange(1, 1400) / 97, [1, 2, 8.5]])
NEGATIVE = -np.concatenate(
    [np.geomspace(1e-30, 0.1, 30), np.arange(1, 900) / 7 + 0.01, [5e4 + 0.3]]
)
LINE = np.concatenate([np.linspace(-40, 8, 481), -np.geomspace(40, 1e15, 30)])
CHANCES = np.concatenate([np.geomspace(1e-37, 0.5, 200), 1 - np.geomspace(1e-7, 0.499, 100)])
MODERATE = POSITIVE[(POSITIVE > 1e-4) & (POSITIVE < 1e4)]


def derivative(f):
    return td.grad(lambda x: td.sum(f(x)))


def hazard(x):
    return np.sqrt(2 / np.pi) / sc.erfcx(-x / np.sqrt(2))


def quantile_slope(p):
    return 1 / stats.norm.pdf(sc.ndtri(p))


def order(module, n):
    return lambda x: module.polygamma(n, x)


def reflected_trigamma(x):
    return (np.pi / np.sin(np.pi * (x - np.rint(x)))) ** 2 - sc.polygamma(1, 1 - x)


def reflected_digamma(x):
    return sc.digamma(1 - x) - np.pi / np.tan(np.pi * (x - np.rint(x)))


def log1mexp(x):
    with mpmath.workdps(60):
        return np.array([float(mpmath.log1p(-mpmath.exp(each))) for each in x])


BESSEL = [*np.linspace(-30, 30, 121), 9.01, 20.01, 1e-20, NAN]
# Ours, the reference, the points, and the size of value below which the error is absolute.
CASES = {
    "lgamma": (special.lgamma, sc.gammaln, POSITIVE, 0.05),
    "negative lgamma": (special.lgamma, sc.gammaln, NEGATIVE, 1),
    "lgamma's poles": (special.lgamma, sc.gammaln, [0, -1, -2, -1e20, INF, NAN], 0),
    "digamma": (special.digamma, sc.digamma, POSITIVE, 1),
    "negative digamma": (special.digamma, reflected_digamma, NEGATIVE, 1),
    "digamma's poles": (special.digamma, sc.digamma, [0, -1, -7, INF, -INF, NAN], 0),
    "polygamma 0": (order(special, 0), sc.digamma, MODERATE, 1),
    "polygamma 1": (order(special, 1), order(sc, 1), [*MODERATE, 0, 1e30, INF, NAN], 0),
    "polygamma 4": (order(special, 4), order(sc, 4), MODERATE, 0),
    "polygamma 25": (order(special, 25), order(sc, 25), np.arange(2, 99), 0),
    "negative polygamma 1": (order(special, 1), reflected_trigamma, NEGATIVE[20:], 0),
    "negative polygamma 2": (order(special, 2), order(sc, 2), NEGATIVE[25:99], 10),
    "lgamma''": (derivative(derivative(special.lgamma)), order(sc, 1), MODERATE, 0),
    "i0": (special.i0, sc.i0, [*np.linspace(-30, 30, 121), 9.01, 20.01, 91, NAN], 0),
    "i0'": (derivative(special.i0), sc.i1, [*np.linspace(-30, 30, 121), 9.01, 20.01, 1e-20], 0),
    "i1": (special.i1, sc.i1, BESSEL, 0),
    "i0e": (special.i0e, sc.i0e, [*BESSEL, 1e4, -1e30, INF], 0),
    "i1e": (special.i1e, sc.i1e, [*BESSEL, 1e4, -1e30, INF], 0),
    "i0e'": (derivative(special.i0e), lambda x: sc.i1e(x) - np.sign(x) * sc.i0e(x), BESSEL, 0.1),
    "erfcx": (special.erfcx, sc.erfcx, [*np.linspace(-5, 9, 99), 1e4, 1e30, INF, NAN], 0),
    "gamma": (special.gamma, sc.gamma, [*np.arange(-5.3, 12, 0.25), 0, -1, INF, NAN], 0),
    "log1mexp": (special.log1mexp, log1mexp, [*-np.geomspace(1e-30, 60, 99), 0, -INF], 0),
    "log1mexp'": (derivative(special.log1mexp), lambda x: -1 / np.expm1(-x), [-1e-20, -1, -50], 0),
    "ndtr": (special.ndtr, sc.ndtr, [*np.linspace(-6, 9, 99), INF, -INF], 0),
    "log_ndtr": (special.log_ndtr, sc.log_ndtr, [*LINE, 50, INF, -INF, NAN], 1e-9),
    "log_ndtr'": (derivative(special.log_ndtr), hazard, [*LINE, 50, 1e15], 1e-9),
    "ndtri": (special.ndtri, sc.ndtri, [*CHANCES, 0, 1, -0.1, 1.1, NAN], 0),
    "ndtri'": (derivative(special.ndtri), quantile_slope, CHANCES[170:], 0),
    "logit": (special.logit, sc.logit, [*CHANCES, 0, 1, -0.1, 1.1], 0),
    "logit'": (derivative(special.logit), lambda p: 1 / (p * (1 - p)), CHANCES, 0),
    "expit": (special.expit, sc.expit, [*LINE, 1e4], 1e-30),
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_functions_of_one_argument(device, dtype):
    points = [np.asarray(case[2], dtype) for case in CASES.values()]
    everything = td.jit(lambda xs: [case[0](x) for case, x in zip(CASES.values(), xs, strict=True)])
    tolerance = 100 * np.finfo(dtype).eps
    results = everything([td.asarray(x) for x in points])
    for (name, (_, reference, _, floor)), x, found in zip(
        CASES.items(), points, results, strict=True
    ):
        assert found.dtype == x.dtype.name
        # A tail of the normal density magnifies the rounding of x by x squared.
        relative = tolerance * (8 if name == "log_ndtr'" else 1)
        expected = reference(x.astype(np.float64))
        np.testing.assert_allclose(found, expected, relative, tolerance * floor, err_msg=name)


@pytest.mark.parametrize(("ours", "theirs"), [(special.ive, sc.ive), (special.kve, sc.kve)])
def test_bessel_functions_of_any_order(on_cpu, ours, theirs):
    v, x = np.meshgrid([0, 0.3, -0.5, 1, -3, 2.5, 17, 40], np.geomspace(1e-5, 1e4, 37))
    np.testing.assert_allclose(ours(v, x), theirs(v, x), 1e-10)
    edges = np.array([0.0, 2, 3, 0.5, 1]), np.array([0.0, 0, -2, -2, NAN])
    np.testing.assert_allclose(ours(*edges), theirs(*edges), 1e-13)
    v, x = np.meshgrid([0.3, 2.0, 17], [0.1, 4, 300])
    by_v, by_x = td.grad(lambda pair: td.sum(td.log(ours(*pair))))((v, x))
    for found, dv, dx in [(by_v, 1e-5, 0), (by_x, 0, 1e-5)]:
        expected = np.log(theirs(v + dv, x + dx) / theirs(v - dv, x - dx)) / 2e-5
        np.testing.assert_allclose(found, expected, 1e-6, 1e-8)


def test_erfcx_has_its_slope_in_the_tail(on_cpu):
    x = np.array([-2.0, 0, 3, 5, 1e3, 1e9])
    with mpmath.workdps(60):
        slopes = [mpmath.diff(lambda t: mpmath.exp(t * t) * mpmath.erfc(t), each) for each in x]
    np.testing.assert_allclose(derivative(special.erfcx)(x), np.array(slopes, float), 1e-12)


def test_the_matrix_exponential(on_cpu):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4, 5, 5)) * np.array([0, 0.1, 1, 20])[:, None, None]
    np.testing.assert_allclose(td.linalg.expm(x), scipy.linalg.expm(x), 1e-10)
    weights = rng.normal(size=(5, 5))
    found = td.grad(lambda a: td.sum(td.linalg.expm(a) * weights))(x[2])
    np.testing.assert_allclose(found, scipy.linalg.expm_frechet(x[2].T, weights)[1], 1e-10)
    extremes = td.linalg.expm(np.array([-50.0, -1e9, -1e10, NAN])[:, None, None])
    np.testing.assert_allclose(extremes[:, 0, 0], [np.exp(-50), 0, NAN, NAN], 1e-13)
    with pytest.raises(ValueError, match=r"expm.*square"):
        td.linalg.expm(np.ones((2, 3)))


def test_float64_tails():
    p = np.geomspace(1e-300, 1e-30, 50)
    np.testing.assert_allclose(special.ndtri(p), sc.ndtri(p), 1e-14)
    x = np.array([10.0, 30, -1e150])
    np.testing.assert_allclose(special.log_ndtr(x), sc.log_ndtr(x), 1e-12)
    np.testing.assert_allclose(derivative(special.log_ndtr)(x), hazard(x), 1e-12)


def test_lgamma_keeps_its_precision_at_its_zeros():
    step = 2.0**-40
    found = special.lgamma(np.array([1, 2, 1 + step, 2 + step]))
    np.testing.assert_allclose(found, [0, 0, step * sc.digamma(1), step * sc.digamma(2)], 1e-11)


def test_betaln(device):
    a, b = np.meshgrid(*2 * [np.array([-2.5, 1e-9, 0.3, 1, 2.5, 9.9, 10, 75.5])])
    a, b = (x[(a > 0) | (b > 0)] for x in (a, b))
    a, b = (x[a + b != 0] for x in (a, b))
    gradient = td.grad(lambda pair: td.sum(special.betaln(*pair)))
    value, slopes = td.jit(lambda pair: (special.betaln(*pair), gradient(pair)))((a, b))
    np.testing.assert_allclose(value, sc.betaln(a, b), 1e-12, 1e-13)
    np.testing.assert_allclose(slopes, sc.digamma([a, b]) - sc.digamma(a + b), 1e-12, 1e-13)


def test_betaln_does_not_cancel():
    b = np.geomspace(10, 1e30, 30)
    np.testing.assert_allclose(special.betaln(2, b), -np.log(b) - np.log1p(b), 1e-14)
    assert float(special.betaln(2, INF)) == -INF


@pytest.mark.parametrize(("name", "shift"), [("xlogy", 0), ("xlog1py", -1)])
def test_products_with_logarithms(name, shift):
    x, y = np.meshgrid([0, 2.0, -1], np.array([0, -1, 0.5, 3, INF, NAN]) + shift)
    np.testing.assert_allclose(getattr(special, name)(x, y), getattr(sc, name)(x, y), 1e-15)
    gradient = td.grad(lambda pair: td.sum(getattr(special, name)(*pair)))
    slopes = gradient((np.array([0, 0, 2.0]), np.array([0, 3, 4.0]) + shift))
    np.testing.assert_allclose(slopes, [[0, np.log(3), np.log(4)], [0, 0, 0.5]])


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 5e-5), (np.float64, 1e-12)])
def test_gammainc(on_cpu, dtype, tolerance):
    a = np.array([1e-6, 0.01, 0.5, 1, 2.5, 9.9, 10, 33, 400, 1e4])[:, None]
    near = abs(a + np.sqrt(a) * np.linspace(-5, 6, 23))
    x = np.concatenate([near, np.geomspace(1e-20, 1e20, 41) + 0 * a], axis=1)
    a, x = a.astype(dtype), x.astype(dtype)
    expected = sc.gammainc(a.astype(float), x.astype(float))
    np.testing.assert_allclose(special.gammainc(a, x), expected, tolerance, 1e-30)


def test_gammainc_at_its_edges(on_cpu):
    a, x = np.meshgrid(*2 * [np.array([-1, 0, 2, INF, NAN])])
    expected = np.where(np.isnan(a + x), NAN, sc.gammainc(a, x))
    np.testing.assert_allclose(special.gammainc(a, x), expected)


def test_gammainc_has_both_gradients(on_cpu):
    a, x = np.meshgrid([0.3, 1, 4, 10, 60], [0.01, 1, 4, 11, 14, 60])
    slopes = td.jit(td.grad(lambda pair: td.sum(special.gammainc(*pair))))((a, x))
    by_a = (sc.gammainc(a + 1e-5, x) - sc.gammainc(a - 1e-5, x)) / 2e-5
    np.testing.assert_allclose(slopes, [by_a, stats.gamma.pdf(x, a)], 1e-7, 1e-9)


def test_types_and_errors():
    assert special.lgamma(np.arange(1, 4)).dtype == td.float32
    assert special.polygamma(np.arange(3), np.ones(3)).dtype == td.float64
    assert np.isnan(special.polygamma(np.array([-1, 0.5, 1e9]), 1.0)).all()
    with pytest.raises(ValueError, match=r"polygamma: received n = 1\.5, expected a whole number"):
        special.polygamma(1.5, 2.0)
    with pytest.raises(ValueError, match=r"betaln: received shapes \(2,\) and \(3,\)"):
        special.betaln(np.ones(2), np.ones(3))
