"""Log densities and their gradients, against SciPy's."""

from typing import NamedTuple

import numpy as np
import pytest
from scipy import special, stats

import tindra as td
from slow_devices import is_slow
from tindra import distributions as dist
from tindra import mcmc

INF = np.inf
LINE = [-30, -1.2, 0.1, 2.5, 40]
POSITIVE = [1e-8, 0.3, 1, 7.5, 200]
COUNTS = [0, 1, 2, 7, 12]
NO_COUNTS = [-1, 0.5, -2.5]
COVARIANCE = np.array([[2, 0.6, -0.3], [0.6, 1, 0.2], [-0.3, 0.2, 0.5]])
VECTORS = [[0.3, -1, 2], [0, 0, 0.1]]
WEIGHTS = [0.2, 0.5, 0.3]


class Case(NamedTuple):
    ours: object
    theirs: object
    parameters: list
    inside: list
    outside: tuple = ()
    fixed: int = 0  # How many leading parameters are counts.


def normal_of_factor(loc, factor):
    return stats.multivariate_normal(loc, np.tril(factor) @ np.tril(factor).T)


def categorical(weights):
    return stats.rv_discrete(values=(range(len(weights)), weights / np.sum(weights)))


CASES = [
    Case(dist.Normal, stats.norm, [0.4, 1.7], LINE),
    Case(dist.StudentT, stats.t, [3.3, 0.4, 1.7], LINE),
    Case(dist.Cauchy, stats.cauchy, [0.4, 1.7], LINE),
    Case(dist.Laplace, stats.laplace, [0.4, 1.7], LINE),
    Case(dist.Gumbel, stats.gumbel_r, [0.4, 7.1], LINE),
    Case(dist.HalfNormal, lambda s: stats.halfnorm(0, s), [1.7], POSITIVE, [-1]),
    Case(dist.HalfCauchy, lambda s: stats.halfcauchy(0, s), [1.7], POSITIVE, [-1]),
    Case(
        dist.LogNormal, lambda m, s: stats.lognorm(s, 0, np.exp(m)), [0.4, 1.7], POSITIVE, [0, -1]
    ),
    Case(dist.Exponential, lambda r: stats.expon(0, 1 / r), [1.7], POSITIVE, [-1]),
    Case(dist.Gamma, lambda a, r: stats.gamma(a, 0, 1 / r), [1, 1.7], POSITIVE, [-1]),
    Case(
        dist.InverseGamma, lambda a, s: stats.invgamma(a, 0, s), [2.3, 1.7], POSITIVE[1:], [0, -1]
    ),
    Case(dist.Beta, stats.beta, [0.6, 3.1], [1e-9, 0.2, 0.999], [-0.1, 1.1]),
    Case(dist.Uniform, lambda a, b: stats.uniform(a, b - a), [-0.3, 1.7], [0, 1.5], [-1, 2]),
    Case(dist.Bernoulli, stats.bernoulli, [0.3], [0, 1], [2, *NO_COUNTS]),
    Case(
        lambda x: dist.Bernoulli(logits=x),
        lambda x: stats.bernoulli(special.expit(x)),
        [0],
        [0, 1],
        [2],
    ),
    Case(dist.Binomial, stats.binom, [12, 0.3], COUNTS, [13, *NO_COUNTS], 1),
    Case(
        lambda n, x: dist.Binomial(n, logits=x),
        lambda n, x: stats.binom(n, special.expit(x)),
        [12, 0.7],
        COUNTS,
        [13],
        1,
    ),
    Case(dist.Poisson, stats.poisson, [3.3], COUNTS, NO_COUNTS),
    Case(
        lambda x: dist.Poisson(log_rate=x), lambda x: stats.poisson(np.exp(x)), [-0.3], COUNTS, [-1]
    ),
    Case(
        dist.NegativeBinomial,
        lambda m, r: stats.nbinom(r, r / (r + m)),
        [3.3, 1.7],
        COUNTS,
        NO_COUNTS,
    ),
    Case(
        lambda r, p: dist.NegativeBinomial(total_count=r, probs=p),
        lambda r, p: stats.nbinom(r, 1 - p),
        [2.5, 0.3],
        COUNTS,
        [-3],
    ),
    Case(dist.Categorical, categorical, [[2, 5, 3]], [0, 1, 2, 1], [3, *NO_COUNTS]),
    Case(
        lambda x: dist.Categorical(logits=x),
        lambda x: categorical(np.exp(x)),
        [[1, -2, 0]],
        [0, 1],
        [3],
    ),
    Case(
        dist.Multinomial,
        lambda n, p: stats.multinomial(n, p / np.sum(p)),
        [4, WEIGHTS],
        [[1, 0, 3]],
        [[1, 1, 1], [5, -1, 0]],
        1,
    ),
    Case(
        lambda n, x: dist.Multinomial(n, logits=x),
        lambda n, x: stats.multinomial(n, special.softmax(x)),
        [4, [1, -2, 0]],
        [[1, 1, 2]],
        [[1.5, 1.5, 1]],
        1,
    ),
    Case(
        dist.Dirichlet, stats.dirichlet, [[0.5, 1, 4]], [WEIGHTS], [[0.5, 0.5, 0.5], [1.5, -0.5, 0]]
    ),
    Case(
        lambda m, c: dist.MultivariateNormal(m, (c + c.mT) / 2),
        lambda m, c: stats.multivariate_normal(m, (c + c.T) / 2),
        [[1, 0, -1], COVARIANCE],
        VECTORS,
    ),
    Case(
        lambda m, f: dist.MultivariateNormal(m, scale_tril=f),
        normal_of_factor,
        [[1, 0, -1], COVARIANCE],
        VECTORS,
    ),
]


