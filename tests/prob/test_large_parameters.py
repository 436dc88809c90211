"""Densities whose terms cancel, against the textbook formulas in 700 digits."""

from decimal import Decimal, localcontext
from fractions import Fraction
from functools import cache

import numpy as np
import pytest
from scipy import special

import tindra as td
from tindra import distributions as dist

HALF = Decimal("0.5")
LOG_PI = Decimal(np.log(np.pi))
SERIES = [Fraction(1, 12), Fraction(-1, 360), Fraction(1, 1260), Fraction(-1, 1680)]


@cache
def ln(x):
    return Decimal(x).ln()


def lgamma(x):
    x, product = Decimal(x), Decimal(1)
    while x < 60:
        x, product = x + 1, product * x
    rest = sum(c.numerator / (c.denominator * x ** (2 * i + 1)) for i, c in enumerate(SERIES))
    return (x - HALF) * ln(x) - x + (ln(2) + LOG_PI) / 2 + rest - ln(product)


def orders(k, r):
    return lgamma(k + r) - lgamma(r) - lgamma(k + 1)


def shares(a, x):
    return lgamma(sum(a)) + sum((c - 1) * ln(y) - lgamma(c) for c, y in zip(a, x, strict=True))


def lkj(a):
    r = 0.5 / np.sqrt(a)
    return np.array([[1, 0], [r, np.sqrt(1 - r * r)]])


# Ours and the reference, as functions of the parameter and of a constant that equals it.
CASES = {
    "negative_binomial": (
        lambda a, c: dist.NegativeBinomial(4.0, a).log_prob(np.array(3.0)),
        lambda a, c: orders(3, a) + 3 * ln(4 / (4 + a)) + a * ln(a / (4 + a)),
    ),
    "negative_binomial_probs": (
        lambda a, c: dist.NegativeBinomial(total_count=a, probs=0.25 / c).log_prob(3),
        lambda a, c: orders(3, a) - 3 * ln(4 * c) + a * ln(1 - 1 / (4 * c)),
    ),
    "student_t": (
        lambda a, c: dist.StudentT(a, 0, 1).log_prob(2.0),
        lambda a, c: (
            lgamma((a + 1) / 2) - lgamma(a / 2) - (ln(a) + LOG_PI + (a + 1) * ln(1 + 4 / a)) / 2
        ),
    ),
    "gamma": (
        lambda a, c: dist.Gamma(a, a).log_prob(1.0),
        lambda a, c: a * ln(a) - lgamma(a) - a,
    ),
    "gamma_tail": (
        lambda a, c: dist.Gamma(a, c).log_prob(1.5),
        lambda a, c: a * ln(c) - lgamma(a) + (a - 1) * ln(3 * HALF) - 3 * HALF * c,
    ),
    "inverse_gamma": (
        lambda a, c: dist.InverseGamma(a, 2 * a).log_prob(2.0),
        lambda a, c: a * ln(2 * a) - lgamma(a) - (a + 1) * ln(2) - a,
    ),
    "beta": (
        lambda a, c: dist.Beta(a, a).log_prob(0.5),
        lambda a, c: shares([a, a], [HALF, HALF]),
    ),
    "lopsided_beta": (
        lambda a, c: dist.Beta(2.0, a).log_prob(0.25 / c),
        lambda a, c: shares([2, a], [1 / (4 * c), 1 - 1 / (4 * c)]),
    ),
    "dirichlet": (
        lambda a, c: dist.Dirichlet(a * np.array([1.0, 1, 2])).log_prob([0.25, 0.25, 0.5]),
        lambda a, c: shares([a, a, 2 * a], [HALF / 2, HALF / 2, HALF]),
    ),
    "lkj": (
        lambda a, c: dist.LKJCholesky(2, a).log_prob(lkj(c)),
        lambda a, c: lgamma(a + HALF) - lgamma(a) - LOG_PI / 2 + (a - 1) * ln(1 - 1 / (4 * c)),
    ),
}
SIZES = [0.7, 9.5, 99.5, 100.0, 201.0, 1e5, 1e10, 2.39e16, 1e40, 1e160, 1e300]


@pytest.mark.parametrize("name", CASES)
def test_value_and_gradient(name):
    ours, theirs = CASES[name]
    for size in SIZES:
        with localcontext(prec=700):
            c, step = Decimal(size), Decimal("1e-330")
            expected = theirs(c, c)
            slope = float((theirs(c * (1 + step), c) - expected) / step)
        a = td.asarray(size, dtype=td.float64)
        value, gradient = td.jit(td.value_and_grad(lambda a, c=size: ours(a, c)))(a)
        for found in value, ours(a, size), ours(np.array(size), size):
            assert float(found) == pytest.approx(float(expected), rel=1e-10, abs=1e-10), size
        # A sampler moves the logarithm.
        assert float(gradient) * size == pytest.approx(slope, rel=1e-9, abs=1e-9), size


@pytest.mark.parametrize("size", [1e8, 1e16, 1e30])
def test_limits_in_float32(size):
    for run in (lambda f: f(size)), (lambda f: td.jit(f)(td.asarray(size, dtype=td.float32))):
        count = run(lambda a: dist.NegativeBinomial(4.0, a).log_prob(3))
        assert float(count) == pytest.approx(np.log(4**3 / 6) - 4, abs=1e-5)
        real = run(lambda a: dist.StudentT(a, 0, 1).log_prob(2.0))
        assert float(real) == pytest.approx(-2 - np.log(2 * np.pi) / 2, abs=1e-5)


@pytest.mark.parametrize("n", [1e15, 1e300])
def test_binomial_tends_to_poisson(n):
    k = np.arange(6.0)
    found = dist.Binomial(np.array(n), np.array(4 / n)).log_prob(k)
    np.testing.assert_allclose(found, k * np.log(4) - 4 - special.gammaln(k + 1), atol=1e-10)


def test_a_sum_that_is_rounded_up_gains_nothing():
    family = dist.Dirichlet(np.full(2, 1e12))
    assert float(family.log_prob(np.full(2, 0.500001))) < float(family.log_prob(np.full(2, 0.5)))
