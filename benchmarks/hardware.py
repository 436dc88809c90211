"""What the machine is, and how much GPU memory is in use by the driver's count."""

import ctypes
import os
import platform
from functools import cache
from pathlib import Path


class _Memory(ctypes.Structure):
    _fields_ = [(name, ctypes.c_ulonglong) for name in ("total", "free", "used")]


@cache
def _cards() -> list[tuple[ctypes.CDLL, ctypes.c_void_p]]:
    try:
        nvml = ctypes.CDLL("libnvidia-ml.so.1")
    except OSError:
        return []
    count = ctypes.c_uint()
    if nvml.nvmlInit_v2() != 0 or nvml.nvmlDeviceGetCount_v2(ctypes.byref(count)) != 0:
        return []
    cards = []
    for index in range(count.value):
        card = ctypes.c_void_p()
        if nvml.nvmlDeviceGetHandleByIndex_v2(index, ctypes.byref(card)) == 0:
            cards.append((nvml, card))
    return cards


def gpu_bytes_in_use() -> int:
    """Over all NVIDIA cards and processes, as a container hides which process is ours."""
    total = 0
    for nvml, card in _cards():
        memory = _Memory()
        if nvml.nvmlDeviceGetMemoryInfo(card, ctypes.byref(memory)) == 0:
            total += memory.used
    return total


def describe(on_gpu: bool) -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    parts = [f"{len(os.sched_getaffinity(0))} cores of {next(models, platform.machine())}"]
    for nvml, card in _cards() if on_gpu else []:
        name = ctypes.create_string_buffer(96)
        if nvml.nvmlDeviceGetName(card, name, len(name)) == 0:
            parts.append(name.value.decode())
    return ", ".join(parts)
