"""What no output depends on has a derivative of zero, and spoils no other."""

import numpy as np
import pytest
from scipy import special, stats

import tindra as td
from slow_devices import skip_if_slow
from tindra import distributions as dist
from tindra import mcmc

ONE_RULED_OUT = np.array([0.0, 1, 1])


def slope(f):
    return td.grad(lambda x: td.sum(f(x)))


def forward_slope(f):
    return lambda x: td.jvp(f, [x], [td.ones_like(x)])[1]


def array(x):
    return td.asarray(np.array(x, "float64"))


# Each is -inf for every a near 0.5.
IMPOSSIBLE = {
    "Poisson": lambda a: dist.Poisson(a * 0).log_prob(2),
    "Poisson of many": lambda a: dist.Poisson(a * 0).log_prob(5000),
    "Poisson of a log": lambda a: dist.Poisson(log_rate=td.log(a * 0)).log_prob(2),
    "Binomial": lambda a: dist.Binomial(5, a * 0 + 1).log_prob(2),
    "Binomial of many": lambda a: dist.Binomial(5000, a * 0).log_prob(2),
    "Bernoulli": lambda a: dist.Bernoulli(a * 0).log_prob(1),
    "NegativeBinomial": lambda a: dist.NegativeBinomial(a * 0, a).log_prob(2),
    "NegativeBinomial of a chance": lambda a: dist.NegativeBinomial(
        total_count=a, probs=a * 0
    ).log_prob(2),
    "Categorical": lambda a: dist.Categorical(a * ONE_RULED_OUT).log_prob(0),
    "Categorical of logits": lambda a: dist.Categorical(logits=td.log(a * ONE_RULED_OUT)).log_prob(
        0
    ),
    "Multinomial": lambda a: dist.Multinomial(2, a * ONE_RULED_OUT).log_prob([1, 1, 0]),
    "Gamma": lambda a: dist.Gamma(1 + a, a).log_prob(0.0),
    "Beta": lambda a: dist.Beta(a, 1 + a).log_prob(1.0),
    "Dirichlet": lambda a: dist.Dirichlet(a + np.ones(3)).log_prob([0, 0.5, 0.5]),
    "Gumbel": lambda a: dist.Gumbel(a, a).log_prob(-400.0),
    "Normal": lambda a: dist.Normal(a, a).log_prob(np.inf),
    "a sum": lambda a: td.sum(td.log(a * ONE_RULED_OUT)),
}


@pytest.mark.parametrize("name", IMPOSSIBLE)
def test_an_impossible_term_leaves_the_derivatives_of_the_others(device, name):
    skip_if_slow(device)
    term = IMPOSSIBLE[name]
    for f in (
        lambda a: td.logaddexp(term(a), a**3),
        lambda a: td.logsumexp(td.stack([term(a), a**3])),
    ):
        orders = [f, slope(f), forward_slope(f), slope(slope(f)), forward_slope(slope(f))]
        found = td.jit(lambda a, orders=orders: td.stack([g(a) for g in orders]))(array(0.5))
        np.testing.assert_allclose(found, [0.125, 0.75, 0.75, 3, 3], 1e-14)


def test_a_mixture_summed_by_hand(on_cpu):
    def likelihood(p):
        return td.exp(dist.Binomial(4, ONE_RULED_OUT * p).log_prob(3))

    assert float(slope(likelihood)(array(0.5))) == pytest.approx(2 * (12 * 0.25 - 16 * 0.125))


def test_weights_that_are_broadcast(on_cpu):
    y, centres = np.array([[0.3], [1.4]]), np.arange(3.0)

    def mixture(w):
        return td.logsumexp(td.log(w * ONE_RULED_OUT) + dist.Normal(centres, 1).log_prob(y), axis=1)

    w, bells = np.array([0.2, 0.3, 0.5]), stats.norm.pdf(y, centres) * ONE_RULED_OUT
    np.testing.assert_allclose(slope(mixture)(array(w)), (bells / (bells @ w)[:, None]).sum(0))


