"""Measures one workload on one engine. run.py starts a process of this for each pair."""

import json
import resource
import sys
import time
from dataclasses import asdict
from pathlib import Path

from timing import EngineUnavailableError, Measurement, Trainer, time_steps
from workloads import WORKLOADS


def measure(engine: str, workload: str, device: str, budget: float, started: float) -> Measurement:
    """`started` is when the process was launched, on the monotonic clock."""
    definition = WORKLOADS[workload]
    before = time.monotonic()
    data = definition.data()
    making_data = time.monotonic() - before

    trainer: Trainer
    if engine == "torch-graph":
        from torch_trainer import TorchGraphTrainer

        trainer = TorchGraphTrainer(definition, data)
    else:
        from keras_trainer import KerasTrainer

        trainer = KerasTrainer(definition, data, on_gpu=device != "cpu")
    (first_step,) = trainer.train(1, lambda _: True)
    steps, milliseconds = time_steps(trainer, definition.batches, budget)
    resident = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return Measurement(
        version=trainer.version,
        note=trainer.note,
        first_step_seconds=first_step - started - making_data,
        steps_per_epoch=steps,
        step_milliseconds=milliseconds,
        loss=trainer.loss,
        engine_bytes=trainer.peak_bytes(),
        process_bytes=resident if device == "cpu" else None,
    )


if __name__ == "__main__":
    try:
        answer = asdict(measure(**json.loads(sys.argv[1])))
    except EngineUnavailableError as error:
        answer = {"unavailable": str(error)}
    Path(sys.argv[2]).write_text(json.dumps(answer))
