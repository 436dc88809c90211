"""Samples a workload with NumPyro, by the chain method that ends the engine's name.

`MCMC.run` traces and compiles something at every call. So only the cold run uses it, and the timed
ones run the same NUTS kernel in one program that is compiled ahead.
"""

import time
from functools import cached_property, partial
from typing import Any

import jax
import numpy as np
import numpyro
from numpyro.infer import MCMC, NUTS
from numpyro.infer.util import initialize_model

from numpyro_models import MODELS
from sampling_data import Data
from sampling_job import PROBE, Job, Sampled, time_call


class NumPyroEngine:
    def __init__(self, job: Job, data: Data) -> None:
        self.version = f"NumPyro {numpyro.__version__} on JAX {jax.__version__}"
        self._job = job
        self._method = job.engine.removeprefix("numpyro-")
        numpyro.enable_x64()
        if self._method == "parallel":
            numpyro.set_host_device_count(job.chains)
        if (jax.default_backend() == "cpu") != (job.device == "cpu"):
            raise RuntimeError(f"JAX chose {jax.default_backend()}, expected {job.device}")
        arrays = {name: jax.numpy.asarray(x) for name, x in data.items() if np.ndim(x)}
        self._model = partial(MODELS[job.workload], data | arrays)

    def cold(self) -> None:
        sampler = MCMC(
            NUTS(self._model),
            num_warmup=self._job.warmup,
            num_samples=self._job.draws,
            num_chains=self._job.chains,
            chain_method=self._method,
            progress_bar=False,
        )
        sampler.run(jax.random.PRNGKey(0))
        jax.device_get(sampler.get_samples())

    def _run(self, keys: Any) -> Any:
        """One chain from one key, or vectorised chains from several, with the iterations first."""
        kernel, warmup = NUTS(self._model), self._job.warmup

        def step(state: Any, _: None) -> Any:
            state = kernel.sample(state, (), {})
            return state, (state.z, state.num_steps, state.diverging)

        initial = kernel.init(keys, warmup, None, (), {})
        free, steps, diverging = jax.lax.scan(step, initial, length=warmup + self._job.draws)[1]
        constrain = jax.vmap(kernel.postprocess_fn((), {}))
        kept = {name: x[warmup:] for name, x in free.items()}
        return (
            (jax.vmap(constrain) if keys.ndim > 1 else constrain)(kept),
            steps,
            diverging[warmup:],
        )

    def _keys(self, seed: int) -> Any:
        return jax.random.split(jax.random.PRNGKey(seed), self._job.chains)

    @cached_property
    def _compiled(self) -> Any:
        if self._method == "parallel":
            program = jax.pmap(self._run)
        elif self._method == "sequential":
            program = jax.jit(partial(jax.lax.map, self._run))
        else:
            program = jax.jit(
                lambda keys: jax.tree.map(lambda x: x.swapaxes(0, 1), self._run(keys))
            )
        return program.lower(self._keys(0)).compile()

    def sample(self, seed: int) -> Sampled:
        compiled, keys = self._compiled, jax.block_until_ready(self._keys(seed))
        start = time.perf_counter()
        draws, steps, diverging = jax.device_get(compiled(keys))
        return Sampled(draws, time.perf_counter() - start, int(steps.sum()), int(diverging.sum()))

    def gradient(self) -> tuple[float, float]:
        start, potential, *_ = initialize_model(jax.random.PRNGKey(0), self._model)
        free = {name: jax.device_put(np.full(x.shape, PROBE)) for name, x in start.z.items()}
        compiled = jax.jit(jax.value_and_grad(potential))
        return -float(compiled(free)[0]), time_call(lambda: jax.block_until_ready(compiled(free)))
