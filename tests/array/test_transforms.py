"""grad, jit, scan, cond and variables, alone and inside each other."""

import collections
import gc
import signal
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tindra as t

Point = collections.namedtuple("Point", "x y")


def derivative(f, x, step=1e-5):
    return (f(x + step) - f(x - step)) / (2 * step)


def test_gradients_are_nested_as_the_arguments_are(device):
    def f(tree, scale, power):
        return t.sum(tree["p"].x ** power) * tree["p"].y * scale, {"label": "aux", "y": tree["p"].y}

    tree = {"p": Point(np.array([1.0, 2.0], "float32"), 3.0), "unused": [t.ones(2), None]}
    (value, aux), (by_tree, by_scale) = t.value_and_grad(f, (0, 1), True)(tree, 2.0, power=2)
    t.evaluate(value, *by_tree["p"], by_scale)
    assert (value.item(), aux["label"], aux["y"].item()) == (30, "aux", 3)
    assert (by_tree["p"].x.tolist(), by_tree["p"].y.item(), by_scale.item()) == ([12, 24], 10, 15)
    assert (by_tree["unused"][0].tolist(), by_tree["unused"][1]) == ([0, 0], None)


def test_derivatives_nest(device):
    third = t.grad(t.grad(t.grad(lambda x: t.sin(x) * x)))(np.float64(0.7))
    assert third.item() == pytest.approx(-3 * np.sin(0.7) - 0.7 * np.cos(0.7))
    # The inner derivative is 1 whatever x is: it must not mistake x for its own argument.
    assert t.grad(lambda x: x * t.grad(lambda y: x + y)(x))(2.0).item() == 1


def test_stop_gradient_and_reads_inside_grad(device):
    assert t.grad(lambda x: x * t.stop_gradient(x))(3.0).item() == 3
    assert t.grad(lambda x: y * x if (y := x * x) > 1 else x)(2.0).item() == 12


def test_vjp(device):
    x, seed = np.array([1.0, 2.0]), np.array([10.0, 100.0])
    value, (gradient,) = t.vjp(lambda a: {"a": a * a, "b": a}, [x], {"b": seed, "a": seed})
    assert (value["a"].tolist(), gradient.tolist()) == ([1, 4], [30, 500])


def test_jit_traces_once_for_each_signature(device):
    traces = []

    @t.jit
    def f(x, scale=1):
        traces.append(scale)
        return {"rows": list(x * scale), "count": len(x)}

    for _ in range(2):
        for rows, scale in [(1, 1), (2, 1), (1, 1.0)]:
            result = f(np.full(rows, 3, "int32"), scale=scale)
            assert [row.item() for row in result["rows"]] == [3] * rows == [3] * result["count"]
            assert result["rows"][0].dtype == t.result_type(scale)
    assert len(traces) == 3


def test_jit_passes_arguments_and_constants_through(device):
    captured = t.asarray([1, 2]) * 2
    f = t.jit(lambda x: (x, x, captured, t.zeros(1), x + captured))
    first, second = f(np.array([1, 1])), f(np.array([5, 5]))
    assert [y.tolist() for y in first] == [[1, 1], [1, 1], [2, 4], [0], [3, 5]]
    assert second[-1].tolist() == [7, 9]


def test_jit_and_grad_compose_in_both_orders(device):
    cube = t.jit(lambda x: x**3)
    x = np.float32(2)
    assert cube(x).item() == 8
    assert t.grad(cube)(x).item() == t.jit(t.grad(cube))(x).item() == 12


def test_a_failed_trace_changes_nothing(device):
    counter = t.Variable(0)

    @t.jit
    def f(x):
        counter.assign(counter.value + 1)
        return x if x > 0 else -x

    with pytest.raises((TypeError, ValueError), match="trace"):
        f(np.float32(1))
    assert not t._core.is_tracing()
    assert counter.value.item() == 0


class Model:
    def __init__(self, start):
        self.total = t.Variable(start)
        self.step = t.jit(lambda x: self.add(x * 1))
        self.traces = 0

    @t.jit
    def add(self, x):
        self.traces += 1
        self.total.assign(self.total.value + x)
        return self.total.value


def test_methods_are_compiled_for_each_object(device):
    a, b = Model(0), Model(100)
    results = [model.add(np.int32(1)).item() for model in [a, b, a, b]]
    assert (results, a.traces, b.traces) == ([1, 101, 2, 102], 1, 1)


