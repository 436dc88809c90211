"""Times a square float32 product on each device, and measures its error against float64.

The error is the greatest in the last 64 rows, relative to the sum of |a||b|.
"""

import argparse
import statistics
import time

import numpy as np
from numpy.typing import NDArray

import tindra as td

Matrix = NDArray[np.float32]


def seconds(a: Matrix, b: Matrix, repeats: int) -> float:
    """The median of five timings."""
    product = td.jit(td.matmul)
    operands = td.asarray(a), td.asarray(b)
    product(*operands)
    times = []
    for _ in range(5):
        td.current_device().synchronize()
        start = time.perf_counter()
        product.repeat(repeats, *operands)
        td.current_device().synchronize()
        times.append((time.perf_counter() - start) / repeats)
    return statistics.median(times)


def error(a: Matrix, b: Matrix) -> float:
    got = td.matmul(td.asarray(a), td.asarray(b)).numpy()[-64:]
    rows = a[-64:].astype(np.float64)
    return float((abs(got - rows @ b) / (abs(rows) @ abs(b))).max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("devices", nargs="+")
    parser.add_argument("--size", type=int, default=4096)
    parser.add_argument("--repeats", type=int, default=20)
    options = parser.parse_args()
    size = options.size
    a, b = np.random.default_rng(0).standard_normal((2, size, size), dtype=np.float32)
    for device in options.devices:
        with td.device(device):
            each = seconds(a, b, options.repeats)
            print(
                f"{device}: {1e3 * each:.3f} ms, {2 * size**3 / each / 1e12:.3f} TFLOP/s, error "
                f"{error(a, b):.1e} on normal data and {error(abs(a), abs(b)):.1e} on positive"
            )


if __name__ == "__main__":
    main()
