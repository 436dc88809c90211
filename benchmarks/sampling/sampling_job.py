"""What the runner asks of a worker, and what each engine gives the worker."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any, Protocol

# Every free coordinate has this value where the engines' gradients are timed and compared.
PROBE = 0.1


@dataclass(frozen=True)
class Job:
    engine: str
    workload: str
    device: str
    chains: int
    warmup: int
    draws: int
    seeds: int  # After the first, which is the cold run.
    cmdstan: str
    folder: str
    started: float  # When the process was launched, on the monotonic clock.
    deadline: float

    @property
    def answers(self) -> Path:
        """A line of JSON for each result, so that a worker that is stopped loses none."""
        return Path(self.folder) / "answers"

    def draws_path(self, seed: int) -> Path:
        return Path(self.folder) / f"{seed}.npz"


@dataclass(frozen=True)
class Sampled:
    draws: Mapping[str, Any]  # NumPy arrays of (chains, draws, ...).
    seconds: float  # Of warm-up and sampling, without tracing or compiling.
    gradients: int  # Of all chains, warm-up included.
    divergences: int


class Engine(Protocol):
    version: str

    def cold(self) -> None:
        """Samples as a user's script would, until the draws are on the host."""

    def sample(self, seed: int) -> Sampled: ...

    def gradient(self) -> tuple[float, float] | None:
        """The log density at the probe, and the seconds for it and its gradient in one call."""


def time_call(call: Callable[[], object], budget: float = 0.3) -> float:
    """The median time of a call that waits for its result, after a few that compile and record."""
    for _ in range(3):
        call()
    times: list[float] = []
    end = time.perf_counter() + budget
    while len(times) < 5 or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return median(times)