def test_compiled_functions_do_not_keep_their_owner_alive(device):
    model = Model(0)
    model.add(np.int32(1))
    assert model.step(np.int32(1)).item() == 2
    reference = weakref.ref(model)
    del model
    gc.collect()
    assert reference() is None


def test_a_cycle_through_a_static_argument_or_result_is_collected(device):
    model = Model(0)
    model.echo = t.jit(lambda x, owner: (x, owner))
    assert model.echo(np.int32(1), model)[1] is model
    reference = weakref.ref(model)
    del model
    gc.collect()
    assert reference() is None


def test_static_arguments_with_one_hash_have_their_own_programs(device):
    traces = []
    f = t.jit(lambda x, k: traces.append(k) or (x * k, k))
    assert hash(-1) == hash(-2)
    for k in [-1, -2, -1, -2]:
        product, same = f(np.int32(3), k)
        assert (product.item(), same) == (3 * k, k)
    assert traces == [-1, -2]


def test_jit_keeps_the_latest_512_signatures(device):
    traces = []
    f = t.jit(traces.append)
    for k in [*range(512), 0, 512, 0, 2, 1]:
        f(k)
    assert traces == [*range(513), 1]


def test_variables_under_jit(device):
    a, b = t.Variable([1.0]), t.Variable([2.0])

    @t.jit
    def fibonacci():
        old = a.value
        a.assign(b.value)
        b.assign(b.value + old)
        return old

    before = a.value
    assert fibonacci().tolist() == [1]
    between = a.value
    assert fibonacci.repeat(3).tolist() == [5]
    assert [x.item() for x in [before, between, a.value, b.value]] == [1, 2, 8, 13]
    b.assign([0.0])
    fibonacci()
    assert (a.value.item(), b.value.item()) == (0, 8)


def test_training_with_variable_grad(device):
    x = np.random.default_rng(0).normal(size=(32, 3)).astype("float32")
    y = x @ np.array([1, -2, 3], "float32") + 0.5
    weights = {"w": t.Variable(t.zeros(3)), "b": t.Variable(0.0)}

    @t.jit
    def step(x, y):
        def loss():
            return t.mean((x @ weights["w"].value + weights["b"].value - y) ** 2)

        value, gradients = t.variable_grad(loss, weights)
        for name, weight in weights.items():
            weight.assign(weight.value - 0.2 * gradients[name])
        return value

    x, y = t.asarray(x), t.asarray(y)
    assert step.repeat(200, x, y).item() < 1e-8
    assert_allclose(weights["w"].value, [1, -2, 3], atol=1e-4)

    for _ in range(3):
        step(x, y)
    before = device.statistics()
    for _ in range(10):
        step(x, y)
    after = device.statistics()
    for count in ["programs_compiled", "kernels_compiled", "allocations", "waits"]:
        assert getattr(after, count) == getattr(before, count), count


def test_explain_runs_nothing(device):
    model = Model(0.0)
    f = t.jit(lambda x: model.add(t.sum(x @ x)))
    assert "matmul" in f.explain(np.ones((4, 4), "float32"))
    assert model.total.value.item() == 0


@pytest.mark.parametrize("reverse", [False, True])
def test_scan(device, reverse):
    def body(carry, x):
        total = carry["total"] + x[0] * x[1]
        return {"count": carry["count"] + 1, "total": total}, (total, None)

    a, b = np.arange(8.0).reshape(4, 2), np.array([1.0, -1, 2, 3])
    carry, (totals, nothing) = t.scan(
        body, {"total": np.zeros(2), "count": 0}, (a, b), reverse=reverse
    )
    order = np.s_[:: -1 if reverse else 1]
    assert_allclose(totals, np.cumsum((a * b[:, None])[order], 0)[order])
    assert (carry["total"].tolist(), carry["count"].item(), nothing) == ((b @ a).tolist(), 4, None)


@pytest.mark.parametrize("length", [0, 1, 1000])
def test_scan_is_traced_once_and_follows_variables(device, length):
    traces, counter = [], t.Variable(0)

    def body(carry, _):
        traces.append(carry)
        counter.assign(counter.value + 2)
        return carry[::-1], counter.value

    (a, b), seen = t.scan(body, (1, 2), length=length)
    assert (a.item(), b.item()) == ((2, 1) if length % 2 else (1, 2))
    assert seen.tolist() == list(range(2, 2 * length + 1, 2))
    assert (counter.value.item(), len(traces)) == (2 * length, 1)


