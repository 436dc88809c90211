"""`trace`: named operations, their legalisation, and calling the result."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tindra as t

RNG = np.random.default_rng(0)


def normal(*shape):
    return t.asarray(RNG.normal(size=shape).astype(np.float32))


def names(graph):
    return [operation.name for operation in graph.operations]


def all_names(graph):
    inner = [all_names(operation.body) for operation in graph.operations if operation.body]
    return set(names(graph)).union(*inner)


def only(traced, name):
    (found,) = [operation for operation in traced.graph.operations if operation.name == name]
    return found


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def lstm(x, kernel, recurrent_kernel, bias, mask, *, activation, recurrent_activation, **options):
    assert (activation, recurrent_activation) == ("tanh", "sigmoid")
    assert not any(options.values())
    h = c = np.zeros((len(x), len(recurrent_kernel)))
    sequence = []
    for step in range(x.shape[1]):
        i, f, g, o = np.split(x[:, step] @ kernel + h @ recurrent_kernel + bias, 4, axis=1)
        c = np.where(mask[:, step, None], sigmoid(f) * c + sigmoid(i) * np.tanh(g), c)
        h = np.where(mask[:, step, None], sigmoid(o) * np.tanh(c), h)
        sequence.append(h)
    return h, np.stack(sequence, 1), h, c


def softmax(x, axes):
    return [np.exp(x) / np.exp(x).sum(tuple(axes), keepdims=True)]


def moments(x, axes):
    return x.mean(tuple(axes), keepdims=True), x.var(tuple(axes), keepdims=True)


def normalize(x, mean, variance, scale, epsilon):
    return [(x - mean) / np.sqrt(variance + epsilon) * scale]


def run_in_numpy(traced, *arguments):
    """What an exporter does: it knows the named operations, and never opens their bodies."""
    graph = traced.graph
    given = [x.numpy() for x in (*arguments, *traced.variables, *traced.constants)]
    values = dict(zip(graph.parameters, given, strict=True))
    known = {f.__name__: f for f in (lstm, softmax, moments, normalize)}
    for name, inputs, outputs, attributes, _ in graph.operations:
        options = dict(attributes)
        operands = dict(zip(options.pop("roles"), map(values.get, inputs), strict=False))
        values.update(zip(outputs, known[name](**operands, **options), strict=True))
    return [values[result] for result in graph.results]


def test_the_named_operations_alone_say_what_a_model_computes():
    kernel, recurrent_kernel, bias = t.Variable(normal(3, 16)), normal(4, 16), normal(16)
    scale = t.Variable(normal(4))

    def model(x, mask):
        _, sequence, _ = t.nn.lstm(x, kernel, recurrent_kernel, bias, mask=mask)
        mean, variance = t.nn.moments(sequence, axis=-1)
        return t.nn.softmax(t.nn.normalize(sequence, mean, variance, scale=scale, epsilon=0.01))

    x, mask = normal(2, 5, 3), t.asarray(RNG.random((2, 5)) < 0.7)
    traced = t.trace(model, x, mask)
    (expected,) = run_in_numpy(traced, x, mask)
    for f in (model, t.jit(model), traced, traced.legalise(), t.jit(traced)):
        assert_allclose(f(x, mask).numpy(), expected, rtol=1e-4, atol=1e-6)
    legal = all_names(traced.legalise().graph)
    assert "recurrence" in legal
    assert not legal & {"lstm", "scan", "moments", "normalize", "softmax"}


def test_pooling_and_attention_keep_their_options():
    pooled = t.trace(lambda x: t.nn.max_pool(x, 3, strides=2, padding="same"), normal(1, 8, 7, 2))
    assert names(pooled.graph) == ["max_pool"]
    assert only(pooled, "max_pool").attributes == {
        "roles": ["x"],
        "size": [3, 3],
        "strides": [2, 2],
        "dilation": [1, 1],
        "padding": [[0, 1], [1, 1]],
    }
    q, k = normal(1, 5, 4, 4), normal(1, 6, 2, 4)
    attended = t.trace(lambda q, k: t.nn.attention(q, k, k, is_causal=True), q, k)
    operation = only(attended, "attention")
    assert [x.shape for x in operation.inputs] == [q.shape, k.shape, k.shape]
    assert (operation.attributes["scale"], operation.attributes["is_causal"]) == (0.5, True)


@pytest.mark.parametrize(
    ("f", "name"),
    [
        (t.sin, "sin"),
        (t.nn.relu, "relu"),
        (lambda x: x, "linear"),
        (t.nn.softmax, ""),
        (t.flip, ""),
    ],
)
def test_a_layer_names_an_activation_that_is_one_operation(f, name):
    weights = normal(3, 12), normal(4, 12)
    traced = t.trace(lambda x: t.nn.gru(x, *weights, activation=f)[0], normal(2, 5, 3))
    assert only(traced, "gru").attributes["activation"] == name


def test_a_loop_stays_as_written_until_it_is_legalised():
    w = normal(4, 4)

    def f(xs):
        return t.scan(lambda h, x: (t.tanh(h @ w + x), None), t.zeros((2, 4)), xs)[0]

    traced = t.trace(f, normal(6, 2, 4))
    assert {"matmul", "tanh"} <= set(names(only(traced, "scan").body))
    assert "scan" not in names(traced.legalise().graph)


def test_arithmetic_on_16_bit_floats_has_no_casts_until_it_is_legalised():
    x = t.astype(normal(4), t.bfloat16)
    traced = t.trace(lambda x: t.exp(x) * x, x)
    assert str(traced) == (
        "%0 = parameter : bfloat16(4,)\n"
        "%1 = exp %0 : bfloat16(4,)\n"
        "%2 = multiply %1 %0 : bfloat16(4,)\n"
        "return %2\n"
    )
    assert only(traced.legalise(), "exp").outputs[0].dtype == "float32"
    assert traced(x).tolist() == (t.exp(x) * x).tolist()


def test_tracing_assigns_nothing_and_calling_does():
    step, total = t.Variable(t.asarray(2)), t.Variable(t.asarray(10))

    def f(parts, *, times):
        total.assign(step.value * times + total.value)
        return {"sum": parts[0] + parts[1]}

    traced = t.trace(f, [t.asarray(1), t.asarray(2)], times=3)
    assert (total.value.item(), len(traced.variables), traced.assigns) == (10, 2, (1,))
    step.assign(4)
    assert traced([t.asarray(5), t.asarray(6)], times=3)["sum"].item() == 11
    assert total.value.item() == 22
    with pytest.raises(ValueError, match=r"'times': 4.*expected .*'times': 3"):
        traced([t.asarray(5), t.asarray(6)], times=4)
    with pytest.raises(ValueError, match=r"int32\(2,\) at position 0, expected int32\(\)"):
        traced([t.asarray([5, 5]), t.asarray(6)], times=3)


def test_a_traced_function_can_be_differentiated_and_mapped():
    x = normal(5)
    traced = t.trace(t.logsumexp, x)
    assert_allclose(t.grad(traced)(x).numpy(), softmax(x.numpy(), [0])[0], rtol=1e-5)
    rows = normal(3, 5)
    assert_allclose(t.vmap(traced)(rows).numpy(), np.log(np.exp(rows.numpy()).sum(1)), rtol=1e-5)


def test_constants_are_exact():
    traced = t.trace(lambda x: x + (2**60 + 1), t.zeros((), dtype=t.int64))
    assert only(traced, "constant").attributes == {"value": 2**60 + 1}


def test_a_recurrence_that_a_loop_both_differentiates_and_returns_runs_once():
    x, kernel = normal(2, 5, 3), normal(3, 16)

    def step(w, _):
        loss, slope = t.value_and_grad(lambda w: t.sum(t.nn.lstm(x, kernel, w)[0]))(w)
        return w - slope, loss

    w = normal(4, 16)
    once = t.explain(step, w, None)
    looped = t.explain(lambda w: t.scan(step, w, None, length=3), w)
    assert looped.count("forward") == once.count("forward") > 0


def test_a_matrix_is_sent_to_linalg():
    with pytest.raises(TypeError, match=r"tindra\.linalg\.trace"):
        t.trace(t.eye(2))


def test_an_activation_may_assign_a_variable():
    calls = t.Variable(0)

    def counting(gate):
        calls.assign(calls.value + 1)
        return t.tanh(gate)

    x, kernel = normal(1, 3, 2), normal(2, 8)
    output = t.jit(lambda x: t.nn.lstm(x, kernel, kernel, activation=counting)[0])(x)
    assert calls.value.item() == 6
    assert_allclose(output.numpy(), t.nn.lstm(x, kernel, kernel)[0].numpy(), rtol=1e-5)


def test_a_window_that_leaves_the_end_unread_has_no_negative_padding():
    traced = t.trace(
        lambda x, w: t.nn.conv(x, w, strides=2), normal(1, 5, 6, 4), normal(2, 3, 2, 6)
    )
    attributes = only(traced, "conv").attributes
    assert (attributes["padding"], attributes["groups"]) == ([[0, 0], [0, 0]], 2)


def test_a_trace_inside_another_captures_its_arrays():
    doubled = t.jit(lambda a: t.trace(lambda b: a + b, a)(a))
    assert doubled(t.asarray([1.0, 2.0])).tolist() == [2, 4]


def test_gates_with_a_product_each_keep_the_order_that_they_were_written_in():
    def launches(order):
        def step(h, x, w):
            gates = [x[:, 4 * k : 4 * k + 4] + h @ w[:, 4 * k : 4 * k + 4] for k in range(3)]
            a, b, c = (t.tanh(gates[k]) for k in order)
            return a * b + c, None

        def loss(w, xs):
            return t.sum(t.scan(lambda h, x: step(h, x, w), t.zeros((2, 4)), xs)[0])

        plan = t.explain(t.grad(loss), normal(4, 12), normal(5, 2, 12))
        return plan.split(": ")[1].split(",")[0]

    assert launches([2, 0, 1]) == launches([0, 1, 2])
