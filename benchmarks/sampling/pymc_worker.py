"""Samples one PyMC model with one engine, in the process that run_pymc.py starts for it."""

import importlib
import json
import sys
import time
from collections.abc import Callable
from typing import Any
from unittest import mock

import numpy as np
import pymc as pm
import pytensor

import pymc_models
import tindra.pymc
from tindra import mcmc


def _sampler(engine: str, device: str) -> Callable[..., Any]:
    """Imports what the engine needs, so that this is not timed."""
    name, _, chain_method = engine.partition("-")
    if name == "tindra":
        return lambda **options: tindra.pymc.sample(device=device, **options)
    for module in ["nutpie", "numba"] if name == "nutpie" else ["numpyro", "pymc.sampling.jax"]:
        importlib.import_module(module)
    nuts = {"chain_method": chain_method} if chain_method else {}
    return lambda **options: pm.sample(nuts_sampler=name, nuts=nuts, **options)


def measure(engine: str, name: str, device: str, options: dict[str, int]) -> dict[str, float]:
    with pytensor.config.change_flags(cxx="", mode="FAST_COMPILE"):
        model = pymc_models.build(name)
    sample = _sampler(engine, device)
    # Their `sample` runs the chains. NumPyro compiles as it runs, so nothing of it is timed apart.
    library = sys.modules["nutpie"] if engine == "nutpie" else mcmc
    run = library.sample
    inside: list[float] = []

    def timed(*arguments: Any, **keywords: Any) -> Any:
        before = time.process_time()
        result = run(*arguments, **keywords)
        inside.append(time.process_time() - before)
        return result

    with mock.patch.object(library, "sample", timed):
        wall, processor = time.perf_counter(), time.process_time()
        tree = sample(model=model, progressbar=False, compute_convergence_checks=False, **options)
        wall, processor = time.perf_counter() - wall, time.process_time() - processor
    sizes = [np.nanmin(mcmc.ess(tree.posterior[each.name].values)) for each in model.free_RVs]
    return {
        "wall": wall,
        "processor": processor,
        "sampling_wall": tree.posterior.attrs["sampling_time"] if inside else 0,
        "sampling_processor": sum(inside),
        "ess": float(min(sizes)),
        "steps": int(tree.sample_stats["n_steps"].sum()),
        "divergences": int(tree.sample_stats["diverging"].sum()),
    }


if __name__ == "__main__":
    print(json.dumps(measure(*json.loads(sys.argv[1]))))
