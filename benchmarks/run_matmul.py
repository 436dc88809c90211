"""Times a square float32 product on each device. On cuda that is cuBLAS, and on opencl our own."""

import argparse
import statistics
import time

import numpy as np

import tindra as td


def seconds(device: str, size: int, repeats: int) -> float:
    """The median of five timings, after the result has been checked."""
    a, b = np.random.default_rng(0).standard_normal((2, size, size), dtype=np.float32)
    with td.device(device):
        product = td.jit(td.matmul)
        operands = td.asarray(a), td.asarray(b)
        row = np.asarray(product(*operands)[-1])
        np.testing.assert_allclose(row, a[-1].astype(np.float64) @ b, atol=1e-4 * size**0.5)
        times = []
        for _ in range(5):
            start = time.perf_counter()
            product.repeat(repeats, *operands)
            td.current_device().synchronize()
            times.append((time.perf_counter() - start) / repeats)
    return statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("devices", nargs="+", help="the first is the one that others are held to")
    parser.add_argument("--size", type=int, default=4096)
    parser.add_argument("--repeats", type=int, default=20)
    options = parser.parse_args()
    times = [seconds(device, options.size, options.repeats) for device in options.devices]
    for device, each in zip(options.devices, times, strict=True):
        rate = 2 * options.size**3 / each / 1e12
        print(f"{device}: {1e3 * each:.3f} ms, {rate:.3f} TFLOP/s, {times[0] / each:.0%}")


if __name__ == "__main__":
    main()
