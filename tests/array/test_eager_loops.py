"""An eager loop's work and memory do not grow with its history."""

import numpy as np
import pytest

import tindra as td


def launches_of_each(device, step, count):
    launches = []
    for _ in range(count):
        before = device.statistics().launches
        step()
        launches.append(device.statistics().launches - before)
    return launches


def test_descent_that_prints_its_loss_computes_each_step_once(device):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(16, 3)).astype("float32"), rng.normal(size=16).astype("float32")
    w, expected, losses = td.zeros(3), np.zeros(3), []

    def step():
        nonlocal w, expected
        loss, slope = td.value_and_grad(lambda w: td.mean((x @ w - y) ** 2))(w)
        w = w - 0.1 * slope
        losses.append((float(loss), np.mean((x @ expected - y) ** 2)))
        expected = expected - 0.1 * 2 * x.T @ (x @ expected - y) / 16

    launches = launches_of_each(device, step, 12)
    assert launches[-1] == launches[3]
    np.testing.assert_allclose(*zip(*losses, strict=True), rtol=1e-5)


@pytest.mark.parametrize("state_of", ["slice", "other result", "inside grad"])
def test_state_that_is_not_itself_read_is_computed_once(device, state_of):
    state = td.ones(2, dtype="float32")

    def step():
        nonlocal state
        if state_of == "slice":
            both = td.tanh(td.concat([state, state]) @ td.eye(4))
            state = both[:2]
            both[3].item()
        elif state_of == "other result":
            state, outputs = td.scan(lambda c, _: (td.tanh(c), c), state, length=2)
            outputs.numpy()
        else:
            state = td.grad(lambda s: td.sum(td.tanh(s @ td.eye(2))) * td.sum(s).item())(state)

    launches = launches_of_each(device, step, 10)
    assert launches[-1] == launches[3]


def test_a_loop_that_never_reads_lets_its_batches_go(on_cpu):
    device = td.current_device()
    batch, total, most = np.ones(1 << 22, "float32"), td.zeros(()), 0
    before = device.statistics().bytes_reserved
    for _ in range(64):
        total = total + td.mean(td.asarray(batch))
        most = max(most, device.statistics().bytes_reserved - before)
    assert most < 24 * batch.nbytes
    assert total.item() == 64


def test_a_loop_that_never_reads_computes_as_it_goes(on_cpu):
    device = td.current_device()
    x, before = td.asarray(0), device.statistics().launches
    for _ in range(30_000):
        x = x + 1
    assert device.statistics().launches > before
    assert x.item() == 30_000


def test_results_that_are_kept_unread_let_their_batches_go(on_cpu):
    device = td.current_device()
    batch, before = np.ones(1 << 22, "float32"), device.statistics().bytes_reserved
    means = [td.mean(td.asarray(batch)) for _ in range(64)]
    assert device.statistics().bytes_reserved - before < 24 * batch.nbytes
    assert [mean.item() for mean in means] == [1] * 64


def test_a_chain_of_views_does_not_grow(on_cpu):
    device, x = td.current_device(), td.asarray(np.arange(4))
    for step in range(80):
        x = td.flip(x)
        assert x[0].item() == (0 if step % 2 else 3)
        if step == 39:
            before = device.statistics().programs_compiled
    assert device.statistics().programs_compiled == before
