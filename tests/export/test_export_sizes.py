"""Exported files at the sizes that were not traced: those that Python treats apart, and 0."""

import builtins
import math

import numpy as np
import pytest

import tindra as t
from exported import SUFFIXES, assert_agree, load
from tindra.export import ExportError, Spec, save

RANDOM = np.random.default_rng(0)
ROWS = Spec((None, None, 4))


def normal(*shape):
    return RANDOM.normal(size=shape).astype("float32")


W, GATES = normal(4, 4), normal(4, 16)


@pytest.fixture(params=SUFFIXES.values())
def path(request, tmp_path):
    return tmp_path / f"f.{request.param}"


# Each is false at every size that is traced at first. The text is the shape that shows it.
CONDITIONS = {
    r"\d+, 32": lambda x: x.shape[1] == 32,
    r"\d+, 8193": lambda x: x.shape[1] > 8192,
    r"\d+, 9000000": lambda x: x.shape[1] == 9_000_000,
    r"\d+, 30000001": lambda x: x.shape[1] > 30_000_000,
    r"\d+, 601": lambda x: 600 < x.shape[1] < 603,
    r"\d+, 1024": lambda x: not x.shape[1] % 1024,
    r"\d+, 700": lambda x: divmod(x.shape[1], 7) == (100, 0),
    r"\d+, 1199": lambda x: x[:, ::2].shape[1] == 600,
    r"\d+, 640": lambda x: x.shape[1] / 2 == 320,
    r"\d+, 900": lambda x: x.shape[1] in (900, 901),
    r"\d+, 620": lambda x: 0.5 * x.shape[1] == 310,
    r"\d+, 625": lambda x: math.sqrt(x.shape[1]) == 25,
    r"\d+, 676": lambda x: np.sqrt(x.shape[1]) == np.float32(26),
    r"\d+, 630": lambda x: np.prod(x.shape[1:]) == 2520,
    r"\d+, 793": lambda x: math.ceil(x.shape[1] / 8) == 100,
    r"\d+, 650": lambda x: bool(t.asarray(x.shape[1]) + 1 == 651),
    r"\d+, 660": lambda x: t.prod(t.asarray(x.shape)[1:]).item() == 2640,
    r"\d+, 670": lambda x: bool(t.astype(t.asarray(x.shape[1]), "float32") / 2 == 335),
    r"1, \d+": lambda x: x.shape[0] == 1,
    r"1, 1": lambda x: x.shape[:2] == (1, 1),
    r"600, \d+": lambda x: 2 * len(x) == 1200,
    r"8, 32": lambda x: x.shape == (8, 32, 4),
    r"3, 600": lambda x: (x.shape[0] == 3) & (x.shape[1] == 600),
    r"(\d+), \1": lambda x: x.shape[0] == x.shape[1],
    r"\d+, \d+": lambda x: x.size == 4 * 1009,
}


@pytest.mark.parametrize("shape", CONDITIONS)
def test_a_branch_on_a_size_is_refused_with_its_place(shape, tmp_path):
    condition, length, getter = CONDITIONS[shape], builtins.len, vars(t.Array)["shape"]
    place = f"lambda x: .*` at {__file__}:{condition.__code__.co_firstlineno};"
    with pytest.raises(ExportError, match=rf"shape \({shape}, 4\) apart .*{place}"):
        save(lambda x: x * (2 if condition(x) else 3), tmp_path / "f.onnx", ROWS)
    assert not list(tmp_path.iterdir())
    assert (builtins.len, vars(t.Array)["shape"]) == (length, getter)


def printed_first(x):
    length = t.asarray(x.shape[1]) * 3
    return f"{length}" and float(length + 1) == 97


ESCAPES = [
    lambda x: int(x.shape[1]) + 1 == 33,
    lambda x: float(x.shape[1]) / 2 == 16,
    lambda x: x.shape[1] in {900, 901},
    lambda x: len(range(x.shape[1])) == 32,
    lambda x: math.log2(x.shape[1]) == 5,
    lambda x: np.log2(x.shape[1]) == 5,
    lambda x: np.array(x.shape, "int32")[1] + 1 == 33,
    lambda x: np.zeros(x.shape).size == 128,
    lambda x: x.shape[1].bit_length() == 10,
    lambda x: sum(1 for _ in x) == 32,
    lambda x: int(t.asarray(x.shape)[1]) + 1 == 33,
    lambda x: np.asarray(t.asarray(x.shape))[1] + 1 == 33,
    lambda x: t.sum(t.ones(x.shape[1])) == 32,
    lambda x: t.log(t.asarray(x.shape[1] * 1.0)) == 0,
    printed_first,
]


