"""Exchanging arrays with NumPy and, on CUDA, with PyTorch."""

import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tindra as t
from operation_table import INTEGERS


class OldLibrary:
    """A producer from before DLPack had versions."""

    def __init__(self, x):
        self.x = x

    def __dlpack__(self, stream=None):
        return self.x.__dlpack__(stream=stream)

    def __dlpack_device__(self):
        return self.x.__dlpack_device__()


@pytest.fixture
def torch():
    try:
        t.Device("cuda")
    except t.DeviceError as error:
        pytest.skip(f"no cuda device: {error}")
    module = pytest.importorskip("torch")
    if not module.cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")
    return module


@pytest.mark.parametrize("wrap", [lambda x: x, OldLibrary], ids=["versioned", "legacy"])
def test_every_type_and_layout_goes_both_ways(wrap):
    for dtype in ["bool", *INTEGERS, "float32", "float64"]:
        whole = np.arange(24).reshape(2, 3, 4).astype(dtype)
        for x in [whole, whole.T, whole[::-1, 1:, ::-2], whole[:, :0], whole[1, 1, 1, ...]]:
            ours = t.from_dlpack(wrap(x))
            assert ours.device.name == "cpu"
            assert_array_equal(np.from_dlpack(wrap(ours)), x, strict=True)


def test_an_export_is_shared_only_when_it_is_read_only(on_cpu):
    x = t.arange(4) * 2
    shared = np.from_dlpack(x, copy=False)
    assert not shared.flags.writeable
    assert np.shares_memory(shared, np.from_dlpack(x))
    assert not np.shares_memory(shared, np.from_dlpack(OldLibrary(x)))
    np.from_dlpack(x, copy=True)[:] = 9
    assert x.tolist() == [0, 2, 4, 6]
    with pytest.raises(BufferError, match="copy=False"):
        x.__dlpack__(copy=False)


def test_an_export_outlives_its_array_and_later_updates(on_cpu):
    v = t.Variable(t.zeros(3))
    step = t.jit(lambda: v.assign(v.value + 1))
    step()
    seen = np.from_dlpack(v.value)
    step.repeat(3)
    assert (seen.tolist(), v.value.tolist()) == ([1] * 3, [4] * 3)


def test_an_import_is_a_copy_and_lets_its_source_go():
    source = np.ones(3)
    alive, x = weakref.ref(source), t.from_dlpack(source)
    source[:] = 2
    with pytest.raises(BufferError, match="from_dlpack: received copy=False"):
        t.from_dlpack(source, copy=False)
    del source
    assert (x.tolist(), alive()) == ([1] * 3, None)
    assert t.from_dlpack(x, copy=False).tolist() == [1] * 3


def test_unused_capsules_give_their_memory_back(on_cpu):
    x, reserved = t.arange(1000), []
    for _ in range(3):
        x.__dlpack__()
        x.__dlpack__(max_version=(1, 0), copy=True)
        reserved.append(t.Device("cpu").statistics().bytes_reserved)
    assert reserved[0] == reserved[-1]


def test_every_device_reaches_the_cpu(device):
    x = t.from_dlpack(np.arange(3), device=device) + 1
    kind = device.name.partition(":")[0]
    assert x.__dlpack_device__()[0] == {"cpu": 1, "cuda": 2, "opencl": 4}[kind]
    assert np.from_dlpack(x, device="cpu").tolist() == [1, 2, 3]
    if kind == "opencl":
        with pytest.raises(BufferError, match="expected one on the CPU or CUDA"):
            x.__dlpack__()
    else:
        assert t.from_dlpack(x.__dlpack__(max_version=(1, 1))).tolist() == [1, 2, 3]
        assert t.from_dlpack(OldLibrary(x > 1)).tolist() == [False, True, True]
    with pytest.raises(IndexError, match="index 3 is out of range"):
        np.from_dlpack(x[x], device="cpu")


def test_what_cannot_be_exchanged(on_cpu):
    capsule = np.ones(2).__dlpack__()
    t.from_dlpack(capsule)
    for error, message, call in [
        (ValueError, "expected an unused DLPack capsule", lambda: t.from_dlpack(capsule)),
        (AttributeError, "received list, expected an object with", lambda: t.from_dlpack([1])),
        (ValueError, "received stream=1 for cpu", lambda: t.ones(2).__dlpack__(stream=1)),
        (BufferError, "device type 8", lambda: t.ones(2).__dlpack__(dl_device=(8, 0))),
        (TypeError, "traced", lambda: t.jit(np.from_dlpack)(t.ones(2))),
    ]:
        with pytest.raises(error, match=message):
            call()


def keep_busy(torch):
    """Queues enough on the current stream that what follows there runs late."""
    x = torch.eye(4096, device="cuda")
    for _ in range(20):
        x = x @ x


def test_an_import_waits_for_the_producers_stream(torch):
    with torch.cuda.stream(torch.cuda.Stream()):
        source = torch.zeros((3, 1000), device="cuda")
        keep_busy(torch)
        source += torch.arange(1000, device="cuda")
        x = t.from_dlpack(source.T)
        source.zero_()
    assert x.device.name == "cuda:0"
    assert_array_equal(x, np.tile(np.arange(1000), (3, 1)).T)


def test_lent_memory_is_not_reused_while_the_consumer_reads_it(torch):
    count = 1 << 20
    with t.device("cuda"), torch.cuda.stream(torch.cuda.Stream()):
        shifted = t.jit(lambda by: t.arange(count) + by)
        theirs = torch.from_dlpack(shifted(t.asarray(1)))
        keep_busy(torch)
        doubled = theirs * 2
        del theirs
        t.evaluate(shifted(t.asarray(-9)))
        assert_array_equal(doubled.cpu().numpy(), 2 * np.arange(1, count + 1))
