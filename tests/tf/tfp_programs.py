"""What runs unchanged on TensorFlow Probability and on `tindra.tfp`.

The cases are in the form of tf_cases.py. Each sampler returns its draws and its trace.
"""

from pathlib import Path

import numpy as np
import tf_cases

CASES = tf_cases.cases(Path(__file__).with_name("tfp_cases"))
EXAMPLE = Path(__file__).parents[2] / "examples" / "tfp_nuts.py"


def names(tf, tfp):
    """What the cases may use."""
    tfd, tfb = tfp.distributions, tfp.bijectors

    class Cube(tfb.Bijector):
        def __init__(self):
            super().__init__(forward_min_event_ndims=0, name="cube")

        def _forward(self, x):
            return x**3

        def _inverse(self, y):
            return tf.sign(y) * tf.abs(y) ** (1 / 3)

        def _forward_log_det_jacobian(self, x):
            return tf.math.log(3 * x**2)

    class Triangle(tfd.Distribution):
        def __init__(self, top):
            self.top = top
            super().__init__(tf.float32, tfd.FULLY_REPARAMETERIZED, False, True, name="Triangle")

        def _batch_shape(self):
            return self.top.shape

        def _event_shape(self):
            return tf.TensorShape([])

        def _log_prob(self, x):
            return tf.math.log(2 * x / self.top**2)

        def _sample_n(self, n, seed=None):
            return tf.sqrt(tfd.Uniform(0.0, self.top**2).sample(n, seed=seed))

    def kind(name, is_vector):
        return getattr(tfd, f"JointDistribution{name}{'AutoBatched' if is_vector else ''}")

    def mean_of(top, is_vector):
        return tfd.Uniform(tf.zeros(4) if is_vector else 0.0, top)

    def sequential(is_vector):
        parts = [tfd.LogNormal(0.0, 0.5), lambda top: mean_of(top, is_vector)]
        last = [lambda mean, top: tfd.Normal(mean, top, name="seen")]
        return kind("Sequential", is_vector)(parts + last)

    def named(is_vector):
        parts = {"seen": lambda top, mean: tfd.Normal(mean, top), "top": tfd.LogNormal(0.0, 0.5)}
        return kind("Named", is_vector)(parts | {"mean": lambda top: mean_of(top, is_vector)})

    def coroutine(is_vector):
        def model():
            top = yield tfd.JointDistributionCoroutine.Root(tfd.LogNormal(0.0, 0.5, name="top"))
            mean = yield mean_of(top, is_vector).copy(name="mean")
            yield tfd.Normal(mean, top, name="seen")

        return kind("Coroutine", is_vector)(model)

    noise = np.random.default_rng(0).normal(size=(104, 3, 2))
    chains = tf.constant(sum(noise[i : i + 101] for i in range(4)))
    made = Cube, Triangle, sequential, named, coroutine
    return {"tfp": tfp, "tfd": tfd, "tfb": tfb, "CHAINS": chains} | {f.__name__: f for f in made}


def ratings(tf, tfp):
    source = EXAMPLE.read_text().replace("\nimport tensorflow", "\n# import tensorflow")
    script = {"tf": tf, "tfp": tfp, "print": lambda *_: None}
    exec(compile(source, EXAMPLE, "exec"), script)
    trace = script["trace"]._asdict()
    del trace["seed"]
    return tf_cases.plain(tf, [script["draws"], trace])


def hamiltonian(tf, tfp):
    """The adaptation is inside the transformation, and each chain has its own step and target."""
    target = tfp.distributions.Gamma(np.array([[3.0, 5.0, 9.0], [4.0, 6.0, 20.0]]), 2.0)
    inner = tfp.mcmc.SimpleStepSizeAdaptation(
        tfp.mcmc.HamiltonianMonteCarlo(target.log_prob, np.full((2, 3), 0.4), 1),
        num_adaptation_steps=200,
        step_size_getter_fn=lambda r: r.accepted_results.step_size,
        step_size_setter_fn=lambda r, size: r._replace(
            accepted_results=r.accepted_results._replace(step_size=size)
        ),
        log_accept_prob_getter_fn=lambda r: tf.minimum(r.log_accept_ratio, 0),
    )

    def trace(state, results):
        inner = results.inner_results.inner_results
        return {
            "is_accepted": inner.is_accepted,
            "target_log_prob": inner.accepted_results.target_log_prob,
            "step_size": inner.accepted_results.step_size,
            "free": results.transformed_state,
            "square": state**2,
        }

    @tf.function(autograph=False, jit_compile=True)
    def run(start):
        kernel = tfp.mcmc.TransformedTransitionKernel(inner, tfp.bijectors.Exp())
        return tfp.mcmc.sample_chain(1000, start, None, kernel, 250, 2, trace, seed=[1, 2])

    return tf_cases.plain(tf, run(tf.ones([2, 3], tf.float64)))


def random_walk(tf, tfp):
    def target(x, y):
        return -0.5 * tf.reduce_sum((x - y[..., None]) ** 2, -1) - 2 * y**2

    kernel = tfp.mcmc.RandomWalkMetropolis(target, tfp.mcmc.random_walk_normal_fn([1.0, 0.3]))

    @tf.function
    def run(start):
        return tfp.mcmc.sample_chain(
            2000, start, None, kernel, 100, 0, lambda _, r: {"is_accepted": r.is_accepted}, seed=3
        )

    return tf_cases.plain(tf, run([tf.zeros([5, 2]), tf.zeros(5)]))


def windowed(tf, tfp):
    model = names(tf, tfp)["coroutine"](True)
    run = tf.function(tfp.experimental.mcmc.windowed_adaptive_nuts, autograph=False)
    seen = tf.constant([0.5, 1.5, 1.0, 2.0])
    return tf_cases.plain(
        tf, run(200, model, n_chains=6, num_adaptation_steps=120, seed=4, seen=seen)
    )


SAMPLERS = ratings, hamiltonian, random_walk, windowed