@pytest.mark.parametrize("condition", ESCAPES)
def test_a_size_that_becomes_a_plain_number_is_refused_with_its_place(condition, tmp_path):
    with pytest.raises(ExportError, match=rf"into a plain number.*` at {__file__}:\d+"):
        save(lambda x: x * (2 if condition(x) else 3), tmp_path / "f.onnx", ROWS)
    assert not list(tmp_path.iterdir())


def test_a_fixed_extent_may_become_a_plain_number_even_where_an_open_one_equals_it(path):
    def f(x):
        return 2 * x[:, : min(x.shape[1], 4)] / float(int(x.shape[-1]))

    save(f, path, ROWS)
    for x in normal(2, 4, 4), normal(4, 7, 4):
        assert_agree(load(path)(x), [x[:, :4] / 2])


def test_a_shape_may_be_an_array(path):
    def f(x):
        shape = t.asarray(np.zeros(3, "int32")) + t.asarray(x.shape)
        rows = t.reshape(x, (shape[0] * shape[1], -1))[: shape[1]]
        return rows / math.sqrt(x.shape[1]), t.where(shape[1] == 32, x, -x), shape

    save(f, path, ROWS)
    for x, sign in (normal(2, 32, 4), 1), (normal(3, 5, 4), -1):
        expected = [x[0] / np.float32(x.shape[1] ** 0.5), sign * x, np.array(x.shape, "int32")]
        assert_agree(load(path)(x), expected)


def limited(x):
    if x.shape[1] > 1024:
        raise ValueError("too long")
    return x


def windows(x, width, missing, xp):
    padded = xp.pad(x, [(0, 0), (0, missing), (0, 0)]).reshape(x.shape[0], -1, width, 4)
    centred = padded - padded.mean(axis=2, keepdims=True)
    return centred.reshape(x.shape[0], -1, 4)[:, : x.shape[1]]


