"""`tindra kernels`, through the real hiprtc."""

import os
import struct
import subprocess

import pytest

# From LLVM's AMDGPU guide: the ELF machine, the wavefront, and the SIMD's vector registers for
# each lane, which it gives out in granules. A block may use four SIMDs.
TARGETS = {
    "gfx803": (0x2A, 64, 256, 4),
    "gfx900": (0x2C, 64, 256, 4),
    "gfx906": (0x2F, 64, 256, 4),
    "gfx908": (0x30, 64, 256, 4),
    "gfx90a": (0x3F, 64, 512, 8),
    "gfx942": (0x4C, 64, 512, 8),
    "gfx1030": (0x36, 32, 1024, 16),
    "gfx1100": (0x41, 32, 1536, 24),
    "gfx1201": (0x4E, 32, 1536, 24),
}
# Each workload, and words that the names of its kernels must have.
WORKLOADS = {
    "lstm": ["forward_sweep", "backward_sweep", "matmul", "segment"],
    "gru": ["forward_sweep", "backward_sweep", "matmul", "segment"],
    "mlp": ["matmul", "reduce"],
    "trivial": ["matmul", "thin"],
    "regression": ["chains"],
}


@pytest.fixture
def kernels(cli):
    def run(*words, code=0, root=None):
        env = {"ROCM_PATH": os.environ.get("TINDRA_TEST_ROCM", "") if root is None else root}
        probe = cli("kernels", "mlp", "--target=none", "--out=out", env=env, code=None)
        if "HIP needs hiprtc" in probe.stderr:
            pytest.skip(probe.stderr)
        if words[2] in TARGETS and words[2] not in probe.stderr:
            pytest.skip(f"this hiprtc does not know {words[2]}; `make rocm` installs one that does")
        return cli.json("kernels", *words, env=env, code=code)

    return run


def descriptor(path, name):
    """The LDS and the scratch that the hardware will be asked for, as readelf finds them."""
    listing = subprocess.run(["readelf", "-WsS", path], capture_output=True, text=True, check=True)
    rows = [line.split("]")[-1].split() for line in listing.stdout.splitlines()]
    address = next(int(row[1], 16) for row in rows if row[-1:] == [f"{name}.kd"])
    start, offset = next((int(r[2], 16), int(r[3], 16)) for r in rows if r[:1] == [".rodata"])
    return struct.unpack_from("<II", path.read_bytes(), address - start + offset)


def check_fit(cli, report, target):
    machine, wavefront, registers, granule = TARGETS[target]
    for kernel in report["kernels"]:
        path = cli.folder / "out" / kernel["file"]
        assert path.read_bytes()[48] == machine
        assert descriptor(path, kernel["name"]) == (kernel["shared_bytes"], kernel["scratch_bytes"])
        assert kernel["wavefront"] == wavefront
        assert kernel["shared_bytes"] <= 65536
        assert kernel["threads"] <= 1024
        on_each_simd = -(-kernel["threads"] // (4 * wavefront))
        assert -(-kernel["vector_registers"] // granule) * granule * on_each_simd <= registers
        assert kernel["vector_spills"] == 0, kernel
        if any(word in kernel["name"] for word in ("matmul", "thin", "sweep")):
            assert (kernel["scalar_spills"], kernel["scratch_bytes"]) == (0, 0), kernel


@pytest.mark.parametrize("workload", WORKLOADS)
@pytest.mark.parametrize("target", TARGETS)
def test_every_kernel_fits_its_card(cli, kernels, target, workload):
    report = kernels(workload, "--target", target, "--out", "out")
    names = " ".join(kernel["name"] for kernel in report["kernels"])
    assert all(word in names for word in WORKLOADS[workload]), names
    check_fit(cli, report, target)


def test_the_systems_rocm_serves_too(cli, kernels):
    check_fit(cli, kernels("lstm", "--target", "gfx906", "--out", "out", root=""), "gfx906")


@pytest.mark.parametrize("target", ["gfx999", "sm_90", "gfx906 -O0", ""])
def test_an_unknown_target_is_an_error_and_makes_no_folder(cli, kernels, target):
    message = kernels("mlp", "--target", target, "--out", "out", code=2)["error"]["message"]
    assert f'does not know the target "{target}"; it knows gfx' in message
    assert not (cli.folder / "out").exists()


def test_hiprtc_beside_opencl_is_an_error_or_works_but_never_aborts(cli, kernels):
    """Debian 12's comgr and PoCL cannot share a process."""
    kernels("mlp", "--target", "none", "--out", "out", code=2, root="")
    env = {"LD_PRELOAD": "libamd_comgr.so.2"}
    report = cli.json("devices", env=env)
    names = [device["name"] for device in report["devices"]]
    assert "opencl:0" in names or "TINDRA_DEVICE=opencl" in report["unavailable"]["opencl"]
