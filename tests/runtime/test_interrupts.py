"""Ctrl-C and other threads during long work, and whose an error is."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tindra as td
from processes import run_python

INTERRUPTED = """
    import os, signal, threading
    import numpy as np
    signal.signal(signal.SIGINT, signal.default_int_handler)
    count = t.Variable(0)
    {setup}
    @t.jit
    def step():
        count.assign(count.value + 1)
        return {work}
    step.explain()
    threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
    try:
        step().numpy()
    except KeyboardInterrupt:
        print("interrupted", {after})
"""
ENDLESS = {
    "scan": "t.scan(lambda c, _: (t.sin(c) + count.value, None), 0.0, length=10**12)[0]",
    "bounded": "t.while_loop(lambda c: c > -1, lambda c: c * c, count.value, max_steps=10**12)",
}


@pytest.mark.parametrize("work", ENDLESS)
def test_ctrl_c_stops_a_long_loop_which_assigns_nothing(device, work):
    script = INTERRUPTED.format(setup="", work=ENDLESS[work], after="int(count.value)")
    assert run_python(script, device) == "interrupted 0\n"


@pytest.mark.parametrize(
    "work",
    [
        "t.linalg.svdvals(a.value)",
        "t.linalg.matrix_power(a.value, 2**30 - 1)",
        "t.nn.gru(t.zeros((1, 10**4, 1)), t.zeros((1, 6000)), a.value[:2000])[0]",
    ],
    ids=["factorisation", "products", "recurrence"],
)
def test_ctrl_c_does_not_wait_for_a_long_kernel(work):
    """The timer's thread can send the signal only if the GIL is free."""
    setup = "a = t.Variable(np.random.default_rng(0).random((6000, 6000), 'float32'))"
    script = INTERRUPTED.format(setup=setup, work=work, after="(t.ones(3) * 2).sum()")
    assert run_python(script, td.Device("cpu")) == "interrupted 6.0\n"


def test_a_handler_that_does_not_raise_lets_bounded_work_end():
    script = """
        import os, signal, threading
        seen = []
        signal.signal(signal.SIGINT, lambda *_: seen.append(1))
        threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
        total = t.scan(lambda c, _: (c + 1, None), 0, length=3 * 10**6)[0].item()
        while not seen: pass
        print(total, len(seen))
    """
    assert run_python(script, td.Device("cpu")) == "3000000 1\n"


@pytest.mark.parametrize("bound", [10**11, 2**63 - 1])
def test_a_bounded_loop_stops_with_its_condition(device, bound):
    def count_to(n):
        return td.while_loop(lambda c: c < n, lambda c: c + 1, 0, max_steps=bound)

    assert int(count_to(10)) == 10
    assert td.vmap(count_to)(td.asarray([3, 70, 0])).tolist() == [3, 70, 0]


def test_another_threads_bad_index_costs_no_update(device):
    table, count = td.arange(4.0), td.Variable(0)
    look_up = td.jit(lambda i: table[i])

    @td.jit
    def step(i):
        count.assign(count.value + (table[i] >= 0))

    with ThreadPoolExecutor(1) as other:
        step(td.asarray(1))
        spoilt = other.submit(look_up, td.asarray(9)).result()
        for _ in range(3):
            step(td.asarray(1))
        assert int(count.value) == 4
        with pytest.raises(IndexError, match="index 9"):
            other.submit(device.synchronize).result()
        assert other.submit(lambda: float(look_up(td.asarray(2)))).result() == 2
    with pytest.raises(IndexError, match="index 9"):
        spoilt.numpy()


def test_a_thread_meets_its_error_though_another_came_upon_it(device):
    table, count = td.arange(4.0), td.Variable(0)
    step = td.jit(lambda i: count.assign(count.value + (table[i] >= 0)))
    step(td.asarray(7))
    read = []
    thread = threading.Thread(target=lambda: read.append(table.to_device(device).sum().item()))
    thread.start()
    thread.join()
    assert read == [6]
    with pytest.raises(IndexError, match="index 7"):
        step(td.asarray(1))
    assert int(count.value) == 0


def test_a_bad_index_spoils_no_array_that_does_not_depend_on_it(device):
    doubled = td.asarray(np.arange(3.0, dtype="float32")) * 2
    with pytest.raises(IndexError):
        doubled[td.asarray(5)].item()
    assert doubled.tolist() == [0, 2, 4]


def test_a_bad_result_that_nobody_reads_costs_no_other_calls_update(device):
    table, count = td.arange(4.0), td.Variable(0)
    increment = td.jit(lambda: count.assign(count.value + 1))
    td.jit(lambda i: table[i])(td.asarray(9))
    increment.repeat(2)
    with pytest.raises(IndexError, match="index 9"):
        device.synchronize()
    assert int(count.value) == 2