@pytest.mark.parametrize("reverse", [False, True])
def test_scan_has_first_and_second_derivatives(device, reverse):
    rng = np.random.default_rng(0)
    w, h, xs = rng.normal(size=(3, 3)), rng.normal(size=3), rng.normal(size=(5, 3))

    # The scale reaches the loop as a captured value, as its carry and as its inputs.
    def scanned(scale):
        def body(state, x):
            state = t.tanh(state @ (w * scale) + x)
            return state, t.sum(state * x)

        last, ys = t.scan(body, h * scale, xs * scale, reverse=reverse)
        return t.sum(last) + t.sum(ys * np.arange(5.0))

    def looped(scale):
        state, total = h * scale, 0
        for i in range(5)[:: -1 if reverse else 1]:
            state = np.tanh(state @ (w * scale) + xs[i] * scale)
            total += i * np.sum(state * xs[i] * scale)
        return total + state.sum()

    at = np.float64(0.6)
    first, second = t.jit(t.value_and_grad(t.grad(scanned)))(at)
    assert first.item() == pytest.approx(derivative(looped, at), rel=1e-7)
    assert second.item() == pytest.approx(
        derivative(lambda s: derivative(looped, s, 1e-4), at, 1e-4), rel=1e-5
    )


def test_scans_nest_and_index_by_their_carry(device):
    def power(x):
        def outer(carry, _):
            row, total = carry
            total, _ = t.scan(lambda c, y: (c * y, None), total, x[row])
            return (row + 1, total), None

        return t.scan(outer, (0, np.float64(1)), length=2)[0][1]

    x = np.array([[1.0, 2, 3], [4, 5, 6]])
    value, gradient = t.value_and_grad(power)(x)
    assert_allclose(gradient, 720 / x)
    assert value.item() == 720


def test_the_branch_not_taken_has_no_effect(device):
    table, count = t.asarray([10.0, 20.0]), t.Variable(0)

    def f(x, index):
        def risky():
            count.assign(count.value + 1)
            return t.sqrt(x) * table[index]

        return t.cond(x > 0, risky, lambda: -x)

    compiled = t.jit(t.value_and_grad(f))
    assert [y.item() for y in compiled(np.float32(-4), np.int32(99))] == [4, -1]
    assert count.value.item() == 0
    assert [y.item() for y in compiled(np.float32(4), np.int32(1))] == [40, 5]
    assert count.value.item() == 1


