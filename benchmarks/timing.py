"""How every engine is timed: by whole epochs, sized to fit a budget."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol

FEWEST_EPOCHS = 3
MOST_EPOCHS = 50
# Starting an epoch costs some engines 0.1 s, which must not pass for the cost of their steps.
SHORTEST_EPOCH_SECONDS = 2.0

# Given the times at which epochs have ended so far, whether to stop.
Stop = Callable[[list[float]], bool]


class EngineUnavailableError(Exception):
    """The engine cannot run on the device that was asked for."""


class Trainer(Protocol):
    """A model on a device, with its data."""

    version: str
    note: str
    loss: float

    def train(self, steps: int, stop: Stop) -> list[float]:
        """Runs epochs of `steps` batches, and returns when the device finished each."""

    def peak_bytes(self) -> int | None:
        """The most device memory that the engine has held, by its own count."""


@dataclass(frozen=True)
class Measurement:
    version: str
    note: str
    first_step_seconds: float
    steps_per_epoch: int
    step_milliseconds: list[float]  # One figure for each epoch.
    loss: float
    engine_bytes: int | None
    process_bytes: int | None


def size_epoch(trainer: Trainer, most_steps: int, seconds: float) -> int:
    """The steps that take about `seconds`. An epoch's fixed cost makes first guesses too low."""
    steps = 1
    while True:
        warm, end = trainer.train(steps, lambda ends: len(ends) == 2)
        fitting = max(1, min(most_steps, int(steps * seconds / (end - warm))))
        if fitting == most_steps or end - warm >= seconds / 2:
            return fitting
        steps = fitting


def time_steps(trainer: Trainer, most_steps: int, budget: float) -> tuple[int, list[float]]:
    """The steps in an epoch, and the milliseconds a step of each epoch after the first."""

    def stop(ends: list[float]) -> bool:
        timed = len(ends) - 1
        return timed >= MOST_EPOCHS or (timed >= FEWEST_EPOCHS and ends[-1] - ends[0] >= budget)

    steps = size_epoch(trainer, most_steps, max(budget / FEWEST_EPOCHS, SHORTEST_EPOCH_SECONDS))
    ends = trainer.train(steps, stop)
    return steps, [1000 * (end - start) / steps for start, end in pairwise(ends)]
