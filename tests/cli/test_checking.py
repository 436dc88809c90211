"""TINDRA_CHECK on healthy devices: it finds NaNs, and takes no rounding for a fault."""

import pytest

# Each prints the error that it meets.
NANS = """
x = td.asarray(np.linspace(3, -2, 6, dtype="f4"))
given = td.asarray(np.array([np.nan, 1], "f4"))
infinite = td.asarray(np.array([[np.inf, -np.inf]] * 9, "f4"))
for case in [
    lambda: td.sqrt(x) * 2 + 1,
    lambda: td.sum(td.log(x - 0.5)),
    lambda: infinite @ td.asarray(np.ones((2, 9), "f4")),
    lambda: td.scan(lambda c, v: (c / v * v, c), td.ones(()), x)[0],
    lambda: td.where(x > 0, td.sqrt(x), 0),
    lambda: td.exp(given) + td.full(2, np.nan),
]:
    try:
        np.asarray(case())
        print("passed")
    except ValueError as error:
        print(error)
"""

# Comparisons near ties, cancellation, overflow, and a masked recurrence with its gradient.
HARD = """
rng = np.random.default_rng(0)
a = rng.normal(size=(40, 300)).astype("f4")
null = np.linalg.svd(a.astype("f8"))[2][40:80].T.astype("f4")

@td.jit
def hard(a, null):
    noise = a @ null
    rate = noise / (td.sqrt(noise * noise) + 1e-12)
    steps = td.floor(td.exp(td.log(td.abs(td.round(a * 9)) + 1)))
    totals = td.cumulative_sum(a, axis=1)
    return td.where(noise > 0, 5.0, rate), steps, 1 / (1 + td.exp(a * 100)), totals

def loss(w, x, mask):
    def step(h, now):
        h = td.where(now[1], td.tanh(now[0] + h @ w), h)
        return h, h
    return td.sum(td.scan(step, td.zeros((3, 7)), (x, mask))[1] ** 2)

results = hard(td.asarray(a), td.asarray(null))
w, x, mask = (td.asarray(v) for v in (a[:7, :7], a[:18, :7].reshape(6, 3, 7), a[:6, :3, None] > 0))
results += td.grad(loss)(w, x, mask), td.linalg.solve(w @ w.T, w)
np.asarray(td.cumulative_prod(td.asarray(np.array([1e-3] * 20 + [1e3] * 20, "f4"))))
codes = td.asarray(np.arange(4096).reshape(64, 64).astype("i1"))
results += (td.jit(lambda codes: td.ones((1, 64)) @ (td.astype(codes, "float32") / 3))(codes),)
results += (td.grad(lambda x: td.sum(td.hypot(x, x) ** 2))(td.zeros(200)),)
print(all(np.isfinite(np.asarray(result)).all() for result in results))
"""


@pytest.fixture
def checked(device):
    return {"TINDRA_DEVICE": device.name, "TINDRA_CHECK": "1"}


def test_the_first_nan_is_named_and_those_given_or_discarded_pass(python, checked):
    lines = python(NANS, checked).stdout.splitlines()
    makers = ["sqrt(-1)", "log(-0.5)", "matmul (", "multiply("]
    for line, maker in zip(lines[:4], makers, strict=True):
        assert line.startswith(f"TINDRA_CHECK: {maker}")
        assert "made a NaN" in line
    assert "the first is at (4,)" in lines[0]
    assert lines[4:] == ["passed"] * 2
    assert python(NANS, {**checked, "TINDRA_CHECK": "values"}).stdout.split() == ["passed"] * 6


def test_rounding_raises_no_alarm(python, checked):
    assert python(HARD, checked).stdout == "True\n"


def test_a_bad_index_is_still_an_index_error(python, checked):
    script = "np.asarray(td.take(td.arange(3.0), td.asarray([7])))"
    assert "IndexError" in python(script, checked, code=1).stderr


def test_a_wrong_setting_is_refused(python):
    result = python("np.asarray(td.ones(2) + 1)", {"TINDRA_CHECK": "yes"}, code=1)
    assert "expected 0, 1 or values" in result.stderr
