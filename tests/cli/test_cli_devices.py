"""`tindra devices`, against what Python finds out about the same machine."""

import ctypes
import os
import platform
from importlib import metadata
from pathlib import Path

import h5py
from pretend_cuda import NVRTC, RELEASE

import tindra


def by_name(report):
    return {device["name"]: device for device in report["devices"]}


def test_describes_the_host_and_the_cpu(cli):
    report = cli.json("devices", env={"TINDRA_CPU_ISA": "baseline", "TINDRA_MEMORY_LIMIT": "5000"})
    host = report["host"]
    assert host["kernel"] == f"{platform.system()} {platform.release()}"
    assert host["processors"] == len(os.sched_getaffinity(0))
    assert host["cpu"] == platform.machine() or host["cpu"] in Path("/proc/cpuinfo").read_text()
    cpu = by_name(report)[report["default"]]
    assert cpu["architecture"] == f"{platform.machine()} baseline"
    assert (cpu["name"], cpu["memory"], cpu["driver"]) == ("cpu", 5000, None)
    release = metadata.version("scipy-openblas32").split(".")[:3]
    assert cpu["libraries"]["OpenBLAS"].startswith(".".join(release))


def test_prefers_the_hdf5_of_h5pys_wheel(cli):
    libraries = cli.json("devices")["file_libraries"]
    assert libraries["HDF5"] == h5py.version.hdf5_version
    assert f"libzip {libraries['libzip']}" in cli("devices").stdout


def test_lists_each_device_in_both_forms(cli, device):
    found = by_name(cli.json("devices"))[device.name]
    assert found["description"] == device.description
    text = cli("devices", env={"TINDRA_DEVICE": device.name}).stdout
    assert f"{device.name} (default): {device.description}\n" in text
    assert found["architecture"] in text
    assert device == tindra.Device("cpu") or found["driver"] in text


def test_says_what_to_install_for_opencl(cli, tmp_path):
    report = cli.json("devices", env={"OCL_ICD_VENDORS": str(tmp_path), "OCL_ICD_FILENAMES": ""})
    assert "install" in report["unavailable"]["opencl"]
    assert not any(name.startswith("opencl") for name in by_name(report))


def test_says_why_there_is_no_cuda_and_no_default(cli):
    hidden = {"CUDA_VISIBLE_DEVICES": "", "TINDRA_DEVICE": "cuda"}
    report = cli.json("devices", env=hidden)
    assert "NVIDIA's driver" in report["unavailable"]["cuda"]
    assert report["default"] is None
    assert "TINDRA_DEVICE" in report["unavailable"]["default"]
    assert report["unavailable"]["cuda"] in cli("devices", env=hidden).stdout


def test_describes_a_card_beside_one_that_is_busy(cli, pretend_driver):
    major, minor = ctypes.c_int(), ctypes.c_int()
    ctypes.CDLL(NVRTC).nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
    report = cli.json("devices", env=pretend_driver)
    card = by_name(report)["cuda:0"]
    assert (card["architecture"], card["memory"]) == ("sm_90", 3 << 30)
    assert card["driver"] == f"{RELEASE} (CUDA 13.2)"
    assert card["libraries"]["NVRTC"] == f"{major.value}.{minor.value}"
    assert "the card is busy" in report["unavailable"]["cuda:1"]


def test_says_what_to_install_for_a_card_with_no_compiler(cli, pretend_driver):
    report = cli.json("devices", env={**pretend_driver, "PRETEND_MAJOR": "99"})
    assert "pip install" in report["unavailable"]["cuda:0"]
    assert "cuda:0" not in by_name(report)