def floats(values):
    return [np.array(x, np.float64) for x in values]


def reference(case, parameters):
    theirs = case.theirs(*parameters)
    log_prob = getattr(theirs, "logpdf", None) or theirs.logpmf
    return np.array([log_prob(x) for x in case.inside])


def numerical_gradient(case, position):
    parameters = floats(case.parameters)
    gradient = np.zeros_like(parameters[position])
    for index in np.ndindex(gradient.shape):
        for step in (1e-6, -1e-6):
            moved = floats(parameters)
            moved[position][index] += step
            gradient[index] += reference(case, moved).sum() / (2 * step)
    return gradient


def with_gradients(case, parameters, x):
    def total(arguments):
        return td.sum(case.ours(*arguments[1:]).log_prob(arguments[0]))

    return case.ours(*parameters).log_prob(x), td.grad(total)([x, *parameters])


def test_traced_parameters(device):
    cases = CASES[1::9] if is_slow(device) else CASES
    arguments = [floats([[*case.inside, *case.outside], *case.parameters]) for case in cases]
    results = td.jit(
        lambda all_arguments: [
            with_gradients(case, parameters, x)
            for case, (x, *parameters) in zip(cases, all_arguments, strict=True)
        ]
    )(arguments)
    for case, (values, (by_value, *by_parameters)) in zip(cases, results, strict=True):
        name = repr(case.ours(*floats(case.parameters)))
        expected = [*reference(case, floats(case.parameters)), *[-INF] * len(case.outside)]
        np.testing.assert_allclose(values, expected, 1e-12, err_msg=name)
        assert np.isfinite(by_value).all(), name
        assert not np.asarray(by_value)[len(case.inside) :].any(), name
        for position in range(case.fixed, len(case.parameters)):
            expected = numerical_gradient(case, position)
            np.testing.assert_allclose(by_parameters[position], expected, 1e-6, 1e-7, err_msg=name)


@pytest.mark.parametrize("case", CASES, ids=lambda case: repr(case.ours(*floats(case.parameters))))
def test_known_parameters(case):
    given = [np.array(x, np.float64) if np.ndim(x) else x for x in case.parameters]
    ours, expected = case.ours(*given), reference(case, floats(case.parameters))
    np.testing.assert_allclose(ours.log_prob(np.array(case.inside, np.float64)), expected, 1e-12)
    mapped = td.vmap(ours.log_prob)(np.array([*case.inside, *case.outside], np.float64))
    np.testing.assert_allclose(mapped, [*expected, *[-INF] * len(case.outside)], 1e-12)
    single = case.ours(*(np.float32(x) if np.ndim(x) else x for x in given)).log_prob(
        case.inside[-1]
    )
    assert single.dtype == td.float32
    assert float(single) == pytest.approx(expected[-1], rel=1e-5)


@pytest.mark.parametrize("case", CASES, ids=lambda case: repr(case.ours(*floats(case.parameters))))
def test_batches_broadcast(case):
    first = floats(case.parameters)
    second = [*first[:-1], first[-1] * 1.25 + 0.125]
    both = case.ours(*first[:-1], np.stack([first[-1], second[-1]]))
    assert both.batch_shape == (2,)
    found = both.log_prob(np.array(case.inside, np.float64)[:, None])
    np.testing.assert_allclose(found.T, [reference(case, first), reference(case, second)], 1e-12)
    assert both.sample(0, (4, 1)).shape == (4, 1, 2, *both.event_shape)


