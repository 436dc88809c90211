"""Fused recurrences against the same scan run as it is written, on the CPU, in float64."""

import json
import random
from dataclasses import dataclass, replace

import numpy as np
import pytest

import recurrent_cells as cells
import tindra as td
from processes import run_python
from slow_devices import RUNS_ALL, is_slow, skip_if_slow


@dataclass(frozen=True)
class Case:
    cell: object
    batch: int = 3
    steps: int = 5
    features: int = 2
    units: int = 4
    mask: str = "holes"
    reverse: bool = False
    zeros_for_mask: bool = False
    uses_sequence: bool = True
    dtype: str = "float64"
    seed: int = 0


def draw_case(cell, seed):
    rng = random.Random(f"{cell.__name__} {seed}")
    return Case(
        cell,
        batch=rng.choice([1, 2, 3, 7, 70]),
        steps=rng.choice([1, 2, 5, 13]),
        features=rng.choice([1, 3, 17]),
        units=rng.choice([1, 2, 5, 16, 33]),
        mask=rng.choice(["none", "left", "right", "holes"]),
        reverse=rng.random() < 0.5,
        zeros_for_mask=rng.random() < 0.3,
        uses_sequence=rng.random() < 0.7,
        seed=seed,
    )


class Weights:
    """Hands out random arrays, or else the ones that it is given, in the same order."""

    def __init__(self, case, given=None):
        self.case, self.made = case, []
        self.given = None if given is None else iter(given)
        self.rng = np.random.default_rng(case.seed)

    def __call__(self, *shape, scale=None):
        if self.given is not None:
            return next(self.given)
        values = self.rng.normal(size=shape) * (scale or shape[0] ** -0.5)
        self.made.append(values.astype(self.case.dtype))
        return self.made[-1]

    def rows(self, width):
        return self(self.case.batch, width, scale=1)


def step_mask(case):
    rng = np.random.default_rng(case.seed)
    step, lengths = np.arange(case.steps)[:, None], rng.integers(0, case.steps + 1, case.batch)
    holes = (rng.random((case.steps, case.batch)) < 0.6) & (lengths > 0)
    masks = {"left": step >= case.steps - lengths, "right": step < lengths, "holes": holes}
    return masks.get(case.mask)


def operands(case, new):
    widths, step = case.cell(new, case.features, case.units)
    return step, [new.rows(w) for w in widths], new(case.steps, case.batch, case.features, scale=1)


def arguments(case):
    new = Weights(case)
    operands(case, new)
    return new.made


def layer(case, given, fuse):
    """The last output, the final states and the sequence."""
    step, initial, xs = operands(case, Weights(case, given))
    mask = step_mask(case)
    nothing = td.zeros_like(step(xs[0], initial)[0])

    def turn(carry, row):
        (last, states), (x, keep) = carry, row
        y, updated = step(x, states)
        if keep is not None:
            y = td.where(keep[:, None], y, nothing if case.zeros_for_mask else last)
            updated = [td.where(keep[:, None], *pair) for pair in zip(updated, states, strict=True)]
        return (y, updated), y

    rows = (xs, None if mask is None else td.asarray(mask))
    (last, final), ys = td.scan(turn, (nothing, initial), rows, reverse=case.reverse, fuse=fuse)
    return [last, *final, *([ys] if case.uses_sequence else [])]


def loss(results):
    return sum(td.sum(td.sin(x + i)) for i, x in enumerate(results))


def everything(case, fuse):
    def run(given):
        return layer(case, given, fuse) + td.grad(lambda a: loss(layer(case, a, fuse)))(given)

    return td.jit(run)


def compare(case, compiled, tolerance=1e-9):
    given = arguments(case)
    results = compiled(case, True)([td.asarray(a) for a in given])
    with td.device("cpu"):
        exact = replace(case, dtype="float64")
        expected = compiled(exact, False)([td.asarray(a.astype("float64")) for a in given])
    for number, (got, wanted) in enumerate(zip(results, map(np.asarray, expected), strict=True)):
        assert np.isfinite(wanted).all()
        margin = tolerance * max(np.abs(wanted).max(), 1)
        np.testing.assert_allclose(got, wanted, 0, margin, err_msg=f"result {number} of {case}")


def check(case, tolerance=1e-9):
    """Returns how the fused program runs."""
    made = {}
    compare(case, lambda c, fuse: made.setdefault(fuse, everything(c, fuse)), tolerance)
    text = made[True].explain([td.asarray(a) for a in arguments(case)])
    assert "fused recurrence" in text
    assert "loop of" not in text
    return text


@pytest.mark.parametrize("cell", cells.CELLS)
def test_random_cases_equal_the_plain_scan(device, cell):
    count = 12 if device.name == "cpu" else 1 if is_slow(device) else 2
    for seed in range(count * (6 if RUNS_ALL else 1)):
        check(draw_case(cell, seed))


@pytest.mark.parametrize(
    "case",
    [
        Case(cells.lstm, units=100, dtype="float32"),
        Case(cells.lstm, units=128, dtype="float32", reverse=True),
        Case(cells.normalised_lstm, units=128, dtype="float32"),
        Case(cells.normalised_lstm, units=600, steps=3),
        Case(cells.gru, units=150, mask="right"),
        Case(cells.lstm, units=390, batch=70, steps=3, dtype="float32"),
        Case(cells.dropout_lstm, units=300, steps=3, reverse=True),
        Case(cells.reset_before_gru, units=450, steps=3),
        Case(cells.independent, units=1500),
        Case(cells.simple, units=2048, steps=2, batch=2, dtype="float32"),
        Case(cells.gru, units=3, batch=4096, steps=3),
    ],
    ids=lambda case: f"{case.cell.__name__}-{case.units}-{case.batch}",
)
def test_every_size_is_fused(device, case):
    skip_if_slow(device, unless=case.units in (100, 450, 1500))
    check(case, 1e-9 if case.dtype == "float64" else 2e-5)


