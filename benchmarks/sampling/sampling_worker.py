"""Measures one workload on one engine, in the process that run_sampling.py starts for it."""

import json
import sys
import time

import numpy as np

from posterior_data import POSTERIOR_DATA
from sampling_data import DATASETS, Data
from sampling_job import Engine, Job


def _engine(job: Job, data: Data) -> Engine:
    if job.engine == "tindra":
        from tindra_engine import TindraEngine

        return TindraEngine(job, data)
    if job.engine == "stan":
        from stan_engine import StanEngine

        return StanEngine(job, data)
    if job.engine == "nutpie":
        from nutpie_engine import NutpieEngine

        return NutpieEngine(job, data)
    from numpyro_engine import NumPyroEngine

    return NumPyroEngine(job, data)


def main(job: Job) -> None:
    def answer(**fields: object) -> None:
        with job.answers.open("a") as file:
            print(json.dumps(fields), file=file)

    before = time.monotonic()
    data = (DATASETS | POSTERIOR_DATA)[job.workload]()
    making_data = time.monotonic() - before

    engine = _engine(job, data)
    engine.cold()
    answer(version=engine.version, whole_seconds=time.monotonic() - job.started - making_data)
    if gradient := engine.gradient():
        answer(log_density=gradient[0], call_seconds=gradient[1])
    for seed in range(1, job.seeds + 1):
        result = engine.sample(seed)
        np.savez(job.draws_path(seed), **result.draws)
        answer(
            seed=seed,
            seconds=result.seconds,
            gradients=result.gradients,
            divergences=result.divergences,
        )
        # A run that would be cut short is time spent for nothing.
        if time.monotonic() + 1.2 * result.seconds > job.deadline:
            return


if __name__ == "__main__":
    main(Job(**json.loads(sys.argv[1])))