@pytest.mark.parametrize("concentration", [0.7, 1, 3.5])
def test_lkj_integrates_to_one_with_the_right_shape(concentration):
    constraint, lkj = mcmc.corr_cholesky(3), dist.LKJCholesky(3, concentration)
    axis = np.arange(-10, 10.1, 0.4)
    grid = np.stack(np.meshgrid(axis, axis, axis), -1).reshape(-1, 3)
    factors, log_jacobians = td.vmap(constraint.constrain)(grid)
    masses = np.exp(lkj.log_prob(factors) + log_jacobians) * 0.4**3
    assert masses.sum() == pytest.approx(1, abs=1e-4)
    factors = np.asarray(factors)
    squares = np.tensordot(masses, (factors @ factors.mT) ** 2, 1)
    assert squares[np.tril_indices(3, -1)] == pytest.approx(1 / (2 * concentration + 2), abs=1e-4)


def test_lkj_outside_its_support():
    wrong = np.array([[[1, 0], [0.6, -0.8]], [[1, 0], [0.6, 0.9]], [[0.8, 0.6], [0.6, 0.8]]])
    value, slope = td.value_and_grad(lambda a: td.sum(dist.LKJCholesky(2, a).log_prob(wrong)))(2.0)
    assert np.asarray(dist.LKJCholesky(2).log_prob(wrong)).tolist() == [-INF] * 3
    assert (float(value), float(slope)) == (-INF, 0)


# A family, a parameter at the edge of its range, values, and their log densities.
EDGES = [
    (dist.Bernoulli, 0, [0, 1], [0, -INF]),
    (dist.Bernoulli, 1, [0, 1], [-INF, 0]),
    (lambda x: dist.Bernoulli(logits=x), 1e4, [0, 1], [-1e4, 0]),
    (lambda x: dist.Bernoulli(logits=x), -INF, [0, 1], [0, -INF]),
    (lambda p: dist.Binomial(3, p), 0, [0, 1, 3], [0, -INF, -INF]),
    (lambda p: dist.Binomial(3, p), 1, [0, 1, 3], [-INF, -INF, 0]),
    (lambda x: dist.Binomial(3, logits=x), -1e4, [0, 3], [0, -3e4]),
    (lambda n: dist.Binomial(n, 0.5), 0, [0, 1], [0, -INF]),
    (dist.Poisson, 0, [0, 1], [0, -INF]),
    (lambda x: dist.Poisson(log_rate=x), -1e4, [0, 1], [0, -1e4]),
    (lambda x: dist.Poisson(log_rate=x), -INF, [0, 1], [0, -INF]),
    (lambda m: dist.NegativeBinomial(m, 2), 0, [0, 1], [0, -INF]),
    (lambda p: dist.NegativeBinomial(total_count=2, probs=p), 0, [0, 1], [0, -INF]),
    (dist.Categorical, [0, 1], [0, 1], [-INF, 0]),
    (lambda x: dist.Categorical(logits=x), [-INF, 1e4, -1e4], [0, 1, 2], [-INF, 0, -2e4]),
    (lambda p: dist.Multinomial(2, p), [0, 1], [[0, 2], [1, 1]], [0, -INF]),
    (lambda x: dist.Multinomial(2, logits=x), [-INF, 1], [[0, 2], [1, 1]], [0, -INF]),
    (dist.Gamma, 1, [0], [0]),
    (dist.Gamma, 2, [0], [-INF]),
    (lambda a: dist.Beta(a, a), 1, [0, 1], [0, 0]),
    (dist.Dirichlet, [1, 1], [[0, 1]], [0]),
    (dist.Exponential, 1, [0], [0]),
    (lambda high: dist.Uniform(0, high), 1, [0, 1], [0, 0]),
]


@pytest.mark.parametrize(("family", "parameter", "values", "expected"), EDGES)
def test_edges(family, parameter, values, expected):
    def log_prob(p, x):
        return family(p).log_prob(x)

    p, x = floats([parameter, values])
    for found in (log_prob(parameter, x), log_prob(p, x), td.jit(log_prob)(p, x)):
        np.testing.assert_allclose(found, expected, atol=1e-15)
    possible = x[np.isfinite(expected)]
    assert np.isfinite(td.grad(lambda p: td.sum(log_prob(p, possible)))(p)).all()


