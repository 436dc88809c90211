"""The stand-in's compiler: HIP source on stdin, a shared library for the host on stdout.

PRETEND_FAULT plants one of FAULTS. Libraries are kept in PRETEND_CACHE.
"""

import hashlib
import os
import re
import subprocess
import sys
from pathlib import Path

FAULTS = {
    # In the tile that holds the last row and the last column.
    "matmul": (
        "const idx at = (matrix",
        "if (row0 + BM > m && column0 + BN > n) total *= 0.9f; const idx at = (matrix",
    ),
    "convolution": ("const idx at = ((split", "total *= 0.9f; const idx at = ((split"),
    "wide convolution": (
        "const idx at = ((split",
        "if (sizeof total == 8) total *= 0.9; const idx at = ((split",
    ),
    # As if gfx11's sums lay as gfx12's do.
    "wmma": ("(e / 1 * GROUPS + group) * 1 + e % 1", "group * 8 + e"),
    "shuffle": ("__shfl_xor(x, mask)", "__shfl_xor(x, (mask) % 32)"),
    "exp": ("(exp(v", "(1.01f * exp(v"),
    "uncompilable": ("given[0] = ", "no_such_name = "),
    "sweep": ("given[0] = ", "given[0] = 0.99f * "),
}

source = sys.stdin.read()
if fault := os.environ.get("PRETEND_FAULT"):
    source = source.replace(*FAULTS[fault])
for name in re.findall(r'#line 1 "(\w+)"', source):
    source += (
        f'extern "C" std::size_t run_{name}(const char* packed, unsigned blocks, unsigned threads)'
        f"{{ return pretend::run({name}, packed, blocks, threads); }}\n"
    )
for part in "lanes.inc", "kernel.inc":
    source = Path(__file__).with_name(part).read_text() + source
library = Path(os.environ["PRETEND_CACHE"], hashlib.sha256(source.encode()).hexdigest())
if not library.exists():
    options = ["-std=c++17", "-w", "-Og", "-ffp-contract=off", "-fno-strict-aliasing"]
    options += ["-shared", "-fPIC", "-fno-gnu-unique", "-Wl,-Bsymbolic", "-x", "c++", "-"]
    subprocess.run(["c++", *options, "-o", library], input=source, text=True, check=True)
sys.stdout.buffer.write(library.read_bytes())
