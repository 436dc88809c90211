"""NVIDIA's libraries when they cannot serve a card, on stand-ins that compute nothing."""

import os
import re
import sys

import pytest
from pretend_cuda import HERE, build_driver

from stand_ins import build_library

# Each library's header, its file, and the functions that must do more than succeed.
LIBRARIES = {
    "nvrtc.h": (
        "libnvrtc.so.12",
        """
int nvrtcVersion(int* major, int* minor) { return *major = 12, *minor = 9, 0; }
int nvrtcGetNumSupportedArchs(int* count) { return *count = 2, 0; }
int nvrtcGetSupportedArchs(int* known) { return known[0] = 60, known[1] = 80, 0; }
int nvrtcGetCUBINSize(void* program, long* size) { return *size = 8, 0; }
const char* nvrtcGetErrorString(void) { return ""; }
""",
    ),
    "cublas.h": (
        "libcublasLt.so.12",
        """
long cublasLtGetVersion(void) { return 120901; }
const char* cublasLtGetStatusString(void) { return "CUBLAS_STATUS_ARCH_MISMATCH"; }
int cublasLtMatmulAlgoGetHeuristic(void) { return 8; }
""",
    ),
    "cudnn.h": (
        "libcudnn.so.9",
        """
#include <stdlib.h>
long cudnnGetVersion(void) { return atol(getenv("PRETEND_CUDNN")); }
const char* cudnnGetErrorString(void) { return "CUDNN_STATUS_INTERNAL_ERROR"; }
int cudnnBackendCreateDescriptor(void) { return 4000; }
""",
    ),
}
CONVOLUTION = """
x, w = td.zeros((16, 66, 66, 64)), td.zeros((3, 3, 64, 64))
print(td.jit(td.nn.conv).explain(x, w))
"""


@pytest.fixture(scope="module")
def pascal(tmp_path_factory):
    """The variables of a machine with a Pascal card, whose libraries lie as in a wheel."""
    site = tmp_path_factory.mktemp("site")
    folder = site / "nvidia/cudnn/lib"
    for header, (name, own) in LIBRARIES.items():
        declared = (HERE.parents[1] / "src/backends/gpu/cuda" / header).read_text()
        functions = re.findall(r"X\(([a-z]\w+),", declared)
        rest = "".join(f"int {f}(void) {{ return 0; }}\n" for f in functions if f"{f}(" not in own)
        build_library(own + rest, folder / name)
    build_library("int unused;", folder / "libnvrtc-builtins.so.12.9")
    return build_driver(site) | {
        "PYTHONPATH": os.pathsep.join([str(site), *sys.path]),
        "PRETEND_MAJOR": "6",
        "TINDRA_DEVICE": "cuda",
        "TINDRA_CACHE_DIR": str(site / "cache"),
    }


@pytest.mark.parametrize(
    ("version", "reason"),
    [
        (91100, "cuDNN has dropped this card, which `pip install 'nvidia-cudnn-cu12<9.11'`"),
        # This one is asked, and fails.
        (91002, "cuDNN failed to .*CUDNN_STATUS_INTERNAL_ERROR"),
    ],
)
def test_a_convolution_does_without_cudnn(python, pascal, version, reason):
    text = python(CONVOLUTION, pascal | {"PRETEND_CUDNN": str(version)}).stdout
    assert re.search(f"not the vendor's convolution, because {reason}", text), text


def test_a_product_does_without_cublas(python, pascal):
    script = "print(td.jit(td.matmul).explain(td.zeros((512, 512)), td.zeros((512, 512))))"
    result = python(script, pascal)
    assert ": tiled matmul" in result.stdout
    assert "not the vendor's matmul, because cuBLAS failed to plan" in result.stdout
    assert result.stderr.count("not using the vendor's matmul") == 1
