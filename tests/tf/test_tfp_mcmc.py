"""How `tindra.tfp.mcmc` runs chains, against known distributions."""

import signal
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tindra
import tindra.tf as tf
from tindra import tfp

tfd, tfb, mcmc = tfp.distributions, tfp.bijectors, tfp.mcmc
pytestmark = pytest.mark.filterwarnings("error")


def normal(x):
    return -0.5 * tf.reduce_sum(x**2, -1)


def nuts(target=normal, step=0.5, **options):
    return mcmc.NoUTurnSampler(target, step, **options)


def sample(kernel, state=None, count=50, **options):
    state = tf.zeros([4, 2]) if state is None else state
    return mcmc.sample_chain(count, state, kernel=kernel, **{"seed": [1, 2]} | options)


def test_seeds():
    def draws(seed):
        return sample(nuts(), trace_fn=None, seed=seed)

    assert_array_equal(draws([1, 2]), draws(tf.constant([1, 2])))
    assert not np.array_equal(draws([1, 2]), draws([1, 3]))
    tf.random.set_seed(0)
    first, second = draws(7), draws(7)
    tf.random.set_seed(0)
    assert_array_equal(draws(7), first)
    assert not np.array_equal(first, second)


def test_a_structure_with_two_axes_of_chains_and_a_step_for_each_element(device):
    scales = np.float32([0.01, 1, 100])

    def target(a, b):
        return normal(b / scales) + tfd.Exponential(1.0).log_prob(a)

    kernel = mcmc.TransformedTransitionKernel(
        nuts(target, [0.7, 0.7 * scales]), {"b": tfb.Identity(), "a": tfb.Exp()}
    )
    state = {"b": tf.zeros([2, 3, 3]), "a": tf.ones([2, 3])}
    draws, results = sample(kernel, state, 600)
    inner = results.inner_results
    assert inner.leapfrogs_taken.shape == (600, 2, 3)
    assert inner.leapfrogs_taken.numpy().mean() < 10
    assert_allclose(draws["b"].numpy().std((0, 1, 2)), scales, rtol=0.1)
    assert_allclose(draws["a"].numpy().mean(), 1, atol=0.12)
    assert_allclose(inner.target_log_prob, target(**draws) + tf.math.log(draws["a"]), atol=1e-4)
    assert_allclose(inner.grads_target_log_prob[0], 1 - draws["a"], atol=1e-4)


def test_thinning_and_burn_in_count_iterations():
    """On a flat target every proposal is accepted, so the variance is the number of steps."""
    kernel = mcmc.RandomWalkMetropolis(lambda x: 0 * normal(x))
    for trace_fn in (lambda *_: ()), (lambda _, results: results.is_accepted):
        options = {"num_burnin_steps": 5, "num_steps_between_results": 2, "trace_fn": trace_fn}
        draws, _ = sample(kernel, tf.zeros([2, 10000]), 3, **options)
        assert_allclose(draws.numpy().var((1, 2)), [6, 9, 12], rtol=0.05)


def test_is_accepted_is_of_the_last_iteration_before_each_draw():
    kernel = mcmc.RandomWalkMetropolis(normal, mcmc.random_walk_normal_fn(3.0))
    draws, results = sample(kernel, count=2000)
    assert_array_equal(results.is_accepted[1:], (np.diff(draws, axis=0) != 0).any(-1))
    _, thinned = sample(kernel, count=2000, num_steps_between_results=4)
    assert_allclose(np.mean(thinned.is_accepted), np.mean(results.is_accepted), atol=0.03)


