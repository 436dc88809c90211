"""Times compiled array operations against JAX, and on the CPU some against NumPy too.

A ratio is Tindra's time over the peer's, so that more than 1 is a loss.
"""

import argparse
import importlib
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from alternating import Call, alternate, serve

Shapes = list[tuple[int, ...]]


class Engine:
    """An array namespace, and one spelling for what the array API standard leaves out."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.top: Any = importlib.import_module(name)
        self.xp: Any = self.top.numpy if name == "jax" else self.top
        self.lax: Any = self.top.lax if name == "jax" else self.top

    def compiled(self, function: Callable[..., Any], arrays: list[Any]) -> Call:
        operands = [self.xp.asarray(x) for x in arrays]
        run = partial(function, self)
        if self.name != "numpy":
            run = self.top.jit(run)

        def call() -> None:
            result = run(*operands)
            if self.name == "jax":
                self.top.block_until_ready(result)
            elif self.name == "tindra":
                self.top.current_device().synchronize()

        return call

    def segment_sum(self, values: Any, ids: Any, count: int) -> Any:
        return (self.top.ops if self.name == "jax" else self.top).segment_sum(values, ids, count)


def power(e: Engine, x: Any) -> Any:
    return x ** e.xp.asarray(np.full(x.shape[1:], 3, np.float32))


def solve(e: Engine, a: Any) -> Any:
    return e.xp.linalg.solve(a, a[:, :1])


def cholesky(e: Engine, a: Any) -> Any:
    return e.xp.linalg.cholesky(a + len(a) * e.xp.eye(len(a), dtype=a.dtype))


def edges(e: Engine, nodes: Any, noise: Any) -> Any:
    ends = e.xp.astype(abs(noise) * 1e7, e.xp.int32) % len(nodes)
    return e.segment_sum(nodes[ends[0]], ends[1], len(nodes))


def rows(e: Engine, table: Any) -> Any:
    def turn(x: Any, i: Any) -> tuple[Any, None]:
        row = e.lax.dynamic_slice(x, (i, 0), (1, x.shape[1]))
        return e.lax.dynamic_update_slice(x, e.xp.tanh(row) + 1, (i + 1, 0)), None

    return e.lax.scan(turn, table, e.xp.arange(len(table) - 1))[0]


@dataclass(frozen=True)
class Workload:
    function: Callable[..., Any]
    on_cpu: Shapes  # Of its float32 operands.
    on_gpu: Shapes


WORKLOADS = {
    "cumulative_sum": Workload(lambda e, x: e.xp.cumulative_sum(x), [(2**23,)], [(2**26,)]),
    "sort": Workload(lambda e, x: e.xp.sort(x), [(2**21,)], [(2**24,)]),
    "top_k": Workload(lambda e, x: tuple(e.lax.top_k(x, 50)), [(64, 50_000)], [(256, 50_000)]),
    "eigh": Workload(lambda e, a: tuple(e.xp.linalg.eigh(a + a.T)), [(512, 512)], [(1024, 1024)]),
    "svd": Workload(lambda e, a: tuple(e.xp.linalg.svd(a)), [(512, 512)], [(1024, 1024)]),
    "qr": Workload(lambda e, a: tuple(e.xp.linalg.qr(a)), [(1024, 1024)], [(2048, 2048)]),
    "solve": Workload(solve, [(1024, 1024)], [(4096, 4096)]),
    "cholesky": Workload(cholesky, [(2048, 2048)], [(4096, 4096)]),
    "rfft": Workload(lambda e, x: e.xp.fft.rfft(x), [(2048, 2048)], [(4096, 4096)]),
    "long-fft": Workload(lambda e, x: e.xp.fft.fft(x), [(2**21,)], [(2**24,)]),
    "softmax": Workload(lambda e, x: e.top.nn.softmax(x), [(1024, 8192)], [(8192, 32768)]),
    "transpose": Workload(lambda e, a: a.T + a, [(2048, 2048)], [(16384, 16384)]),
    "power": Workload(power, [(2048, 2048)], [(8192, 8192)]),
    "edges": Workload(edges, [(20_000, 64), (2, 250_000)], [(100_000, 64), (2, 2_000_000)]),
    "rows": Workload(rows, [(2_000, 256)], [(2_000, 256)]),
    "rows-x10": Workload(rows, [(20_000, 256)], [(20_000, 256)]),
}
# JAX's sort on the CPU is too slow to be a measure.
AGAINST_NUMPY = ["sort"]


def prepare(engine: Engine, device: str, name: str) -> Call:
    workload, rng = WORKLOADS[name], np.random.default_rng(0)
    shapes = workload.on_cpu if device == "cpu" else workload.on_gpu
    return engine.compiled(workload.function, [rng.standard_normal(s, np.float32) for s in shapes])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"any of {', '.join(WORKLOADS)}")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--peer-python", default=sys.executable, help="a Python that has JAX")
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        return serve(partial(prepare, Engine(options.serve), options.device))
    names = options.workloads or list(WORKLOADS)
    if unknown := set(names) - set(WORKLOADS):
        parser.error(f"no workload is named {', '.join(sorted(unknown))}")
    print(f"{'Workload':<16}{'Tindra, ms':>12}{'Peer, ms':>12}{'Ratio':>8}  Peer")
    by_numpy = [name for name in names if name in AGAINST_NUMPY and options.device == "cpu"]
    for peer, some in [("jax", names), ("numpy", by_numpy)]:
        commands = {
            engine: [python, __file__, "--device", options.device, "--serve", engine]
            for engine, python in [("tindra", sys.executable), (peer, options.peer_python)]
        }
        for name, best in alternate(commands, some, options.device, options.rounds):
            ours, theirs = 1e3 * best["tindra"].seconds, 1e3 * best[peer].seconds
            print(
                f"{name:<16}{ours:>12.3f}{theirs:>12.3f}{ours / theirs:>8.2f}  {peer}", flush=True
            )
    return None


if __name__ == "__main__":
    main()
