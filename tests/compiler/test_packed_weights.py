"""Products with 16-bit and quantised weights, which are read as they are stored."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tindra as t
from processes import run_python

RNG = np.random.default_rng(0)
ROWS = [1, 3, 7, 200]


def normal(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def integers(dtype, *shape):
    return RNG.integers(0, 256, shape).astype(np.uint8).view(dtype)


def run(f, *arguments, is_packed=True):
    f, arguments = t.jit(f), [t.asarray(x) for x in arguments]
    if t.current_device().name == "cpu" or len(arguments[0]) <= 16:
        plan = f.explain(*arguments)
        # A processor with instructions for bfloat16 decodes no weights for many rows.
        assert ("@ packed" in plan or "): bfloat16 matmul" in plan) == is_packed
    return f(*arguments)


def assert_product(got, x, weights, tolerance=1e-6):
    x, weights = np.asarray(x, np.float64), np.asarray(weights, np.float64)
    error = abs(t.astype(got, t.float32).numpy() - x @ weights)
    assert np.all(error <= tolerance * (abs(x) @ abs(weights)))


def halves(xp, packed, axis, length):
    """Two codes from each byte, which are signed if it is."""
    low, high = packed & 15, (packed >> 4) & 15
    if packed.dtype == np.int8:
        low, high = (low ^ 8) - 8, packed >> 4
    shape = list(packed.shape)
    shape[axis] *= 2
    both = xp.reshape(xp.stack([low, high], axis=axis + 1), tuple(shape))
    return both[:, :length] if axis else both[:length]


@pytest.mark.parametrize("rows", ROWS)
@pytest.mark.parametrize("is_turned", [False, True])
@pytest.mark.parametrize("dtype", [t.float16, t.bfloat16])
def test_16_bit_weights(on_cpu, dtype, is_turned, rows):
    x, w = (t.astype(t.asarray(normal(*s)), dtype) for s in [(rows, 301), (301, 245)])
    exact = [t.astype(each, t.float32).numpy() for each in (x, w)]
    stored, turn = (t.asarray(w.T), t.matrix_transpose) if is_turned else (w, lambda w: w)
    assert_product(run(lambda x, w: x @ t.astype(turn(w), t.float32), exact[0], stored), *exact)
    narrow = run(lambda x, w: x @ turn(w), x, stored)
    assert narrow.dtype == dtype
    assert_product(narrow, *exact, tolerance=float(t.finfo(dtype).eps) / 2)


@pytest.mark.parametrize("rows", ROWS)
@pytest.mark.parametrize("is_turned", [False, True])
@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_integer_products_are_exact(device, dtype, is_turned, rows):
    x, w = integers(np.int8, rows, 4100), integers(dtype, 4100, 75)
    # These sums pass what a float32 holds.
    x[0], w[:, 0], w[:, 1] = -127, 127, np.iinfo(dtype).max - 2 * (np.arange(4100) % 3)

    def f(x, w):
        return t.astype(x, t.int32) @ t.astype(w.T if is_turned else w, t.int32)

    assert_array_equal(run(f, x, w.T.copy() if is_turned else w), x.astype(int) @ w.astype(int))


def decoded(xp, codes, scales, zeros, groups, pairs, is_turned, shape):
    codes = codes.T if is_turned else codes
    codes = codes if pairs is None else halves(xp, codes, pairs, shape[pairs])
    scales, zeros = (scales.T, zeros.T) if is_turned else (scales, zeros)
    return (xp.astype(codes, scales.dtype) - xp.astype(zeros[groups], scales.dtype)) * scales[
        groups
    ]


def check_quantised(rows, dtype, pairs, is_turned, groups, columns=70):
    shape = len(groups), columns
    stored = [-(-n // 2) if axis == pairs else n for axis, n in enumerate(shape)]
    tables = integers(dtype, *stored), normal(9, columns), integers(dtype, 9, columns) // 16
    tables = [x.T.copy() if is_turned else x for x in tables]
    x, form = normal(rows, len(groups)), (pairs, is_turned, shape)
    got = run(lambda x, *rest: x @ decoded(t, *rest, *form), x, *tables, groups)
    assert_product(got, x, decoded(np, *tables, groups, *form))


@pytest.mark.parametrize("is_turned", [False, True])
@pytest.mark.parametrize("pairs", [None, 0, 1])
@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_codes_with_a_scale_and_a_zero_for_each_group(on_cpu, dtype, pairs, is_turned):
    for rows in [1, 2, 9]:
        check_quantised(rows, dtype, pairs, is_turned, np.arange(288) // 128)
        check_quantised(rows, dtype, pairs, is_turned, np.arange(301) // 37, columns=45)
        check_quantised(rows, dtype, pairs, is_turned, RNG.integers(-9, 9, 150))
    check_quantised(1, dtype, pairs, is_turned, np.arange(40) // 16, columns=4500)


@pytest.mark.parametrize("is_turned", [False, True])
@pytest.mark.parametrize(("dtype", "pairs"), [(np.int8, None), (np.uint8, 0), (np.int8, 1)])
def test_codes_that_are_aligned_or_not_on_every_device(device, dtype, pairs, is_turned):
    check_quantised(1, dtype, pairs, is_turned, np.arange(256) // 32, columns=1040)
    check_quantised(3, dtype, pairs, is_turned, RNG.integers(-9, 9, 150), columns=45)


@pytest.mark.parametrize("isa", ["baseline", "avx2"])
def test_every_instruction_set(on_cpu, isa):
    script = f"""
        import runpy, numpy as np
        tests = runpy.run_path({__file__!r})
        for is_turned in [False, True]:
            for pairs in [0, 1]:
                for dtype in ["int8", "uint8"]:
                    tests["check_quantised"](1, dtype, pairs, is_turned, np.arange(99) // 41)
            tests["test_16_bit_weights"](None, t.float16, is_turned, 1)
            tests["test_16_bit_weights"](None, t.bfloat16, is_turned, 7)
    """
    run_python(script, t.current_device(), TINDRA_CPU_ISA=isa, TINDRA_CHECK="1")


def as_floats(xp, codes):
    return xp.astype(codes, xp.float32)


FORMS = {
    "plain": lambda xp, w, s: as_floats(xp, w),
    "a number": lambda xp, w, s: as_floats(xp, w) * s[0, 0],
    "divided": lambda xp, w, s: as_floats(xp, w) / s[0],
    "a zero alone": lambda xp, w, s: as_floats(xp, w) - xp.round(8 * s[1]),
    "nibbles alone": lambda xp, w, s: as_floats(xp, halves(xp, w[:32], 0, 64)),
    "equal runs": lambda xp, w, s: xp.reshape(
        s[:, None] * as_floats(xp, xp.reshape(w, (4, 16, 48))), (64, 48)
    ),
    "repeated": lambda xp, w, s: as_floats(xp, w) * xp.repeat(s, 16, axis=0),
}
OTHERS = {
    "a scale for each row": lambda xp, w, s: as_floats(xp, w) * xp.reshape(s, (-1, 1))[:64],
    "tiled": lambda xp, w, s: as_floats(xp, w) * xp.tile(s, (16, 1)),
    "a zero after the scale": lambda xp, w, s: as_floats(xp, w) * s[0] - s[1],
    "a divisor": lambda xp, w, s: s[0] / as_floats(xp, w | 1),
    "two groupings": lambda xp, w, s: (
        (as_floats(xp, w) - xp.repeat(s[:2], 32, axis=0)) * xp.repeat(s, 16, axis=0)
    ),
}
# These are computed as bytes, which are then read as they are.
FORMS["the high half first"] = lambda xp, w, s: as_floats(
    xp, xp.reshape(xp.stack([w[:32] >> 4, w[:32] & 15], axis=1), (64, 48))
)
FORMS["halves apart"] = lambda xp, w, s: as_floats(xp, xp.concat([w[:32] & 15, w[:32] >> 4]))


@pytest.mark.parametrize("name", FORMS | OTHERS)
def test_other_spellings_and_near_misses(on_cpu, name):
    form, x, w, s = (FORMS | OTHERS)[name], normal(2, 64), integers(np.int8, 64, 48), normal(4, 48)
    got = run(lambda x, w, s: x @ form(t, w, s), x, w, s, is_packed=name in FORMS)
    assert_product(got, x, form(np, w, s))


def test_weights_on_the_left(on_cpu):
    w, x = integers(np.int8, 90, 70), normal(70, 2)
    assert_product(run(lambda w, x: as_floats(t, w) @ x, w, x), w, x)


@pytest.mark.parametrize("bound", [{}, {"max_steps": 9}])
def test_a_loop_looks_up_and_multiplies_by_a_table_that_it_never_unpacks(on_cpu, bound):
    packed, scales = integers(np.int8, 500, 32), abs(normal(500, 1))

    def step(xp, packed, scales, word):
        table = halves(xp, packed, 1, 64)
        row = xp.sin(as_floats(xp, xp.take(table, word, axis=0)))
        return xp.argmax(row @ (as_floats(xp, table) * scales).T, axis=1)

    def f(packed, scales, word):
        def body(state):
            return state[0] + 1, t.astype(step(t, packed, scales, state[1]), word.dtype)

        return t.while_loop(lambda state: state[0] < 3, body, (t.asarray(0), word), **bound)[1]

    first = expected = np.array([3, 499], np.int32)
    for _ in range(3):
        expected = step(np, packed, scales, expected)
    assert_array_equal(run(f, packed, scales, first), expected)
    kernels = t.jit(f).explain(*map(t.asarray, (packed, scales, first))).split("Kernels")[1]
    assert not any(size in kernels for size in ["32000", "500, 64", "16000"])


def test_the_gradient_for_the_rows_and_a_bad_group(on_cpu):
    x, w, s, groups = normal(2, 64), integers(np.int8, 64, 48), normal(4, 48), np.arange(64) % 4

    def loss(x, w, s, groups):
        return t.sum(x @ (as_floats(t, w) * s[groups]))

    expected = np.broadcast_to((w * s[groups].astype(float)).sum(1), x.shape)
    assert_allclose(t.jit(t.grad(loss))(x, w, s, groups), expected, atol=1e-3)
    with pytest.raises(IndexError):
        run(loss, x, w, s, groups + 1).numpy()