def test_a_run_goes_on_from_its_final_results():
    kernel = mcmc.DualAveragingStepSizeAdaptation(nuts(step=tf.constant([0.01, 0.02])), 200, 0.9)
    first = sample(kernel, num_burnin_steps=250, return_final_kernel_results=True)
    assert int(first.final_kernel_results.step) == 300
    draws, results = sample(
        kernel, first.all_states[-1], 500, previous_kernel_results=first.final_kernel_results
    )
    step = first.final_kernel_results.new_step_size
    assert_allclose(step[1] / step[0], 2, rtol=1e-5)
    assert_array_equal(results.inner_results.step_size[-1], step)
    assert results.step.tolist() == list(range(301, 801))
    assert_allclose(np.exp(results.inner_results.log_accept_ratio).mean(), 0.9, atol=0.06)
    assert_allclose(draws.numpy().std(), 1, atol=0.1)


def test_a_trace_may_draw_anew_for_each_state():
    _, noise = sample(nuts(), count=500, trace_fn=lambda *_: tfd.Normal(0.0, 1.0).sample())
    assert_allclose(noise.numpy().std(), 1, atol=0.2)


def test_a_target_may_branch_on_the_state():
    def half_normal(x):
        if x < 0:
            return tf.constant(-np.inf)
        return -0.5 * x**2

    draws = sample(mcmc.RandomWalkMetropolis(half_normal), 1.0, 5000, trace_fn=None)
    assert_allclose(draws.numpy().mean(), np.sqrt(2 / np.pi), atol=0.1)


def test_ctrl_c_gives_no_shortened_chain(monkeypatch, request):
    # A shell starts its background jobs with this signal ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    run = tindra.mcmc.sample

    def interrupted(*args, **kwargs):
        threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
        return run(*args, **kwargs)

    monkeypatch.setattr(tindra.mcmc, "sample", interrupted)
    with pytest.raises(KeyboardInterrupt):
        sample(nuts(), num_burnin_steps=10**8)


def test_a_windowed_sampler_takes_a_pinned_model_and_a_trace():
    parts = [tfd.Gamma(2.0, 1.0), lambda rate: tfd.Poisson(rate, name="count")]
    model = tfd.JointDistributionSequential(parts)
    run = tfp.experimental.mcmc.windowed_adaptive_nuts
    (draws,), mapped = run(
        500,
        model.experimental_pin(count=6.0),
        n_chains=[2, 2],
        init_step_size=0.1,
        trace_fn=lambda state, bijector, is_adapting, results: bijector(state)[0],
        seed=[1, 2],
    )
    assert draws.shape == (500, 2, 2)
    assert_allclose(mapped, draws, rtol=1e-6)
    assert_allclose(draws.numpy().mean(), 4, atol=0.25)
    with pytest.raises(ValueError, match="'count' is not continuous"):
        run(10, model)


def test_one_step():
    kernel, state = mcmc.HamiltonianMonteCarlo(normal, 0.01, 3), tf.ones([4, 2])
    first = kernel.bootstrap_results(state)
    assert_allclose(first.accepted_results.target_log_prob, -1)
    state, results = kernel.one_step(state, first, seed=[1, 2])
    assert 0 < abs(state.numpy() - 1).max() < 0.2
    assert_allclose(results.accepted_results.target_log_prob, normal(state), rtol=1e-6)


def test_chains_whose_targets_agree_only_at_the_start():
    means = np.float32([[-2], [2]])
    draws = sample(nuts(lambda x: normal(x - means)), tf.zeros([2, 1]), 1000, trace_fn=None)
    assert_allclose(draws.numpy().mean(0), means, atol=0.25)


def test_chains_whose_targets_differ_only_far_from_the_start():
    highs = tf.constant([10.0, 30.0])
    kernel = tfp.mcmc.RandomWalkMetropolis(
        lambda x: tf.where((x > -10) & (x < highs), 0 * x, -np.inf),
        tfp.mcmc.random_walk_normal_fn(15.0),
    )
    draws = tfp.mcmc.sample_chain(4000, tf.zeros(2), kernel=kernel, trace_fn=None, seed=1)
    assert_allclose(np.mean(draws.numpy(), 0), [0, 10], atol=1.5)


