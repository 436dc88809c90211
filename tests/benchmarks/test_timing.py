"""The benchmark's sizing of epochs, against an engine with a simulated clock."""

import pytest

from timing import FEWEST_EPOCHS, time_steps


class SimulatedTrainer:
    def __init__(self, step, epoch, start=1):
        self.step, self.epoch, self.start, self.clock = step, epoch, start, 0.0

    def train(self, steps, stop):
        self.clock += self.start  # Each `fit` starts slowly.
        ends = []
        while not (ends and stop(ends)):
            self.clock += self.epoch + steps * self.step
            ends.append(self.clock)
        return ends


@pytest.mark.parametrize("budget", [0.1, 8])
@pytest.mark.parametrize(("step", "epoch"), [(1e-4, 1e-4), (0.007, 0.1), (0.3, 0.1), (5, 0.1)])
def test_finds_the_cost_of_a_step_within_a_bounded_time(step, epoch, budget):
    trainer = SimulatedTrainer(step, epoch)
    steps, milliseconds = time_steps(trainer, 468, budget, shortest_epoch=2)
    assert 1 <= steps <= 468
    assert len(milliseconds) >= FEWEST_EPOCHS
    assert milliseconds == pytest.approx([1000 * step] * len(milliseconds), rel=0.06)
    assert trainer.clock < 35


@pytest.mark.parametrize("step", [2e-4, 0.004, 0.02])
def test_a_small_budget_is_kept_where_epochs_cost_little(step):
    trainer = SimulatedTrainer(step, epoch=5e-4, start=0.02)
    _, milliseconds = time_steps(trainer, 781, 0.5, shortest_epoch=0)
    assert milliseconds == pytest.approx([1000 * step] * len(milliseconds), rel=0.01)
    assert 0.5 <= trainer.clock < 1.1
