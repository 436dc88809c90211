"""Functions, activations, losses, reductions and norms over the whole range of each type."""

import mpmath as mp
import numpy as np
import pytest
import scipy.special as sc

import tindra as td
from slow_devices import RUNS_ALL, skip_if_slow
from sweep import DTYPES, POSITIVE, REAL, UNIT, Case, beside, failures, mixed, signed, sizes
from tindra import linalg, nn, special

ANY = signed(POSITIVE)
# The truth is slow to come by where an exponential is far beyond every type.
TAME = mixed(signed(sizes(most=2e3)), lambda rng, n, info: np.clip(REAL(rng, n, info), -2e3, 2e3))
GAMMAS = POSITIVE if RUNS_ALL else sizes(1e-40, 1e40)


def between_poles(rng, count, info):
    return rng.uniform(0.1, 0.9, count) - rng.integers(1, 40, count)


def unary(ours, truth, domain=TAME, **options):
    return Case(ours, truth, (domain,), **options)


def of_vector(ours, truth, domain=ANY, **options):
    return Case(
        lambda *x: ours(td.stack(x, axis=-1)), lambda *x: truth(x), (domain,) * 3, **options
    )


def absolute(x, by):
    return 1


def in_derivatives(x, by):
    return bool(by)


def homogeneous(degree):
    """For a function whose derivatives are sums of terms of the sizes of its largest argument."""
    return lambda x, by: max(map(abs, x)) ** (degree - len(by))


def sigmoid(x):
    return 1 / (1 + mp.exp(-x))


def softplus(x):
    return mp.log1p(mp.exp(x))


def ndtr(x):
    return mp.erfc(-x / mp.sqrt(2)) / 2


def inverse(f, slope, start):
    """Newton's method doubles the digits of a float's worth at each step."""

    def solve(y):
        x = mp.mpf(start(float(y)))
        for _ in range(7):
            x -= (f(x) - y) / slope(x)
        return x

    return solve


def logsumexp(x):
    return mp.log(mp.fsum(map(mp.exp, x)))


def variance(x):
    return mp.fsum((a - mp.fsum(x) / 3) ** 2 for a in x) / 3


def norm(order):
    def truth(x):
        return mp.fsum(abs(a) ** order for a in x) ** (1 / mp.mpf(order))

    return of_vector(
        lambda x: linalg.vector_norm(x, axis=-1, ord=order),
        truth,
        scale=lambda x, by: truth(x) ** (1 - len(by)),
    )


def first_class(x):
    return td.zeros(x.shape[:1], dtype=td.int32)


def tanh_gelu(x):
    return x * sigmoid(2 * mp.sqrt(2 / mp.pi) * (x + mp.mpf("0.044715") * x**3))


def elu(x, alpha=1):
    return x if x > 0 else alpha * mp.expm1(x)


