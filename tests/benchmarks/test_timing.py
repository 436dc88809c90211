"""The benchmark's sizing of epochs, against an engine with a simulated clock."""

import pytest

from timing import FEWEST_EPOCHS, time_steps


class SimulatedTrainer:
    def __init__(self, step, epoch):
        self.step, self.epoch, self.clock = step, epoch, 0.0

    def train(self, steps, stop):
        self.clock += 1  # Each `fit` starts slowly.
        ends = []
        while not (ends and stop(ends)):
            self.clock += self.epoch + steps * self.step
            ends.append(self.clock)
        return ends


@pytest.mark.parametrize("budget", [0.1, 8])
@pytest.mark.parametrize(("step", "epoch"), [(1e-4, 1e-4), (0.007, 0.1), (0.3, 0.1), (5, 0.1)])
def test_finds_the_cost_of_a_step_within_a_bounded_time(step, epoch, budget):
    trainer = SimulatedTrainer(step, epoch)
    steps, milliseconds = time_steps(trainer, 468, budget)
    assert 1 <= steps <= 468
    assert len(milliseconds) >= FEWEST_EPOCHS
    assert milliseconds == pytest.approx([1000 * step] * len(milliseconds), rel=0.06)
    assert trainer.clock < 35
