"""The limits that Mesa's and Intel's drivers have, as PoCL imitates them."""

import pytest

from processes import run_python


@pytest.fixture
def on_pocl(device):
    if "Portable" not in device.description:
        pytest.skip("only PoCL imitates these limits")
    # With 1 GiB of memory, it allows buffers of a quarter of that.
    return lambda script, **variables: run_python(
        script, device, POCL_MEMORY_LIMIT="1", **variables
    )


def test_temporaries_span_several_buffers(on_pocl):
    script = """
import numpy as np
rows, wide = 8, 3_200_000  # An array of these is 98 MiB.
def f(a, b):
    # Each is read in two orders, and so is stored.
    parts = [t.sqrt(t.sqrt(a * i + b) / (b + 1)) for i in (1, 2, 3, 4)]
    return t.sum(sum(t.flip(x, axis=0) * y for x, y in zip(parts, parts[::-1])), axis=0)
a, b = np.arange(rows, dtype="f")[:, None] / rows, np.arange(wide, dtype="f") / wide
parts = [np.sqrt(np.sqrt(a * i + b[::997]) / (b[::997] + 1)) for i in (1, 2, 3, 4)]
expected = sum(x[::-1] * y for x, y in zip(parts, parts[::-1])).sum(0)
np.testing.assert_allclose(t.jit(f)(a, b).numpy()[::997], expected, rtol=1e-5)
print(t.current_device().statistics().peak_bytes_reserved >> 20)
try:
    t.evaluate(t.ones((3 * rows, wide)) + b)
except MemoryError as error:
    print(error)
"""
    peak, error = on_pocl(script).splitlines()
    assert int(peak) > 300
    assert "allows 256.0 MiB in one buffer" in error


def test_a_long_sum_keeps_within_the_bytes_of_arguments(on_pocl, tmp_path):
    script = """
import numpy as np
arrays = [np.full(4, i, "f") for i in range(300)]
print(t.jit(lambda *all: sum(all))(*arrays)[0].item())
"""
    assert float(on_pocl(script, TINDRA_DUMP_KERNELS=str(tmp_path))) == 299 * 150
    buffers = [
        path.read_text().split("#line 1")[-1].count("BUFFER(") for path in tmp_path.iterdir()
    ]
    assert 16 < max(buffers) < 1024 // 16