def test_cond_inside_scan(device):
    def collatz(n, _):
        n = t.cond(n % 2 == 0, lambda: n // 2, lambda: 3 * n + 1)
        return n, n

    assert t.scan(collatz, 6, length=8)[1].tolist() == [3, 10, 5, 16, 8, 4, 2, 1]


def test_a_variable_made_in_a_traced_function_starts_afresh_unless_it_is_kept(device):
    kept = []

    def count(x):
        if not kept:
            kept.append(t.Variable(t.zeros(())))
        local = t.Variable(x)
        for variable in (local, kept[0]):
            variable.assign(variable.value + 1)
        return local.value, kept[0].value

    compiled = t.jit(count)
    runs = [tuple(map(float, compiled(t.asarray(5.0)))) for _ in range(3)]
    assert runs == [(6, 1), (6, 2), (6, 3)]
    local, total = t.scan(lambda carry, x: (carry, count(x)), None, t.zeros(3))[1]
    assert (local.tolist(), total.tolist()) == ([1, 1, 1], [4, 5, 6])


@pytest.mark.parametrize("where", ["eager", "jit", "scan"])
def test_assigning_what_a_bad_index_spoilt_raises_and_keeps_the_old_value(device, where):
    w = t.Variable(t.ones(3))

    def slope(ids):
        if where == "scan":
            return t.scan(lambda total, i: (total + w.value[i], None), t.zeros(3), ids)[0]
        return t.grad(lambda v: t.sum(t.take(v, ids)))(w.value)

    step = t.jit(slope) if where == "jit" else slope
    with pytest.raises(IndexError, match="7"):
        w.assign(w.value - step(t.asarray([7])))
    assert w.value.tolist() == [1, 1, 1]
    w.assign(w.value - step(t.asarray([2])))
    assert w.value.tolist()[2] == 0


def test_grad_refuses_a_leaf_that_is_not_an_array(device):
    with pytest.raises(TypeError, match="variable_grad"):
        t.grad(lambda v: t.sum(v.value))(t.Variable(t.ones(2)))
    with pytest.raises(TypeError, match="object"):
        t.vjp(lambda x, _: x, (t.ones(2), object()), t.ones(2))


def test_slices_that_touch_overlap_and_leave_gaps_share_one_gradient(device):
    cuts = [np.s_[:, 4:6], np.s_[:, 0:2], np.s_[:, 2:3], np.s_[:, 1:5], np.s_[1:2], np.s_[::2, 1:]]
    expected = np.zeros((3, 7))
    for weight, cut in enumerate(cuts, 1):
        expected[cut] += 2**weight
    slope = t.grad(lambda x: sum(t.sum(x[cut]) * 2**k for k, cut in enumerate(cuts, 1)))
    assert_allclose(np.asarray(slope(t.ones((3, 7)))), expected)


def test_adding_zero_clears_a_negative_zero(device):
    assert float(1 / (t.asarray(np.float32(-0.0)) + 0.0)) == np.inf


def test_a_signal_stops_a_long_repetition():
    with t.device("cpu"):
        count = t.Variable(t.zeros((), dtype="int64"))
        step = t.jit(lambda: count.assign(count.value + 1))
        step()
        before = signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            with pytest.raises(KeyboardInterrupt):
                step.repeat(10**9)
        finally:
            signal.signal(signal.SIGALRM, before)
        assert 1 <= int(count.value) < 10**9


@pytest.mark.parametrize("reads", [True, False])
def test_an_eager_loop_over_variables_stops_compiling(device, reads):
    w, moment = t.Variable(t.ones(3)), t.Variable(t.zeros(3))
    expected, expected_moment, compiled = np.ones(3), np.zeros(3), []
    for _ in range(60):
        loss, slope = t.variable_grad(lambda: t.sum(w.value**2), w)
        moment.assign(0.5 * moment.value + slope)
        w.assign(w.value - 0.01 * moment.value)
        if reads:
            assert float(loss) == pytest.approx(np.sum(expected**2), rel=1e-4)
        expected_moment = 0.5 * expected_moment + 2 * expected
        expected = expected - 0.01 * expected_moment
        compiled.append(device.statistics().programs_compiled)
    assert compiled[20] == compiled[-1]
    assert_allclose(np.asarray(w.value), expected, rtol=1e-4)


def test_a_carry_that_the_loss_ignores_adds_no_nan(device):
    def cube(x):
        def turn(carry, _):
            return (carry[0] * x, carry[0] * x, t.sqrt(carry[2] * x)), None

        return t.scan(turn, (1.0, 0.0, 0.0), length=3)[0][1]

    assert tuple(map(float, t.value_and_grad(cube)(2.0))) == (8, 12)


def test_a_variable_survives_a_value_too_large_to_compute(device):
    w = t.Variable(t.ones(3))
    w.assign(w.value + t.cumulative_sum(t.ones((2**20, 2**18)), axis=1)[0, :3])
    with pytest.raises(MemoryError):
        np.asarray(w.value)
    assert w.value.tolist() == [1, 1, 1]


WINDOWS = [
    lambda x, i: x[i : i + 3],
    lambda x, i: x[None, 1:, 2 * i : (i + 1) * 2 + 1, ::-1],
    lambda x, i: x[i % 2 : i % 2 + 2, ..., i : 1 + i],
    lambda x, i: x[i // 2 : i // 2 + np.int64(3), i * np.int32(2) : 2 * i + 1],
    lambda x, i: x[[0, 2], i : i + 2, [1, 3]],
    lambda x, i: x[1, 4 - i : 6 - i],
]


def test_a_traced_window_of_known_length_is_numpys_slice(device):
    x = np.random.default_rng(0).normal(size=(6, 7, 4)).astype("float32")
    cut = t.jit(lambda x, i: [window(x, i) for window in WINDOWS])
    slope = t.jit(t.grad(lambda x, i: t.sum(x[i : i + 3] ** 2) / 2))
    for i in range(3):
        for got, window in zip(cut(x, np.int32(i)), WINDOWS, strict=True):
            np.testing.assert_array_equal(np.asarray(got), window(x, i), strict=True)
        rows = np.arange(6)[:, None, None]
        assert_allclose(slope(x, np.int32(i)), x * ((rows >= i) & (rows < i + 3)), rtol=1e-6)
    each = t.vmap(lambda i: t.asarray(x)[i : i + 2])(t.arange(4))
    np.testing.assert_array_equal(each, np.stack([x[i : i + 2] for i in range(4)]))


@pytest.mark.parametrize("start", [5, -1])
def test_a_traced_window_outside_its_axis_is_an_error(on_cpu, start):
    outside = 6 if start > 0 else start
    with pytest.raises(IndexError, match=f"index {outside} is out of range for an axis of size 6"):
        np.asarray(t.jit(lambda i: t.arange(6)[i : i + 2])(np.int32(start)))
