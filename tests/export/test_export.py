"""`tindra.export.save`: functions against their files, in ONNX Runtime and LiteRT's interpreter."""

import math

import numpy as np
import onnx
import pytest

import tindra as t
from exported import SUFFIXES, assert_agree, load, operators
from tindra.export import ExportError, Spec, _onnx, save

RANDOM = np.random.default_rng(0)
ROWS = Spec((None, None, 4))


def normal(*shape):
    return RANDOM.normal(size=shape).astype("float32")


W, GATES, WINDOW = normal(4, 4), normal(4, 12), normal(3, 4, 2)


@pytest.fixture(params=SUFFIXES.values())
def path(request, tmp_path):
    return tmp_path / f"f.{request.param}"


def nested_loops(x):
    def outer(carry, row):
        inner, _ = t.scan(lambda c, y: (t.tanh(c + y * t.sum(row)), None), carry, x[0])
        return inner, inner * 2

    return t.scan(outer, t.zeros(4), x, reverse=True)


def halving(x, **options):
    def step(carry):
        return carry[0] / 2, carry[1] + 1

    return t.while_loop(lambda c: t.max(abs(c[0])) > 0.1, step, (x, 0), **options)


def attend(x):
    q = t.reshape(x, (*x.shape[:2], 2, 2))
    mask = (x[:, None, None, :, 0] > 0) & (x[:, None, :, None, 1] > -1)
    return t.nn.attention(q, q[:, :, :1], q[:, :, 1:], bias=x[0, :, 2], mask=mask, is_causal=True)


