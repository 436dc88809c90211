"""The limits and faults of Mesa's and Intel's drivers, on Mesa itself or as PoCL imitates them."""

import numpy as np
import pytest

import tindra as t
from processes import run_process, run_python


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


@pytest.fixture
def mesa(device):
    if "rusticl" not in device.description:
        pytest.skip("it needs Mesa's driver, which `make test-opencl` gives it")
    return device


def test_mesa_runs_large_blocks_and_is_spared_its_software_fma(mesa, tmp_path):
    script = """
import numpy as np
a = np.arange(40 * 40, dtype="f").reshape(40, 40) % 7
np.testing.assert_array_equal(t.jit(t.matmul)(a, a).numpy(), a @ a)
"""
    run_python(script, mesa, TINDRA_DUMP_KERNELS=str(tmp_path), TINDRA_SELF_CHECK="0")
    (prelude, kernel) = next(tmp_path.glob("*matmul*")).read_text().split("#line 1")
    # Release 22.3 says that any kernel can have 32 threads.
    assert int(kernel.split("KERNEL(")[1].split(")")[0]) > 32
    assert "fma(" in kernel
    assert "#define fma(a, b, c) ((a) * (b) + (c))" in prelude


def test_a_device_with_its_own_fma_keeps_it(on_pocl, tmp_path):
    script = "print(t.sum(t.ones(3) + t.arange(3)).item())"
    assert float(on_pocl(script, TINDRA_DUMP_KERNELS=str(tmp_path))) == 6
    assert "#define fma" not in next(tmp_path.iterdir()).read_text()


@pytest.mark.parametrize(
    "script",
    [
        "(t.arange(3, dtype='float64') * 2).numpy()",
        "t.mcmc.sample(lambda p: -p['x'] ** 2, {'x': t.mcmc.real()}, device='opencl', seed=0)",
    ],
    ids=["array", "sampler"],
)
def test_mesa_is_told_how_to_get_float64(mesa, script):
    done = run_process(script, mesa.name, RUSTICL_FEATURES="")
    assert "RUSTICL_FEATURES=fp64" in done.stderr.splitlines()[-1]


# Some lanes of each of these end their stretch before the others.
@pytest.mark.parametrize("length", [100, 3001, 20011])
def test_mesa_keeps_arguments_across_a_loop_that_threads_leave_apart(mesa, length):
    x = np.arange(length, dtype="i") % 7 + 1
    np.testing.assert_array_equal(t.cumulative_sum(t.asarray(x)).numpy(), np.cumsum(x))


def test_mesa_reads_shared_memory_at_constant_offsets(mesa):
    rng = np.random.default_rng(0)
    q, k, v = (rng.normal(size=(1, length, 1, 40)).astype("f") for length in (1, 601, 601))
    attend = t.jit(t.nn.attention)
    # The self-check would have replaced the kernel if it were wrong.
    assert ": attention by parts of the keys" in attend.explain(q, k, v)
    weights = np.exp(k[0, :, 0] @ q[0, 0, 0] / np.sqrt(40))
    expected = weights @ v[0, :, 0] / weights.sum()
    np.testing.assert_allclose(attend(q, k, v).numpy()[0, 0, 0], expected, atol=1e-5)


def test_mesa_knows_that_a_widened_int32_may_be_negative(mesa):
    x, picks = np.arange(60, dtype="f").reshape(3, 4, 5), np.array([0, -1, 2, -3], "int32")
    np.testing.assert_array_equal(t.jit(lambda x, picks: x[:, picks])(x, picks), x[:, picks])


def test_a_loop_that_llvmpipe_cuts_short_is_an_error(mesa):
    if "llvmpipe" not in mesa.description:
        pytest.skip("only llvmpipe limits loops")
    script = """
import numpy as np
@t.jit
def count(steps):  # A recurrence, which is one kernel.
    return t.scan(lambda total, x: (total @ t.eye(4) + x, total), t.zeros((1, 4)), steps)[0]
print(count(np.ones((1000, 1, 4), "f"))[0, 0].item())
wrong = count(np.ones((70_000, 1, 4), "f"))
for array in wrong, wrong, wrong + 1:
    try:
        array.numpy()
    except t.DeviceError as error:
        print(error)
"""
    total, *errors = run_python(script, mesa).splitlines()
    assert float(total) == 1000
    assert ["65,535 iterations" in error for error in errors] == [True] * 3


def test_a_forked_child_exits_without_waiting_for_mesas_threads(mesa, tmp_path):
    script = """
import ctypes, os, signal, sys
# Mesa's threads have work, as its cache is empty.
t.sum(t.ones((64, 64)) @ t.asarray([[1.0] * 64] * 64)).item()
for _ in range(4):
    if os.fork() == 0:
        signal.alarm(20)
        ctypes.CDLL(None).printf(b"flushed ")
        sys.exit(3)
    assert os.waitstatus_to_exitcode(os.wait()[1]) == 3
"""
    assert run_python(script, mesa, MESA_SHADER_CACHE_DIR=str(tmp_path)) == "flushed " * 4