CASES = {
    "exp": unary(td.exp, mp.exp),
    "expm1": unary(td.expm1, mp.expm1),
    "log": unary(td.log, mp.log, POSITIVE),
    "log2": unary(td.log2, lambda x: mp.log(x, 2), POSITIVE),
    "log10": unary(td.log10, mp.log10, POSITIVE),
    "log1p": unary(td.log1p, mp.log1p, mixed(POSITIVE, signed(UNIT))),
    "sqrt": unary(td.sqrt, mp.sqrt, POSITIVE),
    "rsqrt": unary(td.rsqrt, lambda x: 1 / mp.sqrt(x), POSITIVE),
    "reciprocal": unary(td.reciprocal, lambda x: 1 / x, ANY),
    "square": unary(td.square, lambda x: x * x, ANY),
    "sin": unary(td.sin, mp.sin, REAL),
    "cos": unary(td.cos, mp.cos, REAL),
    "tan": unary(td.tan, mp.tan, REAL),
    "asin": unary(td.asin, mp.asin, signed(UNIT)),
    "acos": unary(td.acos, mp.acos, signed(UNIT)),
    "atan": unary(td.atan, mp.atan, REAL),
    "sinh": unary(td.sinh, mp.sinh),
    "cosh": unary(td.cosh, mp.cosh),
    "tanh": unary(td.tanh, mp.tanh),
    "asinh": unary(td.asinh, mp.asinh, REAL),
    "acosh": unary(td.acosh, mp.acosh, mixed(sizes(1.01), beside(1, 1))),
    "atanh": unary(td.atanh, mp.atanh, signed(UNIT)),
    "divide": Case(td.divide, lambda a, b: a / b, (ANY, ANY)),
    "pow": Case(td.pow, mp.power, (POSITIVE, signed(sizes(1e-3, 100)))),
    "atan2": Case(td.atan2, mp.atan2, (ANY, ANY)),
    "hypot": Case(td.hypot, mp.hypot, (ANY, ANY)),
    "logaddexp": Case(td.logaddexp, lambda *x: logsumexp(x), (TAME, TAME)),
    "erf": unary(special.erf, mp.erf),
    "erfc": unary(special.erfc, mp.erfc),
    "erfinv": unary(
        td.erfinv,
        inverse(mp.erf, lambda x: 2 * mp.exp(-x * x) / mp.sqrt(mp.pi), sc.erfinv),
        signed(UNIT),
    ),
    "ndtr": unary(special.ndtr, ndtr),
    "log_ndtr": unary(
        special.log_ndtr, lambda x: mp.log(ndtr(x)), mixed(TAME, signed(sizes(most=1e18)))
    ),
    "ndtri": unary(
        special.ndtri,
        inverse(ndtr, mp.npdf, sc.ndtri),
        UNIT,
        scale=lambda x, by: bool(by) / x[0] ** len(by),
    ),
    "logit": unary(special.logit, lambda p: mp.log(p / (1 - p)), UNIT),
    "lgamma": unary(special.lgamma, mp.loggamma, GAMMAS),
    "digamma": unary(special.digamma, mp.digamma, GAMMAS),
    "betaln": Case(
        special.betaln,
        lambda a, b: mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b),
        (POSITIVE, POSITIVE),
    ),
    "gammainc": Case(
        special.gammainc,
        lambda a, x: mp.gammainc(a, 0, x, regularized=True),
        (sizes(1e-4, 1e3), sizes(1e-20, 2e3)),
        scale=lambda x, by: bool(by) / mp.fprod(min(x[i], 1) for i in by),
    ),
    "negative lgamma": unary(special.lgamma, mp.loggamma, between_poles, scale=absolute),
    "polygamma": unary(
        lambda x: special.polygamma(3, x), lambda x: mp.polygamma(3, x), sizes(1e-9, 1e12)
    ),
    "i0": unary(special.i0, lambda x: mp.besseli(0, x)),
    "xlogy": Case(special.xlogy, lambda x, y: x * mp.log(y), (ANY, POSITIVE)),
    "xlog1py": Case(special.xlog1py, lambda x, y: x * mp.log1p(y), (ANY, POSITIVE)),
    "sigmoid": unary(nn.sigmoid, sigmoid),
    "log_sigmoid": unary(nn.log_sigmoid, lambda x: -softplus(-x), REAL),
    "softplus": unary(nn.softplus, softplus, REAL),
    "softsign": unary(nn.softsign, lambda x: x / (1 + abs(x)), REAL),
    "silu": unary(nn.silu, lambda x: x * sigmoid(x), REAL),
    "leaky_relu": Case(nn.leaky_relu, lambda x, a: x if x > 0 else a * x, (ANY, UNIT)),
    "hard_sigmoid": unary(nn.hard_sigmoid, lambda x: min(max(x + 3, 0), 6) / 6, REAL),
    "hard_silu": unary(nn.hard_silu, lambda x: x * min(max(x + 3, 0), 6) / 6, REAL),
    "gelu": unary(lambda x: nn.gelu(x, approximate=False), lambda x: x * ndtr(x)),
    "tanh_gelu": unary(
        lambda x: nn.gelu(x, approximate=True), tanh_gelu, mixed(TAME, signed(sizes(most=1e30)))
    ),
    "elu": unary(nn.elu, elu, REAL),
    "selu": unary(nn.selu, lambda x: 1.0507009873554805 * elu(x, 1.6732632423543772), REAL),
    "softmax": of_vector(
        lambda x: nn.softmax(x)[:, 0],
        lambda x: mp.exp(x[0] - logsumexp(x)),
        TAME,
        scale=in_derivatives,
    ),
    "log_softmax": of_vector(
        lambda x: nn.log_softmax(x)[:, 0], lambda x: x[0] - logsumexp(x), TAME, scale=in_derivatives
    ),
    "binary_cross_entropy": Case(
        nn.binary_cross_entropy, lambda x, t: softplus(x) - x * t, (TAME, UNIT)
    ),
    "categorical_cross_entropy": of_vector(
        lambda x: nn.categorical_cross_entropy(x, nn.one_hot(first_class(x), 3, dtype=x.dtype)),
        lambda x: logsumexp(x) - x[0],
        TAME,
        scale=in_derivatives,
    ),
    "sparse_cross_entropy": of_vector(
        lambda x: nn.sparse_categorical_cross_entropy(x, first_class(x)),
        lambda x: logsumexp(x) - x[0],
        TAME,
        scale=in_derivatives,
    ),
    "logsumexp": of_vector(
        lambda x: td.logsumexp(x, axis=-1), logsumexp, TAME, scale=lambda x, by: len(by) == 2
    ),
    "mean": of_vector(lambda x: td.mean(x, axis=-1), lambda x: mp.fsum(x) / 3),
    "prod": of_vector(lambda x: td.prod(x, axis=-1), mp.fprod),
    "var": of_vector(lambda x: td.var(x, axis=-1), variance, scale=homogeneous(2)),
    "std": of_vector(
        lambda x: td.std(x, axis=-1), lambda x: mp.sqrt(variance(x)), scale=homogeneous(1)
    ),
    **{f"norm {order}": norm(order) for order in (2, 3, 20)},
}
ON_POCL = {"tanh", "atan2"}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", CASES)
def test_sweep(device, name, dtype):
    skip_if_slow(device, unless=name in ON_POCL and dtype == "float32")
    assert not failures(name, CASES[name], dtype)
