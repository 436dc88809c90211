"""Measures workloads on one engine, in the process that run.py starts for them.

Each answer is a file of its own, so an error loses none of the earlier ones. It ends the process,
as it may have left the device unusable, and run.py starts another for the rest.
"""

import json
import resource
import sys
import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from timing import EngineUnavailableError, Measurement, Trainer, time_steps
from workloads import WORKLOADS, Data, Workload

PLAIN_TORCH = ("torch-eager", "torch-graph", "torch-compile")

# Starting an epoch costs Keras's own backends up to 0.1 s, which must not pass for their steps.
SHORTEST_EPOCH_SECONDS = dict.fromkeys(("jax", "tensorflow", "torch"), 2.0)


@dataclass(frozen=True)
class Job:
    engine: str
    workloads: list[str]
    on_gpu: bool
    tf32: bool | None  # None leaves the engine at its own default.
    budget: float
    started: float  # When the process was launched, on the monotonic clock.
    takes_turns: bool = False  # Whether it waits, once warm, for a line on its standard input.


def answer_path(folder: Path, workload: str) -> Path:
    return folder / f"{workload}.json"


def warm_path(folder: Path) -> Path:
    return folder / "warm"


def _await_turn(folder: Path) -> None:
    warm_path(folder).touch()
    if not sys.stdin.readline():
        sys.exit("run.py has gone")


def _trainer(job: Job, workload: Workload, data: Data) -> Trainer:
    if job.engine in PLAIN_TORCH:
        from torch_trainer import TorchTrainer

        as_graph = job.on_gpu and job.engine != "torch-eager"
        compiled = job.engine == "torch-compile"
        return TorchTrainer(workload, data, job.on_gpu, job.tf32, as_graph, compiled)
    from keras_trainer import KerasTrainer

    return KerasTrainer(workload, data, job.on_gpu, job.tf32)


def measure(job: Job, workload: Workload, folder: Path) -> Measurement:
    before = time.monotonic()
    data = workload.data()
    making_data = time.monotonic() - before

    trainer = _trainer(job, workload, data)
    (first_step,) = trainer.train(1, lambda _: True)
    if job.takes_turns:
        _await_turn(folder)
    shortest_epoch = SHORTEST_EPOCH_SECONDS.get(job.engine, 0.0)
    steps, milliseconds = time_steps(trainer, workload.batches, job.budget, shortest_epoch)
    resident = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return Measurement(
        version=trainer.version,
        note=trainer.note,
        first_step_seconds=first_step - job.started - making_data,
        steps_per_epoch=steps,
        step_milliseconds=milliseconds,
        loss=trainer.loss,
        engine_bytes=trainer.peak_bytes(),
        process_bytes=None if job.on_gpu else resident,
    )


def main(job: Job, folder: Path) -> None:
    for position, name in enumerate(job.workloads):
        try:
            result = measure(job, WORKLOADS[name], folder)
            # An engine's peak is that of the process, so it is only the first workload's own.
            answer = asdict(replace(result, engine_bytes=None) if position else result)
        except EngineUnavailableError as error:
            answer = {"unavailable": str(error)}
        unfinished = folder / "unfinished"
        unfinished.write_text(json.dumps(answer))
        unfinished.replace(answer_path(folder, name))


if __name__ == "__main__":
    main(Job(**json.loads(sys.argv[1])), Path(sys.argv[2]))
