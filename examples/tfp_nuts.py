"""Ratings of teams from their games, by TensorFlow Probability's NUTS.

Run it with `python -m tindra examples/tfp_nuts.py`. It runs as it is on the real library too.
"""

from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp

tfd, tfb = tfp.distributions, tfp.bijectors
CHAINS, TEAMS, GAMES = 8, 6, 300

rng = np.random.default_rng(0)
pairs = np.array([rng.choice(TEAMS, 2, replace=False) for _ in range(GAMES)], np.int32)
truth = np.linspace(-1.5, 1.5, TEAMS)
margins = rng.normal(truth[pairs[:, 0]] - truth[pairs[:, 1]], 2).astype(np.float32)


def log_density(rating: Any, scale: Any, pairs: Any, margins: Any) -> Any:
    """`rating` is (CHAINS, TEAMS) and `scale` is (CHAINS,)."""
    chain = tf.repeat(tf.range(CHAINS), GAMES)
    home, away = (tf.stack([chain, tf.tile(pairs[:, i], [CHAINS])], 1) for i in range(2))
    errors = tf.tile(margins, [CHAINS]) - tf.gather_nd(rating, home) + tf.gather_nd(rating, away)
    squares = tf.scatter_nd(home, errors**2, [CHAINS, TEAMS])
    hosted = tf.math.bincount(pairs[:, 0], minlength=TEAMS, maxlength=TEAMS, dtype=tf.float32)
    likelihood = -0.5 * squares / scale[:, None] ** 2 - hosted * tf.math.log(scale[:, None])

    # Neighbours in the list of teams are alike.
    gaps = tf.abs(tf.range(TEAMS, dtype=tf.float32)[:, None] - tf.range(TEAMS, dtype=tf.float32))
    factor = tf.linalg.cholesky(scale[:, None, None] * tf.exp(-gaps))
    whitened = tf.linalg.triangular_solve(factor, rating[..., None])[..., 0]
    prior = -0.5 * whitened**2 - tf.math.log(tf.linalg.diag_part(factor))
    return tf.reduce_sum(likelihood + prior, 1) + tfd.HalfNormal(3.0).log_prob(scale)


@tf.function  # type: ignore[untyped-decorator]
def sample(pairs: Any, margins: Any) -> Any:
    nuts = tfp.mcmc.NoUTurnSampler(
        lambda rating, scale: log_density(rating, scale, pairs, margins), step_size=[0.1, 0.02]
    )
    kernel = tfp.mcmc.DualAveragingStepSizeAdaptation(
        tfp.mcmc.TransformedTransitionKernel(nuts, [tfb.Identity(), tfb.Exp()]), 80
    )
    return tfp.mcmc.sample_chain(
        num_results=150,
        num_burnin_steps=100,
        current_state=[tf.zeros([CHAINS, TEAMS]), tf.ones([CHAINS])],
        kernel=kernel,
        trace_fn=lambda _, results: results.inner_results.inner_results,
        seed=1,
    )


draws, trace = sample(tf.constant(pairs), tf.constant(margins))
print("Ratings:", tf.reduce_mean(draws[0], [0, 1]).numpy().round(2))
print(f"Scale: {tf.reduce_mean(draws[1]).numpy():.2f}")
print("R-hat:", tfp.mcmc.potential_scale_reduction(draws[0]).numpy().round(2))
print("Divergences:", trace.has_divergence.numpy().sum())
