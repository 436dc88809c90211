"""Times engines in turns, each in a process of its own, so that a busy spell slows them alike."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

# Does the work, waits for the device, and returns what is to be compared between engines.
Call = Callable[[], Any]


@dataclass(frozen=True)
class Timing:
    seconds: float  # The least of all calls.
    result: Any


def serve(prepare: Callable[[str], Call]) -> None:
    """A worker's loop: for each name on its input it times one call, and answers in one line."""
    answers, sys.stdout = sys.stdout, sys.stderr
    calls: dict[str, Call] = {}
    for line in sys.stdin:
        name = line.strip()
        if name not in calls:
            calls.clear()
            calls[name] = prepare(name)
            calls[name]()
        start = time.perf_counter()
        result = calls[name]()
        print(json.dumps([time.perf_counter() - start, result]), file=answers, flush=True)


def environment(device: str) -> dict[str, str]:
    """What has Tindra and JAX use `device`, side by side."""
    return {
        "TINDRA_DEVICE": device,
        "JAX_PLATFORMS": "cpu" if device == "cpu" else "cuda",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    }


def alternate(
    commands: Mapping[str, Sequence[str]], names: Sequence[str], device: str, rounds: int
) -> Iterator[tuple[str, dict[str, Timing]]]:
    """For each workload, the timing of each engine. A command starts a process that serves."""
    with ExitStack() as stack:
        workers = {
            engine: stack.enter_context(
                subprocess.Popen(
                    command,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    text=True,
                    env=os.environ | environment(device),
                )
            )
            for engine, command in commands.items()
        }
        for name in names:
            best: dict[str, Timing] = {}
            for engine, worker in [*workers.items()] * rounds:
                assert worker.stdin
                assert worker.stdout
                print(name, file=worker.stdin, flush=True)
                answer = worker.stdout.readline()
                if not answer:
                    sys.exit(f"{engine} failed on {name}")
                timing = Timing(*json.loads(answer))
                if engine not in best or timing.seconds < best[engine].seconds:
                    best[engine] = timing
            yield name, best
