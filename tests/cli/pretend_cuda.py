"""Builds a stand-in for NVIDIA's driver, so that the host's side of CUDA runs with no card."""

import re
from pathlib import Path

from stand_ins import build_library

HERE = Path(__file__).resolve().parent
RELEASE = "581.23.04"
NVRTC = Path("/usr/local/cuda/lib64/libnvrtc.so.13")


def build_driver(folder, more=""):
    """Returns the variables with which a process finds it."""
    source = (HERE / "pretend_cuda.c").read_text() + more
    declared = (HERE.parents[1] / "src/backends/gpu/cuda/api.h").read_text()
    names = {"".join(parts) for parts in re.findall(r'X\((cu\w+), "(\w*)"', declared)}
    for name in sorted(names | {"cuEventElapsedTime", "cuDeviceGetUuid_v2"}):
        if f"int {name}(" not in source:
            source += f"int {name}(void) {{ return 0; }}\n"
    library = build_library(source, folder / f"libcuda.so.{RELEASE}")
    (folder / "libcuda.so.1").symlink_to(library)
    return {"LD_LIBRARY_PATH": str(folder), "TINDRA_SELF_CHECK": "0"}
