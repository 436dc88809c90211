"""Samples a posterior's PyMC model with nutpie, through Numba."""

import os
import time

import nutpie

from posterior_data import Data
from posteriors_in_pymc import build
from sampling_job import Job, Sampled


class NutpieEngine:
    def __init__(self, job: Job, data: Data) -> None:
        self.version = f"nutpie {nutpie.__version__}"
        self._job = job
        self._model = build(job.workload, data)
        self._compiled = nutpie.compile_pymc_model(self._model)

    def cold(self) -> None:
        self.sample(0)

    def sample(self, seed: int) -> Sampled:
        job, start = self._job, time.perf_counter()
        sampler = nutpie.sample(
            self._compiled,
            draws=job.draws,
            tune=job.warmup,
            chains=job.chains,
            cores=len(os.sched_getaffinity(0)),
            seed=seed,
            progress_bar=False,
            blocking=False,
        )
        sampler._sampler.wait()  # The public one would count the making of a DataTree.
        seconds = time.perf_counter() - start
        trace = sampler.wait()
        draws = {each.name: trace.posterior[each.name].values for each in self._model.free_RVs}
        gradients = trace.sample_stats.n_steps.sum() + trace.warmup_sample_stats.n_steps.sum()
        return Sampled(draws, seconds, int(gradients), int(trace.sample_stats.diverging.sum()))

    def gradient(self) -> None:
        """nutpie has no call for one."""