@pytest.mark.parametrize("inside", [False, True])
def test_a_hidden_markov_model_with_forbidden_moves(on_cpu, inside):
    allowed, seen = np.triu(np.ones((3, 3))), np.array([[1.0, 0, 1], [1, 1, 0], [0, 1, 1]])

    def ours(p):
        moves, emissions = td.log(p * allowed), td.log(p * seen)

        def step(state, given):
            emission = td.log(p * given[0]) if inside else given[1]
            return td.logsumexp(state[:, None] + moves, axis=0) + emission, ()

        return td.logsumexp(td.scan(step, array([0, -np.inf, -np.inf]), (seen, emissions))[0])

    # Every path has six factors of p.
    assert float(slope(ours)(array(0.3))) == pytest.approx(6 / 0.3)


def test_nuts_samples_an_occupancy_model(on_cpu):
    counts, present = np.array([0, 0, 3, 1, 0, 2.0]), np.array([[0.0], [1.0]])

    def log_density(p):
        seen = dist.Binomial(5, present * p["p"]).log_prob(counts)
        return td.sum(td.logsumexp(dist.Bernoulli(p["psi"]).log_prob(present) + seen, axis=0))

    psi, p = np.meshgrid(*2 * [(np.arange(300) + 0.5) / 300])
    density = np.prod([psi * stats.binom.pmf(k, 5, p) + (1 - psi) * (k == 0) for k in counts], 0)
    fit = mcmc.sample(log_density, {"psi": mcmc.interval(0, 1), "p": mcmc.interval(0, 1)})
    assert fit.draws["p"].mean() == pytest.approx(np.average(p, weights=density), abs=0.015)


# Each is sqrt(4) less what it leaves out of [-1, 0, 4].
LEFT_OUT = {
    "where": lambda x: td.where(x > 0, td.sqrt(x), 0),
    "the other branch": lambda x: td.where(x <= 0, 0, td.exp(0.5 * td.log(x))),
    "nested": lambda x: td.where(x >= 0, td.where(x != 0, x / td.sqrt(x), 0), 0),
    "through views": lambda x: td.where(x[:, None] > 0, td.sqrt(x)[None].T, 0),
    "maximum": lambda x: td.maximum(td.sqrt(td.abs(x) * (x > 0)), 1),
    "slice": lambda x: td.sqrt(x)[2:],
    "take": lambda x: td.take(td.sqrt(x), np.array([2])),
    "take of logarithms": lambda x: td.exp(td.take(td.log(x), np.array([2])) / 2),
}


@pytest.mark.parametrize("name", LEFT_OUT)
def test_what_is_left_out_has_no_derivative(device, name):
    skip_if_slow(device, unless=name == "where")
    f = LEFT_OUT[name]
    found = td.jit(lambda x: td.stack([slope(f)(x), slope(slope(f))(x)]))(array([-1, 0, 4]))
    np.testing.assert_allclose(found, [[0, 0, 1 / 4], [0, 0, -1 / 32]], 1e-14)


@pytest.mark.parametrize(
    ("f", "x"),
    [
        (lambda x: td.sqrt(x) ** 2, 0),
        (lambda x: td.exp(td.log(x)), 0),
        (lambda x: td.log1p(td.exp(x)), 1000),
        (lambda x: td.where(x >= 0, td.sqrt(x) ** 2, 0), 0),
    ],
)
def test_a_zero_that_is_used_does_not_hide_an_infinite_slope(on_cpu, f, x):
    found = float(slope(f)(array(x)))
    assert np.isnan(found) or found == pytest.approx(1)


def test_logsumexp_of_nothing_possible():
    x = np.array([[-np.inf, -np.inf], [0.5, -np.inf], [1, 2]])
    np.testing.assert_allclose(td.special.logsumexp(x, axis=1), special.logsumexp(x, 1))
    expected = np.vstack([[0, 0], special.softmax(x[1:], 1)])
    for first in 0, 1:
        gradient = td.grad(lambda x, first=first: td.sum(td.special.logsumexp(x, axis=1)[first:]))
        np.testing.assert_allclose(gradient(td.asarray(x)), expected)


def test_logsumexp_keeps_what_is_not_finite():
    x = np.array([[np.inf, 0], [np.inf, -np.inf], [np.nan, 0], [np.nan, -np.inf]])
    np.testing.assert_array_equal(td.special.logsumexp(x, axis=1), [np.inf, np.inf, np.nan, np.nan])
    np.testing.assert_array_equal(td.special.logsumexp(np.zeros((1, 0)), axis=1), [-np.inf])