def test_a_shared_step_size_suits_the_narrowest_target():
    scales = np.float32([1, 1, 0.1])
    kernel = tfp.mcmc.DualAveragingStepSizeAdaptation(nuts(lambda x: -0.5 * (x / scales) ** 2), 200)
    draws = tfp.mcmc.sample_chain(2000, tf.zeros(3), kernel=kernel, trace_fn=None, seed=1)
    assert_allclose(np.std(draws.numpy(), 0), scales, rtol=0.15)


def test_a_target_with_the_number_of_chains_built_in_on_each_device(device):
    def target(x):
        return normal(tf.reshape(tf.reshape(x, [8]) - tf.tile([1.0, -1.0], [4]), [4, 2]))

    draws = sample(nuts(target), count=500, trace_fn=None)
    assert_allclose(draws.numpy().mean((0, 1)), [1, -1], atol=0.2)


def test_windowed_samplers_find_a_conjugate_posterior_and_its_scales():
    model = tfd.JointDistributionNamedAutoBatched(
        {"x": tfd.Normal(0.0, [0.1, 10.0]), "y": lambda x: tfd.Normal(x, [0.1, 10.0])}
    )
    samplers = tfp.experimental.mcmc
    options = {"n_chains": 4, "seed": [1, 2], "y": [0.2, 20.0]}
    for draws, trace in (
        samplers.windowed_adaptive_nuts(500, model, **options),
        samplers.windowed_adaptive_hmc(
            500, model, num_leapfrog_steps=1, current_state={"x": [0.0, 0.0]}, **options
        ),
    ):
        assert_allclose(draws["x"].numpy().mean((0, 1)), [0.1, 10], rtol=0.15)
        assert_allclose(trace["variance_scaling"][0].numpy().mean((0, 1)), [0.005, 50], rtol=0.5)


def test_a_setting_that_the_sampler_lacks_is_announced():
    with pytest.warns(UserWarning, match="no setting for decay_rate=0.5"):
        mcmc.DualAveragingStepSizeAdaptation(nuts(), 10, decay_rate=0.5)


def adapted(**options):
    return mcmc.DualAveragingStepSizeAdaptation(nuts(), 10, **options)


@pytest.mark.parametrize(
    ("run", "error", "message"),
    [
        (lambda: sample(nuts(lambda x: normal(x - x.mean(0)))), ValueError, "states of the others"),
        (lambda: sample(nuts(lambda x: tf.reduce_sum(x, 0))), ValueError, "must begin with it"),
        (lambda: sample(nuts(step=[0.1, 0.2])), ValueError, "2 step sizes"),
        (lambda: sample(nuts(step=tf.ones(3))), ValueError, r"shape \(3,\)"),
        (lambda: sample(nuts(step=0.0)), ValueError, "above 0"),
        (lambda: sample(nuts(), count=0), ValueError, "num_results=0"),
        (lambda: sample(nuts(), tf.zeros([4, 2], tf.int32)), TypeError, "int32"),
        (lambda: sample(nuts(), seed=0.5), TypeError, "seed"),
        (lambda: sample(nuts(), tf.fill([4, 2], np.nan)), ValueError, "cannot start"),
        (lambda: sample(None), TypeError, "NoneType"),
        (lambda: sample(adapted(target_accept_prob=[0.6, 0.7])), NotImplementedError, "one number"),
        (
            lambda: sample(adapted(step_size_setter_fn=lambda r, _: r)),
            NotImplementedError,
            "setter",
        ),
        (lambda: mcmc.RandomWalkMetropolis(normal, print), NotImplementedError, "new_state_fn"),
        (
            lambda: sample(adapted(), trace_fn=lambda _, r: r.error_sum),
            AttributeError,
            "no error_sum",
        ),
        (lambda: mcmc.ReplicaExchangeMC, AttributeError, "tfp.mcmc.ReplicaExchangeMC is not"),
        (lambda: tfp.math.ode, AttributeError, "tindra.ode.solve"),
        (lambda: tfp.sts, AttributeError, "tfp.sts is not"),
    ],
)
def test_refusals(run, error, message):
    with pytest.raises(error, match=message):
        run()
