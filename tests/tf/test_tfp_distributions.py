"""The draws of `tindra.tfp`'s distributions, which differ from the real ones, and its errors."""

import numpy as np
import pytest
import tfp_programs
from numpy.testing import assert_allclose

import tindra.tf as tf
from tindra import tfp

tfd, tfb = tfp.distributions, tfp.bijectors
MADE = tfp_programs.names(tf, tfp)
MEANS = np.float32([[-3], [5]])


@pytest.mark.parametrize(
    "distribution",
    [
        tfd.Sample(tfd.Normal(MEANS[:, 0], 1.0), 3),
        tfd.BatchBroadcast(tfd.Normal(MEANS, 1.0), [2, 3]),
        tfb.Shift(MEANS + np.zeros(3, "float32"))(tfd.Sample(tfd.Normal(0.0, 1.0), 3)),
    ],
    ids=repr,
)
def test_draws_that_share_parameters_are_independent_and_in_their_places(distribution):
    draws = distribution.sample(4000, seed=[1, 2]).numpy()
    assert_allclose(draws.mean(0), np.broadcast_to(MEANS, (2, 3)), atol=0.07)
    assert_allclose(np.cov(draws.reshape(-1, 6).T), np.eye(6), atol=0.1)


@pytest.mark.parametrize("is_vector", [False, True])
@pytest.mark.parametrize("kind", ["sequential", "named", "coroutine"])
def test_joint_draws_follow_their_parents(kind, is_vector):
    model = MADE[kind](is_vector)
    draws = model.sample(5000, seed=[1, 2])
    parts = [draws[name] for name in ("top", "mean", "seen")] if kind == "named" else draws
    top, mean, seen = (x.numpy().reshape(5000, -1) for x in parts)
    assert_allclose(
        [top.mean(), (mean / top).mean(), ((seen - mean) / top).std()],
        [np.exp(0.125), 0.5, 1],
        rtol=0.04,
    )
    compiled = tf.function(lambda seed: model.sample(5000, seed=seed))(tf.constant([1, 2]))
    assert_allclose(*(tf.nest.flatten(each)[0] for each in (compiled, draws)), rtol=1e-4)


def test_variables_are_read_at_each_use_and_found():
    loc = tf.Variable(0.0)
    distribution = tfb.Exp()(tfd.Normal(loc, 1.0))
    assert [id(x) for x in distribution.trainable_variables] == [id(loc)]
    loc.assign(2.0)
    with tf.GradientTape() as tape:
        density = distribution.log_prob(1.0)
    assert_allclose(tape.gradient(density, loc), -2, rtol=1e-6)


def test_a_subclass_of_a_family_keeps_its_density_inside_another_distribution():
    class Doubled(tfd.Normal):
        def _log_prob(self, x):
            return 2 * x

    assert_allclose(tfb.Shift(1.0)(Doubled(0.0, 1.0)).log_prob(4.0), 6)


def unrooted():
    yield tfd.Normal(0.0, 1.0)


@pytest.mark.parametrize(
    ("run", "error", "message"),
    [
        (lambda: tfd.Normal(0.0, -1.0), ValueError, "scale"),
        (lambda: tfd.Normal(0.0, sigma=1.0), TypeError, "sigma"),
        (tfd.Bernoulli, ValueError, "exactly one of logits and probs"),
        (lambda: tfd.Cauchy(0.0, 1.0, allow_nan_stats=False).mean(), ValueError, "undefined"),
        (lambda: tfd.Independent(tfd.Normal(0.0, 1.0), 1), ValueError, "rank of the batch"),
        (lambda: tfd.Sample(MADE["named"](True)), TypeError, "of one tensor"),
        (lambda: tfd.JointDistributionCoroutine(unrooted).sample(2), ValueError, "Root"),
        (lambda: tfd.JointDistributionNamed({"a": lambda b: b}), ValueError, "'a' takes 'b'"),
        (lambda: tfd.JointDistributionNamed({"a": lambda a: a}), ValueError, "on itself"),
        (lambda: MADE["named"](True).log_prob(top=1.0), ValueError, "no value for"),
        (lambda: MADE["named"](True).experimental_pin(other=1.0), ValueError, "other"),
        (lambda: MADE["named"](True).log_prob(1.0, 1.0, 1.0), ValueError, "by name"),
        (lambda: tfb.Cumsum(axis=-2), NotImplementedError, "axis=-2"),
        (lambda: tfb.JointMap([tfb.Exp()]).forward([1.0, 2.0]), ValueError, "does not match"),
        (lambda: tfd.GaussianProcess, AttributeError, "tfp.distributions.GaussianProcess is not"),
        (lambda: tfb.RealNVP, AttributeError, "tfp.bijectors.RealNVP is not"),
    ],
)
def test_refusals(run, error, message):
    with pytest.raises(error, match=message):
        run()
