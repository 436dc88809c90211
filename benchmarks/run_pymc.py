"""Times PyMC models from the built model to its draws. docs/benchmarks.md has the method."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import hardware

WORKER = Path(__file__).parent / "sampling" / "pymc_worker.py"
ENGINES = ("tindra", "nutpie", "numpyro", "numpyro-vectorized")

Figures = dict[str, float]


def _measure(engine: str, model: str, cache: str, arguments: argparse.Namespace) -> Figures:
    sizes = {name: getattr(arguments, name) for name in ("chains", "tune", "draws")}
    job = json.dumps([engine, model, arguments.device, {**sizes, "random_seed": arguments.seed}])
    environment = {
        "PYTENSOR_FLAGS": f"base_compiledir={cache}",
        "NUMBA_CACHE_DIR": cache,
        "TINDRA_CACHE_DIR": cache,
        "CUDA_CACHE_PATH": cache,
        "JAX_PLATFORMS": arguments.device,
    }
    done = subprocess.run(
        [sys.executable, WORKER, job],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode != 0:
        sys.exit(f"{engine} failed on {model}:\n{done.stderr[-3000:]}")
    figures: Figures = json.loads(done.stdout.splitlines()[-1])
    return figures


def _costs(runs: list[Figures]) -> Figures:
    """What is compared between engines, each as seconds of which fewer are better."""
    costs = {"wall": runs[0]["wall"], "processor": runs[0]["processor"]}
    if len(runs) > 1:
        costs |= {"cached wall": runs[1]["wall"], "cached processor": runs[1]["processor"]}
    for clock in ("wall", "processor"):
        if seconds := runs[-1][f"sampling_{clock}"]:
            costs[f"{clock} for 1,000 ESS"] = 1000 * seconds / runs[-1]["ess"]
    return costs


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help="of sampling/pymc_models.py; by default all")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--engines", type=lambda text: text.split(","), help=",".join(ENGINES))
    parser.add_argument("--cached", action="store_true", help="run again with the caches filled")
    for name, default in {"chains": 4, "tune": 1000, "draws": 1000, "seed": 0}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    arguments = parser.parse_args()
    on_cpu = arguments.device == "cpu"
    arguments.engines = arguments.engines or ["tindra", "nutpie" if on_cpu else "numpyro"]
    if unknown := set(arguments.engines) - set(ENGINES):
        parser.error(f"there is no engine {unknown.pop()}")
    if not arguments.models:
        sys.path.insert(0, str(WORKER.parent))
        from pymc_models import MODELS

        arguments.models = list(MODELS) if on_cpu else ["large_logistic"]
    return arguments


def main() -> None:
    arguments = _parse()
    print(hardware.describe(arguments.device == "cuda"), flush=True)
    first = arguments.engines[0]
    ratios: dict[tuple[str, str], list[float]] = {}
    for model in arguments.models:
        costs: dict[str, Figures] = {}
        for engine in arguments.engines:
            with tempfile.TemporaryDirectory() as cache:
                count = 1 + arguments.cached
                runs = [_measure(engine, model, cache, arguments) for _ in range(count)]
            costs[engine] = _costs(runs)
            seconds = ", ".join(f"{name} {value:.3g} s" for name, value in costs[engine].items())
            counts = ", ".join(
                f"{name} {runs[-1][name]:.0f}" for name in ("ess", "steps", "divergences")
            )
            print(f"{model}, {engine}: {seconds}; {counts}", flush=True)
            for name in costs[engine] if engine != first else ():
                ratios.setdefault((engine, name), []).append(
                    costs[engine][name] / costs[first][name]
                )
    for (engine, name), found in ratios.items():
        spread = f"from {min(found):.2f} to {max(found):.2f}"
        print(f"{engine} over {first}, {name}: a median of {median(found):.2f}, {spread}")


if __name__ == "__main__":
    main()
