"""Samples a workload with Tindra."""

import numpy as np

import tindra as td
from posteriors import POSTERIORS
from sampling_data import Data
from sampling_job import PROBE, Job, Sampled, time_call
from tindra import mcmc
from tindra_models import MODELS, Point


class TindraEngine:
    def __init__(self, job: Job, data: Data) -> None:
        self.version = f"Tindra on {td.Device(job.device).description}"
        self._job = job
        self._log_density, self._parameters = (MODELS | POSTERIORS)[job.workload](data)

    def cold(self) -> None:
        self.sample(0)

    def sample(self, seed: int) -> Sampled:
        fit = mcmc.sample(
            self._log_density,
            self._parameters,
            chains=self._job.chains,
            warmup=self._job.warmup,
            draws=self._job.draws,
            seed=seed,
            device=self._job.device,
            progress=False,
        )
        return Sampled(
            dict(fit.draws), fit.seconds, fit.gradients, int(fit.stats["diverging"].sum())
        )

    def _free_density(self, free: Point) -> td.Array:
        pairs = {name: each.constrain(free[name]) for name, each in self._parameters.items()}
        density = self._log_density({name: value for name, (value, _) in pairs.items()})
        return sum((log_jacobian for _, log_jacobian in pairs.values()), density)

    def gradient(self) -> tuple[float, float]:
        device = td.Device(self._job.device)
        compiled = td.jit(td.value_and_grad(self._free_density))
        with td.device(device):
            sizes = {name: each.free_size for name, each in self._parameters.items()}
            free = {name: td.asarray(np.full(size, PROBE)) for name, size in sizes.items()}
            td.evaluate(*free.values())

            def call() -> None:
                compiled(free)
                device.synchronize()

            return float(compiled(free)[0]), time_call(call)
