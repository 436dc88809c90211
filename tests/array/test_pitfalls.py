"""Faults that other engines have had: indices, gradients, determinism, precision and processes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tindra as t
from processes import run_python
from tindra import nn

ROWS = np.ones((3, 2), "float32")


INDEXING = {
    "subscript": lambda i: t.asarray(ROWS)[i],
    "take": lambda i: t.take(ROWS, i, axis=0),
    "take_along_axis": lambda i: t.take_along_axis(ROWS, i[:, None], axis=0),
    "scatter": lambda i: t.scatter(ROWS, i, 5),
    "segment_sum": lambda i: t.segment_sum(ROWS[:2], i, 3),
    "dynamic_slice": lambda i: t.dynamic_slice(ROWS, [i[1], 0], (1, 2)),
    "sparse_categorical_cross_entropy": lambda i: nn.sparse_categorical_cross_entropy(ROWS.T, i),
}


@pytest.mark.parametrize("name", INDEXING)
def test_an_index_out_of_range_is_an_error_inside_and_outside_jit(device, name):
    for f in [INDEXING[name], t.jit(INDEXING[name])]:
        for bad in [999, -4, 2**32]:
            with pytest.raises(IndexError, match=rf"{name}.* {bad}\b.* 3\b"):
                f(t.asarray([0, bad], dtype="int64")).tolist()
        assert np.isfinite(f(t.asarray([0, 2], dtype="int64")).tolist()).all()


@pytest.mark.parametrize("row", [1.0, ROWS[0]], ids=["constant", "broadcast"])
def test_an_index_is_checked_even_where_all_rows_are_alike(device, row):
    with pytest.raises(IndexError, match=r"take.* 999\b"):
        t.take(t.broadcast_to(row, (3, 2)), [0, 999], axis=0).tolist()


def test_a_negative_segment_id_does_not_count_from_the_end(device):
    with pytest.raises(IndexError, match=r"segment_sum.* -1\b"):
        t.segment_sum(t.ones(3), [0, -1, 2], 3).tolist()


def test_a_bad_id_leaves_the_weights_untouched(device):
    table, steps = t.Variable(ROWS), t.Variable(0)

    @t.jit
    def step(ids):
        steps.assign(steps.value + 1)
        _, gradient = t.variable_grad(lambda: t.sum(table.value[ids]), table)
        table.assign(table.value - gradient)

    def train(*batches):
        for ids in batches:
            step(np.array(ids))
        device.synchronize()

    with pytest.raises(IndexError, match=r"999.* 3\b"):
        train([0, 1], [1, 999], [2, 2])
    assert (table.value[:, 0].tolist(), steps.value.item()) == ([0, 0, 1], 1)
    train([2, 2])
    assert (table.value[:, 0].tolist(), steps.value.item()) == ([0, 0, -1], 2)


def against_zero(x):
    return t.stack([x, t.zeros_like(x)], axis=-1)


SELU = 1.0507009873554805
# The values, then the derivatives, at -1e4, 0 and 1e4.
SOFTPLUS = [0, np.log(2), 1e4], [0, 0.5, 1]
GATED = [0, 0, 1e4], [0, 0.5, 1]
AT_EXTREMES = {
    "relu": (nn.relu, [0, 0, 1e4], [0, 0, 1]),
    "elu": (nn.elu, [-1, 0, 1e4], [0, 1, 1]),
    "selu": (nn.selu, [-1.7580993, 0, SELU * 1e4], [0, 1.7580993, SELU]),
    "sigmoid": (nn.sigmoid, [0, 0.5, 1], [0, 0.25, 0]),
    "tanh": (nn.tanh, [-1, 0, 1], [0, 1, 0]),
    "log_sigmoid": (nn.log_sigmoid, [-1e4, -np.log(2), 0], [1, 0.5, 0]),
    "silu": (nn.silu, *GATED),
    "gelu": (nn.gelu, *GATED),
    "gelu by tanh": (lambda x: nn.gelu(x, approximate=True), *GATED),
    "softplus": (nn.softplus, *SOFTPLUS),
    "logaddexp": (lambda x: t.logaddexp(x, 0), *SOFTPLUS),
    "logsumexp": (lambda x: t.logsumexp(against_zero(x), axis=-1), *SOFTPLUS),
    "softmax": (lambda x: nn.softmax(against_zero(x))[:, 0], [0, 0.5, 1], [0, 0.25, 0]),
    "log_softmax": (lambda x: -nn.log_softmax(against_zero(x))[:, 1], *SOFTPLUS),
    "binary": (lambda x: nn.binary_cross_entropy(x, t.zeros(3)), *SOFTPLUS),
    "categorical": (
        lambda x: nn.categorical_cross_entropy(against_zero(x), [[0, 1]] * 3),
        *SOFTPLUS,
    ),
    "sparse": (lambda x: nn.sparse_categorical_cross_entropy(against_zero(x), [1] * 3), *SOFTPLUS),
    "asinh": (t.asinh, [-9.9034876, 0, 9.9034876], [1e-4, 1, 1e-4]),
    "power": (lambda x: t.abs(x) ** t.full(3, 2.0), [1e8, 0, 1e8], [-2e4, 0, 2e4]),
}


def test_values_and_gradients_at_zero_and_far_out(device):
    @t.jit
    def everything(x):
        return {name: t.vjp(f, [x], t.ones(3)) for name, (f, _, _) in AT_EXTREMES.items()}

    for name, (value, (gradient,)) in everything(np.array([-1e4, 0, 1e4], "float32")).items():
        assert_allclose([value, gradient], AT_EXTREMES[name][1:], 1e-5, 1e-7, err_msg=name)


def test_losses_of_certain_probabilities_are_finite(device):
    def loss(p):
        losses = (
            nn.binary_cross_entropy(p, [[0, 1], [0, 1]], from_logits=False),
            nn.categorical_cross_entropy(p, [[0, 1], [0, 1]], from_logits=False),
            nn.sparse_categorical_cross_entropy(p, [1, 1], from_logits=False),
        )
        return sum(map(t.sum, losses))

    value, gradient = t.jit(t.value_and_grad(loss))(t.eye(2))
    assert value.item() == pytest.approx(-4 * np.log(1e-7), rel=0.01)
    assert np.isfinite(gradient.tolist()).all()


def test_an_embedding_gradient_has_the_same_bits_every_time(device):
    weights = np.random.default_rng(0).normal(size=(10_000, 8)).astype("float32")
    gradient = t.jit(t.grad(lambda table, ids: t.sum(table[ids] * weights)))
    runs = [np.asarray(gradient(t.zeros((5, 8)), np.full(10_000, 3))) for _ in range(20)]
    assert len({run.tobytes() for run in runs}) == 1
    assert_allclose(runs[0][3], weights.sum(0, dtype=float), atol=1e-3)


def test_float32_products_keep_every_bit(device):
    identity = np.eye(512, dtype="float32")
    np.testing.assert_array_equal(t.matmul(identity * 1024.5, identity), identity * 1024.5)


def test_a_long_float32_sum_does_not_stall(device):
    x = t.asarray(np.full((2**22, 2), 0.1, "float32"))
    assert_allclose([t.mean(x), *t.mean(x, axis=0)], 0.1, rtol=1e-4)


def test_a_graph_100000_operations_deep(device):
    def chain(x):
        for _ in range(50_000):
            x = 3 - x * 1.0
        return t.sum(x)

    x = t.asarray([1.0, 2.0])
    assert chain(x).item() == 3
    # The derivative's walk is the same for every device, and a GPU is slow to build each chain.
    if device.name == "cpu":
        value, gradient = t.jit(t.value_and_grad(chain))(x)
        assert (value.item(), gradient.tolist()) == (3, [1, 1])


def test_a_forked_child_works_on_the_cpu_and_never_hangs(device):
    script = """
        import os, signal
        def work():
            return t.sum(t.ones((512, 512)) @ t.asarray([[1.0] * 512] * 512) > 0).item()
        print(work(), flush=True)
        if os.fork() == 0:
            signal.alarm(120)
            try:
                print(work())
            except t.DeviceError as error:
                print(error)
        else:
            assert os.wait()[1] == 0
            print(work())
    """
    before, child, after = run_python(script, device).splitlines()
    assert before == after == str(512 * 512)
    assert child == before if device.name == "cpu" else "spawn" in child


def test_running_out_of_memory_leaves_the_process_usable(device):
    script = """
        weights = t.Variable([1.0, 2.0])
        @t.jit
        def step(rows):
            weights.assign(weights.value + 1)
            return t.arange(rows)[:, None] * weights.value
        for attempt in [lambda: step(2**26), lambda: t.evaluate(t.arange(2**27) * 2)]:
            try:
                attempt()
            except MemoryError as error:
                print(error)
        print(weights.value.tolist(), step(2).tolist())
    """
    *errors, last = run_python(script, device, TINDRA_MEMORY_LIMIT=str(2**26)).splitlines()
    assert ["512" in error for error in errors] == [True, True]
    assert last == "[1.0, 2.0] [[0.0, 0.0], [2.0, 3.0]]"


def test_a_programs_temporaries_make_way_for_arrays(device):
    script = """
        x = t.asarray([1.0, 2.0])
        print(float(t.jit(lambda x: t.sum(t.cumulative_sum(t.ones(5_000_000) * x[0])[:3]))(x)))
        print(float(t.jit(lambda x: t.ones(10_000_000) * x[1])(x)[7]))
    """
    assert run_python(script, device, TINDRA_MEMORY_LIMIT=str(2**26)).split() == ["6.0", "2.0"]


def test_importing_loads_no_library(device):
    script = """
        import sys
        print("numpy" in sys.modules, "openblas" in open("/proc/self/maps").read())
    """
    assert run_python(script, device) == "False False\n"


def test_positions_past_32_bits(device):
    if device.name != "cpu" and not device.name.startswith("cuda"):
        pytest.skip("five billion positions take minutes on PoCL")
    rows = 5_000_000
    table = t.broadcast_to(t.asarray(np.arange(1000) % 2 == 0), (rows, 1000))
    weights = t.reshape(t.arange(rows, dtype="int64") == rows - 1, (rows, 1))
    assert bool(t.any(table & weights))
    assert not bool(t.any(table & weights & ~table))


def test_a_negative_bin_is_the_same_error_inside_and_outside_jit(device):
    ids = np.array([0, -1, 2])
    counts = [
        lambda: t.bincount(ids),
        lambda: t.jit(lambda x: t.bincount(x, length=3))(ids),
        t.jit(lambda: t.bincount(ids)),
    ]
    for count in counts:
        with pytest.raises(IndexError, match=r"^bincount: index -1 is out of range .* size 3$"):
            count().tolist()


def test_a_traced_bincount_asks_for_its_length(device):
    count = t.jit(t.bincount)
    for ids in [[0, 1], [0, 3]]:
        with pytest.raises(TypeError, match="bincount: received a traced array and no length"):
            count(np.array(ids))
    groups = t.asarray([0, 3, 0]) + 1
    assert t.jit(lambda w: t.bincount(groups, w))(t.ones(3)).tolist() == [0, 2, 0, 0, 1]