INVALID = [
    (
        lambda s: dist.Normal(0, s),
        -1,
        "Normal: received scale -1, expected a finite number above 0",
    ),
    (lambda s: dist.Cauchy(0, s), 0, "Cauchy: received scale 0"),
    (dist.Normal, np.nan, "Normal: received loc nan"),
    (dist.StudentT, -2.5, "StudentT: received df -2.5"),
    (dist.Exponential, -1, "Exponential: received rate -1"),
    (dist.Gamma, -0.5, "Gamma: received concentration -0.5"),
    (lambda b: dist.Beta(1, b), -0.5, "Beta: received b -0.5"),
    (lambda high: dist.Uniform(0, high), -1, "Uniform: received low 0 and high -1"),
    (dist.Bernoulli, 1.5, "Bernoulli: received probs 1.5, expected a number from 0 to 1"),
    (lambda n: dist.Binomial(n, 0.5), 2.5, "Binomial: received total_count 2.5, expected a whole"),
    (dist.Poisson, -1, "Poisson: received rate -1"),
    (lambda r: dist.NegativeBinomial(1, r), -1.5, "received concentration -1.5"),
    (lambda p: dist.NegativeBinomial(total_count=1, probs=p), 1, "received probs 1"),
    (dist.Categorical, [2, -1], "Categorical: received probs -1"),
    (dist.Categorical, [0, 0], "Categorical: received probs that are all 0"),
    (lambda a: dist.LKJCholesky(1, a), -0.5, "LKJCholesky: received concentration -0.5"),
    (dist.Dirichlet, [-0.5], "Dirichlet: received concentration -0.5"),
]


@pytest.mark.parametrize(("family", "parameter", "message"), INVALID)
def test_an_invalid_parameter_raises_or_gives_nan(family, parameter, message):
    for given in (parameter, np.array(parameter)):
        with pytest.raises(ValueError, match=message):
            family(given)

    @td.jit
    def traced(p):
        made = family(p)
        return made.log_prob(td.ones(made.event_shape)), made.sample(0)

    log_prob, draw = map(np.asarray, traced(np.array(parameter, np.float64)))
    assert np.isnan(log_prob)
    assert (draw == -1 if draw.dtype == np.int64 else np.isnan(draw)).all()


def test_nan_has_no_finite_density():
    for made in (dist.Uniform(), dist.Categorical([1, 2]), dist.Poisson(2), dist.HalfNormal()):
        assert not np.isfinite(made.log_prob(np.array([np.nan]))), made


def test_a_covariance_that_is_not_positive_definite_gives_nan():
    made = dist.MultivariateNormal(0, np.array([[1, 2], [2, 1.0]]))
    assert np.isnan(made.log_prob(np.zeros(2)))
    assert np.isnan(made.sample(0)).all()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (
            lambda: dist.Normal(np.ones(2), np.ones(3)),
            ValueError,
            r"Normal: received shapes \(2,\)",
        ),
        (
            lambda: dist.Normal(np.ones(2)).log_prob(np.ones(3)),
            ValueError,
            r"Normal\.log_prob: rec",
        ),
        (lambda: dist.Normal("a"), TypeError, "Normal: received str"),
        (lambda: dist.Normal(None), TypeError, "Normal: received NoneType"),
        (
            lambda: dist.Normal().sample(0.5),
            TypeError,
            r"Normal\.sample: received a key of float32",
        ),
        (
            lambda: dist.Normal().sample(0, -1),
            ValueError,
            r"Normal\.sample: received shape \(-1,\)",
        ),
        (lambda: dist.Dirichlet(1), ValueError, r"Dirichlet: received concentration of shape \(\)"),
        (lambda: dist.Dirichlet([1, 1]).log_prob([1]), ValueError, r"one that ends in \(2,\)"),
        (lambda: dist.MultivariateNormal(0, np.ones(2)), ValueError, "expected square matrices"),
        (lambda: dist.MultivariateNormal([0, 0], np.eye(3)), ValueError, "a last axis of 3"),
        (lambda: dist.LKJCholesky(0), ValueError, "LKJCholesky: received n = 0"),
        (dist.Bernoulli, TypeError, "Bernoulli: received neither, expected either probs or logits"),
        (lambda: dist.NegativeBinomial(1, probs=0.5), TypeError, "received mean and probs"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_needless_guards_and_logarithms_stay_out_of_the_graph():
    y = np.array([0.5, 2.0])

    def density(u):
        scale = td.exp(u)
        prior = dist.HalfNormal(2).log_prob(scale) + dist.Gamma(2, 3).log_prob(scale)
        return prior + td.sum(dist.Exponential(scale).log_prob(y))

    report = td.explain(density, np.zeros(()))
    assert "exp" in report
    assert not any(name in report for name in ("where", "less", "log"))


def test_an_exponential_that_underflows_keeps_its_density():
    log_prob = td.jit(lambda u: dist.Gamma(0.5).log_prob(td.exp(u)))(np.array(-1000.0))
    assert float(log_prob) == pytest.approx(500 - special.gammaln(0.5))