FUNCTIONS = {
    "elementwise": lambda x: [
        f(x)
        for f in (t.expm1, t.special.erf, t.special.erfc, t.nn.softplus, t.nn.elu, t.sign, t.ceil)
    ],
    "activations": lambda x: [f(3 * x) for f in (t.nn.gelu, t.nn.hard_silu, t.nn.relu6, t.nn.silu)],
    "tiny": lambda x: (t.log1p(x * 1e-9), t.expm1(x * 1e-9)),
    "remainders": lambda x: (x % 0.7, t.astype(x * 9, "int32") // 4, t.astype(x * 9, "int32") % -4),
    "logic": lambda x: (t.where(x > 0, x < 1, x < -1) ^ (x != 0), t.any(x > 1, axis=1)),
    "reductions": lambda x: (
        t.mean(x, axis=(0, 1)),
        t.var(x, axis=1, correction=1),
        t.max(x, axis=0),
    ),
    "softmax": lambda x: (
        t.nn.softmax(x, axis=1),
        t.nn.log_softmax(x),
        t.nn.softmax(x, axis=(1, 2)),
    ),
    "orders": lambda x: (t.argmax(x, axis=1), t.argsort(t.round(x), axis=1), t.sort(x, axis=1)),
    "running": lambda x: t.cumulative_sum(x, axis=1),
    "slices": lambda x: (x[:, 1::3], x[:, ::-2], x[:, -2:], x[:, -1], x[:, : x.shape[1] // 2]),
    "rotation": lambda x: (
        t.roll(x, -2, axis=1),
        t.pad(x, [(0, 0), (2, 2), (0, 0)], mode="reflect"),
    ),
    "joins": lambda x: t.concat([t.reshape(x, (-1,)), x[0, :, 0], x[:, 0, 0]]),
    "sizes": lambda x: x / x.shape[1] ** 0.5 + t.arange(x.shape[1])[:, None] + x.shape[0],
    "lookup": lambda x: t.take(t.asarray(W), t.astype(t.clip(x * 2, -4, 3), "int32"), axis=0),
    "update": lambda x: t.dynamic_update_slice(x, x[:1, :2] * 2, (0, t.argmax(x[0, :2, 0]), 0)),
    "gradient": t.grad(lambda x: t.sum(t.tanh(x @ W) * x[:, :1])),
    "remat": t.remat(lambda x: t.sin(x @ W)),
    "nested_loops": nested_loops,
    "while": halving,
    "bounded_while": lambda x: halving(x, max_steps=3),
    "cond": lambda x: t.cond(x[0, 0, 0] > 0, t.exp, t.cos, x),
    "gru": lambda x: t.nn.gru(
        x, GATES, GATES, time_major=True, mask=x[..., 0] > 0, go_backwards=True
    ),
    "padding": lambda x: t.nn.conv(x, WINDOW, strides=2, padding=[(2, -1)]),
    "reflection": lambda x: t.pad(x, [(0, 0), (0, 0), (2, 1)], mode="reflect"),
    "pooling": lambda x: [
        f(x, (3,), strides=2, padding=1) for f in (t.nn.max_pool, t.nn.average_pool)
    ],
    "attention": attend,
    "unchanged": lambda x: (x, x, t.ones(2)),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_agrees_with_its_file_at_other_sizes(name, path):
    f = FUNCTIONS[name]
    save(f, path, ROWS)
    run = load(path)
    for x in normal(3, 8, 4), normal(1, 5, 4), normal(2, 7, 4):
        assert_agree(run(x), t._tree.arrays(f(t.asarray(x)))[0])


@pytest.mark.parametrize("length", [1, 32, 33, 70])
@pytest.mark.parametrize("is_open", [False, True])
def test_a_loop_stacks_rows_across_its_blocks(length, is_open, tmp_path):
    path, x = tmp_path / "f.tflite", normal(length, 2, 4)

    def f(x):
        return t.scan(lambda total, row: (total + row, (total + row, row > 0)), t.zeros((2, 4)), x)

    save(f, path, Spec((None, 2, 4)) if is_open else x)
    assert_agree(load(path)(x), [x.sum(0), x.cumsum(0), x > 0])


def test_an_older_opset_has_attention_in_parts(tmp_path):
    path, x = tmp_path / "f.onnx", normal(2, 6, 4)
    save(attend, path, ROWS, opset_version=20)
    assert "Attention" not in operators(path)
    assert_agree(load(path)(x), [attend(t.asarray(x))])


def test_only_axes_that_must_be_equal_share_a_name(tmp_path):
    path, specs = tmp_path / "f.onnx", {key: Spec(("rows", None)) for key in "abcd"}
    save(lambda x: {"y": t.concat([x["a"] + x["c"], x["b"] * x["d"]], axis=1)}, path, specs)
    graph = onnx.load(path).graph
    a, b, c, d = ([n.dim_param for n in x.type.tensor_type.shape.dim] for x in graph.input)
    assert [x.name for x in (*graph.input, *graph.output)] == [*"abcdy"]
    assert (a, b, b[0]) == (c, d, "rows")
    assert a != b


def test_axes_at_different_positions_may_be_tied(path):
    x, square = normal(5, 4), normal(5, 5)
    save(lambda x, square: square @ x + x, path, Spec((None, 4)), Spec((None, None)))
    assert_agree(load(path)(x, square), [square @ x + x])


def test_a_function_with_state_is_refused(path):
    total = t.Variable(t.zeros(4))

    def accumulate(x):
        total.assign(total.value + x)
        return total.value

    with pytest.raises(ExportError, match="keeps no state"):
        save(accumulate, path, normal(4))


@pytest.mark.parametrize(
    ("f", "cause"),
    [
        (lambda x: t.callback(np.sin, x, x), "a callback"),
        (lambda x: t.linalg.cholesky(x[0, :4]), "cholesky"),
        (lambda x: -t.astype(x, "uint8"), "of uint8"),
        (lambda x: -x if x.shape[1] % 2 else x, "the choice of operations"),
        (lambda x: x * 2 if x.shape[1] > 1000 else x * 3, "open axis"),
        (lambda x: x * np.log(x.shape[1]).item(), "a number depends"),
        (lambda x: x[0, :, 0] + np.ones(x.shape[1], "float32"), "outside the graph"),
    ],
)
def test_what_has_no_faithful_file_is_refused(f, cause, path):
    with pytest.raises(ExportError, match=cause):
        save(f, path, ROWS)
    assert not list(path.parent.iterdir())


def test_erfc_keeps_its_tail(path):
    x = np.linspace(-3, 9, 200, dtype="float32")
    save(t.special.erfc, path, x)
    (y,) = load(path)(x).values()
    np.testing.assert_allclose(y, [math.erfc(v) for v in x], rtol=2e-5)


def test_a_remainder_of_int64_is_exact(path):
    x = np.int64([2**62 + 1, -(2**55) - 3, 0, -7])
    save(lambda x: (x % 1000003, x % -7), path, x)
    assert_agree(load(path)(x), [x % 1000003, x % -7])


@pytest.mark.parametrize("dtype", ["int64", "uint64"])
def test_onnx_takes_a_remainder_of_extreme_integers(dtype, tmp_path):
    limits, path = np.iinfo(dtype), tmp_path / "f.onnx"
    a = np.array([limits.min, limits.max, limits.max - 1], dtype)
    b = np.array([-1, 1000003, 7]).astype(dtype)
    save(t.fmod, path, a, b)
    assert_agree(load(path)(a, b), [np.fmod(a, b)])


@pytest.mark.parametrize("leak", [0, 0.5])
def test_a_scan_is_an_rnn_only_if_it_means_the_same(leak, tmp_path):
    path, x, other = tmp_path / "f.onnx", normal(6, 2, 4), normal(4, 4)

    def step(h, row):
        y = t.tanh(h @ W + row @ other)
        return (y + leak * h if leak else y), y

    save(lambda x: t.scan(step, x[0], x, reverse=True)[1], path, ROWS)
    h, expected = x[0], np.empty_like(x)
    for i in reversed(range(len(x))):
        expected[i] = np.tanh(h @ W + x[i] @ other)
        h = expected[i] + leak * h
    assert_agree(load(path)(x), [expected])
    assert ("Loop" if leak else "RNN") in operators(path)


def test_a_bad_index_or_a_short_input_fails_in_the_runtime(path):
    save(
        lambda ids: t.mean(t.nn.embedding(t.asarray(W), t.stack([ids[-3], ids[-2], ids[-1]]))),
        path,
        Spec([None], "int32"),
    )
    assert_agree(load(path)(np.int32([0, 1, 2, 3])), [W[1:].mean()])
    for ids in [0, 1, 4], [0, -1, 1], [0, 1]:
        with pytest.raises(Exception, match=r"(?i)gather|reshape"):
            load(path)(np.int32(ids))


def test_large_weights_go_beside_the_model_and_are_replaced_with_it(tmp_path, monkeypatch):
    monkeypatch.setattr(_onnx, "MOST_BYTES_INSIDE", 1000)
    path, x = tmp_path / "f.onnx", normal(2, 33)
    for _ in range(2):
        a, b = normal(33, 50), normal(50, 31)
        save(lambda x, a=a, b=b: t.tanh(x @ a) @ b, path, x)
        assert path.stat().st_size < a.nbytes
        assert len(list(tmp_path.iterdir())) == 2
        assert_agree(load(path)(x), [np.tanh(x @ a) @ b])


def test_bad_arguments_are_named(tmp_path):
    with pytest.raises(ValueError, match="expected 'onnx' or 'litert'"):
        save(t.sin, tmp_path / "f.bin", ROWS)
    with pytest.raises(ValueError, match="opset_version=9"):
        save(t.sin, tmp_path / "f.onnx", ROWS, opset_version=9)
    with pytest.raises(TypeError, match="expected a Spec or an array"):
        save(t.sin, tmp_path / "f.onnx", "x")
    with pytest.raises(FileNotFoundError, match=r"absent/f\.onnx"):
        save(t.sin, tmp_path / "absent" / "f.onnx", ROWS)