@pytest.mark.parametrize(
    "f",
    [
        lambda x, xp: x[:, :3],
        lambda x, xp: x[:, -16:],
        lambda x, xp: xp.concat([x[:, :1], x[:, 1:513]], axis=1),
        lambda x, xp: xp.pad(x[:, -512:], [(0, 0), (2, 0), (0, 0)]),
        lambda x, xp: xp.pad(x, [(0, 0), (128, 0), (0, 0)])[:, : (x.shape[1] + 128) // 128 * 128],
        lambda x, xp: xp.roll(x[:, -5:], 32, axis=1),
        lambda x, xp: x[:, :10_000].mean(axis=1),
        lambda x, xp: limited(x)[:, -1000:].mean(axis=1),
        lambda x, xp: x[:, :600][:, -100:] / min(x.shape[1], 6000),
        lambda x, xp: xp.pad(x, [(0, 0), (max(64 - x.shape[1], 0), 0), (0, 0)]),
        lambda x, xp: windows(x, 2, x.shape[1] % 2, xp),
        lambda x, xp: windows(x, 7, -x.shape[1] % 7, xp),
        lambda x, xp: windows(x, 8, 8 - x.shape[1] % 8, xp),
        lambda x, xp: windows(x, 128, -x.shape[1] % 128, xp),
    ],
)
def test_truncating_and_padding_keep_an_axis_open(f, path):
    save(lambda x: f(x, t), path, ROWS)
    run = load(path)
    for length in *range(1, 18), 63, 64, 65, 127, 128, 129, 600, 601, 1001, 1024, 6001, 10_001:
        x = normal(2, length, 4)
        try:
            expected = f(x, np)
        except ValueError:
            break
        assert_agree(run(x), [expected])
    assert length > 1024


@pytest.mark.parametrize("limit", [5, 9, 15])
def test_same_padding_follows_a_truncated_length(limit, path):
    kernel = normal(3, 4, 2)

    def f(x):
        return t.nn.conv(x[:, :limit], kernel, strides=2, padding="same")

    save(f, path, ROWS)
    for length in range(1, 18):
        x = normal(2, length, 4)
        assert_agree(load(path)(x), [f(t.asarray(x))])


def test_a_slice_that_is_always_empty_is_refused(path):
    with pytest.raises(ExportError, match="empty at every size"):
        save(lambda x: x[:, 4:].sum(axis=1), path, Spec((1, 4)))


def test_graphs_are_compared_even_if_random_ids_are_out_of_range(tmp_path):
    def f(ids):
        return t.squeeze(t.asarray(W)[ids - 1000], axis=None)

    with pytest.raises(ExportError, match="apart from others"):
        save(f, tmp_path / "f.onnx", Spec((None, None), "int32"))


def test_a_refusal_leaves_no_stand_in_behind(tmp_path):
    kept = {}

    def f(x):
        kept["length"] = x.shape[1]
        return x / int(x.shape[1])

    with pytest.raises(ExportError):
        save(f, tmp_path / "f.onnx", ROWS)
    assert type(kept["length"]) is int


def shrinking(x):
    return t.while_loop(lambda y: t.max(abs(y)) > 1, lambda y: y / 2, x)


def doubling(x):
    start = x + 1 if x.shape[1] == 32 else x
    return t.while_loop(lambda y: t.max(abs(y)) < 9, lambda y: 2 * y, start)


@pytest.mark.parametrize(
    "f",
    [
        lambda x: t.clip(x, -50, 50) if x.shape[0] > 1 else x,
        lambda x: t.pad(x, [(0, 0), (0, 4 - x.shape[1]), (0, 0)]) if x.shape[1] < 4 else x,
        lambda x: x[:, 6000:7000:2] + x[:, :1],
        lambda x: t.pad(x, [(0, 0), (0, -x.shape[1] % 300), (0, 0)])[:, :600],
        lambda x: shrinking(x + t.linspace(0, 1, x.shape[1])[:, None]),
        lambda x: x[0] if x.shape[0] == 1 else x,
        lambda x: (x, x) if x.shape[1] == 600 else x,
        lambda x: x if x.shape[1] == 600 else (x, x),
        lambda x: x * (1 // (1 + (x.shape[1] - 700) ** 2)),
        lambda x: x[:, t.where(t.asarray(x.shape[1]) == 700, 1, 0) :],
        lambda x: t.squeeze(x, axis=None),
        doubling,
    ],
)
def test_other_ways_of_treating_a_size_apart_are_refused(f, tmp_path):
    with pytest.raises(ExportError, match="apart from others"):
        save(f, tmp_path / "f.onnx", ROWS)


def test_tests_of_a_size_that_change_no_result_are_allowed(path):
    def f(x):
        batch, length, _ = x.shape
        if length == 9000 or batch == 3:
            raise ValueError("not taken")
        assert length > 0
        if batch == 1 and length % 2:
            print("One row, of an odd length")
        return 2 * x, x[:, length - 1] / length

    save(f, path, ROWS)
    for x in normal(2, 32, 4), normal(1, 1, 4), normal(2, 7, 4):
        assert_agree(load(path)(x), [2 * x, x[:, -1] / x.shape[1]])


def test_the_check_of_small_sizes_takes_16_bit_rounding_and_assigns_nothing(path):
    calls = t.Variable(t.zeros(()))

    def f(x):
        calls.assign(calls.value + 1)
        y = t.tanh(x @ t.asarray(W, dtype="bfloat16"))
        return y, t.argmax(y, axis=-1), y - t.mean(y, axis=0)

    save(f, path, Spec((None, 4), "bfloat16"))
    assert float(calls.value) == 0


def last_state(x):
    return t.nn.lstm(x, GATES, GATES, initial_state=[t.ones((len(x), 4))] * 2)[2]


@pytest.mark.parametrize(
    ("f", "shape"),
    [
        (lambda x: t.mean(x, axis=1), (2, 0, 4)),
        (lambda x: t.mean(x[:, 3:], axis=1), (2, 3, 4)),
        (lambda x: x[:, :-3], (1, 2, 4)),
        (lambda x: t.max(x, axis=0), (0, 5, 4)),
        (lambda x: t.sum(x, axis=1) + (x.shape[1] == 0), (2, 0, 4)),
        (last_state, (2, 0, 4)),
        (lambda x: t.nn.lstm(x, GATES, GATES, mask=x[..., 0] > 0), (2, 0, 4)),
        (lambda x: t.scan(lambda c, row: (t.sin(c + row), c), t.ones(4), x[0]), (2, 0, 4)),
    ],
)
def test_an_empty_axis_fails_in_the_runtime(f, shape, path):
    save(f, path, ROWS)
    run, x = load(path), normal(2, 5, 4)
    assert_agree(run(x), t._tree.arrays(f(t.asarray(x)))[0])
    with pytest.raises(Exception, match=r"(?i)empty_or_too_short|gather|failed to prepare"):
        run(normal(*shape))


@pytest.mark.parametrize("shape", [(0, 5, 4), (2, 1, 4)])
def test_nothing_empty_reaches_onnx_runtimes_lstm(shape, tmp_path):
    save(lambda x: last_state(x[:, 1:]), tmp_path / "f.onnx", ROWS)
    with pytest.raises(Exception, match="an_open_axis_is_empty"):
        load(tmp_path / "f.onnx")(normal(*shape))


def test_an_empty_batch_gives_empty_results(path):
    save(lambda x: t.mean(t.tanh(x @ W), axis=1), path, ROWS)
    assert [y.shape for y in load(path)(normal(0, 5, 4)).values()] == [(0, 4)]
