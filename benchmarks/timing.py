"""How every engine is timed: by whole epochs, sized to fit a budget."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from statistics import median
from typing import Protocol

FEWEST_EPOCHS = 3
MOST_EPOCHS = 50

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
        """The most device memory that has been in use at once, by the engine's own count."""


@dataclass(frozen=True)
class Measurement:
    version: str
    note: str
    first_step_seconds: float | None
    steps_per_epoch: int
    step_milliseconds: list[float]  # One figure for each epoch.
    loss: float
    engine_bytes: int | None
    process_bytes: int | None

    @property
    def milliseconds(self) -> float:
        return median(self.step_milliseconds)


def time_steps(
    trainer: Trainer, most_steps: int, budget: float, shortest_epoch: float
) -> tuple[int, list[float]]:
    """The steps in an epoch, and the milliseconds a step of each epoch after the first.

    An epoch's fixed cost makes the first guesses of its size too low, so timing starts again
    whenever an epoch could be much longer. The run that needs no such restart is the measurement.
    """
    seconds = max(budget / FEWEST_EPOCHS, shortest_epoch)
    steps = 1

    def better_size(ends: list[float]) -> int | None:
        quickest = min(end - start for start, end in pairwise(ends))
        fitting = min(most_steps, int(steps * seconds / quickest))
        slack = 1.1 if quickest < shortest_epoch else 1.5
        return fitting if fitting > slack * steps else None

    def stop(ends: list[float]) -> bool:
        timed = len(ends) - 1
        spent = timed >= FEWEST_EPOCHS and ends[-1] - ends[0] >= budget
        return spent or timed >= MOST_EPOCHS or (timed > 0 and better_size(ends) is not None)

    while size := better_size(ends := trainer.train(steps, stop)):
        steps = size
    return steps, [1000 * (end - start) / steps for start, end in pairwise(ends)]