@pytest.mark.parametrize(
    "case",
    [
        Case(cells.gru, 5, 700, mask="left"),
        Case(cells.lstm, 3, 515, mask="right", reverse=True, uses_sequence=False, seed=3),
        Case(cells.lstm, 40, 999, 32, 64, mask="left", dtype="float32"),
    ],
    ids=lambda case: f"{case.cell.__name__}-{case.batch}",
)
def test_the_products_around_a_sweep_skip_long_padding(device, case):
    skip_if_slow(device, unless=case.batch < 10)
    text = check(case, 1e-9 if case.dtype == "float64" else 2e-5)
    assert device.name == "cpu" or "list the unmasked steps" in text


@pytest.mark.parametrize("cell", [cells.peephole_lstm, cells.reset_before_gru])
def test_second_derivatives_equal_the_plain_scans(device, cell):
    skip_if_slow(device, unless=cell is cells.peephole_lstm)

    def curvature(case, fuse):
        return td.jit(td.grad(lambda a: loss(td.grad(lambda b: loss(layer(case, b, fuse)))(a))))

    compare(Case(cell), curvature)


@pytest.mark.parametrize("reverse", [False, True])
def test_activations_that_do_not_fit_are_computed_again(device, reverse):
    skip_if_slow(device, unless=not reverse)
    script = f"""
        import numpy as np
        from test_recurrences import Case, arguments, cells, everything
        case = Case(cells.lstm, 8, 601, units=16, reverse={reverse}, uses_sequence={reverse})
        f, given = everything(case, True), [t.asarray(a) for a in arguments(case)]
        print([float(np.abs(x).sum() + np.sin(x).sum()) for x in map(np.asarray, f(given))])
        print(t.current_device().statistics().peak_bytes_reserved, "loop of" in f.explain(given))
    """
    whole, facts = run_python(script, device).splitlines()
    peak, is_cut = facts.split()
    assert is_cut == "False"
    limit = int(peak) * 3 // 4
    cut, facts = run_python(script, device, TINDRA_MEMORY_LIMIT=str(limit)).splitlines()
    assert facts.endswith("True")
    np.testing.assert_allclose(json.loads(cut), json.loads(whole), rtol=1e-9)


def test_products_are_rounded_only_when_allowed(device):
    if not device.name.startswith("cuda"):
        pytest.skip("only NVIDIA's cards have TF32")
    script = """
        from test_recurrences import Case, cells, check
        for cell, units, batch in [(cells.lstm, 512, 70), (cells.gru, 300, 5)]:
            case = Case(cell, batch, 4, units=units, dtype="float32")
            print("tensor cores, rounded" in check(case, 2e-2))
    """
    assert run_python(script, device, TINDRA_MATMUL_PRECISION="tf32").split() == ["True"] * 2
    assert run_python(script, device).split() == ["False"] * 2


def test_padding_need_not_be_finite(device):
    case = Case(cells.lstm)
    f, given = everything(case, True), arguments(case)
    expected = f([td.asarray(a) for a in given])
    given[-1][~step_mask(case)] = np.nan
    for got, wanted in zip(f([td.asarray(a) for a in given]), expected, strict=True):
        np.testing.assert_array_equal(got, wanted)


def test_a_convolutional_cell_convolves_all_its_inputs_at_once(device):
    rng = np.random.default_rng(0)
    shapes = (5, 2, 6, 6, 3), (3, 3, 3, 4), (3, 3, 4, 4)
    given = [td.asarray(rng.normal(size=shape).astype(np.float32) / 3) for shape in shapes]

    def loss(is_unrolled, frames, kernel, recurrent):
        def step(h, x):
            h = td.tanh(
                td.nn.conv(x, kernel, padding="same") + td.nn.conv(h, recurrent, padding="same")
            )
            return h, None

        h = td.zeros((2, 6, 6, 4))
        if not is_unrolled:
            return td.sum(td.scan(step, h, frames)[0] ** 2)
        for x in frames:
            h, _ = step(h, x)
        return td.sum(h**2)

    slopes = td.jit(td.grad(lambda given: loss(False, *given)))
    assert "convolution float32(10, 1, 6, 6, 3)" in slopes.explain(given)
    for got, expected in zip(
        slopes(given), td.grad(lambda given: loss(True, *given))(given), strict=True
    ):
        np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-4)


def test_a_wide_state_that_is_only_summed_takes_no_square(on_cpu):
    pushes = np.random.default_rng(0).normal(size=(3, 4, 100_000)).astype(np.float32)

    def step(x, push):
        return x + 0.1 * (x.mean(axis=1, keepdims=True) - x) + push, None

    expected = np.zeros(pushes.shape[1:])
    for push in pushes:
        expected, _ = step(expected, push)
    f = td.jit(lambda pushes: td.scan(step, td.zeros(pushes.shape[1:]), pushes)[0])
    assert "GiB" not in f.explain(pushes)
    np.testing.assert_allclose(f(pushes), expected, atol=1e-5)
