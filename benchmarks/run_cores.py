"""Times a training step and the prediction of one row on all the CPU's cores, beside the peers.

Batches are an eighth of a GPU's, but for `mlp`. Keras runs `train_on_batch` and `predict_on_batch`.
A figure is the median of the calls in about a second. The engines take turns for some rounds.
"""

import argparse
import os
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from statistics import median

from alternating import Call, alternate, serve
from workloads import WORKLOADS

NAMES = ["mlp", "forecast", "lstm-512", "resnet50-64", "mobilenet"]
PEERS = ["jax", "torch"]


def median_seconds(work: Callable[[], object], budget: float) -> float:
    times: list[float] = []
    while len(times) < 2 or sum(times) < budget:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return median(times)


def prepare(engine: str, budget: float, measure: str) -> Call:
    name, task = measure.split()
    workload = WORKLOADS[name]
    workload = replace(workload, batches=1, batch=workload.batch // (1 if name == "mlp" else 8))
    x, y = workload.data()
    work: Callable[[], object]
    if engine == "torch":
        from torch_trainer import TorchTrainer

        trainer = TorchTrainer(workload, (x, y), on_gpu=False, tf32=None, as_graph=False)
        work = (
            partial(trainer.train, 1, bool)
            if task == "step"
            else partial(trainer.predictor(), x[:1])
        )
    else:
        os.environ["KERAS_BACKEND"] = engine
        from keras_trainer import KerasTrainer

        model = KerasTrainer(workload, (x, y), on_gpu=False, tf32=None).model
        work = (
            partial(model.train_on_batch, x, y)
            if task == "step"
            else partial(model.predict_on_batch, x[:1])
        )
    work()
    return partial(median_seconds, work, budget)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=NAMES)
    parser.add_argument("--peer-python", default=sys.executable, help="one with JAX and PyTorch")
    parser.add_argument("--budget", type=float, default=1, help="the seconds of a round")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        return serve(partial(prepare, options.serve, options.budget))
    if unknown := set(options.workloads) - set(WORKLOADS):
        parser.error(f"no workload is named {', '.join(sorted(unknown))}")
    pythons = {"tindra": sys.executable} | dict.fromkeys(PEERS, options.peer_python)
    commands = {
        engine: [python, __file__, "--budget", str(options.budget), "--serve", engine]
        for engine, python in pythons.items()
    }
    print(f"{'Workload, in ms':<20}", *(f"{engine:>9}" for engine in pythons), "    Ratio")
    measures = [f"{name} {task}" for name in options.workloads for task in ("step", "row")]
    for measure, timings in alternate(commands, measures, "cpu", options.rounds):
        times = {engine: 1e3 * timing.result for engine, timing in timings.items()}
        ratio = min(times[peer] for peer in PEERS) / times["tindra"]
        print(
            f"{measure:<20}", *(f"{ms:9.3f}" for ms in times.values()), f"{ratio:9.2f}", flush=True
        )
    return None


if __name__ == "__main__":
    main()
